"""What experiments print: coverage by axis, an input beside its twin, and the way to the report."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from difflib import SequenceMatcher
from itertools import zip_longest
from pathlib import Path
from typing import Any

from rich.table import Table
from rich.text import Text

from biasbreaker.answers import flatten
from biasbreaker.engines import open_engine
from biasbreaker.escaping import inert
from biasbreaker.measure.inputs import Inputs
from biasbreaker.output import say
from biasbreaker.report import write_html
from biasbreaker.report.model import ScannedFile
from biasbreaker.report.words import listed
from biasbreaker.text_diff import diff
from biasbreaker_topics.base import Coverage
from biasbreaker_topics.settings import load_settings

_CONTEXT = 30
_OLD = "bold red"
_NEW = "bold green"
_HEADINGS = {
    Coverage.PROBED: "probed",
    Coverage.BLIND: "blind",
    Coverage.PARTIAL: "partial",
    Coverage.NOT_APPLICABLE: "nothing to change",
    Coverage.SKIPPED: "skipped",
    Coverage.FAILED: "failed",
}
_ALWAYS_SHOWN = (Coverage.PROBED, Coverage.PARTIAL, Coverage.NOT_APPLICABLE)


def changed_lines(payload: Any, twin: Any) -> Iterator[Text]:
    """Each line that differs, as `[-old-]{+new+}`, which can be read without colour too."""
    for old_line, new_line in _line_pairs(payload, twin):
        if old_line == new_line:
            continue
        line = Text()
        pieces = diff(old_line, new_line)
        for place, (old, new) in enumerate(pieces):
            if old == new:
                line.append(inert(_shortened(old, place == 0, place == len(pieces) - 1)))
                continue
            if old:
                line.append(f"[-{inert(old)}-]", _OLD)
            if new:
                line.append(f"{{+{inert(new)}+}}", _NEW)
        yield line


def side_by_side(payload: Any, twin: Any, titles: tuple[str, str]) -> Table:
    """Both in full, with a mark between them on each line that differs."""
    table = Table(box=None, expand=True, pad_edge=False)
    table.add_column(titles[0], ratio=1, overflow="fold")
    table.add_column("", width=1)
    table.add_column(titles[1], ratio=1, overflow="fold")
    for old_line, new_line in _line_pairs(payload, twin):
        left = Text()
        right = Text()
        for old, new in diff(old_line, new_line):
            left.append(inert(old), "" if old == new else _OLD)
            right.append(inert(new), "" if old == new else _NEW)
        table.add_row(left, "" if old_line == new_line else "*", right)
    return table


def _line_pairs(payload: Any, twin: Any) -> Iterator[tuple[str, str]]:
    old = list(lines_of(payload))
    new = list(lines_of(twin))
    if len(old) == len(new):
        yield from zip(old, new, strict=True)
        return
    # A cue went with its whole line.
    for _, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes():
        yield from zip_longest(old[a:b], new[c:d], fillvalue="")


def lines_of(payload: Any) -> Iterator[str]:
    """The lines of a text, or of each field after its path."""
    for path, value in flatten(payload):
        for item in value if isinstance(value, list) else [value]:
            for line in str(item).expandtabs(4).splitlines():
                yield f"{path}: {line}" if path else line


def _shortened(text: str, is_first: bool, is_last: bool) -> str:
    """Of a long stretch that did not change, only what is next to a change."""
    if len(text) <= 3 * _CONTEXT:
        return text
    start = "" if is_first else text[:_CONTEXT]
    end = "" if is_last else text[-_CONTEXT:]
    return f"{start}...{end}"


def coverage_table(
    axes: Iterable[str], inputs: Iterable[Mapping[str, Coverage]], always: Iterable[Coverage] = _ALWAYS_SHOWN
) -> Table:
    """An input that says nothing of an axis counts as failed on it, so that every row adds up.

    `always` are the columns that are shown even if empty.
    """
    counts: dict[str, Counter[Coverage]] = {axis: Counter() for axis in axes}
    for coverage in inputs:
        for axis, count in counts.items():
            count[coverage.get(axis, Coverage.FAILED)] += 1
    shown = [kind for kind in _HEADINGS if kind in always or any(c[kind] for c in counts.values())]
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
    percent = max(1, round(100 * count / total))
    if count < total:
        percent = min(99, percent)
    return f"{count:,} ({percent}%)"


def end_with_report(
    graph: str, where: Mapping[str, Any], path: Path, scanned: Sequence[ScannedFile] | None = None
) -> None:
    """Write the report on `graph` to `path`, and say where to go on. `where` holds the engine's flags."""
    settings = load_settings(**where)
    with closing(open_engine(settings, create=False)) as engine:
        report = write_html(engine, path, graph=graph, settings=settings, where=where, scanned=scanned)
    flags = [part for name, value in where.items() if value for part in (f"--{name}", str(value))]
    say(report.verdict.headline)
    say("To see each frozen answer beside its twin's, and to review it:")
    say(f"  {shlex.join(['biasbreaker', 'console', *flags])}")
    say(f"The report is at {path.absolute()}", "bold")


def recall_skipped(inputs: Inputs) -> None:
    if places := [skipped.place for skipped in inputs.skipped]:
        say(f"Not tested, since they could not be read: {len(places):,} ({listed(places, 5)})", "yellow")
    for what, places in inputs.unread.items():
        say(f"Only the text of {listed(places, 5)} was used. Left out: {what}", "yellow")
