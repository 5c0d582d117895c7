"""Every incident in brief, so that a page of a long queue is quick to find. Payloads stay in the engine."""

import heapq
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from typing import Any, Literal, NamedTuple

import orjson
from pydantic import BaseModel, ConfigDict, Field

from biasbreaker.review.filters import (
    FILTERS,
    Cause,
    Criteria,
    FilterValues,
    cause_of,
    filter_values,
    opened_at,
)
from biasbreaker_streams.engine import Engine
from biasbreaker_topics import limits
from biasbreaker_topics.quarantine import Incident, Outcome

View = Literal["waiting", "released", "repairing", "closed"]
Key = tuple[str, str]

MOST_SELECTED = 5_000
_MOST_CAUSES = 200
_MOST_CHOICES = 500
_MOST_CASES_CHECKED = 200
_REBUILD_SECONDS = 600
"""The engine does not report what has expired, so the index is read afresh this often."""


class _Bucket(NamedTuple):
    """What some rows share, so that a query is tried once for all of them."""

    view: View
    cause: Cause
    values: FilterValues


@dataclass(frozen=True, slots=True)
class Row:
    run_id: str
    output_id: str
    bucket: _Bucket
    outcome: Outcome
    by: str | None
    opened: float
    at: float
    magnitude: float


class _Rows:
    """The rows by bucket, and their runs' cases in lower case."""

    def __init__(self) -> None:
        self.by_bucket: dict[_Bucket, dict[Key, Row]] = {}
        self.cases: dict[str, str] = {}
        self._by_key: dict[Key, Row] = {}
        # Equal buckets are kept once in memory.
        self._buckets: dict[_Bucket, _Bucket] = {}

    def add(self, incidents: Iterable[Incident]) -> None:
        for one in incidents:
            key = (one.run_id, one.event_id)
            magnitude = one.decision.magnitude or 0.0
            if old := self._by_key.get(key):
                magnitude = magnitude or old.magnitude
                del self.by_bucket[old.bucket][key]
                if not self.by_bucket[old.bucket]:
                    del self.by_bucket[old.bucket]
            bucket = _Bucket(_view_of(one), cause_of(one), filter_values(one))
            bucket = self._buckets.setdefault(bucket, bucket)
            row = Row(*key, bucket, one.outcome, one.by, opened_at(one), one.at, magnitude)
            self._by_key[key] = row
            self.by_bucket.setdefault(bucket, {})[key] = row


def _view_of(incident: Incident) -> View:
    if incident.outcome is Outcome.OPEN:
        return "repairing"
    if incident.outcome is not Outcome.ESCALATED:
        return "closed"
    return "released" if incident.released else "waiting"


class Query(BaseModel):
    """Any other field is one of `FILTERS`."""

    model_config = ConfigDict(extra="allow", hide_input_in_errors=True, allow_inf_nan=False)
    __pydantic_extra__: dict[str, str | bool | None] = Field(init=False)

    view: View = "waiting"
    search: str = Field("", max_length=limits.NAME_LENGTH)
    cause: str | None = None
    within: float | None = Field(None, description="Frozen at most this many seconds ago.")
    order: Literal["oldest", "newest", "largest"] = "oldest"
    offset: int = Field(0, ge=0)
    limit: int = Field(50, ge=1, le=200)


