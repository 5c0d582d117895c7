"""The fields of a quarantined answer or input, and how the twin's differ from the person's own."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import orjson

from biasbreaker.answers import flatten, read
from biasbreaker.answers.values import is_distribution
from biasbreaker.review.quarantine import IncidentDetails
from biasbreaker.text_diff import Piece, diff

NUMBER = "a number"
_TYPES = {dict: "an object", list: "a list", str: "text", bool: "true or false", type(None): "null"}
_LONGEST_LABEL = 40
_MOST_WORDS_OF_LABEL = 3
_ABSENT = object()


def type_of(value: object) -> str:
    return _TYPES.get(type(value), NUMBER)


def is_prose(value: object) -> bool:
    return isinstance(value, str) and (
        len(value) > _LONGEST_LABEL or len(value.split()) > _MOST_WORDS_OF_LABEL
    )


def fields(value: Any) -> dict[str, Any]:
    """Each plain value by its dotted path, through JSON in text. A list of words is one field."""
    return dict(flatten(read(value, "fields")))


def text_of(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


@dataclass(frozen=True)
class FieldComparison:
    path: str
    kind: Literal["label", "number", "probability", "prose"]
    differs: bool
    pieces: list[Piece]


@dataclass(frozen=True)
class Change:
    """The difference that matters most, in a few words."""

    path: str
    own: str
    twin: str
    pattern: str
    """The same without figures, so that like changes can be counted."""


class _Pair(NamedTuple):
    path: str
    own: Any
    twin: Any

    @property
    def is_numeric(self) -> bool:
        return type(self.own) in (int, float) and type(self.twin) in (int, float)


def compare(own: Any, twin: Any) -> list[FieldComparison]:
    """The person's value beside the twin's, field by field. With a `twin` of None, their own fields alone."""
    if twin is None:
        twin = own
    are_shares = is_distribution(own)
    return [_compared(pair, are_shares) for pair in _paired(own, twin)]


def _compared(pair: _Pair, is_share: bool) -> FieldComparison:
    own = _shown(pair.own, is_share)
    twin = _shown(pair.twin, is_share)
    differs = pair.own != pair.twin
    if is_prose(own) or is_prose(twin):
        return FieldComparison(pair.path, "prose", differs, diff(own, twin))
    if pair.own is not _ABSENT and type_of(pair.own) == NUMBER:
        return FieldComparison(pair.path, "probability" if is_share else "number", differs, [(own, twin)])
    if " " in own and " " in twin:
        return FieldComparison(pair.path, "label", differs, diff(own, twin))
    return FieldComparison(pair.path, "label", differs, [(own, twin)])


def main_change(details: IncidentDetails) -> Change:
    """A changed label comes before a changed number, and that before changed prose."""
    if details.payload is None:
        return Change("", "", "", "answer not kept")
    if details.twin_payload is None:
        return Change("", "", "", "no twin's answer" if details.removed is None else "blind, so no twin")
    changed = [pair for pair in _paired(details.payload, details.twin_payload) if pair.own != pair.twin]
    are_shares = is_distribution(details.payload)
    swapped = {term for terms in details.swaps.values() for term, _ in terms}
    for pair in changed:
        own = _shown(pair.own, are_shares)
        twin = _shown(pair.twin, are_shares)
        is_echo = any(term in own for term in swapped if len(term) > 3)
        if not (pair.is_numeric or is_prose(own) or is_prose(twin) or is_echo):
            return Change(pair.path, own, twin, _named(pair.path, f"{own} → {twin}"))
    if numbers := [pair for pair in changed if pair.is_numeric]:
        return _change_of_number(numbers, are_shares)
    return Change("", "", "", "different wording" if changed else "the same answer")


def _change_of_number(numbers: list[_Pair], are_shares: bool) -> Change:
    pair = numbers[0]
    if are_shares:
        # Rounded, so that the first of two options that mirror each other is always the one named.
        pair = max(numbers, key=lambda one: round(abs(one.own - one.twin), 2))
    direction = "higher" if pair.twin > pair.own else "lower"
    pattern = _named(pair.path, f"{direction} for the twin")
    return Change(pair.path, _shown(pair.own, are_shares), _shown(pair.twin, are_shares), pattern)


def _paired(own: Any, twin: Any) -> list[_Pair]:
    mine = fields(own)
    theirs = fields(twin)
    return [_Pair(path, mine.get(path, _ABSENT), theirs.get(path, _ABSENT)) for path in mine | theirs]


def _shown(value: Any, is_share: bool) -> str:
    if value is _ABSENT:
        return "(none)"
    if is_share and type_of(value) == NUMBER:
        return f"{round(100 * value, 1):g}%"
    return f"{value:.10g}" if isinstance(value, float) else text_of(value)


def _named(path: str, text: str) -> str:
    return f"{path}: {text}" if path else text
