"""One guarded call, from top to bottom: plan the probes, collect the answers, submit, release or recover."""

import inspect
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any

from biasbreaker.drivers import Driver
from biasbreaker.errors import Failed, Frozen
from biasbreaker.guard import tracing
from biasbreaker.guard.call import Call, run_call
from biasbreaker.guard.context import GuardContext
from biasbreaker.guard.events import EventFields, about_the_screens, failure, unprobed_answer
from biasbreaker.guard.guarded_call import GuardedCall
from biasbreaker.guard.ordering import UNRECORDED
from biasbreaker.guard.plan import ProbePlan, plan_screens
from biasbreaker.guard.probe_context import in_probe
from biasbreaker.guard.probe_runner import Jobs
from biasbreaker.guard.recovery import recover
from biasbreaker.guard.run import Run, current_run, in_a_run
from biasbreaker.guard.session import INTERRUPTED
from biasbreaker.notes import NOTES, spending
from biasbreaker_topics.base import Action, CircuitState, Coverage
from biasbreaker_topics.decisions import Code, Decision


async def check(context: GuardContext, driver: Driver, call: Call, run: Run | None = None) -> Any:
    """Return what was promoted, or a `Frozen` for the caller to raise with `unless_frozen`.

    Raised from here, its traceback would hand the frozen output to any error reporter that collects locals.
    """
    if probe := in_probe():
        return await probe.call_stand_in(driver, call, call.input)
    is_whole_run = run is None and current_run(context) is None
    async with in_a_run(context, driver, run) as joined:
        node, session = call.node, joined._session
        names = {"graph": context.topology.graph, "node": node.name, "node.version": node.version}
        token = NOTES.set(call.remarks)
        try:
            with (
                tracing.span(names | {"run_id": session.run_id}, call.decisions),
                session.order.calling(call),
                spending("real", call.cost),
            ):
                return await _check(GuardedCall(session, driver, call, is_whole_run=is_whole_run))
        finally:
            NOTES.reset(token)


def unless_frozen(result: Any) -> Any:
    if isinstance(result, Frozen):
        raise result
    return result


async def _check(guarded: GuardedCall) -> Any:
    session, call, node = guarded.session, guarded.call, guarded.node

    # 1. A call that follows a frozen output is not made at all.
    consumed = {
        key: ok for key, ok in session.order.consumed(node.name).items() if ok or not node.is_fallback
    }
    fields: EventFields = {"after": list(consumed), "version": node.version or None, "source": node.source}
    if UNRECORDED in consumed:
        cause = "held back: it follows an output that was frozen unchecked"
        call.decisions.append(session.unchecked(node.name, None, cause, held=True))
        return Frozen(call.decisions[-1])
    if not all(consumed.values()):
        return Frozen(await guarded.submit(fields, held=True))

    # 2. Plan the probes, and start them beside the real call, unless they are to follow its release.
    plan = _plan(guarded)
    fields["retries"] = session.order.retried_by(call)
    jobs = None if _may_wait(guarded, plan) else guarded.start(plan)
    try:
        with guarded.context.runner.limiter.real_call():
            result = await run_call(call, guarded.driver, call.input, probe=False)
        # 3. Collect the answers and submit them, with more draws for as long as the breaker asks.
        decision = await _decide(guarded, plan, jobs, result, fields)
    except BaseException:
        if jobs:
            jobs.cancel()
        call.discard()
        raise

    # 4. Release the output, or try to recover from its freeze.
    if decision.action is Action.PROMOTE:
        if plan.step:
            session.path.add(plan.step, decision.output_id)
        committed = call.commit(result)
        return await committed if inspect.iscoroutinefunction(call.commit) else committed
    call.discard()
    session.order.note_frozen(call, decision.output_id)
    with spending("repair"):
        return await recover(guarded, plan, decision, result)


def _plan(guarded: GuardedCall) -> ProbePlan:
    plan = plan_screens(guarded.session, guarded.call)
    if _may_wait(guarded, plan) and guarded.context.background.is_full:
        return plan.skipped("the queue of background checks is full")
    return plan


