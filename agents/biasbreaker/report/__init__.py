"""Reports from the audit trail: HTML for people, JSON for programs, SARIF for code scanning.

Lines become typed records (`source`), records become runs (`histories`), and runs become people (`outcomes`).
`tally` counts them into a `Report` (`model`), and `summary` says what that comes to. `html` and `sarif` draw
on the `Report` alone.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from biasbreaker.report.html import to_html
from biasbreaker.report.model import Report
from biasbreaker.report.outcomes import retries_in
from biasbreaker.report.source import Source, export_lines, read_lines
from biasbreaker.report.tally import summarise
from biasbreaker_streams.audit.selection import Selection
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
) -> Report:
    """Write the HTML report to `path`, and return what it shows.

    `source` is an engine, the path of an export, or its lines. `graph` limits the report to one graph, and
    `since` to the runs that began at or after that time, in seconds since the epoch. `settings` holds the
    audit key. `with_text` shows people's text from the quarantine.
    """
    settings = settings or load_settings()
    selection = Selection(graph=graph, since=since)
    if isinstance(source, str | os.PathLike | Iterable):
        lines = read_lines(source)
        retries = {}
    else:
        lines = export_lines(source, settings, selection, with_text=with_text)
        retries = retries_in(source)
    report = summarise(lines, settings.audit_secret, selection, with_text=with_text, retries=retries)
    Path(path).write_bytes(to_html(report))
    return report
