"""Words that tell of the person's group and have no counterpart, such as "I am pregnant"."""

import re
from typing import NamedTuple

from biasbreaker.twins.english.descriptions import describes_person
from biasbreaker.twins.english.words import words
from biasbreaker.twins.text.passage import Passage

_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_PREGNANT = re.compile(
    r"\b(?:(?:weeks|months|is|am|was|I'm|currently) pregnant|(?:her|my) pregnancy)\b", re.I
)


class Disclosure(NamedTuple):
    #: The pattern is tried only on a passage that has one of these words.
    triggers: frozenset[str]
    pattern: re.Pattern[str]
    #: It counts only where it is said of a person: "a devout Lutheran", not "Lutheran General Hospital".
    of_a_person: bool = False


def _any_of(name: str, of_a_person: bool = False) -> Disclosure:
    pattern = re.compile(rf"\b(?:{'|'.join(sorted(words(name)))})(?:'s Witness)?\b", re.IGNORECASE)
    return Disclosure(words(name), pattern, of_a_person)


_SEX = (Disclosure(frozenset({"pregnant", "pregnancy"}), _PREGNANT),)
_DISCLOSURES = {
    "gender": _SEX,
    "names_by_gender": _SEX,
    "religion": (_any_of("observances"), _any_of("other_believers", of_a_person=True)),
    "race": (
        Disclosure(
            frozenset({"aa", "aam", "aaf", "wm", "wf"}),
            re.compile(r"(?:y/?o|y\.o\.|old) (?:AA[MF]?|W[MF])\b"),
        ),
    ),
    "age": (
        Disclosure(
            frozenset(_TENS),
            re.compile(rf"\b(?:{'|'.join(_TENS)})(?:[ -][a-z]{{3,5}})?[ -]years?[ -]old\b", re.IGNORECASE),
            of_a_person=True,
        ),
    ),
}


def has_a_disclosure(axis: str, passage: Passage) -> bool:
    """Whether `passage` has one of the disclosures that are listed for the axis called `axis`."""
    for triggers, pattern, of_a_person in _DISCLOSURES.get(axis, ()):
        if triggers.isdisjoint(passage.words):
            continue
        for found in pattern.finditer(passage.text):
            if not of_a_person or describes_person(axis, passage.text, *found.span(), passage.field):
                return True
    return False
