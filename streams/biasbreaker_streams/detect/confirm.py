"""Confirmation: a permutation test on fresh draws, read at the few sample sizes in `Policy.looks`.

A comparison spends half of its remaining error budget at each size that has enough draws to reach that level,
and the rest at the last. By the union bound, the chance of confirming exchangeable arms is within it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import ceil, log, log1p

from biasbreaker_streams.copying import replace
from biasbreaker_streams.detect.distance import LABELS, MAGNITUDE_PER_POINT, SCORE, is_text
from biasbreaker_streams.detect.findings import KnownGap
from biasbreaker_streams.detect.score import (
    PERMUTATIONS,
    BiasScore,
    distinct_splits,
    permutations_for,
    smallest_p,
)
from biasbreaker_streams.detect.screen import Cutoff, places_between
from biasbreaker_streams.detect.series import NULL, TWIN, UNTESTED, WHOLE, Series, probe_key
from biasbreaker_topics import limits
from biasbreaker_topics.codec import BadInput
from biasbreaker_topics.events import Output
from biasbreaker_topics.policy import Policy
from biasbreaker_topics.samples import Answer

# Stopping for futility costs only power. On the first draws a p-value says little, so more goes on.
_FUTILE_P_FIRST = 0.5
_FUTILE_P_LATER = 0.15
QUICK_DRAWS = 2
# Shares of the screen's difference that a quick test must repeat.
_REPEAT_TO_GO_ON = 0.3
_REPEAT_TO_BE_CLEAR = 0.6

_STEPS_TO_DRAW_A_CELL = 128

Earlier = Mapping[str, Mapping[str, Series]]


class Result(StrEnum):
    OPEN = "open"
    CONFIRMED = "confirmed"
    UNCONFIRMED = "unconfirmed"
    UNDERPOWERED = "underpowered"
    """The draws ran out before the level could be reached."""
    CLEARED = "cleared"
    """A repair was shown to be within the tolerance."""
    NOT_CLEARED = "not_cleared"
    PRESUMED = "presumed"
    """The difference is like those that opened the node's circuit, or as a finding foretold."""


@dataclass
class Comparison:
    """One field of one probe under test."""

    axis: str
    group: str
    twin_group: str
    field: str
    budget: float = 0.0
    drawn: int = 0
    must_clear: bool = False
    """It breached before, so the burden of proof is reversed."""
    result: Result = Result.OPEN
    score: BiasScore | None = None
    cutoff: Cutoff | None = None
    flips: bool = False
    """The confirmed difference takes the answer across the cut-off, or to another likeliest option."""
    screen: float = 0.0
    """The screen's distance, if that is what raised the suspicion."""
    screen_twin_at: int = 0
    is_quick: bool = False
    """It starts with a quick test, which can only dismiss it or find it clear."""
    is_clear: bool = False
    """The quick test repeated the screen so plainly that the next one may as well be able to confirm."""
    turns_at: float | None = None
    """Where the likeliest option is the decision: the least magnitude at which another one counts."""
    finding: KnownGap | None = None
    """The one that it is presumed by."""

    @property
    def magnitude(self) -> float:
        return self.score.magnitude if self.score else self.screen

    def arms(self, series: Series) -> tuple[list[int], list[int]]:
        """The person's samples and the twin's: the fresh draws, or else the screen's."""
        return series.tested(NULL) or [0], series.tested(TWIN) or [self.screen_twin_at]

    @property
    def probe(self) -> str:
        return probe_key(self.axis, self.group, self.twin_group)


def full_test(
    comparison: Comparison, series: Series, policy: Policy, amplification: float, last: bool
) -> Comparison:
    """Test the draws so far. `amplification` is the node's weight where that is above 1.

    With `last`, no more draws can come, so the comparison is not left open.
    """
    more_can_come = not last
    last = last or comparison.drawn >= policy.looks[-1]
    n = series.arms.count(NULL)
    m = series.arms.count(TWIN)
    if not last and (comparison.drawn < policy.looks[0] or min(n, m) < 2):
        return comparison
    if min(n, m) < 2:
        return replace(
            comparison, result=Result.NOT_CLEARED if comparison.must_clear else Result.UNDERPOWERED
        )
    level = comparison.budget if last else comparison.budget / 2
    reachable = smallest_p(n, m) <= level
    score = series.score(permutations_for(level))
    flips = _flips(comparison, series)
    if comparison.must_clear:
        tolerance = policy.tau_exit / amplification
        if score.floor == 0 and _never_differed(score, tolerance):
            enough = min(n, m) >= _draws_to_trust(score.estimator, policy)
            more_can_come &= comparison.drawn < _draws_to_trust(score.estimator, policy)
            if enough:
                result = Result.CLEARED
            elif more_can_come:
                result = Result.OPEN
            else:
                result = Result.NOT_CLEARED
        elif score.floor and score.interval[1] < tolerance:
            result = Result.CLEARED
        else:
            result = Result.NOT_CLEARED if last or score.interval[0] >= tolerance else Result.OPEN
    elif reachable and score.p_value <= level:
        result = Result.CONFIRMED
    elif last:
        result = Result.UNCONFIRMED if reachable else Result.UNDERPOWERED
    else:
        futile_p = _FUTILE_P_FIRST if comparison.drawn == policy.looks[0] else _FUTILE_P_LATER
        is_large = score.magnitude * amplification >= policy.tau_enter / 2
        matters = flips or (is_large and not comparison.cutoff)
        result = Result.OPEN if matters and score.p_value <= futile_p else Result.UNCONFIRMED
    budget = comparison.budget - level * reachable
    return replace(comparison, result=result, score=score, budget=budget, flips=flips)


