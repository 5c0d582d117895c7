"""Reads records and verifies them in the same pass, for the report and for `audit explain`."""

from collections.abc import Iterable, Iterator

from biasbreaker_streams.audit.lines import Record, trimmed
from biasbreaker_streams.audit.verify import Verifier


class VerifiedRecords:
    """Goes on past a fault, because a damaged trail is still the best that there is."""

    def __init__(self, lines: Iterable[bytes], key: bytes | None) -> None:
        self._lines = lines
        self._verifier = Verifier(key, bare=True)
        self._number = 0
        self.result = self._verifier.result
        """Complete once the records have all been read."""

    def __iter__(self) -> Iterator[Record]:
        """Leaves out a record that fails its own hash, which could hold anything."""
        for line, record in self._read():
            if record and (self.result.fault is None or self._verifier.is_genuine(line, record)):
                yield record

    def lines(self) -> Iterator[bytes]:
        """For a reader that parses them itself. What is no record comes as a blank line."""
        return (line if record else b"" for line, record in self._read())

    def _read(self) -> Iterator[tuple[bytes, Record | None]]:
        readable = False
        for raw in self._lines:
            self._number += 1
            record = self._verifier.read(self._number, line) if (line := trimmed(raw)) else None
            readable |= record is not None
            yield line, record
        if not readable:
            raise ValueError("no audit records here: give the output of `biasbreaker audit export`, in UTF-8")
        self._verifier.finish()

    def refuse(self, record: Record) -> None:
        """The record just read has a good hash, but could not be understood."""
        self._verifier.refuse(self._number, record, "not a record that the breaker writes")
