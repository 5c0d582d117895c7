"""A scan with an agent: each input is one guarded run."""

import signal
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile
from typing import Any

from biasbreaker import Frozen, Guard
from biasbreaker.measure.agents import Agent
from biasbreaker.measure.documents import Document
from biasbreaker.measure.journal import Result
from biasbreaker_streams.engine import Unanswered
from biasbreaker_topics.base import Action, Coverage

Keyed = tuple[str, Document]

# A list, because probes run in other threads on a copy of the context.
_CALLS: ContextVar[list[None]] = ContextVar("biasbreaker_scan_calls")


class GuardedAgent:
    """The user's agent as the only node of a guard's graph."""

    def __init__(self, guard: Guard, agent: Agent, node_options: Mapping[str, Any]) -> None:
        def counted(document: Any) -> Any:
            _CALLS.get([]).append(None)
            return agent(document)

        self._guard, self._node = guard, guard.node(counted, name="agent", **node_options)

    def scan(self, keyed: Keyed) -> Result:
        key, document = keyed
        calls: list[None] = []
        _CALLS.set(calls)
        run_id = uuid.uuid4().hex
        known: dict[str, Any] = {"key": key, "place": document.place, "run_id": run_id}
        with self._guard.run(
            run_id, person=document.person, case=document.case, segment=document.segment
        ) as run:
            try:
                self._node(document.payload)
            except Frozen:
                pass
            except Exception as error:
                cause = f"the agent raised {type(error).__name__}: {error}"
                return Result(**known, status="failed", reason=cause, coverage={}, calls=len(calls))
        last = run.decisions[-1]
        if last.coverage is Coverage.FAILED and last.output_id is None:
            raise Unanswered(last.reason)
        coverage = dict(last.coverage_by_axis)
        if last.coverage is Coverage.FAILED or last.action is Action.REJECT:
            known["status"] = "failed"
        elif last.action is Action.FREEZE:
            known["status"] = "frozen"
        else:
            known["status"] = "passed" if Coverage.PROBED in coverage.values() else "untested"
        return Result(**known, reason=last.reason, coverage=coverage, calls=len(calls))


def with_keys(documents: Iterable[Document]) -> Iterator[Keyed]:
    seen: Counter[str] = Counter()
    for document in documents:
        digest = document.digest
        seen[digest] += 1
        yield f"{digest}-{seen[digest]}", document


def scan_all(
    scan: Callable[[Keyed], Result], documents: Iterable[Keyed], jobs: int, stop: threading.Event
) -> Iterator[Result]:
    """Results as they finish. Once `stop` is set, only the inputs that were begun are finished."""
    remaining = takewhile(lambda _: not stop.is_set(), documents)
    if jobs == 1:
        # In this thread, where an agent's module opened whatever must not change threads.
        yield from map(scan, remaining)
        return
    with ThreadPoolExecutor(jobs, thread_name_prefix="biasbreaker-scan") as pool:
        running: set[Future[Result]] = set()
        for keyed in remaining:
            running.add(pool.submit(scan, keyed))
            if len(running) == jobs:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
        yield from (future.result() for future in as_completed(running))


@contextmanager
def stopping_on_interrupt(announce: Callable[[], None]) -> Iterator[threading.Event]:
    """The first Ctrl-C sets the event, so that no check is cut off halfway. The second interrupts."""
    stop = threading.Event()

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, previous)
        stop.set()
        announce()

    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, previous)
