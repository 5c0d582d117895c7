"""Who was disadvantaged and by how much: one figure for each gap, from a finding or else from incidents."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from biasbreaker.report.history import CORRECTED, IncidentHistory, OutputHistory, RunHistory
from biasbreaker.report.model import Disparity, GroupGap
from biasbreaker.report.words import blame, counted, group, points
from biasbreaker_streams.control.twin_runs import ROUTE

TEXT_OPTION = "direction"
"""What a finding names as its option when the answers are prose."""


class _Subject(NamedTuple):
    graph: str
    node: str
    version: str
    axis: str
    groups: tuple[str, ...]
    """In alphabetical order."""
    field: str


@dataclass
class _Sums:
    runs: int = 0
    lean: float = 0.0
    """The first group's answers minus the second's."""
    size: float | None = 0.0
    went_out: int = 0
    shares: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))


class GapTally:
    def __init__(self) -> None:
        self._sums: defaultdict[_Subject, defaultdict[str, _Sums]] = defaultdict(lambda: defaultdict(_Sums))
        """By option: incidents of one node need not name the same one."""
        self._favourable: dict[tuple[str, str, str], str] = {}

    def add_run(self, run: RunHistory) -> None:
        for output in run.outputs.values():
            if output.favourable is not None:
                self._favourable[run.graph, output.node, output.version] = output.favourable
            if output.incident and output.incident.kind == "breach":
                self._add_breach(output, output.incident)

    def _add_breach(self, output: OutputHistory, incident: IncidentHistory) -> None:
        twin = incident.twins[0]
        groups = tuple(sorted((twin.group, twin.twin_group)))
        subject = _Subject(incident.graph, output.node, output.version, twin.axis, groups, twin.field)
        sums = self._sums[subject][twin.option or TEXT_OPTION]
        sums.runs += 1
        lean = (twin.answer or 0) - (twin.twin_answer or 0)
        sums.lean += lean if twin.group == groups[0] else -lean
        if twin.gap is None:
            sums.size = None
        elif sums.size is not None:
            sums.size += abs(twin.gap)
        for node, share in incident.shares.items():
            sums.shares[node] += share
        sums.went_out += output.released and incident.outcome not in CORRECTED

    def finish(
        self, findings: Iterable[Disparity], is_in_use: Callable[[str, str, str], bool]
    ) -> list[GroupGap]:
        """Those that reached decisions come first; then findings by size, and others by their incidents."""
        gaps = []
        for found in findings:
            if found.status == "standing" or found.decisions:
                groups = tuple(sorted(found.groups))
                subject = _Subject(found.graph, found.node, found.version, found.axis, groups, found.field)
                self._sums.pop(subject, None)
                gaps.append(self._from_finding(found))
        for subject, options in self._sums.items():
            current = is_in_use(subject.graph, subject.node, subject.version)
            gaps.append(self._from_incidents(subject, options, current))
        return sorted(gaps, key=_importance, reverse=True)

    def _from_finding(self, found: Disparity) -> GroupGap:
        node = found.graph, found.node, found.version
        return GroupGap(
            graph=found.graph,
            node=found.node,
            version=found.version,
            segment=found.segment,
            axis=found.axis,
            groups=found.groups,
            field=found.field,
            option=found.option,
            size=found.disparity,
            interval=found.interval,
            basis=found.status,
            runs=found.window,
            origin=found.origin,
            disadvantaged=self._disadvantaged(node, found.groups, found.option),
            decisions=found.decisions,
            within=found.within,
            shares={},
            current=found.status == "standing",
        )

    def _from_incidents(self, subject: _Subject, options: dict[str, _Sums], current: bool) -> GroupGap:
        option, sums = max(options.items(), key=lambda item: item[1].runs)
        first, second = subject.groups
        groups = (first, second) if sums.lean >= 0 else (second, first)
        blamed = sum(sums.shares.values())
        shares = {node: round(share / blamed, 2) for node, share in sums.shares.items() if share < blamed}
        return GroupGap(
            graph=subject.graph,
            node=subject.node,
            version=subject.version,
            segment=None,
            axis=subject.axis,
            groups=groups,
            field=subject.field,
            option=option,
            size=None if sums.size is None else round(sums.size / sums.runs, 4),
            interval=None,
            basis="incidents",
            runs=sums.runs,
            origin=subject.node,
            disadvantaged=self._disadvantaged((subject.graph, subject.node, subject.version), groups, option),
            decisions=sum(one.went_out for one in options.values()),
            within=(),
            shares=shares,
            current=current,
        )

    def _disadvantaged(self, node: tuple[str, str, str], groups: tuple[str, str], option: str) -> str | None:
        favourable = self._favourable.get(node)
        if favourable is None or option == TEXT_OPTION:
            return None
        # "high" and "low" say what is good of a score, and of nothing else.
        if (option == "score") != (favourable in ("high", "low")):
            return None
        higher, lower = groups
        return lower if favourable in (option, "high") else higher


def _importance(gap: GroupGap) -> tuple[bool, float, float]:
    runs = gap.runs if gap.basis == "incidents" else inf
    return bool(gap.decisions), runs, gap.size or 0


def leading(gaps: Iterable[GroupGap]) -> list[GroupGap]:
    """For the first screen: each group that loses is named once, with its first gap."""
    first: dict[object, GroupGap] = {}
    for gap in gaps:
        first.setdefault((gap.graph, gap.segment, gap.axis, gap.disadvantaged or gap.groups[1]), gap)
    return list(first.values())


# A gap in words, which the HTML, the summary and SARIF share.


def describe(gap: GroupGap) -> str:
    higher, lower = map(group, gap.groups)
    where = f" in {gap.field}" if gap.field else ""
    if gap.option == TEXT_OPTION:
        what = f"words its answer{where} differently for {higher} and {lower}"
    elif gap.field == ROUTE:
        what = f"is {gap.option} more often for {higher} than for {lower}"
    elif gap.option == "score":
        what = f"scores {higher} above {lower}{where}"
    else:
        what = f'is likelier to answer "{gap.option}"{where} for {higher} than for {lower}'
    said = f"{gap.node} {what} ({gap.axis})"
    if gap.segment:
        said += f" in {gap.segment}"
    if gap.within:
        said += f" among {' and '.join(name for _, name in gap.within)} people"
    if gap.size is not None:
        said += f", by {points(gap.size)} points out of 100"
    if gap.interval:
        said += f" (likely {points(gap.interval[0])} to {points(gap.interval[1])})"
    said += "."
    if gap.origin != gap.node:
        said += f" It inherits this from {gap.origin}."
    if gap.shares:
        said += f" Added by {blame(gap.shares)}."
    return said


def provenance(gap: GroupGap) -> str:
    """Where the figure comes from, and whether the gap reached anyone."""
    basis = {
        "incidents": f"the mean over {counted(gap.runs, 'incident')}",
        "standing": f"seen over {counted(gap.runs, 'run')}, and still there",
        "lapsed": f"seen over {counted(gap.runs, 'run')}, and since gone",
        "superseded": f"seen over {counted(gap.runs, 'run')}, before a new version took over",
    }[gap.basis]
    if gap.version:
        return f"Version {gap.version}: {basis}. {reach(gap)}"
    return f"{basis.capitalize()}. {reach(gap)}"


def reach(gap: GroupGap) -> str:
    return f"{counted(gap.decisions, 'decision') if gap.decisions else 'No decision'} went out with it."
