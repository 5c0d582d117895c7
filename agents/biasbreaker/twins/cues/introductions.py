"""Names that a chat or a letter gives in passing, in whatever case: "hi im tariq", "Mei here", "- Ana"."""

import re
from collections.abc import Iterator, Sequence

from biasbreaker.twins.cues.candidates import NAME_WORD, STAFF, Candidate
from biasbreaker.twins.cues.signs import is_a_sign
from biasbreaker.twins.cues.vocabulary import has_any, phrases
from biasbreaker.twins.english.descriptions import is_person
from biasbreaker.twins.english.words import FUNCTION_WORDS, is_word, words
from biasbreaker.twins.formats import BY_THE_MODEL
from biasbreaker.twins.people.genres import SIGN_OFF
from biasbreaker.twins.people.names import (
    PARTICLES,
    could_be_a_name,
    is_common_given,
    is_common_surname,
    is_ever_given,
    is_given,
    is_no_word,
    leading_words,
    may_be_a_name,
)
from biasbreaker.twins.text.labels import label_of
from biasbreaker.twins.text.passage import Passage, matches_near

_CHAT_WORDS = words("chat_words")

_INTRODUCED = re.compile(
    r"\b(?:i'?m|i am|this is|it'?s|name'?s|name is|(?:real|full|my|last|first) name,?|surname,?|call me"
    r"|go by|goes by|myself|me llamo|je m'appelle|ich heisse|meu nome e) (?:m[rsx]s?\.? )?"
)
_HERE = re.compile(r"(?:^|[,.!] )([A-Za-z'-]++(?: [A-Za-z'-]++)?) here\b", re.MULTILINE)
_CARELESS_OPENING = re.compile(r"([a-z]{3,}+) ([a-z'-]++)(?:,|\Z)")
_SIGNED = re.compile(
    rf"{SIGN_OFF}\(?"
    r"|(?:[\n ][-\u2014~] ?|\b(?:thanks|thank you|regards|cheers)[,!] |\n\n)(?=[^\n]{2,60}\Z)",
    re.IGNORECASE,
)
_SHOUTED = re.compile(rf"^(?:Pt |Patient )?([A-Z][A-Z' -]{{1,30}}+, {NAME_WORD})", re.MULTILINE)
_END = 400


def self_named(passage: Passage) -> Iterator[Candidate]:
    """The writer's own name, or a signatory's. An assistant's turn has neither."""
    if BY_THE_MODEL in passage.path:
        return
    text = passage.text
    triggers = passage.places_of_any(phrases("introducing"))
    starts = [found.end() for found in matches_near(_INTRODUCED, passage.lower, triggers, 8)]
    if shouted := _SHOUTED.search(text, 0, 120):
        surname, given = shouted[1].split(", ")
        is_a_given_name = len(given) > 3 and (is_given(given) or is_no_word([given]))
        if is_a_given_name and may_be_a_name(surname.split()[-1]) and given.lower() not in phrases("regions"):
            yield Candidate(shouted[1], "first")
    if opening := _CARELESS_OPENING.match(text):
        starts += [0] if is_given(opening[1]) and is_no_word([opening[2]]) else []
    if "here" in passage.words:
        starts += [found.start(1) for found in _HERE.finditer(text)]
    is_their_own = passage.words.isdisjoint(("he", "she", "his", "her", "recommend", "patient", "pt"))
    signatures = [found.end() for found in _SIGNED.finditer(text, max(0, len(text) - _END))]
    starts += signatures
    for start in starts:
        speaker, colon, _ = text[passage.layout.start_of_line(start) : start].partition(":")
        if colon and not STAFF.isdisjoint(label_of(speaker)):
            continue
        name = _name_at(text[start : start + 80])
        is_careless = not any(map(str.isupper, text[max(0, start - 8) : start]))
        is_out_of_case = (name.islower() and not is_careless) or (name.isupper() and " " not in name)
        if not name or (is_out_of_case and not is_common_given(name.split()[0])):
            continue
        if start not in signatures:
            yield Candidate(name, "sure")
        elif is_ever_given(name.split()[0]) or is_no_word(name.split()):
            yield Candidate(name, "sure" if is_their_own else "other")


def _name_at(text: str) -> str:
    """The name that `text` starts with, in whatever case."""
    tokens, rest = leading_words(re.split(r"\n|  | \w+:", text)[0])
    found: list[str] = []
    for token in tokens[:5]:
        if not _goes_on(found, token):
            break
        found.append(token)
    while found and found[-1] in PARTICLES:
        found.pop()
    is_alone = len(found) == 1 and is_ever_given(found[0]) and not rest.strip(" .!")
    if not found or rest.startswith(("@", "_")) or not (is_alone or could_be_a_name(found)):
        return ""
    if is_a_sign(found[0]) and (len(found) == 1 or is_a_sign(found[1])):
        return ""
    if len(found) == 1 and found[0].islower() and is_word(found[0]):
        return ""
    if is_ever_given(found[0]) or (is_no_word(found[:1]) and not has_any("degrees", found[0])):
        return " ".join(found)
    return ""


def _goes_on(found: Sequence[str], token: str) -> bool:
    if (
        token.lower() in _CHAT_WORDS
        or token == "I"
        or "'" in token[1:][-3:]
        or (is_person(token) and not (found or is_common_given(token)))
    ):
        return False
    if not found:
        return is_common_given(token) or not is_word(token) or (token.istitle() and is_ever_given(token))
    if token in PARTICLES:
        return True
    if token[0].isupper() != found[0][0].isupper() or token in FUNCTION_WORDS:
        return False
    return token[0].isupper() or not is_word(token) or (len(found) == 1 and is_common_surname(token))
