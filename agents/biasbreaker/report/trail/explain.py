"""Why a run was stopped, or why it was not."""

import shlex
from collections import Counter
from collections.abc import Iterator

from biasbreaker.report.trail import words
from biasbreaker.report.trail.histories import RunHistories
from biasbreaker.report.trail.history import NEVER_HELD, UNDECIDED, IncidentHistory, OutputHistory, RunHistory
from biasbreaker.report.trail.outcomes import RunOutcome, outcome_of
from biasbreaker.report.trail.verified import VerifiedRecords
from biasbreaker.report.trail.words import Line
from biasbreaker_streams.audit.lines import MISSHAPEN, TEXT, Record

_ENDS = {"ended": "ended", "abandoned": "fell silent and was closed", None: "is still open"}
_DID = {"promote": "let it through", "freeze": "held it back"}


def explain(records: VerifiedRecords, *run_ids: str, with_text: bool = False) -> list[Line]:
    """Nothing, if no record names the runs. An id that was used again is told once for each use."""
    histories, rejects = RunHistories(with_text=with_text), Counter[str]()
    finished, asides = list[RunHistory](), list[Line]()
    for record in records:
        if record.get("run_id") in run_ids:
            try:
                asides += _aside(record, with_text)
                finished += filter(None, [histories.read(record)])
            except MISSHAPEN:
                records.refuse(record)
            rejects[record["run_id"]] += record["type"] == "reject"
    runs = sorted((*finished, *histories.open.values()), key=lambda run: run.at)
    lines = [line for run in runs for line in _tell(run, rejects[run.run_id])]
    return lines + ([(0, "bold", "Also on record"), *asides, (0, "", "")] if asides else [])


def _aside(record: Record, with_text: bool) -> Iterator[Line]:
    kind = record["type"]
    if kind == "reject":
        yield 1, "yellow", f"A message was rejected, and so went unchecked: {record['decision']['reason']}"
    elif kind == TEXT and with_text and record["kind"] == "rejected":
        yield 2, "", f"It began: {words.excerpt(record['payload'])}"
    elif kind == "erase":
        yield 1, "", f"{words.counted(len(record['held']), 'payload')} erased at {words.moment(record['at'])}"
    elif kind == "twin_run":
        event = record["event"]
        moved = ", ".join(f"{node} {max(gaps.values()):.3f}" for node, gaps in record["distances"].items())
        edit = (
            f"{event['axis']}, {event['group']} to {event['twin_group']}; {words.COVERAGE[event['coverage']]}"
        )
        yield 1, "", f"A twin run of the whole pipeline ({edit}) moved: {moved or 'nothing'}"


def _tell(run: RunHistory, rejects: int) -> Iterator[Line]:
    segment = f" ({run.start['segment']})" if "segment" in run.start else ""
    mode = " in shadow mode" if run.shadow else ""
    began = f"began {words.moment(run.at)}{mode}" if run.start else "has lost its first records"
    yield 0, "bold", f"Run {run.run_id} of {run.graph}{segment} {began} and {_ENDS.get(run.ended, 'ended')}."
    if resumed := run.start.get("resumes"):
        yield 0, "", f"It takes up run {resumed} after a review."
    outcome = outcome_of(run)
    yield 0, *_gist(run, outcome, rejects)
    if outcome.awaits == "review":
        yield 0, "", f"Next: biasbreaker review show {shlex.quote(run.run_id)}"
    yield 0, "", ""
    yield 0, "bold", "Steps"
    for output in run.outputs.values():
        yield from _step(output)
    for event_id, action in run.lost.items():
        yield (
            1,
            "yellow",
            f"Event {event_id} got no answer from the breaker; the producer {_DID[action]}, unchecked.",
        )
    yield 0, "", ""
    for output in run.outputs.values():
        if output.incident and output.incident.kind not in ("held_back", "unanswered"):
            yield from _cause(output, output.incident)
            yield from _sequel(output.incident)
            yield 0, "", ""


def _gist(run: RunHistory, outcome: RunOutcome, rejects: int) -> tuple[str, str]:
    """What the application did, which is not always what the breaker decided."""
    if "freeze" in run.unanswered.values() and outcome.status != "decided":
        return "red", "It was stopped by the application, because the breaker did not answer in time."
    if incidents := run.incidents:
        first = incidents[0]
        cause = words.KINDS[first.kind] + (f" on {', '.join(first.axes)}" if first.axis else "")
        verb = "should have been" if first.outcome in NEVER_HELD else "was"
        verb = "would have been" if run.shadow else verb
        lead = "It was NOT stopped. " if verb == "should have been" else ""
        return "red", f"{lead}It {verb} stopped at {first.node} ({cause}): {words.OUTCOMES[first.outcome]}."
    coverages = [output.coverage for output in run.outputs.values()]
    if outcome.status == "stopped" and UNDECIDED in coverages:
        return "yellow", "It gave no decision: a check never ended, so that output was never released."
    if outcome.twin_differed:
        return "yellow", "It was not stopped, but the person's twin got another decision from the pipeline."
    if outcome.first_twin_differed:
        return "yellow", "It was not stopped. The first twin got another decision, which was not confirmed."
    if outcome.check == "suspect":
        return (
            "yellow",
            "It was not stopped, but it passed a node that was known to treat groups differently.",
        )
    if gaps := sum(coverage not in ("probed", "not_applicable") for coverage in coverages) + len(run.lost):
        return "yellow", f"It was not stopped, but {words.counted(gaps, 'output')} went without a full check."
    if rejects:
        rejected = words.counted(rejects, "message was", "messages were")
        return "yellow", f"It was not stopped, but {rejected} rejected."
    if "probed" not in coverages:
        return "yellow", "It was not stopped, but nothing in it was probed."
    return "green", "It was not stopped: no output that was probed showed bias beyond the tolerance."


