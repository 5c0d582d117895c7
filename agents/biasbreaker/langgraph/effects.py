"""A config under which a node can run without anything of it getting out."""

import asyncio
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from itertools import count
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph._internal import _constants as keys
from langgraph.pregel.protocol import StreamProtocol

from biasbreaker import drivers
from biasbreaker.adapter import ASYNC, Driver, is_async, settled
from biasbreaker.langgraph.callbacks import Effect, held_callbacks
from biasbreaker.langgraph.store import HeldStore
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


class EffectBuffer:
    """What one run of a node streamed, stored and sent. A real run's is released on a promotion."""

    def __init__(self, config: RunnableConfig, driver: Driver, replies: Sequence[Any], *, real: bool) -> None:
        """`replies` answer the node's own `interrupt()` calls, in order."""
        self._driver, self._replies = driver, replies
        self._effects: list[Effect] = []
        self._store: HeldStore | None = None
        self.replies_taken = 0
        defer = self._effects.append if real else None
        self.config: RunnableConfig = {
            **config,
            "callbacks": held_callbacks(config.get("callbacks"), defer, is_async=driver is ASYNC),
            "configurable": self._configurable(config.get("configurable", {})),
            "tags": [*config.get("tags", ()), *([] if real else [PROBE_TAG])],
        }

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

    def _defer(self, outlet: Callable[[Any], None], item: Any) -> None:
        # LangGraph's writer finds its namespace in the context that it is called from.
        self._effects.append(partial(copy_context().run, outlet, item))

    def _write(self, runtime: Any, chunk: Any) -> None:
        runtime.heartbeat()
        self._defer(runtime.stream_writer, chunk)

    def _send(self, send: Callable[[Any], None], writes: Sequence[tuple[str, Any]]) -> None:
        if to_state := [write for write in writes if write[0] != keys.RESUME]:
            note("what the node pushed to the state beside its return value was not compared")
            self._defer(send, to_state)

    def _reply(self, consume: bool = False) -> Any:
        if self.replies_taken == len(self._replies):
            return None
        reply = self._replies[self.replies_taken]
        self.replies_taken += consume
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
