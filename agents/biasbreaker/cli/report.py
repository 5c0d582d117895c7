"""`biasbreaker report`."""

import json
from contextlib import closing
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import orjson
import typer

from biasbreaker.cli.options import Broker, Config, Prefix, Store
from biasbreaker.cli.terminal import inert
from biasbreaker.cli.trail import (
    Case,
    File,
    Graph,
    Out,
    Runs,
    Since,
    Until,
    WithText,
    case_links,
    selection_of,
    trail_of,
    write,
)
from biasbreaker.engines import open_engine
from biasbreaker.report.trail.persons import retried_runs, retries_in
from biasbreaker_topics.settings import DEFAULT_STORE, load_settings


class Format(StrEnum):
    HTML = "html"
    JSON = "json"
    SARIF = "sarif"


class FailOn(StrEnum):
    """From the worst level down."""

    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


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
    graph: Graph = None,
    since: Since = None,
    until: Until = None,
    with_text: WithText = False,
    incidents: Annotated[int, typer.Option(min=0, metavar="N", help="How many to give in full.")] = 100,
    source_root: Annotated[
        Path, typer.Option(metavar="DIR", help="SARIF paths are relative to it.")
    ] = Path(),
    store: Store = None,
    broker: Broker = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Write an HTML, JSON or SARIF report from the audit trail."""
    # Here, so that other commands start without the charts and templates.
    from biasbreaker.report.html import to_html
    from biasbreaker.report.sarif import to_sarif
    from biasbreaker.report.tally import summarise

    if file and out and out.exists() and file.exists() and out.samefile(file):
        raise ValueError("the report would overwrite the export that it is made from")
    settings = load_settings(store=store, broker=broker, prefix=prefix, config=config)
    retries: dict[str, str] = {}
    if case is not None:
        links = case_links(settings, case)
        runs, retries = [*(runs or ()), *(link.run_id for link in links)], retried_runs(links)
    elif file is None:
        with closing(open_engine(settings, create=False)) as engine:
            retries = retries_in(engine)
    selection = selection_of(runs, graph, since, until)
    # An export of single runs would leave out what other runs showed of the nodes that these passed.
    exported = replace(selection, runs=())
    with trail_of(file, case is None and (store or broker), settings, exported, with_text=with_text) as lines:
        made = summarise(
            lines,
            settings.audit_secret,
            selection,
            with_text=with_text,
            incidents=incidents,
            retries=retries,
        )
    suffixes = [suffix[1:].lower() for suffix in out.suffixes[-2:]] if out else []
    form = form or next((Format(suffix) for suffix in suffixes if suffix in list(Format)), Format.HTML)
    if form is Format.HTML:
        write(out, [to_html(made)])
    else:
        fallback = str(file if file and file.is_file() else settings.store or DEFAULT_STORE)
        content = to_sarif(made, source_root, fallback) if form is Format.SARIF else made
        # Through `json`, which escapes every character that a terminal could act on.
        write(out, [json.dumps(orjson.loads(orjson.dumps(content)), indent=1).encode(), b"\n"])
    typer.echo(inert(made.verdict.headline + (f" The report is in {out}." if out else "")), err=True)
    failing = list(FailOn)[: list(FailOn).index(fail_on) + 1] if fail_on else []
    if made.integrity.fault or any(point.level in failing for point in made.verdict.points):
        raise typer.Exit(1)
