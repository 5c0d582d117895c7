"""A node's weight: how much of the graph depends on it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import networkx as nx
import numpy as np

# On a cycle the walks' sum converges only below 1 / spectral radius, and near that it drowns the rest.
_CLAMP = 0.85


@dataclass(frozen=True, init=False)
class AgentDAG:
    """Agents and who hands work to whom. In spite of the name, cycles are allowed."""

    edges: tuple[tuple[str, str], ...]
    nodes: tuple[str, ...]

    def __init__(self, edges: Iterable[tuple[str, str]] = (), nodes: Iterable[str] = ()) -> None:
        distinct = tuple(sorted({(source, target) for source, target in edges}))
        object.__setattr__(self, "edges", distinct)
        object.__setattr__(
            self, "nodes", tuple(sorted({*nodes, *(node for edge in distinct for node in edge)}))
        )

    def predecessors(self) -> dict[str, list[str]]:
        before: dict[str, list[str]] = {node: [] for node in self.nodes}
        for source, target in self.edges:
            before[target].append(source)
        return before


@dataclass(frozen=True)
class Weights:
    weights: dict[str, float]
    """Katz reach downstream, summing to 1."""
    scaled: dict[str, float]
    """What multiplies a magnitude: 1 for the heaviest node, and for those that give the run's answer."""
    attenuation: float
    clamped: bool
    predecessors: dict[str, list[str]]
    v: Literal[1] = 1

    def admits(self, node: str) -> bool:
        """In a graph with no edges every node stands alone at weight 1, so one may join in mid-run."""
        return node in self.scaled or not any(self.predecessors.values())

    def feeds_others(self, node: str) -> bool:
        return any(node in earlier for earlier in self.predecessors.values())


def dependency_weights(
    graph: AgentDAG, *, attenuation: float = 0.5, outputs: Iterable[str] | None = None
) -> Weights:
    """A node's reach is 1 for itself, plus `attenuation` times the reach of each node it feeds.

    >>> dependency_weights(AgentDAG([("router", "worker")])).weights
    {'router': 0.6, 'worker': 0.4}
    """
    if not graph.nodes:
        raise ValueError("the graph has no nodes")
    if not 0 < attenuation <= 1:
        raise ValueError("attenuation must be above 0 and at most 1")
    network: nx.DiGraph[str] = nx.DiGraph()
    network.add_nodes_from(graph.nodes)
    network.add_edges_from(graph.edges)
    sinks = [node for node in graph.nodes if not network.out_degree(node)]
    answering = set(outputs) if outputs is not None else set(sinks if len(sinks) == 1 else ())
    if unknown := sorted(answering - set(graph.nodes)):
        raise ValueError(f"outputs names an unknown node: {unknown[0]!r}")
    reach, used = _reach(network, attenuation)
    total = sum(reach.values())
    heaviest = max(reach.values())
    return Weights(
        {node: reach[node] / total for node in graph.nodes},
        {node: 1.0 if node in answering else round(reach[node] / heaviest, 9) for node in graph.nodes},
        used,
        used < attenuation,
        graph.predecessors(),
    )


def _reach(network: "nx.DiGraph[str]", attenuation: float) -> tuple[dict[str, float], float]:
    """Solve one strongly connected part at a time, from the sinks up."""
    parts = nx.condensation(network)
    order = [sorted(parts.nodes[part]["members"]) for part in reversed(list(nx.topological_sort(parts)))]
    blocks = [nx.to_numpy_array(network.subgraph(members), nodelist=members) for members in order]
    radius = max(
        (float(np.abs(np.linalg.eigvals(block)).max()) for block in blocks if block.any()), default=0.0
    )
    used = min(attenuation, round(_CLAMP / radius, 9)) if radius else attenuation
    reach: dict[str, float] = {}
    for members, block in zip(order, blocks, strict=True):
        beyond = [1 + used * sum(reach.get(target, 0.0) for target in network[node]) for node in members]
        solved = np.linalg.solve(np.eye(len(members)) - used * block, beyond)
        reach.update(zip(members, np.minimum(solved, 1e200).tolist(), strict=True))
    return reach, used


def nodes_on_cycles(graph: AgentDAG) -> int:
    """Weighing a graph takes the cube of this, where without cycles it is linear."""
    network: nx.DiGraph[str] = nx.DiGraph(graph.edges)
    return sum(len(part) for part in nx.strongly_connected_components(network) if len(part) > 1)


def nearest(predecessors: dict[str, list[str]], node: str, wanted: Callable[[str], bool]) -> list[str]:
    """The closest wanted nodes upstream, looking through the others, such as those that are not guarded."""
    found = []
    seen = set()
    frontier = list(predecessors.get(node, ()))
    while frontier:
        candidate = frontier.pop()
        if candidate not in seen:
            seen.add(candidate)
            if wanted(candidate):
                found.append(candidate)
            else:
                frontier.extend(predecessors[candidate])
    return sorted(found)
