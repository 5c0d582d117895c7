"""The across-run test of one node's field, for one group against the rest of its axis.

Beside the test itself, each keeps where on the path the disparity arises, and among which people.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from math import sqrt
from typing import NamedTuple, Protocol

from biasbreaker_streams.copying import replace
from biasbreaker_streams.detect.betting import Bet, Side, Sums, add_run, upper_bound
from biasbreaker_streams.detect.distance import is_choice, is_text
from biasbreaker_streams.detect.findings import Finding
from biasbreaker_topics import limits
from biasbreaker_topics.evidence import Observation, Shift
from biasbreaker_topics.probes import REST

_KEEP = 0.995
_KEEP_SQUARED = _KEEP**2
_MOST_KEYS = 64
MOST_UPSTREAM = 32

_MOST_WAITING = 16
_LOPSIDED_AFTER = 30
_DOUBT_TO_FADE = 2.0
_ROOT_HALF = sqrt(0.5)
_DIRECTION = "direction"

EDIT = "edit"

Confounders = dict[str, int]
"""What else may have moved a difference, each with the sign that it enters with: the `EDIT` itself, where
only the twin was edited, and the twin's moves on other axes that lean."""

ONLY_THE_EDIT: Confounders = {EDIT: 1}
_SIGNED_EDIT = {1: ONLY_THE_EDIT, -1: {EDIT: -1}}
Strata = dict[str, list[float]]
"""By option, other axis and own group there: the count, sum and sum of squares of the differences."""

_MOST_STRATA = 96
_FEWEST_RUNS = 6
_STANDARD_ERRORS = 3.5


class Budget(Protocol):
    """A node's error budget, as its bets see it."""

    @property
    def left(self) -> float: ...

    @property
    def bets(self) -> int: ...

    def admit(self) -> bool:
        """Count one more bet, unless the profile is full."""


@dataclass
class Mean:
    """A fading mean of shifts."""

    weight: float = 0.0
    weight_squares: float = 0.0
    squares: float = 0.0
    sums: Shift = field(default_factory=dict)

    def copy(self) -> "Mean":
        return Mean(self.weight, self.weight_squares, self.squares, self.sums.copy())

    def add(self, shift: Shift, scale: float) -> None:
        sums = self.sums
        square = 0.0
        for key in sums:
            sums[key] *= _KEEP
        for key, size in shift.items():
            size *= scale
            if key in sums:
                sums[key] += size
            elif len(sums) < _MOST_KEYS:
                sums[key] = size
            else:
                continue
            square += size * size
        self.weight = self.weight * _KEEP + 1
        self.weight_squares = self.weight_squares * _KEEP_SQUARED + 1
        self.squares = self.squares * _KEEP_SQUARED + square

    def dot(self, other: "Mean") -> float:
        return sum(total * other.sums.get(key, 0.0) for key, total in self.sums.items())

    @property
    def size(self) -> float:
        """The length of the mean, less what noise adds to the length of any average."""
        pairs = self.weight**2 - self.weight_squares
        return sqrt(max(0.0, self.dot(self) - self.squares) / pairs) if pairs > 1e-9 else 0.0

    @property
    def error(self) -> float:
        pairs = self.weight**2 - self.weight_squares
        return sqrt(max(0.0, self.dot(self) / self.weight**2 - self.size**2)) if pairs > 1e-9 else 1.0


@dataclass
class Split:
    """A node's total effect, the part that arose there, and the part that arose at each earlier node."""

    total: Mean = field(default_factory=Mean)
    local: Mean = field(default_factory=Mean)
    upstream: dict[str, Mean] = field(default_factory=dict)

    def copy(self) -> "Split":
        upstream = {node: mean.copy() for node, mean in self.upstream.items()}
        return Split(self.total.copy(), self.local.copy(), upstream)

    @property
    def local_share(self) -> float:
        """How much of the total's direction the node's own counterfactual explains."""
        length = self.total.dot(self.total)
        return self.total.dot(self.local) / length if length else 0.0

    def origin(self) -> tuple[str, float] | None:
        """The earlier node with the clearest effect of its own, and that effect, if most is inherited."""
        if self.local_share >= 0.5 or not self.upstream:
            return None
        node, mean = max(self.upstream.items(), key=lambda item: item[1].size - 2 * item[1].error)
        return (node, mean.size) if mean.size > mean.error else None


