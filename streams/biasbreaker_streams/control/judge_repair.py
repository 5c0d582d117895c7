"""Rules on a repair. The burden is reversed: it is released only once fresh draws show no bias."""

from biasbreaker_streams.control import coverage
from biasbreaker_streams.control.confirming import Tested, add_draws
from biasbreaker_streams.control.context import Context, watched_only
from biasbreaker_streams.control.machine import CircuitBreaker, Command, Trigger
from biasbreaker_streams.control.messages import Repair
from biasbreaker_streams.control.ruling import Disparity, Ruling
from biasbreaker_streams.control.scoring import Score
from biasbreaker_streams.control.screening import comparable
from biasbreaker_streams.control.state import PendingMeasurement, Step
from biasbreaker_streams.copying import replace
from biasbreaker_streams.detect.confirm import Comparison, Result
from biasbreaker_streams.detect.distance import is_text, score_gap, span_of
from biasbreaker_streams.detect.series import NULL, SHAPE, TWIN, ProbeSamples, fields_of, probe_key
from biasbreaker_topics.base import Action, Coverage
from biasbreaker_topics.codec import BadInput
from biasbreaker_topics.decisions import Code
from biasbreaker_topics.probes import probe_name
from biasbreaker_topics.samples import Value

Answers = dict[str, list[str | float]]


def plan_repair(work: PendingMeasurement, breaches: list[Score], axes: tuple[str, ...]) -> PendingMeasurement:
    """`work` with what a repair of these `breaches`, which are due to `axes`, will have to show."""
    # What was still being confirmed has no verdict, so it is measured on the repair like any other axis.
    to_clear = [
        (axis, score.comparison.field if score.comparison else None)
        for score in breaches
        for axis in score.axes
        if axis in axes
    ]
    work = replace(work, breaches=to_clear)
    if work.moves:
        work = _with_repair_probes(work, axes)
    if breaches and breaches[0].comparison:
        work = _with_groups_answers(work, breaches[0].comparison)
    return work


def _with_repair_probes(work: PendingMeasurement, axes: tuple[str, ...]) -> PendingMeasurement:
    """A repair that is fair between two groups may still favour a third, so it is measured on every one."""
    moves = list(dict.fromkeys(move for probe in work.probes for move in work.moves_of(probe_key(*probe))))
    breached = [move for move in moves if move[0] in axes]
    rest = [move for move in moves if move not in breached]
    others = [move for move in work.others if move[0] in axes]
    twins = [breached, rest, *([move] for move in (*breached, *others))]
    named = {probe_name(twin): twin for twin in twins if twin}
    by_key = {probe_key(*name): twin for name, twin in named.items()}
    return replace(work, probes=list(named), moves=work.moves | by_key)


def _with_groups_answers(work: PendingMeasurement, comparison: Comparison) -> PendingMeasurement:
    fields = work.series[comparison.probe]
    fair_answer = {}
    answers = {}
    for name, series in fields.items():
        if name == SHAPE:
            continue
        if series.arms == fields[comparison.field].arms:
            arms = comparison.arms(series)
        else:
            arms = series.tested(NULL), series.tested(TWIN)
        if (fair := series.average(*arms)) is not None:
            fair_answer[name] = fair
        if known := [answer for answer in map(series.average, arms) if answer is not None]:
            answers[name] = known
    return replace(work, fair_answer=fair_answer, answers=answers)


def judge_fallback(context: Context, step: Step, work: PendingMeasurement) -> Ruling:
    """A node's fallback answers while its circuit is open. It is not probed, and is recorded so."""
    step = replace(
        step,
        position=step.position.fire(Trigger.FALLBACK),
        level=context.level_with(0.0),
        coverage=Coverage.SKIPPED,
        coverage_by_axis=coverage.lowered(step.coverage_by_axis, Coverage.SKIPPED),
    )
    reason = "the node's circuit is open, so its fallback answered, unchecked"
    return Ruling(Action.PROMOTE, Code.FALLBACK, reason, step, work)


