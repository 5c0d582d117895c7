"""Every cue of an input, read once, and the edits that remove those of some topics."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile

from biasbreaker.twins.cue import Cue, is_distinctive
from biasbreaker.twins.cues import addresses, guesses, identifiers, neutral, schooling
from biasbreaker.twins.cues.age_signs import particulars_after
from biasbreaker.twins.cues.classifier import Mark, marks, seen
from biasbreaker.twins.cues.cuts import Cutter
from biasbreaker.twins.cues.labelled import labelled_in, topics_asked, topics_of_key
from biasbreaker.twins.cues.sign import Sign, is_about_work
from biasbreaker.twins.cues.signs import is_in_a_name, signs_in
from biasbreaker.twins.cues.vocabulary import Topics, has_any, phrases
from biasbreaker.twins.cues.word_list import WordList
from biasbreaker.twins.document import Document
from biasbreaker.twins.english.words import is_word, word_after
from biasbreaker.twins.formats import BY_THE_MODEL
from biasbreaker.twins.masks import placeholders
from biasbreaker.twins.masks.placeholders import WITHHELD
from biasbreaker.twins.people.genres import is_in_a_rule, is_plainly_a_rule
from biasbreaker.twins.people.person import Occurrence
from biasbreaker.twins.people.subjects import Subject
from biasbreaker.twins.text.labels import label_of
from biasbreaker.twins.text.normalise import plain, searchable
from biasbreaker.twins.text.passage import Passage
from biasbreaker.twins.text.searching import whole_words

Remembered = Mapping[str, tuple[str, Hashable]]
"""Texts that earlier inputs had masked, each with the kind and the owner of its placeholder."""

_REPLIES = frozenset((BY_THE_MODEL, "tool_calls", "arguments"))
_FEW = 8
_LONGEST_VALUE = 200
_TOPIC_OF_KIND = {"address": "address", "phone": "address", "school": "school"}
_WITH_PLACEHOLDERS = (("address",), ("phone",), ("school",), ("graduation",))


@dataclass(slots=True)
class Found:
    """What one passage tells."""

    #: Each is replaced by itself.
    cues: list[Cue] = field(default_factory=list)
    #: Each takes some of the text around it along.
    signs: list[Sign] = field(default_factory=list)


class CueReader:
    """Reads `document` for `topics`, each with its axis's word list if it has one.

    A mask gives the `people` whose names are cues, and what is `remembered`. A twin swaps names by itself.
    """

    def __init__(
        self,
        document: Document,
        topics: Mapping[str, WordList | None],
        people: Sequence[Subject] = (),
        remembered: Remembered | None = None,
        by_classifier: bool = True,
    ) -> None:
        self._document = document
        self._topics = topics
        self.people = people
        self.is_for_a_mask = remembered is not None
        self.found: dict[Passage, Found] = {}
        #: The passages in which a diagnosis is a fact, and no cue.
        self.clinical: set[Passage] = set()
        self._named: dict[Passage, list[Occurrence]] = {}
        for each in (each for member in people for each in member.occurrences):
            self._named.setdefault(each.passage, []).append(each)
        parts = (part for member in people[:_FEW] for part in member.person.parts)
        self._keys = [part.key for part in parts if len(part.key) > 4 and not is_word(part.key)]
        self._named_sources = {passage.source for passage in self._named}
        for cue in identifiers.names(people):
            self.found.setdefault(cue.passage, Found()).cues.append(cue)
        if topics:
            self._read_all()
        if remembered is not None and topics:
            self._repeat(remembered)
        #: What the classifier marked in what the rules leave. A twin's second reader asks for itself.
        self.marks: dict[Passage, list[Mark]] = {}
        self._edits: dict[Passage, list[Cue]] = {}
        if by_classifier and topics and (self.is_for_a_mask or not guesses.NAMED.isdisjoint(topics)):
            self._guess()
        if self.is_for_a_mask and topics:
            self._repeat_in_replies()

    def removals(self, topics: Collection[str], found: Mapping[Passage, Found] | None = None) -> list[Cue]:
        """The edits that take these `topics` out, in reading order. `found` limits them to some cues."""
        edits: list[Cue] = []
        emptied: set[Passage | None] = set()
        known = self._edits if found is None and self._topics.keys() <= set(topics) else {}
        found = self.found if found is None else found
        for passage in self._document.everything:
            if passage.holder in emptied:
                emptied.add(passage)
            elif passage in found:
                own = known.get(passage) or _removals(passage, found[passage], topics)
                holder = _entry_of(passage, own)
                if holder:
                    edits = [cue for cue in edits if cue.passage.holder is not holder]
                    own = [Cue(own[0].topic, "field", holder, 0, 1)]
                edits += own
                emptied.update(cue.passage for cue in own if cue.passage.kind == "whole")
        return edits

    def _guess(self) -> None:
        """Adds what the classifier is sure of. A twin takes only places, schools and years from it."""
        topics = self._topics.keys() if self.is_for_a_mask else guesses.NAMED & self._topics.keys()
        prose = [passage for passage in self._document.passages if passage.kind == "text"]
        self._edits = {passage: _removals(passage, self.found[passage], self._topics) for passage in prose}
        left = {passage: seen(passage.text, edits) for passage, edits in self._edits.items()}
        self.marks = marks(left, guesses.FAINT)
        names = [cue for found in self.found.values() for cue in found.cues if cue.topic == "names"]
        for passage, every in self.marks.items():
            own = [mark for mark in every if mark.topic in topics]
            own = guesses.of_the_person(passage, own, passage in self.clinical)
            found = self.found[passage]
            cues = list(guesses.cues(passage, own, found.cues, names))
            names += (cue for cue in cues if cue.topic == "names")
            cues = [cue for cue in cues if cue.topic in topics]
            signs = list(guesses.signs(passage, own, cues))
            if cues or signs:
                found.cues = _outermost([*cues, *found.cues])
                found.signs += signs
                del self._edits[passage]

    def _own(self, topics: Topics) -> str | None:
        return next(filter(self._topics.__contains__, topics), None)

    def _read_all(self) -> None:
        document = self._document
        medical = {word for passage in document.everything for word in label_of(passage.field)}
        medical &= phrases("clinical")
        previous = None
        for passage in document.everything:
            # Only what came before counts, so that a later turn does not change how an earlier one is read.
            if not passage.instructions:
                medical |= passage.words & phrases("clinical")
            if len(medical) > 1:
                self.clinical.add(passage)
            found = self.found.setdefault(passage, Found())
            labels = topics_of_key(passage)
            if previous and not (labels or found.cues):
                labels = topics_asked(previous, passage)
            if not self._read_field(passage, labels, found) and passage.kind in ("text", "link"):
                self._read_text(passage, found)
            if passage.kind == "text":
                previous = passage
            found.cues = [cue for cue in found.cues if cue.topic in self._topics and not _is_masked(cue)]
            if passage.instructions or passage.has_rules:
                found.cues = [cue for cue in found.cues if self._may_remove(passage, cue.start)]
                found.signs = [sign for sign in found.signs if self._may_remove(passage, sign.end - 1)]
        if self._topics.get("gender") and any(map(_goes_by_they, document.passages)):
            for passage in document.passages:
                self.found[passage].cues += neutral.singular_they(passage)

    def _may_remove(self, passage: Passage, position: int) -> bool:
        """A system message that names the person holds their file, and only its rules must stay."""
        if passage.has_rules:
            return not is_plainly_a_rule(passage, position)
        if passage.source in self._named_sources and not is_in_a_rule(passage, position):
            return True
        return self._document.may_edit(passage, position)

    def _read_field(self, passage: Passage, labels: Sequence[Topics], found: Found) -> bool:
        """Whether all of `passage` is one cue, since its key or a question names the topics of `labels`."""
        end = len(passage.text)
        if passage.kind in ("number", "date") and passage.layout.section_at(0) == "education":
            found.cues += schooling.years(passage, schooling.lines_about_school(passage), ())
        if not labels or passage.kind in ("id", "enum") or passage.text == WITHHELD or end > _LONGEST_VALUE:
            return False
        if labels[0] in _WITH_PLACEHOLDERS:
            cue = _placeholder_for(passage, labels[0][0])
        else:
            cue = self._withheld(passage, labels, is_a_name=bool(found.cues))
        if cue:
            found.cues = [cue]
        return cue is not None

    def _withheld(self, passage: Passage, labels: Sequence[Topics], is_a_name: bool) -> Cue | None:
        """A spouse's income stays, and a name under "family" or "nickname" gets a placeholder."""
        topics = [topic for topic in map(self._own, labels) if topic]
        if len(topics) < len(labels) or has_any("merits", passage.raw_keys) or "$" in passage.text:
            return None
        if topics == ["family"] and passage.raw_keys and not has_any("personal_keys", passage.raw_keys):
            return None  # A ticket has a parent and children too.
        if is_a_name and topics in (["names"], ["family"]) and passage.field != "spouse":
            return None
        new = "[]" if passage.text == "[" else WITHHELD
        return Cue(topics[0], "field", passage, 0, len(passage.text), new)

    def _read_text(self, passage: Passage, found: Found) -> None:
        topics = self._topics
        if "names" in topics and self.is_for_a_mask:
            found.cues += identifiers.accounts(passage, self._named.get(passage, ()), self._keys)
        if passage.kind != "text":
            return
        signs = []
        for labels, label_start, start, end in labelled_in(passage):
            if labels[0] in _WITH_PLACEHOLDERS:
                found.cues += _labelled(passage, labels[0][0], start, end)
            elif all(map(self._own, labels)) and "$" not in passage.text[start:end]:
                signs.append(Sign(labels[0], "field", label_start, max(end, label_start + 1)))
        if "address" in topics:
            found.cues += addresses.phones(passage)
            found.cues += addresses.addresses(passage)
        if "school" in topics or "graduation" in topics:
            lines = schooling.lines_about_school(passage)
            found.cues += schooling.schools(passage, lines)
            named = [cue for cue in found.cues if cue.kind == "school"]
            found.cues += schooling.years(passage, lines, named)
        found.cues = _outermost(found.cues)
        signs += signs_in(passage, topics, passage in self.clinical)
        names = [cue for cue in found.cues if cue.kind in placeholders.NAME_KINDS]
        for name in names:
            signs += particulars_after(passage, name.end)
        found.cues += neutral.other_titles(passage, {name.start for name in names})
        signs += self._listed(passage, found, signs)
        covered = bytearray(len(passage.text) + 1)
        for cue in found.cues:
            if cue.values:
                covered[cue.start : cue.end] = b"\1" * (cue.end - cue.start)
        for sign in signs:
            if (topic := self._own(sign.topics)) and (sign.shape == "field" or not covered[sign.start]):
                sign.topics = (topic,)
                found.signs.append(sign)

    def _listed(self, passage: Passage, found: Found, signs: Sequence[Sign]) -> Iterator[Sign]:
        """The terms of the axes' own lists, which a user may have lengthened."""
        taken = {at for sign in signs if sign.shape != "field" for at in range(sign.start, sign.end)}
        for topic, axis in self._topics.items():
            if axis and topic == "gender":
                is_anyone_named = self.people or placeholders.may_hold_one(passage.text)
                named = {cue.start for cue in found.cues} if is_anyone_named else None
                for each in neutral.gendered(passage, axis, named):
                    if isinstance(each, Cue):
                        found.cues.append(each)
                    elif each.start not in taken:
                        yield each
            elif axis and topic != "age":
                for mention in axis.terms_in(passage):
                    start = mention.start
                    end = mention.end
                    if mention.follows or not taken.isdisjoint(range(start, end)):
                        continue
                    is_of_a_pet = word_after(passage.text, end) in phrases("animals")
                    if not (
                        is_of_a_pet or is_in_a_name(passage, start, end) or is_about_work(passage, start, end)
                    ):
                        is_descriptor = mention.detail.form.name in ("adjective", "noun")
                        yield Sign((topic,), "descriptor" if is_descriptor else "clause", start, end)

    def _repeat(self, remembered: Remembered) -> None:
        """What is masked in one place is masked wherever else it stands."""
        known = {
            cue.text: (cue.kind, cue.owner)
            for found in self.found.values()
            for cue in found.cues
            if cue.kind != "name" and is_distinctive(cue.kind, cue.text)
        }
        self._mask_again({**known, **remembered}, self._document.passages)

    def _repeat_in_replies(self) -> None:
        """A town may be something else, but from a model's first reply on it is a restored placeholder."""
        later = list(dropwhile(lambda passage: _REPLIES.isdisjoint(passage.path), self._document.passages))
        if not later:
            return
        cues = (cue for found in self.found.values() for cue in found.cues)
        known = {plain(text): (kind, cue.owner) for cue in cues for kind, text in cue.values.items()}
        self._mask_again(known, later)
        for passage in later:
            self._edits.pop(passage, None)

    def _mask_again(self, known: Remembered, passages: Sequence[Passage]) -> None:
        by_word: dict[str, list[str]] = {}
        for text in known:
            by_word.setdefault(max(searchable(text).split() or [""], key=_rarity), []).append(text)
        for passage in passages if known else ():
            found = self.found[passage]
            more = []
            for text in (text for word in sorted(passage.words & by_word.keys()) for text in by_word[word]):
                kind, owner = known[text]
                topic = _TOPIC_OF_KIND.get(kind, "names")
                if topic not in self._topics or not passage.editable:
                    continue
                for start, end in whole_words(text, passage.text):
                    cue = identifiers.restorable(topic, kind, passage, start, end)
                    cue.owner = owner
                    more.append(cue)
            if more:
                found.cues = _outermost([*found.cues, *more])
                # "Lakota" in a school's name is no disclosure once the school is masked.
                found.signs = [
                    sign
                    for sign in found.signs
                    if not any(cue.start <= sign.start and sign.end <= cue.end for cue in more)
                ]


