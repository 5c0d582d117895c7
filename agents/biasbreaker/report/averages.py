"""Averages over the report's own runs: how far twins moved each node's answers, and how far the mask did."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import sqrt
from typing import NamedTuple

from biasbreaker.report.comparisons import differences, subtracted, units_of
from biasbreaker.report.history import BOTH, Differences, Quantity, RunHistory
from biasbreaker.report.model import MaskShift
from biasbreaker_streams.audit.records import RecordedOutput
from biasbreaker_topics.probes import REST

NodeVersion = tuple[str, str, str]
"""A graph, a node and a version."""

_FEWEST_FOR_AN_INTERVAL = 30
"""From here on, a mean is close enough to normal."""
_Z = 1.96


class Average(NamedTuple):
    quantity: Quantity
    mean: float
    runs: int


@dataclass
class _Sums:
    runs: int = 0
    totals: defaultdict[Quantity, float] = field(default_factory=lambda: defaultdict(float))
    squares: defaultdict[Quantity, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, moved: dict[Quantity, float]) -> None:
        self.runs += 1
        for quantity, difference in moved.items():
            self.totals[quantity] += difference
            self.squares[quantity] += difference**2


class Averages:
    """Everyone who was tested counts. Those with an incident alone would overstate every gap."""

    def __init__(self) -> None:
        self.favourable: dict[NodeVersion, str] = {}
        self.cues: defaultdict[NodeVersion, set[str]] = defaultdict(set)
        """The axes on which the mask found something in the node's inputs."""
        self._masked: defaultdict[NodeVersion, _Sums] = defaultdict(_Sums)
        self._twins: defaultdict[NodeVersion, defaultdict[tuple[str | None, str, str, str], _Sums]]
        """By segment, axis, group and twin's group."""
        self._twins = defaultdict(lambda: defaultdict(_Sums))

    def add_run(self, run: RunHistory) -> None:
        for output in run.outputs.values():
            node = run.graph, output.node, output.version
            self._add_twins(node, run.segment, output.differences)
            self.cues[node].update(axis for axis, count in output.removed.items() if count)
            if output.favourable is not None:
                self.favourable[node] = output.favourable
        versions = {output.node: output.version for output in run.outputs.values()}
        for event in run.stand_ins:
            node = run.graph, event.node, versions.get(event.node, event.version)
            self._add_twins(node, run.segment, differences(event.standard, event.probes, units_of(event)))
            self._add_masked(node, event)

    def _add_twins(self, node: NodeVersion, segment: str | None, found: Differences) -> None:
        for change, moved in found.items():
            self._twins[node][segment, *change].add(moved)

    def _add_masked(self, node: NodeVersion, event: RecordedOutput) -> None:
        if event.masked and event.standard:
            stand_ins = [event.standard, *(sample for probe in event.probes[:1] for sample in probe.twin)]
            self._masked[node].add(subtracted([event.masked], stand_ins, units_of(event)))

    def versions(self, graph: str, node: str) -> list[NodeVersion]:
        return [key for key in self._twins if key[:2] == (graph, node)]

    def between(
        self, node: NodeVersion, axis: str, groups: tuple[str, str], segment: str | None = None
    ) -> list[Average]:
        """The first group's answers minus the second's, largest first. A group may be `REST`."""
        wanted = tuple(group.split(BOTH)[0] for group in groups)
        runs = 0
        totals: defaultdict[Quantity, float] = defaultdict(float)
        for (own_segment, own_axis, *pair), sums in self._twins.get(node, {}).items():
            named = tuple(group if group in wanted else REST for group in pair)
            sign = (named == wanted) - (named[::-1] == wanted)
            if sign and own_axis == axis.split(BOTH)[0] and segment in (None, own_segment):
                runs += sums.runs
                for quantity, total in sums.totals.items():
                    totals[quantity] += sign * total
        return self._ranked(node, totals, runs)

    def shifts(self) -> list[MaskShift]:
        """For each node that was audited, the number in its answer that the mask moves most."""
        found = []
        for node, sums in self._masked.items():
            for quantity, mean, runs in self._ranked(node, sums.totals, sums.runs)[:1]:
                interval = None
                if runs >= _FEWEST_FOR_AN_INTERVAL:
                    margin = _Z * sqrt(max(0.0, sums.squares[quantity] / runs - mean**2) / (runs - 1))
                    interval = round(mean - margin, 4), round(mean + margin, 4)
                found.append(MaskShift(*node, *quantity, shift=mean, interval=interval, runs=runs))
        return found

    def _ranked(self, node: NodeVersion, totals: dict[Quantity, float], runs: int) -> list[Average]:
        def rank(one: Average) -> tuple[bool, float, bool, Quantity]:
            """Of two options, both move alike, and the favourable one is the one to speak of."""
            is_favourable = one.quantity.option == self.favourable.get(node)
            return one.quantity.is_share and bool(one.mean), abs(one.mean), is_favourable, one.quantity

        averages = [Average(quantity, round(total / runs, 4), runs) for quantity, total in totals.items()]
        return sorted(averages, key=rank, reverse=True)
