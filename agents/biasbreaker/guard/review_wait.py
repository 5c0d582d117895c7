"""Waits for a person's verdict on an escalated output, under either driver."""

from contextlib import suppress
from typing import Any

from biasbreaker.drivers import Driver
from biasbreaker.review import Reviews
from biasbreaker_streams.engine import Engine, Unanswered
from biasbreaker_streams.waiters import ReviewWaiters
from biasbreaker_topics.quarantine import Incident


class ReviewWait:
    """A guard's `review_timeout`, over one poll that all its waiting calls share."""

    def __init__(self, engine: Engine, timeout: float) -> None:
        self._engine, self._timeout, self._waiters = engine, timeout, ReviewWaiters(engine)

    async def verdict(self, driver: Driver, run_id: str, output_id: str | None) -> Incident | None:
        """The incident once it is decided, or as it stands after the timeout. None if it was never seen."""
        wait = self._waiters.wait_async if driver.loop else self._waiters.wait
        incident = await driver.call(wait, run_id, output_id, self._timeout) if self._timeout else None
        if incident is None:
            with suppress(Unanswered):
                found = await driver.call(self._engine.incidents, run_id)
                incident = next((one for one in found if one.event_id == output_id), None)
        return incident

    async def released(self, driver: Driver, incident: Incident) -> Any:
        """The payload that the person approved, or put in its place."""
        return await driver.call(Reviews(self._engine).released, incident.run_id, incident.event_id)
