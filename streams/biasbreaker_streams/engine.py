"""The one interface behind which the embedded engine and Kafka look the same."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from biasbreaker_streams.detect.profile import Profile
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.quarantine import CaseLink, Held, Incident

_log = logging.getLogger("biasbreaker")


class Unanswered(Exception):
    """The breaker gave no answer: it timed out, or its store could not be written."""


class TopicUnseen(Unanswered):
    """A topic is missing, or this user has no right to it: Kafka does not say which."""


@dataclass(frozen=True)
class Request:
    """Encoded events of one run, to be applied in order. Sending a request twice is harmless."""

    run_id: str
    events: Sequence[bytes]
    event_id: str | None = None
    """The event whose decision `ask` waits for."""
    partition: int | None = None
    """Where the run lives, if another client's partitioner placed it."""
    headers: Sequence[tuple[str, bytes]] = field(default=())
    is_record: bool = False
    """It must reach the trail, as blind outputs must: it outlasts any outage, or its loss is reported."""


class Losses:
    """Records that will never reach the trail, until a caller has been told."""

    def __init__(self) -> None:
        self._count = 0
        self._reported = 0
        self._cause = ""

    def add(self, cause: str, first: Request, *more: Request) -> None:
        runs = {request.run_id for request in (first, *more)}
        _log.warning("dropped the events of %d runs unsent, from %r on: %s", len(runs), first.run_id, cause)
        if records := sum(request.is_record for request in (first, *more)):
            self._cause = cause
            self._count += records

    def report(self) -> None:
        """Raises `Unanswered`, once for each loss."""
        if new := self._count - self._reported:
            self._reported += new
            raise Unanswered(f"{new:,} messages may never reach the audit trail: {self._cause}")


class Engine(Protocol):
    """Safe to share between threads and event loops."""

    def ask(self, request: Request, timeout: float) -> Decision:
        """The committed decision for `request.event_id`. Raises `Unanswered` after `timeout` seconds."""

    async def ask_async(self, request: Request, timeout: float) -> Decision: ...

    def tell(self, request: Request) -> None:
        """Send events that get no decision, without waiting out an outage. `close` waits for them."""

    async def tell_async(self, request: Request) -> None:
        """Cancelling the caller, as a server may again and again, does not stop the delivery."""

    def is_forced_open(self, graph: str, node: str, version: str, timeout: float) -> bool:
        """Whether an operator has opened the node's circuit. Quick, for use before each blind call.

        Raises `Unanswered` if that is still unknown after `timeout` seconds, or if the call's record is at
        risk: unsent ones fill half the queue, or some were lost since the last call.
        """

    async def is_forced_open_async(self, graph: str, node: str, version: str, timeout: float) -> bool: ...

    def unready(self, timeout: float) -> str | None:
        """Why no decision could be had now, or None. It blocks for up to about `timeout` seconds."""

    def profiles(self) -> list[Profile]:
        """Every committed profile."""

    def audit(self, last: int | None = None) -> Iterator[bytes]:
        """Stream the audit records committed so far, a partition at a time, each in order.

        With `last`, at most that many of each partition's newest.
        """

    def audit_size(self) -> int:
        """About how many records `audit` will yield, for a progress bar."""

    def incidents(self, run_id: str | None = None) -> list[Incident]:
        """The latest state of each incident in quarantine, or of those of one run."""

    def incidents_since(self, cursor: int | None) -> tuple[list[Incident], int]:
        """The incidents that changed after `cursor`, and the cursor for the next call.

        Start with 0 for all of them, or with None for none. Expiry is not a change.
        """

    def held(self, run_id: str) -> list[Held]:
        """The run's payloads that are still in quarantine."""

    def quarantined(self, runs: Collection[str]) -> list[Incident | Held]:
        """The incidents and payloads of many runs, in one read."""

    def cases(self, case: str | None = None, *, runs: Collection[str] | None = None) -> list[CaseLink]:
        """The links of one case, of the given runs, or all of them, oldest first."""

    def decisions(self) -> Iterator[Decision]:
        """Follow decisions from now on, until the caller stops."""

    def close(self) -> None:
        """Raises `Unanswered`, once it is closed, if records were lost or are still unsent."""
