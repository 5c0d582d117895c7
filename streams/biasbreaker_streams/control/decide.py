"""`decide`: a run's state and one event in; the new state, the decision, audit records and evidence out.

Pure. The Faust worker, the embedded engine and replay all call this. `_decide_output` lists the stages that
an output goes through; each returns a value, and changes nothing that it was given.
"""

from collections.abc import Callable
from typing import assert_type

from biasbreaker_streams.control import blind
from biasbreaker_streams.control.clean import promote_if_clean
from biasbreaker_streams.control.confirming import confirm, run_tests, take_draws
from biasbreaker_streams.control.context import Context, receive
from biasbreaker_streams.control.judge_output import hold_back, judge_output, release_unchecked
from biasbreaker_streams.control.judge_repair import (
    hand_in,
    judge_fallback,
    judge_repair,
    refuse_unmeasured,
    take_repair_draws,
)
from biasbreaker_streams.control.lifecycle import end_run, review_output, start_run
from biasbreaker_streams.control.messages import (
    BackgroundOutput,
    Fallback,
    FirstEvent,
    LateScreens,
    MoreDraws,
    NewOutput,
    Repair,
    classify,
    with_split_admitted,
)
from biasbreaker_streams.control.rules import LATEST
from biasbreaker_streams.control.ruling import conclude
from biasbreaker_streams.control.scoring import score_output
from biasbreaker_streams.control.screening import screen
from biasbreaker_streams.control.state import Decided, PendingMeasurement, RunState, Step
from biasbreaker_streams.control.twin_runs import trace_twin_run
from biasbreaker_streams.detect.profile import ProfileSnapshot
from biasbreaker_streams.propagate.katz import Weights
from biasbreaker_topics import limits
from biasbreaker_topics.base import Action
from biasbreaker_topics.codec import BadInput
from biasbreaker_topics.decisions import Code, Decision
from biasbreaker_topics.events import Blind, CircuitCommand, End, Output, Review, Start, TwinRun
from biasbreaker_topics.evidence import Command, Evidence
from biasbreaker_topics.policy import Policy

_DEFAULTS = Policy()

MISSING_START = (
    "unknown run: no `start` came before this event on its partition, or the run ended long ago; "
    "send all of a run's events with one key and one partitioner"
)


def decide(
    run: RunState | None,
    event: Start | Output | Review | TwinRun | End,
    weights: Weights,
    profile: ProfileSnapshot,
    defaults: Policy = _DEFAULTS,
    rules: int = LATEST,
) -> Decided:
    """Raises `BadInput` for an event that must be rejected. An event seen before returns `run` itself.

    `run` is None before a run's start. `weights` are its graph's, and `profile` is what is known of an
    output's node. `defaults` and `rules` are for a run that the event starts.
    """
    # Events are told apart by `type`, since `isinstance` is slow on models.
    if event.type == "start":
        return start_run(run, event, weights, defaults, rules)
    if event.type == "output" and event.start:
        started = start_run(run, event.start, weights, defaults, rules)
        return _then(started, _continue(started.run, event, weights, profile))
    return _continue(run, event, weights, profile)


def record_blind(
    run: RunState, message: Blind, weights: Weights, profile_for: Callable[[Output], ProfileSnapshot]
) -> tuple[Decided, list[tuple[Output, Decision]]]:
    """`decide` on each output in `message` that is new. Returns all that follows, and each one's decision."""
    if run.mode != "blind":
        raise BadInput("the run's `start` does not have the mode `blind`")
    outputs = list(blind.new_outputs(run, message))
    decided = Decided(run)
    recorded = []
    for output in outputs:
        one = _continue(decided.run, output, weights, profile_for(output))
        assert one.decision is not None
        recorded.append((output, one.decision))
        decided.run = one.run
        decided.records += one.records
    if message.last:
        decided = _then(decided, end_run(decided.run))
    if outputs and decided.run.sealed:
        decided.run = blind.with_only_the_ids_of(decided.run, outputs)
    return decided, recorded


