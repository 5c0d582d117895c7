"""The `Engine` protocol over Kafka."""

import atexit
import os
import threading
from collections.abc import AsyncGenerator, Collection, Iterator
from contextlib import aclosing, suppress
from weakref import WeakSet, finalize

from biasbreaker_streams.client.circuits import ForcedCircuits
from biasbreaker_streams.client.clients import Background, Clients, Closed
from biasbreaker_streams.client.exchange import Exchange, decision_in
from biasbreaker_streams.client.fleet import FleetStatus, fleet_status, why_unready
from biasbreaker_streams.client.reading import Cases, Quarantine, Reader, TopicCopy
from biasbreaker_streams.connection import connection_options
from biasbreaker_streams.detect.profile import Profile
from biasbreaker_streams.engine import Request, Unanswered
from biasbreaker_streams.processor import LOADERS
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.evidence import profile_key
from biasbreaker_topics.quarantine import CaseLink, Held, Incident
from biasbreaker_topics.settings import Settings


class _Connection:
    """All that belongs to one process: a thread, and the clients that live on its loop."""

    def __init__(self, settings: Settings) -> None:
        self.clients = Clients(settings)
        self.exchange = Exchange(self.clients)
        self.quarantine = Quarantine(self.clients)
        self.cases = Cases(self.clients)
        self.profiles: TopicCopy[Profile] = TopicCopy(
            self.clients, self.clients.topics.changelog("profiles"), _profile
        )
        self.forced = ForcedCircuits(self.clients)
        self.loop = Background()
        _CONNECTIONS.add(self)

    def start_closing(self) -> None:
        with suppress(Closed):
            self.loop.stop_after(self._flush_and_disconnect())

    def close(self) -> None:
        self.start_closing()
        self.loop.join()

    async def _flush_and_disconnect(self) -> None:
        self.forced.stop()
        await self.exchange.flush()
        await self.clients.close()


