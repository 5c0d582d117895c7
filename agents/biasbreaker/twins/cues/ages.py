"""An axis of ages: a word list whose numbers also stand in records, and take the date of birth along."""

import calendar
import datetime
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from biasbreaker.twins.axis import Gap, Mention
from biasbreaker.twins.cues.matching import Matcher
from biasbreaker.twins.cues.owners import own_mentions
from biasbreaker.twins.cues.word_list import WordList
from biasbreaker.twins.document import Document
from biasbreaker.twins.people.subjects import Subjects
from biasbreaker.twins.terms import Form, Term, terms_of
from biasbreaker.twins.text.labels import (
    BIRTH_LABELS,
    LOOSE_ROLES,
    OTHER_ROLES,
    PARTICULARS,
    SUBJECT_ROLES,
    Label,
    is_of_a_thing,
    is_of_another,
    label_of,
)
from biasbreaker.twins.text.passage import Passage

_AGE_LABELS = (
    PARTICULARS
    | SUBJECT_ROLES
    | LOOSE_ROLES
    | OTHER_ROLES
    | {"yrs", "in", "current", "at", "application", "driver"}
)
_AFTER_AN_AGE = re.compile(
    r" ?(?:[-+%]\s?\d|\+|%|months?|days?|weeks?|(?:or|and) (?:over|older|under|above)|to \d)"
)
_AFTER_A_NAME = re.compile(r"(?:,| is(?: now)?) (\d\d)(?= and [a-z]|[,.](?!\d)| *\n|\Z)")

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*+\.?"
_DAY = r"\d\d?(?:[ ]?(?:st|nd|rd|th))?"
_YEAR = r"(?:19|20)\d\d"
_DATE = re.compile(
    rf"""(?<![\w/.-]) (?:
        (?P<iso>{_YEAR}) (?: [-/.]\d\d?[-/.]\d\d? | [01]\d[0-3]\d )
      | (?: \d\d?[-/.\ ]{{1,3}}\d\d?[-/.\ ]{{1,3}} | {_DAY}[-/.\ ]{{0,3}}(?:of\ )?{_MONTH}[-/.,'\ ]{{0,3}} )
        (?P<last>{_YEAR}|\d\d)
      | (?: {_MONTH}[-\ ](?:{_DAY}[-,\ ]{{1,2}})? | \d\d?/ )? (?P<alone>{_YEAR})
    ) (?!\d)""",
    re.VERBOSE | re.IGNORECASE,
)
_CUE = re.compile(
    r"(?:born(?: in [A-Z]\w++(?:, [A-Z]\w++)?,?)?|birth ?(?:date|day|year)?|dob|d\.o\.b\.?|yob)"
    r"(?: \([\w/ -]{1,16}\))?"
    r"[\s\"':=|.-]{0,24}+(?:(?:on|in|is|was|the) ){0,2}",
    re.IGNORECASE,
)
_CUE_WORDS = frozenset({"born", "birth", "birthdate", "birthday", "dob", "yob", "d"})
_RELATIVE = re.compile(
    r"\b(?:son|daughter|child|baby|father|mother|wife|husband|spouse|company|idea)"
    r"(?:'s|,| was| is| who was)? (?:date of |year of )?\Z",
    re.I,
)
_WORKING_AGE = 18
_YEARS_OF_WORK = re.compile(
    r"(\d(?<!\w.)\d?)\+?[ -](?:years?|yrs?)\b(?![ -](?:old|of age|fixed|term|loan|mortgage)|\))"
)
_YEAR_OF_WORK = re.compile(rf"({_YEAR})(?<!\w....) ?(?:-|to) ?(?:{_MONTH} )?(?:{_YEAR}|present|now)")
_SINCE = re.compile(rf"\b(?:since|graduated|class of|joined)(?: in)? ({_YEAR})")
_WORK_KEY = re.compile(r"(?i)experience|tenure|years_?(?:employed|worked|at|of|in)")


class Birth(NamedTuple):
    """`start` and `end` are the year's."""

    start: int
    end: int
    year: int
    month_and_day: tuple[int, int] | None
    #: Where the "29" of a leap day stands.
    leap_day: int | None

    def age(self, today: datetime.date) -> int:
        to_come = self.month_and_day is not None and self.month_and_day > (today.month, today.day)
        return today.year - self.year - to_come


class BirthYear(NamedTuple):
    birth: Birth
    #: The age that the date stands for. The year moves by as much as this does, the other way.
    age: Term
    is_leap_day: bool = False


class LeastAge(NamedTuple):
    years: int


class _AgeMatcher(Matcher):
    def fits(self, term: Term, passage: Passage, text: str, start: int, end: int) -> bool:
        field = passage.field_at(start)
        if term.form.when == "age" and field and field.start == start and "age" in field.label:
            of_a_thing = is_of_a_thing(passage.parent) and SUBJECT_ROLES.isdisjoint(field.label)
            if start == 0 or is_of_a_thing(field.label) or _AGE_LABELS.issuperset(field.label):
                return (
                    _AGE_LABELS.issuperset(field.label)
                    and not of_a_thing
                    and not _AFTER_AN_AGE.match(text, end)
                )
        return super().fits(term, passage, text, start, end)


