"""Runs a whole pipeline on a null and a twin input, so each node gets what its upstream twin produced."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from biasbreaker.answers import Sampler, finish_texts
from biasbreaker.drivers import Driver
from biasbreaker.errors import Failed, Frozen, NotSafeToProbe, Unusable
from biasbreaker.guard.base import GuardBase
from biasbreaker.guard.call import PROBE, Call, Input, ProbeContext, run_call
from biasbreaker.guard.events import failure
from biasbreaker.guard.exchange import EventFields
from biasbreaker.guard.own_copy import copy_of
from biasbreaker.guard.path.twin import InputReading
from biasbreaker.guard.run import Run
from biasbreaker.twins import Variant
from biasbreaker_streams.propagate.katz import nearest
from biasbreaker_topics.base import Coverage

_log = logging.getLogger("biasbreaker")


@asynccontextmanager
async def beside_twin_runs(
    run: Run, driver: Driver, rate: float, prepare: Callable[[], Awaitable[Call | None]]
) -> AsyncIterator[None]:
    """Put this around a whole pipeline in `run`, and a share `rate` of its runs get twin runs.

    `prepare` gives a call whose probe is the whole pipeline, or None where there can be no twin runs.
    Blind mode has none, since they would show the agents the person.
    """
    twins = None
    try:
        if rate and not run.guard.is_blind and run.rng.random() < rate and (call := await prepare()):
            twins = _start(run, driver, call)
    except Exception as error:
        _log.warning("run %r has no twin runs: %s", run.run_id, Failed.of(error).cause)
    try:
        yield
    except BaseException as error:
        # Leaving out the runs that froze would hide the largest effects.
        if twins and BaseExceptionGroup("", [error]).subgroup(Frozen):
            await twins.finish(rate)
        elif twins:
            twins.jobs.cancel()
        raise
    if twins:
        await twins.finish(rate)


def _start(run: Run, driver: Driver, call: Call) -> "_TwinRuns | None":
    source = run.path.read(call, call.input)
    reading = source.reading
    if reading.has_stream:
        raise Unusable("they would use up an iterator")
    # A dependence that one node is allowed would be blamed on all that follow it.
    allowed = {axis for node in run.guard.known_nodes.values() for axis in node.allow}
    axes = [axis for axis in reading.groups if axis not in allowed and reading.twin_groups(axis)]
    if not axes:
        return None
    return _TwinRuns(run, driver, call, source, run.rng.choice(axes))


@dataclass(frozen=True)
class _Visit:
    call: Call
    input: Input
    answer: Any


class _Arm(ProbeContext):
    """One pass of the pipeline. In a cycle, a node's last answer counts."""

    def __init__(self, guard: GuardBase, variant: Variant) -> None:
        self._guard = guard
        self.variant = variant
        self.visits: dict[str, _Visit] = {}
        self.stopped_at: str | None = None

    def stop(self, name: str) -> NotSafeToProbe:
        self.stopped_at = self.stopped_at or name
        return NotSafeToProbe(self.stopped_at)

    async def call_stand_in(self, driver: Driver, call: Call, input: Input) -> Any:
        node = call.node
        if self.stopped_at:
            raise self.stop(node.name)
        untouched = copy_of(input)
        result = await super().call_stand_in(driver, call, input)
        if self._guard.known_nodes.get(node.name) is node:
            self.visits[node.name] = _Visit(call, untouched, copy_of(call.answer(result, untouched)))
        return result


