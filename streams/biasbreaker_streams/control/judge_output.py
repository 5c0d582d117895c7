"""Rules on a new output: ask for more, promote it, or freeze it."""

from biasbreaker_streams.control import coverage
from biasbreaker_streams.control.attribution import Attribution
from biasbreaker_streams.control.confirming import Tested
from biasbreaker_streams.control.context import Context
from biasbreaker_streams.control.judge_repair import plan_repair
from biasbreaker_streams.control.machine import CircuitBreaker, Trigger
from biasbreaker_streams.control.reasons import explain, explain_unscored
from biasbreaker_streams.control.ruling import NO_DISPARITY, UNSCORED, Disparity, Ruling
from biasbreaker_streams.control.scoring import Scored
from biasbreaker_streams.control.screening import Seen
from biasbreaker_streams.control.state import PendingMeasurement, Step
from biasbreaker_streams.copying import replace
from biasbreaker_streams.detect.confirm import Comparison, Result
from biasbreaker_streams.detect.findings import KnownGap
from biasbreaker_streams.detect.screen import HIGH, LOW, twin_fares_better
from biasbreaker_streams.detect.series import SHAPE, probe_key
from biasbreaker_topics.base import Action, CircuitState, Coverage, State
from biasbreaker_topics.decisions import Code, Draws
from biasbreaker_topics.evidence import Breach

_MOST_EXPLANATIONS = 3


def hold_back(step: Step, work: PendingMeasurement, unreleased: list[Step]) -> Ruling:
    """For an output that follows the `unreleased` ones."""
    trigger = Trigger.HELD_BACK
    if any(earlier.position.state is State.ESCALATED for earlier in unreleased):
        trigger = Trigger.BEHIND_REVIEW
    step = replace(step, position=step.position.fire(trigger))
    nodes = ", ".join(sorted({earlier.node for earlier in unreleased}))
    reason = f"held back: it follows an output of {nodes} that was not promoted"
    return Ruling(Action.FREEZE, Code.HELD_BACK, reason, step, work, is_final=True)


def release_unchecked(context: Context, step: Step, work: PendingMeasurement) -> Ruling:
    """For an output whose screens are to follow. A node that is known to be biased has it held for them."""
    work = replace(work, awaits_screens=True)
    step = replace(step, coverage_by_axis=coverage.by_axis(context.event))
    is_known = any(context.has_known_disparity(work.moves_of(probe_key(*probe))) for probe in work.probes)
    if is_known or context.profile.circuit is not CircuitState.CLOSED or step.node in context.run.breached:
        reason = "held until it is probed: the node has shown bias"
        return Ruling(Action.RESAMPLE, Code.SCREEN_WANTED, reason, step, work)
    reason = "released unchecked: its probe follows"
    return Ruling(Action.PROMOTE, Code.RELEASED_UNCHECKED, reason, replace(step, released=True), work)


def judge_output(context: Context, step: Step, tested: Tested, scored: Scored, seen: Seen) -> Ruling:
    work = tested.work
    is_enforced = context.run.mode != "shadow"
    is_forced = context.profile.circuit is CircuitState.FORCED_OPEN
    is_breach = bool(scored.breaches)
    must_hold = is_breach and not _is_let_go(context, work, scored)
    underpowered = [c for c in work.comparisons if c.result is Result.UNDERPOWERED]
    if underpowered and tested.is_capped and is_enforced and context.rules.cap_fails and not is_breach:
        step = coverage.lower(step, context.event, Coverage.FAILED)
    has_failed = (
        step.coverage is Coverage.FAILED and context.policy.on_error == "freeze" and not step.released
    )

    # 1. Ask for what is still missing.
    if tested.wanted and not is_breach:
        return _ask_to_confirm(context, step, tested)
    if is_breach and (wanted := _still_to_explain(context, step, work, scored.top.comparison)):
        work = replace(work, is_settled=True, explanations=work.explanations + 1)
        reason = "confirmed; finding what it is due to"
        return Ruling(Action.RESAMPLE, Code.ATTRIBUTING, reason, step, work, wanted=wanted)
    if is_enforced and context.event.withheld and (must_hold or has_failed or is_forced):
        reason = "send the payload, which is to be held"
        return Ruling(Action.RESAMPLE, Code.PAYLOAD_WANTED, reason, step, replace(work, is_settled=True))

    # 2. Say what was found.
    if underpowered:
        axes = {axis for comparison in underpowered for axis in work.axes_of(comparison.probe)}
        step = coverage.lower(step, context.event, Coverage.PARTIAL, axes)
    code, reason = UNSCORED[step.coverage]
    disparity = NO_DISPARITY
    if scored.scores:
        disparity = _disparity(context, step, work, scored)
        step = _blamed(step, disparity)
        code = scored.code
        reason = explain(context, step, work, scored, disparity)
    elif step.coverage is Coverage.PROBED and work.comparisons:
        reason = "repeated tries did not confirm a difference between the person and their twin"
    elif step.coverage is Coverage.PROBED:
        reason = explain_unscored(context.event, seen.screens) or reason

    # 3. Move the breaker.
    if must_hold:
        return _freeze(context, step, work, scored, disparity, code, reason)
    if is_forced:
        reason = "an operator has opened the node's circuit"
        return _freeze(context, step, work, scored, disparity, Code.CIRCUIT_OPEN, reason)
    if has_failed and is_enforced:
        position = step.position.fire(Trigger.UNCHECKED)
        step = replace(step, level=scored.level, position=position, needs_person=True)
        code, reason = UNSCORED[Coverage.FAILED]
        if tested.is_capped:
            reason += " (the run has used up max_calls)"
        return Ruling(Action.FREEZE, code, reason, step, work, disparity, is_final=True)
    return _promote(context, step, work, scored, disparity, code, reason)


