"""Runs the core over one partition's input, a whole step or none of it, and gathers the next commit.

There is no I/O here: the partition's session brings records and takes commits away.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from aiokafka import ConsumerRecord
from aiokafka.partitioner import murmur2

from biasbreaker_streams.batches import UNREADABLE
from biasbreaker_streams.processor import Processor, Tables, Writes
from biasbreaker_streams.run_parts import RunParts
from biasbreaker_streams.worker import logs
from biasbreaker_streams.worker.commit import Commit, Headers, Record
from biasbreaker_streams.worker.settings import WorkerSettings
from biasbreaker_streams.worker.tables import Expiry, RunShard, Shard, Undo, packed_if_ended
from biasbreaker_topics.codec import encode
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.evidence import Evidence, profile_key
from biasbreaker_topics.names import TABLES, Topics

TRACE_HEADERS = ("traceparent", "tracestate")
# Kafka's limit is on a batch, which adds the key, the headers and its own frame.
FRAME_BYTES = 100_000
HEADER_BYTES = 4_096

# Not pydantic, which takes three times as long.
_load_evidence = msgspec.json.Decoder(Evidence).decode

Rows = Mapping[str, dict[str, Any]]
"""One partition's rows, by table."""
STORED_IN_PARTS = "stored in parts"
"""Beside the tables in `Rows`: the runs that the changelog holds in parts."""


class Unwritable(Exception):
    """A step left a value that cannot be written. Only redoing the steps one by one shows which."""

    def __init__(self, offsets: Mapping[str, int]) -> None:
        super().__init__("a value is too large to write, or cannot be encoded")
        self.offsets = offsets


