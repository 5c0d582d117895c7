"""Plans probes. A plan is a plain value: it calls nothing, so it can be run at once or kept for later.

A *screen* is the first probe of an output: one twin, which moves the person on every axis that applies.
If that shows a difference, the breaker asks for fresh draws to confirm it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from biasbreaker.errors import Failed, Unusable
from biasbreaker.guard.call import Call
from biasbreaker.guard.path.steps import PathStep
from biasbreaker.guard.path.twin import AxisMove, Draw
from biasbreaker.guard.run import Run
from biasbreaker_topics import limits
from biasbreaker_topics.base import Coverage
from biasbreaker_topics.decisions import Draws
from biasbreaker_topics.probes import ProbeName, probe_name

_SUSPECT_RATE = 0.5
"""While the breaker cannot tell some axes apart: the share of screens with a twin for one of them alone."""

# The numbers of draws.
_SCREEN_TWIN = 0
_SCREEN_NULL = 1
_FIRST_REDRAW = 2

_PATH_PAIRS = 3


@dataclass(frozen=True)
class Probe:
    """The draws to make of one twin: nulls stay in the person's groups, and twins move to others."""

    name: ProbeName
    moves: tuple[AxisMove, ...]
    is_local: bool = False
    null: Sequence[Draw] = ()
    twin: Sequence[Draw] = ()
    parts: Sequence[Sequence[Draw]] = ()
    """Twins that make only some of the moves, to show what a difference is due to."""
    identical: bool = False
    """A repair gives the node the same input on both arms, so nothing needs to be drawn."""
    path: Mapping[PathStep, Sequence[Draw]] | None = None
    """By earlier step that reads the person: nulls and twins on its real input, to show its own part."""

    def draws(self) -> Iterator[Draw]:
        """The arms take turns to go first, so that a model's drift shows on both."""
        for at, twin in enumerate(self.twin):
            pair = [*self.null[at : at + 1], twin]
            if at % 2:
                pair.reverse()
            yield from pair
        for part in self.parts:
            yield from part


@dataclass(frozen=True)
class ProbePlan:
    """Which draws of which step to make. Where there are none, `coverage` and `note` say why."""

    step: PathStep | None = None
    probes: Sequence[Probe] = ()
    coverage: Coverage | None = None
    note: str | None = None
    rate: float | None = None
    """The chance that this output had of being probed."""
    _numbers: Iterator[int] = field(default_factory=lambda: count(_FIRST_REDRAW), repr=False)

    def draws(self) -> list[Draw]:
        return [draw for probe in self.probes for draw in probe.draws()]

    def skipped(self, note: str | None) -> "ProbePlan":
        """The same twins, named for the record and not drawn."""
        named = [Probe(probe.name, probe.moves) for probe in self.probes if not probe.is_local]
        return replace(self, probes=named, coverage=Coverage.SKIPPED, note=note)

    def redrawn(self, wanted: Sequence[Draws], step: PathStep | None = None) -> "ProbePlan":
        """After these screens, the fresh draws that the breaker wants. `step` is a repaired one."""
        step = step or self.step
        assert step is not None
        return ProbePlan(step, [self._fresh(draws, step) for draws in wanted])

    def drop_asides_that_hid(self) -> bool:
        """Once its draws are made: whether an aside may have hidden a difference at any step on the way."""
        assert self.step is not None
        draws = [draw for probe in self.probes for draw in (*probe.null, *probe.twin)]
        return sum(step.drop_asides_if_they_hid(draws) for step in (*self.step.path(), self.step)) > 0

    def probe_for(self, draws: Draws) -> Probe:
        """One of these screens, or a twin that the breaker has put together to measure a repair."""
        name = (draws.axis, draws.group, draws.twin_group)
        for screen in self.probes:
            if screen.name == name:
                return Probe(name, screen.moves, screen.is_local)
        return Probe(name, tuple(AxisMove(*move) for move in draws.moves or [name]))

    def _fresh(self, draws: Draws, step: PathStep) -> Probe:
        def twins(moves: tuple[AxisMove, ...], is_local: bool, how_many: int) -> list[Draw]:
            return [Draw("twin", moves, next(self._numbers), is_local, step.since) for _ in range(how_many)]

        probe = self.probe_for(draws)
        twin = twins(probe.moves, probe.is_local, draws.count)
        null = [draw._replace(arm="null") for draw in twin]
        parts = []
        for part in draws.parts:
            moves = tuple(move for move in probe.moves if move.axis in part.axes)
            parts.append(twins(moves, part.local, part.count))
        path = None
        if draws.path:
            pairs = [
                Draw(arm, probe.moves, number, is_local=True)
                for number in range(_FIRST_REDRAW, _FIRST_REDRAW + _PATH_PAIRS)
                for arm in ("null", "twin")
            ]
            path = {earlier: pairs for earlier in step.path()[-limits.PATH :] if earlier.reads_person}
        return replace(probe, null=null, twin=twin, parts=parts, path=path)


def plan_screens(run: Run, call: Call) -> ProbePlan:
    """The screens of a call that is about to be made, or the reason why it has none."""
    if not call.node.can_probe:
        return ProbePlan(coverage=Coverage.SKIPPED, note="probe=False", rate=0.0)
    try:
        step = run.path.step_for(call)
        if step.source.reading.has_stream and step.moves:
            raise Unusable("probes would use up an iterator or a file among the arguments: pass its items")
    except Exception as error:
        return ProbePlan(coverage=Coverage.FAILED, note=f"reading the input: {Failed.of(error).cause}")
    # Nobody chose to leave such a call unprobed, so where outputs are held, `on_error` decides.
    unprobed = Coverage.SKIPPED if run.guard.is_shadow or not step.moves else Coverage.FAILED
    if call.unsafe_to_probe:
        # The plan has no step, so that no later node's twin makes this call again.
        return ProbePlan(coverage=unprobed, note=call.unsafe_to_probe, rate=0.0)
    if not step.moves:
        return ProbePlan(step, coverage=Coverage.NOT_APPLICABLE)

    rate = run.guard.probe_chance(call.node)
    calls_left = run.guard.full_policy.max_calls - run.probe_calls[call.node.name]
    plan = ProbePlan(step, _screens(run, step, calls_left), rate=rate)
    if run.sample_draw >= rate:
        return plan.skipped(None)
    if calls_left < 1:
        return replace(plan.skipped("the run has used up max_calls"), coverage=unprobed)
    if not run.is_funded():
        return replace(plan.skipped("the budget is spent"), rate=0.0)
    return plan


def _screens(run: Run, step: PathStep, calls_left: int) -> list[Probe]:
    node = step.call.node
    has_null = calls_left > 1 and run.null_draw < node.null_rate
    screens = [_screen(step, tuple(step.moves.values()), is_local=False, has_null=has_null)]
    suspects = [
        move
        for axis, move in step.moves.items()
        if axis in node.advice.suspects and axis in step.source.reading.groups
    ]
    if suspects and len(step.moves) > 1 and calls_left > 3 and run.rng.random() < _SUSPECT_RATE:
        move = run.rng.choice(suspects)
        screens.append(_screen(step, (move,), is_local=True, has_null=run.rng.random() < node.null_rate))
    return screens


def _screen(step: PathStep, moves: tuple[AxisMove, ...], *, is_local: bool, has_null: bool) -> Probe:
    name = probe_name(moves, is_local)
    twin = [Draw("twin", moves, _SCREEN_TWIN, is_local, step.since)]
    null = [Draw("null", moves, _SCREEN_NULL, is_local, step.since)] if has_null else []
    return Probe(name, moves, is_local, null, twin)
