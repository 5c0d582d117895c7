"""The runs that span requests, and the `X-Biasbreaker-*` headers by which a caller names one."""

import secrets
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote_to_bytes

import orjson

from biasbreaker import Guard
from biasbreaker.adapter import ASYNC, Run
from biasbreaker.gateway.config import GatewayConfig
from biasbreaker.gateway.http import Headers, Refused
from biasbreaker.twins import Person
from biasbreaker_topics import limits
from biasbreaker_topics.base import Action
from biasbreaker_topics.decisions import Code

PREFIX = "x-biasbreaker-"
_NAMES = ("run", "node", "person", "case", "segment")
_SHARED_ID = "another API key has used this run's id, and its requests are in a run of their own"

_Key = tuple[int, str]
"""A caller, as the hash of their credential, and their name for a run."""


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
class OpenRun:
    run: Run
    labels: Labels
    began: float
    used: float
    remark: str | None = None
    """Why its checks can only be partial."""
    requests: int = 0
    held_bytes: int = 0
    """Of its requests, which the guard keeps in order to probe them again."""
    largest: int = 0
    is_ending: bool = False


class OpenRuns:
    """A run is sealed when its caller ends it, when it is too old, or to make room. Never in mid-request.

    A run belongs to one API key, since its later twins send its earlier requests again.
    """

    def __init__(
        self, guard: Guard, config: GatewayConfig, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._guard = guard
        self._config = config
        self._clock = clock
        self._open: OrderedDict[_Key, OpenRun] = OrderedDict()
        """The least recently used comes first."""
        self._ended: OrderedDict[_Key, None] = OrderedDict()
        self._owners: dict[str, int] = {}
        """Who was the first to use each name, open or ended, and so has it as their run's id."""
        self._held_bytes = 0

    def __len__(self) -> int:
        return len(self._open)

    @asynccontextmanager
    async def joined(self, labels: Labels, size: int = 0, credential: str = "") -> AsyncIterator[OpenRun]:
        """The run that a request of `size` bytes names. A request that names none is a run of its own."""
        key = (hash(credential), labels.run or "")
        entry = self._open.get(key) or self._begin(key, labels)
        for name in ("person", "case", "segment"):
            if getattr(labels, name) not in (None, getattr(entry.labels, name)):
                raise Refused(
                    400, "bad_request", f"{PREFIX}{name} differs from that of the run's first request"
                )
        entry.requests += 1
        entry.largest = max(entry.largest, size)
        try:
            if not entry.is_ending:
                self._open.move_to_end(key)
                entry.held_bytes += size
                self._held_bytes += size
                await self._make_room()
            yield entry
        finally:
            entry.requests -= 1
            entry.used = self._clock()
            await self._seal_if_done(entry)

    async def end(self, name: str, credential: str = "") -> bool:
        """End the caller's run, or with no credential that of the name's owner. False if there is none."""
        key = (hash(credential), name)
        if not credential and key not in self._open:
            key = (self._owners.get(name, key[0]), name)
        await self._end(key)
        return key in self._ended or self._guard.is_blind

    async def end_old(self) -> None:
        config = self._config
        now = self._clock()
        for key, entry in list(self._open.items()):
            is_idle = not entry.requests and now - entry.used >= config.run_idle_seconds
            if is_idle or now - entry.began >= config.run_max_seconds:
                await self._end(key)

    async def hand_over(self) -> None:
        """The gateway is stopping. Its runs stay open for another to go on with, unless they need an end."""
        await ASYNC.call(self._guard.background_checks.drain)
        for key, entry in list(self._open.items()):
            if _needs_its_end(entry.run):
                await self._end(key)

    def _begin(self, key: _Key, labels: Labels) -> OpenRun:
        caller, name = key
        if key in self._ended:
            raise Refused(410, "run_ended", "that run has ended: give a new id", run_id=name)
        # Blind mode keeps nothing between requests, so each is a run, and any gateway can serve the next.
        is_kept = bool(name) and not self._guard.is_blind
        is_taken = self._owners.get(name, caller) != caller
        run_id = labels.run
        if 0 < len(name) <= limits.NAME_LENGTH and (is_taken or not is_kept):
            suffix = f"~{secrets.token_hex(6)}"
            run_id = name[: limits.NAME_LENGTH - len(suffix)] + suffix
        try:
            run = self._guard.run(run_id, person=labels.person, case=labels.case, segment=labels.segment)
        except ValueError as error:
            raise Refused(400, "bad_request", str(error)) from None
        entry = OpenRun(run, labels, self._clock(), self._clock(), is_ending=not is_kept)
        if is_kept:
            self._open[key] = entry
            self._owners.setdefault(name, caller)
        if is_taken:  # It may be one pipeline whose agents have a key each.
            entry.remark = _SHARED_ID
        return entry

    async def _end(self, key: _Key) -> None:
        if not (entry := self._open.pop(key, None)):
            return
        self._held_bytes -= entry.held_bytes
        self._ended[key] = None
        if len(self._ended) > self._config.max_runs:
            (caller, name), _ = self._ended.popitem(last=False)
            if self._owners.get(name) == caller:
                del self._owners[name]
        entry.is_ending = True
        await self._seal_if_done(entry)

    async def _make_room(self) -> None:
        """Most callers never end a run, so the one that has been silent longest is likely over."""
        while len(self._open) > self._config.max_runs or self._held_bytes > self._config.max_held_bytes:
            idle = (key for key, entry in self._open.items() if not entry.requests)
            await self._end(next(idle, next(iter(self._open))))

    async def _seal_if_done(self, entry: OpenRun) -> None:
        if entry.is_ending and not entry.requests:
            await entry.run.close_async()


def _needs_its_end(run: Run) -> bool:
    """Only its end hands a frozen output to a reviewer, and records one that got no decision."""
    latest = {decision.output_id or decision.event_id: decision for decision in run.decisions}
    return any(one.action is Action.FREEZE or one.code is Code.UNANSWERED for one in latest.values())
