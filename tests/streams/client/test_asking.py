import asyncio
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import orjson
import pytest

from biasbreaker_streams.client import KafkaEngine, exchange
from biasbreaker_streams.connection import ensure_topics
from biasbreaker_streams.engine import Request, Unanswered
from biasbreaker_topics.codec import encode
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.settings import Settings
from infra.kafka import free_ports
from tests.kafka_fixtures import unique_prefix, wait_until
from tests.streams.client.wire import (
    PATIENCE,
    bare_topics,
    event,
    first_output,
    output,
    read,
    start,
    topic_names,
    write,
)

pytestmark = pytest.mark.kafka


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(exchange, "CONNECT_SECONDS", 0)


def test_concurrent_runs_each_get_their_own_decision(engine):
    requests = [first_output(biased=number % 3 == 0) for number in range(150)]

    async def ask_all(some):
        return await asyncio.gather(*(engine.ask_async(request, PATIENCE) for request in some))

    with ThreadPoolExecutor(8) as pool:
        in_a_loop = pool.submit(asyncio.run, ask_all(requests[50:]))
        decisions = [
            *pool.map(lambda request: engine.ask(request, PATIENCE), requests[:50]),
            *in_a_loop.result(),
        ]
    assert [decision.run_id for decision in decisions] == [request.run_id for request in requests]
    assert [decision.action for decision in decisions] == ["freeze", "promote", "promote"] * 50


def test_what_was_told_before_connecting_arrives_before_what_is_asked(engine):
    run_ids = [uuid.uuid4().hex for _ in range(20)]
    for run_id in run_ids:
        engine.tell(Request(run_id, [start(run_id)]))
    for run_id in reversed(run_ids):
        assert engine.ask(Request(run_id, [output(run_id)], "e1"), PATIENCE).action == "promote"


def test_a_rejected_start_is_not_taken_for_the_outputs_decision(engine):
    run_id = uuid.uuid4().hex
    events = [start(run_id, policy={"tau_enter": 7}), output(run_id)]
    decision = engine.ask(Request(run_id, events, "e1"), PATIENCE)
    assert (decision.action, decision.event_id) == ("reject", "e1")


def test_a_run_can_be_placed_on_any_partition(engine, fleet):
    run_id = uuid.uuid4().hex
    for partition in range(fleet.partitions):
        assert engine.ask(first_output(run_id + str(partition), partition=partition), PATIENCE)
    placed = [r for r in read(fleet.broker, f"{fleet.prefix}.outputs") if r.key().startswith(run_id.encode())]
    assert {(r.key()[-1:], r.partition()) for r in placed} == {
        (b"%d" % n, n) for n in range(fleet.partitions)
    }
    with pytest.raises(Unanswered, match="has no partition 99"):
        engine.ask(first_output(partition=99), PATIENCE)


def test_an_event_that_kafka_cannot_carry_fails_alone(engine):
    with pytest.raises(Unanswered, match="Kafka refused the event"):
        engine.ask(Request("huge", [bytes(Settings().max_record_bytes + 1)], "e1"), PATIENCE)
    assert engine.ask(first_output(payload="x" * 900_000), PATIENCE).action == "promote"


def test_the_whole_request_is_resent_until_a_committed_decision_comes(broker, monkeypatch):
    monkeypatch.setattr(exchange, "FIRST_RESEND_SECONDS", 0.1)
    settings, request = bare_topics(broker, partitions=1), first_output("r1")
    outputs, control = f"{settings.prefix}.outputs", f"{settings.prefix}.control"

    def answer(action, event_id="e1"):
        fields = {
            "node": "screener",
            "state": "normal",
            "fast": 0,
            "slow": 0,
            "coverage": "probed",
            "reason": "",
        }
        return 0, b"r1", encode(Decision(run_id="r1", event_id=event_id, action=action, **fields))

    with closing(KafkaEngine(settings)) as engine, ThreadPoolExecutor() as pool:
        asked = pool.submit(engine.ask, request, PATIENCE)
        wait_until(lambda: len(read(broker, outputs)) >= 4, "a resend")
        write(broker, control, [answer("promote")], outcome="abort")
        write(broker, control, [(0, b"r1", b"not JSON"), answer("promote", "e0"), answer("freeze")])
        assert asked.result().action == "freeze"
    assert [record.value() for record in read(broker, outputs)][:4] == [*request.events] * 2


