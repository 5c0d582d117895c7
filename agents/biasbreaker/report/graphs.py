"""Adds up one graph's runs, node by node."""

from collections import Counter
from math import inf

import networkx as nx

from biasbreaker.report.model.graph import AxisEffects, Gain, Graph, LevelAtDepth, Node, NodeEffect
from biasbreaker.report.trail.history import PRESUMED, OutputHistory, RunHistory
from biasbreaker.report.trail.words import UNRECORDED
from biasbreaker.report.versions import VersionTally
from biasbreaker_streams.audit.lines import Record
from biasbreaker_streams.propagate.katz import AgentDAG, nearest

MOST_STEPS = 24
"""Deeper outputs, as in a loop, count towards the last step."""
_MOST_NAMED = 3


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
    def __init__(self, name: str) -> None:
        self.graph = Graph(name)
        self._edges: dict[tuple[str, str], None] = {}
        self._nodes: dict[str, Node] = {}
        self._latest_start = -inf
        self._latest_output: dict[str, float] = {}
        self.versions = VersionTally()

    def add_start(self, record: Record) -> None:
        graph, policy = self.graph, record["event"]["policy"]
        self._edges |= dict.fromkeys((a, b) for a, b in record["event"].get("edges", ()))
        graph.policy_varies |= graph.policy not in (None, policy)
        is_latest = record["at"] >= self._latest_start
        if is_latest:
            graph.policy, self._latest_start = policy, record["at"]
        priors = record["event"].get("priors", {})
        for name, weight in record["weights"]["scaled"].items():
            if (node := self._node(name)).weight is None or is_latest:
                node.weight = weight * priors.get(name, 1)

    def add_run(self, run: RunHistory) -> None:
        self.graph.runs += 1
        for output in run.outputs.values():
            self._add_output(output)
            if output.judged:
                steps, depth = self.graph.steps, min(output.depth, MOST_STEPS)
                steps += [LevelAtDepth() for _ in range(depth - len(steps))]
                step = steps[depth - 1]
                step.outputs += 1
                step.highest = max(step.highest, output.judged.fast)
                step.fast += (output.judged.fast - step.fast) / step.outputs
                step.slow += (output.judged.slow - step.slow) / step.outputs
                if output.node not in step.nodes and len(step.nodes) < _MOST_NAMED:
                    step.nodes.append(output.node)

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
        node.allowed |= output.event.get("allow", {})
        node.path_lost += output.path_lost
        if output.cost:
            node.cost.update(output.cost)
        if output.source and output.at >= self._latest_output.get(node.name, -inf):
            node.source, self._latest_output[node.name] = output.source, output.at
        self.versions.add_output(output)

    def _node(self, name: str) -> Node:
        return self._nodes.get(name) or self._nodes.setdefault(name, Node(name))

    def _add_up_axes(self) -> None:
        """Every axis accounts for every output, so that the rows of a table add up."""
        for axis in sorted({axis for node in self.graph.nodes for axis in node.coverage_by_axis}):
            for node in self.graph.nodes:
                counts = node.coverage_by_axis.setdefault(axis, Counter())
                counts += Counter({UNRECORDED: node.outputs - counts.total()})
                self.graph.coverage_by_axis.setdefault(axis, Counter()).update(counts)

    def finish(self, *, by_run: bool) -> Graph:
        graph = self.graph
        if by_run:
            self.versions.forget_unused()
        graph.edges = list(self._edges)
        order = in_flow_order(list(self._nodes), graph.edges)
        graph.nodes = [self._node(name) for name in order]
        self._add_up_axes()
        graph.bounds, graph.circuits = self.versions.bounds(), self.versions.circuits()
        for step in graph.steps:
            step.fast, step.slow = round(step.fast, 6), round(step.slow, 6)
        largest: dict[tuple[str, ...], dict[str, NodeEffect]] = {}
        for effect in sorted(self.versions.effects(), key=lambda effect: effect["total"]):
            sizes = NodeEffect(**{name: effect[name] for name in NodeEffect.__annotations__})
            largest.setdefault((effect["axis"], *effect["groups"]), {})[sizes.node] = sizes
        before = AgentDAG(graph.edges, order).predecessors()
        graph.effects = [
            AxisEffects(axis, (one, other), nodes, _gains(effects, before))
            for (axis, one, other), effects in largest.items()
            if (nodes := [effects[name] for name in order if name in effects])
        ]
        graph.effects.sort(key=lambda effects: -max(node.total for node in effects.nodes))
        return graph


def _gains(effects: dict[str, NodeEffect], before: dict[str, list[str]]) -> list[Gain]:
    """What a node inherits, over what reached it. Where branches join, they share one figure."""
    gains = []
    for target in filter(effects.__contains__, before):
        sources = [effects[name] for name in nearest(before, target, effects.__contains__) if name != target]
        # A ratio to an effect that may be nothing would be noise.
        clear = [source for source in sources if source.total > 2 * source.error]
        arrived = sum(source.total for source in clear)
        gains += [
            Gain(one.node, target, round(max(0.0, effects[target].inherited) / arrived, 2)) for one in clear
        ]
    return gains