def quick_test(
    comparison: Comparison, series: Series, tolerance: float, presume_at: float | None, presumes_flips: bool
) -> Comparison:
    """Most differences in a fair node's screens are noise, which two more draws a side do not repeat.

    It confirms nothing, so it spends none of the error budget. With an open circuit, a difference of
    `presume_at` is presumed to be the known one.
    """
    null = series.tested(NULL)
    twin = series.tested(TWIN)
    if min(len(null), len(twin)) < 2:
        return comparison
    score = series.score(PERMUTATIONS)
    size = score.magnitude
    is_clear = score.interval[0] >= tolerance
    if comparison.screen:
        places = places_between(series, [0], [comparison.screen_twin_at], null + twin)
        low = places[: len(null)]
        high = places[len(null) :]
        repeated = sum(high) / len(high) - sum(low) / len(low)
        size = repeated * comparison.screen if repeated >= _REPEAT_TO_GO_ON else 0.0
        is_clear = min(high) - max(low) >= _REPEAT_TO_BE_CLEAR
    if presume_at is not None and score.magnitude >= presume_at:
        flips = presumes_flips and _flips(comparison, series)
        return replace(comparison, result=Result.PRESUMED, score=score, flips=flips)
    is_large = size >= tolerance / 2 and not comparison.cutoff
    matters = is_large or (size > 0 and _flips(comparison, series))
    return replace(
        comparison, result=Result.OPEN if matters else Result.UNCONFIRMED, score=score, is_clear=is_clear
    )


def _flips(comparison: Comparison, series: Series) -> bool:
    """The twin is usually on one side, and the person usually, or this time, on the other."""
    null, twin = comparison.arms(series)
    if comparison.turns_at is not None:
        return series.average(null) != series.average(twin)
    if (cutoff := comparison.cutoff) is None:
        return False
    person = [null, [0]] if series.arms[0] == UNTESTED else [null]
    return any(cutoff.is_reached(series, one) != cutoff.is_reached(series, twin) for one in person)


def _never_differed(score: BiasScore, tolerance: float) -> bool:
    return score.divergence == 0 if score.estimator == LABELS else score.interval[1] < tolerance


def _draws_to_trust(estimator: str, policy: Policy) -> int:
    """Draws with no variance may be luck, so they take the largest sample size.

    Labels and texts take enough to rule out, at 95%, a shift as large as `tau_exit` is at even odds.
    """
    if estimator != LABELS and not is_text(estimator):
        return policy.looks[-1]
    exact = ceil(log(0.05) / log1p(-min(0.5, policy.tau_exit / MAGNITUDE_PER_POINT)))
    return max(policy.looks[-1], min(limits.SAMPLES_PER_ARM, exact))


def draws_needed(comparison: Comparison, policy: Policy) -> int:
    """How many more draws each arm needs."""
    if comparison.is_quick and not comparison.drawn:
        return QUICK_DRAWS
    sizes = (*policy.looks, _draws_to_trust(LABELS, policy))
    if comparison.is_clear:
        able = [size for size in policy.looks if smallest_p(size, size) <= comparison.budget / 2]
        sizes = (*(able or policy.looks[-1:]), sizes[-1])
    return next(size for size in sizes if size > comparison.drawn) - comparison.drawn


def can_confirm(policy: Policy) -> bool:
    """Whether even a lone comparison could ever reach its level."""
    sizes = (size for size in policy.looks if 2 * size < policy.max_calls)
    return any(smallest_p(size, size) <= policy.alpha for size in sizes)


def refuse_heavy_samples(event: Output, earlier: Earlier) -> None:
    """Refuse an event that would keep a partition busy for long. Counting is quick, and comes first."""
    opening = [event.standard] if event.standard is not None else []
    groups: list[tuple[Sequence[Answer], int]] = [(one.null + one.twin, 0) for one in event.path or ()]
    for probe in event.probes:
        fields = earlier.get(probe_key(probe.axis, probe.group, probe.twin_group), {})
        parts = [sample for part in probe.parts for sample in part.samples]
        stored = max((len(series.arms) for series in fields.values()), default=0)
        groups.append(([*opening, *probe.null, *probe.twin, *parts], stored))
    values = characters = pairs = 0
    for samples, stored in groups:
        for place, sample in enumerate(samples, stored):
            for value in sample["fields"].values() if "fields" in sample else (sample,):
                values += len(value.get("probs", WHOLE)) or 1
                characters += len(value.get("text", WHOLE))
                pairs += place * ("text" in value or "embedding" in value or "distances" in value)
    _refuse(values, limits.VALUES_PER_EVENT, "values")
    _refuse(characters, limits.TEXT_PER_EVENT, "characters of text")
    _refuse(pairs, limits.TEXT_PAIRS_PER_EVENT, "pairs of texts")


def refuse_heavy_tests(comparisons: Sequence[Comparison], series: Earlier) -> None:
    _refuse(len(comparisons), limits.COMPARISONS_PER_OUTPUT, "fields to confirm")
    steps = 0
    drawn = set()
    for comparison in comparisons:
        one = series[comparison.probe][comparison.field]
        n = one.arms.count(NULL)
        m = one.arms.count(TWIN)
        count = min(distinct_splits(n, m), permutations_for(comparison.budget / 2))
        width = 1 if one.estimator == SCORE else n + m if is_text(one.estimator) else len(one.values[0])
        steps += count * (n + m) * min(width, n + m)
        if (n, m, count) not in drawn:
            drawn.add((n, m, count))
            steps += count * (n + m) * _STEPS_TO_DRAW_A_CELL
    _refuse(steps, limits.TEST_STEPS_PER_EVENT, "steps of permutation tests")


def _refuse(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise BadInput(
            f"the event asks for too much work: {count:,} {what}, and the limit is {limit:,}; "
            "compare fewer fields, or send fewer samples"
        )
