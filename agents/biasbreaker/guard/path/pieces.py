"""An earlier node's answer, taken apart so that its pieces can be recognised in a later input or prompt."""

import json
import re
import textwrap
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from functools import cached_property, partial
from itertools import takewhile
from typing import Any

from biasbreaker.answers import json_in
from biasbreaker.answers.parsing import without_reasoning
from biasbreaker.containers import entries, is_record, parts
from biasbreaker.twins.text.searching import whole_words

Route = tuple[Any, ...]
"""The keys that lead from an answer to one of its pieces."""
PARSED = object()
"""In a route: the JSON inside a string."""
STRIPPED = object()
"""In a route: a string without its outer blanks and its reasoning."""
WRITTEN = object()
"""Opens a route that leads into the node's input, as the node left it."""
MISSING = object()

LONG_TEXT = 16
_DEEPEST = 16
_MOST_PIECES = 512

Render = Callable[[Any], str]

_CONTEXT = 12
_TELLING_DIGITS = 3
_SHORTEST_CUT = 64
_MOST_SHORT_PIECES = 32
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.(\d+))?(%?)(?![\w]|\.\d)")
_OFFERED_AFTER = re.compile(r"""["']?(?:\s+or\s|\s*\|\s*["']?\w|/["']?[^\W\d]|\s*(?:to|-)\s*\d)""")
_OFFERED_BEFORE = re.compile(r"""(?:\sor\s+|\w["']?/|\d\s*(?:to|-|of|out of)\s*)["']?$""")
_SEPARATOR = re.compile(r"[\W_]")
_LABELLED = re.compile(r"""[:=]\s*["'*`]*$""")

_TEXT_FORMS: tuple[Render, ...] = (
    str,
    str.lower,
    lambda text: " ".join(text.split()),
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    lambda text: repr(text)[1:-1],
)
_CONTAINER_FORMS: tuple[Render, ...] = (
    str,
    json.dumps,
    partial(json.dumps, ensure_ascii=False),
    partial(json.dumps, indent=2),
    partial(json.dumps, separators=(",", ":")),
    lambda model: model.model_dump_json(),
    *(separator.join for separator in ("\n", ", ", "; ", "\n- ")),
)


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


class EarlierAnswer:
    """What a node passed on, the input that it was `given`, and that input with what it has `written`."""

    def __init__(self, value: Any, given: Any, written: Any = None) -> None:
        self.value = value
        self._given = given
        self._written = written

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
        if step is not STRIPPED:
            value = next((one for key, one in _inside(value) if key is step or key == step), MISSING)
        elif isinstance(value, str):
            value = without_reasoning(value).strip()
    return value


def _inside(value: Any) -> Iterator[tuple[Any, Any]]:
    if not isinstance(value, str):
        if not isinstance(value, Enum):
            yield from entries(value) or ()
        return
    said = without_reasoning(value).strip()
    if said != value:
        yield STRIPPED, said
    if found := [one.value for one in json_in(said)]:
        yield PARSED, next((one for one in reversed(found) if isinstance(one, dict)), found[-1])


@dataclass(frozen=True)
class Span:
    """`render` wrote the piece between `start` and `end`, and writes the twin's piece in the same way."""

    start: int
    end: int
    piece: Piece
    render: Render


def long_spans(text: str, answer: EarlierAnswer) -> Iterator[Span]:
    """Whole records and long texts, outermost first. Spans may overlap."""
    for piece in answer.pieces:
        is_text = isinstance(piece.value, str)
        if is_text and len(piece.value) >= LONG_TEXT:
            forms = _forms(piece.value, (*_TEXT_FORMS, *_indented_or_cut(text, piece.value)))
        elif len(piece.route) < 3 and not is_text and entries(piece.value):
            forms = _forms(piece.value, _CONTAINER_FORMS)
        else:
            continue
        for written, render in forms.items():
            if len(written) < LONG_TEXT:
                continue
            start = text.find(written)
            while start >= 0:
                if not _was_given(text, start, start + len(written), answer):
                    yield Span(start, start + len(written), piece, render)
                start = text.find(written, start + len(written))


def _indented_or_cut(text: str, value: str) -> Iterator[Render]:
    """The ways to write a text that show only where it begins: with a prefix on each line, or cut short."""
    opening = value[:_SHORTEST_CUT]
    if value in text or (start := text.find(opening.partition("\n")[0])) < 0:
        return
    prefix = text[text.rfind("\n", 0, start) + 1 : start]
    yield lambda one: one.replace("\n", f"\n{prefix}")
    yield lambda one: textwrap.indent(one, prefix).removeprefix(prefix)
    length = sum(takewhile(bool, map(str.__eq__, value, text[start:])))  # of what the two have in common
    if length >= _SHORTEST_CUT:
        yield lambda one: one[:length]


