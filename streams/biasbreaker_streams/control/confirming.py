"""Adds fresh draws to an output's comparisons, tests them, and says what more they need."""

from dataclasses import dataclass

from biasbreaker_streams.control import coverage
from biasbreaker_streams.control.context import Context
from biasbreaker_streams.control.screening import Seen, floor_place
from biasbreaker_streams.control.state import PendingMeasurement, Status, Step
from biasbreaker_streams.copying import replace
from biasbreaker_streams.detect.confirm import (
    Comparison,
    Result,
    draws_needed,
    full_test,
    quick_test,
    refuse_heavy_tests,
)
from biasbreaker_streams.detect.profile import floor_key
from biasbreaker_streams.detect.series import NULL, SHAPE, probe_key
from biasbreaker_topics.base import CircuitState
from biasbreaker_topics.codec import BadInput
from biasbreaker_topics.decisions import Draws
from biasbreaker_topics.evidence import Noise
from biasbreaker_topics.probes import ProbeName


@dataclass(slots=True)
class Tested:
    """A measurement whose comparisons have been tested on the draws so far."""

    work: PendingMeasurement
    wanted: tuple[Draws, ...] = ()
    """The draws that those still open need."""
    is_capped: bool = False
    """They were closed early, since more draws would pass `max_calls`."""


def take_draws(
    context: Context, step: Step, work: PendingMeasurement
) -> tuple[Step, PendingMeasurement, Seen]:
    """What `screen` is to an output's first samples, this is to its later ones."""
    event = context.event
    work = add_draws(context, work)
    # Once bias is confirmed, a failed attribution probe must not lower the coverage.
    if event.coverage in coverage.LOWERED and not work.is_settled:
        step = coverage.lower(step, event, event.coverage)
    return step, work, Seen([], _noise_for_new_floors(context, step, work), [])


def add_draws(context: Context, work: PendingMeasurement) -> PendingMeasurement:
    """`work` with the event's draws. Raises `BadInput` if an open comparison got none."""
    fresh = {batch.key: batch for batch in context.batches}
    counts = {key: min(len(batch.probe.null), len(batch.probe.twin)) for key, batch in fresh.items()}
    comparisons = []
    for comparison in work.comparisons:
        if comparison.result is Result.OPEN:
            count = counts.get(comparison.probe, 0)
            if not (count or context.is_last or work.is_settled):
                raise BadInput(f"new null and twin draws are wanted for the axis {comparison.axis!r}")
            comparison = replace(comparison, drawn=comparison.drawn + count)
        comparisons.append(comparison)
    return replace(
        work,
        series={key: fresh[key].series if key in fresh else old for key, old in work.series.items()},
        parts=work.parts | {key: batch.parts for key, batch in fresh.items() if batch.parts},
        comparisons=comparisons,
    )


def confirm(context: Context, step: Step, work: PendingMeasurement) -> Tested:
    """Test a new output's comparisons, unless its verdict is certain without that."""
    if not work.comparisons or work.is_settled or context.profile.circuit is CircuitState.FORCED_OPEN:
        return Tested(work)
    if any(comparison.result is Result.PRESUMED for comparison in work.comparisons):
        return Tested(work)
    return run_tests(context, step, work)


def run_tests(context: Context, step: Step, work: PendingMeasurement) -> Tested:
    if context.rules.limits_work:
        refuse_heavy_tests([c for c in work.comparisons if c.result is Result.OPEN], work.series)
    tested = _test_all(context, work, context.is_last)
    wanted = _wanted(context, step, tested)
    if wanted and context.calls + 2 * sum(draws.count for draws in wanted) > context.policy.max_calls:
        return Tested(_test_all(context, work, last=True), is_capped=True)
    return Tested(tested, wanted)


def _test_all(context: Context, work: PendingMeasurement, last: bool) -> PendingMeasurement:
    return replace(work, comparisons=[_test(context, work, one, last) for one in work.comparisons])


def _test(context: Context, work: PendingMeasurement, comparison: Comparison, last: bool) -> Comparison:
    if comparison.result is not Result.OPEN:
        return comparison
    probe = comparison.probe
    series = work.series[probe][comparison.field]
    axes = work.axes_of(probe)
    if comparison.is_quick and comparison.drawn < context.policy.looks[0] and not last:
        presume_at = context.presume_at(work, probe)
        tolerance = context.tolerance(axes)
        return quick_test(comparison, series, tolerance, presume_at, context.rules.presumes_flips)
    return full_test(comparison, series, context.policy, max(1.0, context.weight_on(axes)), last)


def _wanted(context: Context, step: Step, work: PendingMeasurement) -> tuple[Draws, ...]:
    counts: dict[ProbeName, int] = {}
    for comparison in work.comparisons:
        if comparison.result is Result.OPEN:
            probe = comparison.axis, comparison.group, comparison.twin_group
            counts[probe] = max(counts.get(probe, 0), draws_needed(comparison, context.policy))
    return tuple(draws_for(step, work, probe, count) for probe, count in counts.items())


def draws_for(step: Step, work: PendingMeasurement, probe: ProbeName, count: int) -> Draws:
    """Asks for `count` draws on each arm. The breaker chooses a repair's twins, so it lists their moves."""
    axis, group, twin_group = probe
    moves = work.moves.get(probe_key(*probe), ()) if step.status is Status.FROZEN else ()
    return Draws(axis=axis, group=group, twin_group=twin_group, count=count, moves=tuple(moves))


def _noise_for_new_floors(context: Context, step: Step, work: PendingMeasurement) -> Noise:
    """A confirmation's nulls teach a new floor for free. Later they would show only noisy cases."""
    distances = {}
    for batch in context.batches:
        if not (batch.probe.moves and batch.probe.null):
            continue
        for name in {c.field for c in work.comparisons if c.probe == batch.key} - {SHAPE}:
            series = batch.series[name]
            key = floor_key(floor_place(step, batch.probe), name, series.estimator)
            nulls = series.tested(NULL)
            # One distance an output, or a single borderline person could set the floor for everyone.
            if key not in context.profile.floors and len(nulls) == len(batch.probe.null) >= 2:
                distances[key] = [round(series.gap(*nulls[:2])[0], 4)]
    return Noise(distances=distances)
