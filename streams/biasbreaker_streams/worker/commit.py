"""Everything that one transaction writes, and the producer that writes it.

`PartitionSession._commit` takes them through the steps of a commit.
"""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import aiokafka.producer.sender
from aiokafka import AIOKafkaProducer
from aiokafka.errors import IllegalOperation, KafkaError

from biasbreaker_streams.connection import REQUEST_TIMEOUT_MS, connection_options
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.events import Cost
from biasbreaker_topics.settings import Settings

Headers = Sequence[tuple[str, bytes]]
Record = tuple[bytes, bytes | None]

BATCH_BYTES = 512 << 10
# How long readers wait behind a dead worker's open transaction if no other worker takes over.
TRANSACTION_TIMEOUT_MS = 30_000

# A transaction that starts while the last one's markers are being written is told to try again.
# aiokafka has no setting for that wait, and its 20 ms is several times a whole round trip.
aiokafka.producer.sender.BACKOFF_OVERRIDE = 0.002


@dataclass
class Commit:
    records: dict[tuple[str, int], list[Record]]
    """By topic and partition."""
    offsets: dict[str, int]
    """The next offset to read from each input topic."""
    headers: dict[tuple[str, int], dict[int, Headers]] = field(default_factory=dict)
    """For the few records that have any, by their place in `records`."""
    decided: list[tuple[Decision, int]] = field(default_factory=list)
    """For the metrics: each decision, with its event's timestamp in milliseconds."""
    learned: int = 0
    faults: int = 0
    costs: list[Cost] = field(default_factory=list)
    recorded: list[Decision] = field(default_factory=list)
    """The decisions on blind outputs. Nobody waited for them, so they have no latency."""


class Writer:
    """The transactional id names the partition, not the worker, so a new owner fences the last."""

    def __init__(self, settings: Settings, partition: int) -> None:
        self._producer = AIOKafkaProducer(
            **connection_options(settings),
            client_id=f"{settings.prefix}-{partition}",
            transactional_id=f"{settings.prefix}-{partition}",
            transaction_timeout_ms=TRANSACTION_TIMEOUT_MS,
            request_timeout_ms=REQUEST_TIMEOUT_MS,
            retry_backoff_ms=25,
            max_batch_size=BATCH_BYTES,
            max_request_size=settings.max_record_bytes,
        )

    async def fence(self) -> None:
        """On return, any earlier owner's transaction is settled and it can commit no other."""
        await self._producer.start()

    async def begin(self) -> None:
        with _as_kafka_error():
            await self._producer.begin_transaction()

    async def send(self, commit: Commit) -> None:
        """Returns once the broker has every record: aiokafka would commit a transaction that had lost one."""
        batches = {
            place: self._batches(records, commit.headers.get(place, {}))
            for place, records in commit.records.items()
        }
        with _as_kafka_error():
            while batches:
                # One batch for each partition at a time, which is what aiokafka puts in a request.
                sent = []
                for (topic, partition), remaining in list(batches.items()):
                    batch, is_last = next(remaining)
                    sent.append(await self._producer.send_batch(batch, topic, partition=partition))
                    if is_last:
                        del batches[topic, partition]
                for outcome in await asyncio.gather(*sent, return_exceptions=True):
                    if isinstance(outcome, BaseException):
                        raise outcome

    async def commit(self) -> None:
        with _as_kafka_error():
            await self._producer.commit_transaction()

    def _batches(self, records: list[Record], headers: Mapping[int, Headers]) -> Iterator[tuple[Any, bool]]:
        batch = self._producer.create_batch()
        for place, (key, value) in enumerate(records):
            # An empty batch takes a record of any size.
            while batch.append(timestamp=None, key=key, value=value, headers=headers.get(place)) is None:
                yield batch, False
                batch = self._producer.create_batch()
        yield batch, True

    async def close(self) -> None:
        """Waits for batches in flight, and so for as long as the broker is away."""
        await self._producer.stop()


@contextmanager
def _as_kafka_error() -> Iterator[None]:
    """aiokafka raises these two when its sender has died between calls, as it does at a fence."""
    try:
        yield
    except (IllegalOperation, AssertionError) as error:
        raise KafkaError(f"the producer has failed: {error}") from error
