"""The ceiling: one aiokafka loop that moves the worker's bytes in transactions and computes nothing.

`python -m ... EVENTS SHAPE`, where SHAPE is JSON: for each topic, the records and the bytes that the
worker wrote there for the same backlog.
"""

import asyncio
import json
import sys
from collections.abc import Iterator
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from biasbreaker_streams.connection import connection_options
from biasbreaker_streams.worker import logs
from biasbreaker_streams.worker.commit import BATCH_BYTES
from biasbreaker_topics.names import Topics
from biasbreaker_topics.settings import Settings
from infra.bench.fleet.contenders.counting import Progress


def _batches(producer: AIOKafkaProducer, value: bytes, count: int) -> Iterator[Any]:
    while count:
        batch = producer.create_batch()
        while count and batch.append(timestamp=None, key=b"run-0-00000", value=value):
            count -= 1
        yield batch


async def main(events: int, shape: dict[str, tuple[int, int]]) -> None:
    settings = Settings()
    progress = Progress()
    logs.configure("info")
    topics = Topics(settings.prefix)
    options = connection_options(settings)
    values = {name: b"x" * (size // records) for name, (records, size) in shape.items()}
    written = dict.fromkeys(shape, 0)
    seen = 0
    async with (
        AIOKafkaProducer(**options, transactional_id=settings.prefix, max_batch_size=BATCH_BYTES) as producer,
        AIOKafkaConsumer(
            topics.outputs,
            topics.evidence,
            **options,
            isolation_level="read_committed",
            auto_offset_reset="earliest",
            fetch_max_wait_ms=10,
        ) as consumer,
    ):
        while True:
            fetched = await consumer.getmany(timeout_ms=1_000)
            before = seen
            evidence = -written["evidence"]
            sent = []
            await producer.begin_transaction()
            for (topic, partition), records in fetched.items():
                if topic == topics.evidence:
                    evidence -= len(records)
                    continue
                progress.step(0, 0)
                seen += len(records)
                for name, (total, _) in shape.items():
                    due = total * seen // events - written[name]
                    written[name] += due
                    for batch in _batches(producer, values[name], due):
                        sent.append(
                            await producer.send_batch(batch, f"{topics.prefix}.{name}", partition=partition)
                        )
            await asyncio.gather(*sent)
            await producer.commit_transaction()
            if fetched:
                progress.step(seen - before, evidence + written["evidence"])


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), json.loads(sys.argv[2])))
