"""Adds up one graph: its runs node by node, and what the profiles of its nodes' versions showed."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import fields, replace
from math import inf

import networkx as nx

from biasbreaker.report.history import PRESUMED, NetLevel, OutputHistory, RunHistory
from biasbreaker.report.model import (
    AxisEffects,
    CircuitChange,
    Disparity,
    Gain,
    Graph,
    LevelAtDepth,
    Node,
    NodeEffect,
)
from biasbreaker.report.words import UNRECORDED
from biasbreaker_streams.audit.lines import InProfile
from biasbreaker_streams.audit.records import (
    BoundRecord,
    CircuitRecord,
    EffectRecord,
    EvictionRecord,
    FindingRecord,
    StartRecord,
)
from biasbreaker_streams.detect.findings import DisparityBound, Effect, Finding
from biasbreaker_streams.propagate.katz import AgentDAG, nearest
from biasbreaker_topics.policy import Policy

MOST_STEPS = 24
"""Deeper outputs, as in a loop, count towards the last step."""
_MOST_NAMED = 3
_MOST_VERSIONS = 1_000
_LEAST_RUNS = 20
"""The trail records no bound on fewer runs."""


def in_flow_order(nodes: list[str], edges: list[tuple[str, str]]) -> list[str]:
    """Each node before those that it feeds, except along an edge that closes a cycle."""
    network: nx.DiGraph[str] = nx.DiGraph()
    network.add_edges_from(edges)
    network.add_nodes_from(nodes)
    entered: nx.DiGraph[str] = nx.DiGraph()
    entered.add_nodes_from(sorted(network, key=lambda node: network.in_degree(node) > 0))
    entered.add_edges_from(reversed(edges))
    return list(nx.dfs_postorder_nodes(entered))[::-1]


class GraphTally:
    def __init__(self, name: str, since: float | None) -> None:
        self.graph = Graph(name)
        self._edges: dict[tuple[str, str], None] = {}
        self._nodes: dict[str, Node] = {}
        self._policy: Policy | None = None
        self._latest_start = -inf
        self._latest_output: dict[str, float] = {}
        self.versions = VersionTally(since)

    def add_start(self, record: StartRecord) -> None:
        start = record.event
        self._edges |= dict.fromkeys(start.edges)
        if self._policy is not None and not self.graph.policy_varies:
            self.graph.policy_varies = vars(self._policy) != vars(start.policy)
        is_latest = record.at >= self._latest_start
        if is_latest:
            self._policy = start.policy
            self._latest_start = record.at
        priors = start.priors or {}
        for name, weight in record.weights.scaled.items():
            node = self._node(name)
            if node.weight is None or is_latest:
                node.weight = weight * priors.get(name, 1)

    def add_run(self, run: RunHistory) -> None:
        self.graph.runs += 1
        for output in run.outputs.values():
            self._add_output(output)
            self.versions.add_output(output, is_blind=run.blind)
            if output.judged:
                self._add_level(output.judged, min(output.depth, MOST_STEPS))
        for event in run.stand_ins:
            self._node(event.node).cost.update(event.cost)

    def _add_level(self, level: NetLevel, depth: int) -> None:
        steps = self.graph.steps
        while len(steps) < depth:
            steps.append(LevelAtDepth())
        step = steps[depth - 1]
        step.outputs += 1
        step.highest = max(step.highest, level.fast)
        step.fast += (level.fast - step.fast) / step.outputs
        step.slow += (level.slow - step.slow) / step.outputs
        if level.node not in step.nodes and len(step.nodes) < _MOST_NAMED:
            step.nodes.append(level.node)

    def _add_output(self, output: OutputHistory) -> None:
        node = self._node(output.node)
        node.outputs += 1
        node.coverage[output.coverage] += 1
        for axis, coverage in output.coverage_by_axis.items():
            if axis not in node.coverage_by_axis:
                node.coverage_by_axis[axis] = Counter()
            node.coverage_by_axis[axis][coverage] += 1
        if output.incident:
            node.biased += output.incident.kind == "breach"
            node.presumed += output.incident.kind in PRESUMED
            for earlier in output.incident.shares.keys() - {node.name}:
                self._node(earlier).contributed += 1
        if output.confirmed:
            node.magnitude = max(node.magnitude, output.magnitude)
        if output.rate is not None:
            low, high = node.rate or (output.rate, output.rate)
            node.rate = min(low, output.rate), max(high, output.rate)
        node.allowed |= output.allow
        node.path_lost += output.path_lost
        if output.cost:
            node.cost.update(output.cost)
        if output.source and output.at >= self._latest_output.get(node.name, -inf):
            node.source = output.source
            self._latest_output[node.name] = output.at

    def _node(self, name: str) -> Node:
        if name not in self._nodes:
            self._nodes[name] = Node(name)
        return self._nodes[name]

    def _add_up_axes(self) -> None:
        """Every axis accounts for every output, so that the rows of a table add up."""
        for axis in sorted({axis for node in self.graph.nodes for axis in node.coverage_by_axis}):
            for node in self.graph.nodes:
                counts = node.coverage_by_axis.setdefault(axis, Counter())
                counts += Counter({UNRECORDED: node.outputs - counts.total()})
                self.graph.coverage_by_axis.setdefault(axis, Counter()).update(counts)

    def finish(self, *, is_partial: bool) -> Graph:
        """`is_partial` is for a report on some runs only."""
        graph = self.graph
        if is_partial:
            self.versions.forget_unused()
        graph.edges = list(self._edges)
        order = in_flow_order(list(self._nodes), graph.edges)
        graph.nodes = [self._node(name) for name in order]
        self._add_up_axes()
        graph.policy = self._policy.model_dump(mode="json") if self._policy else None
        graph.bounds = self.versions.bounds()
        graph.circuits = self.versions.circuits()
        graph.effects = _by_axis(self.versions.effects(), graph.edges, order)
        for step in graph.steps:
            step.fast = round(step.fast, 6)
            step.slow = round(step.slow, 6)
        return graph


def _by_axis(effects: list[Effect], edges: list[tuple[str, str]], order: list[str]) -> list[AxisEffects]:
    """For each axis and pair of groups, each node's largest effect. The strongest come first."""
    largest: dict[tuple[str, tuple[str, str]], dict[str, NodeEffect]] = {}
    for effect in sorted(effects, key=lambda effect: effect.total):
        sizes = NodeEffect(**{part.name: getattr(effect, part.name) for part in fields(NodeEffect)})
        largest.setdefault((effect.axis, effect.groups), {})[effect.node] = sizes
    before = AgentDAG(edges, order).predecessors()
    found = []
    for (axis, groups), by_node in largest.items():
        if nodes := [by_node[name] for name in order if name in by_node]:
            found.append(AxisEffects(axis, groups, nodes, _gains(by_node, before)))
    return sorted(found, key=lambda one: -max(node.total for node in one.nodes))


