"""Runs the calls that the guard makes on its own account: in threads or tasks, a few at once, in time."""

import asyncio
import math
import random
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import lru_cache, partial
from queue import Empty, SimpleQueue
from typing import Any
from weakref import WeakSet

from biasbreaker.drivers import BUSY, Driver, drive, spawn
from biasbreaker.errors import Failed
from biasbreaker.notes import CALLER

Job = Callable[[], Awaitable[Any]]
"""It is called again after a rate limit, so it must not use up its input."""

CALL_TIMEOUT = 120.0
MOST_HUNG = 64
"""Python cannot stop a thread. With this many left behind in one node, no more are started for it."""

_MOST_CALLERS = 4_096
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 8.0
_NARROWED_FOR = 60.0
_POLL_SECONDS = 0.5

_RATE_LIMIT_STATUSES = (429, 529)
_RATE_LIMIT_NAMES = ("RateLimit", "Overloaded", "Throttling", "TooManyRequests", "ResourceExhausted")
_MOST_CAUSES = 8


class ProbeRunner:
    """Starts jobs for all the runs of one guard."""

    def __init__(self, concurrency: int, call_timeout: float, max_in_flight: int | None = None) -> None:
        self._workers = min(concurrency, max_in_flight or concurrency)
        if concurrency == 1:  # for nodes that are not safe to call from another thread
            self._workers = 0
        self._call_timeout = call_timeout
        self._shared = ProbeLimiter(max_in_flight, call_timeout)
        self._has_cap = max_in_flight is not None
        self._limiter_of = lru_cache(_MOST_CALLERS)(lambda key: ProbeLimiter(None, call_timeout))
        self._left_behind: dict[str, dict[int, set[object]]] = {}

    @property
    def limiter(self) -> "ProbeLimiter":
        """The one that follows the rate limits of the current caller."""
        if caller := CALLER.get():
            return self._limiter_of(caller.key)
        return self._shared

    def start(self, driver: Driver, jobs: Sequence[Job], name: str, calls_each: int = 1) -> "Jobs":
        """`name` is what the jobs call, such as a node. Each has `calls_each` times `call_timeout`.

        After a rate limit they start only when their results are asked for, so the real call goes first.
        """
        left = self._left_behind.setdefault(name, {})
        for key in [key for key, busy in list(left.items()) if not busy]:
            left.pop(key, None)
        limiters = [self.limiter]
        timeout = self._call_timeout
        if caller := CALLER.get():
            if self._has_cap:
                limiters.append(self._shared)
            if timeout == CALL_TIMEOUT:
                timeout = caller.timeout
        if not driver.loop and any(limiter.is_blocked_by_caller() for limiter in limiters):
            limiters = [ProbeLimiter(None, self._call_timeout)]
        started = Jobs(driver, jobs, self._workers, timeout * calls_each, limiters, left)
        hung = sum(map(len, list(left.values())))
        if hung >= MOST_HUNG:
            started.refuse(f"{hung} earlier calls have not returned")
        elif self._workers and not self.limiter.is_narrowed:
            started.begin()
        return started

    async def run(self, driver: Driver, jobs: Sequence[Job], name: str, calls_each: int = 1) -> list[Any]:
        """`start` the jobs, and wait for each one's result or `Failed`."""
        return await self.start(driver, jobs, name, calls_each).results()


