"""What is done to the fleet. Each fault returns once the fleet has shared out its partitions again."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import partial

from biasbreaker_streams.connection import admin_client
from biasbreaker_topics.names import Topics
from biasbreaker_topics.settings import Settings
from infra.bench.fleet.processes import Child, is_settled, until
from infra.chaos.traffic import Traffic
from infra.kafka import Cluster

WORKERS = 3
PARTITIONS = 6


class Fleet(ExitStack):
    """Nothing here restarts a worker that exits by itself: that ends the trial."""

    def __init__(
        self, command: tuple[str, ...], settings: Settings, session_timeout: float, cluster: Cluster | None
    ) -> None:
        super().__init__()
        self._start = partial(
            Child, command, settings, session_timeout=session_timeout, partitions=PARTITIONS
        )
        self.settings = settings
        self.cluster = cluster
        self.workers: list[Child] = []
        self.python = sys.executable
        """The interpreter of new workers."""

    async def fill(self) -> None:
        self.workers += [
            self.enter_context(self._start(python=self.python)) for _ in range(WORKERS - len(self.workers))
        ]
        await self.settled()

    async def settled(self) -> None:
        await until(lambda: is_settled(self.workers, PARTITIONS), "the fleet to settle", seconds=120)


Fault = Callable[[Fleet, Traffic], Awaitable[None]]


async def kill(fleet: Fleet, _: Traffic) -> None:
    fleet.workers.pop(0).process.kill()
    await fleet.settled()


async def terminate(fleet: Fleet, _: Traffic) -> None:
    leaving = fleet.workers.pop(0)
    leaving.process.terminate()
    await fleet.settled()
    if code := await asyncio.to_thread(leaving.process.wait, 60):
        raise RuntimeError(f"a worker exited with {code} after SIGTERM")


async def join(fleet: Fleet, _: Traffic) -> None:
    await fleet.fill()


async def upgrade(fleet: Fleet, traffic: Traffic) -> None:
    """One step of a rolling upgrade: the longest-running worker makes way for one of this checkout."""
    await terminate(fleet, traffic)
    await traffic.send_a_while()
    fleet.python = sys.executable
    await fleet.fill()


async def kill_newest(fleet: Fleet, traffic: Traffic) -> None:
    """In a fleet that is part upgraded, this hands what a new worker wrote to the old ones."""
    fleet.workers.pop().process.kill()
    await fleet.settled()
    await traffic.send_a_while()
    await fleet.fill()


async def suspend(fleet: Fleet, traffic: Traffic) -> None:
    """It wakes as a zombie: with stale tables, perhaps in a transaction, and sure of its partitions."""
    sleeper = fleet.workers.pop(0)
    sleeper.process.send_signal(signal.SIGSTOP)
    await fleet.settled()
    await traffic.answered()
    sleeper.process.send_signal(signal.SIGCONT)
    fleet.workers.append(sleeper)
    await fleet.settled()


async def kill_all(fleet: Fleet, _: Traffic) -> None:
    while fleet.workers:
        fleet.workers.pop().process.kill()
    await fleet.fill()


async def restart_broker(fleet: Fleet, traffic: Traffic) -> None:
    """Kills the leader of the first partition. If there are other brokers, they must carry on without it."""
    cluster = fleet.cluster
    if cluster is None:
        raise ValueError("only a cluster that the trial started may be killed")
    async with admin_client(fleet.settings) as admin:
        (topic,) = await admin.describe_topics([Topics(fleet.settings.prefix).outputs])
    leader = next(place["leader"] for place in topic["partitions"] if place["partition"] == 0)
    cluster.kill(leader)
    if cluster.processes:
        await traffic.send_a_while()
    await asyncio.to_thread(cluster.restart, leader)
    await traffic.answered()
    await fleet.settled()


FAULTS: dict[str, Fault] = {
    "kill -9": kill,
    "a worker joins": join,
    "SIGSTOP past the session timeout": suspend,
    "SIGTERM": terminate,
    "kill -9 of every worker": kill_all,
    "kill -9 of a broker": restart_broker,
    "a worker is upgraded": upgrade,
    "kill -9 of the newest worker": kill_newest,
}
TAKEOVER_SECONDS = {"kill -9": 10.0, "SIGTERM": 2.0}
