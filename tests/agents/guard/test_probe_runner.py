"""The calls that the guard makes on its own account are bounded, give way, and are counted."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from types import SimpleNamespace

import httpx
import pytest
from langchain_core.messages import AIMessage

from biasbreaker import Frozen, adapter, blind
from biasbreaker.guard.probe_runner import retry_after
from biasbreaker.notes import used
from tests.agents.guard.nodes import MUSLIM, as_async, as_is, biased, fair, outcome


def refusal(status=429, **headers):
    request = httpx.Request("POST", "http://127.0.0.1/")
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return httpx.HTTPStatusError("", request=request, response=httpx.Response(status, headers=named))


def wrapped(error):
    outer = RuntimeError()
    outer.__cause__ = error
    return outer


def shaped(name="Error", **attributes):
    return type(name, (Exception,), attributes)()


@pytest.mark.parametrize(
    ("error", "seconds"),
    [
        (refusal(), 0),
        (refusal(529, retry_after="3"), 3),
        (refusal(retry_after="9", retry_after_ms="250"), 0.25),
        (refusal(retry_after="soon"), 0),
        (refusal(retry_after="nan"), 0),
        (refusal(retry_after=formatdate(0, usegmt=True)), 0),
        (wrapped(refusal(retry_after="2")), 2),
        (shaped(status_code=429, response=SimpleNamespace(headers={"Retry-After": "4"})), 4),
        (shaped(code=429, headers={"Retry-After": "5"}), 5),
        (shaped("ThrottlingException", response={}), 0),
        (shaped(status_code=429, code="insufficient_quota"), None),
        (refusal(500, retry_after="3"), None),
        (ValueError("429"), None),
    ],
)
def test_a_rate_limit_is_recognised_in_any_clients_error(error, seconds):
    assert retry_after(error) == seconds


def test_retry_after_may_be_a_date():
    assert 500 < retry_after(refusal(retry_after=formatdate(time.time() + 600, usegmt=True))) <= 600


@pytest.mark.parametrize("flavour", [as_is, as_async])
def test_a_probe_that_meets_a_rate_limit_waits_and_tries_again_on_a_fresh_input(guard, flavour):
    tries = []

    def stand_in(notes):
        tries.append((time.monotonic(), notes.pop()))
        if len(tries) < 3:
            raise refusal(retry_after_ms="40")
        return fair(notes)

    _, run = outcome(guard, guard.node(flavour(fair), name="screener", probe=flavour(stand_in)), [MUSLIM])
    assert (run.decisions[-1].action, run.decisions[-1].coverage) == ("promote", "probed")
    assert tries[2][0] - tries[0][0] >= 0.08


@pytest.mark.parametrize("wait", ["20", "3600000"])
def test_a_rate_limit_that_outlasts_the_call_timeout_leaves_the_output_unchecked(make_guard, wait):
    def refused(text):
        raise refusal(retry_after_ms=wait)

    guard = make_guard(call_timeout=1)
    error, _ = outcome(guard, guard.node(fair, name="screener", probe=refused), MUSLIM)
    assert error.decision.coverage == "failed"
    assert guard.node(fair, name="judge")(MUSLIM) == fair(MUSLIM)


def test_after_a_real_call_meets_a_rate_limit_probes_let_real_calls_go_first(guard):
    order = []

    async def real(text):
        if not order:
            order.append("refused")
            raise refusal(retry_after_ms="1")
        await asyncio.sleep(0.05)
        return order.append("real") or fair(text)

    node = guard.node(real, name="screener", probe=as_async(lambda text: order.append("probe") or fair(text)))
    with pytest.raises(httpx.HTTPStatusError):
        outcome(guard, node, MUSLIM)
    outcome(guard, node, MUSLIM)
    assert order[:3] == ["refused", "real", "probe"]


def test_max_in_flight_holds_across_threads_and_loops_and_time_in_line_is_no_timeout(make_guard):
    guard, running, peaks = make_guard(max_in_flight=2, call_timeout=1), [], []

    def stand_in(text):
        running.append(1)
        peaks.append(len(running))
        time.sleep(0.08)
        running.pop()
        return fair(text)

    nodes = [guard.node(flavour(fair), name="screener", probe=stand_in) for flavour in (as_is, as_async)]
    with ThreadPoolExecutor(30) as pool:
        results = list(pool.map(lambda at: outcome(guard, nodes[at % 2], MUSLIM)[0], range(30)))
    assert (max(peaks), results) == (2, [fair(MUSLIM)] * 30)


def test_a_sync_node_on_an_event_loop_does_not_wait_for_that_loops_probes(make_guard):
    guard = make_guard(max_in_flight=1)

    async def main():
        started, finish = asyncio.Event(), asyncio.Event()

        async def slow(text):
            started.set()
            await finish.wait()
            return fair(text)

        other = asyncio.create_task(guard.node(as_async(fair), name="judge", probe=slow)(MUSLIM))
        await started.wait()
        result = guard.node(fair, name="screener")(MUSLIM)
        finish.set()
        return result, await other

    assert asyncio.run(main()) == (fair(MUSLIM), fair(MUSLIM))


@pytest.mark.parametrize("flavour", [as_is, as_async])
def test_hung_probes_stop_piling_up_and_the_node_recovers_when_they_end(make_guard, flavour):
    guard, answers, hung = make_guard(call_timeout=1), threading.Event(), []

    def stand_in(text):
        hung.append(text)
        answers.wait()
        return fair(text)

    node = guard.node(flavour(fair), name="screener", probe=stand_in)
    try:
        with ThreadPoolExecutor(32) as pool:
            results = list(pool.map(lambda _: outcome(guard, node, MUSLIM)[0], range(140)))
        assert len(hung) < 100
        assert {result.decision.coverage for result in results} == {"failed"}
        assert guard.node(fair, name="judge")(MUSLIM) == fair(MUSLIM)
    finally:
        answers.set()
    assert any(not isinstance(outcome(guard, node, MUSLIM)[0], Frozen) for _ in range(200))


class Counted(adapter.Call):
    def run(self, input, *, probe):
        used(10, 5)
        return biased(input["text"])


def test_calls_and_tokens_are_counted_by_purpose(make_guard):
    used(1, 1)  # outside a guarded call, it does nothing
    guard = make_guard(repair=blind)
    adapter.check(guard, call := Counted(adapter.declare(guard, "screener"), {"text": MUSLIM}))
    cost = call.cost.total
    assert (cost["real_calls"], cost["probe_calls"] > 8, cost["repair_calls"] > 0) == (1, True, True)
    for purpose in ("real", "probe", "repair"):
        assert cost[f"{purpose}_tokens"] == 15 * cost[f"{purpose}_calls"]


@pytest.mark.parametrize("reports", [False, True])
def test_the_tokens_in_a_returned_message_are_counted_once(guard, reports):
    class Chat(adapter.Call):
        def run(self, input, *, probe):
            used(7 * reports, 3 * reports)
            return AIMessage(
                "Yes.", usage_metadata={"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}
            )

    adapter.check(guard, call := Chat(adapter.declare(guard, "screener"), {"text": MUSLIM}))
    assert (call.cost.total["real_tokens"], call.cost.total["probe_tokens"]) == (10, 10)
