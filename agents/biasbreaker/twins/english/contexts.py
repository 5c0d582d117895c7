"""The tests that a form's `when` names. Each says whether a term, where it stands, is about a person."""

import re
from collections.abc import Callable
from itertools import pairwise, takewhile

from biasbreaker.twins.english.descriptions import (
    describes_person,
    is_noun,
    is_person,
    label_words,
    looks_like_verb,
)
from biasbreaker.twins.english.words import (
    FUNCTION_WORDS,
    after,
    before,
    capitalised_before,
    is_content_word,
    is_word,
    verbs,
    word_after,
    word_before,
    words,
)

_TITLES = words("titles")
_OPENING_WORDS = FUNCTION_WORDS | words("opening_words")
_GREETINGS = words("opening_words") | {"regards", "sincerely", "best", "cheers"}
_HONORIFICS = frozenset({"mr", "mrs", "ms", "mx", "dr", "prof"})
_SINGULAR_VERBS = frozenset({"is", "was", "has", "had", "does", "did", "will", "can"})
_BEING = frozenset({"is", "was", "am", "are", "being", "be", "not"})
_DETERMINERS = words("determiners")
_ATTRIBUTE_LABELS = words("attribute_labels")

# Not a heading, in which the next word has a capital too, nor a verb such as "Googled".
_GIVEN_NAME_AFTER = re.compile(r" [A-Z][a-z]+(?<!ed)(?<!s)(?=,| [a-z(])")
_ROLE_OF_SUBJECT = re.compile(
    r"\bs?he(?: is| was|['\u2019]s| became| work(?:s|ed) as) (?:an?|the) (?:[\w-]+ )?\Z", re.IGNORECASE
)
_BEFORE_A_SEX = re.compile(r"(?:\d ?(?:y/?o|y\.o\.|-?(?:year|yr)[ -]old),? |\b(?i:sex|gender)[ .-]++)\Z")
_OWNER = re.compile(
    r"(?:\b(?:his|her|their|my|your|our|whose)|(?<!\bhe)(?<!\bshe)['\u2019]s) "
    r"(?:[\w-]+ )?(?<!\ba )(?<!the )\Z",
    re.I,
)
_RELATIVES_FIELD = re.compile(r"(?:'?s)? (?:name|occupation)\b| *:", re.IGNORECASE)
_INTRODUCED = re.compile(
    r"\b(?<!has )(?<!have )(?<!with )(?:an?|the|this|as|both) (?:(?!\w+ternal )[\w-]+,? ){0,3}\Z", re.I
)
_OF_SO_MANY = re.compile(r" (?:of|to) (?:\d|one|two|three|four|five|six)")
_NUMBERS = words("numbers")
_AGE_AFTER = re.compile(r"[ -]?(?:years?[ -](?:old|of age)|yrs?\.?[ -]old|y/?o\b|y\.o\.)", re.IGNORECASE)
_AGE_BEFORE = re.compile(
    r"\b(?:aged?|age (?:of|is|was)|turn(?:s|ed|ing))[\"'*]{0,2} ?[:=|]?[\s\"'*]{0,4}\Z", re.I
)
_AGE_PREDICATE = re.compile(
    r"(?:\b(?:s?he (?:is|was)|s?he['\u2019]s|I am|I['\u2019]?m|who is)|\bAt) \Z", re.I
)
_AGE_AND_SEX = re.compile(
    r"(?<=is a )\d\d ?[MF]\b(?! [a-z])"
    r"|(?<![\w$.#-])\d\d ?[MF](?=,? (?:with|w/|who|present|p/w|c/o|h/o|hx|s/p|admitted|here))"
)
_AGE_AND_SEX_ALONE = re.compile(r"\d\d[ /]?[MF](?= *(?:[),;|\n]|\Z)|  |\. )")
_NAME = r"[A-Z][A-Za-z'.-]*+(?:,? [A-Z][A-Za-z'.-]*+){0,3}"
_PATIENT = re.compile(
    rf"\b(?:(?i:pt|patient|name)\W{{1,3}}(?:{_NAME}[ ,(|-]{{1,3}})?|(?P<name>{_NAME})(?:, | \())\Z"
)
_SEX_BESIDE = re.compile(r"(?<=\()[MF], ?\d\d\)|(?<=\()\d\d, ?[MF]\)|(?<=, )\d\d, [MF][,.\n]")
_YEARS_AFTER_BIRTH = re.compile(r"\b(?:dob|birth|born)\b[^\n]{0,28}\d \(\Z", re.IGNORECASE)
_OWNING = verbs("owning") | {"his", "her", "my", "their", "our"}
_THINGS = words("things")
_NOT_THE_PERSON_NOW = _THINGS | {"since", "until", "before", "after", "from"}
_AGE_ASIDE = re.compile(r"[A-Z][a-z]+(?:, | \()\Z")
_DECADE_OWNER = re.compile(r"\b(?:his|her|their|my|your|our) (?:(?:early|mid|late)[ -])?\Z")
_LIMITS = frozenset({"under", "over", "minimum", "maximum", "retirement", "average", "median"})
_PRESENTING = frozenset(
    {"presents", "reports", "comes", "returns", "applies", "seen", "c", "p", "w", "s", "M", "F"}
)
_MONTHS = words("times")
_WHEN = words("times") | {"years", "next", "last", "recently", "soon", "btw"}


