"""What has been learned about one version of one node, and the snapshot of it that a decision reads."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import accumulate
from math import sqrt
from statistics import median
from typing import Literal

from biasbreaker_streams.chain import Head
from biasbreaker_streams.detect.findings import Finding, KnownGap
from biasbreaker_streams.detect.sequential import SequentialTest
from biasbreaker_topics.base import CircuitState
from biasbreaker_topics.decisions import Advice
from biasbreaker_topics.evidence import Breach, Shift, profile_key
from biasbreaker_topics.probes import REST

BINS = 40
WARM_AFTER = 12
_HALVE_AT = 200
# A whole change of answer is always confirmed, however often chance gives one.
HIGHEST_FLOOR = 0.95

WINDOW = 12
OPEN_AT = 8
"""At one breach in ten, a window holds this many about once in 300,000."""
CLOSE_AT = 5
PASSES_TO_HALF_OPEN = 3
_BREACHES_KEPT = 3
TRIAL_AFTER = 60
"""After this many freezes with no confirmation there is one, so that what the circuit knows stays true."""


@dataclass(frozen=True)
class Bound:
    """A finding's lower bound, on the magnitude's scale."""

    axis: str
    groups: tuple[str, str]
    magnitude: float
    segment: str | None = None

    def involves(self, groups: tuple[str, ...]) -> bool:
        """Whether it is about this one group, or about the difference between these two."""
        named = {group if group in self.groups else REST for group in groups}
        return len(named) == len(set(groups)) and named <= set(self.groups)


@dataclass(frozen=True)
class KnownBias:
    """What the confirmed breaches behind an open circuit were like."""

    axes: tuple[str, ...]
    magnitude: float
    shares: dict[str, float]


@dataclass(frozen=True)
class ProfileSnapshot:
    """What a decision takes from the profiles. It is recorded whole, so a stale copy does no harm."""

    floors: dict[str, float] = field(default_factory=dict)
    """By `floor_key`: the distance that most null edits stay within."""
    hot: tuple[str, ...] = ()
    """The axes on which the node was often frozen lately. Read it as `often_frozen_axes`."""
    null_rate: float = 0.0
    bounds: tuple[Bound, ...] = ()
    gains: dict[str, float] = field(default_factory=dict)
    """By axis: how much later nodes were seen to amplify a disparity that arises here."""
    affected: tuple[str, ...] = ()
    """The nodes that inherit a disparity from this one."""
    circuit: CircuitState = CircuitState.CLOSED
    known: KnownBias | None = None
    scales: dict[str, float] | None = None
    """By field: the rating scale that a score without a range has reached."""
    advice: Advice | None = None
    gaps: tuple[KnownGap, ...] = ()
    """Every standing finding. `bounds` has only the firm ones that arise here."""

    @property
    def often_frozen_axes(self) -> tuple[str, ...]:
        """They are confirmed whatever the screen says."""
        return self.hot

    def history(self, segment: str | None, axis: str, *groups: str) -> float:
        """The largest disparity known in this segment, on this axis, that involves all of `groups`."""
        if not self.bounds:
            return 0.0
        bounds = (b for b in self.bounds if b.axis == axis and b.segment in (None, segment))
        return max((b.magnitude for b in bounds if b.involves(groups)), default=0.0)


def floor_key(place: str, name: str, estimator: str) -> str:
    """`place` is an axis, or the depth in the path for a twin that moves the whole person."""
    return f"{place}|{name}|{estimator}"


@dataclass
class Floor:
    """A noise floor: a small histogram of how far null edits move a node."""

    counts: list[float] = field(default_factory=lambda: [0] * BINS)
    """Bins are even in the distance's root, so they are fine where distances are small."""
    level: float | None = None

    def update(self, distance: float, pass_share: float) -> "Floor":
        """Add a null distance. The level is what `pass_share` of them stay within; old ones fade."""
        counts = [*self.counts] if sum(self.counts) < _HALVE_AT else [round(n / 2, 2) for n in self.counts]
        counts[min(BINS - 1, int(sqrt(distance) * BINS))] += 1
        total = sum(counts)
        if total < WARM_AFTER:
            return Floor(counts)
        at = bisect_left(list(accumulate(counts)), pass_share * total)
        return Floor(counts, min(HIGHEST_FLOOR, round(((at + 1) / BINS) ** 2, 4)))


