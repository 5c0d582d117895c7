"""`Blinding`: one blind call, from the masking of its input to its record on the trail."""

import inspect
import logging
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from biasbreaker.drivers import SYNC, Driver
from biasbreaker.errors import Failed, Frozen
from biasbreaker.guard import events
from biasbreaker.guard.base import GuardBase
from biasbreaker.guard.blind import attachments
from biasbreaker.guard.blind.audit import audit_later
from biasbreaker.guard.blind.pieces import PieceRestorer
from biasbreaker.guard.call import Call, Input
from biasbreaker.guard.check import Check
from biasbreaker.guard.exchange import EventFields
from biasbreaker.guard.masked_copy import MaskedCopy, names_anyone
from biasbreaker.guard.run import Run, current_run
from biasbreaker.guard.subject import SubjectOf
from biasbreaker.guard.tracing import call_span
from biasbreaker.twins import Identities, Masked, Restorer, Unrestorable
from biasbreaker.twins.masks.placeholders import WITHHELD
from biasbreaker_streams.control.blind import REASONS
from biasbreaker_streams.engine import Unanswered
from biasbreaker_topics import limits
from biasbreaker_topics.base import Action, CircuitState, Coverage, Next, State
from biasbreaker_topics.decisions import Decision

_log = logging.getLogger("biasbreaker")


class _AsItIs(Restorer):
    """For a call whose input was not masked."""

    def __init__(self) -> None:
        pass

    def feed(self, piece: str) -> str:
        return piece

    def close(self) -> str:
        return ""


