"""A run's start, a person's verdict, and its end."""

from functools import lru_cache
from hashlib import sha256
from typing import Any

import orjson

from biasbreaker_streams.control.machine import Trigger
from biasbreaker_streams.control.records import fingerprint, held_payload, incident
from biasbreaker_streams.control.rules import RULES
from biasbreaker_streams.control.state import Decided, RunState, Status
from biasbreaker_streams.copying import replace
from biasbreaker_streams.propagate.katz import AgentDAG, Weights, dependency_weights, nodes_on_cycles
from biasbreaker_topics import limits
from biasbreaker_topics.base import Action, State, Verdict
from biasbreaker_topics.codec import BadInput
from biasbreaker_topics.decisions import Code, Decision
from biasbreaker_topics.events import End, Review, Start
from biasbreaker_topics.policy import Policy
from biasbreaker_topics.quarantine import CaseLink, Held, Incident, Outcome

_NOT_AUDITED = ("v", "type", "run_id", "case", "salt")
_OUTCOMES = {
    Verdict.APPROVE: Outcome.APPROVED,
    Verdict.REPLACE: Outcome.REPLACED,
    Verdict.REJECT: Outcome.REJECTED,
}


def policy_of(start: Start, defaults: Policy) -> Policy:
    """`defaults`, with the fields that the run's start sets."""
    if start.policy is None:
        return defaults
    given = {name: getattr(start.policy, name) for name in start.policy.model_fields_set}
    if given.items() <= defaults.__dict__.items():
        return defaults
    merged = defaults.__dict__ | given
    if merged["tau_exit"] >= merged["tau_enter"]:
        raise BadInput(
            f"policy: tau_exit ({merged['tau_exit']}) must be below tau_enter ({merged['tau_enter']})"
        )
    return Policy(**merged)


def graph_digest(start: Start, policy: Policy) -> str:
    return _digest(start.edges, start.nodes, start.outputs, policy.attenuation)


@lru_cache(maxsize=32)
def _digest(
    edges: tuple[tuple[str, str], ...],
    nodes: tuple[str, ...],
    outputs: tuple[str, ...] | None,
    attenuation: float,
) -> str:
    return sha256(orjson.dumps([sorted(edges), sorted(nodes), outputs, attenuation])).hexdigest()[:32]


def weigh(start: Start, policy: Policy, *, limited: bool = True) -> Weights:
    """The weights of a run's graph. A replay is not `limited`, since old runs had no limit on cycles."""
    graph = AgentDAG(start.edges, start.nodes)
    if len(graph.nodes) > limits.GRAPH_NODES:
        raise BadInput(f"the graph has {len(graph.nodes):,} nodes; the limit is {limits.GRAPH_NODES:,}")
    most = limits.NODES_ON_CYCLES
    if limited and len(graph.nodes) > most and (count := nodes_on_cycles(graph)) > most:
        raise BadInput(f"the graph has {count:,} nodes on cycles; the limit is {most:,}")
    try:
        return dependency_weights(graph, attenuation=policy.attenuation, outputs=start.outputs)
    except ValueError as error:
        raise BadInput(str(error)) from None


def start_run(run: RunState | None, start: Start, weights: Weights, defaults: Policy, rules: int) -> Decided:
    policy = policy_of(start, defaults)
    digest = graph_digest(start, policy)
    if run is not None:
        if (run.graph, run.digest, run.mode) != (start.graph, digest, start.mode):
            raise BadInput("the run id is in use by a run with another graph or mode")
        return Decided(run)
    for name, nodes in (("priors", start.priors), ("versions", start.versions)):
        if nodes and (unknown := sorted(nodes.keys() - weights.scaled.keys())):
            raise BadInput(f"{name} names an unknown node: {unknown[0]!r}")
    opened = RunState(
        run_id=start.run_id,
        graph=start.graph,
        digest=digest,
        policy=policy,
        mode=start.mode,
        priors=start.priors or {},
        versions=start.versions or {},
        segment=start.segment,
        salt=start.salt,
    ).under_rules(rules)
    event = {key: value for key, value in start.__dict__.items() if value and key not in _NOT_AUDITED}
    event["policy"] = policy
    event["outputs"] = start.outputs
    used = {"scaled": weights.scaled, "attenuation": weights.attenuation, "clamped": weights.clamped}
    decided = Decided(opened, records=[{"type": "start", "rules": rules, "event": event, "weights": used}])
    if start.case:
        decided.quarantine.append(CaseLink(run_id=start.run_id, case=start.case, graph=start.graph))
    return decided


