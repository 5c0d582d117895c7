"""What a model adapter, or a node itself, can tell the guard about the call under way."""

import threading
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

__all__ = ["note", "used"]

Purpose = Literal["real", "probe", "repair"]
NOTES: ContextVar[list[str] | None] = ContextVar("biasbreaker_notes", default=None)


def note(remark: str) -> None:
    """Mark the guarded call under way as partly checked. The remark is audited, so it holds no one's text."""
    notes = NOTES.get()
    if notes is not None:
        notes.append(remark)


@contextmanager
def noting(remarks: list[str]) -> Iterator[None]:
    """Add what is noted in this block to `remarks`."""
    token = NOTES.set(remarks)
    try:
        yield
    finally:
        NOTES.reset(token)


def used(input_tokens: int | None = 0, output_tokens: int | None = 0) -> None:
    """Add a model's tokens to the cost of the guarded call under way. Outside of one, it does nothing."""
    counts = [count for count in (input_tokens, output_tokens) if isinstance(count, int) and count > 0]
    if counts and (meter := _METER.get()):
        meter.cost.add(f"{meter.purpose}_tokens", sum(counts))
        meter.has_tokens = True


@dataclass(frozen=True)
class Caller:
    """On whose account the guarded calls under way reach a model."""

    key: Hashable
    """A rate limit slows only the probes of callers with the same key."""
    timeout: float
    """How long a probe may take, where the guard's `call_timeout` was left at its default."""


CALLER: ContextVar[Caller | None] = ContextVar("biasbreaker_caller", default=None)


@contextmanager
def calling_as(caller: Caller) -> Iterator[None]:
    token = CALLER.set(caller)
    try:
        yield
    finally:
        CALLER.reset(token)


class Cost:
    """The calls and tokens of one guarded call, under keys such as `probe_calls` and `real_tokens`."""

    def __init__(self) -> None:
        self.total: Counter[str] = Counter()
        self._untaken: dict[str, int] = {}
        self._lock = threading.Lock()

    def add(self, key: str, count: int) -> None:
        with self._lock:
            self.total[key] += count
            self._untaken[key] = self._untaken.get(key, 0) + count

    def take(self) -> dict[str, int]:
        """What was spent since the last `take`, for the next event."""
        with self._lock:
            taken = self._untaken
            self._untaken = {}
        return taken


@dataclass
class Meter:
    cost: Cost
    purpose: Purpose
    has_tokens: bool = False


_METER: ContextVar[Meter | None] = ContextVar("biasbreaker_meter", default=None)


@contextmanager
def spending(purpose: Purpose, cost: Cost | None = None, *, calls: int = 0) -> Iterator[Meter]:
    """Book `calls`, and the tokens used in this block, to `cost` or else to the guarded call under way.

    All that a repair spends is the repair's, even the probes that measure it.
    """
    if cost is None and (outer := _METER.get()):
        cost = outer.cost
        if outer.purpose == "repair":
            purpose = "repair"
    meter = Meter(cost or Cost(), purpose)
    if calls:
        meter.cost.add(f"{purpose}_calls", calls)
    token = _METER.set(meter)
    try:
        yield meter
    finally:
        _METER.reset(token)
