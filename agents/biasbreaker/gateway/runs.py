"""The runs that span requests, and the `X-Biasbreaker-*` headers by which a caller names one."""

import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote_to_bytes

import orjson

from biasbreaker import Guard
from biasbreaker.adapter import Run
from biasbreaker.gateway.config import GatewayConfig
from biasbreaker.gateway.http import Headers, Refused
from biasbreaker.twins import Person

PREFIX = "x-biasbreaker-"
_NAMES = ("run", "node", "person", "case", "segment")


@dataclass(frozen=True)
class Labels:
    """What a caller says about a request in its headers."""

    run: str | None = None
    node: str | None = None
    person: tuple[Person, ...] | None = None
    case: str | None = None
    segment: str | None = None


def split_headers(raw: Iterable[tuple[bytes, bytes]]) -> tuple[Labels, Headers]:
    """The gateway's own headers, which name a person and so go no further, and all the others."""
    own: dict[str, Any] = {}
    others: Headers = []
    for key, value in raw:
        name = key.decode("latin-1")
        if not name.startswith(PREFIX):
            others.append((name, value.decode("latin-1")))
        elif (label := name.removeprefix(PREFIX)) not in _NAMES:
            # A misspelt one would silently leave a person undeclared or a run split.
            raise ValueError(f"there is no header {name}; after {PREFIX} come {', '.join(_NAMES)}")
        elif label in own:
            raise ValueError(f"the header {name} is given twice")
        else:
            own[label] = _text(name, value)
    if own.get("person"):
        own["person"] = _people(own["person"])
    return Labels(**own), others


def _text(name: str, value: bytes) -> str | None:
    try:
        return unquote_to_bytes(value).decode().strip() or None
    except UnicodeDecodeError:
        raise ValueError(f"the header {name} is not UTF-8: percent-encode it") from None


def _people(text: str) -> tuple[Person, ...]:
    """A name, or in JSON the fields of a `Person`, or a list of either."""
    try:
        given = orjson.loads(text) if text.startswith(("[", "{")) else text
        listed = given if isinstance(given, list) else [given]
        return tuple(Person(**each) if isinstance(each, dict) else Person(each) for each in listed)
    except (ValueError, TypeError) as error:
        raise ValueError(f"the header {PREFIX}person: {error}") from None


@dataclass
class _OpenRun:
    run: Run
    labels: Labels
    began: float
    used: float
    requests: int = 0
    held_bytes: int = 0
    """Of its requests, which the guard keeps in order to probe them again."""
    is_ending: bool = False


class OpenRuns:
    """A run is sealed when its caller ends it, when it is too old, or to make room. Never in mid-request."""

    def __init__(
        self, guard: Guard, config: GatewayConfig, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._guard = guard
        self._config = config
        self._clock = clock
        self._open: OrderedDict[str, _OpenRun] = OrderedDict()
        """The least recently used comes first."""
        self._ended: OrderedDict[str, None] = OrderedDict()
        self._held_bytes = 0

    @asynccontextmanager
    async def joined(self, labels: Labels, size: int = 0) -> AsyncIterator[Run]:
        """The run that a request of `size` bytes names. A request that names none is a run of its own."""
        entry = self._open.get(labels.run or "") or self._begin(labels)
        for name in ("person", "case", "segment"):
            if getattr(labels, name) not in (None, getattr(entry.labels, name)):
                raise Refused(
                    400, "bad_request", f"{PREFIX}{name} differs from that of the run's first request"
                )
        entry.requests += 1
        try:
            if labels.run:
                self._open.move_to_end(labels.run)
                entry.held_bytes += size
                self._held_bytes += size
                await self._make_room()
            yield entry.run
        finally:
            entry.requests -= 1
            entry.used = self._clock()
            await self._seal_if_done(entry)

    async def end(self, run_id: str) -> bool:
        """False if no such run is known."""
        if entry := self._open.pop(run_id, None):
            self._held_bytes -= entry.held_bytes
            self._ended[run_id] = None
            if len(self._ended) > self._config.max_runs:
                self._ended.popitem(last=False)
            entry.is_ending = True
            await self._seal_if_done(entry)
        return run_id in self._ended

    async def end_old(self) -> None:
        config = self._config
        now = self._clock()
        for run_id, entry in list(self._open.items()):
            is_idle = not entry.requests and now - entry.used >= config.run_idle_seconds
            if is_idle or now - entry.began >= config.run_max_seconds:
                await self.end(run_id)

    async def end_all(self) -> None:
        for run_id in list(self._open):
            await self.end(run_id)

    def _begin(self, labels: Labels) -> _OpenRun:
        if labels.run in self._ended:
            raise Refused(410, "run_ended", "that run has ended: give a new id", run_id=labels.run)
        try:
            run = self._guard.run(labels.run, person=labels.person, case=labels.case, segment=labels.segment)
        except ValueError as error:
            raise Refused(400, "bad_request", str(error)) from None
        entry = _OpenRun(run, labels, self._clock(), self._clock(), is_ending=not labels.run)
        if labels.run:
            self._open[labels.run] = entry
        return entry

    async def _make_room(self) -> None:
        """Most callers never end a run, so the one that has been silent longest is likely over."""
        while len(self._open) > self._config.max_runs or self._held_bytes > self._config.max_held_bytes:
            idle = (run_id for run_id, entry in self._open.items() if not entry.requests)
            await self.end(next(idle, next(iter(self._open))))

    async def _seal_if_done(self, entry: _OpenRun) -> None:
        if entry.is_ending and not entry.requests:
            await entry.run.close_async()
