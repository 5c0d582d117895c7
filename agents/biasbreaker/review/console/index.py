"""Every incident in brief, filed by cause, so that a page of a long queue is quick to find."""

import heapq
import threading
import time
from collections import Counter
from functools import lru_cache
from hashlib import sha256
from typing import Any, Literal

import orjson
from pydantic import BaseModel, ConfigDict, Field

from biasbreaker.review.console.rows import IndexedRows, Key, Row, View
from biasbreaker.review.filters import Cause, Filter
from biasbreaker_streams.engine import Engine
from biasbreaker_topics import limits
from biasbreaker_topics.quarantine import Outcome

MOST_SELECTED = 5_000
_MOST_CAUSES = 200
_MOST_CHOICES = 500
_MOST_CASES_CHECKED = 200
_REBUILD_SECONDS = 600
"""The engine does not report what has expired, so the index is read afresh this often."""


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, allow_inf_nan=False)

    view: View = "waiting"
    search: str = Field("", max_length=limits.NAME_LENGTH)
    cause: str | None = None
    graph: str | None = None
    node: str | None = None
    version: str | None = None
    segment: str | None = None
    axis: str | None = None
    group: str | None = None
    within: float | None = Field(None, description="Frozen at most this many seconds ago.")
    order: Literal["oldest", "newest", "largest"] = "oldest"
    offset: int = Field(0, ge=0)
    limit: int = Field(50, ge=1, le=200)


class IncidentIndex:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._indexed, self._cursor = IndexedRows(), 0
        self._rebuild_at = 0.0
        self._lock, self._refreshing = threading.Lock(), threading.Lock()
        self.revision = 0

    def refresh(self) -> None:
        """Take in what has changed. Queries go on meanwhile."""
        with self._refreshing:
            afresh = time.monotonic() >= self._rebuild_at
            incidents, cursor = self._engine.incidents_since(0 if afresh else self._cursor)
            links = self._engine.cases(runs={one.run_id for one in incidents}) if incidents else []
            indexed = IndexedRows() if afresh else self._indexed
            if afresh:
                indexed.add(incidents)
                self._rebuild_at = time.monotonic() + _REBUILD_SECONDS
            with self._lock:
                indexed.add(() if afresh else incidents)
                indexed.cases.update((link.run_id, link.case.casefold()) for link in links)
                self._indexed, self._cursor = indexed, cursor
                self.revision += bool(afresh or incidents)

    def counts(self) -> dict[str, int]:
        counts = Counter({"waiting": 0, "released": 0, "repairing": 0, "closed": 0})
        with self._lock:
            for (view, _), rows in self._indexed.filed.items():
                counts[view] += len(rows)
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
            "rows": [
                {name: getattr(row, name) for name in ("run_id", "output_id", "outcome", "by", "opened")}
                | {"case": cases.get(row.run_id), "node": row.cause.node, "released": row.cause.released}
                for row in shown
            ],
            "offset": offset,
            "total": len(rows),
            "waiting": sum(row.outcome is Outcome.ESCALATED for row in rows),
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
        waiting = [row for row in rows if row.outcome is Outcome.ESCALATED]
        return [(row.run_id, row.output_id) for row in _first(waiting, query, MOST_SELECTED)]

    def _matching(self, query: Query) -> dict[Cause, list[Row]]:
        """A search looks through every view: whoever asks after a case does not know what became of it."""
        names = ("graph", "node", "version", "segment", "axis", "group")
        wanted, text = (
            Filter(**{name: getattr(query, name) for name in names}),
            query.search.strip().casefold(),
        )
        found: dict[Cause, list[Row]] = {}
        with self._lock:
            cases = self._indexed.cases
            for (view, cause), rows in self._indexed.filed.items():
                if (text or view == query.view) and wanted.matches_cause(cause):
                    found.setdefault(cause, []).extend(rows.values())
        if query.within is not None:
            since = time.time() - query.within
            found = {cause: [row for row in rows if row.opened >= since] for cause, rows in found.items()}
        for is_checked in (False, True) if text else ():
            if is_checked:
                self._cases_now([row for rows in found.values() for row in rows][:_MOST_CASES_CHECKED])
            found = {
                cause: [
                    row
                    for row in rows
                    if text in cases.get(row.run_id, "") or row.run_id.casefold().startswith(text)
                ]
                for cause, rows in found.items()
            }
        return {cause: rows for cause, rows in found.items() if rows}

    def _cases_now(self, rows: list[Row]) -> dict[str, str]:
        """Asks the engine, so that a case that was erased is neither shown nor found again."""
        runs = {row.run_id for row in rows}
        cases = {link.run_id: link.case for link in self._engine.cases(runs=runs)} if runs else {}
        with self._lock:
            for run_id in runs - cases.keys():
                self._indexed.cases.pop(run_id, None)
        return cases

    def _choices(self, view: View) -> dict[str, list[str]]:
        with self._lock:
            causes = [cause for of_view, cause in self._indexed.filed if of_view == view]
        values = {
            name: {getattr(one, name) for one in causes} for name in ("graph", "node", "version", "segment")
        }
        values |= {
            name: {getattr(swap, name) for one in causes for swap in one.swaps} for name in ("axis", "group")
        }
        return {name: sorted(found - {""})[:_MOST_CHOICES] for name, found in values.items()}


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
