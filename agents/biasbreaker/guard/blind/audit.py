"""The audited sample: two stand-ins go through the agents in the background, to show what the mask hides.

The first is the person's twin on every axis, and the second is the first's own twin. So the agents get two
people of different groups, and neither is the real one. Each travels along the chain as any twin does.
"""

import copy
from concurrent.futures import Future
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from biasbreaker.answers import finish_texts
from biasbreaker.drivers import Driver
from biasbreaker.errors import Failed, Unusable
from biasbreaker.guard import events
from biasbreaker.guard.call import Call, Input
from biasbreaker.guard.exchange import EventFields
from biasbreaker.guard.masked_copy import names_anyone
from biasbreaker.guard.own_copy import copy_of
from biasbreaker.guard.path.twin import Draw
from biasbreaker.guard.plan import plan_screens
from biasbreaker.guard.run import Run
from biasbreaker.notes import Cost, spending
from biasbreaker.twins import Identities
from biasbreaker_topics.base import Coverage
from biasbreaker_topics.decisions import Decision


class _StandIns:
    """One audited run. Its outputs are audited in turn, since each builds on those before."""

    def __init__(self, run: Run) -> None:
        self.run = Run(run.guard, run.run_id, case=run.case)
        """The first stand-in's. Nothing of it is sent."""
        self.run.sample_draw = 0.0
        self.latest = Future[None]()
        self.latest.set_result(None)


_AUDITED: WeakKeyDictionary[Run, _StandIns] = WeakKeyDictionary()


def audit_later(
    run: Run,
    driver: Driver,
    call: Call,
    input: Input,
    identities: Identities,
    masked: Any,
    restored: Any,
    decision: Decision,
) -> None:
    """If `run` is in the sample, queue the audit of a call that answered `masked` to `input`'s mask."""
    guard = run.guard
    if run.sample_draw >= float(guard.probe_rate) or not call.can_probe:
        return
    if guard.background_checks.is_full or not run.is_funded():
        return
    stand_ins = _AUDITED.get(run) or _AUDITED.setdefault(run, _StandIns(run))
    earlier = stand_ins.latest
    done = stand_ins.latest = Future[None]()
    real = _with_input(call, copy_of(input))
    real.cost = Cost()
    masked, restored = copy_of([masked, restored])
    compare = partial(_compare, run, stand_ins.run, identities)

    async def steps(driver: Driver) -> None:
        while not earlier.done():
            await driver.wait(earlier, 1.0)
        fields: EventFields | None
        try:
            with spending("probe", real.cost):
                fields = await compare(driver, real, masked, restored, decision.output_id)
        except Exception as error:
            fields = events.failure(Failed.of(error).cause)
        cost = real.cost.take()
        guard.call_budget.book(cost)
        if fields:
            node = call.node
            fields |= {"node": node.name, "version": node.version or None, "cost": cost or None}
            fields |= {"audits": decision.output_id, "rate": guard.probe_rate}
            await run.tell(driver, {"type": "output", **fields})

    async def finish(driver: Driver) -> None:
        done.set_result(None)
        await run.let_close(driver)

    run.keep_open()
    guard.background_checks.add(driver, steps, finish)


async def _compare(
    run: Run,
    first_run: Run,
    identities: Identities,
    driver: Driver,
    call: Call,
    masked: Any,
    restored: Any,
    output_id: str | None,
) -> EventFields | None:
    """The stand-ins' answers beside the `masked` one. None where the input has nobody to stand in for."""
    guard = run.guard

    async def make(jobs: list[Any]) -> None:
        for end in await guard.runner.run(driver, jobs, call.node.name):
            if isinstance(end, Failed):
                raise Unusable(end.cause)

    step = run.path.step_for(call)
    step.record(restored, is_compared=False)
    if not step.moves:
        return None
    draw = Draw("twin", tuple(step.moves.values()))
    input = step.input_for(draw).input
    if Coverage.PARTIAL in step.coverage.values() or names_anyone(input, identities):
        raise Unusable("a stand-in would have shown the agent something of the person")
    await make([partial(step.make, draw, driver)])
    run.path.add(step, output_id)
    (first,) = step.results_of([draw])

    plan = plan_screens(first_run, _with_input(call, input))
    if plan.step is None or plan.coverage:
        return None
    plan.step.record(first.result, is_compared=True)
    await make([partial(plan.step.make, draw, driver) for draw in plan.draws()])
    first_run.path.add(plan.step, output_id)

    fields, samples = events.measured(first_run, plan, with_real=True)
    assert plan.step.sampler
    sample = plan.step.sampler.sample(call.answer(masked, call.input))
    run_jobs = partial(guard.runner.run, driver)
    await finish_texts(
        [*samples[plan.step], sample], call.node.schema.question, guard.embedder, driver, run_jobs
    )
    fields["masked"] = sample
    if plan.step.sources:
        fields["inherits"] = [source.output_id for source in plan.step.sources]
        fields["reads_person"] = plan.step.reads_person
    fields["embedder"] = getattr(guard.embedder, "name", None)
    fields["favourable"] = call.node.options.get("favourable")
    return fields


def _with_input(call: Call, input: Input) -> Call:
    other = copy.copy(call)
    other.input = input
    other.remarks = []
    return other
