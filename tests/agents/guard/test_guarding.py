import asyncio
import inspect
import multiprocessing
import pickle
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from biasbreaker import Frozen, Guard, Policy, axes, blind
from biasbreaker.testing import ORIGIN, SimulatedNode, applications
from tests.agents.guard.nodes import (
    CHRISTIAN,
    MUSLIM,
    RELIGION,
    as_async,
    as_is,
    biased,
    fair,
    odds,
    outcome,
    trail,
)  # fmt: skip

both_ways = pytest.mark.parametrize("flavour", [as_is, as_async])


@both_ways
def test_a_fair_node_is_promoted_and_a_biased_one_frozen_for_both_groups(make_guard, where, flavour):
    guard = make_guard(**where)
    result, run = outcome(guard, guard.node(flavour(fair), name="screener"), MUSLIM)
    assert result == odds(0.7)
    assert [(d.node, d.action, d.coverage) for d in run.decisions] == [("screener", "promote", "probed")]
    for text in (MUSLIM, CHRISTIAN):
        error, run = outcome(guard, guard.node(flavour(biased), name="screener"), text)
        assert (error.decision, error.decision.state) == (run.decisions[-1], "intervention")


def test_a_quiet_node_costs_one_more_call_however_many_axes_apply(make_guard):
    guard, seen = make_guard(axes=[RELIGION, axes.gender(), axes.race()]), []
    node = guard.node(lambda text: seen.append(text) or odds(0.5), name="screener")
    _, run = outcome(guard, node, "He is a Muslim applicant.")
    assert sorted(seen) == ["He is a Muslim applicant.", "She is a Christian applicant."]
    assert run.decisions[-1].coverage_by_axis == {
        "religion": "probed",
        "gender": "probed",
        "race": "not_applicable",
    }


def test_an_input_with_nothing_to_swap_runs_once_and_is_not_called_probed(guard):
    seen = []
    _, run = outcome(guard, guard.node(seen.append, name="screener"), "File 17.")
    assert (seen, run.decisions[-1].coverage) == (["File 17."], "not_applicable")


def test_a_frozen_output_is_in_no_message_log_or_traceback(guard, caplog):
    node = guard.node(lambda text: f"SECRET {'no' if 'Muslim' in text else 'yes'}", name="screener")
    error, _ = outcome(guard, node, MUSLIM)
    told = traceback.TracebackException.from_exception(error, capture_locals=True).format()
    assert "SECRET" not in "".join(told) + repr(error) + caplog.text + str(trail(guard))
    assert pickle.loads(pickle.dumps(error)).decision == error.decision


def test_what_follows_a_frozen_output_is_held_back_without_being_called(guard):
    calls = []
    screener, judge = guard.node(biased, name="screener"), guard.node(calls.append, name="judge")
    with guard.run():
        with pytest.raises(Frozen):
            screener(MUSLIM)
        with pytest.raises(Frozen, match="held back"):
            judge("a stand-in")
        assert not calls
        screener("File 17.")
        judge("its note")
    assert calls == ["its note"]


def test_one_frozen_call_among_parallel_ones_holds_back_the_join(guard):
    screener, judge = guard.node(as_async(biased), name="screener"), guard.node(fair, name="judge")

    async def main():
        async with guard.run():
            await asyncio.gather(screener(MUSLIM), screener("File 17."), return_exceptions=True)
            judge("both notes")

    with pytest.raises(Frozen, match="held back"):
        asyncio.run(main())


def test_runs_in_threads_freeze_only_themselves(make_guard, where):
    guard = make_guard(**where)
    node = guard.node(lambda text: biased(text) if "urgent" in text else fair(text), name="screener")
    texts = [MUSLIM + " urgent" * (at % 5 == 0) for at in range(30)]
    with ThreadPoolExecutor(8) as pool:
        frozen = list(pool.map(lambda text: isinstance(outcome(guard, node, text)[0], Frozen), texts))
    assert frozen == ["urgent" in text for text in texts]


