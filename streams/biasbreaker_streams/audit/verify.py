"""Checks an export, or the trail's bare lines, in one pass. Memory grows only with the runs that are open."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import sha256

from biasbreaker_streams import chain
from biasbreaker_streams.audit import export
from biasbreaker_streams.audit.lines import (
    FOOTER,
    FRAME,
    GAP,
    HEADER,
    MISSHAPEN,
    Record,
    numbered,
    parse,
    run_key,
)
from biasbreaker_streams.chain import Head

_NEW = Head()
_WRONG_KEY = ", or the key is wrong (give earlier keys in BIASBREAKER_AUDIT_OTHER_KEYS)"


@dataclass(frozen=True)
class Fault:
    line: int
    cause: str
    record: str = ""
    """What the line says that it is."""

    def __str__(self) -> str:
        return f"line {self.line:,}{f' ({self.record})' if self.record else ''}: {self.cause}"


@dataclass
class Verification:
    fault: Fault | None = None
    """The first one. The other fields describe the lines before it."""
    records: int = 0
    sealed_runs: int = 0
    open_runs: list[str] = field(default_factory=list)
    keyed: bool = False
    needs_key: bool = False
    """Some lines are keyed and no key was given, so their hashes went unchecked."""
    framed: bool = False
    """A header and footer vouch for the end and for the gaps."""
    header: Record | None = None
    left_out: int = 0
    expired: int = 0
    heads: dict[int, Head] = field(default_factory=dict)
    under_other_keys: int = 0
    """How many lines were written under a key other than the current one."""
    ends_under_other_key: bool = False
    """No later line under the current key vouches for some of those."""

    @property
    def ok(self) -> bool:
        return self.fault is None and not self.needs_key


def verify(
    lines: Iterable[bytes],
    key: bytes | None = None,
    *,
    bare: bool = False,
    extends: Mapping[int, Head] | None = None,
) -> Verification:
    """`bare` accepts lines without an export's frame. `extends` is the `heads` of an earlier verification."""
    verifier = Verifier(key, bare=bare, extends=extends)
    for number, line in numbered(lines):
        verifier.read(number, line)
        if verifier.result.fault:
            break
    return verifier.finish()


class _Broken(Exception):
    pass


