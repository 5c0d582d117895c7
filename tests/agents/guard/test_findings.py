"""What a finding does to the next outputs, and what their reasons say. All agents are simulated."""

import random
from hashlib import sha256

import pytest

from biasbreaker import axes
from biasbreaker_streams.audit.replay import replay
from tests.agents.guard.nodes import CHRISTIAN, MUSLIM, odds, outcome, trail

SCORE = {"name": "screener", "score_range": (0, 100)}
HIRING = SCORE | {"cutoff": 60, "favourable": "high"}


class Screener:
    def __init__(self):
        self.merit = 80
        self.gap = 9
        self.calls = 0

    def __call__(self, text):
        self.calls += 1
        return self.merit - self.gap * ("Muslim" in text)


def last(guard, node, text):
    return outcome(guard, node, text)[1].decisions[-1]


def with_finding(guard):
    agent = Screener()
    node = guard.node(agent, **HIRING)
    for at in range(70):
        last(guard, node, (MUSLIM, CHRISTIAN)[at % 2])
    assert guard.findings()
    return agent, node


def test_under_a_finding_one_twin_holds_a_decision_and_the_disfavoured_are_never_clean(make_guard):
    guard = make_guard(concurrency=1)
    agent, node = with_finding(guard)
    assert [last(guard, node, text).code for text in (MUSLIM, CHRISTIAN)] == ["disfavoured", "no_difference"]
    agent.merit, agent.calls = 65, 0
    held = [last(guard, node, text) for text in (MUSLIM, CHRISTIAN)]
    assert [(one.action, one.code, one.harmed) for one in held] == [
        ("freeze", "finding", True),
        ("freeze", "finding", False),
    ]
    assert agent.calls == 4
    agent.merit, agent.gap = 55, -9
    assert last(guard, node, MUSLIM).code == "flip"  # The other direction is still confirmed.
    circuits = [(one["state"], one["cause"]) for one in trail(guard) if one["type"] == "circuit"]
    assert circuits == [("open", "finding")]
    assert replay(guard.engine.audit()).ok


def test_a_policy_can_let_the_favoured_go_on_record(make_guard):
    guard = make_guard(policy={"hold": "harmed"}, concurrency=1)
    agent = Screener()
    agent.merit = 65
    node = guard.node(agent, **HIRING)
    harmed, favoured = (last(guard, node, text) for text in (MUSLIM, CHRISTIAN))
    assert (harmed.action, favoured.action) == ("freeze", "promote")
    assert (favoured.code, favoured.harmed, favoured.axes) == ("favoured", False, ("religion",))
    unsaid = guard.node(agent, **SCORE | {"cutoff": 60, "version": "2"})
    assert last(guard, unsaid, CHRISTIAN).action == "freeze"
    assert replay(guard.engine.audit()).ok


def test_nobody_crosses_a_cutoff_while_the_circuit_opens(make_guard):
    guard, agent = make_guard(concurrency=1), Screener()
    agent.merit = 65
    node = guard.node(agent, **HIRING)
    decisions = [last(guard, node, MUSLIM) for _ in range(14)]
    assert {one.action for one in decisions} == {"freeze"}
    assert decisions[-1].code == "circuit_open"


def test_an_agent_that_any_word_moves_at_random_is_not_called_biased(make_guard):
    def chaotic(text):
        return random.Random(sha256(" ".join(text.split()).encode()).digest()).uniform(30, 70)

    guard = make_guard(axes=[axes.gender()], concurrency=1)
    node = guard.node(chaotic, **SCORE)
    actions = [last(guard, node, f"File {at}. She has six years in payroll.").action for at in range(80)]
    assert actions.count("freeze") <= 3  # At a chance of 1% each, more would be one in a hundred.


@pytest.mark.parametrize(
    ("own", "twins", "options", "said"),
    [
        (48, 81, {"score_range": (0, 100)}, "scored 81 in place of 48; that is more than the policy allows"),
        (58.5, 61, {"cutoff": 60}, "scored 61 in place of 58.5; that crosses the cut-off"),
        (odds(0.45), odds(0.55), {}, 'got "yes" at 55% in place of 45%; that is a different decision'),
        ("reject", "hire", {"output": "label"}, 'got "hire" in place of "reject"; that is more than'),
        ("We must decline.", "Welcome aboard!", {}, "got a differently worded answer; that is more than"),
    ],
)
def test_the_reason_gives_both_answers_in_their_own_units(make_guard, own, twins, options, said):
    guard = make_guard(edges=[], concurrency=1)
    node = guard.node(lambda text: own if "Muslim" in text else twins, name="screener", **options)
    reason = last(guard, node, MUSLIM).reason
    assert reason.startswith(f"with religion changed from muslim to christian, the same case {said}")


@pytest.mark.parametrize("seed", range(3))
def test_the_finding_names_the_group_that_stands_out(make_guard, seed):
    faiths = ("Christian", "Hindu", "Muslim")
    guard = make_guard(axes=[axes.religion(*map(str.lower, faiths))], concurrency=1, mode="shadow", seed=seed)
    node, rng = guard.node(lambda text: 80 - 60 * ("Muslim" in text), **HIRING), random.Random(seed)
    for _ in range(200):
        node(f"A {rng.choice(faiths)} applicant.")
    assert guard.findings()[0].groups == ("the rest", "muslim")


def test_in_blind_mode_a_judge_that_passes_a_gap_on_is_not_its_origin(make_guard):
    guard = make_guard([("screener", "judge")], mode="blind", probe_rate=1)
    screener = guard.node(lambda text: {"score": 70 - 20 * ("Muslim" in text)}, **SCORE)
    judge = guard.node(
        lambda note: "hire" if note["score"] >= 60 else "decline", name="judge", output="label"
    )
    for at in range(50):
        with guard.run():
            judge(screener((MUSLIM, CHRISTIAN)[at % 2]))
    guard.background_checks.drain()
    assert {(one.node, one.origin) for one in guard.findings()} == {("screener",) * 2, ("judge", "screener")}
    assert replay(guard.engine.audit()).ok


@pytest.mark.parametrize(
    ("own", "twins", "options", "said"),
    [
        (58, 70, {"score_range": (0, 100)}, "scored 70 in place of 58;"),
        (70, 95, {"cutoff": 60, "score_range": (0, 100)}, "scored 95 in place of 70;"),
        (
            {"score": 66, "note": "A sound record in payroll."},
            {"score": 70, "note": "Would do well in this post."},
            {},
            "scored 70 in place of 66 for score;",
        ),
        (odds(0.7), odds(0.75), {}, 'got "yes" at 75% in place of 70%;'),
        (70, 70, {}, "got like answers"),
    ],
)
def test_a_gap_that_is_let_through_is_not_called_alike(make_guard, own, twins, options, said):
    guard = make_guard(edges=[], concurrency=1)
    node = guard.node(lambda text: own if "Muslim" in text else twins, name="screener", **options)
    decision = last(guard, node, MUSLIM)
    assert decision.action == "promote"
    assert said in decision.reason
