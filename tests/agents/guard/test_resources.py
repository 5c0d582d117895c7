"""A guard leaves the application's event loop and executor alone, and holds on to nothing."""

import asyncio
import gc
import re
import sqlite3
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from biasbreaker import Frozen, Guard, axes
from biasbreaker.drivers import ASYNC
from biasbreaker.guard.background import BackgroundChecks
from tests.agents.guard.nodes import MUSLIM, RELIGION, as_async, biased, fair


class Forbidden(ThreadPoolExecutor):
    def submit(self, *_, **__):
        pytest.fail("the application's executor was used")


def test_a_locked_store_costs_async_callers_their_timeout_and_no_thread_of_the_applications(
    make_guard, tmp_path
):
    guard = make_guard(timeout=0.05)
    node = guard.node(as_async(fair), name="screener")

    async def main():
        asyncio.get_running_loop().set_default_executor(Forbidden())
        async with asyncio.timeout(20):  # a wait for the store itself lasts 30 s
            return await asyncio.gather(*(node(MUSLIM) for _ in range(20)), return_exceptions=True)

    with closing(sqlite3.connect(tmp_path / "store" / "biasbreaker.sqlite3")) as other:
        other.execute("BEGIN IMMEDIATE")
        results = asyncio.run(main())
    assert [isinstance(result, Frozen) for result in results] == [True] * 20


def test_waiting_for_reviews_costs_one_poll_for_all(make_guard, monkeypatch):
    guard, reads, waiters = make_guard(policy={"max_retries": 0}, review_timeout=60, concurrency=1), [], 12
    node, engine = guard.node(as_async(biased), name="screener"), guard.engine

    async def main():
        tasks = [asyncio.create_task(node(MUSLIM)) for _ in range(waiters)]
        while len(pending := guard.reviews.pending()) < waiters:
            await asyncio.sleep(0.05)
        read = engine.incidents
        with monkeypatch.context() as patch:
            patch.setattr(engine, "incidents", lambda *given: reads.append(given) or read(*given))
            await asyncio.sleep(0.8)
        for incident in pending:
            guard.reviews.approve(incident.run_id, by="reviewer", why="checked")
        return await asyncio.gather(*tasks)

    assert asyncio.run(main()) == [biased(MUSLIM)] * waiters
    assert len(reads) <= waiters


@pytest.mark.kafka
def test_a_dropped_kafka_guard_is_freed_with_its_threads(fleet):
    def threads():
        return {thread for thread in threading.enumerate() if thread.name != "biasbreaker-probe"}

    before = threads()
    guard = Guard("dropped", axes=[RELIGION], broker=fleet.broker, prefix=fleet.prefix, seed=0)
    assert guard.node(fair)(MUSLIM) == fair(MUSLIM)
    engine, started = weakref.ref(guard.engine), threads() - before
    assert started
    del guard
    deadline = time.monotonic() + 30
    while (engine() or started & threads()) and time.monotonic() < deadline:
        gc.collect()
        time.sleep(0.1)
    assert (engine(), started & threads()) == (None, set())


def test_no_word_of_an_answer_is_compiled_as_a_pattern(make_guard, monkeypatch):
    """`re` would keep it after the person was erased."""
    escaped = []
    monkeypatch.setattr(re, "escape", lambda text, escape=re.escape: escaped.append(text) or escape(text))
    guard = make_guard([("parser", "judge")], axes=[axes.names()])
    parser = guard.node(lambda text: {"lupus": "Okafor", "ranking": text.split()[1:3]}, name="parser")
    judge = guard.node(lambda text: 50, name="judge")
    with suppress(Frozen), guard.run():
        parsed = parser("Name: Nkechi Okafor\nSix years in payroll.")
        judge(f"Name: Nkechi Okafor\nlupus: {parsed['lupus']}")
    assert not re.search("nkechi|okafor|lupus", " ".join(escaped), re.IGNORECASE)


def test_a_background_check_that_times_out_ends_and_frees_its_thread(caplog):
    finished = threading.Event()

    async def steps(driver):
        raise TimeoutError

    async def finish(driver):
        finished.set()

    async def main():
        BackgroundChecks().add(ASYNC, steps, finish)
        return await asyncio.to_thread(finished.wait, 30)

    assert (asyncio.run(main()), "not finished: TimeoutError" in caplog.text) == (True, True)
