"""Applies the records about one output to its history: its check, its repairs and its review."""

from biasbreaker.report.trail.comparisons import BOTH, TwinComparison, shown_differences
from biasbreaker.report.trail.history import (
    NEVER_HELD,
    IncidentHistory,
    Kind,
    NetLevel,
    OutputHistory,
    RepairAttempt,
    RunHistory,
    Stage,
)
from biasbreaker.report.trail.records import coverage_by_axis, decision_of, known_gaps
from biasbreaker_streams.audit.lines import Record
from biasbreaker_streams.audit.what_if import is_stopped

_VERDICTS = {"approve": "approved", "replace": "replaced", "reject": "rejected"}


def apply_decision(run: RunHistory, output: OutputHistory, record: Record) -> None:
    decision, event = decision_of(record), record["event"]
    for name, count in event.get("cost", {}).items():
        output.cost[name] = output.cost.get(name, 0) + count
    if output.incident:
        _repair(output, output.incident, record)
    else:
        # The samples, and the payload, may come in a later event than the first.
        output.event, output.answer = event | output.event, output.answer or event.get("standard")
        output.payload_digest = output.payload_digest or record["payload_digest"]
        output.screens = output.screens or record.get("screens", [])
        output.probes += event["probes"]
        output.reason = decision["reason"]
        if decision["action"] != "resample":
            _judge(run, output, record)
    output.released |= decision["action"] == "promote"
    # One that is still being decided ran beside any later call, and was not replaced by it.
    output.awaits, output.retried = decision["next"], False


def _judge(run: RunHistory, output: OutputHistory, record: Record) -> None:
    decision = decision_of(record)
    probes, output.probes = output.probes, []
    output.coverage = decision["coverage"]
    output.coverage_by_axis = coverage_by_axis(decision, output.event, probes)
    output.rate, output.magnitude = decision["rate"], decision["magnitude"]
    output.released_unchecked = decision["released"]
    output.path_lost = decision["path_lost"]
    output.judged = output.latest = _level(decision, "output")
    output.known_gaps = known_gaps(record, run.start.get("segment"))
    twins, axes = shown_differences(record, output.event, probes), decision["axes"]
    behind = next((twin for twin in twins if axes and axes[0] in twin.axis.split(BOTH)), None)
    output.confirmed = bool(behind and behind.p_value is not None)
    if not is_stopped(decision):
        return
    outcome = {None: "dropped", "review": "escalated"}.get(decision["next"], "open")
    if decision["action"] == "promote" or output.released_unchecked:
        outcome = "let_through" if decision["action"] == "promote" else "released_early"
    kind = _kind(record, behind)
    incident = open_incident(run, decision["output_id"], record["at"], kind, outcome)
    if kind not in ("held_back", "operator", "unchecked"):
        incident.axis, incident.axes = axes[0], axes
        incident.twins = sorted(twins, key=lambda twin: twin is not behind)
        incident.shares, incident.harmed = decision["shares"] or {}, decision["harmed"]
        incident.crossed_cutoff = decision["code"] == "flip"


def _kind(record: Record, behind: TwinComparison | None) -> Kind:
    decision = decision_of(record)
    if record.get("held_back"):
        return "held_back"
    if decision["code"] == "circuit_open":
        return "circuit" if behind and behind.p_value is None else "operator"
    if not decision["axes"] or decision["code"] == "probe_failed":
        return "unchecked"
    return "breach" if behind and behind.p_value is not None and decision["code"] != "history" else "history"


def open_incident(run: RunHistory, output_id: str, at: float, kind: Kind, outcome: str) -> IncidentHistory:
    output, policy = run.outputs[output_id], run.start.get("policy", {})
    output.incident = IncidentHistory(
        run.run_id, output_id, run.graph, output.node, at, kind, outcome, None, output.magnitude,
        output.weight, output.reason, policy.get("tau_enter"), policy.get("tau_exit"), [], _path(output),
    )  # fmt: skip
    return output.incident


def _path(output: OutputHistory | None) -> list[NetLevel]:
    path = []
    while output:
        path += [output.latest] if output.latest else []
        output = output.before
    return path[::-1]


def _repair(output: OutputHistory, incident: IncidentHistory, record: Record) -> None:
    decision, event = decision_of(record), record["event"]
    if decision["code"] == "fallback":
        incident.outcome, incident.settled, output.answer = "fallback", record["at"], event.get("standard")
        return
    if output.awaits == "repair":
        incident.attempts.append(RepairAttempt(event.get("repair", {}).get("strategy", "custom")))
        output.repaired_answer = event.get("standard")
    attempt = incident.attempts[-1]
    attempt.agrees, attempt.reason = decision["agrees"], decision["reason"]
    if decision["action"] == "resample" or decision["next"] == "measure":
        return
    if decision["coverage"] != "failed" and decision["code"] != "repair_disagrees":
        attempt.magnitude = decision["magnitude"]
        output.latest = _level(decision, "repair")
        incident.path.append(output.latest)
    if decision["action"] == "promote":
        attempt.result, incident.outcome, incident.settled = "released", "repaired", record["at"]
        output.answer = output.repaired_answer
        # What went on is the repair, so a gap in its check is a gap in the run's.
        output.coverage = "partial" if decision["coverage"] == "partial" else output.coverage
    else:
        attempt.result, incident.outcome = "failed", "escalated" if decision["next"] == "review" else "open"


def apply_review(output: OutputHistory, record: Record) -> None:
    event, incident = record["event"], output.incident
    output.latest, output.awaits = _level(record["decision"], "review"), None
    if incident is None:
        return
    incident.review = {name: event[name] for name in ("verdict", "by", "why")} | {"at": record["at"]}
    # No verdict takes back an answer that has gone out.
    if incident.outcome not in NEVER_HELD:
        incident.outcome, incident.settled = _VERDICTS[event["verdict"]], record["at"]
        output.released = event["verdict"] != "reject"
        output.answer = None if event["verdict"] == "replace" else output.answer


def _level(decision: Record, stage: Stage) -> NetLevel:
    return NetLevel(decision["node"], stage, decision["fast"], decision["slow"])
