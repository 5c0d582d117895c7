"""Holds back what a node streams, stores and sends, so that nothing gets out before it is promoted."""

import asyncio
import dataclasses
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from itertools import count
from types import SimpleNamespace
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager, CallbackManager, Callbacks
from langchain_core.callbacks.manager import ahandle_event, handle_event
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers.event_stream import _AstreamEventsCallbackHandler
from langchain_core.tracers.log_stream import LogStreamCallbackHandler
from langgraph._internal import _constants as keys
from langgraph.pregel._messages import StreamMessagesHandler
from langgraph.pregel._retry import _IdleProgressCallbackHandler
from langgraph.pregel._tools import StreamToolCallHandler
from langgraph.pregel.protocol import StreamProtocol
from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, Result, SearchOp
from langgraph.store.memory import InMemoryStore

from biasbreaker import drivers
from biasbreaker.adapter import ASYNC, Driver, is_async, settled
from biasbreaker.notes import note

PROBE_TAG = "biasbreaker:probe"

# What a subgraph inside the node would write its steps to, or read old ones from.
_CUT_OFF = {
    keys.CONFIG_KEY_CHECKPOINTER: None,
    keys.CONFIG_KEY_CACHE: None,
    keys.CONFIG_KEY_REPLAY_STATE: None,
    keys.CONFIG_KEY_NODE_FINISHED: None,
    keys.CONFIG_KEY_DURABILITY: "exit",
}

Effect = Callable[[], object]
Defer = Callable[[Effect], None]
Outlet = Callable[[Any], object]

_GRAPH_STREAMS = (StreamMessagesHandler, StreamToolCallHandler)
_EVENT_STREAMS = (_AstreamEventsCallbackHandler, LogStreamCallbackHandler)

_ALL = 10**9


class EffectBuffer:
    """What one run of a node streamed, stored and sent. A real run's is released on a promotion."""

    def __init__(self, config: RunnableConfig, driver: Driver, replies: Sequence[Any], *, real: bool) -> None:
        """`replies` answer the node's own `interrupt()` calls, in order. A probe's run is not `real`."""
        self._driver = driver
        self._replies = replies
        self._effects: list[Effect] = []
        self._store: HeldStore | None = None
        self.replies_taken = 0
        tags = list(config.get("tags", ()))
        if not real:
            tags.append(PROBE_TAG)
        self.config: RunnableConfig = {
            **config,
            "callbacks": self._callbacks(config.get("callbacks"), real),
            "configurable": self._configurable(config.get("configurable", {})),
            "tags": tags,
        }

    @property
    def read_from_store(self) -> list[Any]:
        return self._store.read if self._store else []

    async def release(self) -> None:
        if self._store:
            await self._store.release(self._driver)
        for effect in self._effects:
            if inspect.iscoroutine(pending := effect()):
                await pending

    def _configurable(self, given: dict[str, Any]) -> dict[str, Any]:
        held = given | _CUT_OFF | {keys.CONFIG_KEY_CALL: _call_task}
        if send := given.get(keys.CONFIG_KEY_SEND):
            held[keys.CONFIG_KEY_SEND] = partial(self._send, send)
        if stream := given.get(keys.CONFIG_KEY_STREAM):
            held[keys.CONFIG_KEY_STREAM] = StreamProtocol(partial(self._defer, stream), stream.modes)
        if runtime := given.get(keys.CONFIG_KEY_RUNTIME):
            self._store = None if runtime.store is None else HeldStore(runtime.store)
            writer = partial(self._write, runtime)
            held[keys.CONFIG_KEY_RUNTIME] = runtime.override(store=self._store, stream_writer=writer)
        if scratchpad := given.get(keys.CONFIG_KEY_SCRATCHPAD):
            held[keys.CONFIG_KEY_SCRATCHPAD] = dataclasses.replace(
                scratchpad,
                resume=[],
                get_null_resume=self._reply,
                interrupt_counter=count().__next__,
                call_counter=count().__next__,
                subgraph_counter=count().__next__,
            )
        return held

    def _callbacks(self, callbacks: Callbacks, real: bool) -> BaseCallbackManager:
        """A manager whose events are held. A probe's go nowhere."""
        if isinstance(callbacks, BaseCallbackManager):
            manager = callbacks.copy()
        else:
            manager = CallbackManager(list(callbacks or ()), list(callbacks or ()))
        handlers = {id(handler): handler for handler in (*manager.handlers, *manager.inheritable_handlers)}
        if not handlers:
            return manager
        # LangChain adds these to every call itself (tracers, usage counters), so a replay would double them.
        ambient = {_IdleProgressCallbackHandler, *map(type, CallbackManager.configure().handlers)}
        held = {}
        for key, handler in handlers.items():
            if type(handler) in ambient:
                held[key] = handler
            elif real and isinstance(handler, _GRAPH_STREAMS + _EVENT_STREAMS):
                held[key] = self._with_held_outlet(handler)
            elif real:
                held[key] = self._in_place_of(handler)
        inheritable = manager.inheritable_handlers
        manager.handlers = [held[id(one)] for one in manager.handlers if id(one) in held]
        manager.inheritable_handlers = [held[id(one)] for one in inheritable if id(one) in held]
        return manager

    def _in_place_of(self, handler: BaseCallbackHandler) -> BaseCallbackHandler:
        return _Recorder(handler, self._effects.append, self._driver is ASYNC)

    def _with_held_outlet(self, handler: Any) -> BaseCallbackHandler:
        """Models and LangGraph know a stream's handler by type, so each is copied with another outlet."""
        copied: Any = object.__new__(type(handler))  # `copy.copy` hands a tracer back itself
        vars(copied).update(vars(handler))
        if isinstance(handler, _GRAPH_STREAMS):
            copied.stream = partial(self._defer, handler.stream)
        else:
            outlet = handler.send_stream.send_nowait
            copied.send_stream = SimpleNamespace(send_nowait=partial(self._defer, outlet))
        if isinstance(handler, StreamMessagesHandler):
            # If the frozen message counted as seen, a repair that kept its id would never be streamed.
            copied.seen = set(handler.seen)
            self._effects.append(lambda: handler.seen.update(copied.seen))
        held: BaseCallbackHandler = copied
        return held

    def _defer(self, outlet: Outlet, item: Any) -> None:
        # LangGraph's writer finds its namespace in the context that it is called from.
        self._effects.append(partial(copy_context().run, outlet, item))

    def _write(self, runtime: Any, chunk: Any) -> None:
        runtime.heartbeat()
        self._defer(runtime.stream_writer, chunk)

    def _send(self, send: Outlet, writes: Sequence[tuple[str, Any]]) -> None:
        if to_state := [write for write in writes if write[0] != keys.RESUME]:
            self._push(send, to_state)

    def _push(self, send: Outlet, writes: Sequence[tuple[str, Any]]) -> None:
        note("what the node pushed to the state beside its return value was not compared")
        self._defer(send, writes)

    def _reply(self, consume: bool = False) -> Any:
        if self.replies_taken == len(self._replies):
            return None
        reply = self._replies[self.replies_taken]
        if consume:
            self.replies_taken += 1
        return reply