def test_with_no_worker_the_error_says_to_start_one(broker):
    with closing(KafkaEngine(bare_topics(broker))) as engine:

        def cause():
            with pytest.raises(Unanswered, match=r"no decision in 0\.2 s") as error:
                engine.ask(first_output(), 0.2)
            return str(error.value)

        wait_until(lambda: "is `biasbreaker worker" in cause())


def test_missing_topics_are_named_not_created_and_looked_for_again(broker, impatient):
    settings = Settings(broker=broker, prefix=unique_prefix(), partitions=1)
    with closing(KafkaEngine(settings)) as engine:
        calls = (engine.profiles, engine.incidents, engine.decisions, engine.audit_size, engine.fleet)
        for call in (*calls, lambda: engine.ask(first_output(), PATIENCE)):
            with pytest.raises(Unanswered, match=f"has no topic {settings.prefix}"):
                call()
        engine.tell(Request("r1", [b"first", b"second"], headers=[("traceparent", b"00")]))
        assert not any(name.startswith(settings.prefix) for name in topic_names(broker))
        asyncio.run(ensure_topics(settings))
        assert engine.incidents() == []
        told = wait_until(lambda: read(broker, f"{settings.prefix}.outputs"))
    assert [(r.value(), r.headers()) for r in told] == [
        (v, [("traceparent", b"00")]) for v in (b"first", b"second")
    ]


def test_with_no_broker_ask_names_the_cause_and_tell_only_warns(impatient, caplog):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    with closing(KafkaEngine(Settings(broker=address))) as engine:
        engine.tell(Request("r1", [event("end", "r1")]))
        with pytest.raises(Unanswered, match=f"cannot reach Kafka at {address}"):
            engine.ask(first_output("r1"), PATIENCE)
    (warning,) = caplog.messages
    assert "events of 1 runs unsent" in warning


def test_with_no_broker_a_blind_caller_is_told_before_the_call_and_on_closing(impatient):
    engine = KafkaEngine(Settings(broker=f"127.0.0.1:{free_ports(1)[0]}"))
    with pytest.raises(Unanswered, match="cannot tell whether"):
        engine.is_forced_open("hiring", "screener", "", PATIENCE)
    assert "cannot reach Kafka" in engine.unready(PATIENCE)
    engine.tell(Request("r1", [event("end", "r1")], is_record=True))
    with pytest.raises(Unanswered, match="may never reach the audit trail"):
        engine.close()


def test_closing_delivers_what_was_told_and_releases_those_who_wait(broker):
    settings = bare_topics(broker, partitions=1)
    engine = KafkaEngine(settings)
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(engine.ask, Request("r0", [b"-1"], "e1"), PATIENCE)
        wait_until(lambda: read(broker, f"{settings.prefix}.outputs"))
        for number in range(300):
            engine.tell(Request("r1", [orjson.dumps(number)]))
        engine.close()
        with pytest.raises(Unanswered, match="closed"):
            asked.result()
    told = [
        int(record.value()) for record in read(broker, f"{settings.prefix}.outputs") if record.key() == b"r1"
    ]
    assert told == list(range(300))


FORKING = """
import gc, os, sys
from biasbreaker_streams.client import KafkaEngine
from biasbreaker_topics.settings import Settings
from tests.streams.client.wire import PATIENCE, first_output

engine = KafkaEngine(Settings(broker=sys.argv[1], prefix=sys.argv[2]))
print("before", engine.ask(first_output(), PATIENCE).action, flush=True)
if os.fork() == 0:
    gc.collect()
    print("child", engine.ask(first_output(), PATIENCE).action)
    sys.exit()
os.wait()
# Shorter than aiokafka's own time-out, after which it would replace sockets that the child had spoilt.
print("after", engine.ask(first_output(), 9).action)
"""


def test_a_forked_child_and_its_parent_both_go_on(fleet, pytestconfig):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", FORKING, fleet.broker, fleet.prefix]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert (done.stdout.splitlines(), done.stderr) == (
        ["before promote", "child promote", "after promote"],
        "",
    )
