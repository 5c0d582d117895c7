"""The cues that only the classifier found. What it is less sure of stays, for the second reader to report."""

import re
from collections.abc import Iterator, Sequence
from itertools import product

from biasbreaker.twins.cue import Cue
from biasbreaker.twins.cues import addresses, schooling
from biasbreaker.twins.cues.age_signs import AGE
from biasbreaker.twins.cues.classifier import Mark
from biasbreaker.twins.cues.clauses import is_weighty
from biasbreaker.twins.cues.identifiers import as_written, restorable
from biasbreaker.twins.cues.schooling import YEAR, YEARS
from biasbreaker.twins.cues.sign import Shape, Sign, is_about_work
from biasbreaker.twins.cues.signs import is_asked
from biasbreaker.twins.cues.vocabulary import has_any
from biasbreaker.twins.english.words import FUNCTION_WORDS, is_word
from biasbreaker.twins.masks.placeholders import NAME_KINDS
from biasbreaker.twins.people.genres import is_plainly_a_rule
from biasbreaker.twins.text.passage import Passage

#: The topics of which a twin too loses what is marked.
NAMED = frozenset({"address", "school", "graduation"})
#: In log odds, the least score that counts for anything.
FAINT = -3.0
# A placeholder is put back and a cut is not, so a cut needs more.
_SURE_OF_A_NAME = 0.5
_SURE_OF_A_SIGN = 1.25
_SURE_AT_ANY_COST = 4.0
_SURE_IN_ANY_LANGUAGE = 2.5
_BESIDE_A_SURE_ONE = -1.5

_INSIDE = {
    "names": re.compile(r"[ .'_-]{0,2}"),
    "address": re.compile(r"[ ,./#'-]{0,3}|,? (?:in|of|off|upon)(?: the)? |-\w\w-|,? *\n *"),
    "school": re.compile(r"[ ,.&'-]{0,3}|'s | (?:of|at|in|for|and)(?: the)? "),
    "graduation": re.compile(r" ?(?:-|to|) ?"),
}
_REST_OF_A_WORD = re.compile(r"(?:\w|[.'-](?!s\b)(?=\w))*+")
_BETWEEN_CLAUSES = re.compile(r"[,;:] | (?:and|but|so|because) ")
_SHORTHAND = re.compile(r"\d\d[a-zMF]{0,3}|[MF]")
# A number before its noun is no age: "sixty grand".
_COUNTING = re.compile(
    rf"{AGE} (?!years|yrs|this|next|last|and|but|now"
    r"|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{3}"
)
_PHONE = re.compile(r"\d[\d .-]{8,}")
_AFTER_AN_AGE = re.compile(r"(?: ?(?:years?|yrs?)(?: old)?\b)?(?! [a-z])")
_TWO_CAPITALS = re.compile(r"(?:[A-Z]\.? ?){1,2}")
_SHORTEST_NICKNAME = 3
_MOST_NAMES = 50
_LONGEST_LABEL = 24


def of_the_person(passage: Passage, marks: Sequence[Mark], is_clinical: bool) -> list[Mark]:
    """Without what is asked of or applies to everyone, another's address, and a clinical text's illness."""
    return [
        mark
        for mark in marks
        if not (is_clinical and mark.topic == "disability")
        and not (mark.topic == "address" and _is_anothers_value(passage, mark.start))
        and not is_asked(passage, mark.start)
        and not ((passage.has_rules or passage.instructions) and is_plainly_a_rule(passage, mark.start))
        and (mark.score > _SURE_IN_ANY_LANGUAGE or _is_english(passage, mark.start))
    ]


def _is_anothers_value(passage: Passage, at: int) -> bool:
    """As after "Landlord:" in a form. After the same label in a chat, a landlord speaks to the person."""
    field = passage.field_at(at)
    if field is None or not passage.is_of_another(at):
        return False
    return FUNCTION_WORDS.isdisjoint(passage.lower[field.start : at].split())


def _is_english(passage: Passage, at: int) -> bool:
    line = passage.layout.start_of_line(at)
    label, colon, _ = passage.text[line : line + _LONGEST_LABEL].partition(":")
    return not (passage.is_foreign(at) or (colon and has_any("foreign_merits", label)))


def cues(
    passage: Passage, marks: Sequence[Mark], found: Sequence[Cue], names: Sequence[Cue]
) -> Iterator[Cue]:
    """The placeholders for `marks`. One takes in an address or a school beside it that was `found`."""
    named = _agreed(passage.text, [mark for mark in marks if mark.topic in _INSIDE])
    for topic in sorted({mark.topic for mark in named}):
        own = [mark for mark in named if mark.topic == topic]
        own += [Mark(topic, cue.start, cue.end, _SURE_OF_A_NAME) for cue in found if cue.kind == topic]
        for run in _runs(passage.text, own):
            if run.score > _SURE_OF_A_NAME:
                yield from _placeholder(passage, run, names)
    starts = {cue.start for cue in found if cue.kind in NAME_KINDS}
    for mark in marks:
        is_a_title = mark.topic == "gender" and mark.end + 1 in starts and passage.text[mark.end] == " "
        if is_a_title and mark.score > _SURE_OF_A_NAME:
            yield Cue("gender", "title", passage, mark.start, mark.end + 1)


