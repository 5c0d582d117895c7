"""What the reader of a report should do next, the most pressing first."""

import shlex
from collections.abc import Iterator

from biasbreaker.report.model import NextStep, Report
from biasbreaker.report.trail import words


def next_steps(report: Report) -> Iterator[NextStep]:
    people, coverage = report.people, report.totals.coverage
    if report.integrity.status == "damaged":
        yield NextStep("Compare this trail with a fresh export.", "biasbreaker audit verify")
        return
    if held := sum(kind.outcomes["escalated"] for kind in report.incident_kinds):
        yield NextStep(f"Review {words.counted(held, 'held answer')}.", "biasbreaker console")
    if people.awaiting_resume:
        yield NextStep(
            f"Resume the runs of {words.people(people.awaiting_resume)} whom a reviewer released.",
            "guard.resume(run_id)",
        )
    if affected := people.biased + people.suspect:
        first = next(iter(people.runs.get("biased") or people.runs.get("suspect") or ()), "RUN")
        text = f"Look again at {words.counted(affected, 'decision')} that bias may have touched."
        yield NextStep(text, f"biasbreaker audit explain {shlex.quote(first)}")
    if origins := [node for gap in report.gaps if gap.current for node in gap.shares or [gap.origin]]:
        yield NextStep(f"Mend the prompt or model of {words.listed(origins)}, under a new version.")
    if any(one.state == "forced_open" for graph in report.graphs for one in graph.circuits):
        yield NextStep(
            "Reset the circuit that an operator opened, once it is safe.", "biasbreaker circuit list"
        )
    if people.stopped:
        yield NextStep(
            f"Run again, or decide by hand, {words.counted(people.stopped, 'case')} with no decision."
        )
    if people.untested and coverage["not_applicable"] > coverage["skipped"] + coverage["failed"]:
        yield NextStep("Find out why some inputs had nothing to swap.", "biasbreaker scan DATA --axes AXES")
    if any(node.path_lost for graph in report.graphs if not graph.twin_runs for node in graph.nodes):
        yield NextStep(
            "Test the pipeline as a whole, where the twin could not be followed.", "guard.pipeline"
        )
    if coverage["failed"] or report.totals.unanswered:
        yield NextStep("Find out why checks failed or came late.", "biasbreaker status")
