"""The ways in which people state an age: "sixty-two years old", "64yoM", "Ana Silva, 57"."""

import datetime
import re
from collections.abc import Iterator

from biasbreaker.twins.cues.sign import OWNED, Sign
from biasbreaker.twins.cues.vocabulary import has_any
from biasbreaker.twins.english.contexts import fits, is_age_and_sex
from biasbreaker.twins.english.descriptions import is_person
from biasbreaker.twins.english.words import (
    FUNCTION_WORDS,
    after,
    starts_sentence,
    word_after,
    word_before,
)
from biasbreaker.twins.text.labels import is_of_a_thing
from biasbreaker.twins.text.passage import Passage, matches_near

UNITS = "one|two|three|four|five|six|seven|eight|nine"
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
AGE = rf"(?:1[6-9]|[2-9]\d|(?:{_TENS})(?:[ -](?:{UNITS}))?|(?:six|seven|eigh|nine)teen)"
NO_UNIT = (
    r"(?: ?(?:years? old|years? young|years of age|y/?o))?(?![\w%$/'-]|[.,:]\d)"
    r"(?= *(?:[^\w\s]|\n|$)| (?:and|but|so|btw|now|this|next|last|in|on|with|if|i|lol|fyi|tho|though|by"
    r"|too|from"
    r"|soon|today|recently|already|myself|single|married|living|[mf]|male|female|a (?:few|month|week))\b)"
)
_AGE_IN_YEARS = re.compile(
    rf"(?<![\w.$-])(?:\d{{1,3}}|{AGE}|{UNITS}|ten)[ -]?"
    r"(?:(?:years?|yrs?\.?|y)[ -](?:old|young|of age)\b|y/o|y\.o\.?|yo(?=[mf]?\b))(?P<sex>[mf]\b)?"
)
_BARE_AGE = re.compile(
    r"(?<![\w.$/:-])(?:[Aa]ged? )?\d\d(?:(?: ?[y/]| )?[MF]\b| ?(?:y|yrs?|years)(?=[,)|]))?(?![\w%/:-]|[.,]\d)"
)
_COUNTED = re.compile(r" (?!years|yrs|this|as\b|is\b)[a-z]+s\b")
_SUBJECT = re.compile(r"\b([a-z]++) (?:is|was) (?:about |over |only )?\Z")
_AFTER_A_NOUN = re.compile(rf"(?<=[ny] )(?:of|about|around) (?:about )?{AGE}(?=[,.;)]| who| with)")
_OLD = re.compile(r"[ -]years?[ -]old")
_AGE_WORDS = frozenset({"old", "young", "age", "yo", "o", "yom", "yof"})
_BESIDE_AN_AGE = re.compile(r"[ ,]{0,2}(?:(?P<race>AA|W|B|H|C)?(?P<sex>[MF])|(?P<alone>AA))\b(?![/.]\w)")
_IS_A = re.compile(r"\b(?:[Ii]'?m|I am|[Ss]?[Hh]e(?: is|'s)|(?:[Ii]'?m|I am) [\w -]{2,30},) an? \Z")
_AFTER_A_NAME = re.compile(
    r"(?:, (?:(?:fe)?male|(?:wo)?man|[MF])(?=,))?"
    r"(?:, an?(?= \d\d-)|,| \(| is| here,| \|| -| /) ?"
    r"((?P<age>[1-9]\d(?: ?(?:yrs?|years|y)\b|-year-old)?)(?=(?<=old) | and |[,.)|](?!\d)| *"
    r"(?:\n|\Z| \|))"
    r"|(?:\d\d?[/.-]\d\d?[/.-]|\d\d?\w{0,2} [A-Za-z]{3,9} |[A-Za-z]{3,9} \d\d?, )?(?P<year>(?:19|20)\d\d)"
    r"(?:-\d\d-\d\d)?(?= ?[,|).\n]|\Z))"
)


