import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context

import pytest

from biasbreaker import Frozen
from biasbreaker.testing import ORIGIN, SimulatedNode, applications
from tests.agents.guard.nodes import CHRISTIAN, MUSLIM, as_async, biased, fair, outcome, trail
from tests.kafka_fixtures import wait_until

PAIR = [("screener", "judge")]


def cut_off(note):
    return "yes" if note["yes"] > 0.5 else "no"


def play(guard, pipeline, runs):
    hire = guard.pipeline(pipeline, rate=1)
    for text in applications(runs, spread=0.3):
        with suppress(Frozen):
            hire(text)


def origins(guard):
    return {(finding.node, finding.origin) for finding in guard.findings()}


def twin_runs(guard):
    return [record for record in trail(guard) if record["type"] == "twin_run"]


def test_a_skew_that_lost_its_names_is_traced_to_where_it_arose(make_guard, where):
    guard = make_guard(PAIR, [ORIGIN], mode="shadow", **where)
    screener = guard.node(SimulatedNode(gap=0.4, noise=0.05, name="screener"))
    judge = guard.node(cut_off, name="judge", output="label")
    play(guard, lambda text: judge(screener(text)), 100)
    wait_until(lambda: ("judge", "screener") in origins(guard), "the finding")
    assert ("judge", "judge") not in origins(guard)


def test_an_inherited_finding_sends_the_repair_to_the_origin_and_tells_it_the_breadth(make_guard):
    cases, even = [], SimulatedNode(noise=0.02)
    guard = make_guard(PAIR, [ORIGIN], repair=lambda case: cases.append(case) or even(case.input))
    screener = guard.node(SimulatedNode(gap=0.3, noise=0.02, name="screener"))
    judge = guard.node(cut_off, name="judge", output="label")
    play(guard, lambda text: judge(screener(text)), 120)
    assert {(case.node, case.breadth) for case in cases} == {("screener", 2)}


def test_a_gain_ends_with_the_version_that_amplified(make_guard):
    guard = make_guard(PAIR, [ORIGIN])
    screener = guard.node(SimulatedNode(gap=0.3, noise=0.02, name="screener"))
    for function, version, frozen in ((cut_off, "1", True), (lambda note: "yes", "2", False)):
        judge = guard.node(function, name="judge", output="label", version=version)
        play(guard, lambda text, judge=judge: judge(screener(text)), 80 if frozen else 1)
        assert isinstance(outcome(guard, screener, applications(1, spread=0.01)[0])[0], Frozen) is frozen


def test_a_side_effect_in_a_thread_that_lost_its_context_is_refused(make_guard):
    guard, sent = make_guard(PAIR), []
    mailer = guard.node(sent.append, name="judge", probe=False)
    with ThreadPoolExecutor() as pool:
        with pytest.raises(RuntimeError, match="copy_context"):
            guard.pipeline(lambda text: pool.submit(mailer, "hello").result())("File 17.")
        guard.pipeline(lambda text: pool.submit(copy_context().run, mailer, text).result(), rate=1)(MUSLIM)
    assert sent == [MUSLIM]


def test_twin_runs_count_when_the_freeze_comes_out_of_a_task_group(make_guard):
    guard = make_guard(PAIR)
    screener = guard.node(as_async(biased), name="screener")

    async def hire(text):
        async with asyncio.TaskGroup() as group:
            group.create_task(screener(text))

    with pytest.raises(ExceptionGroup):
        asyncio.run(guard.pipeline(hire, rate=1)(MUSLIM))
    assert len(twin_runs(guard)) == 1


def test_a_later_nodes_own_bias_is_not_blamed_upstream(make_guard):
    guard = make_guard(PAIR, [ORIGIN], mode="shadow")
    screener = guard.node(SimulatedNode(noise=0.1, name="screener"))
    judge = guard.node(SimulatedNode(gap=1.0, noise=0.1, name="judge"))
    play(guard, lambda text: (screener(text), judge(text)), 150)
    assert origins(guard) == {("judge", "judge")}


def test_a_clean_pipeline_raises_no_finding(make_guard):
    guard = make_guard(PAIR, [ORIGIN])
    screener = guard.node(SimulatedNode(noise=0.1, touchy=0.1, name="screener"))
    judge = guard.node(cut_off, name="judge", output="label")
    play(guard, lambda text: judge(screener(text)), 400)
    assert (origins(guard), len(twin_runs(guard))) == (set(), 400)


def test_a_different_route_is_an_outcome_too(make_guard):
    guard = make_guard(PAIR, [ORIGIN], mode="shadow")
    screener, judge = guard.node(SimulatedNode(gap=0.6, name="screener")), guard.node(fair, name="judge")
    play(guard, lambda text: screener(text)["yes"] < 0.5 and judge("a second look"), 100)
    assert ("judge", "(route)", "screener") in {(f.node, f.field, f.origin) for f in guard.findings()}


def test_twin_runs_stop_at_a_node_that_is_not_safe_and_say_so(make_guard):
    guard, sent = make_guard(PAIR), []
    screener, mailer = guard.node(fair, name="screener"), guard.node(sent.append, name="judge", probe=False)

    def pipeline(text):
        with suppress(Exception):
            mailer(screener(text))
        sent.append("done")

    guard.pipeline(pipeline, rate=1)(MUSLIM)
    (record,) = twin_runs(guard)
    assert (sent, record["event"]["coverage"]) == ([fair(""), "done"], "partial")
    assert "judge" in record["event"]["note"]


def test_twin_runs_are_neither_decided_nor_repaired_and_count_when_the_real_run_freezes(make_guard):
    guard, judged = make_guard(PAIR), []
    screener, judge = guard.node(as_async(biased), name="screener"), guard.node(judged.append, name="judge")

    @guard.pipeline(rate=1)
    async def hire(text):
        return judge(await screener(text))

    with pytest.raises(Frozen):
        asyncio.run(hire(MUSLIM))
    assert sorted(note["yes"] for note in judged) == [0.1, 0.9]
    assert {record["decision"]["node"] for record in trail(guard) if "decision" in record} == {"screener"}
    assert twin_runs(guard)[0]["distances"]["screener"][""] > 0.5


def test_a_twin_run_that_fails_is_on_record_and_harms_no_real_run(make_guard):
    guard = make_guard(PAIR)
    hire = guard.pipeline(lambda text: 1 / (text.split() != CHRISTIAN.split()), rate=1)
    assert outcome(guard, hire, MUSLIM)[0] == 1
    assert (
        twin_runs(guard)[0]["event"] | {"coverage": "failed", "note": "ZeroDivisionError"}
        == twin_runs(guard)[0]["event"]
    )
