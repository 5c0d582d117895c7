"""A worker's work on one partition: fence out the last writer, restore the tables, then read and commit.

The tables in memory are right for exactly as long as the writer can commit. So there is no recovery
inside a session: after any error it is thrown away, and its supervisor starts a new one from what Kafka
committed.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError, TopicAuthorizationFailedError, TransactionalIdAuthorizationFailed

from biasbreaker_streams.processor import Processor, Tables
from biasbreaker_streams.worker import logs
from biasbreaker_streams.worker.commit import Commit, Writer
from biasbreaker_streams.worker.restore import reader, restore
from biasbreaker_streams.worker.settings import WorkerSettings
from biasbreaker_streams.worker.steps import Steps, Unwritable
from biasbreaker_streams.worker.tables import ShardedTable
from biasbreaker_topics.names import Topics

# Reading waits while this much is uncommitted, which bounds memory and the size of a transaction.
GATHER_BYTES = 2 << 20
# A commit takes dozens of turns of the event loop, so one partition's backlog must keep its turns short.
RECORDS_PER_TURN = 32
EVIDENCE_PER_TURN = 256
OPEN_TRANSACTION_SECONDS = 3.0
POLL_MS = 1_000
# No one waits on a start, an end or evidence, so for this long they wait to share a decision's commit.
LINGER_SECONDS = 0.2
PROFILE_BYTES_PER_SECOND = 100_000
LONGEST_EVIDENCE_PAUSE = 10.0

# Two heartbeats: a worker that was fenced because the partition moved finds that out before it fences back.
RETRY_SECONDS = 1.0
FINISH_SECONDS = 5.0


def evidence_pause(profile_bytes: int) -> float:
    """A profile is written whole and every worker reads it, so large ones learn in rarer, larger steps."""
    return min(LONGEST_EVIDENCE_PAUSE, max(LINGER_SECONDS, profile_bytes / PROFILE_BYTES_PER_SECOND))


@dataclass
class InputBatch:
    """Consecutive records of one partition, as a Faust agent receives them."""

    steps: Steps
    partition: TopicPartition
    records: list[ConsumerRecord]
    end: int
    """Past the last record, and past any transaction markers after it."""
    applied: asyncio.Future[None]

    def apply(self, handler: Callable[[Steps, list[ConsumerRecord], float], None]) -> None:
        if self.applied.cancelled():
            return
        try:
            handler(self.steps, self.records, time.time())
            self.steps.read_to(self.partition.topic, self.end)
        except Exception as error:
            # Faust would restart the agent and go on. The session must fail instead.
            self.applied.set_exception(error)
        else:
            self.applied.set_result(None)


@dataclass(frozen=True)
class WorkerContext:
    """The settings, tables and callbacks that all of a worker's partition sessions use."""

    settings: WorkerSettings
    partitions: int
    tables: Mapping[str, ShardedTable]
    new_processor: Callable[[int, Tables], Processor]
    deliver: Callable[[InputBatch], Awaitable[None]]
    on_commit: Callable[[Commit, float], None]


