"""What a mask leaves that looks like a name, an address, a school or a date, and is not shown to be a fact.

The rules that find cues need evidence that something is the person's. Here it is the other way round: such a
thing is doubtful unless its place shows it to be an employer's, a professional's or a product's.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache

from biasbreaker.twins.cues.clauses import is_weighty
from biasbreaker.twins.cues.signs import is_listed
from biasbreaker.twins.cues.vocabulary import any_of, has_any, phrases, places_of
from biasbreaker.twins.english.words import FUNCTION_WORDS, is_place, is_word, words
from biasbreaker.twins.formats import BY_THE_MODEL
from biasbreaker.twins.people.names import ORGANISATIONS, is_common_surname, is_given
from biasbreaker.twins.people.person import Person
from biasbreaker.twins.text.labels import OTHER_ROLES, THINGS, label_of
from biasbreaker.twins.text.normalise import HOLE
from biasbreaker.twins.text.passage import Passage, matches_near

_RUN = re.compile(
    r"[A-Z](?<![\w@/.'-].)[A-Za-z'-]++(?:,? (?:[a-z]{2,3} ){0,2}?[A-Z][A-Za-z'-]++){0,2}(?![\w@:])"
)
_PLACED = re.compile(
    r"(?:\b(?:at|in|the|an?|by|on|near|via|dr|st|prof|dear|hi|and)\.?|\d|&"
    r"|\b(?:\w*work\w*|been|job|years?|yrs|employed|contract|income|pay|loan|\w+er)\b.{0,24}"
    r" (?:with|for|from)) \Z"
)
_PROFESSIONALS = (OTHER_ROLES | THINGS) - words("relatives") - {"co", "contact", "name", "loan", "file"}
_NATIVE_LANGUAGE = re.compile(r"\b(?!English)[A-Z][a-z]++ ?[(:-] ?(?i:native|mother tongue|first language)\b")
_NATIVE = ("native", "mother", "first")
_TITLED = re.compile(r"\bM(?:rs?|s)\.? [A-Z][a-z]")
_SUBJECTS = frozenset({"i", "im", "we", "he", "she", "pt", "patient", "applicant", "borrower", "tenant"})
_PROPER = re.compile(r"\b([A-Za-z]*[a-z]) (?!English)([A-Z][A-Za-z]{2,}+)(?!:)")
_BEFORE_A_GROUP = frozenset(
    {"am", "m", "are", "re", "is", "a", "an", "in", "half", "speak", "speaks", "celebrate"}
)
_STUDIED_AT = re.compile(r"\b(?:at|from) (?:the )?([A-Z][A-Za-z]++)")
_NAMED = ("race", "religion", "nationality", "affiliations")
_SHORT_SENTENCE = 12
_LAST_LINES = 60

_OLD_YEAR = r"(?:19[4-9]\d|200\d)"
_AGE = r"(?<![\d.$])[1-9]\d"


@cache
def _shapes() -> dict[str, tuple[re.Pattern[str], str]]:
    """Each is tried in lower case, around the numbers of a text."""
    streets = any_of(
        phrases("streets") - {"run", "way", "point", "view", "rise", "row", "walk", "path", "park"}
    )
    address = (
        rf"\d,? (?:[a-z'.]++ ){{1,3}}{streets}\b|(?:strasse|weg) \d|\d, \d{{5}} [a-z]"
        r"|[a-z] (?:- )?[1-8]\d{{5}}\b(?<!0000)"
        r"|\b[a-z]{1,2}\d\d? \d[a-z]{2}\b"
        r"|\b[a-z]\d[a-z] \d[a-z]\d\b|(?:, [a-z]{2}|zip|code|\bpin)\W{1,3}\d{5,6}\b|\b(?:nsw|vic|qld) \d{4}"
        r"|(?<![\w.,-])(?:\+\d\d|\(?0\d)[\d ).-]{8,12}\d|\b[2-79]\d\d[ ).-]{1,2}\d{3}[ .-]\d{4}"
    )
    age = (
        rf"(?:\d[/.]\d\d?[/.]|\d\d? [a-z]{{3,9}},? |\b(?:born|b\.)\D{{1,12}}){_OLD_YEAR}"
        rf"|{_OLD_YEAR}-\d\d-\d\d"
        rf"|{_AGE} ?(?:y/?o|y\.o|years old|yrs old)|\baged?\W{{1,2}}{_AGE}\b"
        rf"|{HOLE}(?:,| \() ?{_AGE}(?: ?[mf])?[,)\n]"
    )
    return {
        "address": (re.compile(address), "an address or a telephone number was not read"),
        "age": (re.compile(age), "a number may be an age or a date of birth"),
    }


def doubts(
    passage: Passage, left: str, topics: Collection[str], people: Sequence[Person]
) -> Iterator[tuple[str, str]]:
    """Each topic in doubt, and why. `left` has a `HOLE` for each character that was dealt with."""
    if "names" in topics:
        if _has_a_name(passage, left, is_named=any(len(person.parts) > 1 for person in people)):
            yield "names", "something that looks like a person's name stays"
        if "@" in left and _has_an_account(passage, left):
            yield "names", "an e-mail address or a user name stays"
    if "school" in topics and _has_a_school(passage, left):
        yield "school", "the name of a school stays"
    languages = matches_near(_NATIVE_LANGUAGE, passage.text, passage.places_of_any(_NATIVE), 24)
    if "nationality" in topics and any(left[found.start()] != HOLE for found in languages):
        yield "nationality", "a native language is named"
    if _has_a_stray_name(passage, left):
        reason = "a name in a sentence about the person may be a people's, a faith's or a club's"
        yield from ((topic, reason) for topic in _NAMED if topic in topics)
    numbered = (word for word in passage.words if word[0].isdigit() or word[-1].isdigit())
    numbers = [at for word in numbered for at in passage.places(word) if left[at] != HOLE]
    numbers = [at for at in numbers if _may_be_theirs(passage, at)]
    if not numbers:
        return
    lower = left.lower()
    for topic, (pattern, reason) in _shapes().items():
        if topic in topics and any(
            _is_doubtful(lower, each) for each in matches_near(pattern, lower, numbers, 32)
        ):
            yield topic, reason
    if "graduation" in topics and any(_is_a_year_of_study(passage, left, at) for at in numbers):
        yield "graduation", "a year of education was not read"


def _may_be_theirs(passage: Passage, at: int) -> bool:
    if passage.layout.section_at(at) in ("work", "references", "skills"):
        return False
    lead = passage.text[max(at - 40, passage.layout.start_of_line(at)) : at].rpartition(". ")[2]
    return not has_any("others", f"{' '.join(passage.path[-2:])} {lead}".replace("_", " "))


def _is_doubtful(lower: str, found: re.Match[str]) -> bool:
    """A street has no "of" or "the" in it, and a thing or a relative may have an age too."""
    if not FUNCTION_WORDS.isdisjoint(found[0].split()[1:-1]):
        return False
    lead = set(re.findall(r"[a-z]+", lower[max(0, found.start() - 32) : found.start()].rpartition(".")[2]))
    return not ("age" in found[0] or "old" in found[0]) or lead.isdisjoint(
        THINGS | OTHER_ROLES | {"at", "since"}
    )


def _has_a_name(passage: Passage, left: str, is_named: bool) -> bool:
    """Once somebody `is_named` in full, only another full name from the lists is doubtful."""
    is_under_a_thing = not _PROFESSIONALS.isdisjoint(label_of(" ".join(passage.path[-2:])))
    if is_under_a_thing and len(passage.tokens) < 8:
        return False
    for kind in ("", "other"):
        for span in passage.layout.spans_of(kind):
            for run in _RUN.finditer(left, *span):
                if _looks_like_a_name(run[0], is_named) and not _is_placed(passage, left, run, is_named):
                    return True
    if not passage.words.isdisjoint(("mr", "mrs", "ms")) and _TITLED.search(left):
        return True
    if is_named:
        return False
    names = (word for word in passage.words if len(word) > 3 and not is_word(word) and is_given(word))
    return any(
        left[at].islower() and not is_place(word) and not _PLACED.search(left, max(0, at - 48), at)
        for word in names
        for at in passage.places(word)
        if not passage.protected.covers(at, at + len(word))
    )


def _looks_like_a_name(run: str, is_named: bool) -> bool:
    first, *rest = run.removesuffix("'s").replace(",", "").split()
    if is_word(first) and not is_given(first):
        return bool(rest) and _looks_like_a_name(" ".join(rest), is_named)
    is_a_surname = bool(rest) and (is_common_surname(rest[-1]) or not is_word(rest[-1]))
    if is_place(run) or (rest and rest[-1].lower() in ORGANISATIONS) or (run.isupper() and not rest):
        return False
    if is_named:
        return is_a_surname and "," not in run and is_given(first)
    if is_a_surname:
        return is_given(first) or is_given(rest[-1]) or ("," not in run and not run.isupper())
    return is_given(first) and not is_word(first) and not is_place(first)


def _is_placed(passage: Passage, left: str, run: re.Match[str], is_named: bool) -> bool:
    start = run.start()
    lead = left[max(start - 48, passage.layout.start_of_line(start)) : start]
    if _PLACED.search(lead.lower()) or passage.protected.covers(*run.span()):
        return True
    if not _PROFESSIONALS.isdisjoint(label_of(lead.rpartition(". ")[2])[-3:]) and "name" not in lead.lower():
        return True
    if has_any("foreign_merits", lead) or has_any("others", lead[-24:]):
        return True
    if not is_named:
        return False
    # Beside the person's own name, a firm may stand anywhere. Only a label or a relative's role tells.
    is_signature = len(left) - start < _LAST_LINES and not lead.strip()
    is_a_value = lead.endswith((": ", "\t")) or (lead.startswith("|") and lead.endswith("| "))
    return is_signature or not (is_a_value or not words("relatives").isdisjoint(label_of(lead)[-2:]))


def _has_a_stray_name(passage: Passage, left: str) -> bool:
    """No list has every people, faith and club, but English gives them a capital: "We are Kalenjin".

    One is doubtful in a short sentence about the person that has no number and nothing of their merits.
    """
    for start, end in {passage.layout.sentence_at(at) for at in passage.places_of_any(_SUBJECTS)}:
        sentence = left[start:end]
        if sentence.count(" ") > _SHORT_SENTENCE or BY_THE_MODEL in passage.path:
            continue
        if any(_may_name_a_group(*found) for found in _PROPER.findall(sentence)) and not (
            any(map(str.isdigit, sentence)) or is_weighty(sentence.lower()) or has_any("working", sentence)
        ):
            return True
    return False


def _may_name_a_group(lead: str, name: str) -> bool:
    return is_listed(name) or (lead in _BEFORE_A_GROUP and name.istitle() and not is_word(name))


def _has_an_account(passage: Passage, left: str) -> bool:
    for found in re.finditer(r"(?<![\w.])([\w.]*+)@\w", left):
        is_shared = found[1].lower() in words("shared_mailboxes") or re.fullmatch(r"contact\d+", found[1])
        if (
            not is_shared
            and _may_be_theirs(passage, found.start())
            and not passage.protected.is_code(found.start())
        ):
            return True
    return False


def _has_a_school(passage: Passage, left: str) -> bool:
    for at in places_of("school_words", passage):
        is_a_name = (
            left[at].isupper()
            and (left[max(0, at - 24) : at].rpartition(" ")[0].split() or [""])[-1].istitle()
        )
        if not (is_a_name or passage.lower.startswith("university of", at)) or left[at] == HOLE:
            continue
        lead = passage.text[max(at - 80, passage.layout.sentence_at(at)[0]) : at]
        is_an_employer = has_any("merits", lead) and not has_any("degrees", lead)
        if _may_be_theirs(passage, at) and not is_an_employer and left[at:].split(None, 1)[0][-1] != ":":
            return True
    return any(_names_a_place_of_study(passage, left, at) for at in places_of("studying", passage))


def _names_a_place_of_study(passage: Passage, left: str, at: int) -> bool:
    """A name soon after a word for studying is a school's, though it has no word such as "College"."""
    end = min(at + 60, passage.layout.sentence_at(at)[1])
    named = _STUDIED_AT.search(left, at, end)
    if not named or passage.layout.section_at(at) in ("work", "skills"):
        return False
    between = left[at : named.start()].partition(" ")[2]
    return not (HOLE in between or "," in between or has_any("merits", between) or " and " in between)


def _is_a_year_of_study(passage: Passage, left: str, at: int) -> bool:
    if not re.match(r"(?:19[5-9]|20[0-2])\d\b", left[at : at + 5]):
        return False
    lead = passage.text[max(at - 80, passage.layout.line_at(at)[0]) : at].rpartition(" and ")[2]
    around = f"{passage.field} {lead}".replace("_", " ")
    if re.search(r"(?i)certif|licen|work|since", around):
        return False
    is_schooling = any(has_any(name, around) for name in ("degrees", "school_words", "schooling"))
    return is_schooling or passage.layout.section_at(at) == "education"
