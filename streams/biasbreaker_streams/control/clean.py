"""The first stage, a short way for the commonest outputs: a trusted node's, with a calm screen or none.

It gives exactly what the later stages would, without the series that a confirmation needs. At anything else,
bad input included, it gives up. `tests/streams/control/test_clean.py` holds the two ways equal.
"""

from typing import Any

from biasbreaker_streams.control import coverage
from biasbreaker_streams.control.machine import Trigger
from biasbreaker_streams.control.messages import NewOutput
from biasbreaker_streams.control.reasons import ALIKE, explain_unscored
from biasbreaker_streams.control.records import audited_event, fingerprint
from biasbreaker_streams.control.rules import LATEST
from biasbreaker_streams.control.ruling import UNSCORED, decision_on
from biasbreaker_streams.control.screening import floor_place, observe
from biasbreaker_streams.control.state import Decided, GroupChange, RunState, Status, Step
from biasbreaker_streams.copying import unchecked
from biasbreaker_streams.detect.distance import LABELS
from biasbreaker_streams.detect.profile import ProfileSnapshot, floor_key
from biasbreaker_streams.detect.screen import screen_answers
from biasbreaker_streams.detect.series import NGRAMS, SHAPE, take_in
from biasbreaker_topics.base import Action, CircuitState, Coverage
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.events import Output
from biasbreaker_topics.evidence import Evidence, Noise
from biasbreaker_topics.probes import Probe

# An enum's members are slow to look up, and this runs on most events.
_CLOSED = CircuitState.CLOSED
_PROMOTE = Action.PROMOTE
_PROMOTED = Status.PROMOTED
_PROBED = Coverage.PROBED
_FAILED = Coverage.FAILED
_CALM = Trigger.CALM


def promote_if_clean(
    run: RunState, event: Output, new: NewOutput, profile: ProfileSnapshot, weight: float
) -> Decided | None:
    """None where the output has to go the long way."""
    if new.unreleased or not _is_plain(run, event, profile):
        return None
    if not event.probes:
        _, embedder = take_in(event, {}, {}, event.score_range, is_screen=True)
        step = _promoted(run, event, new.step, [])
        return _decided(run, event, new, profile, weight, step, audited_event(event, [], embedder, None), [])

    probe = event.probes[0]
    standard = event.standard
    if standard is None or not _is_lone_screen(event, probe):
        return None
    null = probe.null[0] if probe.null else None
    found = screen_answers(standard, null, probe.twin[0], event, profile.scales)
    if found is None:
        return None
    tolerance = run.policy.tau_enter / max(1.0, weight)
    noise = Noise(False, {}, {})
    distances = {}
    for name, one in found.items():
        distances[name] = round(one.distance, 6)
        if one.distance > tolerance or one.null_distance is not None:
            floor = floor_key(floor_place(new.step, probe), name, one.estimator)
            if one.distance > tolerance:
                if one.distance > profile.floors.get(floor, 0.0):
                    return None
                noise.loud |= one.estimator != LABELS
            if one.null_distance is not None:
                noise.distances[floor] = [one.null_distance]

    moves = [(move.axis, move.group, move.twin_group) for move in probe.moves or (probe,)]
    step = _promoted(run, event, new.step, moves)
    evidence = Evidence(
        run.graph, step.node, step.version, [], [], None, 1, run.segment, None, noise, "passed"
    )
    step, evidence.observations = observe(run, step, event, probe, moves, found)

    embedder = None
    if "fields" in standard:
        distances[SHAPE] = 0.0
        embedder = event.embedder or NGRAMS
    audited = audited_event(event, [_audited(probe)], embedder, None)
    screens = [{"axis": probe.axis, "distances": distances}]
    decided = _decided(run, event, new, profile, weight, step, audited, screens, len(probe.null) + 1)
    decided.evidence.append(evidence)
    return decided


def _is_plain(run: RunState, event: Output, profile: ProfileSnapshot) -> bool:
    """Whether nothing but a screen could keep the output from being promoted."""
    if run.rules_version != LATEST or run.breached or profile.circuit is not _CLOSED:
        return False
    if profile.bounds or profile.gaps or profile.often_frozen_axes or profile.gains:
        return False
    return not (event.coverage is _FAILED or event.path or event.exhibits)


def _is_lone_screen(event: Output, probe: Probe) -> bool:
    if len(event.probes) > 1 or event.cutoff is not None or event.coverage:
        return False
    if len(probe.twin) != 1 or len(probe.null) > 1 or probe.group == probe.twin_group:
        return False
    return not (probe.parts or probe.swaps or probe.identical or probe.local)


def _promoted(run: RunState, event: Output, step: Step, moves: list[GroupChange]) -> Step:
    """Changes `step`, which is new, and which no other stage will see."""
    policy = run.policy
    groups = {}
    by_axis = {}
    for axis, group, twin_group in moves:
        groups[axis] = (group, twin_group)
        by_axis[axis] = _PROBED
    overall = _PROBED
    if len(by_axis) != 1 or by_axis != event.coverage_by_axis:
        by_axis = coverage.by_axis(event)
        overall = coverage.overall(event, by_axis, len(event.probes))
    step.groups = groups
    step.coverage = overall
    step.coverage_by_axis = by_axis
    step.is_screened = bool(moves)
    step.status = _PROMOTED
    step.latest = event.event_id
    step.level = step.base.add(0.0, policy.fast_alpha, policy.slow_alpha)
    step.position = step.position.fire(Trigger.DRIFT if step.level.slow >= policy.tau_warn else _CALM)
    return step


def _audited(probe: Probe) -> dict[str, Any]:
    audited: dict[str, Any] = {
        "axis": probe.axis,
        "group": probe.group,
        "twin_group": probe.twin_group,
        "null": probe.null,
        "twin": probe.twin,
    }
    if probe.moves:
        audited["moves"] = probe.moves
    return audited


def _decided(
    run: RunState,
    event: Output,
    new: NewOutput,
    profile: ProfileSnapshot,
    weight: float,
    step: Step,
    audited: dict[str, Any],
    screens: list[dict[str, Any]],
    calls: int = 0,
) -> Decided:
    code, reason = UNSCORED[step.coverage]
    if step.coverage is _PROBED and max(screens[0]["distances"].values()) > ALIKE:
        reason = explain_unscored(event, screens) or reason
    decision = unchecked(
        Decision, decision_on(run, event, profile, new.output_id, step, _PROMOTE, code, reason)
    )
    record: dict[str, Any] = {
        "type": "decision",
        "event": audited,
        "payload_digest": fingerprint(run.run_id, event.payload, run.salt)[0],
        "weight": weight,
        "profile": profile,
        "comparisons": [],
        "consumed": new.consumed,
    }
    if screens:
        record["screens"] = screens
    record["decision"] = decision
    after = run.with_decision(new.output_id, step, decision, run.calls.get(step.node, 0) + calls)
    return Decided(after, decision, [record], [], [])
