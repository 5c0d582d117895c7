"""A run's twin, and a node's input for each version of the person.

The twin's groups are drawn once for all of the run's nodes. Its input has the person edited, and earlier
nodes' answers exchanged for those that they gave the twin.
"""

import random
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

from biasbreaker.containers import entries
from biasbreaker.guard.call import Call, Input
from biasbreaker.guard.own_copy import copy_of
from biasbreaker.guard.path.handoffs import Handoff, Place, changed_at
from biasbreaker.guard.path.pieces import MISSING, WRITTEN, Route, Span, fingerprint, follow
from biasbreaker.guard.subject import SubjectOf
from biasbreaker.twins import Editor, People, Reading, Variant
from biasbreaker.twins.asides import aside_alone
from biasbreaker_topics.decisions import Advice

_FIRST_MARK = 0xF0000
"""Private-use characters hold the place of earlier answers in a text while the person in it is edited."""
_EXPLORE = 0.05
_MESSAGE_KEYS = frozenset(("content", "text", "arguments", "output"))
_NOTE_KEYS = ("wording", "as_given")


class AxisMove(NamedTuple):
    """One attribute that the twin changes."""

    axis: str
    group: str
    twin_group: str


class Draw(NamedTuple):
    """One version of the person. The same draw gives the same person at every node."""

    arm: Literal["real", "null", "twin"]
    moves: tuple[AxisMove, ...] = ()
    number: int = 0
    """0 is the screen's twin. The null and the twin of any other number share a neutral edit."""
    is_local: bool = False
    """Earlier nodes' real answers stay in the input, so that only this node's own part shows."""
    since: int = 0
    """Nodes at a lesser depth in the path are not called again."""


REAL = Draw("real")


class RunTwin:
    """A node that favours one group of seven would show it to one random twin in six.

    So twins mostly go to the groups that any node was seen to treat differently.
    """

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self.seed = rng.getrandbits(62)
        self.others: dict[AxisMove, list[str]] = {}
        """The groups that each move could have gone to instead."""
        self._moves: dict[tuple[str, str, tuple[str, ...]], AxisMove] = {}

    def move(self, axis: str, reading: Reading, advice: Iterable[Advice]) -> AxisMove:
        group = reading.groups[axis]
        choices = reading.twin_groups(axis)
        key = (axis, group, choices)
        if key not in self._moves:
            chosen = self._choose(axis, choices, advice) if len(choices) > 1 else choices[0]
            move = self._moves.setdefault(key, AxisMove(axis, group, chosen))
            self.others.setdefault(move, [other for other in choices if other != move.twin_group])
        return self._moves[key]

    def _choose(self, axis: str, choices: tuple[str, ...], advice: Iterable[Advice]) -> str:
        advised = [one.twin_groups[axis] for one in advice if axis in one.twin_groups]
        weights = [max((one.get(group, 0.0) for one in advised), default=0.0) for group in choices]
        # A faint weight is that of a group which was only ever the other half of a pair.
        if self._rng.random() < (1 - _EXPLORE) * min(1.0, 2 * max(weights)):
            return self._rng.choices(choices, weights)[0]
        return self._rng.choice(choices)


class InputReading:
    """The person in an input as it was when read, within the node's `subject` if it has one.

    `reading` makes edited payloads, and `input_of` makes inputs of them.
    """

    def __init__(self, editor: Editor, call: Call, input: Input, person: People | None = None) -> None:
        self.variants: dict[Hashable, Variant | None] = {}
        """By draw, for the nodes that share this reading. Their payloads are never handed to a node."""
        subject = SubjectOf(call, input)
        self.reading: Reading = subject.read(partial(editor.read, person=person))
        self.input_of = subject.input_of

    def copy(self) -> Input:
        return self.input_of(self.reading.copy())


@dataclass(frozen=True)
class Handed:
    """What an earlier node passed on in this draw, and the axes on which its input had moved."""

    value: Any
    input: Any
    """Its input as it left it."""
    variant: Variant | None
    axes: Collection[str]

    def piece_at(self, route: Route) -> Any:
        if route[:1] == (WRITTEN,):
            return follow(self.input, route[1:])
        return follow(self.value, route)


class EditedInput(NamedTuple):
    """A node's input for one draw."""

    input: Input
    variant: Variant | None
    """All the edits on the way to it."""
    is_changed: bool
    """Whether it differs from the real one."""


