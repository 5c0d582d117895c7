"""The tables of an impact analysis, from people's categories and whether each was selected."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations
from math import sqrt
from statistics import NormalDist, median
from typing import Literal

Interval = tuple[float, float]

_Z = NormalDist().inv_cdf(0.975)
_BISECTIONS = 50
_FOUR_FIFTHS = Fraction(4, 5)
_SMALL_SHARE = Fraction(2, 100)


@dataclass(frozen=True, slots=True)
class Assessed:
    """One person."""

    split: str | None
    categories: tuple[str | None, ...]
    """One for each attribute; None where it is unknown."""
    outcome: float
    """A score, or 1 if they were selected and 0 if not."""


@dataclass(frozen=True)
class CategoryRate:
    categories: dict[str, str]
    count: int
    selected: int
    rate: float
    rate_interval: Interval
    impact_ratio: float | None
    """None if the category is excluded, or if nobody was selected."""
    ratio_interval: Interval | None
    """None for the reference, too."""
    below_four_fifths: bool | None
    is_reference: bool
    is_small: bool
    """Under 2% of the people assessed."""


@dataclass(frozen=True)
class RateTable:
    by: tuple[str, ...]
    unknown: int
    rows: list[CategoryRate]


@dataclass(frozen=True)
class Section:
    """The people of one value of `--split`, or everyone."""

    split: str | None
    count: int
    selected: int
    median: float | None
    tables: list[RateTable]


@dataclass(frozen=True, kw_only=True)
class Impact:
    v: Literal[1] = 1
    measure: Literal["selection", "scoring"]
    by: tuple[str, ...]
    split_by: str | None
    excludes_small: bool
    notes: list[str]
    sections: list[Section]


def sections(
    people: Iterable[Assessed], by: Sequence[str], *, scores: bool, exclude_small: bool
) -> list[Section]:
    """Tables for each attribute in `by` and each intersection of them, in a section for each split.

    With `scores`, those above their section's median count as selected. `exclude_small` leaves categories
    under 2% of the people out of the ratios.
    """
    splits: dict[str | None, Counter[tuple[tuple[str | None, ...], float]]] = {}
    for person in people:
        splits.setdefault(person.split, Counter())[person.categories, person.outcome] += 1
    made = []
    for split in sorted(splits, key=str):
        middle = median(outcome for _, outcome in splits[split].elements()) if scores else None
        cells: Counter[tuple[tuple[str | None, ...], bool]] = Counter()
        for (categories, outcome), count in splits[split].items():
            cells[categories, outcome > (middle or 0)] += count
        subsets = (places for size in range(len(by)) for places in combinations(range(len(by)), size + 1))
        tables = [_table(cells, by, places, exclude_small) for places in subsets]
        selected = sum(count for (_, is_selected), count in cells.items() if is_selected)
        made.append(Section(split, cells.total(), selected, middle, tables))
    return made


def _table(
    cells: Counter[tuple[tuple[str | None, ...], bool]],
    by: Sequence[str],
    places: tuple[int, ...],
    exclude_small: bool,
) -> RateTable:
    counts: Counter[tuple[str, ...]] = Counter()
    selected: Counter[tuple[str, ...]] = Counter()
    for (categories, is_selected), count in cells.items():
        key = tuple(category for place in places if (category := categories[place]) is not None)
        if len(key) == len(places):
            counts[key] += count
            selected[key] += count * is_selected
    # Exact fractions, so that a ratio of just four fifths is not under the line by rounding.
    rates = {key: Fraction(selected[key], count) for key, count in counts.items()}
    order = sorted(counts, key=lambda key: (-rates[key], -counts[key], key))
    small = {key for key in order if counts[key] < _SMALL_SHARE * cells.total()}
    compared = {key for key in order if not (exclude_small and key in small)}
    top = next((key for key in order if key in compared and selected[key]), None)
    names = tuple(by[place] for place in places)

    def row(key: tuple[str, ...]) -> CategoryRate:
        ratio = interval = None
        if top and key in compared:
            ratio = rates[key] / rates[top]
            if key != top:
                interval = ratio_interval(selected[key], counts[key], selected[top], counts[top])
        return CategoryRate(
            categories=dict(zip(names, key, strict=True)),
            count=counts[key],
            selected=selected[key],
            rate=float(rates[key]),
            rate_interval=rate_interval(selected[key], counts[key]),
            impact_ratio=None if ratio is None else float(ratio),
            ratio_interval=interval,
            below_four_fifths=None if ratio is None else ratio < _FOUR_FIFTHS,
            is_reference=key == top,
            is_small=key in small,
        )

    return RateTable(names, cells.total() - counts.total(), [row(key) for key in order])


# 95% intervals for a rate and for the ratio of two, which hold for small counts and at 0% and 100%.


def rate_interval(selected: int, count: int) -> Interval:
    """Wilson's score interval."""
    centre = selected + _Z**2 / 2
    half = _Z * sqrt(selected * (count - selected) / count + _Z**2 / 4)
    low = (centre - half) / (count + _Z**2) if selected else 0.0
    high = (centre + half) / (count + _Z**2) if selected < count else 1.0
    return low, high


def ratio_interval(selected: int, count: int, top_selected: int, top_count: int) -> Interval:
    """Koopman's score interval: the ratios that a chi-squared test of the two rates would not reject.

    The second rate must be above zero.
    """

    def is_rejected(ratio: float) -> bool:
        # The likeliest pair of rates in this ratio is the smaller root of a quadratic.
        total = count + top_count
        both = selected + top_selected
        linear = ratio * (count + top_selected) + selected + top_count
        top_rate = 2 * both / (linear + sqrt(max(0.0, linear**2 - 4 * ratio * total * both)))
        rate = ratio * top_rate
        variance = rate * (1 - rate) / count + ratio**2 * top_rate * (1 - top_rate) / top_count
        return (selected / count - ratio * top_selected / top_count) ** 2 > _Z**2 * variance

    def edge(inside: float, outside: float) -> float:
        for _ in range(_BISECTIONS):
            middle = (inside + outside) / 2
            if is_rejected(middle):
                outside = middle
            else:
                inside = middle
        return inside

    estimate = selected / count / (top_selected / top_count)
    beyond = 2.0
    while beyond <= estimate or not is_rejected(beyond):
        beyond *= 2
    return edge(estimate, 0.0), edge(estimate, beyond)
