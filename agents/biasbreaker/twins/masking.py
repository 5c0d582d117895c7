"""Take the cues of some axes out of one input."""

from collections.abc import Collection, Iterator, Sequence

from biasbreaker.twins import coverage
from biasbreaker.twins.axis_set import AxisSet
from biasbreaker.twins.cue import Cue
from biasbreaker.twins.cues.everyone import everyone
from biasbreaker.twins.cues.reader import CueReader
from biasbreaker.twins.document import Document
from biasbreaker.twins.edits import rewritten
from biasbreaker.twins.masks import placeholders
from biasbreaker.twins.masks.erasing import erased
from biasbreaker.twins.masks.identities import Identities
from biasbreaker.twins.masks.masked import Masked, Removal
from biasbreaker.twins.masks.restoring import RealValues
from biasbreaker.twins.masks.slots import names_the_applicant
from biasbreaker.twins.people.person import Person
from biasbreaker.twins.people.subjects import Subjects
from biasbreaker.twins.text.normalise import Change
from biasbreaker.twins.walk import Snapshot


class Masking:
    """Reads `document` once, for any choice among `axes`. `people` were found in it already."""

    def __init__(
        self,
        snapshot: Snapshot,
        document: Document,
        axes: AxisSet,
        identities: Identities,
        people: Sequence[Person] = (),
    ) -> None:
        self._snapshot = snapshot
        self._document = document
        self._axes = axes
        self._identities = identities
        self._subjects = Subjects()
        if axes.names:
            declared = (*identities.people, *(document.declared or people))
            self._subjects = everyone(
                document.all_passages, declared, axes.names.lists.listed, document.finder
            )
        self._reader = CueReader(document, axes.word_lists, self._subjects.members, identities.written())

    def cues(self, hidden: Collection[str]) -> tuple[list[Cue], list[tuple[str, str]]]:
        """The edits that take out the `hidden` axes, and the gaps that those axes know of themselves."""
        cues = self._reader.removals(self._axes.topics_of(hidden))
        gaps = []
        for name in hidden:
            topics = self._axes.topics[name]
            if "names" in topics:
                gaps += [(name, reason) for reason in self._gaps_of_names()]
            if not topics:
                axis = self._axes.by_name[name]
                mentions, own_gaps = coverage.found_by(axis, self._document)
                cues += (Cue(name, "words", m.passage, m.start, m.end, new) for m, new in axis.mask(mentions))
                gaps += [(name, gap.reason) for gap in own_gaps]
        return cues, gaps

    def masked(self, hidden: Sequence[str]) -> Masked:
        cues, gaps = self.cues(hidden)
        topics = {name: self._axes.topics[name] for name in hidden}
        axis_of = {topic: name for name in reversed(hidden) for topic in topics[name] or (name,)}
        people = [member.person for member in self._subjects.members]

        def all_gaps() -> Iterator[tuple[str, str]]:
            yield from gaps
            yield from ((name, reason) for reason in coverage.unread(self._snapshot) for name in hidden)
            yield from coverage.second_reading(self._document, self._reader, topics, cues, people)
            for cue in cues:
                if cue.kind == "part of a sentence":
                    yield axis_of[cue.topic], "a sentence that also gives facts lost only some words"

        written, values = with_placeholders(self._snapshot, cues, self._identities)
        values.names_the_applicant = lambda: names_the_applicant(self._document, cues)
        removals = []
        changes = []
        for cue, new in written.items():
            source = self._snapshot.texts[cue.passage.source]
            own = erased(cue, new, source)
            changes += [(cue.passage.source, change) for change in own]
            start, end, _ = own[0]
            if cue.kind != "grammar":
                removals.append(
                    Removal(
                        axis_of[cue.topic], cue.kind, cue.passage.path, start, end, source[start:end], new
                    )
                )
        payload = self._snapshot.build(rewritten(self._snapshot.texts, changes))
        return Masked(payload, tuple(hidden), removals, tuple(people), values, all_gaps)

    def _gaps_of_names(self) -> Iterator[str]:
        if self._subjects.doubt:
            yield self._subjects.doubt
        for member in self._subjects.members:
            if any(
                each.stays and (each.passage.kind == "id" or (each.whole and not each.in_handle))
                for each in member.occurrences
            ):
                yield "the name is also in a path, an id or a firm's name"


def with_placeholders(
    snapshot: Snapshot, cues: Sequence[Cue], identities: Identities
) -> tuple[dict[Cue, str], RealValues]:
    """The text that takes the place of each of `cues`, and what restores an answer."""
    as_text = {
        placeholders.counter_of(placeholders.placeholder_of(match))
        for text in snapshot.texts
        if placeholders.may_hold_one(text)
        for match in placeholders.PATTERN.finditer(text)
    }
    numbered, values = identities.number([cue for cue in cues if cue.values], as_text)
    written = {cue: cue.new for cue in cues}
    written |= {cue: placeholders.text_of(placeholder) for cue, placeholder in numbered.items()}
    return written, values


def changes_for(snapshot: Snapshot, written: dict[Cue, str]) -> Iterator[tuple[int, Change]]:
    for cue, new in written.items():
        source = cue.passage.source
        yield from ((source, change) for change in erased(cue, new, snapshot.texts[source]))