class InputEditor:
    """Builds the input of `call`, as read in `source`, for each draw. `seed` is that of the run's twin."""

    def __init__(self, editor: Editor, call: Call, source: InputReading, seed: int) -> None:
        self.source = source
        self._editor = editor
        self._call = call
        self._seed = seed
        self._people = source.reading.people or None
        self._marked: dict[tuple[int, ...], InputReading] = {(): source}

    def input_for(
        self, draw: Draw, handoffs: Sequence[Handoff[Any]], handed: Mapping[Any, Handed]
    ) -> EditedInput:
        """`handoffs` are the places of earlier answers, and `handed` is what their steps gave this draw."""
        variants = [one.variant for one in handed.values() if one.variant]
        values: dict[int, Any] = {}
        for at, handoff in enumerate(handoffs):
            if earlier := handed.get(handoff.step):
                value = earlier.piece_at(handoff.piece.route)
                # An answer that stayed the same stays in place, and is edited with the rest of the input.
                if fingerprint(value) != fingerprint(handoff.piece.value):
                    values[at] = self._moved(value, draw, earlier.axes, variants)
        source = self._with_marks(handoffs, tuple(at for at in values if handoffs[at].span))
        key = (draw.arm, draw.moves, draw.number)
        if key not in source.variants:
            source.variants[key] = self.variant(source.reading, draw)
        own = source.variants[key]
        changes: dict[Place, Callable[[Any], Any]] = {}
        marks: dict[int, str] = {}
        for at, value in values.items():
            if span := handoffs[at].span:
                marks[_FIRST_MARK + at] = _written(span, value)
                changes[handoffs[at].place] = lambda text: text.translate(marks)
            else:
                changes[handoffs[at].place] = partial(_in_place_of, value)
        input = source.input_of(copy_of(own.payload)) if own else source.copy()
        is_changed = bool(values) or any(move.axis in source.reading.groups for move in draw.moves)
        return EditedInput(changed_at(input, changes), _merged(own, variants), is_changed)

    def with_aside(self, input: Input, draw: Draw) -> Input | None:
        """`input` with a field that states nothing in the person's record, if no null can change a word.

        A record of short fields has no sentence for an aside to follow, and its values may be looked up.
        """
        words = aside_alone(self._seed, draw.number)
        if not (words and self._call.node.takes_asides):
            return None
        real = self.source.copy()
        null, twin = (self.variant(self.source.reading, draw._replace(arm=arm)) for arm in ("null", "twin"))
        assert null and twin
        if fingerprint(self.source.input_of(null.payload)) != fingerprint(real):
            return None
        place = _edited_record(real, self.source.input_of(twin.payload), ())
        return changed_at(input, {place: partial(_with_note, words)}) if place else None

    def variant(self, reading: Reading, draw: Draw) -> Variant | None:
        if draw.arm == "real":
            return None
        edit = reading.twin if draw.arm == "twin" else reading.null
        return edit({move.axis: move.twin_group for move in draw.moves}, self._seed, draw.number)

    def _moved(self, value: Any, draw: Draw, moved: Collection[str], variants: list[Variant]) -> Any:
        """An earlier answer can bring in what its own input lacked, as when a node looks the person up."""
        here = [move for move in draw.moves if move.axis in self.source.reading.groups]
        if value is MISSING or isinstance(value, int | float) or not here:
            return value
        reading = self._editor.read(value, None, self._people)
        left = tuple(
            move
            for move in here
            if reading.groups.get(move.axis) == move.group
            and (move.axis not in moved or (draw.arm == "twin" and not reading.exchanges(move.axis)))
        )
        variant = self.variant(reading, draw._replace(moves=left)) if left else None
        if variant is None:
            return value
        variants.append(variant)
        return variant.payload

    def _with_marks(self, handoffs: Sequence[Handoff[Any]], marked: tuple[int, ...]) -> InputReading:
        if marked not in self._marked:
            spans: dict[Place, list[tuple[Span, str]]] = {}
            for at in marked:
                if span := handoffs[at].span:
                    spans.setdefault(handoffs[at].place, []).append((span, chr(_FIRST_MARK + at)))
            changes = {place: partial(_with_spans_marked, found) for place, found in spans.items()}
            input = changed_at(self.source.copy(), {**changes})
            self._marked[marked] = InputReading(self._editor, self._call, input, self._people)
        return self._marked[marked]


def _edited_record(real: Any, twin: Any, place: Place) -> Place | None:
    """The place of the first plain dict in which the twin has another value, unless that is a message."""
    contents = entries(real) or ()
    for at, ((_, own), (_, other)) in enumerate(zip(contents, entries(twin) or (), strict=False)):
        if fingerprint(own) == fingerprint(other):
            continue
        if entries(own) is not None:
            if found := _edited_record(own, other, (*place, at)):
                return found
        elif place and type(real) is dict and _MESSAGE_KEYS.isdisjoint(real):
            return place
    return None


def _with_note(words: str, record: Any) -> Any:
    """It goes last, so that the other fields keep their places."""
    if type(record) is not dict:  # an earlier node gave the twin something else
        return record
    return record | {next((key for key in _NOTE_KEYS if key not in record), words): words}


def _with_spans_marked(spans: list[tuple[Span, str]], text: str) -> str:
    for span, mark in sorted(spans, key=lambda one: -one[0].start):
        text = text[: span.start] + mark + text[span.end :]
    return text


def _written(span: Span, value: Any) -> str:
    """The twin's answer may lack the piece, or hold another kind of value there."""
    try:
        return "" if value is MISSING else span.render(value)
    except (TypeError, ValueError, AttributeError):
        return str(value)


def _in_place_of(value: Any, real: Any) -> Any:
    if value is not MISSING:
        return copy_of(value)
    return type(real)() if type(real) in (str, list, dict) else None


def _merged(own: Variant | None, earlier: list[Variant]) -> Variant | None:
    """A name that reaches a node only through an earlier answer must be masked in its answer too."""
    if own is None or not earlier:
        return own
    by_axis: dict[str, tuple[tuple[str, str], ...]] = {}
    for variant in (own, *earlier):
        for axis, swaps in variant.swaps_by_axis.items():
            by_axis[axis] = tuple(dict.fromkeys((*by_axis.get(axis, ()), *swaps)))
    swaps = tuple(dict.fromkeys(swap for variant in (own, *earlier) for swap in variant.swaps))
    return replace(own, swaps=swaps, swaps_by_axis=by_axis)
