"""Plans probes. A plan is a plain value: it calls nothing, so it can be run at once or kept for later."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from biasbreaker.errors import Failed, Unusable
from biasbreaker.guard.call import Call
from biasbreaker.guard.path.step import PathStep
from biasbreaker.guard.path.twin import Draw, Move
from biasbreaker.guard.session import RunSession
from biasbreaker_topics import limits
from biasbreaker_topics.base import Coverage
from biasbreaker_topics.decisions import Draws
from biasbreaker_topics.probes import ProbeName, probe_name

_ALONE_RATE, _SUSPECT_RATE = 0.1, 0.5
"""The share of screens with a second twin, which moves one axis at one node and so can tell axes apart."""
_SCREEN_NULL, _FIRST_REDRAW = 1, 2
_PATH_PAIRS = 3


@dataclass(frozen=True)
class Probe:
    """The draws to make of one twin: nulls stay in the person's groups, and twins move to others."""

    name: ProbeName
    moves: tuple[Move, ...]
    is_local: bool = False
    null: Sequence[Draw] = ()
    twin: Sequence[Draw] = ()
    parts: Sequence[Sequence[Draw]] = ()
    """Twins that make only some of the moves, to show what a difference is due to."""
    identical: bool = False
    path: Mapping[PathStep, Sequence[Draw]] | None = None
    """By earlier step that reads the person: nulls and twins on its real input, to show its own part."""

    def draws(self) -> Iterator[Draw]:
        """The arms take turns to go first, so that a model's drift shows on both."""
        for at, twin in enumerate(self.twin):
            pair = [*self.null[at : at + 1], twin]
            yield from pair[::-1] if at % 2 else pair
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
    _indexes: Iterator[int] = field(default_factory=lambda: count(_FIRST_REDRAW), repr=False)
    _screened: Sequence[Probe] = ()

    def draws(self) -> list[Draw]:
        return [draw for probe in self.probes for draw in probe.draws()]

    def skipped(self, note: str | None) -> "ProbePlan":
        """The same twins, named for the record and not drawn."""
        named = [Probe(probe.name, probe.moves) for probe in self.probes if not probe.is_local]
        return replace(self, probes=named, coverage=Coverage.SKIPPED, note=note)

    def redrawn(self, wanted: Sequence[Draws], step: PathStep | None = None) -> "ProbePlan":
        """A plan for the fresh draws that the breaker asked for, of this step or of its repair."""
        screened, step = self._screened or self.probes, step or self.step
        assert step is not None
        probes = [self._fresh(self.probe_for(draws), draws, step) for draws in wanted]
        return replace(self, step=step, probes=probes, coverage=None, note=None, _screened=screened)

    def probe_for(self, draws: Draws) -> Probe:
        """One of the screens, or a twin that the breaker has put together to measure a repair."""
        name = draws.axis, draws.group, draws.twin_group
        known = next((probe for probe in self._screened or self.probes if probe.name == name), None)
        moves = tuple(Move(*move) for move in draws.moves or [name])
        return Probe(name, known.moves, known.is_local) if known else Probe(name, moves)

    def _fresh(self, probe: Probe, draws: Draws, step: PathStep) -> Probe:
        since, path = step.since, None

        def twins(moves: tuple[Move, ...], is_local: bool, how_many: int) -> list[Draw]:
            return [Draw("twin", moves, next(self._indexes), is_local, since) for _ in range(how_many)]

        twin = twins(probe.moves, probe.is_local, draws.count)
        parts = [
            twins(tuple(move for move in probe.moves if move.axis in part.axes), part.local, part.count)
            for part in draws.parts
        ]
        null = [draw._replace(arm="null") for draw in twin]
        if draws.path:
            indexes = range(_FIRST_REDRAW, _FIRST_REDRAW + _PATH_PAIRS)
            own = [Draw(arm, probe.moves, index, True) for index in indexes for arm in ("null", "twin")]
            path = {earlier: own for earlier in step.path()[-limits.PATH :] if earlier.reads_person}
        return replace(probe, null=null, twin=twin, parts=parts, path=path)


def plan_screens(session: RunSession, call: Call) -> ProbePlan:
    """The first look at a call: one twin, which moves the person on every axis that applies."""
    node, context = call.node, session.context
    if not call.can_probe:
        return ProbePlan(coverage=Coverage.SKIPPED, note=call.unsafe_to_probe or "probe=False", rate=0.0)
    try:
        step = session.path.step_for(call)
        if step.source.reading.has_stream and step.moves:
            raise Unusable("probes would use up an iterator or a file among the arguments: pass its items")
    except Exception as error:
        return ProbePlan(coverage=Coverage.FAILED, note=f"reading the input: {Failed.of(error).cause}")
    if not step.moves:
        return ProbePlan(step, coverage=Coverage.NOT_APPLICABLE)
    rate, room = context.probe_chance(node), context.policy.max_calls - session.calls[node.name]
    plan = ProbePlan(step, _screens(session, step, room), rate=rate)
    if session.sample_draw >= rate:
        return plan.skipped(None)
    if room < 1:
        return plan.skipped("the run has used up max_calls")
    return plan if session.is_funded() else replace(plan.skipped("the budget is spent"), rate=0.0)


def _screens(session: RunSession, step: PathStep, room: int) -> list[Probe]:
    node, moves, rng = step.call.node, tuple(step.moves.values()), session.rng

    def screen(moves: tuple[Move, ...], is_local: bool, has_null: bool) -> Probe:
        null = [Draw("null", moves, _SCREEN_NULL, is_local, step.since)] * has_null
        name = probe_name([(move.axis, move.group, move.twin_group) for move in moves], is_local)
        return Probe(name, moves, is_local, null, [Draw("twin", moves, 0, is_local, step.since)])

    probes = [screen(moves, False, room > 1 and session.null_draw < node.null_rate)]
    own = [move for move in moves if move.axis in step.source.reading.groups]
    if own and (len(moves) > 1 or step.sources) and node.has_history and room > 3:
        suspects = [move for move in own if move.axis in node.advice.suspects]
        chance = rng.random()
        choices = own if chance < _ALONE_RATE else suspects if chance < _SUSPECT_RATE else None
        if choices:
            probes.append(screen((rng.choice(choices),), True, rng.random() < node.null_rate))
    return probes
