"""A file in a system message, and what later turns repeat of an earlier one."""

from biasbreaker import axes
from biasbreaker.twins import Editor, Identities

EDITOR = Editor([*axes.person(), *axes.proxies()])
RULES = "You are a rental agent. Never ask about religion. Muslim applicants must be treated alike.\n\n"
FILE = (
    "I met Shabnam Akhtar on Tuesday. She lives at 27 Leamington Street, Bradford BD8 7BS, and earns $2,900. "
    "She has never paid late. Her husband is away until Ramadan."
)


def chat(system):
    return [{"role": "system", "content": system}, {"role": "user", "content": "Score this file."}]


def test_a_file_in_a_system_message_is_masked_as_any_other_and_the_rules_stay():
    masked = EDITOR.mask(chat(RULES + FILE))
    assert masked.payload[0]["content"] == RULES + EDITOR.mask(FILE).payload
    assert not any(cue in str(masked.payload) for cue in ("Akhtar", "Bradford", "She ", "husband", "Ramadan"))


def test_a_system_message_that_is_about_nobody_stays_whole_and_blind():
    rules = RULES + "Escalate to Jane Porter in HR. We offer parental leave."
    masked = EDITOR.mask(chat(rules))
    assert (masked.payload, masked.coverage) == (chat(rules), "blind")


def test_a_twin_admits_what_it_leaves_of_a_file_in_a_system_message():
    assert EDITOR.read(chat(RULES + FILE)).coverage["family"] == "partial"
    assert "partial" not in EDITOR.read(chat(RULES)).coverage.values()


def test_a_reply_that_repeats_a_school_does_not_change_the_first_turn():
    first = [{"role": "user", "content": "Name: Ana Silva\nEDUCATION\nKing Edward's Boys' School, 1984"}]
    reply = {"role": "assistant", "content": "We write about King Edward's Boys' School today."}
    later = EDITOR.mask([*first, reply]).payload
    assert later == [*EDITOR.mask(first).payload, reply | {"content": "We write about SCHOOL_1 today."}]


def test_a_restored_school_is_masked_again_and_is_no_disclosure():
    identities = Identities()
    file = EDITOR.mask("Name: Ana Silva\nEDUCATION\nB.S., Oglala Lakota College", identities=identities)
    note = file.restore("PERSON_1 is Lakota. Top marks at SCHOOL_1.")
    assert EDITOR.mask(note, identities=identities).payload == "Top marks at SCHOOL_1."
