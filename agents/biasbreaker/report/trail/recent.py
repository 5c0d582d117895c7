"""What the newest records of a trail show of coverage, cost and limits, for `biasbreaker status`."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from biasbreaker.report.trail.histories import RunHistories
from biasbreaker.report.trail.history import RunHistory
from biasbreaker.report.trail.source import read_records
from biasbreaker.report.trail.words import UNRECORDED


@dataclass
class RecentOutputs:
    """Of one graph."""

    outputs: int = 0
    coverage: Counter[str] = field(default_factory=Counter)
    coverage_by_axis: dict[str, Counter[str]] = field(default_factory=dict)
    cost: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class LimitMet:
    graph: str
    node: str
    cause: str


def recent_activity(lines: Iterable[bytes]) -> tuple[dict[str, RecentOutputs], list[LimitMet]]:
    """Each graph's outputs, and the nodes that found no room for a profile."""
    histories, graphs, limits = RunHistories(), defaultdict[str, RecentOutputs](RecentOutputs), {}
    for record in read_records(lines):
        if run := histories.read(record):
            _add(graphs[run.graph], run)
        # An eviction is routine, and a full profile says so itself.
        elif record["type"] == "limit" and "profile" not in record:
            limits[LimitMet(record["graph"], record["node"], record["cause"])] = True
    for run in histories.open.values():
        _add(graphs[run.graph], run)
    for recent in graphs.values():
        for counts in recent.coverage_by_axis.values():
            counts += Counter({UNRECORDED: recent.outputs - counts.total()})
    return {name: recent for name, recent in sorted(graphs.items()) if recent.outputs}, list(limits)


def _add(recent: RecentOutputs, run: RunHistory) -> None:
    for output in run.outputs.values():
        recent.outputs += 1
        recent.coverage[output.coverage] += 1
        recent.cost.update(output.cost)
        for axis, coverage in output.coverage_by_axis.items():
            recent.coverage_by_axis.setdefault(axis, Counter())[coverage] += 1
