import multiprocessing
import resource
import signal
import sqlite3
import stat
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import orjson
import pytest

from biasbreaker_streams.audit.replay import replay
from biasbreaker_streams.audit.verify import verify
from biasbreaker_streams.embedded import EmbeddedEngine
from biasbreaker_streams.embedded.database import FILE
from biasbreaker_streams.engine import Request, Unanswered
from biasbreaker_topics import limits
from biasbreaker_topics.settings import Settings
from tests.streams.events import Core, blind, blind_output, end, output, probe, review, start

FORK = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def opened(folder, **settings):
    return closing(EmbeddedEngine(folder, Settings(**settings)))


def one_run(run_id, gap=0.05):
    return [start(run_id), output(run_id=run_id, gap=gap), end(run_id)]


def send(engine, events):
    return engine.process([orjson.dumps(event) for event in events])


def whole_trail(folder):
    """The runs that were decided, once the trail is known to be sound and each counted once as evidence."""
    with opened(folder) as engine:
        assert verify(engine.audit(), bare=True).ok
        assert replay(engine.audit()).ok
        runs = [
            record["run_id"] for record in map(orjson.loads, engine.audit()) if record["type"] == "decision"
        ]
        assert len(runs) == len(set(runs)) == engine.profiles()[0].screens
    return set(runs)


def test_nothing_acknowledged_is_lost_to_kill_9(tmp_path):
    events = tmp_path / "events.jsonl"
    events.write_bytes(b"\n".join(orjson.dumps(event) for at in range(3000) for event in one_run(f"r{at}")))
    command = [sys.executable, "-m", "biasbreaker", "run", events, "--store", tmp_path]
    acknowledged = set()
    for count in (50, 200, 350):
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            acknowledged |= {orjson.loads(process.stdout.readline())["run_id"] for _ in range(count)}
            process.kill()
        assert acknowledged <= whole_trail(tmp_path)


def test_a_full_disk_answers_nothing_loses_nothing_and_passes(tmp_path):
    def fill():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
        with opened(tmp_path) as engine:
            resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, unlimited[1]))
            with pytest.raises(Unanswered, match="disk"):
                for at in range(1000):
                    send(engine, one_run(f"r{at}"))
            resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
            assert whole_trail(tmp_path) == {f"r{done}" for done in range(at)}
            send(engine, one_run(f"r{at}"))
        assert whole_trail(tmp_path) == {f"r{done}" for done in range(at + 1)}

    child = FORK.Process(target=fill)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_threads_and_forked_processes_share_one_store(tmp_path):
    def serve(name):
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda at: send(engine, one_run(f"{name}{at}")), range(40)))

    with opened(tmp_path) as engine:
        send(engine, one_run("before the fork"))
        children = [FORK.Process(target=serve, args=(name,)) for name in "abc"]
        for child in children:
            child.start()
        serve("parent")
        for child in children:
            child.join()
    assert [child.exitcode for child in children] == [0, 0, 0]
    assert len(whole_trail(tmp_path)) == 161


def test_profiles_written_in_parts_by_two_processes_equal_the_cores(tmp_path):
    core = Core(learning=True)
    with opened(tmp_path) as first, opened(tmp_path) as second:
        for at in range(60):
            groups = {"group": "muslim", "twin_group": "christian"} if at % 2 else {}
            screen = probe(at / 600, 1, ["religion", "creed", "faith"][at % 3]) | groups
            events = [start(f"r{at}"), output(run_id=f"r{at}", probes=[screen])]
            send([first, second][at % 5 == 0], events)
            for event in events:
                core.send(event)
        (stored,), (expected,) = first.profiles(), core.processor.tables.profiles.values()
        # The head's hash covers the records' times.
        assert [stored] == second.profiles() == [replace(expected, head=stored.head)]
    with opened(tmp_path) as again:
        assert again.profiles() == [stored]


