"""The calls of one run, recorded so that each can be made again for any version of the person."""

import random
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from biasbreaker.answers import Sampler
from biasbreaker.drivers import Driver
from biasbreaker.guard.base import GuardBase
from biasbreaker.guard.call import PROBE, Call, Input, read_input
from biasbreaker.guard.own_copy import copy_of
from biasbreaker.guard.path.handoffs import Handoff, HandoffFinder, Source
from biasbreaker.guard.path.pieces import EarlierAnswer, fingerprint
from biasbreaker.guard.path.twin import (
    REAL,
    AxisMove,
    Draw,
    EditedInput,
    Handed,
    InputEditor,
    InputReading,
    RunTwin,
)
from biasbreaker.guard.probe_runner import retry_after
from biasbreaker.guard.tools import STOPPED_AT_A_TOOL, ToolRequested
from biasbreaker.notes import note
from biasbreaker.twins import People, Variant, as_people
from biasbreaker_streams.propagate.katz import nearest
from biasbreaker_topics import limits
from biasbreaker_topics.base import Coverage

Procedure = Callable[[Input, Variant | None, bool], Awaitable[Any]]
"""What a step runs in place of its node. It is told the input's edits, and whether it is the real one."""

_LONGEST_REDRAW = 32
_REDRAW_STEP = 16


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
    is_stopped: bool = False
    """It ended at its request for a tool, so later nodes get the real result."""


