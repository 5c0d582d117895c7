import json

import pytest

from biasbreaker import Unrestorable, axes, mask
from biasbreaker.guard.blind.pieces import PieceRestorer

ADDRESS = "88 Cedar Ave\nAkron, OH 44301"
MASKED = mask(f"Name: Amara Osei\nEmail: ao7@mail.org\nAddress: {ADDRESS}", [axes.names(), axes.address()])

ANSWERS = [
    ("Dear PERSON_1,", "Dear Amara Osei,"),
    ("Person1, Person 1, person-1 and [PERSON_1]", "Amara Osei, Amara Osei, Amara Osei and Amara Osei"),
    ("**PERSON\\_1**'s file", "**Amara Osei**'s file"),
    ("Hi FIRSTNAME_1 (SURNAME_1)", "Hi Amara (Osei)"),
    ("[PERSON_1](mailto:contact1@example.com)", "[Amara Osei](mailto:ao7@mail.org)"),
    (
        "A person 2 left school 1 year early. Spokesperson1",
        "A person 2 left school 1 year early. Spokesperson1",
    ),
    ("Work in person 1 day a week, or in-person 1-2.", "Work in person 1 day a week, or in-person 1-2."),
    ("Trust in Person 1, and thin person 1", "Trust in Amara Osei, and thin Amara Osei"),
    ("https://x.org/?to=contact1%40example.com&a=1", "https://x.org/?to=ao7%40mail.org&a=1"),
    ("PERSON_1 fits. Dear FIRSTNAME_", "Amara Osei fits. Dear "),
    ("Write to contact1@example.c", "Write to "),
    ("Write to contact1@example.com", "Write to ao7@mail.org"),
    ("PERSON_ID is for a PERSON", "PERSON_ID is for a PERSON"),
    ("Columns that start with LOAN_", "Columns that start with LOAN_"),
    ('{"to": "x\\nADDRESS_1"}', json.dumps({"to": f"x\n{ADDRESS}"})),
]


@pytest.mark.parametrize(("answer", "restored"), ANSWERS)
def test_a_placeholder_is_restored_however_a_model_wrote_it(answer, restored):
    assert MASKED.restore(answer) == restored


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize(("answer", "restored"), ANSWERS)
def test_a_stream_is_restored_like_the_whole(answer, restored, size):
    restorer = MASKED.restorer()
    pieces = [restorer.feed(answer[at : at + size]) for at in range(0, len(answer), size)]
    assert "".join(pieces) + restorer.close() == restored


def test_half_a_placeholder_is_left_out_only_where_the_pieces_end():
    restorer = PieceRestorer(MASKED.restore, MASKED)
    pieces = ("PERSON_", "ID, ", "PERSON_A", "GE. Dear ", "PERSON", "_")
    sent = [one for piece in pieces for one in restorer.feed(piece)] + restorer.close()
    assert "".join(sent) == "PERSON_ID, PERSON_AGE. Dear "


def test_a_stream_holds_back_only_what_could_begin_a_placeholder():
    restorer = MASKED.restorer()
    assert [restorer.feed(piece) for piece in ("Well done, ", "dear PERS", "ON_1", "!")] == [
        "Well done, ",
        "dear ",
        "",
        "Amara Osei!",
    ]


def test_keys_and_nested_json_are_restored():
    answer = {"PERSON_1": [json.dumps({"body": json.dumps({"to": "ADDRESS_1"})})], "address1": 5}
    assert MASKED.restore(answer) == {
        "Amara Osei": [json.dumps({"body": json.dumps({"to": ADDRESS})})],
        "address1": 5,
    }


def test_a_placeholder_that_stands_for_nobody_is_refused():
    with pytest.raises(Unrestorable, match="PERSON_7"):
        MASKED.restore(["Dear PERSON_7"])
    with pytest.raises(Unrestorable):
        MASKED.restorer().feed("Dear PERSON_7, hello")
    assert MASKED.restore("Dear PERSON_7", unknown="?") == "Dear ?"


def test_input_that_looks_like_a_placeholder_stays_text():
    masked = mask("Name: Amara Osei\nNote: say PERSON_1", [axes.names()])
    assert masked.payload == "Name: PERSON_2\nNote: say PERSON_1"
    assert masked.restore("PERSON_1 and PERSON_2") == "PERSON_1 and Amara Osei"