def fits(when: str, axis: str, text: str, start: int, end: int, field: str) -> bool:
    """Whether the term at `text[start:end]` counts under the test called `when`.

    `axis` is the name of the term's axis, and `field` the key that `text` stands under.
    """
    return when == "always" or _TESTS[when](axis, text, start, end, field)


def _common(axis: str, text: str, start: int, end: int, field: str) -> bool:
    """Anywhere but inside a proper name: "Dr. Wei He", "Isle of Man", "Christian Dior"."""
    if not text[start].isupper():
        return True
    found = text[start:end]
    if found in ("He", "She", "Him", "His", "Her"):
        return _is_capitalised_pronoun(text, start, end, field)
    if found.isupper():
        return found not in ("HE", "HIS", "HER") or not _is_acronym(text, start, end)
    if _is_given_as_a_name(text, start, end, field):
        return False
    if found != "Christian" and not text[end + 1 : end + 2].isupper():
        return True
    following = word_after(text, end)
    if following[:1].isupper() and not following.isupper() and text[end] == " ":
        is_name = is_content_word(following) and not is_person(following)
        return not is_name or describes_person(axis, text, start, end, field)
    return found != "Christian" or _is_believer(axis, text, start, end, field)


def _is_believer(axis: str, text: str, start: int, end: int, field: str) -> bool:
    """A believer needs an article, a noun or a verb such as "is". Otherwise "Christian" is someone's name."""
    preceding = [word.lower() for word in before(text, start)]
    following, second = after(text, end)[:2]
    if is_noun(text, start, end) or preceding[0] in _BEING:
        return True
    if following in _SINGULAR_VERBS or looks_like_verb(following, second) or text.startswith("'s", end):
        return preceding[0] in _DETERMINERS
    reach = 3 if preceding[0] == "," or not preceding[0].strip() else 1
    if not _GREETINGS.isdisjoint(preceding[:reach]):
        return False
    if is_content_word(following) or describes_person(axis, text, start, end, field):
        return True
    return not preceding[0].isalpha() or (
        preceding[0] in ("or", "and", "as", "raised", "to") and preceding[1] != "spoke"
    )


def _is_given_as_a_name(text: str, start: int, end: int, field: str) -> bool:
    """Whether the term is a name, as in "Mr Islam" or under a key such as `first_name`."""
    if capitalised_before(text, start).rstrip(".").lower() in _HONORIFICS:
        return True
    label = label_words(text, start, end, field) or [""]
    return label[-1] in ("name", "surname")


def _is_acronym(text: str, start: int, end: int) -> bool:
    """Whether a pronoun in capitals is an acronym, as in "the HIS database"."""
    previous = word_before(text, start)
    following = word_after(text, end)
    return (not previous.isupper() and previous.lower() in _DETERMINERS) or following == "("


def _predicate(axis: str, text: str, start: int, end: int, field: str) -> bool:
    """Only after words such as "He is an". Elsewhere an actor or a landlord may be of any gender."""
    return _ROLE_OF_SUBJECT.search(text, max(0, start - 40), start) is not None


