"""Folds the trail's records into a history for each run."""

from collections.abc import Iterable, Iterator

from biasbreaker.report.comparisons import differences, twin_comparisons, units_of
from biasbreaker.report.history import (
    ALLOWED,
    BOTH,
    CORRECTED,
    NEVER_HELD,
    NO_UNITS,
    PARTLY_BLIND,
    Cause,
    Fate,
    GivenVerdict,
    IncidentHistory,
    NetLevel,
    OutputHistory,
    RepairAttempt,
    RunHistory,
    Stage,
    TwinComparison,
)
from biasbreaker_streams.audit.lines import InRun, RunKey
from biasbreaker_streams.audit.records import (
    DecisionRecord,
    EndRecord,
    HeldText,
    Record,
    RecordedDecision,
    ReviewRecord,
    StandInRecord,
    StartRecord,
    TwinRunRecord,
)
from biasbreaker_streams.audit.what_if import is_stopped
from biasbreaker_topics.base import Action, Coverage, Next, Verdict
from biasbreaker_topics.decisions import Code

_FATES: dict[Verdict, Fate] = {
    Verdict.APPROVE: "approved",
    Verdict.REPLACE: "replaced",
    Verdict.REJECT: "rejected",
}


class RunHistories:
    """Keeps a run only until its seal, and its probes' samples only until their output is judged."""

    def __init__(self, *, with_text: bool = False) -> None:
        self.open: dict[RunKey, RunHistory] = {}
        self._with_text = with_text

    def read(self, record: Record) -> RunHistory | None:
        """Return the history that the record completes, if it does."""
        if not isinstance(record, InRun):
            if self._with_text and isinstance(record, HeldText):
                _attach(self.open.get((record.partition, record.run_id)), record)
            return None
        key = record.run_key
        run = self.open.get(key)
        if run is None:
            run = self.open[key] = RunHistory(record.run_id, record.graph, record.at)
        if isinstance(record, DecisionRecord):
            _decide(run, record)
        elif isinstance(record, StartRecord):
            run.start = record.event
        elif isinstance(record, EndRecord):
            _end(run, record)
            if record.is_seal:
                return self.open.pop(key)
        elif isinstance(record, ReviewRecord):
            _review(run, record)
        elif isinstance(record, StandInRecord):
            run.stand_ins.append(record.event)
        elif isinstance(record, TwinRunRecord):
            run.twin_distances.append(record.distances)
            run.groups.setdefault(record.event.axis, record.event.group)
        return None


def run_histories(records: Iterable[Record]) -> Iterator[RunHistory]:
    """Each run as it is sealed, and then those that are still open."""
    histories = RunHistories()
    for record in records:
        if run := histories.read(record):
            yield run
    yield from histories.open.values()


# An output's check.


def _decide(run: RunHistory, record: DecisionRecord) -> None:
    event = record.event
    decision = record.decision
    output = run.outputs.get(record.decision.output_id)
    if output is None:
        # The first events of a run that has lost its start may be gone too.
        if run.start is None and event.parent:
            return
        output = _open_output(run, record)
    run.events[event.event_id] = output.output_id
    for name, count in (event.cost or {}).items():
        output.cost[name] = output.cost.get(name, 0) + count
    if output.incident:
        _repair(output, output.incident, record)
    else:
        _take_in(run, output, record)
        if decision.action is not Action.RESAMPLE:
            _judge(run, output, record)
    output.released |= decision.action is Action.PROMOTE
    output.awaits = decision.next
    # One that is still being decided ran beside any later call, and was not replaced by it.
    output.retried = False


def _open_output(run: RunHistory, record: DecisionRecord) -> OutputHistory:
    event = record.event
    versions = run.start.versions if run.start else None
    consumed = [run.outputs[key] for key in record.consumed or () if key in run.outputs]
    output = OutputHistory(
        output_id=record.decision.output_id,
        node=event.node,
        version=(versions or {}).get(event.node, event.version),
        source=event.source,
        at=record.at,
        weight=record.weight,
        before=max(consumed, key=_height, default=None),
        depth=1 + max((one.depth for one in consumed), default=0),
    )
    for earlier in run.outputs.values():
        earlier.retried |= earlier.node == output.node and not earlier.released
    run.outputs[output.output_id] = output
    return output


def _height(output: OutputHistory) -> tuple[float, int]:
    return output.latest.fast if output.latest else 0, output.depth


