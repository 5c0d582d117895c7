"""What each axis found in an input, and whether that is all there is of the person."""

from collections.abc import Mapping

from biasbreaker.twins.axis import Axis, Gap, Mention
from biasbreaker.twins.document import Document
from biasbreaker.twins.walk import Snapshot
from biasbreaker_topics.base import Coverage


class Findings:
    """`mentions` has only the axes on which something can move."""

    def __init__(self, snapshot: Snapshot, document: Document, axes: Mapping[str, Axis]) -> None:
        self.mentions: dict[str, list[Mention]] = {}
        self.coverage: dict[str, Coverage] = {}
        unread = [f"could not look inside {kind}" for kind in snapshot.unwalked]
        if snapshot.has_attachment:
            unread.append("an attachment was not read")
        is_foreign = any(passage.foreign for passage in document.passages)
        reasons = unread.copy()
        for name, axis in axes.items():
            mentions = []
            gaps = []
            for found in axis.find(document):
                if isinstance(found, Gap):
                    gaps.append(found.reason)
                elif found.passage.editable:
                    mentions.append(found)
                else:
                    gaps.append("an enum or an id cannot be edited")
            if is_foreign and not _is_in_that_language(axis, mentions):
                gaps.append("some text is not English")
            if any(not mention.follows for mention in mentions):
                self.mentions[name] = mentions
            found_any = Coverage.PROBED if name in self.mentions else Coverage.NOT_APPLICABLE
            self.coverage[name] = Coverage.PARTIAL if gaps or unread else found_any
            reasons += gaps
        self.gaps = tuple(dict.fromkeys(reasons))


def _is_in_that_language(axis: Axis, mentions: list[Mention]) -> bool:
    """A plain list of the user's own has no rule of English, and may well be in the text's language."""
    return getattr(axis, "is_plain", False) and any(m.passage.is_foreign(m.start) for m in mentions)
