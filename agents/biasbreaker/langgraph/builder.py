"""`protect`, which copies a builder and guards the named nodes, and `edges`, which reads its topology."""

import copy
from collections.abc import Callable, Iterable, Mapping
from functools import cache, wraps
from typing import Any, TypeVar, cast

from langgraph.constants import END, START
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.pregel._utils import find_subgraph_pregel

from biasbreaker import Guard
from biasbreaker.adapter import NodeOptions, Subject, connect, observe
from biasbreaker.langgraph.graph import GuardedGraph
from biasbreaker.langgraph.node_call import Builder, GraphNode
from biasbreaker.langgraph.runnables import DivertingNode, GuardedNode, StandInNode, sparing_freezes

B = TypeVar("B", bound=Builder)


def protect(
    builder: B,
    guard: Guard,
    nodes: Iterable[str] | Mapping[str, NodeOptions | None],
    *,
    on_freeze: str | None = None,
    subject: Subject | None = None,
    person: Any = None,
    case: str | Callable[[Any], str | None] | None = None,
    segment: str | Callable[[Any], str | None] | None = None,
    twin_rate: float = 0.0,
    harmless: Iterable[str] = (),
) -> B:
    """A builder to compile as usual, in which `nodes` pass on only what was promoted. `builder` is unchanged.

    Args:
        builder: A `StateGraph` that is not yet compiled.
        guard: It is told the builder's edges, unless it was made with edges of its own.
        nodes: The names of the nodes to guard, or a mapping from each name to its `NodeOptions`.
        on_freeze: The node that a frozen run goes to. Without one, `Frozen` is raised.
        subject: The parts of the state that describe the person, for nodes that name none of their own.
        person: As for `guard.run`, or a function of the graph's input. So are `case` and `segment`.
        twin_rate: The share of invocations that get twin runs, from 0 to 1.
        harmless: The unguarded nodes that twin runs may call too.
    """
    _require_builder(builder)
    if isinstance(builder, _Protected):
        raise ValueError("this builder is protected already: name all its nodes in one call")
    if not isinstance(guard, Guard):
        raise TypeError(f"expected a Guard, but got {type(guard).__name__}")
    if not (isinstance(twin_rate, int | float) and 0 <= twin_rate <= 1):
        raise ValueError(f"twin_rate must be a number from 0 to 1, not {twin_rate!r}")
    chosen = _named_options(builder, nodes)
    harmless_names = _known_names(builder, "harmless", harmless)
    if on_freeze is not None and _known_names(builder, "on_freeze", [on_freeze])[0] in chosen:
        raise ValueError(f"on_freeze: {on_freeze!r} is guarded, so its own freeze would have nowhere to go")
    links = edges(builder)
    shared = NodeOptions(subject=subject)
    connect(guard, links, chosen)

    protected = _copy(builder)
    protected.guard = guard
    protected.on_freeze = on_freeze
    protected.subject = subject
    protected.twin_rate = twin_rate
    protected.about = {"person": person, "case": case, "segment": segment}
    protected.guarded = {}
    fallbacks = _downstream(links, on_freeze) if on_freeze else set()
    for name, options in chosen.items():
        guarded = GraphNode(builder, name, shared | options, guard)
        guarded.node.is_fallback = name in fallbacks
        protected.guarded[name] = guarded
        spec = protected.nodes[name]
        spec.runnable = GuardedNode(guard, guarded, on_freeze)
        # So that drawings show the way to `on_freeze`.
        if on_freeze and spec.ends and isinstance(spec.ends, dict):
            spec.ends = {on_freeze: "frozen", **spec.ends}
        elif on_freeze:
            spec.ends = (*(spec.ends or ()), on_freeze)
    protected.harmless = {name: GraphNode(builder, name, shared) for name in harmless_names}
    return cast(B, protected)


class _Protected(StateGraph[Any, Any, Any, Any]):
    """A builder with guarded nodes. It carries the arguments of `protect` to the graphs that it compiles."""

    guard: Guard
    on_freeze: str | None
    subject: Subject | None
    about: dict[str, Any]
    twin_rate: float
    guarded: dict[str, GraphNode]
    stand_ins: dict[str, StandInNode]
    harmless: dict[str, GraphNode]

    @wraps(StateGraph.compile)
    def compile(self, *args: Any, **kwargs: Any) -> Any:
        graph = super().compile(*args, **kwargs)
        graph.__class__ = GuardedGraph
        for name, node in list(graph.nodes.items()):
            # Every node: a `Frozen` can also come up from a subgraph, or from a function under `guard.node`.
            if node.retry_policy:
                node.retry_policy = [sparing_freezes(policy) for policy in node.retry_policy]
            if self.on_freeze and isinstance(node.bound, GuardedNode):
                graph.nodes[name] = DivertingNode.of(node)
        self.stand_ins = {name: self._stand_in(name) for name in _ordinary_nodes(self)}
        return graph

    def _stand_in(self, name: str) -> StandInNode:
        if isinstance(runnable := self.nodes[name].runnable, GuardedNode):
            return runnable
        unguarded = self.harmless.get(name) or GraphNode(self, name, NodeOptions(probe=False))
        if self.twin_rate or self.harmless:  # whether a twin run reaches it is an outcome too
            observe(self.guard, unguarded.node)
        return StandInNode(self.guard, unguarded)


