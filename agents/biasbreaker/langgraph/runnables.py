"""What stands in a graph in place of a guarded node, and where its freeze goes.

A freeze is raised, diverted to the `on_freeze` node, or paused with `interrupt()` until a person decides.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langgraph._internal import _constants as keys
from langgraph._internal._runnable import RunnableCallable
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.pregel._call import identifier
from langgraph.pregel._read import PregelNode
from langgraph.pregel._retry import _should_retry_on
from langgraph.types import Command, RetryPolicy, interrupt

from biasbreaker import Frozen, Guard, adapter
from biasbreaker.adapter import ASYNC, SYNC, Driver, check, check_async, current_run, drive, in_probe
from biasbreaker.langgraph.effects import under
from biasbreaker.langgraph.node_call import GraphNode, NodeCall
from biasbreaker.langgraph.resuming import PAUSES
from biasbreaker.review import Reviews
from biasbreaker_topics.base import Next
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.quarantine import Incident, Outcome

STOPS = "__biasbreaker_stops"
"""In the config of a scratch graph: the list of nodes at which it stopped."""

NO_CHECKPOINTS = "__biasbreaker_no_checkpoints"
"""Set under a graph with `checkpointer=False`, whose tasks still see the parent's checkpointer."""

_VERSION = 1
Notice = dict[str, Any]


def decisions() -> list[Decision]:
    """From inside a node, such as the `on_freeze` one: the decisions of this invocation so far."""
    if (run := current_run()) is None:
        raise RuntimeError("decisions() is for the nodes of a protected graph, while it runs")
    return run.decisions


class StandInNode(Runnable[Any, Any]):
    """A node of a graph that is run only to be measured."""

    def __init__(self, guard: Guard, graph_node: GraphNode) -> None:
        self._guard = guard
        self._graph_node = graph_node
        self.name = graph_node.node.name

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return _deliver(drive(self._execute(self._call(SYNC, input, config))))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return _deliver(await self._execute(self._call(ASYNC, input, config)))

    def _call(self, driver: Driver, state: Any, config: RunnableConfig | None) -> NodeCall:
        is_held = self._guard.mode != "shadow"
        return NodeCall(self._graph_node, state, config or ensure_config(), driver, is_held=is_held)

    async def _check(self, call: NodeCall) -> Any:
        return await check_async(self._guard, call) if call.driver.loop else check(self._guard, call)

    async def _execute(self, call: NodeCall) -> Any:
        stops = call.configurable.get(STOPS)
        if stops is None:
            return await self._check(call)
        if not call.node.can_probe:
            self._stop(stops)
        try:
            result = await self._check(call)
        except GraphInterrupt:
            self._stop(stops)
        if call.latest_probe:
            # Into the scratch graph's own state and store, for its later nodes.
            await call.latest_probe.release()
        return result

    def _stop(self, stops: list[str]) -> NoReturn:
        """Unlike an error, a pause lets the step's other nodes finish."""
        stops.append(self._graph_node.node.name)
        raise GraphInterrupt


class GuardedNode(StandInNode):
    """A node whose update is held until the breaker promotes it."""

    def __init__(self, guard: Guard, graph_node: GraphNode, on_freeze: str | None) -> None:
        super().__init__(guard, graph_node)
        self._on_freeze = on_freeze
        # LangGraph's cache files entries under this, so what was cached unguarded is never served.
        version = graph_node.node.version
        original = identifier(graph_node.real)
        self.__qualname__ = repr((guard.graph, guard.mode, version, original))

    async def _execute(self, call: NodeCall) -> Any:
        if in_probe():
            return await super()._execute(call)
        guard = self._guard
        try:
            if notice := await pending_notice(call, guard.graph, call.node.name):
                return await take_up(guard, call, notice)
            for earlier in call.configurable.get(PAUSES, ()):
                await earlier.hand_over(call)
            # A repair or an embedder may call a model too, and must not stream either.
            with call.handing_on_interrupts(), under(call.probe_buffer().config):
                return await self._check(call)
        except Frozen as error:
            if error.decision not in call.decisions:  # it came up from inside the node
                raise
            frozen = Frozen(error.decision)
        if frozen.decision.next is Next.REVIEW and can_pause(call):
            pause(guard.graph, frozen.decision)
        return Diverted(frozen, self._on_freeze) if self._on_freeze else frozen


class NodeFrozen(Frozen, RuntimeError):
    """LangGraph's default retry policy spares a `RuntimeError`, even in a graph that is not protected."""


# LangGraph's server tells its clients an error's class by name.
NodeFrozen.__name__ = Frozen.__name__


def _deliver(result: Any) -> Any:
    if isinstance(result, Frozen):
        raise NodeFrozen(result.decision)
    if isinstance(result, Command) and result.graph not in (None, Command.PARENT):
        raise ParentCommand(result)
    return result


@dataclass(eq=False, repr=False)
class Diverted:
    """A guarded node's result when it was frozen and the graph has an `on_freeze` node."""

    frozen: Frozen
    target: str


