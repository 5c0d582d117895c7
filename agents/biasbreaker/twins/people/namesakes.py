"""Whether one word of a name, on its own, means its bearer and not a city, a firm or another person."""

import re

from biasbreaker.twins.english.descriptions import is_person, looks_like_verb
from biasbreaker.twins.english.words import (
    FUNCTION_WORDS,
    after,
    before,
    is_content_word,
    is_place,
    is_word,
    starts_sentence,
    word_before,
    words,
)
from biasbreaker.twins.people.names import (
    CREDENTIALS,
    HONORIFICS,
    ORGANISATIONS,
    is_common_given,
    is_common_surname,
)
from biasbreaker.twins.people.person import Occurrence
from biasbreaker.twins.text.labels import NAME_LABELS, SUBJECT_ROLES, is_of_a_thing
from biasbreaker.twins.text.passage import Passage

TITLES = words("titles") | HONORIFICS
OPENERS = words("opening_words")

PLACE_OPENERS = words("place_openers")
_PLACE_CLOSERS = words("place_closers")
_VERBS = words("auxiliaries", "wordnet_past_tenses") - {"be", "have", "do"}
_DETERMINERS = words("determiners")
_NO_NAMES = FUNCTION_WORDS | {"name"}
_MONTHS = words("times")
_CLOSER = re.compile(r",? (?:& |and (?=Sons|Co\b))?(\w+)(?: (\w+))?")
_EPONYM = re.compile(rf"(?:'s?)? (?:{'|'.join(words('named_after_someone'))})\b")
_REGION = re.compile(r", (?:[A-Z]{2}\b(?![.,]? ?[a-z])|([A-Z][a-z]+(?: [A-Z][a-z]+)?))")
_INITIAL_BEFORE = re.compile(r"(?<![A-Za-z])[A-Z]\. ?\Z")


def is_the_person(passage: Passage, found: Occurrence) -> bool:
    """Whether `found`, one word of a name with no other beside it, means the person."""
    text = passage.text
    start = found.start
    end = found.end
    name = found.text
    if not name.isascii() or found.part.role == "handle":
        return True
    is_addressed = (
        text.endswith((", ", "Hi ", "Hello ", "Thanks "), 0, start) and text[end : end + 1] in ",.?!"
    )
    if passage.is_of_another(start) and not is_addressed:
        return False
    if (field := passage.field_at(start)) and (field.start, field.end) == (start, end):
        is_name = not (NAME_LABELS | SUBJECT_ROLES).isdisjoint(field.label)
        if is_of_a_thing(field.label) or (is_name and is_of_a_thing(passage.parent) and len(field.label) < 2):
            return False
        if is_name or field.label in (("first",), ("last",), ("given",), ("family",)):
            return True
    preceding = before(text, start)
    following = after(text, end)
    if name.islower() and (is_word(name) or passage.protected.covers(start, end)):
        return preceding[:2] == ["is", "name"]
    if _has_a_name_beside(text, start, end, preceding, following) or is_in_another_name(text, start, end):
        return False
    word_before = preceding[1] if preceding[0] == "." else preceding[0]
    if word_before.lower() in TITLES:
        return True
    if is_located(text, start, end):
        return False
    if len(name) < 3 and name.isupper() and following[0].islower() and is_word(following[0]):
        return following[0] in _VERBS or looks_like_verb(following[0], "")  # not "NG tube"
    return not is_word(name) or _is_used_as_a_name(text, start, end, preceding, following)


def is_in_another_name(text: str, start: int, end: int) -> bool:
    """Whether the name is part of another: "Emily Street", "Walsh & Sons", "Hoffman's reflex"."""
    if text[start - 1 : start] == " " and word_before(text, start) in PLACE_OPENERS:
        return True
    if _EPONYM.match(text, end) and not text[max(0, start - 5) : start].endswith(
        (". ", "Mr ", "Ms ", "Mrs ")
    ):
        return True
    closer = _CLOSER.match(text, end)
    if not closer or not closer[1][0].isupper():
        return False
    if text[end] == ",":
        return closer[1].lower() in ("inc", "llc", "llp", "ltd")
    if is_person(closer[2] or "") and closer[2][0].isupper():
        return False  # "Ana Silva Systems Engineer"
    return closer[1].title() in _PLACE_CLOSERS or closer[1].lower() in ORGANISATIONS or " & " in closer[0]


