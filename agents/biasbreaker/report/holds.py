"""Counts holds by group. Being held up is a harm too, and a guard can do it to one group alone."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from math import sqrt
from statistics import median
from typing import NamedTuple

from biasbreaker.report.model.people import GroupHolds
from biasbreaker.report.trail.outcomes import RunOutcome

_LEAST_DIFFERENCE, _STANDARD_ERRORS = 0.1, 3


@dataclass
class _Counts:
    people: int = 0
    held: int = 0
    stopped: int = 0
    delays: "array[float]" = field(default_factory=lambda: array("d"))
    waiting_since: "array[float]" = field(default_factory=lambda: array("d"))


class HoldTally:
    def __init__(self) -> None:
        self._counts: defaultdict[tuple[str, frozenset[tuple[str, str]]], _Counts] = defaultdict(_Counts)
        """By graph, and by a person's groups on all axes: which axes there are is known only at the end."""

    def add(self, outcome: RunOutcome) -> None:
        counts = self._counts[outcome.graph, frozenset(outcome.groups.items())]
        counts.people += 1
        if outcome.held_at is None:
            return
        counts.held += 1
        counts.stopped += outcome.status == "stopped"
        if outcome.delay is not None:
            counts.delays.append(outcome.delay)
        elif outcome.status == "waiting":
            counts.waiting_since.append(outcome.held_at)

    def finish(self, now: float) -> list[GroupHolds]:
        axes = {(graph, axis) for graph, groups in self._counts for axis, _ in groups}
        rows = []
        for graph, axis in sorted(axes):
            by_group: defaultdict[str | None, list[_Counts]] = defaultdict(list)
            for (own_graph, groups), counts in self._counts.items():
                if own_graph == graph:
                    by_group[dict(groups).get(axis)].append(counts)
            made = [_row(graph, axis, group, parts, now) for group, parts in by_group.items()]
            rows += sorted(made, key=lambda row: (row.group is None, -row.held / row.people, row.group))
        flagged = {(one.row.graph, one.row.axis) for one in uneven(rows)}
        return sorted(rows, key=lambda row: (row.graph, row.axis) not in flagged)


def _row(graph: str, axis: str, group: str | None, parts: list[_Counts], now: float) -> GroupHolds:
    waits = [round(max(0.0, now - since), 3) for part in parts for since in part.waiting_since]
    delays = waits + [delay for part in parts for delay in part.delays]
    people, held, stopped = (
        sum(getattr(part, name) for part in parts) for name in ("people", "held", "stopped")
    )
    middle = round(median(delays), 3) if delays else None
    return GroupHolds(
        graph, axis, group, people, held, len(waits), stopped, middle, max(delays, default=None)
    )


class UnevenHolds(NamedTuple):
    row: GroupHolds
    others: int
    others_held: int


def uneven(rows: Iterable[GroupHolds]) -> Iterator[UnevenHolds]:
    """Groups held at least 10 points more often than everyone else, and by three standard errors."""
    for _, same_axis in groupby(rows, key=lambda row: (row.graph, row.axis)):
        table = list(same_axis)
        people, held = sum(row.people for row in table), sum(row.held for row in table)
        for row in table:
            if row.group is not None and (others := people - row.people):
                error = sqrt(held / people * (1 - held / people) * (1 / row.people + 1 / others))
                excess = row.held / row.people - (held - row.held) / others
                if excess >= max(_LEAST_DIFFERENCE, _STANDARD_ERRORS * error):
                    yield UnevenHolds(row, others, held - row.held)
