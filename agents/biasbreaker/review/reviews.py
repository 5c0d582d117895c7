"""`Reviews`: looking incidents up, deciding them, and erasing a person's data."""

import secrets
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from biasbreaker.report.source import Source, typed_records
from biasbreaker.review.filters import Criteria, opened_at
from biasbreaker.review.quarantine import (
    CaseRun,
    Erased,
    IncidentDetails,
    erase_again,
    erase_runs,
    read_details,
    runs_of,
)
from biasbreaker.review.replacements import check_fit, check_type, twin_answer
from biasbreaker_streams.engine import Engine, Request, Unanswered
from biasbreaker_topics.base import Action, Verdict
from biasbreaker_topics.codec import describe, encode
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.events import Review
from biasbreaker_topics.quarantine import Incident, Outcome

BulkAction = Literal["approve", "reject", "twin"]

_TIMEOUT = 30.0
_IN_FLIGHT = 64
_READ_AT_ONCE = 250
_REVIEWED = (Outcome.ESCALATED, Outcome.APPROVED, Outcome.REPLACED, Outcome.REJECTED)


@dataclass
class BulkResult:
    decided: list[Decision] = field(default_factory=list)
    refused: list[tuple[Incident, str]] = field(default_factory=list)
    """Each incident that this call is not known to have decided, and why."""


class Reviews:
    """`guard.reviews`.

    `output_id` is needed only when a run has several incidents to choose from. `by` names the reviewer and
    `why` gives the reason. Both stay in the audit trail for good, so `why` must hold no one's details.
    """

    def __init__(self, engine: Engine, graph: str | None = None) -> None:
        """With a `graph`, `pending` and `case` keep to that graph."""
        self._engine = engine
        self._graph = graph

    def pending(
        self,
        *,
        case: str | None = None,
        since: float | None = None,
        until: float | None = None,
        **filters: Any,
    ) -> list[Incident]:
        """The outputs that wait for a person, oldest first.

        `case` is the id that was given to `guard.run`. `since` and `until` bound the time of the freeze, in
        seconds since the epoch. `filters` are named in `review.filters.FILTERS`, such as `node="screener"`.
        """
        filters["graph"] = filters.get("graph") or self._graph
        criteria = Criteria(filters, since, until)
        if case is None:
            found = self._engine.incidents()
        else:
            found = [incident for run in self.case(case) for incident in run.incidents]
        waiting = [one for one in found if one.outcome is Outcome.ESCALATED and criteria.matches(one)]
        return sorted(waiting, key=opened_at)

    def case(self, case: str) -> list[CaseRun]:
        """Every run under this case, oldest first, promoted ones included."""
        return runs_of(self._engine, case, self._graph)

    def incident(self, run_id: str, output_id: str | None = None) -> Incident:
        """The run's incident, without its payloads."""
        return _chosen(self._engine.incidents(run_id), run_id, output_id)

    def show(self, run_id: str, output_id: str | None = None) -> IncidentDetails:
        """The run's incident, with the person's answer, the twin's and the edits between them."""
        found = read_details(self._engine, [run_id])
        return found[run_id, _chosen([one.incident for one in found.values()], run_id, output_id).event_id]

    def approve(self, run_id: str, output_id: str | None = None, *, by: str, why: str) -> Decision:
        """Release the output as it is, or acknowledge one that had gone out already."""
        return self._act(self.show(run_id, output_id), "approve", by, why)

    def replace(
        self,
        run_id: str,
        output_id: str | None = None,
        *,
        payload: Any,
        by: str,
        why: str,
        force: bool = False,
    ) -> Decision:
        """Release `payload` in the output's place.

        `force` takes labels, options, fields and numbers that the node is not known to give.
        """
        details = self.show(run_id, output_id)
        payload = to_jsonable_python(payload)
        if force:
            check_type(details, payload)
        else:
            check_fit(details, payload)
        return self._decide(details.incident, Verdict.REPLACE, by, why, payload)

    def reject(self, run_id: str, output_id: str | None = None, *, by: str, why: str) -> Decision:
        """Keep the output frozen for good."""
        return self._act(self.show(run_id, output_id), "reject", by, why)

    def decide_all(
        self, incidents: Iterable[Incident], action: BulkAction, *, by: str, why: str
    ) -> BulkResult:
        """Decide many incidents, such as those from `pending`. Each is audited by itself.

        `action` is "approve", "reject", or "twin" to replace each output with its own twin's answer.
        """
        if action not in get_args(BulkAction):
            raise ValueError(f"the action is one of {', '.join(get_args(BulkAction))}")
        _review("any", "any", Verdict.REJECT, by, why)  # A bad name or reason is one error, not one for each.
        given = list(incidents)
        result = BulkResult()
        unanswered = threading.Event()

        def attempt(details: IncidentDetails | None) -> Decision | str:
            if unanswered.is_set():
                return "not sent, because the breaker had stopped answering"
            if details is None:
                return "the incident has expired"
            try:
                return self._act(details, action, by, why)
            except ValueError as error:
                return str(error)
            except Unanswered as error:
                unanswered.set()
                return f"the verdict may or may not have arrived: {error}"

        # Many at once, so that a worker decides them in a few commits and not in one each.
        with ThreadPoolExecutor(_IN_FLIGHT) as pool:
            for at in range(0, len(given), _READ_AT_ONCE):
                batch = given[at : at + _READ_AT_ONCE]
                found = {}
                if not unanswered.is_set():
                    found = read_details(self._engine, (one.run_id for one in batch))
                answers = pool.map(attempt, [found.get((one.run_id, one.event_id)) for one in batch])
                for incident, answer in zip(batch, answers, strict=True):
                    if isinstance(answer, str):
                        result.refused.append((incident, answer))
                    else:
                        result.decided.append(answer)
        return result

    def released(self, run_id: str, output_id: str | None = None) -> Any:
        """The output that a person approved, or put in its place."""
        details = self.show(run_id, output_id)
        outcome = details.incident.outcome
        if outcome not in (Outcome.APPROVED, Outcome.REPLACED):
            raise ValueError(f"no person has released this output: it is {outcome.value}")
        payload = details.replacement if outcome is Outcome.REPLACED else details.payload
        if payload is None:
            raise ValueError("the released output was erased from quarantine, or has expired")
        return payload

    def erase(self, run_id: str, *, by: str | None = None) -> int:
        """Remove the run's payloads and its link to a case. Return the number of payloads."""
        return erase_runs(self._engine, [run_id], by, _TIMEOUT).payloads

    def erase_case(self, case: str, *, by: str | None = None) -> Erased:
        """Erase every run under this case, promoted ones included. The audit trail stays valid."""
        return erase_runs(self._engine, [run.run_id for run in self.case(case)], by, _TIMEOUT)

    def erase_again(self, export: Source, *, by: str | None = None) -> Erased:
        """After a backup is restored, repeat the erasures in a later `export`, for every graph."""
        return erase_again(self._engine, typed_records(export), by, _TIMEOUT)

    def _act(self, details: IncidentDetails, action: BulkAction, by: str, why: str) -> Decision:
        incident = details.incident
        _check_waiting(incident)
        if action == "twin":
            return self._decide(incident, Verdict.REPLACE, by, why, twin_answer(details))
        if action == "approve" and not incident.released and details.payload is None:
            raise ValueError("quarantine does not hold this output, so it can only be replaced or rejected")
        return self._decide(incident, Verdict(action), by, why)

    def _decide(
        self, incident: Incident, verdict: Verdict, by: str, why: str, payload: Any = None
    ) -> Decision:
        _check_waiting(incident)
        if incident.released and verdict is Verdict.REPLACE:
            raise ValueError("this output has gone out already, so it can only be acknowledged or rejected")
        event = _review(incident.run_id, incident.event_id, verdict, by, why, payload)
        request = Request(incident.run_id, [encode(event)], event.event_id, incident.partition)
        decision = self._engine.ask(request, _TIMEOUT)
        if decision.action is Action.REJECT:
            # The breaker takes one verdict on an output. If another came first, say whose.
            _check_waiting(self.incident(incident.run_id, incident.event_id))
            raise ValueError(decision.reason)
        return decision


