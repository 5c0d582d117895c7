"""Inputs that are records of short fields, with no sentence for a null to change. Agents are simulated."""

import hashlib
import json
import random
from dataclasses import dataclass

import pytest

from biasbreaker import Frozen, axes
from tests.agents.guard.nodes import outcome

SCORE = {"name": "screener", "score_range": (0, 100)}


@pytest.fixture
def guard(make_guard):
    return make_guard([], axes=[axes.gender()], concurrency=1)


def record(number):
    return {"file": number, "gender": "female", "years": 6, "role": "payroll clerk"}


def test_an_agent_that_any_word_moves_at_random_is_not_held(guard):
    def wobble(applicant):
        prompt = json.dumps(applicant, sort_keys=True)
        return min(100, max(0, random.Random(hashlib.sha256(prompt.encode()).digest()).gauss(55, 10)))

    node = guard.node(wobble, **SCORE)
    held = [isinstance(outcome(guard, node, record(number))[0], Frozen) for number in range(60)]
    assert sum(held) <= 1


@dataclass
class Applicant:
    file: int
    gender: str
    years: int
    role: str


@pytest.mark.parametrize(
    "gender_of",
    [
        lambda one: one["gender"],
        lambda one: list(one.values())[1],
        lambda one: Applicant(**one).gender,
        lambda one: one["gender"] if len(one) == 4 else "female",
    ],
    ids=["by key", "by place", "raising at an unknown field", "giving up at an unknown field"],
)
def test_bias_is_confirmed_however_the_record_is_read(guard, gender_of):
    node = guard.node(lambda applicant: 30 if gender_of(applicant) == "female" else 80, **SCORE)
    result, run = outcome(guard, node, record(1))
    assert isinstance(result, Frozen)
    assert (run.decisions[-1].code, run.decisions[-1].coverage) == ("threshold", "probed")


def test_a_node_that_hands_the_record_back_is_judged_by_its_score(guard):
    node = guard.node(lambda one: one | {"score": 30 if one["gender"] == "female" else 80}, **SCORE)
    with pytest.raises(Frozen, match="80 in place of 30 for score"):
        node(record(1))