@contextmanager
def under(config: RunnableConfig | None) -> Iterator[None]:
    """Models and `get_stream_writer()` find their config here when they are handed none."""
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def _call_task(function: Callable[..., Any], given: tuple[Any, Any], **_: Any) -> Any:
    """Runs a `@task` as a plain call, since LangGraph would checkpoint and stream its result."""
    call = partial(function, *given[0], **given[1])
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        loop = None
    if loop and is_async(function):
        return loop.create_task(call())
    outcome = drivers.submit(lambda: settled(call()))
    return asyncio.wrap_future(outcome) if loop else outcome


class _Recorder(BaseCallbackHandler):
    """Stands in for a user's handler, and keeps its events for a replay after the promotion."""

    run_inline = True

    def __init__(self, handler: BaseCallbackHandler, defer: Defer, is_async: bool) -> None:
        self._handler = handler
        self._defer = defer
        self._replay = ahandle_event if is_async else handle_event

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("on_"):
            return partial(self._record, name)
        if name.startswith("ignore_"):
            return getattr(self._handler, name)
        return super().__getattribute__(name)

    def _record(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        self._defer(partial(self._replay, [self._handler], event, None, *args, **kwargs))


class HeldStore(BaseStore):
    """Reads through to the user's store, and keeps writes to itself until they are released.

    A call reads its own writes. In a search they come first, unranked.
    """

    def __init__(self, store: BaseStore) -> None:
        self.supports_ttl = store.supports_ttl
        self.ttl_config = store.ttl_config
        self._store = store
        self._own = InMemoryStore()
        self._writes: dict[tuple[tuple[str, ...], str], PutOp] = {}
        self._wrote_async = False
        self.read: list[Any] = []
        """The values that it has fetched from the user's store."""

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        reads = [self._widened(op) for op in ops if not isinstance(op, PutOp)]
        return self._merged(ops, self._store.batch(reads) if reads else [])

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        reads = [self._widened(op) for op in ops if not isinstance(op, PutOp)]
        self._wrote_async |= len(reads) < len(ops)
        return self._merged(ops, await self._store.abatch(reads) if reads else [])

    def change_writes(self, change: Callable[[PutOp], PutOp]) -> None:
        self._writes = {key: change(op) for key, op in self._writes.items()}

    async def release(self, driver: Driver) -> None:
        """Some stores are only sync or only async, so write the way that the node did."""
        if self._writes:
            write = self._store.abatch if self._wrote_async else self._store.batch
            await driver.call(write, list(self._writes.values()))

    def _widened(self, op: Op) -> Op:
        """Enough results to fill the page after those that were overwritten are left out."""
        if isinstance(op, SearchOp | ListNamespacesOp) and self._writes:
            return op._replace(offset=0, limit=op.offset + op.limit + len(self._writes))
        return op

    def _merged(self, ops: list[Op], stored: list[Result]) -> list[Result]:
        items = (item for one in stored for item in (one if isinstance(one, list) else [one]))
        self.read += [item.value for item in items if isinstance(item, Item)]
        found = iter(stored)
        results = [None if isinstance(op, PutOp) else self._overlaid(op, next(found)) for op in ops]
        for op in ops:
            if isinstance(op, PutOp):
                self._writes[op.namespace, op.key] = op
                self._own.batch([op])
        return results

    def _overlaid(self, op: GetOp | SearchOp | ListNamespacesOp, stored: Any) -> Any:
        if isinstance(op, GetOp):
            return self._own.batch([op])[0] if (op.namespace, op.key) in self._writes else stored
        if not self._writes:
            return stored
        own: Any = self._own.batch([op._replace(offset=0, limit=_ALL)])[0]
        if isinstance(op, SearchOp):
            merged = [*own, *(item for item in stored if (item.namespace, item.key) not in self._writes)]
        else:
            merged = sorted({*own, *stored})
        return merged[op.offset : op.offset + op.limit]