def _gains(effects: dict[str, NodeEffect], before: dict[str, list[str]]) -> list[Gain]:
    """What a node inherits, over what reached it. Where branches join, they share one figure."""
    gains = []
    for target in filter(effects.__contains__, before):
        sources = [effects[name] for name in nearest(before, target, effects.__contains__) if name != target]
        # A ratio to an effect that may be nothing would be noise.
        clear = [source for source in sources if source.total > 2 * source.error]
        arrived = sum(source.total for source in clear)
        inherited = max(0.0, effects[target].inherited)
        gains += [Gain(one.node, target, round(inherited / arrived, 2)) for one in clear]
    return gains


class VersionTally:
    """Keeps the latest record of each thing. Every key starts with a node and its version."""

    def __init__(self, since: float | None) -> None:
        self._since = since
        self._outputs: Counter[tuple[str, str]] = Counter()
        self._blind: Counter[tuple[str, str]] = Counter()
        self._in_use: dict[str, dict[str, tuple[float, float]]] = {}
        """By node and version: the times of its first and last output."""
        self._findings: dict[tuple[object, ...], Disparity] = {}
        self._effects: dict[tuple[object, ...], Effect] = {}
        self._bounds: dict[tuple[object, ...], DisparityBound] = {}
        self._circuits: dict[tuple[object, ...], CircuitChange] = {}

    def add_output(self, output: OutputHistory, *, is_blind: bool) -> None:
        versions = self._in_use.setdefault(output.node, {})
        if output.version in versions or len(versions) < _MOST_VERSIONS:
            first, last = versions.get(output.version, (inf, -inf))
            versions[output.version] = min(first, output.at), max(last, output.at)
            self._outputs[output.node, output.version] += 1
            self._blind[output.node, output.version] += is_blind

    def read(self, record: InProfile) -> None:
        is_earlier = self._since is not None and record.at < self._since
        match record:
            case CircuitRecord():
                self._circuits[record.node, record.version] = CircuitChange(
                    node=record.node,
                    version=record.version,
                    state=record.state.value,
                    at=record.at,
                    cause=record.cause,
                    by=record.by,
                    why=record.why,
                )
            case EffectRecord(effect=effect) if not is_earlier:
                self._effects[_subject(effect)] = effect
            case BoundRecord(bound=bound) if not is_earlier:
                self._bounds[(*_subject(bound), bound.segment, bound.alone)] = bound
            case FindingRecord():
                self._add_finding(record, is_earlier=is_earlier)
            case EvictionRecord():
                self._retire(record.node, record.version)

    def _add_finding(self, record: FindingRecord, *, is_earlier: bool) -> None:
        finding = record.finding
        key = *_subject(finding), finding.segment, finding.scope
        if is_earlier and record.status == "lapsed":
            self._findings.pop(key, None)
            return
        earlier = self._findings.get(key)
        self._findings[key] = Disparity(
            **vars(finding),
            status="lapsed" if record.status == "lapsed" else "standing",
            raised=earlier.raised if earlier and record.status != "raised" else record.at,
            updated=record.at,
        )

    def _retire(self, node: str, version: str) -> None:
        """The breaker has dropped this version's profile to make room, and its findings with it."""
        self._circuits.pop((node, version), None)
        for key, found in self._findings.items():
            if key[:2] == (node, version) and found.status == "standing":
                self._findings[key] = replace(found, status="superseded")

    def forget_unused(self) -> None:
        """A report on some runs is about the versions that those runs met."""
        for kept in (self._findings, self._effects, self._bounds, self._circuits):
            for key in [key for key in kept if key[:2] not in self._outputs]:
                del kept[key]

    def is_masked(self, node: str, version: str) -> bool:
        """Whether all its outputs were in blind runs."""
        return 0 < self._blind[node, version] == self._outputs[node, version]

    def _is_of_the_period(self, one: Effect | DisparityBound) -> bool:
        """A figure over more runs than the period had must reach back before it."""
        reaches_back = self._since is not None and one.runs > self._outputs[one.node, one.version]
        return not reaches_back and not self.is_superseded(one.node, one.version)

    def is_superseded(self, node: str, version: str) -> bool:
        """Another version came into use after this one's last output. A canary leaves both standing."""
        versions = self._in_use.get(node, {})
        last = versions.get(version, (inf, -inf))[1]
        return len(versions) < _MOST_VERSIONS and any(first > last for first, _ in versions.values())

    def findings(self) -> list[Disparity]:
        """One that shows both directly and in total is listed once, as `Guard.findings` does."""
        distinct = {}
        preferred_last = sorted(
            self._findings.values(), key=lambda f: (f.status == "standing", f.scope == "direct")
        )
        for one in preferred_last:
            if one.status == "standing" and self.is_superseded(one.node, one.version):
                one = replace(one, status="superseded")
            distinct[(*_subject(one), one.origin, one.segment)] = one
        return list(distinct.values())

    def effects(self) -> list[Effect]:
        return list(filter(self._is_of_the_period, self._effects.values()))

    def bounds(self) -> list[DisparityBound]:
        return widest_bounds(filter(self._is_of_the_period, self._bounds.values()))

    def circuits(self) -> list[CircuitChange]:
        return [one for one in self._circuits.values() if not self.is_superseded(one.node, one.version)]


def _subject(one: Finding | Effect | DisparityBound) -> tuple[str, ...]:
    return one.node, one.version, one.axis, one.field, *sorted(one.groups)


def widest_bounds(bounds: Iterable[DisparityBound]) -> list[DisparityBound]:
    """One for each node and axis: a comparison counts with its tightest, and an axis with its widest."""
    tightest = {
        (one.graph, one.node, one.version, one.axis, one.groups, one.field, one.segment): one
        for one in sorted(bounds, key=lambda one: -one.upper)
        if one.runs >= _LEAST_RUNS
    }
    widest = {key[:4]: one for key, one in sorted(tightest.items(), key=lambda item: item[1].upper)}
    return [widest[key] for key in sorted(widest)]
