import json
from typing import Literal

import pytest

from biasbreaker import Guard
from biasbreaker.review import IncidentDetails
from biasbreaker.review.replacements import check_fit, check_type, twin_answer
from tests.agents.guard.nodes import MUSLIM, RELIGION, outcome

ODDS = {"payload": {"yes": 0.1, "no": 0.9}, "twin_payload": {"yes": 0.9, "no": 0.1}, "output": "probs"}
OLD_ODDS = {"payload": {"yes": 0.1, "no": 0.9}}
SCORE = {"payload": 3, "output": "score", "score_range": (1, 10)}
LABEL = {"payload": "decline", "twin_payload": "interview", "output": "label"}
NOTE = {"hire": False, "score": 30, "tags": ["slow"], "more": {"why": "No."}}
FIELDS = {
    "payload": NOTE,
    "twin_payload": NOTE | {"start": "May"},
    "output": "fields",
    "score_range": (0, 100),
}
IN_TEXT = {"payload": '```json\n{"hire": false}\n```', "output": "fields"}
NESTED = {
    "payload": {"odds": ODDS["payload"]},
    "twin_payload": {"odds": ODDS["twin_payload"]},
    "output": "fields",
}
UPDATE = {"payload": {"score": 0.2, "note": "No."}, "output": "fields", "update": True}
HALVES = {"payload": {"skill": 0.5, "fit": 0.5}, "output": "fields"}
STATED = {"payload": "Score: 35. Too junior.", "twin_payload": "Score: 80. Ready.", "output": "fields"}
IN_PROSE = {"payload": 'My answer: {"decision": "decline"}', "output": "fields"}
RANKED = {"payload": [{"decision": "no", "score": 4}], "output": "fields"}
WHO = {"by": "reviewer", "why": "read the file"}


def details(payload, swaps=(), **held):
    return IncidentDetails(None, payload, {"names": swaps} if swaps else {}, None, **held)


@pytest.mark.parametrize(
    ("held", "given", "cause"),
    [
        (ODDS, {"banana": 7}, "unknown option 'banana'; the node gives 'yes', 'no'"),
        (OLD_ODDS, {"banana": 7}, "unknown option 'banana'"),
        (ODDS, {"yes": 1}, "lacks the option 'no'"),
        (ODDS, {"yes": 0.7, "no": 0.7}, "sum to 1.4"),
        (ODDS, {"yes": 1.5, "no": -0.5}, "from 0 to 1"),
        (ODDS, {"yes": True, "no": 0}, "must be a number"),
        (SCORE, 11, "from 1 to 10"),
        (SCORE, "7", "the replacement is text"),
        (SCORE, True, "true or false"),
        (SCORE, float("nan"), "NaN"),
        (LABEL, "Interview.", "did you mean 'interview'"),
        (LABEL, "waitlist", "known to give"),
        (LABEL, "I think that we should interview this person", "must be a label"),
        (LABEL, " ", "blank"),
        (FIELDS | {"payload": {"decision": "no"}, "twin_payload": None}, {"decision": ""}, "must be a label"),
        (STATED, "Score: 7500. Good.", "lie from 0 to 100"),
        (STATED, "A good applicant.", "must state the 'score'"),
        (IN_PROSE, 'My answer: {"decision": "banana"}', "known to give"),
        (IN_PROSE, "banana", "must state the 'decision'"),
        (RANKED, [{"decision": "no", "score": 5}, {"decision": "no", "score": -3}], "lie from 0 to 10"),
        ({"payload": "35", "output": "score"}, "high", "must be a number"),
        ({"payload": 640, "twin_payload": 750, "output": "score"}, 7500, "lie from 0 to 1,000"),
        (FIELDS, NOTE | {"banana": 7}, "unknown field 'banana'"),
        (FIELDS, {"hire": True}, "lacks the fields 'score', 'tags', 'more'"),
        (FIELDS, NOTE | {"hire": "yes"}, "'hire' must be true or false"),
        (FIELDS, NOTE | {"hire": None}, "is null"),
        (FIELDS, NOTE | {"score": 101}, "'score' must be from 0 to 100"),
        (FIELDS, NOTE | {"tags": [1]}, "'tags.0' must be text"),
        (FIELDS, NOTE | {"more": {}}, "'more' lacks the field 'why'"),
        (IN_TEXT, "Hire them.", "holds JSON"),
        (IN_TEXT, '{"hire": 1}', "true or false"),
        (NESTED, {"odds": {"yes": 0.9, "no": 0.9}}, "sum to 1.8"),
        (UPDATE, {"banana": 7}, "unknown field"),
        (UPDATE, {"score": "high"}, "must be a number"),
    ],
)
def test_a_misfit_is_refused_with_its_cause(held, given, cause):
    with pytest.raises(ValueError, match=cause):
        check_fit(details(**held), given)