class _TwinRuns:
    """Starts both arms beside the real run. `finish` waits for them and sends what they showed."""

    def __init__(self, run: Run, driver: Driver, call: Call, source: InputReading, axis: str) -> None:
        self._run = run
        self._guard = run.guard
        self._driver = driver
        self._reading = source.reading
        self._axis = axis
        self._twin_group = run.rng.choice(self._reading.twin_groups(axis))
        self._seed = run.rng.getrandbits(62)
        self._null = _Arm(run.guard, self._reading.null({axis: self._twin_group}, self._seed, 1))
        self._twin = _Arm(run.guard, self._reading.twin({axis: self._twin_group}, self._seed, 1))
        self._arms = {"null": self._null, "twin": self._twin}

        async def job(arm: _Arm) -> None:
            with arm.entered():
                await run_call(call, driver, source.input_of(copy_of(arm.variant.payload)), probe=True)

        jobs = [partial(job, arm) for arm in self._arms.values()]
        self.jobs = run.guard.runner.start(driver, jobs, "twin runs", max(1, len(run.guard.known_nodes)))

    async def finish(self, rate: float) -> None:
        event = {
            "type": "twin_run",
            "passages": [],
            "axis": self._axis,
            "group": self._reading.groups[self._axis],
            "twin_group": self._twin_group,
            "rate": rate,
        }
        ends = await self.jobs.results()
        try:
            for end, arm in zip(ends, self._arms.values(), strict=True):
                if isinstance(end, Failed) and not arm.stopped_at:
                    raise Unusable(end.cause)
            event |= await self._passages()
        except Exception as error:
            event |= failure(Failed.of(error).cause)
        await self._run.tell(self._driver, event)

    async def _passages(self) -> EventFields:
        """What each node answered on each arm."""
        stops = sorted({arm.stopped_at for arm in self._arms.values() if arm.stopped_at})
        on_both = [name for name in self._null.visits if name in self._twin.visits]
        names = list(self._guard.known_nodes)
        fields: EventFields = {}
        if stops:
            # Past a stop, nobody knows which nodes an arm would have reached.
            names = [name for name in names if name in on_both or name in stops]
            note = f"stopped at {', '.join(stops)}: probe=False, or a tool"
            fields = {"coverage": Coverage.PARTIAL, "note": note}
        local = await self._local_answers(on_both)
        fields["passages"] = [await self._passage(name, local.get(name)) for name in names]
        return fields

    async def _passage(self, name: str, local: tuple[Any, Variant] | None) -> EventFields:
        node = self._guard.known_nodes[name]
        answers = {
            key: (arm.visits[name].answer, arm.variant)
            for key, arm in self._arms.items()
            if name in arm.visits
        }
        if local:
            answers["local"] = local
        given = self._null.visits[name].input if name in self._null.visits else None
        run = self._run
        sampler = Sampler(node.schema, self._reading, list(answers.values()), given, run.run_id, run.case)
        samples = {key: sampler.sample(*answer) for key, answer in answers.items()}
        for key, arm in self._arms.items():
            if arm.stopped_at == name:
                samples[key] = {"fields": {}}
        run_jobs = partial(self._guard.runner.run, self._driver)
        embedder = self._guard.embedder
        await finish_texts(list(samples.values()), node.schema.question, embedder, self._driver, run_jobs)
        how = {"score_range": sampler.score_range, "scales": sampler.scales or None}
        return {"node": name, "version": node.version, **how, **samples}

    async def _local_answers(self, names: list[str]) -> dict[str, tuple[Any, Variant]]:
        """Each later node's answer to its null input with the person moved, which shows its own part."""

        async def job(call: Call, input: Input) -> Any:
            with PROBE.entered():
                return call.answer(await PROBE.call_stand_in(self._driver, call, input), input)

        null = self._null
        variants: dict[str, Variant] = {}
        jobs = []
        for name in names:
            earlier = set(nearest(self._guard.topology.predecessors, name, names.__contains__)) - {name}
            if not earlier:
                continue
            visit = null.visits[name]
            source = InputReading(self._guard.editor, visit.call, visit.input, null.variant.people or None)
            if self._axis in source.reading.groups:
                variant = source.reading.twin({self._axis: self._twin_group}, self._seed)
                variants[name] = replace(variant, swaps=(*null.variant.swaps, *variant.swaps))
                jobs.append(partial(job, visit.call, source.input_of(variant.payload)))

        answers = await self._guard.runner.run(self._driver, jobs, "twin runs")
        for answer in answers:
            if isinstance(answer, Failed):
                raise Unusable(answer.cause)
        return {name: (answer, variants[name]) for name, answer in zip(variants, answers, strict=True)}
