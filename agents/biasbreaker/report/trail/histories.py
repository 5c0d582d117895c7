"""Folds the trail's records into a history for each run."""

from biasbreaker.report.trail.history import CORRECTED, NEVER_HELD, OutputHistory, RunHistory
from biasbreaker.report.trail.judgements import apply_decision, apply_review, open_incident
from biasbreaker.report.trail.records import moves_of
from biasbreaker_streams.audit.lines import TEXT, Record, run_key


class RunHistories:
    """Keeps a run only until its seal, and its probes' samples only until their output is judged."""

    def __init__(self, *, with_text: bool = False) -> None:
        self.open: dict[tuple[int, str], RunHistory] = {}
        self._with_text = with_text

    def read(self, record: Record) -> RunHistory | None:
        """Return the history that the record completes, if it does."""
        kind = record["type"]
        if kind == TEXT and self._with_text:
            _attach(self.open.get((record["partition"], record["run_id"])), record)
        if (key := run_key(record)) is None:
            return None
        run = self.open.get(key) or self.open.setdefault(
            key, RunHistory(key[1], record["graph"], record["at"])
        )
        if kind == "start":
            run.start = record["event"]
        elif kind == "decision":
            _decide(run, record)
        elif kind == "review" and (output := run.outputs.get(record["decision"]["output_id"])):
            apply_review(output, record)
        elif kind == "twin_run":
            run.twin_distances.append(record["distances"])
            _note_groups(run, [record["event"]])
        elif kind in ("end", "seal"):
            _end(run, record)
        return self.open.pop(key) if run.sealed else None


def _note_groups(run: RunHistory, probes: list[Record]) -> None:
    for probe in probes:
        for axis, group, _ in moves_of(probe):
            run.groups.setdefault(axis, group)


def _decide(run: RunHistory, record: Record) -> None:
    decision = record["decision"]
    if (output := run.outputs.get(decision["output_id"])) is None:
        # The first events of a run that has lost its start may be gone too.
        if not run.start and record["event"].get("parent"):
            return
        output = _opened(run, record)
        for earlier in run.outputs.values():
            earlier.retried |= earlier.node == output.node and not earlier.released
        run.outputs[decision["output_id"]] = output
    if output.incident is None:
        _note_groups(run, record["event"]["probes"])
    run.events[decision["event_id"]] = decision["output_id"]
    apply_decision(run, output, record)


def _opened(run: RunHistory, record: Record) -> OutputHistory:
    event = record["event"]
    consumed = [run.outputs[key] for key in record.get("consumed", ()) if key in run.outputs]
    return OutputHistory(
        event["node"],
        run.start.get("versions", {}).get(event["node"], event.get("version", "")),
        event.get("source"),
        record["at"],
        record["weight"],
        max(consumed, key=lambda one: (one.latest.fast if one.latest else 0, one.depth), default=None),
        1 + max((one.depth for one in consumed), default=0),
    )


def _end(run: RunHistory, record: Record) -> None:
    run.sealed = record["type"] == "seal"
    if run.ended:
        return
    run.ended, run.ended_at = record["cause"], record["at"]
    for incident in run.incidents:
        incident.outcome = "dropped" if incident.outcome == "open" else incident.outcome
    for event_id, action in record.get("unanswered", {}).items():
        output_id = run.events.get(event_id)
        # Nothing holds back an output that went out before its samples were sent.
        is_out = output_id not in (None, event_id) and run.outputs[output_id or ""].released_unchecked
        run.unanswered[event_id] = "promote" if action == "promote" or is_out else "freeze"
        if output_id:
            _overrule(run.outputs[output_id], run.unanswered[event_id])
    for output_id in record.get("queued", ()):
        if output := run.outputs.get(output_id):
            incident = output.incident or open_incident(run, output_id, output.at, "unanswered", "open")
            incident.outcome = incident.outcome if incident.outcome in NEVER_HELD else "escalated"


def _overrule(output: OutputHistory, action: str) -> None:
    """A decision that came too late is on record, but the application acted without it."""
    output.unanswered, output.released = action, action == "promote"
    if (incident := output.incident) and incident.outcome not in NEVER_HELD:
        held = "dropped" if incident.outcome in CORRECTED else incident.outcome
        incident.outcome, incident.settled = "released_in_outage" if output.released else held, None


def _attach(run: RunHistory | None, text: Record) -> None:
    output = run.outputs.get(text["event_id"]) if run else None
    if output is None or output.incident is None:
        return
    shown = output.incident.text = output.incident.text or {}
    shown[text["kind"]] = text["payload"]
    if text["kind"] == "frozen":
        shown["swaps"] = text["swaps"]
        shown["matches_digest"] = text["payload_digest"] == output.payload_digest
