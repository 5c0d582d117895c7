"""Which partitions this worker serves: its membership of the group, and following what the group assigns.

This replaces Faust's consumer and its table recovery. Faust's thread is left to send heartbeats, however
long a step takes. Each partition's session reads records on the main loop, from offsets that it restored.
"""

import asyncio
import os
import socket
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, cast

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import CommitFailedError
from faust.tables import TableManager
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from mode import Service

from biasbreaker_streams.connection import connection_options
from biasbreaker_streams.worker import logs
from biasbreaker_streams.worker.partition import PartitionSupervisor, WorkerContext
from biasbreaker_streams.worker.restore import ProfileTail
from biasbreaker_streams.worker.settings import WorkerSettings
from biasbreaker_streams.worker.upkeep import keep_compacting, watch_topics
from biasbreaker_topics.names import Topics

# The others learn at their next heartbeat that a worker has left, so this bounds a takeover.
HEARTBEAT_MS = 300
# A worker whose main loop hangs for this long is put out of the group, though its thread lives.
HUNG_MS = 60_000

WATCH_SECONDS = 0.1
REPORT_SECONDS = 1.0
UNREADY_AFTER = 10.0


class _Listener(driver.ConsumerRebalanceListener):
    async def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self._thread._ensure_consumer().pause(*assigned)
        await super().on_partitions_assigned(assigned)
        # Here, where the next rebalance cannot have begun yet.
        self._thread.app.on_rebalance_end()


class _Thread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        settings = cast(Transport, transport).settings
        session_ms = round(settings.session_timeout * 1000)
        return AIOKafkaConsumer(
            **connection_options(settings),
            client_id=f"{socket.gethostname()}-{os.getpid()}",
            group_id=settings.prefix,
            partition_assignment_strategy=[self.app.assignor],
            enable_auto_commit=False,
            heartbeat_interval_ms=HEARTBEAT_MS,
            session_timeout_ms=session_ms,
            rebalance_timeout_ms=session_ms,
            request_timeout_ms=session_ms + 10_000,
            max_poll_interval_ms=HUNG_MS,
        )

    async def check_in(self, offsets: Mapping[tuple[str, int], int]) -> None:
        consumer = self._ensure_consumer()
        # Every partition is paused: this only shows life, and raises the coordinator's errors.
        await consumer.getmany()
        assigned = {tp: offsets[tp] for tp in consumer.assignment() if tp in offsets}
        if assigned:
            with suppress(CommitFailedError):
                await consumer.commit(assigned)

    def close(self) -> None:
        """Faust calls this if a rebalance meets a shutdown, and would close from the wrong thread."""


