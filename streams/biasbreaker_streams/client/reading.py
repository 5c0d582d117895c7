"""Reads the topics: stretches of committed records, and copies of the compacted ones."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Callable, Collection, Mapping
from contextlib import aclosing, suppress
from itertools import count, takewhile
from typing import Generic, NamedTuple, Self, TypeVar

import orjson
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from pydantic import ValidationError

from biasbreaker_streams.client.clients import Clients
from biasbreaker_streams.engine import Unanswered
from biasbreaker_topics.quarantine import CaseLink, Held, Incident
from biasbreaker_topics.settings import HOUR

POLL_MS = 20
OPEN_TRANSACTION_SECONDS = 3.0
STALL_SECONDS = 30.0

T = TypeVar("T")

LONGEST_GAP = 200
"""Reading past this many unwanted records is about as quick as seeking."""
STALE_SECONDS = 12 * HOUR
"""Kafka forgets a deletion after a day, so a copy that is nearly as old is read afresh."""

_REVISIONS = count(1)

log = logging.getLogger("biasbreaker")


class Reader:
    """Reads stretches of one topic, for one caller at a time. It fetches nothing between reads."""

    def __init__(
        self,
        clients: Clients,
        partitions: list[TopicPartition],
        records: AIOKafkaConsumer,
        offsets: AIOKafkaConsumer,
    ) -> None:
        self._clients = clients
        self._partitions = partitions
        self._records = records
        self._offsets = offsets
        records.assign(partitions)
        records.pause(*partitions)

    @classmethod
    async def open(cls, clients: Clients, topic: str) -> Self:
        partitions = await clients.partitions(topic)
        offsets = await clients.consumer()
        try:
            records = await clients.consumer(
                isolation_level="read_committed", auto_offset_reset="earliest", fetch_max_wait_ms=POLL_MS
            )
        except BaseException:
            await clients.stop(offsets)
            raise
        return cls(clients, partitions, records, offsets)

    async def close(self) -> None:
        await asyncio.gather(self._clients.stop(self._records), self._clients.stop(self._offsets))

    async def extent(self) -> dict[TopicPartition, range]:
        """The offsets of each partition, open transactions included.

        A commit reaches its topics one by one. Stopping short of an open transaction could miss
        the incident or the audit record of a decision that the caller already has.
        """
        starts = await self._offsets.beginning_offsets(self._partitions)
        ends = await self._offsets.end_offsets(self._partitions)
        return {partition: range(starts[partition], ends[partition]) for partition in self._partitions}

    async def read(
        self, wanted: Mapping[TopicPartition, range], reached: dict[TopicPartition, int] | None = None
    ) -> AsyncGenerator[list[ConsumerRecord], None]:
        """Yield the records at the `wanted` offsets in order, and note in `reached` the next one to read."""
        consumer = self._records
        clock = asyncio.get_running_loop().time
        behind = {partition: span.start for partition, span in wanted.items() if span}
        for partition, start in behind.items():
            consumer.seek(partition, start)
            consumer.resume(partition)
        moved_at = clock()
        try:
            while behind:
                fetched = await consumer.getmany(timeout_ms=POLL_MS)
                for partition, before in list(behind.items()):
                    end = wanted[partition].stop
                    # Not the last record's offset: commit markers and compaction leave gaps.
                    position = min(end, await asyncio.wait_for(consumer.position(partition), STALL_SECONDS))
                    if position == before:
                        continue
                    behind[partition] = position
                    if position == end:
                        consumer.pause(partition)
                        del behind[partition]
                    yield [record for record in fetched.get(partition, ()) if record.offset < end]
                    if reached is not None:
                        reached[partition] = position
                    moved_at = clock()
                if behind and await self._is_at_the_end(behind, clock() - moved_at):
                    return
        finally:
            consumer.pause(*self._partitions)

    async def _is_at_the_end(self, positions: Mapping[TopicPartition, int], idle: float) -> bool:
        """A dead worker's transaction stays open until another takes over, and holds nothing committed."""
        if idle > STALL_SECONDS:
            raise Unanswered(f"Kafka sent nothing from {self._partitions[0].topic} for {STALL_SECONDS:g} s")
        if idle < OPEN_TRANSACTION_SECONDS:
            return False
        committed = await self._records.end_offsets(list(positions))
        return all(position >= committed[partition] for partition, position in positions.items())


class Entry(NamedTuple, Generic[T]):
    partition: TopicPartition
    offset: int
    revision: int
    """Rises with every record read, in any copy of this process."""
    group: str
    value: T