def _take_in(run: RunHistory, output: OutputHistory, record: DecisionRecord) -> None:
    """The samples, and the payload, may come in a later event than the first."""
    event = record.event
    output.answer = output.answer or event.standard
    output.payload_digest = output.payload_digest or record.payload_digest
    if output.units == NO_UNITS or event.standard:
        output.units = units_of(event)
    if output.favourable is None:
        output.favourable = event.favourable
    output.allow = output.allow or event.allow or {}
    output.removed = output.removed or event.removed or {}
    output.screens = output.screens or record.screens
    output.reason = record.decision.reason
    output.probes += event.probes
    for probe in event.probes:
        for axis, group, _ in probe.changes():
            run.groups.setdefault(axis, group)


def _judge(run: RunHistory, output: OutputHistory, record: DecisionRecord) -> None:
    decision = record.decision
    output.coverage = decision.coverage.value
    output.coverage_by_axis = _coverage_by_axis(output, decision)
    if run.blind or decision.code == Code.PARTLY_BLIND:
        output.coverage = _of_the_mask(output.coverage)
        output.coverage_by_axis = {axis: _of_the_mask(one) for axis, one in output.coverage_by_axis.items()}
    output.rate = decision.rate
    output.magnitude = decision.magnitude
    output.released_unchecked = decision.released
    output.path_lost = decision.path_lost
    output.judged = _level(output, decision, "output")
    output.latest = output.judged
    segments = None, run.segment
    output.known_gaps = frozenset(one.axis for one in record.profile.bounds if one.segment in segments)
    twins = twin_comparisons(output, record)
    output.differences = differences(output.answer, output.probes, output.units)
    output.probes = []
    decisive = _decisive(twins, decision)
    output.confirmed = decisive is not None and decisive.is_confirmed
    output.is_disfavoured = decision.code == Code.DISFAVOURED
    if not is_stopped(decision) and decision.code != Code.FAVOURED:
        return
    incident = _open_incident(run, output, record.at, _cause(record, decisive), _first_fate(decision))
    if incident.kind not in ("held_back", "operator", "unchecked", "unmasked"):
        incident.axis = decision.axes[0]
        incident.axes = list(decision.axes)
        incident.twins = sorted(twins, key=lambda twin: twin is not decisive)
        incident.shares = decision.shares or {}
        incident.harmed = decision.harmed
        incident.crossed_cutoff = decision.code == Code.FLIP


def _of_the_mask(coverage: str) -> str:
    return PARTLY_BLIND if coverage == Coverage.PARTIAL else coverage


def _coverage_by_axis(output: OutputHistory, decision: RecordedDecision) -> dict[str, str]:
    """A decision that does not give it tells only of the axes that its probes name."""
    known = decision.coverage_by_axis
    if not known:
        known = {axis: output.coverage for probe in output.probes for axis, _, _ in probe.changes()}
    return known | dict.fromkeys(output.allow, ALLOWED)


def _decisive(twins: list[TwinComparison], decision: RecordedDecision) -> TwinComparison | None:
    """The largest difference on the decision's worst axis."""
    for twin in twins:
        if decision.axes and decision.axes[0] in twin.axis.split(BOTH):
            return twin
    return None


def _cause(record: DecisionRecord, decisive: TwinComparison | None) -> Cause:
    decision = record.decision
    if record.held_back:
        return "held_back"
    if decision.code == Code.PARTLY_BLIND:
        return "unmasked"
    is_presumed = decisive is not None and not decisive.is_confirmed
    if is_presumed and decision.code in (Code.CIRCUIT_OPEN, Code.FINDING, Code.FAVOURED):
        return "circuit"
    if decision.code == Code.CIRCUIT_OPEN:
        return "operator"
    if not decision.axes or decision.code == Code.PROBE_FAILED:
        return "unchecked"
    if decisive and decisive.is_confirmed and decision.code != Code.HISTORY:
        return "breach"
    return "history"


def _first_fate(decision: RecordedDecision) -> Fate:
    if decision.code == Code.FAVOURED:
        return "favoured"
    if decision.action is Action.PROMOTE:
        return "let_through"
    if decision.released:
        return "released_early"
    if decision.next is None:
        return "dropped"
    return _waiting_for(decision.next)


def _waiting_for(next_move: Next | None) -> Fate:
    return "escalated" if next_move is Next.REVIEW else "open"


def _open_incident(
    run: RunHistory, output: OutputHistory, at: float, cause: Cause, fate: Fate
) -> IncidentHistory:
    output.incident = IncidentHistory(
        run_id=run.run_id,
        output_id=output.output_id,
        graph=run.graph,
        node=output.node,
        at=at,
        kind=cause,
        outcome=fate,
        magnitude=output.magnitude,
        weight=output.weight,
        reason=output.reason,
        tau_enter=run.start.policy.tau_enter if run.start else None,
        tau_exit=run.start.policy.tau_exit if run.start else None,
        path=_path(output),
    )
    return output.incident


