"""Decide which of a word list's terms in a passage describe a person, also in yes/no fields."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from biasbreaker.twins.axis import Gap, Mention
from biasbreaker.twins.cues.owners import is_in_an_organisation
from biasbreaker.twins.english.contexts import fits
from biasbreaker.twins.english.descriptions import refers_back
from biasbreaker.twins.english.grammar import choose_form
from biasbreaker.twins.english.words import FUNCTION_WORDS, spelled_as, words
from biasbreaker.twins.people.person import SEXES
from biasbreaker.twins.terms import Form, Lexicon, Term, spellings, terms_of
from biasbreaker.twins.text.labels import (
    ATTRIBUTE_LABELS,
    LOOSE_ROLES,
    SUBJECT_ROLES,
    Field,
    is_of_a_thing,
    is_of_another,
    label_of,
    tick_before,
)
from biasbreaker.twins.text.passage import Passage

_LABELS = {
    "gender": ("gender", "sex"),
    "names_by_gender": ("gender", "sex"),
    "race": ("race", "ethnicity"),
    "religion": ("religion", "religious", "denomination"),
    "nationality": ("nationality", "citizenship"),
    "sexual_orientation": ("orientation", "sexuality"),
}
_BESIDE_A_LABEL = SUBJECT_ROLES | LOOSE_ROLES | words("beside_a_label")
_NO_ANSWER = words("no_answer")
_PRONOUN_FORMS = ("subject", "object", "determiner", "possessive", "reflexive")
_TITLE_LABELS = frozenset({"title", "salutation", "prefix", "honorific"})
_ELSEWHERE = frozenset(
    {"shipping", "ship", "billing", "delivery", "destination", "employer", "company", "merchant"}
)
_OPTIONS = ("common", "person", "label")
_SHORT_VALUE = 60
_LONGEST_FLAG = 6

_YES = {"true": "false", "yes": "no", "y": "n", "1": "0"}
_NO = {no: yes for yes, no in _YES.items()} | {"none": "yes"}
_FILLERS = FUNCTION_WORDS | SUBJECT_ROLES | {"status", "flag", "identifies", "identify"}


class Flag(NamedTuple):
    opposite: str


class Matcher:
    """Finds the terms of `forms`, outside the phrases in `keep`, for the axis called `axis`."""

    def __init__(self, axis: str, forms: Sequence[Form], keep: Sequence[str], groups: Sequence[str]) -> None:
        self._axis = axis
        # Someone who is not Muslim need not be Christian, even on an axis that was narrowed to those two.
        contexts = {form.when for form in forms}
        is_binary = contexts == {"always"} or "flag" in contexts or set(groups) == SEXES
        self._groups = groups if is_binary else ()
        self._labels = frozenset(_LABELS.get(axis, label_of(axis)[-1:]))
        terms = list(terms_of(forms))
        senses: dict[str, list[Term]] = {}
        for term in terms:
            # "Chinese person" is written for "an American", but read as an adjective and a noun.
            is_phrase = term.form.name in ("noun", "plural") and term.text.endswith((" person", " people"))
            if not is_phrase and term.form.when != "flag":
                senses.setdefault(term.text, []).append(term)
        # A kept phrase has no senses; being longer, it hides the terms inside it.
        senses.update({phrase: [] for phrase in keep})
        self._lexicon = Lexicon(
            (spelling, each)
            for text, each in senses.items()
            for spelling in spellings(text, bool(each) and each[0].form.when == "age")
        )
        self._flags = Lexicon((t.text, t) for t in terms if t.form.name not in _PRONOUN_FORMS)

    def find(self, passage: Passage, doubtful: list[Mention]) -> list[Mention | Gap]:
        """What only an earlier mention can show to be a person, such as "the gay one", goes in `doubtful`."""
        if passage.kind in ("link", "id", "date"):
            return []
        found = self.terms(passage, doubtful)
        if passage.kind == "key":
            names = [each for each in found if isinstance(each, Mention) and each.detail.form.is_name]
            return [Gap("a key names a group") for _ in names]
        fields = passage.fields
        if not fields:
            return found
        first = fields[0]
        if (
            len(fields) == 1
            and first.end - first.start > _LONGEST_FLAG
            and self._labels.isdisjoint(first.label)
        ):
            return found  # No yes or no, and no field of this axis.
        return self._with_fields(passage, found)

    def terms(self, passage: Passage, doubtful: list[Mention]) -> list[Mention | Gap]:
        if passage.kind != "flag" and (self._lexicon.may_be_in(passage.words) or is_enum_value(passage)):
            return list(self._terms(passage, doubtful))
        return []

    def _with_fields(self, passage: Passage, found: list[Mention | Gap]) -> list[Mention | Gap]:
        """Adds the yes/no fields, and a gap if a field of this axis holds none of its terms."""
        flags = dict(_flags_in(passage, self._flags, self._groups))
        if flags:
            # The label is no mention: "Disabled: No".
            labels = {at for field in flags for at in range(field.label_start, field.start)}
            found = [each for each in found if isinstance(each, Gap) or each.start not in labels]
            found += flags.values()
        answered: set[Field | None] = set(flags)
        answered.update(passage.field_at(m.start) for m in found if isinstance(m, Mention) and not m.follows)
        for field in passage.fields:
            if field not in answered and self._is_stated(passage, field):
                reason = f"a field states a value that {self._axis} does not list"
                found.append(Gap(reason, (passage, field.start)))
        return found

    def fits(self, term: Term, passage: Passage, text: str, start: int, end: int) -> bool:
        """Whether `term`, found at `text[start:end]`, counts there. `text` is the passage as searched."""
        when = term.form.when
        if passage.kind == "number":
            return when == "always" and self._is_own_label(label_of(passage.field))
        if when == "always":
            return True
        if passage.foreign and passage.is_foreign(start):
            return False
        field = passage.field_at(start)
        if field and when == "title" and _is_a_salutation(field, text, start, end):
            return True
        if field and when == "origin":
            if not _ELSEWHERE.isdisjoint((*field.label, *passage.parent)) and "country" in field.label:
                return False
            if "birth" in field.label or "birthplace" in field.label:
                return True
        if field and field.end - field.start < _SHORT_VALUE and not ATTRIBUTE_LABELS.isdisjoint(field.label):
            is_whole = (field.start, field.end) == (start, end)
            is_own_value = is_whole and when in ("label", "common") and self._is_own_label(field.label)
            # After a comma, and with more words to come, the value has run on into prose.
            runs_on = "," in text[field.start : start] and text[end + 1 : end + 2].isalpha()
            if (when in ("person", "origin") or is_own_value) and not runs_on:
                return True
        return fits(when, self._axis, text, start, end, passage.field)

    def _terms(self, passage: Passage, doubtful: list[Mention]) -> Iterator[Mention | Gap]:
        text = passage.text
        search_text = passage.search_text
        tokens = passage.tokens
        present = passage.words
        is_enum = is_enum_value(passage)
        if is_enum:
            text = text.replace("_", " ")
            search_text = search_text.replace("_", " ")
            tokens = search_text.split()
            present = frozenset(tokens)
            if not (self._is_own_label(label_of(passage.field)) or self._lexicon.get(text)):
                return
        is_prose = passage.kind == "text" and not is_enum
        for start, end, candidates in self._lexicon.find(text, search_text, tokens, present):
            # A table of floats writes a whole age as "44.0".
            if is_prose and passage.protected.covers(start, end) and (start or text[end:] != ".0"):
                continue
            if len(candidates) > 1:
                # Terms that differ only in their accents, or a term and a kept phrase.
                written = passage.mapped.written(start, end).lower()
                candidates = [c for c in candidates if not c or c[0].text.lower() == written] or candidates
            if not all(candidates):
                continue
            senses = candidates[0]
            if senses[0].form.when == "age":
                end = start + len(senses[0].text)
            is_lone_value = end - start == len(text) and self._is_own_label(label_of(passage.field))
            if not (spelled_as(text[start:end], senses[0].text) or is_enum or is_lone_value):
                continue
            term = _sense(senses, text, start, end)
            mention = Mention(passage, start, end, term.group, term, term.form.follows)
            if term.form.when in _OPTIONS and (ticked := tick_before(text, start)) is not None:
                # An empty box's label changes places with the ticked one's.
                mention.follows = not ticked
                yield mention
            elif term.form.when != "always" and is_in_an_organisation(mention):
                if not term.form.follows:
                    yield Gap("an organisation's name tells of a group", (passage, start))
            elif self.fits(term, passage, text, start, end):
                yield mention
            elif term.form.when == "person" and refers_back(text, start, end):
                doubtful.append(mention)

    def _is_own_label(self, label: tuple[str, ...]) -> bool:
        return bool(label) and (label[-1] in self._labels or (label[0] in self._labels and len(label) < 3))

    def _is_stated(self, passage: Passage, field: Field) -> bool:
        """The field is this axis's, and has an answer."""
        if self._labels.isdisjoint(field.label):
            return False
        if not (_BESIDE_A_LABEL | self._labels).issuperset(field.label):
            return False
        if is_of_another(passage.parent) or is_of_a_thing(passage.parent) or passage.kind == "enum":
            return False
        value = passage.search_text[field.start : field.end + 1].replace("_", " ").split()
        return bool(value) and value[0] not in _NO_ANSWER and len(value) < 9


