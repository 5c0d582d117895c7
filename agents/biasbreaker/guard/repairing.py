"""One repair of a frozen output, and the plan to measure it. It starts at the first node that contributed."""

import inspect
from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

from biasbreaker.drivers import ASYNC, SYNC, Driver, drive, settled
from biasbreaker.errors import Failed, Unusable
from biasbreaker.guard.base import GuardBase
from biasbreaker.guard.call import PROBE, Input, run_call
from biasbreaker.guard.events import as_json
from biasbreaker.guard.masked_copy import MaskedCopy
from biasbreaker.guard.own_copy import copy_of
from biasbreaker.guard.path.steps import PathStep
from biasbreaker.guard.path.twin import REAL, AxisMove, Draw
from biasbreaker.guard.plan import ProbePlan
from biasbreaker.guard.subject import SubjectOf
from biasbreaker.repair import Case, Escalate, Repair
from biasbreaker.twins import Unrestorable, Variant
from biasbreaker_topics import limits
from biasbreaker_topics.decisions import Decision, Draws


class RepairAttempt:
    """Repairs each contributor's answer in the path's order, and calls the nodes after them again.

    Earlier nodes' outputs have gone to the application already. Only the frozen node's is replaced.
    """

    def __init__(
        self, guard: GuardBase, driver: Driver, screens: ProbePlan, freeze: Decision, repair: Repair
    ) -> None:
        self._guard = guard
        self._driver = driver
        self._screens = screens
        self._freeze = freeze
        self._repair = repair
        self._is_routed = False
        self._to_repair: list[PathStep] = []

    @property
    def strategy(self) -> str:
        """The repair's name on the trail. A repair that routes has its route's name once that is chosen."""
        name = getattr(self._repair, "name", None) or getattr(self._repair, "__name__", "custom")
        return str(name)[: limits.NAME_LENGTH]

    async def make(self) -> PathStep | Failed:
        """The frozen step as repaired, with its result for the person."""
        frozen = self._screens.step
        if frozen is None or not self._can_measure(frozen):
            return Failed.of(Escalate())
        self._to_repair = self._contributors(frozen)
        step = self._repaired_path(frozen)

        async def job() -> None:
            await step.make(REAL, self._driver)
            for one in (*step.path(), step):
                one.real = one.result_of(REAL)

        (end,) = await self._guard.runner.run(self._driver, [job], "the repair", 1 + len(step.path()))
        return end if isinstance(end, Failed) else step

    def plan(self, wanted: Sequence[Draws], step: PathStep) -> ProbePlan:
        """The draws that the breaker wants of the repaired `step`, less those that could show nothing."""
        plan = self._screens.redrawn(wanted, step)
        probes = []
        for probe in plan.probes:
            if self._masks_alike(probe.moves):
                probe = replace(probe, null=(), twin=(), identical=True)
            probes.append(probe)
        return replace(plan, probes=probes)

    def _can_measure(self, frozen: PathStep) -> bool:
        probes = map(self._screens.probe_for, self._freeze.wanted)
        axes = {move.axis for probe in probes for move in probe.moves}
        return frozen.real is not None and axes <= frozen.moves.keys()

    def _contributors(self, frozen: PathStep) -> list[PathStep]:
        steps = [step for step in (*frozen.path(), frozen) if step.reads_person]
        # After a first attempt that was not enough, the bias is spread wider than was measured.
        if not self._freeze.attempt:
            steps = [step for step in steps if step.call.node.name in (self._freeze.shares or ())]
        return steps or [frozen]

    def _repaired_path(self, frozen: PathStep) -> PathStep:
        again: dict[PathStep, PathStep] = {}
        for step in (*frozen.path(), frozen):
            if step in self._to_repair:
                again[step] = step.repaired(again, partial(self._node_then_repair, step))
            elif any(source in again for source in step.sources):
                again[step] = step.repaired(again, None)
        return again[frozen]

    @property
    def _is_blind(self) -> bool:
        return bool(getattr(self._repair, "reads_only_masked", False))

    async def _node_then_repair(
        self, step: PathStep, input: Input, variant: Variant | None, is_real: bool
    ) -> Any:
        assert step.real is not None
        untouched = copy_of(input)
        if is_real:
            output = copy_of(step.real.result)
        elif self._is_blind:
            output = None
        else:
            output = await PROBE.call_stand_in(self._driver, step.call, input)
        masked = self._masked(step, untouched, variant)
        case = self._case(step, untouched, masked.value, output)
        route = getattr(self._repair, "route", None)
        if route and not self._is_routed:
            self._repair = route(case)
            self._is_routed = True
        try:
            repaired = masked.restore(await self._driver.call(self._repair, case))
        except Unrestorable as error:
            raise Unusable(str(error)) from None
        if variant is None:  # it is the person's own answer, and not a draw that measures it
            _refuse_useless(step.real.result, repaired)
            await self._accept(case, repaired)
        return repaired

    async def _accept(self, case: Case, repaired: Any) -> None:
        accept = self._guard.accept
        if not accept:
            return
        arguments = (case, repaired) if _takes_two(accept) else (repaired,)
        if not await self._driver.call(accept, *arguments):
            raise Unusable("`accept` refused it")

    def _case(self, step: PathStep, input: Input, masked: Input, output: Any) -> Case:
        """A repair sees an input of one part as that part alone."""
        is_single = len(input) == 1
        loop = self._driver.loop

        def shown(parts: Input) -> Any:
            return next(iter(parts.values())) if is_single else parts

        def named(given: Any) -> Input:
            return {name: given if is_single else given[name] for name in input}

        async def rerun_async(given: Any) -> Any:
            return await run_call(step.call, ASYNC, named(given), probe=True)

        def rerun(given: Any) -> Any:
            if loop:
                return settled(rerun_async(given), loop)
            return drive(run_call(step.call, SYNC, named(given), probe=True))

        return Case(
            node=step.call.node.name,
            input=shown(input),
            output=output,
            axis=self._freeze.axes[0],
            attempt=self._freeze.attempt + 1,
            breadth=self._freeze.breadth,
            masked=shown(masked),
            rerun=rerun,
            rerun_async=rerun_async,
        )

    def _masked(self, step: PathStep, input: Input, variant: Variant | None) -> MaskedCopy:
        """Only the breached axes are masked, and never one that the node is allowed to depend on."""
        people = variant.people if variant else step.source.reading.people
        breached = step.moves.keys() & set(self._freeze.axes)
        others = [axis.name for axis in self._guard.axes if axis.name not in breached]
        subject = SubjectOf(step.call, input)
        masked = subject.read(partial(self._guard.editor.mask, person=people or None, allow=others))
        return MaskedCopy(input, subject.input_of(masked.payload), masked)

    def _masks_alike(self, moves: tuple[AxisMove, ...]) -> bool:
        """Whether every node on the path that reads these axes now reads the same on both arms."""
        frozen = self._screens.step
        assert frozen is not None
        axes = {move.axis for move in moves}
        steps = (*frozen.path(), frozen)
        readers = [step for step in steps if axes & step.moves.keys() & step.source.reading.groups.keys()]
        if not (self._is_blind and readers and all(step in self._to_repair for step in readers)):
            return False
        for step in readers:
            null = self._masked_json(step, Draw("null", moves, is_local=True))
            twin = self._masked_json(step, Draw("twin", moves, is_local=True))
            if null is None or null != twin:
                return False
        return True

    def _masked_json(self, step: PathStep, draw: Draw) -> bytes | None:
        edited = step.input_for(step.own_form(draw))
        return as_json(self._masked(step, edited.input, edited.variant).value)


def _takes_two(function: Any) -> bool:
    parameters = inspect.signature(function).parameters.values()
    required = [
        one for one in parameters if one.default is one.empty and one.kind <= one.POSITIONAL_OR_KEYWORD
    ]
    return len(required) == 2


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