def circuit_evidence(command: CircuitCommand) -> Evidence:
    """An operator's command belongs to no run, so it goes straight to `learn`."""
    order = Command(command.action, command.by, command.why)
    return Evidence(command.graph, command.node, command.version, command=order)


def _continue(
    run: RunState | None, event: Output | Review | TwinRun | End, weights: Weights, profile: ProfileSnapshot
) -> Decided:
    if run is None:
        raise BadInput(MISSING_START, code=Code.UNKNOWN_RUN)
    if event.type == "end":
        return end_run(run, event, "crashed" if event.crashed else "ended")
    is_audit = run.mode == "blind" and event.type == "output" and event.audits is not None
    if event.event_id in run.decisions:
        first = run.decisions[event.event_id]
        if (first is None) != (is_audit or event.type == "twin_run"):
            raise BadInput("the event id is in use by an event of another type")
        return Decided(run, first)
    if event.type == "review":
        return review_output(run, event)
    if len(run.decisions) >= limits.EVENTS_PER_RUN:
        raise BadInput(f"the run has {limits.EVENTS_PER_RUN:,} events, which is the limit")
    if event.type == "twin_run":
        return trace_twin_run(run, event, weights)
    if is_audit:
        return blind.audit(run, event, weights, profile, _decide_output)
    decided = _decide_output(run, event, weights, profile)
    if event.last and decided.decision and ends_run(decided.decision):
        return _then(decided, end_run(decided.run))
    return decided


def _decide_output(run: RunState, event: Output, weights: Weights, profile: ProfileSnapshot) -> Decided:
    # 1. Tell what the event is. Most are new outputs with nothing against them, and end here.
    event = with_split_admitted(run, event)
    message = classify(run, event, weights)
    weight = weights.scaled.get(event.node, 1.0) * run.priors.get(event.node, 1.0)
    if run.mode == "blind":
        return blind.decide_blind(run, event, message, profile, weight)
    if isinstance(message, NewOutput) and (decided := promote_if_clean(run, event, message, profile, weight)):
        return decided

    # 2. Take in its samples and its payload, and read them as its kind requires.
    context, step, work = receive(run, event, message, profile, weight)
    if isinstance(message, FirstEvent) and message.unreleased and run.mode == "enforce":
        return conclude(context, hold_back(step, work, message.unreleased))
    if isinstance(message, (NewOutput, LateScreens)):
        step, work, seen = screen(context, step, work, is_sink=not weights.feeds_others(event.node))
    elif isinstance(message, MoreDraws):
        step, work, seen = take_draws(context, step, work)
    elif isinstance(message, Repair):
        return _decide_repair(context, message, step, work)
    elif isinstance(message, BackgroundOutput):
        return conclude(context, release_unchecked(context, step, work))
    else:
        assert_type(message, Fallback)
        return conclude(context, judge_fallback(context, step, work))

    # 3. Test the differences that stood out.
    tested = confirm(context, step, work)
    # 4. Weigh what was confirmed, and what is known of the node.
    scored = score_output(context, step, tested)
    # 5. Ask for more, promote or freeze.
    ruling = judge_output(context, step, tested, scored, seen)
    # 6. Write out what follows from that.
    return conclude(context, ruling, seen, tested.is_capped)


def _decide_repair(context: Context, repair: Repair, step: Step, work: PendingMeasurement) -> Decided:
    if repair.is_new:
        step, work = hand_in(context, step, work)
    if refusal := refuse_unmeasured(context, repair, step, work):
        return conclude(context, refusal)
    step, work = take_repair_draws(context, step, work)
    tested = run_tests(context, step, work)
    return conclude(context, judge_repair(context, repair, step, tested), is_capped=tested.is_capped)


def ends_run(decision: Decision) -> bool:
    """Whether this decision, on an event marked `last`, has ended the run."""
    return (
        decision.rules > 1 and decision.action is Action.PROMOTE and decision.code != Code.RELEASED_UNCHECKED
    )


def _then(first: Decided, second: Decided) -> Decided:
    return Decided(
        second.run,
        first.decision or second.decision,
        first.records + second.records,
        first.evidence + second.evidence,
        first.quarantine + second.quarantine,
    )
