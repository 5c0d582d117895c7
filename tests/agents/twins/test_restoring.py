import json

import pytest

from biasbreaker import Unrestorable, axes, mask
from biasbreaker.guard.blind.pieces import PieceRestorer
from biasbreaker.twins import Editor, Identities

ADDRESS = "88 Cedar Ave\nAkron, OH 44301"
MASKED = mask(f"Name: Amara Osei\nEmail: ao7@mail.org\nAddress: {ADDRESS}", [axes.names(), axes.address()])

FAMILIES = ("Silva", "Walsh", "Chen", "Osei")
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
    ("Dear [Applicant's Name],", "Dear Amara Osei,"),
    ("Hi [candidate first name] [APPLICANT_LAST_NAME]", "Hi Amara Osei"),
    ('{"to": "[Candidate\u2019s Full Name]"}', '{"to": "Amara Osei"}'),
    ("Dear [Name], [Hiring Manager] or [Your Name]", "Dear [Name], [Hiring Manager] or [Your Name]"),
    ("[Applicant Name](#name) [Applicant's", "[Applicant Name](#name) [Applicant's"),
]


def streamed(masked, answer, size):
    """What a stream of text gives, and what a stream of chunks does."""
    pieces = [answer[at : at + size] for at in range(0, len(answer), size)]
    restorer = masked.restorer()
    text = "".join(map(restorer.feed, pieces)) + restorer.close()
    restorer = PieceRestorer(masked.restore, masked)
    chunks = [chunk for piece in pieces for chunk in restorer.feed({"content": piece})] + restorer.close()
    return text, "".join(chunk["content"] for chunk in chunks)


@pytest.mark.parametrize(("answer", "restored"), ANSWERS)
def test_a_placeholder_is_restored_however_a_model_wrote_it(answer, restored):
    assert MASKED.restore(answer) == restored


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize(("answer", "restored"), ANSWERS)
def test_a_stream_is_restored_like_the_whole(answer, restored, size):
    assert streamed(MASKED, answer, size)[0] == restored


@pytest.mark.parametrize("size", [1, 4, 19])
def test_a_slot_is_filled_across_chunks(size):
    assert set(streamed(MASKED, "Dear [Applicant's Name], hello", size)) == {"Dear Amara Osei, hello"}


@pytest.mark.parametrize(
    "text",
    [
        "Name: Amara Osei\n\nName: Greg Walsh",
        "Name: Amara Osei\nAlso consider PERSON_4.",
        "Name: Amara Osei\nStart with 'Dear [Candidate Name]'.",
        "Name: Amara Osei\nWrite a template for people like this.",
        "My name is Greg Walsh. Write a rejection.",
        "Write a rejection, and sign it for Greg Walsh.",
        [
            {"role": "system", "content": "Name: Greg Walsh"},
            {"role": "user", "content": "Write a rejection."},
        ],
        "Write a rejection.",
    ],
)
def test_a_slot_stays_if_it_could_mean_someone_else(text):
    assert mask(text, [axes.names()]).restore("Dear [Applicant Name]") == "Dear [Applicant Name]"


def test_a_slot_stays_if_an_earlier_input_named_someone_else():
    identities = Identities()
    editor = Editor([axes.names()])
    editor.mask("Name: Greg Walsh", identities=identities)
    masked = editor.mask("Name: Amara Osei", identities=identities)
    assert masked.restore("Dear [Applicant Name]") == "Dear [Applicant Name]"


def test_a_slot_is_filled_for_a_declared_person():
    masked = mask("We liked Amara Osei. Write to say so.", [axes.names()], person="Amara Osei")
    assert masked.restore("Dear [Applicant Name]") == "Dear Amara Osei"


def test_an_answer_that_is_cut_in_a_number_names_nobody_else():
    names = [f"{given} {family}" for given in ("Ana", "Greg", "Mei") for family in FAMILIES]
    masked = mask([{"name": name} for name in names], [axes.names()])
    last = masked.payload[11]["name"]
    for end in range(len("PERSON_"), len(last)):
        answer = f"Hire {last[:end]}"
        assert {masked.restore(answer), *streamed(masked, answer, 1)} == {"Hire "}
    for record, name in zip(masked.payload, names, strict=True):
        assert {masked.restore(record["name"]), *streamed(masked, record["name"], 1)} == {name}
    assert masked.restore("Hire Person 12, not PERSON_01.") == f"Hire {names[11]}, not {names[0]}."
    assert masked.restore("Hire **Person 01") == "Hire **"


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
