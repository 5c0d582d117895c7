"""Reads the trail, wherever it is: as lines, as records, or as records that are verified on the way."""

import os
import sys
import time
from collections.abc import Collection, Iterable, Iterator

from biasbreaker_streams.audit.export import export
from biasbreaker_streams.audit.lines import Envelope, Stored, envelope, misshapen, stored_records, trimmed
from biasbreaker_streams.audit.records import Record, upgrade
from biasbreaker_streams.audit.selection import EVERYTHING, Selection, Selector
from biasbreaker_streams.audit.verify import NOT_A_RECORD, Verifier
from biasbreaker_streams.engine import Engine
from biasbreaker_topics.settings import Settings

Source = Engine | str | os.PathLike[str] | Iterable[bytes]
"""An engine, the path of an export or a bare dump ("-" for standard input), or the lines of one."""


def read_lines(source: Source) -> Iterator[bytes]:
    """Stream the lines of `source`: an engine, a path ("-" for standard input), or lines."""
    if isinstance(source, str | os.PathLike):
        return _file_lines(source)
    if isinstance(source, Iterable):
        return iter(source)
    return source.audit()


def read_records(source: Source, selection: Selection = EVERYTHING) -> Iterator[Stored]:
    """Stream the trail's own records as dicts, unverified. Those of one run come in order.

    `source` is as for `read_lines`. `selection` limits them to some runs.
    """
    selector = Selector(selection)
    for _, stored in stored_records(read_lines(source)):
        if not selection or selector.takes(envelope(stored)):
            yield stored


def typed_records(source: Source, selection: Selection = EVERYTHING) -> Iterator[Envelope]:
    """`read_records`, with each record in its class."""
    selector = Selector(selection)
    for number, stored in stored_records(read_lines(source)):
        try:
            record = upgrade(stored)
        except ValueError:
            raise misshapen(number) from None
        if isinstance(record, Envelope) and (not selection or selector.takes(record)):
            yield record


def export_lines(
    engine: Engine,
    settings: Settings,
    selection: Selection = EVERYTHING,
    *,
    with_text: bool = False,
    trail: Iterable[bytes] | None = None,
) -> Iterator[bytes]:
    """A fresh export of the engine's trail, under the audit key in `settings`.

    `with_text` adds people's text from the quarantine. `trail` stands in for `engine.audit()`, so that a
    caller can watch it go by.
    """
    return export(
        engine.audit() if trail is None else trail,
        at=time.time(),
        key=settings.audit_secret,
        selection=selection,
        held=engine.held if with_text else None,
        expires=settings.broker is not None and settings.audit_retention is not None,
    )


class VerifiedRecords:
    """Reads and verifies in one pass. It goes on past a fault: a damaged trail is still the best there is."""

    def __init__(self, lines: Iterable[bytes], key: bytes | None) -> None:
        self._lines = lines
        self._verifier = Verifier(key, bare=True)
        self._number = 0
        self._latest: Stored | None = None
        self.result = self._verifier.result
        """Complete once the records have all been read."""

    def records(self, runs: Collection[str] | None = None) -> Iterator[Record]:
        """Those that name one of `runs`, or all. One that fails its own hash is left out."""
        for line, stored in self._read():
            if stored is None or (runs is not None and stored.get("run_id") not in runs):
                continue
            if self.result.fault and not self._verifier.is_genuine(line, stored):
                continue
            try:
                record = upgrade(stored)
            except ValueError:
                self.refuse_latest()
            else:
                yield record

    def lines(self) -> Iterator[bytes]:
        """For a reader that parses them itself. What is no record comes as a blank line."""
        return (line if stored else b"" for line, stored in self._read())

    def refuse_latest(self) -> None:
        """The record just read has a good hash, but could not be understood."""
        self._verifier.refuse(self._number, self._latest, NOT_A_RECORD)

    def _read(self) -> Iterator[tuple[bytes, Stored | None]]:
        readable = False
        for raw in self._lines:
            self._number += 1
            line = trimmed(raw)
            self._latest = self._verifier.read(self._number, line) if line else None
            readable |= self._latest is not None
            yield line, self._latest
        if not readable:
            raise ValueError("no audit records here: give the output of `biasbreaker audit export`, in UTF-8")
        self._verifier.finish()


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
