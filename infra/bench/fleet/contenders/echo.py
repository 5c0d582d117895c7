"""The floor under a round trip: aiokafka answers each output at once, with no state and no transaction."""

import asyncio

import orjson
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from biasbreaker_streams.connection import connection_options
from biasbreaker_streams.worker import logs
from biasbreaker_topics.names import Topics
from biasbreaker_topics.settings import Settings


async def main() -> None:
    settings = Settings()
    logs.configure("info")
    topics = Topics(settings.prefix)
    options = connection_options(settings)
    async with (
        AIOKafkaProducer(**options) as producer,
        AIOKafkaConsumer(topics.outputs, **options, auto_offset_reset="earliest") as consumer,
    ):
        logs.announce("ready")
        async for record in consumer:
            if event_id := orjson.loads(record.value).get("event_id"):
                answer = orjson.dumps({"event_id": event_id})
                await producer.send(topics.control, answer, record.key, record.partition)


if __name__ == "__main__":
    asyncio.run(main())
