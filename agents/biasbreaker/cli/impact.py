"""`biasbreaker impact`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from biasbreaker import output
from biasbreaker.audit import run_outcomes
from biasbreaker.cli.options import Encoding, Where, listed, spread
from biasbreaker.cli.trail import Out, Period
from biasbreaker.report.impact import formats
from biasbreaker.report.impact.people import Demographics, OutcomeRule, assessed, joined
from biasbreaker.report.impact.rates import Impact, sections
from biasbreaker.report.impact.values import Bands
from biasbreaker.rows import normalised

_MOST_ATTRIBUTES = 6


class Format(StrEnum):
    TEXT = "text"
    CSV = "csv"
    JSON = "json"
    HTML = "html"


def _option(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning)


@spread
def impact(
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="A row for each person: CSV or JSON.")
    ],
    by: Annotated[list[str], _option("COLUMN...", "The attributes, such as sex race.")],
    # Click's options take a fixed number of values, so those after the first of --by arrive here.
    more_by: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    outcome: Annotated[str | None, _option("COLUMN", "Yes or no, a label or a score.")] = None,
    split: Annotated[
        str | None, _option("COLUMN", "Separate tables for each value, as for each job.")
    ] = None,
    selected: Annotated[
        list[str] | None, _option("VALUE", "An outcome that means selected. Repeatable.")
    ] = None,
    cutoff: Annotated[float | None, _option("SCORE", "Selected means at least this score.")] = None,
    scores: Annotated[bool, typer.Option("--scores", help="Give the share above the median score.")] = False,
    unknown: Annotated[
        list[str] | None, _option("VALUE", "One more way to write an unknown category.")
    ] = None,
    bands: Annotated[
        list[str] | None, _option("COLUMN=N,N", "Group a number, as in age=40 or age=25,40,55. Repeatable.")
    ] = None,
    fail_under: Annotated[
        float | None, _option("RATIO", "Exit 1 if an impact ratio is under this, such as 0.8.")
    ] = None,
    exclude_small: Annotated[
        bool, typer.Option("--exclude-small", help="Leave categories under 2% of people out of the ratios.")
    ] = False,
    form: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="Default: as the output's name says, or text."),
    ] = None,
    out: Out = None,
    encoding: Encoding = "utf-8",
    case: Annotated[
        str | None,
        _option("COLUMN", "Take outcomes from the audit trail, joined on this column of case ids."),
    ] = None,
    *,
    period: Period,
    where: Where,
) -> None:
    """Selection or scoring rates and impact ratios, by each attribute and their intersections."""
    attributes = tuple(listed(*by, *(more_by or ())))
    _check_columns(attributes, split, outcome if case is None else case)
    if fail_under is not None and not 0 < fail_under <= 1:
        raise ValueError("--fail-under takes a ratio above 0 and at most 1, such as 0.8")
    if out and out.exists() and out.samefile(file):
        raise ValueError("the output would overwrite the file that it is made from")
    rule = OutcomeRule(selected or (), cutoff, scores)
    notes: list[str] = []
    demographics = Demographics(
        file, attributes, split, unknown=unknown or (), bands=map(Bands, bands or ()), encoding=encoding
    )
    if case is not None:
        with where.open() as engine:
            cases = {link.run_id: link.case for link in engine.cases()}
            outcomes = run_outcomes(engine, period.selection())
            entries = joined(demographics, case, outcomes, cases, outcome, notes)
    elif outcome is None or period != Period() or where.store or where.broker:
        raise ValueError(
            "give --outcome to read outcomes from the file, or --case to read them from the trail"
        )
    else:
        entries = list(demographics.rows(outcome))
    people, are_scores = assessed(entries, rule, notes)
    notes += demographics.notes()
    if exclude_small:
        notes.append("Categories under 2% of the people assessed are left out of the impact ratios.")
    made = Impact(
        measure="scoring" if are_scores else "selection",
        by=attributes,
        split_by=split,
        excludes_small=exclude_small,
        notes=notes,
        sections=sections(people, attributes, scores=are_scores, exclude_small=exclude_small),
    )
    _hand_over(made, form, out)
    if fail_under is not None and (cause := formats.shortfall(made, fail_under)):
        output.warn(cause)
        raise typer.Exit(1)


def _check_columns(attributes: tuple[str, ...], *others: str | None) -> None:
    if not 0 < len(attributes) <= _MOST_ATTRIBUTES:
        raise ValueError(f"--by takes 1 to {_MOST_ATTRIBUTES} columns")
    names = [normalised(name) for name in (*attributes, *others) if name]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise ValueError(f"the column {twice!r} is named twice")


def _hand_over(made: Impact, form: Format | None, out: Path | None) -> None:
    suffix = out.suffix[1:].lower() if out else ""
    form = form or (Format(suffix) if suffix in list(Format) else Format.TEXT)
    if form is Format.TEXT:
        if out:
            raise ValueError("name the output .csv, .json or .html, or give one of those as --format")
        formats.show(made)
        return
    writers = {Format.CSV: formats.to_csv, Format.JSON: formats.to_json, Format.HTML: formats.to_html}
    output.write(out, [writers[form](made)])
    if form is Format.CSV:
        for note in formats.left_out_of_csv(made):
            output.warn(note)
    if out:
        output.warn(f"{formats.headline(made)} The tables are in {out}.")
