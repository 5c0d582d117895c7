import tracemalloc
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from biasbreaker_streams.client import KafkaEngine, reading
from biasbreaker_streams.engine import Request
from biasbreaker_topics.codec import encode
from biasbreaker_topics.quarantine import Held, quarantine_key
from tests.kafka_fixtures import wait_until
from tests.streams.client.wire import PATIENCE, bare_topics, event, first_output, write

pytestmark = pytest.mark.kafka


def test_a_freeze_is_in_quarantine_as_soon_as_it_is_known_and_until_it_is_erased(engine):
    for _ in range(5):
        request = first_output(biased=True, payload="Decline her.")
        decision = engine.ask(request, PATIENCE)
        assert [incident.decision for incident in engine.incidents(request.run_id)] == [decision]
        assert [held.payload for held in engine.held(request.run_id)] == ["Decline her."]
    engine.tell(Request(request.run_id, [event("erase", request.run_id, held=[["e1", "frozen"]])]))
    wait_until(lambda: not engine.held(request.run_id), "the payload to go")
    assert request.run_id in {incident.run_id for incident in engine.incidents()}


def test_profiles_are_read_from_the_workers_changelog(engine):
    engine.ask(first_output(biased=True), PATIENCE)
    wait_until(lambda: ("client-tests", "screener") in {(p.graph, p.node) for p in engine.profiles()})


def test_decisions_are_followed_from_the_call_on(engine):
    earlier, later = first_output(), first_output()
    engine.ask(earlier, PATIENCE)
    following = engine.decisions()
    decision = engine.ask(later, PATIENCE)
    assert next(d for d in following if d.run_id in (earlier.run_id, later.run_id)) == decision
    engine.close()
    assert earlier.run_id not in [d.run_id for d in following]


def test_a_payload_that_expired_leaves_the_copy_in_memory(broker):
    settings = bare_topics(broker)
    topic = f"{settings.prefix}.quarantine"
    held = [Held(kind="frozen", run_id="r1", event_id=name, payload=name) for name in ("old", "new")]
    write(broker, topic, [(1, quarantine_key("r1", item.event_id, "frozen"), encode(item)) for item in held])
    with closing(KafkaEngine(settings)) as engine:
        assert engine.held("r1") == held
        admin = AdminClient({"bootstrap.servers": broker})
        for deleting in admin.delete_records([TopicPartition(topic, 1, 1)]).values():
            deleting.result()
        assert engine.held("r1") == held[1:]


def test_the_audit_trail_holds_only_committed_records_in_order(broker, monkeypatch):
    monkeypatch.setattr(reading, "OPEN_TRANSACTION_SECONDS", 0.2)
    settings = bare_topics(broker)
    topic = f"{settings.prefix}.audit"
    write(broker, topic, [(1, b"r", b"c"), (0, b"r", b"a"), (0, b"r", b"b")])
    write(broker, topic, [(0, b"r", b"aborted")], outcome="abort")
    undecided = write(broker, topic, [(1, b"r", b"d")], outcome=None)
    with closing(KafkaEngine(settings)) as engine:
        assert list(engine.audit()) == [b"a", b"b", b"c"]
        undecided.commit_transaction(PATIENCE)
        monkeypatch.undo()
        assert list(engine.audit()) == [b"a", b"b", b"c", b"d"]
        assert engine.audit_size() >= 4


def test_the_audit_trail_streams_in_bounded_memory(broker):
    settings = bare_topics(broker)
    write(broker, f"{settings.prefix}.audit", [(n % 2, b"r", bytes(20_000)) for n in range(3_000)])
    with closing(KafkaEngine(settings)) as engine:
        tracemalloc.start()
        size = sum(map(len, engine.audit()))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert size == 60_000_000
    assert peak < size / 4
