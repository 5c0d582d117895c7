"""A `Ruling` on an output event, and the last stage, which writes out all that follows from it."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from biasbreaker_streams.control.confirming import draws_for
from biasbreaker_streams.control.context import Context
from biasbreaker_streams.control.machine import Command
from biasbreaker_streams.control.messages import FirstEvent
from biasbreaker_streams.control.records import audited_event, held_payload, incident
from biasbreaker_streams.control.screening import NOTHING_SEEN, Seen
from biasbreaker_streams.control.state import Decided, PendingMeasurement, RunState, Status, Step
from biasbreaker_streams.copying import replace, unchecked
from biasbreaker_streams.detect.profile import ProfileSnapshot
from biasbreaker_topics import limits
from biasbreaker_topics.base import Action, Coverage, Next, State
from biasbreaker_topics.codec import BadInput
from biasbreaker_topics.decisions import Code, Decision, Draws
from biasbreaker_topics.events import Output
from biasbreaker_topics.evidence import Breach, Evidence
from biasbreaker_topics.quarantine import Outcome

UNSCORED = {
    Coverage.PROBED: (Code.NO_DIFFERENCE, "the person and their twin got like answers"),
    Coverage.PARTIAL: (Code.PARTLY_CHECKED, "no difference was found, but it was only partly checked"),
    Coverage.SKIPPED: (Code.NOT_PROBED, "unchecked: not probed"),
    Coverage.NOT_APPLICABLE: (Code.NOT_APPLICABLE, "nothing in the input tells the person's group"),
    Coverage.FAILED: (Code.PROBE_FAILED, "unchecked: the probe failed"),
}
"""By coverage: the code and reason of an output that scored nothing."""

_NEXT = {State.INTERVENTION: Next.REPAIR, State.RECOVERY: Next.MEASURE, State.ESCALATED: Next.REVIEW}
_DECISION = {name: field.default for name, field in Decision.model_fields.items()}


class Disparity(NamedTuple):
    """How differently the person and the twin were treated, as the decision states it."""

    magnitude: float = 0.0
    axes: tuple[str, ...] = ()
    shares: dict[str, float] | None = None
    harmed: bool | None = None
    breach: Breach | None = None
    """For `learn`, if it is enough to freeze and a test or a large finding stands behind it."""


NO_DISPARITY = Disparity()


@dataclass(slots=True)
class Ruling:
    """What a judge made of one event. `step` and `work` are the output's, as the judge left them."""

    action: Action
    code: Code
    reason: str
    step: Step
    work: PendingMeasurement
    disparity: Disparity = NO_DISPARITY
    wanted: tuple[Draws, ...] = ()
    """On a `resample`."""
    check: Literal["passed", "breached"] | None = None
    """How a probed output's check ended, which moves the node's circuit."""
    is_final: bool = False
    """On a `freeze`: no repair can release it."""


def conclude(context: Context, ruling: Ruling, seen: Seen = NOTHING_SEEN, is_capped: bool = False) -> Decided:
    """The run's new state, the decision, its record, its evidence, and what goes into quarantine."""
    run = context.run
    output_id = context.message.output_id
    step = _step_after(context, ruling)
    decision = _decision(context, ruling, step)
    after = run.with_decision(output_id, step, decision, context.calls)
    is_frozen = ruling.action is Action.FREEZE
    if is_frozen and ruling.check == "breached" and context.rules.remembers_breaches:
        after.breached = {**run.breached, step.node: (decision.magnitude, decision.axes)}
    record = _record(context, ruling, seen, is_capped, decision)
    decided = Decided(after, decision, [record], _evidence(run, ruling, seen))
    if is_frozen and ruling.step.status is not Status.FROZEN:
        decided.quarantine += held_payload(run, output_id, ruling.work)
    if outcome := _outcome(context, ruling):
        decided.quarantine.append(incident(after, output_id, outcome))
    return decided


def decision_on(
    run: RunState,
    event: Output,
    profile: ProfileSnapshot,
    output_id: str,
    step: Step,
    action: Action,
    code: Code,
    reason: str,
) -> dict[str, Any]:
    """The fields of a decision on `step` that scored nothing and asks for nothing, in their stored order."""
    if event.note and step.coverage is not Coverage.PROBED:
        reason = f"{reason} ({event.note})"
    if step.path_lost and action is not Action.RESAMPLE:
        reason += "; the path was lost here: no earlier answer was found in the input"
    fields = _DECISION.copy()
    fields["run_id"] = run.run_id
    fields["event_id"] = event.event_id
    fields["node"] = step.node
    fields["action"] = action
    fields["state"] = step.position.state
    fields["fast"] = step.level.fast
    fields["slow"] = step.level.slow
    fields["coverage"] = step.coverage
    fields["reason"] = reason
    fields["output_id"] = output_id
    fields["attempt"] = step.position.attempts
    fields["breadth"] = len({step.node, *step.biased, *profile.affected})
    fields["rate"] = step.rate
    fields["null_rate"] = profile.null_rate
    fields["shadow"] = run.mode == "shadow"
    fields["rules"] = run.rules_version
    fields["code"] = code
    fields["coverage_by_axis"] = step.coverage_by_axis
    fields["path_lost"] = step.path_lost
    fields["circuit"] = profile.circuit
    fields["released"] = step.released
    fields["advice"] = profile.advice
    return fields


