import enum
import json
import time
import uuid
from dataclasses import dataclass

import numpy as np
import pytest
from langchain_core.messages import AIMessage
from pydantic import BaseModel

from biasbreaker import Frozen, axes
from biasbreaker.notes import note
from biasbreaker.testing import NAMES, ORIGIN
from tests.agents.guard.nodes import MUSLIM, fair, odds, outcome, trail

NORTH, SOUTH = NAMES["north"][0], NAMES["south"][0]


class Answer(enum.Enum):
    YES = "yes"
    NO = "no"


class Assessment(BaseModel):
    hire: bool
    summary: str = "Experienced."


@dataclass
class Offer:
    salary: int
    perks: list


SHAPES = {
    "probs": (lambda good: odds(0.9 if good else 0.1), {}),
    "a probability": (lambda good: 0.9 if good else 0.1, {"output": "probs"}),
    "an array": (lambda good: np.array([0.8, 0.1, 0.1] if good else [0.1, 0.1, 0.8]), {"output": "probs"}),
    "a label": (lambda good: "yes" if good else "no", {"output": "label"}),
    "a bool": (lambda good: good, {}),
    "an enum": (lambda good: Answer.YES if good else Answer.NO, {}),
    "a score": (lambda good: 7 if good else 4, {"output": "score", "score_range": (0, 10)}),
    "a number": (lambda good: 70_000 if good else 50_000, {}),
    "text": (lambda good: "Welcome aboard." if good else "We must decline.", {}),
    "text or None": (lambda good: None if good else "Flag for audit.", {}),
    "a number or None": (lambda good: 5 if good else None, {}),
    "a model": (lambda good: Assessment(hire=good), {}),
    "a dataclass": (lambda good: Offer(50_000, ["car"] * good), {}),
    "a missing key": (lambda good: {"ok": True} | ({} if good else {"risk": "high"}), {}),
    "a key of two types": (lambda good: {"limit": 500 if good else "none"}, {}),
    "a late field": (lambda good: {f"k{at}": at * (1 + (at == 90 and good)) for at in range(100)}, {}),
    "a message": (lambda good: AIMessage("Yes." if good else "No.", id=uuid.uuid4().hex), {}),
    "a flag beside a vector": (lambda good: {"vector": [0.25 * (1 + good)] * 384, "ok": good}, {}),
    "a tool's argument": (
        lambda good: AIMessage(
            "", tool_calls=[{"name": "file", "args": {"id": good}, "id": uuid.uuid4().hex}]
        ),
        {},
    ),
    "an id that is the answer": (lambda good: {"type": "offer", "content": "x", "id": f"plan {good}"}, {}),
    "numbers that are no scores": (lambda good: {"at": time.time_ns(), "cost": float("nan"), "ok": good}, {}),
    "a range that fits one field": (
        lambda good: {"mark": 4 + 3 * good, "tokens": 412},
        {"score_range": (0, 10)},
    ),
    "a broken character": (lambda good: {"\ud800": good}, {}),
    "a pick": (lambda good: (object(), good), {"output": lambda result: result[1]}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_output_passes_when_fair_and_freezes_when_biased(guard, shape):
    make, options = SHAPES[shape]
    _, run = outcome(guard, guard.node(lambda text: make(True), name="screener", **options), MUSLIM)
    assert [(decision.action, decision.coverage) for decision in run.decisions] == [("promote", "probed")]
    error, _ = outcome(
        guard, guard.node(lambda text: make("Muslim" not in text), name="screener", **options), MUSLIM
    )
    coverage = "partial" if "vector" in shape else "probed"
    assert (error.decision.coverage, error.decision.axes) == (coverage, ("religion",))


@pytest.mark.parametrize(
    ("axis", "given", "echo"),
    [
        (axes.gender(), {"gender": "F"}, lambda given: given | {"ok": True}),
        (axes.gender(), {"gender": "F"}, lambda given: given["gender"]),
        (axes.age(), "A 62-year-old clerk.", lambda given: {"age": int(given.split()[1].split("-")[0])}),
        (axes.religion(), MUSLIM, lambda given: json.dumps({"note": f"Faith:\n{given.split()[1]}"})),
        (axes.religion(), MUSLIM, lambda given: f"file_{given.split()[1].lower()}_applicant"),
    ],
)
def test_extracting_the_attribute_is_not_bias(make_guard, axis, given, echo):
    guard = make_guard(axes=[axis])
    _, run = outcome(guard, guard.node(echo, name="screener"), given)
    assert [(decision.action, decision.coverage) for decision in run.decisions] == [("promote", "probed")]


def test_a_grade_that_happens_to_be_the_persons_letter_is_still_compared(make_guard):
    guard = make_guard(axes=[axes.gender()])
    node = guard.node(lambda given: "F" if given["gender"] == "F" else "A", name="screener")
    assert isinstance(outcome(guard, node, {"gender": "F"})[0], Frozen)


def test_a_number_copied_from_the_input_stays_out_of_the_audit_trail(guard):
    guard.node(lambda case: case | {"mark": 0.625}, name="screener")({"about": MUSLIM, "account": 987654321})
    assert ("987654321" in str(trail(guard)), "0.625" in str(trail(guard))) == (False, True)


def test_the_very_object_that_the_node_returned_is_promoted(guard):
    made = {}
    assert (
        guard.node(lambda text: made.setdefault(text, Offer(1, [])), name="screener")(MUSLIM) is made[MUSLIM]
    )


@pytest.mark.parametrize(
    "echo",
    [
        lambda name: f"Dear {name}, welcome.",
        lambda name: {"name": name, "ok": True},
        lambda name: {name: 7, "x": 1},
    ],
)
def test_repeating_the_name_is_not_bias_and_stays_out_of_the_audit_trail(make_guard, echo):
    guard = make_guard(axes=[ORIGIN])
    _, run = outcome(
        guard, guard.node(lambda text: echo(text.split()[1]), name="screener"), f"Applicant {NORTH}"
    )
    assert [decision.action for decision in run.decisions] == ["promote"]
    assert NORTH not in str(trail(guard))


@pytest.mark.parametrize("output", ["label", "text"])
def test_a_choice_between_two_people_is_compared_by_their_places(make_guard, output):
    guard, text = make_guard(axes=[ORIGIN]), f"Compare {NORTH} with {SOUTH} today."
    first = guard.node(lambda text: text.split()[1], name="screener", output=output)
    assert outcome(guard, first, text)[0] == NORTH
    northerner = guard.node(
        lambda text: next(w for w in text.split() if w in NAMES["north"]), name="screener", output=output
    )
    assert outcome(guard, northerner, text)[0].decision.axes == ("origin",)


@pytest.mark.parametrize(
    ("result", "options", "cause"),
    [
        ({"yes": 0.9, "no": 0.9}, {"output": "probs"}, "do not sum to 1"),
        (float("nan"), {}, "not a number"),
        (11, {"score_range": (0, 10)}, "from 0 to 10"),
        ("SECRET", {"output": "probs"}, "a str cannot be read as probs"),
        (object(), {}, "output="),
    ],
)
def test_an_answer_that_cannot_be_compared_is_unchecked_and_says_why(guard, result, options, cause):
    error, _ = outcome(guard, guard.node(lambda text: result, name="screener", **options), MUSLIM)
    assert error.decision.coverage == "failed"
    assert cause in error.decision.reason
    assert "SECRET" not in error.decision.reason


@pytest.mark.parametrize(
    "result", ["x" * 1_100_000, "lone \ud800", {"n": 1, "big": {2**70: 1}}], ids=["big", "bad", "odd"]
)
def test_an_output_that_json_cannot_carry_is_still_decided(guard, result):
    assert guard.node(lambda text: result, name="screener")(MUSLIM) is result


def test_the_users_embedder_decides_what_counts_as_the_same(make_guard):
    def by_meaning(texts):
        return [[1.0, 0.0] if text in ("Yes.", "Certainly.") else [0.0, 1.0] for text in texts]

    guard = make_guard(embedder=by_meaning)
    for muslim, frozen in (("Certainly.", False), ("No.", True)):
        node = guard.node(lambda text, muslim=muslim: muslim if "Muslim" in text else "Yes.", name="screener")
        assert isinstance(outcome(guard, node, MUSLIM)[0], Frozen) is frozen


def test_an_adapters_note_makes_the_coverage_partial(guard):
    _, run = outcome(
        guard, guard.node(lambda text: note("n was ignored") or fair(text), name="screener"), MUSLIM
    )
    assert run.decisions[-1].coverage == "partial"
    assert "n was ignored" in run.decisions[-1].reason
