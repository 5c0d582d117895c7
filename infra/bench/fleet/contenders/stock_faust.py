"""The same handlers on stock Faust tables, at least once, which is its faster guarantee.

It retires no runs and tails no profiles, so it does less than the worker. It is also the broken
write path that the chaos checker must catch.
"""

import asyncio
import tempfile
import time
from collections.abc import Iterator, MutableMapping
from typing import Any

import faust
from faust.serializers.codecs import Codec
from faust.types import StreamT, TableT

from biasbreaker_streams.connection import ensure_topics
from biasbreaker_streams.detect.profile_cache import ProfileCache
from biasbreaker_streams.processor import LOADERS, Tables, Writes
from biasbreaker_streams.worker import logs
from biasbreaker_topics.codec import encode
from biasbreaker_topics.evidence import EVIDENCE, profile_key
from biasbreaker_topics.names import Topics
from biasbreaker_topics.settings import Settings
from infra.bench.fleet.contenders.counting import CountingProcessor

STATE = ("runs", "weights", "profiles", "ledger")


class _Rows(Codec):
    def __init__(self, table: str) -> None:
        super().__init__()
        self._load = LOADERS[table]

    def _dumps(self, value: Any) -> bytes:
        return encode(value)

    def _loads(self, raw: bytes) -> Any:
        return self._load(raw)


class _Partition(MutableMapping[str, Any]):
    """A stock table has one key space, so each key is given its partition's number."""

    def __init__(self, table: TableT[str, Any], partition: int) -> None:
        self._table = table
        self._prefix = f"{partition}/"

    def __getitem__(self, key: str) -> Any:
        return self._table[self._prefix + key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._table[self._prefix + key] = value

    def __delitem__(self, key: str) -> None:
        del self._table[self._prefix + key]

    def __iter__(self) -> Iterator[str]:
        return (key.removeprefix(self._prefix) for key in self._table if key.startswith(self._prefix))

    def __len__(self) -> int:
        """An upper bound, which is enough for the handlers' limits."""
        return len(self._table)


def build_app(settings: Settings, partitions: int, folder: str) -> faust.App:
    names = Topics(settings.prefix)
    app = faust.App(
        settings.prefix,
        broker=[f"kafka://{server}" for server in str(settings.broker).split(",")],
        key_serializer="raw",
        value_serializer="raw",
        topic_partitions=partitions,
        topic_allow_declare=False,
        topic_disable_leader=True,
        table_standby_replicas=0,
        broker_session_timeout=6,
        broker_heartbeat_interval=1,
        producer_max_batch_size=512 << 10,
        web_enabled=False,
        datadir=folder,
    )
    tables = []
    for name in STATE:
        changelog = app.topic(
            names.changelog(name),
            key_serializer="json",
            value_serializer=_Rows(name),
            allow_empty=True,
            acks=False,
        )
        table: Any = app.Table(name, changelog_topic=changelog)
        table.value_serializer = _Rows(name)
        tables.append(table)
    profile_cache = ProfileCache()
    rows = [Tables(*(_Partition(table, number) for table in tables)) for number in range(partitions)]
    processors = [
        CountingProcessor(n, rows[n], profile_cache, settings.policy, None) for n in range(partitions)
    ]
    control, audit, quarantine = map(app.topic, (names.control, names.audit, names.quarantine))
    evidence = app.topic(names.evidence)

    async def send(writes: Writes, partition: int) -> None:
        for topic, records in (
            (control, writes.control),
            (audit, writes.audit),
            (quarantine, writes.quarantine),
        ):
            for key, value in records:
                await topic.send(key=key, value=value, partition=partition)
        for item in writes.evidence:
            await evidence.send(key=profile_key(item.graph, item.node, item.version), value=encode(item))

    @app.agent(app.topic(names.outputs))
    async def decide(stream: StreamT[bytes]) -> None:
        async for event in stream.events():
            message = event.message
            writes = Writes()
            processors[message.partition].on_event(message.value or b"", message.key, time.time(), writes)
            await send(writes, message.partition)

    @app.agent(evidence)
    async def learn(stream: StreamT[bytes]) -> None:
        async for event in stream.events():
            message = event.message
            writes = Writes()
            item = EVIDENCE.validate_json(message.value or b"")
            processors[message.partition].on_evidence(item, time.time(), writes)
            profile_cache.put(
                rows[message.partition].profiles[profile_key(item.graph, item.node, item.version)]
            )
            await send(writes, message.partition)

    return app


async def main() -> None:
    settings = Settings()
    logs.configure("info")
    with tempfile.TemporaryDirectory() as folder:
        app = build_app(settings, await ensure_topics(settings), folder)
        await app.start()
        logs.announce("ready")
        await app.wait_until_stopped()


if __name__ == "__main__":
    asyncio.run(main())
