"""`background=True`: the queue of checks on outputs that have already been released."""

import asyncio
import logging
import os
import threading
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, wait
from contextlib import suppress
from contextvars import Context, copy_context
from dataclasses import dataclass
from typing import Any

from biasbreaker.drivers import ASYNC, SYNC, Driver, drive, shared_loop

Steps = Callable[[Driver], Coroutine[Any, Any, None]]

MOST_WAITING = 1_000
_WORKERS = 8

_log = logging.getLogger("biasbreaker")


@dataclass(frozen=True)
class _Queued:
    steps: Steps
    finish: Steps
    loop: asyncio.AbstractEventLoop | None
    context: Context


class BackgroundChecks:
    """A few threads take checks in turn. An async node's runs on its own loop, as its clients need."""

    def __init__(self) -> None:
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._process = os.getpid()
        self._changed = threading.Condition()
        self._waiting: deque[_Queued] = deque()
        self._running: list[_Queued] = []
        self._workers = 0

    @property
    def is_full(self) -> bool:
        return self._process == os.getpid() and len(self._waiting) >= MOST_WAITING

    def add(self, driver: Driver, steps: Steps, finish: Steps) -> None:
        """`finish` runs however `steps` ends."""
        if self._process != os.getpid():  # a forked child has the queue and not its threads
            self._start_afresh()
        with self._changed:
            self._waiting.append(_Queued(steps, finish, driver.loop, copy_context()))
            if self._workers >= _WORKERS:
                return
            self._workers += 1
        threading.Thread(target=self._work, name="biasbreaker-background", daemon=True).start()

    def drain(self) -> None:
        """Wait for every check, but those that need the event loop which this call is blocking."""
        blocked = None
        with suppress(RuntimeError):
            blocked = asyncio.get_running_loop()

        def is_done() -> bool:
            checks = [*self._running, *self._waiting]
            if blocked is None:
                return not checks
            is_stuck = len(self._running) == _WORKERS and all(one.loop is blocked for one in self._running)
            return is_stuck or all(one.loop is blocked for one in checks)

        with self._changed:
            self._changed.wait_for(lambda: self._process != os.getpid() or is_done())
            if self._process == os.getpid() and (self._running or self._waiting):
                _log.warning("background checks are left undone: close the guard with `async with`")

    def _work(self) -> None:
        while True:
            with self._changed:
                if not self._waiting:
                    self._workers -= 1
                    return
                check = self._waiting.popleft()
                self._running.append(check)
            try:
                check.context.run(self._run, check)
            except (Exception, CancelledError) as error:
                _log.warning("a background check was not finished: %s", type(error).__name__)
            finally:
                check.context.run(drive, check.finish(SYNC))
                with self._changed:
                    self._running = [one for one in self._running if one is not check]
                    self._changed.notify_all()

    @staticmethod
    def _run(check: _Queued) -> None:
        if check.loop is None:
            return drive(check.steps(SYNC))
        loop = check.loop if check.loop.is_running() else shared_loop()
        future = asyncio.run_coroutine_threadsafe(check.steps(ASYNC), loop)
        while not wait([future], 0.5).done:
            if loop is check.loop and not loop.is_running():
                future.cancel()
                break
        return future.result()