class PathStep:
    """One guarded call. Each draw is made once and kept, so later nodes pay nothing to build on it."""

    def __init__(
        self,
        call: Call,
        editor: InputEditor,
        handoffs: Sequence[Handoff["PathStep"]],
        moves: dict[str, AxisMove],
        followed: Sequence[tuple["PathStep", Any]] = (),
    ) -> None:
        self.call = call
        self.editor = editor
        self.handoffs = handoffs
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
        self._may_get_asides = True
        self._has_asides = False
        self._making: dict[Draw, list[Future[None]]] = {}
        """The draws under way, each with those who wait for it."""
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
            elif axis in self.moves:
                coverage[axis] = Coverage.PROBED
            else:
                coverage[axis] = Coverage.NOT_APPLICABLE
        return coverage

    @cached_property
    def given(self) -> Input:
        """The real input as it was before the call, to be read and never changed."""
        return self.source.copy()

    @cached_property
    def answer(self) -> EarlierAnswer:
        assert self.real is not None
        return EarlierAnswer(self.real.passed_on, self.given, self.real.written)

    @property
    def has_diverged(self) -> bool:
        """Its screen showed a twin's answer that differs, so later nodes could be told the two apart."""
        screens = [self.result_of(draw) for draw in list(self._drawn) if not (draw.number or draw.is_local)]
        real = fingerprint(self.real and self.real.answer)
        return any(one and fingerprint(one.answer) != real for one in screens)

    def drop_asides_if_they_hid(self, draws: Sequence[Draw]) -> bool:
        """Whether `draws` must be made again with no aside, since the node may give up at an unknown field.

        Its screen's two answers then differ, and all these are the same.
        """
        node = self.call.node
        if node.varies_with_asides or not (self._has_asides and self._may_get_asides):
            return False
        null, twin = (
            {fingerprint(one.answer) for one in self.results_of([d for d in draws if d.arm == arm])}
            for arm in ("null", "twin")
        )
        node.varies_with_asides = len(null) > 1
        self._may_get_asides = not (len(null) == 1 and null == twin and self.has_diverged)
        return not self._may_get_asides

    def record(self, result: Any, *, is_compared: bool) -> None:
        """Keep the real result as it is now, before the caller can change it."""
        answer = None
        if is_compared and self.call.tool_request:
            note(STOPPED_AT_A_TOOL)
            answer = self.call.tool_request
        elif is_compared:
            answer = self.call.answer(result, self.call.input)
        self.real = Drawn(*copy_of([result, answer, self.call.passed_on(result), self.call.written()]))

    def repaired(self, earlier: Mapping["PathStep", "PathStep"], procedure: Procedure | None) -> "PathStep":
        """This step on the answers of `earlier` steps' repairs, with `procedure` in place of its node."""
        handoffs = [replace(one, step=earlier.get(one.step, one.step)) for one in self.handoffs]
        followed = [(earlier.get(one, one), result) for one, result in self._followed]
        step = PathStep(self.call, self.editor, handoffs, self.moves, followed)
        step.output_id = self.output_id
        step.sampler = self.sampler
        step._procedure = procedure or self._procedure
        step._is_repaired = True
        step._may_get_asides = False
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
        moves = tuple([move for move in draw.moves if move.axis in self.moves])
        if not moves or self.depth < draw.since:
            return REAL
        is_screen = draw.arm == "twin" and not draw.number
        since = 0 if is_screen or not self.sources else draw.since
        return Draw(draw.arm, moves, draw.number, draw.is_local and bool(self.sources), since)

    def result_of(self, draw: Draw) -> Drawn | None:
        """None if the draw has not been made, or failed."""
        own = self.own_form(draw)
        if own is REAL and self.real:
            return self.real
        drawn = self._drawn.get(own)
        if isinstance(drawn, Variant):
            return self.real and replace(self.real, variant=drawn)
        if drawn and drawn.is_stopped:
            return self.real and replace(
                self.real, answer=drawn.answer, variant=drawn.variant, is_stopped=True
            )
        return drawn

    def results_of(self, draws: Sequence[Draw]) -> list[Drawn]:
        """Of those that were made."""
        return [drawn for draw in draws if (drawn := self.result_of(draw))]

    def input_for(self, draw: Draw) -> EditedInput:
        """The input for a draw that earlier steps have made."""
        handed = {
            source: Handed(drawn.passed_on, drawn.written, drawn.variant, source.moves.keys())
            for source in self._redrawn_sources(draw)
            if (drawn := source.result_of(draw))
        }
        input, variant, is_changed = self.editor.input_for(draw, self.handoffs, handed)
        merged = [
            (step.call, real, drawn.result)
            for step, real in self._followed
            if step in handed and (drawn := step.result_of(draw)) and not drawn.is_stopped
        ]
        if any(fingerprint(real) != fingerprint(result) for _, real, result in merged):
            before = fingerprint(input)
            input = self.call.carried(input, merged)
            is_changed |= fingerprint(input) != before
        return EditedInput(input, variant, is_changed)

    async def make(self, draw: Draw, driver: Driver) -> None:
        """Make the draw here, and first at each earlier step on the way, unless it has been made."""
        own = self.own_form(draw)
        while own not in self._drawn and not (own is REAL and self.real):
            mine: list[Future[None]] = []
            waiting = self._making.setdefault(own, mine)
            if waiting is not mine:
                ended = Future[None]()
                waiting.append(ended)
                if self._making.get(own) is waiting:
                    await driver.wait(ended, 1.0)
                continue
            try:
                self._drawn[own] = await self._call(own._replace(since=draw.since), driver)
            finally:
                # After a failure, whoever waits tries for themselves.
                del self._making[own]
                for ended in mine:
                    ended.set_result(None)

    def _redrawn_sources(self, draw: Draw) -> Sequence["PathStep"]:
        return () if draw.is_local else self.sources

    async def _call(self, draw: Draw, driver: Driver) -> Drawn | Variant | None:
        for source in self._redrawn_sources(draw):
            await source.make(draw, driver)
        input, variant, is_changed = await read_input(self.call, driver, partial(self.input_for, draw))
        if not (is_changed or draw.number or self._is_repaired):
            return variant  # A call could show nothing but noise.
        with PROBE.entered():
            if self._procedure:
                result = await self._procedure(input, variant, not is_changed and draw == REAL)
            else:
                try:
                    result, input = await self._probe(input, draw, driver)
                except ToolRequested as stop:
                    note(STOPPED_AT_A_TOOL)
                    return Drawn(None, stop.request, None, variant=variant, is_stopped=True)
            return Drawn(result, self.call.answer(result, input), self.call.passed_on(result), input, variant)

    async def _probe(self, input: Input, draw: Draw, driver: Driver) -> tuple[Any, Input]:
        """The node's result, and the input that it took."""
        if self._may_get_asides and (worded := copy_of(self.editor.with_aside(input, draw))):
            self._has_asides = True
            try:
                return await PROBE.call_stand_in(driver, self.call, worded), worded
            except Exception as error:  # as from `Applicant(**record)`, or a service with a strict schema
                if retry_after(error) is not None:
                    raise
                result = await PROBE.call_stand_in(driver, self.call, input)
                self.call.node.takes_asides = False
                return result, input
        return await PROBE.call_stand_in(driver, self.call, input), input