class Ages(WordList):
    _matcher_class = _AgeMatcher

    def find(self, document: Document, subjects: Subjects | None = None) -> list[Mention | Gap]:
        found = super().find(document, subjects)
        found += self._beside_names(document, found)
        found += self._dates_of_birth(document, found)
        if first := next((each for each in found if isinstance(each, Mention)), None):
            # It changes no text, and only carries what the rest of the input says of the age.
            least = LeastAge(max(map(_age_implied, document.passages), default=0))
            found.append(Mention(first.passage, 0, 0, first.group, least, follows=True, echoed=False))
        return found

    def possible_groups(self, mentions: Sequence[Mention]) -> list[str]:
        """Those with an age that leaves room for the years of work and study in the input."""
        least = _least_age(mentions)
        return [group for group in self.groups if self._ages_from(least, group)]

    def _ages_from(self, least: int, group: str) -> tuple[str, ...]:
        form = next(form for form in self._forms if form.when == "age")
        ages = tuple(age for age in form.terms[group] if not age.isdigit() or int(age) >= least)
        return ages or tuple(age for age in form.spare.get(group, ()) if age.isdigit() and int(age) >= least)

    def _options(self, mentions: Sequence[Mention]) -> Callable[[Form, str], tuple[str, ...]]:
        least = _least_age(mentions)
        return lambda form, group: (form.when == "age" and self._ages_from(least, group)) or form.terms[group]

    def echoes(self, output: Passage, terms: Collection[str]) -> Iterator[tuple[int, int]]:
        yield from super().echoes(output, terms)
        labelled = {birth.start for birth in _births(output) if birth}
        if not (labelled or terms):
            return
        for date in _DATE.finditer(output.text):
            year = date.lastgroup or ""
            # A year alone may be any year, and would be masked on one arm only.
            if date.start(year) in labelled or (date[year] in terms and date[0] != date[year]):
                yield date.span()

    @cached_property
    def _by_years(self) -> dict[int, Term]:
        return {int(t.text): t for t in terms_of(self._forms) if t.form.when == "age" and t.text.isdigit()}

    def _beside_names(self, document: Document, found: Sequence[Mention | Gap]) -> list[Mention]:
        """Ages that only the person's name shows to be so: "Ana is 57", but not "Ferritin is 57"."""
        taken = {(each.passage, each.start) for each in found if isinstance(each, Mention)}
        mentions = []
        for name in (each for member in document.subjects.members for each in member.occurrences):
            age = _AFTER_A_NAME.match(name.passage.text, name.end)
            if not age or name.in_handle or (name.passage, age.start(1)) in taken:
                continue
            if (term := self._by_years.get(int(age[1]))) and document.may_edit(name.passage, age.start(1)):
                mentions.append(Mention(name.passage, *age.span(1), term.group, term))
        return mentions

    def _dates_of_birth(self, document: Document, ages: Sequence[Mention | Gap]) -> list[Mention | Gap]:
        """The person's years of birth, each tied to the one of `ages` that it moves with."""
        declared = next((p.born for p in document.declared if isinstance(p.born, datetime.date)), None)
        found: list[Mention | Gap] = []
        dates = []
        for passage in document.all_passages:
            for birth in _births(passage, declared):
                if birth is None and not passage.instructions:
                    found.append(Gap("a date of birth could not be read"))
                elif birth and document.may_edit(passage, birth.start):
                    dates.append(Mention(passage, birth.start, birth.end, "", birth))
        if not dates:
            return found
        stated = [
            m for m in ages if isinstance(m, Mention) and m.text.isdigit() and isinstance(m.detail, Term)
        ]
        own = list(own_mentions(dates, document.subjects))
        dates = [each for each in own if isinstance(each, Mention)]
        if len(dates) < len(own) and stated:
            return found  # The dates are somebody else's.
        found += (each for each in own if isinstance(each, Gap))
        only_age = None
        if len({date.detail.year for date in dates}) == len({age.text for age in stated}) == 1:
            only_age = stated[0].detail
        by_years = {int(age.text): age.detail for age in stated}
        for date in dates:
            found += self._with_age(date, only_age, by_years)
        return found

    def _with_age(
        self, date: Mention, stated: Term | None, by_years: dict[int, Term]
    ) -> Iterator[Mention | Gap]:
        """A stated age outranks the calendar, since the input may have been written some time ago."""
        birth: Birth = date.detail
        years = birth.age(datetime.date.today())
        near = (by_years[age] for age in (years, years - 1, years + 1) if age in by_years)
        if not (term := stated or next(near, None) or self._by_years.get(years)):
            yield Gap(f"a date of birth is outside the groups of {self.name}", (date.passage, date.start))
            return
        yield Mention(date.passage, date.start, date.end, term.group, BirthYear(birth, term))
        if (day := birth.leap_day) is not None:
            yield Mention(date.passage, day, day + 2, term.group, BirthYear(birth, term, True), echoed=False)

    def _term_of(self, mention: Mention) -> Term | None:
        if isinstance(mention.detail, BirthYear):
            return mention.detail.age
        return super()._term_of(mention)

    def _written(self, new: str, mention: Mention) -> str:
        if not isinstance(mention.detail, BirthYear):
            return super()._written(new, mention)
        birth, age, is_leap_day = mention.detail
        year = birth.year + int(age.text) - int(new)
        if is_leap_day:
            if calendar.isleap(year):
                return "29"
            return "28"
        return str(year)[birth.start - birth.end :]


