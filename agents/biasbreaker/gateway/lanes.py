"""Event loops for large requests. Reading a request takes CPU time, in which its loop serves nobody else."""

import asyncio
import threading
from bisect import bisect
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

LARGE = 2**15
_SIZES = (LARGE, 2**19)
"""In bytes, where each further lane begins. A request waits only behind others of about its size."""


async def on_loop(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    """Await `work`, which runs on `loop`, from any event loop."""
    if loop is asyncio.get_running_loop():
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


class Lanes:
    """The running loop for small requests, and a thread for each larger size once one comes."""

    def __init__(self) -> None:
        self.home = asyncio.get_running_loop()
        self._loops = {0: self.home}

    def for_size(self, size: int) -> asyncio.AbstractEventLoop:
        lane = bisect(_SIZES, size)
        if lane not in self._loops:
            self._loops[lane] = asyncio.new_event_loop()
            threading.Thread(
                target=_serve, args=(self._loops[lane],), name="biasbreaker-lane", daemon=True
            ).start()
        return self._loops[lane]

    def close(self) -> None:
        for loop in self._loops.values():
            if loop is not self.home:
                loop.call_soon_threadsafe(loop.stop)


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    loop.run_forever()
    loop.close()