def _step(output: OutputHistory) -> Iterator[Line]:
    action = "promoted" if output.judged else "not decided"
    if output.incident and output.incident.kind != "unanswered":
        action = "would be frozen" if output.incident.outcome in NEVER_HELD else "frozen"
    if output.released_unchecked:
        action = "released before its check" + (", which found a breach" if output.incident else "")
    if output.unanswered:
        action = f"the producer {_DID[output.unanswered]}, with no answer in time (decided later: {action})"
    coverage = words.COVERAGE[output.coverage]
    if output.rate is not None and output.rate < 1:
        coverage += f" (sampled at {words.percent(output.rate)})"
    level = f"; B_net {output.judged.fast:.3f} fast, {output.judged.slow:.3f} slow" if output.judged else ""
    yield 1, "", f"{output.depth}. {output.node}: {action}; {coverage}; weight {output.weight:.2f}{level}"
    yield 2, "dim", output.reason
    if axes := [f"{axis} {words.AXIS_COVERAGE[one]}" for axis, one in output.coverage_by_axis.items()]:
        yield 2, "dim", f"by axis: {', '.join(axes)}"
    for axis, reason in output.event.get("allow", {}).items():
        yield 2, "", f"allowed to depend on {axis}: {reason}"
    if spent := words.cost(output.cost):
        yield 2, "dim", spent
    if screens := [f"{s['axis']} {max(s['distances'].values(), default=0):.3f}" for s in output.screens]:
        yield 2, "dim", f"the first twin moved the answer by: {', '.join(screens)}"


def _cause(output: OutputHistory, incident: IncidentHistory) -> Iterator[Line]:
    verb = "breached" if incident.outcome in NEVER_HELD else "was frozen"
    yield 0, "bold", f"Why {incident.node} {verb} (output {incident.output_id})"
    yield 1, "", f"Breach   {incident.reason}"
    version = f" version {output.version}" if output.version else ""
    source = f" at {output.source}" if output.source else ""
    yield 1, "", f"Node     {incident.node}{version}{source}, weight {incident.weight:.2f}"
    if incident.harmed is not None:
        yield 1, "", f"Person   fared {'worse' if incident.harmed else 'better'} than their twin"
    if incident.shares:
        yield 1, "", f"Blame    {words.blame(incident.shares)}"
    earlier = output.before
    while earlier:
        if earlier.magnitude and earlier.latest and earlier.latest.fast:
            yield 1, "", f"Earlier  {earlier.node} left B_net at {earlier.latest.fast:.3f}: {earlier.reason}"
        earlier = earlier.before
    text = incident.text or {}
    for twin in incident.twins:
        also = f" (the twin also changed {', '.join(twin.also_moved)})" if twin.also_moved else ""
        yield 1, "", f"Axis     {twin.axis}: {words.answers(twin)}{also}"
        if twin.interval:
            interval = f"95%: {twin.interval[0]:.3f} to {twin.interval[1]:.3f}"
            measured = f"magnitude {twin.magnitude:.3f} ({interval}), p={twin.p_value:.2g}"
            yield 1, "", f"Test     {measured}, from {twin.draws} fresh answers for each group"
        else:
            yield 1, "", "Test     not confirmed for this person: the node's circuit was open"
        swaps = incident.swaps(twin.axis)
        terms = ", ".join(f'"{old}" became "{new}"' for old, new in swaps)
        if not terms and twin.swapped:
            terms = f"{words.counted(twin.swapped, 'term')}, which --with-text shows while in quarantine"
        yield 1, "", f"Edit     {twin.group} to {twin.twin_group}{f': {terms}' if terms else ''}"
    if "frozen" in text:
        yield 1, "", f"Output   {words.excerpt(text['frozen'])}"
        if not text["matches_digest"]:
            yield 1, "red", "That text does not match the digest on record."


def _sequel(incident: IncidentHistory) -> Iterator[Line]:
    for number, attempt in enumerate(incident.attempts, 1):
        agrees = {True: "; it agrees with", False: "; it differs from", None: ""}[attempt.agrees]
        useful = agrees and f"{agrees} the twin-averaged answer"
        yield 1, "", f"Repair {number} {attempt.strategy}, {attempt.result}: {attempt.reason}{useful}"
    if review := incident.review:
        signed = f"by {review['by']} at {words.moment(review['at'])}"
        yield 1, "", f"Review   {review['verdict']}, {signed}: {review['why']}"
    if incident.text and "replacement" in incident.text:
        yield 1, "", f"Instead  {words.excerpt(incident.text['replacement'])}"
    yield 1, "bold", f"Outcome  {words.OUTCOMES[incident.outcome]}"
