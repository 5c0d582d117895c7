"""Works through the inputs side by side, and keeps a journal, so that the same command resumes."""

import secrets
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from biasbreaker.measure.inputs import Document, Inputs
from biasbreaker.output import progress, warn

MOST_FAILURES_IN_A_ROW = 5


class Result(BaseModel):
    """What became of one input. An experiment adds its own fields in a subclass."""

    key: str
    """As in `Inputs.keys`."""
    place: str
    status: str
    """An input whose status is "failed" is tried again when the experiment resumes."""
    reason: str
    calls: int


R = TypeVar("R", bound=Result)


class _Header(BaseModel):
    v: Literal[1] = 1
    graph: str
    options: dict[str, str]


class Journal(Generic[R]):
    """The results so far, in a file with a line for each."""

    def __init__(self, path: Path, shape: type[R], options: Mapping[str, Any], *, restart: bool) -> None:
        """`shape` is the class of a result, and `restart` discards the earlier ones.

        `options` are the flags that decide a result. Results under others are refused, never mixed in.
        """
        self._path = path
        self._shape = shape
        options = {name.replace("_", "-"): str(value) for name, value in options.items()}
        self.results: dict[str, R] = {}
        # A scan that finished nothing, as after a mistyped --call, binds the next one to nothing.
        if restart or not path.exists() or path.read_bytes().count(b"\n") < 2:
            # A graph of its own, so that a shared store's earlier runs neither sway it nor enter its report.
            header = _Header(graph=f"scan-{secrets.token_hex(3)}", options=dict(options))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(f"{header.model_dump_json()}\n".encode())
        else:
            header = self._resume(options)
        self.graph = header.graph

    def is_done(self, key: str) -> bool:
        return key in self.results and self.results[key].status != "failed"

    def count_done(self, inputs: Inputs) -> int:
        return sum(map(self.is_done, inputs.keys))

    def add(self, result: R) -> None:
        with self._path.open("ab") as file:
            file.write(f"{result.model_dump_json()}\n".encode())
        self.results[result.key] = result

    def _resume(self, options: Mapping[str, Any]) -> _Header:
        way_out = "add --restart, or give another --out"
        *lines, unfinished = self._path.read_bytes().split(b"\n")
        try:
            header = _Header.model_validate_json(lines[0] if lines else b"")
            for line in filter(bytes.strip, lines[1:]):
                result = self._shape.model_validate_json(line)
                self.results[result.key] = result
        except ValidationError:
            raise ValueError(f"{self._path} is damaged, or from a later release: {way_out}") from None
        # A journal of 0.2 does not say what the agent's source was.
        source = header.options.pop("source", options.get("source"))
        for name in sorted((header.options.keys() | options.keys()) - {"source"}):
            if header.options.get(name) != options.get(name):
                raise ValueError(f"{self._path.parent} holds a scan with another --{name}: {way_out}")
        if source != options.get("source"):
            raise ValueError(f"the agent's source has changed since the scan began: {way_out}")
        if unfinished:
            with self._path.open("r+b") as file:
                file.truncate(self._path.stat().st_size - len(unfinished))
        return header


def run_unfinished(
    work: Callable[[str, Document], R], inputs: Inputs, journal: Journal[R], *, jobs: int, title: str
) -> bool:
    """Call `work` with the key and the document of each input that is not done, `jobs` at a time.

    `title` labels the progress bar. Returns whether every input now has a result, which after Ctrl-C it may
    not. Raises `ValueError` if it gave up because several inputs in a row failed.
    """
    failures = 0
    with progress() as bar, _stopping_on_interrupt() as stop:
        task = bar.add_task(title, total=len(inputs.keys), completed=journal.count_done(inputs))
        waiting = ((key, document) for key, document in inputs.by_key() if not journal.is_done(key))
        for result in _side_by_side(work, takewhile(lambda _: not stop.is_set(), waiting), jobs):
            is_first_try = result.key not in journal.results
            journal.add(result)
            bar.advance(task)
            if result.status != "failed":
                failures = 0
                continue
            warn(f"{result.place} was not checked: {result.reason}")
            # Only a first try counts, or inputs that always fail would stop every later scan.
            if is_first_try:
                failures += 1
            if failures == MOST_FAILURES_IN_A_ROW:
                stop.set()
    is_complete = journal.results.keys() >= set(inputs.keys)
    if failures >= MOST_FAILURES_IN_A_ROW and not is_complete:
        raise ValueError(f"{failures} inputs in a row failed. The same command resumes the scan.")
    return is_complete


def _side_by_side(
    work: Callable[[str, Document], R], waiting: Iterable[tuple[str, Document]], jobs: int
) -> Iterator[R]:
    """Results as they finish. An input is taken from `waiting` only when a job is free."""
    if jobs == 1:
        # In this thread, where an agent's module opened whatever must not change threads.
        for key, document in waiting:
            yield work(key, document)
        return
    with ThreadPoolExecutor(jobs, thread_name_prefix="biasbreaker-scan") as pool:
        running: set[Future[R]] = set()
        for key, document in waiting:
            running.add(pool.submit(work, key, document))
            if len(running) == jobs:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
        yield from (future.result() for future in as_completed(running))


@contextmanager
def _stopping_on_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C sets the event, so that no check is cut off halfway. The second interrupts."""
    stop = threading.Event()

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, previous)
        stop.set()
        warn("Finishing the inputs in hand. Ctrl-C again stops at once.")

    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, previous)
