"""The trail's lines as they are stored, and the envelope that gives each record its place in the chains.

Verifying and exporting need no more than this. `records.py` reads what a record says.
"""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, TypeVar

import orjson
from msgspec import Meta, Struct, convert
from pydantic import BaseModel, ValidationError

from biasbreaker_topics.codec import describe

Stored = dict[str, Any]
"""A line's JSON, in the form of whichever release wrote it."""

HEADER = "export"
FOOTER = "export_end"
GAP = "gap"
TEXT = "text"
FRAME = frozenset((HEADER, FOOTER, GAP, TEXT))
"""The types of line that an export adds to the trail's own records."""

MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError)
"""What a reader raises when a record is JSON, but is not what the breaker writes."""

Count = Annotated[int, Meta(ge=0, lt=2**53)]
RunKey = tuple[int, str]
"""A partition and a run's id."""

_BOM = b"\xef\xbb\xbf"
T = TypeVar("T")


class Envelope(Struct, kw_only=True):
    """Every record is number `n` of its partition, and `link` is the hash of the one before it."""

    hash: str
    type: str
    keyed: bool
    partition: Count
    n: Count
    link: str
    at: float
    run_id: str | None = None
    graph: str | None = None


class InRun(Envelope, kw_only=True):
    """Also number `seq` in its run's chain. Rejects and erasures name a run, but are not in its chain."""

    run_id: str
    graph: str
    seq: Count
    prev: str

    @property
    def run_key(self) -> RunKey:
        return self.partition, self.run_id


class InProfile(Envelope, kw_only=True):
    """Also number `seq` in the chain of one node's profile."""

    graph: str
    profile: str
    seq: Count
    prev: str
    evicted: bool = False
    """The profile was dropped, so its chain ends here."""


def envelope(stored: Stored) -> Envelope:
    """Raises `ValueError` if the line is not a record of the trail."""
    if "seq" not in stored:
        return load(Envelope, stored)
    if "run_id" in stored:
        return load(InRun, stored)
    return load(InProfile, stored)


def load(shape: type[T], stored: Stored) -> T:
    """Check `stored` against the class `shape`, and leave out the fields that it does not name."""
    # Not pydantic, which is slower at this, and every line of a trail comes through here.
    return convert(stored, shape, dec_hook=_load_message)


def _load_message(model: type[BaseModel], stored: object) -> BaseModel:
    try:
        return model.model_validate(stored)
    except ValidationError as error:
        raise ValueError(describe(error)) from None


def trimmed(raw: bytes) -> bytes:
    return raw.removeprefix(_BOM).strip()


def numbered(lines: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each line that is not blank, with its number as an editor shows it."""
    for number, raw in enumerate(lines, 1):
        if line := trimmed(raw):
            yield number, line


def parse(line: bytes) -> Stored | None:
    """None unless the line is a JSON object with a hash and a type."""
    try:
        stored = orjson.loads(line)
    except orjson.JSONDecodeError:
        return None
    if (
        isinstance(stored, dict)
        and isinstance(stored.get("hash"), str)
        and isinstance(stored.get("type"), str)
    ):
        return stored
    return None


def stored_records(lines: Iterable[bytes]) -> Iterator[tuple[int, Stored]]:
    """The trail's own records, unverified, with their line numbers. Any other text raises `ValueError`."""
    for number, line in numbered(lines):
        stored = parse(line)
        if stored is None:
            raise ValueError(f"line {number:,} is not an audit record (JSON Lines in UTF-8)")
        if stored["type"] not in FRAME:
            yield number, stored


def misshapen(number: int) -> ValueError:
    """The error for the line with this number."""
    return ValueError(f"line {number:,} is not a record that the breaker writes")
