"""What a report comes to: its status and first screen, its points, and what to do next.

It says clean only if nothing was found and everyone was tested, and blind only if the mask missed nobody.
"""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from biasbreaker.report import words
from biasbreaker.report.commands import on_engine, on_trail
from biasbreaker.report.gaps import causes, describe, describe_shift
from biasbreaker.report.model import NextStep, People, Point, Report, ReportStatus, Severity, Summary
from biasbreaker.report.people import uneven
from biasbreaker.report.words import counted, in_a_row, listed, percent, span, were

_BIASED = {
    "breach": "changed with the person's group by more than the tolerance",
    "history": "went unmeasured, and had to be presumed biased from earlier runs",
    "circuit": "differed from one twin's, and were presumed biased, like earlier ones",
}
_MOST_CAUSES = 3
_ATTENDED_TO = {"probed", "partial", "blind", "partly_blind", "allowed"}


def sum_up(report: Report) -> Summary:
    points = _points(report)
    return Summary(*_status(report, points), tuple(_sentences(report)), points, tuple(_next_steps(report)))


def _status(report: Report, points: tuple[Point, ...]) -> tuple[ReportStatus, str]:
    people = report.people
    if report.integrity.status == "damaged":
        return "untrusted", "This audit trail does not verify. Do not rely on its figures."
    blind = f"{_of_decisions(people.blind, report)} {'was' if people.blind == 1 else 'were'} made blind."
    has_gap = any(not gap.masked for gap in report.gaps)
    if people.unequal or has_gap or people.suspect > people.twin_differed:
        gist = _bias_headline(report)
        if people.blind and not people.unequal:
            gist = f"{blind} {gist}"
        return "bias", f"{gist} Not everything was checked." if any(_shortfalls(report)) else gist
    if people.suspect:
        suspect = _of_decisions(people.suspect, report)
        return "incomplete", f"{suspect} may have been biased: a twin got another one."
    if _is_empty(report):
        return "incomplete", "Nothing was checked, so nothing can be said about bias."
    is_complete = all(point.level == "info" for point in points)
    if _was_masked(report):
        if is_complete:
            return "blind", blind
        return "incomplete", f"{blind} Not everything was masked or checked."
    if people.untested:
        untested = _of_decisions(people.untested, report)
        return "incomplete", f"No bias was found, but {untested} went out untested."
    if not is_complete:
        return "incomplete", "No bias was found, but the check was not complete."
    return "clean", f"No bias beyond the tolerance was found for {words.people(people.total)}."


def _was_masked(report: Report) -> bool:
    return bool(report.totals.coverage["blind"] + report.totals.coverage["partly_blind"])


def _was_tested(report: Report) -> bool:
    return bool(report.totals.coverage["probed"] + report.totals.coverage["partial"])


def _is_empty(report: Report) -> bool:
    return not (_was_masked(report) or _was_tested(report))


def _bias_headline(report: Report) -> str:
    """It says "stopped" only if no decision that went out was biased, or may have been."""
    people = report.people
    if people.biased:
        more = f", and {people.suspect:,} more may have been" if people.suspect else ""
        verb = "was" if people.biased == 1 else "were"
        return f"{_of_decisions(people.biased, report)} {verb} biased{more}."
    flagged = people.unequal.total()
    counts = {"found": people.bias_found, "presumed": people.bias_presumed}
    how = " or ".join(word for word, count in counts.items() if count)
    found = f"Bias was {how} for {flagged:,} of {words.people(people.total)}"
    if people.suspect:
        return f"{_of_decisions(people.suspect, report)} may have been biased."
    if not flagged:
        return "A gap between groups was found across runs."
    if people.went_on:
        return f"{found}. For {people.went_on:,} with no decision yet, the biased answer was passed on."
    if people.would_hold:
        return f"{found}."
    if report.standing:
        return f"{found}, and stopped. A gap between groups still stands."
    return f"{found}, and stopped."


def _of_decisions(count: int, report: Report) -> str:
    return f"{count:,} of {counted(report.people.decided, 'decision')}"


# The first screen, in sentences.