def review_output(run: RunState, review: Review) -> Decided:
    output_id, step = run.step_of(review.parent)
    if output_id not in run.awaiting_review:
        raise BadInput(f"the output {output_id!r} is not waiting for a review")
    if step.released and review.verdict is Verdict.REPLACE:
        raise BadInput(f"the output {output_id!r} has gone out already, so it cannot be replaced")
    if run.erased and review.verdict is Verdict.REPLACE:
        raise BadInput("the person was erased, so no replacement can be kept: reject the output instead")
    digest, _ = fingerprint(run.run_id, review.payload, run.salt)
    frozen = run.decisions[step.latest]
    released = review.verdict is not Verdict.REJECT
    step = replace(
        step,
        position=step.position.fire(Trigger.RELEASED if released else Trigger.REFUSED),
        status=Status.PROMOTED if released else Status.CLOSED,
        # A person has answered for this output, so its score must not trip the next node.
        level=step.base.add(0.0, run.policy.fast_alpha, run.policy.slow_alpha) if released else step.level,
        latest=review.event_id,
        work=None,
        needs_person=False,
    )
    outcome = _OUTCOMES[review.verdict]
    decision = Decision(
        run_id=run.run_id,
        event_id=review.event_id,
        node=step.node,
        action=Action.PROMOTE if released else Action.FREEZE,
        state=step.position.state,
        fast=step.level.fast,
        slow=step.level.slow,
        coverage=step.coverage,
        reason=f"{outcome.value} by {review.by}",
        output_id=output_id,
        rules=run.rules_version,
        code=Code.REVIEWED,
        coverage_by_axis=step.coverage_by_axis,
        shares=frozen and frozen.shares,
        harmed=frozen and frozen.harmed,
        released=step.released,
    )
    run = replace(
        run, steps={**run.steps, output_id: step}, decisions={**run.decisions, review.event_id: decision}
    )
    event = {name: getattr(review, name) for name in ("event_id", "parent", "verdict", "by", "why")}
    record = {"type": "review", "event": event, "payload_digest": digest, "decision": decision}
    decided = Decided(
        run, decision, [record], quarantine=[incident(run, output_id, outcome, review.by, review.why)]
    )
    if review.payload is not None:
        replacement = Held(
            kind="replacement", run_id=run.run_id, event_id=output_id, payload=review.payload, salt=run.salt
        )
        decided.quarantine.insert(0, replacement)
    if run.ended and not run.awaiting_review:
        decided.run = replace(run, sealed=True)
        decided.records.append(
            {"type": "seal", "rules": run.rules_version, "cause": "reviewed", "state": run.state}
        )
    return decided


def end_run(run: RunState, end: End | None = None, cause: str = "ended") -> Decided:
    """Whoever is left without a decision waits for a person. Anything else that is still held is dropped.

    `end` is the producer's event, if it sent one. `cause` goes on record.
    """
    if run.ended:
        return Decided(run)
    unanswered = end.unanswered if end else None
    if not unanswered and all(s.work is None and not s.needs_person for s in run.steps.values()):
        record: dict[str, Any] = {
            "type": "seal",
            "rules": run.rules_version,
            "cause": cause,
            "state": run.state,
        }
        return Decided(replace(run, ended=True, sealed=True), records=[record])
    queued = _left_undecided(run, unanswered or {}) if RULES[run.rules_version].queues_at_end else []
    waiting = [*run.awaiting_review, *queued]
    steps = dict(run.steps)
    unfinished = [key for key, step in steps.items() if step.work and key not in waiting]
    dropped = [key for key in unfinished if steps[key].status is not Status.PROMOTED]
    entries: list[Incident | Held | CaseLink] = [
        incident(run, key, Outcome.DROPPED)
        for key, step in steps.items()
        if key not in waiting and (step.status is Status.FROZEN or step.needs_person)
    ]
    for key in unfinished:
        steps[key] = replace(
            steps[key], status=Status.CLOSED if key in dropped else Status.PROMOTED, work=None
        )
    for key in queued:
        step = steps[key]
        entries += held_payload(run, key, step.work) if step.work else []
        steps[key] = replace(
            step, status=Status.FROZEN, position=step.position.fire(Trigger.ENDED), work=None
        )
    run = replace(run, steps=steps, ended=True, sealed=not waiting)
    entries += [incident(run, key, Outcome.ESCALATED) for key in queued]
    record = {
        "type": "end" if waiting else "seal",
        "rules": run.rules_version,
        "cause": cause,
        "state": run.state,
    }
    never_checked = [key for key in unfinished if key not in dropped]
    lists = {
        "dropped": dropped,
        "queued": queued,
        "never_checked": never_checked,
        "unanswered": unanswered,
    }
    return Decided(
        run, records=[record | {name: one for name, one in lists.items() if one}], quarantine=entries
    )


def _left_undecided(run: RunState, unanswered: dict[str, Action]) -> list[str]:
    """Frozen outputs that no person has been asked about, and that no later try took the place of."""
    unheard = [run.decisions.get(key) for key, done in unanswered.items() if done is Action.FREEZE]
    keys = {decision.output_id for decision in unheard if decision}
    keys.update(key for key, step in run.steps.items() if step.status is Status.FROZEN or step.needs_person)
    replaced = {s.retries for key, s in run.steps.items() if key in keys or s.status is Status.PROMOTED}
    return [
        key
        for key, step in run.steps.items()
        if key in keys and key not in replaced and step.position.state is not State.ESCALATED
    ]


def awaiting_review_only(run: RunState) -> RunState:
    """An ended run, less all that no review needs. It no longer answers resends."""
    steps = {
        key: replace(step, work=None, shifts={}, own_shift={})
        for key, step in run.steps.items()
        if step.position.state is not State.NORMAL
    }
    needed = {name for key, step in steps.items() for name in (key, step.latest)}
    return replace(
        run,
        steps=steps,
        decisions={key: run.decisions[key] for key in needed},
        calls={},
        breached={},
        stand_ins={},
    )