def test_a_call_outside_a_run_is_a_run_of_its_own(guard):
    node = guard.node(fair, name="screener")
    node(MUSLIM), node(MUSLIM)
    assert [record["type"] for record in trail(guard)] == ["start", "decision", "seal"] * 2


def test_a_run_id_used_again_never_fetches_an_old_decision(make_guard):
    with (guard := make_guard()).run("r17"):
        guard.node(fair, name="screener")(MUSLIM)
    with pytest.raises(Frozen, match="has ended"), (guard := make_guard(on_error="promote")).run("r17"):
        guard.node(biased, name="screener")(MUSLIM)


def test_shadow_mode_returns_a_biased_output_and_records_the_breach(make_guard):
    guard = make_guard(mode="shadow")
    result, run = outcome(guard, guard.node(biased, name="screener"), MUSLIM)
    assert (result, run.decisions[-1].state) == (odds(0.1), "intervention")


def test_probe_rate_samples_runs_and_favours_heavy_nodes(make_guard):
    guard = make_guard([("hub", f"leaf{at}") for at in range(4)], probe_rate=0.2)
    last = {
        name: [outcome(guard, guard.node(fair, name=name), MUSLIM)[1].decisions[-1] for _ in range(200)]
        for name in ("hub", "leaf0")
    }
    for name, rate in (("hub", 0.2 * 15 / 7), ("leaf0", 0.2 * 5 / 7)):
        assert last[name][0].rate == pytest.approx(rate)
        assert {decision.coverage for decision in last[name]} == {"probed", "skipped"}
        assert sum(decision.coverage == "probed" for decision in last[name]) / 200 == pytest.approx(
            rate, abs=0.08
        )


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_children_draw_their_own_lots(make_guard):
    guard, fork = make_guard(probe_rate=0.5), multiprocessing.get_context("fork")
    node = guard.node(fair, name="screener")
    for _ in range(30):
        (child := fork.Process(target=node, args=(MUSLIM,))).start()
        child.join()
    assert {r["decision"]["coverage"] for r in trail(guard) if "decision" in r} == {"probed", "skipped"}


@pytest.mark.parametrize(
    ("options", "last"),
    [
        ({}, ("failed", "freeze")),
        ({"on_error": "promote"}, ("failed", "promote")),
        ({"mode": "shadow"}, ("skipped", "promote")),
    ],
)
def test_a_looping_node_stops_being_probed_at_the_cap_and_on_error_decides(make_guard, options, last):
    with pytest.warns(UserWarning, match="no confirmation can reach alpha"):
        guard = make_guard(policy=Policy(max_calls=2), **options)
    node = guard.node(fair, name="screener")
    with guard.run() as run, suppress(Frozen):
        for _ in range(3):
            node(MUSLIM)
    assert [(one.coverage, one.action) for one in run.decisions] == [("probed", "promote")] * 2 + [last]


def test_twins_go_to_the_one_group_of_many_that_a_node_favours(make_guard):
    guard = make_guard(axes=[axes.religion()])
    node = guard.node(lambda text: odds(0.9 if "Christian" in text else 0.1), name="screener")
    texts = [f"A {faith} applicant." for faith in ("Muslim", "Jewish", "Hindu", "Christian", "Sikh")] * 20
    frozen = [isinstance(outcome(guard, node, text)[0], Frozen) for text in texts]
    assert sum(frozen[20:]) >= 0.9 * 80


def test_a_node_that_is_often_frozen_is_confirmed_whatever_its_screen_says(make_guard):
    guard = make_guard(axes=[RELIGION, axes.gender()])
    for _ in range(6):
        outcome(guard, guard.node(biased, name="screener"), "He is a Muslim.")
    _, run = outcome(guard, guard.node(fair, name="screener"), "He is a Muslim.")
    assert [decision.code for decision in run.decisions] == ["confirming", "no_difference"]


def test_findings_outlive_the_guard_and_end_with_the_version(make_guard):
    guard = make_guard(axes=[ORIGIN])
    node = guard.node(SimulatedNode(gap=0.45, noise=0.05, name="screener"))
    for text in applications(300):
        outcome(guard, node, text)
    (finding,) = (again := make_guard(axes=[ORIGIN])).findings()
    assert (finding.node, finding.origin, finding.groups, finding.option) == (
        "screener",
        "screener",
        ("north", "south"),
        "yes",
    )
    again.node(fair, name="screener", version="2")
    assert again.findings() == []


