"""What happened in one run. `histories.py` builds these from records, and every figure is made from them."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypedDict

from biasbreaker_streams.audit.records import RecordedOutput, RecordedProbe, RecordedStart, ScreenDistances
from biasbreaker_topics.base import Action, Coverage, Next, Verdict
from biasbreaker_topics.samples import Sample, Scale

UNDECIDED = "undecided"
"""The coverage of an output whose draws never arrived."""
PARTLY_BLIND = "partly_blind"
"""The coverage `partial` in a blind run, where it is said of the mask and not of a test."""
ALLOWED = "allowed"
"""The coverage of an axis that the node may depend on."""
BOTH = " + "
"""Joins the axes, and the groups, of a difference that is due to several axes together."""

Cause = Literal[
    "breach", "history", "circuit", "unchecked", "unmasked", "held_back", "operator", "unanswered"
]
"""Why there was an incident. The JSON report calls it `kind`."""
Fate = Literal[
    "open",
    "escalated",
    "repaired",
    "fallback",
    "approved",
    "replaced",
    "rejected",
    "dropped",
    "let_through",
    "favoured",
    "released_early",
    "released_in_outage",
]
"""What came of an incident. The JSON report calls it `outcome`."""
Stage = Literal["output", "repair", "review"]

PRESUMED: frozenset[Cause] = frozenset(("history", "circuit"))
"""Bias was not confirmed for that person."""
NEVER_HELD: frozenset[Fate] = frozenset(("let_through", "favoured", "released_early", "released_in_outage"))
"""The application got the output without waiting."""
CORRECTED: frozenset[Fate] = frozenset(("repaired", "replaced", "fallback"))
"""The application got another answer in place of the frozen one."""
RELEASED_BY_REVIEWER: frozenset[Fate] = frozenset(("approved", "replaced"))


class Quantity(NamedTuple):
    """One number in a node's answers."""

    field: str
    option: str
    """A choice, or "score"."""
    is_share: bool
    """Of the answer's range. A score with no range is in its own units."""


class Units(NamedTuple):
    """How to read the scores in an output's samples."""

    score_range: tuple[float, float] | None
    scales: dict[str, Scale]

    def as_share(self, field: str, difference: float) -> float | None:
        """Of the score's range, if it has one."""
        if field in self.scales:
            return difference if "range" in self.scales[field] else None
        low, high = self.score_range or (0, 0)
        return difference / (high - low) if high > low else None

    def is_relative(self, field: str) -> bool:
        """The trail holds only its distance from the person's own, which may be a detail of theirs."""
        return field in self.scales and self.scales[field].get("relative", False)

    def as_given(self, field: str, score: float) -> float:
        """In the node's own units."""
        if field not in self.scales or "range" not in self.scales[field]:
            return score
        low, high = self.scales[field]["range"]
        return round(score * (high - low) + (0 if self.is_relative(field) else low), 6)


NO_UNITS = Units(None, {})
Differences = dict[tuple[str, str, str], dict[Quantity, float]]
"""By axis, group and twin's group: the person's answer minus the twin's."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TwinComparison:
    """One difference that was confirmed, or that an open circuit presumed from a single twin."""

    axis: str
    group: str
    twin_group: str
    field: str
    option: str | None
    """The choice that moved most, "score", or None for text."""
    answer: float | None
    twin_answer: float | None
    is_relative: bool
    """Both answers are given less the person's own."""
    magnitude: float
    interval: tuple[float, float] | None
    p_value: float | None
    """None, like the interval, where the difference was presumed."""
    draws: int
    """On the smaller arm."""
    swapped: int
    """How many terms the edit changed, if the producer said."""
    gap: float | None
    """`answer` minus `twin_answer`, as a share of their range. None for text, or a score with no range."""
    also_moved: tuple[str, ...]
    """The other axes that this twin changed, which the difference was not found to be due to."""

    @property
    def is_confirmed(self) -> bool:
        return self.p_value is not None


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


@dataclass(frozen=True, slots=True)
class GivenVerdict:
    verdict: Verdict
    by: str
    why: str
    at: float


class IncidentText(TypedDict, total=False):
    """What an export with text holds of an incident. What was erased is left out."""

    frozen: Any
    swaps: dict[str, list[list[str]]] | None
    matches_digest: bool
    replacement: Any


@dataclass(slots=True, kw_only=True)
class IncidentHistory:
    """An output that was frozen, or that breached and was not held. These fields go into the JSON report."""

    run_id: str
    output_id: str
    graph: str
    node: str
    at: float
    kind: Cause
    outcome: Fate
    axis: str | None = None
    magnitude: float
    weight: float
    reason: str
    tau_enter: float | None
    tau_exit: float | None
    twins: list[TwinComparison] = field(default_factory=list)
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
    review: GivenVerdict | None = None
    text: IncidentText | None = None

    def swaps(self, axis: str) -> list[list[str]]:
        """The terms that were edited. A twin that moves several axes files them all under its own name."""
        edits = self.text.get("swaps") if self.text else None
        if not edits:
            return []
        return edits.get(axis) or next(iter(edits.values()))


