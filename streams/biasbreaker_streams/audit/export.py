"""An export, version 1: the trail's lines as they are, between a header and a footer.

Records that a selection leaves out become `gap` lines, so each partition's chain still runs from end to end.
Every line that the export adds is sealed like a record, and holds a digest of all the lines before it.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256

from biasbreaker_streams import chain
from biasbreaker_streams.audit.lines import FOOTER, GAP, HEADER, MISSHAPEN, TEXT, Envelope, envelope, parse
from biasbreaker_streams.audit.records import DecisionRecord, Record, RejectRecord, ReviewRecord, upgrade
from biasbreaker_streams.audit.selection import EVERYTHING, Selection, Selector
from biasbreaker_streams.control.records import fingerprint
from biasbreaker_topics.base import Action
from biasbreaker_topics.quarantine import Held

VERSION = 1


def export(
    trail: Iterable[bytes],
    *,
    at: float,
    key: bytes | None = None,
    selection: Selection = EVERYTHING,
    held: Callable[[str], list[Held]] | None = None,
    expires: bool = False,
) -> Iterator[bytes]:
    """The lines of an export of `trail`, made at the time `at` and sealed with the audit `key`.

    `held` gives a run's texts in quarantine, for an export with text. With `expires`, the oldest records may
    be gone by design.
    """
    writer = _Writer(key)
    yield writer.frame(HEADER, at=round(at, 3), selection=selection or None, with_text=held is not None)
    selector = Selector(selection) if selection else None
    for line in trail:
        stored = parse(line) or {}
        try:
            record = envelope(stored)
            if expires and record.n and record.partition not in writer.counts:
                yield from writer.expired_before(record)
            writer.counts[record.partition] = record.n + 1
            if selector and not selector.takes(record):
                yield from writer.leave_out(line, record)
                continue
            texts = _held_by(upgrade(stored), held) if held else []
        except MISSHAPEN:
            # Nothing says whose it is, so a selection holds only the fact that it was there.
            yield from writer.close_gap()
            yield writer.frame(GAP, cause="damaged") if selector else writer.copy(line)
            continue
        yield from writer.close_gap()
        yield writer.copy(line)
        for entry in texts:
            yield writer.text(record.partition, entry)
    yield from writer.close_gap()
    yield writer.frame(FOOTER, partitions=sorted(writer.counts.items()))


@dataclass
class _Stretch:
    """Records that follow one another in a partition."""

    partition: int
    n: int
    link: str
    count: int
    last: str

    def is_followed_by(self, record: Envelope) -> bool:
        return (self.partition, self.n + self.count, self.last) == (record.partition, record.n, record.link)


class _Writer:
    def __init__(self, key: bytes | None) -> None:
        self.counts: dict[int, int] = {}
        """How many records each partition has."""
        self._key = key
        self._digest = sha256()
        self._left_out: _Stretch | None = None

    def copy(self, line: bytes) -> bytes:
        self._digest.update(line)
        return line

    def frame(self, line_type: str, /, **fields: object) -> bytes:
        opening = {"v": VERSION, "keyed": bool(self._key), "type": line_type}
        line, _ = chain.seal(opening | fields | {"above": self._digest.hexdigest()}, self._key)
        return self.copy(line)

    def text(self, partition: int, entry: Held) -> bytes:
        digest, _ = fingerprint(entry.run_id, entry.payload, entry.salt)
        return self.frame(
            TEXT,
            partition=partition,
            run_id=entry.run_id,
            event_id=entry.event_id,
            kind=entry.kind,
            payload=entry.payload,
            payload_digest=digest,
            swaps=entry.swaps,
        )

    def expired_before(self, first: Envelope) -> Iterator[bytes]:
        yield from self.close_gap()
        lost = _Stretch(first.partition, n=0, link="", count=first.n, last=first.link)
        yield self.frame(GAP, cause="expired", **vars(lost))

    def leave_out(self, line: bytes, record: Envelope) -> Iterator[bytes]:
        """A gap grows only over records that follow one another, so a break in the trail shows in it too."""
        if self._is_damaged(line, record):
            yield from self.close_gap()
            yield self.frame(GAP, cause="damaged", partition=record.partition, n=record.n, link=record.link)
        elif self._left_out and self._left_out.is_followed_by(record):
            self._left_out.count += 1
            self._left_out.last = record.hash
        else:
            yield from self.close_gap()
            self._left_out = _Stretch(record.partition, record.n, record.link, count=1, last=record.hash)

    def _is_damaged(self, line: bytes, record: Envelope) -> bool:
        if not record.keyed:
            return not chain.is_intact(line, None)
        # Without the key, nothing can be said of a keyed line.
        return bool(self._key) and not chain.is_intact(line, self._key)

    def close_gap(self) -> Iterator[bytes]:
        if self._left_out:
            yield self.frame(GAP, cause="selection", **vars(self._left_out))
            self._left_out = None


def _held_by(record: Record, held: Callable[[str], list[Held]]) -> list[Held]:
    """What the record put in quarantine, if it is still there."""
    match record:
        case RejectRecord():
            wanted = "rejected", record.digest[:16]
        case ReviewRecord() if record.payload_digest:
            wanted = "replacement", record.decision.output_id
        case DecisionRecord(decision=decision) if decision.action is Action.FREEZE and not decision.attempt:
            wanted = "frozen", record.decision.output_id
        case _:
            return []
    return [entry for entry in held(record.run_id or "") if (entry.kind, entry.event_id) == wanted]