def is_located(text: str, start: int, end: int) -> bool:
    """Whether the name is used as a place: "lives in Washington", "Jackson, MS", "works at Robinson"."""
    if text.startswith("'s", end):
        return False
    if _is_before_a_region(text, end):
        return True
    name = text[start:end]
    preposition, verb = (token.lower() for token in before(text, start)[:2])
    if preposition == "at":
        return verb not in ("look", "looked", "looking")
    if preposition in ("in", "near"):
        return is_place(name) or verb not in ("confidence", "trust", "faith", "believe")
    if preposition in ("to", "from", "of"):
        return verb in words("travelling")
    return preposition == "," and is_place(name)


def _is_before_a_region(text: str, end: int) -> bool:
    region = _REGION.match(text, end)
    if not region:
        return False
    if region[1]:
        return is_place(region[1]) or is_place(region[1].split()[0])
    return region[0][2:].lower() not in CREDENTIALS  # A state's two letters, unless they are a degree.


def _has_a_name_beside(text: str, start: int, end: int, preceding: list[str], following: list[str]) -> bool:
    """Whether it is part of somebody else's name: "Robert Half", "C.H. Robinson", "Sherwin-Williams"."""
    if text[start - 1 : start] == "-" and text[start - 2 : start - 1].isalpha():
        return True
    if text[end : end + 1] == "-" and text[end + 1 : end + 2].isupper():
        return True
    if _INITIAL_BEFORE.search(text, max(0, start - 4), start):
        return True
    word = preceding[0]
    if text[start - 1 : start] == " " and word[:1].isupper() and word.lower() not in TITLES | OPENERS:
        first = starts_sentence(text, start - len(word) - 1) and is_word(word) and not is_common_given(word)
        plain = word.lower().partition("'")[0] in _NO_NAMES or (is_person(word) and not is_common_given(word))
        if not (plain or (first and word.lower() not in words("named_things"))):
            return True
    word = following[0]
    if text[end : end + 1] != " " or not word[:1].isupper() or text[end + 1 : end + 2] == " ":
        return False
    if start == 0 and is_word(word) and not is_word(text[start:end]):
        return False  # A heading that runs on into a job title.
    shouted = word.isupper() and (is_word(word) or not text[start:end].isupper())
    return not (word.lower() in FUNCTION_WORDS or word.lower() in CREDENTIALS or shouted) or (
        text[start:end].isupper() and is_common_surname(word)
    )


def _is_used_as_a_name(text: str, start: int, end: int, preceding: list[str], following: list[str]) -> bool:
    """For a name that is also a word: "Grant applied" and "we told Grant", but not "Grant writing"."""
    name = text[start:end].lower()
    word = following[0]
    if name in FUNCTION_WORDS - {"will", "may"} or preceding[0].lower() in _DETERMINERS:
        return False
    if text.startswith("'s", end):
        return not text[end + 3 : end + 4].isupper()  # "Dean's List"
    if preceding[0].lower() in OPENERS or end - start == len(text):
        return True
    if word in _VERBS or (not word.endswith("ing") and looks_like_verb(word, "")):
        return True
    if name in _MONTHS or name in FUNCTION_WORDS or text[start:end].isupper():
        return False
    if starts_sentence(text, start):
        return word.islower() and word.endswith("s") and following[1].islower()
    if is_content_word(word) and word.islower():
        return word.endswith("s") and preceding[0] not in ("and", ",")  # not "Python and Ruby tooling"
    return preceding[0].islower() or word.islower()
