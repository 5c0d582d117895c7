"""One real worker, seen from outside."""

import asyncio
import json
import subprocess
import sys

import orjson
import psutil
import pytest

from biasbreaker_streams.connection import ensure_topics
from biasbreaker_streams.engine import Request
from biasbreaker_streams.worker.restore import restore
from biasbreaker_topics.settings import Settings
from infra.bench.fleet.kafka_io import group_lag
from tests.kafka_fixtures import Fleet, environment, unique_prefix, wait_until
from tests.streams.worker.events import committed, end, event, output, send, start
from tests.streams.worker.served import serving

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def served(broker, tmp_path_factory):
    with serving(broker, tmp_path_factory.mktemp("worker")) as running:
        yield running


def refusal(*arguments, **settings):
    command = [sys.executable, "-m", "biasbreaker", "worker", *arguments]
    done = subprocess.run(command, env=environment(web_port=0, **settings), capture_output=True, text=True)
    entries = map(json.loads, done.stderr.splitlines())
    return done.returncode, next(e["cause"] for e in entries if e["event"] in ("refused", "failed"))


def test_health_and_readiness_are_served_on_loopback_and_the_tables_are_not(served):
    assert served.get("/health")[0] == 200
    status, body = served.get("/ready")
    assert (status, json.loads(body)) == (200, {"status": "ready", "partitions": [0, 1]})
    assert [served.get(path)[0] for path in ("/", "/table/", "/table/runs/", "/router/")] == [404] * 4
    sockets = psutil.Process(served.worker.process.pid).net_connections()
    assert [tuple(s.laddr) for s in sockets if s.status == "LISTEN"] == [("127.0.0.1", served.port)]


def test_bad_input_is_rejected_with_its_cause_and_the_worker_goes_on(served):
    send(served.settings, "outputs", "mixed", b"\xff not JSON")
    assert "no `start`" in served.ask("unopened", output("unopened")).reason
    assert served.ask("mixed", start("mixed"), output("mixed")).action == "promote"
    answers = [json.loads(r.value) for r in committed(served.settings, "control") if r.key == b"mixed"]
    assert (answers[0]["action"], answers[0]["reason"][:8]) == ("reject", "not JSON")


def test_the_largest_payload_is_frozen_and_reaches_no_log_line(served):
    huge = output("huge", gap=0.6).replace(b"Private words.", b"Private " * 124_000)
    assert served.ask("huge", start("huge"), huge).action == "freeze"
    assert len(served.engine.held("huge")[0].payload) == 992_000
    assert "Private" not in served.worker.log
    assert all(json.loads(line)["level"] for line in served.worker.log.splitlines())


def test_metrics_count_committed_decisions_and_the_groups_lag_falls_to_zero(served):
    frozen = {"action": "freeze", "state": "intervention", "coverage": "probed"}
    before = served.metric("biasbreaker_decisions_total", **frozen)
    served.ask("counted", start("counted"), output("counted", gap=0.6))
    wait_until(lambda: asyncio.run(group_lag(served.settings)) == 0, "the group's offsets")
    assert served.metric("biasbreaker_decisions_total", **frozen) == before + 1
    assert served.metric("biasbreaker_decision_seconds_count") == served.metric("biasbreaker_decisions_total")
    assert served.metric("biasbreaker_lag", topic="outputs") == 0
    assert served.metric("biasbreaker_evidence_total") >= 1


def test_metrics_show_calls_tokens_coverage_and_circuits_and_count_a_resend_once(served):
    spent = {
        "cost": {"real_calls": 1, "probe_calls": 4, "probe_tokens": 900},
        "coverage_by_axis": {"age": "partial"},
    }
    costly = orjson.dumps(orjson.loads(output("costly")) | spent)
    served.ask("costly", start("costly"), costly, costly)
    order = event("circuit", "c", graph="hiring", node="judge", action="open", by="b", why="w")
    served.engine.tell(Request("c", [order]))
    wait_until(
        lambda: served.metric("biasbreaker_circuits", node="judge", state="forced_open"), "the circuit"
    )
    assert served.metric("biasbreaker_model_calls_total", kind="probe") == 4
    assert served.metric("biasbreaker_model_tokens_total") == 900
    assert served.metric("biasbreaker_coverage_total", axis="age", coverage="partial") >= 1


