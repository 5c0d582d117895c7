"""Lets a stream through while its check is still under way, as shadow mode and background checks do."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any

from biasbreaker.adapter import Driver, Unusable, drive
from biasbreaker.drivers import spawn
from biasbreaker.gateway.formats import WireFormat
from biasbreaker.gateway.formats.sse import Frames, read_events
from biasbreaker.gateway.http import HttpReply

_END = b""


class Relay:
    """Runs a check in a task or thread of its own, and hands the caller the upstream's bytes as they come.

    Only the closing event waits for the check. A caller who has that goes on to the run's next call, or ends
    the run, and either must come after this output is on record.
    """

    def __init__(self, wire: WireFormat, driver: Driver) -> None:
        self._wire = wire
        self._driver = driver
        self._queue: asyncio.Queue[Any] | SimpleQueue[Any] = asyncio.Queue() if driver.loop else SimpleQueue()
        """A reply, then any parts of its body, and then `_END`. An exception ends it too."""
        self._closing = b""
        self._task: asyncio.Task[None] | None = None
        self._has_begun = False
        self._has_ended = False
        self._is_closed = False

    async def reply(self, check: Coroutine[Any, Any, HttpReply]) -> HttpReply:
        """The stream that `check` passes on, as soon as it does, or else the reply that it returns."""
        if self._driver.loop:
            self._task = asyncio.create_task(self._run(check))
        else:
            spawn(partial(drive, self._run(check)))
        try:
            reply: HttpReply = await self._next()
        except BaseException:
            self._is_closed = True
            if self._task:
                self._task.cancel()
            raise
        return reply

    async def pass_on(self, reply: HttpReply) -> HttpReply:
        """For the check to call. It gets the reply back whole, once that has ended."""
        assert reply.arriving
        self._has_begun = True
        self._queue.put_nowait(HttpReply(reply.status, reply.headers, arriving=self))
        frames = Frames()
        chunks: list[bytes] = []
        try:
            while not chunks or chunks[-1]:
                if self._is_closed:
                    raise Unusable("the caller left in mid-stream")
                chunks.append(await reply.arriving.read())
                for frame in frames.feed(chunks[-1]):
                    if self._closing or self._is_last(frame):
                        self._closing += frame
                    else:
                        self._queue.put_nowait(frame)
        finally:
            await reply.arriving.close()
        return HttpReply(reply.status, reply.headers, b"".join(chunks))

    async def read(self) -> bytes:
        if self._has_ended:
            return _END
        part: bytes = await self._next()
        return part

    async def close(self) -> None:
        self._is_closed = True
        with suppress(Exception):
            while await self.read():
                pass

    async def _next(self) -> Any:
        item = await self._driver.call(self._queue.get)
        self._has_ended = item == _END or isinstance(item, BaseException)
        if isinstance(item, BaseException):
            raise item
        return item

    async def _run(self, check: Coroutine[Any, Any, HttpReply]) -> None:
        try:
            reply = await check
        except BaseException as error:
            return self._queue.put_nowait(error)
        if not self._has_begun:
            return self._queue.put_nowait(reply)
        if self._closing:
            self._queue.put_nowait(self._closing)
        return self._queue.put_nowait(_END)

    def _is_last(self, frame: bytes) -> bool:
        with suppress(ValueError, AttributeError):  # What cannot be read passes as it is.
            return any(map(self._wire.is_last, read_events(frame)))
        return False
