"""The six things that an `Output` event can be, told apart once.

On the wire they share one type, and differ in which fields are set and in where their output stands.
"""

from dataclasses import dataclass

from biasbreaker_streams.control.machine import Position, Trigger
from biasbreaker_streams.control.state import PendingMeasurement, RunState, Status, Step
from biasbreaker_streams.copying import replace
from biasbreaker_streams.propagate.accumulator import join
from biasbreaker_streams.propagate.katz import Weights, nearest
from biasbreaker_topics import limits
from biasbreaker_topics.base import CircuitState, Coverage, State
from biasbreaker_topics.codec import BadInput
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.events import Output

_CALM = Position()
_WARNED = _CALM.fire(Trigger.DRIFT)


@dataclass(slots=True)
class FirstEvent:
    """Opens an output."""

    output_id: str
    step: Step
    consumed: list[str]
    """The outputs that it follows."""
    unreleased: list[Step]
    """Those of them that were not promoted."""


@dataclass(slots=True)
class LaterEvent:
    """Goes on with an output that is undecided or frozen."""

    output_id: str
    step: Step
    work: PendingMeasurement


class NewOutput(FirstEvent):
    """An output that is held, with its screens."""


class BackgroundOutput(FirstEvent):
    """An output that asks to go out unchecked. Its screens follow."""


class LateScreens(LaterEvent):
    """The screens of a background output."""


class MoreDraws(LaterEvent):
    """What a `resample` asked for: fresh draws, partial twins, the path or the payload."""


@dataclass(slots=True)
class Repair(LaterEvent):
    """A repair of a frozen output, or more draws that measure it."""

    previous: Decision
    is_new: bool
    gives_up: bool
    is_accepted: bool
    """The producer has checked that the repaired answer is useful."""


class Fallback(LaterEvent):
    """The node's fallback, in place of an output that an open circuit held."""


OutputMessage = NewOutput | BackgroundOutput | LateScreens | MoreDraws | Repair | Fallback


def classify(run: RunState, event: Output, weights: Weights) -> OutputMessage:
    """Raises `BadInput` for an event that has no place in the run."""
    if not weights.admits(event.node):
        raise BadInput(f"unknown node {event.node!r}: the run's `start` does not name it")
    if run.ended:
        raise BadInput("the run has ended")
    if event.parent is None:
        return _first_event(run, event, weights)
    return _later_event(run, event, event.parent)


def with_split_admitted(run: RunState, event: Output) -> Output:
    """`event`, lowered if another process gave part of its run. Neither has the other's twin."""
    producer = event.producer
    if not producer or all(output_id.startswith(producer) for output_id in run.steps):
        return event
    # Without `after` it follows what the graph says, so the other's frozen output holds it back too.
    changes: dict[str, object] = {"after": None, "path_lost": True}
    if event.coverage not in (Coverage.FAILED, Coverage.SKIPPED):
        changes["coverage"] = Coverage.PARTIAL
        changes["coverage_by_axis"] = dict.fromkeys(event.coverage_by_axis or (), Coverage.PARTIAL) or None
        changes["note"] = "part of the run was in another process, so its twin was lost"
    return event.model_copy(update=changes)


def version_of(run: RunState, event: Output) -> str:
    """The version of the node that made the event's output."""
    earlier = run.decisions.get(event.parent) if event.parent else None
    if earlier and earlier.output_id:
        return run.steps[earlier.output_id].version
    return run.versions.get(event.node, event.version or "")


def _first_event(run: RunState, event: Output, weights: Weights) -> NewOutput | BackgroundOutput:
    if len(run.steps) >= limits.OUTPUTS_PER_RUN:
        raise BadInput(f"the run has {limits.OUTPUTS_PER_RUN:,} outputs, which is the limit")
    if event.repair:
        raise BadInput("a repair needs the frozen output as its `parent`")
    consumed = _consumed(run, event, weights) if run.steps or event.after else {}
    levels = []
    unreleased = []
    biased: set[str] = set()
    for earlier in consumed.values():
        levels.append(earlier.level)
        biased.update(earlier.biased)
        if earlier.status is not Status.PROMOTED:
            unreleased.append(earlier)
    base = join(levels)
    step = Step(
        event.node,
        version_of(run, event),
        len(run.steps) if event.step is None else event.step,
        base,
        base,
        Status.MEASURING,
        Coverage.SKIPPED,
        _WARNED if base.slow >= run.policy.tau_warn else _CALM,
        event.rate,
        tuple(sorted(biased)),
        retries=run.step_of(event.retries)[0] if event.retries else None,
    )
    _join_path(run, event, event.event_id, step)
    kind = BackgroundOutput if event.background else NewOutput
    return kind(event.event_id, step, [*consumed], unreleased)


