"""Counts people by what they got.

Whether a decision may have been biased depends on findings that can lie anywhere in the trail. So people who
passed the same nodes with the same checks are pooled in cohorts, and the cohorts are judged at the end.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from math import inf
from typing import NamedTuple

from biasbreaker.report.model.graph import Disparity
from biasbreaker.report.model.people import People
from biasbreaker.report.trail.history import PRESUMED, RunHistory
from biasbreaker.report.trail.outcomes import Check, ReleasedAnswer, RunOutcome
from biasbreaker_topics.policy import Policy

NodeVersion = tuple[str, str, str]
"""A graph, a node and a version."""

_UNMEASURED = ("untested", "partly_tested")


class _Path(NamedTuple):
    graph: str
    segment: str
    released: tuple[ReleasedAnswer, ...]
    axes: frozenset[str]
    check: Check


@dataclass
class _Cohort:
    starts: "array[float]" = field(default_factory=lambda: array("d"))
    runs: list[tuple[float, str]] = field(default_factory=list)


class PeopleTally:
    def __init__(self, most_listed: int) -> None:
        self._people, self._most_listed = People(), most_listed
        self._cohorts: defaultdict[_Path, _Cohort] = defaultdict(_Cohort)
        self._runs: defaultdict[str, list[tuple[float, str]]] = defaultdict(list)
        self._excess: defaultdict[NodeVersion, float] = defaultdict(float)
        """A node's confirmed breaches, less the false alarms that its error budget allows."""

    def add_run(self, run: RunHistory) -> None:
        alpha = run.start.get("policy", {}).get("alpha", Policy.model_fields["alpha"].default)
        for output in run.outputs.values():
            if output.coverage in ("probed", "partial"):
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
            cohort = self._cohorts[
                _Path(outcome.graph, outcome.segment, outcome.released, axes, outcome.check)
            ]
            cohort.starts.append(outcome.at)
            listed = cohort.runs
        # The run that a reviewer has to open is the last one.
        listed.append((outcome.at, outcome.run_ids[-1 if outcome.awaits == "review" else 0]))
        if len(listed) > 2 * self._most_listed:
            listed[:] = sorted(listed)[: self._most_listed]

    def finish(self, findings: Iterable[Disparity]) -> tuple[People, list[Disparity]]:
        """The counts, and the findings with how many decisions each of them touched."""
        findings, touched, counts = list(findings), Counter[int](), Counter[str]()
        often_biased = {node for node, excess in self._excess.items() if excess > 0}
        sources = [_origin_versions(finding, findings) for finding in findings]
        for path, cohort in self._cohorts.items():
            until = inf if _passed_unmeasured(path, often_biased) else -inf
            for at, finding in enumerate(findings):
                if _touches(finding, path, sources[at]):
                    end = finding.updated if finding.status == "lapsed" else inf
                    touched[at] += sum(start <= end for start in cohort.starts)
                    until = max(until, end)
            until = -inf if path.check == "biased" else until
            counts.update("suspect" if start <= until else path.check for start in cohort.starts)
            for start, run_id in cohort.runs:
                self._runs["suspect" if start <= until else path.check].append((start, run_id))
        runs = {
            name: [run for _, run in sorted(one)[: self._most_listed]] for name, one in self._runs.items()
        }
        people = replace(self._people, runs={name: ids for name, ids in runs.items() if ids})
        for check, count in counts.items():
            setattr(people, check, count)
        return people, [replace(finding, decisions=touched[at]) for at, finding in enumerate(findings)]


def _passed_unmeasured(path: _Path, often_biased: set[NodeVersion]) -> bool:
    """An answer went out unchecked from a node that was biased for others. A lost one may be any node's."""
    return any(
        graph == path.graph and answer.check in _UNMEASURED and answer[:2] in ((node, version), ("", ""))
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
    passed = any(answer[:2] in ((finding.node, finding.version), ("", "")) for answer in path.released)
    # An input that was read, and held nothing of the axis, gave the node nothing to go by.
    unread = any(answer.check in _UNMEASURED for answer in path.released)
    return passed and (finding.axis in path.axes or unread)
