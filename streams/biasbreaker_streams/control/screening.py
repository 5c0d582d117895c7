"""Reads an output's screens: which differences need confirming, and what `learn` should see."""

from dataclasses import dataclass

from biasbreaker_streams.control import coverage
from biasbreaker_streams.control.context import Context, watched_only
from biasbreaker_streams.control.state import GroupChange, PendingMeasurement, RunState, Shifts, Step
from biasbreaker_streams.copying import replace
from biasbreaker_streams.detect.confirm import QUICK_DRAWS, Comparison, Result
from biasbreaker_streams.detect.distance import LABELS, SCORE, rating_scale
from biasbreaker_streams.detect.findings import KnownGap
from biasbreaker_streams.detect.profile import HIGHEST_FLOOR, floor_key
from biasbreaker_streams.detect.screen import Cutoff, FieldScreen, cutoffs_for, screen_field, set_aside
from biasbreaker_streams.detect.sequential import points_scale
from biasbreaker_streams.detect.series import SHAPE, ProbeSamples, Series
from biasbreaker_topics.base import Coverage
from biasbreaker_topics.codec import BadInput
from biasbreaker_topics.events import Output
from biasbreaker_topics.evidence import Noise, Observation, Shift
from biasbreaker_topics.probes import Probe

_MOST_SOURCES = 8
_DEEPEST_FLOOR = 16


@dataclass(slots=True)
class Seen:
    """What an event's samples showed, whatever the verdict: for `learn`, and `screens` for the trail."""

    observations: list[Observation]
    noise: Noise
    screens: list[dict[str, object]]


NOTHING_SEEN = Seen([], Noise(), [])


@dataclass(slots=True)
class _ProbeScreen:
    batch: ProbeSamples
    moves: list[GroupChange]
    fields: dict[str, FieldScreen]
    cutoffs: dict[str, Cutoff]
    watched: set[str]
    place: str
    """Where its noise floors are kept."""
    tolerance: float
    is_sink: bool


def screen(
    context: Context, step: Step, work: PendingMeasurement, *, is_sink: bool
) -> tuple[Step, PendingMeasurement, Seen]:
    """The step with its coverage, and the measurement with a comparison for each field that stands out.

    A sink's answer goes to no other node.
    """
    event = context.event
    screens = [_read(context, step, work, batch, is_sink) for batch in context.batches if batch.probe.twin]
    by_axis = coverage.by_axis(event)
    overall = coverage.overall(event, by_axis, len(screens))
    step = replace(step, coverage=overall, coverage_by_axis=by_axis, is_screened=bool(screens))
    if not screens:
        if context.profile.bounds and not work.probes and overall is Coverage.SKIPPED:
            probes = dict.fromkeys((bound.axis, *bound.groups) for bound in context.profile.bounds)
            work = replace(work, probes=list(probes))
        return step, work, NOTHING_SEEN

    step, seen = _observe_all(context, step, screens)
    series = {}
    comparisons: list[Comparison] = []
    for one in screens:
        if one.batch.probe.local and comparisons:
            continue  # The whole twin is being confirmed, and that will say which axes it is due to.
        if opened := _open_comparisons(context, work, one):
            comparisons += opened
            series[one.batch.key] = _for_testing(one.batch)
    for comparison in comparisons:
        comparison.budget = context.policy.alpha / len(comparisons)
    return step, replace(work, series=series, comparisons=comparisons), seen


def comparable(series: dict[str, Series]) -> list[str]:
    """The fields worth a share of the error budget. Whether shapes vary is the same for every split."""
    return [
        name for name, one in series.items() if name != SHAPE or any(v != one.values[0] for v in one.values)
    ]


def floor_place(step: Step, probe: Probe) -> str:
    """Noise adds up along a path, so a twin that travels has a floor for each depth."""
    return f"*{min(step.depth, _DEEPEST_FLOOR)}" if probe.moves else probe.axis


def _read(
    context: Context, step: Step, work: PendingMeasurement, batch: ProbeSamples, is_sink: bool
) -> _ProbeScreen:
    event = context.event
    series = batch.series
    if event.standard is None and not batch.probe.null:
        raise BadInput("a twin needs a `standard` or a null sample to be compared with")
    cutoffs = cutoffs_for(event.cutoff, event.favourable, series)
    fields = {name: one for name in series if (one := screen_field(series[name], cutoffs.get(name)))}
    moves = work.moves_of(batch.key)
    watched = watched_only(context.rules, series)
    tolerance = context.tolerance(axis for axis, _, _ in moves)
    place = floor_place(step, batch.probe)
    return _ProbeScreen(batch, moves, fields, cutoffs, watched, place, tolerance, is_sink)