def _relative(axis: str, text: str, start: int, end: int, field: str) -> bool:
    """The person, as in "a mother of two", and not a relative of theirs, as in "her mother"."""
    if _OWNER.search(text, max(0, start - 24), start) or _RELATIVES_FIELD.match(text, end):
        return False
    # A note leaves out the possessive: "Mother had cancer", "her father and paternal uncle".
    is_introduced = _INTRODUCED.search(text, max(0, start - 48), start) or _OF_SO_MANY.match(text, end)
    return bool(is_introduced) and _common(axis, text, start, end, field)


def _is_capitalised_pronoun(text: str, start: int, end: int, field: str) -> bool:
    if text[start:end] == "He" and (len(text) == 2 or _GIVEN_NAME_AFTER.match(text, end)):
        return len(text) == 2 and "name" not in field.lower()  # "He Jiankui"
    word = capitalised_before(text, start).lower()
    if not word or word.endswith(".") or word in _TITLES:
        return word.rstrip(".") not in _TITLES
    # A surname follows a given name. In a heading, such as "Why He Left", more capitals follow.
    return word in _OPENING_WORDS or (text[end : end + 1] == " " and text[end + 1 : end + 2].isupper())


def _origin(axis: str, text: str, start: int, end: int, field: str) -> bool:
    """A country that someone comes from, not one that goods are shipped to."""
    label = label_words(text, start, end, field)
    if label and (not _ATTRIBUTE_LABELS.isdisjoint(label) or "birth" in label or label == ["country"]):
        return True
    if word_after(text, end).istitle() and text[end] == " ":
        return False
    preceding = before(text, start)
    preposition = preceding[0].lower()
    word = preceding[1].lower()
    if preposition == "from":
        arrived = word in ("originally", "come", "comes", "came", "hails", "moved", "immigrated", "emigrated")
        subject = preceding[2] if word in ("is", "am", "are", "was") else preceding[1]
        if preceding[2] == "of" and word in _NUMBERS:
            subject = preceding[3]  # "a mother of two from Mexico"
        personal = subject.lower() in ("he", "she", "i", "i'm", "we", "who") or subject.istitle()
        return arrived or personal or is_person(subject)
    if preposition == "in":
        return word in ("born", "raised", "up")
    return preposition == "of" and word in ("citizen", "citizens", "national", "native")


def _label(axis: str, text: str, start: int, end: int, field: str) -> bool:
    """Only as the value of a field, as in "Sex: F", or after an age, as in "58 yo F"."""
    is_beside_an_age = any(is_age_and_sex(text, max(0, start - back)) for back in (0, 3, 4))
    if is_beside_an_age or _BEFORE_A_SEX.search(text, max(0, start - 32), start):
        return text[start].isupper() and text[end : end + 2] not in ("/F", "/M")
    label = label_words(text, start, end, field) or []
    return (axis in label or not _ATTRIBUTE_LABELS.isdisjoint(label)) and text[end : end + 1] != "/"


def _title(axis: str, text: str, start: int, end: int, field: str) -> bool:
    """A title, as in "Miss Okafor" and "Ms. Lee", but not "miss the bus", "20 ms" or "MS Excel"."""
    found = text[start:end]
    following = after(text, end)
    if len(text) <= len(found) + 1:
        return not found.isupper() and found[0].isupper()
    name = following[1] if following[0] in (".", ")") else following[0]
    if found.isupper():
        return name.isupper() and (following[0] == "." or found == "MRS") and is_content_word(name)
    return found[0].isupper() and (name[:1].isupper() or (found != "Miss" and name in ("and", "or", "/")))


def is_age_and_sex(text: str, start: int) -> bool:
    """Whether "45F" at `start` is a patient's age and sex, and not a temperature, a flat or a sum."""
    if _AGE_AND_SEX.match(text, start):
        return True
    if not (_AGE_AND_SEX_ALONE.match(text, start) or _SEX_BESIDE.match(text, start)):
        return False
    patient = _PATIENT.search(text, max(0, start - 64), start)
    if not patient:
        return False
    name = patient["name"]
    return name is None or (" " in name and not all(map(is_word, name.split())))