class Jobs:
    """Jobs under way. One that raises, or outlasts the timeout, yields a `Failed`. Time in line is free."""

    def __init__(
        self,
        driver: Driver,
        jobs: Sequence[Job],
        workers: int,
        timeout: float,
        limiters: Sequence["ProbeLimiter"],
        left_behind: dict[int, set[object]],
    ) -> None:
        self._driver = driver
        self._workers = workers
        self._timeout = timeout
        self._limiters = limiters
        """A job needs a turn from each. Rate limits go to the first."""
        self._left_behind = left_behind
        self._waiting = deque(enumerate(jobs))
        self._results: list[Any] = [Failed(f"no answer in {timeout:g} s")] * len(jobs)
        self._unfinished = set(range(len(jobs)))
        self._began: dict[int, float] = {}
        """When each job that is running now began."""
        self._worker_ends: SimpleQueue[None] = SimpleQueue()
        self._tasks: list[asyncio.Task[None]] = []
        self._busy: set[object] = set()
        self._has_begun = self._is_cancelled = False

    def begin(self) -> None:
        self._has_begun = True
        token = BUSY.set(self._busy)
        for _ in range(min(self._workers or 1, len(self._waiting))):
            if self._driver.loop:
                self._tasks.append(asyncio.create_task(self._work()))
            else:
                spawn(partial(drive, self._work()))
        BUSY.reset(token)

    def refuse(self, cause: str) -> None:
        self._results = [Failed(cause)] * len(self._results)
        self._waiting.clear()
        self._unfinished.clear()

    async def results(self) -> list[Any]:
        try:
            if not (self._workers or self._driver.loop):
                await self._work()
            elif not self._has_begun:
                self.begin()
            while self._unfinished and not self._is_cancelled and (left := self._time_left()) > 0:
                await self._wait(left)
        finally:
            self.cancel()
        return [*self._results]

    def cancel(self) -> None:
        self._is_cancelled = True
        self._waiting.clear()
        for task in self._tasks:
            task.cancel()
        if self._unfinished and self._busy:
            self._left_behind[id(self._busy)] = self._busy

    def _time_left(self) -> float:
        """Until the oldest running job has had its time."""
        now = time.monotonic()
        return min(list(self._began.values()), default=now) + self._timeout - now

    async def _wait(self, seconds: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)
            self._is_cancelled |= all(task.done() for task in self._tasks)  # as when their loop shuts down
            return
        with suppress(Empty):
            self._worker_ends.get(timeout=seconds)

    async def _work(self) -> None:
        with suppress(IndexError):
            while True:
                at, job = self._waiting.popleft()
                self._results[at] = await self._attempts(at, job)
                self._unfinished.discard(at)
        self._worker_ends.put(None)

    async def _attempts(self, at: int, job: Job) -> Any:
        result = self._results[at]
        give_up_at = math.inf
        own = self._limiters[0]
        while True:
            turns = {}
            try:
                for limiter in self._limiters:
                    if not (turn := await limiter.enter(self._driver, lambda: not self._is_cancelled)):
                        return result
                    turns[limiter] = turn
                began = self._began[at] = time.monotonic()
                give_up_at = min(give_up_at, began + own.timeout)
                try:
                    result = await job()
                    own.widen()
                    return result
                except BaseException as error:
                    if isinstance(error, KeyboardInterrupt | GeneratorExit):
                        raise
                    result = Failed.of(error)
                    retry_at = own.back_off(error, began)
                    if retry_at is None or retry_at > give_up_at:
                        return result
            finally:
                self._began.pop(at, None)
                for limiter, turn in turns.items():
                    limiter.leave(turn)