class RunPath:
    """Knows the run's person and twin, and looks for the latest `limits.PATH` answers in each new input."""

    def __init__(self, guard: GuardBase, person: People | None, rng: random.Random) -> None:
        self._guard = guard
        self.twin = RunTwin(rng)
        self.people = as_people(person)
        self._found_by: str | None = None
        self._latest_reading: tuple[object, InputReading] | None = None
        self._steps: deque[PathStep] = deque(maxlen=limits.PATH)

    def read(self, call: Call, input: Input) -> InputReading:
        """Find the run's person in an input of `call`. The first person found stays the run's."""
        name = call.node.name
        source = self._read_once(call, input)
        if not self.people:
            self.people = source.reading.people
            self._found_by = name
        elif name == self._found_by and Coverage.PARTIAL in source.reading.coverage.values():
            # The node that found them is being called for someone else, as in a batch.
            other = InputReading(self._guard.editor, call, input, None)
            if other.reading.people and other.reading.coverage != source.reading.coverage:
                self.people = other.reading.people
                source = other
        return source

    def step_for(self, call: Call) -> PathStep:
        """Call before the node runs, since it may change its input."""
        source = self.read(call, call.input)
        sources = self._sources(call.node.name) if self._steps else []
        handoffs = HandoffFinder(sources).find(call.input) if sources else []
        moves: dict[str, AxisMove] = {}
        followed = [
            (step, step.real.result)
            for step in list(self._steps)
            if step.real and call.follows(step.call, step.real.result)
        ]
        for earlier in (*(handoff.step for handoff in handoffs), *(step for step, _ in followed)):
            moves = earlier.moves | moves
        for axis in source.reading.groups:
            if axis not in moves and source.reading.twin_groups(axis):
                advice = [node.advice for node in list(self._guard.known_nodes.values())]
                moves[axis] = self.twin.move(axis, source.reading, advice)
        ordered = {
            axis: moves[axis]
            for axis in source.reading.coverage
            if axis in moves and axis not in call.node.allow
        }
        editor = InputEditor(self._guard.editor, call, source, self.twin.seed)
        return PathStep(call, editor, handoffs, ordered, followed)

    def add(self, step: PathStep, output_id: str | None) -> None:
        """Let later nodes build on a step whose output was promoted."""
        step.output_id = output_id
        if self._guard.travel and step.moves and step.real and step.output_id:
            self._steps.append(step)

    def is_lost_at(self, step: PathStep) -> bool:
        """The graph leads here from an answer that differs for the twin, and the input does not show it."""
        if not (self._steps and self._guard.topology.has_edges):
            return False
        found = {earlier.call.node.name for earlier in step.path()}
        sources = self._sources(step.call.node.name)
        return any(one.is_near and one.node not in found and one.step.has_diverged for one in sources)

    def _sources(self, node: str) -> list[Source[PathStep]]:
        topology = self._guard.topology
        steps = list(self._steps)
        latest = {step.call.node.name: step for step in steps}
        near = (
            nearest(topology.predecessors, node, latest.__contains__)
            if topology.has_edges
            else latest.keys() - {node}
        )
        sources = []
        for step in reversed(steps):
            name = step.call.node.name
            sources.append(Source(step, name, step.answer, name in near and _is_parallel(step, latest[name])))
        return sources

    def _read_once(self, call: Call, input: Input) -> InputReading:
        """The members of a panel are handed the same text, which then needs reading only once."""
        people = self.people or None
        if "subject" in call.node.options or any(type(value) is not str for value in input.values()):
            return InputReading(self._guard.editor, call, input, people)
        key = (list(input.items()), people)
        latest = self._latest_reading
        if latest is None or latest[0] != key:
            latest = (key, InputReading(self._guard.editor, call, input, people))
            self._latest_reading = latest
        return latest[1]


def _is_parallel(step: PathStep, latest: PathStep) -> bool:
    """Of a node's calls, only the last counts in a cycle, and all of them where it was mapped over a list."""
    return step.depth == latest.depth
