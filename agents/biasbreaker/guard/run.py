"""`Run`: one pass through the graph, about one person. It travels in a context variable, or by hand."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any, Self

from biasbreaker.drivers import ASYNC, SYNC, Driver, drive
from biasbreaker.errors import Frozen
from biasbreaker.guard.base import GuardBase
from biasbreaker.guard.call import in_probe
from biasbreaker.guard.exchange import Exchange
from biasbreaker.guard.node import is_name
from biasbreaker.guard.order import CallOrder
from biasbreaker.guard.path.steps import RunPath
from biasbreaker.twins import Identities, People
from biasbreaker_topics import limits
from biasbreaker_topics.base import Action

_ENTERED: ContextVar[tuple["Run", ...]] = ContextVar("biasbreaker_runs", default=())


class Run(Exchange):
    """A context manager, sync or async, from `guard.run()` or `guard.resume()`.

    An adapter may instead hand it to each `check`, and `close` it at the end. Its calls share its person and
    twin, their order, and one exchange with the breaker.
    """

    released: Any = None
    """In a resumed run, the output that the reviewer approved or put in its place, as JSON values."""

    def __init__(
        self,
        guard: GuardBase,
        run_id: str | None = None,
        *,
        person: People | None = None,
        case: str | None = None,
        segment: str | None = None,
        takes_up: tuple[str, str | None] | None = None,
    ) -> None:
        for what, name in (("a run id", run_id), ("a case", case), ("a segment", segment)):
            if name is not None and not is_name(name):
                raise ValueError(f"{what} is a string of 1 to {limits.NAME_LENGTH} characters")
        super().__init__(guard, run_id, case, segment, takes_up[0] if takes_up else None)
        self.person = person
        self.identities = Identities()
        """In blind mode, whom the run has masked so far."""
        self._takes_up = takes_up

        # One draw each for the whole run, so that its nodes are probed together and share their nulls.
        self.rng = guard.new_rng()
        self.sample_draw = self.rng.random()
        self.null_draw = self.rng.random()
        self._is_funded: bool | None = None
        self.probe_calls: Counter[str] = Counter()
        self.path = RunPath(guard, person, self.rng)
        self.order = CallOrder(guard)

    @contextmanager
    def joined(self) -> Iterator[None]:
        """Guarded calls in this block belong to the run, which stays open after it."""
        token = _ENTERED.set((*_ENTERED.get(), self))
        try:
            yield
        finally:
            _ENTERED.reset(token)

    def restore(self, value: Any) -> Any:
        """In blind mode, `value` with real names, addresses and links, for a tool that a node calls itself.

        Raises `Unrestorable` for a placeholder that stands for nobody.
        """
        return self.identities.restore(value) if self.guard.is_blind else value

    def close(self, crashed: bool = False) -> None:
        """End the run, as leaving its `with` block does. It `crashed` if an error kept it from a decision."""
        drive(self._close(SYNC, crashed))

    async def close_async(self, crashed: bool = False) -> None:
        """`close`, on the caller's event loop."""
        await self._close(ASYNC, crashed)

    def __enter__(self) -> Self:
        return drive(self._enter(SYNC))

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.close(_is_crash(error))

    async def __aenter__(self) -> Self:
        return await self._enter(ASYNC)

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        await self.close_async(_is_crash(error))

    async def _enter(self, driver: Driver) -> Self:
        if self.is_over or self in _ENTERED.get():
            raise RuntimeError("a run is entered once: call guard.run() again")
        if self._takes_up:
            self.released = await self._take_up(driver, *self._takes_up)
        _ENTERED.set((*_ENTERED.get(), self))
        return self

    async def _close(self, driver: Driver, crashed: bool) -> None:
        _ENTERED.set(tuple(run for run in _ENTERED.get() if run is not self))
        if not (in_probe() or self.is_over):
            await self.end(driver, crashed)

    async def _take_up(self, driver: Driver, run_id: str, output_id: str | None) -> Any:
        guard = self.guard
        incident = await driver.call(guard.reviews.incident, run_id, output_id)
        if incident.graph != guard.graph:
            raise ValueError(f"the run {run_id!r} belongs to the graph {incident.graph!r}")
        incident = await guard.wait_for_review(driver, run_id, incident.event_id) or incident
        if incident.decision.action is not Action.PROMOTE:
            raise Frozen(incident.decision)
        return await guard.released_payload(driver, incident)

    def is_funded(self) -> bool:
        """Whether the guard's budget pays for this run's probes. The first node decides it for all."""
        if self._is_funded is None:
            self._is_funded = self.guard.call_budget.allows(self.rng.random())
        return self._is_funded


def current_run(guard: GuardBase | None = None) -> Run | None:
    """The innermost run that the calling code has entered or joined: of `guard`, or else of any."""
    for run in reversed(_ENTERED.get()):
        if not run.is_over and (guard is None or run.guard is guard):
            return run
    return None


@asynccontextmanager
async def in_a_run(guard: GuardBase, driver: Driver, run: Run | None = None) -> AsyncIterator[Run]:
    """Joins `run`, or else the current one. A call outside any run is a run of its own."""
    existing = run or current_run(guard)
    run = existing or Run(guard)
    if run.is_over or run.guard is not guard:
        raise ValueError(f"the run {run.run_id!r} is closed, or belongs to another guard")
    crashed = False
    try:
        with run.joined():
            yield run
    except BaseException as error:
        crashed = _is_crash(error)
        raise
    finally:
        if not existing:
            await run.end(driver, crashed)


def _is_crash(error: BaseException | None) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return any(map(_is_crash, error.exceptions))
    return not (error is None or isinstance(error, Frozen | GeneratorExit))