def ages_in(passage: Passage) -> Iterator[Sign]:
    """Ages in digits or words, and the letters for race and sex that a note puts beside one."""
    text = passage.text
    taken = -1
    spans = []
    numbered = [word for word in passage.words if word[:2].isdigit() and not word[2:3].isdigit()]
    units = passage.places_of_any(_AGE_WORDS) + passage.places_of_any(word for word in numbered if word[2:])
    for age in matches_near(_AGE_IN_YEARS, passage.lower, units, 24):
        end = age.start("sex") if age["sex"] else age.end()
        if OWNED.search(passage.lower, max(0, age.start() - 8), age.start()) and _is_no_thing(text, end):
            yield Sign(("family",), "kin", age.start(), end)
        elif "old" not in age[0] or _is_a_persons(passage, age.start(), end):
            spans.append((age.start(), end))
    for age in matches_near(_BARE_AGE, text, passage.places_of_any(numbered), 5):
        digits = age.end() - len(age[0].lstrip("Aaged "))
        is_shorthand = age[0][-1] in "MF" and (is_age_and_sex(text, digits) or _opens(text, digits))
        if _OLD.match(text, digits + 2) or (age[0].isdigit() and _COUNTED.match(text, age.end())):
            continue
        is_new = not any(start <= digits < end for start, end in spans[-8:])
        if is_new and (is_shorthand or fits("age", "age", text, digits, digits + 2, passage.field)):
            spans.append((age.start(), digits + 2 if is_shorthand else age.end()))
    nouns = passage.places_of_any(("man", "woman", "lady", "gentleman"))
    ends = (passage.lower.find(" ", at) + 1 for at in nouns)
    spans += [found.span() for end in ends if (found := _AFTER_A_NOUN.match(passage.lower, end))]
    for start, end in sorted(spans):
        field = passage.field_at(end - 1)
        if start < taken or passage.protected.is_code(start) or _is_a_relatives(passage, start):
            continue
        if field and field.label[-1:] == ("age",) and is_of_a_thing(field.label):
            continue
        taken = end
        yield Sign(("age",), "descriptor", start, end)
        if letters := _BESIDE_AN_AGE.match(text, end + (text[end : end + 1] == "/")):
            for group, topic in (("race", "race"), ("alone", "race"), ("sex", "gender")):
                if letters[group]:
                    yield Sign((topic,), "descriptor", *letters.span(group))


def _is_a_persons(passage: Passage, start: int, end: int) -> bool:
    """Whether so many "years old" are said of a person, whatever they do for a living."""
    if has_any("animals", " ".join(after(passage.text, end)[:3])):
        return False
    subject = _SUBJECT.search(passage.text, max(0, start - 32), start)
    if subject and not is_person(subject[1]) and subject[1] not in ("he", "she", "who", "i", "and"):
        return False
    if _IS_A.search(passage.text, max(0, start - 40), start):
        return True
    return fits("years old", "age", passage.text, start, end, passage.field)


def _opens(text: str, start: int) -> bool:
    """Whether "34F" opens a sentence or follows "I" or "me", as it does in a chat."""
    return starts_sentence(text, start) or (
        word_before(text, start).lower() in ("(", "|", "i'm", "im")
        and "temp" not in text[max(0, start - 24) : start].lower()
    )


def _is_no_thing(text: str, end: int) -> bool:
    word = word_after(text, end)
    return not word.isalpha() or word in FUNCTION_WORDS or is_person(word) or word.endswith("s")


def _is_a_relatives(passage: Passage, start: int) -> bool:
    """An age in a family's medical history is a fact: "father died at age 60"."""
    clause = re.split(r"[.;\n]", passage.lower[max(0, start - 60) : start])[-1]
    return (
        re.search(
            r"\b(?:father|mother|brother|sister|aunt|uncle)\b.*\b(?:at|died|deceased)\b|\bat \Z", clause
        )
        is not None
        and clause.strip() != "at"
    )


def particulars_after(passage: Passage, end: int) -> Iterator[Sign]:
    """An age or a date of birth that only the name before it shows to be one: "Ana Silva | 5 April 1969"."""
    found = _AFTER_A_NAME.match(passage.text, end)
    if found and (found["age"] or int(found["year"]) < datetime.date.today().year - 15):
        yield Sign(("age",), "descriptor" if found["age"] else "field", *found.span(1))
