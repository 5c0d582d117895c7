"""What the commands that read the audit trail share: their flags, and where the lines come from."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import Progress

from biasbreaker import output
from biasbreaker.cli.options import Flags, Graph, Where, parse_period
from biasbreaker.report.source import export_lines, read_lines
from biasbreaker_streams.audit.selection import EVERYTHING, Selection
from biasbreaker_topics.quarantine import CaseLink

File = Annotated[
    Path | None,
    typer.Argument(
        help="An export, or - for standard input. Without it, the live trail.", show_default=False
    ),
]
Runs = Annotated[
    list[str] | None, typer.Option("--run", metavar="ID", help="Only this run. May be repeated.")
]
Case = Annotated[
    str | None,
    typer.Option(metavar="ID", help="Only the runs of this case, as the store or the broker links them."),
]
WithText = Annotated[bool, typer.Option("--with-text", help="Include people's text from the quarantine.")]
Out = Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="Default: standard output.")]

_LINES_AT_ONCE = 200


@dataclass
class Period(Flags):
    """Some of the trail's runs."""

    graph: Graph = None
    since: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="Runs that began at or after: 2026-03-01, 2026-03-01T09:00+01:00 or 7d."
        ),
    ] = None
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Runs that began before. Times are in UTC.")
    ] = None

    def selection(self, runs: Iterable[str] = ()) -> Selection:
        return Selection(tuple(runs), self.graph, *parse_period(self.since, self.until))


def case_links(where: Where, case: str | None) -> list[CaseLink]:
    """The trail holds no case id, so even with an export the links come from the store or the broker."""
    if case is None:
        return []
    with where.open() as engine:
        links = engine.cases(case)
    if not links:
        raise ValueError(f"no run is linked to the case {case!r}: there was none, or the link was erased")
    return links


@contextmanager
def trail_of(
    file: Path | None,
    where: Where,
    selection: Selection = EVERYTHING,
    *,
    with_text: bool = False,
    by_case: bool = False,
) -> Iterator[Iterable[bytes]]:
    """The file's lines, or a fresh export's. `by_case` says that the engine is needed beside a file."""
    if file is not None and (where.store or where.broker) and not by_case:
        raise ValueError("give an export, or --store or --broker, but not both")
    with output.progress(counted=False) as progress:
        if file is not None:
            size = file.stat().st_size if file.is_file() else None
            yield _watched(read_lines(file), progress, size, by_bytes=True)
            return
        with where.open() as engine:
            trail = _watched(engine.audit(), progress, None if progress.disable else engine.audit_size())
            yield export_lines(engine, where.settings(), selection, with_text=with_text, trail=trail)


def _watched(
    lines: Iterator[bytes], progress: Progress, total: int | None, *, by_bytes: bool = False
) -> Iterator[bytes]:
    task = progress.add_task("Reading the audit trail", total=total)
    while batch := list(islice(lines, _LINES_AT_ONCE)):
        yield from batch
        progress.advance(task, sum(map(len, batch)) if by_bytes else len(batch))