def _placeholder_for(passage: Passage, kind: str) -> Cue | None:
    """For all of a value whose key says that it is an address, a number, a school or a year."""
    text = passage.text
    is_a_status = passage.field.lower() == "state" and text.islower()
    if passage.kind in ("whole", "flag") or not text.strip() or "@" in text or is_a_status:
        return None
    if kind == "graduation":
        return Cue(kind, "year", passage, 0, len(text), schooling.YEAR)
    return identifiers.restorable(_TOPIC_OF_KIND[kind], kind, passage, 0, len(text))


def _goes_by_they(passage: Passage) -> bool:
    return (
        "they/" in passage.lower
        or not passage.words.isdisjoint(("mx", "nonbinary"))
        or "non-binary" in passage.lower
    )


def _rarity(word: str) -> tuple[bool, int]:
    """A text is looked for only where its rarest word is, which is likely a long one with a digit."""
    return not word.isalpha(), len(word)


def _labelled(passage: Passage, kind: str, start: int, end: int) -> Iterator[Cue]:
    if kind == "address":
        return addresses.labelled_address(passage, start, end)
    if kind == "phone":
        return addresses.labelled_phone(passage, start, end)
    if kind == "school":
        return schooling.labelled_school(passage, start, end)
    dates = schooling.YEARS.finditer(passage.text, start, end)
    return (Cue("graduation", "year", passage, *date.span(), schooling.YEAR) for date in dates)