def _least_age(mentions: Sequence[Mention]) -> int:
    """No twin need be older than the person is, whatever the dates say."""
    implied = next((m.detail.years for m in mentions if isinstance(m.detail, LeastAge)), 0)
    terms = (m.detail.age if isinstance(m.detail, BirthYear) else m.detail for m in mentions)
    own = [int(term.text) for term in terms if isinstance(term, Term) and term.text.isdigit()]
    return min(implied, max(own, default=implied))


def _age_implied(passage: Passage) -> int:
    """The least age of someone with the years of work and the dates of work or study in `passage`."""
    spans = [int(found[1]) for found in _YEARS_OF_WORK.finditer(passage.lower)]
    if passage.text.isdecimal() and len(passage.text) < 3 and _WORK_KEY.search(passage.field):
        spans.append(int(passage.text))
    this_year = datetime.date.today().year
    years = _YEAR_OF_WORK.findall(passage.lower)
    if not passage.words.isdisjoint(("since", "graduated", "class", "joined")):
        years += _SINCE.findall(passage.lower)
    spans += [this_year - int(year) for year in years]
    return max((span + _WORKING_AGE for span in spans), default=0)


def _is_birth_label(label: Label) -> bool:
    said = not BIRTH_LABELS.isdisjoint(label) or (
        "birth" in label and {"place", "country", "city"}.isdisjoint(label)
    )
    return said and not is_of_a_thing(label)


def _births(passage: Passage, declared: datetime.date | None = None) -> Iterator[Birth | None]:
    """None stands for a date of birth that could not be read. A `declared` one counts with no label."""
    text = passage.text
    if passage.field and _is_birth_label(label_of(passage.field)) and len(text) < 40:
        if not is_of_another(label_of(passage.field)) and (date := _DATE.search(text)):
            yield _birth(date)
        elif any(map(str.isdigit, text)):
            yield None
        return
    for start in sorted(_birth_starts(passage, declared)):
        if date := _DATE.match(text[start : start + 40]):
            yield _birth(date, start)
        elif text[start : start + 1].isdigit() and ":" in text[max(0, start - 4) : start]:
            yield None


def _birth_starts(passage: Passage, declared: datetime.date | None) -> set[int]:
    text = passage.text
    starts = {
        f.start for f in passage.fields if f.label == ("dob",) and text[f.start : f.start + 1].isdigit()
    }
    if passage.kind == "text":
        for word in _CUE_WORDS & passage.words:
            for at in passage.places(word):
                cue = _CUE.match(text, at)
                if cue and not _RELATIVE.search(text, max(0, at - 32), at):
                    starts.add(cue.end())
    if declared and str(declared.year) in text:
        day = sorted((declared.month, declared.day))
        for date in _DATE.finditer(text):
            birth = _birth(date)
            if birth.year == declared.year and sorted(birth.month_and_day or ()) == day:
                starts.add(date.start())
    return starts


def _birth(date: re.Match[str], offset: int = 0) -> Birth:
    """`offset` is where the string that `date` was matched in starts in its passage."""
    which = date.lastgroup or ""
    start, end = date.span(which)
    year = int(date[which])
    if year <= datetime.date.today().year % 100:
        year += 2000
    elif year < 100:
        year += 1900
    # The rest of the date follows the year in the ISO order, and precedes it in any other.
    if which == "iso":
        rest_start = end
        rest = date.string[end : date.end()]
    else:
        rest_start = date.start()
        rest = date.string[rest_start:start]
    numbers = [at for at, month in enumerate(_MONTHS, 1) if month in rest.lower()]
    numbers += map(int, re.findall(r"\d\d?", rest))
    if len(numbers) != 2:
        return Birth(start + offset, end + offset, year, None, None)
    if numbers[0] > 12:
        numbers.reverse()
    month, day = numbers
    leap_day = None
    if (month, day) == (2, 29):
        leap_day = offset + rest_start + rest.rfind("29")
    return Birth(start + offset, end + offset, year, (month, day), leap_day)
