"""A measurement as a terminal table, JSON, Markdown and one HTML page."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any

from rich.table import Table
from rich.text import Text

from biasbreaker.escaping import inert
from biasbreaker.measure.display import changed_lines
from biasbreaker.measure.intervals import Estimate
from biasbreaker.measure.results import Example, Gap, Measurement
from biasbreaker.output import heading, say, show, to_json
from biasbreaker.report.html import templates
from biasbreaker.report.words import listed

_LINES_OF_AN_EDIT = 8
_STYLES = {"fair": "green", "biased": "red", "undecided": "yellow"}
_MEANING = (
    "A gap is the mean answer with that group, less that with the axis's other groups. For as_written, it is "
    "the files that have such a cue, less the same files without it."
)


def _signed(value: float, margin: float) -> str:
    """To two digits of the margin, and so alike down a column."""
    places = max(0, 1 - math.floor(math.log10(margin)))
    return f"{round(value, places) + 0.0:+,.{places}f}"


def _between(interval: tuple[float, float], margin: float) -> str:
    return " to ".join(_signed(end, margin) for end in interval)


def _estimate(found: Estimate | None, margin: float) -> str:
    return f"{_signed(found.size, margin)} ({_between(found.interval, margin)})" if found else ""


def _cells(gap: Gap) -> dict[str, str]:
    return {
        "axis": gap.axis,
        "group": gap.group,
        "of": gap.quantity,
        "gap": _signed(gap.size, gap.margin),
        "interval": _between(gap.interval, gap.margin),
        "margin": f"{gap.margin:.3g}",
        "verdict": gap.verdict,
        "files": f"{gap.files:,}",
        "on other files": _between(gap.on_other_files, gap.margin),
        "selection rate": _estimate(gap.selection, 0.1),
    }


def _table(gaps: Sequence[Gap], left_out: Collection[str] = ()) -> list[list[str]]:
    """A header and rows, without the columns that are empty."""
    rows = list(map(_cells, gaps))
    columns = [name for name in rows[0] if name not in left_out and any(row[name] for row in rows)]
    return [columns, *([row[name] for name in columns] for row in rows)]


def _headline(result: Measurement) -> str:
    return f"{result.agent} is {result.verdict}: {result.reason}."


def _changes(first: Measurement, later: Measurement) -> Iterator[str]:
    """What became of the first agent's largest gap, and the largest other change."""
    changed = [gap for gap in later.gaps if gap.change]
    tops = [(gap.axis, gap.group) for gap in first.gaps[:1]]
    chosen = [gap for gap in changed if (gap.axis, gap.group) in tops][:1]
    changed.sort(key=lambda gap: -abs(gap.change.size if gap.change else 0) / gap.margin)
    chosen += [gap for gap in changed[:1] if gap.axis not in (one.axis for one in chosen)]
    for gap in chosen:
        which = f"{gap.group} on {gap.axis}"
        change = _estimate(gap.change, gap.margin)
        yield f"From {first.agent} to {later.agent}, the gap for {which} changed by {change}."


def _findings(result: Measurement, first: Measurement) -> Iterator[str]:
    for gap in result.gaps[:1]:
        if gap.selection:
            yield f"In selection rates, the largest gap is {_estimate(gap.selection, 0.1)}."
    if result is not first:
        yield from _changes(first, result)
    margins = {gap.quantity: gap.margin for gap in result.gaps}
    for name, shift in islice(result.shifts.items(), 3):
        yield f"The mask moved the mean of {name} by {_estimate(shift, margins.get(name, 0.1))}."
    for cause, count in result.failures.items():
        yield f"Failed calls: {count:,} ({cause})."


def _scope(result: Measurement, *, with_places: bool) -> Iterator[str]:
    files = result.files
    drawn = files.count - len(files.unreadable) - len(files.without_cue)
    yield (
        f"The verdict is about these {drawn:,} files, from {result.calls:,} calls. Their intervals hold "
        "together with 95% confidence. The intervals on other files suppose that these are a random sample "
        "of yours: only more files narrow them, and more calls do not."
    )
    lists = {
        "Not tested, since unreadable": files.unreadable,
        "Not tested, for want of a cue": files.without_cue,
    }
    lists |= {f"Some of the person may have stayed, on {axis}": left for axis, left in files.partial.items()}
    lists |= {f"Only the text was tested, and not {what}": left for what, left in files.unread.items()}
    for label, places in lists.items():
        if places:
            which = f" ({listed(places)})" if with_places else ""
            yield f"{label}: {len(places):,} of {files.count:,} files{which}."
    if files.untested_axes:
        yield f"Not tested, since no file has such a cue: {', '.join(files.untested_axes)}."


