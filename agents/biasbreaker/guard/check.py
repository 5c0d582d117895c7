"""`Check`: one guarded call. `Check.perform` tells it from top to bottom: plan, call, ask, release."""

import inspect
from contextlib import suppress
from functools import partial
from typing import Any

from biasbreaker.answers import finish_texts
from biasbreaker.drivers import Driver
from biasbreaker.errors import Failed, Frozen
from biasbreaker.guard import events
from biasbreaker.guard.base import GuardBase
from biasbreaker.guard.call import Call, cannot_be_held, in_probe, read_input, run_call
from biasbreaker.guard.events import failure
from biasbreaker.guard.exchange import INTERRUPTED, EventFields
from biasbreaker.guard.order import UNRECORDED
from biasbreaker.guard.own_copy import copy_of
from biasbreaker.guard.plan import ProbePlan, plan_screens
from biasbreaker.guard.probe_runner import Jobs
from biasbreaker.guard.repairing import RepairAttempt
from biasbreaker.guard.run import Run, current_run, in_a_run
from biasbreaker.guard.tracing import call_span
from biasbreaker.notes import noting, spending
from biasbreaker.repair import Escalate, Repair
from biasbreaker_topics.base import Action, CircuitState, Coverage, Next
from biasbreaker_topics.decisions import Code, Decision
from biasbreaker_topics.quarantine import Outcome

_KEPT_AFTER_A_REJECT = ("parent", "after", "repair", "version", "source", "retries", "payload", "cost")
_AWAIT_MORE = (Code.RELEASED_UNCHECKED, Code.SCREEN_WANTED, Code.PAYLOAD_WANTED)
_NO_PLAN = ProbePlan()


async def check(guard: GuardBase, driver: Driver, call: Call, run: Run | None = None) -> Any:
    """Check `call` in `run`, or else in the current run, or else in a run of its own.

    Returns what was promoted, or a `Frozen` for the caller to raise with `unless_frozen`. Raised from here,
    its traceback would hand the frozen output to any error reporter that collects locals.
    """
    if probe := in_probe():
        return await probe.call_stand_in(driver, call, call.input)
    is_whole_run = run is None and current_run(guard) is None
    async with in_a_run(guard, driver, run) as run:
        span = call_span(guard.graph, run.run_id, call)
        with span, run.order.calling(call), noting(call.remarks), spending("real", call.cost):
            return await Check(run, driver, call, is_whole_run=is_whole_run).perform()


def unless_frozen(result: Any) -> Any:
    if isinstance(result, Frozen):
        raise result
    return result


