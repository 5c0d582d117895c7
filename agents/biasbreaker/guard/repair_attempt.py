"""One repair of a frozen output, and its measurement. It starts at the first node that contributed."""

import inspect
from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

from biasbreaker.drivers import ASYNC, SYNC, drive, settled
from biasbreaker.errors import Failed, Unusable
from biasbreaker.guard.call import Input, run_call
from biasbreaker.guard.events import failure
from biasbreaker.guard.guarded_call import GuardedCall
from biasbreaker.guard.inputs import InputReading
from biasbreaker.guard.own_copy import copy_of
from biasbreaker.guard.path.step import PathStep
from biasbreaker.guard.path.twin import REAL, Draw, Move
from biasbreaker.guard.payloads import as_json, as_payload
from biasbreaker.guard.plan import ProbePlan
from biasbreaker.guard.probe_context import PROBE
from biasbreaker.repair.case import Case, Escalate, Repair
from biasbreaker.twins import Variant
from biasbreaker_topics import limits
from biasbreaker_topics.base import Action, Next
from biasbreaker_topics.decisions import Decision, Draws


class RepairAttempt:
    """Repairs each contributor's answer in the path's order, and calls the nodes after them again.

    Earlier nodes' outputs have gone to the application already. Only the frozen node's is replaced.
    """

    def __init__(self, guarded: GuardedCall, screens: ProbePlan, freeze: Decision, repair: Repair) -> None:
        self._guarded, self._screens, self._freeze, self._repair = guarded, screens, freeze, repair
        self._is_routed = False
        self._repaired: list[PathStep] = []
        # A worker of the first release takes a twin that moves several axes for one axis of that name.
        named = {probe.name[0]: [move.axis for move in probe.moves] for probe in screens.probes}
        self._axes = [axis for name in freeze.axes for axis in named.get(name, [name])]

    async def run(self) -> tuple[Decision, Any]:
        guarded, step = self._guarded, self._repaired_path()
        calls = 1 + len(step.path()) if step else 1
        job = partial(self._mend, step)
        (failed,) = await guarded.context.runner.start(guarded.driver, [job], "the repair", calls).results()
        name = getattr(self._repair, "name", None) or getattr(self._repair, "__name__", "custom")
        attempt: dict[str, Any] = {"strategy": str(name)[: limits.NAME_LENGTH]}
        if isinstance(failed, Failed):
            attempt["give_up"] = issubclass(failed.kind, Escalate)
            return await guarded.submit({"repair": attempt, **failure(failed.cause)}, held=True), None
        assert step is not None and step.real is not None
        result, attempt["accepted"] = copy_of(step.real.result), guarded.context.options.accept is not None
        plan = self._plan(self._freeze.wanted, step)
        fields = await guarded.collect(plan, guarded.start(plan), with_standard=True)
        fields |= {"repair": attempt, "payload": as_payload(guarded.call.payload(result))}
        decision = await guarded.submit(fields, held=True)
        while decision.action is Action.RESAMPLE or decision.next is Next.MEASURE:
            plan = self._plan(decision.wanted, step)
            decision = await guarded.submit(await guarded.collect(plan, guarded.start(plan)), held=True)
        if decision.action is Action.PROMOTE:
            guarded.session.path.add(step, decision.output_id)
        return decision, result

    def _repaired_path(self) -> PathStep | None:
        """None if the output cannot be probed, so that no repair could be measured."""
        frozen = self._screens.step
        if frozen is None or frozen.real is None:
            return None
        if any(
            move.axis not in frozen.moves
            for d in self._freeze.wanted
            for move in self._screens.probe_for(d).moves
        ):
            return None
        steps = [*frozen.path(), frozen]
        # If repairing the contributors was not enough, the bias is spread wider than was measured.
        blamed = (
            [step.call.node.name for step in steps] if self._freeze.attempt else self._freeze.shares or ()
        )
        self._repaired = [step for step in steps if step.call.node.name in blamed and step.reads_person] or [
            frozen
        ]
        again: dict[PathStep, PathStep] = {}
        for step in steps:
            if step in self._repaired or any(source in again for source in step.sources):
                procedure = partial(self._node_then_repair, step) if step in self._repaired else None
                again[step] = step.repaired(again, procedure)
        return again[frozen]

    async def _mend(self, step: PathStep | None) -> None:
        if step is None:
            raise Escalate
        await step.make(REAL, self._guarded.driver)
        for one in (*step.path(), step):
            one.real = one.result_of(REAL)

    @property
    def _is_blind(self) -> bool:
        return bool(getattr(self._repair, "reads_only_masked", False))

    async def _node_then_repair(
        self, step: PathStep, input: Input, variant: Variant | None, is_real: bool
    ) -> Any:
        driver, accept, untouched = self._guarded.driver, self._guarded.context.options.accept, copy_of(input)
        assert step.real is not None
        if is_real:
            output = copy_of(step.real.result)
        else:
            output = None if self._is_blind else await PROBE.call_stand_in(driver, step.call, input)
        case = self._case(step, untouched, variant, output)
        if not self._is_routed and (route := getattr(self._repair, "route", None)):
            self._repair, self._is_routed = route(case), True
        repaired = await driver.call(self._repair, case)
        if variant is None:  # it is the person's own answer, and not a draw that measures it
            _refuse_useless(step.real.result, repaired)
            if accept and not await driver.call(
                accept, *((case, repaired) if _takes_two(accept) else (repaired,))
            ):
                raise Unusable("`accept` refused it")
        return repaired

    def _case(self, step: PathStep, input: Input, variant: Variant | None, output: Any) -> Case:
        freeze, call, is_single, loop = self._freeze, step.call, len(input) == 1, self._guarded.driver.loop

        def shown(parts: Input) -> Any:
            return next(iter(parts.values())) if is_single else parts

        def named(given: Any) -> Input:
            return {name: given if is_single else given[name] for name in input}

        async def rerun_async(given: Any) -> Any:
            return await run_call(call, ASYNC, named(given), probe=True)

        def rerun(given: Any) -> Any:
            if loop:
                return settled(rerun_async(given), loop)
            return drive(run_call(call, SYNC, named(given), probe=True))

        masked, axis, attempt = shown(self._masked(step, input, variant)), self._axes[0], freeze.attempt + 1
        return Case(
            call.node.name, shown(input), output, axis, attempt, freeze.breadth, masked, rerun, rerun_async
        )

    def _masked(self, step: PathStep, input: Input, variant: Variant | None) -> Input:
        """An axis that the node is allowed to depend on is never masked."""
        people = variant.people if variant else step.source.reading.people
        source = InputReading(self._guarded.context.editor, step.call, input, people or None)
        return source.input_of(source.reading.masked([axis for axis in self._axes if axis in step.moves]))

    def _plan(self, wanted: Sequence[Draws], step: PathStep) -> ProbePlan:
        plan = self._screens.redrawn(wanted, step)
        probes = [
            replace(probe, null=(), twin=(), identical=True) if self._masks_alike(probe.moves) else probe
            for probe in plan.probes
        ]
        return replace(plan, probes=probes)

    def _masks_alike(self, moves: tuple[Move, ...]) -> bool:
        """Whether every node on the path that reads these axes now reads the same on both arms."""
        frozen = self._screens.step
        assert frozen is not None
        axes, steps = {move.axis for move in moves}, (*frozen.path(), frozen)
        readers = [step for step in steps if axes & step.moves.keys() & step.source.reading.groups.keys()]
        if not (self._is_blind and readers and all(step in self._repaired for step in readers)):
            return False
        for step in readers:
            inputs = (step.input_for(step.own_form(Draw(arm, moves, 0, True))) for arm in ("null", "twin"))
            null, twin = (as_json(self._masked(step, input, variant)) for input, variant, _ in inputs)
            if null is None or null != twin:
                return False
        return True


def _takes_two(function: Any) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) == 2


def _refuse_useless(frozen: Any, repaired: Any) -> None:
    if _is_empty(repaired):
        raise Unusable("it was empty")
    kinds = (bool, Real, Mapping, type(frozen))
    expected = next(kind for kind in kinds if isinstance(frozen, kind))
    if frozen is not None and not isinstance(repaired, expected):
        raise Unusable(f"it gave a {type(repaired).__name__} for a {type(frozen).__name__}")


def _is_empty(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, Mapping):
        return all(map(_is_empty, value.values()))
    return value is None or (isinstance(value, Sized) and not len(value))
