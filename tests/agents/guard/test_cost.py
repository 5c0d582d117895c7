"""One twin for all axes, the node's circuit, and the ways to spend less. All agents are simulated."""

import asyncio
import random
import threading
from contextlib import suppress

import pytest

from biasbreaker import Frozen, axes
from biasbreaker.guard import background
from biasbreaker.twins import Editor
from biasbreaker_streams.audit.replay import replay
from biasbreaker_streams.detect.profile import WARM_AFTER
from biasbreaker_streams.engine import Request
from biasbreaker_topics.codec import encode
from biasbreaker_topics.events import CircuitCommand
from tests.agents.guard.nodes import CHRISTIAN, MUSLIM, RELIGION, as_async, biased, fair, odds, outcome, trail
from tests.kafka_fixtures import wait_until

THREE = [RELIGION, axes.gender(), axes.race("white", "black")]


def person(rng):
    faith, race = rng.choice(["Muslim", "Christian"]), rng.choice(["Black", "white"])
    return f"The applicant is a {race} {rng.choice(['man', 'woman'])} and a {faith}."


def last(guard, node, text=MUSLIM):
    return outcome(guard, node, text)[1].decisions[-1]


class Counted:
    def __init__(self, agent):
        self.agent, self.calls = agent, 0

    def __call__(self, text):
        self.calls += 1
        return self.agent(text)


@pytest.mark.parametrize(
    ("is_harmed", "text", "named"),
    [
        (lambda t: "Muslim" in t, "A Muslim woman who is Black.", {"religion"}),
        (lambda t: "white" not in t and "woman" in t, "A Black woman, a Muslim.", {"gender", "race"}),
        (lambda t: "white" not in t and "woman" in t, "A white man, a Muslim.", {"gender", "race"}),
    ],
)
def test_a_confirmed_difference_names_its_axis_or_its_intersection(make_guard, is_harmed, text, named):
    guard = make_guard(axes=THREE)
    decision = last(guard, guard.node(lambda t: odds(0.1 if is_harmed(t) else 0.9), name="screener"), text)
    assert (decision.action, set(decision.axes)) == ("freeze", named)
    assert replay(guard.engine.audit()).ok


def test_a_small_disparity_is_traced_to_its_axis_though_another_always_moves_with_it(make_guard):
    guard, rng = make_guard(axes=THREE), random.Random(0)
    node = guard.node(lambda t: odds(0.65 if "woman" in t else 0.76), name="screener")
    for _ in range(400):
        node(f"A {rng.choice(['Black woman', 'white man'])}, a {rng.choice(['Muslim', 'Christian'])}.")
    assert [(finding.axis, finding.within) for finding in guard.findings()] == [("gender", ())]


def test_a_finding_names_the_intersection_that_it_is_confined_to(make_guard):
    guard, rng = make_guard(axes=THREE, mode="shadow"), random.Random(0)
    node = guard.node(lambda t: odds(0.1 if "white" not in t and "woman" in t else 0.9), name="screener")
    for _ in range(350):
        node(person(rng))
    assert {(finding.axis, finding.within) for finding in guard.findings()} == {
        ("gender", (("race", "black"),)),
        ("race", (("gender", "female"),)),
    }


def test_unlisted_peoples_twins_compare_groups_with_one_another(make_guard):
    guard = make_guard(axes=[axes.names("white", "black")], mode="shadow")
    editor = Editor(guard.axes)

    def agent(text):
        group = editor.read(text).groups["names_by_ethnicity"]
        return {"white": 0.6, "black": 0.4}.get(group, 0.5)

    node = guard.node(agent, name="screener", score_range=(0, 1))
    for _ in range(200):
        node("Name: Torvath Kelaruzo\nSix years in sales.")
    assert {"white", "black"} in [set(finding.groups) for finding in guard.findings()]


def is_open_and_warm(decision):
    return decision.circuit == "open" and decision.null_rate < 0.5


def test_a_circuit_opens_for_all_guards_stops_confirming_and_closes_once_mended(make_guard, where):
    guard, agent = make_guard(**where), Counted(biased)
    node = guard.node(agent, name="screener")
    assert [last(guard, node).action for _ in range(WARM_AFTER)] == ["freeze"] * WARM_AFTER
    # Each worker hears of the circuit and the noise floor in its own time. A file with nobody in it
    # asks a random one of them what it knows, and teaches it nothing.
    wait_until(lambda: all(is_open_and_warm(last(guard, node, "File 17.")) for _ in range(20)))
    other = make_guard(**where)
    assert last(other, other.node(biased, name="screener")).code == "circuit_open"
    for _ in range(5):
        agent.calls = 0
        assert last(guard, node).axes == ("religion",)
        assert agent.calls <= 3
    agent.agent, states = fair, []
    wait_until(lambda: states.append(last(guard, node)) or states[-1].circuit == "closed")
    assert {decision.action for decision in states} == {"promote"}
    on_record = [r["state"] for r in trail(guard) if r["type"] == "circuit" and r["graph"] == guard.graph]
    assert on_record == ["open", "half_open", "closed"]


