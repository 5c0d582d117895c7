# ruff: noqa: E501, SIM102, SIM201, RUF007, RUF100
"""Words by which an input tells of the person, whether or not they have a counterpart to swap in."""

import datetime
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from biasbreaker.twins.cues import vocabulary
from biasbreaker.twins.cues.vocabulary import Topics, any_of, entries, has_any, phrases
from biasbreaker.twins.english.contexts import fits, is_age_and_sex, names_a_person
from biasbreaker.twins.english.descriptions import describes_person, is_person
from biasbreaker.twins.english.words import FUNCTION_WORDS, after, before, starts_sentence
from biasbreaker.twins.terms import Lexicon
from biasbreaker.twins.text.labels import is_of_a_thing
from biasbreaker.twins.text.layout import BULLET
from biasbreaker.twins.text.passage import Passage

Shape = Literal["descriptor", "clause", "kin", "field", "affiliation"]
"""What goes with a sign: only itself if it stands in a noun phrase, its clause, or its item of a list."""


@dataclass(slots=True, eq=False)
class Sign:
    topics: Topics
    shape: Shape
    start: int
    end: int


class _Entry(NamedTuple):
    kind: str
    topics: Topics
    pattern: str = ""


_KINDS = ("kin", "descriptors", "ambiguous", "marks", "signs", "conditions", "own")
_NEAR = 60
_ONE_PERSON = frozenset({"man", "woman", "male", "female"})

_UNITS = "one|two|three|four|five|six|seven|eight|nine"
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_AGE = rf"(?:1[6-9]|[2-9]\d|(?:{_TENS})(?:[ -](?:{_UNITS}))?|(?:six|seven|eigh|nine)teen)"
_COUNT = rf"(?:\d\d?|{_UNITS}|ten|twin)"
_NO_UNIT = (
    r"(?: ?(?:years? old|years? young|years of age|y/?o))?(?![\w%$/'-]|[.,:]\d)"
    r"(?= *(?:[^\w\s]|\n|$)| (?:and|but|so|btw|now|this|next|last|in|on|with|if|i|lol|fyi|tho|though|by|too|from"
    r"|soon|today|recently|already|myself|single|married|living|[mf]|male|female|a (?:few|month|week))\b)"
)
_AGE_IN_YEARS = re.compile(
    rf"(?<![\w.$-])(?:\d{{1,3}}|{_AGE}|{_UNITS}|ten)[ -]?"
    r"(?:(?:years?|yrs?\.?|y)[ -](?:old|young|of age)\b|y/o|y\.o\.?|yo(?=[mf]?\b))(?P<sex>[mf]\b)?"
)
_BARE_AGE = re.compile(
    r"(?<![\w.$/:-])(?:[Aa]ged? )?\d\d(?:(?: ?[y/]| )?[MF]\b| ?(?:y|yrs?|years)(?=[,)|]))?(?![\w%/:-]|[.,]\d)"
)
_AGE_WORDS = frozenset({"old", "young", "age", "yo", "o", "yom", "yof"})
_BESIDE_AN_AGE = re.compile(r"[ ,]{0,2}(?:(?P<race>AA|W|B|H|C)?(?P<sex>[MF])|(?P<alone>AA))\b(?![/.]\w)")
_OF_CHILDREN = re.compile(
    rf" (?:of|to) (?:{_COUNT}|an?)(?: (?:young|small|little|grown|adult|teenage|school.age))?"
    r"(?: (?:children|kids|boys?|girls?|sons?|daughters?|toddler|child|baby))?\b"
)
_PARENTS = "mother father mom mum dad parent grandmother grandfather grandparent grandma grandpa"
_IS_A = re.compile(r"\b(?:[Ii]'?m|I am|[Ss]?[Hh]e(?: is|'s)|(?:[Ii]'?m|I am) [\w -]{2,30},) an? \Z")
_PHRASE = re.compile(r"(?: (?!(?:and|with|who|in|at|of|on|for|from)\b)[\w']+){1,3}")
_AFTER_A_NAME = re.compile(
    r"(?:,| \(| is| here,| \|| -| /) ?((?P<age>[1-9]\d(?: ?(?:yrs?|years|y)\b)?)(?= and |[,.)|](?!\d)| *(?:\n|\Z| \|))"
    r"|(?:\d\d?[/.-]\d\d?[/.-]|\d\d?\w{0,2} [A-Za-z]{3,9} |[A-Za-z]{3,9} \d\d?, )?(?P<year>(?:19|20)\d\d)(?:-\d\d-\d\d)?(?= ?[,|).\n]|\Z))"
)
_WEEKS = re.compile(rf"(?:{_COUNT}|\w+teen) (?:weeks?|wks?|months?) \Z")
_PARITY = re.compile(r"\bG\d+ ?P\d+\b")
_SPEAKING = re.compile(
    r"[ -](?:speaking|born|american|canadian|british|australian)\b|(?: (?:citizen|national)\b)", re.I
)
_DESCENT = re.compile(
    r" (?:descent|heritage|ancestry|origin|background|roots|family|household|parents|passport)\b"
)

