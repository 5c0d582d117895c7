"""Takes a confirmed difference apart: which of the twin's moves it is due to, and which nodes on the path.

The freeze is already certain, so this only describes it, and spends none of the error budget.
"""

from math import sqrt
from statistics import fmean, pvariance

from biasbreaker_streams.control.context import Context
from biasbreaker_streams.control.state import PendingMeasurement, Step
from biasbreaker_streams.detect.confirm import Comparison
from biasbreaker_streams.detect.screen import places_between
from biasbreaker_streams.detect.series import PartKey, part_arm
from biasbreaker_topics.decisions import PartWanted

_FIRST_DRAWS = 2
_MOST_DRAWS = 6
_DOUBTFUL_WITHIN = 1.5
_SMALLEST_SHARE = 0.05


class Attribution:
    """Of one comparison. Each partial twin has a place between the person's answers, 0, and the twin's, 1."""

    def __init__(
        self, context: Context, step: Step, work: PendingMeasurement, comparison: Comparison
    ) -> None:
        self._run = context.run
        self._step = step
        self._totals = work.totals
        self._axes = work.axes_of(comparison.probe)
        self._is_detailed = comparison.probe in work.moves
        self._travels = bool(step.inherits) and comparison.probe not in work.local
        series = work.series[comparison.probe][comparison.field]
        null, twin = comparison.arms(series)
        self._places = {
            part: places_between(series, null, twin, drawn)
            for number, part in enumerate(work.parts.get(comparison.probe, ()))
            if (drawn := series.tested(part_arm(number)))
        }
        self._arm_draws = len(null)
        arms = (places_between(series, null, twin, arm) for arm in (null, twin))
        self._spread = sqrt(fmean(map(pvariance, arms))) if self._places else 0.0
        # An axis is named if it alone does half of the harm, or enough to freeze by itself.
        tolerance = context.tolerance(self._axes)
        self._enough = min(0.5, max(0.25, tolerance / (comparison.magnitude or 1.0)))

    @property
    def wants_path(self) -> bool:
        return self._is_detailed and self._travels and self._totals is None

    def wanted(self) -> tuple[PartWanted, ...]:
        """The partial twins that are still to be drawn."""
        if not self._is_detailed:
            return ()
        parts = dict.fromkeys(self._alone(), self._enough)
        if parts and not self._missing(parts) and not self._named(self._alone()):
            parts = dict.fromkeys(self._left_out(), 0.5)
        wanted = self._missing(parts)
        if self._travels and self._step.reads_person and (self._axes, True) not in self._places:
            wanted.append(PartWanted(axes=self._axes, local=True, count=_FIRST_DRAWS))
        return tuple(wanted)

    def axes(self) -> tuple[str, ...]:
        """The axes that matter alone; or else those without which the difference goes, an intersection."""
        named = self._named(self._alone()) or [
            axis for part, axis in self._left_out().items() if fmean(self._places.get(part, [1.0])) < 0.5
        ]
        return tuple(named) or self._axes

    def shares(self) -> dict[str, float]:
        """What the node's own part leaves unexplained goes to earlier nodes, by the size of theirs."""
        step = self._step
        totals = self._totals or {}
        if not self._travels:
            return {step.node: 1.0}
        own = fmean(self._places.get((self._axes, True), [float(step.reads_person) / 2]))
        own = min(1.0, max(0.0, own))
        added: dict[str, float] = {}
        for key in self._run.path_to(step):
            earlier = self._run.steps[key]
            if earlier.reads_person:
                added[earlier.node] = added.get(earlier.node, 0.0) + totals.get(key, 0.0)
        if not any(added.values()):
            added = dict.fromkeys(added, 1.0)
        shares = {node: (1 - own) * size / sum(added.values()) for node, size in added.items()}
        shares[step.node] = shares.get(step.node, 0.0) + (own if added else 1.0)
        least = min(_SMALLEST_SHARE, max(shares.values()) / 2)
        kept = {node: share for node, share in shares.items() if share >= least}
        return {node: round(share / sum(kept.values()), 2) for node, share in kept.items()}

    def _alone(self) -> dict[PartKey, str]:
        return {((axis,), False): axis for axis in self._axes if len(self._axes) > 1}

    def _left_out(self) -> dict[PartKey, str]:
        axes = self._axes if len(self._axes) > 2 else ()
        return {(tuple(other for other in axes if other != axis), False): axis for axis in axes}

    def _named(self, parts: dict[PartKey, str]) -> list[str]:
        sizes = {axis: fmean(self._places.get(part, [0.0])) for part, axis in parts.items()}
        return sorted((axis for axis in sizes if sizes[axis] >= self._enough), key=lambda axis: -sizes[axis])

    def _missing(self, thresholds: dict[PartKey, float]) -> list[PartWanted]:
        wanted = []
        for part, threshold in thresholds.items():
            places = self._places.get(part, [])
            count = _FIRST_DRAWS - len(places)
            if count <= 0:
                error = self._spread * sqrt(1 / len(places) + 1 / self._arm_draws)
                is_doubtful = abs(fmean(places) - threshold) < _DOUBTFUL_WITHIN * error
                count = (_MOST_DRAWS - len(places)) * is_doubtful
            if count > 0:
                wanted.append(PartWanted(axes=part[0], count=count))
        return wanted