def test_metrics_count_blind_outputs_and_no_wait_for_them(served):
    waits = served.metric("biasbreaker_decision_seconds_count")
    entry = {"event_id": "e1", "node": "screener", "coverage": "blind", "coverage_by_axis": {"age": "blind"}}
    message = event("blind", "masked", outputs=[entry])
    opening = start("masked", mode="blind")
    served.engine.tell(Request("masked", [opening, message, message]))
    wait_until(lambda: served.metric("biasbreaker_decisions_total", coverage="blind") == 1, "the count")
    assert served.metric("biasbreaker_coverage_total", axis="age", coverage="blind") == 1
    assert served.metric("biasbreaker_decision_seconds_count") == waits


def test_a_small_steady_disparity_becomes_a_finding_that_later_decisions_use(served):
    events = []
    for number in range(300):
        screen = output(f"f{number}", gap=0.09, draws=1)
        if number % 2:
            screen = output(f"f{number}", gap=-0.09, draws=1).replace(
                b'"a","twin_group":"b"', b'"b","twin_group":"a"'
            )
        events += [start(f"f{number}", versions={"screener": "skewed"}), screen, end(f"f{number}")]
    events += [event.replace(b'"f', b'"g', 1).replace(b"hiring", b"\\u001b[2J") for event in events]
    served.engine.tell(Request("findings", events))
    wait_until(lambda: served.metric("biasbreaker_findings", graph="\\x1b[2J"), "an escaped label")
    wait_until(lambda: served.metric("biasbreaker_findings", node="screener", axis="religion"), "a finding")
    later = (f"later{number}" for number in range(10_000))

    def warns(run_id):
        return (
            served.ask(run_id, start(run_id, versions={"screener": "skewed"}), output(run_id)).state
            == "warning"
        )

    wait_until(lambda: warns(next(later)), "the finding to reach a decision")


def test_a_long_run_is_restored_from_its_parts(served):
    events = [start("long"), *(output("long", f"e{at}", draws=1) for at in range(40, 0, -1))]
    served.ask("long", *events)
    (partition,) = {r.partition for r in committed(served.settings, "runs") if r.key.startswith(b"\xff")}
    rows = asyncio.run(restore(served.settings, partition, lambda: None))
    assert list(rows["runs"]["long"].steps) == [f"e{at}" for at in range(40, 0, -1)]
    served.engine.tell(Request("long", [end("long")]))

    def live_keys():
        latest = {record.key: record.value for record in committed(served.settings, "runs")}
        return [key for key, value in latest.items() if value and b"long" in key]

    wait_until(lambda: not live_keys(), "every part to be deleted")


def test_an_ended_run_leaves_the_table_and_its_changelog(served):
    served.ask("brief", start("brief"), output("brief"))
    served.engine.tell(Request("brief", [end("brief")]))

    def rows():
        return {record.key: record.value for record in committed(served.settings, "runs")}

    wait_until(lambda: rows()[b"brief"] is None, "a tombstone")
    assert served.metric("biasbreaker_table_rows", table="runs") == sum(map(bool, rows().values()))


def test_another_partition_count_stops_the_worker_with_the_fix(served):
    code, cause = refusal("--partitions", "3", broker=served.settings.broker, prefix=served.settings.prefix)
    assert code == 2
    assert "Start with --partitions 2" in cause


def test_a_port_in_use_stops_the_worker_with_the_fix(served):
    settings = served.settings
    code, cause = refusal("--web-port", str(served.port), broker=settings.broker, prefix=settings.prefix)
    assert code == 2
    assert "give another --web-port" in cause


def test_state_from_a_newer_release_stops_the_worker_rather_than_forking_a_chain(broker):
    settings = Settings(broker=broker, prefix=unique_prefix(), partitions=1)
    asyncio.run(ensure_topics(settings))
    send(settings, "offsets", "outputs", b'{"v":2}')
    code, cause = refusal(broker=broker, prefix=settings.prefix)
    assert code == 2
    assert "table offsets, partition 0, cannot be read" in cause


def test_a_worker_without_the_key_stops_before_it_writes_to_a_keyed_trail(broker):
    with Fleet(broker, workers=1, partitions=1, audit_key="the fleet's key") as fleet:
        send(fleet.settings, "outputs", "r", start("r"), output("r", "e1"))
        wait_until(lambda: committed(fleet.settings, "control"), "a decision")
        fleet.workers[0].process.terminate()
        fleet.workers[0].process.wait()
        send(fleet.settings, "outputs", "r", output("r", "e2"))
        code, cause = refusal(broker=broker, prefix=fleet.prefix)
    assert code == 2
    assert "BIASBREAKER_AUDIT_KEY" in cause
    assert len(committed(fleet.settings, "audit")) == 2