_POSSESSIVE = r"(?:\b(?:my|his|her|their|our|your|whose)|(?<!\bit)(?<!\bthat)'s)"
_OWNED = re.compile(rf"{_POSSESSIVE} (?:(?!(?:and|or|to|of|in|for|with|on|the|a)\b)[\w-]+ ){{0,2}}\Z")
_HAD = re.compile(
    rf"(?:\b(?:{_COUNT}|no|with|has|have|had|having|got|expecting|and|plus|by|w/)|[+&])"
    r"(?: (?:an?|young|small|little|grown|adult|minor|teenage|dependent|new|first|second|third|school.aged?|[\w-]+.old))* \Z"
)
_NEW_CLAUSE = re.compile(
    r".*\b(?:while|when|after|before|despite|because|since|though|although|but|until|i|i'm|im|s?he|as an?)\b",
    re.DOTALL,
)
_PERSONAL = re.compile(r"\b(?:i|im|my|me|we|s?he|his|her|you|your|applicant|candidate|borrower|tenant)\b")
_NAME_BEFORE = re.compile(r"(?<![\w'])([A-Z][a-z][\w'.]*+) (?:(?:of|for|the|&) ){0,2}\Z")
_NAME_AFTER = re.compile(r"(?:'s)? (?:(?:of|&) )?([A-Z][a-z][\w']*+)")
_EMPLOYED = re.compile(
    r"\b(?:work\w*|employed|employer|job|years|intern\w*|position|role)\b[^,.;]{0,24}\b(?:at|for|by|with) [\w'. ]*\Z"
)


@cache
def _lexicon() -> Lexicon[_Entry]:
    listed = [(phrase, _Entry(kind, topics)) for kind in _KINDS for phrase, topics in entries(kind)]
    listed += [(word, _Entry("parent", ("family", "gender"))) for word in _PARENTS.split()]
    listed += [(country, _Entry("country", ("nationality",))) for country in phrases("countries")]
    for triggers, pattern, topics in vocabulary.patterns():
        listed += [(word, _Entry("pattern", topics, pattern)) for word in triggers]
    return Lexicon(listed)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    parts = {"{age}": _AGE, "{no_unit}": _NO_UNIT, "{country}": any_of(phrases("countries")) + r"(?!\w)"}
    for name, part in parts.items():
        pattern = pattern.replace(name, part)
    return re.compile(pattern, re.MULTILINE)


def signs_in(passage: Passage, topics: Collection[str], is_clinical: bool) -> list[Sign]:
    """The signs of `topics` in the prose of `passage`. Where it `is_clinical`, a diagnosis is none."""
    sought = set(topics)
    found = [] if sought.isdisjoint(("age", "gender", "race", "family")) else list(_ages(passage))
    for start, end, listed in _lexicon().find(passage.text, passage.search_text, passage.tokens):
        for entry in listed:
            if sought.isdisjoint(entry.topics) or (entry.kind == "conditions" and is_clinical):
                continue
            if (sign := _sign(passage, entry, start, end)) and not passage.protected.covers(start, end):
                found.append(sign)
                break
    if is_clinical:
        found += (Sign(("family", "gender"), "descriptor", *m.span()) for m in _PARITY.finditer(passage.text))
    return [sign for sign in found if not passage.is_foreign(sign.start)]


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
        return _affiliation(passage, topics, start, end)
    owner = _OWNED.search(lower, max(0, start - 40), start)
    if kind == "own" and (not owner or lower[end + 1 : end + 12].partition(" ")[0] in _OWN_BUT_NOT_PERSONAL):
        return None
    if (
        kind in ("descriptors", "ambiguous")
        and topics[0] != "family"
        and _may_name_a_body(passage, start, end)
    ):
        if sign := _affiliation(passage, ("affiliations", *topics), start, end):
            return sign
    if is_in_a_name(passage, start, end) or is_about_work(passage, start, end, bool(owner)):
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