class PartitionSession:
    """Serves one partition from its restore until it is stopped or fails."""

    def __init__(
        self, worker: WorkerContext, partition: int, suspect_until: Mapping[str, int] | None
    ) -> None:
        self._worker = worker
        self._partition = partition
        self._suspect_until = suspect_until
        self._topics = Topics(worker.settings.prefix)
        self._work = asyncio.Event()
        self._room = asyncio.Event()
        self._linger: asyncio.TimerHandle | None = None
        self._stopping = False
        self._writing = False
        self._read_up_to = 0.0
        self._ends: dict[str, int] = {}
        self._open_transaction: tuple[int, float] | None = None
        self.writer = Writer(worker.settings, partition)
        self.serving = False
        self.committed: dict[str, int] = {}
        self.restored_at = 0.0
        """When the restore last moved on. This and `served_at` are on the monotonic clock."""
        self.served_at = 0.0
        """When it last committed, or heard from the broker that there was nothing to do."""

    def lag(self) -> dict[str, int]:
        return {topic: max(0, end - self.committed[topic]) for topic, end in self._ends.items()}

    def held_back_at(self) -> int | None:
        """The offset of a producer's transaction that has stayed open: no later event can be read."""
        if self._open_transaction is None:
            return None
        offset, since = self._open_transaction
        return offset if time.monotonic() - since > OPEN_TRANSACTION_SECONDS else None

    def finish(self) -> bool:
        """Ask `run` to return after the commit in flight. False if there is none to wait for."""
        self._stopping = True
        self._work.set()
        return self.serving

    async def run(self) -> None:
        worker = self._worker
        partition = self._partition
        started = time.monotonic()
        await self.writer.fence()
        rows = await restore(worker.settings, partition, self._restore_moved)
        steps = Steps(
            partition, worker.partitions, rows, worker.new_processor, worker.settings, self._suspect_until
        )
        self.committed = dict(steps.offsets)
        for name, shard in steps.shards.items():
            worker.tables[name].shards[partition] = shard
        tasks = [
            asyncio.create_task(self._keep_committing(steps)),
            asyncio.create_task(self._read(steps, self._topics.outputs)),
            asyncio.create_task(self._read(steps, self._topics.evidence)),
        ]
        self.serving = True
        seconds = round(time.monotonic() - started, 3)
        logs.info("restored", partition=partition, runs=len(rows["runs"]), seconds=seconds)
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            self.serving = False
            for table in worker.tables.values():
                del table.shards[partition]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _restore_moved(self) -> None:
        self.restored_at = time.monotonic()

    async def _keep_committing(self, steps: Steps) -> None:
        """A decision waits for no timer: each transaction takes what was applied during the one before."""
        while not self._stopping:
            await self._work.wait()
            self._work.clear()
            if self._linger:
                self._linger.cancel()
                self._linger = None
            await self._commit(steps)

    async def _commit(self, steps: Steps) -> None:
        """Write what was applied since the last commit, as one transaction. Any error ends the session."""
        # 1. Gather the decisions, audit records, evidence, changed rows and input offsets.
        #    Reading goes on meanwhile, into the next commit.
        commit = steps.take_commit(time.time(), self._read_up_to)
        self._room.set()
        if commit is None:
            return

        # 2. Begin the transaction. Nothing is sent yet.
        self._writing = True
        started = time.monotonic()
        await self.writer.begin()

        # 3. Send the records. A failure here leaves some that no reader sees, which the next fence aborts.
        await self.writer.send(commit)

        # 4. Commit. A failure here may come after the broker has said yes: the restored offsets will tell.
        await self.writer.commit()
        self._writing = False

        # 5. Report. Lag, readiness and the metrics count only what is committed.
        self.committed = commit.offsets
        self.served_at = time.monotonic()
        self._worker.on_commit(commit, self.served_at - started)

    async def _read(self, steps: Steps, topic: str) -> None:
        partition = TopicPartition(topic, self._partition)
        async with reader(self._worker.settings, [partition], when_lost="none") as consumer:
            await self._seek(consumer, partition, steps)
            while True:
                records = (await consumer.getmany(timeout_ms=POLL_MS)).get(partition, [])
                end = await consumer.position(partition)
                if end != steps.offsets[topic]:
                    await self._apply(steps, partition, records, end)
                caught_up = self._note_progress(consumer, partition, records, end)
                # Also after an empty poll, so that idle runs are retired.
                self._ask_for_commit(steps)
                while steps.gathered_bytes >= GATHER_BYTES:
                    self._room.clear()
                    await self._room.wait()
                if caught_up and topic == self._topics.evidence:
                    await asyncio.sleep(evidence_pause(steps.profile_bytes))

    async def _apply(
        self, steps: Steps, partition: TopicPartition, records: list[ConsumerRecord], end: int
    ) -> None:
        size = EVIDENCE_PER_TURN if partition.topic == self._topics.evidence else RECORDS_PER_TURN
        for first in range(0, len(records) or 1, size):
            after = first + size
            reached = records[after].offset if after < len(records) else end
            applied = asyncio.get_running_loop().create_future()
            await self._worker.deliver(InputBatch(steps, partition, records[first:after], reached, applied))
            await applied

    def _ask_for_commit(self, steps: Steps) -> None:
        if steps.is_awaited or steps.gathered_bytes >= GATHER_BYTES:
            self._work.set()
        elif self._linger is None:
            self._linger = asyncio.get_running_loop().call_later(LINGER_SECONDS, self._work.set)

    async def _seek(self, consumer: AIOKafkaConsumer, partition: TopicPartition, steps: Steps) -> None:
        offset = steps.offsets[partition.topic]
        consumer.seek(partition, offset)
        consumer.pause(partition)
        first = (await consumer.beginning_offsets([partition]))[partition]
        if first > offset:
            logs.error("input_expired", topic=partition.topic, partition=self._partition, lost=first - offset)
            steps.skip_expired(partition.topic, first, time.time())
            consumer.seek(partition, first)
        consumer.resume(partition)

    def _note_progress(
        self, consumer: AIOKafkaConsumer, partition: TopicPartition, records: list[ConsumerRecord], end: int
    ) -> bool:
        """Returns whether the last fetch reached the end of the partition."""
        stable_end = consumer.last_stable_offset(partition)
        if stable_end is None:
            return False
        last = consumer.highwater(partition)
        self._ends[partition.topic] = last
        caught_up: bool = end >= stable_end
        if partition.topic == self._topics.outputs:
            if stable_end >= last:
                self._open_transaction = None
            elif not self._open_transaction or self._open_transaction[0] != stable_end:
                self._open_transaction = stable_end, time.monotonic()
            fetched_at = consumer.last_poll_timestamp(partition) / 1000
            if end >= last:
                self._read_up_to = fetched_at
            elif records:
                self._read_up_to = min(fetched_at, records[-1].timestamp / 1000)
            if not self._writing and self.committed[partition.topic] >= stable_end:
                fetch_age = time.time() - fetched_at
                self.served_at = max(self.served_at, time.monotonic() - fetch_age)
        return caught_up