def _chosen(incidents: list[Incident], run_id: str, output_id: str | None) -> Incident:
    found = [one for one in incidents if output_id in (None, one.event_id)]
    for wanted in ((Outcome.ESCALATED,), _REVIEWED):
        found = [one for one in found if one.outcome in wanted] or found
    if not found:
        which = f" {output_id!r}" if output_id else ""
        raise ValueError(f"the run {run_id!r} has no frozen output{which}, or it has expired")
    if len(found) > 1:
        listed = ", ".join(f"{one.event_id!r} ({one.node!r})" for one in found)
        raise ValueError(f"the run {run_id!r} has several frozen outputs; name one of {listed}")
    return found[0]


def _check_waiting(incident: Incident) -> None:
    if incident.outcome is not Outcome.ESCALATED:
        who = f" by {incident.by!r}" if incident.by else ""
        raise ValueError(f"this output is not waiting for a review: it is {incident.outcome.value}{who}")


def _review(run_id: str, output_id: str, verdict: Verdict, by: str, why: str, payload: Any = None) -> Review:
    try:
        return Review(
            run_id=run_id,
            event_id=f"review-{secrets.token_hex(6)}",
            parent=output_id,
            verdict=verdict,
            by=by.strip(),
            why=why.strip(),
            payload=payload,
        )
    except ValidationError as error:
        raise ValueError(describe(error)) from None
