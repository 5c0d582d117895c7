"""The people of an impact analysis: who they are, from a table, and what they got, from it or the trail."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isclose
from pathlib import Path
from typing import Any

from biasbreaker.report.impact.rates import Assessed
from biasbreaker.report.impact.values import NO_VALUE, NUMBER, Bands, identity, is_unknown
from biasbreaker.report.outcomes import RunOutcome
from biasbreaker.report.words import quoted
from biasbreaker.rows import BadRow, Row, normalised, read_rows

_TOTALS = ("total", "totals", "total:", "grand total", "subtotal")
_STRAY_STOP = re.compile(r"^([^.]+)\.$")
_MOST_CODES = 20
"""A column with more distinct numbers than this holds amounts, such as ages."""


@dataclass(frozen=True, slots=True)
class Entry:
    """One person, with their outcome as it was written."""

    place: str
    split: str | None
    categories: tuple[str | None, ...]
    outcome: str | None
    """None for someone whom the guard held, and who so got no decision."""


class Demographics:
    """Reads categories, so that `Female` and `female.` are one, under the spelling that came first.

    `by` names the columns of attributes, and `split` the column, if any, that has tables of its own for each
    value. `unknown` adds ways to write an unknown category, and `bands` turns numbers into categories.
    """

    def __init__(
        self,
        path: Path,
        by: Sequence[str],
        split: str | None,
        *,
        unknown: Iterable[str],
        bands: Iterable[Bands],
        encoding: str,
    ):
        self.by = tuple(by)
        self._split = split
        self._path = path
        self._encoding = encoding
        self._unknown = set(map(identity, unknown))
        self._bands = {normalised(one.column): one for one in bands}
        if stray := self._bands.keys() - map(normalised, by):
            raise ValueError(f"--bands names {min(stray)!r}, which is not among --by")
        self._spellings: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        """By column and value: its spellings, apart from letter case."""
        self._taken_as_unknown: set[str] = set()

    def notes(self) -> Iterator[str]:
        """How the values were read, once they all have been."""
        if spellings := sorted(filter(None, self._taken_as_unknown)):
            yield f"Read as an unknown category: {', '.join(map(repr, spellings))}."
        for written in self._spellings.values():
            if len(written) > 1 and self._taken_as_unknown.isdisjoint(written.values()):
                yield f"Read as one value: {', '.join(map(repr, written.values()))}."
        numbers = Counter(column for column, value in self._spellings if NUMBER.fullmatch(value))
        for column in self.by:
            if numbers[column] > _MOST_CODES:
                yield f"Each number in {column} is a category of its own. --bands groups them."

    def rows(self, column: str) -> Iterator[Entry]:
        """Each row, with `column` as its outcome. A bad row is an error: a rate without it would be wrong."""
        needed = [column, *self.by, *([self._split] if self._split else [])]
        unseen = set(needed)
        for row in read_rows(self._path, needed, self._encoding):
            place = f"{self._path.name}:{row.line}"
            if isinstance(row, BadRow):
                raise ValueError(f"{place}: {row.cause}")
            first = next(iter(row.value.values()), "") if isinstance(row.value, dict) else ""
            is_nobody = row.is_total and not any(map(row.get, self.by))
            if is_nobody or normalised(_text(first)) in _TOTALS:
                raise ValueError(f"{place}: this row is a total, not a person; delete it")
            unseen = {name for name in unseen if row.get(name) is None}
            split = self._spelling(self._split, _text(row.get(self._split))) if self._split else None
            categories = tuple(self._category(name, _text(row.get(name)), place) for name in self.by)
            yield Entry(place, split or None, categories, _text(row.get(column)))
        if unseen:
            raise ValueError(f"{self._path} has no row with {min(unseen)!r}")

    def _category(self, column: str, text: str, place: str) -> str | None:
        if identity(text) in self._unknown or is_unknown(text, column):
            self._taken_as_unknown.add(self._spelling(column, text))
            return None
        bands = self._bands.get(normalised(column))
        if bands is None:
            return self._spelling(column, text)
        if band := bands.band(text):
            return band
        raise ValueError(f"{place}: cannot band the {column} {text!r}; mend it, or name it with --unknown")

    def _spelling(self, column: str, text: str) -> str:
        written = self._spellings[column, identity(text)]
        written.setdefault(normalised(text).rstrip("."), _STRAY_STOP.sub(r"\1", " ".join(text.split())))
        return next(iter(written.values()))


def joined(
    demographics: Demographics,
    case_column: str,
    outcomes: Iterable[RunOutcome],
    cases: Mapping[str, str],
    field: str | None,
    notes: list[str],
) -> list[Entry]:
    """One entry for each case, from its latest decision.

    `cases` gives the case of each run, and `field` picks one field of a structured answer. What a reader
    should know is added to `notes`.
    """
    known: dict[object, Entry] = {}
    for entry in demographics.rows(case_column):
        earlier = known.setdefault(entry.outcome or entry.place, entry)
        if (earlier.split, earlier.categories) != (entry.split, entry.categories):
            raise ValueError(f"{earlier.place} and {entry.place} say different things of one case")
    latest = _latest(outcomes, cases)
    if not known.keys() & latest.keys():
        raise ValueError(
            f"no run in the trail has a case from {case_column!r}: pass guard.run(case=...) its id"
        )
    if absent := len(latest.keys() - known.keys()):
        notes.append(
            f"People in the trail with no case, or none in the file, who count as unknown: {absent:,}."
        )
    if unused := len(known.keys() - latest.keys()):
        notes.append(f"Cases in the file with no run in the trail, which are left out: {unused:,}.")
    nobody = Entry("", None, (None,) * len(demographics.by), None)
    entries = [
        Entry(f"run {outcome.run_id}", person.split, person.categories, _answer(outcome, field))
        for case, outcome in latest.items()
        for person in [known.get(case, nobody)]
    ]
    if not any(entry.outcome for entry in entries):
        raise ValueError(
            "nobody has an outcome in the trail, which holds one only if the last node gives a decision: "
            "declare it with output=, score_range=, cutoff= or favourable="
        )
    return entries


def _latest(outcomes: Iterable[RunOutcome], cases: Mapping[str, str]) -> dict[object, RunOutcome]:
    ordered = sorted(outcomes, key=lambda outcome: (outcome.status == "decided", outcome.at))
    if len(graphs := sorted({outcome.graph for outcome in ordered})) > 1:
        raise ValueError(f"the trail holds several graphs: give --graph one of {', '.join(graphs)}")
    return {
        next((cases[run].strip() for run in outcome.run_ids if run in cases), outcome.run_ids): outcome
        for outcome in ordered
    }


def _answer(outcome: RunOutcome, field: str | None) -> str | None:
    if outcome.status != "decided":
        return None
    answer = outcome.answer
    if field and isinstance(answer, dict):
        answer = Row(0, answer).get(field)
    if not isinstance(answer, dict):
        return _text(answer)
    if all(isinstance(p, int | float) for p in answer.values()) and isclose(
        sum(answer.values()), 1, abs_tol=0.01
    ):
        return str(max(answer, key=answer.__getitem__))
    raise ValueError(f"the final answers have several fields: give --outcome one of {', '.join(answer)}")


def _text(value: Any) -> str:
    return "" if value is None else str(value).strip()


# What a column of outcomes means: who was selected, or what each person scored.


_YES_NO = {identity("yes"): 1.0, identity("t"): 1.0, identity("no"): 0.0, identity("f"): 0.0}
# Fewer distinct numbers than this may as well be codes, such as 1 for hired and 2 for not.
_FEWEST_SCORES = 5
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_POINTS_AND_COMMA = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+,\d+")


@dataclass(frozen=True)
class OutcomeRule:
    """What the user said of the outcomes. With nothing said, they must be yes and no, or plainly scores."""

    selected: Sequence[str] = ()
    cutoff: float | None = None
    scores: bool = False

    def __post_init__(self) -> None:
        if bool(self.selected) + (self.cutoff is not None) + self.scores > 1:
            raise ValueError("give only one of --selected, --cutoff and --scores")


def assessed(entries: Sequence[Entry], rule: OutcomeRule, notes: list[str]) -> tuple[list[Assessed], bool]:
    """The people who count, and whether their outcomes are scores. Remarks are added to `notes`."""
    written = {entry.outcome: entry.place for entry in reversed(entries) if entry.outcome is not None}
    places = {text: place for text, place in written.items() if identity(text) not in NO_VALUE}
    if not places:
        raise ValueError("nobody has an outcome")
    values, are_scores = _values(places, rule, notes)
    missing = sum(entry.outcome is not None and entry.outcome not in values for entry in entries)
    if missing and not are_scores and all(values.values()):
        raise ValueError(
            f"{missing:,} outcomes are empty and the rest are selected: fill in those that mean no"
        )
    if missing:
        notes.append(f"People with no outcome on record, who are left out: {missing:,}.")
    meanings: dict[str | None, float] = dict(values.items())
    if not are_scores:
        meanings[None] = 0.0
    if held := sum(entry.outcome is None for entry in entries):
        fate = "are left out" if are_scores else "count as not selected"
        notes.append(f"People who were held or got no decision, and {fate}: {held:,}.")
    counted = (entry for entry in entries if entry.outcome in meanings)
    return [Assessed(entry.split, entry.categories, meanings[entry.outcome]) for entry in counted], are_scores


def _values(places: Mapping[str, str], rule: OutcomeRule, notes: list[str]) -> tuple[dict[str, float], bool]:
    if rule.selected:
        return _by_label(places, rule.selected, notes), False
    numbers = _numbers(places)
    if rule.cutoff is None and not rule.scores:
        flags = {text: _YES_NO.get(identity(text), numbers.get(text, -1)) for text in places}
        odd = [text for text, flag in flags.items() if flag not in (0, 1)]
        if not odd:
            return flags, False
        if len(set(numbers.values())) < _FEWEST_SCORES:
            raise ValueError(
                f"{places[odd[-1]]}: the outcome {odd[-1]!r} is neither yes nor no. Name those that mean "
                f"selected with --selected, or give --scores or --cutoff. The outcomes are {_some(places)}"
            )
    for text in reversed(list(places)):
        if text not in numbers:
            raise ValueError(f"{places[text]}: cannot read the score {text!r}; write it like 1234.5")
    if rule.cutoff is None:
        return numbers, True
    notes.append(f"Selected means a score of at least {rule.cutoff:g}.")
    return {text: float(number >= rule.cutoff) for text, number in numbers.items()}, False


def _by_label(places: Collection[str], selected: Sequence[str], notes: list[str]) -> dict[str, float]:
    present = set(map(identity, places))
    for label in selected:
        if identity(label) not in present:
            raise ValueError(f"--selected {label!r} is nobody's outcome; they are {_some(places)}")
    chosen = set(map(identity, selected))
    values = {text: float(identity(text) in chosen) for text in places}
    others = _some([text for text in places if not values[text]]) or "nobody"
    notes.append(f"Selected: {_some(selected)}. Not selected: {others}.")
    return values


def _numbers(texts: Collection[str]) -> dict[str, float]:
    """A comma is read only where the column shows what it is: `1,234` alone could be either."""
    bare = {
        text: normalised(text).replace("\u2212", "-").replace(" ", "").removesuffix("%") for text in texts
    }
    if any(_POINTS_AND_COMMA.fullmatch(text) for text in bare.values()):
        bare = {key: text.replace(".", "").replace(",", ".") for key, text in bare.items()}
    elif any("." in text for text in bare.values()):
        bare = {
            key: text.replace(",", "") if _THOUSANDS.fullmatch(text) else text for key, text in bare.items()
        }
    elif any("," in text and not _THOUSANDS.fullmatch(text) for text in bare.values()):
        bare = {key: text.replace(",", ".") for key, text in bare.items()}
    return {key: float(text) for key, text in bare.items() if NUMBER.fullmatch(text)}


def _some(texts: Collection[str]) -> str:
    return quoted(sorted(map(normalised, texts)))