class Steps:
    """One partition's tables, and all that has been written to them since the last commit.

    After an `Unwritable`, pass its offsets as `suspect_until`. Up to there each step's values are encoded
    as soon as it has run, so that the step at fault fails alone.
    """

    def __init__(
        self,
        partition: int,
        partitions: int,
        rows: Rows,
        new_processor: Callable[[int, Tables], Processor],
        settings: WorkerSettings,
        suspect_until: Mapping[str, int] | None = None,
    ) -> None:
        self._partition = partition
        self._partitions = partitions
        self._topics = Topics(settings.prefix)
        self._suspect_until = suspect_until
        self._most_bytes = settings.max_record_bytes - FRAME_BYTES
        self._run_parts = RunParts()
        self._run_parts.stored.update(rows.get(STORED_IN_PARTS, {}))
        self._undo: Undo = []
        self._runs = RunShard(rows["runs"], self._undo)
        self.shards = {table: Shard(rows[table], self._undo) for table in TABLES}
        self.shards["runs"] = self._runs
        tables = Tables(self._runs, self.shards["weights"], self.shards["profiles"], self.shards["ledger"])
        self._processor = new_processor(partition, tables)
        self._processor.check_key()
        self._expiry = Expiry(settings, rows["runs"].items())
        self.offsets: dict[str, int] = {
            topic: rows["offsets"].get(name, {"next": 0})["next"]
            for name, topic in (("outputs", self._topics.outputs), ("evidence", self._topics.evidence))
        }
        self.profile_bytes = 0
        """The size of the profiles in the last commit that had any."""
        self._start_gathering()

    def _start_gathering(self) -> None:
        self._writes = Writes()
        self._traces: list[tuple[int, Headers]] = []
        self._decided: list[tuple[Decision, int]] = []
        # Every list that a step appends to, and that undoing it must cut back.
        self._appended: dict[str, list[Any]] = {
            "control": self._writes.control,
            "audit": self._writes.audit,
            "quarantine": self._writes.quarantine,
            "cases": self._writes.cases,
            "evidence": self._writes.evidence,
            "costs": self._writes.costs,
            "recorded": self._writes.recorded,
            "traces": self._traces,
            "decided": self._decided,
        }
        self._learned = 0
        self._faults = 0
        self.gathered_bytes = 0
        """How much input the next commit stands for."""

    @property
    def is_awaited(self) -> bool:
        """Whether the next commit holds a decision that somebody waits for."""
        return bool(self._decided)

    def decide(self, records: Sequence[ConsumerRecord], now: float) -> None:
        """All as one step, which is quicker. If that fails, each as a step of its own, to find which did."""
        for record in records:
            self.gathered_bytes += len(record.value or b"")
        if len(records) > 1:
            fault = self._step(self._decide_all, records, now, quietly=True)
            if fault is None:
                return
        for record in records:
            if fault := self._step(self._decide_all, [record], now):
                cause = f"the breaker failed on this message ({fault}); it was not checked"
                self._step(self._decide_all, [record], now, cause=cause)

    def _decide_all(
        self, records: Sequence[ConsumerRecord], now: float, writes: Writes, cause: str = ""
    ) -> None:
        """With a `cause`, rejects them."""
        processor = self._processor
        for record in records:
            raw = record.value or b""
            decision: Decision | None
            if cause:
                decision = processor.refuse(raw, record.key, cause, now, writes)
            elif raw is UNREADABLE:
                decision = processor.refuse(raw, record.key, raw.decode(), now, writes)
                logs.error("batch_unreadable", partition=self._partition, offset=record.offset)
            else:
                decision = processor.on_event(raw, record.key, now, writes)
            if decision is not None:
                self._decided.append((decision, record.timestamp))
                if record.headers and (trace := _trace(record.headers)):
                    self._traces.append((len(writes.control) - 1, trace))

    def learn(self, records: Iterable[ConsumerRecord], now: float) -> None:
        batches: dict[tuple[str, str, str], list[Evidence]] = defaultdict(list)
        for record in records:
            self.gathered_bytes += record.serialized_value_size
            self._learned += 1
            try:
                evidence = _load_evidence(record.value or b"")
            except ValueError as error:
                self._count_fault(error, "learn")
            else:
                batches[evidence.graph, evidence.node, evidence.version].append(evidence)
        for batch in batches.values():
            if self._step(self._processor.on_evidence_batch, batch, now, quietly=True):
                for evidence in batch:
                    self._step(self._processor.on_evidence, evidence, now)

    def read_to(self, topic: str, offset: int) -> None:
        """Everything before `offset` has been applied. It is saved in the same commit as the effects."""
        self.offsets[topic] = offset
        self.shards["offsets"][topic.rpartition(".")[2]] = {"v": 1, "next": offset}

    def skip_expired(self, topic: str, first: int, now: float) -> None:
        """Kafka has nothing before `first`. Nobody waits for a blind output, so the trail must say so."""
        if topic == self._topics.outputs:
            cause = f"up to {first - self.offsets[topic]:,} events expired before any worker read them"
            self._step(self._processor.refuse, b"", None, cause, now)
        self.read_to(topic, first)

    def _step(
        self, handler: Callable[..., Any], *arguments: Any, quietly: bool = False, **options: Any
    ) -> str | None:
        """Run a handler. If it raises, undo all that it wrote, and return the name of the exception."""
        undo = self._undo
        undo.clear()
        lengths = {name: len(items) for name, items in self._appended.items()}
        try:
            handler(*arguments, self._writes, **options)
            if self._suspect_until is not None:
                self._try_encoding(lengths)
        except Exception as error:
            for shard, key, former in reversed(undo):
                shard.put_back(key, former)
            for name, items in self._appended.items():
                del items[lengths[name] :]
            if not quietly:
                self._count_fault(error, handler.__name__)
            return type(error).__name__
        return None

    def _count_fault(self, error: Exception, handler: str) -> None:
        self._faults += 1
        logs.fault(error, partition=self._partition, handler=handler)

    def _try_encoding(self, lengths: Mapping[str, int]) -> None:
        """Raises if the step that found the lists at these `lengths` wrote what no commit could hold."""
        added = {name: items[lengths[name] :] for name, items in self._appended.items()}
        records = [added["control"], added["audit"], added["quarantine"], added["cases"]]
        for shard, key, _ in self._undo:
            if shard is self._runs:
                records.append(RunParts().rows(key, shard.get(key)))
            else:
                records.append(_encoded([(key, shard.get(key))]))
        records.append([(b"", encode(item)) for item in added["evidence"]])
        _check_sizes(records, self._most_bytes)

    def take_commit(self, now: float, read_up_to: float) -> Commit | None:
        """Retire the runs that are due, and hand over all that has changed since the last call.

        `read_up_to` is the time up to which the input has been read. Returns None if nothing has changed.
        """
        changed_runs = dict(self._runs.take_changes())
        self._expiry.note(changed_runs.items())
        changed_runs.update(self._retire_due_runs(now, read_up_to))
        try:
            records = self._records(changed_runs.items())
            _check_sizes(records.values(), self._most_bytes)
        except (TypeError, ValueError, OverflowError):
            raise Unwritable(dict(self.offsets)) from None
        if profiles := records.get((self._topics.changelog("profiles"), self._partition)):
            self.profile_bytes = sum(len(value or b"") for _, value in profiles)
        suspect = self._suspect_until
        if records and suspect and all(self.offsets[topic] >= end for topic, end in suspect.items()):
            self._suspect_until = None
        commit = Commit(
            records=records,
            offsets=dict(self.offsets),
            headers={(self._topics.control, self._partition): dict(self._traces)},
            decided=self._decided,
            learned=self._learned,
            faults=self._faults,
            costs=self._writes.costs,
            recorded=self._writes.recorded,
        )
        self._start_gathering()
        return commit if records else None

    def _retire_due_runs(self, now: float, read_up_to: float) -> list[tuple[str, Any]]:
        for run_id in self._expiry.take_due(read_up_to):
            if self._runs.is_sealed(run_id):
                del self._runs[run_id]  # As `retire` would, but without unpacking it.
            else:
                self._step(self._processor.retire, run_id, now)
        changes = self._runs.take_changes()
        self._expiry.note(changes)
        return changes

    def _records(self, runs: Iterable[tuple[str, Any]]) -> dict[tuple[str, int], list[Record]]:
        topics = self._topics
        writes = self._writes
        own: dict[str, Any] = {
            topics.control: writes.control,
            topics.audit: writes.audit,
            topics.quarantine: writes.quarantine,
            topics.cases: writes.cases,
        }
        for table, shard in self.shards.items():
            own[topics.changelog(table)] = _encoded(shard.take_changes())
        run_rows: list[Record] = []
        for run_id, run in runs:
            run_rows += self._run_parts.rows(run_id, run)
            if run is not None and run.ended and run_id not in self._run_parts.stored:
                self._runs.put_back(run_id, packed_if_ended(run, run_rows[-1][1] or b""))
        own[topics.changelog("runs")] = run_rows
        records = {(topic, self._partition): written for topic, written in own.items() if written}
        evidence_topic = topics.evidence
        for item in writes.evidence:
            key, hashed = _evidence_key(item.graph, item.node, item.version)
            records.setdefault((evidence_topic, hashed % self._partitions), []).append((key, encode(item)))
        return records


def _encoded(changes: Iterable[tuple[str, Any]]) -> list[Record]:
    return [(key.encode(), None if value is None else encode(value)) for key, value in changes]


def _check_sizes(groups: Iterable[list[Record]], most_bytes: int) -> None:
    for records in groups:
        for key, value in records:
            if value is not None and len(key) + len(value) > most_bytes:
                raise OverflowError


def _trace(headers: Headers) -> Headers:
    """The tracing headers of an event, which its decision carries on."""
    kept = []
    for name, value in headers:
        if name in TRACE_HEADERS and len(value or b"") < HEADER_BYTES:
            kept.append((name, value))
    return kept[: len(TRACE_HEADERS)]


@lru_cache(maxsize=65_536)
def _evidence_key(graph: str, node: str, version: str) -> tuple[bytes, int]:
    """Cached because aiokafka's murmur2 is pure Python."""
    key = profile_key(graph, node, version).encode()
    return key, murmur2(key) & 0x7FFFFFFF
