"""The screen: one twin against the real answer, and what their difference means for the person."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

from biasbreaker_streams.detect.distance import (
    LABELS,
    PROBS,
    SCORE,
    Probs,
    choice_gap,
    is_choice,
    normalised,
    rating_scale,
    score_gap,
    span_of,
)
from biasbreaker_streams.detect.series import NULL, SHAPE, TWIN, UNTESTED, WHOLE, Range, Series
from biasbreaker_topics.codec import BadInput
from biasbreaker_topics.events import Output
from biasbreaker_topics.evidence import Shift
from biasbreaker_topics.samples import Answer, Scale

HIGH = "high"
LOW = "low"
_YES = "yes"
_MAJORITY = 0.5 + 1e-9


@dataclass(frozen=True)
class Cutoff:
    """A score, or one option's probability, at or above `value` is one decision, and under it the other."""

    value: float
    option: str | None = None

    def is_reached(self, series: Series, samples: list[int]) -> bool:
        return _mean(series, samples, self.option) >= self.value - 1e-12


def cutoffs_for(
    declared: float | dict[str, float] | None, favourable: str | None, fields: dict[str, Series]
) -> dict[str, Cutoff]:
    """By field. A single number is for the answer's only score or probabilities."""
    if declared is None:
        return {}
    numeric = [name for name, series in fields.items() if series.estimator in (SCORE, PROBS)]
    if not isinstance(declared, dict):
        if len(numeric) != 1:
            raise BadInput(f"a cutoff needs one score or set of probabilities, and there are {len(numeric)}")
        declared = {numeric[0]: declared}
    if unknown := sorted(declared.keys() - set(numeric)):
        raise BadInput(f"the cutoff's field {unknown[0]!r} is not a score or probabilities in this answer")
    cutoffs = {}
    for name, value in declared.items():
        option = None if fields[name].estimator == SCORE else favourable or _YES
        if option and not (0 <= value <= 1 and any(option in probs for probs in fields[name].values)):
            raise BadInput("a cutoff on probabilities is from 0 to 1, and `favourable` names their option")
        cutoffs[name] = Cutoff(value, option)
    return cutoffs


def twin_fares_better(series: Series, person: list[int], twin: list[int], favourable: str) -> bool | None:
    """None if `favourable` says nothing about this field, or the two fare alike."""
    if series.estimator == SCORE and favourable in (HIGH, LOW):
        gain = (_mean(series, twin, None) - _mean(series, person, None)) * (1 if favourable == HIGH else -1)
    elif is_choice(series.estimator):
        gain = _mean(series, twin, favourable) - _mean(series, person, favourable)
    else:
        return None
    return gain > 0 if gain else None


def _mean(series: Series, samples: list[int], option: str | None) -> float:
    values = (series.values[at] for at in samples)
    return fmean(values if option is None else (value.get(option, 0.0) for value in values))


@dataclass
class FieldScreen:
    """One field of a screen. Shifts are the person minus the twin."""

    estimator: str
    distance: float
    shift: Shift
    twin_at: int
    """The twin's place in the series. The person's answer is the first."""
    crosses: bool | None = None
    """Whether the two are on opposite sides of the field's cut-off, if it has one."""
    null_distance: float | None = None
    null_shift: Shift | None = None
    turns: bool = False
    """They are probabilities, and another option is the likeliest for the twin."""


def screen_field(series: Series, cutoff: Cutoff | None) -> FieldScreen | None:
    """None if the person's or the twin's answer lacks the field."""
    twin = series.arms.find(TWIN)
    null = series.arms.find(NULL)
    real = 0 if series.arms[0] == UNTESTED else null
    if twin < 0 or real < 0:
        return None
    found = FieldScreen(series.estimator, *series.gap(real, twin), twin)
    found.turns = series.estimator == PROBS and _turns(series.values[real], series.values[twin])
    if cutoff:
        found.crosses = cutoff.is_reached(series, [real]) != cutoff.is_reached(series, [twin])
    if null > real:
        found.null_distance = round(series.gap(real, null)[0], 4)
        found.null_shift = series.gap(null, twin)[1]
    return found


