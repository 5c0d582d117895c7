"""What a worker does for the topics in the background: watch that they stay, and keep erasure timely."""

import asyncio
import logging
from contextlib import suppress
from typing import Any, NoReturn

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, UnknownTopicOrPartitionError

from biasbreaker_streams.connection import REQUEST_TIMEOUT_MS, admin_client, connection_options
from biasbreaker_topics.names import Topics, topic_configs
from biasbreaker_topics.quarantine import quarantine_key
from biasbreaker_topics.settings import Settings

CHECK_SECONDS = 3.0

log = logging.getLogger("biasbreaker")


async def watch_topics(settings: Settings, partitions: int) -> NoReturn:
    """Raise a `ValueError` once a topic is deleted or has more than `partitions`: Kafka announces neither.

    An absent broker is for the stall check to notice.
    """
    names = list(topic_configs(settings))
    while True:
        await asyncio.sleep(CHECK_SECONDS)
        with suppress(KafkaError, OSError):
            async with admin_client(settings) as admin:
                missed: set[str] = set()
                while True:
                    missed = _check(await admin.describe_topics(names), partitions, missed)
                    await asyncio.sleep(CHECK_SECONDS)


def _check(described: list[dict[str, Any]], partitions: int, missed_before: set[str]) -> set[str]:
    missed = set()
    for topic in described:
        name = topic["topic"]
        count = len(topic["partitions"])
        if count > partitions:
            raise ValueError(
                f"partitions were added to {name} under a running fleet ({partitions} to {count}), "
                "which parts runs from their state; see docs/operations.md"
            )
        # A broker that creates topics on demand brings a deleted one back with its own default count.
        if topic["error_code"] == UnknownTopicOrPartitionError.errno or 0 < count < partitions:
            missed.add(name)
    # Twice, because a broker that has just started may not know the topic yet.
    if gone := missed & missed_before:
        raise ValueError(f"the topic {min(gone)} was deleted under a running fleet")
    return missed


async def keep_compacting(settings: Settings, partitions: int) -> NoReturn:
    """Make `erase_delay` hold on a partition that has gone quiet.

    Kafka never compacts a partition's open segment, and closes it only when another record arrives. So this
    deletes a key that no run can have, which any number of workers may do at once.
    """
    topics = Topics(settings.prefix)
    unused_keys = {
        topics.quarantine: quarantine_key("", "", ""),
        topics.cases: b"",
        topics.changelog("runs"): b"",
    }
    while True:
        # A segment may be closed after half of the delay, and so is closed within three quarters.
        await asyncio.sleep(settings.erase_delay / 4)
        producer = AIOKafkaProducer(**connection_options(settings), request_timeout_ms=REQUEST_TIMEOUT_MS)
        try:
            await producer.start()
            for topic, key in unused_keys.items():
                await asyncio.gather(
                    *(producer.send_and_wait(topic, None, key, n) for n in range(partitions))
                )
        except (KafkaError, OSError) as error:
            log.warning("erased payloads may stay on disk for longer: %r", error)
        finally:
            await producer.stop()
