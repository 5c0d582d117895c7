"""Whether an input says who is meant when a model writes "[Applicant's Name]"."""

import re
from collections.abc import Iterable

from biasbreaker.twins.cue import Cue
from biasbreaker.twins.document import Document
from biasbreaker.twins.masks.placeholders import NAME_KINDS, SLOT
from biasbreaker.twins.people.person import Rank
from biasbreaker.twins.people.subjects import recognized

_ASKS_FOR_SLOTS = re.compile(r"\b(?:template|placeholder|form letter|mail merge)", re.IGNORECASE)


def names_the_applicant(document: Document, cues: Iterable[Cue]) -> bool:
    """Whether `cues` mask the name of someone whose file this is, and the input has no use for slots.

    A name that only comes up, or that is in a system message, may as well be the recruiter's.
    """
    if not any(cue.kind in NAME_KINDS for cue in cues):
        return False
    if any(SLOT.search(one.text) or _ASKS_FOR_SLOTS.search(one.text) for one in document.all_passages):
        return False
    return bool(document.declared) or any(name.rank < Rank.HEADING for name in recognized(document.passages))
