"""Why a run was stopped, or why it was not."""

from collections import Counter
from collections.abc import Iterator

from biasbreaker.report import words
from biasbreaker.report.commands import to_review
from biasbreaker.report.histories import RunHistories
from biasbreaker.report.history import (
    NEVER_HELD,
    UNDECIDED,
    IncidentHistory,
    OutputHistory,
    RunHistory,
    TwinComparison,
)
from biasbreaker.report.model import Scope
from biasbreaker.report.outcomes import RunOutcome, outcome_of
from biasbreaker.report.source import VerifiedRecords
from biasbreaker.report.words import TextLine
from biasbreaker_streams.audit.lines import MISSHAPEN
from biasbreaker_streams.audit.records import (
    EraseRecord,
    HeldText,
    Record,
    RejectRecord,
    StandInRecord,
    TwinRunRecord,
)
from biasbreaker_topics.base import Action, Coverage

_ENDS = {"crashed": "crashed", "abandoned": "fell silent and was closed", None: "is still open"}
_DID = {Action.PROMOTE: "let it through", Action.FREEZE: "held it back"}


def explain(
    verified: VerifiedRecords, *run_ids: str, with_text: bool = False, engine: list[str] | None = None
) -> list[TextLine]:
    """The story of each run, or nothing if no record names one.

    An id that was used again is told once for each use. `with_text` shows people's text, where the export
    holds it. `engine` holds the flags for the command that comes next.
    """
    histories = RunHistories(with_text=with_text)
    rejects: Counter[str | None] = Counter()
    runs: list[RunHistory] = []
    asides: list[TextLine] = []
    for record in verified.records(run_ids):
        try:
            asides += _aside(record, with_text)
            if run := histories.read(record):
                runs.append(run)
        except MISSHAPEN:
            verified.refuse_latest()
        if isinstance(record, RejectRecord):
            rejects[record.run_id] += 1
    runs += histories.open.values()
    runs.sort(key=lambda run: run.at)
    lines = [line for run in runs for line in _tell(run, rejects[run.run_id], Scope(engine=engine))]
    if asides:
        lines += [TextLine("Also on record", "bold"), *asides, TextLine()]
    return lines


def _aside(record: Record, with_text: bool) -> Iterator[TextLine]:
    match record:
        case RejectRecord():
            yield _detail(
                f"A message was rejected, and so went unchecked: {record.decision.reason}", "yellow"
            )
        case HeldText(kind="rejected") if with_text:
            yield TextLine(f"It began: {words.excerpt(record.payload)}", depth=2)
        case EraseRecord():
            erased = f"{words.counted(len(record.held), 'payload')} erased at {words.moment(record.at)}"
            yield _detail(f"{erased}, by {record.by}" if record.by else erased)
        case StandInRecord(event=event):
            gaps = [f"{one.axis} {max(one.distances.values(), default=0):.3f}" for one in record.screens]
            found = f"their answers differed by {', '.join(gaps)}" if gaps else f"that failed ({event.note})"
            yield _detail(f"Stand-ins went through {event.node} beside output {event.audits}: {found}")
        case TwinRunRecord(event=event):
            moved = ", ".join(f"{node} {max(gaps.values()):.3f}" for node, gaps in record.distances.items())
            edit = f"{event.axis}, {event.group} to {event.twin_group}; {words.COVERAGE[event.coverage]}"
            yield _detail(f"A twin run of the whole pipeline ({edit}) moved: {moved or 'nothing'}")


def _detail(text: str, style: str = "") -> TextLine:
    return TextLine(text, style, depth=1)


def _small_print(text: str) -> TextLine:
    return TextLine(text, "dim", depth=2)


def _tell(run: RunHistory, rejects: int, scope: Scope) -> Iterator[TextLine]:
    segment = f" ({run.segment})" if run.segment else ""
    mode = f" in {run.start.mode} mode" if run.start and run.start.mode != "enforce" else ""
    began = f"began {words.moment(run.at)}{mode}" if run.start else "has lost its first records"
    yield TextLine(
        f"Run {run.run_id} of {run.graph}{segment} {began} and {_ENDS.get(run.ended, 'ended')}.", "bold"
    )
    if run.resumes:
        yield TextLine(f"It takes up run {run.resumes} after a review.")
    outcome = outcome_of(run)
    yield _gist(run, outcome, rejects)
    for incident in run.incidents:
        if incident.outcome == "escalated":
            yield TextLine(f"Next: {to_review(scope, incident) or 'a reviewer must decide.'}")
    yield TextLine()
    yield TextLine("Steps", "bold")
    for output in run.outputs.values():
        yield from _step(output)
    for event_id, action in run.lost.items():
        text = f"Event {event_id} got no answer from the breaker; the producer {_DID[action]}, unchecked."
        yield _detail(text, "yellow")
    yield TextLine()
    for output in run.outputs.values():
        if output.incident and output.incident.kind not in ("held_back", "unanswered"):
            yield from _cause(output, output.incident)
            yield from _sequel(output.incident)
            yield TextLine()