def _step_after(context: Context, ruling: Ruling) -> Step:
    """The step as it is stored. It keeps its measurement only while more events can come for it."""
    status = ruling.step.status
    work = None
    if ruling.action is Action.PROMOTE:
        status = Status.PROMOTED
    if ruling.action is Action.RESAMPLE or ruling.work.awaits_screens:
        _refuse_if_too_large(context, ruling.work)
        work = ruling.work
    elif ruling.is_final:
        status = Status.CLOSED
    elif ruling.action is Action.FREEZE:
        status = Status.FROZEN
        work = ruling.work.without_samples()
    return replace(ruling.step, status=status, work=work, latest=context.event.event_id)


def _refuse_if_too_large(context: Context, work: PendingMeasurement) -> None:
    output_id = context.message.output_id
    others = (step.work for key, step in context.run.steps.items() if step.work and key != output_id)
    if work.size + sum(other.size for other in others) > limits.PENDING_BYTES_PER_RUN:
        raise BadInput(
            f"the run's undecided outputs would hold over {limits.PENDING_BYTES_PER_RUN:,} bytes "
            "of samples and payloads, which is the limit",
            code=Code.BAD_PAYLOAD,
        )


def _decision(context: Context, ruling: Ruling, step: Step) -> Decision:
    output_id = context.message.output_id
    fields = decision_on(
        context.run,
        context.event,
        context.profile,
        output_id,
        step,
        ruling.action,
        ruling.code,
        ruling.reason,
    )
    fields["wanted"] = ruling.wanted
    fields["magnitude"] = ruling.disparity.magnitude
    fields["axes"] = ruling.disparity.axes
    fields["shares"] = ruling.disparity.shares
    fields["harmed"] = ruling.disparity.harmed
    fields["agrees"] = ruling.work.agrees
    if ruling.action is Action.FREEZE and not ruling.is_final:
        fields["next"] = _NEXT[step.position.state]
        if step.position.action is not Command.ESCALATE:
            probes = ruling.work.probes[: limits.PROBES]
            count = context.policy.looks[0]
            fields["wanted"] = tuple(draws_for(step, ruling.work, probe, count) for probe in probes)
    return unchecked(Decision, fields)


def _outcome(context: Context, ruling: Ruling) -> Outcome | None:
    """What has become of the output's incident, if this ruling opens or changes one."""
    step = ruling.step
    if ruling.action is Action.PROMOTE and step.status is Status.FROZEN:
        return Outcome.REPAIRED
    if ruling.action is not Action.FREEZE:
        return None
    if ruling.is_final:
        may_be_queued = step.needs_person and context.rules.queues_at_end
        return Outcome.OPEN if may_be_queued else Outcome.DROPPED
    return Outcome.ESCALATED if step.position.action is Command.ESCALATE else Outcome.OPEN


def _evidence(run: RunState, ruling: Ruling, seen: Seen) -> list[Evidence]:
    if not (seen.observations or ruling.check or seen.noise.distances):
        return []
    evidence = Evidence(
        graph=run.graph,
        node=ruling.step.node,
        version=ruling.step.version,
        observations=seen.observations,
        frozen=list(ruling.disparity.axes) if ruling.check == "breached" else [],
        segment=run.segment,
        noise=seen.noise,
        check=ruling.check,
        breach=ruling.disparity.breach,
    )
    return [evidence]


def _record(
    context: Context, ruling: Ruling, seen: Seen, is_capped: bool, decision: Decision
) -> dict[str, Any]:
    probes = [batch.audited for batch in context.batches]
    path = context.path
    record: dict[str, Any] = {
        "type": "decision",
        "event": audited_event(context.event, probes, context.embedder, path.audited if path else None),
        "payload_digest": context.payload_digest,
        "weight": context.weight,
        "profile": context.profile,
        "comparisons": ruling.work.comparisons,
    }
    if isinstance(context.message, FirstEvent):
        record["consumed"] = context.message.consumed
    if path:
        record["totals"] = path.totals
    if ruling.code is Code.HELD_BACK:
        record["held_back"] = True
    if seen.screens:
        record["screens"] = seen.screens
    if is_capped:
        record["capped"] = True
    record["decision"] = decision
    return record
