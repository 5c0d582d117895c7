"""A steady stream of events, and how long each waits for its decision."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from itertools import chain
from zlib import crc32

import orjson
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.errors import KafkaError

from biasbreaker_topics.names import Topics
from biasbreaker_topics.settings import Settings
from infra.bench.fleet import workload
from infra.bench.fleet.processes import until
from infra.bench.fleet.workload import Event

RESENT_SHARE = 0.01
BAD_SHARE = 0.001
TICK_SECONDS = 0.02
ANSWER_SECONDS = 180


def _events(with_blind: bool) -> Iterator[Event]:
    """The benchmark's runs, a third of them blind, with some outputs sent twice and some bytes not JSON."""
    rng = random.Random(0)
    runs = workload.runs(0)
    if with_blind:
        runs = chain.from_iterable(zip(runs, runs, workload.blind_runs(0), strict=False))
    for place, event in enumerate(workload.interleaved(runs)):
        yield event
        if event.event_id and rng.random() < RESENT_SHARE:
            # A repeat of blind outputs gets no decision, so it is not waited for.
            yield event._replace(event_id=None)
        if rng.random() < BAD_SHARE:
            yield Event(f"bad-{place}".encode(), b"{not JSON")


class Traffic:
    def __init__(self, settings: Settings, senders: Sequence[AIOKafkaProducer], *, with_blind: bool) -> None:
        self._topic = Topics(settings.prefix).outputs
        self._senders = senders
        self._source = _events(with_blind)
        self._waiting: dict[str, float] = {}
        """When each unanswered output was sent, oldest first."""
        self.longest_wait = 0.0
        self.sent = 0

    @asynccontextmanager
    async def flowing(self, events_per_second: int) -> AsyncIterator[None]:
        """Enters after a second's worth of events, so that a fault meets transactions in flight."""

        async def flow() -> None:
            while not stop.is_set():
                await self.send(max(1, round(events_per_second * TICK_SECONDS)))
                await asyncio.sleep(TICK_SECONDS)

        stop = asyncio.Event()
        under_way = self.sent + events_per_second
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(flow())
            await until(lambda: self.sent >= under_way, "traffic to flow")
            yield
            stop.set()

    async def send_a_while(self) -> None:
        """Let the flow reach every partition, and wait for the decisions."""
        enough = self.sent + 50
        await until(lambda: self.sent >= enough, "traffic to flow")
        await self.answered()

    async def send(self, count: int) -> None:
        for _ in range(count):
            event = next(self._source)
            if event.event_id:
                self._waiting.setdefault(event.event_id, time.monotonic())
            while not await self._queued(event):
                await asyncio.sleep(TICK_SECONDS)
            self.sent += 1

    async def _queued(self, event: Event) -> bool:
        """With the broker away the producer's buffer fills. What it has taken, it retries itself."""
        # A run keeps to one producer, and so stays in order.
        sender = self._senders[crc32(event.key) % len(self._senders)]
        try:
            await sender.send(self._topic, event.value, event.key)
        except KafkaError:
            return False
        return True

    async def listen(self, decisions: AIOKafkaConsumer) -> None:
        while True:
            for records in (await decisions.getmany(timeout_ms=1_000)).values():
                now = time.monotonic()
                for record in records:
                    sent_at = self._waiting.pop(orjson.loads(record.value)["event_id"], now)
                    self.longest_wait = max(self.longest_wait, now - sent_at)

    async def answered(self) -> None:
        """Wait for a decision on all that was sent until now."""
        now = time.monotonic()
        await until(
            lambda: next(iter(self._waiting.values()), now) >= now, "decisions to arrive", ANSWER_SECONDS
        )
