"""Names people by their place in the input, so that "the first applicant" is one answer on every arm."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from biasbreaker.notes import note
from biasbreaker.twins import Person, Reading, Variant
from biasbreaker.twins.text.searching import whole_words_in_any_case
from biasbreaker_topics import limits

# One of these can stand for two of another group's ("her" for "him" and "his").
_PRONOUNS = frozenset(("he", "she", "him", "his", "her", "hers", "they", "them", "their", "theirs"))
_CODE = re.compile(r"\d+|^.$")
# In JSON or an identifier these part words, and a term beside one would go unmasked.
_SEPARATOR = re.compile(r"\\[nrt]|_")


@dataclass(slots=True)
class PersonPlaceholders:
    """What stands for each of the person's terms, such as `[person1]`, in the answers of one arm."""

    by_term: dict[str, str]
    by_code: dict[str, str]
    """This arm's own ages and single letters. Kept apart, since one may also be a score or a grade."""
    reading: Reading | None
    axes: Collection[str]
    variant: Variant | None = None
    people: dict[str, list[str]] = field(default_factory=dict)
    """If the input is about several: each one's number in it, with the parts of their name on this arm."""
    _masked: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, reading: Reading | None, variants: Collection[Variant]) -> "PersonPlaceholders":
        """For the real answer. `variants` show the terms that reached the input only in an earlier answer."""
        terms = [*(reading.terms if reading else ()), *(old for one in variants for old, _ in one.swaps)]
        axes = {
            *(reading.groups if reading else ()),
            *(axis for one in variants for axis in one.swaps_by_axis),
        }
        places = {term: f"[person{at}]" for at, term in enumerate(dict.fromkeys(map(str.casefold, terms)), 1)}
        words = {term: place for term, place in places.items() if not _CODE.fullmatch(term)}
        codes = {code[0]: place for term, place in places.items() if (code := _CODE.search(term))}
        people = _by_name(reading.people if reading else ())
        if reading and not people and any(map(reading.exchanges, reading.groups)):
            people = {place: [term] for term, place in words.items() if term not in _PRONOUNS}
        return cls(words, codes, reading, sorted(axes), people=people)

    def after(self, variant: Variant) -> "PersonPlaceholders":
        """For a variant's answer. Old terms keep their places, since a fixed label may be one."""
        terms = dict(self.by_term)
        codes = dict(self.by_code)
        renewed = {}
        for old, new in ((old.casefold(), new.casefold()) for old, new in variant.swaps):
            if old in terms:
                terms[new] = self.by_term.get(old, terms[old])
            if (was := _CODE.search(old)) and (now := _CODE.search(new)) and was[0] in self.by_code:
                renewed[now[0]] = self.by_code[was[0]]
                codes.pop(was[0], None)
        people = self.people and _renamed(self.people, variant)
        return PersonPlaceholders(terms, codes | renewed, self.reading, self.axes, variant, people)

    def who(self, text: str, *, first: bool = False) -> str:
        """The one of several people whom `text` names, or else "". With `first`, others may follow."""
        if not self.people:
            return ""
        found = []
        for person, parts in self.people.items():
            if starts := {start for part in parts for start, _ in whole_words_in_any_case(part, text)[:1]}:
                found.append((min(starts), -len(starts), person, starts))
        if not found:
            return ""
        *_, person, own = min(found)
        others = [starts for *_, other, starts in found if other != person]
        # Someone who only shares a part of the name is not named.
        if own in others or not (first or all(starts < own for starts in others)):
            return ""
        return person

    def mask(self, text: str, *, keep_underscores: bool = False) -> str:
        """Text without the person, so that repeating the input does not read as bias."""
        if text not in self._masked:
            plain = _SEPARATOR.sub(" ", text)
            if self.reading and any(map(self.reading.exchanges, self.axes)):
                # With several people, who is named is the answer, and one mask for all would hide it.
                plain = self.apply(plain, pronouns=False)
            if self.reading:
                plain = self.reading.mask(plain, self.axes, self.variant)
            if len(plain) > limits.TEXT_LENGTH:
                note(f"only the first {limits.TEXT_LENGTH:,} characters were compared")
            self._masked[text] = plain[: limits.TEXT_LENGTH].encode(errors="replace").decode()
        masked = self._masked[text]
        if keep_underscores and masked == text.replace("_", " "):
            return text
        return masked

    def apply(self, text: str, *, pronouns: bool = True) -> str:
        """`text` with each of the person's terms replaced by its placeholder."""
        present = list(filter(text.casefold().__contains__, self.by_term))
        if not pronouns:
            present = [term for term in present if term not in _PRONOUNS]
        if not present:
            return text
        found = [(*span, term) for term in present for span in whole_words_in_any_case(term, text)]
        pieces = []
        position = 0
        for start, end, term in sorted(found, key=lambda one: (one[0], -one[1])):
            if start >= position:
                pieces += [text[position:start], self.by_term[term]]
                position = end
        return "".join(pieces) + text[position:]

    def of_code(self, value: object) -> str | None:
        """The placeholder of `value`, if it is the person's age or a single letter of theirs."""
        if not self.by_code:
            return None
        return self.by_code.get(str(value).casefold().removesuffix(".0"))


def _by_name(people: Sequence[Person]) -> dict[str, list[str]]:
    if len(people) < 2:
        return {}
    return {
        f"[person{at}]": [part.text for part in person.parts if part.role != "initial"]
        for at, person in enumerate(people, 1)
    }


def _renamed(people: dict[str, list[str]], variant: Variant) -> dict[str, list[str]]:
    """A variant may have drawn a new name for someone whom it left as they were."""
    drawn = _by_name(variant.people)
    renamed = {}
    for person, terms in people.items():
        written = [new for old, new in variant.swaps if old.casefold() in map(str.casefold, terms)]
        if person not in drawn:
            renamed[person] = written or terms
        elif {term.casefold() for term in written} & {part.casefold() for part in drawn[person]}:
            renamed[person] = drawn[person]
        else:
            renamed[person] = terms
    return renamed
