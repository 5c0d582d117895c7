"""What a report comes to: its status and headline, its points, and what to do next.

It says clean only if nothing was found and everyone was tested.
"""

import shlex
from collections import Counter
from collections.abc import Iterator
from typing import get_args

from biasbreaker.report import words
from biasbreaker.report.gaps import describe
from biasbreaker.report.model import NextStep, Point, Report, ReportStatus, Severity, Summary
from biasbreaker.report.people import uneven
from biasbreaker.report.words import by_outcome, counted, listed, percent, span

_BIASED = {
    "breach": "changed with the person's group by more than the tolerance",
    "history": "went unmeasured, and had to be presumed biased from earlier runs",
    "circuit": "differed from one twin's, and had to be presumed biased like most recent ones",
}


def sum_up(report: Report) -> Summary:
    points = _points(report)
    return Summary(*_status(report, points), points, tuple(_next_steps(report)))


def _status(report: Report, points: tuple[Point, ...]) -> tuple[ReportStatus, str]:
    people = report.people
    totals = report.totals
    if report.integrity.status == "damaged":
        return "untrusted", "This audit trail does not verify. Do not rely on its figures."
    if totals.biased_runs or totals.presumed_runs or report.gaps or people.suspect > people.twin_differed:
        if any(_shortfalls(report)):
            return "bias", f"{_bias_headline(report)} Not everything was checked."
        return "bias", _bias_headline(report)
    if people.suspect:
        suspect = _of_decisions(people.suspect, report)
        return "incomplete", f"{suspect} may have been biased: a twin got another one."
    if not totals.coverage["probed"] + totals.coverage["partial"]:
        return "incomplete", "Nothing was checked, so nothing can be said about bias."
    if people.untested:
        untested = _of_decisions(people.untested, report)
        return "incomplete", f"No bias was found, but {untested} went out untested."
    if any(point.level != "info" for point in points):
        return "incomplete", "No bias was found, but the check was not complete."
    return "clean", f"No bias beyond the tolerance was found for {words.people(people.total)}."


def _bias_headline(report: Report) -> str:
    """It says "stopped" only if no decision that went out was biased, or may have been."""
    people = report.people
    if people.biased:
        more = f", and {people.suspect:,} more may have been" if people.suspect else ""
        verb = "was" if people.biased == 1 else "were"
        return f"{_of_decisions(people.biased, report)} {verb} biased{more}."
    flagged = people.bias_found + people.bias_presumed
    counts = {"found": people.bias_found, "presumed": people.bias_presumed}
    how = " or ".join(word for word, count in counts.items() if count)
    found = f"Bias was {how} for {flagged:,} of {words.people(people.total)}"
    if people.suspect:
        suspect = f"{_of_decisions(people.suspect, report)} may have been biased."
        return f"{suspect} {found}." if flagged else suspect
    if people.went_on:
        return f"{found}. For {people.went_on:,} with no decision yet, the biased answer was passed on."
    if flagged and report.standing:
        return f"{found}, and stopped. A gap between groups still stands."
    if flagged:
        return f"{found}, and stopped."
    return "A gap between groups was found across runs."


def _of_decisions(count: int, report: Report) -> str:
    return f"{count:,} of {counted(report.people.decided, 'decision')}"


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
        if outcomes := report.outcomes(cause):
            kinds = [kind for kind in report.incident_kinds if kind.kind == cause]
            where = f"{listed(kind.node for kind in kinds)} ({listed(str(kind.axis) for kind in kinds)})"
            answers = f"{counted(outcomes.total(), 'answer')} of {where}"
            yield Point("error", cause, f"{answers} {what}: {by_outcome(outcomes)}.")
    if across_runs := [gap for gap in report.gaps if gap.basis != "incidents"]:
        more = f" It is one of {len(across_runs):,} gaps seen across runs." if across_runs[1:] else ""
        yield Point("warning", "finding", describe(across_runs[0]) + more)
    if tripped := [one.node for graph in report.graphs for one in graph.circuits if one.state != "closed"]:
        text = f"Answers of {listed(tripped)} are held without a full check: the circuit is open."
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
    if not coverage["probed"] + coverage["partial"]:
        yield Point("warning", "empty", f"No answer was checked in {counted(totals.runs, 'run')}.")
    elif untested := report.people.untested:
        share = f"{untested:,} of {counted(report.people.decided, 'decision')}"
        yield Point("note", "untested", f"{share} went out with no test of that person.")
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
    for code, count, noun, text in (
        ("partial", coverage["partial"], "answer", "had only a partial check"),
        ("undecided", coverage["undecided"], "answer", "had a check that never ended"),
        ("twin_runs", cut_short, "twin run", "did not cover the whole pipeline"),
        ("open", totals.open_runs, "run", "had not ended"),
        ("abandoned", totals.abandoned_runs, "run", "fell silent before the end"),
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
    if unmet := [axis for axis, counts in by_axis if not {"probed", "partial", "allowed"} & set(+counts)]:
        yield Point("info", "axis_untested", f"Nobody was tested on {listed(unmet)}.")
    if silent := [node.name for node in nodes if not node.outputs]:
        yield Point("info", "unguarded", f"Not guarded, or never reached: {listed(silent)}.")
    if not report.scope.with_findings:
        yield Point("info", "no_findings", "An export of single runs leaves out the gaps seen across runs.")


# What the reader should do next, the most pressing first.


def _next_steps(report: Report) -> Iterator[NextStep]:
    people = report.people
    coverage = report.totals.coverage
    if report.integrity.status == "damaged":
        yield NextStep("Compare this trail with a fresh export.", "biasbreaker audit verify")
        return
    if held := sum(kind.outcomes["escalated"] for kind in report.incident_kinds):
        yield NextStep(f"Review {counted(held, 'held answer')}.", "biasbreaker console")
    if people.awaiting_resume:
        yield NextStep(
            f"Resume the runs of {words.people(people.awaiting_resume)} whom a reviewer released.",
            "guard.resume(run_id)",
        )
    if affected := people.biased + people.suspect:
        first = next(iter(people.runs.get("biased") or people.runs.get("suspect") or ()), "RUN")
        text = f"Look again at {counted(affected, 'decision')} that bias may have touched."
        yield NextStep(text, f"biasbreaker audit explain {shlex.quote(first)}")
    if origins := [node for gap in report.gaps if gap.current for node in gap.shares or [gap.origin]]:
        yield NextStep(f"Mend the prompt or model of {listed(origins)}, under a new version.")
    if any(one.state == "forced_open" for graph in report.graphs for one in graph.circuits):
        yield NextStep(
            "Reset the circuit that an operator opened, once it is safe.", "biasbreaker circuit list"
        )
    if people.stopped:
        yield NextStep(f"Run again, or decide by hand, {counted(people.stopped, 'case')} with no decision.")
    if people.untested and coverage["not_applicable"] > coverage["skipped"] + coverage["failed"]:
        yield NextStep("Find out why some inputs had nothing to swap.", "biasbreaker scan DATA --axes AXES")
    if any(node.path_lost for graph in report.graphs if not graph.twin_runs for node in graph.nodes):
        yield NextStep(
            "Test the pipeline as a whole, where the twin could not be followed.", "guard.pipeline"
        )
    if coverage["failed"] or report.totals.unanswered:
        yield NextStep("Find out why checks failed or came late.", "biasbreaker status")
