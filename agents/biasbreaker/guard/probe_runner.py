"""Runs the calls that the guard makes on its own account: in threads or tasks, a few at once, in time."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from biasbreaker import drivers
from biasbreaker.drivers import Driver, drive
from biasbreaker.errors import Failed
from biasbreaker.guard.probe_limiter import ProbeLimiter

Job = Callable[[], Awaitable[Any]]
"""It is called again after a rate limit, so it must not use up its input."""

MOST_HUNG = 64
"""Python cannot stop a thread. With this many left behind in one node, no more are started for it."""


class ProbeRunner:
    """Starts jobs for all the runs of one guard."""

    def __init__(self, concurrency: int, call_timeout: float, max_in_flight: int | None = None) -> None:
        # A concurrency of 1 is for nodes that are not safe to call from another thread.
        self._workers = min(concurrency, max_in_flight or concurrency) * (concurrency > 1)
        self._call_timeout = call_timeout
        self.limiter = ProbeLimiter(max_in_flight, call_timeout)
        self._left_behind: dict[str, dict[int, set[object]]] = {}

    def start(self, driver: Driver, jobs: Sequence[Job], name: str, calls_each: int = 1) -> "Jobs":
        """`name` is what the jobs call, such as a node. Each has `calls_each` times `call_timeout`.

        After a rate limit they start only when their results are asked for, so the real call goes first.
        """
        left = self._left_behind.setdefault(name, {})
        for key in [key for key, busy in list(left.items()) if not busy]:
            left.pop(key, None)
        limiter = self.limiter
        if not driver.loop and limiter.is_blocked_by_caller():
            limiter = ProbeLimiter(None, self._call_timeout)
        started = Jobs(driver, jobs, self._workers, self._call_timeout * calls_each, limiter, left)
        if (hung := sum(map(len, list(left.values())))) >= MOST_HUNG:
            started.refuse(f"{hung} earlier calls have not returned")
        elif self._workers and not self.limiter.is_narrowed:
            started.begin()
        return started


class Jobs:
    """Jobs under way. One that raises, or outlasts the timeout, yields a `Failed`. Time in line is free."""

    def __init__(
        self,
        driver: Driver,
        jobs: Sequence[Job],
        workers: int,
        timeout: float,
        limiter: ProbeLimiter,
        left_behind: dict[int, set[object]],
    ) -> None:
        self._driver, self._workers, self._timeout = driver, workers, timeout
        self._limiter, self._left_behind = limiter, left_behind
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
        self._has_begun, token = True, drivers.BUSY.set(self._busy)
        for _ in range(min(self._workers or 1, len(self._waiting))):
            if self._driver.loop:
                self._tasks.append(asyncio.create_task(self._work()))
            else:
                drivers.spawn(partial(drive, self._work()))
        drivers.BUSY.reset(token)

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
        result, give_up_at = self._results[at], math.inf
        while turn := await self._limiter.enter(self._driver, lambda: not self._is_cancelled):
            began = self._began[at] = time.monotonic()
            give_up_at, succeeded = min(give_up_at, began + self._timeout), False
            try:
                result, succeeded = await job(), True
                return result
            except BaseException as error:
                if isinstance(error, KeyboardInterrupt | GeneratorExit):
                    raise
                result, retry_at = Failed.of(error), self._limiter.back_off(error, began)
                if retry_at is None or retry_at > give_up_at:
                    return result
            finally:
                del self._began[at]
                self._limiter.leave(turn, succeeded=succeeded)
        return result