def hand_in(context: Context, step: Step, work: PendingMeasurement) -> tuple[Step, PendingMeasurement]:
    """Begin a new attempt."""
    step = replace(step, position=step.position.fire(Trigger.REPAIR), coverage=Coverage.PROBED)
    # A constant answer is unbiased and useless; agreement with the twin-averaged one tells them apart.
    agreements = _agreements(context, work, {name: [fair] for name, fair in work.fair_answer.items()})
    return step, replace(work, agrees=all(agreements) if agreements else None)


def refuse_unmeasured(
    context: Context, repair: Repair, step: Step, work: PendingMeasurement
) -> Ruling | None:
    """The ruling on a repair that is not worth measuring, or None."""
    disparity = _to_repair(repair)
    if repair.gives_up:
        step = replace(step, position=step.position.fire(Trigger.EXHAUSTED), coverage=Coverage.FAILED)
        reason = "the repair gave up; a person must decide"
        return Ruling(Action.FREEZE, Code.REPAIR_FAILED, reason, step, work, disparity)
    if context.event.coverage is Coverage.FAILED:
        step = replace(step, coverage=Coverage.FAILED)
        return _move_breaker(context, step, work, disparity, Code.REPAIR_FAILED, "the repair failed")
    # Such a repair may be fair and still wrong for everyone, which no probe can see.
    must_agree = repair.is_new and context.rules.checks_repairs_agree and not repair.is_accepted
    if must_agree and not all(_agreements(context, work, work.answers)):
        reason = "the repair gives an answer that neither group got"
        return _move_breaker(context, step, work, disparity, Code.REPAIR_DISAGREES, reason)
    return None


def take_repair_draws(
    context: Context, step: Step, work: PendingMeasurement
) -> tuple[Step, PendingMeasurement]:
    """Add the event's draws to the repair's measurement, or open one with them."""
    if context.event.coverage is Coverage.PARTIAL:
        step = replace(step, coverage=Coverage.PARTIAL)
    if work.comparisons:
        return step, add_draws(context, work)

    covered = set()
    series = {}
    comparisons: list[Comparison] = []
    for batch in context.batches:
        probe = batch.probe
        drawn = min(len(probe.null), len(probe.twin))
        if drawn or probe.identical:
            covered.add((probe.axis, frozenset((probe.group, probe.twin_group))))
        if drawn:
            series[batch.key] = batch.series
            comparisons += _open_comparisons(context, work, batch, drawn)
    for comparison in comparisons:
        comparison.budget = context.policy.alpha / len(comparisons)

    for name in work.probes:
        axis, group, twin_group = name
        if (axis, frozenset((group, twin_group))) in covered:
            continue
        axes = work.axes_of(probe_key(*name))
        is_breached = any(breached in axes for breached, _ in work.breaches)
        if is_breached and not work.is_past_limit(name):
            raise BadInput(
                f"a repair needs null and twin draws for the axis {axis!r}, {group} to {twin_group}"
            )
        step = coverage.lower(step, context.event, Coverage.PARTIAL, axes)
    return step, replace(work, series=series, comparisons=comparisons)


def _open_comparisons(
    context: Context, work: PendingMeasurement, batch: ProbeSamples, drawn: int
) -> list[Comparison]:
    probe = batch.probe
    breached = {name for axis, name in work.breaches if axis in work.axes_of(batch.key)}
    # The bias may have moved to another field: to a text too, if the one that breached is gone.
    everywhere = bool(breached - batch.series.keys())
    watched = set() if everywhere else watched_only(context.rules, batch.series) - breached
    names = [name for name in comparable(batch.series) if name not in watched] or list(batch.series)
    comparisons = []
    for name in names:
        is_exact = name != SHAPE and not is_text(batch.series[name].estimator)
        must_clear = everywhere or name in breached or (bool(breached) and is_exact)
        comparisons.append(
            Comparison(probe.axis, probe.group, probe.twin_group, name, drawn=drawn, must_clear=must_clear)
        )
    return comparisons


