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
from biasbreaker.guard.call import Call, Input, run_call
from biasbreaker.guard.context import GuardContext
from biasbreaker.guard.events import failure
from biasbreaker.guard.inputs import InputReading
from biasbreaker.guard.own_copy import copy_of
from biasbreaker.guard.path.twin import Move
from biasbreaker.guard.probe_context import PROBE, ProbeContext
from biasbreaker.guard.run import Run
from biasbreaker.guard.session import RunSession
from biasbreaker.twins import Variant
from biasbreaker_streams.propagate.katz import nearest
from biasbreaker_topics.base import Coverage

_log = logging.getLogger("biasbreaker")


@asynccontextmanager
async def beside_twin_runs(
    run: Run, driver: Driver, rate: float, prepare: Callable[[], Awaitable[Call | None]]
) -> AsyncIterator[None]:
    """Put this around a whole pipeline, and a share `rate` of its runs get twin runs.

    `prepare` gives a call whose probe is the whole pipeline, or None where there can be no twin runs.
    """
    session, twins = run._session, None
    try:
        if rate and session.rng.random() < rate and (call := await prepare()):
            source = session.path.read(call, call.input)
            if source.reading.has_stream:
                raise Unusable("they would use up an iterator")
            # A dependence that one node is allowed would be blamed on all that follow it.
            allowed = {axis for node in session.context.nodes.values() for axis in node.allow}
            axes = [a for a in source.reading.groups if a not in allowed and source.reading.twin_groups(a)]
            twins = _TwinRuns(session, driver, call, source, axes) if axes else None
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


@dataclass(frozen=True)
class _Visit:
    call: Call
    input: Input
    answer: Any


class _Arm(ProbeContext):
    """One pass of the pipeline. In a cycle, a node's last answer counts."""

    def __init__(self, context: GuardContext, variant: Variant) -> None:
        self._context, self.variant = context, variant
        self.visits: dict[str, _Visit] = {}
        self.stopped_at: str | None = None

    def stop(self, name: str) -> NotSafeToProbe:
        self.stopped_at = self.stopped_at or name
        return NotSafeToProbe(self.stopped_at)

    async def call_stand_in(self, driver: Driver, call: Call, input: Input) -> Any:
        node, untouched = call.node, copy_of(input)
        if self.stopped_at:
            raise self.stop(node.name)
        result = await super().call_stand_in(driver, call, input)
        if self._context.nodes.get(node.name) is node:
            self.visits[node.name] = _Visit(call, untouched, copy_of(call.answer(result, untouched)))
        return result


class _TwinRuns:
    """Starts both arms beside the real run. `finish` waits for them and sends what they showed."""

    def __init__(
        self, session: RunSession, driver: Driver, call: Call, source: InputReading, axes: list[str]
    ) -> None:
        self._session, self._context, self._driver = session, session.context, driver
        self._reading, axis = source.reading, session.rng.choice(axes)
        self._move = Move(
            axis, self._reading.groups[axis], session.rng.choice(self._reading.twin_groups(axis))
        )
        self._seed = session.rng.getrandbits(62)
        edits = (self._reading.null, self._reading.twin)
        self._arms = [
            _Arm(self._context, edit({axis: self._move.twin_group}, self._seed, 1)) for edit in edits
        ]

        async def job(arm: _Arm) -> None:
            with arm.entered():
                await run_call(call, driver, source.input_of(copy_of(arm.variant.payload)), probe=True)

        jobs, calls_each = [partial(job, arm) for arm in self._arms], max(1, len(self._context.nodes))
        self.jobs = self._context.runner.start(driver, jobs, "twin runs", calls_each)

    async def finish(self, rate: float) -> None:
        ends = zip(await self.jobs.results(), self._arms, strict=True)
        failed = next((end for end, arm in ends if isinstance(end, Failed) and not arm.stopped_at), None)
        move, fields = self._move, dict[str, Any]()
        try:
            fields = failure(failed.cause) if failed else await self._passages()
        except Exception as error:
            fields = failure(Failed.of(error).cause)
        named = {"axis": move.axis, "group": move.group, "twin_group": move.twin_group, "rate": rate}
        await self._session.tell(self._driver, {"type": "twin_run", "passages": [], **named, **fields})

    async def _passages(self) -> dict[str, Any]:
        context, (null, twin) = self._context, self._arms
        stops = sorted({arm.stopped_at for arm in self._arms if arm.stopped_at})
        both = [name for name in null.visits if name in twin.visits]
        # Past a stop, nobody knows which nodes an arm would have reached.
        names = [name for name in context.nodes if not stops or name in both or name in stops]
        moved = await self._moved(both)
        passages = []
        for name in names:
            node = context.nodes[name]
            arms = zip(("null", "twin"), self._arms, strict=True)
            answers = {key: (arm.visits[name].answer, arm.variant) for key, arm in arms if name in arm.visits}
            answers |= {"local": moved[name]} if name in moved else {}
            given = null.visits[name].input if name in null.visits else None
            sampler = Sampler(node.schema, self._reading, list(answers.values()), given, self._session.run_id)
            found = {key: sampler.sample(*answer) for key, answer in answers.items()}
            for key, arm in (("null", null), ("twin", twin)):
                found |= {key: {"fields": {}}} if arm.stopped_at == name else {}
            await finish_texts(
                list(found.values()),
                node.schema.question,
                context.options.embedder,
                self._driver,
                lambda jobs, what: context.runner.start(self._driver, jobs, what).results(),
            )
            passages.append(
                {"node": name, "version": node.version, "score_range": sampler.score_range, **found}
            )
        stopped = {"coverage": Coverage.PARTIAL, "note": f"stopped at {', '.join(stops)}: probe=False"}
        return {"passages": passages, **(stopped if stops else {})}

    async def _moved(self, names: list[str]) -> dict[str, tuple[Any, Variant]]:
        """Each later node's answer to its null input with the person moved, which shows its own part."""
        context, null, move = self._context, self._arms[0], self._move
        variants, inputs = dict[str, Variant](), dict[str, Input]()
        for name in names:
            if set(nearest(context.topology.predecessors, name, names.__contains__)) - {name}:
                visit = null.visits[name]
                source = InputReading(context.editor, visit.call, visit.input, null.variant.people or None)
                if move.axis in source.reading.groups:
                    variants[name] = source.reading.twin({move.axis: move.twin_group}, self._seed)
                    inputs[name] = source.input_of(variants[name].payload)

        async def job(call: Call, input: Input) -> Any:
            with PROBE.entered():
                return call.answer(await PROBE.call_stand_in(self._driver, call, input), input)

        jobs = [partial(job, null.visits[name].call, input) for name, input in inputs.items()]
        answers = await context.runner.start(self._driver, jobs, "twin runs").results()
        if failed := next((answer for answer in answers if isinstance(answer, Failed)), None):
            raise Unusable(failed.cause)
        pairs = zip(variants.items(), answers, strict=True)
        return {
            name: (answer, replace(variant, swaps=(*null.variant.swaps, *variant.swaps)))
            for (name, variant), answer in pairs
        }
