"""The `Engine` over a SQLite store, which threads, event loops and processes may share."""

import asyncio
import atexit
import logging
import os
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakSet

import orjson

from biasbreaker_streams.detect.profile import Profile
from biasbreaker_streams.embedded.database import has_table, is_busy
from biasbreaker_streams.embedded.store import Store
from biasbreaker_streams.engine import Losses, Request, Unanswered
from biasbreaker_topics.base import Action, CircuitState
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.evidence import profile_key
from biasbreaker_topics.quarantine import CaseLink, Held, Incident
from biasbreaker_topics.settings import Settings

_PAGE = 1000
_POLL_SECONDS = 0.2
_DEFAULT_WAIT = 30.0
# Lets the store's thread say why it gave up, before the caller gives up on the thread.
_GRACE_SECONDS = 0.05
_TELL_ASYNC_SECONDS = 0.5

T = TypeVar("T")

THREAD_NAME = "biasbreaker-store"
_READ_SECONDS = 30.0
_FLUSH_SECONDS = 0.25
_CLOSE_SECONDS = 5.0
_RETRY_SECONDS = 1.0
_FIRST_PAUSE = 0.0005
_LONGEST_PAUSE = 0.02
_MOST_QUEUED = 10_000

_log = logging.getLogger("biasbreaker")


class EmbeddedEngine:
    """Sync callers use the store on their own thread. Async callers hand it to the engine's one thread."""

    def __init__(self, folder: Path, settings: Settings, *, create: bool = True) -> None:
        """Open the store in `folder`. If there is none, `create` says whether to make one or to raise."""
        self._access = StoreAccess(folder, settings, create=create)

    def ask(self, request: Request, timeout: float) -> Decision:
        return _answer(request, self.process(request.events, request.run_id, timeout))

    async def ask_async(self, request: Request, timeout: float) -> Decision:
        access = self._access
        job = access.submit(access.write, request.events, request.run_id, time.monotonic() + timeout)
        return _answer(request, await self._result(job, timeout))

    async def _result(self, job: Future[T], timeout: float) -> T:
        try:
            async with asyncio.timeout(timeout + _GRACE_SECONDS):
                return await asyncio.wrap_future(job)
        except TimeoutError:
            raise Unanswered(self._access.trouble or f"the store gave no answer in {timeout:g} s") from None

    def tell(self, request: Request) -> None:
        self._access.enqueue(request)
        self._access.flush()

    async def tell_async(self, request: Request) -> None:
        access = self._access
        access.enqueue(request)
        job = access.submit(access.flush)
        if not access.trouble:
            # Unlike awaiting the job, `wait` leaves it running if the caller is cancelled.
            await asyncio.wait([asyncio.wrap_future(job)], timeout=_TELL_ASYNC_SECONDS)

    def is_forced_open(self, graph: str, node: str, version: str, timeout: float) -> bool:
        self._access.check_queue()
        key = profile_key(graph, node, version)
        return _is_forced(self._access.use(lambda store: store.profile(key), time.monotonic() + timeout))

    async def is_forced_open_async(self, graph: str, node: str, version: str, timeout: float) -> bool:
        """Every blind call asks, and the trip to the thread takes far longer than the answer."""
        self._access.check_queue()
        key = profile_key(graph, node, version)
        if (known := self._access.if_at_hand(lambda store: _is_forced(store.known_profile(key)))) is not None:
            return known
        job = self._access.submit(self.is_forced_open, graph, node, version, timeout)
        return await self._result(job, timeout)

    def unready(self, timeout: float) -> str | None:
        """A full disk shows only while events wait to be written."""
        try:
            self.process([], timeout=timeout)
        except (Unanswered, PermissionError, ValueError) as error:
            return str(error)
        return None

    def process(
        self, events: Sequence[bytes], run_id: str | None = None, timeout: float = _DEFAULT_WAIT
    ) -> list[Decision]:
        """Apply encoded events in one transaction, and return their decisions.

        `run_id` is their key, as on Kafka. `timeout` is how many seconds to wait for a busy store.
        """
        return self._access.write(events, run_id, time.monotonic() + timeout)

    def profiles(self) -> list[Profile]:
        return self._access.read(Store.profiles)

    def audit(self, last: int | None = None) -> Iterator[bytes]:
        end = self.audit_size()
        return self._records(0 if last is None else max(0, end - last), end)

    def audit_size(self) -> int:
        return int(self._access.query("SELECT coalesce(max(position), 0) FROM audit")[0][0])

    def incidents(self, run_id: str | None = None) -> list[Incident]:
        select = "SELECT value FROM quarantine WHERE kind = 'incident'"
        if run_id is None:
            rows = self._access.query(f"{select} ORDER BY at")
        else:
            rows = self._access.query(f"{select} AND run_id = ? ORDER BY at", run_id)
        return [Incident.model_validate_json(value) for (value,) in rows]

    def incidents_since(self, cursor: int | None) -> tuple[list[Incident], int]:
        (end,) = self._access.query("SELECT coalesce(max(rowid), 0) FROM quarantine")[0]
        if cursor is None or end <= cursor:
            return [], max(end, cursor or 0)
        changed = "SELECT value FROM quarantine WHERE rowid > ? AND rowid <= ? AND kind = 'incident'"
        rows = self._access.query(f"{changed} ORDER BY rowid", cursor, end)
        return [Incident.model_validate_json(value) for (value,) in rows], end

    def held(self, run_id: str) -> list[Held]:
        rows = self._access.query(
            "SELECT value FROM quarantine WHERE run_id = ? AND kind != 'incident' ORDER BY at", run_id
        )
        return [Held.model_validate_json(value) for (value,) in rows]

    def quarantined(self, runs: Collection[str]) -> list[Incident | Held]:
        query = "SELECT kind, value FROM quarantine WHERE run_id IN (SELECT value FROM json_each(?))"
        rows = self._access.query(query, orjson.dumps([*runs]).decode())
        return [(Incident if kind == "incident" else Held).model_validate_json(value) for kind, value in rows]

    def cases(self, case: str | None = None, *, runs: Collection[str] | None = None) -> list[CaseLink]:
        if not self._access.read(lambda store: has_table(store.connection, "cases")):
            return []
        conditions = {}
        if case is not None:
            conditions["name = ?"] = case
        if runs is not None:
            conditions["run_id IN (SELECT value FROM json_each(?))"] = orjson.dumps([*runs]).decode()
        where = " AND ".join(conditions) or "1"
        rows = self._access.query(f"SELECT link FROM cases WHERE {where} ORDER BY at", *conditions.values())
        return [CaseLink.model_validate_json(link) for (link,) in rows]

    def decisions(self) -> Iterator[Decision]:
        return self._follow(self.audit_size())

    def close(self) -> None:
        self._access.close()
        self._access.losses.report()

    def _follow(self, position: int) -> Iterator[Decision]:
        while True:
            end = self.audit_size()
            for line in self._records(position, end):
                if decision := orjson.loads(line).get("decision"):
                    yield Decision.model_validate(decision)
            position = end
            time.sleep(_POLL_SECONDS)

    def _records(self, after: int, end: int) -> Iterator[bytes]:
        for start in range(after, end, _PAGE):
            page = "SELECT record FROM audit WHERE position > ? AND position <= ? ORDER BY position"
            yield from (record for (record,) in self._access.query(page, start, min(end, start + _PAGE)))


