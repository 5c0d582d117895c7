"""The benchmark's own plain clients."""

import uuid
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition

from biasbreaker_streams.batches import read_every_batch
from biasbreaker_streams.connection import admin_client, connection_options, ensure_topics
from biasbreaker_topics.names import Topics, topic_configs
from biasbreaker_topics.settings import Settings
from infra.bench.fleet.workload import Event


@asynccontextmanager
async def fresh_topics(broker: str, partitions: int, *, create: bool = True) -> AsyncIterator[Settings]:
    prefix = f"trial-{uuid.uuid4().hex[:8]}"
    settings = Settings(broker=broker, prefix=prefix, partitions=partitions)
    if create:
        await ensure_topics(settings)
    yield settings
    async with admin_client(settings) as admin:
        await admin.delete_topics(list(topic_configs(settings)))


def producer(settings: Settings, **options: Any) -> AIOKafkaProducer:
    sizes = {"max_batch_size": 256 << 10, "max_request_size": settings.max_record_bytes}
    return AIOKafkaProducer(**connection_options(settings), **sizes, **options)


def partitions_of(settings: Settings, *topics: str) -> list[TopicPartition]:
    return [TopicPartition(topic, number) for topic in topics for number in range(settings.partitions or 0)]


@asynccontextmanager
async def consumer(settings: Settings, *topics: str, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
    """Reads committed records from the beginning."""
    read_every_batch(settings.prefix)
    reading = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"} | options
    async with AIOKafkaConsumer(**connection_options(settings), **reading) as opened:
        opened.assign(partitions_of(settings, *topics))
        yield opened


async def send_all(sender: AIOKafkaProducer, settings: Settings, events: Iterable[Event]) -> tuple[int, int]:
    """Returns how many events were sent, and how many decisions they get."""
    topic = Topics(settings.prefix).outputs
    sent = 0
    outputs = 0
    for event in events:
        await sender.send(topic, event.value, event.key)
        sent += 1
        outputs += event.decisions
    await sender.flush()
    return sent, outputs


async def await_promotions(decisions: AIOKafkaConsumer, count: int) -> None:
    """Read this many decisions. Any that is not a promotion means that the work was not what it should be."""
    while count > 0:
        fetched = await decisions.getmany(timeout_ms=60_000)
        if not fetched:
            raise TimeoutError(f"no decision came for a minute, with {count} still to come")
        for records in fetched.values():
            count -= len(records)
            if not all(b'"action":"promote"' in record.value for record in records):
                raise RuntimeError("a clean output was not promoted")


async def read_all(settings: Settings, topic: str) -> AsyncIterator[ConsumerRecord]:
    """Every record that is committed now, each partition in order."""
    async with consumer(settings, topic, fetch_max_wait_ms=20) as reader:
        ends = await reader.end_offsets(partitions_of(settings, topic))
        while any([await reader.position(partition) < end for partition, end in ends.items()]):
            for records in (await reader.getmany(timeout_ms=50)).values():
                for record in records:
                    yield record


async def group_lag(settings: Settings) -> int:
    """The workers' backlog, as any lag tool would work it out."""
    topics = Topics(settings.prefix)
    partitions = partitions_of(settings, topics.outputs, topics.evidence)
    async with AIOKafkaConsumer(**connection_options(settings)) as reader, admin_client(settings) as admin:
        # In this order, so that evidence written for the last events cannot be missed.
        done = await admin.list_consumer_group_offsets(settings.prefix, partitions=partitions)
        ends = await reader.end_offsets(partitions)
    return sum(
        end - max(0, done[partition].offset if partition in done else 0) for partition, end in ends.items()
    )
