from collections import defaultdict

import orjson
import pytest
from aiokafka import ConsumerRecord
from aiokafka.partitioner import DefaultPartitioner

from biasbreaker_streams.detect.profile_cache import ProfileCache
from biasbreaker_streams.processor import LOADERS, Processor
from biasbreaker_streams.worker.partition import evidence_pause
from biasbreaker_streams.worker.settings import WorkerSettings
from biasbreaker_streams.worker.steps import Steps, Unwritable
from tests.streams.worker.events import end, event, output, start

PARTITIONS = 7


class Partition:
    """Steps, and what their commits have put on each topic."""

    def __init__(self, processor=Processor, suspect_until=None, **settings):
        self.settings = WorkerSettings(prefix="p", **settings)
        self.topics = defaultdict(list)
        self._processor = processor
        self.restore(suspect_until)

    def restore(self, suspect_until=None):
        rows = {
            table: {key.decode(): load(value) for key, value in dict(self.topics[table]).items() if value}
            for table, load in (LOADERS | {"offsets": orjson.loads}).items()
        }

        def new_processor(number, tables):
            return self._processor(number, tables, ProfileCache(), self.settings.policy)

        self.steps = Steps(0, PARTITIONS, rows, new_processor, self.settings, suspect_until)

    def decide(self, *values, now=0.0, headers=()):
        self.steps.decide([record(value, headers) for value in values], now)
        self.steps.read_to("p.outputs", self.steps.offsets["p.outputs"] + len(values))

    def commit(self, now=0.0, read_up_to=None):
        commit = self.steps.take_commit(now, now if read_up_to is None else read_up_to)
        for (topic, _), records in commit.records.items() if commit else ():
            self.topics[topic.removeprefix("p.")] += records
        return commit

    def values(self, topic):
        return [orjson.loads(value) for _, value in self.topics[topic]]

    @property
    def runs(self):
        saved = {key.decode() for key, value in dict(self.topics["runs"]).items() if value}
        assert saved == set(self.steps.shards["runs"])
        return saved


def record(value, headers=()):
    return ConsumerRecord("", 0, 0, 0, 0, b"key", value, None, 3, len(value or b""), headers)


class FailsAfterWriting(Processor):
    def on_event(self, raw, key, now, writes):
        decision = super().on_event(raw, key, now, writes)
        if b"poison" in raw:
            raise KeyError("Private words.")
        return decision


def test_one_commit_holds_decisions_audit_state_and_the_offset_with_each_row_once():
    partition = Partition()
    partition.decide(start("r"), output("r", "e1"), output("r", "e2"))
    partition.commit()
    counts = {topic: len(records) for topic, records in partition.topics.items() if records}
    assert counts == {
        "control": 2,
        "audit": 3,
        "evidence": 2,
        "runs": 1,
        "weights": 1,
        "ledger": 1,
        "offsets": 1,
    }
    assert partition.values("offsets") == [{"v": 1, "next": 3}]
    assert partition.commit() is None


def test_only_a_decision_asks_for_a_commit_at_once():
    partition = Partition()
    partition.decide(start("r"))
    assert not partition.steps.is_awaited
    partition.decide(output("r"))
    assert partition.steps.is_awaited


def test_a_restore_after_every_event_writes_the_same_bytes():
    events = [start("r"), output("r", "e1"), output("r", "e2", gap=0.6), output("r", "e1"), end("r")]
    steady, restored = Partition(), Partition()
    for value in events:
        for partition in (steady, restored):
            partition.decide(value)
            partition.commit()
        restored.restore()
    assert [decision["action"] for decision in steady.values("control")] == ["promote", "freeze", "promote"]
    assert restored.topics == steady.topics


def test_evidence_goes_where_kafkas_partitioner_would_put_its_key():
    partition = Partition()
    partition.decide(start("r"), output("r"))
    ((place, records),) = (item for item in partition.commit().records.items() if item[0][0] == "p.evidence")
    every = list(range(PARTITIONS))
    assert place[1] == DefaultPartitioner()(records[0][0], every, every)


def test_a_step_that_raises_is_undone_and_rejected_and_its_neighbours_stand(caplog):
    partition = Partition(FailsAfterWriting)
    partition.decide(start("r"), output("r", "e1"), output("r", "poison", gap=0.6), output("r", "e2"))
    assert partition.commit().faults == 1
    answers = [(decision["event_id"], decision["action"]) for decision in partition.values("control")]
    assert answers == [("e1", "promote"), ("poison", "reject"), ("e2", "promote")]
    assert [line["n"] for line in partition.values("audit")] == [0, 1, 2, 3]
    assert list(partition.values("runs")[0]["decisions"]) == ["e1", "e2"]
    assert [held["kind"] for held in partition.values("quarantine")] == ["rejected"]
    assert len(partition.topics["evidence"]) == 2
    (logged,) = caplog.records
    assert logged.fields["error"] == "KeyError"
    assert "Private" not in repr(logged.fields)


def test_a_value_too_large_for_kafka_rejects_only_the_event_that_made_it():
    huge = output("big", gap=0.6).replace(b"Private words.", b"x" * 950_000)
    events = start("big"), start("small"), huge, output("small")
    partition = Partition(max_record_bytes=1_000_000)
    partition.decide(*events)
    with pytest.raises(Unwritable) as raised:
        partition.commit()
    partition.restore(raised.value.offsets)
    partition.decide(*events)
    partition.commit()
    assert [decision["action"] for decision in partition.values("control")] == ["reject", "promote"]