@dataclass(frozen=True)
class Circuit:
    """Whether a node's bias is so well known, from its latest probes or a finding, that one twin will do."""

    state: CircuitState = CircuitState.CLOSED
    recent: str = ""
    """The latest checks, oldest first: "x" for a breach and "." for a pass. Empty while all have passed."""
    breaches: list[Breach] = field(default_factory=list)
    """The latest confirmed ones."""
    presumed: int = 0
    """Unconfirmed breaches since the last confirmed one."""
    by_finding: bool = False
    """It is open only because a finding stands."""

    def after(self, breached: bool, breach: Breach | None) -> "Circuit":
        """The circuit after one more check. A breach with no details was not confirmed."""
        recent = (self.recent + ".x"[breached])[-WINDOW:].lstrip(".")
        count = recent.count("x")
        state = CircuitState.CLOSED if self.by_finding else self.state
        if state is CircuitState.FORCED_OPEN:
            pass
        elif count <= CLOSE_AT:
            state = CircuitState.CLOSED
        elif breach and (count >= OPEN_AT or state is CircuitState.HALF_OPEN):
            state = CircuitState.OPEN
        elif state is CircuitState.OPEN and recent.endswith("." * PASSES_TO_HALF_OPEN):
            state = CircuitState.HALF_OPEN
        breaches = [*self.breaches, breach][-_BREACHES_KEPT:] if breach else self.breaches
        return Circuit(state, recent, breaches if recent else [], 0 if breach else self.presumed + breached)

    def under_finding(self) -> "Circuit":
        if self.state in (CircuitState.OPEN, CircuitState.FORCED_OPEN):
            return self
        return replace(self, state=CircuitState.OPEN, by_finding=True)

    @property
    def known(self) -> KnownBias | None:
        """What an open circuit takes a difference to be due to: the axes of most confirmed breaches."""
        if self.state is not CircuitState.OPEN or self.by_finding:
            return None
        if not self.breaches or self.presumed >= TRIAL_AFTER:
            return None
        counts = Counter(axis for breach in self.breaches for axis, _, _ in breach.moves)
        most = max(counts.values(), default=0)
        return KnownBias(
            tuple(axis for axis, count in counts.items() if 2 * count > most),
            median(breach.magnitude for breach in self.breaches),
            self.breaches[-1].shares,
        )


@dataclass
class Profile:
    """The fields' names are part of the stored format."""

    graph: str
    node: str
    version: str
    floors: dict[str, Floor] = field(default_factory=dict)
    tracks: dict[str, SequentialTest] = field(default_factory=dict)
    """The across-run tests, by `TestKey`."""
    screens: int = 0
    loud: float = 0.0
    """Read it as `screen_exceed_rate`."""
    frozen: dict[str, float] = field(default_factory=dict)
    """By axis: the recent share of screens that ended in a breach."""
    downstream: dict[str, str] = field(default_factory=dict)
    """The later nodes' versions in the last twin run. What other versions inherited no longer counts."""
    tests: int = 0
    """The bets that share the node's error budget."""
    full: bool = False
    """A limit was reached, so some comparisons go untested across runs."""
    head: Head = field(default_factory=Head)
    v: Literal[1] = 1
    circuit: Circuit = field(default_factory=Circuit)
    breached_groups: dict[str, float] = field(default_factory=dict)
    """By axis and group: a fading count of the breaches in which it gained, or may have."""
    scales: dict[str, float] = field(default_factory=dict)
    unlisted: dict[str, tuple[str, Shift]] = field(default_factory=dict)
    """By test: the twin group and shift of an unlisted person's screen that waits for another's."""
    groups: dict[str, list[str]] = field(default_factory=dict)
    """By axis: the first three groups that were seen, since a third changes how it is tested."""
    clock: int = 0
    """The screens and twin runs that the error budget has been spent over. 0.1 and 0.2 did not count them."""
    used: float = field(default=0.0, compare=False)
    """When it last learned. The shell sets it, to choose what to evict."""

    @property
    def key(self) -> str:
        return profile_key(self.graph, self.node, self.version)

    @property
    def screen_exceed_rate(self) -> float:
        """The recent share of screens that moved by more than the tolerance."""
        return self.loud

    @property
    def findings(self) -> list[Finding]:
        return [test.finding for test in self.tracks.values() if test.finding]