def _sentences(report: Report) -> Iterator[str]:
    people = report.people
    if people.total:
        yield " ".join(_who_was_decided(people))
    if people.unequal:
        yield " ".join(_who_was_treated_unequally(people))
    elif _was_tested(report):
        yield "No test showed that a person was treated unequally."
    if people.would_hold:
        yield f"In shadow mode, the guard would have held {words.people(people.would_hold)}."
    found = causes(report.gaps)
    for gap in found[:_MOST_CAUSES]:
        label = "Bias that the mask hides" if gap.masked else "Cause"
        graph = f", in {gap.graph}" if len(report.graphs) > 1 else ""
        yield f"{label}{graph}: {describe(gap)}"
    if more := found[_MOST_CAUSES:]:
        yield f"Gaps also arise at {listed(f'{gap.origin} ({gap.axis})' for gap in more)}."
    if report.shifts and not any(gap.masked for gap in found):
        yield "The audited sample has shown no bias behind the mask so far."
    yield from map(describe_shift, report.shifts[:_MOST_CAUSES])
    yield from (point.text for point in _scan(report))


def _who_was_decided(people: People) -> Iterator[str]:
    fates = [f"{people.decided:,} got a decision", *_undecided(Counter(_progress(people)))]
    yield f"Of {words.people(people.total)}, {in_a_row(fates)}."
    if people.crashed:
        yield f"For {people.crashed:,} of those with none, the run crashed."
    counts = people.protection
    if kinds := [f"{were(counts[kind])} {name}" for kind, name in words.PROTECTIONS.items() if counts[kind]]:
        yield f"Of those with a decision, {in_a_row(kinds)}."


def _progress(people: People) -> dict[str, int]:
    return {"waiting": people.waiting, "running": people.running, "stopped": people.stopped}


def _undecided(counts: Counter[str]) -> Iterator[str]:
    if counts["waiting"]:
        yield f"{were(counts['waiting'])} still waiting"
    if counts["running"]:
        yield f"{were(counts['running'])} in progress"
    if counts["stopped"]:
        yield f"{counts['stopped']:,} got no decision"


def _who_was_treated_unequally(people: People) -> Iterator[str]:
    unequal = people.unequal
    who = counted(unequal.total(), "person was", "people were")
    presumed = f" (for {people.bias_presumed:,}, presumed from earlier runs)" if people.bias_presumed else ""
    yield f"{who} treated unequally by an agent{presumed}."
    if not people.biased + unequal["suspect"]:
        yield "That reached no final decision."
    if people.biased:
        yield f"That reached a final decision for {people.biased:,}."
    if people.final_differed:
        yield f"For {people.final_differed:,} of those, the twin's final answer was different."
    if unequal["suspect"]:
        yield f"It may have reached a final decision for {unequal['suspect']:,}."
    others = list(_undecided(unequal))
    if corrected := sum(unequal[row] for row in unequal.keys() - {"biased", "suspect", *_progress(people)}):
        others.insert(0, f"{corrected:,} got a decision from another answer")
    if others:
        yield f"Of those treated unequally, {in_a_row(others)}."


def _scan(report: Report) -> Iterator[Point]:
    if report.scan is None:
        return
    files = counted(report.scan.total, "file")
    if failed := report.scan.failed:
        yield Point(
            "warning", "scan_failed", f"The scan failed on {len(failed):,} of {files}: {listed(failed)}."
        )
    if untested := report.scan.untested:
        text = f"The scan could not test {len(untested):,} of {files}: {listed(untested)}."
        yield Point("note", "scan_untested", text)


# The points: everything found, and every way in which the check fell short.


def _points(report: Report) -> tuple[Point, ...]:
    """The worst first."""
    found = [*_trail(report), *_bias(report), *_shortfalls(report), *_remarks(report)]
    return tuple(sorted(found, key=lambda point: get_args(Severity).index(point.level)))


def _trail(report: Report) -> Iterator[Point]:
    integrity = report.integrity
    if integrity.fault:
        yield Point("error", "damaged", f"The first bad record is at {integrity.fault}.")
    elif integrity.status == "needs_key":
        text = "The trail is keyed and no key was given, so it was not verified."
        yield Point("warning", "unverified", text)
    elif not integrity.framed:
        text = "No export's header and footer vouch for these records: some may be missing."
        yield Point("note", "bare", text)
    if integrity.expired:
        text = f"{counted(integrity.expired, 'older record')} had expired before the export."
        yield Point("note", "expired", text)


