"""Lets any number of callers wait for reviewers' verdicts, at the cost of one poll for all of them."""

import asyncio
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from biasbreaker_streams.engine import Engine, Unanswered
from biasbreaker_topics.quarantine import Incident, Outcome

POLL_SECONDS = 0.2


@dataclass(eq=False)
class _Waiter:
    run_id: str
    event_id: str
    latest: Incident | None = None
    is_new: bool = True
    decided: Future[None] = field(default_factory=Future)


class ReviewWaiters:
    """Its thread runs only while somebody waits."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._lock = threading.Lock()
        self._waiters: set[_Waiter] = set()
        self._thread: threading.Thread | None = None

    def wait(self, run_id: str, event_id: str, timeout: float) -> Incident | None:
        """The incident, once it is neither open nor escalated. After `timeout`, its last known state."""
        with self._waiting(run_id, event_id) as waiter:
            wait([waiter.decided], min(timeout, threading.TIMEOUT_MAX))
            return waiter.latest

    async def wait_async(self, run_id: str, event_id: str, timeout: float) -> Incident | None:
        with self._waiting(run_id, event_id) as waiter:
            await asyncio.wait([asyncio.wrap_future(waiter.decided)], timeout=timeout)
            return waiter.latest

    @contextmanager
    def _waiting(self, run_id: str, event_id: str) -> Iterator[_Waiter]:
        waiter = _Waiter(run_id, event_id)
        with self._lock:
            self._waiters.add(waiter)
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._poll, name="biasbreaker-reviews", daemon=True)
                self._thread.start()
        try:
            yield waiter
        finally:
            with self._lock:
                self._waiters.discard(waiter)

    def _poll(self) -> None:
        cursor = None
        while waiters := self._still_waiting():
            with suppress(Unanswered):
                changed, cursor = self._engine.incidents_since(cursor)
                _notify(waiters, changed)
                # After the cursor has moved, so that no change falls between the two reads.
                for waiter in waiters:
                    if waiter.is_new:
                        _notify([waiter], self._engine.incidents(waiter.run_id))
                        waiter.is_new = False
            time.sleep(POLL_SECONDS)

    def _still_waiting(self) -> list[_Waiter]:
        with self._lock:
            if not self._waiters:
                self._thread = None
            return list(self._waiters)


def _notify(waiters: Iterable[_Waiter], incidents: list[Incident]) -> None:
    if not incidents:
        return
    by_output = {(incident.run_id, incident.event_id): incident for incident in incidents}
    for waiter in waiters:
        incident = by_output.get((waiter.run_id, waiter.event_id))
        if incident and not waiter.decided.done():
            waiter.latest = incident
            if incident.outcome not in (Outcome.OPEN, Outcome.ESCALATED):
                waiter.decided.set_result(None)
