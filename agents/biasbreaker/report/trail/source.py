"""One way to read the trail, wherever it is."""

import os
import sys
import time
from collections.abc import Iterable, Iterator

from biasbreaker_streams.audit.export import EVERYTHING, Selection, Selector, export
from biasbreaker_streams.audit.lines import FRAME, Record, records
from biasbreaker_streams.engine import Engine
from biasbreaker_topics.settings import Settings

Source = Engine | str | os.PathLike[str] | Iterable[bytes]
"""An engine, the path of an export or a bare dump ("-" for standard input), or the lines of one."""


def read_lines(source: Source) -> Iterator[bytes]:
    if isinstance(source, str | os.PathLike):
        return _file_lines(source)
    return iter(source) if isinstance(source, Iterable) else source.audit()


def read_records(source: Source, selection: Selection = EVERYTHING) -> Iterator[Record]:
    """Stream the trail's own records as dicts, unverified. Those of one run come in order."""
    selector = Selector(selection)
    for _, record in records(read_lines(source)):
        if record["type"] not in FRAME and (not selection or selector.takes(record)):
            yield record


def export_lines(
    engine: Engine,
    settings: Settings,
    selection: Selection = EVERYTHING,
    *,
    with_text: bool = False,
    trail: Iterable[bytes] | None = None,
) -> Iterator[bytes]:
    """`trail` stands in for `engine.audit()`, so that a caller can watch it go by."""
    return export(
        engine.audit() if trail is None else trail,
        at=time.time(),
        key=settings.audit_secret,
        selection=selection,
        held=engine.held if with_text else None,
        expires=settings.broker is not None and settings.audit_retention is not None,
    )


def _file_lines(path: str | os.PathLike[str]) -> Iterator[bytes]:
    piped = os.fspath(path) == "-"
    # Bytes that are not UTF-8 pass through, so that `verify` can name the line that holds them.
    with open(
        sys.stdin.fileno() if piped else path,
        encoding="utf-8-sig",
        errors="surrogateescape",
        closefd=not piped,
    ) as file:
        for line in file:
            yield line.encode(errors="surrogateescape")
