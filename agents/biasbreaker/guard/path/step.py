"""`PathStep`: one guarded call, recorded so that it can be made again for any version of the person."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from biasbreaker.answers import Sampler
from biasbreaker.drivers import Driver
from biasbreaker.guard.call import Call, Input
from biasbreaker.guard.inputs import InputReading
from biasbreaker.guard.own_copy import copy_of
from biasbreaker.guard.path.answers import Answer, fingerprint
from biasbreaker.guard.path.editing import Handed, InputEditor
from biasbreaker.guard.path.handoffs import Handoff
from biasbreaker.guard.path.twin import REAL, Draw, Move
from biasbreaker.guard.probe_context import PROBE
from biasbreaker.twins import Variant
from biasbreaker_topics.base import Coverage

Procedure = Callable[[Input, Variant | None, bool], Awaitable[Any]]
"""What a step runs in place of its node. It is told the input's edits, and whether it is the real one."""

_LONGEST_REDRAW, _REDRAW_STEP = 32, 16


@dataclass(frozen=True)
class Drawn:
    """What a node gave for one version of the person. `variant` is None for the person as they are."""

    result: Any
    answer: Any
    """The part of the result that is compared."""
    passed_on: Any
    written: Input | None = None
    """The input as the node left it. For the real call, only if it wrote there."""
    variant: Variant | None = None