class Membership(driver.Consumer):
    RebalanceListener = _Listener
    _thread: _Thread

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def check_in(self, offsets: Mapping[tuple[str, int], int]) -> None:
        """Commit the group's offsets, and show that the main loop is alive."""
        thread = self._thread
        await asyncio.wrap_future(
            asyncio.run_coroutine_threadsafe(thread.check_in(offsets), thread.thread_loop)
        )

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would warn that this consumer fetches nothing."""


class Transport(driver.Transport):
    Consumer = Membership
    settings: WorkerSettings


class Stalled(Exception):
    """The worker exits, so that its supervisor can start another."""


class Assignment(TableManager):
    """Kafka's rebalance revokes everything, but only the partitions that really moved are touched.

    The rest go on answering meanwhile. That is safe because it is the fence, not the group, that
    keeps a second writer out.
    """

    worker: WorkerContext
    tail: ProfileTail

    def __post_init__(self) -> None:
        self.supervisors: dict[int, PartitionSupervisor] = {}
        self.restarts = 0
        self._wanted: set[int] | None = None
        self._reassigned = asyncio.Event()
        self._settled_at = time.monotonic()

    def unready(self) -> str | None:
        """Why this worker is not answering on all of its partitions."""
        if not self.tail.caught_up.is_set():
            return "reading the profiles"
        if self.should_stop:
            return "stopping"
        if self._wanted != self.supervisors.keys():
            return "joining the group"
        for partition, supervisor in self.supervisors.items():
            if not supervisor.session.serving:
                return f"restoring partition {partition}"
            if supervisor.stalled_for() > UNREADY_AFTER:
                return f"no progress on partition {partition}"
            if (offset := supervisor.session.held_back_at()) is not None:
                return f"a producer's open transaction holds back partition {partition} from offset {offset}"
        return None

    async def on_start(self) -> None:
        # The changelogs are left out of the subscription, so lag tools show only the input.
        self._tables_finalized.set()
        self._tables_registered.set()

    async def on_stop(self) -> None:
        await self._release(set(self.supervisors))

    async def wait_until_recovery_completed(self) -> bool:
        return False

    def on_partitions_revoked(self, revoked: set[TP]) -> None:
        """Wait to see which of them come back."""

    async def on_rebalance(
        self, assigned: set[TP], revoked: set[TP], newly_assigned: set[TP], generation_id: int = 0
    ) -> None:
        outputs = Topics(self.worker.settings.prefix).outputs
        self._wanted = {tp.partition for tp in assigned if tp.topic == outputs}
        self._reassigned.set()
        logs.info("assigned", partitions=sorted(self._wanted), generation=generation_id)

    @Service.task
    async def _follow(self) -> None:
        # A decision must not be made from an empty cache when there are profiles to read.
        await self.tail.caught_up.wait()
        while True:
            await self._reassigned.wait()
            self._reassigned.clear()
            wanted = self._wanted or set()
            if self.should_stop:
                return
            if max(wanted, default=0) >= self.worker.partitions:
                raise ValueError("partitions were added to a live fleet; see docs/operations.md")
            for partition in wanted - self.supervisors.keys():
                self.supervisors[partition] = PartitionSupervisor(
                    self.worker, partition, lambda: not self.app.rebalancing
                )
            await self._release(self.supervisors.keys() - wanted)

    async def _release(self, partitions: set[int]) -> None:
        leaving = [self.supervisors.pop(partition) for partition in partitions]
        self.restarts += sum(supervisor.failures for supervisor in leaving)
        await asyncio.gather(*(supervisor.leave() for supervisor in leaving))

    @Service.task
    async def _watch(self) -> None:
        patience = self.worker.settings.give_up_after
        was_ready = False
        while not self.should_stop:
            for partition, supervisor in self.supervisors.items():
                if supervisor.task.done():
                    supervisor.task.result()
                if supervisor.stalled_for() > patience:
                    raise Stalled(f"partition {partition} has made no progress for {patience:g} s")
            if not self.app.rebalancing:
                self._settled_at = time.monotonic()
            elif time.monotonic() - self._settled_at > patience:
                raise Stalled(f"the group has not taken this worker in for {patience:g} s")
            reason = self.unready()
            if reason is None and not was_ready:
                logs.announce("ready", partitions=sorted(self.supervisors))
            elif reason and was_ready:
                logs.warning("unready", reason=reason)
            was_ready = reason is None
            await asyncio.sleep(REPORT_SECONDS if was_ready else WATCH_SECONDS)

    @Service.task
    async def _watch_topics(self) -> None:
        await watch_topics(self.worker.settings, self.worker.partitions)

    @Service.task
    async def _compact(self) -> None:
        await keep_compacting(self.worker.settings, self.worker.partitions)

    @Service.task
    async def _report(self) -> None:
        """The group's offsets are for lag tools. The worker itself trusts only its offsets table."""
        membership = cast(Membership, self.app.consumer)
        while not self.should_stop:
            await asyncio.sleep(REPORT_SECONDS)
            offsets: dict[Any, int] = {
                (topic, partition): offset
                for partition, supervisor in self.supervisors.items()
                for topic, offset in supervisor.session.committed.items()
            }
            await membership.check_in(offsets)
