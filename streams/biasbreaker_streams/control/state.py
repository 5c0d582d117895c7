"""A run's state, version 1. Values are never changed once `decide` has returned them."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from biasbreaker_streams.chain import Head
from biasbreaker_streams.control.machine import Position
from biasbreaker_streams.copying import replace
from biasbreaker_streams.detect.confirm import Comparison
from biasbreaker_streams.detect.series import PartKey, Series
from biasbreaker_streams.propagate.accumulator import Level
from biasbreaker_topics import limits
from biasbreaker_topics.base import Coverage, State
from biasbreaker_topics.codec import BadInput
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.events import Mode
from biasbreaker_topics.evidence import Evidence, Shift
from biasbreaker_topics.policy import Policy
from biasbreaker_topics.probes import ProbeName
from biasbreaker_topics.quarantine import CaseLink, Held, Incident

_SEVERITY = list(State)

GroupChange = tuple[str, str, str]
"""What a twin changes: an axis, the person's group, and the twin's."""
Shifts = dict[str, tuple[str, Shift]]
"""By field: its estimator, and the person's answer minus the twin's."""


class Status(StrEnum):
    MEASURING = "measuring"
    PROMOTED = "promoted"
    FROZEN = "frozen"
    """Waiting for a repair, a measurement of one, or a person."""
    CLOSED = "closed"
    """Frozen for good."""


@dataclass
class PendingMeasurement:
    """What an undecided or frozen output needs between its events."""

    probes: list[ProbeName]
    """The axis, group and twin group of every probe that applies."""
    score_range: tuple[float, float] | None = None
    series: dict[str, dict[str, Series]] = field(default_factory=dict)
    comparisons: list[Comparison] = field(default_factory=list)
    payload: Any = None
    """Kept only until the output is promoted or moves to quarantine."""
    payload_bytes: int = 0
    swaps: dict[str, tuple[tuple[str, str], ...]] | None = None
    breaches: list[tuple[str, str | None]] = field(default_factory=list)
    """The axes and fields that a repair must clear. No field means all of them."""
    fair_answer: dict[str, str | float] = field(default_factory=dict)
    """By field: the average over both arms, which a useful repair should agree with."""
    agrees: bool | None = None
    moves: dict[str, list[GroupChange]] = field(default_factory=dict)
    """By probe, where the producer listed them."""
    local: list[str] = field(default_factory=list)
    """The probes that move one axis at this node alone, beside the twin of the whole person."""
    others: list[GroupChange] = field(default_factory=list)
    """The moves to the groups that the twin did not go to."""
    parts: dict[str, list[PartKey]] = field(default_factory=dict)
    totals: dict[str, float] | None = None
    """By earlier output: the difference that its node makes by itself."""
    answers: dict[str, list[str | float]] = field(default_factory=dict)
    """By field: what each of the two groups was answered."""
    exhibits: dict[str, Any] | None = None
    favourable: str | None = None
    has_cutoff: bool = False
    awaits_screens: bool = False
    is_settled: bool = False
    """The verdict is certain. Later events only explain it, or bring the payload."""
    explanations: int = 0

    def moves_of(self, probe: str) -> list[GroupChange]:
        """What the twin with this `probe_key` changes. Unless its moves were listed, its name is the one."""
        if moves := self.moves.get(probe):
            return moves
        axis, group, twin_group = probe.split("\x1f", 2)
        return [(axis, group, twin_group)]

    def axes_of(self, probe: str) -> tuple[str, ...]:
        return tuple([axis for axis, _, _ in self.moves_of(probe)])

    def without_samples(self) -> "PendingMeasurement":
        """What a frozen output keeps. Its payload has moved to quarantine."""
        emptied = replace(self, series={}, comparisons=[], parts={}, others=[], is_settled=False)
        return replace(emptied, payload=None, payload_bytes=0, swaps=None, exhibits=None)

    def is_past_limit(self, probe: ProbeName) -> bool:
        """One event has no room for this probe, so a repair goes unmeasured on it."""
        return self.probes.index(probe) >= limits.PROBES

    @property
    def size(self) -> int:
        every = (series for fields in self.series.values() for series in fields.values())
        return self.payload_bytes + sum(series.size for series in every)


@dataclass
class Step:
    """One output of one node."""

    node: str
    version: str
    order: int
    base: Level
    """`B_net` as the output found it. A re-measurement starts from here again."""
    level: Level
    status: Status
    coverage: Coverage
    position: Position
    rate: float | None = None
    biased: tuple[str, ...] = ()
    """The nodes up to and including this one that scored above zero."""
    latest: str = ""
    """The last event decided for it."""
    work: PendingMeasurement | None = None
    coverage_by_axis: dict[str, Coverage] = field(default_factory=dict)
    groups: dict[str, tuple[str, str]] = field(default_factory=dict)
    is_screened: bool = False
    inherits: tuple[str, ...] = ()
    """The outputs whose answers for the twin were in this twin's input."""
    depth: int = 0
    reads_person: bool = True
    path_lost: bool = False
    shifts: Shifts = field(default_factory=dict)
    own_shift: Shift = field(default_factory=dict)
    """The part of `shifts` that did not come in with the input."""
    released: bool = False
    """It went out before it was checked."""
    retries: str | None = None
    needs_person: bool = False
    """It was frozen unchecked, so nothing but a review can release it."""