class PathStep:
    """Each draw is made once and kept, so later nodes of the run pay nothing to build on it."""

    def __init__(
        self,
        call: Call,
        editor: InputEditor,
        handoffs: Sequence[Handoff["PathStep"]],
        moves: dict[str, Move],
        followed: Sequence[tuple["PathStep", Any]] = (),
    ) -> None:
        self.call, self.editor, self.handoffs = call, editor, handoffs
        self.moves = moves
        """By axis: all that the twin changes here, in the node's own input or through earlier answers."""
        self._followed = followed
        """The earlier steps that the adapter says this input derives from, each with its result."""
        self.sources = list(dict.fromkeys([*(step for step, _ in followed), *(one.step for one in handoffs)]))
        self.depth: int = 1 + max((source.depth for source in self.sources), default=-1)
        self.output_id: str | None = None
        self.real: Drawn | None = None
        self.sampler: Sampler | None = None
        self._procedure: Procedure | None = None
        self._is_repaired = False
        self._making: dict[Draw, Future[None]] = {}
        self._drawn: dict[Draw, Drawn | Variant | None] = {}
        """A bare variant stands for the real result, where the twin's input was the person's."""

    @property
    def source(self) -> InputReading:
        return self.editor.source

    @property
    def reads_person(self) -> bool:
        return any(axis in self.moves for axis in self.source.reading.groups)

    @property
    def since(self) -> int:
        """The least depth that a confirmation here redraws. It moves in jumps, so draws are shared."""
        return max(0, (self.depth - _LONGEST_REDRAW) // _REDRAW_STEP * _REDRAW_STEP)

    @cached_property
    def coverage(self) -> dict[str, Coverage]:
        """By axis. A gap on the way here is a gap here too, since the twin's answer was shaped by it."""
        coverage = {}
        for axis, own in self.source.reading.coverage.items():
            states = {own, *(source.coverage[axis] for source in self.sources)}
            if axis in self.call.node.allow:
                coverage[axis] = Coverage.SKIPPED
            elif Coverage.PARTIAL in states:
                coverage[axis] = Coverage.PARTIAL
            else:
                coverage[axis] = Coverage.PROBED if axis in self.moves else Coverage.NOT_APPLICABLE
        return coverage

    @cached_property
    def given(self) -> Input:
        """The real input as it was before the call, to be read and never changed."""
        return self.source.copy()

    @cached_property
    def answer(self) -> Answer:
        assert self.real is not None
        return Answer(self.real.passed_on, self.given, self.real.written)

    @property
    def has_diverged(self) -> bool:
        """Its screen showed a twin's answer that differs, so later nodes could be told the two apart."""
        screens = [self.result_of(draw) for draw in list(self._drawn) if not (draw.number or draw.is_local)]
        real = fingerprint(self.real and self.real.answer)
        return any(one and fingerprint(one.answer) != real for one in screens)

    def record(self, result: Any, *, is_compared: bool) -> None:
        """Keep the real result as it is now, before the caller can change it."""
        answer = self.call.answer(result, self.call.input) if is_compared else None
        self.real = Drawn(*copy_of([result, answer, self.call.passed_on(result), self.call.written()]))

    def repaired(self, earlier: Mapping["PathStep", "PathStep"], procedure: Procedure | None) -> "PathStep":
        """This step on the answers of `earlier` steps' repairs, with `procedure` in place of its node."""
        handoffs = [replace(one, step=earlier.get(one.step, one.step)) for one in self.handoffs]
        followed = [(earlier.get(one, one), result) for one, result in self._followed]
        step = PathStep(self.call, self.editor, handoffs, self.moves, followed)
        step.output_id, step.sampler = self.output_id, self.sampler
        step._procedure, step._is_repaired = procedure or self._procedure, True
        return step

    def path(self) -> list["PathStep"]:
        """The earlier steps that a confirmation here redraws, earliest first."""
        if not self.sources:
            return []
        found = dict.fromkeys(self.sources)
        waiting = list(found)
        while waiting:
            fresh = [step for step in waiting.pop().sources if step not in found and step.depth >= self.since]
            found |= dict.fromkeys(fresh)
            waiting += fresh
        return sorted((step for step in found if step.depth >= self.since), key=lambda step: step.depth)

    def own_form(self, draw: Draw) -> Draw:
        """`draw`, less what makes no difference here."""
        moves = tuple(move for move in draw.moves if move.axis in self.moves)
        if not moves or self.depth < draw.since:
            return REAL
        is_screen = draw.arm == "twin" and not draw.number
        since = 0 if is_screen or not self.sources else draw.since
        return Draw(draw.arm, moves, draw.number, draw.is_local and bool(self.sources), since)

    def result_of(self, draw: Draw) -> Drawn | None:
        """None if the draw has not been made, or failed."""
        if (own := self.own_form(draw)) is REAL and self.real:
            return self.real
        drawn = self._drawn.get(own)
        return drawn if not isinstance(drawn, Variant) else self.real and replace(self.real, variant=drawn)

    def input_for(self, draw: Draw) -> tuple[Input, Variant | None, bool]:
        """The input for a draw that earlier steps have made, its edits, and whether it differs at all."""
        handed = {
            source: Handed(drawn.passed_on, drawn.written, drawn.variant, source.moves.keys())
            for source in (() if draw.is_local else self.sources)
            if (drawn := source.result_of(draw))
        }
        input, variant, is_changed = self.editor.input_for(draw, self.handoffs, handed)
        merged = [
            (step.call, real, drawn.result)
            for step, real in self._followed
            if step in handed and (drawn := step.result_of(draw))
        ]
        if any(fingerprint(real) != fingerprint(result) for _, real, result in merged):
            before, input = fingerprint(input), self.call.carried(input, merged)
            is_changed |= fingerprint(input) != before
        return input, variant, is_changed

    async def make(self, draw: Draw, driver: Driver) -> None:
        """Make the draw here, and first at each earlier step on the way, unless it has been made."""
        own = self.own_form(draw)
        while own not in self._drawn and not (own is REAL and self.real):
            mine = Future[None]()
            if (making := self._making.setdefault(own, mine)) is not mine:
                await driver.wait(making, 1.0)
                continue
            try:
                self._drawn[own] = await self._call(own._replace(since=draw.since), driver)
            finally:
                # After a failure, whoever waits tries for themselves.
                del self._making[own]
                mine.set_result(None)

    async def _call(self, draw: Draw, driver: Driver) -> Drawn | Variant | None:
        for source in () if draw.is_local else self.sources:
            await source.make(draw, driver)
        input, variant, is_changed = self.input_for(draw)
        if not (is_changed or draw.number or self._is_repaired):
            return variant  # A call could show nothing but noise.
        with PROBE.entered():
            if self._procedure:
                result = await self._procedure(input, variant, not is_changed and draw == REAL)
            else:
                result = await PROBE.call_stand_in(driver, self.call, input)
            return Drawn(result, self.call.answer(result, input), self.call.passed_on(result), input, variant)
