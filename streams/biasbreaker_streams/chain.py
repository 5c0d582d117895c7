"""The hash chain that audit records are written in, version 1.

A record is one line of JSON that starts with its own hash, taken over the bytes that follow it. It links to
the record before it in its partition (`n`, `link`), and to the one before it in its run or profile (`seq`,
`prev`). So a run can be checked alone, and the removal of a whole run shows too.
"""

import hmac
from collections.abc import Iterable, MutableMapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from biasbreaker_topics.codec import encode_briefly

VERSION = 1
_OPENING = b'{"hash":"'
_BODY_AT = len(_OPENING) + 64 + len(b'",')
_HEAD = "head"
_KEY_CHECK = "key"


@dataclass(unsafe_hash=True)
class Head:
    """The end of a chain: how many records it has, and the last one's hash. Never changed."""

    count: int = 0
    hash: str = ""
    v: int = VERSION


def digest(body: bytes, key: bytes | None) -> str:
    return hmac.digest(key, body, "sha256").hex() if key else sha256(body).hexdigest()


def seal(fields: dict[str, Any], key: bytes | None) -> tuple[bytes, str]:
    """Write `fields` as a line, and return it with its hash."""
    body = encode_briefly(fields)[1:]
    own = digest(body, key)
    return b'%b%b",%b' % (_OPENING, own.encode(), body), own


def accepted_keys(key: bytes | None) -> tuple[bytes | None, ...]:
    """`key`, then the others that the settings' `AuditKey` carries across a rotation."""
    return (key, *getattr(key, "others", ()))


def key_number(line: bytes, key: bytes | None) -> int | None:
    """Which of `accepted_keys` the line's hash was made with: 0 is the current one, and None is none."""
    for number, candidate in enumerate(accepted_keys(key)):
        opening = b'%b%b",' % (_OPENING, digest(line[_BODY_AT:], candidate).encode())
        if hmac.compare_digest(line[:_BODY_AT], opening):
            return number
    return None


def is_intact(line: bytes, key: bytes | None) -> bool:
    return key_number(line, key) is not None


def append(
    records: Iterable[dict[str, Any]],
    named: dict[str, Any],
    own: Head | None,
    ledger: Head,
    partition: int,
    at: float,
    key: bytes | None,
) -> tuple[list[bytes], Head | None, Head]:
    """Chain records to their partition's `ledger` and to their `own` chain, if any, each with the fields
    `named`. Return their lines and the new heads."""
    lines: list[bytes] = []
    envelope = {
        "v": VERSION,
        "keyed": bool(key),
        "partition": partition,
        "n": ledger.count,
        "link": ledger.hash,
    }
    if own is not None:
        envelope["seq"] = own.count
        envelope["prev"] = own.hash
    envelope["at"] = round(at * 1000) / 1000
    latest = ledger.hash
    for record in records:
        if lines:
            envelope["n"] = ledger.count + len(lines)
            envelope["link"] = latest
            if own is not None:
                envelope["seq"] = own.count + len(lines)
                envelope["prev"] = latest
        line, latest = seal({**envelope, **named, **record}, key)
        lines.append(line)
    if not lines:
        return lines, own, ledger
    return lines, own and Head(own.count + len(lines), latest), Head(ledger.count + len(lines), latest)


class Ledger:
    """A partition's table: the head of its chain, and a check of the key that the chain is under."""

    def __init__(self, table: MutableMapping[str, Head], partition: int, key: bytes | None) -> None:
        self._table = table
        self._partition = partition
        self._key = key
        self._key_check = _key_check(key)

    def check_key(self) -> None:
        known = self._table.get(_KEY_CHECK)
        if known and known not in map(_key_check, accepted_keys(self._key)):
            raise PermissionError(
                "the audit trail is keyed: set BIASBREAKER_AUDIT_KEY to the key that it has, "
                "or put that key in BIASBREAKER_AUDIT_OTHER_KEYS to move on to a new one"
            )

    def append(
        self, records: list[dict[str, Any]], named: dict[str, Any], own: Head | None, now: float
    ) -> tuple[list[bytes], Head | None]:
        """The records' lines, and the new head of their `own` chain."""
        table = self._table
        key = self._key
        head = table.get(_HEAD) or Head()
        lines, own, table[_HEAD] = append(records, named, own, head, self._partition, now, key)
        if key and table.get(_KEY_CHECK) != self._key_check:
            table[_KEY_CHECK] = self._key_check
        return lines, own


def _key_check(key: bytes | None) -> Head:
    """Tells the trail's latest key again without storing it."""
    return Head(0, digest(_KEY_CHECK.encode(), key))
