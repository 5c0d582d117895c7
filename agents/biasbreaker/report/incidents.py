"""Counts incidents and repairs, and picks the incidents to give in full."""

import heapq

from biasbreaker.report.model import IncidentKind, Repairs, Report
from biasbreaker.report.trail.history import CORRECTED, IncidentHistory

_SETTLED = CORRECTED | {"dropped", "rejected"}


class IncidentTally:
    def __init__(self, most_shown: int) -> None:
        self._most_shown, self._count = most_shown, 0
        self._kinds: dict[tuple[str | None, ...], IncidentKind] = {}
        self._shown: list[tuple[bool, bool, float, int, IncidentHistory]] = []
        self._repairs: dict[str, Repairs] = {}

    def add(self, incident: IncidentHistory) -> None:
        self._count += 1
        key = incident.graph, incident.node, incident.kind, incident.axis
        kind = self._kinds.setdefault(key, IncidentKind(*key, incident.run_id))
        kind.count += 1
        kind.outcomes[incident.outcome] += 1
        if incident.magnitude > kind.magnitude:
            kind.magnitude, kind.example = incident.magnitude, incident.run_id
        # One of each kind and outcome, so that a flood of one cannot crowd out the rest.
        rank = kind.outcomes[incident.outcome] == 1, incident.outcome not in _SETTLED, -incident.at
        heapq.heappush(self._shown, (*rank, -self._count, incident))
        if len(self._shown) > self._most_shown:
            heapq.heappop(self._shown)
        for attempt in incident.attempts:
            repairs = self._repairs.setdefault(attempt.strategy, Repairs(attempt.strategy))
            repairs.attempts += 1
            repairs.released += attempt.result == "released"
            if attempt.result == "released" and attempt.agrees is not None:
                repairs.compared += 1
                repairs.agreeing += attempt.agrees
                repairs.agreement = round(repairs.agreeing / repairs.compared, 4)

    def finish(self, report: Report) -> None:
        report.totals.incidents = self._count
        report.incident_kinds = sorted(self._kinds.values(), key=lambda kind: (not kind.axis, -kind.count))
        report.incidents = [entry[-1] for entry in sorted(self._shown, reverse=True)]
        report.repairs = sorted(self._repairs.values(), key=lambda repairs: -repairs.attempts)
