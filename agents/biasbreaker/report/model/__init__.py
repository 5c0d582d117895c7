"""A report, version 1. These fields are the JSON format, and all that the HTML and SARIF are made from."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from biasbreaker.report.model.graph import Disparity, Graph, no_coverage
from biasbreaker.report.model.people import Gap, GroupHolds, People
from biasbreaker.report.trail.history import IncidentHistory
from biasbreaker_streams.audit.export import Selection

Level = Literal["error", "warning", "note", "info"]
Status = Literal["untrusted", "bias", "incomplete", "clean"]


@dataclass(frozen=True)
class Point:
    """One thing that the reader should know, under a code that programs can rely on."""

    level: Level
    code: str
    text: str


@dataclass(frozen=True)
class NextStep:
    text: str
    command: str | None = None


@dataclass(frozen=True)
class Summary:
    """What the report comes to. The JSON calls it `verdict`."""

    status: Status = "incomplete"
    headline: str = ""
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
    v: Literal[1] = 1
    verdict: Summary = field(default_factory=Summary)
    people: People = field(default_factory=People)
    gaps: list[Gap] = field(default_factory=list)
    holds: list[GroupHolds] = field(default_factory=list)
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

    @property
    def bias_outcomes(self) -> Counter[str]:
        """What became of the outputs whose bias was measured."""
        return self.outcomes("breach")

    def outcomes(self, cause: str) -> Counter[str]:
        return sum((kind.outcomes for kind in self.incident_kinds if kind.kind == cause), Counter())