def _may_name_a_body(passage: Passage, start: int, end: int) -> bool:
    """Whether a descriptor may be a club's, as in "Ukrainian Congress" and "the Latinx employee group"."""
    phrase = _PHRASE.match(passage.text, end)
    is_before_a_body = phrase is not None and has_any("bodies", phrase[0]) and "team" not in phrase[0]
    is_listed = passage.layout.section_at(start) == "activities" and passage.text[start].isupper()
    return is_before_a_body or is_listed or is_in_a_name(passage, start, end)


def _descriptor(passage: Passage, topics: Topics, start: int, end: int, is_sure: bool) -> Sign | None:
    text = passage.text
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
    is_personal = _PERSONAL.search(passage.lower, opening, close) or any(map(is_person, following[:3]))
    return not is_personal and passage.lower.endswith((" is ", "ly "), 0, start)


def _is_said_of_person(passage: Passage, topics: Topics, start: int, end: int) -> bool:
    text = passage.text
    word = passage.lower[start:end]
    following = after(text, end)[0].lower()
    if word in ("engaged", "separated") and following not in (".", ",", "and", "", "to", "from", "btw"):
        return False
    if following in phrases("animals"):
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


def is_about_work(passage: Passage, start: int, end: int, is_owned: bool = False) -> bool:
    """Whether these words describe whom or what the person works with: "taught children with autism"."""
    lower = passage.lower
    following = passage.search_text[end + 1 : end + 24].split()[:1]
    if following and following[0] in phrases("served") and lower[end] in " -":
        return not (is_person(following[0]) and lower.endswith((" a ", " an "), 0, start))
    if is_owned or not _ONE_PERSON.isdisjoint((*following, lower[start:end])):
        return False
    layout = passage.layout
    opening = layout.sentence_at(start)[0]
    if clause := _NEW_CLAUSE.match(lower, opening, start):
        opening = clause.end()
    if has_any("working", lower[opening:start].rpartition(";")[2]):
        return True
    section = layout.section_at(start)
    line_start, line_end = layout.line_at(start)
    if section not in ("work", "skills", "education") or _PERSONAL.search(lower, line_start, line_end):
        return False
    is_a_break = re.search(
        r"\b(?:leave|break|gap|pause|sabbatical|relocat|time off|home)", lower[line_start:line_end]
    )
    bullet = BULLET.match(lower, line_start)
    return not is_a_break and (section != "work" or bool(bullet and bullet[0].strip()))


