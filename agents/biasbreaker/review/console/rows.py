"""What the console keeps in memory of each incident. Payloads stay in the engine."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from biasbreaker.review.filters import Cause, cause_of, opened_at
from biasbreaker_topics.quarantine import Incident, Outcome

View = Literal["waiting", "released", "repairing", "closed"]
Key = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Row:
    run_id: str
    output_id: str
    cause: Cause
    outcome: Outcome
    by: str | None
    opened: float
    at: float
    magnitude: float

    @property
    def view(self) -> View:
        if self.outcome is Outcome.ESCALATED:
            return "released" if self.cause.released else "waiting"
        return "repairing" if self.outcome is Outcome.OPEN else "closed"


class IndexedRows:
    """The rows by view and cause, and their runs' cases in lower case."""

    def __init__(self) -> None:
        self.rows: dict[Key, Row] = {}
        self.filed: dict[tuple[View, Cause], dict[Key, Row]] = {}
        self.cases: dict[str, str] = {}
        self._causes: dict[Cause, Cause] = {}

    def add(self, incidents: Iterable[Incident]) -> None:
        for one in incidents:
            key, cause = (one.run_id, one.event_id), cause_of(one)
            if old := self.rows.get(key):
                del self.filed[old.view, old.cause][key]
                if not self.filed[old.view, old.cause]:
                    del self.filed[old.view, old.cause]
            cause, opened = self._causes.setdefault(cause, cause), opened_at(one)
            magnitude = one.decision.magnitude or (old.magnitude if old else 0.0)
            row = self.rows[key] = Row(*key, cause, one.outcome, one.by, opened, one.at, magnitude)
            self.filed.setdefault((row.view, cause), {})[key] = row
