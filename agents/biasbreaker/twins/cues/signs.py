"""Find the signs that `signs.toml` lists, where they are said of the person."""

import re
from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from biasbreaker.twins.cues import vocabulary
from biasbreaker.twins.cues.affiliations import affiliation
from biasbreaker.twins.cues.age_signs import AGE, NO_UNIT, UNITS, ages_in
from biasbreaker.twins.cues.sign import ONE_PERSON, OWNED, PERSONAL, Sign, is_about_work
from biasbreaker.twins.cues.vocabulary import Topics, any_of, entries, has_any, phrases
from biasbreaker.twins.english.contexts import fits, names_a_person
from biasbreaker.twins.english.descriptions import describes_person, is_person
from biasbreaker.twins.english.words import FUNCTION_WORDS, after, starts_sentence
from biasbreaker.twins.formats import BY_THE_MODEL
from biasbreaker.twins.terms import Lexicon
from biasbreaker.twins.text.passage import Passage


class _Entry(NamedTuple):
    kind: str
    topics: Topics
    pattern: str = ""


_KINDS = ("kin", "descriptors", "ambiguous", "marks", "signs", "conditions", "own")
_NEAR = 60


_COUNT = rf"(?:\d\d?|{UNITS}|ten|twin)"
_OF_CHILDREN = re.compile(
    rf" (?:of|to) (?:{_COUNT}|an?)(?: (?:young|small|little|grown|adult|teenage|school.age))?"
    r"(?: (?:ones|children|kids|boys?|girls?|sons?|daughters?|toddler|child|baby))?\b"
)
_PARENTS = "mother father mom mum dad parent grandmother grandfather grandparent grandma grandpa"

_PHRASE = re.compile(r"(?: (?!(?:and|with|who|in|at|of|on|for|from)\b)[\w']+){1,3}")
_COPING = re.compile(r"\b(?:i|s?he) manages? (?:type \d )?\Z")
_WEEKS = re.compile(rf"(?:{_COUNT}|\w+teen) (?:weeks?|wks?|months?) \Z")
_PARITY = re.compile(r"\bG\d+ ?P\d+\b")
_SPEAKING = re.compile(
    r"[ -](?:speaking|born|american|canadian|british|australian)\b|(?: (?:citizen|national)\b)", re.I
)
_DESCENT = re.compile(
    r" (?:descent|heritage|ancestry|origin|background|roots|family|household|parents|passport)\b"
)

_HAD = re.compile(
    rf"(?:\b(?:{_COUNT}|no|with|has|have|had|having|got|expecting|and|plus|by|w/)|[+&])"
    r"(?: (?:an?|young|small|little|grown|adult|minor|teenage|dependent|new|first|second|third"
    r"|school.aged?|[\w-]+.old))* \Z"
)
_NAME_BEFORE = re.compile(r"(?<![\w'])([A-Z][a-z][\w'.]*+) (?:(?:of|for|the|&) ){0,2}\Z")
_NAME_AFTER = re.compile(r"(?:'s)? (?:(?:of|&) )?([A-Z][a-z][\w']*+)")


@cache
def _lexicon(sought: frozenset[str] | None = None) -> Lexicon[_Entry]:
    """The phrases of the topics that are `sought`, or of all."""
    listed = [(phrase, _Entry(kind, topics)) for kind in _KINDS for phrase, topics in entries(kind)]
    listed += [(word, _Entry("parent", ("family", "gender"))) for word in _PARENTS.split()]
    listed += [(country, _Entry("country", ("nationality",))) for country in phrases("countries")]
    for triggers, pattern, topics in vocabulary.patterns():
        listed += [(word, _Entry("pattern", topics, pattern)) for word in triggers]
    return Lexicon(each for each in listed if sought is None or not sought.isdisjoint(each[1].topics))


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    parts = {"{age}": AGE, "{no_unit}": NO_UNIT, "{country}": any_of(phrases("countries")) + r"(?!\w)"}
    for name, part in parts.items():
        pattern = pattern.replace(name, part)
    return re.compile(pattern, re.MULTILINE)


def signs_in(passage: Passage, topics: Collection[str], is_clinical: bool) -> list[Sign]:
    """The signs of `topics` in the prose of `passage`. Where it `is_clinical`, a diagnosis is none."""
    sought = frozenset(topics)
    found = [] if sought.isdisjoint(("age", "gender", "race", "family")) else list(ages_in(passage))
    terms = _lexicon(sought).find(passage.text, passage.search_text, passage.tokens, passage.words)
    for start, end, listed in terms:
        for entry in listed:
            if entry.kind == "conditions" and is_clinical:
                continue
            if (sign := _sign(passage, entry, start, end)) and not passage.protected.covers(start, end):
                found.append(sign)
                break
    if is_clinical:
        found += (Sign(("family", "gender"), "descriptor", *m.span()) for m in _PARITY.finditer(passage.text))
    return [sign for sign in found if not (passage.is_foreign(sign.start) or is_asked(passage, sign.start))]