@dataclass(slots=True, kw_only=True)
class OutputHistory:
    """One call of a guarded node, over all of its events."""

    output_id: str
    node: str
    version: str
    source: str | None
    at: float
    weight: float
    before: "OutputHistory | None"
    """Of the outputs that it consumed, the one with the highest `B_net`."""
    depth: int

    # What the producer sent. Each is from the first event that had it.
    answer: Sample | None = None
    """The sample of its answer, or of the repair that was released in its place."""
    payload_digest: str | None = None
    units: Units = NO_UNITS
    favourable: str | None = None
    allow: dict[str, str] = field(default_factory=dict)
    """The axes that the node may depend on, each with the reason."""
    removed: dict[str, int] = field(default_factory=dict)
    """In a blind run: how many cues were masked, by axis."""
    cost: dict[str, int] = field(default_factory=dict)
    """Summed over its events."""

    # What the check showed.
    screens: tuple[ScreenDistances, ...] = ()
    differences: Differences = field(default_factory=dict)
    coverage: str = UNDECIDED
    """A `Coverage`'s value, `PARTLY_BLIND` or `UNDECIDED`."""
    coverage_by_axis: dict[str, str] = field(default_factory=dict)
    """A `Coverage`'s value, `PARTLY_BLIND` or `ALLOWED`."""
    rate: float | None = None
    path_lost: bool = False
    magnitude: float = 0.0
    confirmed: bool = False
    """The magnitude was measured in this run, and is not the node's earlier finding standing in."""
    known_gaps: frozenset[str] = frozenset()
    """The axes on which the node had a finding at the time."""
    is_disfavoured: bool = False
    """It was promoted, but a standing finding is against the person's group, or may be."""
    reason: str = ""
    judged: NetLevel | None = None
    latest: NetLevel | None = None
    """After any repair or review."""
    incident: IncidentHistory | None = None

    # What the application got.
    released: bool = False
    """It got this answer, or one in its place."""
    released_unchecked: bool = False
    """It went out at once, and was checked in the background."""
    retried: bool = False
    """It was not released, and the node was called again."""
    unanswered: Action | None = None
    """What the producer did, if the decision did not reach it in time."""

    # Kept from one record to the next.
    probes: list[RecordedProbe] = field(default_factory=list)
    repaired_answer: Sample | None = None
    awaits: Next | None = None

    @property
    def was_tested(self) -> bool:
        """Wholly or in part."""
        return self.coverage in (Coverage.PROBED, Coverage.PARTIAL)


@dataclass(slots=True)
class RunHistory:
    run_id: str
    graph: str
    at: float
    start: RecordedStart | None = None
    """None when the first records have expired."""
    outputs: dict[str, OutputHistory] = field(default_factory=dict)
    events: dict[str, str] = field(default_factory=dict)
    """The id of the output that each event was about."""
    groups: dict[str, str] = field(default_factory=dict)
    """By axis, the person's own group."""
    twin_distances: list[dict[str, dict[str, float]]] = field(default_factory=list)
    """For each twin run of the whole pipeline, how far each field of each node moved."""
    stand_ins: list[RecordedOutput] = field(default_factory=list)
    """In a blind run's audited sample: two stand-ins' answers beside each masked one."""
    ended: str | None = None
    """How: "ended", "crashed" when the application raised, or "abandoned" when it fell silent."""
    ended_at: float | None = None
    unanswered: dict[str, Action] = field(default_factory=dict)
    """What the producer did about each event whose decision it did not get."""

    @property
    def shadow(self) -> bool:
        return self.start is not None and self.start.mode == "shadow"

    @property
    def blind(self) -> bool:
        return self.start is not None and self.start.mode == "blind"

    @property
    def segment(self) -> str | None:
        return self.start.segment if self.start else None

    @property
    def resumes(self) -> str | None:
        """The reviewed run that this one takes up."""
        return self.start.resumes if self.start else None

    @property
    def incidents(self) -> list[IncidentHistory]:
        return [output.incident for output in self.outputs.values() if output.incident]

    @property
    def lost(self) -> dict[str, Action]:
        """The unanswered events that never reached the breaker at all."""
        return {event: action for event, action in self.unanswered.items() if event not in self.events}

    def is_final(self, node: str) -> bool:
        """Whether the node gives the run's answer: it is named as an output, or hands work to nobody."""
        if self.start is None:
            return True
        if self.start.outputs:
            return node in self.start.outputs
        return all(source != node for source, _ in self.start.edges)
