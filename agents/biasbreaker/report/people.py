"""The table of people, with one row for each. Every count of people in a report is taken from it.

Whether a decision may have been biased depends on findings that can lie anywhere in the trail, so the rows
are judged only once it has all been read.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby
from math import sqrt
from statistics import median
from typing import Any, NamedTuple

from biasbreaker.report.averages import NodeVersion
from biasbreaker.report.history import PRESUMED, RunHistory
from biasbreaker.report.model import Disparity, GroupHolds, People
from biasbreaker.report.outcomes import Fairness, Progress, ReleasedAnswer, RunOutcome
from biasbreaker.report.words import counted
from biasbreaker_topics.policy import Policy

_UNMEASURED = ("untested", "partly_tested", "partly_blind")
_DEFAULT_ALPHA = Policy().alpha
_LEAST_DIFFERENCE = 0.1
_STANDARD_ERRORS = 3


class Person(NamedTuple):
    outcome: RunOutcome
    row: Fairness | Progress
    """The one count of `People` that they are in."""
    findings: tuple[int, ...]
    """The places, among the report's findings, of those that may have touched their decision."""
    doubted: frozenset[NodeVersion] = frozenset()
    """The nodes that were biased for others, and whose answer for this person was not cleared."""


class _Path(NamedTuple):
    """All that decides whether a finding bears on a person, but for the time."""

    graph: str
    segment: str
    released: tuple[ReleasedAnswer, ...]
    axes: frozenset[str]


class PeopleTable:
    def __init__(self) -> None:
        self._outcomes: list[RunOutcome] = []
        self._shared: dict[Hashable, Any] = {}
        """Most people have most of their row in common, and a report may cover a million."""
        self._excess: defaultdict[NodeVersion, float] = defaultdict(float)
        """A node's confirmed breaches, less the false alarms that its error budget allows."""

    def add_run(self, run: RunHistory) -> None:
        alpha = run.start.policy.alpha if run.start else _DEFAULT_ALPHA
        for output in run.outputs.values():
            if output.was_tested:
                breached = bool(output.incident and output.incident.kind in ("breach", "circuit"))
                self._excess[run.graph, output.node, output.version] += breached - alpha

    def add(self, outcome: RunOutcome) -> None:
        parts = {name: getattr(outcome, name) for name in ("graph", "node", "released", "causes", "breaches")}
        shared = {name: self._shared.setdefault(part, part) for name, part in parts.items()}
        groups = self._shared.setdefault(("groups", *outcome.groups.items()), outcome.groups)
        self._outcomes.append(replace(outcome, answer=None, groups=groups, **shared))

    def judged(self, findings: list[Disparity]) -> list[Person]:
        often_biased = {node for node, excess in self._excess.items() if excess > 0}
        sources = [_origin_versions(finding, findings) for finding in findings]

        @cache
        def bearing_on(path: _Path) -> tuple[frozenset[NodeVersion], tuple[int, ...]]:
            places = (at for at, finding in enumerate(findings) if _touches(finding, path, sources[at]))
            return _not_cleared(path, often_biased), tuple(places)

        def person(outcome: RunOutcome) -> Person:
            if outcome.status != "decided":
                return Person(outcome, outcome.status, ())
            path = _Path(outcome.graph, outcome.segment, outcome.released, frozenset(outcome.groups))
            doubted, places = bearing_on(path)
            touching = tuple(at for at in places if _stood_at(findings[at], outcome.at))
            row = outcome.check
            if row != "biased" and (doubted or touching):
                row = "suspect"
            return Person(outcome, row, touching, doubted)

        return list(map(person, self._outcomes))


def _stood_at(finding: Disparity, at: float) -> bool:
    """A gap is there before it is found."""
    return finding.status != "lapsed" or at <= finding.updated


def _not_cleared(path: _Path, often_biased: set[NodeVersion]) -> frozenset[NodeVersion]:
    answers = [one for one in path.released if one.check in (*_UNMEASURED, "suspect")]
    return frozenset(
        (graph, node, version)
        for graph, node, version in often_biased
        if graph == path.graph and any(one.may_be_from(node, version) for one in answers)
    )


def _origin_versions(finding: Disparity, findings: list[Disparity]) -> set[str]:
    """The versions of the origin that show the gap themselves. Its other versions hand on no such gap."""
    subject = finding.graph, finding.origin, finding.axis
    return {one.version for one in findings if (one.graph, one.node, one.axis) == subject}