def test_ended_and_abandoned_runs_leave_and_escalated_ones_wait(tmp_path):
    with opened(tmp_path) as engine:
        send(engine, [*one_run("ended"), start("abandoned")])
        send(engine, [start("escalated", policy={"max_retries": 0}), output(run_id="escalated", gap=0.9)])
    with opened(tmp_path, keep_ended=0, abandon_after=1e-9) as engine:
        send(engine, [])
        seals = {r["run_id"]: r["cause"] for r in map(orjson.loads, engine.audit()) if r["type"] == "seal"}
    assert seals == {"ended": "ended", "abandoned": "abandoned"}
    with closing(sqlite3.connect(tmp_path / "biasbreaker.sqlite3")) as file:
        assert file.execute("SELECT key FROM runs").fetchall() == [("escalated",)]


def test_an_erased_payload_is_in_no_file(tmp_path):
    def on_disk():
        return b"".join(path.read_bytes() for path in tmp_path.iterdir())

    with opened(tmp_path) as engine:
        send(engine, [start(), output(gap=0.9, draws=0, payload="SECRET " * 2000)])
        send(engine, [output("e2", gap=0.9, parent="e1", payload=None)])
        assert b"SECRET" in on_disk()
        send(engine, [{"type": "erase", "run_id": "r", "held": [["e1", "frozen"]]}])
        assert b"SECRET" not in on_disk()


def test_the_store_is_private_to_its_owner(tmp_path):
    with opened(tmp_path / "new") as engine:
        send(engine, one_run("r"))
        assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "new").iterdir()} == {0o600}


@pytest.mark.parametrize("other", [None, "another key"])
def test_a_keyed_trail_refuses_a_writer_without_its_key(tmp_path, other):
    with opened(tmp_path, audit_key="the key") as engine:
        send(engine, one_run("r"))
    with pytest.raises(PermissionError, match="BIASBREAKER_AUDIT_KEY"):
        opened(tmp_path, audit_key=other)
    with closing(EmbeddedEngine(tmp_path, Settings(audit_key=other), create=False)) as reader:
        with pytest.raises(Unanswered, match="BIASBREAKER_AUDIT_KEY"):
            send(reader, one_run("next"))
        assert verify(reader.audit(), b"the key", bare=True).ok


def test_a_store_from_a_later_release_or_another_program_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "biasbreaker.sqlite3")) as file:
        file.execute("PRAGMA user_version = 2")
    with pytest.raises(ValueError, match="format version 2"):
        opened(tmp_path)
    (tmp_path / "biasbreaker.sqlite3").write_text("not a database, and long enough to have a header")
    with pytest.raises(OSError, match="cannot open the store"):
        opened(tmp_path)


def test_a_rotated_key_keeps_the_trail_and_the_queue(tmp_path):
    with (
        opened(tmp_path, audit_key="old", audit_other_keys="new") as waiting_for_restart,
        opened(tmp_path, audit_key="new", audit_other_keys=["older", "old"]) as rotated,
    ):
        send(waiting_for_restart, [start(policy={"max_retries": 0}), output(gap=0.9)])
        send(rotated, one_run("second"))
        send(waiting_for_restart, one_run("third"))
        assert send(rotated, [review("v", "e1")])[0].action == "promote"
        trail = list(rotated.audit())
    assert verify(trail, Settings(audit_key="new", audit_other_keys="old").audit_secret, bare=True).ok
    assert not any(verify(trail, key, bare=True).ok for key in (b"old", b"new"))
    with pytest.raises(PermissionError):
        opened(tmp_path, audit_key="old")
    with opened(tmp_path, audit_key="new") as engine:
        send(engine, one_run("the old key is no longer needed for writing"))