def _path(output: OutputHistory | None) -> list[NetLevel]:
    path = []
    while output:
        if output.latest:
            path.append(output.latest)
        output = output.before
    return path[::-1]


def _level(output: OutputHistory, decision: RecordedDecision, stage: Stage) -> NetLevel:
    return NetLevel(output.node, stage, decision.fast, decision.slow)


# What comes after a freeze.


def _repair(output: OutputHistory, incident: IncidentHistory, record: DecisionRecord) -> None:
    decision = record.decision
    event = record.event
    if decision.code == Code.FALLBACK:
        incident.outcome = "fallback"
        incident.settled = record.at
        output.answer = event.standard
        return
    if output.awaits is Next.REPAIR:
        incident.attempts.append(RepairAttempt(event.repair.strategy if event.repair else "custom"))
        output.repaired_answer = event.standard
    attempt = incident.attempts[-1]
    attempt.agrees = decision.agrees
    attempt.reason = decision.reason
    if decision.action is Action.RESAMPLE or decision.next is Next.MEASURE:
        return
    if decision.coverage is not Coverage.FAILED and decision.code != Code.REPAIR_DISAGREES:
        attempt.magnitude = decision.magnitude
        output.latest = _level(output, decision, "repair")
        incident.path.append(output.latest)
    if decision.action is not Action.PROMOTE:
        attempt.result = "failed"
        incident.outcome = _waiting_for(decision.next)
        return
    attempt.result = "released"
    incident.outcome = "repaired"
    incident.settled = record.at
    output.answer = output.repaired_answer
    # What went on is the repair, so a gap in its check is a gap in the run's.
    if decision.coverage is Coverage.PARTIAL:
        output.coverage = decision.coverage.value


def _review(run: RunHistory, record: ReviewRecord) -> None:
    output = run.outputs.get(record.decision.output_id)
    if output is None:
        return
    output.latest = _level(output, record.decision, "review")
    output.awaits = None
    incident = output.incident
    if incident is None:
        return
    verdict = record.event.verdict
    incident.review = GivenVerdict(verdict, record.event.by, record.event.why, record.at)
    # No verdict takes back an answer that has gone out.
    if incident.outcome in NEVER_HELD:
        return
    incident.outcome = _FATES[verdict]
    incident.settled = record.at
    output.released = verdict is not Verdict.REJECT
    if verdict is Verdict.REPLACE:
        output.answer = None


def _end(run: RunHistory, record: EndRecord) -> None:
    if run.ended:
        return
    run.ended = record.cause
    run.ended_at = record.at
    for incident in run.incidents:
        if incident.outcome == "open":
            incident.outcome = "dropped"
    for event_id, action in (record.unanswered or {}).items():
        _note_unanswered(run, event_id, went_out=action is Action.PROMOTE)
    for output_id in record.queued:
        if output := run.outputs.get(output_id):
            incident = output.incident or _open_incident(run, output, output.at, "unanswered", "open")
            if incident.outcome not in NEVER_HELD:
                incident.outcome = "escalated"


def _note_unanswered(run: RunHistory, event_id: str, *, went_out: bool) -> None:
    """A decision that came too late may be on record, but the application acted without it."""
    output = run.outputs[run.events[event_id]] if event_id in run.events else None
    # Nothing holds back an output that went out before its samples were sent.
    if output and output.output_id != event_id and output.released_unchecked:
        went_out = True
    run.unanswered[event_id] = Action.PROMOTE if went_out else Action.FREEZE
    if output is None:
        return
    output.unanswered = run.unanswered[event_id]
    output.released = went_out
    incident = output.incident
    if incident is None or incident.outcome in NEVER_HELD:
        return
    incident.settled = None
    if went_out:
        incident.outcome = "released_in_outage"
    elif incident.outcome in CORRECTED:
        incident.outcome = "dropped"


def _attach(run: RunHistory | None, text: HeldText) -> None:
    output = run.outputs.get(text.event_id) if run else None
    if output is None or output.incident is None:
        return
    shown = output.incident.text or {}
    output.incident.text = shown
    if text.kind == "frozen":
        shown["frozen"] = text.payload
        shown["swaps"] = text.swaps
        shown["matches_digest"] = text.payload_digest == output.payload_digest
    elif text.kind == "replacement":
        shown["replacement"] = text.payload