_closing: set[asyncio.Task[None]] = set()


class PartitionSupervisor:
    """Runs one partition's sessions. Its task fails only for a cause that trying again cannot mend."""

    def __init__(self, worker: WorkerContext, partition: int, is_settled: Callable[[], bool]) -> None:
        self._worker = worker
        self._partition = partition
        self._is_settled = is_settled
        self._leaving = False
        self._progress_at = time.monotonic()
        self.failures = 0
        self.session = PartitionSession(worker, partition, None)
        self.task = asyncio.create_task(self._supervise())

    def stalled_for(self) -> float:
        """Seconds without progress. Restoring again and again, only to fail, is no progress."""
        self._note_progress()
        return time.monotonic() - self._progress_at

    def _note_progress(self) -> None:
        self._progress_at = max(self._progress_at, self.session.served_at)
        if not self.failures:
            self._progress_at = max(self._progress_at, self.session.restored_at)

    async def leave(self) -> None:
        self._leaving = True
        if self.session.finish():
            await asyncio.wait([self.task], timeout=FINISH_SECONDS)
        self.task.cancel()
        await asyncio.wait([self.task])

    async def _supervise(self) -> None:
        suspect_until: Mapping[str, int] | None = None
        while True:
            try:
                await self.session.run()
            except (PermissionError, TopicAuthorizationFailedError, TransactionalIdAuthorizationFailed):
                raise
            except (KafkaError, OSError, Unwritable) as error:
                if isinstance(error, Unwritable):
                    suspect_until = error.offsets
                if not self._leaving:
                    logs.warning("partition_failed", partition=self._partition, cause=repr(error))
            finally:
                # Not awaited: with the broker away it could take minutes, and the next fence ends it.
                closing = asyncio.create_task(self.session.writer.close())
                _closing.add(closing)
                closing.add_done_callback(_closed)
            if self._leaving:
                return
            self._note_progress()
            self.failures += 1
            await asyncio.sleep(RETRY_SECONDS)
            while not self._is_settled():
                await asyncio.sleep(RETRY_SECONDS)
            self.session = PartitionSession(self._worker, self._partition, suspect_until)


def _closed(task: asyncio.Task[None]) -> None:
    _closing.discard(task)
    if not task.cancelled():
        # A fenced producer fails again as it closes; the first failure was logged.
        task.exception()
