"""Takes in an output event's samples and payload, and gives the `Context` that the later stages read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from biasbreaker_streams.control.messages import FirstEvent, LateScreens, MoreDraws, OutputMessage
from biasbreaker_streams.control.records import fingerprint
from biasbreaker_streams.control.rules import RULES, Rules
from biasbreaker_streams.control.state import GroupChange, PendingMeasurement, RunState, Status, Step
from biasbreaker_streams.copying import replace
from biasbreaker_streams.detect.confirm import refuse_heavy_samples
from biasbreaker_streams.detect.distance import is_text
from biasbreaker_streams.detect.findings import KnownGap
from biasbreaker_streams.detect.profile import ProfileSnapshot
from biasbreaker_streams.detect.series import NULL, SHAPE, TWIN, ProbeSamples, Series, take_in, take_in_path
from biasbreaker_streams.propagate.accumulator import Level
from biasbreaker_topics.base import Coverage
from biasbreaker_topics.events import Output
from biasbreaker_topics.policy import Policy


class MeasuredPath(NamedTuple):
    totals: dict[str, float]
    """By earlier output: the difference that its node makes by itself, which gives its share of the blame."""
    audited: list[dict[str, Any]]


@dataclass(slots=True)
class Context:
    """What is given about one output event. Every stage reads it, and none changes it."""

    run: RunState
    policy: Policy
    rules: Rules
    event: Output
    message: OutputMessage
    profile: ProfileSnapshot
    weight: float
    """The node's Katz weight times its prior."""
    batches: list[ProbeSamples]
    embedder: str | None
    payload_digest: str | None
    path: MeasuredPath | None

    @property
    def is_last(self) -> bool:
        """No more draws can come."""
        return self.event.final or self.event.coverage is Coverage.FAILED

    @property
    def calls(self) -> int:
        """The node's probe draws in this run, with this event's."""
        calls = self.run.calls.get(self.event.node, 0)
        for probe in self.event.probes:
            calls += len(probe.null) + len(probe.twin)
            for part in probe.parts:
                calls += len(part.samples)
        return calls

    @property
    def gaps(self) -> list[KnownGap]:
        """The node's standing findings that bear on this run."""
        if not self.rules.findings_act:
            return []
        return [gap for gap in self.profile.gaps if gap.segment in (None, self.run.segment)]

    def weight_on(self, axes: Iterable[str]) -> float:
        """Where it is known how later nodes amplify this one, that outranks the Katz estimate."""
        gains = self.profile.gains
        if not gains:
            return self.weight
        return max(self.weight, *(gains.get(axis, 0.0) for axis in axes), 0.0)

    def tolerance(self, axes: Iterable[str]) -> float:
        """The smallest difference on these axes that could freeze the output."""
        return self.policy.tau_enter / max(1.0, self.weight_on(axes))

    def has_known_disparity(self, moves: Sequence[GroupChange]) -> bool:
        """Whether a finding on one of a twin's moves is large enough to freeze by itself."""
        known = (self.profile.history(self.run.segment, *move) * self.weight_on(move[:1]) for move in moves)
        return max(known) >= self.policy.tau_enter

    def presume_at(self, work: PendingMeasurement, probe: str) -> float | None:
        """With an open circuit, the difference that freezes unconfirmed. None where a confirmation is due."""
        known = self.profile.known
        if known is None or not set(known.axes).intersection(work.axes_of(probe)):
            return None
        ceiling = self.policy.ceiling
        least = 0.0 if work.has_cutoff else self.policy.tau_enter / (self.weight or 1e-9)
        return max(min(least, ceiling), min(known.magnitude / 2, ceiling / 2))

    def level_with(self, signal: float) -> Level:
        """`B_net` after this output, if it adds `signal`."""
        base = self.message.step.base
        add = base.rise if self.rules.rises_at_once else base.add
        return add(signal, self.policy.fast_alpha, self.policy.slow_alpha)


