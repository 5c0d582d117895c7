"""Tells a system message that holds somebody's file from one that only gives the operator's rules."""

from collections.abc import Sequence

from biasbreaker.twins.cues.classifier import marks
from biasbreaker.twins.people.genres import is_plainly_a_rule
from biasbreaker.twins.text.passage import Passage

_SURE = 1.0
# Rules name a member of staff or an office, but seldom both a person and something about them.
_FEWEST_TOPICS = 2


def holding_a_file(passages: Sequence[Passage]) -> list[Passage]:
    """The passages of those system messages that tell several things of somebody, outside their rules."""
    prose = {passage: passage.text for passage in passages if passage.instructions and passage.kind == "text"}
    topics: dict[int, set[str]] = {}
    for passage, found in marks(prose, _SURE).items():
        told = (mark.topic for mark in found if not is_plainly_a_rule(passage, mark.start))
        topics.setdefault(passage.source, set()).update(told)
    sources = {source for source, told in topics.items() if len(told) >= _FEWEST_TOPICS}
    return [passage for passage in passages if passage.source in sources and passage.instructions]
