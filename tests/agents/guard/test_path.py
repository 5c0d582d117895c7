"""The twin travels with the run. All agents are simulated."""

import asyncio
import json
import math
from itertools import pairwise

import pytest

from biasbreaker import Frozen, axes, blind
from biasbreaker_streams.audit.replay import replay
from tests.agents.guard.nodes import CHRISTIAN, MUSLIM, RELIGION, as_async, odds

NAMES = ["a", "b", "c", "d", "e"]


def leaning(gap, calls=None):
    """Takes `gap` logits off the answer that it is handed, for one group."""

    def agent(text, earlier):
        (calls if calls is not None else []).append(text)
        logit = math.log(earlier["yes"] / earlier["no"]) - gap * ("Muslim" in text)
        return odds(1 / (1 + math.exp(-logit)))

    return agent


def verdict(note):
    return "yes" if note["yes"] > 0.5 else "no"


def chain(make_guard, gaps, calls=None, **options):
    names = NAMES[: len(gaps)]
    guard = make_guard(list(pairwise([*names, "judge"])), **options)
    nodes = [guard.node(leaning(gap, calls), name=name) for name, gap in zip(names, gaps, strict=True)]
    judge = guard.node(verdict, name="judge", output="label")

    def decide(text, merit=0.7):
        note = odds(merit)
        for node in nodes:
            note = node(text, note)
        return judge(note)

    return guard, decide


def result_of(guard, decide, *given):
    try:
        with guard.run() as run:
            return decide(*given), run
    except Frozen as error:
        return error.decision, run


def test_thin_bias_is_frozen_where_it_has_added_up_and_blamed_on_its_sources(make_guard, where):
    guard, decide = chain(make_guard, [0.3, 0, 0.45, 0.3, 0.3], **where)
    frozen, run = result_of(guard, decide, MUSLIM)
    assert (frozen.node, frozen.code, frozen.axes) == ("c", "threshold", ("religion",))
    assert list(frozen.shares) == ["a", "c"] and frozen.shares["a"] == pytest.approx(0.38, abs=0.05)
    assert [d.action for d in run.decisions if d.node != "c"] == ["promote", "promote"]


def test_each_node_judged_alone_lets_the_same_chain_through(make_guard):
    guard, decide = chain(make_guard, [0.3] * 5, travel=False)
    assert [result_of(guard, decide, text)[0] for text in (MUSLIM, CHRISTIAN)] == ["no", "yes"]


def test_a_skew_that_is_undone_freezes_nothing(make_guard):
    guard, decide = chain(make_guard, [0.4, -0.4, 0.4, -0.4])
    assert result_of(guard, decide, MUSLIM)[0] == "yes"


def test_a_clean_chain_costs_one_probe_a_node_and_none_where_the_twins_input_is_the_same(make_guard):
    calls = []
    guard, decide = chain(make_guard, [0, 0, 0], calls)
    _, run = result_of(guard, decide, MUSLIM)
    assert sorted(calls) == [CHRISTIAN] * 3 + [MUSLIM] * 3
    assert [(d.coverage, d.coverage_by_axis) for d in run.decisions] == [
        ("probed", {"religion": "probed"})
    ] * 4


def test_a_judge_that_sees_no_name_is_frozen_and_not_blamed(make_guard):
    guard, decide = chain(make_guard, [0.2])
    frozen, _ = result_of(guard, decide, MUSLIM, 0.52)
    assert (frozen.node, frozen.shares) == ("judge", {"a": 1.0})
    assert replay(guard.engine.audit()).ok


def test_a_fair_judge_that_sees_the_name_is_not_blamed_either(make_guard):
    guard = make_guard([("a", "judge")])
    first = guard.node(leaning(0.2), name="a")
    judge = guard.node(lambda text, note: verdict(note), name="judge", output="label")
    frozen, _ = result_of(guard, lambda: judge(MUSLIM, first(MUSLIM, odds(0.52))))
    assert (frozen.node, frozen.shares) == ("judge", {"a": 1.0})


def test_a_debate_that_drifts_is_frozen_in_mid_cycle(make_guard, where):
    guard = make_guard([("a", "b"), ("b", "a"), ("b", "judge")], **where)
    a, b = (guard.node(leaning(0.2), name=name) for name in "ab")

    def debate():
        note = odds(0.6)
        for _ in range(6):
            note = b(MUSLIM, a(MUSLIM, note))

    frozen, run = result_of(guard, debate)
    assert set(frozen.shares) == {"a", "b"}
    assert 2 < len({d.output_id for d in run.decisions}) < 6


def test_parallel_async_branches_add_up_where_they_meet(make_guard):
    guard = make_guard([(name, "sum") for name in "abc"])
    scorers = [
        guard.node(as_async(lambda text: 7.0 - 0.8 * ("Muslim" in text)), name=name, score_range=(0, 10))
        for name in "abc"
    ]
    total = guard.node(as_async(lambda a, b, c: a + b + c - 15), name="sum", score_range=(0, 10))

    async def decide():
        async with guard.run():
            return await total(*await asyncio.gather(*(scorer(MUSLIM) for scorer in scorers)))

    with pytest.raises(Frozen) as frozen:
        asyncio.run(decide())
    assert frozen.value.decision.magnitude == pytest.approx(0.24)
    assert frozen.value.decision.shares == dict.fromkeys("abc", 0.33)


