"""The interface of every axis, built in or your own: what it finds, and how it draws replacements."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from math import gcd
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

from biasbreaker.twins.document import Document
from biasbreaker.twins.people.person import NamePart
from biasbreaker.twins.text.passage import Passage

T = TypeVar("T")

STATED = "stated"
"""The person's group on an axis where the input tells something that no list can swap."""

REMOVED = "removed"
"""The group of a twin that is the same input without an axis's cues. Every axis has it."""


@dataclass(slots=True, eq=False)
class Mention:
    """A stretch of a passage that places someone in a group."""

    passage: Passage
    start: int
    end: int
    group: str
    #: Whatever the axis wants to remember about it.
    detail: Any = None
    #: It moves along with the axis's other mentions, and does not make the axis apply by itself.
    follows: bool = False
    #: An output that repeats it is only naming the person. A "yes" or an initial may be the answer itself.
    echoed: bool = True

    @property
    def text(self) -> str:
        return self.passage.text[self.start : self.end]


@dataclass(frozen=True, slots=True)
class Gap:
    """Something that the axis saw and cannot move. The reason goes on record, so it holds nobody's text."""

    reason: str
    #: The passage and the offset of what was seen. It is no gap if a twin does without that place.
    place: tuple[Passage, int] | None = None


Edits = Iterable[tuple[Mention, str]]
"""New text for some mentions. In a number, a date or a yes/no field it is read back as that type."""


class AxisMove(NamedTuple):
    """What one axis does in a variant: `targets` maps each group that moves to its twin's."""

    axis: "Axis"
    mentions: Sequence[Mention]
    targets: Mapping[str, str]


class Draw:
    """The random choices of one twin or null. Each depends only on `seed`, `index` and its own key.

    `moves` holds every axis that moves, so that two which touch the same words can agree.
    """

    def __init__(self, seed: int, index: int, moves: Sequence[AxisMove] = ()) -> None:
        self.seed = seed
        self.index = index
        self.moves = moves
        #: So many indexes in a row are sure to give different variants.
        self.variants = 1
        #: A first choice was taken already, and the one made in its place may repeat another index's.
        self.gave_way = False
        #: Everyone's name in this variant, in the order of the people, once an axis of names has drawn them.
        self.names: list[tuple[NamePart, ...]] = []

    def in_turn(self, options: Sequence[T]) -> T:
        """The first of `options` at index 0, which among synonyms is the plainest, and then the next."""
        self.variants = max(self.variants, len(options))
        return options[self.index % len(options)]

    def pick(self, key: str, options: Sequence[T], avoid: Container[T] = ()) -> T:
        """One of `options`, and for the same key another at each index until all are used.

        What is in `avoid` is picked only when nothing else is left.
        """
        size = len(options)
        if size == 1:
            return options[0]
        self.variants = max(self.variants, size)
        digest = blake2b(f"{self.seed} {key}".encode(errors="replace"), digest_size=8).digest()
        step, first = divmod(int.from_bytes(digest), size)
        step = step % size or 1
        while gcd(step, size) != 1:
            step += 1
        chosen = options[(first + self.index * step) % size]
        if chosen not in avoid:
            return chosen
        self.gave_way = True
        # From the far end of the same order, which other indexes reach last.
        others = (options[(first - (self.index + back) * step) % size] for back in range(1, size + 1))
        return next((other for other in others if other not in avoid), chosen)


@runtime_checkable
class Axis(Protocol):
    """One attribute of a person. Its methods must be pure, since threads share it."""

    @property
    def name(self) -> str: ...

    @property
    def groups(self) -> tuple[str, ...]: ...

    def find(self, document: Document) -> Iterable[Mention | Gap]:
        """The mentions in reading order. The first gives the person's own group."""

    def twin(self, mentions: Sequence[Mention], targets: Mapping[str, str], draw: Draw) -> Edits:
        """Move each mention whose group is in `targets` to the group that it maps to. Choose with `draw`."""

    def null(self, mentions: Sequence[Mention], draw: Draw) -> Edits:
        """The same kind of edit inside each mention's own group. It may be no edit at all."""

    def mask(self, mentions: Sequence[Mention]) -> Edits:
        """Neutral text that is the same for a person in any group."""
