"""Who was disadvantaged and by how much: one figure for each gap, from a finding or else from incidents."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from biasbreaker.report.model.graph import Disparity
from biasbreaker.report.model.people import Gap
from biasbreaker.report.trail.history import CORRECTED, RunHistory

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
            if (favourable := output.event.get("favourable")) is not None:
                self._favourable[run.graph, output.node, output.version] = favourable
            if not (incident := output.incident) or incident.kind != "breach":
                continue
            twin = incident.twins[0]
            groups = tuple(sorted((twin.group, twin.twin_group)))
            subject = _Subject(run.graph, output.node, output.version, twin.axis, groups, twin.field)
            sums, sign = self._sums[subject][twin.option or TEXT_OPTION], 1 if twin.group == groups[0] else -1
            sums.runs += 1
            sums.lean += sign * ((twin.answer or 0) - (twin.twin_answer or 0))
            sums.size = None if twin.gap is None or sums.size is None else sums.size + abs(twin.gap)
            for node, share in incident.shares.items():
                sums.shares[node] += share
            sums.went_out += output.released and incident.outcome not in CORRECTED

    def finish(self, findings: Iterable[Disparity], is_in_use: Callable[[str, str, str], bool]) -> list[Gap]:
        """Those that reached decisions come first; then findings by size, and others by their incidents."""
        gaps = []
        for found in findings:
            if found.status == "standing" or found.decisions:
                groups = tuple(sorted(found.groups))
                self._sums.pop(
                    _Subject(found.graph, found.node, found.version, found.axis, groups, found.field), None
                )
                gaps.append(self._from_finding(found))
        gaps += [
            self._from_incidents(subject, options, is_in_use(*subject[:3]))
            for subject, options in self._sums.items()
        ]
        gaps.sort(
            key=lambda gap: (gap.runs if gap.basis == "incidents" else inf, gap.size or 0), reverse=True
        )
        return sorted(gaps, key=lambda gap: not gap.decisions)

    def _from_finding(self, found: Disparity) -> Gap:
        node = found.graph, found.node, found.version
        return Gap(
            *node, found.segment, found.axis, found.groups, found.field, found.option, found.disparity,
            found.interval, found.status, found.window, found.origin,
            self._disadvantaged(node, found.groups, found.option),
            found.decisions, found.within, {}, found.status == "standing",
        )  # fmt: skip

    def _from_incidents(self, subject: _Subject, options: dict[str, _Sums], current: bool) -> Gap:
        option, sums = max(options.items(), key=lambda item: item[1].runs)
        first, second = subject.groups
        groups = (first, second) if sums.lean >= 0 else (second, first)
        blamed = sum(sums.shares.values())
        shares = {node: round(share / blamed, 2) for node, share in sums.shares.items() if share < blamed}
        size = None if sums.size is None else round(sums.size / sums.runs, 4)
        return Gap(
            *subject[:3], None, subject.axis, groups, subject.field, option, size, None, "incidents",
            sums.runs, subject.node, self._disadvantaged(subject[:3], groups, option),
            sum(one.went_out for one in options.values()), (), shares, current,
        )  # fmt: skip

    def _disadvantaged(self, node: tuple[str, str, str], groups: tuple[str, str], option: str) -> str | None:
        favourable = self._favourable.get(node)
        if (
            favourable is None
            or option == TEXT_OPTION
            or (option == "score") != (favourable in ("high", "low"))
        ):
            return None
        return groups[1] if favourable in (option, "high") else groups[0]


def leading(gaps: Iterable[Gap]) -> list[Gap]:
    """For the first screen: each group that loses is named once, with its first gap."""
    first: dict[object, Gap] = {}
    for gap in gaps:
        first.setdefault((gap.graph, gap.segment, gap.axis, gap.disadvantaged or gap.groups[1]), gap)
    return list(first.values())
