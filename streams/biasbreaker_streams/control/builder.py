"""`DecisionBuilder`: one output event on its way through `decide`, with a working copy of its step."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from biasbreaker_streams.control import coverage
from biasbreaker_streams.control.machine import Command
from biasbreaker_streams.control.observations import path_ids
from biasbreaker_streams.control.records import PATH_LOST, audited_event, held_payload, incident
from biasbreaker_streams.control.rules import RULES, Rules
from biasbreaker_streams.control.state import Decided, Move, PendingMeasurement, Run, Status, Step
from biasbreaker_streams.copying import replace, unchecked
from biasbreaker_streams.detect.floor import HIGHEST_FLOOR
from biasbreaker_streams.detect.intake import ProbeSamples, probe_key
from biasbreaker_streams.detect.view import View
from biasbreaker_streams.propagate.accumulator import Level
from biasbreaker_topics import limits
from biasbreaker_topics.base import Action, Coverage, Next, State
from biasbreaker_topics.codec import BadInput
from biasbreaker_topics.decisions import Code, Decision, Draws
from biasbreaker_topics.events import Output
from biasbreaker_topics.evidence import Breach, Evidence, JointObservation, Noise, Observation
from biasbreaker_topics.quarantine import Outcome

_NEXT = {State.INTERVENTION: Next.REPAIR, State.RECOVERY: Next.MEASURE, State.ESCALATED: Next.REVIEW}


@dataclass
class DecisionBuilder:
    run: Run
    event: Output
    view: View
    output_id: str
    step: Step
    work: PendingMeasurement
    weight: float
    batches: list[ProbeSamples]
    embedder: str | None
    payload_digest: str | None
    details: dict[str, Any] = field(default_factory=dict)
    """Extra fields for the audit record."""
    magnitude: float = 0.0
    axes: tuple[str, ...] = ()
    shares: dict[str, float] | None = None
    harmed: bool | None = None
    observations: list[Observation] = field(default_factory=list)
    joint: list[JointObservation] = field(default_factory=list)
    noise: Noise = field(default_factory=Noise)
    breached_axes: list[str] = field(default_factory=list)
    check: Literal["passed", "breached"] | None = None
    breach: Breach | None = None

    @property
    def rules(self) -> Rules:
        return RULES[self.run.rules]

    @property
    def is_last(self) -> bool:
        """No more draws can come."""
        return self.event.final or self.event.coverage is Coverage.FAILED

    @property
    def calls(self) -> int:
        calls = self.run.calls.get(self.step.node, 0)
        for batch in self.batches:
            calls += len(batch.probe.null) + len(batch.probe.twin)
            for part in batch.probe.parts:
                calls += len(part.samples)
        return calls

    def note_probes(self) -> None:
        """Remember what the output's twins change."""
        work, event = self.work, self.event
        work.probes = [(probe.axis, probe.group, probe.twin_group) for probe in event.probes]
        work.swaps = {probe.axis: probe.swaps for probe in event.probes if probe.swaps} or None
        work.favourable, work.has_cutoff = event.favourable, event.cutoff is not None
        work.moves, work.local, work.others = {}, [], []
        groups: dict[str, tuple[str, str]] = {}
        for batch in self.batches:
            probe = batch.probe
            if probe.moves:
                work.moves[batch.key] = [(move.axis, move.group, move.twin_group) for move in probe.moves]
                work.others += [
                    (move.axis, move.group, other) for move in probe.moves for other in move.others
                ]
            work.local += [batch.key] * probe.local
            groups |= {axis: (group, twin_group) for axis, group, twin_group in self.moves(batch.key)}
        self.step.groups = groups

    def moves(self, probe: str) -> list[Move]:
        """What a probe's twin changes. Unless the producer listed its moves, the probe's name is the one."""
        if moves := self.work.moves.get(probe):
            return moves
        axis, group, twin_group = probe.split("\x1f", 2)
        return [(axis, group, twin_group)]

    def axes_of(self, probe: str) -> tuple[str, ...]:
        return tuple(axis for axis, _, _ in self.moves(probe))

    def weight_on(self, axes: Iterable[str]) -> float:
        """Where it is known how later nodes amplify this one, that outranks the Katz estimate."""
        gains = self.view.gains
        return max(self.weight, *(gains.get(axis, 0.0) for axis in axes), 0.0) if gains else self.weight

    def tolerance(self, probe: str) -> float:
        """The smallest difference that could freeze the output."""
        weight = self.weight_on(self.axes_of(probe)) if self.view.gains else self.weight
        return self.run.policy.tau_enter / max(1.0, weight)

    def has_known_disparity(self, probe: str) -> bool:
        known = (
            self.view.history(self.run.segment, *move) * self.weight_on(move[:1])
            for move in self.moves(probe)
        )
        return max(known) >= self.run.policy.tau_enter

    def presume_at(self, probe: str) -> float | None:
        """With an open circuit, the difference that freezes unconfirmed. None where a confirmation is due."""
        known = self.view.known
        if known is None or not set(known.axes).intersection(self.axes_of(probe)):
            return None
        least = 0.0 if self.work.has_cutoff else self.run.policy.tau_enter / (self.weight or 1e-9)
        return max(min(least, self.run.policy.ceiling), min(known.magnitude / 2, self.run.policy.ceiling / 2))

    @staticmethod
    def is_steady(floor: float | None) -> bool:
        """Whether one answer says anything: the floor is known, and chance seldom changes it whole."""
        return floor is not None and floor < HIGHEST_FLOOR

    def level_with(self, signal: float) -> Level:
        base, policy = self.step.base, self.run.policy
        return (base.rise if self.rules.rises_at_once else base.add)(
            signal, policy.fast_alpha, policy.slow_alpha
        )

    def path_ids(self) -> list[str]:
        return path_ids(self.run, self.step)

    def path(self) -> list[Step]:
        return [self.run.steps[key] for key in self.path_ids()]

    def lower_coverage(self, to: Coverage, axes: Collection[str] | None = None) -> None:
        """A failure lowers any coverage. Draws that ran out lower only `probed`."""
        step = self.step
        if axes is None or step.coverage is Coverage.PROBED:
            step.coverage = to
        if axes is not None or to is Coverage.FAILED or not self.event.coverage_by_axis:
            step.coverage_by_axis = coverage.lowered(step.coverage_by_axis, to, axes)

    def resample(self, wanted: tuple[Draws, ...], code: Code, reason: str) -> Decided:
        self._keep_work()
        return self._conclude(Action.RESAMPLE, code, reason, wanted=wanted)

    def _keep_work(self) -> None:
        others = (step.work for key, step in self.run.steps.items() if step.work and key != self.output_id)
        if self.work.size + sum(work.size for work in others) > limits.PENDING_BYTES_PER_RUN:
            raise BadInput(
                f"the run's undecided outputs would hold over {limits.PENDING_BYTES_PER_RUN:,} bytes "
                "of samples and payloads, which is the limit",
                code=Code.BAD_PAYLOAD,
            )
        self.step.work = self.work

    def promote(self, code: Code, reason: str, *, keep_work: bool = False) -> Decided:
        step = self.step
        repaired = step.status is Status.FROZEN
        step.status, step.work = Status.PROMOTED, None
        if keep_work:
            self._keep_work()
        return self._conclude(Action.PROMOTE, code, reason, outcome=Outcome.REPAIRED if repaired else None)

    def freeze(self, code: Code, reason: str, *, for_good: bool = False) -> Decided:
        step, work = self.step, self.work
        held = held_payload(self.run, self.output_id, work) if step.status is not Status.FROZEN else []
        if for_good:
            step.status, step.work = Status.CLOSED, None
            may_be_queued = step.needs_person and self.rules.queues_at_end
            outcome = Outcome.OPEN if may_be_queued else Outcome.DROPPED
            decided = self._conclude(Action.FREEZE, code, reason, outcome=outcome)
        else:
            step.status, step.work = Status.FROZEN, work.without_samples()
            escalated, first = step.position.action is Command.ESCALATE, self.run.policy.looks[0]
            probes = () if escalated else work.probes[: limits.PROBES]
            wanted = tuple(
                Draws(
                    axis=a,
                    group=g,
                    twin_group=t,
                    count=first,
                    moves=tuple(work.moves.get(probe_key(a, g, t), ())),
                )
                for a, g, t in probes
            )
            outcome = Outcome.ESCALATED if escalated else Outcome.OPEN
            decided = self._conclude(Action.FREEZE, code, reason, _NEXT[step.position.state], wanted, outcome)
        decided.quarantine[:0] = held
        return decided

    def _conclude(
        self,
        action: Action,
        code: Code,
        reason: str,
        next_move: Next | None = None,
        wanted: tuple[Draws, ...] = (),
        outcome: Outcome | None = None,
    ) -> Decided:
        run, event, step, view = self.run, self.event, self.step, self.view
        step.latest = event.event_id
        if event.note and step.coverage is not Coverage.PROBED:
            reason = f"{reason} ({event.note})"
        if step.path_lost and action is not Action.RESAMPLE:
            reason += PATH_LOST
        fields = {
            "v": 1,
            "run_id": run.run_id,
            "event_id": event.event_id,
            "node": step.node,
            "action": action,
            "state": step.position.state,
            "fast": step.level.fast,
            "slow": step.level.slow,
            "coverage": step.coverage,
            "reason": reason,
            "output_id": self.output_id,
            "next": next_move,
            "wanted": wanted,
            "magnitude": self.magnitude,
            "axes": self.axes,
            "attempt": step.position.attempts,
            "breadth": len({step.node, *step.biased, *view.affected}),
            "agrees": self.work.agrees,
            "rate": step.rate,
            "null_rate": view.null_rate,
            "shadow": run.mode == "shadow",
            "rules": run.rules,
            "code": code,
            "coverage_by_axis": step.coverage_by_axis,
            "shares": self.shares,
            "harmed": self.harmed,
            "path_lost": step.path_lost,
            "circuit": view.circuit,
            "released": step.released,
            "advice": view.advice,
        }
        decision = unchecked(Decision, fields)
        after = replace(
            run,
            steps={**run.steps, self.output_id: step},
            decisions={**run.decisions, event.event_id: decision},
            calls={**run.calls, step.node: self.calls},
        )
        if self.check == "breached" and action is Action.FREEZE and self.rules.remembers_breaches:
            after.breached = {**run.breached, step.node: (self.magnitude, self.axes)}
        decided = Decided(after, decision, [self._record(decision)], self._evidence())
        if outcome:
            decided.quarantine.append(incident(after, self.output_id, outcome))
        return decided

    def _evidence(self) -> list[Evidence]:
        if not (self.observations or self.joint or self.check or self.noise.distances):
            return []
        run, step = self.run, self.step
        named = (
            run.graph,
            step.node,
            step.version,
            self.observations,
            self.breached_axes,
            None,
            1,
            run.segment,
        )
        return [Evidence(*named, self.joint or None, self.noise, self.check, self.breach)]  # type: ignore[arg-type]

    def _record(self, decision: Decision) -> dict[str, Any]:
        return {
            "type": "decision",
            "event": audited_event(
                self.event,
                [batch.audited for batch in self.batches],
                self.embedder,
                self.details.pop("path", None),
            ),
            "payload_digest": self.payload_digest,
            "weight": self.weight,
            "profile": self.view,
            "comparisons": self.work.comparisons,
            **self.details,
            "decision": decision,
        }
