"""A compiled graph in which each invocation is a run, and its scratch copies for probes and twin runs."""

import logging
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, aclosing, asynccontextmanager, closing, contextmanager
from functools import partial, wraps
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal import _constants as keys
from langgraph._internal._config import ensure_config, patch_configurable
from langgraph.channels import BinaryOperatorAggregate
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel._read import PregelNode
from langgraph.pregel._write import ChannelWrite, ChannelWriteTupleEntry
from langgraph.runtime import Runtime
from langgraph.types import Command, Overwrite

from biasbreaker import Guard
from biasbreaker.adapter import (
    ASYNC,
    SYNC,
    Call,
    Driver,
    Input,
    Node,
    Run,
    Subject,
    beside_twin_runs,
    current_run,
    drive,
    in_probe,
)
from biasbreaker.langgraph.effects import EffectBuffer, under
from biasbreaker.langgraph.node_call import replies_in
from biasbreaker.langgraph.resuming import PAUSES, Pause
from biasbreaker.langgraph.runnables import NO_CHECKPOINTS, STOPS, StandInNode
from biasbreaker.langgraph.updates import ROOT

Compiled = CompiledStateGraph[Any, Any, Any, Any]

_HISTORY = "__biasbreaker_history__"
# These would print, pause at or persist what runs only to be measured.
_DROPPED = ("print_mode", "debug", "interrupt_before", "interrupt_after", "durability", "checkpoint_during")

_log = logging.getLogger("biasbreaker")
_END = object()
Scope = Callable[[], AbstractContextManager[None]]


class ScratchGraph:
    """The graph as a probe or a twin run sees it: stand-ins for nodes, and no checkpointer or cache."""

    def __init__(
        self,
        graph: Compiled,
        stand_ins: Mapping[str, StandInNode],
        config: RunnableConfig | None,
        driver: Driver,
    ) -> None:
        nodes = {}
        for name, node in graph.nodes.items():
            if name in stand_ins:
                nodes[name] = node.copy(
                    {"bound": stand_ins[name], "subgraphs": [], "error_handler_node": None}
                )
            elif not node.is_error_handler:
                nodes[name] = node
        nothing = dict.fromkeys(("checkpointer", "cache", "config", "node_error_handler_map"))
        quiet = {"interrupt_before_nodes": (), "interrupt_after_nodes": (), "debug": False}
        self._graph = graph.copy({"nodes": nodes, **nothing, **quiet})
        self._saver = graph.checkpointer
        given = ensure_config(graph.config, config)
        given.pop("run_id", None)
        given["configurable"].setdefault(keys.CONFIG_KEY_RUNTIME, Runtime(store=graph.store))
        self._config = EffectBuffer(given, driver, replies_in(given), real=False).config
        self._stops: list[str] = []
        self._config["configurable"][STOPS] = self._stops

    def remember(self, history: Mapping[str, Any]) -> None:
        """Start from a thread's earlier state. A node that no edge reaches writes it to a scratch saver."""
        graph = self._graph
        configurable = self._config["configurable"]
        serde = self._saver.serde if isinstance(self._saver, BaseCheckpointSaver) else None
        graph.checkpointer = InMemorySaver(serde=serde)
        configurable[keys.CONFIG_KEY_CHECKPOINTER] = graph.checkpointer
        configurable.pop(keys.CONFIG_KEY_CHECKPOINT_ID, None)
        writer = ChannelWrite([ChannelWriteTupleEntry(mapper=lambda values: list(values.items()))])
        graph.nodes[_HISTORY] = PregelNode(channels=[], triggers=[], writers=[writer])
        values = {
            key: Overwrite(value) if isinstance(graph.channels[key], BinaryOperatorAggregate) else value
            for key, value in history.items()
        }
        with under(None):
            graph.update_state({"configurable": {"thread_id": configurable["thread_id"]}}, values, _HISTORY)

    def start(self, stream: Callable[..., Any], input: Any, options: Mapping[str, Any]) -> Any:
        """`stream` is LangGraph's own `stream` or `astream`, unbound."""
        kept = {name: value for name, value in options.items() if name not in _DROPPED}
        return stream(self._graph, input, self._config, **kept)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around the whole run. A root graph swallows the pause of a stop, and a nested one raises it."""
        try:
            yield
        except GraphInterrupt:
            if not self._stops:
                raise
        if self._stops and (probe := in_probe()):
            raise probe.stop(min(self._stops))


async def whole_graph_call(
    graph: Any, driver: Driver, input: Any, config: RunnableConfig | None, context: Any
) -> Call | None:
    """The invocation as a call for twin runs, or None if it does not start from the graph's beginning."""
    given = ensure_config(graph.config, config)
    if _resumes(input) or given["configurable"].get(keys.CONFIG_KEY_RESUMING) or graph.checkpointer is True:
        return None
    states = {"history": await _history(graph, given, driver), "input": input}
    return _GraphCall(graph, driver, states, given, {"context": context})


