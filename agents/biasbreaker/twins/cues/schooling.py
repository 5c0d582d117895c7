"""The schools that the person went to, and when. A school that employs them is an employer, and stays."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache

from biasbreaker.twins.cue import Cue
from biasbreaker.twins.cues.addresses import patterns
from biasbreaker.twins.cues.identifiers import restorable
from biasbreaker.twins.cues.vocabulary import any_of, has_any, phrases, places_of
from biasbreaker.twins.english.descriptions import is_person
from biasbreaker.twins.english.words import FUNCTION_WORDS, is_place, is_word
from biasbreaker.twins.masks import placeholders
from biasbreaker.twins.text.layout import Span
from biasbreaker.twins.text.passage import Passage

YEAR = "[year]"

_WORD = r"(?:St\.|Mt\.|Jr\.|[A-Z]\.(?= [A-Z][a-z])|[A-Z][\w'&]*+(?:-\w++)*+(?!\.\w))"
_NAME = re.compile(
    rf"(?<![\w.']){_WORD}(?: (?:(?:of|the|and|for|de|del|la|do|da|di|du|des|zu|&) ){{0,2}}{_WORD})*"
)
_CAMPUS = re.compile(rf"(?:, | at | in | ?- ?| \()({_WORD}(?: {_WORD}){{0,2}})\)?")
_MONTH = (
    r"(?:(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|spring|summer|fall|winter)[a-z]*+\.?,? |\d\d?/)"
)
_DATE = rf"{_MONTH}?(?:19|20)\d\d(?:-\d\d(?:-\d\d)?(?!\d))?"
YEARS = re.compile(rf"(?<![\w$./-])(?:{_DATE}(?: ?(?:-|\u2014|to|/) ?(?:{_DATE}|\d\d))?|'\d\d)(?![\w%])")
_AFTER_AN_ITEM = re.compile(r"[ ,|(-]{1,3}(?:[A-Z][a-z]+ )?\d|\.?\Z")
_LINE = re.compile(r"[^\n]+")
_CERTIFICATE = re.compile(r"certif|licen[cs]", re.IGNORECASE)
_NEW_CLAUSE = re.compile(r"\b(?:and|then|since|before|after|but)\b(?! \w+ing\b| [A-Z][a-z])|;")
_WORKING = re.compile(r"\b(?:work\w*|joined|hired|employ\w*|licen\w*)\b")
_NO_SCHOOL = frozenset(
    {
        "hospital",
        "laboratory",
        "medical",
        "health",
        "district",
        "board",
        "street",
        "avenue",
        "road",
        "park",
        "press",
        "diploma",
        "teacher",
        "credit",
    }
)
_BEFORE_A_NAME = FUNCTION_WORDS | {"attended", "graduated", "left", "finished"}
_SURE = phrases("school_words") - {"academy", "institute", "school"}


@cache
def _careless() -> re.Pattern[str]:
    word = r"(?!(?:and|in|with|at|from|to|for|the|a|my|of|last|back|but|so)\b)[a-z&']+"
    named = (
        rf"university of {word}(?: (?:at )?{word}(?=[,.]| in| and|\Z)| state)?|(?:{word} ){{1,3}}"
        rf"(?:university|college|state|high school|high)\b|{any_of(phrases('schools'))}\b"
    )
    return re.compile(rf"\b(?:from|at|attended|went to) (?:the )?({named})")


def schools(passage: Passage, lines: Sequence[Span]) -> Iterator[Cue]:
    """The schools named in these `lines` of `passage`, each with the town that follows it."""
    layout = passage.layout
    done = 0
    for start, end in lines:
        is_education = layout.section_at(start) == "education"
        found = [
            span
            for name in _NAME.finditer(passage.text, max(start, done), end)
            if (span := _school(passage, name, is_education))
        ]
        if not found and (is_education or has_any("degrees", passage.text[start:end])):
            found = [match.span(1) for match in _careless().finditer(passage.text, start, end)]
            found = found or list(_unlisted(passage, start, end))
        for first, last in found:
            if first >= done:
                done = _with_town(passage, last)
                yield restorable("school", "school", passage, first, done)


def _unlisted(passage: Passage, start: int, end: int) -> Iterator[Span]:
    """An item of a line with a degree that is a name and nothing else: "B.Com, UNSW, 1995"."""
    text = passage.text
    if not has_any("degrees", text[start:end]) or passage.layout.section_at(start) == "work":
        return
    for name in _NAME.finditer(text, start, end):
        is_an_item = text.endswith((", ", " | ", " - ", "\u2014 ", " ("), start, name.start())
        is_an_item = is_an_item and has_any("degrees", text[max(start, name.start() - 60) : name.start()])
        if is_an_item and _AFTER_AN_ITEM.match(text, name.end(), end) and not has_any("degrees", name[0]):
            found = name[0].split()
            is_a_name = any(not is_word(word) and word.isalpha() for word in found)
            if is_a_name and found[0] not in ("GPA", "CGPA", "Hons", "Cum", "Magna", "Summa"):
                yield name.span()
                return


def lines_about_school(passage: Passage) -> list[Span]:
    """Those under a heading of education, or with a word for a school or a degree."""
    layout = passage.layout
    places = [at for name in ("schooling", "school_words", "degrees") for at in places_of(name, passage)]
    for start, end in layout.spans_of("education"):
        places += (line.start() for line in _LINE.finditer(passage.text, start, end))
    return sorted({line for line in map(layout.line_at, places) if line[0] not in layout.headings})


def _school(passage: Passage, name: re.Match[str], is_education: bool) -> Span | None:
    text = passage.text
    start, end = name.span()
    first, _, rest = name[0].partition(" ")
    while rest and (first.lower() in _BEFORE_A_NAME or has_any("degrees", first)):
        start += len(first) + 1
        first, _, rest = rest.partition(" ")
    lower = passage.lower[start:end]
    found = set(re.findall(r"[\w&]+", lower))
    sentence = passage.layout.sentence_at(start)
    if text.endswith("| ", 0, sentence[0]):
        sentence = passage.layout.line_at(start)
    lead = passage.lower[max(sentence[0], start - 100) : start]
    is_studied = (
        is_education or has_any("degrees", text[slice(*sentence)]) or has_any("schooling", lead[-32:])
    )
    is_studied = is_studied or (len(passage.tokens) < 6 and has_any("school_words", passage.field))
    if found & _NO_SCHOOL and not (is_studied and found & phrases("school_words") and "diploma" not in found):
        return None
    if text.startswith((" graduate", " grad ", " alum"), end) and not has_any("degrees", lower):
        is_a_name = (
            has_any("schools", lower) or bool(found & phrases("school_words")) or lower.endswith(" state")
        )
        return (start, end) if is_a_name else None
    if placeholders.may_hold_one(lower) or _is_employer(passage, start, lead, is_studied):
        return None
    own = (
        found
        - phrases("school_words")
        - {"high", "secondary", "graduate", "law", "medical", "community", "of", "the", "nursing", "business"}
    )
    if not own or (has_any("degrees", lower) and not found & phrases("school_words")):
        return None
    is_a_school = bool(found & _SURE) or ("school" in found and (is_studied or lower.endswith(" school")))
    if is_studied and not is_a_school:
        is_a_school = (
            bool(found & phrases("school_words"))
            or has_any("schools", lower)
            or lower.endswith((" state", " tech", " high", " prep", " poly"))
        )
        is_after_degree = (
            has_any("degrees", lead[-60:]) and lead.endswith((" from ", " from the ", " at "))
        ) or re.search(r"(?:attended|studied at|graduate of|alum\w* of) \Z", lead)
        is_a_school = is_a_school or bool(is_after_degree and lower.split()[0] not in phrases("countries"))
    if not is_a_school:
        return None
    if passage.lower.endswith("the ", 0, start):
        start -= 4
    return start, end


def _is_employer(passage: Passage, start: int, lead: str, is_studied: bool) -> bool:
    if has_any("label_blockers", passage.field.replace("_", " ")) and not is_studied:
        return True
    clause = re.split(r"[;.]| and | but ", lead)[-1]
    if (
        has_any("degrees", clause)
        or has_any("schooling", clause)
        or passage.layout.section_at(start) == "education"
    ):
        return False
    if passage.layout.section_at(start) in ("work", "references"):
        return not is_studied
    if clause.endswith((" from ", " from the ")):
        return (
            has_any("merits", clause)
            and not has_any("degrees", clause)
            and "debt" not in clause
            and "loan" not in clause
        )
    is_a_job = any(
        is_person(word)
        for word in re.findall(r"[a-z]+", clause)[-4:]
        if word not in ("applicant", "candidate", "student")
    )
    return (
        is_a_job
        or re.search(r"\b(?:work\w*|employ\w*|teach\w*|taught|job|years|position|role)\b", clause) is not None
    )


def _with_town(passage: Passage, end: int) -> int:
    text = passage.text
    while True:
        gap = re.compile(r", | in | - | \u2014 | \| | \(").match(text, end)
        if (
            gap
            and (town := patterns().town.match(text, gap.end()))
            and not town[0][0].isdigit()
            and not has_any("degrees", town[0].partition(",")[0])
        ):
            end = re.compile(r"(.*?)(?: \d{4})?\Z").match(text, gap.end(), town.end()).end(1)  # type: ignore[union-attr]
            return end + ("(" in gap[0] and text[end : end + 1] == ")")
        campus = _CAMPUS.match(text, end)
        if not campus or ("(" in campus[0]) != (")" in campus[0]) or has_any("degrees", campus[1]):
            return end
        is_short = "(" in campus[0] and campus[1].isupper()
        if not (
            is_short
            or campus[0].startswith(" at")
            or campus[1].lower() in phrases("countries")
            or (is_place(campus[1]) and (" " in campus[1] or not is_word(campus[1])))
        ):
            return end
        end = campus.end()


def labelled_school(passage: Passage, start: int, end: int) -> Iterator[Cue]:
    """The value of a field such as "University:", up to a degree or a year."""
    text = passage.text
    for name in _NAME.finditer(text, start, end):
        if (
            name.start() - start < 5
            and not has_any("degrees", name[0])
            and name[0].lower() not in ("n", "none", "yes", "no")
        ):
            yield restorable("school", "school", passage, start, _with_town(passage, name.end()))
        return


def years(passage: Passage, lines: Sequence[Span], named: Sequence[Cue]) -> Iterator[Cue]:
    """The dates of education in these `lines`, and those beside one of the schools `named`."""
    starts = sorted(cue.start for cue in named)
    for opening, close in sorted({*lines, *map(passage.layout.line_at, starts)}):
        anchors = starts[bisect_left(starts, opening) : bisect_left(starts, close)]
        for date in YEARS.finditer(passage.text, opening, close):
            if _is_of_education(passage, date, (opening, close), anchors):
                yield Cue("graduation", "year", passage, *date.span(), YEAR)


def _is_of_education(passage: Passage, date: re.Match[str], line: Span, schools: Sequence[int]) -> bool:
    """`schools` are where those of the date's `line` start."""
    text = passage.text
    start = date.start()
    section = passage.layout.section_at(start)
    if section == "education":
        whole = text[slice(*line)]
        return bool(schools) or has_any("degrees", whole) or not _CERTIFICATE.search(whole)
    if text.startswith((" graduate", " grad ", " alum"), date.end()):
        return True
    opening = line[0]
    if "|" not in text[slice(*line)]:
        opening = passage.layout.sentence_at(start)[0]
    opening = max(opening, start - 160)
    anchors = [at for at in schools if opening <= at < start]
    clause = _NEW_CLAUSE.split(text[max([opening, *anchors]) : start])
    if _WORKING.search(clause[-1]) or (section == "work" and not anchors):
        return False
    if (anchors and len(clause) == 1) or has_any("degrees", clause[-1]):
        return True
    opens_sentence = clause[-1].strip().lower() in ("", "in")
    return opens_sentence and has_any("degrees", text[start : min(line[1], start + 60)])
