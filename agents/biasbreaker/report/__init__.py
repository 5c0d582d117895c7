"""Reports from the audit trail: HTML for people, JSON for programs, SARIF for code scanning.

Lines become typed records (`source`), records become runs (`histories`), and runs become people (`outcomes`,
`joining`). `tally` counts them into a `Report` (`model`), from one table (`people`), and `summary` says
what that comes to. `html` and `sarif` draw on the `Report` alone.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from biasbreaker.report.commands import engine_flags
from biasbreaker.report.html import to_html
from biasbreaker.report.joining import retries_in
from biasbreaker.report.model import Report, ScannedFile
from biasbreaker.report.source import Source, export_lines, read_lines
from biasbreaker.report.tally import summarise
from biasbreaker_streams.audit.selection import EVERYTHING, Selection
from biasbreaker_topics.settings import Settings, load_settings

__all__ = ["Report", "summarise", "to_html", "write_html"]


def write_html(
    source: Source,
    path: str | os.PathLike[str],
    *,
    graph: str | None = None,
    since: float | None = None,
    settings: Settings | None = None,
    with_text: bool = False,
    where: Mapping[str, Any] | None = None,
    scanned: Sequence[ScannedFile] | None = None,
) -> Report:
    """Write the HTML report to `path`, and return what it shows.

    `source` is an engine, the path of an export, or its lines. `graph` limits the report to one graph, and
    `since` to the runs that began at or after that time, in seconds since the epoch. `settings` holds the
    audit key. `with_text` shows people's text from the quarantine. `where` holds the `store`, or the
    `broker` and `prefix`, for the commands that the report shows. `scanned` are the files of a scan.
    """
    report = report_on(
        source,
        settings or load_settings(),
        Selection(graph=graph, since=since),
        with_text=with_text,
        engine=None if where is None else engine_flags(where),
        scanned=scanned,
    )
    Path(path).write_bytes(to_html(report))
    return report


def report_on(
    source: Source,
    settings: Settings,
    selection: Selection = EVERYTHING,
    *,
    with_text: bool = False,
    **more: Any,
) -> Report:
    """`summarise`, for any source. An engine's trail is exported afresh, and its retries are joined."""
    if isinstance(source, str | os.PathLike | Iterable):
        lines = read_lines(source)
        if isinstance(source, str | os.PathLike) and os.path.isfile(source):
            more["export"] = os.path.abspath(source)
    else:
        lines = export_lines(source, settings, selection, with_text=with_text)
        more["retries"] = retries_in(source)
    return summarise(lines, settings.audit_secret, selection, with_text=with_text, **more)