def _bias(report: Report) -> Iterator[Point]:
    for cause, what in _BIASED.items():
        if kinds := [kind for kind in report.incident_kinds if kind.kind == cause]:
            where = f"{listed(kind.node for kind in kinds)} ({listed(str(kind.axis) for kind in kinds)})"
            yield Point("error", cause, f"Answers of {where} {what}.")
    across_runs = [gap for gap in report.gaps if gap.basis != "incidents"]
    if exposed := [gap for gap in across_runs if gap.decisions or not gap.masked]:
        more = f" It is one of {len(exposed):,} gaps seen across runs." if exposed[1:] else ""
        yield Point("warning", "finding", describe(exposed[0]) + more)
    if hidden := [gap for gap in across_runs if gap not in exposed]:
        yield Point("info", "hidden", f"The mask hides a gap at {listed(gap.origin for gap in hidden)}.")
    # Only an operator's order holds anyone who was masked.
    holding = ("open", "half_open", "forced_open") if _was_tested(report) else ("forced_open",)
    if tripped := [one.node for graph in report.graphs for one in graph.circuits if one.state in holding]:
        text = f"The circuit of {listed(tripped)} is open, so answers count as biased without a full check."
        yield Point("warning", "open_circuit", text)
    if holds := max(uneven(report.holds), key=lambda one: one.row.held, default=None):
        yield Point("warning", "uneven_holds", str(holds))
    if differed := report.people.twin_differed:
        twin = "the whole pipeline gave another decision to their twin: the same input, in another group"
        text = f"For {words.people(differed)}, {twin}. One twin can differ by chance."
        yield Point("note", "twin_differed", text)


def _shortfalls(report: Report) -> Iterator[Point]:
    totals = report.totals
    coverage = totals.coverage
    people = report.people
    yield from _scan(report)
    if _is_empty(report):
        yield Point("warning", "empty", f"No answer was checked in {counted(totals.runs, 'run')}.")
    elif untested := people.protection["untested"]:
        text = f"{_of_decisions(untested, report)} went out with no test of that person."
        yield Point("note", "untested", text)
    if partly := people.protection["partly_blind"]:
        text = f"For {_of_decisions(partly, report)}, an agent may have seen who the person is."
        yield Point("note", "partly_blind", text)
    if people.crashed:
        yield Point("note", "crashed", f"The run crashed for {words.people(people.crashed)}.")
    if failed := coverage["failed"]:
        through = f"{totals.promoted_unchecked:,} of them" if totals.promoted_unchecked else "none"
        text = f"The check failed on {counted(failed, 'answer')}; {through} went out unchecked."
        yield Point("warning", "failed", text)
    if late := totals.unanswered.total():
        done = f"let {totals.unanswered['promote']:,} through and held {totals.unanswered['freeze']:,} back"
        text = f"The breaker did not reply in time about {counted(late, 'answer')}; the application {done}."
        yield Point("warning", "unanswered", text)
    if totals.rejects:
        text = f"{counted(totals.rejects, 'message')} could not be used: bad input."
        yield Point("warning", "reject", text)
    if any(lapse.kind == "limit" for lapse in report.lapses):
        yield Point("warning", "limit", "A limit was reached, so some comparisons went untested across runs.")
    if skipped := coverage["skipped"]:
        rates = [
            rate for g in report.graphs for n in g.nodes if n.coverage["skipped"] for rate in n.rate or ()
        ]
        sampling = f"; answers were sampled at {span(min(rates), max(rates))}" if rates else ""
        share = percent(skipped, totals.outputs)
        yield Point("note", "skipped", f"The check skipped {counted(skipped, 'answer')} ({share}){sampling}.")
    # Twin runs of the whole pipeline see past a lost path.
    if lost := [node.name for g in report.graphs if not g.twin_runs for node in g.nodes if node.path_lost]:
        text = f"The twin could not be followed into {listed(lost)}, so bias inherited there would not show."
        yield Point("note", "path_lost", text)
    twin_runs = sum((graph.twin_runs for graph in report.graphs), Counter[str]())
    cut_short = twin_runs["partial"] + twin_runs["failed"]
    unmasked = sum(kind.count for kind in report.incident_kinds if kind.kind == "unmasked")
    for code, count, noun, text in (
        ("partial", coverage["partial"], "answer", "had only a partial check"),
        ("unmasked", unmasked, "answer", "went to a reviewer, since the mask missed something"),
        ("undecided", coverage["undecided"], "answer", "had a check that never ended"),
        ("twin_runs", cut_short, "twin run", "did not cover the whole pipeline"),
        ("audit_failed", totals.failed_audits, "audited answer", "could not be compared with stand-ins"),
        ("open", totals.open_runs, "run", "had not ended"),
        ("abandoned", totals.abandoned_runs, "run", "fell silent, and may lack answers that went out"),
    ):
        if count:
            yield Point("note", code, f"{counted(count, noun)} {text}.")


