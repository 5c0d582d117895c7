"""Gets requests to the workers in order, and sends them again until they are answered."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from weakref import WeakValueDictionary

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord
from aiokafka.errors import KafkaError, KafkaTimeoutError, ProducerClosed, UnknownTopicOrPartitionError
from aiokafka.partitioner import murmur2
from pydantic import ValidationError

from biasbreaker_streams.client.clients import Clients
from biasbreaker_streams.engine import Losses, Request, Unanswered
from biasbreaker_topics.codec import decode_decision
from biasbreaker_topics.decisions import Code, Decision

CONNECT_SECONDS = 2.0
RETRY_SECONDS = 0.25

log = logging.getLogger("biasbreaker")

FIRST_RESEND_SECONDS = 2.0
TELL_SECONDS = 300.0
"""How long an outage may last before events that nobody waits for are dropped. Records are kept."""
TELL_BYTES = 64 << 20
"""How much of them is kept meanwhile."""
TOLD_AT_ONCE = 1_024
"""The others wait their turn, so that an outage does not have them all retrying."""
FLUSH_SECONDS = 15.0


def run_key(run_id: str) -> bytes:
    return run_id.encode(errors="replace")


def decision_in(record: ConsumerRecord) -> Decision | None:
    try:
        return decode_decision(record.value or b"")
    except ValidationError:
        log.warning("%s[%d] holds no decision at offset %d", record.topic, record.partition, record.offset)
        return None


class Link:
    """One producer on the outputs topic and one consumer on control, shared by every run.

    Once it is up, aiokafka itself reconnects and follows leaders, and the position on control holds.
    """

    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._opening: asyncio.Task[AIOKafkaProducer] | None = None
        self._listening: asyncio.Task[None] | None = None
        self._partitions = 0
        self._waiting: dict[bytes, dict[asyncio.Future[Decision], str]] = {}
        self._start_rejected: dict[bytes, Decision] = {}
        self.trouble: str | None = None
        """Why the last attempt to connect failed."""

    @property
    def is_up(self) -> bool:
        return self._listening is not None

    async def connect(self) -> AIOKafkaProducer:
        """All callers share one attempt. After a failure the next caller starts another."""
        if self._opening is None or (self._opening.done() and not self.is_up):
            self._opening = asyncio.create_task(self._open_patiently())
            self._opening.add_done_callback(lambda attempt: attempt.cancelled() or attempt.exception())
        if self._opening.done():
            return self._opening.result()
        return await asyncio.shield(self._opening)

    async def send(self, request: Request) -> None:
        """Return when the broker has every event. Raises `Unanswered` or a `KafkaError`."""
        producer = await self.connect()
        topic = self._clients.topics.outputs
        key = run_key(request.run_id)
        partition = request.partition
        if partition is None:
            partition = (murmur2(key) & 0x7FFFFFFF) % self._partitions
        elif not 0 <= partition < self._partitions:
            raise Unanswered(f"{topic} has no partition {partition}")
        headers = list(request.headers)
        try:
            receipts = [
                await producer.send(topic, event, key, partition, None, headers) for event in request.events
            ]
            await asyncio.gather(*receipts)
        except (AssertionError, UnknownTopicOrPartitionError):
            # aiokafka asserts that the partition exists.
            self.trouble = f"{topic} was deleted, or has lost its partition {partition}"
            self._drop()
            raise Unanswered(self.trouble) from None

    def _drop(self) -> None:
        """The next caller connects anew."""
        if self._listening:
            self._listening.cancel()
        self._listening = None

    @contextmanager
    def expecting(self, run_id: str, event_id: str) -> Iterator[asyncio.Future[Decision]]:
        key = run_key(run_id)
        decision: asyncio.Future[Decision] = asyncio.get_running_loop().create_future()
        waiting = self._waiting.setdefault(key, {})
        waiting[decision] = event_id
        try:
            yield decision
        finally:
            del waiting[decision]
            if not waiting:
                del self._waiting[key]
                self._start_rejected.pop(key, None)

    async def stop_listening(self) -> None:
        tasks = [task for task in (self._opening, self._listening) if task is not None]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _open_patiently(self) -> AIOKafkaProducer:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + CONNECT_SECONDS
        while True:
            try:
                return await self._open()
            except (KafkaError, OSError, Unanswered) as error:
                self.trouble = str(error) or repr(error)
            if loop.time() > deadline:
                raise Unanswered(self.trouble)
            await asyncio.sleep(RETRY_SECONDS)

    async def _open(self) -> AIOKafkaProducer:
        topics = self._clients.topics
        control = await self._clients.partitions(topics.control, topics.outputs)
        # The position on control is fixed before anything can be sent, so no decision is missed.
        consumer = await self._clients.follower(control)
        try:
            producer = await self._clients.producer()
        except BaseException:
            await self._clients.stop(consumer)
            raise
        self._partitions = len(control)
        self.trouble = None
        self._listening = asyncio.create_task(self._listen(consumer, producer))
        return producer

    async def _listen(self, consumer: AIOKafkaConsumer, producer: AIOKafkaProducer) -> None:
        try:
            while True:
                for records in (await consumer.getmany(timeout_ms=60_000)).values():
                    for record in records:
                        # Most decisions are other guards', and are never decoded.
                        if record.key in self._waiting:
                            self._deliver(record)
        except Exception as error:
            self._listening = None
            self.trouble = f"cannot read {self._clients.topics.control}: {error}"
            for waiting in self._waiting.values():
                for waiter in waiting:
                    if not waiter.done():
                        waiter.set_exception(Unanswered(self.trouble))
        finally:
            await asyncio.gather(self._clients.stop(consumer), self._clients.stop(producer))

    def _deliver(self, record: ConsumerRecord) -> None:
        if decision := decision_in(record):
            # A rejected `start` has no event id, and says more than the "unknown run" that follows it.
            if decision.event_id is None:
                self._start_rejected[record.key] = decision
            elif decision.code is Code.UNKNOWN_RUN and record.key in self._start_rejected:
                start = self._start_rejected[record.key]
                decision = decision.model_copy(update={"reason": start.reason, "code": start.code})
            for waiter, event_id in self._waiting[record.key].items():
                if event_id == decision.event_id and not waiter.done():
                    waiter.set_result(decision)


class Exchange:
    """Keeps each run's requests in order over the link, and repeats them until they are answered."""

    def __init__(self, clients: Clients) -> None:
        self._settings = clients.settings
        self._link = Link(clients)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._telling: dict[object, Request] = {}
        self._told_bytes = 0
        self._all_told = asyncio.Event()
        self._room = asyncio.Semaphore(TOLD_AT_ONCE)
        self._is_stalled = False
        self.losses = Losses()

    async def ask(self, request: Request, timeout: float) -> Decision:
        if request.event_id is None:
            raise ValueError("a request that is asked needs an event_id")
        written = asyncio.Event()
        with self._link.expecting(request.run_id, request.event_id) as decision:
            # It queues for the run's turn at once, so that requests keep their order while connecting.
            sending = asyncio.create_task(self._keep_sending(request, written, decision))
            try:
                async with asyncio.timeout(timeout):
                    await self._link.connect()
                    return await decision
            except TimeoutError:
                raise Unanswered(f"no decision in {timeout:g} s: {self._blame(written.is_set())}") from None
            finally:
                sending.cancel()
                if not decision.cancel() and not decision.cancelled():
                    decision.exception()  # Seen, so that asyncio does not log it.

    async def tell(self, request: Request) -> None:
        size = sum(map(len, request.events))
        if self._told_bytes + size > TELL_BYTES:
            self.losses.add(f"{TELL_BYTES >> 20} MiB of events already wait for Kafka", request)
            return
        ticket = object()
        self._telling[ticket] = request
        self._told_bytes += size
        try:
            async with asyncio.timeout(None if request.is_record else TELL_SECONDS):
                await self._write(request, patient=True)
        except TimeoutError:
            self.losses.add(self._blame(written=False), request)
        except Unanswered as error:
            self.losses.add(str(error), request)
        finally:
            del self._telling[ticket]
            self._told_bytes -= size
            if not self._telling:
                self._all_told.set()

    def check_queue(self) -> None:
        """May be called on any thread."""
        self.losses.report()
        if self._told_bytes >= TELL_BYTES // 2:
            raise Unanswered(f"{TELL_BYTES >> 21} MiB of events wait: {self._blame(written=False)}")

    async def flush(self) -> None:
        """Wait a while for what was told, then stop."""
        if self._telling:
            self._all_told.clear()
            hopeless = self._link.trouble is not None
            try:
                await asyncio.wait_for(self._all_told.wait(), CONNECT_SECONDS if hopeless else FLUSH_SECONDS)
            except TimeoutError:
                if unsent := self._telling.values():
                    self.losses.add(f"closed first: {self._blame(written=False)}", *unsent)
        await self._link.stop_listening()

    async def _keep_sending(
        self, request: Request, written: asyncio.Event, decision: asyncio.Future[Decision]
    ) -> None:
        # The pause doubles, so that workers who are behind are not buried in repeats.
        pause = FIRST_RESEND_SECONDS
        try:
            while True:
                await self._write(request, patient=False)
                written.set()
                await asyncio.sleep(pause)
                pause *= 2
        except Exception as error:
            if not decision.done():
                decision.set_exception(error)

    async def _write(self, request: Request, *, patient: bool) -> None:
        """Write the whole request, after all that its run sent before. If `patient`, wait out an outage."""
        turn = self._turns.setdefault(request.run_id, asyncio.Lock())
        async with turn, self._room if patient else nullcontext():
            while True:
                try:
                    await self._link.send(request)
                    self._is_stalled = False
                    return
                except Unanswered:
                    if self._link.is_up or not patient:
                        raise
                except KafkaError as error:
                    if not (error.retriable or isinstance(error, KafkaTimeoutError | ProducerClosed)):
                        raise Unanswered(f"Kafka refused the event: {error}") from None
                if request.is_record and not self._is_stalled:
                    self._is_stalled = True
                    log.warning("records are kept in memory until they can be sent: %s", self._blame(False))
                await asyncio.sleep(RETRY_SECONDS)

    def _blame(self, written: bool) -> str:
        broker = self._settings.broker
        prefix = self._settings.prefix
        if written:
            return (
                f"Kafka took the event; is `biasbreaker worker --broker {broker} --prefix {prefix}` running?"
                " If so, its /ready says what holds it up."
            )
        return self._link.trouble or f"Kafka at {broker} does not answer"
