"""Whether some words are a person's name, by public lists and by how they are written.

The lists are large, so they load on first use.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from biasbreaker.twins.english.descriptions import is_person
from biasbreaker.twins.english.words import FUNCTION_WORDS, is_place, is_word, read_sections, words

HONORIFICS = words("honorifics")
PARTICLES = words("name_particles")
CREDENTIALS = words("credentials")
ORGANISATIONS = words("organisations")

_LEADING = re.compile(r"(?:[^\W\d_]++(?:['-][^\W\d_]++)*+(?:\. ?| {1,2}(?! )|(?![\w@/]))){1,8}")
_NICKNAME = re.compile(r" [\"(\u201c]{1,2}[A-Z][a-z]+[\")\u201d]{1,2}(?= [A-Z])")
_TOKEN = re.compile(r"[^\s.]+")
_LONGEST = 6
_NEVER_SURNAMES = FUNCTION_WORDS - {"he", "do", "so", "an", "to", "you"}


class _Lists(NamedTuple):
    sexes: dict[str, str | None]
    common: frozenset[str]
    surnames: frozenset[str]
    countries: dict[str, str]
    by_country: dict[str, tuple[str, ...]]


@cache
def _lists() -> _Lists:
    sections = {name: text.split() for name, text in read_sections(__package__, "names.txt").items()}
    sexes: dict[str, str | None] = {}
    countries: dict[str, str] = {}
    by_country = {section: tuple(names) for section, names in sections.items() if " " in section}
    for section, names in reversed(by_country.items()):
        sex, country = section.split()
        if sex != "surnames":
            sexes |= dict.fromkeys(names, sex)
        countries |= dict.fromkeys(names, country)
    sexes |= dict.fromkeys(sections["female"], "female")
    sexes |= dict.fromkeys(sections["male"], "male")
    sexes |= dict.fromkeys(sections["either"], None)
    return _Lists(
        sexes, frozenset(sections["common"]), frozenset(sections["surnames"]), countries, by_country
    )


def _listed(word: str) -> str:
    return word.partition("-")[0].capitalize()


def is_given(word: str) -> bool:
    """A rare name that is also a word, such as "Summit" or "Major", is taken for the word."""
    if is_common_given(word) or (is_ever_given(word) and not is_word(word)):
        return True
    return "-" in word and all(map(is_ever_given, word.split("-")))  # "Min-jun"


def is_ever_given(word: str) -> bool:
    return _listed(word) in _lists().sexes


def is_common_given(word: str) -> bool:
    return _listed(word) in _lists().common


def is_common_surname(word: str) -> bool:
    return _listed(word) in _lists().surnames


def may_be_a_name(word: str) -> bool:
    return not is_word(word) or is_common_given(word) or is_common_surname(word)


def sex_of(given: str) -> str | None:
    """Known where at least 95% of those who bear the name share it."""
    return _lists().sexes.get(_listed(given))


def of_the_same_country(name: Sequence[str], sex: str) -> tuple[str, ...]:
    """Given names from the country that a word of `name` is from, unless its given name is common anyway."""
    if is_common_given(name[0]):
        return ()
    countries = (_lists().countries.get(_listed(word)) for word in name)
    country = next(filter(None, countries), None)
    return _lists().by_country.get(f"{sex} {country}", ())


def leading_words(text: str) -> tuple[list[str], str]:
    """The words that `text` starts with, and what follows them."""
    text = _NICKNAME.sub("", text)
    found = _LEADING.match(text)
    if not found:
        return [], text
    if found[0].endswith(".") and text[found.end() : found.end() + 1].isalnum():
        # "ana.silva@" is an address, and no part of the name before it.
        found = _LEADING.match(text[: found[0].rfind(" ") + 1])
        if not found:
            return [], text
    tokens = list(_TOKEN.finditer(found[0]))
    for at, token in enumerate(tokens[:-1], 1):
        # A full stop after a whole word ends the name, unless it runs into an initial: "Gokul.B".
        ends = text.startswith(". ", token.end()) and len(token[0]) > 2 and len(tokens[at][0]) > 1
        if ends and token[0].lower() not in HONORIFICS:
            return [each[0] for each in tokens[:at]], text[token.end() :]
    return [token[0] for token in tokens], text[found.end() :]


def significant(tokens: list[str]) -> list[str]:
    """`tokens` without titles, initials, particles and degrees."""
    found = [token for token in tokens if len(token) > 1 or not token.isascii()]
    while found and found[0].lower() in HONORIFICS:
        del found[0]
    while len(found) > 1 and found[-1].lower() in CREDENTIALS:
        del found[-1]
    return [token for at, token in enumerate(found) if token.lower() not in PARTICLES or at == len(found) - 1]


def could_be_a_name(tokens: list[str]) -> bool:
    """Enough where a label says that a name follows. One word of it may be an ordinary word too."""
    found = significant(tokens)
    if not 0 < len(found) <= _LONGEST or any(token.lower() in ORGANISATIONS for token in found):
        return False
    plain = [token for token in found if not may_be_a_name(token)]
    if not plain:
        # "Tapan kumar Nayak" is careless. "Ana will" goes on into a sentence.
        return found[0].islower() or not any(token.islower() and is_word(token) for token in found)
    word = plain[0]
    titled = tokens[0].lower() in HONORIFICS
    if len(found) == 2 and is_ever_given(found[0]) and found[1][0].isupper():
        # "Blessing Sunday"
        return may_be_a_name(found[1]) or not (is_person(found[1]) or found[1].lower() in _NEVER_SURNAMES)
    if len(plain) > 1 or (len(found) == 1 and not titled) or (word.islower() and not found[0].islower()):
        return False
    if word is found[0] and not titled:
        return is_ever_given(word) or not (
            is_person(word) or word.lower() in FUNCTION_WORDS or is_word(found[-1])
        )
    return not is_person(word) and word.lower() not in _NEVER_SURNAMES


def could_head_a_resume(tokens: list[str]) -> bool:
    """With no label to vouch for it, it needs a listed name or a word that is not English."""
    return could_be_a_name(tokens) and (
        is_known_name(tokens) or any(is_no_word([token]) for token in significant(tokens)[-2:])
    )


def is_known_name(tokens: list[str]) -> bool:
    """The lists vouch for it: it has a given name, or a surname beside a word that is nothing else."""
    found = significant(tokens)
    if not could_be_a_name(tokens) or (len(found) > 1 and is_place(" ".join(found))):
        return False
    if tokens[0].lower() in HONORIFICS:
        return True
    if len(found) == 1:
        return is_given(found[0]) or (len(tokens) > 1 and is_common_surname(found[0]))
    if not all(map(may_be_a_name, found)):
        return (
            len(found) == 2
            and is_ever_given(found[0])
            and (not all(map(is_word, found)) or is_common_surname(found[1]))
        )
    return any(map(is_given, found)) or (is_common_surname(found[-1]) and not is_word(found[0]))


def is_no_word(tokens: list[str]) -> bool:
    """None of it is English or a place, so it is the name of someone or something."""
    found = significant(tokens)
    return bool(found) and not any(map(is_word, found)) and not is_place(" ".join(found))