@pytest.mark.parametrize("value", [None, b"", b"\xff\xfe", b"[]"])
def test_a_record_that_holds_no_event_is_rejected(value):
    partition = Partition()
    partition.decide(value)
    assert partition.commit().faults == 0
    assert [(d["run_id"], d["action"]) for d in partition.values("control")] == [("key", "reject")]


@pytest.mark.parametrize("value", [None, b"{", b'{"graph":"g","node":"n","version":"","v":2}'])
def test_unreadable_evidence_is_counted_as_a_fault_and_passed_over(value):
    partition = Partition()
    partition.decide(start("r"), output("r"))
    partition.commit()
    partition.steps.learn([record(value), record(partition.topics["evidence"][0][1])], 0.0)
    assert partition.commit().faults == 1
    assert [profile["screens"] for profile in partition.values("profiles")] == [1]


def test_a_decision_carries_its_events_trace_headers_and_no_others():
    partition = Partition()
    partition.decide(start("r"), output("r", "e1"))
    partition.decide(output("r", "e2"), headers=[("traceparent", b"00-ab"), ("cookie", b"secret")])
    assert partition.commit().headers["p.control", 0] == {1: [("traceparent", b"00-ab")]}


def test_an_ended_run_leaves_when_its_time_is_up():
    partition = Partition(keep_ended=60)
    partition.decide(start("ended"), end("ended"), start("open"))
    partition.commit(now=59)
    assert partition.runs == {"ended", "open"}
    partition.restore()
    partition.commit(now=61)
    assert partition.runs == {"open"}


def test_an_ended_run_answers_a_resend_as_it_did_at_first():
    partition = Partition()
    for events in ([start("r"), output("r"), end("r")], [output("r")]):
        partition.decide(*events)
        partition.commit()
    first, again = partition.values("control")
    assert first == again and len(partition.topics["runs"]) == 1


def test_only_the_latest_ended_runs_are_kept():
    partition = Partition(keep_ended_runs=2)
    for run_id in "abcde":
        partition.decide(start(run_id), end(run_id))
        partition.commit()
    assert partition.runs == {"d", "e"}


def test_an_abandoned_run_is_sealed_and_leaves_but_an_escalated_one_waits():
    partition = Partition(abandon_after=100)
    partition.decide(
        start("silent"), start("escalated", policy={"max_retries": 0}), output("escalated", gap=0.6)
    )
    for now in (0, 101, 202):
        partition.commit(now)
    assert partition.runs == {"escalated"}
    seals = [(line["run_id"], line["cause"]) for line in partition.values("audit") if line["type"] == "seal"]
    assert seals == [("silent", "abandoned")]


def test_a_run_is_not_abandoned_while_its_next_event_may_be_in_the_backlog():
    partition = Partition(abandon_after=100)
    partition.decide(start("r"))
    partition.commit(now=10_000, read_up_to=50)
    assert partition.runs == {"r"}


def test_a_partition_with_large_profiles_reads_its_evidence_less_often():
    partition = Partition()
    partition.decide(start("r"), output("r"))
    partition.commit()
    evidence = partition.topics["evidence"][0][1]
    pauses = []
    for groups in (1, 250):
        pieces = [evidence.replace(b'"group":"a"', b'"group":"%0200d"' % n) for n in range(groups)]
        partition.steps.learn(map(record, pieces), 0.0)
        partition.commit()
        pauses.append(evidence_pause(partition.steps.profile_bytes))
    assert pauses == [0.2, len(partition.topics["profiles"][-1][1]) / 100_000]


def test_a_runs_writes_grow_with_its_length_and_no_faster():
    partition, written = Partition(), []
    partition.decide(start("r"))
    for at in range(400):
        partition.decide(output("r", f"e{at}", draws=1))
        written.append(sum(len(value) for _, value in partition.commit().records["p.runs", 0]))
    assert sum(written[300:]) < 1.1 * sum(written[100:200])


def test_a_run_that_waits_for_a_reviewer_takes_little_memory_and_can_still_be_reviewed():
    partition = Partition(abandon_after=100)
    partition.decide(
        start("r"), *(output("r", f"e{at}") for at in range(40)), output("r", "x", gap=0.6), end("r")
    )
    for now in (0, 101, 202):
        partition.commit(now)
    assert [key for key, value in dict(partition.topics["runs"]).items() if value] == [b"r"]
    assert len(partition.steps.shards["runs"]._rows["r"].row) < 1_500
    partition.decide(event("review", "r", event_id="v", parent="x", verdict="approve", by="b", why="w"))
    partition.commit(203)
    assert partition.values("control")[-1]["action"] == "promote"
    assert partition.values("audit")[-1]["type"] == "seal"


def test_events_that_expired_unread_are_on_the_trail():
    partition = Partition()
    partition.steps.skip_expired("p.outputs", 40, 0.0)
    partition.steps.skip_expired("p.evidence", 7, 0.0)
    assert partition.commit().offsets == {"p.outputs": 40, "p.evidence": 7}
    (rejected,) = partition.values("audit")
    assert "40 events expired" in rejected["decision"]["reason"]