def _open_comparisons(context: Context, work: PendingMeasurement, screen: _ProbeScreen) -> list[Comparison]:
    profile = context.profile
    probe = screen.batch.probe
    series = screen.batch.series
    suspects = [name for name in screen.fields if _stands_out(context, screen, name)]
    has_draws = _draws_in(probe) > 0
    is_known = context.event.node in context.run.breached or (
        bool(profile.bounds) and not screen.cutoffs and context.has_known_disparity(screen.moves)
    )
    often = set(profile.often_frozen_axes).difference(gap.axis for gap in context.gaps)
    is_often = bool(often) and any(axis in often for axis, _, _ in screen.moves)
    names = suspects
    if has_draws or ((is_often or is_known) and not (probe.local or context.is_last)):
        names = [name for name in comparable(series) if name not in screen.watched]

    comparisons = []
    for name in names:
        estimator = series[name].estimator
        presume_at = context.presume_at(work, screen.batch.key)
        comparison = Comparison(probe.axis, probe.group, probe.twin_group, name, drawn=_draws_in(probe))
        comparison.cutoff = screen.cutoffs.get(name)
        if name in screen.fields and _turns(context, screen, name):
            comparison.turns_at = 0.0 if screen.is_sink else context.policy.tau_exit
        if name in suspects and not has_draws:
            comparison.screen = screen.fields[name].distance
            comparison.screen_twin_at = screen.fields[name].twin_at
            # One answer says something only if the floor is known, and chance seldom changes it whole.
            is_steady = profile.floors.get(floor_key(screen.place, name, estimator), 1.0) < HIGHEST_FLOOR
            is_like_known = presume_at is not None and comparison.screen >= presume_at and is_steady
            # One twin cannot tell whether a slight turn is as large as it must be to count.
            is_slight = comparison.turns_at and comparison.screen <= screen.tolerance
            if not (is_like_known or is_slight):
                comparison.finding = _foretold_by(context, screen, name)
            if is_like_known or comparison.finding:
                comparison.result = Result.PRESUMED
                comparison.flips = name in screen.cutoffs
        # Where trouble is expected, two draws a side would too often miss it, above all among bare labels.
        is_expected = presume_at is None and (is_known or (is_often and estimator == LABELS))
        can_be_quick = bool(probe.moves) and not has_draws and context.policy.looks[0] > QUICK_DRAWS
        comparison.is_quick = can_be_quick and not is_expected
        comparisons.append(comparison)
    return comparisons


def _stands_out(context: Context, screen: _ProbeScreen, name: str) -> bool:
    found = screen.fields[name]
    if name in screen.watched:
        return False
    if found.crosses is not None:
        return found.crosses
    if _turns(context, screen, name):
        return True
    return found.distance > max(screen.tolerance, _floor(context, screen, name))


def _turns(context: Context, screen: _ProbeScreen, name: str) -> bool:
    """Whether the likeliest option is the decision, and differs. A later node may yet undo a slight turn."""
    found = screen.fields[name]
    if not (found.turns and context.rules.likeliest_decides) or screen.cutoffs:
        return False
    return screen.is_sink or found.distance > max(context.policy.tau_exit, _floor(context, screen, name))


def _floor(context: Context, screen: _ProbeScreen, name: str) -> float:
    return context.profile.floors.get(floor_key(screen.place, name, screen.fields[name].estimator), 0.0)


def _foretold_by(context: Context, screen: _ProbeScreen, name: str) -> KnownGap | None:
    """The largest finding in whose direction this field differs. A text has no direction."""
    shift = screen.fields[name].shift
    foretelling = (
        gap
        for gap in context.gaps
        for axis, group, twin_group in screen.moves
        if (gap.axis, gap.field) == (axis, name)
        and gap.direction_of(group, twin_group) * shift.get(gap.option, 0.0) > 0
    )
    return max(foretelling, key=lambda gap: gap.magnitude, default=None)


def _draws_in(probe: Probe) -> int:
    """The draws on each arm that a test may use. A lone pair is a screen, and counts for none."""
    drawn = min(len(probe.null), len(probe.twin))
    return drawn if drawn > 1 else 0