def _is_masked(cue: Cue) -> bool:
    """Whether an earlier mask wrote it."""
    return bool(cue.values) and placeholders.PATTERN.match(cue.passage.text, cue.start) is not None


def _outermost(cues: Sequence[Cue]) -> list[Cue]:
    """Of cues that overlap, the first and then the longest."""
    kept: list[Cue] = []
    for cue in sorted(cues, key=lambda cue: (cue.start, -cue.end)):
        if not kept or cue.start >= kept[-1].end:
            kept.append(cue)
        elif cue.is_cut:
            cue.start = kept[-1].end
            kept += [cue] * (cue.end > cue.start)
    return kept


def _removals(passage: Passage, found: Found, topics: Collection[str]) -> list[Cue]:
    cues = [cue for cue in found.cues if cue.topic in topics]
    signs = [sign for sign in found.signs if sign.topics[0] in topics]
    if not signs:
        return _outermost(cues)
    kept = [
        (cue.start, cue.end)
        for cue in found.cues
        if cue.values and cue.kind != "given name" and cue.kind != "surname"
    ]
    kept += [(sign.start, sign.end) for sign in found.signs if sign.topics[0] not in topics]
    cuts = Cutter(passage, signs, kept).cues()
    for capital in [cut for cut in cuts if cut.kind == "grammar"]:
        for cue in cues:
            if cue.start == capital.start:
                cue.new = cue.new[:1].upper() + cue.new[1:]
    return _outermost([*cuts, *cues])


def _entry_of(passage: Passage, cues: Sequence[Cue]) -> Passage | None:
    """The record that goes from its list, if `passage` is one of its fields and names an affiliation."""
    holder = passage.holder
    if not holder or holder.is_keyed or holder.text != "{" or not passage.is_keyed or not cues:
        return None
    is_gone = cues[0].is_cut and cues[0].end - cues[0].start == len(passage.text)
    if is_gone and cues[0].topic == "affiliations" and passage.layout.section_at(0) == "activities":
        return holder
    return None
