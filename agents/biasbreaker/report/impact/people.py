"""The people of an impact analysis: a table's rows, or the trail's final answers joined to one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isclose
from pathlib import Path
from typing import TYPE_CHECKING, Any

from biasbreaker.rows import BadRow, Row, folded, read_rows

if TYPE_CHECKING:
    from biasbreaker.report.trail.outcomes import RunOutcome

UNKNOWN = (
    "", "-", "?", "unknown", "n/a", "#n/a", "na", "nan", "null", "\\n", "undisclosed", "not disclosed",
    "not specified", "not provided", "prefer not to say", "prefer not to answer", "declined",
    "decline to answer", "decline to state", "decline to self-identify", "i do not wish to answer",
)  # fmt: skip
_TOTALS = ("total", "totals", "total:", "grand total", "subtotal")


@dataclass(frozen=True, slots=True)
class Entry:
    """One person, with their outcome as it was written."""

    place: str
    split: str | None
    categories: tuple[str | None, ...]
    outcome: str | None
    """None for someone whom the guard held, and who so got no decision."""


class Demographics:
    """Reads categories, so that `Female` and `female ` are one, under the spelling that came first."""

    def __init__(
        self, path: Path, by: Sequence[str], split: str | None, unknown: Iterable[str], encoding: str
    ):
        self.by, self._split, self._path, self._encoding = tuple(by), split, path, encoding
        self._unknown = {*UNKNOWN, *map(folded, unknown)}
        self._spellings: dict[tuple[str, str], str] = {}
        self.taken_as_unknown: Counter[str] = Counter()

    def rows(self, column: str) -> Iterator[Entry]:
        """Each row, with `column` as its outcome. A bad row is an error: a rate without it would be wrong."""
        needed = [column, *self.by, *([self._split] if self._split else [])]
        unseen = set(needed)
        for row in read_rows(self._path, needed, self._encoding):
            place = f"{self._path.name}:{row.line}"
            if isinstance(row, BadRow):
                raise ValueError(f"{place}: {row.cause}")
            if isinstance(row.value, dict) and folded(_text(next(iter(row.value.values()), ""))) in _TOTALS:
                raise ValueError(f"{place}: this row is a total, not a person; delete it")
            unseen = {name for name in unseen if row.get(name) is None}
            split = self._spelling(self._split, _text(row.get(self._split))) if self._split else None
            categories = tuple(self._category(name, _text(row.get(name))) for name in self.by)
            yield Entry(place, split or None, categories, _text(row.get(column)))
        if unseen:
            raise ValueError(f"{self._path} has no row with {min(unseen)!r}")

    def _category(self, column: str, text: str) -> str | None:
        spelling = self._spelling(column, text)
        if folded(text).rstrip(".") not in self._unknown:
            return spelling
        self.taken_as_unknown[spelling] += 1
        return None

    def _spelling(self, column: str, text: str) -> str:
        return self._spellings.setdefault((column, folded(text).rstrip(".")), " ".join(text.split()))


def joined(
    demographics: Demographics,
    case_column: str,
    outcomes: Iterable["RunOutcome"],
    cases: Mapping[str, str],
    field: str | None,
    notes: list[str],
) -> list[Entry]:
    """One entry for each case, from its latest decision. `cases` gives the case of each run."""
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
    return [
        Entry(f"run {outcome.run_id}", person.split, person.categories, _answer(outcome, field))
        for case, outcome in latest.items()
        for person in [known.get(case, nobody)]
    ]


def _latest(outcomes: Iterable["RunOutcome"], cases: Mapping[str, str]) -> dict[object, "RunOutcome"]:
    ordered = sorted(outcomes, key=lambda outcome: (outcome.status == "decided", outcome.at))
    if len(graphs := sorted({outcome.graph for outcome in ordered})) > 1:
        raise ValueError(f"the trail holds several graphs: give --graph one of {', '.join(graphs)}")
    return {
        next((cases[run].strip() for run in outcome.run_ids if run in cases), outcome.run_ids): outcome
        for outcome in ordered
    }


def _answer(outcome: "RunOutcome", field: str | None) -> str | None:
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