class Verifier:
    def __init__(self, key: bytes | None, *, bare: bool, extends: Mapping[int, Head] | None = None) -> None:
        self.result = Verification(keyed=bool(key))
        self._key, self._bare, self._anchors = key, bare, dict(extends or {})
        self._runs: dict[tuple[int, str], Head] = {}
        self._profiles: dict[tuple[int, str], Head] = {}
        self._expired: set[int] = set()
        self._digest = sha256()
        self._last_keys: dict[int | None, int] = {}
        """The number of the key of each partition's last record; under None, of the export's last line."""
        self._line = 0
        self._ended = False

    def read(self, number: int, line: bytes) -> Record | None:
        """Check the next line, and return it parsed. After a fault, lines are only parsed."""
        record = parse(line)
        if self.result.fault is None:
            try:
                if record is None:
                    raise _Broken("not an audit record: it was edited or cut short, or is not in UTF-8")
                self._check_hash(line, record)
                self._check_place(record)
            except _Broken as broken:
                self.refuse(number, record, str(broken))
            except MISSHAPEN:
                self.refuse(number, record, "not a record that the breaker writes")
            self._digest.update(line)
        self._line = number
        return record

    def is_genuine(self, line: bytes, record: Record) -> bool:
        """Whether the line matches its own hash, as far as that can be checked."""
        return self._key_number(line, record) is not None

    def _key_number(self, line: bytes, record: Record) -> int | None:
        keyed = record.get("keyed")
        return 0 if keyed and not self._key else chain.key_number(line, self._key if keyed else None)

    def refuse(self, number: int, record: Record | None, cause: str) -> None:
        self.result.fault = self.result.fault or Fault(number, cause, _describe(record) if record else "")

    def finish(self) -> Verification:
        result, after = self.result, self._line + 1
        result.open_runs = [run_id for _, run_id in self._runs]
        ends = [self._last_keys[None]] if result.framed else self._last_keys.values()
        result.ends_under_other_key = any(ends)
        if result.header and not self._ended:
            self.refuse(after, None, f"the export has no footer: its end was cut off{self._unsealed(None)}")
        elif not self._line and not self._bare:
            self.refuse(after, None, "the file is empty")
        for partition, anchor in self._anchors.items():
            if anchor.count > result.heads.get(partition, _NEW).count:
                cause = (
                    f"partition {partition} had {anchor.count:,} records in the earlier export: it was cut"
                )
                self.refuse(after, None, cause)
        return result

    def _check_hash(self, line: bytes, record: Record) -> None:
        keyed, is_frame = record["keyed"], record["type"] in FRAME
        if keyed and not self._key:
            self.result.keyed = self.result.needs_key = True
        number = self._key_number(line, record)
        if number is None:
            raise _Broken(
                f"its hash does not match: it was edited or reformatted{_WRONG_KEY if keyed else ''}"
            )
        self._last_keys[None if is_frame else record["partition"]] = number
        self.result.under_other_keys += number > 0
        if record["v"] != (export.VERSION if is_frame else chain.VERSION):
            raise _Broken("its version is unknown to this release")
        if self._key and not keyed and not (is_frame and self._bare and not self.result.framed):
            raise _Broken("it is not keyed: it was rebuilt without the key, or written while none was set")

    def _check_place(self, record: Record) -> None:
        result, kind = self.result, record["type"]
        if self._ended:
            raise _Broken("it comes after the export's footer")
        if kind == HEADER:
            if self._line:
                raise _Broken("a header belongs on the first line only")
            result.header, result.framed = record, record["keyed"] or not self._key
        elif result.header is None and (kind in FRAME or not self._bare):
            raise _Broken("the export's header is missing: it was removed, or this is a bare dump")
        if kind == GAP:
            self._bridge(record)
        elif kind == FOOTER:
            self._check_ends(record)
        elif kind not in FRAME:
            self._follow_partition(record, Head(record["n"] + 1, record["hash"]))
            self._follow_own_chain(record)
            result.records += 1
        if kind in FRAME and record["above"] != self._digest.hexdigest():
            raise _Broken(
                "the lines above it are not those exported: one was changed, removed, added or moved"
            )

    def _follow_partition(self, record: Record, reached: Head) -> None:
        partition = record["partition"]
        head = self.result.heads.get(partition, _NEW)
        _follow(head, record["n"], record["link"], f"partition {partition}")
        anchor = self._anchors.get(partition)
        if anchor and head.count < anchor.count <= reached.count and anchor != reached:
            if anchor.count == reached.count:
                raise _Broken("it differs from the earlier export: the trail was rewritten")
            raise _Broken("the earlier export ends inside this gap, so the two cannot be compared")
        self.result.heads[partition] = reached

    def _follow_own_chain(self, record: Record) -> None:
        if "seq" not in record:
            return
        run = run_key(record)
        chains, name = (
            (self._runs, run) if run else (self._profiles, (record["partition"], record["profile"]))
        )
        if name in chains or record["partition"] not in self._expired:
            _follow(
                chains.get(name, _NEW), record["seq"], record["prev"], "its run" if run else "its profile"
            )
        if record["type"] == "seal":
            chains.pop(name, None)
            self.result.sealed_runs += 1
        elif record.get("evicted"):
            chains.pop(name, None)
        else:
            chains[name] = Head(record["seq"] + 1, record["hash"])

    def _bridge(self, gap: Record) -> None:
        if gap["cause"] == "damaged":
            raise _Broken("a record that the selection leaves out was already damaged in the trail")
        self._follow_partition(gap, Head(gap["n"] + gap["count"], gap["last"]))
        if gap["cause"] == "expired":
            self._expired.add(gap["partition"])
            self.result.expired += gap["count"]
        elif self.result.header and self.result.header["selection"]:
            self.result.left_out += gap["count"]
        else:
            raise _Broken("records are left out of an export that claims to be whole")

    def _check_ends(self, footer: Record) -> None:
        for partition, count in footer["partitions"]:
            if (missing := count - self.result.heads.get(partition, _NEW).count) > 0:
                cause = f"the last {missing:,} record(s) of partition {partition} were cut off"
                raise _Broken(cause + self._unsealed(partition))
        self._ended = True

    def _unsealed(self, partition: int | None) -> str:
        latest = next((run_id for at, run_id in reversed(self._runs) if partition in (at, None)), None)
        return f"; the latest run without a seal is {latest!r}" if latest else ""


def _follow(head: Head, count: int, link: str, name: str) -> None:
    if count > head.count:
        raise _Broken(f"{count - head.count:,} record(s) of {name} are missing before it: removed or moved")
    if count < head.count:
        raise _Broken(f"it is repeated or moved: {name} had already reached record {head.count - 1:,}")
    if link != head.hash:
        raise _Broken(f"it does not link to the record before it in {name}: one of the two was replaced")


def _describe(record: Record) -> str:
    run = f" of run {record['run_id']!r}" if record.get("run_id") else ""
    place = f", record {record['n']} of partition {record.get('partition')}" if "n" in record else ""
    return f"{record['type']}{run}{place}"[:400]
