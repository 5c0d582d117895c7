"""The report's points: everything found, and every way in which the check fell short."""

from collections import Counter
from collections.abc import Iterator

from biasbreaker.report.holds import uneven
from biasbreaker.report.model import Level, Point, Report
from biasbreaker.report.phrases import by_outcome, describe, describe_holds, span
from biasbreaker.report.trail.words import counted, listed, people, percent

LEVELS: tuple[Level, ...] = ("error", "warning", "note", "info")


def points_of(report: Report) -> tuple[Point, ...]:
    """The worst first."""
    found = [*_trail(report), *_bias(report), *shortfalls(report), *_remarks(report)]
    return tuple(sorted(found, key=lambda point: LEVELS.index(point.level)))


def _trail(report: Report) -> Iterator[Point]:
    integrity = report.integrity
    if integrity.fault:
        yield Point("error", "damaged", f"The first bad record is at {integrity.fault}.")
    elif integrity.status == "needs_key":
        yield Point(
            "warning", "unverified", "The trail is keyed and no key was given, so it was not verified."
        )
    elif not integrity.framed:
        yield Point(
            "note", "bare", "No export's header and footer vouch for these records: some may be missing."
        )
    if integrity.expired:
        yield Point(
            "note", "expired", f"{counted(integrity.expired, 'older record')} had expired before the export."
        )


def _bias(report: Report) -> Iterator[Point]:
    for cause, what in (
        ("breach", "changed with the person's group by more than the tolerance"),
        ("history", "went unmeasured, and had to be presumed biased from earlier runs"),
        (
            "circuit",
            "differed from one twin's, and had to be presumed biased like most recent ones",
        ),
    ):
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
        yield Point("warning", "uneven_holds", describe_holds(holds))
    if differed := report.people.twin_differed:
        twin = "the whole pipeline gave another decision to their twin: the same input, in another group"
        yield Point(
            "note", "twin_differed", f"For {people(differed)}, {twin}. One twin can differ by chance."
        )


def shortfalls(report: Report) -> Iterator[Point]:
    totals, coverage = report.totals, report.totals.coverage
    if not coverage["probed"] + coverage["partial"]:
        yield Point("warning", "empty", f"No answer was checked in {counted(totals.runs, 'run')}.")
    elif untested := report.people.untested:
        share = f"{untested:,} of {counted(report.people.decided, 'decision')}"
        yield Point("note", "untested", f"{share} went out with no test of that person.")
    if failed := coverage["failed"]:
        through = f"{totals.promoted_unchecked:,} of them" if totals.promoted_unchecked else "none"
        yield Point(
            "warning",
            "failed",
            f"The check failed on {counted(failed, 'answer')}; {through} went out unchecked.",
        )
    if late := totals.unanswered.total():
        done = f"let {totals.unanswered['promote']:,} through and held {totals.unanswered['freeze']:,} back"
        text = f"The breaker did not reply in time about {counted(late, 'answer')}; the application {done}."
        yield Point("warning", "unanswered", text)
    if totals.rejects:
        yield Point(
            "warning", "reject", f"{counted(totals.rejects, 'message')} could not be used: bad input."
        )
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
    for code, count, noun, text in (
        ("partial", coverage["partial"], "answer", "had only a partial check"),
        ("undecided", coverage["undecided"], "answer", "had a check that never ended"),
        (
            "twin_runs",
            twin_runs["partial"] + twin_runs["failed"],
            "twin run",
            "did not cover the whole pipeline",
        ),
        ("open", totals.open_runs, "run", "had not ended"),
        ("abandoned", totals.abandoned_runs, "run", "fell silent before the end"),
    ):
        if count:
            yield Point("note", code, f"{counted(count, noun)} {text}.")


def _remarks(report: Report) -> Iterator[Point]:
    totals = report.totals
    if totals.shadow_runs:
        yield Point(
            "note",
            "shadow",
            f"{counted(totals.shadow_runs, 'run')} ran in shadow mode, which blocks nothing.",
        )
    if compared := sum(repairs.compared for repairs in report.repairs):
        agreeing = sum(repairs.agreeing for repairs in report.repairs)
        share = f"{agreeing:,} of {counted(compared, 'released repair')} ({percent(agreeing, compared)})"
        yield Point("info", "agreement", f"{share} agreed with the answer averaged over both groups.")
    if totals.tolerated:
        yield Point(
            "info", "tolerated", f"{counted(totals.tolerated, 'answer')} showed bias within the tolerance."
        )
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