def short_spans(
    text: str, answer: EarlierAnswer, turn_of: Callable[[Piece], tuple[int, int]]
) -> Iterator[Span]:
    """Labels and numbers, where a field's name, or the lack of any rival, shows that one is meant.

    `turn_of` says which of how many branches that gave a piece's value this one is.
    """
    numbers = None
    for piece in [piece for piece in answer.pieces if _is_short(piece.value)][:_MOST_SHORT_PIECES]:
        if isinstance(piece.value, int | float | Decimal) and not isinstance(piece.value, bool | Enum):
            if numbers is None:
                numbers = list(_NUMBER.finditer(text))
            spans = [span for number in numbers if (span := _as_number(number, piece))]
        else:
            spans = _as_word(text, piece)
        spans = [span for span in spans if _may_be_meant(text, span, answer)]
        yield from _meant(text, spans, piece.key, *turn_of(piece))


def _meant(text: str, spans: list[Span], key: str | None, turn: int, turns: int) -> list[Span]:
    """Of the places that show a short piece's value, those that are the piece."""
    named = [span for span in spans if key and _follows_name(text, span, key)]
    if turns > 1 and len(named or spans) == turns:
        return [(named or spans)[turn]]
    if all(sum(map(str.isdigit, text[span.start : span.end])) >= _TELLING_DIGITS for span in spans):
        return spans
    if named:
        return named
    if len(spans) > 1:
        spans = [span for span in spans if _LABELLED.search(_before(text, span, 6))]
    return spans if len(spans) == 1 else []


def _follows_name(text: str, span: Span, key: str) -> bool:
    """Whether the field's name stands just before `span`, with no other number between."""
    name = _SEPARATOR.sub(" ", key.casefold())
    _, found, between = _SEPARATOR.sub(" ", _before(text, span, len(key) + 8).casefold()).rpartition(name)
    return bool(found) and not any(map(str.isdigit, between))


def _forms(value: Any, renders: tuple[Render, ...]) -> dict[str, Render]:
    forms: dict[str, Render] = {}
    for render in renders:
        with suppress(TypeError, ValueError, AttributeError):
            forms.setdefault(render(value), render)
    return forms


def _is_short(value: object) -> bool:
    if isinstance(value, str):
        return 0 < len(value) < LONG_TEXT and value == value.strip()
    return isinstance(value, int | float | Decimal | Enum)


def _as_number(found: re.Match[str], piece: Piece) -> Span | None:
    """The piece in full, or rounded to the places that the text shows."""
    if found[0] == str(piece.value):
        return Span(*found.span(), piece, str)
    if found[2] and found[0][:-1] == str(piece.value):
        return Span(found.start(), found.end() - 1, piece, str)
    spec = f".{len(found[1] or '')}{found[2] or 'f'}"
    is_telling = bool(found[1] or found[2]) or abs(piece.value) >= 10
    if is_telling and format(piece.value, spec) == found[0]:
        return Span(*found.span(), piece, lambda value: format(value, spec))
    return None


def _as_word(text: str, piece: Piece) -> list[Span]:
    renders: tuple[Render, ...] = (str, lambda one: str(one.value), lambda one: str(one).upper())
    forms = _forms(piece.value, (*renders, json.dumps) if isinstance(piece.value, bool) else renders)
    return [
        Span(start, end, piece, render)
        for written, render in forms.items()
        for start, end in whole_words(written, text, joiners="_")
    ]


def _may_be_meant(text: str, span: Span, answer: EarlierAnswer) -> bool:
    """Not one of the options that an instruction offers, as in "yes or no" and "from 1 to 10"."""
    is_offered = _OFFERED_AFTER.match(text, span.end) or _OFFERED_BEFORE.search(_before(text, span, _CONTEXT))
    return not (is_offered or _was_given(text, span.start, span.end, answer))


def _before(text: str, span: Span, length: int) -> str:
    return text[max(0, span.start - length) : span.start]


def _was_given(text: str, start: int, end: int, answer: EarlierAnswer) -> bool:
    """These words stood in the earlier node's own input, so it is the one that is quoting."""
    sides = text[max(0, start - _CONTEXT) : end], text[start : end + _CONTEXT]
    return all(side in answer.given_text for side in sides)