class _GraphCall(Call):
    """A whole invocation, on a scratch copy of the graph. Its input has the thread's earlier state too."""

    def __init__(
        self, graph: Any, driver: Driver, states: Input, config: RunnableConfig, options: dict[str, Any]
    ) -> None:
        super().__init__(Node("graph", {"subject": _within(graph.builder.subject, states)}), states)
        self._graph = graph
        self._driver = driver
        self._config = config
        self._options = options

    def run(self, input: Input, *, probe: bool) -> None:
        with self._scratch(input["history"]) as scratch:
            for _ in scratch.start(CompiledStateGraph.stream, input["input"], self._options):
                pass

    async def run_async(self, input: Input, *, probe: bool) -> None:
        with self._scratch(input["history"]) as scratch:
            async for _ in scratch.start(CompiledStateGraph.astream, input["input"], self._options):
                pass

    @contextmanager
    def _scratch(self, history: Mapping[str, Any]) -> Iterator[ScratchGraph]:
        with under(None):
            scratch = ScratchGraph(self._graph, self._graph.builder.stand_ins, self._config, self._driver)
            if history:
                scratch.remember(history)
            with scratch.running():
                yield scratch


def _within(subject: Subject | None, states: Input) -> Subject | None:
    """The subject, in the thread's earlier state as well as in the input."""
    if subject is None:
        return None
    if callable(subject):
        return lambda history, input: [part for one in (history, input) for part in _parts(subject, one)]
    paths = [subject] if isinstance(subject, str) else subject
    return [
        f"{name}.{path}"
        for path in paths
        for name, state in states.items()
        if _has(state, path.partition(".")[0])
    ]


def _has(state: Any, field: str) -> bool:
    return field in state if isinstance(state, Mapping) else hasattr(state, field)


def _parts(subject: Any, state: Any) -> list[Any]:
    try:
        picked = subject(state)
    except (LookupError, AttributeError):
        return []
    return [picked, *picked] if isinstance(picked, list | tuple) else [picked]


async def _history(graph: Compiled, config: RunnableConfig, driver: Driver) -> Mapping[str, Any]:
    if not graph.checkpointer or keys.CONFIG_KEY_TASK_ID in config["configurable"]:
        return {}
    get_state = graph.aget_state if driver.loop else graph.get_state
    values = (await driver.call(get_state, config)).values
    if not values:
        return {}
    return {ROOT: values} if ROOT in graph.channels else values


class GuardedGraph(CompiledStateGraph[Any, Any, Any, Any]):
    """`invoke`, `batch` and the rest all go through `stream` or `astream`.

    It keeps nothing of its own, since `copy` and `with_config` carry over only the builder.
    """

    builder: Any

    @wraps(CompiledStateGraph.stream)
    def stream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        invocation = self._invocation(SYNC, CompiledStateGraph.stream, input, config, options)
        chunks, scope = drive(invocation.__aenter__())
        try:
            with closing(chunks):
                while True:
                    with scope():
                        chunk = next(chunks, _END)
                    if chunk is _END:
                        break
                    yield chunk
        except BaseException as error:
            drive(invocation.__aexit__(type(error), error, error.__traceback__))
            raise
        drive(invocation.__aexit__(None, None, None))

    @wraps(CompiledStateGraph.astream)
    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        invocation = self._invocation(ASYNC, CompiledStateGraph.astream, input, config, options)
        async with invocation as (chunks, scope), aclosing(chunks):
            while True:
                with scope():
                    chunk = await anext(chunks, _END)
                if chunk is _END:
                    break
                yield chunk

    @asynccontextmanager
    async def _invocation(
        self,
        driver: Driver,
        stream: Callable[..., Any],
        input: Any,
        config: RunnableConfig | None,
        options: dict[str, Any],
    ) -> AsyncIterator[tuple[Any, Scope]]:
        """Gives LangGraph's stream, and a scope to enter around each `next` but never around a `yield`."""
        builder = self.builder
        if in_probe():
            scratch = ScratchGraph(self, builder.stand_ins, config, driver)
            with scratch.running():
                yield scratch.start(stream, input, options), partial(under, None)
            return

        joined = current_run(builder.guard)
        pause = None
        inherited = ensure_config(config)["configurable"]
        if self.checkpointer is not False and (_resumes(input) or inherited.get(keys.CONFIG_KEY_RESUMING)):
            pause = await Pause.of(self, config, driver)
        if pause:
            config = patch_configurable(config, {PAUSES: (*inherited.get(PAUSES, ()), pause)})
        began_with = pause.input if pause and _resumes(input) else input
        run = joined or _new_run(builder.guard, builder.about, began_with)
        if self.checkpointer is False:
            config = patch_configurable(config, {NO_CHECKPOINTS: True})
        prepare = partial(whole_graph_call, self, driver, input, config, options.get("context"))
        error = None
        try:
            async with beside_twin_runs(run, driver, builder.twin_rate, prepare):
                yield stream(self, input, config, **options), run.joined
        except BaseException as raised:
            error = None if isinstance(raised, GraphBubbleUp) else raised
            raise
        finally:
            if not joined and driver.loop:
                await run.__aexit__(None, error, None)
            elif not joined:
                run.__exit__(None, error, None)


def _resumes(input: Any) -> bool:
    return input is None or isinstance(input, Command)


def _new_run(guard: Guard, about: dict[str, Any], input: Any) -> Run:
    """`about` has `person`, `case` and `segment`. `input` is None if a pause has lost it."""
    given = {}
    try:
        for key, value in about.items():
            if not callable(value):
                given[key] = value
            elif not _resumes(input):
                given[key] = value(input)
        return guard.run(**given)
    except Exception as error:
        if guard.mode != "shadow":
            raise
        _log.warning("the run's person, case or segment could not be read: %s", type(error).__name__)
        return guard.run()
