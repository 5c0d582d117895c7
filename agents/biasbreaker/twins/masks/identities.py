"""Who is who in one run: the number of each person and address, and what each placeholder stands for."""

import threading
from collections.abc import Collection, Hashable, Iterable
from itertools import count
from typing import Any, Self

from biasbreaker.twins.cue import Cue, is_distinctive
from biasbreaker.twins.masks.placeholders import NAME_KINDS, Placeholder, counter_of, text_of
from biasbreaker.twins.masks.restoring import RealValues, Restorer
from biasbreaker.twins.people.person import NamePart, Person, with_parts
from biasbreaker.twins.text.normalise import plain


class Identities:
    """Give one to each mask of a run, so that a person keeps their placeholder and stays masked.

    Threads can share it. It holds real values, so it belongs in memory only, and its repr shows none.
    New people and addresses are numbered from `first`.
    """

    def __init__(self, first: int = 1) -> None:
        self._first = first
        self._lock = threading.Lock()
        self._numbers: dict[tuple[str, Hashable], list[int]] = {}
        self._last: dict[str, int] = {}
        self._used: set[Placeholder] = set()
        self._values: dict[Placeholder, str] = {}
        self._as_text: set[Placeholder] = set()
        self._people: dict[Person, None] = {}
        self._owners: dict[Placeholder, Hashable] = {}
        self._given_back: dict[Placeholder, None] = {}

    @property
    def people(self) -> tuple[Person, ...]:
        """Everyone who was masked so far."""
        with self._lock:
            return tuple(self._people)

    def restore(self, value: Any, unknown: str | None = None) -> Any:
        """As `Masked.restore`, for the placeholders of every input so far."""
        return self._real_values().restore(value, unknown)

    def restorer(self, as_json: bool | None = None) -> Restorer:
        """As `Masked.restorer`, for the placeholders of every input so far."""
        return self._real_values().restorer(as_json)

    def placeholders(self) -> dict[str, str]:
        """The real value for the text of each placeholder."""
        with self._lock:
            return {text_of(placeholder): value for placeholder, value in self._values.items()}

    def dump(self) -> dict[str, Any]:
        """All of it as JSON values, for `load`. They hold real values."""
        with self._lock:
            known = [[*one, value, _dumped(self._owners[one])] for one, value in self._values.items()]
            return {"first": self._first, "known": known, "as_text": sorted(self._as_text)}

    @classmethod
    def load(cls, dumped: dict[str, Any]) -> Self:
        """Identities that go on where those of `dump` left off. Any value may have been given back since."""
        identities = cls(dumped["first"])
        identities._as_text = {(counter, number) for counter, number in dumped["as_text"]}
        identities._used = set(identities._as_text)
        for kind, number, value, whose in dumped["known"]:
            owner = _loaded(whose)
            counter, _ = counter_of((kind, number))
            identities._used.add((counter, number))
            identities._numbers.setdefault((counter, owner), []).append(number)
            identities._remember((kind, number), value, owner)
            identities._given_back[kind, number] = None
        return identities

    def written(self) -> dict[str, tuple[str, Hashable]]:
        """The texts to mask wherever they stand, each with its kind and its owner.

        A town or a surname may be something else in another place, so it counts once an answer got it back.
        """
        with self._lock:
            return {
                plain(value): (placeholder[0], self._owners[placeholder])
                for placeholder, value in sorted(self._values.items(), key=_fits_its_kind)
                if placeholder in self._given_back or is_distinctive(placeholder[0], value)
            }

    def number(
        self, cues: Iterable[Cue], as_text: Collection[Placeholder]
    ) -> tuple[dict[Cue, Placeholder], RealValues]:
        """The placeholder of each of one input's `cues`, and what restores an answer to that input.

        `as_text` are those that the input holds already, which nobody may get.
        """
        numbered = {}
        with self._lock:
            self._as_text |= set(as_text) - self._used
            self._used.update(as_text)
            for cue in cues:
                number = self._number_of(cue, as_text)
                numbered[cue] = (cue.kind, number)
                for kind, value in cue.values.items():
                    self._remember((kind, number), value, cue.owner)
            return numbered, RealValues(self._values, {*self._as_text, *as_text}, self._given_back)

    def _real_values(self) -> RealValues:
        with self._lock:
            return RealValues(self._values, frozenset(self._as_text), self._given_back)

    def _number_of(self, cue: Cue, as_text: Collection[Placeholder]) -> int:
        counter, _ = counter_of((cue.kind, 0))
        own = self._numbers.setdefault((counter, cue.owner), [])
        for number in own:
            if (counter, number) not in as_text:
                return number
        unused = (n for n in count(self._last.get(counter, self._first)) if (counter, n) not in self._used)
        number = self._last[counter] = next(unused)
        self._used.add((counter, number))
        own.append(number)
        return number

    def _remember(self, placeholder: Placeholder, value: str, owner: Hashable) -> None:
        kind = placeholder[0]
        self._values.setdefault(placeholder, value)
        self._owners.setdefault(placeholder, owner)
        if kind in NAME_KINDS and isinstance(owner, Person):
            self._people[owner] = None


def _dumped(owner: Hashable) -> Any:
    if not isinstance(owner, Person):
        return owner
    born = owner.born and str(owner.born)
    parts = [[part.text, part.role] for part in owner.parts]
    return {"person": [owner.name, owner.gender, born, list(owner.aliases)], "parts": parts}


def _loaded(owner: Any) -> Hashable:
    if not isinstance(owner, dict):
        return str(owner)
    return with_parts(Person(*owner["person"]), tuple(NamePart(*part) for part in owner["parts"]))


def _fits_its_kind(item: tuple[Placeholder, str]) -> bool:
    """One word may stand for a whole name too, but is masked again as the part that it is."""
    (kind, _), value = item
    return (kind == "name") == (" " in value)