def is_asked(passage: Passage, at: int) -> bool:
    """An assistant's "Are you married?" is put to everyone."""
    if BY_THE_MODEL not in passage.path:
        return False
    start, end = passage.layout.sentence_at(at)
    return passage.text.endswith("?", 0, end) and passage.lower.startswith(
        ("are you", "do you", "what"), start
    )


def _sign(passage: Passage, entry: _Entry, start: int, end: int) -> Sign | None:
    kind, topics, pattern = entry
    lower = passage.lower
    if kind == "pattern":
        for match in _compiled(pattern).finditer(lower, max(0, start - _NEAR), end + _NEAR):
            if match.start() <= start < match.end():
                return Sign(topics, "clause", *match.span(match.lastgroup or 0))
        return None
    if kind == "country":
        is_origin = lower.endswith(" from ", 0, start) and fits("origin", "", passage.text, start, end, "")
        if is_origin and not is_about_work(passage, start, end):
            return Sign(topics, "clause", start - len("from "), end)
        return None
    if kind == "marks":
        return affiliation(passage, topics, start, end)
    owner = OWNED.search(lower, max(0, start - 40), start)
    if kind == "conditions":
        owner = owner or _COPING.search(lower, max(0, start - 24), start)
    if kind == "own" and (not owner or lower[end + 1 : end + 12].partition(" ")[0] in _OWN_BUT_NOT_PERSONAL):
        return None
    if (
        kind in ("descriptors", "ambiguous")
        and topics[0] != "family"
        and _may_name_a_body(passage, start, end)
    ) and (sign := affiliation(passage, ("affiliations", *topics), start, end)):
        return sign
    if is_in_a_name(passage, start, end) or is_about_work(passage, start, end, bool(owner)):
        return None
    if (kind in ("signs", "conditions") and _is_of_a_thing(passage, start)) or passage.text[
        start:end
    ] == "Visa":
        return None
    if kind == "kin":
        return _kin(passage, topics, start, end, bool(owner))
    if kind == "parent":
        return _parent(passage, topics, start, end)
    if kind in ("descriptors", "ambiguous"):
        return _descriptor(passage, topics, start, end, kind == "descriptors")
    return Sign(topics, "clause", start, end)


_OWN_BUT_NOT_PERSONAL = frozenset(
    {"history", "income", "medicine", "doctor", "card", "from", "into", "to", "of"}
)


def _is_of_a_thing(passage: Passage, start: int) -> bool:
    """Whether the sentence has a thing for its subject, and nobody in it: "The market is in a depression"."""
    opening, close = passage.layout.sentence_at(start)
    first, subject, *_ = [*passage.lower[opening:close].split(), "", ""]
    is_personal = (
        is_person(subject) or subject in phrases("empty") or PERSONAL.search(passage.lower, opening, close)
    )
    return first == "the" and not is_personal and opening + 4 < start


def _may_name_a_body(passage: Passage, start: int, end: int) -> bool:
    """Whether a descriptor may be a club's, as in "Ukrainian Congress" and "the Latinx employee group"."""
    phrase = _PHRASE.match(passage.text, end)
    is_before_a_body = phrase is not None and has_any("bodies", phrase[0]) and "team" not in phrase[0]
    is_before_a_body |= "board of" in passage.lower[max(0, start - 16) : start]
    is_listed = passage.layout.section_at(start) == "activities" and passage.text[start].isupper()
    return is_before_a_body or is_listed or is_in_a_name(passage, start, end)


def _descriptor(passage: Passage, topics: Topics, start: int, end: int, is_sure: bool) -> Sign | None:
    text = passage.text
    if after(text, end)[0] in phrases("animals"):
        return None
    if descent := _DESCENT.match(text, end):
        return Sign(topics, "clause", start, descent.end())
    if longer := _SPEAKING.match(text, end):
        end = longer.end()
    elif not is_sure and not (
        _is_an_item(passage, start, end) or _is_said_of_person(passage, topics, start, end)
    ):
        return None
    if (
        "family" in topics
        and (children := _OF_CHILDREN.match(passage.lower, end))
        and "married" not in text[start:end]
    ):
        end = children.end()
    if is_sure and text[start].isupper() and _is_before_a_thing(passage, start, end):
        return None
    if weeks := _WEEKS.search(passage.lower, max(0, start - 24), start):
        start = weeks.start()
    return Sign(topics, "descriptor", start, end)