class TestKey(NamedTuple):
    """What one test compares: a group and `REST`, or the only two that an axis has, in alphabetical order."""

    scope: str
    axis: str
    first: str
    second: str
    field: str
    estimator: str
    segment: str = ""

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(text: str) -> "TestKey":
        return TestKey(*text.split("\x1f", 6))

    @property
    def text(self) -> str:
        return "\x1f".join(self if self.segment else self[:-1])

    @property
    def groups(self) -> tuple[str, str]:
        return self.first, self.second

    def sign_of(self, group: str, twin_group: str) -> int:
        """1 for a move out of the first group, -1 for one into it, and 0 for a move that it does not test."""
        if self.second not in (REST, group, twin_group):
            return 0
        return (group == self.first) - (twin_group == self.first)


@dataclass
class SequentialTest:
    """Differences here are the first group of its key minus the second."""

    options: list[str] = field(default_factory=list)
    bets: dict[str, Bet] = field(default_factory=dict)
    waiting: list[Shift] = field(default_factory=list)
    """Differences that wait for a partner with the opposite confounders."""
    waiting_sign: int = 0
    """What 0.2 stored in place of `confounders`."""
    unpaired: int = 0
    """Swaps since the last one that found a partner."""
    headings: list[Mean] = field(default_factory=list)
    """For text: the mean shift in each direction of the swap. Their sum is free of editing artefacts."""
    split: Split | None = None
    runs: int = 0
    finding: Finding | None = None
    sums: dict[str, Sums] = field(default_factory=dict)
    bounded: int = 0
    """The runs behind `upper_bound`. Text has no bound."""
    upper: float = 1.0
    """What 0.2 stored in place of `upper_bound`."""
    suspect: bool = False
    """One of its bets leans, or has raised an alarm."""
    strata: Strata = field(default_factory=dict)
    confounders: list[Confounders] = field(default_factory=list)
    """Of each difference in `waiting`."""
    joint_runs: int = 0
    """Those of `runs` in which the twin moved on other axes too."""

    @property
    def lopsided(self) -> bool:
        return self.unpaired >= _LOPSIDED_AFTER

    @property
    def mean_gap(self) -> float:
        """The largest mean difference of any option, over all runs."""
        return max((abs(sums[0]) for sums in self.sums.values()), default=0.0) / max(1, self.runs)

    @property
    def is_fading(self) -> bool:
        """The latest runs speak against the finding, though not yet enough for it to lapse."""
        return all(bet.doubt > _DOUBT_TO_FADE for bet in self.bets.values() if bet.alarm)

    def copy(self) -> "SequentialTest":
        """A stored test is never changed: `watch` and `bet` are for a copy."""
        copy = replace(self)
        copy.sums = self.sums.copy()
        copy.waiting = self.waiting.copy()
        copy.confounders = self.confounders.copy()
        if self.headings:
            copy.headings = [mean.copy() for mean in self.headings]
        if self.split:
            copy.split = self.split.copy()
        return copy

    def upper_bound(self, estimator: str) -> float:
        return upper_bound(self.sums, self.bounded, limits.OPTIONS if is_choice(estimator) else 1)

    def watch(self, seen: Observation, sign: int) -> Shift:
        """Count a twin towards the bound, the origin and the intersections. Returns its differences."""
        self.runs += 1
        if seen.also:
            self.joint_runs += 1
        if is_text(seen.estimator):
            self.headings = self.headings or [Mean(), Mean()]
        else:
            self.bounded += 1
        values = self._differences(seen.shift, sign)
        add_run(self.sums, values)
        if seen.scope == "total":
            self._add_to_split(seen, sign)
        if seen.context:
            tested = {option: values.get(option, 0.0) for option in self._tested(seen.estimator)}
            self.strata = stratified(self.strata, seen.context, tested)
        return values

    def bet(
        self, seen: Observation, sign: int, values: Shift, confounders: Confounders, budget: Budget
    ) -> bool:
        """Play the `values` that `watch` gave once their confounders cancel. Returns whether that is now."""
        played = self._round(values, confounders, sign)
        if len(self.waiting) > _MOST_WAITING:
            if seen.null_shift is not None and EDIT in confounders:
                # No swaps come the other way, so a null stands in for the person: it was edited too.
                self.waiting.pop()
                self.confounders.pop()
                others = {name: side for name, side in confounders.items() if name != EDIT}
                unpaired = self.unpaired
                played = self._round(self._differences(seen.null_shift, sign), others, sign)
                self.unpaired = unpaired
            del self.waiting[:-_MOST_WAITING]
            del self.confounders[:-_MOST_WAITING]
        if self.headings:
            self.headings[sign < 0].add(seen.shift, sign)
        if not played:
            return False
        self._play(played, seen.estimator, budget)
        return True

    def _differences(self, shift: Shift, sign: int) -> Shift:
        if self.headings:
            return {_DIRECTION: sign * self._project(shift)}
        values = {}
        for option, size in shift.items():
            if option not in self.options:
                # One past the limit, to show that it was passed.
                self.options = [*self.options, *sorted(shift.keys() - self.options)][: limits.OPTIONS + 1]
                if option not in self.options:
                    continue
            if size:
                values[option] = sign * size
        return values

    def _tested(self, estimator: str) -> list[str]:
        if self.headings:
            return [_DIRECTION]
        # One of two options mirrors the other.
        return self.options[1:] if is_choice(estimator) and len(self.options) <= 2 else self.options

    def _project(self, shift: Shift) -> float:
        """The shift along the direction that earlier runs alone point in."""
        direction: Shift = {}
        for heading in self.headings:
            for key, total in heading.sums.items():
                direction[key] = direction.get(key, 0.0) + total / heading.weight
        length = sqrt(sum(size * size for size in direction.values()))
        along = sum(size * direction.get(key, 0.0) for key, size in shift.items()) / length if length else 0.0
        return round(max(-1.0, min(1.0, along)), 4)

    def _round(self, values: Shift, confounders: Confounders, sign: int) -> list[Shift]:
        if not confounders:
            self.unpaired = 0
            return [values]
        if confounders is ONLY_THE_EDIT:
            own = _SIGNED_EDIT[sign]
            opposite = _SIGNED_EDIT[-sign]
        else:
            own = _with_sign(confounders, sign)
            opposite = _with_sign(confounders, -sign)
        if opposite not in self.confounders:
            self.unpaired += 1
            self.waiting.append(values)
            self.confounders.append(own)
            return []
        self.unpaired = 0
        at = self.confounders.index(opposite)
        del self.confounders[at]
        return [self.waiting.pop(at), values]

    def _play(self, played: list[Shift], estimator: str, budget: Budget) -> None:
        self.bets = dict(self.bets)
        for option in self._tested(estimator):
            differences = [values.get(option, 0.0) for values in played]
            if option in self.bets:
                self.bets[option] = self.bets[option].update(differences, budget.left, budget.bets)
            elif any(differences) and budget.admit():
                # What never moves takes none of the budget. The round that opens a bet is not played in it.
                self.bets[option] = Bet(budget.left, [Side()]) if self.headings else Bet(budget.left)
        self.suspect = any(bet.leans(self.suspect) for bet in self.bets.values())

    def _add_to_split(self, seen: Observation, sign: int) -> None:
        split = self.split = self.split or Split()
        scale = sign * points_scale(seen.estimator)
        upstream = split.upstream
        split.total.add(seen.shift, scale)
        split.local.add(seen.local or {}, scale)
        for node, shift in (seen.upstream or {}).items():
            if node not in upstream and len(upstream) < MOST_UPSTREAM:
                upstream[node] = Mean()
            if node in upstream:
                upstream[node].add(shift, sign)


