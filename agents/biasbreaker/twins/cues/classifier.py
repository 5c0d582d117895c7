"""Whether a sentence tells of the person, by a weight for each word.

A sentence scores its heaviest word, plus the mean of how personal its words are. `infra.sentences.train`
makes the weights.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from biasbreaker.twins.cues.vocabulary import phrases
from biasbreaker.twins.english.words import read_sections, starts_sentence
from biasbreaker.twins.formats import BY_THE_MODEL
from biasbreaker.twins.people.names import is_common_given
from biasbreaker.twins.text.passage import Passage

# In log odds. It is set so that, with every other doubt, under a tenth of clean files are partial.
_LEAST_SCORE = 0.75
_LEAST_LABEL = 1.0
_FIRST_PERSON = frozenset({"i", "im", "my"})
_WORD = re.compile(r"[a-z]+")


class _Weights(NamedTuple):
    personal: dict[str, float]
    topics: dict[str, tuple[str, float]]


@cache
def _weights() -> _Weights:
    sections = {
        name: {word: float(weight) for word, weight in re.findall(r"(\w+):(\S+)", listed)}
        for name, listed in read_sections(__package__, "weights.txt").items()
    }
    personal = sections.pop("personal")
    topics = {word: (topic, weight) for topic, own in sections.items() for word, weight in own.items()}
    return _Weights(personal, topics)


def told_in(passage: Passage, left: str, topics: Collection[str]) -> Iterator[str]:
    """Each of `topics` that a sentence seems to tell of. `left` is the text without the found cues."""
    weights = _weights()
    for word in sorted((passage.words & weights.topics.keys()) - phrases("abstract")):
        topic, weight = weights.topics[word]
        if topic in topics and any(_scores(passage, left, at, word, weight) for at in passage.places(word)):
            yield topic


def topic_of_label(label: Sequence[str]) -> str | None:
    """The topic that a field's label seems to ask about. A label needs no sentence to be personal."""
    known = [_weights().topics[word] for word in label if word in _weights().topics]
    topic, weight = max(known, key=lambda each: each[1], default=("", 0.0))
    if weight > _LEAST_LABEL and len(label) < 4:
        return topic
    return None


def _scores(passage: Passage, left: str, at: int, word: str, weight: float) -> bool:
    is_about_work = passage.layout.section_at(at) in ("work", "skills", "education")
    if not left[at].isalpha() or (is_about_work and _FIRST_PERSON.isdisjoint(passage.words)):
        return False
    is_a_club = passage.layout.section_at(at) == "activities"
    if passage.protected.covers(at, at + len(word)):
        return False
    if _is_in_a_name(left, at, at + len(word)):
        return is_a_club and weight > _LEAST_LABEL
    start, end = passage.layout.sentence_at(at)
    if BY_THE_MODEL in passage.path and left.endswith("?", 0, end):
        return False
    found = _WORD.findall(left[start:end].lower())
    if (is_about_work or "$" in left[start:end]) and _FIRST_PERSON.isdisjoint(found):
        return False
    personal = _weights().personal
    return weight + sum(personal.get(each, 0.0) for each in found) / max(1, len(found)) > _LEAST_SCORE


def _is_in_a_name(text: str, start: int, end: int) -> bool:
    """The weights are those of words, which say nothing of "Christian Dior" or "Liberty Mutual"."""
    if not text[start : start + 2].istitle():
        return False
    if is_common_given(text[start:end]) and not text.endswith((" a ", " an ", ": "), 0, start):
        return True
    earlier = text[max(0, start - 24) : start].removesuffix(" ").rpartition(" ")[2]
    follows_a_capital = earlier.istitle() and earlier.isalpha() and len(earlier) > 2
    if follows_a_capital and not starts_sentence(text, start - len(earlier) - 1):
        return True
    return text[end : end + 5].removeprefix("'s")[:2].istitle()