def _later_event(run: RunState, event: Output, parent: str) -> LateScreens | MoreDraws | Repair | Fallback:
    output_id, step = run.step_of(parent)
    if step.node != event.node:
        raise BadInput(f"the parent is an output of {step.node!r}, not of {event.node!r}")
    is_fallback = event.repair is not None and event.repair.fallback
    work = step.work
    if work is None or (step.position.state is State.ESCALATED and not is_fallback):
        awaited = "waits for a review" if step.status is Status.FROZEN else "is already decided"
        raise BadInput(f"the output {output_id!r} {awaited}")
    if step.status is Status.FROZEN:
        previous = run.decisions[step.latest]
        assert previous is not None
        if is_fallback:
            return _fallback(output_id, step, work, previous)
        return _repair(event, output_id, step, work, previous)
    if event.repair:
        raise BadInput(f"the output {output_id!r} is not frozen, so it takes no repair")
    if not work.awaits_screens:
        return MoreDraws(output_id, step, work)
    step = replace(step)
    _join_path(run, event, output_id, step)
    return LateScreens(output_id, step, replace(work, awaits_screens=False))


def _fallback(output_id: str, step: Step, work: PendingMeasurement, previous: Decision) -> Fallback:
    if previous.circuit is CircuitState.CLOSED or step.released:
        raise BadInput(
            "a fallback answers only for an output that was held while the node's circuit was open"
        )
    if step.position.state is State.RECOVERY:
        raise BadInput("a repair is being measured")
    return Fallback(output_id, step, work)


def _repair(
    event: Output, output_id: str, step: Step, work: PendingMeasurement, previous: Decision
) -> Repair:
    attempt = event.repair
    is_new = step.position.state is State.INTERVENTION
    if is_new and not attempt and any(probe.identical for probe in event.probes):
        raise BadInput("`identical` describes a repair, so the event needs `repair`")
    if not is_new and attempt and not attempt.give_up:
        raise BadInput("the last repair is still being measured: send its draws without `repair`")
    return Repair(
        output_id,
        step,
        work,
        previous,
        is_new=is_new,
        gives_up=attempt is not None and attempt.give_up,
        is_accepted=attempt is not None and attempt.accepted,
    )


def _join_path(run: RunState, event: Output, output_id: str, step: Step) -> None:
    """Note on a fresh `step` which earlier outputs' answers for the twin went into its own twin."""
    step.path_lost = bool(event.path_lost)
    step.reads_person = event.reads_person is not False
    if not event.inherits:
        return
    sources = {}
    depth = 0
    for earlier in event.inherits:
        key, source = run.step_of(earlier)
        sources[key] = source
        depth = max(depth, source.depth)
    if output_id in sources:
        raise BadInput("an output cannot inherit from itself")
    step.inherits = tuple(sources)
    step.depth = depth + 1


def _consumed(run: RunState, event: Output, weights: Weights) -> dict[str, Step]:
    if event.after is not None:
        found = dict([run.step_of(earlier) for earlier in event.after])
        return found if len(found) < 2 else dict(sorted(found.items()))
    latest: dict[str, list[str]] = {}
    for key, step in run.steps.items():
        # A node that tries again has not consumed its own frozen output, nor has a step consumed a later one.
        if step.node == event.node and step.status is not Status.PROMOTED:
            continue
        if event.step is not None and step.order > event.step:
            continue
        keys = latest.get(step.node)
        if keys is None or step.order > run.steps[keys[0]].order:
            latest[step.node] = [key]
        elif step.order == run.steps[keys[0]].order:
            keys.append(key)
    consumed = []
    for node in nearest(weights.predecessors, event.node, latest.__contains__):
        consumed += latest[node]
    return {key: run.steps[key] for key in sorted(consumed)}