class ProbeLimiter:
    """Decides when a probe may start, across all of a guard's threads and event loops. Real calls never wait.

    A rate limit pauses all probes and halves their number, which then grows again by one for each round that
    succeeds, as TCP's window does. While it is narrowed, real calls count against it, so probes give way.
    A *turn* is a probe's place among those that are running.
    """

    def __init__(self, most: int | None, timeout: float) -> None:
        self._most = most or math.inf
        self.timeout = timeout
        self._lock = threading.Lock()
        self._queue: deque[Future[None]] = deque()
        self._running: dict[object, float] = {}
        """When each probe started. One that hangs gives up its place after the timeout."""
        self._loops: WeakSet[asyncio.AbstractEventLoop] = WeakSet()
        self._real_calls = 0
        self._refusals = 0
        self._window = math.inf
        self._narrowed_at = -math.inf
        self._paused_until = -math.inf

    @property
    def is_narrowed(self) -> bool:
        return time.monotonic() < max(self._narrowed_at + _NARROWED_FOR, self._paused_until)

    def is_blocked_by_caller(self) -> bool:
        """Whether a sync call here stalls an event loop whose probes it would wait for in vain."""
        loop = asyncio._get_running_loop()
        return loop is not None and loop in self._loops

    @contextmanager
    def real_call(self) -> Iterator[None]:
        with self._lock:
            self._real_calls += 1
        began = time.monotonic()
        try:
            yield
        except Exception as error:
            self.back_off(error, began)
            raise
        finally:
            with self._lock:
                self._real_calls -= 1
                self._admit()

    async def enter(self, driver: Driver, is_wanted: Callable[[], bool]) -> object | None:
        """Wait in line. Returns the turn to `leave` with, or None once the probe is no longer wanted."""
        if loop := driver.loop:
            self._loops.add(loop)
        if self._most == math.inf and not (self._queue or self.is_narrowed):
            at_once = object()
            with self._lock:
                self._running[at_once] = time.monotonic()
            return at_once
        turn = Future[None]()
        try:
            with self._lock:
                self._queue.append(turn)
                self._admit()
            while not turn.done() and is_wanted():
                pause = self._paused_until - time.monotonic()
                await driver.wait(turn, min(pause, _POLL_SECONDS) if pause > 0 else _POLL_SECONDS)
                with self._lock:
                    self._admit()
        except BaseException:
            self.leave(turn)
            raise
        if is_wanted():
            return turn
        self.leave(turn)
        return None

    def widen(self) -> None:
        """A probe has succeeded."""
        with self._lock:
            self._window = self._window + 1 / self._window
            self._refusals = 0

    def leave(self, turn: object) -> None:
        with self._lock:
            if isinstance(turn, Future):
                turn.cancel()
            self._running.pop(turn, None)
            self._admit()

    def back_off(self, error: BaseException, began: float) -> float | None:
        """If a call that `began` then met a rate limit, slow all probes, and say when it may try again."""
        asked = retry_after(error)
        if asked is None:
            return None
        with self._lock:
            now = time.monotonic()
            if began > self._narrowed_at:  # calls that were under way together count as one refusal
                window = self._window if self.is_narrowed else math.inf
                self._window = max(1.0, min(window, len(self._running) + self._real_calls) / 2)
                self._narrowed_at = now
                self._refusals = min(self._refusals + 1, 16)
            pause = asked or min(_LONGEST_PAUSE, _FIRST_PAUSE * 2**self._refusals) * random.uniform(0.5, 1)
            if pause < self.timeout:  # no probe could wait longer, and the limit may be one caller's alone
                self._paused_until = max(self._paused_until, now + pause)
            return now + pause

    def _admit(self) -> None:
        if not self._queue:
            return
        now = time.monotonic()
        if now < self._paused_until:
            return
        while self._running:
            oldest = next(iter(self._running))
            if self._running[oldest] >= now - self.timeout:
                break
            del self._running[oldest]
        room = self._most
        if self.is_narrowed:
            room = min(room, max(1, self._window - self._real_calls))
        while self._queue and len(self._running) + 1 <= room:
            turn = self._queue.popleft()
            if turn.set_running_or_notify_cancel():
                self._running[turn] = now
                turn.set_result(None)


def retry_after(error: BaseException) -> float | None:
    """The seconds that a rate limit asks for, 0 if it names none, or None for any other error.

    Frameworks wrap their clients' errors, so an error's causes count too.
    """
    found: Any = error
    for _ in range(_MOST_CAUSES):
        if found is None or getattr(found, "code", None) == "insufficient_quota":  # waiting buys no credit
            break
        holders = (found, getattr(found, "response", None))
        statuses = (getattr(one, name, None) for one in holders for name in ("status_code", "status", "code"))
        has_status = any(status in _RATE_LIMIT_STATUSES for status in statuses)
        if has_status or any(name in type(found).__name__ for name in _RATE_LIMIT_NAMES):
            return max(_seconds_asked(getattr(holder, "headers", None)) for holder in holders)
        found = found.exceptions[0] if isinstance(found, BaseExceptionGroup) else found.__cause__
    return None


def _seconds_asked(headers: Any) -> float:
    if not hasattr(headers, "items"):
        return 0.0
    given = {str(name).lower(): value for name, value in headers.items()}
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, TypeError, ValueError):
            seconds = float(given[name]) * unit
            if 0 <= seconds < math.inf:
                return seconds
    with suppress(KeyError, TypeError, ValueError):
        return max(0.0, parsedate_to_datetime(given["retry-after"]).timestamp() - time.time())
    return 0.0
