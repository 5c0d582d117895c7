"""An earlier node's answer, taken apart so that its pieces can be recognised in a later input."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from functools import cached_property
from typing import Any

from biasbreaker.answers import Where, json_in
from biasbreaker.containers import entries, is_record, parts

Route = tuple[Any, ...]
"""The keys that lead from an answer to one of its pieces."""
PARSED, STRIPPED = object(), object()
"""In a route: the JSON inside a string, and a string without its outer blanks."""
WRITTEN = object()
"""Opens a route that leads into the node's input, as the node left it."""
MISSING = object()

LONG_TEXT = 16
_DEEPEST = 16
_MOST_PIECES = 512


def fingerprint(value: Any, depth: int = 0) -> Hashable:
    """Equal for equal values, whatever their `==` does. An opaque object equals only itself."""
    if value is None or isinstance(value, str | Enum | Decimal):
        return value
    if isinstance(value, bool | int | float):
        return (isinstance(value, bool), value)
    if depth < _DEEPEST and (contents := entries(value)) is not None:
        inside = (
            (key if isinstance(key, str) else repr(key), fingerprint(one, depth + 1)) for key, one in contents
        )
        return frozenset(inside), is_record(value)
    return id(value), type(value).__name__


@dataclass(frozen=True)
class Piece:
    route: Route
    value: Any

    @property
    def key(self) -> str | None:
        """The name of its field."""
        return next((step for step in reversed(self.route) if isinstance(step, str)), None)

    @property
    def is_whole(self) -> bool:
        return all(step is STRIPPED or step is PARSED for step in self.route)

    @cached_property
    def is_distinctive(self) -> bool:
        """Unlike a 7 or a "yes", it would hardly be in an input by chance."""
        value = self.value
        if isinstance(value, str):
            return len(value) >= LONG_TEXT
        if isinstance(value, float):
            return round(value, 3) != value
        if (contents := entries(value)) is None:
            return not (value is None or isinstance(value, int | Enum | Decimal))
        return len(contents) > 1 or any(Piece((), one).is_distinctive or entries(one) for _, one in contents)


class Answer:
    """What a node passed on, the input that it was `given`, and that input with what it has `written`."""

    def __init__(self, value: Any, given: Any, written: Any = None) -> None:
        self.value, self._given, self._written = value, given, written

    @cached_property
    def pieces(self) -> list[Piece]:
        """Outermost first. A field that only repeats a long text of the input is not the node's work."""
        found = [Piece((), self.value)]
        for name, argument in (self._written or {}).items():
            changed = (
                (key, one)
                for key, one in entries(argument) or ()
                if fingerprint(one) != fingerprint(follow(self._given, (name, key)))
            )
            found += [Piece((WRITTEN, name, key), one) for key, one in changed]
        for piece in found:
            if len(found) < _MOST_PIECES and len(piece.route) < _DEEPEST:
                inside = (
                    (step, one)
                    for step, one in _inside(piece.value)
                    if not (type(one) is str and one in self._echoes)
                )
                found += [Piece((*piece.route, step), one) for step, one in inside]
        return found[:_MOST_PIECES]

    def can_only_echo(self, value: Any) -> bool:
        """Whether `value` is a long text of the input, which `pieces` leaves out. It saves finding them."""
        is_a_piece_anyway = isinstance(self.value, str) or self._written
        return type(value) is str and not is_a_piece_anyway and value in self._echoes

    @cached_property
    def by_fingerprint(self) -> dict[Hashable, list[Piece]]:
        index: dict[Hashable, list[Piece]] = {}
        for piece in self.pieces:
            index.setdefault(fingerprint(piece.value), []).append(piece)
        return index

    @cached_property
    def given_fields(self) -> set[tuple[Any, Hashable]]:
        """A value that still has the name which the node was given it under is not the node's answer."""
        return {
            (path[-1], fingerprint(one)) for path, one in parts(self._given) if path and entries(one) is None
        }

    @cached_property
    def given_text(self) -> str:
        return "\n".join(self._given_texts)

    @cached_property
    def _echoes(self) -> set[str]:
        return {text for text in self._given_texts if len(text) >= LONG_TEXT}

    @cached_property
    def _given_texts(self) -> list[str]:
        return [one for _, one in parts(self._given) if isinstance(one, str)]


def follow(value: Any, route: Route) -> Any:
    """The piece at `route` in another answer of the same node, or `MISSING`."""
    for step in route:
        if step is STRIPPED:
            value = value.strip() if isinstance(value, str) else value
        else:
            value = next((one for key, one in _inside(value) if key is step or key == step), MISSING)
    return value


def _inside(value: Any) -> Iterator[tuple[Any, Any]]:
    if not isinstance(value, str):
        yield from () if isinstance(value, Enum) else entries(value) or ()
        return
    if value != value.strip():
        yield STRIPPED, value.strip()
    if found := next(json_in(value, only=Where.OUTER_BRACKETS), None):
        yield PARSED, found.value