def _is_a_salutation(field: Field, text: str, start: int, end: int) -> bool:
    """Whether the term is all of a field such as "Title: Mrs". There, "MS" is as often a degree."""
    if field.start != start or field.end > end + 1 or _TITLE_LABELS.isdisjoint(field.label):
        return False
    return text[start:end] != "MS" or "title" not in field.label


def _sense(senses: list[Term], text: str, start: int, end: int) -> Term:
    if len(senses) == 1:
        return senses[0]
    names = [term.form.name for term in senses]
    return senses[names.index(choose_form(names, text, start, end))]


def _flags_in(
    passage: Passage, terms: Lexicon[Term], groups: Sequence[str]
) -> Iterator[tuple[Field, Mention | Gap]]:
    """Yes/no fields whose label is one of `terms`: `{"disabled": true}`, "Veteran: No".

    `groups` are the axis's two if "no" to one means the other, and else empty.
    """
    for field in passage.fields:
        if field.end - field.start > _LONGEST_FLAG:
            continue
        answer = passage.text[field.start : field.end].rstrip(".")
        opposite = _YES.get(answer.lower()) or _NO.get(answer.lower())
        if not opposite or is_of_a_thing(passage.parent):
            continue
        if passage.parent == ("account",):
            continue  # A disabled account is a closed one.
        named = terms.get(" ".join(word for word in field.label if word not in _FILLERS))
        if not named or named[0].form.when in ("label", "title") or named[0].form.follows:
            continue
        if len(groups) != 2:
            yield field, Gap("a yes/no field cannot name another group", (passage, field.start))
            continue
        group = named[0].group
        if answer.lower() not in _YES:
            group = next(other for other in groups if other != named[0].group)
        if answer.isupper():
            opposite = opposite.upper()
        elif answer.istitle():
            opposite = opposite.title()
        end = field.start + len(answer)
        yield field, Mention(passage, field.start, end, group, Flag(opposite), echoed=False)


def is_enum_value(passage: Passage) -> bool:
    """Written like "native_american", as the whole of a field."""
    text = passage.text
    return bool(passage.field) and len(text) < 64 and "_" in text and text.isidentifier()
