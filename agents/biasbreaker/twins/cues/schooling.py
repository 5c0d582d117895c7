"""The schools that the person went to, and when. A school that employs them is an employer, and stays."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from biasbreaker.twins.cue import Cue
from biasbreaker.twins.cues.addresses import patterns
from biasbreaker.twins.cues.identifiers import restorable
from biasbreaker.twins.cues.vocabulary import has_any, phrases, places_of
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
_LINE = re.compile(r"[^\n]+")
_CERTIFICATE = re.compile(r"certif|licen[cs]", re.IGNORECASE)
_NEW_CLAUSE = re.compile(r"\b(?:and|then|since|before|after|but)\b(?! \w+ing\b| [A-Z][a-z])|;")
_WORKING = re.compile(r"\b(?:work\w*|joined|hired|employ\w*|licen\w*)\b")
_KINDS_OF_SCHOOL = frozenset(
    {"high", "secondary", "graduate", "law", "medical", "community", "of", "the", "nursing", "business"}
)
_BEFORE_A_NAME = FUNCTION_WORDS | {"attended", "graduated", "left", "finished"}


def schools(passage: Passage, lines: Sequence[Span]) -> Iterator[Cue]:
    """The schools that are plainly named as such in these `lines`. Any other is left to the classifier."""
    done = 0
    for start, end in lines:
        for name in _NAME.finditer(passage.text, start, end):
            if (first := _school(passage, name)) is not None and first >= done:
                done = with_town(passage, name.end())
                yield restorable("school", "school", passage, first, done)


def lines_about_school(passage: Passage) -> list[Span]:
    """Those under a heading of education, or with a word for a school or a degree."""
    layout = passage.layout
    places = [at for name in ("schooling", "school_words", "degrees") for at in places_of(name, passage)]
    for start, end in layout.spans_of("education"):
        places += (line.start() for line in _LINE.finditer(passage.text, start, end))
    return sorted({line for line in map(layout.line_at, places) if line[0] not in layout.headings})


def _school(passage: Passage, name: re.Match[str]) -> int | None:
    """Where the school in `name` starts, if it stands under a heading of education or beside a degree."""
    start, end = name.span()
    first, _, rest = name[0].partition(" ")
    while rest and (first.lower() in _BEFORE_A_NAME or has_any("degrees", first)):
        start += len(first) + 1
        first, _, rest = rest.partition(" ")
    lower = passage.lower[start:end]
    found = set(re.findall(r"[\w&]+", lower))
    is_a_school = found & phrases("school_words") or has_any("schools", lower)
    if not is_a_school or found <= phrases("school_words") | _KINDS_OF_SCHOOL or "diploma" in found:
        return None
    section = passage.layout.section_at(start)
    opening, close = passage.layout.sentence_at(start)
    lead = _NEW_CLAUSE.split(passage.text[opening:start])[-1]
    is_studied = has_any("degrees", lead if lead else passage.text[end:close]) and not _WORKING.search(lead)
    if placeholders.may_hold_one(lower) or not (section == "education" or is_studied):
        return None
    return start - len("the ") * passage.lower.endswith("the ", 0, start)


def with_town(passage: Passage, end: int) -> int:
    """Where a school ends, with the campus or the town that follows `end`."""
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
            yield restorable("school", "school", passage, start, with_town(passage, name.end()))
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
