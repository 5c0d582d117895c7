"""Blind runs, as the audit trail has them. Few are held, so the queue does not know of them."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from biasbreaker.case_links import visible_links
from biasbreaker.report.source import typed_records
from biasbreaker_streams.audit.lines import RunKey
from biasbreaker_streams.audit.records import DecisionRecord, EndRecord, StartRecord
from biasbreaker_streams.engine import Engine
from biasbreaker_topics import limits
from biasbreaker_topics.base import Action, Coverage

NEWEST_RECORDS = 20_000
"""Of each partition, unless the whole trail is asked for."""
_PAGE = 50


class BlindQuery(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    only: Literal["blind", "partial", "failed", "skipped", "abandoned"] | None = None
    search: str = Field("", max_length=limits.NAME_LENGTH, description="A whole case, or run id.")
    offset: int = Field(0, ge=0)
    read: Literal["newest", "all"] | None = Field(None, description="Read the trail again first.")


@dataclass(slots=True)
class _Output:
    output_id: str
    node: str
    coverage: Coverage
    removed: dict[str, int]
    allowed: list[str]
    note: str | None
    held: bool


@dataclass(slots=True)
class _BlindRun:
    run_id: str
    graph: str
    at: float
    outputs: list[_Output] = field(default_factory=list)
    abandoned: bool = False

    @property
    def marks(self) -> list[str]:
        """Each way in which it fell short. It is `blind` only if there is none."""
        short = {one.coverage.value for one in self.outputs} - {"blind"}
        if self.abandoned:
            short.add("abandoned")
        return sorted(short) or ["blind"]


class BlindRuns:
    """Keeps the last reading of the trail, so that a filter or a page does not cost another."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._reading: tuple[list[_BlindRun], bool] | None = None

    def page(self, query: BlindQuery) -> dict[str, Any]:
        """The newest runs that match, and how many there are of each mark."""
        if query.read or self._reading is None:
            self._reading = self._read(None if query.read == "all" else NEWEST_RECORDS)
        runs, is_whole = self._reading
        if text := query.search.strip():
            wanted = {text, *(link.run_id for link in self._engine.cases(text))}
            runs = [run for run in runs if run.run_id in wanted]
        matching = [run for run in runs if query.only is None or query.only in run.marks]
        shown = matching[query.offset : query.offset + _PAGE]
        links = visible_links(self._engine, "runs go by their ids", [run.run_id for run in shown])
        cases = {link.run_id: link.case for link in links}
        removed: Counter[str] = Counter()
        for run in matching:
            removed.update({axis for output in run.outputs for axis in output.removed})
        return {
            "runs": [{"run": run, "marks": run.marks, "case": cases.get(run.run_id)} for run in shown],
            "offset": query.offset,
            "total": len(matching),
            "counts": Counter(mark for run in runs for mark in run.marks) | Counter(all=len(runs)),
            "removed": removed.most_common(),
            "is_whole": is_whole,
        }

    def _read(self, last: int | None) -> tuple[list[_BlindRun], bool]:
        """A run whose start is not among the `last` records is left out, since a part would mislead."""
        runs: list[_BlindRun] = []
        by_key: dict[RunKey, _BlindRun] = {}
        for record in typed_records(self._engine.audit(last)):
            if isinstance(record, StartRecord):
                by_key.pop(record.run_key, None)  # An id may be used again.
                if record.event.mode == "blind":
                    runs.append(_BlindRun(record.run_id, record.graph, record.at))
                    by_key[record.run_key] = runs[-1]
            elif isinstance(record, DecisionRecord) and (run := by_key.get(record.run_key)):
                if record.event.parent is None:
                    run.outputs.append(_output(record))
            elif isinstance(record, EndRecord) and (run := by_key.get(record.run_key)):
                run.abandoned |= record.cause == "abandoned"
        runs = [run for run in runs if run.outputs or run.abandoned]
        runs.sort(key=lambda run: run.at, reverse=True)
        return runs, last is None or self._engine.audit_size() <= last


def _output(record: DecisionRecord) -> _Output:
    event = record.event
    return _Output(
        output_id=record.decision.output_id,
        node=event.node,
        coverage=record.decision.coverage,
        removed=event.removed or {},
        allowed=list(event.allow or ()),
        note=event.note,
        held=record.decision.action is Action.FREEZE,
    )
