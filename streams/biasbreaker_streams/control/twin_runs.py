"""Turns a pair of twin runs into evidence: each node's total effect, and the part that arose there."""

from dataclasses import dataclass, replace

from biasbreaker_streams.control.state import Decided, RunState
from biasbreaker_streams.detect.distance import LABELS
from biasbreaker_streams.detect.sequential import MOST_UPSTREAM, points_scale
from biasbreaker_streams.detect.series import (
    NULL,
    SHAPE,
    TWIN,
    UNTESTED,
    Series,
    add_sample,
    embedder_of,
    set_scales,
)
from biasbreaker_streams.propagate.katz import Weights
from biasbreaker_topics.codec import BadInput
from biasbreaker_topics.events import Passage, TwinRun
from biasbreaker_topics.evidence import Evidence, Observation, Shift

ROUTE = "(route)"


@dataclass(frozen=True)
class _FieldShift:
    estimator: str
    distance: float
    total: Shift
    local: Shift


def trace_twin_run(run: RunState, event: TwinRun, weights: Weights) -> Decided:
    if run.ended:
        raise BadInput("the run has ended")
    if event.group == event.twin_group:
        raise BadInput("a twin run needs two different groups")
    passages = {passage.node: passage for passage in event.passages}
    if unknown := sorted(node for node in passages if not weights.admits(node)):
        raise BadInput(f"unknown node {unknown[0]!r}: the run's `start` does not name it")
    answered = {
        node for node, passage in passages.items() if passage.null is not None or passage.twin is not None
    }
    upstream = {node: [n for n in _ancestors(weights, node) if n in answered] for node in passages}
    gaps = {node: _field_shifts(passage, first=not upstream[node]) for node, passage in passages.items()}
    arose = {node: _pooled_local(fields) for node, fields in gaps.items()}
    versions = {node: run.versions.get(node, passage.version or "") for node, passage in passages.items()}
    downstream: dict[str, dict[str, str]] = {node: {} for node in passages}
    for node, earlier_nodes in upstream.items():
        for name in earlier_nodes[:MOST_UPSTREAM]:
            downstream[name][node] = versions[node]
    evidence = []
    for node, fields in gaps.items():
        earlier = {name: arose[name] for name in upstream[node][:MOST_UPSTREAM]}
        seen = [
            Observation(
                event.axis,
                event.group,
                event.twin_group,
                name,
                gap.estimator,
                gap.total,
                "total",
                local=gap.local,
                upstream=earlier,
            )
            for name, gap in fields.items()
        ]
        evidence.append(Evidence(run.graph, node, versions[node], seen, downstream=downstream[node]))
    record = {
        "type": "twin_run",
        "event": {
            name: getattr(event, name)
            for name in ("event_id", "axis", "group", "twin_group", "coverage", "rate", "note")
        },
        "distances": {
            node: {name: gap.distance for name, gap in fields.items()} for node, fields in gaps.items()
        },
    }
    return Decided(replace(run, decisions={**run.decisions, event.event_id: None}), None, [record], evidence)


def _ancestors(weights: Weights, node: str) -> list[str]:
    """Nearest first."""
    found = dict.fromkeys([node])
    queue = [node]
    for current in queue:
        fresh = [earlier for earlier in weights.predecessors.get(current, ()) if earlier not in found]
        found.update(dict.fromkeys(fresh))
        queue += fresh
    return queue[1:]


def _field_shifts(passage: Passage, *, first: bool) -> dict[str, _FieldShift]:
    """A node that nothing comes before can inherit nothing, so its total is all its own."""
    reached = float(passage.null is not None) - float(passage.twin is not None)
    route = {"not reached": -reached, "reached": reached}
    gaps = {ROUTE: _FieldShift(LABELS, abs(reached), route, route if first else {})}
    if passage.null is None or passage.twin is None:
        return gaps
    arms = [(NULL, passage.null), (TWIN, passage.twin)]
    if passage.local:
        arms.append((UNTESTED, passage.local))
    embedder = embedder_of([sample for _, sample in arms], None)
    fields: dict[str, Series] = {}
    for arm, sample in arms:
        add_sample(fields, sample, arm, embedder, passage.score_range)
    set_scales(fields, passage.scales)
    for name, series in fields.items():
        if name != SHAPE and series.arms.startswith(NULL + TWIN):
            distance, total = series.gap(0, 1)
            local = total if first else {}
            if len(series.arms) == 3:
                local = series.gap(0, 2)[1]
            gaps[name] = _FieldShift(series.estimator, round(distance, 6), total, local)
    return gaps


def _pooled_local(fields: dict[str, _FieldShift]) -> Shift:
    return {
        f"{name}:{key}": round(size * points_scale(gap.estimator), 4)
        for name, gap in fields.items()
        for key, size in gap.local.items()
        if size
    }
