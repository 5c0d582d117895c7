"""One trial: traffic flows, the faults strike one after another, and the topics are read back."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial

from biasbreaker_topics.names import Topics
from infra.bench.fleet import kafka_io
from infra.bench.fleet.processes import WORKER
from infra.chaos.checker import Transcript
from infra.chaos.faults import FAULTS, PARTITIONS, Fleet
from infra.chaos.traffic import Traffic
from infra.kafka import Cluster
from infra.release import release_python

CODECS = (None, "gzip", "snappy", "lz4", "zstd")
"""There is a producer for each."""
BROKEN_WORKER = ("infra.chaos.broken",)
_KILL, _JOIN, _SUSPEND, _TERMINATE, _KILL_ALL, _BROKER, _UPGRADE, _KILL_NEWEST = FAULTS


@dataclass(frozen=True)
class Plan:
    faults: Sequence[str]
    events: int
    """The least that is sent. A burst before each fault makes up what the steady flow falls short by."""
    rate: int = 300
    session_timeout: float = 6
    command: tuple[str, ...] = WORKER
    from_release: bool = False
    """Then no run is blind, since guards are upgraded after the workers."""


ROUND = (_KILL, _JOIN, _SUSPEND, _TERMINATE, _JOIN, _KILL_ALL, _BROKER)
FULL = Plan(ROUND * 3, events=100_000)
SHORT = Plan((_SUSPEND, _KILL, _TERMINATE, _JOIN, _BROKER, _KILL_ALL), 2_000, rate=100, session_timeout=3)
UPGRADE = Plan((_UPGRADE, _KILL_NEWEST, _UPGRADE, _KILL_NEWEST, _UPGRADE), 20_000, from_release=True)
BROKEN = Plan((_KILL_ALL,), events=600, rate=100, session_timeout=3, command=BROKEN_WORKER)


@dataclass(frozen=True)
class TrialResult:
    transcript: Transcript
    waits: list[tuple[str, float]]
    """For each fault, the longest that any output waited for its decision."""


async def run(plan: Plan, broker: Cluster | str) -> TrialResult:
    """A broker that is given by its address is never killed."""
    cluster = broker if isinstance(broker, Cluster) else None
    address = broker.bootstrap if isinstance(broker, Cluster) else broker
    async with kafka_io.fresh_topics(address, PARTITIONS, create=not plan.from_release) as settings:
        with Fleet(plan.command, settings, plan.session_timeout, cluster) as fleet:
            if plan.from_release:
                fleet.python = release_python()
            await fleet.fill()
            async with (
                AsyncExitStack() as stack,
                kafka_io.consumer(settings, Topics(settings.prefix).control) as decisions,
                asyncio.TaskGroup() as tasks,
            ):
                patient = partial(
                    kafka_io.producer, settings, enable_idempotence=True, request_timeout_ms=300_000
                )
                senders = [await stack.enter_async_context(patient(compression_type=c)) for c in CODECS]
                traffic = Traffic(settings, senders, with_blind=not plan.from_release)
                listening = tasks.create_task(traffic.listen(decisions))
                waits = [
                    (name, await _strike(plan, name, plan.events * place // len(plan.faults), fleet, traffic))
                    for place, name in enumerate(plan.faults, 1)
                ]
                listening.cancel()
            async with asyncio.timeout(180):
                while await kafka_io.group_lag(settings):
                    await asyncio.sleep(0.3)
        return TrialResult(await Transcript.read(settings), waits)


async def _strike(plan: Plan, name: str, events_by_now: int, fleet: Fleet, traffic: Traffic) -> float:
    await traffic.send(events_by_now - traffic.sent)
    await traffic.answered()
    async with traffic.flowing(plan.rate):
        traffic.longest_wait = 0.0
        await FAULTS[name](fleet, traffic)
        await traffic.send_a_while()
    await traffic.answered()
    return traffic.longest_wait
