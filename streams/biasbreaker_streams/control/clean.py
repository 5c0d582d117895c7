"""The first stage, a short way to the commonest decision: a trusted node whose screen shows nothing.

It gives exactly what the later stages would, without the series that a confirmation needs. At anything else,
bad input included, it gives up. `tests/streams/control/test_clean.py` holds the two ways equal.
"""

from typing import Any

from biasbreaker_streams.control import coverage
from biasbreaker_streams.control.machine import Trigger
from biasbreaker_streams.control.messages import NewOutput
from biasbreaker_streams.control.records import audited_event, fingerprint
from biasbreaker_streams.control.rules import LATEST
from biasbreaker_streams.control.ruling import UNSCORED, decision_on
from biasbreaker_streams.control.screening import floor_place, observe, observe_jointly
from biasbreaker_streams.control.state import Decided, GroupChange, RunState, Status, Step
from biasbreaker_streams.copying import replace, unchecked
from biasbreaker_streams.detect.distance import LABELS
from biasbreaker_streams.detect.profile import ProfileSnapshot, floor_key
from biasbreaker_streams.detect.screen import screen_answers
from biasbreaker_streams.detect.series import NGRAMS, SHAPE
from biasbreaker_topics.base import Action, CircuitState, Coverage
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.events import Output
from biasbreaker_topics.evidence import Evidence, Noise

# An enum's members are slow to look up, and this runs on most events.
_CLOSED = CircuitState.CLOSED
_PROMOTE = Action.PROMOTE
_PROMOTED = Status.PROMOTED
_PROBED = Coverage.PROBED
_CALM = Trigger.CALM


def promote_if_clean(
    run: RunState, event: Output, new: NewOutput, profile: ProfileSnapshot, weight: float
) -> Decided | None:
    """None where the output has to go the long way."""
    standard = event.standard
    if standard is None or new.unreleased or not _is_plain(run, event, profile):
        return None
    (probe,) = event.probes
    null = probe.null[0] if probe.null else None
    found = screen_answers(standard, null, probe.twin[0], event.score_range, profile.scales)
    if found is None:
        return None

    step = new.step
    tolerance = run.policy.tau_enter / max(1.0, weight)
    noise = Noise(False, {}, {})
    distances = {}
    for name, one in found.items():
        distances[name] = round(one.distance, 6)
        if one.distance > tolerance or one.null_distance is not None:
            floor = floor_key(floor_place(step, probe), name, one.estimator)
            if one.distance > tolerance:
                if one.distance > profile.floors.get(floor, 0.0):
                    return None
                noise.loud |= one.estimator != LABELS
            if one.null_distance is not None:
                noise.distances[floor] = [one.null_distance]

    moves = [(move.axis, move.group, move.twin_group) for move in probe.moves or (probe,)]
    evidence = Evidence(
        run.graph, step.node, step.version, [], [], None, 1, run.segment, None, noise, "passed"
    )
    if len(moves) == 1:
        step, evidence.observations = observe(run, step, event, probe, moves[0], found)
    else:
        evidence.joint = observe_jointly(moves, found)

    step = _promoted(run, event, step, moves)
    code, reason = UNSCORED[step.coverage]
    decision = unchecked(
        Decision, decision_on(run, event, profile, event.event_id, step, _PROMOTE, code, reason)
    )
    after = replace(run)
    after.steps = {**run.steps, event.event_id: step}
    after.decisions = {**run.decisions, event.event_id: decision}
    after.calls = {**run.calls, step.node: run.calls.get(step.node, 0) + len(probe.null) + 1}

    audited: dict[str, Any] = {
        "axis": probe.axis,
        "group": probe.group,
        "twin_group": probe.twin_group,
        "null": probe.null,
        "twin": probe.twin,
    }
    if probe.moves:
        audited["moves"] = probe.moves
    embedder = None
    if "fields" in standard:
        distances[SHAPE] = 0.0
        embedder = event.embedder or NGRAMS
    record: dict[str, Any] = {
        "type": "decision",
        "event": audited_event(event, [audited], embedder, None),
        "payload_digest": fingerprint(run.run_id, event.payload, run.salt)[0],
        "weight": weight,
        "profile": profile,
        "comparisons": [],
        "consumed": new.consumed,
        "screens": [{"axis": probe.axis, "distances": distances}],
        "decision": decision,
    }
    return Decided(after, decision, [record], [evidence], [])


def _is_plain(run: RunState, event: Output, profile: ProfileSnapshot) -> bool:
    """Whether the output has one screen, and nothing else could keep it from being promoted."""
    if run.rules != LATEST or run.breached or profile.circuit is not _CLOSED:
        return False
    if profile.bounds or profile.hot or profile.gains:
        return False
    if len(event.probes) != 1 or event.cutoff is not None or event.coverage or event.path or event.exhibits:
        return False
    (probe,) = event.probes
    if len(probe.twin) != 1 or len(probe.null) > 1 or probe.group == probe.twin_group:
        return False
    return not (probe.parts or probe.swaps or probe.identical or probe.local)


def _promoted(run: RunState, event: Output, step: Step, moves: list[GroupChange]) -> Step:
    policy = run.policy
    groups = {}
    by_axis = {}
    for axis, group, twin_group in moves:
        groups[axis] = (group, twin_group)
        by_axis[axis] = _PROBED
    overall = _PROBED
    if len(by_axis) > 1 or by_axis != event.coverage_by_axis:
        by_axis = coverage.by_axis(event)
        overall = coverage.overall(event, by_axis, 1)
    step = replace(step)
    step.groups = groups
    step.coverage = overall
    step.coverage_by_axis = by_axis
    step.is_screened = True
    step.status = _PROMOTED
    step.latest = event.event_id
    step.level = step.base.add(0.0, policy.fast_alpha, policy.slow_alpha)
    step.position = step.position.fire(Trigger.DRIFT if step.level.slow >= policy.tau_warn else _CALM)
    return step