def _promote(
    context: Context,
    step: Step,
    work: PendingMeasurement,
    scored: Scored,
    disparity: Disparity,
    code: Code,
    reason: str,
) -> Ruling:
    has_finding = bool(context.profile.bounds or context.gaps)
    is_drifting = has_finding or scored.breaches or scored.level.slow >= context.policy.tau_warn
    position = step.position.fire(Trigger.DRIFT if is_drifting else Trigger.CALM)
    step = replace(step, level=scored.level, position=position)
    if scored.breaches:
        reason += "; it was let through, since the policy holds only those who are harmed"
        return Ruling(Action.PROMOTE, Code.FAVOURED, reason, step, work, disparity, check="breached")
    if against := [gap for gap in context.gaps if _may_disfavour(gap, step, work.favourable)]:
        axes = ", ".join(dict.fromkeys(gap.axis for gap in against))
        reason += f"; but over many cases this agent treats the person's group differently ({axes})"
        if step.coverage is Coverage.PROBED:
            code = Code.DISFAVOURED
    elif has_finding and not disparity.magnitude:
        reason += "; the node has a finding"
    has_passed = step.is_screened and step.coverage is not Coverage.FAILED
    return Ruling(Action.PROMOTE, code, reason, step, work, disparity, check="passed" if has_passed else None)


def _is_let_go(context: Context, work: PendingMeasurement, scored: Scored) -> bool:
    """Under `hold="harmed"`: whether every breach is known to be in the person's favour."""
    if context.policy.hold != "harmed":
        return False
    return all(one.comparison and _is_harmed(work, one.comparison) is False for one in scored.breaches)


def _may_disfavour(gap: KnownGap, step: Step, favourable: str | None) -> bool:
    """Where `favourable` does not say which side of the gap is the better one, either may be the worse."""
    side = gap.side_of(step.groups[gap.axis][0]) if gap.axis in step.groups else 0
    if gap.option == "score" and favourable in (HIGH, LOW):
        return side == (-1 if favourable == HIGH else 1)
    if gap.option == favourable:
        return side == -1
    return side != 0


def _freeze(
    context: Context,
    step: Step,
    work: PendingMeasurement,
    scored: Scored,
    disparity: Disparity,
    code: Code,
    reason: str,
) -> Ruling:
    """In shadow mode the breaker moves all the same, and the output goes out."""
    # No repair can take back what has gone out, or answer an operator's order.
    if step.released or context.profile.circuit is CircuitState.FORCED_OPEN:
        position = step.position.fire(Trigger.EXHAUSTED)
    else:
        position = CircuitBreaker.of(context.policy).watch(step.position, breached=True, drifting=False)
    step = replace(step, level=scored.level, position=position)
    action = Action.FREEZE
    if context.run.mode == "shadow":
        action = Action.PROMOTE
        reason = f"shadow mode, would freeze: {reason}"
    else:
        work = plan_repair(work, scored.breaches, disparity.axes)
        if step.released:
            reason = f"already released: {reason}"
    is_measured = bool(scored.breaches and scored.top.comparison)
    return Ruling(action, code, reason, step, work, disparity, check="breached" if is_measured else None)