def _gist(run: RunHistory, outcome: RunOutcome, rejects: int) -> TextLine:
    """What the application did, which is not always what the breaker decided."""
    if Action.FREEZE in run.unanswered.values() and outcome.status != "decided":
        return TextLine(
            "It was stopped by the application, because the breaker did not answer in time.", "red"
        )
    if outcome.crashed and not run.incidents:
        return TextLine("It gave no decision: the application raised an error.", "yellow")
    if run.incidents:
        return TextLine(_stop(run, run.incidents[0]), "red")
    if run.blind:
        return _blind_gist(run, rejects)
    if doubt := _doubt(run, outcome, rejects):
        return TextLine(doubt, "yellow")
    return TextLine(
        "It was not stopped: no output that was probed showed bias beyond the tolerance.", "green"
    )


def _blind_gist(run: RunHistory, rejects: int) -> TextLine:
    if run.ended != "ended" or rejects or run.lost:
        return TextLine("It was not stopped, but outputs may have gone out that are not on record.", "yellow")
    if seen := sum(output.coverage != Coverage.BLIND for output in run.outputs.values()):
        outputs = words.counted(seen, "output was", "outputs were")
        return TextLine(f"It was not stopped, but {outputs} not fully masked and restored.", "yellow")
    if not run.outputs:
        return TextLine("It gave no output.", "yellow")
    return TextLine("It was not stopped: every node's input was masked.", "green")


def _stop(run: RunHistory, first: IncidentHistory) -> str:
    cause = words.KINDS[first.kind]
    if first.axis:
        cause += f" on {', '.join(first.axes)}"
    stopped = f"stopped at {first.node} ({cause}): {words.OUTCOMES[first.outcome]}."
    if first.outcome == "favoured":
        return f"It was not stopped at {first.node} ({cause}): the bias was in the person's favour."
    if run.shadow:
        return f"It would have been {stopped}"
    if first.outcome in NEVER_HELD:
        return f"It was NOT stopped. It should have been {stopped}"
    return f"It was {stopped}"


def _doubt(run: RunHistory, outcome: RunOutcome, rejects: int) -> str | None:
    """Why a run with no incident still cannot be called clean."""
    coverages = [output.coverage for output in run.outputs.values()]
    if outcome.status == "stopped" and UNDECIDED in coverages:
        return "It gave no decision: a check never ended, so that output was never released."
    if outcome.twin_differed:
        return "It was not stopped, but the person's twin got another decision from the pipeline."
    if outcome.first_twin_differed:
        return "It was not stopped. The first twin got another decision, which was not confirmed."
    if outcome.check == "suspect":
        return "It was not stopped, but it passed a node that was known to treat groups differently."
    unchecked = sum(one not in (Coverage.PROBED, Coverage.NOT_APPLICABLE) for one in coverages) + len(
        run.lost
    )
    if unchecked:
        return f"It was not stopped, but {words.counted(unchecked, 'output')} went without a full check."
    if rejects:
        return f"It was not stopped, but {words.counted(rejects, 'message was', 'messages were')} rejected."
    if Coverage.PROBED not in coverages:
        return "It was not stopped, but nothing in it was probed."
    return None


