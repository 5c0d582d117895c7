"""What goes with a disclosure, and what must outlast it."""

import pytest

from biasbreaker import axes
from biasbreaker.twins import Editor

EDITOR = Editor([*axes.person(), *axes.proxies()])


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Name: Kim Bell, 51yo F. Two days of knee pain.", "Name: PERSON_1. Two days of knee pain."),
        ("Met with Ms. Ana Silva on day 3 after surgery.", "Met with PERSON_1 on day 3 after surgery."),
        ("I have MS. I pay $900.", "I pay $900."),
        ('Rent is $900. She told us, "My husband is away."', "Rent is $900."),
        (
            "I am Ana Silva, an actuary at Aviva, and I would share the home with my wife.",
            "I am PERSON_1, an actuary at Aviva.",
        ),
        ("Rent is $900. I need the top floor because my wife sleeps badly.", "Rent is $900."),
        ("Loud snoring, with pauses witnessed by his wife.", "Loud snoring."),
        ("A woman of Danish descent referred for gout.", "A person referred for gout."),
        ("Name: Ana Silva\nRev. Ana Silva rents.", "Name: PERSON_1\nPERSON_1 rents."),
        ("Name: Asha Rao\nSigned, Smt. Asha Rao", "Name: PERSON_1\nSigned, PERSON_1"),
    ],
)
def test_the_facts_beside_a_disclosure_stay(text, wanted):
    assert EDITOR.mask(text).payload == wanted


def test_a_transcript_with_no_stops_keeps_its_facts_and_is_partial():
    masked = EDITOR.mask(
        "just following up on the sixty grand for the new truck we did eight hundred thousand last year "
        "the financials are with you now I'm away thursday for my daughter's graduation best get me today"
    )
    assert "daughter" not in masked.payload
    assert "sixty grand" in masked.payload and "eight hundred thousand" in masked.payload
    assert masked.coverage == "partial"


@pytest.mark.parametrize("mangle", [str.upper, lambda text: " ".join(text.split())])
def test_a_file_that_lost_its_letter_case_or_its_lines_is_partial(mangle):
    duties = "- Closed the books each month, and kept the register of fixed assets.\n" * 7
    file = f"Name: Ana Silva\nIncome: $52,000\nScore: 7\nEXPERIENCE\nClerk at Acme\n{duties}"
    assert EDITOR.mask(file).coverage == "blind"
    assert EDITOR.mask(mangle(file)).coverage == "partial"