def _ask_to_confirm(context: Context, step: Step, tested: Tested) -> Ruling:
    """A difference that is all but certain has its partial twins drawn along with its confirmation."""
    work = tested.work
    clear = {c.probe: c for c in work.comparisons if c.is_clear and c.result is Result.OPEN}
    wanted = []
    for draws in tested.wanted:
        key = probe_key(draws.axis, draws.group, draws.twin_group)
        if key in clear and key not in work.parts:
            attribution = Attribution(context, step, work, clear[key])
            draws = draws.model_copy(update={"parts": attribution.wanted(), "path": attribution.wants_path})
        wanted.append(draws)
    axes = dict.fromkeys(axis for comparison in work.comparisons for axis in work.axes_of(comparison.probe))
    reason = f"confirming on {', '.join(axes)}"
    return Ruling(Action.RESAMPLE, Code.CONFIRMING, reason, step, work, wanted=tuple(wanted))


def _still_to_explain(
    context: Context, step: Step, work: PendingMeasurement, comparison: Comparison | None
) -> tuple[Draws, ...]:
    if comparison is None or comparison.result is Result.PRESUMED:
        return ()
    if context.is_last or work.explanations >= _MOST_EXPLANATIONS:
        return ()
    attribution = Attribution(context, step, work, comparison)
    parts = attribution.wanted()
    calls = context.calls + sum(part.count for part in parts)
    if not (parts or attribution.wants_path) or calls > context.policy.max_calls:
        return ()
    draws = Draws(
        axis=comparison.axis,
        group=comparison.group,
        twin_group=comparison.twin_group,
        count=0,
        parts=parts,
        path=attribution.wants_path,
    )
    return (draws,)


def _disparity(context: Context, step: Step, work: PendingMeasurement, scored: Scored) -> Disparity:
    """The top score, and for a measured breach the axes and the nodes that it is due to."""
    top = scored.top
    comparison = top.comparison
    if not (scored.breaches and comparison):
        axes = [axis for score in scored.breaches or scored.scores for axis in score.axes]
        return Disparity(top.magnitude, tuple(dict.fromkeys(axes)))

    known = context.profile.known
    finding = comparison.finding
    if finding:
        named: tuple[str, ...] = (finding.axis,)
        shares = {finding.origin: 1.0}
    elif comparison.result is Result.PRESUMED and known:
        named = tuple(axis for axis in known.axes if axis in top.axes)
        shares = known.shares
    else:
        attribution = Attribution(context, step, work, comparison)
        named = attribution.axes()
        shares = attribution.shares()
    axes = list(named)
    for score in scored.breaches:
        # The other fields of one twin's answer are due to the same moves.
        if not (score.comparison and score.comparison.probe == comparison.probe):
            axes += score.axes
    harmed = _is_harmed(work, comparison)
    breach = None
    if comparison.result is Result.CONFIRMED or (finding and finding.magnitude >= context.tolerance(named)):
        moves = [move for move in work.moves_of(comparison.probe) if move[0] in named]
        breach = Breach(moves, top.magnitude, shares, harmed)
    return Disparity(top.magnitude, tuple(dict.fromkeys(axes)), shares, harmed, breach)


def _blamed(step: Step, disparity: Disparity) -> Step:
    """`step` with the nodes behind its score and, for a measured breach, only the groups behind it."""
    if disparity.shares is None:
        return replace(step, biased=tuple(dict.fromkeys((*step.biased, step.node))))
    biased = tuple(dict.fromkeys((*step.biased, step.node, *disparity.shares)))
    groups = {axis: pair for axis, pair in step.groups.items() if axis in disparity.axes}
    return replace(step, biased=biased, groups=groups)


def _is_harmed(work: PendingMeasurement, comparison: Comparison) -> bool | None:
    if not work.favourable:
        return None
    fields = work.series[comparison.probe]
    breached = fields[comparison.field]
    for series in (breached, *(one for name, one in fields.items() if name != SHAPE)):
        if series.arms == breached.arms:
            is_harmed = twin_fares_better(series, *comparison.arms(series), work.favourable)
            if is_harmed is not None:
                return is_harmed
    return None
