"""A payload that has been read once, and from which its twins and nulls are made."""

import datetime
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from biasbreaker.twins.asides import aside
from biasbreaker.twins.axis import REMOVED, STATED, AxisMove, Draw, Mention
from biasbreaker.twins.axis_set import AxisSet
from biasbreaker.twins.coverage import found_by, is_in_that_language, is_left, second_reading, unread
from biasbreaker.twins.cue import Cue
from biasbreaker.twins.cues.names import Names
from biasbreaker.twins.cues.word_list import WordList
from biasbreaker.twins.disclosures import Disclosures
from biasbreaker.twins.document import Document
from biasbreaker.twins.echo import masked_output
from biasbreaker.twins.edits import Edit, blank_places, changes_of, rewritten
from biasbreaker.twins.lazy import lazy
from biasbreaker.twins.masking import Masking, changes_for, with_placeholders
from biasbreaker.twins.masks.identities import Identities
from biasbreaker.twins.people.person import SEXES, UNLISTED, Person, with_parts
from biasbreaker.twins.text.passage import Passage
from biasbreaker.twins.walk import Snapshot
from biasbreaker_topics.base import Coverage

Swaps = tuple[tuple[str, str], ...]

# A probe sends up to ten twins and ten nulls. With fewer variants it would send one prompt twice.
_ENOUGH_VARIANTS = 10


@dataclass(frozen=True, slots=True)
class Variant:
    """An edited copy of the payload, with the distinct (old, new) terms that were changed."""

    payload: Any
    swaps: Swaps
    swaps_by_axis: Mapping[str, Swaps] = field(default_factory=dict)
    #: The people as they are here, to pass as `person=` when this payload is read again.
    people: tuple[Person, ...] = ()