def _is_forced(profile: Profile | None) -> bool:
    return profile is not None and profile.circuit.state is CircuitState.FORCED_OPEN


def _answer(request: Request, decisions: list[Decision]) -> Decision:
    if not decisions or decisions[-1].event_id not in (request.event_id, None):
        raise Unanswered(f"no decision is made for the event {request.event_id!r}")
    if decisions[0].event_id is None and decisions[-1].action is Action.REJECT:
        # A rejected `start` says more than the "unknown run" that follows from it.
        start = decisions[0]
        cause = {"event_id": request.event_id, "reason": start.reason, "code": start.code}
        return decisions[-1].model_copy(update=cause)
    return decisions[-1]


class StoreAccess:
    """Shares one connection to the store among a process's threads and event loops.

    The lock is held for work and never for waiting, so a locked file delays nobody past their deadline.
    """

    def __init__(self, folder: Path, settings: Settings, *, create: bool) -> None:
        self._folder = folder
        self._settings = settings
        self._create = create
        self._lock = threading.Lock()
        self._store: Store | None = None
        self._thread: ThreadPoolExecutor | None = None
        self._retry: threading.Timer | None = None
        self._queued: deque[Request] = deque()
        self.losses = Losses()
        self.trouble: str | None = None
        """Why the last write failed."""
        _ALL.add(self)
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            self.submit(self._open_or_log)
            return
        self._opened()

    def submit(self, work: Callable[..., T], *arguments: Any) -> Future[T]:
        """Run on a thread of our own: waiting in the loop's default executor would starve the application."""
        thread = self._thread or ThreadPoolExecutor(1, THREAD_NAME)
        self._thread = thread
        return thread.submit(work, *arguments)

    def write(self, events: Sequence[bytes], run_id: str | None, deadline: float) -> list[Decision]:
        """Apply what is queued, then these events."""

        def apply(store: Store) -> list[Decision]:
            self._apply_queued(store)
            return store.apply(events, run_id)

        return self._write(apply, deadline)

    def enqueue(self, request: Request) -> None:
        """Events that nobody waits for. They are applied before any later write."""
        if len(self._queued) < _MOST_QUEUED:
            self._queued.append(request)
        else:
            self.losses.add(self.trouble or "the store's queue is full", request)

    def check_queue(self) -> None:
        self.losses.report()
        if len(self._queued) >= _MOST_QUEUED // 2:
            raise Unanswered(f"{len(self._queued):,} messages wait to be written: {self.trouble}")

    def flush(self) -> None:
        """Apply what is queued if that takes little waiting, or else keep trying in the background."""
        if not self._queued:
            return
        patience = 0 if self.trouble else _FLUSH_SECONDS
        try:
            self._write(self._apply_queued, time.monotonic() + patience)
        except Unanswered as error:
            if self._retry is None:
                _log.warning("events are kept until they can be written: %s", error)
            if self._retry in (None, threading.current_thread()) or not self._retry.is_alive():
                retry = threading.Timer(_RETRY_SECONDS, self.flush)
                retry.daemon = True
                self._retry = retry
                retry.start()

    def read(self, work: Callable[[Store], T]) -> T:
        self.flush()
        return self.use(work, time.monotonic() + _READ_SECONDS)

    def query(self, statement: str, *parameters: object) -> list[Any]:
        return self.read(lambda store: store.connection.execute(statement, parameters).fetchall())

    def close(self) -> None:
        if self._queued or self._store or self._thread:
            self.submit(self._close).result()
        thread = self._thread
        self._thread = None
        if thread:
            thread.shutdown()

    def _close(self) -> None:
        if self._retry:
            self._retry.cancel()
        if self._queued:
            try:
                self._write(self._apply_queued, time.monotonic() + _CLOSE_SECONDS)
            except Unanswered as error:
                self.losses.add(f"closed first: {error}", *self._queued)
                self._queued.clear()
        with self._lock:
            self._disconnect()

    def _apply_queued(self, store: Store) -> None:
        while self._queued:
            try:
                store.apply(self._queued[0].events, None)
            except (sqlite3.Error, OSError):
                raise
            except Exception as error:
                # Trying again would fail again, and hold up every later write.
                self.losses.add(f"the breaker failed on it ({type(error).__name__})", self._queued[0])
            self._queued.popleft()

    def _write(self, work: Callable[[Store], T], deadline: float) -> T:
        try:
            result = self.use(work, deadline)
        except Unanswered as error:
            self.trouble = str(error)
            raise
        self.trouble = None
        return result

    def use(self, work: Callable[[Store], T], deadline: float) -> T:
        pause = _FIRST_PAUSE
        while self._lock.acquire(timeout=max(0.0, deadline - time.monotonic())):
            try:
                return work(self._opened())
            except (sqlite3.Error, OSError) as error:
                if not is_busy(error) or time.monotonic() + pause > deadline:
                    raise Unanswered(f"the store at {self._folder} failed: {error}") from error
            finally:
                self._lock.release()
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        raise Unanswered(f"the store at {self._folder} stayed busy with this process's other work")

    def if_at_hand(self, work: Callable[[Store], T]) -> T | None:
        """None unless the store is free and its memory up to date. It never waits, so a loop may call it."""
        if self._queued or not self._lock.acquire(blocking=False):
            return None
        try:
            return work(self._store) if self._store and self._store.is_current() else None
        except sqlite3.Error:
            return None
        finally:
            self._lock.release()

    def _opened(self) -> Store:
        if self._store is None:
            self._folder = self._folder.absolute()
            self._store = Store(self._folder, self._settings, create=self._create)
            self._create = False
        return self._store

    def _open_or_log(self) -> None:
        try:
            self.use(lambda store: None, time.monotonic() + _READ_SECONDS)
        except (Unanswered, ValueError) as error:
            _log.error("%s", error)

    def _disconnect(self) -> None:
        if self._store:
            self._store.connection.close()
            self._store = None


_ALL: WeakSet[StoreAccess] = WeakSet()
_FORKING: list[StoreAccess] = []


@atexit.register
def _write_what_is_queued() -> None:
    for access in list(_ALL):
        if access._queued:
            access._close()


def _before_fork() -> None:
    """A SQLite connection must not cross a fork, as under gunicorn's preload. Both sides open their own."""
    for access in list(_ALL):
        access._lock.acquire()
        _FORKING.append(access)
        access._disconnect()


def _after_fork() -> None:
    while _FORKING:
        _FORKING.pop()._lock.release()


def _in_child() -> None:
    for access in _FORKING:
        access._thread = None
        access._retry = None
        access._queued = deque()
        access.losses = Losses()
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
