"""What happened in one run, as its records tell it. `RunHistories` builds these."""

from dataclasses import dataclass, field
from typing import Any, Literal

from biasbreaker.report.trail.comparisons import TwinComparison
from biasbreaker_streams.audit.lines import Record

UNDECIDED = "undecided"
"""The coverage of an output whose draws never arrived."""

Kind = Literal["breach", "history", "circuit", "unchecked", "held_back", "operator", "unanswered"]
Stage = Literal["output", "repair", "review"]

PRESUMED = frozenset(("history", "circuit"))
"""The kinds of incident whose bias was not confirmed for that person."""
NEVER_HELD = frozenset(("let_through", "released_early", "released_in_outage"))
"""The outcomes of an incident whose output the application got without waiting."""
CORRECTED = frozenset(("repaired", "replaced", "fallback"))
"""The outcomes in which the application got another answer in place of the frozen one."""


@dataclass(slots=True)
class RepairAttempt:
    strategy: str
    result: Literal["measuring", "released", "failed"] = "measuring"
    magnitude: float | None = None
    agrees: bool | None = None
    reason: str = ""


@dataclass(frozen=True, slots=True)
class NetLevel:
    """The two averages of `B_net`, the bias accumulated along the run, after one judgement."""

    node: str
    stage: Stage
    fast: float
    slow: float


@dataclass(slots=True)
class IncidentHistory:
    """An output that was frozen, or that breached and was not held. These fields go into the JSON report."""

    run_id: str
    output_id: str
    graph: str
    node: str
    at: float
    kind: Kind
    outcome: str
    axis: str | None
    magnitude: float
    weight: float
    reason: str
    tau_enter: float | None
    tau_exit: float | None
    twins: list[TwinComparison]
    path: list[NetLevel]
    """From the run's first step, along the highest branch, through each repair."""
    axes: list[str] = field(default_factory=list)
    harmed: bool | None = None
    """Whether the twin fared better, where the node declares which answer is favourable."""
    crossed_cutoff: bool = False
    shares: dict[str, float] = field(default_factory=dict)
    """Each contributing node's share of the blame."""
    settled: float | None = None
    """When a repair or a reviewer ended the wait."""
    attempts: list[RepairAttempt] = field(default_factory=list)
    review: Record | None = None
    text: dict[str, Any] | None = None

    def swaps(self, axis: str | None) -> list[list[str]]:
        """The terms that were edited. A twin that moves several axes files them all under its own name."""
        edits = (self.text or {}).get("swaps") or {}
        return list(edits.get(axis) or next(iter(edits.values()), ()))


@dataclass(slots=True)
class OutputHistory:
    """One call of a guarded node, over all of its events."""

    node: str
    version: str
    source: str | None
    at: float
    weight: float
    before: "OutputHistory | None"
    """Of the outputs that it consumed, the one with the highest `B_net`."""
    depth: int
    payload_digest: str | None = None
    screens: list[Record] = field(default_factory=list)
    event: Record = field(default_factory=dict)
    """Each field as the first of its events to have it gave it."""
    cost: dict[str, int] = field(default_factory=dict)
    path_lost: bool = False
    answer: Record | None = None
    """The sample of its answer, or of the repair that was released in its place."""
    repaired_answer: Record | None = None
    coverage: str = UNDECIDED
    coverage_by_axis: dict[str, str] = field(default_factory=dict)
    rate: float | None = None
    magnitude: float = 0.0
    confirmed: bool = False
    """The magnitude was measured in this run, and is not the node's earlier finding standing in."""
    known_gaps: frozenset[str] = frozenset()
    """The axes on which the node had a finding at the time."""
    reason: str = ""
    judged: NetLevel | None = None
    latest: NetLevel | None = None
    incident: IncidentHistory | None = None
    released: bool = False
    """The application got this answer, or one in its place."""
    released_unchecked: bool = False
    """It went out at once, and was checked in the background."""
    retried: bool = False
    """It was not released, and the node was called again."""
    unanswered: str | None = None
    """What the producer did, if the decision did not reach it in time."""
    probes: list[Record] = field(default_factory=list)
    awaits: str | None = None


@dataclass(slots=True)
class RunHistory:
    run_id: str
    graph: str
    at: float
    start: Record = field(default_factory=dict)
    """Empty when the first records have expired."""
    outputs: dict[str, OutputHistory] = field(default_factory=dict)
    events: dict[str, str] = field(default_factory=dict)
    """The id of the output that each event was about."""
    groups: dict[str, str] = field(default_factory=dict)
    """By axis, the person's own group."""
    twin_distances: list[dict[str, dict[str, float]]] = field(default_factory=list)
    """For each twin run of the whole pipeline, how far each field of each node moved."""
    ended: str | None = None
    ended_at: float | None = None
    sealed: bool = False
    unanswered: dict[str, str] = field(default_factory=dict)
    """What the producer did about each event whose decision it did not get."""

    @property
    def shadow(self) -> bool:
        return bool(self.start.get("mode") == "shadow")

    @property
    def incidents(self) -> list[IncidentHistory]:
        return [output.incident for output in self.outputs.values() if output.incident]

    @property
    def lost(self) -> dict[str, str]:
        """The unanswered events that never reached the breaker at all."""
        return {event: action for event, action in self.unanswered.items() if event not in self.events}

    def is_final(self, node: str) -> bool:
        """Whether the node gives the run's answer: it is named as an output, or hands work to nobody."""
        if named := self.start.get("outputs"):
            return node in named
        return all(source != node for source, _ in self.start.get("edges", ()))