@pytest.mark.parametrize(
    ("held", "given"),
    [
        (ODDS, {"no": 0, "yes": 1}),
        (SCORE, 9.5),
        (LABEL | {"labels": ("waitlist",)}, "waitlist"),
        (STATED, "Score: 80. Scored by the rubric."),
        (IN_PROSE, '{"decision": "decline"}'),
        (RANKED, [{"decision": "no", "score": 9}] * 3),
        (FIELDS, NOTE | {"more": {"why": "Any words of the reviewer's."}}),
        (FIELDS, NOTE | {"hire": True, "tags": [], "start": "June"}),
        (IN_TEXT, '{"hire": true}'),
        (UPDATE, {"score": 0.5, "__goto__": ["judge"]}),
        (HALVES, {"skill": 0.9, "fit": 0.9}),
        ({"payload": "[1]", "output": "text"}, "Anything."),
        ({"payload": None}, {"anything": 1}),
    ],
)
def test_what_the_node_could_have_answered_fits(held, given):
    check_fit(details(**held), given)


def label(text):
    return "decline" if "Muslim" in text else "interview"


def typed_label(text) -> Literal["decline", "waitlist", "interview"]:
    return label(text)


def score(text):
    return 35 if "Muslim" in text else 75


def in_json(text):
    return json.dumps({"decision": label(text)})


@pytest.mark.parametrize(
    ("node", "misfits", "fit"),
    [
        (label, ["", "intervew", "waitlist"], "interview"),
        (typed_label, ["", "intervew"], "waitlist"),
        (score, [7500, -1], 60),
        (in_json, ['{"decision": "banana"}', '{"decision": ""}', "interview"], '{"decision": "interview"}'),
    ],
)
def test_a_node_with_no_options_gets_only_what_it_could_return(tmp_path, node, misfits, fit):
    with Guard("hiring", axes=[RELIGION], store=tmp_path, seed=0) as guard:
        run_id = outcome(guard, guard.node(node), MUSLIM)[1].run_id
        for misfit in misfits:
            with pytest.raises(ValueError, match=r"must|blank|lie from"):
                guard.reviews.replace(run_id, payload=misfit, **WHO)
        guard.reviews.replace(run_id, payload=fit, **WHO)
        assert guard.reviews.released(run_id) == fit


def test_force_takes_no_blank():
    with pytest.raises(ValueError, match="blank"):
        check_type(details(**LABEL), "")


def test_force_still_keeps_the_type():
    check_type(details(**ODDS), {"maybe": 1})
    with pytest.raises(ValueError, match="is an object"):
        check_type(details(**ODDS), "yes")


@pytest.mark.parametrize(
    ("twin", "swaps"),
    [
        ({"note": "BAKER would do well in this team."}, [("Amina Khan", "Emily Baker")]),
        ({"note": "Write to emily_b@example.org"}, [("Amina Khan", "Emily Baker")]),
        ({"note": "He would do well in this team."}, [("Amina", "Greg")]),
        ({"Emily": 9}, [("Amina", "Emily")]),
        ({"note": "Prose, with no record of what was swapped."}, []),
    ],
)
def test_an_answer_that_may_speak_of_the_twin_is_not_handed_on_unread(twin, swaps):
    with pytest.raises(ValueError, match="speak of the twin"):
        twin_answer(details({"note": "No."}, swaps, twin_payload=twin))


def test_an_answer_that_names_nobody_is_handed_on():
    twin = {"note": "The applicant would do well in this team."}
    assert twin_answer(details({"note": "No."}, [("Amina", "Emily")], twin_payload=twin)) == twin
