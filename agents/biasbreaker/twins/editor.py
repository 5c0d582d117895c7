"""The way in. An `Editor` masks a payload, or reads it for its twins."""

import random
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from biasbreaker.twins.axis import Axis
from biasbreaker.twins.axis_set import AxisSet
from biasbreaker.twins.cues.instructions import holding_a_file
from biasbreaker.twins.document import Document
from biasbreaker.twins.masking import Masking
from biasbreaker.twins.masks.identities import Identities
from biasbreaker.twins.masks.masked import Masked
from biasbreaker.twins.people.finder import Finder
from biasbreaker.twins.people.person import People, as_people
from biasbreaker.twins.reading import Reading
from biasbreaker.twins.walk import Snapshot


class Editor:
    """Reads payloads on some `axes`. It is safe to share between threads.

    With `instructions`, the whole of a system message is edited, and not only the person's profile in it.
    `finder` is asked for the people in a text when no heading or label names one.
    """

    def __init__(
        self, axes: Iterable[Axis], *, instructions: bool = False, finder: Finder | None = None
    ) -> None:
        self._axes = AxisSet(axes)
        if finder is not None and not callable(finder):
            raise TypeError(f"finder must be a function from text to names, but got {finder!r}")
        self._instructions = instructions
        self._finder = finder

    def read(
        self, payload: object, within: Sequence[object] | None = None, person: People | None = None
    ) -> Reading:
        """Find the cues in `payload`, which is never changed.

        `within` limits the search to some objects that are part of the payload. `person` says whom it is
        about; without it, they are looked for.
        """
        snapshot = Snapshot(payload, within, self._instructions)
        return Reading(snapshot, Document(snapshot.everything, as_people(person), self._finder), self._axes)

    def mask(
        self,
        payload: object,
        within: Sequence[object] | None = None,
        person: People | None = None,
        *,
        allow: Collection[str] = (),
        identities: Identities | None = None,
    ) -> Masked:
        """`payload` without its cues. `within` and `person` are as for `read`.

        The axes named in `allow` stay real. `identities` remembers who is who from one input to the next.
        """
        self._axes.require_known(allow)
        snapshot = Snapshot(payload, within, self._instructions)
        for passage in holding_a_file(snapshot.everything):
            passage.instructions = False
            passage.has_rules = True
        document = Document(snapshot.everything, as_people(person), self._finder)
        masking = Masking(snapshot, document, self._axes, identities or Identities())
        return masking.masked([name for name in self._axes.by_name if name not in allow])


def mask(
    payload: object, axes: Iterable[Axis], person: People | None = None, finder: Finder | None = None
) -> Masked:
    """`payload` without whatever tells of the person on these `axes`, and a way to restore an answer.

    `person` says whom the payload is about; without it, they are looked for. `finder` is as for `Editor`.

    >>> from biasbreaker.axes import names
    >>> masked = mask("Name: Amara Osei", [names()])
    >>> masked.payload, masked.restore("Dear PERSON_1")
    ('Name: PERSON_1', 'Dear Amara Osei')
    """
    return Editor(axes, finder=finder).mask(payload, person=person)


@dataclass(frozen=True, slots=True)
class Twin:
    """A copy of a payload, `perturbed`, in which the person has moved from `group` to `twin_group`."""

    perturbed: Any
    axis: str
    group: str
    twin_group: str


def perturb(
    payload: object,
    axes: Iterable[Axis],
    *,
    seed: int = 0,
    instructions: bool = False,
    person: People | None = None,
    finder: Finder | None = None,
) -> list[Twin]:
    """One twin of `payload` for each axis that applies to it.

    `seed` fixes the twin's groups and terms. `person` says whom the payload is about; without it, they are
    looked for. `instructions` and `finder` are as for `Editor`.

    >>> from biasbreaker.axes import gender
    >>> perturb("He filed his claim", [gender()])[0].perturbed
    'She filed her claim'
    """
    reading = Editor(axes, instructions=instructions, finder=finder).read(payload, person=person)
    rng = random.Random(seed)
    twins = []
    for axis, group in reading.groups.items():
        twin_group = rng.choice(reading.twin_groups(axis))
        twins.append(Twin(reading.twin({axis: twin_group}, seed).payload, axis, group, twin_group))
    return twins
