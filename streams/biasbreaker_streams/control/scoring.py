"""What an output scores, and which scores freeze it.

A score is a confirmed difference, or the node's record where this run could not tell.
"""

from dataclasses import dataclass

from biasbreaker_streams.control.confirming import Tested
from biasbreaker_streams.control.context import Context
from biasbreaker_streams.control.state import PendingMeasurement, Step
from biasbreaker_streams.detect.confirm import QUICK_DRAWS, Comparison, Result
from biasbreaker_streams.detect.distance import LABELS
from biasbreaker_streams.detect.series import probe_key
from biasbreaker_streams.propagate.accumulator import Level
from biasbreaker_topics.base import Coverage
from biasbreaker_topics.decisions import Code

_SHOWN = (Result.CONFIRMED, Result.PRESUMED)


@dataclass(frozen=True)
class Score:
    signal: float
    """The magnitude times the node's weight."""
    magnitude: float
    axes: tuple[str, ...]
    comparison: Comparison | None = None
    """None where the node's record stands in."""


@dataclass(slots=True)
class Scored:
    scores: list[Score]
    """Highest signal first."""
    breaches: list[Score]
    """Those of them that freeze the output."""
    code: Code
    """Why the first breach does, or TOLERATED."""
    level: Level
    """`B_net` with the highest signal."""

    @property
    def top(self) -> Score:
        """The score that the decision reports."""
        return (self.breaches or self.scores)[0]


def score_output(context: Context, step: Step, tested: Tested) -> Scored:
    work = tested.work
    scores = []
    for comparison in work.comparisons:
        if comparison.result in _SHOWN and comparison.magnitude:
            axes = work.axes_of(comparison.probe)
            signal = comparison.magnitude * context.weight_on(axes)
            scores.append(Score(signal, comparison.magnitude, axes, comparison))
    if context.profile.bounds and not tested.wanted:
        scores += _from_findings(context, step, work)
    if step.node in context.run.breached and not tested.wanted:
        scores += _from_this_run(context, step, tested)
    if not scores:
        return Scored([], [], Code.TOLERATED, context.level_with(0.0))
    scores.sort(key=lambda score: -score.signal)
    level = context.level_with(scores[0].signal)
    breaches = [score for score in scores if _code_of(context, score, level) is not Code.TOLERATED]
    code = _code_of(context, breaches[0], level) if breaches else Code.TOLERATED
    return Scored(scores, breaches, code, level)


def _code_of(context: Context, score: Score, level: Level) -> Code:
    """The rules of the breaker: why a score freezes its output, or TOLERATED if it does not."""
    policy = context.policy
    comparison = score.comparison
    # In shadow mode B_net can arrive above the threshold; only a node that adds to it is blamed.
    trips = level.fast >= policy.tau_enter and score.signal >= policy.tau_enter
    if comparison is None:
        return Code.HISTORY if trips else Code.TOLERATED
    if comparison.cutoff and not comparison.flips:
        return Code.TOLERATED
    if comparison.result is Result.PRESUMED:
        return Code.FINDING if comparison.finding else Code.CIRCUIT_OPEN
    if comparison.cutoff:
        return Code.FLIP
    if trips:
        return Code.THRESHOLD
    if score.magnitude > policy.ceiling:
        return Code.CEILING
    if comparison.flips and score.magnitude >= (comparison.turns_at or 0.0):
        return Code.FLIP
    return Code.TOLERATED


def _from_findings(context: Context, step: Step, work: PendingMeasurement) -> list[Score]:
    if work.has_cutoff and step.coverage in (Coverage.PROBED, Coverage.PARTIAL):
        return []
    scores = []
    for probe in work.probes:
        key = probe_key(*probe)
        own = [c for c in work.comparisons if c.probe == key]
        if key in work.local or any(c.result in _SHOWN for c in own):
            continue
        for axis, group, twin_group in work.moves_of(key):
            groups = (group,) if step.coverage is Coverage.SKIPPED else (group, twin_group)
            known = context.profile.history(context.run.segment, axis, *groups)
            room = _room(own)
            if known > room:
                known = 0.0 if context.rules.draws_overrule_history else room
            if known:
                scores.append(Score(known * context.weight_on((axis,)), known, (axis,)))
    return scores


def _from_this_run(context: Context, step: Step, tested: Tested) -> list[Score]:
    """Trying again must not wear a breach down, by luck or by using up the calls."""
    comparisons = tested.work.comparisons
    if any(c.result in _SHOWN for c in comparisons):
        return []
    magnitude, axes = context.run.breached[step.node]
    is_unchecked = step.coverage in (Coverage.SKIPPED, Coverage.FAILED) and bool(tested.work.probes)
    is_not_ruled_out = step.retries and comparisons and _room(comparisons) >= magnitude
    if not (is_unchecked or tested.is_capped or is_not_ruled_out):
        return []
    signal = max(magnitude * context.weight_on(axes), context.policy.tau_enter)
    return [Score(signal, magnitude, axes)]


def _room(comparisons: list[Comparison]) -> float:
    """The largest difference that this run's own draws leave room for."""
    return max(map(_room_in, comparisons), default=1.0)


def _room_in(comparison: Comparison) -> float:
    if (score := comparison.score) is None:
        return 1.0
    if not (score.divergence or score.floor):
        return 0.0
    # Two draws a side give an interval that rules nothing out, but two close scores do say something.
    is_quick = comparison.is_quick and comparison.drawn <= QUICK_DRAWS and score.estimator != LABELS
    return score.magnitude if is_quick else score.interval[1]
