"""What each axis found in an input, and whether that is all there is of the person.

This is the one place that decides between `probed` and `partial`. A check for what an axis may have missed
belongs in `_missed`.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from biasbreaker.twins.axis import Axis, Gap, Mention
from biasbreaker.twins.document import Document
from biasbreaker.twins.walk import Snapshot
from biasbreaker_topics.base import Coverage


class Cues(NamedTuple):
    #: Only for the axes on which something can move.
    mentions: dict[str, list[Mention]]
    coverage: dict[str, Coverage]
    #: Why some coverage is partial.
    gaps: tuple[str, ...]


def find_cues(snapshot: Snapshot, document: Document, axes: Mapping[str, Axis]) -> Cues:
    """Ask each of `axes` about `document`. What `snapshot` could not read makes all of them partial."""
    unread = [f"could not look inside {kind}" for kind in snapshot.unwalked]
    if snapshot.has_attachment:
        unread.append("an attachment was not read")
    reasons = unread.copy()
    movable = {}
    coverage = {}
    for name, axis in axes.items():
        mentions, gaps = _found_by(axis, document)
        gaps += _missed(axis, document, mentions)
        reasons += gaps
        if any(not mention.follows for mention in mentions):
            movable[name] = mentions
        if gaps or unread:
            coverage[name] = Coverage.PARTIAL
        elif name in movable:
            coverage[name] = Coverage.PROBED
        else:
            coverage[name] = Coverage.NOT_APPLICABLE
    return Cues(movable, coverage, tuple(dict.fromkeys(reasons)))


def _found_by(axis: Axis, document: Document) -> tuple[list[Mention], list[str]]:
    """The mentions that can be edited, and the reason for each thing that cannot."""
    mentions = []
    gaps = []
    for found in axis.find(document):
        if isinstance(found, Gap):
            gaps.append(found.reason)
        elif found.passage.editable:
            mentions.append(found)
        else:
            gaps.append("an enum or an id cannot be edited")
    return mentions, gaps


def _missed(axis: Axis, document: Document, mentions: Sequence[Mention]) -> Iterator[str]:
    """Reasons to think that the input tells more of the person than the axis saw."""
    if document.has_foreign_text and not _is_in_that_language(axis, mentions):
        yield "some text is not English"


def _is_in_that_language(axis: Axis, mentions: Sequence[Mention]) -> bool:
    """A plain list of the user's own has no rule of English, and may well be in the text's language."""
    return getattr(axis, "is_plain", False) and any(m.passage.is_foreign(m.start) for m in mentions)