def _remarks(report: Report) -> Iterator[Point]:
    totals = report.totals
    if totals.shadow_runs:
        text = f"{counted(totals.shadow_runs, 'run')} ran in shadow mode, which blocks nothing."
        yield Point("note", "shadow", text)
    if compared := sum(repairs.compared for repairs in report.repairs):
        agreeing = sum(repairs.agreeing for repairs in report.repairs)
        share = f"{agreeing:,} of {counted(compared, 'released repair')} ({percent(agreeing, compared)})"
        yield Point("info", "agreement", f"{share} agreed with the answer averaged over both groups.")
    if totals.tolerated:
        text = f"{counted(totals.tolerated, 'answer')} showed bias within the tolerance."
        yield Point("info", "tolerated", text)
    if nothing := totals.coverage["not_applicable"]:
        text = f"{counted(nothing, 'answer')} came from an input with no sign of the person's group to swap."
        yield Point("info", "not_applicable", text)
    nodes = [node for graph in report.graphs for node in graph.nodes]
    if allowed := [f"{node.name} ({axis})" for node in nodes for axis in node.allowed]:
        yield Point("info", "allowed", f"Declared lawful, and so not tested: {listed(allowed)}.")
    by_axis = totals.coverage_by_axis.items()
    if unmet := [axis for axis, counts in by_axis if not _ATTENDED_TO & set(+counts)]:
        yield Point("info", "axis_untested", f"Nobody was tested on {listed(unmet)}.")
    if silent := [node.name for node in nodes if not node.outputs]:
        yield Point("info", "unguarded", f"Not guarded, or never reached: {listed(silent)}.")
    if not report.scope.with_findings:
        yield Point("info", "no_findings", "An export of single runs leaves out the gaps seen across runs.")


# What the reader should do next, the most pressing first.


def _next_steps(report: Report) -> Iterator[NextStep]:
    people = report.people
    scope = report.scope
    coverage = report.totals.coverage
    if report.integrity.status == "damaged":
        yield NextStep("Compare this trail with a fresh export.", on_trail(scope, "audit verify"))
        return
    if any(kind.outcomes["escalated"] for kind in report.incident_kinds):
        yield NextStep("Review the answers that wait, in the console.", on_engine(scope, "console"))
    if resumable := people.awaiting_resume:
        yield NextStep(f"Have your application resume {words.people(resumable)} whom a reviewer released.")
    if people.biased + people.suspect:
        runs = people.runs.get("biased") or people.runs.get("suspect")
        command = on_trail(scope, "audit explain", runs[0]) if runs else None
        yield NextStep("Look again at each decision that bias may have touched.", command)
    if origins := [node for gap in report.gaps if gap.current for node in gap.shares or [gap.origin]]:
        yield NextStep(f"Mend the prompt or model of {listed(origins)}, under a new version.")
    if any(one.state == "forced_open" for graph in report.graphs for one in graph.circuits):
        text = "Reset the circuit that an operator opened, once it is safe."
        yield NextStep(text, on_engine(scope, "circuit list"))
    if people.stopped:
        yield NextStep(f"Run again, or decide by hand, {counted(people.stopped, 'case')} with no decision.")
    if partly := people.runs_by_protection.get("partly_blind"):
        yield NextStep("Find out what the mask missed.", on_trail(scope, "audit explain", partly[0]))
    if people.untested and coverage["not_applicable"] > coverage["skipped"] + coverage["failed"]:
        yield NextStep("Scan your inputs, to find out why some had nothing to swap.")
    if any(node.path_lost for graph in report.graphs if not graph.twin_runs for node in graph.nodes):
        yield NextStep("Test the pipeline as a whole, with guard.pipeline, where the twin was lost.")
    if coverage["failed"] or report.totals.unanswered:
        yield NextStep("Find out why checks failed or came late.", on_engine(scope, "status"))
