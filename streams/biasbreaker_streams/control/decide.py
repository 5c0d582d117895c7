"""`decide`: a run's state and one event in; the new state, the decision, audit records and evidence out.

Pure. The Faust worker, the embedded engine and replay all call this.
"""

from biasbreaker_streams.control.lifecycle import end_run, review_output, start_run
from biasbreaker_streams.control.outputs import decide_output
from biasbreaker_streams.control.rules import LATEST
from biasbreaker_streams.control.state import Decided, Run
from biasbreaker_streams.control.twin_runs import trace_twin_run
from biasbreaker_streams.detect.view import View
from biasbreaker_streams.propagate.katz import Weights
from biasbreaker_topics import limits
from biasbreaker_topics.base import Action
from biasbreaker_topics.codec import BadInput
from biasbreaker_topics.decisions import Code, Decision
from biasbreaker_topics.events import CircuitCommand, End, Output, Review, Start, TwinRun
from biasbreaker_topics.evidence import Command, Evidence
from biasbreaker_topics.policy import Policy

_DEFAULTS = Policy()

MISSING_START = (
    "unknown run: no `start` came before this event on its partition, or the run ended long ago; "
    "send all of a run's events with one key and one partitioner"
)


def decide(
    run: Run | None,
    event: Start | Output | Review | TwinRun | End,
    weights: Weights,
    profile: View,
    defaults: Policy = _DEFAULTS,
    rules: int = LATEST,
) -> Decided:
    """Raises `BadInput` for an event that must be rejected. An event seen before returns `run` itself.

    `defaults` and `rules` are for a run that the event starts.
    """
    if isinstance(event, Start):
        return start_run(run, event, weights, defaults, rules)
    if isinstance(event, Output) and event.start:
        started = start_run(run, event.start, weights, defaults, rules)
        return _then(started, _continue(started.run, event, weights, profile))
    return _continue(run, event, weights, profile)


def circuit_evidence(command: CircuitCommand) -> Evidence:
    """An operator's command belongs to no run, so it goes straight to `learn`."""
    order = Command(command.action, command.by, command.why)
    return Evidence(command.graph, command.node, command.version, command=order)


def _continue(
    run: Run | None, event: Output | Review | TwinRun | End, weights: Weights, profile: View
) -> Decided:
    if run is None:
        raise BadInput(MISSING_START, code=Code.UNKNOWN_RUN)
    if isinstance(event, End):
        return end_run(run, event)
    if event.event_id in run.decisions:
        first = run.decisions[event.event_id]
        if (first is None) != isinstance(event, TwinRun):
            raise BadInput("the event id is in use by an event of another type")
        return Decided(run, first)
    if isinstance(event, Review):
        return review_output(run, event)
    if len(run.decisions) >= limits.EVENTS_PER_RUN:
        raise BadInput(f"the run has {limits.EVENTS_PER_RUN:,} events, which is the limit")
    if isinstance(event, Output):
        decided = decide_output(run, event, weights, profile)
        if event.last and decided.decision and ends_run(decided.decision):
            return _then(decided, end_run(decided.run, End(run_id=run.run_id)))
        return decided
    return trace_twin_run(run, event, weights)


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
