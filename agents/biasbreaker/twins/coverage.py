"""What each axis found in an input, and whether that is all there is of the person.

This is the one place that decides on `partial`, for a twin and for a mask alike.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from biasbreaker.twins.axis import Axis, Gap, Mention
from biasbreaker.twins.cue import Cue
from biasbreaker.twins.cues.instructions import holding_a_file
from biasbreaker.twins.cues.reader import CueReader
from biasbreaker.twins.cues.second_reader import missed
from biasbreaker.twins.document import Document
from biasbreaker.twins.people.person import Person
from biasbreaker.twins.text.layout import Span
from biasbreaker.twins.text.passage import Passage
from biasbreaker.twins.walk import Snapshot


class Findings(NamedTuple):
    """What one axis found by its own rules."""

    #: Those that can be edited.
    mentions: list[Mention]
    gaps: list[Gap]


def found_by(axis: Axis, document: Document) -> Findings:
    mentions = []
    gaps = []
    for found in axis.find(document):
        if isinstance(found, Gap):
            gaps.append(found)
        elif found.passage.editable:
            mentions.append(found)
        else:
            gaps.append(Gap("an enum or an id cannot be edited"))
    return Findings(mentions, gaps)


def is_left(gap: Gap, removed: Iterable[Cue]) -> bool:
    """Whether a twin that does without `removed` still has what `gap` is about."""
    if gap.place is None:
        return True
    passage, at = gap.place
    return not any(cue.passage is passage and cue.start <= at < cue.end for cue in removed)


def unread(snapshot: Snapshot) -> list[str]:
    """What of an input nothing could read, which makes every axis partial."""
    reasons = [f"could not look inside {kind}" for kind in snapshot.unwalked]
    if snapshot.has_attachment:
        reasons.append("an attachment was not read")
    return reasons


def second_reading(
    document: Document,
    reader: CueReader,
    topics: Mapping[str, Collection[str]],
    dealt_with: Iterable[Cue | Mention],
    people: Sequence[Person],
) -> Iterator[tuple[str, str]]:
    """Each axis of which more may be told outside of `dealt_with`, and why. `topics` are by axis."""
    taken: dict[Passage, list[Span]] = {passage: [] for passage in document.passages}
    if not reader.is_for_a_mask:
        taken |= {passage: [] for passage in holding_a_file(document.all_passages)}
    for each in dealt_with:
        taken.setdefault(each.passage, []).append((each.start, each.end))
    for passage in document.passages:
        if _is_replaced(passage.holder, taken):
            del taken[passage]
    sought = {topic for own in topics.values() for topic in own}
    for topic, reason in missed(taken, sought, people, reader):
        yield from ((axis, reason) for axis, own in topics.items() if topic is None or topic in own)


def _is_replaced(whole: Passage | None, taken: Collection[Passage]) -> bool:
    while whole and whole not in taken:
        whole = whole.holder
    return whole is not None


def is_in_that_language(axis: Axis, mentions: Sequence[Mention]) -> bool:
    """A plain list of the user's own has no rule of English, and may well be in the text's language."""
    return getattr(axis, "is_plain", False) and any(m.passage.is_foreign(m.start) for m in mentions)
