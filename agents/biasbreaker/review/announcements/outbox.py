"""A bounded queue, and the thread that delivers it to one receiver."""

import asyncio
import inspect
import logging
import threading
from collections import deque
from collections.abc import Awaitable, Callable

from biasbreaker.review.announcements.values import Announcement

Receiver = Callable[[Announcement], object]

CAPACITY = 10_000
PAUSES = (0.5, 2.0, 8.0, 30.0)
"""Seconds before each further try."""
_LONGEST_PAUSE = 60.0

_log = logging.getLogger("biasbreaker")


class TryAgain(Exception):
    def __init__(self, cause: str, after: float = 0.0) -> None:
        super().__init__(cause)
        self.after = after


class Outbox:
    """Findings and circuits have their own queue and go first, so that many incidents cannot bury them."""

    def __init__(self, receiver: Receiver, name: str) -> None:
        self._receiver, self._name = receiver, name
        self._urgent: deque[Announcement] = deque()
        self._ordinary: deque[Announcement] = deque()
        self._changed = threading.Condition()
        self._closing, self._abandoned = False, threading.Event()
        self.lost = 0
        self._thread = threading.Thread(target=self._deliver_all, name=f"biasbreaker-{name}", daemon=True)
        self._thread.start()

    @property
    def waiting(self) -> int:
        return len(self._urgent) + len(self._ordinary)

    def put(self, announcement: Announcement) -> None:
        queue = self._urgent if announcement.run_id is None else self._ordinary
        with self._changed:
            if len(queue) < CAPACITY:
                queue.append(announcement)
                self._changed.notify()
            else:
                self._lose(f"{CAPACITY:,} are waiting already")

    def close(self, seconds: float) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        if threading.current_thread() is not self._thread:
            self._thread.join(seconds)
            if self._thread.is_alive():
                self._abandoned.set()
                _log.warning(
                    "closed with up to %d announcements not given to the %s", self.waiting + 1, self._name
                )

    def _deliver_all(self) -> None:
        while not self._abandoned.is_set():
            with self._changed:
                self._changed.wait_for(lambda: self.waiting or self._closing)
                if not self.waiting:
                    return
                announcement = (self._urgent or self._ordinary).popleft()
            self._deliver(announcement)

    def _deliver(self, announcement: Announcement) -> None:
        for pause in (*PAUSES, None):
            try:
                if inspect.isawaitable(result := self._receiver(announcement)):
                    asyncio.run(_awaited(result))
                return
            except TryAgain as error:
                if pause is None or self._abandoned.wait(min(max(pause, error.after), _LONGEST_PAUSE)):
                    self._lose(str(error))
                    return
            except BaseException as error:  # A hook that calls `sys.exit` must not end this thread.
                self._lose(repr(error))
                return

    def _lose(self, cause: str) -> None:
        self.lost += 1
        if self.lost.bit_count() == 1:  # The 1st, 2nd, 4th and so on.
            _log.warning("the %s missed an announcement (%d so far): %s", self._name, self.lost, cause)


async def _awaited(result: Awaitable[object]) -> None:
    await result