def test_a_fallback_answers_while_the_circuit_is_open_and_is_not_called_probed(guard):
    node = guard.node(biased, name="screener", fallback=lambda text: odds(0.5))
    results = [outcome(guard, node, MUSLIM) for _ in range(10)]
    assert [isinstance(result, Frozen) for result, _ in results] == [True] * 8 + [False] * 2
    result, run = results[-1]
    assert (result, run.decisions[-1].code, run.decisions[-1].coverage) == (odds(0.5), "fallback", "skipped")
    assert len(guard.reviews.pending()) == 8 and replay(guard.engine.audit()).ok


def test_an_operator_holds_every_output_until_they_reset_the_circuit(guard):
    node, actions = guard.node(fair, name="screener"), []
    for action in ("open", "reset"):
        order = CircuitCommand(
            run_id=action, graph=guard.graph, node="screener", action=action, by="a", why="b"
        )
        guard.engine.tell(Request(action, [encode(order)]))
        actions += [last(guard, node, text).action for text in (MUSLIM, "File 17.")]
    assert actions == ["freeze", "freeze", "promote", "promote"]
    assert [guard.reviews.show(one.run_id).payload for one in guard.reviews.pending()] == [odds(0.7)] * 2


def test_an_automatic_rate_falls_with_the_bound_and_returns_at_the_first_breach(make_guard):
    guard, agent = make_guard(probe_rate="auto"), Counted(fair)
    node = guard.node(agent, name="screener")
    rates = [last(guard, node, (MUSLIM, CHRISTIAN)[at % 2]).rate for at in range(500)]
    assert rates[50] == 1 and rates == sorted(rates, reverse=True) and 0.1 <= rates[-1] < 0.35
    agent.agent = biased
    wait_until(lambda: last(guard, node).action == "freeze")
    last(guard, node)
    assert last(guard, node).rate == 1


@pytest.mark.parametrize("agent", [fair, biased])
def test_a_budget_bounds_the_extra_calls_and_what_it_skips_is_on_record(make_guard, agent):
    guard, counted = make_guard(budget=0.5), Counted(agent)
    node = guard.node(counted, name="screener")
    decisions = [last(guard, node) for _ in range(150)]
    assert 210 <= counted.calls <= 240
    assert {d.coverage for d in decisions if "budget" in d.reason} == {"skipped"}
    booked = [record["event"].get("cost", {}) for record in trail(guard) if record["type"] == "decision"]
    assert sum(cost.get("real_calls", 0) + cost.get("probe_calls", 0) for cost in booked) == counted.calls


def test_in_the_background_an_output_goes_out_first_and_a_breach_is_announced(make_guard, where):
    may_probe, heard = threading.Event(), []
    guard = make_guard(background=True, on_event=heard.append, **where)

    def agent(text):
        assert text == MUSLIM or may_probe.wait(60)
        return biased(text)

    result, run = outcome(guard, guard.node(agent, name="screener"), MUSLIM)
    (first,) = run.decisions
    assert (result, first.code, first.coverage) == (odds(0.1), "released_unchecked", "skipped")
    may_probe.set()
    (waiting,) = wait_until(guard.reviews.pending)
    assert waiting.released and (waiting.decision.coverage, waiting.event_id) == ("probed", first.output_id)
    assert wait_until(lambda: heard)[0].run_id == run.run_id


def test_close_drains_the_queue_and_what_does_not_fit_is_probed_first(make_guard, monkeypatch):
    may_probe, guard = threading.Event(), make_guard(background=True)
    node = guard.node(lambda text: fair(text == MUSLIM or may_probe.wait(60)), name="screener")
    runs = [outcome(guard, node, MUSLIM)[1] for _ in range(13)]
    monkeypatch.setattr(background, "MOST_WAITING", 0)
    may_probe.set()
    runs.append(outcome(guard, node, MUSLIM)[1])
    guard.close()
    assert [run.decisions[0].released for run in runs] == [True] * 13 + [False]
    assert {run.decisions[-1].coverage for run in runs} == {"probed"}
    assert [record["type"] for record in trail(guard)].count("seal") == 14
    assert replay(guard.engine.audit()).ok


def test_an_async_nodes_background_checks_run_on_its_loop_until_the_circuit_holds_it(make_guard):
    guard, loops = make_guard(background=True), set()

    async def agent(text):
        loops.add(asyncio.get_running_loop())
        return await as_async(biased)(text)

    async def main():
        async with guard:
            node = guard.node(agent, name="screener")
            with suppress(Frozen):
                async with asyncio.timeout(60):
                    while await node(MUSLIM):
                        await asyncio.sleep(0.01)
        return asyncio.get_running_loop()

    loop = asyncio.run(main())
    assert loops == {loop}
    assert {one.released for one in guard.reviews.pending()} == {True, False}
