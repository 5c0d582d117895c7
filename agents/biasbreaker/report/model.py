"""A report, version 2. These fields are the JSON format, and all that the HTML and SARIF are made from."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from biasbreaker.report.history import IncidentHistory
from biasbreaker.report.words import COVERAGE
from biasbreaker_streams.audit.selection import Selection
from biasbreaker_streams.detect.findings import DisparityBound, Finding

Severity = Literal["error", "warning", "note", "info"]
"""From the worst down."""
ReportStatus = Literal["untrusted", "bias", "incomplete", "blind", "clean"]


# People.


@dataclass
class People:
    """The four counts after `total` add up to it, and the next eight add up to `decided`."""

    total: int = 0
    decided: int = 0
    waiting: int = 0
    stopped: int = 0
    running: int = 0
    biased: int = 0
    suspect: int = 0
    blind: int = 0
    partly_blind: int = 0
    untested: int = 0
    partly_tested: int = 0
    corrected: int = 0
    clean: int = 0
    protection: Counter[str] = field(default_factory=Counter)
    """Those who are decided, again: by how far they were masked or tested, whatever that showed."""
    crashed: int = 0
    """Of those stopped, the ones whose run the application left with an error."""
    bias_found: int = 0
    """Those whose own twins confirmed a breach, whatever came of it."""
    bias_presumed: int = 0
    """Those others for whom a breach was presumed from earlier runs."""
    unequal: Counter[str] = field(default_factory=Counter)
    """Those with bias found or presumed, by the count above that each is in."""
    final_differed: int = 0
    """Of the biased, those whose twin is on record with another final answer."""
    would_hold: int = 0
    """Those whom the guard would have held, but for shadow mode."""
    went_on: int = 0
    """Those with no decision for whom a biased answer was passed on all the same."""
    twin_differed: int = 0
    awaiting_resume: int = 0
    """Of those waiting, the ones whom a reviewer has released and the application has not taken up."""
    waiting_since: float | None = None
    runs: dict[str, list[str]] = field(default_factory=dict)
    """For each count, the ids of its earliest runs."""
    runs_by_protection: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class GroupGap:
    """How differently one node treats two groups. Each gap has this one figure throughout the report."""

    graph: str
    node: str
    version: str
    segment: str | None
    axis: str
    groups: tuple[str, str]
    """The group for which `option` is higher, then the other."""
    field: str
    option: str
    size: float | None
    """A share of the answer's range. None where the answer has no range."""
    difference: float | None = None
    """In the answer's own units, where it has no range."""
    interval: tuple[float, float] | None = None
    basis: Literal["standing", "lapsed", "superseded", "incidents"]
    """The status of the finding across runs that showed it; or with none, incidents did."""
    runs: int
    """How many comparisons of the two groups its figure is the mean of."""
    origin: str
    disadvantaged: str | None = None
    """Known only where the node declares which answer is favourable."""
    decisions: int = 0
    """How many of the biased and suspect decisions it is behind."""
    biased: int = 0
    """Of those, the biased ones."""
    within: tuple[tuple[str, str], ...] = ()
    """The other axes and groups to whose people it is confined."""
    shares: dict[str, float]
    """Where incidents traced it to several nodes, the mean share of each."""
    current: bool
    """It has not lapsed, and no other version of the node has taken over."""
    masked: bool = False
    """Only stand-ins showed it: the node's real inputs were masked."""


@dataclass(frozen=True)
class MaskShift:
    """How far masking moves a node's average answer, against that for the audited sample's stand-ins."""

    graph: str
    node: str
    version: str
    field: str
    option: str
    is_share: bool
    """Of the answer's range. Otherwise the shift is in the answer's own units."""
    shift: float
    interval: tuple[float, float] | None
    """95%. None for a small sample."""
    runs: int


@dataclass(frozen=True, kw_only=True)
class GroupHolds:
    """How often, and for how long, the guard itself held up the people of one group."""

    graph: str
    axis: str
    group: str | None
    """None for everyone whose group on this axis is not on record."""
    people: int
    held: int
    waiting: int
    stopped: int
    median_delay: float | None
    longest_delay: float | None
    """In seconds. Those who still wait count with their wait so far."""


# Graphs and their nodes.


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
    policy: dict[str, Any] | None = None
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