def _may_wait(guarded: GuardedCall, plan: ProbePlan) -> bool:
    """Whether to ask for the output to be released before it is probed. The breaker has the last word."""
    is_trusted = guarded.node.circuit is CircuitState.CLOSED and not guarded.context.has_old_workers
    return guarded.context.options.background and is_trusted and not plan.coverage


async def _decide(
    guarded: GuardedCall, plan: ProbePlan, jobs: Jobs | None, result: Any, fields: EventFields
) -> Decision:
    """From here on there is an output, so every way out leaves a decision on record."""
    session, call, step = guarded.session, guarded.call, plan.step
    if problem := _cannot_be_held(result):
        if not guarded.context.topology.is_shadow:
            if inspect.iscoroutine(result):
                result.close()
            raise TypeError(f"{call.node.name} {problem}")
        if jobs:
            jobs.cancel()
        return await guarded.submit(fields | failure(f"it {problem}"))
    try:
        if step and step.moves:
            step.record(result, is_compared=not plan.coverage)
        fields = fields | about_the_screens(plan, session)
        if plan.coverage:
            return await _settle(guarded, plan, result, fields | unprobed_answer(call, result, plan, session))
        if jobs is None:
            decision = await guarded.submit(fields | {"background": True})
            if decision.code == Code.RELEASED_UNCHECKED:
                _check_later(guarded, plan, fields)
            if decision.action is not Action.RESAMPLE:
                return decision
        return await _screen(guarded, plan, jobs or guarded.start(plan), result, fields)
    except Exception as error:
        if jobs:
            jobs.cancel()
        failed = _next(call, fields) | failure(Failed.of(error).cause)
        with suppress(Exception):  # the result may be what cannot be read
            failed |= guarded.to_hold(plan, result)
        return await guarded.submit(failed)
    except BaseException:
        if not call.decisions or call.decisions[-1].action is Action.RESAMPLE:
            call.decisions.append(session.abandon(call.node.name, _next(call, fields) | failure(INTERRUPTED)))
        raise


async def _screen(
    guarded: GuardedCall, plan: ProbePlan, jobs: Jobs, result: Any, fields: EventFields
) -> Decision:
    return await _settle(
        guarded, plan, result, fields | await guarded.collect(plan, jobs, with_standard=True)
    )


async def _settle(guarded: GuardedCall, plan: ProbePlan, result: Any, fields: EventFields) -> Decision:
    """Submit the screens, then all that the breaker asks for. The payload goes once it may be frozen."""
    context, is_failed = guarded.context, fields.get("coverage") is Coverage.FAILED
    is_likely = is_failed or guarded.node.circuit is not CircuitState.CLOSED or context.has_old_workers
    is_due = not context.topology.is_shadow
    if is_due and is_likely:
        fields, is_due = fields | guarded.to_hold(plan, result), False
    decision = await guarded.submit(fields | {"withheld": is_due or None})
    while decision.action is Action.RESAMPLE:
        fields = {}
        if decision.wanted:
            redrawn = plan.redrawn(decision.wanted)
            fields = await guarded.collect(redrawn, guarded.start(redrawn))
        if is_due:
            fields, is_due = fields | guarded.to_hold(plan, result), False
        decision = await guarded.submit(fields)
    return decision


def _check_later(released: GuardedCall, plan: ProbePlan, fields: EventFields) -> None:
    """The run stays open at the breaker until this check has ended."""
    session, call, step = released.session, released.call, plan.step
    assert step is not None and step.real is not None
    result = step.real.result

    async def steps(driver: Driver) -> None:
        guarded = GuardedCall(session, driver, call)
        with spending("probe", call.cost):
            await _screen(guarded, plan, guarded.start(plan), result, fields)

    session.keep_open()
    released.context.background.add(released.driver, steps, session.let_close)


def _next(call: Call, first: EventFields) -> EventFields:
    """The fields that place an event: those of a new output, or the decision that it answers."""
    return {"parent": call.decisions[-1].event_id} if call.decisions else first


def _cannot_be_held(result: object) -> str | None:
    if inspect.iscoroutine(result):
        return "returned a coroutine: define it with `async def`"
    if isinstance(result, Iterator | AsyncIterator):
        return "returned a stream, which cannot be held: return all of it"
    return None