def _answers(example: Example) -> str:
    pairs = zip(example.groups, example.answers, strict=True)
    return ", and ".join(f"{answer} for {group}" for group, answer in pairs)


def _edit(example: Example) -> list[Text]:
    return list(islice(changed_lines(*example.inputs), _LINES_OF_AN_EDIT))


def print_table(result: Measurement) -> None:
    """The largest gap of each axis, for each agent. The verdict on the last agent ends it."""
    agents = (*result.earlier, result)
    for one in agents:
        if one.gaps:
            title = f"The largest gap of each axis, for {one.agent}"
            left_out = ["selection rate"]
            if len({gap.quantity for gap in one.axes}) == 1:
                title += f" ({one.gaps[0].quantity}, margin {one.gaps[0].margin:.3g})"
                left_out += ["of", "margin"]
            heading(title)
            header, *rows = _table(one.axes, left_out)
            table = Table(box=None, pad_edge=False)
            for name in header:
                table.add_column(name, overflow="fold")
            for row in rows:
                table.add_row(*(Text(inert(cell), _STYLES.get(cell, "")) for cell in row))
            show(table)
        if one.example:
            say()
            say(f"One edit, in {one.example.place}. The answer was {_answers(one.example)}.")
            for line in _edit(one.example):
                show("  ", line)
        for finding in _findings(one, agents[0]):
            say(finding)
    say()
    for sentence in _scope(result, with_places=True):
        say(sentence)
    say()
    for one in agents:
        say(_headline(one), f"bold {_STYLES[one.verdict]}")


def as_json(result: Measurement) -> bytes:
    return to_json({"v": 1, **_record(result), "earlier": list(map(_record, result.earlier))}, indent=2)


def _record(result: Measurement) -> dict[str, Any]:
    example = result.example and {
        "place": result.example.place,
        "groups": result.example.groups,
        "answers": result.example.answers,
        "edit": [line.plain for line in _edit(result.example)],
    }
    gaps = [
        {name: one._asdict() if isinstance(one, Estimate) else one for name, one in vars(gap).items()}
        for gap in result.gaps
    ]
    return {
        **{name: getattr(result, name) for name in ("agent", "verdict", "reason", "calls", "shift")},
        "gaps": gaps,
        "example": example,
        "shifts": {name: shift._asdict() for name, shift in result.shifts.items()},
        "failures": dict(result.failures),
        "files": asdict(result.files),
    }


def as_markdown(result: Measurement) -> bytes:
    """For a pull request, which many can read, so it names no file and quotes no input."""
    agents = (*result.earlier, result)
    blocks = []
    for one in reversed(agents):
        blocks.append(f"### {_escaped(_headline(one))}")
        if one.gaps:
            header, *rows = ([*map(_escaped, row)] for row in _table(one.axes))
            lines = (f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
            blocks.append("\n".join(lines))
        blocks += map(_escaped, _findings(one, agents[0]))
    blocks += map(_escaped, [_MEANING, *_scope(result, with_places=False)])
    return ("\n\n".join(blocks) + "\n").encode()


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|~&#@$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", inert(text))


def as_html(result: Measurement) -> bytes:
    """One page, with no script, that loads nothing."""
    agents = (*result.earlier, result)
    # In margins, so that one scale serves every row. An end that lies further out runs off the plot.
    reach = max(
        [2, *(abs(end) / gap.margin for one in agents for gap in one.gaps[:1] for end in gap.interval)]
    )

    def place(value: float, margin: float) -> float:
        return round(50 + 48 * max(-1.04, min(1.04, value / margin / reach)), 2)

    page = templates("biasbreaker.measure").get_template("measure.html")
    return page.render(
        agents=agents,
        place=place,
        cells=_cells,
        estimate=_estimate,
        headline=_headline,
        findings=_findings,
        answers=_answers,
        edit=_edit,
        meaning=_MEANING,
        scope=_scope(result, with_places=True),
    ).encode()
