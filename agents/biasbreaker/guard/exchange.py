"""`Exchange`: what one run sends to the breaker, from its start to its end, and what comes back."""

import logging
import os
import secrets
import threading
import uuid
from contextlib import suppress
from itertools import count
from typing import Any

from biasbreaker.drivers import SYNC, Driver, drive
from biasbreaker.guard.base import GuardBase
from biasbreaker.guard.call import Call
from biasbreaker.guard.tracing import trace_headers
from biasbreaker_streams.control.decide import ends_run
from biasbreaker_streams.engine import Request, Unanswered
from biasbreaker_topics.base import Action, Coverage, State
from biasbreaker_topics.codec import encode
from biasbreaker_topics.decisions import Code, Decision

EventFields = dict[str, Any]

INTERRUPTED = "the call was interrupted before its check ended"

_MOST_KEPT = 32
_KEEPING: set["Exchange"] = set()
"""The runs that have records of blind outputs still to send."""
_log = logging.getLogger("biasbreaker")


class Exchange:
    """The lower half of `Run`, and never an object of its own. Its methods are for the run's checks."""

    def __init__(
        self, guard: GuardBase, run_id: str | None, case: str | None, segment: str | None, resumes: str | None
    ) -> None:
        self.guard = guard
        self.run_id = run_id or uuid.uuid4().hex
        self.case = case
        self.resumes = resumes
        """The id of the escalated run that this one continues."""
        self.is_over = False
        self._segment = segment
        self._decisions: list[Decision] = []

        # Not from the seed: a run id used twice must never fetch the decisions of other outputs.
        self._event_prefix = secrets.token_hex(4)
        self._may_be_split = run_id is not None and not guard.is_blind
        """Another process may use the same id, as a second gateway does. Only the breaker can tell."""
        self._event_numbers = count(1)
        self._lock = threading.Lock()
        self._start: EventFields | None = None
        self._breaker_has_start = False
        self._breaker_has_end = False
        self._checks_left = 0
        self._streams = 0
        self._is_closed = False
        self._has_crashed = False
        self._unanswered: dict[str, Action] = {}
        self._unsent: list[bytes] = []
        self._kept: list[EventFields] = []

    @property
    def decisions(self) -> list[Decision]:
        """Every decision so far, in order, `resample` among them."""
        return list(self._decisions)

    def add_decision(self, decision: Decision) -> None:
        self._decisions.append(decision)

    async def ask(
        self, driver: Driver, call: Call, fields: EventFields, *, held: bool, last: bool = False
    ) -> Decision:
        """Send an event about `call`'s output, and return the decision. If `last`, that may end the run.

        With no answer `on_error` decides, unless the output is `held` already.
        """
        await self.flush(driver)
        guard = self.guard
        node = call.node.name
        event_id = self.new_event_id()
        last = last and not (self._unanswered or self._unsent or self._checks_left)
        event = {"type": "output", "event_id": event_id, "node": node, "last": last or None, **fields}
        if self._may_be_split:
            event["producer"] = self._event_prefix
        timeout = guard.decision_timeout()
        try:
            decision = await driver.ask(guard.engine, self._request(event, event_id), timeout)
        except Unanswered as error:
            guard.note_outage(timeout)
            return self.unchecked(node, event_id, f"no answer from the breaker: {error}", held=held)
        except Exception as error:
            return self.unchecked(node, event_id, f"the breaker failed: {type(error).__name__}", held=held)
        except BaseException:
            call.decisions.append(self.unchecked(node, event_id, INTERRUPTED, held=True))
            raise
        guard.outage_until = 0.0
        if decision.action is not Action.REJECT:
            self._breaker_has_start = True
        if last and ends_run(decision):
            self._breaker_has_end = True
        self._decisions.append(decision)
        return decision

    async def tell(self, driver: Driver, fields: EventFields) -> None:
        """Send an event that gets no decision."""
        await self._send(driver, {"event_id": self.new_event_id(), **fields})

    async def tell_start(self, driver: Driver) -> None:
        """Before the first node runs. A blind run is then on the trail even if this process dies, and a
        case can be erased while its node is at work."""
        if self._breaker_has_start or not (self.guard.is_blind or (self.case and self._start is None)):
            return
        with self._lock:
            self._start = self._start or self._start_event()
        if self.guard.is_blind:
            await self._send_record(driver, self._start)
            self._breaker_has_start = True
        else:
            with suppress(Exception):  # it goes with the first output too
                await driver.tell(self.guard.engine, Request(self.run_id, [self._encode(self._start)]))

    async def record(self, driver: Driver, output: EventFields) -> None:
        """Keep the record of a blind output, to send with the run's others."""
        with self._lock:
            self._kept.append({name: value for name, value in output.items() if value is not None})
            _KEEPING.add(self)
        if self._is_closed or len(self._kept) >= _MOST_KEPT:
            await self.flush(driver)

    async def flush(self, driver: Driver, *, last: bool = False) -> None:
        """Send the records that are kept. With `last`, that ends the run."""
        with self._lock:
            outputs = self._kept
            self._kept = []
            _KEEPING.discard(self)
        if outputs or last:
            event = {"type": "blind", "outputs": outputs, "last": last or None}
            await self._send_record(driver, event)

    def unchecked(self, node: str, event_id: str | None, cause: str, *, held: bool) -> Decision:
        """Stands in for a decision that the breaker did not make. The run's end puts it on record."""
        guard = self.guard
        event_id = event_id or self.new_event_id()
        is_released = guard.is_shadow or (guard.full_policy.on_error == "promote" and not held)
        decision = Decision(
            run_id=self.run_id,
            event_id=event_id,
            node=node,
            action=Action.PROMOTE if is_released else Action.FREEZE,
            state=State.NORMAL if is_released else State.INTERVENTION,
            fast=0.0,
            slow=0.0,
            coverage=Coverage.FAILED,
            code=Code.UNANSWERED,
            reason=f"unchecked: {cause}",
            shadow=guard.is_shadow,
        )
        _log.warning("run %r, node %r: %s, %s", self.run_id, node, decision.action.value, decision.reason)
        self._unanswered[event_id] = decision.action
        self._decisions.append(decision)
        return decision

    def abandon(self, node: str, fields: EventFields) -> Decision:
        """Freeze an output whose caller has gone. Its event goes with the run's next, so nobody waits."""
        event_id = self.new_event_id()
        self._unsent.append(self._encode({"type": "output", "event_id": event_id, "node": node, **fields}))
        return self.unchecked(node, event_id, INTERRUPTED, held=True)

    def keep_open(self) -> None:
        """A background check has begun. The run's end is not sent until it calls `let_close`."""
        with self._lock:
            self._checks_left += 1

    async def let_close(self, driver: Driver) -> None:
        with self._lock:
            self._checks_left -= 1
        if self.is_over:
            await self.end(driver)

    def stream_opened(self) -> None:
        """A stream's code runs as it is read, so even a closed run lasts until `stream_closed`."""
        with self._lock:
            self._streams += 1

    async def stream_closed(self, driver: Driver) -> None:
        with self._lock:
            self._streams -= 1
        if self._is_closed:
            await self.end(driver)

    async def end(self, driver: Driver, crashed: bool = False) -> None:
        """The breaker hears of it once the run's background checks and streams have ended too."""
        with self._lock:
            self._is_closed = True
            self._has_crashed |= crashed
            self.is_over = not self._streams
            is_last = self.is_over and not (self._checks_left or self._breaker_has_end)
            self._breaker_has_end |= is_last
        has_news = self._unanswered or self._unsent or self._has_crashed
        if is_last and self.guard.is_blind and self._breaker_has_start and not has_news:
            await self.flush(driver, last=True)
            return
        await self.flush(driver)
        if is_last and (self._start is not None or self.resumes or self._unanswered or self._has_crashed):
            news = {"unanswered": self._unanswered or None, "crashed": self._has_crashed or None}
            await self._send(driver, {"type": "end", **news})

    async def _send_record(self, driver: Driver, event: EventFields) -> None:
        """The engine keeps it through an outage, and fails a later call if it is lost."""
        request = Request(self.run_id, [self._encode(event)], headers=trace_headers(), is_record=True)
        await driver.tell(self.guard.engine, request)

    async def _send(self, driver: Driver, event: EventFields) -> None:
        try:
            await driver.tell(self.guard.engine, self._request(event))
        except Exception as error:
            cause = type(error).__name__
            _log.warning("run %r: its %s was not recorded: %s", self.run_id, event["type"], cause)

    def _request(self, event: EventFields, event_id: str | None = None) -> Request:
        """The `start` goes with every request until one is answered: inside a lone output, or else first."""
        with self._lock:
            earlier = self._unsent
            self._unsent = []
            if not self._breaker_has_start:
                self._start = self._start or self._start_event()
                if event["type"] == "output" and not earlier:
                    event = event | {"start": self._start}
                else:
                    earlier.insert(0, self._encode(self._start))
        return Request(self.run_id, [*earlier, self._encode(event)], event_id, headers=trace_headers())

    def _start_event(self) -> EventFields:
        fields = {
            "type": "start",
            "run_id": self.run_id,
            **self.guard.topology.fields,
            "resumes": self.resumes,
            "case": self.case,
            "segment": self._segment,
            "salt": secrets.token_hex(12),
        }
        return {name: value for name, value in fields.items() if value is not None and value != ()}

    def new_event_id(self) -> str:
        return f"{self._event_prefix}-{next(self._event_numbers)}"

    def _encode(self, event: EventFields) -> bytes:
        given = {name: value for name, value in event.items() if value is not None}
        return encode({"v": 1, "run_id": self.run_id, **given})


def send_kept_records(guard: GuardBase | None = None) -> None:
    """Send what the open runs of `guard`, or else of every guard, keep of their blind outputs."""
    for run in list(_KEEPING):
        if guard is None or run.guard is guard:
            drive(run.flush(SYNC))


def _leave_records_to_the_parent() -> None:
    while _KEEPING:
        _KEEPING.pop()._kept = []


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_records_to_the_parent)
