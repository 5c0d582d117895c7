"""The same handlers on Quix Streams, exactly once, with runs and profiles in its state store.

Its state is scoped to a message's key, so weights and the ledger stay in memory and are never
saved. Nor does it retire runs or tail profiles, so it does less than the worker.
"""

import asyncio
import tempfile
import time
from typing import Any

from quixstreams import Application
from quixstreams.models.serializers import Serializer

from biasbreaker_streams.connection import ensure_topics
from biasbreaker_streams.detect.profile_cache import ProfileCache
from biasbreaker_streams.processor import LOADERS, Tables, Writes
from biasbreaker_streams.worker import logs
from biasbreaker_topics.codec import encode
from biasbreaker_topics.evidence import EVIDENCE, profile_key
from biasbreaker_topics.names import Topics
from biasbreaker_topics.settings import Settings
from infra.bench.fleet.contenders.counting import CountingProcessor

Outgoing = tuple[str, bytes, bytes | None]
"""A topic, a key and a value."""


class _Value(Serializer):  # type: ignore[misc,unused-ignore]
    def __call__(self, outgoing: Outgoing, *_: Any, **__: Any) -> Any:
        return outgoing[2]


def main() -> None:
    settings = Settings()
    logs.configure("info")
    asyncio.run(ensure_topics(settings))
    names = Topics(settings.prefix)
    profile_cache = ProfileCache()
    rows = Tables({}, {}, {}, {})
    processor = CountingProcessor(0, rows, profile_cache, settings.policy, None)

    def outgoing(writes: Writes) -> list[Outgoing]:
        return [
            *((names.control, *record) for record in writes.control),
            *((names.audit, *record) for record in writes.audit),
            *((names.quarantine, *record) for record in writes.quarantine),
            *(
                (names.evidence, profile_key(e.graph, e.node, e.version).encode(), encode(e))
                for e in writes.evidence
            ),
        ]

    def decide(value: bytes, key: bytes, _timestamp: int, _headers: Any, state: Any) -> list[Outgoing]:
        writes = Writes()
        run_id = key.decode()
        if saved := state.get_bytes("run"):
            rows.runs[run_id] = LOADERS["runs"](saved)
        processor.on_event(value, key, time.time(), writes)
        state.set_bytes("run", encode(rows.runs.pop(run_id)))
        return outgoing(writes)

    def learn(value: bytes, key: bytes, _timestamp: int, _headers: Any, state: Any) -> list[Outgoing]:
        writes = Writes()
        processor.on_evidence(EVIDENCE.validate_json(value), time.time(), writes)
        profile = rows.profiles[key.decode()]
        state.set_bytes("profile", encode(profile))
        profile_cache.put(profile)
        return outgoing(writes)

    app = Application(
        broker_address=settings.broker,
        consumer_group=settings.prefix,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=0.1,
        state_dir=tempfile.mkdtemp(),
        loglevel="WARNING",
    )
    topics = {
        name: app.topic(name, value_deserializer="bytes", value_serializer=_Value())
        for name in (names.outputs, names.control, names.audit, names.quarantine, names.evidence)
    }
    for source, handler in ((names.outputs, decide), (names.evidence, learn)):
        results = app.dataframe(topics[source]).apply(handler, stateful=True, metadata=True, expand=True)
        results.to_topic(lambda record, *_: topics[record[0]], key=lambda record: record[1])
    app.run()


if __name__ == "__main__":
    main()
