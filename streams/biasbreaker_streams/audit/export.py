"""An export, version 1: the trail's lines as they are, between a header and a footer.

Records that a selection leaves out become `gap` lines, so each partition's chain still runs from end to end.
Every line that the export adds is sealed like a record, and holds a digest of all the lines before it.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256

from biasbreaker_streams import chain
from biasbreaker_streams.audit.lines import FOOTER, GAP, HEADER, MISSHAPEN, TEXT, Record, parse, run_key
from biasbreaker_streams.control.records import fingerprint
from biasbreaker_topics.quarantine import Held

VERSION = 1


@dataclass(frozen=True)
class Selection:
    """Whole runs, by id, graph and the time of their start. Times are seconds since the epoch."""

    runs: tuple[str, ...] = ()
    graph: str | None = None
    since: float | None = None
    until: float | None = None

    def __bool__(self) -> bool:
        return self != EVERYTHING


EVERYTHING = Selection()


class Selector:
    """Applies a selection to records in the trail's order."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._open: dict[tuple[int, str], bool] = {}
        self._past: set[str] = set()

    def takes(self, record: Record) -> bool:
        chosen = self._selection
        # A reject may not know its graph, and must not vanish from every graph's export for that.
        if chosen.graph is not None and record.get("graph") not in (chosen.graph, None):
            return False
        if chosen.runs and record.get("run_id") not in chosen.runs:
            return False
        early = chosen.since is not None and record["at"] < chosen.since
        late = chosen.until is not None and record["at"] >= chosen.until
        if "profile" in record and "run_id" not in record:
            # A finding that was raised before the period may still stand in it.
            if late:
                self._past.add(record["profile"])
            return record["profile"] not in self._past
        if (key := run_key(record)) is None:
            return not (early or late)
        taken = self._open.setdefault(key, not (early or late))
        if record["type"] == "seal":
            del self._open[key]
        return taken


def export(
    trail: Iterable[bytes],
    *,
    at: float,
    key: bytes | None = None,
    selection: Selection = EVERYTHING,
    held: Callable[[str], list[Held]] | None = None,
    expires: bool = False,
) -> Iterator[bytes]:
    """`held` joins the quarantine's text. With `expires`, the oldest records may be gone by design."""
    writer = _Writer(key)
    yield writer.frame(HEADER, at=round(at, 3), selection=selection or None, with_text=held is not None)
    selector = Selector(selection) if selection else None
    for line in trail:
        record = parse(line) or {}
        try:
            partition, count = _count(record["partition"]), _count(record["n"]) + 1
            taken = selector is None or selector.takes(record)
            if expires and count > 1 and partition not in writer.heads:
                yield from writer.close_gap()
                lost = {
                    "partition": partition,
                    "n": 0,
                    "link": "",
                    "count": count - 1,
                    "last": record["link"],
                }
                yield writer.frame(GAP, cause="expired", **lost)
            writer.heads[partition] = count
            if not taken:
                yield from writer.leave_out(line, record)
                continue
            texts = list(_texts(record, held)) if held else []
        except MISSHAPEN:
            # Nothing says whose it is, so a selection holds only the fact that it was there.
            yield from writer.close_gap()
            yield writer.frame(GAP, cause="damaged") if selector else writer.copy(line)
            continue
        yield from writer.close_gap()
        yield writer.copy(line)
        yield from (writer.frame(TEXT, **text) for text in texts)
    yield from writer.close_gap()
    yield writer.frame(FOOTER, partitions=sorted(writer.heads.items()))


def _count(value: object) -> int:
    if not (isinstance(value, int) and 0 <= value < 2**53):
        raise ValueError("not a count")
    return value


class _Writer:
    def __init__(self, key: bytes | None) -> None:
        self.heads: dict[int, int] = {}
        self._key = key
        self._digest = sha256()
        self._gap: Record | None = None

    def copy(self, line: bytes) -> bytes:
        self._digest.update(line)
        return line

    def frame(self, line_type: str, /, **fields: object) -> bytes:
        envelope = {"v": VERSION, "keyed": bool(self._key), "type": line_type}
        return self.copy(chain.seal(envelope | fields | {"above": self._digest.hexdigest()}, self._key)[0])

    def leave_out(self, line: bytes, record: Record) -> Iterator[bytes]:
        """A gap grows only over records that follow one another, so a break in the trail shows in it too."""
        place = {name: record[name] for name in ("partition", "n", "link")}
        checkable = self._key or not record["keyed"]
        if checkable and not chain.is_intact(line, self._key if record["keyed"] else None):
            yield from self.close_gap()
            yield self.frame(GAP, cause="damaged", **place)
        elif (gap := self._gap) and (gap["partition"], gap["n"] + gap["count"], gap["last"]) == (
            *place.values(),
        ):
            gap["count"], gap["last"] = gap["count"] + 1, record["hash"]
        else:
            yield from self.close_gap()
            self._gap = {**place, "count": 1, "last": record["hash"]}

    def close_gap(self) -> Iterator[bytes]:
        gap, self._gap = self._gap, None
        if gap:
            yield self.frame(GAP, cause="selection", **gap)


def _texts(record: Record, held: Callable[[str], list[Held]]) -> Iterator[Record]:
    """What the record put in quarantine, if it is still there."""
    decision = record.get("decision", {})
    if record["type"] == "reject":
        wanted = "rejected", record["digest"][:16]
    elif record["type"] == "review" and record["payload_digest"]:
        wanted = "replacement", decision["output_id"]
    elif record["type"] == "decision" and decision["action"] == "freeze" and not decision["attempt"]:
        wanted = "frozen", decision["output_id"]
    else:
        return
    for entry in held(record["run_id"] or ""):
        if (entry.kind, entry.event_id) == wanted:
            yield {
                "partition": record["partition"],
                "run_id": entry.run_id,
                "event_id": entry.event_id,
                "kind": entry.kind,
                "payload": entry.payload,
                "payload_digest": fingerprint(entry.run_id, entry.payload, entry.salt)[0],
                "swaps": entry.swaps,
            }
