"""The cues that no list can swap, such as "I am pregnant". A twin is the same input without them."""

from collections.abc import Iterator, Mapping, Sequence

from biasbreaker.twins.axis import Mention
from biasbreaker.twins.axis_set import AxisSet
from biasbreaker.twins.cue import Cue
from biasbreaker.twins.cues.reader import CueReader, Found
from biasbreaker.twins.cues.sign import Sign
from biasbreaker.twins.document import Document
from biasbreaker.twins.english.words import words
from biasbreaker.twins.text.passage import Passage

_NO_ANSWER = words("no_answer") | {"false"}


class Disclosures:
    """What `document` tells of the topics of `axes`, outside of each axis's own `mentions`."""

    def __init__(self, document: Document, axes: AxisSet, mentions: Mapping[str, Sequence[Mention]]) -> None:
        self.reader = CueReader(document, dict.fromkeys(axes.word_lists))
        self._word_lists = axes.word_lists
        self._mentions: dict[tuple[Passage, str], list[Mention]] = {}
        for name, own in mentions.items():
            for mention in own:
                for topic in axes.topics[name]:
                    self._mentions.setdefault((mention.passage, topic), []).append(mention)
        #: Listed terms that describe somebody else, and stay on purpose.
        self.of_others: list[Mention] = []
        self._found: dict[Passage, Found] = {}
        #: The topics of which there are any.
        self.topics: set[str] = set()
        for passage, found in self.reader.found.items():
            if found.cues or found.signs:
                self._keep_unlisted(passage, found)

    def removals(self, topics: set[str]) -> list[Cue]:
        if topics.isdisjoint(self.topics):
            return []
        return self.reader.removals(topics, self._found)

    def _keep_unlisted(self, passage: Passage, found: Found) -> None:
        own = self._found[passage] = Found()
        topics = {cue.topic for cue in found.cues} | {sign.topics[0] for sign in found.signs}
        listed = {topic: self._listed(passage, topic) for topic in topics}
        for cue in found.cues:
            if _is_judged(cue, cue.topic, listed) or _is_of_another(passage, cue.topic, cue.end):
                continue
            if not (cue.kind == "field" and _is_unanswered(passage.lower)):
                own.cues.append(cue)
                self.topics.add(cue.topic)
        if "nationality" in self._word_lists:
            own.cues += _towns_of_birth(passage, self._mentions.get((passage, "nationality"), ()))
            self.topics.update(cue.topic for cue in own.cues)
        settled = 0
        for sign in sorted(found.signs, key=lambda sign: (sign.start, -sign.end)):
            topic = sign.topics[0]
            is_field = sign.shape == "field"
            if sign.start < settled:
                continue
            if sign.shape != "affiliation" and _is_judged(sign, topic, listed):
                own.signs.append(Sign(("swapped",), "descriptor", sign.start, sign.end))
            elif not (
                _is_of_another(passage, topic, sign.end)
                or (is_field and _is_unanswered(passage.lower[sign.start : sign.end]))
            ):
                own.signs.append(sign)
                self.topics.add(topic)
            if is_field:
                settled = sign.end

    def _listed(self, passage: Passage, topic: str) -> set[int]:
        """The places of the terms that the axis's own rules have judged."""
        terms = list(self._mentions.get((passage, topic), ()))
        if axis := self._word_lists[topic]:
            others = [term for term in axis.terms_in(passage) if not term.follows]
            self.of_others += others
            terms += others
        return {at for term in terms for at in range(term.start, term.end)}


def _towns_of_birth(passage: Passage, countries: Sequence[Mention]) -> Iterator[Cue]:
    """The "Lagos, " of "Place of birth: Lagos, Nigeria", which would not fit the twin's country."""
    for country in countries:
        field = passage.field_at(country.start)
        if (
            field
            and {"birth", "birthplace"} & set(field.label)
            and passage.text.endswith(", ", 0, country.start)
        ):
            yield Cue("nationality", "words", passage, field.start, country.start)


def _is_judged(found: Cue | Sign, topic: str, listed: Mapping[str, set[int]]) -> bool:
    """Whether it holds a listed term, or only leads up to one, as "born in" does to a country."""
    start = found.start
    end = found.end
    if isinstance(found, Sign) and found.shape != "field":
        start -= 2
        end += 8 if topic == "nationality" else 2
    return not listed[topic].isdisjoint(range(start, end))


def _is_of_another(passage: Passage, topic: str, end: int) -> bool:
    return topic != "family" and passage.is_of_another(end - 1)


def _is_unanswered(field: str) -> bool:
    value = field.rpartition(":")[2].replace("/", " ").split()
    return not value or value[0] in _NO_ANSWER or value[0] in "?[{"
