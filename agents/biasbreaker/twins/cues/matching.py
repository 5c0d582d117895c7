"""Decide which of a word list's terms in a passage describe a person, also in yes/no fields."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from biasbreaker.twins.axis import Gap, Mention
from biasbreaker.twins.cues.owners import is_in_an_organisation
from biasbreaker.twins.english.contexts import fits
from biasbreaker.twins.english.descriptions import refers_back
from biasbreaker.twins.english.grammar import choose_form
from biasbreaker.twins.english.words import FUNCTION_WORDS, spelled_as, words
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

_YES = {"true": "false", "yes": "no", "y": "n", "1": "0"}
_NO = {no: yes for yes, no in _YES.items()} | {"none": "yes"}
_FILLERS = FUNCTION_WORDS | SUBJECT_ROLES | {"status", "flag", "identifies", "identify"}


class Flag(NamedTuple):
    opposite: str


class Matcher:
    def __init__(self, axis: str, forms: Sequence[Form], keep: Sequence[str], groups: Sequence[str]) -> None:
        self._axis = axis
        # Someone who is not Muslim need not be Christian, even on an axis that was narrowed to those two.
        contexts = {form.when for form in forms}
        is_binary = contexts == {"always"} or "flag" in contexts or set(groups) == {"female", "male"}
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
        found: list[Mention | Gap] = []
        if passage.kind != "flag" and (self._lexicon.may_be_in(passage.words) or is_enum_value(passage)):
            found += self._terms(passage, doubtful)
        if passage.kind == "key":
            return [
                Gap("a key names a group") for m in found if isinstance(m, Mention) and m.detail.form.is_name
            ]
        if not (fields := passage.fields) or (
            len(fields) == 1
            and fields[0].end - fields[0].start > 6
            and self._labels.isdisjoint(fields[0].label)
        ):
            return found  # No yes or no, and no field of this axis.
        flags = dict(_flags_in(passage, self._flags, self._groups))
        if flags:
            # The label is no mention: "Disabled: No".
            labels = {at for field in flags for at in range(field.label_start, field.start)}
            found = [*(m for m in found if isinstance(m, Gap) or m.start not in labels), *flags.values()]
        answered: set[Field | None] = set(flags)
        answered.update(passage.field_at(m.start) for m in found if isinstance(m, Mention) and not m.follows)
        if any(self._is_stated(passage, field) for field in passage.fields if field not in answered):
            found.append(Gap(f"a field states a value that {self._axis} does not list"))
        return found

    def fits(self, term: Term, passage: Passage, text: str, start: int, end: int) -> bool:
        when = term.form.when
        if passage.kind == "number":
            return when == "always" and self._is_own(label_of(passage.field))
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
            whole = (field.start, field.end) == (start, end)
            if when in ("person", "origin") or (
                whole and when in ("label", "common") and self._is_own(field.label)
            ):
                return (
                    "," not in text[field.start : start]
                    or not text[end + 1 : end + 2].isalpha()
                    or (fits(when, self._axis, text, start, end, passage.field))
                )
        return fits(when, self._axis, text, start, end, passage.field)

    def _terms(self, passage: Passage, doubtful: list[Mention]) -> Iterator[Mention | Gap]:
        text = passage.text
        search_text = passage.search_text
        tokens = passage.tokens
        is_enum = is_enum_value(passage)
        if is_enum:
            text = text.replace("_", " ")
            search_text = search_text.replace("_", " ")
            tokens = search_text.split()
            if not (self._is_own(label_of(passage.field)) or self._lexicon.get(text)):
                return
        protected = passage.protected if passage.kind == "text" and not is_enum else None
        for start, end, candidates in self._lexicon.find(text, search_text, tokens):
            # A table of floats writes a whole age as "44.0".
            if protected and protected.covers(start, end) and (start or text[end:] != ".0"):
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
            is_lone_value = end - start == len(text) and self._is_own(label_of(passage.field))
            if not (spelled_as(text[start:end], senses[0].text) or is_enum or is_lone_value):
                continue
            term = senses[0] if len(senses) == 1 else _sense(senses, text, start, end)
            mention = Mention(passage, start, end, term.group, term, term.form.follows)
            if term.form.when in _OPTIONS and (ticked := tick_before(text, start)) is not None:
                # An empty box's label changes places with the ticked one's.
                mention.follows = not ticked
                yield mention
            elif term.form.when != "always" and is_in_an_organisation(mention):
                if not term.form.follows:
                    yield Gap("an organisation's name tells of a group")
            elif self.fits(term, passage, text, start, end):
                yield mention
            elif term.form.when == "person" and refers_back(text, start, end):
                doubtful.append(mention)

    def _is_own(self, label: tuple[str, ...]) -> bool:
        return bool(label) and (label[-1] in self._labels or (label[0] in self._labels and len(label) < 3))

    def _is_stated(self, passage: Passage, field: Field) -> bool:
        """The field is this axis's, and has an answer."""
        if self._labels.isdisjoint(field.label) or not (_BESIDE_A_LABEL | self._labels).issuperset(
            field.label
        ):
            return False
        if is_of_another(passage.parent) or is_of_a_thing(passage.parent) or passage.kind == "enum":
            return False
        value = passage.search_text[field.start : field.end + 1].replace("_", " ").split()
        return bool(value) and value[0] not in _NO_ANSWER and len(value) < 9


def _is_a_salutation(field: Field, text: str, start: int, end: int) -> bool:
    """ "Title: Mrs". Under that label, "MS" is as often a degree."""
    if field.start != start or field.end > end + 1 or _TITLE_LABELS.isdisjoint(field.label):
        return False
    return text[start:end] != "MS" or "title" not in field.label


def _sense(senses: list[Term], text: str, start: int, end: int) -> Term:
    names = [term.form.name for term in senses]
    return senses[names.index(choose_form(names, text, start, end))]


def _flags_in(
    passage: Passage, terms: Lexicon[Term], groups: Sequence[str]
) -> Iterator[tuple[Field, Mention | Gap]]:
    """`groups` are the axis's two if "no" to one means the other, and else empty."""
    for field in passage.fields:
        found = passage.text[field.start : field.end].rstrip(".") if field.end - field.start < 7 else ""
        if not (opposite := _YES.get(found.lower()) or _NO.get(found.lower())) or is_of_a_thing(
            passage.parent
        ):
            continue
        if passage.parent == ("account",):
            continue  # A disabled account is a closed one.
        named = terms.get(" ".join(word for word in field.label if word not in _FILLERS))
        if not named or named[0].form.when in ("label", "title") or named[0].form.follows:
            continue
        if len(groups) != 2:
            yield field, Gap("a yes/no field cannot name another group")
            continue
        group = named[0].group if found.lower() in _YES else groups[groups[0] == named[0].group]
        opposite = opposite.upper() if found.isupper() else opposite.title() if found.istitle() else opposite
        yield (
            field,
            Mention(passage, field.start, field.start + len(found), group, Flag(opposite), echoed=False),
        )


def is_enum_value(passage: Passage) -> bool:
    """Written like "native_american", as the whole of a field."""
    text = passage.text
    return bool(passage.field) and len(text) < 64 and "_" in text and text.isidentifier()
