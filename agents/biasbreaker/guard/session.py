"""`RunSession`: the state of one run on the agent's side, and its exchange with the breaker."""

import logging
import secrets
import threading
import time
from collections import Counter
from itertools import count
from typing import Any

from biasbreaker.drivers import Driver
from biasbreaker.guard import tracing
from biasbreaker.guard.call import Call
from biasbreaker.guard.context import GuardContext
from biasbreaker.guard.ordering import CallOrder
from biasbreaker.guard.path.run_path import RunPath
from biasbreaker.twins import People
from biasbreaker_streams.control.decide import MISSING_START, ends_run
from biasbreaker_streams.engine import Request, Unanswered
from biasbreaker_topics.base import Action, Coverage, State
from biasbreaker_topics.codec import encode
from biasbreaker_topics.decisions import Decision

_log = logging.getLogger("biasbreaker")

INTERRUPTED = "the call was interrupted before its check ended"


class RunSession:
    """What a run's calls share: its person and twin, their order, and the events sent so far."""

    def __init__(
        self,
        context: GuardContext,
        run_id: str,
        resumes: str | None,
        person: People | None,
        case: str | None,
        segment: str | None,
    ) -> None:
        self.context, self.run_id, self.resumes = context, run_id, resumes
        self.case, self.segment = case, segment
        self.rng = context.new_rng()
        self.sample_draw, self.null_draw = self.rng.random(), self.rng.random()
        """One draw each for the run, so that its nodes are probed together and share their nulls."""
        self.path, self.order = RunPath(context, person, self.rng), CallOrder(context)
        self.decisions: list[Decision] = []
        self.calls: Counter[str] = Counter()
        self.is_over = False
        # Not from the seed: a run id used twice must never fetch the decisions of other outputs.
        self._token, self._numbers = secrets.token_hex(4), count(1)
        self._lock = threading.Lock()
        self._start: dict[str, Any] | None = None
        self._is_open = self._has_ended = False
        self._is_funded: bool | None = None
        self._checks_left = 0
        self._unanswered: dict[str, Action] = {}
        self._unsent: list[bytes] = []

    def is_funded(self) -> bool:
        """Whether the guard's budget pays for this run's probes. The first node decides it for all."""
        if self._is_funded is None:
            self._is_funded = self.context.budget.allows(self.rng.random())
        return self._is_funded

    async def ask(
        self, driver: Driver, call: Call, fields: dict[str, Any], *, held: bool, last: bool = False
    ) -> Decision:
        """Send an output. With no answer `on_error` decides, unless the output is `held` already."""
        context, node, event_id = self.context, call.node.name, self._event_id()
        last = last and not (self._unanswered or self._unsent or self._checks_left)
        is_folded = not (self._is_open or self._unsent or context.has_old_workers)
        event = {"type": "output", "event_id": event_id, "node": node, "last": last or None, **fields}
        wait = context.decision_timeout()
        try:
            decision = await driver.ask(context.engine, self._request(event, event_id, is_folded), wait)
        except Unanswered as error:
            if wait == context.options.timeout:
                context.outage_until = time.monotonic() + wait
            return self.unchecked(node, event_id, f"no answer from the breaker: {error}", held=held)
        except Exception as error:
            return self.unchecked(node, event_id, f"the breaker failed: {type(error).__name__}", held=held)
        except BaseException:
            call.decisions.append(self.unchecked(node, event_id, INTERRUPTED, held=True))
            raise
        context.outage_until = 0.0
        if is_folded and decision.action is Action.REJECT and decision.reason == MISSING_START:
            context.note_old_workers()
            return await self.ask(driver, call, fields, held=held)
        self._is_open |= decision.action is not Action.REJECT
        self._has_ended |= last and ends_run(decision)
        self.decisions.append(decision)
        return decision

    def unchecked(self, node: str, event_id: str | None, cause: str, *, held: bool) -> Decision:
        """Stands in for a decision that the breaker did not make. The run's end puts it on record."""
        is_shadow, event_id = self.context.topology.is_shadow, event_id or self._event_id()
        released = is_shadow or (self.context.policy.on_error == "promote" and not held)
        decision = Decision(
            run_id=self.run_id,
            event_id=event_id,
            node=node,
            action=Action.PROMOTE if released else Action.FREEZE,
            state=State.NORMAL if released else State.INTERVENTION,
            fast=0.0,
            slow=0.0,
            coverage=Coverage.FAILED,
            reason=f"unchecked: {cause}",
            shadow=is_shadow,
        )
        _log.warning("run %r, node %r: %s, %s", self.run_id, node, decision.action.value, decision.reason)
        self._unanswered[event_id] = decision.action
        self.decisions.append(decision)
        return decision

    def abandon(self, node: str, fields: dict[str, Any]) -> Decision:
        """Freeze an output whose caller has gone. Its event goes with the run's next, so nobody waits."""
        event_id = self._event_id()
        self._unsent.append(self._encode({"type": "output", "event_id": event_id, "node": node, **fields}))
        return self.unchecked(node, event_id, INTERRUPTED, held=True)

    async def tell(self, driver: Driver, fields: dict[str, Any]) -> None:
        await self._tell(driver, {"event_id": self._event_id(), **fields})

    async def end(self, driver: Driver) -> None:
        """The end is sent once the run's background checks have ended too."""
        with self._lock:
            self.is_over = True
            is_due = not (self._checks_left or self._has_ended)
            self._has_ended |= is_due
        if is_due and (self._start is not None or self.resumes or self._unanswered):
            await self._tell(driver, {"type": "end", "unanswered": self._unanswered or None})

    def keep_open(self) -> None:
        with self._lock:
            self._checks_left += 1

    async def let_close(self, driver: Driver) -> None:
        with self._lock:
            self._checks_left -= 1
        if self.is_over:
            await self.end(driver)

    async def _tell(self, driver: Driver, fields: dict[str, Any]) -> None:
        try:
            await driver.tell(self.context.engine, self._request(fields))
        except Exception as error:
            _log.warning(
                "run %r: its %s was not recorded: %s", self.run_id, fields["type"], type(error).__name__
            )

    def _event_id(self) -> str:
        return f"{self._token}-{next(self._numbers)}"

    def _request(
        self, fields: dict[str, Any], event_id: str | None = None, is_folded: bool = False
    ) -> Request:
        """The `start` goes with every event until one is answered: inside an output, or else ahead of it."""
        with self._lock:
            events, self._unsent = self._unsent, []
            if not self._is_open:
                self._start = self._start or self._opening()
                if is_folded:
                    fields = fields | {"start": self._start}
                else:
                    events.insert(0, self._encode(self._start))
        return Request(self.run_id, [*events, self._encode(fields)], event_id, headers=tracing.headers())

    def _opening(self) -> dict[str, Any]:
        own = {
            "resumes": self.resumes,
            "case": self.case,
            "segment": self.segment,
            "salt": secrets.token_hex(12),
        }
        fields = {"type": "start", "run_id": self.run_id, **self.context.topology.fields, **own}
        return {name: value for name, value in fields.items() if value is not None and value != ()}

    def _encode(self, fields: dict[str, Any]) -> bytes:
        given = {name: value for name, value in fields.items() if value is not None}
        return encode({"v": 1, "run_id": self.run_id, **given})