class KafkaEngine:
    """Connects on first use, and again in a forked child or after `close`. It joins no consumer group."""

    def __init__(self, settings: Settings) -> None:
        connection_options(settings)  # A missing certificate should fail now, and not in mid-run.
        self._settings = settings
        self._lock = threading.Lock()
        self._connection: _Connection | None = None
        _ENGINES.add(self)

    def ask(self, request: Request, timeout: float) -> Decision:
        connection = self._connected()
        return connection.loop.run(connection.exchange.ask(request, timeout))

    async def ask_async(self, request: Request, timeout: float) -> Decision:
        connection = self._connected()
        return await connection.loop.run_async(connection.exchange.ask(request, timeout))

    def tell(self, request: Request) -> None:
        connection = self._connected()
        try:
            connection.loop.submit(connection.exchange.tell(request))
        except Closed as error:
            connection.exchange.losses.add(str(error), request)

    async def tell_async(self, request: Request) -> None:
        self.tell(request)

    def is_forced_open(self, graph: str, node: str, version: str, timeout: float) -> bool:
        connection = self._connected()
        connection.exchange.check_queue()
        forced = connection.forced.known
        if forced is None:
            forced = connection.loop.run(connection.forced.first_known(timeout))
        return profile_key(graph, node, version) in forced

    async def is_forced_open_async(self, graph: str, node: str, version: str, timeout: float) -> bool:
        connection = self._connected()
        if connection.forced.known is None:
            await connection.loop.run_async(connection.forced.first_known(timeout))
        return self.is_forced_open(graph, node, version, timeout)

    def unready(self, timeout: float) -> str | None:
        connection = self._connected()
        try:
            return connection.loop.run(why_unready(connection.clients, timeout))
        except Unanswered as error:
            return str(error)

    def profiles(self) -> list[Profile]:
        connection = self._connected()
        entries = connection.loop.run(connection.profiles.entries())
        # Whoever has seen a circuit open here must not then make a blind call that goes out.
        connection.loop.run(connection.forced.catch_up())
        return [entry.value for entry in entries]

    def incidents(self, run_id: str | None = None) -> list[Incident]:
        connection = self._connected()
        return connection.loop.run(connection.quarantine.incidents(run_id))

    def incidents_since(self, cursor: int | None) -> tuple[list[Incident], int]:
        connection = self._connected()
        return connection.loop.run(connection.quarantine.incidents_since(cursor))

    def held(self, run_id: str) -> list[Held]:
        return [entry for entry in self.quarantined([run_id]) if isinstance(entry, Held)]

    def quarantined(self, runs: Collection[str]) -> list[Incident | Held]:
        connection = self._connected()
        return connection.loop.run(connection.quarantine.of_runs(runs))

    def cases(self, case: str | None = None, *, runs: Collection[str] | None = None) -> list[CaseLink]:
        connection = self._connected()
        return connection.loop.run(connection.cases.links(case, runs))

    def audit(self, last: int | None = None) -> Iterator[bytes]:
        connection = self._connected()
        batches = _audit_batches(connection.clients, last)

        async def next_batch() -> list[bytes] | None:
            return await anext(batches, None)

        try:
            while (batch := connection.loop.run(next_batch())) is not None:
                yield from batch
        finally:
            # Not waited for: the collector may drop this generator on any thread, the loop's too.
            with suppress(Closed):
                connection.loop.submit(_finish(batches))

    def audit_size(self) -> int:
        """An upper bound, because each commit takes an offset too."""
        connection = self._connected()
        return connection.loop.run(_audit_offsets(connection.clients))

    def decisions(self) -> Iterator[Decision]:
        """The position is fixed by this call, not by the first `next`. Ends when the engine is closed."""
        connection = self._connected()
        loop = connection.loop
        clients = connection.clients
        partitions = loop.run(clients.partitions(clients.topics.control))
        consumer = loop.run(clients.follower(partitions))

        def follow() -> Iterator[Decision]:
            with suppress(Closed):
                try:
                    while self._connection is connection:
                        for records in loop.run(consumer.getmany(timeout_ms=1_000)).values():
                            yield from filter(None, map(decision_in, records))
                finally:
                    loop.submit(clients.stop(consumer))

        return follow()

    def fleet(self) -> FleetStatus:
        connection = self._connected()
        return connection.loop.run(fleet_status(connection.clients))

    def close(self) -> None:
        with self._lock:
            connection = self._connection
            self._connection = None
        if connection is not None:
            self._on_drop.detach()
            connection.close()
            connection.exchange.losses.report()

    def _connected(self) -> _Connection:
        with self._lock:
            if self._connection is None:
                self._connection = _Connection(self._settings)
                self._on_drop = finalize(self, _close_dropped, self._connection)
                self._on_drop.atexit = False
            return self._connection

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._connection = None


def _profile(key: bytes, value: bytes) -> Profile:
    profile: Profile = LOADERS["profiles"](value)
    return profile


async def _audit_batches(clients: Clients, last: int | None) -> AsyncGenerator[list[bytes], None]:
    reader = await Reader.open(clients, clients.topics.audit)
    try:
        for partition, span in (await reader.extent()).items():
            wanted = span if last is None else span[max(0, len(span) - last) :]
            async with aclosing(reader.read({partition: wanted})) as batches:
                async for batch in batches:
                    yield [record.value for record in batch if record.value is not None]
    finally:
        await reader.close()


async def _finish(batches: AsyncGenerator[list[bytes], None]) -> None:
    await batches.aclose()


async def _audit_offsets(clients: Clients) -> int:
    reader = await Reader.open(clients, clients.topics.audit)
    try:
        return sum(map(len, (await reader.extent()).values()))
    finally:
        await reader.close()


def _close_dropped(connection: _Connection) -> None:
    if connection in _CONNECTIONS:  # In a forked child it is the parent's.
        connection.start_closing()


@atexit.register
def _close_all() -> None:
    for connection in list(_CONNECTIONS):
        connection.close()


def _after_fork() -> None:
    # The parent's clients must never be collected here: on closing they would take its
    # sockets out of the epoll set that both processes share.
    _INHERITED.extend(_CONNECTIONS)
    _CONNECTIONS.clear()
    for engine in _ENGINES:
        engine._start_afresh()


_ENGINES: WeakSet[KafkaEngine] = WeakSet()
_CONNECTIONS: WeakSet[_Connection] = WeakSet()
_INHERITED: list[_Connection] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
