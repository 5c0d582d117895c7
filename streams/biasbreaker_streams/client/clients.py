"""aiokafka's clients, and the thread whose event loop they live on, which sync and async callers share."""

import asyncio
import logging
import threading
from collections.abc import Coroutine
from concurrent.futures import CancelledError, Future
from contextvars import Context
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError

from biasbreaker_streams.batches import read_every_batch
from biasbreaker_streams.connection import REQUEST_TIMEOUT_MS, admin_client, connection_options
from biasbreaker_streams.engine import TopicUnseen, Unanswered
from biasbreaker_streams.provision import partition_counts
from biasbreaker_topics.names import Topics
from biasbreaker_topics.settings import Settings

T = TypeVar("T")

THREAD_NAME = "biasbreaker-kafka"
CHATTY_LOGGERS = ("", ".conn", ".cluster", ".consumer.fetcher", ".producer.sender")

STOP_SECONDS = 0.5


class Closed(Unanswered):
    def __init__(self) -> None:
        super().__init__("the engine was closed")


class Background:
    """An event loop on a thread of its own.

    The loop and its work get empty contexts, or they would keep a caller's context, and so its run, alive.
    """

    def __init__(self) -> None:
        self._loop = Context().run(asyncio.new_event_loop)
        self._lock = threading.RLock()  # A finaliser may submit in the middle of a submit.
        self._stopped = False
        self._thread = threading.Thread(target=self._serve, name=THREAD_NAME, daemon=True)
        self._thread.start()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """Work starts in the order of these calls."""
        with self._lock:
            if self._stopped:
                work.close()
                raise Closed
            return Context().run(asyncio.run_coroutine_threadsafe, work, self._loop)

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        future = self.submit(work)
        try:
            return future.result()
        except CancelledError:
            raise Closed from None
        except (KafkaError, OSError, AssertionError) as error:
            raise Unanswered(str(error) or repr(error)) from None
        finally:
            future.cancel()  # After Ctrl-C.

    async def run_async(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            return await asyncio.wrap_future(self.submit(work))
        except asyncio.CancelledError:
            caller = asyncio.current_task()
            if caller is None or caller.cancelling():
                raise
            raise Closed from None

    def stop_after(self, last_work: Coroutine[Any, Any, None]) -> None:
        """Waits for nothing, so that a finaliser may call it on any thread."""
        with self._lock:
            last = self.submit(last_work)
            self._stopped = True
        last.add_done_callback(lambda _: self._loop.call_soon_threadsafe(self._loop.stop))

    def join(self) -> None:
        self._thread.join()

    def _serve(self) -> None:
        self._loop.run_forever()
        # aiokafka's tasks may swallow a cancellation and wait for something else.
        while tasks := asyncio.all_tasks(self._loop):
            for task in tasks:
                task.cancel()
            self._loop.run_until_complete(asyncio.wait(tasks, timeout=0.1))
            for task in tasks:
                if task.done() and not task.cancelled():
                    task.exception()  # Seen, so that asyncio does not log it.
        self._loop.run_until_complete(self._loop.shutdown_asyncgens())
        self._loop.close()


def _is_wanted(record: logging.LogRecord) -> bool:
    """In an outage aiokafka logs errors ten times a second, and `Unanswered` already names the cause."""
    return record.threadName != THREAD_NAME or logging.getLogger(record.name).isEnabledFor(logging.DEBUG)


for _name in CHATTY_LOGGERS:
    logging.getLogger(f"aiokafka{_name}").addFilter(_is_wanted)


class Clients:
    """Opens aiokafka's clients, only on topics that exist, and sees that each is stopped."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.topics = Topics(settings.prefix)
        self._options = {
            **connection_options(settings),
            "client_id": "biasbreaker",
            "request_timeout_ms": REQUEST_TIMEOUT_MS,
        }
        self._open: set[AIOKafkaConsumer | AIOKafkaProducer] = set()

    async def partitions(self, topic: str, *also_needed: str) -> list[TopicPartition]:
        """The partitions of `topic`. Raises `TopicUnseen` if it, or one of `also_needed`, is missing.

        Call this before any client names those topics, or a broker may create them.
        """
        async with admin_client(self.settings) as admin:
            counts = await partition_counts(admin)
        for name in (topic, *also_needed):
            if name not in counts:
                raise TopicUnseen(
                    f"Kafka at {self.settings.broker} has no topic {name} that this user may see: "
                    f"`biasbreaker worker --prefix {self.settings.prefix}` creates it"
                )
        return [TopicPartition(topic, number) for number in range(counts[topic])]

    async def producer(self) -> AIOKafkaProducer:
        # Not idempotent: workers drop repeats themselves, and aiokafka keeps the order without it.
        producer = AIOKafkaProducer(
            **self._options,
            acks="all",
            max_batch_size=256 << 10,
            max_request_size=self.settings.max_record_bytes,
        )
        await self._start(producer)
        return producer

    async def consumer(self, **options: Any) -> AIOKafkaConsumer:
        read_every_batch(self.settings.prefix)
        consumer = AIOKafkaConsumer(**self._options, enable_auto_commit=False, **options)
        await self._start(consumer)
        return consumer

    async def follower(self, partitions: list[TopicPartition]) -> AIOKafkaConsumer:
        """A consumer that will see whatever is committed after this returns."""
        consumer = await self.consumer(isolation_level="read_committed", auto_offset_reset="latest")
        try:
            ends = await consumer.end_offsets(partitions)
        except BaseException:
            await self.stop(consumer)
            raise
        consumer.assign(partitions)
        for partition, end in ends.items():
            consumer.seek(partition, end)
        return consumer

    async def stop(self, client: AIOKafkaConsumer | AIOKafkaProducer) -> None:
        self._open.discard(client)
        stopping = asyncio.ensure_future(client.stop())
        await asyncio.wait([stopping], timeout=STOP_SECONDS)
        if not stopping.done() or stopping.cancelled() or stopping.exception():
            # With the broker down, `stop` waits or gives up before it has closed the sockets.
            if isinstance(client, AIOKafkaProducer):
                await client.client.close()
            else:
                await client._client.close()

    async def close(self) -> None:
        await asyncio.gather(*map(self.stop, list(self._open)))

    async def _start(self, client: AIOKafkaConsumer | AIOKafkaProducer) -> None:
        self._open.add(client)
        try:
            await client.start()
        except BaseException:
            await self.stop(client)
            raise
