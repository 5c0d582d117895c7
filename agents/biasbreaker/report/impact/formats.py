"""An impact analysis as terminal text, CSV, JSON or a page."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from math import floor

from rich.table import Table
from rich.text import Text

from biasbreaker import output
from biasbreaker.escaping import inert
from biasbreaker.report.html import templates
from biasbreaker.report.impact.rates import CategoryRate, Impact, Interval, Section
from biasbreaker.report.words import listed

DISCLAIMER = "These figures are not a bias audit, and show no compliance with any law."


def headline(impact: Impact) -> str:
    """It names the lowest ratio. One that is clearly under four fifths comes before any other."""
    compared = list(_compared(impact))
    if not compared:
        return "No two categories could be compared."
    section, row, top = min(compared, key=lambda one: (not _is_clearly_below(one[1]), one[1].impact_ratio))
    among = f", in {section_title(impact, section)}" if impact.split_by else ""
    said = (
        f"The {impact.measure} rate is {row.rate:.1%} for {_name(row)} and {top.rate:.1%} for {_name(top)} "
        f"(by {' and '.join(row.categories)}{among}): an impact ratio of {ratio_text(row)[0]}."
    )
    below = [row for _, row, _ in compared if row.below_four_fifths]
    if not below:
        return f"{said} No ratio is under four fifths."
    clearly = sum(map(_is_clearly_below, below))
    return (
        f"{said} Ratios under four fifths: {len(below):,} of {len(compared):,}, {clearly:,} of them clearly."
    )


def shortfall(impact: Impact, least: float) -> str | None:
    """Why the tables do not show that every ratio is at least `least`, if they do not."""
    ratios = [(row.impact_ratio or 0, _name(row)) for _, row, _ in _compared(impact)]
    if not ratios:
        return "No impact ratio could be worked out."
    if under := [name for ratio, name in sorted(ratios) if ratio < least]:
        return f"The impact ratio is under {least:g} for: {listed(under, 8)}."
    return None


def _compared(impact: Impact) -> Iterator[tuple[Section, CategoryRate, CategoryRate]]:
    """Each category that has a ratio, with the one that has its table's highest rate."""
    for section in impact.sections:
        for table in section.tables:
            for top in (row for row in table.rows if row.is_reference):
                yield from ((section, row, top) for row in table.rows if row.ratio_interval)


def _name(row: CategoryRate) -> str:
    return f'"{", ".join(row.categories.values())}"'


def section_title(impact: Impact, section: Section) -> str:
    return f"{impact.split_by}: {section.split or 'unknown'}" if impact.split_by else "Everyone"


def section_summary(section: Section) -> str:
    what = "selected" if section.median is None else f"scored above the median of {section.median:g}"
    return f"{section.count:,} people assessed, {section.selected:,} {what}."


def rate_text(row: CategoryRate) -> tuple[str, str]:
    low, high = row.rate_interval
    return f"{row.rate:.1%}", f"{100 * low:.1f} to {100 * high:.1f}"


def ratio_text(row: CategoryRate) -> tuple[str, str]:
    if row.impact_ratio is None:
        return "", ""
    # Rounded down just under the line, where 0.80 beside "under 4/5" would look like a mistake.
    shown = floor(100 * row.impact_ratio) / 100 if 0.79 < row.impact_ratio < 0.8 else row.impact_ratio
    return f"{shown:.2f}", _span(row.ratio_interval)


def remark(row: CategoryRate) -> str:
    remarks = ["highest rate"] if row.is_reference else []
    if row.below_four_fifths:
        remarks.append("under 4/5, clearly" if _is_clearly_below(row) else "under 4/5")
    if row.is_small:
        remarks.append("under 2% of people" if row.impact_ratio is not None else "under 2%, no ratio")
    return "; ".join(remarks)


def show(impact: Impact) -> None:
    output.say(headline(impact), "bold")
    for section in impact.sections:
        output.heading(f"{section_title(impact, section)}. {section_summary(section)}")
        for table in section.tables:
            shown = Table(box=None, pad_edge=False)
            shown.add_column(Text(inert(", ".join(table.by))), overflow="fold")
            for heading in ("people", f"{impact.measure} rate (95%)", "impact ratio (95%)"):
                shown.add_column(heading, justify="right", no_wrap=True)
            shown.add_column("")
            for row in table.rows:
                figures = (
                    f"{value} ({span})" if span else value
                    for value, span in (rate_text(row), ratio_text(row))
                )
                name = inert(", ".join(row.categories.values()))
                style = "red" if row.below_four_fifths else ""
                shown.add_row(Text(name), f"{row.count:,}", *figures, remark(row), style=style)
            shown.add_row("(unknown)", f"{table.unknown:,}", style="dim")
            output.say()
            output.show(shown)
    output.say()
    for note in (*impact.notes, DISCLAIMER):
        output.say(note)


def to_csv(impact: Impact) -> bytes:
    split_by = [impact.split_by] if impact.split_by else []
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*map(_as_cell, (*split_by, *impact.by)), "count", "selected", "rate", "impact_ratio"])
    for section in impact.sections:
        for row in (row for table in section.tables for row in table.rows):
            names = [section.split or ""] * len(split_by) + [
                row.categories.get(name, "") for name in impact.by
            ]
            ratio = None if row.impact_ratio is None else round(row.impact_ratio, 6)
            writer.writerow([*map(_as_cell, names), row.count, row.selected, round(row.rate, 6), ratio])
    return text.getvalue().encode()


def left_out_of_csv(impact: Impact) -> list[str]:
    """What a reader must know that the CSV has no column for."""
    unknown: Counter[str] = Counter()
    for table in (table for section in impact.sections for table in section.tables):
        unknown[" or ".join(table.by)] += table.unknown
    scoring = ["These are scoring rates: `selected` counts the scores above the median."]
    unknowns = [f"People of unknown {names}: {count:,}." for names, count in unknown.items() if count]
    return [*(scoring if impact.measure == "scoring" else ()), *unknowns, *impact.notes]


def to_json(impact: Impact) -> bytes:
    return output.to_json(impact, indent=1)


def to_html(impact: Impact) -> bytes:
    environment = templates("biasbreaker.report.impact")
    helpers = (headline, section_title, section_summary, rate_text, ratio_text, remark)
    environment.globals |= {helper.__name__: helper for helper in helpers}
    return environment.get_template("impact.html").render(impact=impact, disclaimer=DISCLAIMER).encode()


def _is_clearly_below(row: CategoryRate) -> bool:
    return row.ratio_interval is not None and row.ratio_interval[1] < 0.8


def _span(interval: Interval | None) -> str:
    return f"{interval[0]:.2f} to {interval[1]:.2f}" if interval else ""


def _as_cell(text: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{inert(text)}" if text.startswith(("=", "+", "-", "@")) else inert(text)