class Blinding(Check):
    """Masks `call.input` as `input`. Then `admit`, call the model, and `finish`, `fail` or `abandon`.

    It belongs to `run`, or else to the current run, or else is a run of its own. `identities` says who
    was masked before, in place of the run's own memory of that.
    """

    def __init__(
        self, guard: GuardBase, call: Call, run: Run | None = None, identities: Identities | None = None
    ) -> None:
        if not call.can_blind:
            raise TypeError(f"{type(call).__name__} does not support blind mode: see docs/adapters.md")
        given = run or current_run(guard)
        if given and (given.is_over or given.guard is not guard):
            raise ValueError(f"the run {given.run_id!r} is closed, or belongs to another guard")
        super().__init__(given or Run(guard), SYNC, call)
        self.identities = identities or self.run.identities
        self.input = call.input
        self.is_replaced = False
        """`finish` returned something other than the model's answer, restored."""
        self.has_span = False
        self._owns_run = given is None
        self._is_forced_open = False
        self._failure: str | None = None
        self._unmasked: list[str] = []
        self._gaps: Sequence[str] | None = None
        self._real = call.input
        self._masked: Masked | None = None
        self._copy: MaskedCopy | None = None
        self._under_way: ExitStack | None = None
        call.blinding = self
        if self.node.can_probe:
            try:
                self._mask(self.identities)
            except Exception as error:
                self._failure = f"masking the input: {Failed.of(error).cause}"

    @classmethod
    async def of(
        cls,
        guard: GuardBase,
        driver: Driver,
        call: Call,
        run: Run | None = None,
        identities: Identities | None = None,
    ) -> "Blinding":
        """As the constructor, but attached files and large inputs are read off the caller's event loop."""
        if driver.loop and (call.is_large or attachments.has_file(call.input)):
            blinding: Blinding = await driver.call(cls, guard, call, run, identities)
            await driver.call(blinding.find_gaps)
            return blinding
        return cls(guard, call, run, identities)

    @property
    def coverage(self) -> Coverage:
        if self._failure:
            return Coverage.FAILED
        if self._masked is None:
            return Coverage.SKIPPED
        return Coverage.PARTIAL if self.find_gaps() else Coverage.BLIND

    @property
    def note(self) -> str | None:
        """Why the coverage is not `blind`. It holds nobody's text."""
        if self.coverage is Coverage.SKIPPED:
            return "probe=False"
        return (self._failure or "; ".join(self.find_gaps()))[: limits.NOTE_LENGTH] or None

    @property
    def is_held(self) -> bool:
        """Nothing may go out before `finish` has returned."""
        return self._is_forced_open or self._holds_partial

    def find_gaps(self) -> list[str]:
        """Why the mask is partial. Its first call reads the input again, so make that while a model works."""
        if self._gaps is None:
            try:
                self._gaps = self._masked.gaps if self._masked else ()
            except Exception as error:
                self._gaps = ()
                self.note_unmasked(f"the mask could not be checked: {Failed.of(error).cause}")
        return list(dict.fromkeys([*self._unmasked, *self._gaps]))

    def note_unmasked(self, reason: str) -> None:
        """The model may learn who the person is outside of `input`. Say so before it answers."""
        self._unmasked.append(reason)

    async def admit(self, driver: Driver, *, tell_start: bool = True) -> None:
        """Call this before the model. It raises `Frozen` if the model must not be called.

        Without `tell_start`, await `run.tell_start` yourself, before any of the answer goes out.
        """
        self.driver = driver
        self._under_way = ExitStack()
        self._under_way.enter_context(self.run.order.calling(self.call))
        self.run.keep_open()
        try:
            if refusal := await self._hold_back() or await self._refusal():
                raise Frozen(refusal)
            if tell_start:
                await self.run.tell_start(driver)
        except BaseException:
            await self.abandon(driver)
            raise

    def restore(self, value: Any, *, lenient: bool = False) -> Any:
        """`value` with real values. Raises `Unrestorable`, unless it is `lenient` and withholds those."""
        return self._copy.restore(value, lenient=lenient) if self._copy else value

    def restorer(self, as_json: bool | None = None) -> Restorer:
        """For one stream of text. `as_json` says whether it is JSON, which is otherwise told by its start."""
        return self._masked.restorer(as_json) if self._masked else _AsItIs()

    def piece_restorer(self, *, messages: bool = False) -> PieceRestorer:
        """For one stream of chunks of any shape. With `messages`, a piece of plain text is never cut."""
        return PieceRestorer(self.restore, self._masked, messages=messages)

    def restore_error(self, error: Exception) -> None:
        """The node raised `error`. The caller gets it, and the node's writes, as if there were no mask."""
        if self._masked is None or self._copy is None or isinstance(error, Frozen):
            return
        with suppress(Exception):  # the error is anything that the user likes
            error.args = self._masked.restore(error.args, WITHHELD)
            vars(error).update(self._masked.restore(vars(error), WITHHELD))
        if self.call.writes_through and not self.is_held:
            for write in self._copy.writes(lenient=True):
                write()

    async def finish(self, driver: Driver, result: Any, *, is_restored: bool = False) -> Any:
        """Record the model's answer, and return it restored, or raise `Frozen`. Only a held one waits."""
        released = await self.settle(driver, result, is_restored=is_restored)
        del result  # a traceback's locals must not lead to a frozen output
        if isinstance(released, Frozen):
            raise released
        return released

    async def fail(self, driver: Driver, error: Unrestorable) -> Frozen:
        """A stream that has begun cannot be restored. Returns the error to end it with."""
        self.driver = driver
        self._failure = str(error)
        try:
            return Frozen(await self._submit(self._record() | {"hold": True}, held=True))
        finally:
            await self._end()

    async def abandon(self, driver: Driver, sent: bool = False) -> None:
        """The call ended early. If some of its answer was `sent`, that goes on record."""
        self.driver = driver
        if sent and self._under_way:
            await self._record_released(self._record())
        await self._end()

    async def settle(self, driver: Driver, result: Any, *, is_restored: bool = False) -> Any:
        """As `finish`, but a `Frozen` is returned."""
        self.driver = driver
        try:
            if self._under_way is None:
                raise RuntimeError("a blind call is admitted first, and finished once")
            copy = None if is_restored and not self.call.writes_through else self._copy
            try:
                restored, writes = self._restored(copy, result, is_restored, lenient=False)
            except Unrestorable as error:
                self._failure = str(error)
                self.is_replaced = True
                restored, writes = self._restored(copy, result, is_restored, lenient=True)
            record = self._record()
            if restored is not None and not is_restored:
                record |= events.unprobed_answer(self.run, self._screens, self.call, result)
            if self.is_held or self.is_replaced:
                record |= events.for_quarantine(self._screens, self.call, restored, keep_input=False)
                if "exhibits" in record:
                    record["exhibits"]["removed"] = record.get("removed") or {}
                record |= {"hold": self._holds_partial or None}
                decision = await self._submit(record, held=self.is_held)
                if decision.action is not Action.PROMOTE:
                    self.call.discard()
                    released = await self._recover(decision, restored)
                    self.is_replaced |= released is not restored
                    return released
            else:
                decision = await self._record_released(record)
            for write in writes:
                write()
            if copy and writes and not is_restored:
                restored = copy.restore(result, lenient=True, written=True)
            if self.coverage is Coverage.BLIND and not is_restored:
                audit_later(
                    self.run, driver, self.call, self._real, self.identities, result, restored, decision
                )
            return restored
        finally:
            await self._end()

    def _mask(self, identities: Identities) -> None:
        self._real, reasons = attachments.as_text(self.call.input)
        mask = partial(
            self.guard.editor.mask, person=self.run.person, allow=self.node.allow, identities=identities
        )
        subject = SubjectOf(self.call, self._real)
        masked = subject.read(mask)
        input: Input = subject.input_of(masked.payload)
        if self.node.options.get("subject") is not None and names_anyone(input, identities):
            masked = mask(self._real)
            input = masked.payload
        self._masked = masked
        self._copy = MaskedCopy(self.call.input, input, masked)
        self.input = self._copy.value
        self._unmasked = [*reasons, *self.call.remarks]

        removed = masked.removed
        self._about |= {"removed": removed or None, "allow": self.node.allow or None}
        if fresh := sorted(removed.keys() - self.node.masked_axes):
            self.node.masked_axes.update(fresh)
            advice = "give it allow= for any that it needs"
            _log.warning("blind mode hides from %r: %s; %s", self.node.name, ", ".join(fresh), advice)

    @property
    def _holds_partial(self) -> bool:
        return self.guard.on_partial == "freeze" and bool(self.find_gaps())

    async def _refusal(self) -> Decision | None:
        guard = self.guard
        node = self.node
        freezes = guard.full_policy.on_error == "freeze"
        if self._failure and freezes:
            return await self._submit(self._record(), held=True)
        timeout = guard.decision_timeout()
        where = (guard.graph, node.name, node.version, timeout)
        try:
            if self.driver.loop:
                self._is_forced_open = await guard.engine.is_forced_open_async(*where)
            else:
                self._is_forced_open = guard.engine.is_forced_open(*where)
        except Unanswered as error:
            guard.note_outage(timeout)
            cause = f"no answer from the breaker: {error}"
            if freezes or self.is_held:
                self.call.decisions.append(self.run.unchecked(node.name, None, cause, held=True))
                return self.call.decisions[-1]
            self._failure = cause
        return None

    def _restored(
        self, copy: MaskedCopy | None, result: Any, is_restored: bool, *, lenient: bool
    ) -> tuple[Any, list[Any]]:
        if copy is None:
            return result, []
        writes = copy.writes(lenient=lenient) if self.call.writes_through else []
        return result if is_restored else copy.restore(result, lenient=lenient), writes

    def _record(self) -> EventFields:
        fields: EventFields = {"coverage": self.coverage, "note": self.note}
        if self._masked and not self._failure:
            if self._unmasked:
                fields["coverage_by_axis"] = dict.fromkeys(self._masked.axes, Coverage.PARTIAL)
            else:
                fields["coverage_by_axis"] = self._masked.coverage_by_axis
        return self._about | fields | {"favourable": self.node.options.get("favourable")}

    async def _record_released(self, record: EventFields) -> Decision:
        """The caller need not wait for the breaker, which has nothing to decide."""
        cost = self.call.cost.take() or {"real_calls": 1}
        self.guard.call_budget.book(cost)
        code, reason = REASONS[self.coverage]
        event_id = self.run.new_event_id()
        decision = Decision(
            run_id=self.run.run_id,
            event_id=event_id,
            output_id=event_id,
            node=self.node.name,
            action=Action.PROMOTE,
            state=State.NORMAL,
            fast=0.0,
            slow=0.0,
            coverage=self.coverage,
            coverage_by_axis=record.get("coverage_by_axis", {}),
            code=code,
            reason=f"{reason} ({self.note})" if self.note else reason,
        )
        self.call.decisions.append(decision)
        self.run.add_decision(decision)
        await self.run.record(
            self.driver, record | {"event_id": event_id, "node": self.node.name, "cost": cost}
        )
        return decision

    async def _recover(self, decision: Decision, frozen: Any) -> Any:
        """A fallback is an agent like any other, so it gets the masked input."""
        fallback = self.node.options.get("fallback")
        if fallback and decision.next and decision.circuit is CircuitState.FORCED_OPEN:
            answer = await self.driver.call(partial(self.call.apply, fallback, self.input))
            if inspect.isawaitable(answer):
                answer = await answer
            with suppress(Unrestorable):  # the output then stays frozen for review
                answer = self.restore(answer)
                decision = await self._submit(
                    {"repair": {"strategy": "fallback", "fallback": True}}, held=True
                )
                if decision.action is Action.PROMOTE:
                    return answer
        if decision.next is Next.REVIEW and self.guard.review_timeout:
            return await self._wait_for_review(decision, frozen)
        return Frozen(decision)

    async def _end(self) -> None:
        under_way = self._under_way
        if under_way is None:
            return
        self._under_way = None
        self.call.blinding = None
        under_way.close()
        if not self.has_span:
            with call_span(self.guard.graph, self.run.run_id, self.call):
                pass
        await self.run.let_close(self.driver)
        if self._owns_run:
            await self.run.end(self.driver, crashed=not self.call.decisions)
