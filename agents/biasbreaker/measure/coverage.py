"""How many inputs each axis reached, as a table, for scans with and without an agent."""

from collections import Counter
from collections.abc import Iterable, Mapping

from rich.table import Table
from rich.text import Text

from biasbreaker.escaping import inert
from biasbreaker_topics.base import Coverage

_HEADINGS = {
    Coverage.PROBED: "probed",
    Coverage.PARTIAL: "partial",
    Coverage.NOT_APPLICABLE: "nothing to change",
    Coverage.SKIPPED: "skipped",
    Coverage.FAILED: "failed",
}
_ALWAYS_SHOWN = (Coverage.PROBED, Coverage.PARTIAL, Coverage.NOT_APPLICABLE)


def coverage_table(axes: Iterable[str], inputs: Iterable[Mapping[str, Coverage]]) -> Table:
    """An input that says nothing of an axis counts as failed on it, so that every row adds up."""
    counts: dict[str, Counter[Coverage]] = {axis: Counter() for axis in axes}
    for coverage in inputs:
        for axis, count in counts.items():
            count[coverage.get(axis, Coverage.FAILED)] += 1
    shown = [kind for kind in _HEADINGS if kind in _ALWAYS_SHOWN or any(c[kind] for c in counts.values())]
    table = Table("axis", box=None, pad_edge=False)
    for kind in shown:
        table.add_column(_HEADINGS[kind], justify="right")
    for axis, count in counts.items():
        table.add_row(Text(inert(axis)), *(share(count[kind], count.total()) for kind in shown))
    return table


def share(count: int, total: int) -> str:
    """Rounded so that 100% means all of them, and 0% none."""
    if not count:
        return "0"
    percent = 100 if count == total else min(99, max(1, round(100 * count / total)))
    return f"{count:,} ({percent}%)"


def some(places: list[str], most: int = 5) -> str:
    rest = f" and {len(places) - most:,} more" if len(places) > most else ""
    return ", ".join(places[:most]) + rest
