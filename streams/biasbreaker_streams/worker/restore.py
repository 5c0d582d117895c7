"""Reads state back from the changelogs: a partition's tables once, and every profile as it changes."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any

import orjson
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from mode import Service

from biasbreaker_streams.batches import read_every_batch
from biasbreaker_streams.connection import REQUEST_TIMEOUT_MS, connection_options
from biasbreaker_streams.detect.profile_cache import ProfileCache
from biasbreaker_streams.processor import LOADERS
from biasbreaker_streams.run_parts import PART_MARK, RunParts
from biasbreaker_streams.worker import logs
from biasbreaker_streams.worker.steps import STORED_IN_PARTS, Rows
from biasbreaker_streams.worker.tables import packed_if_ended
from biasbreaker_topics.names import TABLES, Topics
from biasbreaker_topics.settings import Settings

# A fetch returns as soon as there is a record; this only sets how often an idle one is repeated.
IDLE_FETCH_MS = 2_000
FETCH_BYTES = 1 << 20

ROWS_PER_TURN = 200
# A reader that outlasts the topics' `delete.retention.ms` could see a row and miss its deletion.
READ_SECONDS = 300

# A busy profile is rewritten many times a second, and only its latest value is worth decoding.
PROFILE_PAUSE_SECONDS = 0.2


@asynccontextmanager
async def reader(
    settings: Settings,
    partitions: Iterable[TopicPartition],
    *,
    wait_ms: int = IDLE_FETCH_MS,
    fetch_bytes: int = FETCH_BYTES,
    when_lost: str = "earliest",
) -> AsyncIterator[AIOKafkaConsumer]:
    """A consumer of committed records that joins no group.

    A fetch waits `wait_ms` for a record, and takes up to `fetch_bytes` from each partition. `when_lost` is
    Kafka's `auto.offset.reset`.
    """
    read_every_batch(settings.prefix)
    consumer = AIOKafkaConsumer(
        **connection_options(settings),
        client_id=f"{settings.prefix}-worker",
        isolation_level="read_committed",
        enable_auto_commit=False,
        auto_offset_reset=when_lost,
        fetch_max_wait_ms=wait_ms,
        consumer_timeout_ms=IDLE_FETCH_MS,
        max_partition_fetch_bytes=fetch_bytes,
        request_timeout_ms=REQUEST_TIMEOUT_MS,
    )
    try:
        # Before `start`, so that it asks for these topics' metadata and not the whole cluster's.
        consumer.assign(list(partitions))
        await consumer.start()
        yield consumer
    finally:
        await consumer.stop()


async def read_to_end(consumer: AIOKafkaConsumer, take: Callable[[str, list[ConsumerRecord]], None]) -> None:
    """Read up to the later of two ends, because either alone can leave out committed records.

    The listed end stops at the first open transaction. A fetch's high watermark does not, but it can
    lag on a leader that was just elected, which refuses to list offsets until it has caught up.
    """
    listed = await consumer.end_offsets(list(consumer.assignment()))
    watermarks: dict[TopicPartition, int | None] = dict.fromkeys(listed)
    while watermarks:
        for partition, records in (await consumer.getmany(timeout_ms=10)).items():
            take(partition.topic, records)
        for partition, mark in list(watermarks.items()):
            if mark is None:
                mark = consumer.highwater(partition)
                watermarks[partition] = mark
            if mark is not None and await consumer.position(partition) >= max(mark, listed[partition]):
                del watermarks[partition]


class UnreadableState(Exception):
    """Going on without the row would fork an audit chain, so the worker stops."""


async def restore(settings: Settings, partition: int, on_progress: Callable[[], None]) -> Rows:
    """Rebuild a partition's tables. Call only behind the fence, when no one else can add to the changelogs.

    `on_progress` is called after each fetch.
    """
    topics = Topics(settings.prefix)
    latest: dict[str, dict[bytes, bytes]] = {topics.changelog(table): {} for table in TABLES}

    def take(topic: str, records: list[ConsumerRecord]) -> None:
        # Most values are overwritten or deleted further on, so none is decoded yet.
        rows = latest[topic]
        for record in records:
            if record.value is None:
                rows.pop(record.key, None)
            else:
                rows[record.key] = record.value
        on_progress()

    changelogs = [TopicPartition(topic, partition) for topic in latest]
    async with (
        asyncio.timeout(READ_SECONDS),
        reader(settings, changelogs, wait_ms=10, fetch_bytes=4 << 20) as consumer,
    ):
        await read_to_end(consumer, take)
    parts = RunParts()
    run_rows = latest[topics.changelog("runs")]

    def load_run(row: bytes) -> object:
        run = parts.load(row, run_rows.__getitem__)
        return run if run.run_id in parts.stored else packed_if_ended(run, row)

    loaders = LOADERS | {"offsets": _load_offset, "runs": load_run}
    rows = {
        table: await _decode(table, partition, latest[topics.changelog(table)], loaders[table])
        for table in TABLES
    }
    return rows | {STORED_IN_PARTS: parts.stored}


async def _decode(
    table: str, partition: int, encoded: dict[bytes, bytes], load: Callable[[bytes], Any]
) -> dict[str, Any]:
    rows: dict[str, Any] = {}
    for key, value in encoded.items():
        if key.startswith(PART_MARK):
            continue
        try:
            rows[key.decode()] = load(value)
        except (ValueError, TypeError, KeyError):
            raise UnreadableState(
                f"row {key!r} of table {table}, partition {partition}, cannot be read; "
                "if a newer release wrote it, run that release"
            ) from None
        if len(rows) % ROWS_PER_TURN == 0:
            # The partitions that did not move are still answering.
            await asyncio.sleep(0)
    return rows


def _load_offset(raw: bytes) -> dict[str, int]:
    row: dict[str, int] = orjson.loads(raw)
    if row["v"] != 1:
        raise ValueError("unknown version")
    return row


class ProfileTail(Service):
    """Keeps this worker's copy of every committed profile, whichever worker owns it."""

    def __init__(self, settings: Settings, partitions: int) -> None:
        super().__init__()
        self._settings = settings
        topic = Topics(settings.prefix).changelog("profiles")
        self._partitions = [TopicPartition(topic, partition) for partition in range(partitions)]
        self._latest: dict[bytes, bytes | None] = {}
        self.profile_cache = ProfileCache()
        self.caught_up = asyncio.Event()

    @Service.task
    async def _follow(self) -> None:
        async with reader(self._settings, self._partitions) as consumer:
            # The stable ends: an open transaction here may be a dead worker's, which this one must outlive.
            ends = await consumer.end_offsets(self._partitions)
            for partition, end in ends.items():
                while await consumer.position(partition) < end:
                    self._take(await consumer.getmany(timeout_ms=50))
            self._publish()
            self.caught_up.set()
            while True:
                self._take(await consumer.getmany(timeout_ms=IDLE_FETCH_MS))
                self._publish()
                behind = [
                    await consumer.position(partition) < (consumer.last_stable_offset(partition) or 0)
                    for partition in self._partitions
                ]
                if not any(behind):
                    await asyncio.sleep(PROFILE_PAUSE_SECONDS)

    def _take(self, fetched: dict[TopicPartition, list[ConsumerRecord]]) -> None:
        for records in fetched.values():
            self._latest.update((record.key or b"", record.value) for record in records)

    def _publish(self) -> None:
        for key, value in self._latest.items():
            try:
                if value is None:
                    self.profile_cache.drop(key.decode())
                else:
                    self.profile_cache.put(LOADERS["profiles"](value))
            except ValueError:
                # A stale copy is harmless, and a newer release may be rolling out.
                logs.warning("profile_unreadable", key=repr(key))
        self._latest.clear()
