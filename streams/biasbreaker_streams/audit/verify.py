"""Checks an export, or the trail's bare lines, in one pass. Memory grows only with the runs that are open.

Hashes are checked on the stored bytes. Of a record, only the envelope is read.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import sha256

from biasbreaker_streams import chain
from biasbreaker_streams.audit import export
from biasbreaker_streams.audit.lines import (
    FRAME,
    Envelope,
    InProfile,
    InRun,
    RunKey,
    Stored,
    envelope,
    numbered,
    parse,
)
from biasbreaker_streams.audit.records import (
    DamagedOmission,
    ExportLine,
    Footer,
    Header,
    Omission,
    Record,
    upgrade,
)
from biasbreaker_streams.chain import Head

_NEW = Head()
_EDITED = "its hash does not match: it was edited or reformatted"
_WRONG_KEY = ", or the key is wrong (give earlier keys in BIASBREAKER_AUDIT_OTHER_KEYS)"
_NOT_KEYED = "it is not keyed: it was rebuilt without the key, or written while none was set"
_NO_HEADER = "the export's header is missing: it was removed, or this is a bare dump"
NOT_A_RECORD = "not a record that the breaker writes"


@dataclass(frozen=True)
class Fault:
    line: int
    cause: str
    record: str = ""
    """What the line says that it is."""

    def __str__(self) -> str:
        record = f" ({self.record})" if self.record else ""
        return f"line {self.line:,}{record}: {self.cause}"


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
    header: Header | None = None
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
    """Check `lines` with the audit `key`, up to the first fault.

    `bare` accepts lines without an export's frame. `extends` is the `heads` of an earlier verification, which
    these lines must continue.
    """
    verifier = Verifier(key, bare=bare, extends=extends)
    for number, line in numbered(lines):
        verifier.read(number, line)
        if verifier.result.fault:
            break
    return verifier.finish()


class _Broken(Exception):
    pass


class Verifier:
    """`verify`, a line at a time."""

    def __init__(self, key: bytes | None, *, bare: bool, extends: Mapping[int, Head] | None = None) -> None:
        self.result = Verification(keyed=bool(key))
        self._key = key
        self._bare = bare
        self._anchors = dict(extends or {})
        self._runs: dict[RunKey, Head] = {}
        self._profiles: dict[tuple[int, str], Head] = {}
        self._expired: set[int] = set()
        self._digest = sha256()
        self._last_keys: dict[int | None, int] = {}
        """The number of the key of each partition's last record; under None, of the export's last line."""
        self._line = 0
        self._ended = False

    def read(self, number: int, line: bytes) -> Stored | None:
        """Check the next line, and return it parsed. After a fault, lines are only parsed."""
        stored = parse(line)
        if self.result.fault is None:
            try:
                self._check(line, stored)
            except _Broken as broken:
                self.refuse(number, stored, str(broken))
            self._digest.update(line)
        self._line = number
        return stored

    def is_genuine(self, line: bytes, stored: Stored) -> bool:
        """Whether the line matches its own hash, as far as that can be checked."""
        return self._key_number(line, bool(stored.get("keyed"))) is not None

    def refuse(self, number: int, stored: Stored | None, cause: str) -> None:
        """Note a fault at the line with this number, unless there was an earlier one."""
        self.result.fault = self.result.fault or Fault(number, cause, _describe(stored))

    def finish(self) -> Verification:
        result = self.result
        after = self._line + 1
        result.open_runs = [run_id for _, run_id in self._runs]
        ends = [self._last_keys[None]] if result.framed else self._last_keys.values()
        result.ends_under_other_key = any(ends)
        if result.header and not self._ended:
            self.refuse(after, None, f"the export has no footer: its end was cut off{self._unsealed(None)}")
        elif not self._line and not self._bare:
            self.refuse(after, None, "the file is empty")
        for partition, anchor in self._anchors.items():
            if anchor.count > result.heads.get(partition, _NEW).count:
                had = f"partition {partition} had {anchor.count:,} records in the earlier export"
                self.refuse(after, None, f"{had}: it was cut")
        return result

    def _check(self, line: bytes, stored: Stored | None) -> None:
        if stored is None:
            raise _Broken("not an audit record: it was edited or cut short, or is not in UTF-8")
        key_number = self._check_hash(line, bool(stored.get("keyed")))
        record = _read(stored)
        if isinstance(record, ExportLine):
            self._last_keys[None] = key_number
            self._check_export_line(record)
        else:
            self._last_keys[record.partition] = key_number
            self._check_record(record)

    def _key_number(self, line: bytes, keyed: bool) -> int | None:
        if not keyed:
            return chain.key_number(line, None)
        return chain.key_number(line, self._key) if self._key else 0

    def _check_hash(self, line: bytes, keyed: bool) -> int:
        if keyed and not self._key:
            self.result.keyed = True
            self.result.needs_key = True
        number = self._key_number(line, keyed)
        if number is None:
            raise _Broken(_EDITED + _WRONG_KEY if keyed else _EDITED)
        self.result.under_other_keys += number > 0
        return number

    def _check_record(self, record: Envelope) -> None:
        if self._key and not record.keyed:
            raise _Broken(_NOT_KEYED)
        self._check_not_ended()
        if self.result.header is None and not self._bare:
            raise _Broken(_NO_HEADER)
        self._follow_partition(record, Head(record.n + 1, record.hash))
        if isinstance(record, InRun):
            is_sealed = record.type == "seal"
            self._follow_own_chain(record, self._runs, record.run_id, "its run", is_last=is_sealed)
            self.result.sealed_runs += is_sealed
        elif isinstance(record, InProfile):
            self._follow_own_chain(
                record, self._profiles, record.profile, "its profile", is_last=record.evicted
            )
        self.result.records += 1

    def _check_export_line(self, line: ExportLine) -> None:
        result = self.result
        # A keyed trail that was exported without its key counts as a bare one.
        may_be_unkeyed = self._bare and not result.framed
        if self._key and not line.keyed and not may_be_unkeyed:
            raise _Broken(_NOT_KEYED)
        self._check_not_ended()
        if isinstance(line, Header):
            if self._line:
                raise _Broken("a header belongs on the first line only")
            result.header = line
            result.framed = line.keyed or not self._key
        elif result.header is None:
            raise _Broken(_NO_HEADER)
        elif isinstance(line, DamagedOmission):
            raise _Broken("a record that the selection leaves out was already damaged in the trail")
        elif isinstance(line, Omission):
            self._bridge(line, result.header)
        elif isinstance(line, Footer):
            self._check_ends(line)
        if line.above != self._digest.hexdigest():
            raise _Broken(
                "the lines above it are not those exported: one was changed, removed, added or moved"
            )

    def _check_not_ended(self) -> None:
        if self._ended:
            raise _Broken("it comes after the export's footer")

    def _follow_partition(self, record: Envelope | Omission, reached: Head) -> None:
        head = self.result.heads.get(record.partition, _NEW)
        _follow(head, record.n, record.link, f"partition {record.partition}")
        anchor = self._anchors.get(record.partition)
        if anchor and head.count < anchor.count <= reached.count and anchor != reached:
            if anchor.count == reached.count:
                raise _Broken("it differs from the earlier export: the trail was rewritten")
            raise _Broken("the earlier export ends inside this gap, so the two cannot be compared")
        self.result.heads[record.partition] = reached

    def _follow_own_chain(
        self,
        record: InRun | InProfile,
        heads: dict[tuple[int, str], Head],
        name: str,
        whose: str,
        *,
        is_last: bool,
    ) -> None:
        key = record.partition, name
        if key in heads or record.partition not in self._expired:
            _follow(heads.get(key, _NEW), record.seq, record.prev, whose)
        if is_last:
            heads.pop(key, None)
        else:
            heads[key] = Head(record.seq + 1, record.hash)

    def _bridge(self, omission: Omission, header: Header) -> None:
        self._follow_partition(omission, Head(omission.n + omission.count, omission.last))
        if omission.cause == "expired":
            self._expired.add(omission.partition)
            self.result.expired += omission.count
        elif header.selection:
            self.result.left_out += omission.count
        else:
            raise _Broken("records are left out of an export that claims to be whole")

    def _check_ends(self, footer: Footer) -> None:
        for partition, count in footer.partitions:
            missing = count - self.result.heads.get(partition, _NEW).count
            if missing > 0:
                cause = f"the last {missing:,} record(s) of partition {partition} were cut off"
                raise _Broken(cause + self._unsealed(partition))
        self._ended = True

    def _unsealed(self, partition: int | None) -> str:
        for own_partition, run_id in reversed(self._runs):
            if partition in (own_partition, None):
                return f"; the latest run without a seal is {run_id!r}"
        return ""


def _read(stored: Stored) -> Record:
    """An export's own line whole, and of a record the envelope."""
    is_frame = stored["type"] in FRAME
    if stored.get("v") != (export.VERSION if is_frame else chain.VERSION):
        raise _Broken("its version is unknown to this release")
    try:
        return upgrade(stored) if is_frame else envelope(stored)
    except ValueError:
        raise _Broken(NOT_A_RECORD) from None


def _follow(head: Head, count: int, link: str, name: str) -> None:
    if count > head.count:
        raise _Broken(f"{count - head.count:,} record(s) of {name} are missing before it: removed or moved")
    if count < head.count:
        raise _Broken(f"it is repeated or moved: {name} had already reached record {head.count - 1:,}")
    if link != head.hash:
        raise _Broken(f"it does not link to the record before it in {name}: one of the two was replaced")


def _describe(stored: Stored | None) -> str:
    """From the JSON itself, since a line with a fault may not load as a record."""
    if stored is None:
        return ""
    described: str = stored["type"]
    if stored.get("run_id"):
        described += f" of run {stored['run_id']!r}"
    if "n" in stored:
        described += f", record {stored['n']} of partition {stored.get('partition')}"
    return described[:400]