def _for_testing(batch: ProbeSamples) -> dict[str, Series]:
    if _draws_in(batch.probe):
        return batch.series
    return {name: set_aside(one) for name, one in batch.series.items()}


def _observe_all(context: Context, step: Step, screens: list[_ProbeScreen]) -> tuple[Step, Seen]:
    observations: list[Observation] = []
    audited: list[dict[str, object]] = []
    for one in screens:
        probe = one.batch.probe
        fields = {name: found for name, found in one.fields.items() if name != SHAPE}
        step, observed = observe(context.run, step, context.event, probe, one.moves, fields)
        observations += observed
        distances = {name: round(found.distance, 6) for name, found in one.fields.items()}
        audited.append({"axis": probe.axis, "distances": distances})
    return step, Seen(observations, _noise_in(screens), audited)


def _noise_in(screens: list[_ProbeScreen]) -> Noise:
    noise = Noise()
    for one in screens:
        for name, found in one.fields.items():
            if name == SHAPE or name in one.watched:
                continue
            # No floor can excuse a changed label, so nulls would be wasted on it.
            if found.distance > one.tolerance and found.crosses is None and found.estimator != LABELS:
                noise.loud = True
            if found.null_distance is not None:
                floor = floor_key(one.place, name, found.estimator)
                noise.distances.setdefault(floor, []).append(found.null_distance)
            series = one.batch.series[name]
            if found.estimator == SCORE and series.least_scale and not series.scale:
                scale = rating_scale(series.values)
                if scale > series.least_scale:
                    noise.scales[name] = scale
    return noise


def observe(
    run: RunState,
    step: Step,
    event: Output,
    probe: Probe,
    moves: list[GroupChange],
    found: dict[str, FieldScreen],
) -> tuple[Step, list[Observation]]:
    """What `learn` is told of one twin. If that one travels, the step comes back with its shifts."""
    (axis, group, twin_group), *also = moves
    seen = []
    shifts = {}
    for name, one in found.items():
        shift = one.shift
        observation = Observation(axis, group, twin_group, name, one.estimator, shift)
        observation.null_shift = one.null_shift
        observation.also = also or None
        seen.append(observation)
        if any(shift.values()):
            shifts[name] = one.estimator, shift
    if probe.local:
        others = (other for each in event.probes for other in each.moves if other.axis != axis)
        other_groups = [(other.axis, other.group) for other in others] or None
        for observation in seen:
            observation.context = other_groups
    elif probe.moves:
        own = {}
        if shifts or step.shifts:
            own = _own_part(run, step, shifts)
            step = replace(step, shifts=shifts, own_shift=_pooled(own))
        if step.inherits:
            sources = {}
            for key in reversed(run.path_to(step)[-_MOST_SOURCES:]):
                source = run.steps[key]
                if source.node != step.node:
                    sources[source.node] = source.own_shift
            for observation in seen:
                observation.scope = "total"
                observation.paired = True
                observation.upstream = sources
                observation.local = own[observation.field][1] if observation.field in own else {}
    return step, seen


def _own_part(run: RunState, step: Step, shifts: Shifts) -> Shifts:
    """The screen's shifts less what came in. Where the two are of different kinds, nothing is claimed."""
    if not step.reads_person:
        return {}
    earlier = []
    for key in step.inherits:
        source = run.steps[key]
        # An earlier step that was not screened in this run, as before a pause, may have handed in anything.
        if source.coverage is Coverage.NOT_APPLICABLE:
            return {}
        if source.shifts:
            earlier.append(source.shifts)
    if not earlier:
        return shifts
    own = {}
    for name, (estimator, shift) in shifts.items():
        before = [theirs[name][1] for theirs in earlier if name in theirs and theirs[name][0] == estimator]
        if before:
            handed_in = before[0] if len(before) == 1 else max(before, key=_length)
            own[name] = estimator, {key: size - handed_in.get(key, 0.0) for key, size in shift.items()}
    return own


def _length(shift: Shift) -> float:
    return sum(map(abs, shift.values()))


def _pooled(shifts: Shifts) -> Shift:
    pooled = {}
    for name, (estimator, shift) in shifts.items():
        scale = points_scale(estimator) * 1e4
        for key, size in shift.items():
            if size:
                pooled[f"{name}:{key}"] = round(size * scale) / 1e4
    return pooled