def _touches(finding: Disparity, path: _Path, origin_versions: set[str]) -> bool:
    if finding.graph != path.graph or finding.segment not in (None, path.segment):
        return False
    causing = [one for one in path.released if one.node in (finding.node, finding.origin)]
    if any(one.check == "corrected" for one in causing):
        return False
    if causing and all(one.protection == "blind" or finding.axis in one.masked for one in causing):
        return False
    met = {answer.version for answer in path.released if answer.node == finding.origin}
    if met and origin_versions and not met & origin_versions:
        return False
    passed = any(answer.may_be_from(finding.node, finding.version) for answer in path.released)
    # An input that was read, and held nothing of the axis, gave the node nothing to go by.
    unread = any(answer.check in _UNMEASURED for answer in path.released)
    return passed and (finding.axis in path.axes or unread)


def count_people(table: list[Person], most_listed: int) -> People:
    """`most_listed` is how many runs to name for each count."""
    decided = [one for one in table if one.outcome.status == "decided"]
    unequal = [one for one in table if one.outcome.causes & {"breach", *PRESUMED}]
    found = sum("breach" in one.outcome.causes for one in unequal)
    undecided = [one.outcome for one in table if one.outcome.status != "decided"]
    waiting = [one for one in undecided if one.status == "waiting"]
    people = People(
        total=len(table),
        decided=len(decided),
        protection=Counter(one.outcome.protection for one in decided),
        crashed=sum(one.crashed for one in undecided),
        bias_found=found,
        bias_presumed=len(unequal) - found,
        unequal=Counter(one.row for one in unequal),
        final_differed=sum(one.row == "biased" and one.outcome.final_differed for one in decided),
        would_hold=sum(one.outcome.would_hold for one in table),
        went_on=sum(one.check == "biased" for one in undecided),
        twin_differed=sum(one.outcome.twin_differed for one in decided),
        awaiting_resume=sum(one.awaits == "resume" for one in waiting),
        waiting_since=min((one.held_at or one.at for one in waiting), default=None),
        runs=_earliest(table, lambda one: one.row, most_listed),
        runs_by_protection=_earliest(decided, lambda one: one.outcome.protection, most_listed),
    )
    for row, count in Counter(one.row for one in table).items():
        setattr(people, row, count)
    return people


def _earliest(table: list[Person], kind: Callable[[Person], str], most: int) -> dict[str, list[str]]:
    by_kind: defaultdict[str, list[RunOutcome]] = defaultdict(list)
    for person in table if most else ():
        by_kind[kind(person)].append(person.outcome)
    return {
        name: list(map(_run_to_open, heapq.nsmallest(most, outcomes, key=lambda one: (one.at, one.run_id))))
        for name, outcomes in by_kind.items()
    }


def _run_to_open(outcome: RunOutcome) -> str:
    return outcome.run_ids[-1] if outcome.awaits == "review" else outcome.run_id


# Being held up is a harm too, and a guard can do it to one group alone.


def holds_by_group(table: list[Person], now: float) -> list[GroupHolds]:
    """Those who still wait count with their wait until `now`."""
    rows = []
    for graph, axis in sorted({(one.outcome.graph, axis) for one in table for axis in one.outcome.groups}):
        by_group: defaultdict[str | None, list[RunOutcome]] = defaultdict(list)
        for person in table:
            if person.outcome.graph == graph:
                by_group[person.outcome.groups.get(axis)].append(person.outcome)
        made = [_holds(graph, axis, group, members, now) for group, members in by_group.items()]
        rows += sorted(made, key=lambda row: (row.group is None, -row.held / row.people, row.group))
    flagged = {(one.row.graph, one.row.axis) for one in uneven(rows)}
    return sorted(rows, key=lambda row: (row.graph, row.axis) not in flagged)


def _holds(graph: str, axis: str, group: str | None, members: list[RunOutcome], now: float) -> GroupHolds:
    held = [one for one in members if one.held]
    waits = [round(max(0.0, now - (one.held_at or now)), 3) for one in held if one.status == "waiting"]
    delays = waits + [one.delay for one in held if one.delay is not None]
    return GroupHolds(
        graph=graph,
        axis=axis,
        group=group,
        people=len(members),
        held=len(held),
        waiting=len(waits),
        stopped=sum(one.status == "stopped" for one in held),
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
