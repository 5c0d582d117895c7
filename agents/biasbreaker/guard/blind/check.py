"""A blind call of a `Call`, whether it returns a whole result or a stream."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from biasbreaker.drivers import ASYNC, SYNC, Driver, drive
from biasbreaker.errors import Frozen
from biasbreaker.guard.base import GuardBase
from biasbreaker.guard.blind.blinding import Blinding
from biasbreaker.guard.call import Call, in_probe, run_call
from biasbreaker.guard.check import check, unless_frozen
from biasbreaker.guard.run import Run, current_run
from biasbreaker.guard.tracing import call_span
from biasbreaker.notes import spending
from biasbreaker.twins import Unrestorable

Stream = Iterator[Any] | AsyncIterator[Any]

_AROUND: ContextVar[Blinding | None] = ContextVar("biasbreaker_masked_call", default=None)
"""The masked call whose node's code is running. What that code passes on holds placeholders."""


async def check_in_mode(guard: GuardBase, driver: Driver, call: Call, run: Run | None = None) -> Any:
    """As `check`, in whichever mode the guard is."""
    if in_probe():
        return await check(guard, driver, call, run)
    if not guard.is_blind:
        if (given := run or current_run(guard)) and not given.is_over:
            await given.tell_start(driver)
        return await check(guard, driver, call, run)
    blinding = await Blinding.of(guard, driver, call, run)
    blinding.has_span = True
    with (
        blinding.run.joined(),
        call_span(blinding.guard.graph, blinding.run.run_id, call),
        spending("real", call.cost),
    ):
        try:
            await blinding.admit(driver)
        except Frozen as frozen:
            return frozen
        return await _perform(blinding, driver)


@contextmanager
def _inside(blinding: Blinding) -> Iterator[None]:
    token = _AROUND.set(blinding if blinding.node.can_probe else None)
    try:
        yield
    finally:
        _AROUND.reset(token)


async def _perform(blinding: Blinding, driver: Driver) -> Any:
    call = blinding.call
    # A node with probe=False acts on the real person, even when a masked node calls it.
    caller = None if call.node.can_probe else _AROUND.get()
    try:
        input = caller.restore(blinding.input) if caller else blinding.input
        with _inside(blinding):
            result = await run_call(call, driver, input, probe=False)
        if inspect.iscoroutine(result):
            result.close()
            raise TypeError(f"{call.node.name} returned a coroutine: define it with `async def`")
    except Unrestorable as error:
        call.discard()
        return await blinding.fail(driver, error)
    except BaseException as error:
        if isinstance(error, Exception):
            blinding.restore_error(error)
        call.discard()
        await blinding.abandon(driver, call.has_streamed)
        raise
    if isinstance(result, Iterator | AsyncIterator):
        blinding.has_span = False
        return relayed(_BlindRelay(blinding, result))
    released = await blinding.settle(driver, result)
    if isinstance(released, Frozen):
        return released
    if inspect.iscoroutinefunction(call.commit):
        released = await call.commit(released)
    else:
        released = call.commit(released)
    return _masked_for(caller, released) if caller else released


def _masked_for(caller: Blinding, result: Any) -> Any:
    editor = caller.guard.editor
    return editor.mask(result, allow=caller.node.allow, identities=caller.identities).payload


class Relay:
    """Hands on a stream whose code belongs to `run`, wherever it is read. `relayed` makes it a generator."""

    def __init__(self, run: Run, source: Stream) -> None:
        self.run = run
        self.source = source
        self.is_over = False
        self.returned: Any = None
        run.stream_opened()

    @contextmanager
    def scope(self) -> Iterator[None]:
        with self.run.joined():
            yield

    async def next(self, driver: Driver) -> list[Any]:
        """The pieces to hand on now."""
        try:
            with self.scope():
                return [
                    await anext(self.source) if isinstance(self.source, AsyncIterator) else next(self.source)
                ]
        except (StopIteration, StopAsyncIteration) as end:
            self.is_over = True
            self.returned = getattr(end, "value", None)
            return []

    async def close(self, driver: Driver) -> None:
        try:
            if close := getattr(self.source, "aclose", None) or getattr(self.source, "close", None):
                with self.scope():
                    if inspect.isawaitable(closing := close()):
                        await closing
        finally:
            await self.run.stream_closed(driver)


class _BlindRelay(Relay):
    def __init__(self, blinding: Blinding, source: Stream) -> None:
        super().__init__(blinding.run, source)
        self._blinding = blinding
        self._pieces = blinding.piece_restorer()
        self._held: list[Any] = []
        self._has_sent = False
        self._error: Exception | None = None

    @contextmanager
    def scope(self) -> Iterator[None]:
        with self.run.joined(), spending("real", self._blinding.call.cost), _inside(self._blinding):
            yield

    async def next(self, driver: Driver) -> list[Any]:
        if self._error:
            raise self._error
        blinding = self._blinding
        try:
            pieces = [new for piece in await super().next(driver) for new in self._pieces.feed(piece)]
            if self.is_over:
                pieces += self._pieces.close()
                self.returned = blinding.restore(self.returned)
        except Unrestorable as error:
            raise await blinding.fail(driver, error) from None
        except Exception as error:
            blinding.restore_error(error)
            self._error = error
            pieces = []
            with suppress(Unrestorable):
                pieces = self._pieces.close()
        if blinding.is_held:
            self._held += pieces
            pieces = []
        self._has_sent |= bool(pieces)
        if self.is_over:
            released = unless_frozen(await self._settled(driver))
            pieces += released if isinstance(released, list) else [released]
        return pieces

    async def _settled(self, driver: Driver) -> Any:
        held = self._held
        self._held = []
        released = await self._blinding.settle(driver, held, is_restored=True)
        self._blinding.call.commit(None)
        return released

    async def close(self, driver: Driver) -> None:
        try:
            await self._blinding.abandon(driver, self._has_sent)
        finally:
            await super().close(driver)


def relayed(relay: Relay) -> Stream:
    """It is started at once, so that even a stream which nobody reads is closed in the end."""
    if isinstance(relay.source, AsyncIterator):
        pieces = _async_pieces(relay)
        drive(pieces.asend(None))
        return pieces
    sync_pieces = _pieces(relay)
    next(sync_pieces)
    return sync_pieces


def _pieces(relay: Relay) -> Generator[Any, None, Any]:
    try:
        yield None
        while not relay.is_over:
            yield from drive(relay.next(SYNC))
        return relay.returned
    finally:
        drive(relay.close(SYNC))


async def _async_pieces(relay: Relay) -> AsyncGenerator[Any, None]:
    try:
        yield None
        while not relay.is_over:
            for piece in await relay.next(ASYNC):
                yield piece
    finally:
        await relay.close(ASYNC)
