"""The report's status and headline. It says clean only if nothing was found and everyone was tested."""

from biasbreaker.report.model import Point, Report, Status, Summary
from biasbreaker.report.next_steps import next_steps
from biasbreaker.report.points import points_of, shortfalls
from biasbreaker.report.trail import words
from biasbreaker.report.trail.words import counted


def sum_up(report: Report) -> Summary:
    points = points_of(report)
    return Summary(*_status(report, points), points, tuple(next_steps(report)))


def _status(report: Report, points: tuple[Point, ...]) -> tuple[Status, str]:
    people, totals = report.people, report.totals
    if report.integrity.status == "damaged":
        return "untrusted", "This audit trail does not verify. Do not rely on its figures."
    if totals.biased_runs or totals.presumed_runs or report.gaps or people.suspect > people.twin_differed:
        return "bias", _bias_headline(report) + (" Not everything was checked." * any(shortfalls(report)))
    if people.suspect:
        return (
            "incomplete",
            f"{_of_decisions(people.suspect, report)} may have been biased: a twin got another one.",
        )
    if not totals.coverage["probed"] + totals.coverage["partial"]:
        return "incomplete", "Nothing was checked, so nothing can be said about bias."
    if people.untested:
        return (
            "incomplete",
            f"No bias was found, but {_of_decisions(people.untested, report)} went out untested.",
        )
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
    how = " or ".join(["found"] * bool(people.bias_found) + ["presumed"] * bool(people.bias_presumed))
    found = f"Bias was {how} for {flagged:,} of {words.people(people.total)}"
    if people.suspect:
        return f"{_of_decisions(people.suspect, report)} may have been biased." + f" {found}." * bool(flagged)
    if people.went_on:
        return f"{found}. For {people.went_on:,} with no decision yet, the biased answer was passed on."
    stands = " A gap between groups still stands." * bool(report.standing)
    if flagged:
        return f"{found}, and stopped.{stands}"
    return "A gap between groups was found across runs."


def _of_decisions(count: int, report: Report) -> str:
    return f"{count:,} of {counted(report.people.decided, 'decision')}"