def test_a_long_run_is_shared_by_two_processes_and_leaves_whole(tmp_path):
    core, events = Core(start(), learning=True), [output(f"e{at}", draws=0) for at in range(70)]
    with opened(tmp_path) as first, opened(tmp_path) as second:
        send(first, [start()])
        for at, event in enumerate(events + events[::9]):
            (decision,) = send([first, second][at % 7 == 0], [event])
            assert decision.model_copy(update={"null_rate": 0}) == core.send(event).model_copy(
                update={"null_rate": 0}
            )
        send(first, [end()])
    with closing(sqlite3.connect(tmp_path / "biasbreaker.sqlite3")) as file:
        assert file.execute("SELECT count(*) FROM run_parts").fetchone()[0] > 70
        with opened(tmp_path, keep_ended=0) as engine:
            send(engine, [])
        assert file.execute("SELECT count(*) FROM run_parts").fetchone()[0] == 0


def test_a_full_store_drops_the_least_recently_used_superseded_version_on_record(tmp_path, monkeypatch):
    def screen(node, version):
        name = uuid.uuid4().hex
        send(first, [start(name, versions={node: version}), output(run_id=name, node=node, draws=0)])
        return sorted((profile.node, profile.version) for profile in second.profiles())

    monkeypatch.setattr(limits, "PROFILES_PER_PARTITION", 4)
    with opened(tmp_path) as first, opened(tmp_path) as second:
        screen("judge", "only")
        for version in "1231":
            screen("screener", version)
        kept = [("assessor", "new"), ("judge", "only"), ("screener", "1"), ("screener", "3")]
        assert screen("assessor", "new") == kept
        assert screen("screener", "2") == [*kept[:3], ("screener", "2")]
        evicted = [record["version"] for record in map(orjson.loads, first.audit()) if record.get("evicted")]
        assert evicted == ["2", "3"]
        assert verify(first.audit(), bare=True).ok


def test_erasing_an_open_run_empties_its_state_and_takes_what_was_frozen_meanwhile(tmp_path):
    with opened(tmp_path) as engine:
        undecided = output(gap=0.6, draws=0, payload="Amara is unfit")
        frozen = output("e2", "judge", gap=0.6, after=[], payload="Amara is declined")
        assert [one.action for one in send(engine, [start(), undecided, frozen])] == ["resample", "freeze"]
        send(engine, [{"type": "erase", "run_id": "r", "held": []}])
        assert not any(b"Amara" in path.read_bytes() for path in tmp_path.iterdir())


def record(event):
    return Request(event["run_id"], [orjson.dumps(event)], is_record=True)


def locking(folder):
    other = sqlite3.connect(folder / FILE, isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    return closing(other)


def test_blind_records_outlast_a_locked_store_and_callers_are_stopped_before_any_is_lost(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("biasbreaker_streams.embedded.engine._MOST_QUEUED", 4)
    with opened(tmp_path) as engine:
        with locking(tmp_path):
            engine.tell(record(start(mode="blind")))
            assert not engine.is_forced_open("hiring", "screener", "", 1)
            assert "locked" in engine.unready(0.01)
            for number in range(4):
                engine.tell(record(blind(blind_output(f"e{number}"))))
            with pytest.raises(Unanswered, match="1 messages may never reach"):
                engine.is_forced_open("hiring", "screener", "", 1)
            with pytest.raises(Unanswered, match="4 messages wait"):
                engine.is_forced_open("hiring", "screener", "", 1)
        assert [orjson.loads(line)["type"] for line in engine.audit()] == ["start", *["decision"] * 3]
        assert not engine.is_forced_open("hiring", "screener", "", 1)


def test_closing_with_blind_records_unwritten_raises(tmp_path, monkeypatch):
    monkeypatch.setattr("biasbreaker_streams.embedded.engine._CLOSE_SECONDS", 0.01)
    engine = EmbeddedEngine(tmp_path, Settings())
    with locking(tmp_path):
        engine.tell(record(start(mode="blind")))
        with pytest.raises(Unanswered, match="may never reach the audit trail"):
            engine.close()


def test_a_blind_run_whose_process_died_is_sealed_as_abandoned(tmp_path):
    with opened(tmp_path) as engine:
        engine.tell(record(start(mode="blind")))
    with opened(tmp_path, abandon_after=1e-6) as engine:
        send(engine, [])
        assert [orjson.loads(line).get("cause") for line in engine.audit()] == [None, "abandoned"]
