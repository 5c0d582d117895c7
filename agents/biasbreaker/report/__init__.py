"""Reports from the audit trail: HTML for people, JSON for programs, SARIF for code scanning."""

import os
from collections.abc import Iterable
from pathlib import Path

from biasbreaker.report.html import to_html
from biasbreaker.report.model import Report
from biasbreaker.report.tally import summarise
from biasbreaker.report.trail.persons import retries_in
from biasbreaker.report.trail.source import Source, export_lines, read_lines
from biasbreaker_streams.audit.export import Selection
from biasbreaker_topics.settings import Settings, load_settings

__all__ = ["Report", "write_html"]


def write_html(
    source: Source,
    path: str | os.PathLike[str],
    *,
    graph: str | None = None,
    since: float | None = None,
    settings: Settings | None = None,
    with_text: bool = False,
) -> Report:
    """Write the HTML report and return what it shows. `settings` holds the audit key."""
    settings, selection = settings or load_settings(), Selection(graph=graph, since=since)
    if isinstance(source, str | os.PathLike | Iterable):
        lines, retries = read_lines(source), {}
    else:
        lines = export_lines(source, settings, selection, with_text=with_text)
        retries = retries_in(source)
    report = summarise(lines, settings.audit_secret, selection, with_text=with_text, retries=retries)
    Path(path).write_bytes(to_html(report))
    return report