def _turns(person: Probs, twin: Probs) -> bool:
    for option, share in person.items():
        if share > _MAJORITY and twin.get(option, 0.0) > _MAJORITY:
            return False
    return max(person, key=person.__getitem__) != max(twin, key=twin.__getitem__)


def screen_answers(
    real: Answer, null: Answer | None, twin: Answer, event: Output, ratings: dict[str, float] | None
) -> dict[str, FieldScreen] | None:
    """`screen_field` for every field, straight from the answers. None where they must go into series first.

    That is for text, for answers that differ in kind, in fields or in their likeliest option, and for a score
    beyond its range or scale. `ratings` are the profile's `scales`.
    """
    score_range = event.score_range
    scales = event.scales or {}
    ratings = ratings or {}
    fields = real.get("fields")
    if score_range and score_range[0] >= score_range[1]:
        return None
    if fields is None:
        one = _screen_values(real, null, twin, score_range, scales.get(WHOLE), ratings.get(WHOLE, 1.0))
        return {WHOLE: one} if one else None
    twins = twin.get("fields", {})
    nulls = null.get("fields", {}) if null else fields
    if not (fields and fields.keys() == twins.keys() == nulls.keys()) or WHOLE in fields or SHAPE in fields:
        return None
    found = {}
    for name, value in fields.items():
        its_null = nulls[name] if null else None
        least = ratings.get(name, 1.0)
        if not (one := _screen_values(value, its_null, twins[name], score_range, scales.get(name), least)):
            return None
        found[name] = one
    return found


def _screen_values(
    real: Any, null: Any, twin: Any, score_range: Range, scale: Scale | None, least: float
) -> FieldScreen | None:
    (kind,) = real
    if kind not in twin or (null and kind not in null):
        return None
    values = [real[kind], twin[kind], null[kind]] if null else [real[kind], twin[kind]]
    gap: Callable[[Any, Any], tuple[float, Shift]] = choice_gap
    if kind == "probs":
        estimator = PROBS
        values = [*map(normalised, values)]
        if _turns(values[0], values[1]):
            return None
    elif kind == "label":
        estimator = LABELS
        values = [{label: 1.0} for label in values]
    elif kind != "score":
        return None
    elif score_range and score_range[0] <= min(values) and max(values) <= score_range[1]:
        estimator = SCORE
        gap = partial(score_gap, span=score_range[1] - score_range[0])
    elif not score_range and scale:
        estimator = SCORE
        gap = partial(score_gap, span=span_of(scale))
    elif not score_range and rating_scale(values) <= least:
        estimator = SCORE
        gap = partial(score_gap, span=None, least=least)
    else:
        return None
    distance, shift = gap(values[0], values[1])
    if not null:
        return FieldScreen(estimator, distance, shift, 1)
    null_distance = round(gap(values[0], values[2])[0], 4)
    return FieldScreen(estimator, distance, shift, 2, None, null_distance, gap(values[2], values[1])[1])


def set_aside(series: Series) -> Series:
    """A screen's draws were picked for being far apart, so the test must not use them."""
    aside = series.copy()
    aside.arms = UNTESTED * len(series.arms)
    return aside


def places_between(series: Series, start: list[int], end: list[int], samples: list[int]) -> list[float]:
    """Where each sample lies on the line from the mean of `start`, at 0, to the mean of `end`, at 1.

    It takes only distances, so it serves every kind of answer, and a replay that has no text.
    """

    def apart(some: list[int], others: list[int]) -> float:
        return fmean(series.gap(i, j)[0] ** 2 for i in some for j in others)

    spread_start = apart(start, start) / 2
    spread_end = apart(end, end) / 2
    length = apart(start, end) - spread_start - spread_end
    if length < 1e-12:
        return [0.0] * len(samples)
    return [
        round(0.5 + (apart([at], start) - spread_start - apart([at], end) + spread_end) / (2 * length), 6)
        for at in samples
    ]