@dataclass
class RunState:
    """All that is kept of one run between its events. The fields' names are part of the stored format."""

    run_id: str
    graph: str
    digest: str
    """The key of its weights."""
    policy: Policy
    mode: Mode = "enforce"
    priors: dict[str, float] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    steps: dict[str, Step] = field(default_factory=dict)
    decisions: dict[str, Decision | None] = field(default_factory=dict)
    """Every event applied, so that one sent again changes nothing."""
    calls: dict[str, int] = field(default_factory=dict)
    ended: bool = False
    sealed: bool = False
    """It has ended and nothing waits for a person, so its `seal` record is written."""
    head: Head = field(default_factory=Head)
    touched: float = 0.0
    v: Literal[1] = 1
    rules: int = 1
    """The version of the rules, up to 2. Read `rules_version`."""
    later_rules: int | None = None
    """A version above 2. A 0.2 worker that takes the run over drops it, and goes on under its own rules."""
    segment: str | None = None
    salt: str | None = None
    breached: dict[str, tuple[float, tuple[str, ...]]] = field(default_factory=dict)
    """By node: the magnitude and axes of its latest breach in this run."""
    opened: dict[str, float] = field(default_factory=dict)
    """By output: when it was first frozen. The shell sets it."""
    erased: bool = False
    """Its person was erased, so nothing more of them is kept. The shell sets it."""
    stand_ins: dict[str, tuple[Step, Decision]] = field(default_factory=dict)
    """In a blind run, by audited output: how its stand-ins were screened, for later ones to inherit."""

    @property
    def rules_version(self) -> int:
        return self.later_rules or self.rules

    def under_rules(self, version: int) -> "RunState":
        if version > 2:
            return replace(self, rules=2, later_rules=version)
        return replace(self, rules=version, later_rules=None)

    @property
    def state(self) -> State:
        """The worst of its outputs' states."""
        states = [step.position.state for step in self.steps.values()]
        return max(states, key=_SEVERITY.index, default=State.NORMAL)

    @property
    def awaiting_review(self) -> list[str]:
        frozen = ((key, step) for key, step in self.steps.items() if step.status is Status.FROZEN)
        return [key for key, step in frozen if step.position.state is State.ESCALATED]

    def step_of(self, event_id: str) -> tuple[str, Step]:
        """The id and the step of the output that an earlier event belongs to."""
        earlier = self.decisions.get(event_id)
        if earlier is None or earlier.output_id is None:
            raise BadInput(f"unknown parent {event_id!r}: this run has no such output")
        return earlier.output_id, self.steps[earlier.output_id]

    def with_decision(self, output_id: str, step: Step, decision: Decision, calls: int) -> "RunState":
        """The run after `decision` on the step's latest event. `calls` are its node's probe draws so far."""
        after = replace(self)
        after.steps = {**self.steps, output_id: step}
        after.decisions = {**self.decisions, step.latest: decision}
        after.calls = {**self.calls, step.node: calls}
        return after

    def path_to(self, step: Step) -> list[str]:
        """The outputs that the twin travelled through to get to `step`, earliest first."""
        found: dict[str, tuple[int, int, str]] = {}
        waiting = [*step.inherits]
        for key in waiting:
            if key not in found and len(found) < limits.PATH:
                earlier = self.steps[key]
                found[key] = earlier.depth, earlier.order, key
                waiting += earlier.inherits
        return sorted(found, key=found.__getitem__)


@dataclass
class Decided:
    """Everything that one event causes. It commits together or not at all."""

    run: RunState
    decision: Decision | None = None
    records: list[dict[str, Any]] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    quarantine: list[Incident | Held | CaseLink] = field(default_factory=list)
