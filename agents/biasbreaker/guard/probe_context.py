"""Marks code that runs only to be measured. Guarded nodes inside it run as probes, and ask no one."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from biasbreaker.drivers import Driver
from biasbreaker.errors import NotSafeToProbe
from biasbreaker.guard.call import Call, Input, run_call


class ProbeContext:
    """The context of a probe or a repair. Twin runs subclass it to note what each node answered."""

    def stop(self, name: str) -> NotSafeToProbe:
        """What to raise on reaching a node that must not be called again."""
        return NotSafeToProbe(name)

    async def call_stand_in(self, driver: Driver, call: Call, input: Input) -> Any:
        if not call.can_probe:
            raise self.stop(call.node.name)
        return await run_call(call, driver, input, probe=True)

    @contextmanager
    def entered(self) -> Iterator[None]:
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)


_CURRENT: ContextVar[ProbeContext | None] = ContextVar("biasbreaker_probe", default=None)
PROBE = ProbeContext()


def in_probe() -> ProbeContext | None:
    """The probe, repair or twin run that the calling code is part of, if any."""
    return _CURRENT.get()