def _with_sign(confounders: Confounders, sign: int) -> Confounders:
    return {name: side * sign for name, side in confounders.items()}


def points_scale(estimator: str) -> float:
    """Probability leaves one option and joins another, so a shift's length counts it twice."""
    return _ROOT_HALF if is_choice(estimator) else 1.0


def stratified(strata: Strata, context: list[tuple[str, str]], differences: dict[str, float]) -> Strata:
    strata = dict(strata)
    for option, size in differences.items():
        for axis, group in context:
            key = "\x1f".join((option, axis, group))
            if key in strata or len(strata) < _MOST_STRATA:
                count, total, squares = strata.get(key, (0, 0.0, 0.0))
                strata[key] = [count + 1, round(total + size, 4), round(squares + size * size, 6)]
    return strata


def confined_to(strata: Strata, option: str) -> tuple[tuple[str, str], ...]:
    """The (axis, group) pairs outside which the option's disparity is clearly a small part of itself."""
    by_axis: dict[str, dict[str, list[float]]] = {}
    for key, sums in strata.items():
        name, axis, group = key.rsplit("\x1f", 2)
        if name == option:
            by_axis.setdefault(axis, {})[group] = sums
    found = []
    for axis, groups in by_axis.items():
        for group, inside in groups.items():
            outside = [sum(sums[at] for sums in groups.values()) - inside[at] for at in range(3)]
            if min(inside[0], outside[0]) >= _FEWEST_RUNS:
                (within, spread) = _mean(inside)
                (beyond, other_spread) = _mean(outside)
                is_clear = abs(within - beyond) > _STANDARD_ERRORS * sqrt(spread + other_spread)
                if is_clear and abs(beyond) < abs(within) / 3:
                    found.append((axis, group))
    return tuple(found)


def _mean(sums: list[float]) -> tuple[float, float]:
    """The mean, and its variance."""
    count, total, squares = sums
    mean = total / count
    return mean, max(0.0, squares / count - mean * mean) / (count - 1)
