"""An input without its cues: `Masked`, and how it is written."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from biasbreaker.twins.lazy import lazy
from biasbreaker.twins.masks.restoring import RealValues, Restorer
from biasbreaker.twins.people.person import Person
from biasbreaker_topics.base import Coverage


class Removal(NamedTuple):
    """One thing that a mask took out. It holds the person's text, so it is for a preview, never a record."""

    axis: str
    kind: str
    #: The keys above the string that held it, and its place in that string.
    path: tuple[str, ...]
    start: int
    end: int
    text: str
    #: What stands in its place, which may be nothing.
    new: str


@dataclass(frozen=True, eq=False)
class Masked:
    """An input that does not tell who the person is. Its repr shows no real value."""

    #: A copy of the input, of the same shape and types.
    payload: Any = field(repr=False)
    #: The names of those that were masked.
    axes: tuple[str, ...]
    #: In reading order.
    removals: Sequence[Removal] = field(repr=False)
    #: Everyone who got a placeholder.
    people: tuple[Person, ...] = field(repr=False)
    _values: RealValues = field(repr=False)
    _find_gaps: Callable[[], Iterable[tuple[str, str]]] = field(repr=False)

    @lazy
    def _gaps(self) -> list[tuple[str, str]]:
        """Each axis that may still be told of, and why. A model can be at work while they are looked for."""
        return list(self._find_gaps())

    @property
    def gaps(self) -> tuple[str, ...]:
        """Why some coverage is partial. The reasons hold nobody's text."""
        return tuple(dict.fromkeys(reason for _, reason in self._gaps))

    @property
    def coverage_by_axis(self) -> Mapping[str, Coverage]:
        """For each masked axis, `blind`, or `partial` if something may still tell of the person."""
        partial = {axis for axis, _ in self._gaps}
        return {axis: Coverage.PARTIAL if axis in partial else Coverage.BLIND for axis in self.axes}

    @property
    def coverage(self) -> Coverage:
        """`partial` if any axis is, and else `blind`."""
        if self._gaps:
            return Coverage.PARTIAL
        return Coverage.BLIND

    @property
    def removed(self) -> dict[str, int]:
        """How many cues each axis lost. An axis that lost none is left out."""
        return dict(Counter(removal.axis for removal in self.removals))

    def restore(self, value: Any, unknown: str | None = None) -> Any:
        """`value` with real names, addresses and links in place of placeholders. It is never changed itself.

        It reaches text, fields, keys and JSON inside a string. Raises `Unrestorable` for a placeholder that
        stands for nobody, unless `unknown` gives the text to write for one.
        """
        return self._values.restore(value, unknown)

    def restorer(self, as_json: bool | None = None) -> Restorer:
        """For one stream of text. `as_json` says whether it is JSON, which is otherwise told by its start."""
        return self._values.restorer(as_json)
