"""What an output scores, which scores freeze it, and the sentence that says so.

A score is a confirmed difference, or the node's record where this run could not tell.
"""

from dataclasses import dataclass

from biasbreaker_streams.control.confirming import Tested
from biasbreaker_streams.control.context import Context
from biasbreaker_streams.control.ruling import Disparity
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
        return Code.CIRCUIT_OPEN
    if comparison.cutoff:
        return Code.FLIP
    if trips:
        return Code.THRESHOLD
    if score.magnitude > policy.ceiling:
        return Code.CEILING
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


def explain(
    context: Context, step: Step, work: PendingMeasurement, scored: Scored, disparity: Disparity
) -> str:
    """The reason for a scored output's decision. Nothing reads its words, so it can be reworded."""
    policy = context.policy
    top = scored.top
    shares = disparity.shares or {}
    what = _measured(work, top.comparison, disparity) if top.comparison else _on_record(context, step, top)
    if (weight := context.weight_on(top.axes)) > context.weight:
        what += f", amplified {weight:g} times downstream"
    if shares.keys() - {step.node}:
        what += f", built up by {', '.join(f'{node} ({share:.0%})' for node, share in shares.items())}"
    match scored.code:
        case Code.TOLERATED if top.comparison and top.comparison.cutoff:
            return f"{what}; it does not cross the cut-off; tolerated at B_net {scored.level.fast:.3f}"
        case Code.TOLERATED:
            return f"{what}; tolerated at B_net {scored.level.fast:.3f}"
        case Code.FLIP:
            return f"{what}; that crosses the cut-off"
        case Code.CIRCUIT_OPEN:
            return f"{what}; the node's circuit is open, so it was not confirmed again"
        case Code.CEILING:
            return f"{what}; above the ceiling {policy.ceiling:g}"
    return f"{what}; B_net {scored.level.fast:.3f} reaches tau_enter {policy.tau_enter:g}"


def _measured(work: PendingMeasurement, comparison: Comparison, disparity: Disparity) -> str:
    moves = work.moves_of(comparison.probe)
    named = [move for move in moves if move[0] in disparity.axes] or moves
    sentence = " and ".join(f"{axis}: {group} to {twin_group}" for axis, group, twin_group in named)
    sentence += " moves the answer"
    if comparison.field:
        sentence += f" in {comparison.field}"
    sentence += f" by {comparison.magnitude:.3f}"
    if comparison.score and comparison.result is Result.CONFIRMED:
        sentence += f" (p={comparison.score.p_value:.2g})"
    return sentence


def _on_record(context: Context, step: Step, score: Score) -> str:
    cause = "inconclusive" if step.coverage is Coverage.PROBED else step.coverage.value
    record = "earlier breach in this run" if step.node in context.run.breached else "finding"
    stands_in = f"the node's {record} of at least {score.magnitude:.3f} stands in"
    return f"{', '.join(score.axes)}: probe {cause}, so {stands_in}"
