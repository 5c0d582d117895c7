"""How an answer's numbers go into its samples. The trail needs their differences, and seldom their values."""

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from biasbreaker.answers.values import Rating
from biasbreaker_topics.samples import Scale

LARGEST = 1e15
LARGEST_RATING = 100

_FEWEST_PEOPLE = 8
_MOST_PEOPLE = 256
_MOST_FIELDS = 256
_TRIMMED = 20
"""One answer in this many is left out at each end, so that an outlier does not hide every gap."""


class Spread:
    """How much one field of a node's answers differs from one person to the next."""

    def __init__(self) -> None:
        self.deviation: float | None = None
        self.rating_scale = 1.0
        """The smallest of 1, 10 and 100 that has held the answers; or 100."""
        self._by_person: dict[int, float] = {}
        self._added = 0

    def add(self, person: str, value: float) -> None:
        self._by_person[hash(person)] = value  # their case id must not outlast its erasure
        if len(self._by_person) > _MOST_PEOPLE:
            del self._by_person[next(iter(self._by_person))]
        self._added += 1
        count = len(self._by_person)
        if count >= _FEWEST_PEOPLE and (self.deviation is None or not self._added % _FEWEST_PEOPLE):
            values = sorted(self._by_person.values())
            outliers = max(1, count // _TRIMMED)
            kept = np.clip(values, values[outliers], values[-1 - outliers])
            self.deviation = _rounded(float(kept.std()), 2)


class Spreads:
    """The `Spread` of each field of one node. Safe to share between threads."""

    def __init__(self) -> None:
        self._by_field: dict[str, Spread] = {}
        self._lock = threading.Lock()

    def scale(self, path: str, first: Sequence[float], person: str | None) -> Scale:
        """What a gap in this field is judged against. `first` opens with the answer for `person`, if any."""
        largest = max(map(abs, first))
        with self._lock:
            spread = self._by_field.get(path) or Spread()
            if len(self._by_field) < _MOST_FIELDS:
                self._by_field[path] = spread
            while spread.rating_scale < min(largest, LARGEST_RATING):
                spread.rating_scale *= 10
            scale: Scale = {"size": spread.rating_scale}
            if spread.deviation:
                scale["spread"] = spread.deviation
            if person is not None:
                spread.add(person, first[0])
        if largest > LARGEST_RATING:
            # Where every twin got the same, it may be a person's own number: only its length is told.
            is_constant = min(first) == max(first)
            scale["size"] = 10.0 ** round(math.log10(largest)) if is_constant else _rounded(largest, 1)
        return scale


class CallNumbers:
    """The numbers of one guarded call, for `person` if their own answer is among them.

    Each comes with its field's `first` values. One that is not declared as a decision may be the person's
    own, such as a salary, so it goes as its distance from the first of those.
    """

    def __init__(self, spreads: Spreads, person: str | None) -> None:
        self.scales: dict[str, Scale] = {}
        self._spreads = spreads
        self._person = person
        self._own: dict[str, float] = {}

    def unranged(
        self, path: str, value: float, first: Sequence[float], *, is_declared: bool = False
    ) -> float:
        if path not in self.scales:
            self.scales[path] = self._spreads.scale(path, first, self._person)
        return value if is_declared else self._relative(path, value, first)

    def in_range(
        self,
        path: str,
        value: float,
        first: Sequence[float],
        bounds: tuple[float, float],
        *,
        is_declared: bool,
    ) -> float:
        """As a share of the range."""
        low, high = bounds
        self.scales.setdefault(path, {"size": 1.0, "range": (low, high)})
        distance = value - low if is_declared else self._relative(path, value, first)
        return limited(distance / (high - low))

    def _relative(self, path: str, value: float, first: Sequence[float]) -> float:
        """To three figures, since the distance from a round number would give the value away."""
        self.scales[path]["relative"] = True
        return limited(_rounded(value - self._own.setdefault(path, first[0]), 3))


def on_one_scale(value: Any, first: Sequence[Any], top: float | None = None) -> float:
    """`value` on the scale of the first of the `first` numbers, so that "4/10" and "40/100" are alike.

    A bare number is out of the least scale that is stated beside it and holds it, or else out of 100.
    With `top`, the end of a declared range, that is the scale, and bare numbers are on it already.
    """
    if top is not None:
        # A percentage may be a rate or a share, which the range is in already.
        is_rating = type(value) is Rating and not value.is_percent and top > 0
        return value * top / value.out_of if is_rating else float(value)
    stated = sorted(one.out_of for one in first if type(one) is Rating)
    if not stated and type(value) is Rating:
        stated = [value.out_of]
    if not stated:
        return float(value)
    own = _out_of(value, stated)
    wanted = _out_of(first[0], stated) if first else None
    return float(value) * wanted / own if own and wanted and own != wanted else float(value)


def _out_of(value: Any, stated: Sequence[float]) -> float | None:
    if type(value) is Rating:
        return value.out_of
    return next((scale for scale in (*stated, LARGEST_RATING) if 0 <= value <= scale), None)


def limited(number: float) -> float:
    """A number past the limit is an id or a time."""
    return max(-LARGEST, min(LARGEST, number))


def _rounded(value: float, figures: int) -> float:
    return float(f"{value:.{figures}g}")