class TopicCopy(Generic[T]):
    """The latest record of each key of a compacted topic. Each read first brings it up to date.

    `load` makes a value of a record's key and bytes, and `group_of` names the group to file it under.
    """

    def __init__(
        self,
        clients: Clients,
        topic: str,
        load: Callable[[bytes, bytes], T],
        group_of: Callable[[bytes, T], str] = lambda key, value: "",
    ) -> None:
        self._clients = clients
        self._topic = topic
        self._load = load
        self._group_of = group_of
        self._lock = asyncio.Lock()
        self._reader: Reader | None = None
        self._groups: dict[str, dict[bytes, Entry[T]]] = {}
        self._by_revision: dict[bytes, Entry[T]] = {}
        self._starts: dict[TopicPartition, int] = {}
        self._reached: dict[TopicPartition, int] = {}
        self._read_at = 0.0

    async def entries(self, groups: Collection[str] | None = None) -> list[Entry[T]]:
        async with self._lock:
            await self._catch_up()
        names = self._groups if groups is None else dict.fromkeys(groups)
        return [entry for name in names for entry in self._groups.get(name, {}).values()]

    async def of_keys(self, keys: Collection[bytes]) -> list[Entry[T]]:
        async with self._lock:
            await self._catch_up()
        return [self._by_revision[key] for key in keys if key in self._by_revision]

    async def since(self, cursor: int | None) -> tuple[list[Entry[T]], int]:
        async with self._lock:
            await self._catch_up()
        now = next(_REVISIONS)
        after = now if cursor is None else cursor
        newer = takewhile(lambda entry: entry.revision > after, reversed(self._by_revision.values()))
        return list(newer)[::-1], now

    async def fetch(self, entries: Collection[Entry[T]]) -> list[bytes]:
        """The entries' records as they were written, less those that Kafka has since removed."""
        wanted = {(entry.partition, entry.offset) for entry in entries}
        left = sorted(wanted)
        found = []
        while left:
            # Each round reads one stretch of nearby records from every partition.
            spans: dict[TopicPartition, range] = {}
            for partition, offset in left:
                span = spans.setdefault(partition, range(offset, offset))
                if offset - span.stop < LONGEST_GAP:
                    spans[partition] = range(span.start, offset + 1)
            async with self._lock, aclosing((await self._opened()).read(spans)) as batches:
                async for batch in batches:
                    found += [
                        one.value for one in batch if ((one.topic, one.partition), one.offset) in wanted
                    ]
            left = [(partition, offset) for partition, offset in left if offset not in spans[partition]]
        return found

    async def _opened(self) -> Reader:
        if self._reader is None:
            self._reader = await Reader.open(self._clients, self._topic)
        return self._reader

    async def _catch_up(self) -> None:
        reader = await self._opened()
        extent = await reader.extent()
        was_recreated = any(reached > extent[partition].stop for partition, reached in self._reached.items())
        if was_recreated or time.time() - self._read_at > STALE_SECONDS:
            self._groups = {}
            self._by_revision = {}
            self._reached = {}
        self._read_at = time.time()
        self._expire({partition: span.start for partition, span in extent.items()})
        wanted = {
            partition: range(max(span.start, self._reached.get(partition, 0)), span.stop)
            for partition, span in extent.items()
        }
        async with aclosing(reader.read(wanted, self._reached)) as batches:
            async for batch in batches:
                for record in batch:
                    self._apply(record)

    def _apply(self, record: ConsumerRecord) -> None:
        self._remove(record.key)
        if record.value is not None:
            try:
                value = self._load(record.key, record.value)
                group = self._group_of(record.key, value)
            except (ValueError, LookupError, TypeError):
                log.warning(
                    "%s[%d] is unreadable at offset %d", record.topic, record.partition, record.offset
                )
                return
            partition = TopicPartition(record.topic, record.partition)
            entry = Entry(partition, record.offset, next(_REVISIONS), group, value)
            self._groups.setdefault(group, {})[record.key] = entry
            self._by_revision[record.key] = entry

    def _expire(self, starts: dict[TopicPartition, int]) -> None:
        """Retention leaves no tombstone: it only moves the start of the log."""
        if starts == self._starts:
            return
        self._starts = starts
        for key, entry in list(self._by_revision.items()):
            if entry.offset < starts[entry.partition]:
                self._remove(key)

    def _remove(self, key: bytes) -> None:
        if entry := self._by_revision.pop(key, None):
            del self._groups[entry.group][key]
            if not self._groups[entry.group]:
                del self._groups[entry.group]


class Quarantine:
    """Keeps the incidents in memory, but only the offsets of payloads: every guard that polls has a copy."""

    def __init__(self, clients: Clients) -> None:
        self._copy = TopicCopy(
            clients, clients.topics.quarantine, _incident, lambda key, _: orjson.loads(key)[0]
        )

    async def incidents(self, run_id: str | None) -> list[Incident]:
        entries = await self._copy.entries(None if run_id is None else [run_id])
        found = [entry.value for entry in entries if entry.value is not None]
        return sorted(found, key=lambda incident: incident.at)

    async def incidents_since(self, cursor: int | None) -> tuple[list[Incident], int]:
        entries, cursor = await self._copy.since(cursor)
        return [entry.value for entry in entries if entry.value is not None], cursor

    async def of_runs(self, runs: Collection[str]) -> list[Incident | Held]:
        entries = await self._copy.entries(runs)
        found: list[Incident | Held] = [entry.value for entry in entries if entry.value is not None]
        for raw in await self._copy.fetch([entry for entry in entries if entry.value is None]):
            with suppress(ValidationError):
                found.append(Held.model_validate_json(raw))
        return found


class Cases:
    """The links between runs and cases, by either."""

    def __init__(self, clients: Clients) -> None:
        self._copy: TopicCopy[CaseLink] = TopicCopy(
            clients,
            clients.topics.cases,
            lambda _, raw: CaseLink.model_validate_json(raw),
            lambda _, link: link.case,
        )

    async def links(self, case: str | None, runs: Collection[str] | None) -> list[CaseLink]:
        if runs is None:
            entries = await self._copy.entries(None if case is None else [case])
        else:
            entries = await self._copy.of_keys({run_id.encode(errors="replace") for run_id in runs})
        found = (entry.value for entry in entries if case in (None, entry.value.case))
        return sorted(found, key=lambda link: link.at)


def _incident(key: bytes, value: bytes) -> Incident | None:
    return Incident.model_validate_json(value) if orjson.loads(key)[2] == "incident" else None
