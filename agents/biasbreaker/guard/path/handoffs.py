"""Finds the places in a node's input that hold what an earlier node of the run answered.

A mistake here costs power, and never causes a freeze: if no earlier node is biased, its answers for the
person and for the twin are alike in distribution, wherever they are put.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Any, Generic, TypeVar

from biasbreaker.containers import entries, rebuilt
from biasbreaker.guard.path.pieces import (
    LONG_TEXT,
    EarlierAnswer,
    Piece,
    Span,
    fingerprint,
    long_spans,
    short_spans,
)

S = TypeVar("S")
Place = tuple[int, ...]
"""Positions that lead into an input. Unlike keys, a twin's edits leave them as they are."""

_DEEPEST = 32


@dataclass(frozen=True)
class Source(Generic[S]):
    """An earlier call whose answer may be in the input."""

    step: S
    node: str
    answer: EarlierAnswer
    is_near: bool
    """The graph leads straight from it to here, so even a bare number is likely to be its answer."""


@dataclass(frozen=True)
class Handoff(Generic[S]):
    """A piece of `step`'s answer stands at `place`: as the value there, or at `span` in its text."""

    place: Place
    step: S
    piece: Piece
    span: Span | None = None


class HandoffFinder(Generic[S]):
    """`sources` are the latest first."""

    def __init__(self, sources: Sequence[Source[S]]) -> None:
        self._sources = sources
        self._used: set[int] = set()
        self._found: list[Handoff[S]] = []
        self._inside: set[int] = set()

    def find(self, input: dict[str, Any]) -> list[Handoff[S]]:
        for at, (name, value) in enumerate(input.items()):
            self._search(value, (at,), name)
        return self._found

    def _search(self, value: Any, place: Place, key: Any) -> None:
        contents = None if isinstance(value, Enum) else entries(value)
        if id(value) in self._inside or len(place) > _DEEPEST:
            return
        if match := self._equal_piece(value, key, is_argument=len(place) == 1):
            source, piece = match
            self._found.append(Handoff(place, source.step, piece))
            self._used.add(id(piece))
        elif isinstance(value, str):
            self._search_in_text(value, place)
        elif contents:
            self._inside.add(id(value))
            for at, (name, item) in enumerate(contents):
                self._search(item, (*place, at), name if isinstance(name, str) else key)
            self._inside.discard(id(value))

    def _equal_piece(self, value: Any, key: Any, *, is_argument: bool) -> tuple[Source[S], Piece] | None:
        mark = fingerprint(value)
        matches = [
            (source, piece)
            for source in self._sources
            if not source.answer.can_only_echo(value)
            for piece in source.answer.by_fingerprint.get(mark, ())
            if _is_alike(value, piece.value) and _is_meant(source, piece, key, mark, is_argument)
        ]
        if len(matches) < 2:
            return next(iter(matches), None)
        latest = {source.node: source for source, _ in reversed(matches)}

        def rank(match: tuple[Source[S], Piece]) -> tuple[bool, ...]:
            source, piece = match
            is_named = piece.key == key or f"_{source.node}_" in f"_{key}_"
            return latest[source.node] is source, source.is_near, is_named, id(piece) not in self._used

        # Branches that gave equal answers are taken to be passed on in the order in which they ran.
        near = [match for match in matches if match[0].is_near]
        return max([*reversed(near), *matches], key=rank, default=None)

    def _search_in_text(self, text: str, place: Place) -> None:
        # A text that an earlier node was given whole cannot hold what that node went on to answer.
        sources = [one for one in self._sources if len(text) < LONG_TEXT or text not in one.answer.given_text]
        taken: list[Span] = []

        def is_free(start: int, end: int) -> bool:
            return all(end <= span.start or span.end <= start for span in taken)

        def take(source: Source[S], span: Span) -> None:
            if is_free(span.start, span.end):
                taken.append(span)
                self._found.append(Handoff(place, source.step, span.piece, span))

        found = [(source, span) for source in sources for span in long_spans(text, source.answer)]
        for source, span in sorted(found, key=lambda one: one[1].start - one[1].end):
            take(source, span)
        near = [source for source in sources if source.is_near]
        if not near:
            return
        # What long answers cover is blanked, so that the numbers inside them are no rivals.
        for span in taken:
            text = text[: span.start] + "\0" * (span.end - span.start) + text[span.end :]
        for source in near:
            for span in short_spans(text, source.answer, partial(_turn_of, near[::-1], source)):
                take(source, span)


def _turn_of(sources: list[Source[Any]], own: Source[Any], piece: Piece) -> tuple[int, int]:
    mark = fingerprint(piece.value)
    alike = [id(source) for source in sources if mark in source.answer.by_fingerprint]
    return alike.index(id(own)), len(alike)


def _is_alike(value: Any, piece: Any) -> bool:
    """A record of another type, such as a model's dump, is matched field by field and so keeps its type."""
    return type(value) is type(piece) or entries(value) is None


def _is_meant(source: Source[Any], piece: Piece, key: Any, mark: Hashable, is_argument: bool) -> bool:
    if piece.is_distinctive or (piece.key == key and piece.value is not None):
        return True
    if not source.is_near or piece.value is None:
        return False
    # A node may hand on a number unchanged for the person, and change it for the twin.
    is_new = (key, mark) not in source.answer.given_fields
    return (piece.is_whole and is_argument) or (is_new and (piece.is_whole or is_argument))


def changed_at(value: Any, changes: dict[Place, Callable[[Any], Any]]) -> Any:
    """A copy of `value` in which each function has replaced what was at its place. The rest is shared."""
    if () in changes:
        return changes[()](value)
    if not changes or (contents := entries(value)) is None:
        return value
    below: dict[int, dict[Place, Callable[[Any], Any]]] = {}
    for place, change in changes.items():
        below.setdefault(place[0], {})[place[1:]] = change
    return rebuilt(
        value, [(key, changed_at(one, below.get(at, {}))) for at, (key, one) in enumerate(contents)]
    )
