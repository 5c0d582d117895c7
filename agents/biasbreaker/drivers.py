"""Sync and async, written once.

Code that waits is written as coroutines that await only their `Driver`. `SYNC` runs them by blocking,
under `drive`, and `ASYNC` on the caller's event loop. Blocking work runs on this module's threads.
Unlike an executor's they are daemons, so a hung call cannot block the exit.
"""

import asyncio
import inspect
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context, ContextVar, copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, Protocol, TypeVar

from biasbreaker_streams.engine import Engine, Request
from biasbreaker_topics.decisions import Decision

T = TypeVar("T")

_MOST_IDLE = 64
_Inbox = SimpleQueue[Callable[[], object]]

BUSY: ContextVar[set[object] | None] = ContextVar("biasbreaker_busy", default=None)
"""Holds a token for each thread that was started in this context and is still at work."""

_idle: list[_Inbox] = []
_loops: dict[int, asyncio.AbstractEventLoop] = {}


def is_async(function: object) -> bool:
    """Whether `function`, or its `__call__`, was defined with `async def`."""
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def drive(steps: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine under the sync driver, which never suspends."""
    try:
        steps.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise RuntimeError("a sync guarded call awaited something: use check_async")


def settled(result: Any, loop: asyncio.AbstractEventLoop | None = None) -> Any:
    """Block until `result`, if it is awaitable, has run on `loop`."""
    if not inspect.isawaitable(result):
        return result

    async def wait() -> Any:
        return await result

    return asyncio.run_coroutine_threadsafe(wait(), loop or shared_loop()).result()


class Driver(Protocol):
    """How to wait: `SYNC` blocks the thread, and `ASYNC` yields to the caller's event loop."""

    @property
    def loop(self) -> asyncio.AbstractEventLoop | None:
        """The caller's own event loop, if it has one."""

    async def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call a function, sync or async."""

    async def ask(self, engine: Engine, request: Request, timeout: float) -> Decision: ...

    async def tell(self, engine: Engine, request: Request) -> None: ...

    async def wait(self, future: Future[None], seconds: float) -> None:
        """Until any thread has completed `future`, or the time is up."""


class _Sync:
    loop = None

    async def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return settled(function(*args, **kwargs))

    async def ask(self, engine: Engine, request: Request, timeout: float) -> Decision:
        return engine.ask(request, timeout)

    async def tell(self, engine: Engine, request: Request) -> None:
        engine.tell(request)

    async def wait(self, future: Future[None], seconds: float) -> None:
        with suppress(TimeoutError):
            future.result(seconds)


class _Async:
    @property
    def loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.get_running_loop()

    async def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if is_async(function):
            return await function(*args, **kwargs)
        return await call_async(partial(function, *args, **kwargs))

    async def ask(self, engine: Engine, request: Request, timeout: float) -> Decision:
        return await engine.ask_async(request, timeout)

    async def tell(self, engine: Engine, request: Request) -> None:
        await engine.tell_async(request)

    async def wait(self, future: Future[None], seconds: float) -> None:
        await asyncio.wait([asyncio.wrap_future(future)], timeout=seconds)


SYNC: Driver = _Sync()
ASYNC: Driver = _Async()


def spawn(work: Callable[[], object]) -> None:
    """Start `work` at once, in a copy of the caller's context."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="biasbreaker-probe", daemon=True).start()
    busy = BUSY.get()
    if busy is None:
        busy = set()
    token = object()
    busy.add(token)
    inbox.put(partial(copy_context().run, _counted, work, partial(busy.discard, token)))


def submit(work: Callable[[], Any]) -> Future[Any]:
    """`spawn`, with a future for the result."""
    outcome: Future[Any] = Future()

    def settle() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except StopIteration:  # an asyncio future cannot carry this one, and would never resolve
                outcome.set_exception(RuntimeError("the callable raised StopIteration"))
            except BaseException as error:
                outcome.set_exception(error)

    spawn(settle)
    return outcome


async def call_async(function: Callable[..., Any], *arguments: Any) -> Any:
    """Await a callable, sync or async. A few hung calls in the loop's own executor would starve its users."""
    result = await asyncio.wrap_future(submit(partial(function, *arguments)))
    return await result if inspect.isawaitable(result) else result


def _counted(work: Callable[[], object], done: Callable[[], None]) -> None:
    try:
        work()
    finally:
        done()


def _serve(inbox: _Inbox) -> None:
    while True:
        inbox.get()()
        if len(_idle) >= _MOST_IDLE:
            return
        _idle.append(inbox)


def shared_loop() -> asyncio.AbstractEventLoop:
    """Where sync code's coroutines run. There is one, since async clients bind to their first loop."""
    if os.getpid() not in _loops:
        loop = Context().run(asyncio.new_event_loop)  # or it would keep the caller's run for ever
        if _loops.setdefault(os.getpid(), loop) is loop:
            threading.Thread(target=loop.run_forever, name="biasbreaker-loop", daemon=True).start()
        else:
            loop.close()
    return _loops[os.getpid()]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