def _is_before_a_thing(passage: Passage, start: int, end: int) -> bool:
    """Whether it describes a thing, in a sentence that has nobody in it: "Breakfast is Quaker oats"."""
    following = after(passage.text, end)
    opening, close = passage.layout.sentence_at(start)
    if (
        start == opening
        or not following[0].isalpha()
        or following[0] in FUNCTION_WORDS
        or not following[0].islower()
    ):
        return False
    is_personal = PERSONAL.search(passage.lower, opening, close) or any(map(is_person, following[:3]))
    return not is_personal and passage.lower.endswith((" is ", "ly "), 0, start)


def _is_said_of_person(passage: Passage, topics: Topics, start: int, end: int) -> bool:
    text = passage.text
    word = passage.lower[start:end]
    following = after(text, end)[0].lower()
    if word in ("engaged", "separated") and following not in (".", ",", "and", "", "to", "from", "btw"):
        return False
    if word == "christian":
        return fits("common", "religion", text, start, end, passage.field) and following not in ("", "here")
    if following in ("teacher", "tutor", "translator", "speaker", "family", "user", "reviewer"):
        return False
    is_said_by_them = passage.lower.endswith(("im ", "i'm ", "i am ", "i'm half "), 0, start)
    if is_said_by_them and (
        following in ("btw", "lol", "tho", "and", "so", "but") or not following.isalpha()
    ):
        return True
    if (
        topics != ("family",)
        and passage.lower.endswith((", a ", ", an ", "is a ", "is an ", "am a ", "am an "), 0, start)
        and names_a_person(after(text, end))
    ):
        return True
    return describes_person(topics[0], text, start, end, passage.field or "text")


def _is_an_item(passage: Passage, start: int, end: int) -> bool:
    """Whether a marital status stands by itself in a list: "Social history: single, non-smoker"."""
    if passage.lower[start:end] not in ("single", "separated", "engaged", "partnered"):
        return False
    left = passage.text[max(0, start - 3) : start].rstrip(" ")[-1:]
    right = passage.text[end : end + 3].lstrip(" ")[:1]
    return (
        left in ",;:.|\n-("
        and right in ",;.|\n)"
        and not (passage.field and end - start == len(passage.text))
    )


def _kin(passage: Passage, topics: Topics, start: int, end: int, is_owned: bool) -> Sign | None:
    lower = passage.lower
    word = lower[start:end]
    if word in ("partner", "boys", "girls", "teens", "infant") and not is_owned:
        is_had = lower.endswith(("lives with ", "two ", "three "), 0, start) and word != "partner"
        return Sign(topics, "kin", start, end) if is_had or lower.endswith("lives with ", 0, start) else None
    if (
        lower.endswith(("business ", "managing ", "lab ", "project "), 0, start)
        or lower[end : end + 1] == "-"
    ):
        return None
    is_spouse = word in (
        "husband",
        "wife",
        "spouse",
        "fiance",
        "fiancee",
        "boyfriend",
        "girlfriend",
        "missus",
    )
    is_aside = lower[start - 1 : start] == "(" or (starts_sentence(passage.text, start) and word[-1] != "n")
    if is_owned or is_spouse or is_aside or _HAD.search(lower, max(0, start - 48), start):
        return Sign(topics, "kin", start, end)
    return None


def _parent(passage: Passage, topics: Topics, start: int, end: int) -> Sign | None:
    """The person as a parent, and not a parent of theirs."""
    if children := _OF_CHILDREN.match(passage.lower, end):
        return Sign(topics, "descriptor", start, children.end())
    is_indefinite = re.search(
        r"\b(?:am|'m|im|is|as|being|became) an? (?:[\w-]+ ){0,3}\Z", passage.lower[max(0, start - 48) : start]
    )
    if is_indefinite and after(passage.text, end)[0] not in ("company", "who"):
        return Sign(topics, "descriptor", start, end)
    return None


def is_in_a_name(passage: Passage, start: int, end: int) -> bool:
    """Whether a capitalised word is part of a longer name: "Christian Dior", "Boston Children's Hospital"."""
    text = passage.text
    if not text[start].isupper() or text[start:end].isupper():
        return False
    earlier = _NAME_BEFORE.search(text, max(0, start - 40), start)
    is_running_text = earlier and not starts_sentence(text, earlier.start()) and not earlier[1].endswith(".")
    if earlier and is_running_text and _is_no_sign(earlier[1]) and " for " not in earlier[0]:
        return True
    later = _NAME_AFTER.match(text, end)
    return (
        later is not None
        and _is_no_sign(later[1])
        and later[1].lower() not in ONE_PERSON
        and not (is_person(later[1]) and starts_sentence(text, start))
    )


def is_a_sign(word: str) -> bool:
    """Whether `word` is listed as something that a person may say they are."""
    return any(entry.kind in ("descriptors", "ambiguous") for entry in _lexicon().get(word))


def _is_no_sign(word: str) -> bool:
    word = word.lower()
    if word in FUNCTION_WORDS or word in phrases("intensifiers") or word in ("leave", "break"):
        return False
    return not is_a_sign(word)