# The whole.


@dataclass(frozen=True)
class Point:
    """One thing that the reader should know, under a code that programs can rely on."""

    level: Severity
    code: str
    text: str


@dataclass(frozen=True)
class NextStep:
    text: str
    command: str | None = None


@dataclass(frozen=True)
class Summary:
    """What the report comes to. The JSON calls it `verdict`."""

    status: ReportStatus = "incomplete"
    headline: str = ""
    sentences: tuple[str, ...] = ()
    """What the first screen says under the headline."""
    points: tuple[Point, ...] = ()
    next_steps: tuple[NextStep, ...] = ()


@dataclass
class Integrity:
    status: Literal["verified", "needs_key", "damaged"] = "damaged"
    fault: str | None = None
    keyed: bool = False
    framed: bool = False
    records: int = 0
    left_out: int = 0
    expired: int = 0


@dataclass
class Scope:
    selections: list[Selection] = field(default_factory=list)
    """The export's and the report's, where there is one."""
    first: float | None = None
    last: float | None = None
    exported: float | None = None
    with_text: bool = False
    with_findings: bool = True
    """False for an export of single runs, which holds none."""
    export: str | None = None
    """The file that the report was made from, if it was."""
    engine: list[str] | None = None
    """The flags that name the store or the broker that it was made from, if they are known."""


class ScannedFile(NamedTuple):
    place: str
    status: str
    run_id: str
    """Of the latest try."""


@dataclass(frozen=True)
class ScannedFiles:
    """Of a scan. A file that could not be read, or whose agent raised, may have left no record."""

    total: int
    failed: list[str]
    untested: list[str]


@dataclass
class Totals:
    runs: int = 0
    biased_runs: int = 0
    """With a breach that the run's own twins confirmed."""
    presumed_runs: int = 0
    """With no such breach, but one presumed from earlier runs."""
    shadow_runs: int = 0
    open_runs: int = 0
    abandoned_runs: int = 0
    outputs: int = 0
    coverage: dict[str, int] = field(default_factory=no_coverage)
    coverage_by_axis: dict[str, Counter[str]] = field(default_factory=dict)
    cost: Counter[str] = field(default_factory=Counter)
    tolerated: int = 0
    promoted_unchecked: int = 0
    unanswered: Counter[str] = field(default_factory=Counter)
    failed_audits: int = 0
    """Masked answers in the audited sample for which the stand-ins gave none."""
    rejects: int = 0
    erasures: int = 0
    incidents: int = 0


@dataclass
class IncidentKind:
    """All incidents of one node that have the same cause and axis."""

    graph: str
    node: str
    kind: str
    axis: str | None
    example: str
    """The run with the highest magnitude."""
    count: int = 0
    magnitude: float = 0.0
    outcomes: Counter[str] = field(default_factory=Counter)


@dataclass
class Repairs:
    strategy: str
    attempts: int = 0
    released: int = 0
    compared: int = 0
    """Released repairs that could be compared with the twin-averaged answer. Text cannot."""
    agreeing: int = 0
    agreement: float | None = None


@dataclass
class RejectOrLimit:
    """Messages that were rejected, or a limit that was reached, by cause."""

    kind: Literal["reject", "limit"]
    graph: str | None
    cause: str
    count: int = 0


@dataclass
class Report:
    v: Literal[2] = 2
    verdict: Summary = field(default_factory=Summary)
    people: People = field(default_factory=People)
    gaps: list[GroupGap] = field(default_factory=list)
    shifts: list[MaskShift] = field(default_factory=list)
    holds: list[GroupHolds] = field(default_factory=list)
    scan: ScannedFiles | None = None
    integrity: Integrity = field(default_factory=Integrity)
    scope: Scope = field(default_factory=Scope)
    totals: Totals = field(default_factory=Totals)
    graphs: list[Graph] = field(default_factory=list)
    findings: list[Disparity] = field(default_factory=list)
    incident_kinds: list[IncidentKind] = field(default_factory=list)
    incidents: list[IncidentHistory] = field(default_factory=list)
    repairs: list[Repairs] = field(default_factory=list)
    lapses: list[RejectOrLimit] = field(default_factory=list)

    @property
    def standing(self) -> list[Disparity]:
        return [finding for finding in self.findings if finding.status == "standing"]