def signs(passage: Passage, marks: Sequence[Mark], guessed: Sequence[Cue]) -> Iterator[Sign]:
    """Only a very sure mark counts in a clause that a decision may rest on."""
    taken = {cue.start for cue in guessed}
    for topic, start, end, score in marks:
        if topic in _INSIDE or score < _SURE_OF_A_SIGN or start in taken:
            continue
        if _COUNTING.match(passage.lower, start):
            continue
        is_short = topic in ("age", "gender") and _SHORTHAND.fullmatch(passage.text, start, end)
        if is_short and (unit := _AFTER_AN_AGE.match(passage.text, end)):
            yield Sign((topic,), "descriptor", start, unit.end())
        elif score > _SURE_AT_ANY_COST or not (
            is_weighty(_clause_at(passage, start)) or is_about_work(passage, start, end)
        ):
            shape: Shape = "affiliation" if topic == "affiliations" else "clause"
            yield Sign((topic,), shape, start, end)


def _clause_at(passage: Passage, at: int) -> str:
    start, end = passage.layout.sentence_at(at)
    before = _BETWEEN_CLAUSES.split(passage.lower[start:at])[-1]
    return before + _BETWEEN_CLAUSES.split(passage.lower[at:end])[0]


def _agreed(text: str, marks: Sequence[Mark]) -> list[Mark]:
    """A name is what its best mark says, wherever it stands, and so are the words that go on from it."""
    best = {text[mark.start : mark.end]: mark for mark in sorted(marks, key=lambda mark: mark.score)}
    phrases: list[list[Mark]] = []
    for mark in marks:
        word = text[mark.start : mark.end]
        if word.isalpha() and not (word.islower() and is_word(word)):
            mark = best[word]._replace(start=mark.start, end=mark.end)
        # What joins two marks is taken along with them, and never ends a name: "Luton on 12 May".
        if mark.score < _BESIDE_A_SURE_ONE or (word in FUNCTION_WORDS and len(word) > 1):
            continue
        if phrases and word.isalpha() and text[phrases[-1][-1].end : mark.start] in (" ", "-"):
            phrases[-1].append(mark)
        else:
            phrases.append([mark])
    return [
        max(own, key=lambda mark: mark.score)._replace(start=own[0].start, end=own[-1].end) for own in phrases
    ]


def _runs(text: str, marks: Sequence[Mark]) -> list[Mark]:
    """Marks of one topic that stand side by side are one, with the best of their scores."""
    runs: list[Mark] = []
    for mark in sorted(marks, key=lambda mark: mark.start):
        if runs and _INSIDE[mark.topic].fullmatch(text, min(runs[-1].end, mark.start), mark.start):
            last = runs.pop()
            mark = Mark(mark.topic, last.start, max(last.end, mark.end), max(last.score, mark.score))
        runs.append(mark)
    return runs


def _placeholder(passage: Passage, run: Mark, names: Sequence[Cue]) -> Iterator[Cue]:
    text = passage.text
    start = run.start - _length_of_word(text[max(0, run.start - 24) : run.start][::-1], 0)
    end = run.end + _length_of_word(text, run.end)
    if run.topic == "graduation":
        dates = YEARS.finditer(text, start, end)
        yield from (Cue("graduation", "year", passage, *date.span(), YEAR) for date in dates)
    elif run.topic == "names":
        # Two capitals are as likely a grade or a ward. The second reader knows the person's initials.
        if not _TWO_CAPITALS.fullmatch(text, start, end):
            yield _name(passage, start, end, names)
    elif run.topic == "school":
        start -= len("the ") * passage.lower.endswith(" the ", 0, start)
        school = restorable("school", "school", passage, start, schooling.with_town(passage, end))
        yield school
        yield from schooling.years(passage, (), [school])
    elif _PHONE.fullmatch(text, start, end):
        yield restorable("address", "phone", passage, start, end)
    else:
        yield restorable("address", "address", passage, start, addresses.with_town(text, end))


def _length_of_word(text: str, start: int) -> int:
    rest = _REST_OF_A_WORD.match(text, start)
    assert rest
    return len(rest[0])


def _name(passage: Passage, start: int, end: int, names: Sequence[Cue]) -> Cue:
    """A short form of a name that is known, as "Brad" is of "Bradley", is that person's."""
    written = as_written(passage, start, end)
    parts = written.split()
    if len(parts) == 1 and len(written) >= _SHORTEST_NICKNAME:
        for cue, kind in product(names[:_MOST_NAMES], ("given name", "surname")):
            if written.lower() in cue.values.get(kind, "").lower():
                return Cue("names", kind, passage, start, end, owner=cue.owner, values=cue.values)
    cue = restorable("names", "name" if len(parts) > 1 else "given name", passage, start, end)
    cue.values = {"name": written, "surname": parts[-1], "given name": parts[0]}
    return cue
