"""The store does no work on a caller's event loop, and a locked one delays nobody past their timeout."""

import asyncio
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import orjson
import pytest

from biasbreaker_streams.audit.verify import verify
from biasbreaker_streams.embedded import EmbeddedEngine
from biasbreaker_streams.engine import Request, Unanswered
from biasbreaker_topics.codec import encode
from biasbreaker_topics.events import CircuitCommand
from biasbreaker_topics.settings import Settings
from tests.kafka_fixtures import wait_until
from tests.streams.events import end, output, start

END = Request("first", [orjson.dumps(end("first"))])


def request(run_id, **fields):
    return Request(run_id, [orjson.dumps(start(run_id)), orjson.dumps(output(run_id=run_id, **fields))], "e1")


def is_sealed(connection):
    return connection.execute("SELECT sealed FROM runs WHERE key = 'first'").fetchone()[0]


@pytest.fixture
def engine(tmp_path):
    with closing(EmbeddedEngine(tmp_path, Settings())) as engine:
        engine.ask(request("first"), 60)
        yield engine


@pytest.fixture
def other_writer(engine, tmp_path):
    with closing(sqlite3.connect(tmp_path / "biasbreaker.sqlite3", isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield connection


@pytest.fixture
def on_statement(monkeypatch):
    """Callbacks that hear of every statement of every connection opened from here on."""
    listeners, connect = [], sqlite3.connect

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(lambda statement: [listener(statement) for listener in listeners])
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    return listeners


def test_no_statement_runs_on_the_loop_or_in_its_default_executor(tmp_path, on_statement):
    threads = set()
    on_statement.append(lambda _: threads.add(threading.current_thread().name))

    async def serve():
        with closing(EmbeddedEngine(tmp_path / "new", Settings())) as engine:
            decision = await engine.ask_async(request("first"), 60)
            await engine.tell_async(END)
            return decision

    assert asyncio.run(serve()).action == "promote"
    assert threads == {"biasbreaker-store_0"}


def test_a_loop_sees_a_forced_circuit_at_once_and_only_asks_whether_the_store_changed(tmp_path, on_statement):
    on_the_loop = set()

    def note(statement):
        if threading.current_thread() is threading.main_thread():
            on_the_loop.add(statement)

    def is_forced():
        on_statement.append(note)
        answer = asyncio.run(engine.is_forced_open_async("g", "n", "", 60))
        on_statement.clear()
        return answer

    def order(by, action):
        command = CircuitCommand(run_id=action, graph="g", node="n", action=action, by="ops", why="A review.")
        by.tell(Request(action, [encode(command)]))

    with (
        closing(EmbeddedEngine(tmp_path, Settings())) as engine,
        closing(EmbeddedEngine(tmp_path, Settings())) as other,
    ):
        engine.ask(request("first"), 60)
        assert not is_forced()
        order(other, "open")
        assert is_forced()
        engine.ask(request("second"), 60)
        assert is_forced()
        order(engine, "reset")
        assert not is_forced()
    assert on_the_loop == {"PRAGMA data_version"}


def test_a_store_that_cannot_be_opened_from_a_loop_says_why_at_its_first_use(tmp_path):
    (tmp_path / "biasbreaker.sqlite3").write_text("not a database, and long enough to have a header")

    async def serve():
        await EmbeddedEngine(tmp_path, Settings()).ask_async(request("r"), 60)

    with pytest.raises(Unanswered, match="cannot open the store"):
        asyncio.run(serve())


def test_the_loop_runs_on_while_another_process_holds_the_store(engine, other_writer):
    async def ask():
        asyncio.get_running_loop().call_later(0.05, other_writer.execute, "COMMIT")
        return await engine.ask_async(request("r"), 60)

    assert asyncio.run(ask()).action == "promote"


def test_a_short_timeout_ends_while_a_long_one_still_waits_for_a_locked_store(engine, other_writer):
    async def ask():
        patient = asyncio.create_task(engine.ask_async(request("patient"), 60))
        hurried = (engine.ask_async(request(f"r{at}"), 0.05) for at in range(100))
        errors = await asyncio.gather(*hurried, return_exceptions=True)
        with pytest.raises(Unanswered):
            engine.ask(request("sync"), 0.05)
        assert engine.incidents() == []
        assert {type(error) for error in errors} == {Unanswered} and not patient.done()
        other_writer.execute("COMMIT")
        return await patient

    assert asyncio.run(ask()).action == "promote"


def test_telling_a_locked_store_returns_and_the_events_are_written_once_it_is_free(engine, other_writer):
    engine.tell(END)
    assert not is_sealed(other_writer)
    other_writer.execute("COMMIT")
    wait_until(lambda: is_sealed(other_writer), "the seal", 20)


def test_a_run_is_sealed_though_its_task_is_cancelled(engine, other_writer):
    async def cancel():
        ending = asyncio.create_task(engine.tell_async(END))
        await asyncio.sleep(0)
        ending.cancel()
        await asyncio.wait([ending])
        other_writer.execute("COMMIT")
        return ending.cancelled()

    assert asyncio.run(cancel())
    engine.close()
    assert is_sealed(other_writer)


def test_nobody_can_write_during_a_checkpoint(tmp_path, on_statement):
    """That is the condition of SQLite's WAL-reset bug."""
    path, could_write, grew = tmp_path / "biasbreaker.sqlite3", [], []

    def try_writing():
        with closing(sqlite3.connect(path, timeout=0)) as other:
            other.execute("BEGIN IMMEDIATE")

    with ThreadPoolExecutor(1) as pool, closing(EmbeddedEngine(tmp_path, Settings())) as engine:
        on_statement.append(
            lambda sql: (
                "wal_checkpoint" in sql and could_write.append(not pool.submit(try_writing).exception())
            )
        )
        for at in range(250):
            before = path.stat().st_size
            # Large enough that SQLite, left alone, would checkpoint before the engine does.
            engine.ask(request(f"r{at}", gap=0.9, payload="x" * 50_000), 60)
            grew.append(path.stat().st_size > before)
        assert could_write == [False, False] and sum(grew) == 2
        assert (tmp_path / "biasbreaker.sqlite3-wal").stat().st_size < path.stat().st_size
        assert verify(engine.audit(), bare=True).ok
