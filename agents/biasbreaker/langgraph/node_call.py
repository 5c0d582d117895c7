"""A LangGraph node and one execution of it, in the terms of the adapter interface."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_RUNTIME,
    CONFIG_KEY_SCRATCHPAD,
    CONFIG_KEY_SEND,
    NO_WRITES,
    PUSH,
)
from langgraph._internal._runnable import coerce_to_runnable
from langgraph.constants import END
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.pregel._algo import task_path_str
from langgraph.types import Command, interrupt

from biasbreaker import Guard
from biasbreaker.adapter import (
    ASYNC,
    Call,
    Driver,
    Input,
    Node,
    NodeOptions,
    Unusable,
    copy_of,
    declare,
    leaves,
)
from biasbreaker.containers import put
from biasbreaker.langgraph import updates
from biasbreaker.langgraph.blind import BlindBuffer
from biasbreaker.langgraph.effects import EffectBuffer, under
from biasbreaker.langgraph.twin_state import (
    ABSENT,
    Write,
    appends,
    fields_of,
    is_visible,
    pair_tool_calls,
    twin_value,
)

Builder = StateGraph[Any, Any, Any, Any]

_NOT_THE_USERS = ("__", "checkpoint_", "thread_id", "langgraph_")
MARK_VERSION = 1
"""Of the mark by which a resumed run knows a promoted task in the checkpoints."""


class GraphNode:
    """A node of a builder: what to run for real and in probes. With no guard, only twin runs measure it."""

    def __init__(self, builder: Builder, name: str, options: NodeOptions, guard: Guard | None = None) -> None:
        self.real: Any = builder.nodes[name].runnable
        self.stand_in = self.real
        self.schemas = list(builder.schemas)
        self.is_guarded = guard is not None
        self.editor = guard.editor if guard else None
        self.channels = builder.channels
        self.reads = builder.schemas.get(builder.nodes[name].input_schema, {}).keys() & self.channels.keys()
        self.appended = {key for key, channel in self.channels.items() if appends(channel)}
        self.is_harmless = guard is None
        self.is_blind = guard is not None and guard.is_blind
        if self.is_blind and any(kind.__name__ == "ToolNode" for kind in type(self.real).__mro__):
            options = NodeOptions(probe=False) | options  # a tool needs the real address
        probe: Any = options.get("probe")
        if callable(probe) or isinstance(probe, Runnable):
            self.stand_in = coerce_to_runnable(probe, name=name, trace=False)
            self.is_harmless = True
            options = options | {"probe": True}
        if (subject := options.get("subject")) and not callable(subject):
            paths = [subject] if isinstance(subject, str) else subject
            options = options | {"subject": [f"state.{path}" for path in paths]}
        written = getattr(self.real, "func", None) or getattr(self.real, "afunc", None)
        self.node = declare(guard, name, written, **options) if guard else Node(name, options, written)
        self.node.schema.declare(
            [*builder.nodes, *builder.channels, END, updates.GOTO, Command.PARENT, "node", "arg"]
        )
        for schema in self.schemas:
            self.node.schema.declare_type(schema)
        # With a route beside it, an answer of any kind is one field among others.
        self.node.schema.kind = None
        self.node.schema.is_structured = options.get("output") is None


class NodeCall(Call):
    """One task of LangGraph's. Its input is the state, and its effects wait in a buffer."""

    is_update = True
    can_blind = True

    def __init__(
        self, graph_node: GraphNode, state: Any, config: RunnableConfig, driver: Driver, *, is_held: bool
    ) -> None:
        super().__init__(graph_node.node, {"state": state})
        self._graph_node = graph_node
        self._config = config
        self.driver = driver
        self._is_held = is_held
        self.configurable: dict[str, Any] = config.get("configurable", {})
        self.execution: Any = getattr(self.configurable.get(CONFIG_KEY_RUNTIME), "execution_info", None)
        self.step = self.execution and self.execution.checkpoint_id
        self._fields = fields_of(state, graph_node.channels)
        metadata = config.get("metadata", {})
        # As LangGraph applies a step's writes: by the task's path, and not by who finished first.
        self._order = metadata.get("langgraph_step", 0), task_path_str(metadata.get("langgraph_path", ()))
        self._is_sent = PUSH in metadata.get("langgraph_triggers", ())
        self.latest_probe: EffectBuffer | None = None
        self._buffer: EffectBuffer | None = None
        self._replies = replies_in(config)
        self._replies_taken = 0
        if graph_node.is_blind and self._replies:
            self.input["replies"] = self._replies
            self.unsafe_to_probe = "a stand-in would be given a person's real replies"

    @property
    def is_harmless(self) -> bool:
        return self._graph_node.is_harmless

    def run(self, input: Input, *, probe: bool) -> Any:
        runnable, state, config = self._prepare(input, probe)
        try:
            with under(config), self._closing(probe):
                return runnable.invoke(state, config)
        except ParentCommand as jump:  # it carries an update and a route, so it is the node's answer
            return jump.args[0]

    async def run_async(self, input: Input, *, probe: bool) -> Any:
        runnable, state, config = self._prepare(input, probe)
        try:
            with under(config), self._closing(probe):
                return await runnable.ainvoke(state, config)
        except ParentCommand as jump:
            return jump.args[0]

    async def commit(self, result: Any) -> Any:
        buffer = self._buffer
        self.discard()
        if buffer:
            with under(self._config):
                await buffer.release()
        if self.configurable.get(CONFIG_KEY_CHECKPOINTER) and not self._graph_node.is_blind:
            mark = {
                "biasbreaker": MARK_VERSION,
                "run_id": self.decisions[-1].run_id,
                "version": self.node.version,
            }
            # LangGraph saves what a task writes here, and applies it to no field.
            self.configurable[CONFIG_KEY_SEND]([(NO_WRITES, mark)])
        return result

    def discard(self) -> None:
        self._replies_taken = self._buffer.replies_taken if self._buffer else 0
        # A traceback's locals must not lead to a frozen output.
        self._buffer = None
        self.latest_probe = None

    def answer(self, result: Any, input: Input) -> Any:
        try:
            output = self.node.options.get("output")
            is_graph = isinstance(self._graph_node.real, Pregel)
            answer = updates.answer(result, input["state"], output, self._graph_node.appended, is_graph)
            if not self._graph_node.is_guarded:
                list(leaves(answer, str))
        except Unusable:
            if self._graph_node.is_guarded:
                raise
            return {}  # nobody chose this node for comparison, so it must not fail the twin run
        return answer

    def passed_on(self, result: Any) -> Any:
        return updates.update_of(result)

    def follows(self, earlier: Call, result: Any) -> bool:
        if not self._comes_after(earlier):
            return False
        channels = self._graph_node.channels
        written = updates.update_of(result)
        return any(
            is_visible(channels[key], written[key], self._fields[key])
            for key in written.keys() & self._fields
        )

    def carried(self, input: Input, earlier: Sequence[tuple[Any, Any, Any]]) -> Input:
        ours = [one for one in earlier if self._comes_after(one[0])]
        writes = [
            Write(call._fields, updates.update_of(real), updates.update_of(twin))
            for call, real, twin in sorted(ours, key=lambda one: one[0]._order)
        ]
        channels = self._graph_node.channels
        state = copy_of(input["state"])
        edited = fields_of(state, channels)
        for key in {key for write in writes for key in (*write.real, *write.twin)} & self._reads(state):
            own = [write for write in writes if key in write.real or key in write.twin]
            try:
                value = twin_value(
                    channels[key], key, self._fields.get(key, ABSENT), edited.get(key, ABSENT), own
                )
            except LookupError:
                self.remarks.append(f"the twin's earlier answers could not be followed through {key!r}")
                continue
            real = self._fields.get(key)
            if isinstance(value, list) and isinstance(real, list) and not pair_tool_calls(value, real):
                self.remarks.append("the twin had called other tools, so its history kept the real calls")
            if key == updates.ROOT:
                state = state if value is ABSENT else value
            elif value is not ABSENT:
                put(state, key, value)
            elif isinstance(state, dict):
                state.pop(key, None)
        return {"state": state}

    def _comes_after(self, earlier: Call) -> bool:
        """A call of this step, or of another graph, has written nothing to this call's state."""
        is_ours = isinstance(earlier, NodeCall) and earlier._graph_node.channels is self._graph_node.channels
        return is_ours and earlier.step != self.step

    def _reads(self, state: Any) -> set[str]:
        """The fields that the node is given, or would be if they were set. A `Send` gives only its own."""
        if isinstance(state, dict) and not self._is_sent:
            return {*self._fields, *self._graph_node.reads}
        return set(self._fields)

    def apply(self, function: Callable[..., Any], input: Input) -> Any:
        if function is not self.node.options.get("fallback"):
            return function(input["state"])
        # It answers for the node, unchecked, so it runs as the node would and holds nothing back.
        fallback = coerce_to_runnable(function, name=self.node.name, trace=False)
        invoke = fallback.ainvoke if self.driver is ASYNC else fallback.invoke
        return invoke(input["state"], self._config)

    def payload(self, result: Any) -> Any:
        return updates.as_plain(result)

    def restore(self, frozen: Any, payload: Any) -> Any:
        return updates.from_plain(payload, self._graph_node.schemas)

    def probe_buffer(self) -> EffectBuffer:
        return EffectBuffer(self._config, self.driver, self._replies, real=False)

    @contextmanager
    def handing_on_interrupts(self) -> Iterator[None]:
        """Have LangGraph see the held call's `interrupt()`s, answered or not, as the task's own.

        A subgraph's interrupt has an id that will not recur, so it is raised anew.
        """
        asked: Sequence[Any] = ()
        try:
            yield
        except GraphInterrupt as paused:
            if not self._is_held:
                raise
            asked = paused.args[0]
            if len(asked) != 1:
                raise RuntimeError(
                    "a guarded node can wait for one `interrupt()` at a time: "
                    "guard the nodes inside its subgraph"
                ) from None
        finally:
            for _ in range(self._replies_taken):
                interrupt(None)
        for question in asked:
            if schema := getattr(question, "response_schema", None):
                interrupt(question.value, response_schema=schema)
            else:
                interrupt(question.value)
            raise GraphInterrupt(asked)

    @contextmanager
    def _closing(self, probe: bool) -> Iterator[None]:
        """However a blind node ends, the pieces that its streams still hold go out."""
        try:
            yield
        finally:
            if not probe:
                self._note_cues_beside_the_state()
            if not probe and isinstance(self._buffer, BlindBuffer):
                self._buffer.close()

    def _note_cues_beside_the_state(self) -> None:
        """Only the state is edited or masked."""
        given = [getattr(self.configurable.get(CONFIG_KEY_RUNTIME), "context", None)]
        given += [{key: one} for key, one in self.configurable.items() if not key.startswith(_NOT_THE_USERS)]
        given += self._buffer.read_from_store if self._buffer else []
        editor = self._graph_node.editor
        if editor and given != [None] and editor.read(given).groups.keys() - self.node.allow.keys():
            self.remarks.append("the config, the context or the store describes a person, who was not edited")

    def _prepare(self, input: Input, probe: bool) -> tuple[Any, Any, RunnableConfig]:
        # A node that edits its state in place would edit the graph's own, so it gets a copy.
        if probe:
            buffer = self.probe_buffer()
            self.latest_probe = buffer
            return self._graph_node.stand_in, copy_of(input["state"]), buffer.config
        if not self._is_held:
            return self._graph_node.real, input["state"], self._config
        if self.blinding:
            self._buffer = BlindBuffer(self._config, self.driver, input.get("replies", ()), self.blinding)
            if input is not self.input:  # masked, and so a copy already
                return self._graph_node.real, input["state"], self._buffer.config
        else:
            self._buffer = EffectBuffer(self._config, self.driver, self._replies, real=True)
        return self._graph_node.real, copy_of(input["state"]), self._buffer.config


def replies_in(config: RunnableConfig) -> list[Any]:
    """The answers to the task's `interrupt()`s. They are only looked at: the latest may be another task's."""
    if not (scratchpad := config.get("configurable", {}).get(CONFIG_KEY_SCRATCHPAD)):
        return []
    replies = list(scratchpad.resume)
    latest = scratchpad.get_null_resume(False)
    if latest is not None:
        replies.append(latest)
    return replies
