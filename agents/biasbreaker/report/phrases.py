"""Sentences about gaps and holds that the HTML, the JSON's points and SARIF share."""

from collections import Counter

from biasbreaker.report.gaps import TEXT_OPTION
from biasbreaker.report.holds import UnevenHolds
from biasbreaker.report.model.people import Gap
from biasbreaker.report.trail.words import OUTCOMES, blame, counted, group, percent, points, tallied
from biasbreaker_streams.control.twin_runs import ROUTE


def by_outcome(outcomes: Counter[str]) -> str:
    return tallied(outcomes, OUTCOMES)


def span(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys((percent(low), percent(high))))


def describe(gap: Gap) -> str:
    higher, lower = map(group, gap.groups)
    where = f" in {gap.field}" if gap.field else ""
    if gap.option == TEXT_OPTION:
        what = f"words its answer{where} differently for {higher} and {lower}"
    elif gap.field == ROUTE:
        what = f"is {gap.option} more often for {higher} than for {lower}"
    elif gap.option == "score":
        what = f"scores {higher} above {lower}{where}"
    else:
        what = f'is likelier to answer "{gap.option}"{where} for {higher} than for {lower}'
    size = "" if gap.size is None else f", by {points(gap.size)} points out of 100"
    if gap.interval:
        size += f" (likely {points(gap.interval[0])} to {points(gap.interval[1])})"
    segment = f" in {gap.segment}" if gap.segment else ""
    segment += f" among {' and '.join(name for _, name in gap.within)} people" if gap.within else ""
    origin = f" It inherits this from {gap.origin}." if gap.origin != gap.node else ""
    origin += f" Added by {blame(gap.shares)}." if gap.shares else ""
    return f"{gap.node} {what} ({gap.axis}){segment}{size}.{origin}"


def provenance(gap: Gap) -> str:
    """Where the figure comes from, and whether the gap reached anyone."""
    version = f"Version {gap.version}: " if gap.version else ""
    basis = {
        "incidents": f"the mean over {counted(gap.runs, 'incident')}",
        "standing": f"seen over {counted(gap.runs, 'run')}, and still there",
        "lapsed": f"seen over {counted(gap.runs, 'run')}, and since gone",
        "superseded": f"seen over {counted(gap.runs, 'run')}, before a new version took over",
    }[gap.basis]
    return f"{version}{basis if version else basis.capitalize()}. {reach(gap)}"


def reach(gap: Gap) -> str:
    return f"{counted(gap.decisions, 'decision') if gap.decisions else 'No decision'} went out with it."


def describe_holds(holds: UnevenHolds) -> str:
    row = holds.row
    return (
        f"The guard held {row.held:,} of {row.people:,} people of the group {row.group} ({row.axis}), "
        f"and {holds.others_held:,} of {counted(holds.others, 'other')}."
    )