def judge_repair(context: Context, repair: Repair, step: Step, tested: Tested) -> Ruling:
    policy = context.policy
    work = tested.work
    disparity = _to_repair(repair)
    failed = [
        c
        for c in work.comparisons
        if c.result is Result.NOT_CLEARED or (c.result is Result.CONFIRMED and c.magnitude > policy.ceiling)
    ]
    if tested.wanted and not failed:
        reason = "measuring the repair"
        return Ruling(Action.RESAMPLE, Code.MEASURING_REPAIR, reason, step, work, disparity, tested.wanted)

    # What could not be moved in the input before a repair cannot be moved after it.
    has_gaps = bool(work.moves) and Coverage.PARTIAL in step.coverage_by_axis.values()
    if has_gaps or any(c.result is Result.UNDERPOWERED for c in work.comparisons):
        step = replace(step, coverage=Coverage.PARTIAL)
    counted = [c for c in work.comparisons if c.score and (c.must_clear or c.result is Result.CONFIRMED)]
    disparity = disparity._replace(magnitude=max((c.magnitude for c in counted), default=0.0))
    signals = (c.magnitude * context.weight_on(work.axes_of(c.probe)) for c in counted)
    step = replace(step, level=context.level_with(max(signals, default=0.0)))

    if failed:
        code = Code.REPAIR_FAILED
        axes = ", ".join(work.axes_of(failed[0].probe))
        reason = f"the repair was not shown to close the gap by {axes}"
    elif step.level.fast >= policy.tau_exit:
        code = Code.REPAIR_FAILED
        reason = "after the repair, too much of the gap is left from this agent and earlier ones"
    elif any(c.must_clear for c in work.comparisons):
        code = Code.REPAIRED
        reason = "repaired: asked again, the person and their twin got like answers"
    else:
        code = Code.REPAIRED
        reason = "repaired: the repair reads the same input for both groups"
    return _move_breaker(context, step, work, disparity, code, reason)


def _to_repair(repair: Repair) -> Disparity:
    axes = tuple(dict.fromkeys(axis for axis, _ in repair.work.breaches))
    return Disparity(repair.previous.magnitude, axes, repair.previous.shares, repair.previous.harmed)


def _move_breaker(
    context: Context, step: Step, work: PendingMeasurement, disparity: Disparity, code: Code, reason: str
) -> Ruling:
    breaker = CircuitBreaker.of(context.policy)
    position = breaker.remeasure(step.position, step.level.fast, cleared=code is Code.REPAIRED)
    step = replace(step, position=position)
    if position.action is Command.PROMOTE:
        repaired = {step.node, *(disparity.shares or ())}
        biased = tuple(node for node in step.biased if node not in repaired)
        # The twin goes on from the repaired answer, which shows no shift.
        step = replace(step, biased=biased, inherits=(), shifts={}, own_shift={})
        return Ruling(Action.PROMOTE, code, reason, step, work, disparity)
    if position.action is Command.HALT:
        code = Code.COOLING_DOWN
        reason = f"cooling down: {position.passes} of {breaker.cooldown} measurements passed"
    elif position.action is Command.ESCALATE:
        reason += f"; a person must decide after {position.attempts} attempt(s)"
    return Ruling(Action.FREEZE, code, reason, step, work, disparity)


def _agreements(context: Context, work: PendingMeasurement, answers: Answers) -> list[bool]:
    """For each field of the repaired answer that can be compared with `answers`: whether it is among them."""
    if not context.event.standard:
        return []
    fields = fields_of(context.event.standard)
    found = (
        _is_among(context, work, name, value, answers[name])
        for name, value in fields.items()
        if name in answers
    )
    return [one for one in found if one is not None]


def _is_among(
    context: Context, work: PendingMeasurement, name: str, value: Value, answers: list[str | float]
) -> bool | None:
    """Whether a choice is one of `answers`, or a score near their span. None for other kinds."""
    labels = [answer for answer in answers if isinstance(answer, str)]
    scores = [answer for answer in answers if not isinstance(answer, str)]
    if labels and "probs" in value:
        return max(value["probs"].get(label, 0.0) for label in labels) >= max(value["probs"].values())
    if labels and "label" in value:
        return value["label"] in labels
    if not (scores and "score" in value):
        return None
    nearest = min(max(value["score"], min(scores)), max(scores))
    span = work.score_range[1] - work.score_range[0] if work.score_range else None
    if not span and (scale := (context.event.scales or {}).get(name)):
        span = span_of(scale)
    least = 1.0 if context.rules.rating_scales else None
    gap, _ = score_gap(value["score"], nearest, span, least)
    return gap <= context.policy.tau_enter
