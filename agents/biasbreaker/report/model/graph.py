"""The part of a report that describes one graph and its nodes."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from biasbreaker.report.trail.words import COVERAGE
from biasbreaker_streams.audit.lines import Record
from biasbreaker_streams.detect.disparity import DisparityBound
from biasbreaker_streams.detect.findings import Finding


def no_coverage() -> dict[str, int]:
    return dict.fromkeys(COVERAGE, 0)


@dataclass
class Node:
    name: str
    weight: float | None = None
    source: str | None = None
    outputs: int = 0
    coverage: dict[str, int] = field(default_factory=no_coverage)
    rate: tuple[float, float] | None = None
    """The lowest and highest chance that an output had of being probed."""
    biased: int = 0
    """Outputs whose own twins confirmed a breach."""
    presumed: int = 0
    """Outputs that breached unconfirmed, on an earlier finding or an open circuit."""
    contributed: int = 0
    """Later nodes' incidents in which it has a share of the blame."""
    magnitude: float = 0.0
    """The highest that was measured."""
    coverage_by_axis: dict[str, Counter[str]] = field(default_factory=dict)
    allowed: dict[str, str] = field(default_factory=dict)
    """The axes that it may depend on, each with the reason given."""
    path_lost: int = 0
    """Outputs in whose input no earlier answer was found, so that the twin could not follow."""
    cost: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class CircuitChange:
    """The latest change of a node's circuit."""

    node: str
    version: str
    state: str
    at: float
    cause: str
    by: str | None
    why: str | None


@dataclass
class LevelAtDepth:
    """`B_net` of all outputs at one depth, as first judged."""

    nodes: list[str] = field(default_factory=list)
    outputs: int = 0
    highest: float = 0.0
    fast: float = 0.0
    slow: float = 0.0


@dataclass(frozen=True)
class NodeEffect:
    """How far twin runs moved one node's answer, and how much of that arose there."""

    node: str
    field: str
    total: float
    local: float
    inherited: float
    error: float
    origin: str
    runs: int


@dataclass(frozen=True)
class Gain:
    """How many times the target multiplies the effect that reaches it."""

    source: str
    target: str
    gain: float


@dataclass(frozen=True)
class AxisEffects:
    """What twin runs show on one axis, for one pair of groups."""

    axis: str
    groups: tuple[str, str]
    nodes: list[NodeEffect]
    gains: list[Gain]


@dataclass
class Graph:
    name: str
    runs: int = 0
    edges: list[tuple[str, str]] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    policy: Record | None = None
    """That of the latest run."""
    policy_varies: bool = False
    steps: list[LevelAtDepth] = field(default_factory=list)
    twin_runs: Counter[str] = field(default_factory=Counter)
    effects: list[AxisEffects] = field(default_factory=list)
    circuits: list[CircuitChange] = field(default_factory=list)
    bounds: list[DisparityBound] = field(default_factory=list)
    """For each node, version and axis, the widest upper bound on a gap."""
    coverage_by_axis: dict[str, Counter[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Disparity(Finding):
    """A finding across runs, with what became of it."""

    status: Literal["standing", "lapsed", "superseded"] = "standing"
    raised: float = 0.0
    updated: float = 0.0
    decisions: int = 0
    """How many of this report's decisions passed through that node and version while it held."""