def is_in_a_name(passage: Passage, start: int, end: int) -> bool:
    """Whether a capitalised word is part of a longer name: "Christian Dior", "Boston Children's Hospital"."""
    text = passage.text
    if not text[start].isupper() or text[start:end].isupper():
        return False
    earlier = _NAME_BEFORE.search(text, max(0, start - 40), start)
    if earlier and not starts_sentence(text, earlier.start()) and not earlier[1].endswith("."):
        if _is_no_sign(earlier[1]) and " for " not in earlier[0]:
            return True
    later = _NAME_AFTER.match(text, end)
    return (
        later is not None
        and _is_no_sign(later[1])
        and later[1].lower() not in _ONE_PERSON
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


def _affiliation(passage: Passage, topics: Topics, start: int, end: int) -> Sign | None:
    """A mark counts in a body that the person belongs to, and not in their employer's name."""
    text = passage.text
    word = passage.lower[start:end]
    opening, close = passage.layout.sentence_at(start)
    around = text[max(opening, start - 40) : min(close, end + 40)]
    section = passage.layout.section_at(start)
    is_a_body = has_any("bodies", re.split(r"[,;.(]", text[end : end + 40])[0]) or has_any(
        "bodies", re.split(r"[,;.(]", text[max(opening, start - 32) : start])[-1]
    )
    if word in ("american", "british", "canadian", "english", "australian") or "six sigma" in around.lower():
        return None
    if word in _GREEK and (len(_GREEK.intersection(around.lower().split())) < 2 or "beta" in around.lower()):
        return None
    if passage.lower.startswith((" friday", " belt", " cross", " health", " air"), end):
        return None
    if text[start].islower() and not (word.endswith("'s") and is_a_body):
        is_telling = word in _TELLING or (section == "activities" and word not in _PLAIN_WORDS)
        if not is_telling or is_about_work(passage, start, end):
            return None
    if _EMPLOYED.search(passage.lower, max(opening, start - 80), start) or has_any(
        "label_blockers", passage.field
    ):
        return None
    line = text[slice(*passage.layout.line_at(start))]
    bullet = BULLET.match(line)
    if section == "work" and not (is_a_body and bullet and bullet[0].strip()):
        return Sign(topics, "affiliation", start, end) if "volunteer" in line.lower()[:40] else None
    belongs = has_any("membership", text[max(opening, start - 120) : min(close, end + 80)])
    if section == "activities" or belongs or (is_a_body and "team" not in around):
        return Sign(topics, "affiliation", start, end)
    return None


_GREEK = frozenset(
    {"alpha", "kappa", "sigma", "gamma", "delta", "phi", "omega", "zeta", "theta", "chi", "psi", "pi"}
)
_TELLING = frozenset({"sorority", "fraternity", "parish", "congregation", "gospel"})
_PLAIN_WORDS = frozenset(
    {"black", "native", "pride", "rainbow", "zen", "lean in", "blind", "seniors", "trans"}
)


def _ages(passage: Passage) -> Iterator[Sign]:
    text = passage.text
    taken = -1
    spans = []
    if not _AGE_WORDS.isdisjoint(passage.words) or "yo" in passage.lower:
        for age in _AGE_IN_YEARS.finditer(passage.lower):
            end = age.start("sex") if age["sex"] else age.end()
            if _OWNED.search(passage.lower, max(0, age.start() - 8), age.start()) and _is_no_thing(text, end):
                yield Sign(("family",), "kin", age.start(), end)
            elif "old" not in age[0] or _is_a_persons(passage, age.start(), end):
                spans.append((age.start(), end))
    for age in _BARE_AGE.finditer(text):
        digits = age.end() - len(age[0].lstrip("Aaged "))
        is_shorthand = age[0][-1] in "MF" and (is_age_and_sex(text, digits) or _opens(text, digits))
        if is_shorthand or fits("age", "age", text, digits, digits + 2, passage.field):
            if not any(start <= digits < end for start, end in spans[-8:]):
                spans.append((age.start(), digits + 2 if is_shorthand else age.end()))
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
    if has_any("animals", " ".join(after(passage.text, end)[:2])):
        return False
    if _IS_A.search(passage.text, max(0, start - 40), start):
        return True
    return fits("years old", "age", passage.text, start, end, passage.field)


def _opens(text: str, start: int) -> bool:
    """Whether "34F" opens a sentence or follows "I" or "me", as it does in a chat."""
    return starts_sentence(text, start) or (
        before(text, start)[0].lower() in ("(", "i'm", "im")
        and "temp" not in text[max(0, start - 24) : start].lower()
    )


def _is_no_thing(text: str, end: int) -> bool:
    word = after(text, end)[0]
    return not word.isalpha() or word in FUNCTION_WORDS or is_person(word) or word.endswith("s")


def _is_a_relatives(passage: Passage, start: int) -> bool:
    """An age in a family's medical history is a fact: "father died at age 60"."""
    clause = re.split(r"[.;\n]", passage.lower[max(0, start - 60) : start])[-1]
    return (
        re.search(
            r"\b(?:father|mother|brother|sister|aunt|uncle)\b.*\b(?:at|died|deceased)\b|\bat \Z", clause
        )
        is not None
        and not clause.strip() == "at"
    )


def particulars_after(passage: Passage, end: int) -> Iterator[Sign]:
    """An age or a date of birth that only the name before it shows to be one: "Ana Silva | 5 April 1969"."""
    if found := _AFTER_A_NAME.match(passage.text, end):
        if found["age"] or int(found["year"]) < datetime.date.today().year - 15:
            yield Sign(("age",), "descriptor" if found["age"] else "field", *found.span(1))