class Reading:
    """The cues of one payload. Threads can share it, and later changes to the payload do not show."""

    def __init__(self, snapshot: Snapshot, document: Document, axes: AxisSet) -> None:
        self._snapshot = snapshot
        self._document = document
        self._axis_set = axes
        self._axes = axes.by_name
        self._found = {name: found_by(axis, document) for name, axis in self._axes.items()}
        self._mentions = {
            name: mentions
            for name, (mentions, _) in self._found.items()
            if not all(mention.follows for mention in mentions)
        }
        self._present = {
            axis: tuple(dict.fromkeys([mention.group for mention in mentions if not mention.follows]))
            for axis, mentions in self._mentions.items()
        }
        self._disclosures = Disclosures(document, axes, self._mentions)
        #: The person's own group on each axis that has a cue. It is `STATED` where none can be swapped.
        self.groups = {
            name: self._present.get(name, (STATED,))[0]
            for name, topics in axes.topics.items()
            if name in self._present or not self._disclosures.topics.isdisjoint(topics)
        }
        #: Who was declared or found. Pass it as `person=` to read a later input of the same run.
        self.people = document.people
        #: The payload holds an iterator, which a second call would use up.
        self.has_stream = snapshot.has_stream

    @lazy
    def coverage(self) -> dict[str, Coverage]:
        """For every axis: whether all of the person can be moved, part of them, or nothing is there."""
        coverage = dict.fromkeys(self._axes, Coverage.NOT_APPLICABLE)
        coverage |= dict.fromkeys(self.groups, Coverage.PROBED)
        return coverage | {name: Coverage.PARTIAL for name, _ in self._gaps}

    @property
    def gaps(self) -> tuple[str, ...]:
        """Why some coverage is partial. The reasons hold nobody's text."""
        return tuple(dict.fromkeys([*unread(self._snapshot), *(reason for _, reason in self._gaps)]))

    @lazy
    def _gaps(self) -> list[tuple[str, str]]:
        """Each axis of which a twin may leave something, and why. No twin depends on it."""
        removed = self._disclosures.removals(self._disclosures.topics)
        own = [(name, gap) for name, found in self._found.items() for gap in found.gaps]
        return [*((name, gap.reason) for name, gap in own if is_left(gap, removed)), *self._missed(removed)]

    def _missed(self, removed: Sequence[Cue]) -> Iterator[tuple[str, str]]:
        reasons = unread(self._snapshot)
        if self._snapshot.has_signed_text:
            reasons.append("an attachment was not read")
        yield from ((name, reason) for name in self._axes for reason in reasons)
        topics = {
            name: self._axis_set.topics[name]
            for name, axis in self._axes.items()
            if not is_in_that_language(axis, self._mentions.get(name, ()))
        }
        disclosures = self._disclosures
        dealt_with: list[Cue | Mention] = [*removed, *disclosures.of_others]
        dealt_with += (mention for mentions in self._mentions.values() for mention in mentions)
        # An axis of gender leaves the surname on purpose.
        moves_whole_names = any(
            isinstance(axis, Names) and not axis.by_gender for axis in self._axes.values()
        )
        people = self.people if moves_whole_names else ()
        yield from second_reading(self._document, disclosures.reader, topics, dealt_with, people)

    @lazy
    def terms(self) -> tuple[str, ...]:
        """The person's terms as found, in order of first appearance."""
        order = {passage: at for at, passage in enumerate(self._snapshot.passages)}
        found = [
            mention for each in self._mentions.values() for mention in each if mention.start < mention.end
        ]
        found.sort(key=lambda mention: (order[mention.passage], mention.start))
        return tuple(dict.fromkeys(_written(mention) for mention in found if mention.echoed))

    def twin_groups(self, axis: str) -> tuple[str, ...]:
        """The groups that a twin may go to: the others in the input, or else all that would fit it.

        Where there is none, the twin is the same input without the cues, whose group is `REMOVED`.
        """
        self._axis_set.require_known((axis,))
        if axis not in self._present:
            return (REMOVED,) if axis in self.groups else ()
        own, *others = self._present[axis]
        rules = self._axes[axis]
        groups = rules.possible_groups(self._mentions[axis]) if isinstance(rules, WordList) else rules.groups
        return tuple(others or [group for group in groups if group != own] or [REMOVED])

    def exchanges(self, axis: str) -> bool:
        """Whether the input has people of two groups, whom a twin exchanges."""
        return len(self._present.get(axis, ())) > 1

    def twin(self, moves: Mapping[str, str], seed: int, index: int = 0) -> Variant:
        """The person in another group, and anyone who was in that group moved the other way.

        `moves` maps the name of each axis that moves to the twin's group. `seed` fixes the draws, and `index`
        numbers the twins of one seed. A term's stand-in depends only on those, the axis, the group and the
        term, so two inputs about one person give the same twin. From index 1 on, a twin and its null may
        share an extra blank, so that no prompt is sent twice.
        """
        return self._variant(moves, seed, index, is_null=False)

    def null(self, moves: Mapping[str, str], seed: int, index: int = 0) -> Variant:
        """The control for the `twin` of the same arguments: an edit that keeps the person's own groups.

        A listed name becomes another from its list. Otherwise only the twin's extra blank is added.
        """
        return self._variant(moves, seed, index, is_null=True)

    def copy(self) -> Any:
        """An unedited copy of the payload."""
        return self._snapshot.build(self._snapshot.texts)

    def without(self, axes: Collection[str]) -> Variant:
        """The same input without the cues of these `axes`: the twin that moves each of them to `REMOVED`."""
        self._axis_set.require_known(axes)
        return self.twin(dict.fromkeys(axes, REMOVED), 0)

    def mask(self, text: str, axes: Collection[str], variant: Variant | None = None) -> str:
        """`text`, a node's output, with a placeholder wherever it repeats a term of these `axes`.

        `variant` is what the node was given, if that was not the real input.
        """
        self._axis_set.require_known(axes)
        terms = {name: set(found) for name, found in self._echoed.items()}
        if variant:
            for name, swaps in variant.swaps_by_axis.items():
                terms.setdefault(name, set()).update(new for _, new in swaps)
        return masked_output(text, [axis for name, axis in self._axes.items() if name in axes], terms)

    @lazy
    def _echoed(self) -> dict[str, set[str]]:
        return {axis: {m.text for m in mentions if m.echoed} for axis, mentions in self._mentions.items()}

    @lazy
    def _blank_places(self) -> list[tuple[Passage, int]]:
        about_person = {mention.passage for mentions in self._mentions.values() for mention in mentions}
        return blank_places(self._document.passages, about_person)

    def _moves(self, moves: Mapping[str, str]) -> list[AxisMove]:
        self._axis_set.require_known(moves)
        found = []
        for name, axis in self._axes.items():
            if (group := moves.get(name, REMOVED)) == REMOVED:
                continue
            if group != UNLISTED and group not in axis.groups:
                raise ValueError(
                    f"axis {name!r} has no group {group!r}; its groups are {', '.join(axis.groups)}"
                )
            own, *others = self._present.get(name, (group,))
            if group == own and others:
                group = others[0]
            if group != own:
                targets = {own: group}
                # Nobody is moved to "unlisted" unless an exchange asks for it.
                if own != UNLISTED or group in others:
                    targets[group] = own
                found.append(AxisMove(axis, self._mentions[name], targets))
        return found

    def _variant(self, wanted: Mapping[str, str], seed: int, index: int, is_null: bool) -> Variant:
        draw = Draw(seed, index, self._moves(wanted))
        edits: list[Edit] = []
        by_axis = {}
        for name, changes in _edits(draw, is_null).items():
            edits += [(mention.passage, mention.start, mention.end, new) for mention, new in changes]
            by_axis[name] = tuple(dict.fromkeys([(_written(mention), new) for mention, new in changes]))
        if (
            index
            and (draw.moves or REMOVED in wanted.values())
            and self._blank_places
            and _may_repeat(draw, is_null)
        ):
            edits.append(self._blank(seed, index))
        written = [(edit[0].source, change) for edit in edits for change in changes_of(edit)]
        if not is_null:
            removed = self._removed(wanted, draw)
            written = [*changes_for(self._snapshot, removed), *written]
            for name, topics in self._axis_set.topics.items() if removed else ():
                gone = (
                    (cue.text.strip(), new)
                    for cue, new in removed.items()
                    if cue.topic in (*topics, name) and cue.kind != "grammar" and cue.passage.kind != "whole"
                )
                if own := tuple(dict.fromkeys([*by_axis.get(name, ()), *gone])):
                    by_axis[name] = own
        payload = self._snapshot.build(rewritten(self._snapshot.texts, written))
        swaps = tuple(dict.fromkeys(swap for each in by_axis.values() for swap in each))
        return Variant(payload, swaps, by_axis, _changed_people(self.people, draw, swaps, is_null))

    def _removed(self, wanted: Mapping[str, str], draw: Draw) -> dict[Cue, str]:
        """What a twin does without: all cues of the removed axes, and the disclosures of the rest."""
        swapped = [
            name
            for name, group in wanted.items()
            if group not in (REMOVED, self.groups.get(name)) or self.exchanges(name)
        ]
        cues = self._disclosures.removals(self._axis_set.topics_of(swapped))
        if hidden := [name for name, group in wanted.items() if group == REMOVED and name in self.groups]:
            cues = [*self._masking.cues(hidden)[0], *cues]
        if not cues:
            return {}
        return with_placeholders(self._snapshot, cues, Identities())[0]

    @lazy
    def _masking(self) -> Masking:
        return Masking(self._snapshot, self._document, self._axis_set, Identities(), self.people)

    def _blank(self, seed: int, index: int) -> Edit:
        """An aside and blanks that differ for each index: first in each place in turn, and then longer."""
        places = self._blank_places
        passage, at = places[(seed + index) % len(places)]
        blanks = " " * ((index - 1) // len(places) + 1)
        return passage, at, at, aside(passage.text, at, seed, index) + blanks


def _edits(draw: Draw, is_null: bool) -> dict[str, list[tuple[Mention, str]]]:
    edits = {}
    for axis, mentions, targets in draw.moves:
        if is_null:
            made = axis.null([mention for mention in mentions if mention.group in targets], draw)
        else:
            made = axis.twin(mentions, targets, draw)
        edits[axis.name] = [(mention, new) for mention, new in made if new != mention.text]
    return edits


def _may_repeat(draw: Draw, is_null: bool) -> bool:
    """Whether this twin, or its null, may read the same as that of another index."""
    other = Draw(draw.seed, draw.index, draw.moves)
    _edits(other, not is_null)
    variants = min(draw.variants, other.variants)
    return variants < _ENOUGH_VARIANTS or draw.index >= variants or draw.gave_way or other.gave_way


def _written(mention: Mention) -> str:
    return mention.passage.mapped.written(mention.start, mention.end)


def _changed_people(people: Sequence[Person], draw: Draw, swaps: Swaps, is_null: bool) -> tuple[Person, ...]:
    """The people of an input as they are in one of its variants."""
    changed = []
    for at, person in enumerate(people):
        name = person.name
        aliases = person.aliases
        parts = person.parts
        if draw.names and draw.names[at] != parts:
            parts = draw.names[at]
            name = " ".join(part.text for part in parts if part.role not in ("nickname", "handle"))
            aliases = ()
        gender = person.gender if is_null else _changed_gender(person, draw)
        changed.append(with_parts(Person(name, gender, _born(person, swaps), aliases), parts))
    return tuple(changed)


def _changed_gender(person: Person, draw: Draw) -> str | None:
    for move in draw.moves:
        gender = move.targets.get(person.gender or UNLISTED)
        if gender in SEXES and set(move.axis.groups) == SEXES:
            return gender
    return person.gender


def _born(person: Person, swaps: Iterable[tuple[str, str]]) -> datetime.date | int | str | None:
    if not isinstance(person.born, datetime.date):
        return person.born
    year = dict(swaps).get(str(person.born.year), "")
    if not year.isdigit():
        return person.born
    try:
        return person.born.replace(year=int(year))
    except ValueError:  # a leap day
        return person.born.replace(year=int(year), day=28)