class DivertingNode(PregelNode):
    """`Command(goto=...)` adds to a node's edges, so the writers that follow them are skipped instead.

    An error handler would do, but LangGraph raises a handled error anyway when streaming or in parallel.
    """

    @classmethod
    def of(cls, node: PregelNode) -> PregelNode:
        node = PregelNode.copy(node, {})
        node.__class__ = cls
        return node

    def copy(self, update: dict[str, Any]) -> PregelNode:
        return self.of(super().copy(update))

    @cached_property
    def node(self) -> Runnable[Any, Any] | None:
        sequence: Any = PregelNode.copy(self, {}).node
        writers = sequence.steps[1:]

        def write(result: Any, config: RunnableConfig) -> Any:
            if isinstance(result, Diverted):
                return self._divert(result, config)
            for writer in writers:
                result = writer.invoke(result, config)
            return result

        async def awrite(result: Any, config: RunnableConfig) -> Any:
            if isinstance(result, Diverted):
                return self._divert(result, config)
            for writer in writers:
                result = await writer.ainvoke(result, config)
            return result

        sequence.steps[1:] = [RunnableCallable(write, awrite, trace=False, recurse=False)]
        gated: Runnable[Any, Any] = sequence
        return gated

    def _divert(self, diverted: Diverted, config: RunnableConfig) -> Command[Any]:
        command: Command[Any] = Command(goto=diverted.target)
        self.writers[0].invoke(command, config)
        if self.cache_policy:
            # LangGraph caches no task that recorded an error. A cached freeze would outlast its cause.
            config["configurable"][keys.CONFIG_KEY_SEND]([(keys.ERROR, diverted.frozen)])
        return command


def sparing_freezes(policy: RetryPolicy) -> RetryPolicy:
    """Retrying a freeze would draw again until a biased output slipped through."""
    return policy._replace(
        retry_on=lambda error: not isinstance(error, Frozen) and _should_retry_on(policy, error)
    )


def can_pause(call: NodeCall) -> bool:
    has_checkpointer = bool(call.configurable.get(keys.CONFIG_KEY_CHECKPOINTER))
    return has_checkpointer and NO_CHECKPOINTS not in call.configurable


def pause(graph: str, decision: Decision, problem: str | None = None) -> NoReturn:
    notice = {
        "biasbreaker": _VERSION,
        "graph": graph,
        "node": decision.node,
        "run_id": decision.run_id,
        "output_id": decision.output_id,
        "reason": decision.reason,
    }
    if problem:
        notice["problem"] = problem
    # Replies that are already there cannot be answers to this, so they are used up first.
    while True:
        interrupt(notice)


async def pending_notice(call: NodeCall, graph: str, node: str) -> Notice | None:
    """The notice that this very task paused with. LangGraph keeps it, but hands a node only the replies."""
    if not (call.configurable.get(keys.CONFIG_KEY_RESUMING) and can_pause(call)):
        return None
    saver = call.configurable[keys.CONFIG_KEY_CHECKPOINTER]
    execution = call.execution
    place = {
        "thread_id": str(execution.thread_id),
        "checkpoint_ns": execution.checkpoint_ns.rpartition(keys.NS_SEP)[0],
        "checkpoint_id": execution.checkpoint_id,
    }
    read = saver.aget_tuple if call.driver.loop else saver.get_tuple
    saved = await call.driver.call(read, {"configurable": call.configurable | place})
    if saved is None:
        return None
    for task_id, channel, interrupts in saved.pending_writes or ():
        if task_id != execution.task_id or channel != keys.INTERRUPT:
            continue
        for asked in interrupts:
            notice = asked.value
            if isinstance(notice, dict) and "biasbreaker" in notice:
                if notice["biasbreaker"] != _VERSION:
                    raise ValueError("this thread was paused by a later release of biasbreaker")
                if (notice["graph"], notice["node"]) == (graph, node):
                    return notice
    return None


async def take_up(guard: Guard, call: NodeCall, notice: Notice) -> Any:
    """What a person released. Raises `Frozen` if they refused, and pauses again while nobody has decided."""
    driver = call.driver
    reviews = guard.reviews
    incident: Incident = await driver.call(reviews.incident, notice["run_id"], notice["output_id"])
    reply = _latest_reply()
    problem = "nobody has reviewed this output yet"
    if incident.outcome is Outcome.ESCALATED and isinstance(reply, Mapping) and "verdict" in reply:
        try:
            await driver.call(_record, reviews, incident, reply)
        except ValueError as error:
            problem = str(error)
    try:
        return await adapter.take_up(guard, driver, call, incident)
    except Frozen:
        if call.decisions:
            raise
    pause(incident.graph, incident.decision, problem)


def _latest_reply() -> Any:
    reply = None
    with suppress(GraphInterrupt):
        while True:
            reply = interrupt(None)
    return reply


def _record(reviews: Reviews, incident: Incident, reply: Mapping[str, Any]) -> None:
    # LangGraph can hand an old reply to a new interrupt, so a verdict says what it is about.
    if reply.get("output_id") != incident.event_id:
        raise ValueError("a verdict needs the `output_id` of this notice")
    verdict = reply["verdict"]
    by = reply.get("by")
    why = reply.get("why")
    if not (isinstance(by, str) and isinstance(why, str)):
        raise ValueError("a verdict needs `by` and `why`, as text")
    which = (incident.run_id, incident.event_id)
    if verdict == "approve":
        reviews.approve(*which, by=by, why=why)
    elif verdict == "reject":
        reviews.reject(*which, by=by, why=why)
    elif verdict == "replace" and reply.get("payload") is not None:
        reviews.replace(*which, payload=reply["payload"], by=by, why=why)
    else:
        raise ValueError('the verdict must be "approve", "reject", or "replace" with a `payload`')
