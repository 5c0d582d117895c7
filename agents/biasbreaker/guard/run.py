"""A run: one pass through the graph, about one person. It travels in a context variable, or by hand."""

import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any, Self

from biasbreaker.drivers import ASYNC, SYNC, Driver, drive
from biasbreaker.errors import Frozen
from biasbreaker.guard.context import GuardContext
from biasbreaker.guard.probe_context import in_probe
from biasbreaker.guard.session import RunSession
from biasbreaker.review import Reviews
from biasbreaker.twins import People
from biasbreaker_topics import limits
from biasbreaker_topics.base import Action
from biasbreaker_topics.decisions import Decision

_ENTERED: ContextVar[tuple["Run", ...]] = ContextVar("biasbreaker_runs", default=())


class Run:
    """A context manager, sync or async, from `guard.run()` or `guard.resume()`.

    An adapter may instead hand it to each `check`, and `close` it at the end.
    """

    released: Any = None
    """In a resumed run, the output that the reviewer approved or put in its place, as JSON values."""

    def __init__(
        self,
        context: GuardContext,
        run_id: str | None = None,
        resumes: tuple[str, str | None] | None = None,
        *,
        person: People | None = None,
        case: str | None = None,
        segment: str | None = None,
    ) -> None:
        for what, name in (("a run id", run_id), ("a case", case), ("a segment", segment)):
            if name is not None and not (isinstance(name, str) and 0 < len(name) <= limits.NAME_LENGTH):
                raise ValueError(f"{what} is a string of 1 to {limits.NAME_LENGTH} characters")
        self.run_id = run_id or uuid.uuid4().hex
        self._resumes = resumes
        self._session = RunSession(
            context, self.run_id, resumes[0] if resumes else None, person, case, segment
        )

    @property
    def decisions(self) -> list[Decision]:
        """Every decision so far, in order, `resample` among them."""
        return list(self._session.decisions)

    @contextmanager
    def joined(self) -> Iterator[None]:
        """Guarded calls in this block belong to the run, which stays open after it."""
        token = _ENTERED.set((*_ENTERED.get(), self))
        try:
            yield
        finally:
            _ENTERED.reset(token)

    def close(self) -> None:
        drive(self._close(SYNC))

    async def close_async(self) -> None:
        await self._close(ASYNC)

    def __enter__(self) -> Self:
        return drive(self._enter(SYNC))

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return await self._enter(ASYNC)

    async def __aexit__(self, *_: object) -> None:
        await self.close_async()

    async def _enter(self, driver: Driver) -> Self:
        if self._session.is_over or self in _ENTERED.get():
            raise RuntimeError("a run is entered once: call guard.run() again")
        if self._resumes:
            self.released = await self._take_up(driver, *self._resumes)
        _ENTERED.set((*_ENTERED.get(), self))
        return self

    async def _close(self, driver: Driver) -> None:
        _ENTERED.set(tuple(run for run in _ENTERED.get() if run is not self))
        if not (in_probe() or self._session.is_over):
            await self._session.end(driver)

    async def _take_up(self, driver: Driver, run_id: str, output_id: str | None) -> Any:
        context = self._session.context
        incident = await driver.call(Reviews(context.engine).incident, run_id, output_id)
        if incident.graph != context.topology.graph:
            raise ValueError(f"the run {run_id!r} belongs to the graph {incident.graph!r}")
        incident = await context.reviews.verdict(driver, run_id, incident.event_id) or incident
        if incident.decision.action is not Action.PROMOTE:
            raise Frozen(incident.decision)
        return await context.reviews.released(driver, incident)


def current_run(context: GuardContext | None) -> Run | None:
    """The innermost open run of this guard, or with None of any guard."""
    runs = (run for run in reversed(_ENTERED.get()) if not run._session.is_over)
    return next((run for run in runs if context in (None, run._session.context)), None)


@asynccontextmanager
async def in_a_run(context: GuardContext, driver: Driver, run: Run | None = None) -> AsyncIterator[Run]:
    """Joins `run`, or else the current one. A call outside any run is a run of its own."""
    joined = run or current_run(context)
    run = joined or Run(context)
    if run._session.is_over or run._session.context is not context:
        raise ValueError(f"the run {run.run_id!r} is closed, or belongs to another guard")
    try:
        with run.joined():
            yield run
    finally:
        if not joined:
            await run._session.end(driver)