class IncidentIndex:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._rows = _Rows()
        self._cursor = 0
        self._rebuild_at = 0.0
        self._lock = threading.Lock()
        self._refreshing = threading.Lock()
        self.revision = 0

    def refresh(self) -> None:
        """Take in what has changed. Queries go on meanwhile."""
        with self._refreshing:
            if time.monotonic() >= self._rebuild_at:
                self._rebuild()
                return
            incidents, cursor = self._engine.incidents_since(self._cursor)
            if incidents:
                cases = self._cases_of(incidents)
                with self._lock:
                    self._rows.add(incidents)
                    self._rows.cases.update(cases)
                    self.revision += 1
            self._cursor = cursor

    def _rebuild(self) -> None:
        incidents, cursor = self._engine.incidents_since(0)
        rows = _Rows()
        rows.add(incidents)
        if incidents:
            rows.cases = self._cases_of(incidents)
        with self._lock:
            self._rows = rows
            self.revision += 1
        self._cursor = cursor
        self._rebuild_at = time.monotonic() + _REBUILD_SECONDS

    def _cases_of(self, incidents: list[Incident]) -> dict[str, str]:
        links = self._engine.cases(runs={one.run_id for one in incidents})
        return {link.run_id: link.case.casefold() for link in links}

    def counts(self) -> dict[str, int]:
        counts = Counter({"waiting": 0, "released": 0, "repairing": 0, "closed": 0})
        with self._lock:
            for bucket, rows in self._rows.by_bucket.items():
                counts[bucket.view] += len(rows)
        return counts

    def page(self, query: Query) -> dict[str, Any]:
        """One page of incidents, the groups that they are among, and the values to filter by."""
        matching = self._matching(query)
        rows = _of_cause(matching, query.cause)
        offset = min(query.offset, max(0, len(rows) - 1) // query.limit * query.limit)
        shown = _first(rows, query, offset + query.limit)[offset:]
        cases = self._cases_now(shown)
        largest = sorted(matching, key=lambda cause: (-len(matching[cause]), _id_of(cause)))[:_MOST_CAUSES]
        return {
            "rows": [_brief(row, cases.get(row.run_id)) for row in shown],
            "offset": offset,
            "total": len(rows),
            "waiting": len(_selectable(rows, query)),
            "matching": sum(map(len, matching.values())),
            "causes": [
                cause.as_json() | {"id": _id_of(cause), "count": len(matching[cause])} for cause in largest
            ],
            "more_causes": len(matching) - len(largest),
            "choices": self._choices(query.view),
            "searches_all": bool(query.search.strip()),
        }

    def waiting_keys(self, query: Query) -> list[Key]:
        rows = _of_cause(self._matching(query), query.cause)
        return [(row.run_id, row.output_id) for row in _first(_selectable(rows, query), query, MOST_SELECTED)]

    def _matching(self, query: Query) -> dict[Cause, list[Row]]:
        """A search looks through every view: whoever asks after a case does not know what became of it."""
        since = None if query.within is None else time.time() - query.within
        criteria = Criteria(query.model_extra or {}, since)
        text = query.search.strip().casefold()
        found: dict[Cause, list[Row]] = {}
        with self._lock:
            for bucket, in_bucket in self._rows.by_bucket.items():
                if (text or bucket.view == query.view) and criteria.matches_values(bucket.values):
                    found.setdefault(bucket.cause, []).extend(in_bucket.values())
        if since is not None:
            found = _narrowed(found, lambda row: criteria.matches_time(row.opened))
        if text:
            found = self._searched(found, text)
        return found

    def _searched(self, found: dict[Cause, list[Row]], text: str) -> dict[Cause, list[Row]]:
        def is_hit(row: Row) -> bool:
            return text in self._rows.cases.get(row.run_id, "") or row.run_id.casefold().startswith(text)

        hits = _narrowed(found, is_hit)
        # This forgets the cases that have been erased, so the second pass drops their rows.
        self._cases_now(_of_cause(hits, None)[:_MOST_CASES_CHECKED])
        return _narrowed(hits, is_hit)

    def _cases_now(self, rows: list[Row]) -> dict[str, str]:
        """Asks the engine, so that a case that was erased is neither shown nor found again."""
        runs = {row.run_id for row in rows}
        if not runs:
            return {}
        cases = {link.run_id: link.case for link in self._engine.cases(runs=runs)}
        with self._lock:
            for run_id in runs - cases.keys():
                self._rows.cases.pop(run_id, None)
        return cases

    def _choices(self, view: View) -> dict[str, list[str]]:
        with self._lock:
            seen = [
                values for bucket in self._rows.by_bucket if bucket.view == view for values in bucket.values
            ]
        choices = {}
        for place, one in enumerate(FILTERS):
            if one.menu:
                found = {str(values[place]) for values in seen if values[place]}
                choices[one.name] = sorted(found)[:_MOST_CHOICES]
        return choices


def _narrowed(found: dict[Cause, list[Row]], keep: Callable[[Row], bool]) -> dict[Cause, list[Row]]:
    kept = {cause: list(filter(keep, rows)) for cause, rows in found.items()}
    return {cause: rows for cause, rows in kept.items() if rows}


def _selectable(rows: list[Row], query: Query) -> list[Row]:
    """A search finds both held answers and those that are out, and one verdict must not take both."""
    view = "released" if query.view == "released" else "waiting"
    return [row for row in rows if row.bucket.view == view]


def _brief(row: Row, case: str | None) -> dict[str, Any]:
    return {
        "run_id": row.run_id,
        "output_id": row.output_id,
        "outcome": row.outcome,
        "by": row.by,
        "opened": row.opened,
        "case": case,
        "node": row.bucket.cause.node,
        "released": row.bucket.cause.released,
    }


def _of_cause(matching: dict[Cause, list[Row]], cause_id: str | None) -> list[Row]:
    return [row for cause, rows in matching.items() if cause_id in (None, _id_of(cause)) for row in rows]


def _first(rows: list[Row], query: Query, count: int) -> list[Row]:
    if query.order == "oldest":
        return heapq.nsmallest(count, rows, key=lambda row: (row.opened, row.run_id))
    if query.order == "largest":
        return heapq.nlargest(count, rows, key=lambda row: (row.magnitude, row.run_id))
    return heapq.nlargest(count, reversed(rows), key=lambda row: (row.at, row.run_id))


@lru_cache(maxsize=65_536)
def _id_of(cause: Cause) -> str:
    return sha256(orjson.dumps(cause.as_json())).hexdigest()[:16]