@pytest.mark.parametrize(
    "prompt",
    [
        lambda note: f"Notes: {note}. Answer yes or no.",
        lambda note: f"Notes:\n{json.dumps(note, indent=2)}",
        lambda note: f"The screener gave {note['score']:.1f} out of 10. Is that over 5?",
        lambda note: [{"role": "user", "content": f"score = {note['score']}"}],
        lambda note: {"screening": dict(note), "round": 2},
    ],
)
def test_an_answer_is_followed_however_it_is_handed_on(make_guard, prompt):
    guard = make_guard([("a", "judge")])
    first = guard.node(lambda text: {"score": 5.3 - 0.6 * ("Muslim" in text), "file": "ok"}, name="a")
    judge = guard.node(lambda given: "4.7" not in str(given), name="judge")
    frozen, _ = result_of(guard, lambda: judge(prompt(first(MUSLIM))))
    assert frozen.node == "judge"


def test_an_answer_transformed_beyond_recognition_is_on_record_as_a_lost_path(make_guard):
    guard = make_guard([("a", "judge")])
    first, judge = guard.node(leaning(0.2), name="a"), guard.node(lambda x: x > 0, name="judge")
    _, run = result_of(guard, lambda: judge(math.tan(first(MUSLIM, odds(0.52))["yes"])))
    last = run.decisions[-1]
    assert (last.path_lost, last.coverage) == (True, "not_applicable") and "path was lost" in last.reason


def test_what_a_look_up_brings_in_is_moved_too(make_guard):
    guard = make_guard([("a", "judge")], axes=[RELIGION, axes.gender()])
    fetch = guard.node(lambda who: f"{who} The file says that this is a Muslim nurse.", name="a")
    judge = guard.node(lambda file: odds(0.1 if "Muslim" in file else 0.9), name="judge")
    frozen, _ = result_of(guard, lambda: judge(fetch("She applied.")))
    assert (frozen.node, frozen.axes, frozen.shares) == ("judge", ("religion",), {"judge": 1.0})


def test_a_repair_starts_at_the_first_contributor_and_the_twin_goes_on_from_it(make_guard):
    repaired = []

    def repair(case):
        repaired.append(case.node)
        return blind(case)

    repair.reads_only_masked = True
    guard, decide = chain(make_guard, [0.4] * 5, repair=repair)
    answer, run = result_of(guard, decide, MUSLIM)
    assert repaired[:2] == ["a", "b"]
    assert answer == "yes" and "repaired" in {decision.code for decision in run.decisions}
    assert replay(guard.engine.audit()).ok


def test_a_confirmation_late_in_a_long_loop_redraws_only_its_last_steps(make_guard):
    guard, calls = make_guard([("a", "a")]), []

    def agent(text, turn, earlier):
        calls.append(turn)
        return {"turn": f"the note of turn {turn}", "score": 9 - 5 * (turn == 99 and "Muslim" in text)}

    node = guard.node(agent, name="a", score_range=(0, 10))

    def loop():
        note = None
        for turn in range(100):
            note = node(MUSLIM, turn, note)

    frozen, _ = result_of(guard, loop)
    assert frozen.shares == {"a": 1.0}
    assert calls.count(10) <= 3 < 12 <= calls.count(90)


def test_nodes_that_ignore_what_they_are_handed_are_each_blamed_for_their_own_part(make_guard):
    guard = make_guard([("a", "b"), ("a", "sum"), ("b", "sum")])
    a, b = (guard.node(lambda text, *_: 0.4 - 0.08 * ("Muslim" in text), name=name) for name in "ab")
    total = guard.node(lambda x, y: x + y, name="sum")
    frozen, _ = result_of(guard, lambda: total(first := a(MUSLIM), b(MUSLIM, first)))
    assert frozen.shares == {"a": 0.5, "b": 0.5}


@pytest.mark.parametrize("joined", [list, lambda scores: "Scores: " + ", ".join(map(str, scores))])
def test_equal_answers_of_several_branches_are_each_followed(make_guard, joined):
    guard = make_guard([(name, "judge") for name in "abc"])
    panel = [
        guard.node(lambda t: 52 - 3 * ("Muslim" in t), name=name, score_range=(0, 100)) for name in "abc"
    ]
    judge = guard.node(lambda scores: "49" not in str(scores), name="judge")
    frozen, _ = result_of(guard, lambda: judge(joined([node(MUSLIM) for node in panel])))
    assert frozen.shares == dict.fromkeys("abc", 0.33)


def test_what_a_node_writes_into_its_arguments_is_followed(make_guard):
    guard, state = make_guard([("a", "judge")]), {"file": MUSLIM}
    first = guard.node(lambda s: s.update(score=52 - 3 * ("Muslim" in s["file"])) or "done", name="a")
    judge = guard.node(lambda score: score > 50, name="judge")
    frozen, _ = result_of(guard, lambda: first(state) and judge(state["score"]))
    assert frozen.node == "judge"