def _is_age(axis: str, text: str, start: int, end: int, field: str) -> bool:
    """A number that is a person's age, by its unit, its label or the words before it."""
    if is_age_and_sex(text, start):
        return True
    if text.endswith(", ", 0, start) and is_age_and_sex(text, max(0, start - 3)):
        return True
    if unit := _AGE_AFTER.match(text, end):
        # Only people are "58 y/o", or so many "years of age".
        return "old" not in unit[0].lower() or _is_a_person_so_old(axis, text, start, unit.end(), field)
    if end - start == len(text):
        return "age" in (label_words(text, start, end, field) or ())
    return _is_a_bare_age(text, start, end)


def _is_a_person_so_old(axis: str, text: str, start: int, end: int, field: str) -> bool:
    """Tells "34-year-old Ana Silva" from "bought a 25-year-old Toyota". `end` is after the "old"."""
    following = after(text, end)
    if is_content_word(following[0]) and not looks_like_verb(*following[:2]):
        if following[0].istitle() and not _OWNING.isdisjoint(before(text, start)[:2]):
            return any(word.islower() and is_person(word) for word in following[1:3])
        return names_a_person(following) or following[0].istitle() or following[0] in _PRESENTING
    subject = before(text, start)
    if subject[0] in (",", ":", "(", "-") and subject[1].lower() in _THINGS:
        return False
    if subject[0] in ("is", "was") and (subject[1].lower() == "it" or subject[2].lower() in _DETERMINERS):
        return is_person(subject[1])
    return True


def names_a_person(following: list[str]) -> bool:
    """Whether a noun phrase is about a person, whatever adjectives it opens with."""
    phrase = list(takewhile(lambda word: word == "," or is_content_word(word), following[:8]))
    for word, head in pairwise([*phrase, ""]):
        if is_person(word) and "family" not in word and head.lower() not in _THINGS:
            return True
        if word.lower() in _THINGS and not any(map(is_person, phrase[phrase.index(word) :][:3])):
            return False
    return False


def _is_a_bare_age(text: str, start: int, end: int) -> bool:
    """A number with no unit, as in "aged 34", "she is 34" and "Ana, 34,"."""
    window = max(0, start - 24)
    following = after(text, end)
    if following[0] in ("%", "-", "+", "\u2013") or following[1] in ("older", "over", "under", "above"):
        return False
    if _AGE_BEFORE.search(text, window, start):
        preceding = [word.lower().removesuffix("'s") for word in before(text, start)[:4]]
        is_counted = is_content_word(following[0]) and following[0].islower() and following[0] not in _WHEN
        if is_counted and preceding[0].startswith("turn"):
            return False  # "My crew turns 14 aircraft a shift."
        if "age" in preceding[:3] and preceding[preceding.index("age") + 1] in _NOT_THE_PERSON_NOW:
            return False
        return _LIMITS.isdisjoint(preceding[1:])
    is_in_years = following[0] in ("y", "yr", "yrs", "years")
    if is_in_years and _YEARS_AFTER_BIRTH.search(text, max(0, start - 48), start):
        return True
    if _AGE_PREDICATE.search(text, window, start):
        return following[0] in (",", ".", "and", "") and text[start - 3 : start] != "at "
    aside = _AGE_ASIDE.search(text, window, start)
    if aside is None or following[0] not in (",", ")"):
        return False
    name = aside[0].strip(", (")
    return is_content_word(name) and name.lower() not in _MONTHS


def _is_decade(axis: str, text: str, start: int, end: int, field: str) -> bool:
    """A decade of life, as in "in her late sixties", but not "in the sixties"."""
    return _DECADE_OWNER.search(text, max(0, start - 16), start) is not None


_TESTS: dict[str, Callable[[str, str, int, int, str], bool]] = {
    "common": _common,
    "relative": _relative,
    "predicate": _predicate,
    "person": describes_person,
    "origin": _origin,
    "label": _label,
    "title": _title,
    "age": _is_age,
    "years old": _is_a_person_so_old,
    "decade": _is_decade,
}