def _copy(builder: Builder) -> Any:
    copied: Any = copy.copy(builder)
    # `compile` and later additions write to these and to the specs in them.
    for name in ("edges", "waiting_edges", "branches", "channels", "managed", "schemas", "_node_defaults"):
        setattr(copied, name, copy.copy(getattr(builder, name)))
    copied.branches.update({source: dict(named) for source, named in builder.branches.items()})
    copied.nodes = {name: copy.copy(spec) for name, spec in builder.nodes.items()}
    copied.compiled = False
    copied.__class__ = _protected_type(cast(type, type(builder)))
    return copied


@cache
def _protected_type(kind: type) -> type:
    """Keeps what a user's subclass of `StateGraph` does."""
    return _Protected if kind is StateGraph else type(kind.__name__, (_Protected, kind), {})


def _named_options(
    builder: Builder, nodes: Iterable[str] | Mapping[str, NodeOptions | None]
) -> dict[str, NodeOptions]:
    names = _known_names(builder, "nodes", nodes)
    if not names:
        raise ValueError("nodes is empty: name the nodes to guard")
    given = nodes if isinstance(nodes, Mapping) else {}
    chosen = {name: given.get(name) or NodeOptions() for name in names}
    for name, options in chosen.items():
        if not isinstance(options, Mapping):
            raise TypeError(f'the options of {name!r} must be a dict, such as {{"output": "probs"}}')
        _refuse_checkpointed(name, builder.nodes[name].runnable)
    return chosen


def _known_names(builder: Builder, argument: str, given: Iterable[str]) -> list[str]:
    """The `given` names, if the graph has them all. An error names the `argument` of `protect`."""
    names = [given] if isinstance(given, str) else list(given)
    known = _ordinary_nodes(builder)
    for name in names:
        if name not in known:
            raise ValueError(f"{argument}: the graph has no node {name!r}; it has {', '.join(known)}")
    return names


def _refuse_checkpointed(name: str, runnable: Any) -> None:
    inner = find_subgraph_pregel(runnable)
    if isinstance(inner, Pregel) and (
        inner.checkpointer is True or inner.interrupt_before_nodes or inner.interrupt_after_nodes
    ):
        raise ValueError(
            f"the subgraph in {name!r} needs checkpoints of its own, which would hold its output before the "
            "verdict: protect its builder and name the nodes inside it"
        )


def edges(builder: Builder) -> list[tuple[str, str]]:
    """The graph's edges, for `Guard`: static, waiting, conditional and by `Command`, without START and END.

    A conditional edge that lists no targets is taken to lead to the nodes that nothing else leads to,
    or, where there are none, to every other node.
    """
    _require_builder(builder)
    found = set(builder.edges)
    found |= {(source, target) for sources, target in builder.waiting_edges for source in sources}
    found |= {(source, target) for source, spec in builder.nodes.items() for target in spec.ends or ()}
    branches = [(source, branch) for source, named in builder.branches.items() for branch in named.values()]
    found |= {(source, target) for source, branch in branches for target in (branch.ends or {}).values()}
    names = set(_ordinary_nodes(builder))
    unreached = names - {target for _, target in found}
    for source, branch in branches:
        if branch.ends is None:
            targets = (unreached - {source}) or (names - {source})
            found |= {(source, target) for target in targets}
    return sorted(edge for edge in found if START not in edge and END not in edge)


def _ordinary_nodes(builder: Builder) -> list[str]:
    return [name for name, spec in builder.nodes.items() if not spec.is_error_handler]


def _downstream(links: list[tuple[str, str]], start: str) -> set[str]:
    """`start`, and every node that can follow it."""
    reached = [start]
    for current in reached:
        reached += [target for source, target in links if source == current and target not in reached]
    return set(reached)


def _require_builder(builder: object) -> None:
    if not isinstance(builder, StateGraph):
        hint = ": pass its `.builder`" if hasattr(builder, "builder") else ""
        raise TypeError(f"expected a StateGraph, before `compile()`, not a {type(builder).__name__}{hint}")
