"""The round trip from an output to its decision, through the worker and through a bare echo."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import chain, islice
from statistics import median, quantiles

import orjson
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from biasbreaker_topics.names import Topics
from infra.bench.fleet import kafka_io, workload
from infra.bench.fleet.processes import WORKER, Child
from infra.bench.fleet.results import Row, number, spread

PARTITIONS = 8
EVENTS_PER_SECOND = 300
BLOCK = 100
WARM_UP_BLOCKS = 10
SERVERS = {"worker": WORKER, "echo": ("infra.bench.fleet.contenders.echo",)}


class _Client:
    """The same plain client for all, so that only the far end differs."""

    def __init__(self, sender: AIOKafkaProducer, topic: str) -> None:
        self._sender = sender
        self._topic = topic
        self._waiting: dict[tuple[bytes, str], tuple[float, asyncio.Future[float]]] = {}
        self._in_order: Iterator[workload.Event] = chain.from_iterable(workload.guard_runs())

    async def listen(self, decisions: AIOKafkaConsumer) -> None:
        async for record in decisions:
            sent_at, answer = self._waiting.pop((record.key, orjson.loads(record.value)["event_id"]))
            answer.set_result(1000 * (time.perf_counter() - sent_at))

    async def _send(self, event: workload.Event, at: float) -> asyncio.Future[float] | None:
        answer = None
        if event.event_id:
            answer = asyncio.get_running_loop().create_future()
            self._waiting[event.key, event.event_id] = at, answer
        await self._sender.send(self._topic, event.value, event.key)
        return answer

    async def one_in_flight(self) -> list[float]:
        """Like a guard, it waits for each decision but not after a start or an end."""
        times: list[float] = []
        while len(times) < BLOCK:
            if answer := await self._send(next(self._in_order), time.perf_counter()):
                times.append(await answer)
        return times

    async def at_a_steady_rate(self, seconds: float) -> list[float]:
        """Timed from when each event was due, so that a stall cannot hide by delaying the sender."""
        answers = []
        start = time.perf_counter()
        for place, event in enumerate(islice(self._in_order, round(seconds * EVENTS_PER_SECOND))):
            due = start + place / EVENTS_PER_SECOND
            await asyncio.sleep(max(0.0, due - time.perf_counter()))
            answers.append(await self._send(event, due))
        return await asyncio.gather(*filter(None, answers))


@asynccontextmanager
async def _served(broker: str, name: str) -> AsyncIterator[_Client]:
    async with kafka_io.fresh_topics(broker, PARTITIONS) as settings:
        topics = Topics(settings.prefix)
        with Child(SERVERS[name], settings) as server:
            await server.wait_for("ready")
            async with (
                kafka_io.producer(settings) as sender,
                kafka_io.consumer(settings, topics.control) as reader,
            ):
                client = _Client(sender, topics.outputs)
                listening = asyncio.create_task(client.listen(reader))
                yield client
                listening.cancel()


async def measure(broker: str, blocks: int) -> list[Row]:
    """They take turns in short blocks, so that all meet the same noise."""
    alone: dict[str, list[list[float]]] = {name: [] for name in SERVERS}
    loaded: dict[str, list[list[float]]] = {name: [] for name in SERVERS}
    async with AsyncExitStack() as stack:
        clients = {name: await stack.enter_async_context(_served(broker, name)) for name in SERVERS}
        for block in range(WARM_UP_BLOCKS + blocks):
            for name, client in clients.items():
                times = await client.one_in_flight()
                if block >= WARM_UP_BLOCKS:
                    alone[name].append(times)
        for _ in range(max(1, blocks // 4)):
            for name, client in clients.items():
                loaded[name].append(await client.at_a_steady_rate(seconds=3))

    ratios = [median(ours) / median(its) for ours, its in zip(alone["worker"], alone["echo"], strict=True)]
    return [
        *(Row(f"{name}, one in flight, p50 / p99 ms", _percentiles(alone[name])) for name in SERVERS),
        Row("worker / echo at p50, one in flight", spread(ratios)),
        *(
            Row(f"{name}, {EVENTS_PER_SECOND} events/s, p50 / p99 ms", _percentiles(loaded[name]))
            for name in SERVERS
        ),
    ]


def _percentiles(blocks: list[list[float]]) -> str:
    cuts = quantiles(chain.from_iterable(blocks), n=100)
    return f"{number(cuts[49])} / {number(cuts[98])}"