class Check:
    """One call of one node, whose output is held until the breaker has decided.

    With `is_whole_run` the call opened its run, so its promotion can end that too.
    """

    def __init__(self, run: Run, driver: Driver, call: Call, *, is_whole_run: bool = False) -> None:
        self.guard = run.guard
        self.run = run
        self.driver = driver
        self.call = call
        self.node = call.node
        self._is_whole_run = is_whole_run
        self._screens = _NO_PLAN
        self._jobs: Jobs | None = None
        """The screens' probes, once they have been started."""
        self._about: EventFields = {"version": self.node.version or None, "source": self.node.source}
        """What the output's first event says of it, besides any samples."""
        self._owes_payload = not self.guard.is_shadow
        self._is_queue_full = self.guard.background_checks.is_full
        self._is_streaming = False

    async def perform(self) -> Any:
        """Return what was promoted, or a `Frozen`."""
        # 1. Plan. A call that follows a frozen output is not made at all.
        if held_back := await self._hold_back():
            return Frozen(held_back)
        await read_input(self.call, self.driver, self._plan)

        try:
            # 2. Call the node. Its probes run beside it, unless they are to follow its release.
            if not (self._screens.coverage or self._may_release_first()):
                self._jobs = self._start(self._screens)
            result = await self._call_for_real()
            self._refuse_stream(result)

            # 3. Ask the breaker, with more draws for as long as it wants them.
            decision = await self._ask(result)
        except BaseException:
            self._cancel_probes()
            self.call.discard()
            raise

        # 4. Release the output. If it is frozen, try a fallback, a repair or a review.
        if decision.action is Action.PROMOTE:
            return await self._release(decision, result)
        self.call.discard()
        self.run.order.note_frozen(self.call, decision.output_id)
        with spending("repair"):
            return await self._recover(decision, result)

    # 1. Plan

    async def _hold_back(self) -> Decision | None:
        """Note which outputs this call follows. If one is frozen, freeze this too and return that."""
        followed = self.run.order.followed_by(self.node.name)
        if self.node.is_fallback:
            followed = {output_id: True for output_id, is_promoted in followed.items() if is_promoted}
        self._about["after"] = list(followed)
        if UNRECORDED in followed:
            cause = "held back: it follows an output that was frozen unchecked"
            decision = self.run.unchecked(self.node.name, None, cause, held=True)
            self.call.decisions.append(decision)
            return decision
        if not all(followed.values()):
            return await self._submit(self._about, held=True)
        return None

    def _plan(self) -> None:
        self._screens = plan_screens(self.run, self.call)
        self._about["retries"] = self.run.order.retried_by(self.call)

    def _may_release_first(self) -> bool:
        """Whether to ask for the output to be released before it is probed. The breaker has the last word."""
        is_trusted = self.node.circuit is CircuitState.CLOSED
        return self.guard.background and is_trusted and not (self._screens.coverage or self._is_queue_full)

    # 2. Call

    async def _call_for_real(self) -> Any:
        self.call.may_stream = self._may_stream
        try:
            with self.guard.runner.limiter.real_call():
                return await run_call(self.call, self.driver, self.call.input, probe=False)
        except Exception as error:
            decisions = self.call.decisions
            # A stream that broke is an output all the same, unless its check has ended already.
            if self._is_streaming and (not decisions or decisions[-1].code in _AWAIT_MORE):
                await self._submit(self._failure_event(Failed.of(error).cause))
            raise
        finally:
            self.call.may_stream = None

    async def _may_stream(self) -> bool:
        """Shadow mode holds nothing. Background checks ask the breaker now, before the answer has ended."""
        self._is_streaming = self.guard.is_shadow
        screens = self._screens
        has_no_probes = screens.coverage in (Coverage.SKIPPED, Coverage.NOT_APPLICABLE)
        is_trusted = self.guard.background and self.node.circuit is CircuitState.CLOSED
        if self._may_release_first() or (is_trusted and has_no_probes):
            self._is_streaming = True
            self._about |= events.about_the_screens(self.run, screens)
            decision = await self._submit(self._about | {"background": True})
            return self.guard.is_shadow or decision.action is Action.PROMOTE
        return self.guard.is_shadow

    def _start(self, plan: ProbePlan) -> Jobs:
        """Start the plan's draws."""
        step = plan.step
        assert step is not None
        jobs = [partial(step.make, draw, self.driver) for draw in plan.draws()]
        self.run.probe_calls[self.node.name] += len(jobs)
        for probe in plan.probes:
            for earlier, draws in (probe.path or {}).items():
                jobs += [partial(earlier.make, draw, self.driver) for draw in draws]
        return self.guard.runner.start(self.driver, jobs, self.node.name, 1 + len(step.path()))

    def _cancel_probes(self) -> None:
        if self._jobs:
            self._jobs.cancel()

    def _refuse_stream(self, result: Any) -> None:
        """Shadow mode changes nothing that a call returns, so there the check fails instead."""
        if not self.guard.is_shadow and (problem := cannot_be_held(result)):
            if inspect.iscoroutine(result):
                result.close()
            raise TypeError(f"{self.node.name} {problem}")

    # 3. Ask

    async def _ask(self, result: Any) -> Decision:
        """From here on there is an output, so every way out leaves a decision on record."""
        decisions = self.call.decisions
        try:
            if decisions:  # A stream has asked already.
                self._keep(result)
                decision = decisions[-1]
            else:
                decision = await self._submit(await self._first_event(result))
            if decision.code is Code.RELEASED_UNCHECKED:
                if self._screens.coverage:  # It has no probes, so only its answer is still to go on record.
                    await self._send_late_screens(result)
                else:
                    self._finish_in_background()
            while decision.action is Action.RESAMPLE:
                decision = await self._submit(await self._next_event(decision, result))
            return decision
        except Exception as error:
            self._cancel_probes()
            event = self._failure_event(Failed.of(error).cause)
            with suppress(Exception):  # the result may be what cannot be read
                event |= self._for_quarantine(result)
            return await self._submit(event)
        except BaseException:
            if not decisions or decisions[-1].action is Action.RESAMPLE:
                decisions.append(self.run.abandon(self.node.name, self._failure_event(INTERRUPTED)))
            raise

    async def _first_event(self, result: Any) -> EventFields:
        if problem := cannot_be_held(result):
            self._cancel_probes()
            return self._about | failure(f"it {problem}")
        self._keep(result)
        self._about |= events.about_the_screens(self.run, self._screens)
        if self._jobs is None and not self._screens.coverage:
            return self._about | {"background": True}
        return await self._screens_event(result)

    def _keep(self, result: Any) -> None:
        if (step := self._screens.step) and step.moves:
            step.record(result, is_compared=not self._screens.coverage)

    async def _screens_event(self, result: Any) -> EventFields:
        if self._screens.coverage:
            samples = events.unprobed_answer(self.run, self._screens, self.call, result)
        else:
            self._jobs = self._jobs or self._start(self._screens)
            samples = await self._collect(self._screens, self._jobs, with_real=True)
        return self._with_payload_if_at_risk(self._about | samples, result)

    async def _next_event(self, decision: Decision, result: Any) -> EventFields:
        """What a `resample` asks for: the screens that were put off, fresh draws, or only the payload."""
        if decision.code is Code.SCREEN_WANTED:
            return await self._screens_event(result)
        event: EventFields = {}
        if decision.wanted:
            plan = self._screens.redrawn(decision.wanted)
            event = await self._collect(plan, self._start(plan))
            if plan.drop_asides_that_hid():
                return await self._next_event(decision, result)
        return self._with_payload(event, result)

    def _failure_event(self, cause: str) -> EventFields:
        if self.call.decisions:
            return {"parent": self.call.decisions[-1].event_id} | failure(cause)
        return self._about | failure(cause)

    def _with_payload_if_at_risk(self, event: EventFields, result: Any) -> EventFields:
        """Most outputs are promoted at once, so a payload stays here until a freeze is in sight."""
        if event.get("coverage") is Coverage.FAILED or self.node.circuit is not CircuitState.CLOSED:
            return self._with_payload(event, result)
        return event | {"withheld": self._owes_payload or None}

    def _with_payload(self, event: EventFields, result: Any) -> EventFields:
        if self._owes_payload:
            event = event | self._for_quarantine(result)
            self._owes_payload = False
        return event

    def _for_quarantine(self, result: Any) -> EventFields:
        return events.for_quarantine(self._screens, self.call, result, keep_input=self.guard.keep_input)

    async def _collect(self, plan: ProbePlan, jobs: Jobs, *, with_real: bool = False) -> EventFields:
        """Wait for the plan's draws, and return their samples. `with_real` adds the person's own answer."""
        embedder = self.guard.embedder
        run_jobs = partial(self.guard.runner.run, self.driver)
        try:
            failed = next((end for end in await jobs.results() if isinstance(end, Failed)), None)
            fields, samples_by_step = events.measured(self.run, plan, with_real=with_real)
            for step, samples in samples_by_step.items():
                await finish_texts(samples, step.call.node.schema.question, embedder, self.driver, run_jobs)
        except Exception as error:
            jobs.cancel()
            return failure(Failed.of(error).cause)
        fields["embedder"] = getattr(embedder, "name", None)
        if failed:
            fields |= failure(failed.cause)
        return fields

    async def _submit(self, event: EventFields, *, held: bool = False) -> Decision:
        """Send the output's next event. An output that is `held` already stays so if there is no answer."""
        call = self.call
        previous = call.decisions[-1] if call.decisions else None
        cost = call.cost.take()
        self.guard.call_budget.book(cost)
        about = {"parent": previous and previous.event_id, "cost": cost or None}
        event = events.with_remarks(event, call.remarks) | about

        decision = await self.run.ask(self.driver, call, event, held=held, last=self._is_whole_run)
        if decision.action is Action.REJECT:
            decision = await self._submit_as_failed(event, decision, held=held)

        self.node.learn_from(decision)
        if decision.output_id is None and previous and decision.action is not Action.PROMOTE:
            decision = decision.model_copy(update={"output_id": previous.output_id})
        call.decisions.append(decision)
        if self.guard.announcer:
            is_late = decision.released and decision.action is Action.FREEZE
            self.guard.announcer.decision(decision, self.node.version, is_late)
        return decision

    async def _submit_as_failed(self, rejected: EventFields, rejection: Decision, *, held: bool) -> Decision:
        """Put an output whose event was rejected on record as unchecked."""
        event = {name: rejected.get(name) for name in _KEPT_AFTER_A_REJECT}
        if rejection.code is Code.BAD_PAYLOAD:
            del event["payload"]
        decision = await self.run.ask(self.driver, self.call, event | failure(rejection.reason), held=held)
        if decision.action is not Action.REJECT:
            return decision
        # The run itself is at fault, as when its id is used twice. That is no outage for `on_error`.
        return self.run.unchecked(
            self.node.name, decision.event_id, f"rejected: {decision.reason}", held=True
        )

    def _finish_in_background(self) -> None:
        """Probe an output that has been released. The run stays open at the breaker until that has ended."""
        step = self._screens.step
        assert step is not None and step.real is not None
        result = step.real.result

        async def steps(driver: Driver) -> None:
            later = Check(self.run, driver, self.call)
            later._screens = self._screens
            later._about = self._about
            with spending("probe", self.call.cost):
                await later._send_late_screens(result)

        self.run.keep_open()
        self.guard.background_checks.add(self.driver, steps, self.run.let_close)

    async def _send_late_screens(self, result: Any) -> None:
        decision = await self._submit(await self._screens_event(result))
        while decision.action is Action.RESAMPLE:
            decision = await self._submit(await self._next_event(decision, result))

    # 4. Release

    async def _release(self, decision: Decision, result: Any) -> Any:
        if step := self._screens.step:
            self.run.path.add(step, decision.output_id)
        committed = self.call.commit(result)
        return await committed if committed is not result and inspect.iscoroutine(committed) else committed

    async def _recover(self, decision: Decision, frozen: Any) -> Any:
        """Return the output that was released in the end, or a `Frozen`."""
        fallback = self.node.options.get("fallback")
        if fallback and decision.next and decision.circuit is not CircuitState.CLOSED:
            # If the fallback raises, the output stays frozen for review.
            answer = await self.driver.call(partial(self.call.apply, fallback, self.call.input))
            if inspect.isawaitable(answer):
                answer = await answer
            decision = await self._submit({"repair": {"strategy": "fallback", "fallback": True}}, held=True)
            return answer if decision.action is Action.PROMOTE else Frozen(decision)

        while decision.next is Next.REPAIR and self.guard.repair is not None:
            decision, repaired = await self._repair(decision, self.guard.repair)
            if decision.action is Action.PROMOTE:
                return repaired

        if decision.next is Next.REVIEW and self.guard.review_timeout:
            return await self._wait_for_review(decision, frozen)
        return Frozen(decision)

    async def _repair(self, freeze: Decision, repair: Repair) -> tuple[Decision, Any]:
        """Repair the output once and have that measured. Returns the decision, and the repaired output."""
        attempt = RepairAttempt(self.guard, self.driver, self._screens, freeze, repair)
        step = await attempt.make()
        if isinstance(step, Failed):
            about = {"strategy": attempt.strategy, "give_up": issubclass(step.kind, Escalate)}
            return await self._submit({"repair": about} | failure(step.cause), held=True), None

        assert step.real is not None
        result = copy_of(step.real.result)
        plan = attempt.plan(freeze.wanted, step)
        event = await self._collect(plan, self._start(plan), with_real=True)
        event["repair"] = {"strategy": attempt.strategy, "accepted": self.guard.accept is not None}
        event["payload"] = events.as_payload(self.call.payload(result))
        decision = await self._submit(event, held=True)
        while decision.action is Action.RESAMPLE or decision.next is Next.MEASURE:
            plan = attempt.plan(decision.wanted, step)
            decision = await self._submit(await self._collect(plan, self._start(plan)), held=True)
        if decision.action is Action.PROMOTE:
            self.run.path.add(step, decision.output_id)
        return decision, result

    async def _wait_for_review(self, freeze: Decision, frozen: Any) -> Any:
        incident = await self.guard.wait_for_review(self.driver, self.run.run_id, freeze.output_id)
        if incident is None or incident.outcome is Outcome.ESCALATED:
            return Frozen(freeze)
        self.call.decisions.append(incident.decision)
        self.run.add_decision(incident.decision)
        if incident.outcome is Outcome.APPROVED:
            return frozen
        if incident.outcome is Outcome.REPLACED:
            return self.call.restore(frozen, await self.guard.released_payload(self.driver, incident))
        return Frozen(incident.decision)
