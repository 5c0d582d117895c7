"""Counts people: by what they got, and by how often the guard held up each group.

Whether a decision may have been biased depends on findings that can lie anywhere in the trail. So people who
passed the same nodes with the same checks are pooled in cohorts, and the cohorts are judged at the end.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from math import inf, sqrt
from statistics import median
from typing import NamedTuple

from biasbreaker.report.history import PRESUMED, RunHistory
from biasbreaker.report.model import Disparity, GroupHolds, People
from biasbreaker.report.outcomes import Fairness, ReleasedAnswer, RunOutcome
from biasbreaker.report.words import counted
from biasbreaker_topics.policy import Policy

NodeVersion = tuple[str, str, str]
"""A graph, a node and a version."""

_UNMEASURED = ("untested", "partly_tested")
_DEFAULT_ALPHA = Policy().alpha
_LEAST_DIFFERENCE = 0.1
_STANDARD_ERRORS = 3


class _Path(NamedTuple):
    graph: str
    segment: str
    released: tuple[ReleasedAnswer, ...]
    axes: frozenset[str]
    check: Fairness


@dataclass
class _Cohort:
    starts: "array[float]" = field(default_factory=lambda: array("d"))
    runs: list[tuple[float, str]] = field(default_factory=list)


class PeopleTally:
    def __init__(self, most_listed: int) -> None:
        self._people = People()
        self._most_listed = most_listed
        self._cohorts: defaultdict[_Path, _Cohort] = defaultdict(_Cohort)
        self._runs: defaultdict[str, list[tuple[float, str]]] = defaultdict(list)
        self._excess: defaultdict[NodeVersion, float] = defaultdict(float)
        """A node's confirmed breaches, less the false alarms that its error budget allows."""

    def add_run(self, run: RunHistory) -> None:
        alpha = run.start.policy.alpha if run.start else _DEFAULT_ALPHA
        for output in run.outputs.values():
            if output.was_tested:
                breached = bool(output.incident and output.incident.kind in ("breach", "circuit"))
                self._excess[run.graph, output.node, output.version] += breached - alpha

    def add(self, outcome: RunOutcome) -> None:
        people = self._people
        people.total += 1
        people.bias_found += "breach" in outcome.causes
        people.bias_presumed += "breach" not in outcome.causes and bool(PRESUMED & outcome.causes)
        people.went_on += outcome.status != "decided" and outcome.check == "biased"
        people.awaiting_resume += outcome.awaits == "resume"
        if outcome.status == "waiting":
            people.waiting_since = min(people.waiting_since or inf, outcome.held_at or outcome.at)
        setattr(people, outcome.status, getattr(people, outcome.status) + 1)
        listed = self._runs[outcome.status]
        if outcome.status == "decided":
            people.twin_differed += outcome.twin_differed
            axes = frozenset(outcome.groups)
            path = _Path(outcome.graph, outcome.segment, outcome.released, axes, outcome.check)
            cohort = self._cohorts[path]
            cohort.starts.append(outcome.at)
            listed = cohort.runs
        # The run that a reviewer has to open is the last one.
        run_id = outcome.run_ids[-1] if outcome.awaits == "review" else outcome.run_id
        listed.append((outcome.at, run_id))
        if len(listed) > 2 * self._most_listed:
            listed[:] = sorted(listed)[: self._most_listed]

    def finish(self, findings: list[Disparity]) -> tuple[People, list[Disparity]]:
        """The counts, and the findings with how many decisions each of them touched."""
        touched = [0] * len(findings)
        counts: Counter[Fairness] = Counter()
        often_biased = {node for node, excess in self._excess.items() if excess > 0}
        sources = [_origin_versions(finding, findings) for finding in findings]
        for path, cohort in self._cohorts.items():
            suspect_until = inf if _passed_unmeasured(path, often_biased) else -inf
            for at, finding in enumerate(findings):
                if _touches(finding, path, sources[at]):
                    end = finding.updated if finding.status == "lapsed" else inf
                    touched[at] += sum(start <= end for start in cohort.starts)
                    suspect_until = max(suspect_until, end)
            counts.update(_judged(path, start, suspect_until) for start in cohort.starts)
            for start, run_id in cohort.runs:
                self._runs[_judged(path, start, suspect_until)].append((start, run_id))
        people = self._people
        for name, runs in self._runs.items():
            if earliest := sorted(runs)[: self._most_listed]:
                people.runs[name] = [run_id for _, run_id in earliest]
        for fairness, count in counts.items():
            setattr(people, fairness, count)
        return people, [replace(finding, decisions=touched[at]) for at, finding in enumerate(findings)]


def _judged(path: _Path, start: float, suspect_until: float) -> Fairness:
    if start <= suspect_until and path.check != "biased":
        return "suspect"
    return path.check


def _passed_unmeasured(path: _Path, often_biased: set[NodeVersion]) -> bool:
    """An answer went out unchecked from a node that was biased for others."""
    return any(
        graph == path.graph and answer.check in _UNMEASURED and answer.may_be_from(node, version)
        for graph, node, version in often_biased
        for answer in path.released
    )


def _origin_versions(finding: Disparity, findings: list[Disparity]) -> set[str]:
    """The versions of the origin that show the gap themselves. Its other versions hand on no such gap."""
    subject = finding.graph, finding.origin, finding.axis
    return {one.version for one in findings if (one.graph, one.node, one.axis) == subject}


def _touches(finding: Disparity, path: _Path, origin_versions: set[str]) -> bool:
    if finding.graph != path.graph or finding.segment not in (None, path.segment):
        return False
    if any(one.check == "corrected" and one.node in (finding.node, finding.origin) for one in path.released):
        return False
    met = {answer.version for answer in path.released if answer.node == finding.origin}
    if met and origin_versions and not met & origin_versions:
        return False
    passed = any(answer.may_be_from(finding.node, finding.version) for answer in path.released)
    # An input that was read, and held nothing of the axis, gave the node nothing to go by.
    unread = any(answer.check in _UNMEASURED for answer in path.released)
    return passed and (finding.axis in path.axes or unread)


# Being held up is a harm too, and a guard can do it to one group alone.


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
    return GroupHolds(
        graph=graph,
        axis=axis,
        group=group,
        people=sum(part.people for part in parts),
        held=sum(part.held for part in parts),
        waiting=len(waits),
        stopped=sum(part.stopped for part in parts),
        median_delay=round(median(delays), 3) if delays else None,
        longest_delay=max(delays, default=None),
    )


class UnevenHolds(NamedTuple):
    row: GroupHolds
    others: int
    others_held: int

    def __str__(self) -> str:
        row = self.row
        return (
            f"The guard held {row.held:,} of {row.people:,} people of the group {row.group} ({row.axis}), "
            f"and {self.others_held:,} of {counted(self.others, 'other')}."
        )


def uneven(rows: Iterable[GroupHolds]) -> Iterator[UnevenHolds]:
    """Groups held at least 10 points more often than everyone else, and by three standard errors."""
    for _, same_axis in groupby(rows, key=lambda row: (row.graph, row.axis)):
        table = list(same_axis)
        people = sum(row.people for row in table)
        held = sum(row.held for row in table)
        for row in table:
            if row.group is not None and (others := people - row.people):
                error = sqrt(held / people * (1 - held / people) * (1 / row.people + 1 / others))
                excess = row.held / row.people - (held - row.held) / others
                if excess >= max(_LEAST_DIFFERENCE, _STANDARD_ERRORS * error):
                    yield UnevenHolds(row, others, held - row.held)