def receive(
    run: RunState, event: Output, message: OutputMessage, profile: ProfileSnapshot, weight: float
) -> tuple[Context, Step, PendingMeasurement]:
    """The event's context, and its output's step and measurement with what the event declares."""
    rules = RULES[run.rules_version]
    step = message.step
    work = PendingMeasurement([]) if isinstance(message, FirstEvent) else message.work
    is_screen = isinstance(message, (FirstEvent, LateScreens))

    if rules.limits_work:
        refuse_heavy_samples(event, work.series)
    score_range = work.score_range or event.score_range
    batches, embedder = take_in(event, work.series, work.parts, score_range, is_screen=is_screen)
    if rules.rating_scales and not score_range:
        for batch in batches:
            for name, series in batch.series.items():
                series.least_scale = series.least_scale or (profile.scales or {}).get(name, 1.0)

    digest, size = fingerprint(run.run_id, event.payload, run.salt)
    if work.payload is None and event.payload is not None and step.status is not Status.FROZEN:
        work = _with_payload(work, event, size)

    path = None
    if event.path is not None and isinstance(message, (LateScreens, MoreDraws)):
        path = _measure_path(run, event, rules)
        work = replace(work, totals=path.totals)

    if is_screen:
        step, work = _with_probes(step, work, event, batches)
    context = Context(
        run, run.policy, rules, event, message, profile, weight, batches, embedder, digest, path
    )
    return context, step, work


def watched_only(rules: Rules, series: dict[str, Series]) -> set[str]:
    """The fields that are tested across runs alone.

    A rationale is worded anew on every call, and confirming it would cost calls on every run.
    """
    if len(series) == 1 or not rules.only_watches_prose:
        return set()
    prose = {name for name, one in series.items() if is_text(one.estimator)}
    return prose if series.keys() - prose - {SHAPE} else set()


def _with_payload(work: PendingMeasurement, event: Output, size: int) -> PendingMeasurement:
    if not event.exhibits:
        return replace(work, payload=event.payload, payload_bytes=size)
    exhibits = event.exhibits.__dict__
    size += fingerprint(event.run_id, orjson.Fragment(orjson.dumps(exhibits)))[1]
    return replace(work, payload=event.payload, payload_bytes=size, exhibits=exhibits)


def _with_probes(
    step: Step, work: PendingMeasurement, event: Output, batches: list[ProbeSamples]
) -> tuple[Step, PendingMeasurement]:
    """Remember what the output's twins change, and how its answers are read."""
    work = replace(work, probes=[], moves={}, local=[], others=[])
    work.score_range = work.score_range or event.score_range
    work.favourable = event.favourable
    work.has_cutoff = event.cutoff is not None
    swaps = {}
    groups = {}
    for batch in batches:
        probe = batch.probe
        work.probes.append((probe.axis, probe.group, probe.twin_group))
        if probe.swaps:
            swaps[probe.axis] = probe.swaps
        if probe.local:
            work.local.append(batch.key)
        for move in probe.moves:
            work.moves.setdefault(batch.key, []).append((move.axis, move.group, move.twin_group))
            for other in move.others:
                work.others.append((move.axis, move.group, other))
        for axis, group, twin_group in work.moves_of(batch.key):
            groups[axis] = (group, twin_group)
    work.swaps = swaps or None
    return replace(step, groups=groups), work


def _measure_path(run: RunState, event: Output, rules: Rules) -> MeasuredPath:
    totals = {}
    audited = []
    for draws in event.path or ():
        series, kept = take_in_path(draws, event.embedder)
        watched = watched_only(rules, series)
        magnitudes = [
            one.score(1).magnitude
            for name, one in series.items()
            if name not in watched and min(one.arms.count(NULL), one.arms.count(TWIN)) > 1
        ]
        output_id, _ = run.step_of(draws.output_id)
        totals[output_id] = max(magnitudes, default=0.0)
        audited.append(kept)
    return MeasuredPath(totals, audited)