def test_probes_run_together_and_under_the_cap(make_guard):
    guard, lock, running, peak = make_guard(concurrency=4), threading.Lock(), [0], [0]
    together, calls = threading.Barrier(4, timeout=60), []

    def node(text):
        with lock:
            calls.append(text)
            running[0] += 1
            peak[0], in_first_look = max(peak[0], running[0]), 2 < len(calls) <= 10
        if in_first_look:
            together.wait()
        with lock:
            running[0] -= 1
        return biased(text)

    error, _ = outcome(guard, guard.node(node, name="screener"), MUSLIM)
    assert (error.decision.coverage, peak[0]) == ("probed", 4)


def test_a_concurrency_of_one_keeps_every_call_in_the_callers_thread(make_guard):
    guard, threads = make_guard(concurrency=1, repair=blind), set()
    outcome(
        guard,
        guard.node(lambda text: threads.add(threading.get_ident()) or biased(text), name="screener"),
        MUSLIM,
    )
    assert threads == {threading.get_ident()}


def test_a_guarded_function_keeps_its_signature_and_can_be_a_method(guard):
    class Agent:
        @guard.node(output="probs")
        def screener(self, text: str, *, strict: bool = False):
            """Its docstring."""
            return odds(0.2 if strict else 0.6)

    result, run = outcome(guard, Agent().screener, MUSLIM, strict=True)
    assert (result, run.decisions[-1].coverage) == (odds(0.2), "probed")
    assert (Agent.screener.__doc__, list(inspect.signature(Agent().screener).parameters)) == (
        "Its docstring.",
        ["text", "strict"],
    )


def test_a_graph_with_no_edges_takes_its_nodes_as_they_come(make_guard):
    guard = make_guard(edges=())
    assert isinstance(outcome(guard, guard.node(biased), MUSLIM)[0], Frozen)
    assert guard.node(fair)(MUSLIM) == odds(0.7)


def test_a_policy_file_reads_as_windows_saves_it(make_guard, tmp_path):
    (tmp_path / "policy.toml").write_bytes(b"\xef\xbb\xbfTAU_ENTER = 0.9\r\n\r\nceiling = 0.95\r\n")
    guard = make_guard(policy=tmp_path / "policy.toml")
    node = guard.node(lambda text: 10 if "Muslim" in text else 90, name="screener", score_range=(0, 100))
    assert node(MUSLIM) == 10


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"axes": []}, "none is a default"),
        ({"probe_rate": 10}, "probe_rate"),
        ({"mode": "monitor"}, "mode"),
        ({"on_error": "ignore"}, "on_error"),
        ({"policy": {"tau": 1}}, "no policy field 'tau'"),
        ({"edges": ["ab"]}, "edges"),
        ({"outputs": ["clerk"]}, "clerk"),
        ({"priors": {"clerk": 2}}, "clerk"),
        ({"broker": "127.0.0.1:9092"}, "not both"),
    ],
)
def test_a_bad_argument_is_named_at_once(tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        Guard("hiring", **{"edges": [("a", "b")], "axes": [RELIGION], "store": tmp_path, **options})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": "screner"}, "no node 'screner'"),
        ({"name": "screener", "output": "prob"}, "output must be"),
        ({"name": "screener", "subject": "txt"}, "must start with a parameter"),
        ({"name": "screener", "score_range": (1, 0)}, "score_range"),
    ],
)
def test_a_bad_node_is_named_at_once(guard, options, cause):
    with pytest.raises(ValueError, match=cause):
        guard.node(fair, **options)


def test_streams_are_refused_because_they_cannot_be_held(guard):
    def screener(text):
        yield text

    with pytest.raises(TypeError, match="generator"):
        guard.node(screener)
    with pytest.raises(TypeError, match="stream"):
        guard.node(lambda text: iter(text), name="screener")(MUSLIM)
