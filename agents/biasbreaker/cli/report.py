"""`biasbreaker report`."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from biasbreaker import output
from biasbreaker.cli.options import Where, spread
from biasbreaker.cli.trail import Case, File, Out, Period, Runs, WithText, case_links, trail_of
from biasbreaker.report import Report, summarise, to_html
from biasbreaker.report.commands import engine_flags
from biasbreaker.report.joining import retried_runs, retries_in
from biasbreaker.report.sarif import to_sarif
from biasbreaker_topics.settings import DEFAULT_STORE


class Format(StrEnum):
    HTML = "html"
    JSON = "json"
    SARIF = "sarif"


class FailOn(StrEnum):
    """From the worst level down."""

    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


@spread
def report(
    file: File = None,
    form: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="Default: as the output's name says, or html."),
    ] = None,
    out: Out = None,
    fail_on: Annotated[
        FailOn | None,
        typer.Option(
            case_sensitive=False,
            help="Exit 1 on a breach (error), a finding or failed check too (warning), or any gap (note).",
        ),
    ] = None,
    runs: Runs = None,
    case: Case = None,
    with_text: WithText = False,
    incidents: Annotated[int, typer.Option(min=0, metavar="N", help="How many to give in full.")] = 100,
    source_root: Annotated[
        Path, typer.Option(metavar="DIR", help="SARIF paths are relative to it.")
    ] = Path(),
    *,
    period: Period,
    where: Where,
) -> None:
    """Write an HTML, JSON or SARIF report from the audit trail."""
    if file and out and out.exists() and file.exists() and out.samefile(file):
        raise ValueError("the report would overwrite the export that it is made from")
    settings = where.settings()
    links = case_links(where, case)
    retries = retried_runs(links)
    if case is None and file is None:
        with where.open() as engine:
            retries = retries_in(engine)
    selection = period.selection([*(runs or ()), *(link.run_id for link in links)])
    # An export of single runs would leave out what other runs showed of the nodes that these passed.
    exported = replace(selection, runs=())
    with trail_of(file, where, exported, with_text=with_text, by_case=case is not None) as lines:
        made = summarise(
            lines,
            settings.audit_secret,
            selection,
            with_text=with_text,
            incidents=incidents,
            retries=retries,
            export=str(file.absolute()) if file and file.is_file() else None,
            engine=None if file else engine_flags(vars(where)),
        )
    form = form or _format_of(out)
    if form is Format.HTML:
        content = to_html(made)
    elif form is Format.JSON:
        content = output.to_json(made, indent=1)
    else:
        fallback = str(file if file and file.is_file() else settings.store or DEFAULT_STORE)
        content = output.to_json(to_sarif(made, source_root, fallback), indent=1)
    output.write(out, [content])
    written = f" The report is in {out}." if out else ""
    output.warn(made.verdict.headline + written, style="")
    if made.integrity.fault or (fail_on and _reaches(made, fail_on)):
        raise typer.Exit(1)


def _format_of(out: Path | None) -> Format:
    """By the name's last two suffixes, so that `bias.sarif.json` is SARIF."""
    for suffix in out.suffixes[-2:] if out else ():
        if suffix[1:].lower() in list(Format):
            return Format(suffix[1:].lower())
    return Format.HTML


def _reaches(made: Report, level: FailOn) -> bool:
    levels = list(FailOn)
    failing = levels[: levels.index(level) + 1]
    return any(point.level in failing for point in made.verdict.points)