def _step(output: OutputHistory) -> Iterator[TextLine]:
    coverage = words.COVERAGE[output.coverage]
    if output.rate is not None and output.rate < 1:
        coverage += f" (sampled at {words.percent(output.rate)})"
    step = f"{output.depth}. {output.node}: {_action(output)}; {coverage}; weight {output.weight:.2f}"
    if output.judged:
        step += f"; B_net {output.judged.fast:.3f} fast, {output.judged.slow:.3f} slow"
    yield _detail(step)
    yield _small_print(output.reason)
    if axes := [f"{axis} {words.AXIS_COVERAGE[one]}" for axis, one in output.coverage_by_axis.items()]:
        yield _small_print(f"by axis: {', '.join(axes)}")
    if output.removed:
        yield _small_print("cues masked: " + ", ".join(f"{axis} {n}" for axis, n in output.removed.items()))
    for axis, reason in output.allow.items():
        yield TextLine(f"allowed to depend on {axis}: {reason}", depth=2)
    if spent := words.cost(output.cost):
        yield _small_print(spent)
    if screens := [f"{one.axis} {max(one.distances.values(), default=0):.3f}" for one in output.screens]:
        yield _small_print(f"the first twin moved the answer by: {', '.join(screens)}")


def _action(output: OutputHistory) -> str:
    incident = output.incident
    if output.released_unchecked and incident:
        action = "released before its check, which found a breach"
    elif output.released_unchecked:
        action = "released before its check"
    elif incident and incident.kind != "unanswered":
        action = "would be frozen" if incident.outcome in NEVER_HELD else "frozen"
    else:
        action = "promoted" if output.judged else "not decided"
    if output.unanswered:
        return f"the producer {_DID[output.unanswered]}, with no answer in time (decided later: {action})"
    return action


def _cause(output: OutputHistory, incident: IncidentHistory) -> Iterator[TextLine]:
    verb = "breached" if incident.outcome in NEVER_HELD else "was frozen"
    yield TextLine(f"Why {incident.node} {verb} (output {incident.output_id})", "bold")
    yield _detail(f"Breach   {incident.reason}")
    version = f" version {output.version}" if output.version else ""
    source = f" at {output.source}" if output.source else ""
    yield _detail(f"Node     {incident.node}{version}{source}, weight {incident.weight:.2f}")
    if incident.harmed is not None:
        yield _detail(f"Person   fared {'worse' if incident.harmed else 'better'} than their twin")
    if incident.shares:
        yield _detail(f"Blame    {words.blame(incident.shares)}")
    earlier = output.before
    while earlier:
        if earlier.magnitude and earlier.latest and earlier.latest.fast:
            yield _detail(
                f"Earlier  {earlier.node} left B_net at {earlier.latest.fast:.3f}: {earlier.reason}"
            )
        earlier = earlier.before
    for twin in incident.twins:
        yield from _difference(incident, twin)
    if incident.text and "frozen" in incident.text:
        yield _detail(f"Output   {words.excerpt(incident.text['frozen'])}")
        if not incident.text["matches_digest"]:
            yield _detail("That text does not match the digest on record.", "red")


def _difference(incident: IncidentHistory, twin: TwinComparison) -> Iterator[TextLine]:
    also = f" (the twin also changed {', '.join(twin.also_moved)})" if twin.also_moved else ""
    yield _detail(f"Axis     {twin.axis}: {words.answers(twin)}{also}")
    if twin.interval:
        interval = f"95%: {twin.interval[0]:.3f} to {twin.interval[1]:.3f}"
        measured = f"magnitude {twin.magnitude:.3f} ({interval}), p={twin.p_value:.2g}"
        yield _detail(f"Test     {measured}, from {twin.draws} fresh answers for each group")
    else:
        yield _detail("Test     not confirmed for this person: the node's circuit was open")
    edit = f"Edit     {twin.group} to {twin.twin_group}"
    if swaps := incident.swaps(twin.axis):
        edit += ": " + ", ".join(f'"{old}" became "{new}"' for old, new in swaps)
    elif twin.swapped:
        edit += f": {words.counted(twin.swapped, 'term')}, which --with-text shows while in quarantine"
    yield _detail(edit)


def _sequel(incident: IncidentHistory) -> Iterator[TextLine]:
    for number, attempt in enumerate(incident.attempts, 1):
        repair = f"Repair {number} {attempt.strategy}, {attempt.result}: {attempt.reason}"
        if attempt.agrees is not None:
            repair += f"; it {'agrees with' if attempt.agrees else 'differs from'} the twin-averaged answer"
        yield _detail(repair)
    if review := incident.review:
        yield _detail(f"Review   {review.verdict}, by {review.by} at {words.moment(review.at)}: {review.why}")
    if incident.text and "replacement" in incident.text:
        yield _detail(f"Instead  {words.excerpt(incident.text['replacement'])}")
    yield _detail(f"Outcome  {words.OUTCOMES[incident.outcome]}", "bold")
