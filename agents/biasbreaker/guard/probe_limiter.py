"""Decides when a probe may start, across all of a guard's threads and event loops. Real calls never wait.

A rate limit pauses all probes and halves their number, which then grows again by one for each round that
succeeds, as TCP's window does. While it is narrowed, real calls count against it, so probes give way.
"""

import asyncio
import math
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from weakref import WeakSet

from biasbreaker.drivers import Driver
from biasbreaker.guard.rate_limits import retry_after

Turn = object
"""A probe's place among those that are running."""

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 8.0
_NARROWED_FOR = 60.0
_LOOK_AGAIN = 0.5


class ProbeLimiter:
    def __init__(self, most: int | None, timeout: float) -> None:
        self._most, self._timeout = most or math.inf, timeout
        self._lock = threading.Lock()
        self._queue: deque[Future[None]] = deque()
        self._running: dict[Turn, float] = {}
        """When each probe started. One that hangs gives up its place after the timeout."""
        self._loops: WeakSet[asyncio.AbstractEventLoop] = WeakSet()
        self._real_calls, self._refusals = 0, 0
        self._window, self._narrowed_at, self._paused_until = math.inf, -math.inf, -math.inf

    @property
    def is_narrowed(self) -> bool:
        return time.monotonic() < max(self._narrowed_at + _NARROWED_FOR, self._paused_until)

    def is_blocked_by_caller(self) -> bool:
        """Whether a sync call here stalls an event loop whose probes it would wait for in vain."""
        return (loop := asyncio._get_running_loop()) is not None and loop in self._loops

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

    async def enter(self, driver: Driver, is_wanted: Callable[[], bool]) -> Turn | None:
        """Wait in line. Returns the turn to `leave` with, or None once the probe is no longer wanted."""
        if loop := driver.loop:
            self._loops.add(loop)
        if self._most == math.inf and not (self._queue or self.is_narrowed):
            with self._lock:
                self._running[at_once := object()] = time.monotonic()
            return at_once
        turn = Future[None]()
        try:
            with self._lock:
                self._queue.append(turn)
                self._admit()
            while not turn.done() and is_wanted():
                pause = self._paused_until - time.monotonic()
                await driver.wait(turn, min(pause, _LOOK_AGAIN) if pause > 0 else _LOOK_AGAIN)
                with self._lock:
                    self._admit()
        except BaseException:
            self.leave(turn)
            raise
        if is_wanted():
            return turn
        self.leave(turn)
        return None

    def leave(self, turn: Turn, *, succeeded: bool = False) -> None:
        with self._lock:
            if isinstance(turn, Future):
                turn.cancel()
            self._running.pop(turn, None)
            if succeeded:
                self._window, self._refusals = self._window + 1 / self._window, 0
            self._admit()

    def back_off(self, error: BaseException, began: float) -> float | None:
        """If a call that `began` then met a rate limit, slow all probes, and say when it may try again."""
        if (asked := retry_after(error)) is None:
            return None
        with self._lock:
            now = time.monotonic()
            if began > self._narrowed_at:  # calls that were under way together count as one refusal
                window = self._window if self.is_narrowed else math.inf
                self._window = max(1.0, min(window, len(self._running) + self._real_calls) / 2)
                self._narrowed_at, self._refusals = now, min(self._refusals + 1, 16)
            pause = asked or min(_LONGEST_PAUSE, _FIRST_PAUSE * 2**self._refusals) * random.uniform(0.5, 1)
            if pause < self._timeout:  # no probe could wait longer, and the limit may be one caller's alone
                self._paused_until = max(self._paused_until, now + pause)
            return now + pause

    def _admit(self) -> None:
        if not self._queue or (now := time.monotonic()) < self._paused_until:
            return
        while self._running and self._running[oldest := next(iter(self._running))] < now - self._timeout:
            del self._running[oldest]
        room = min(self._most, max(1, self._window - self._real_calls) if self.is_narrowed else math.inf)
        while self._queue and len(self._running) + 1 <= room:
            if (turn := self._queue.popleft()).set_running_or_notify_cancel():
                self._running[turn] = now
                turn.set_result(None)
