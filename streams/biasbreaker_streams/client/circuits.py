"""Follows which circuits an operator has opened, so that a blind call need not ask the workers."""

import asyncio

import msgspec
from aiokafka.errors import KafkaError

from biasbreaker_streams.client.clients import Clients
from biasbreaker_streams.client.reading import TopicCopy
from biasbreaker_streams.engine import Unanswered
from biasbreaker_topics.base import CircuitState
from biasbreaker_topics.evidence import profile_key

POLL_SECONDS = 0.5


class _Circuit(msgspec.Struct):
    state: str


class _Profile(msgspec.Struct):
    """All that is read of a profile. A busy fleet writes many, and large ones."""

    graph: str
    node: str
    version: str
    circuit: _Circuit | None = None


def _key_if_forced(key: bytes, value: bytes) -> str:
    profile = msgspec.json.decode(value, type=_Profile)
    if profile.circuit and profile.circuit.state == CircuitState.FORCED_OPEN:
        return profile_key(profile.graph, profile.node, profile.version)
    return ""


class ForcedCircuits:
    def __init__(self, clients: Clients) -> None:
        self._copy = TopicCopy(clients, clients.topics.changelog("profiles"), _key_if_forced)
        self._following: asyncio.Task[None] | None = None
        self._has_tried = asyncio.Event()
        self._trouble = "Kafka does not answer"
        self.known: frozenset[str] | None = None
        """Their profiles' keys, as last read. Any thread may look."""

    async def first_known(self, timeout: float) -> frozenset[str]:
        """Start following. Once an attempt has failed, callers do not wait for the next."""
        self._following = self._following or asyncio.create_task(self._follow())
        try:
            await asyncio.wait_for(self._has_tried.wait(), timeout)
        except TimeoutError:
            self._has_tried.set()
        if self.known is None:
            raise Unanswered(f"cannot tell whether the node's circuit is open: {self._trouble}")
        return self.known

    async def catch_up(self) -> None:
        """Does nothing until a blind call has asked."""
        if self._following:
            self.known = frozenset(entry.value for entry in await self._copy.entries())

    async def _follow(self) -> None:
        while True:
            try:
                await self.catch_up()
            except (KafkaError, OSError, AssertionError, Unanswered) as error:
                self._trouble = str(error) or repr(error)
            self._has_tried.set()
            await asyncio.sleep(POLL_SECONDS)

    def stop(self) -> None:
        if self._following:
            self._following.cancel()
