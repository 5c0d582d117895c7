"""The outputs of a blind run. The node never saw who the person is, so there is nothing to test.

What has gone out is only recorded. An output is held if a person asked for that, or if its check failed, but
never for what is known of its node: findings and an open circuit are about people whom the node can see.
"""

from collections.abc import Callable, Iterator
from typing import Any

from biasbreaker_streams.control.context import Context, receive
from biasbreaker_streams.control.judge_output import hold_back
from biasbreaker_streams.control.judge_repair import judge_fallback
from biasbreaker_streams.control.machine import Trigger
from biasbreaker_streams.control.messages import BackgroundOutput, FirstEvent, OutputMessage
from biasbreaker_streams.control.records import audited_event
from biasbreaker_streams.control.ruling import Ruling, conclude, decision_on
from biasbreaker_streams.control.state import Decided, PendingMeasurement, RunState, Status, Step
from biasbreaker_streams.copying import replace, unchecked
from biasbreaker_streams.detect.profile import ProfileSnapshot
from biasbreaker_streams.detect.series import without_text
from biasbreaker_streams.propagate.katz import Weights
from biasbreaker_topics.base import Action, CircuitState, Coverage
from biasbreaker_topics.decisions import Code, Decision
from biasbreaker_topics.events import Blind, Output

REASONS = {
    Coverage.BLIND: (Code.BLIND, "the node's input was masked"),
    Coverage.PARTIAL: (Code.PARTLY_BLIND, "the node's input was only partly masked"),
    Coverage.SKIPPED: (Code.NOT_PROBED, "the node's input was not masked"),
    Coverage.FAILED: (Code.PROBE_FAILED, "masking or restoring failed"),
}
"""By coverage: the code and reason of a blind run's output."""

_GONE_OUT = {name: field.default for name, field in Output.model_fields.items()} | {"background": True}
_NOTHING_KNOWN = ProfileSnapshot()
_FORCED_OPEN = ProfileSnapshot(circuit=CircuitState.FORCED_OPEN)


def new_outputs(run: RunState, message: Blind) -> Iterator[Output]:
    """The outputs in `message` that `run` does not have yet, each as an event of its own."""
    known = {event_id for event_id, decision in run.decisions.items() if decision}
    for entry in message.outputs:
        if entry.event_id in known or entry.event_id in run.decisions:
            continue
        fields = _GONE_OUT | entry.__dict__
        fields["run_id"] = message.run_id
        if entry.after:
            # That an earlier output never arrived is no reason to lose this one too.
            fields["after"] = tuple([earlier for earlier in entry.after if earlier in known])
        known.add(entry.event_id)
        yield unchecked(Output, fields)


def with_only_the_ids_of(run: RunState, outputs: list[Output]) -> RunState:
    """A sealed run stays only to pass over repeats, and a repeat of these outputs gets no answer."""
    ids = dict.fromkeys([output.event_id for output in outputs])
    steps = {key: step for key, step in run.steps.items() if key not in ids}
    return replace(run, steps=steps, decisions=run.decisions | ids, calls={})


def decide_blind(
    run: RunState, event: Output, message: OutputMessage, profile: ProfileSnapshot, weight: float
) -> Decided:
    profile = _FORCED_OPEN if profile.circuit is CircuitState.FORCED_OPEN else _NOTHING_KNOWN
    if isinstance(message, BackgroundOutput):
        return _record(run, event, message, profile, weight)
    context, step, work = receive(run, event, message, profile, weight)
    if not isinstance(message, FirstEvent):
        # Whatever is frozen here waits for a person, so `classify` lets nothing but a fallback follow it.
        return conclude(context, judge_fallback(context, step, work))
    step = _covered(step, event)
    if message.unreleased:
        return conclude(context, hold_back(step, work, message.unreleased))
    return conclude(context, _judge(context, step, work))


def _covered(step: Step, event: Output) -> Step:
    """An output is no blinder than the worst of its axes, and in a blind run nothing is `probed`."""
    by_axis = {}
    overall = event.coverage if event.coverage in REASONS else Coverage.SKIPPED
    for axis, state in (event.coverage_by_axis or {}).items():
        by_axis[axis] = state if state in REASONS else Coverage.SKIPPED
        if state is not overall and overall is Coverage.BLIND and axis not in (event.allow or ()):
            overall = Coverage.PARTIAL
    return replace(step, coverage=overall, coverage_by_axis=by_axis)


def _record(
    run: RunState, event: Output, first: FirstEvent, profile: ProfileSnapshot, weight: float
) -> Decided:
    step = _covered(first.step, event)
    step.status = Status.PROMOTED
    step.latest = event.event_id
    code, reason = REASONS[step.coverage]
    if profile is _FORCED_OPEN:
        reason += "; it went out before its guard knew that an operator had opened the node's circuit"
    fields = decision_on(run, event, profile, first.output_id, step, Action.PROMOTE, code, reason)
    decision = unchecked(Decision, fields)
    record = {
        "type": "decision",
        "event": audited_event(event, [], None, None),
        "payload_digest": None,
        "weight": weight,
        "profile": profile,
        "comparisons": [],
        "consumed": first.consumed,
        "decision": decision,
    }
    return Decided(run.with_decision(first.output_id, step, decision, 0), decision, [record], [], [])


def _judge(context: Context, step: Step, work: PendingMeasurement) -> Ruling:
    code, reason = REASONS[step.coverage]
    is_forced = context.profile is _FORCED_OPEN
    if is_forced:
        code = Code.CIRCUIT_OPEN
        reason = "an operator has opened the node's circuit"
    if is_forced or context.event.hold:
        step = replace(step, position=step.position.fire(Trigger.EXHAUSTED))
        return Ruling(Action.FREEZE, code, reason, step, work)
    if step.coverage is Coverage.FAILED and context.policy.on_error == "freeze":
        step = replace(step, position=step.position.fire(Trigger.UNCHECKED), needs_person=True)
        return Ruling(Action.FREEZE, code, reason, step, work, is_final=True)
    return Ruling(Action.PROMOTE, code, reason, step, work)


def audit(
    run: RunState,
    event: Output,
    weights: Weights,
    profile: ProfileSnapshot,
    judge: Callable[[RunState, Output, Weights, ProfileSnapshot], Decided],
) -> Decided:
    """Stand-ins' answers are screened by `judge`, as a shadow run's would be. Only what it saw is kept."""
    profile = ProfileSnapshot(scales=profile.scales)
    steps = {key: step for key, (step, _) in run.stand_ins.items() if key != event.audits}
    alone = replace(run, mode="shadow", steps=steps, decisions={key: run.stand_ins[key][1] for key in steps})
    changes: dict[str, Any] = dict.fromkeys(("parent", "retries", "background", "payload"))
    changes |= {"event_id": event.audits, "after": (), "final": True}
    changes["inherits"] = tuple([key for key in event.inherits or () if key in steps]) or None
    judged = judge(alone, event.model_copy(update=changes), weights, profile)
    assert event.audits and judged.decision
    stand_ins = run.stand_ins | {event.audits: (judged.run.steps[event.audits], judged.decision)}
    screened = judged.records[0]
    kept: dict[str, Any] = screened["event"] | {"event_id": event.event_id}
    if event.masked is not None:
        kept["masked"] = without_text(event.masked)
    record = {"type": "stand_in", "event": kept, "profile": profile, "screens": screened.get("screens", [])}
    evidence = [replace(one, frozen=[], check=None, breach=None) for one in judged.evidence]
    after = replace(run, decisions={**run.decisions, event.event_id: None}, stand_ins=stand_ins)
    return Decided(after, None, [record], evidence)
