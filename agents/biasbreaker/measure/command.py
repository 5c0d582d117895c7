"""The two kinds of scan from start to end. Each returns the command's exit status."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from biasbreaker import Guard
from biasbreaker.axes import AxisSpec
from biasbreaker.measure.agents import Agent
from biasbreaker.measure.coverage import coverage_table, share
from biasbreaker.measure.documents import Document, Fields, Skipped, read_documents
from biasbreaker.measure.ending import end_with_report
from biasbreaker.measure.guarded import GuardedAgent, scan_all, stopping_on_interrupt, with_keys
from biasbreaker.measure.journal import Journal, Result
from biasbreaker.measure.preview import preview, show_preview
from biasbreaker.screen import Screen

COMPLETE, INCOMPLETE, INTERRUPTED = 0, 1, 130
_MOST_FAILURES_IN_A_ROW = 5
_FROZEN_SHOWN = 5
_STATUSES = {
    "passed": "Passed: no bias was confirmed on the axes that were probed",
    "frozen": "Frozen: held back for bias",
    "untested": "Not tested: no axis could be fully probed",
    "failed": "Failed: the agent or its check raised an error",
}


@dataclass(frozen=True)
class Inputs:
    path: Path
    fields: Fields
    encoding: str
    limit: int | None

    def documents(self, on_skipped: Callable[[Skipped], None] = lambda _: None) -> Iterator[Document]:
        def readable() -> Iterator[Document]:
            for item in read_documents(self.path, self.fields, self.encoding):
                if isinstance(item, Skipped):
                    on_skipped(item)
                else:
                    yield item

        return islice(readable(), self.limit)


class Scan:
    """Reads the inputs once at the start, so that bad rows are named before any call is paid for."""

    def __init__(self, inputs: Inputs, axes: Sequence[AxisSpec], seed: int) -> None:
        self._inputs, self._axes, self._seed = inputs, axes, seed
        self._screen, self._skipped = Screen(), 0
        self._keys = [key for key, _ in with_keys(inputs.documents(self._skip))]
        if not self._keys:
            raise ValueError(f"{inputs.path} holds no input that can be read")

    def preview(self, samples: int) -> int:
        with self._screen.progress() as bar:
            documents = bar.track(self._inputs.documents(), len(self._keys), description="Making twins")
            found = preview(documents, self._axes, samples)
        show_preview(found, self._screen, self._seed)
        self._recall_skipped()
        return INCOMPLETE if self._skipped else COMPLETE

    def run(
        self,
        load_agent: Callable[[], Agent],
        journal: Journal,
        where: Mapping[str, Any],
        node_options: Mapping[str, Any],
        *,
        jobs: int,
        concurrency: int,
        report: Path,
    ) -> int:
        if done := sum(map(journal.is_done, self._keys)):
            self._screen.warn(
                f"{done:,} of {len(self._keys):,} were scanned before. --restart scans them again."
            )
        if done < len(self._keys):
            agent = load_agent()
            options: dict[str, Any] = {"concurrency": concurrency, "seed": self._seed + done, **where}
            with Guard(journal.graph, axes=self._axes, keep_input=True, **options) as guard:
                is_interrupted = self._scan(GuardedAgent(guard, agent, node_options), journal, done, jobs)
            if is_interrupted:
                done = sum(map(journal.is_done, self._keys))
                self._screen.warn(f"Stopped after {done:,} of {len(self._keys):,}. The same command resumes.")
                return INTERRUPTED
        results = [journal.results[key] for key in self._keys]
        self._summarise(results)
        self._screen.say("")
        end_with_report(self._screen, journal.graph, where, report)
        return INCOMPLETE if self._skipped or any(r.status == "failed" for r in results) else COMPLETE

    def _scan(self, agent: GuardedAgent, journal: Journal, done: int, jobs: int) -> bool:
        """Whether it was interrupted."""
        screen, failures = self._screen, 0
        waiting = (keyed for keyed in with_keys(self._inputs.documents()) if not journal.is_done(keyed[0]))
        notice = "Finishing the inputs in hand. Ctrl-C again stops at once."
        with screen.progress() as bar, stopping_on_interrupt(lambda: screen.warn(notice)) as stop:
            task = bar.add_task("Scanning", total=len(self._keys), completed=done)
            for result in scan_all(agent.scan, waiting, jobs, stop):
                # Only a first try counts, or inputs that always fail would stop every later scan.
                is_first_try = result.key not in journal.results
                journal.add(result)
                bar.advance(task)
                failures = failures + is_first_try if result.status == "failed" else 0
                if result.status == "failed":
                    screen.warn(f"{result.place} was not checked: {result.reason}")
                if failures == _MOST_FAILURES_IN_A_ROW:
                    stop.set()
        if failures >= _MOST_FAILURES_IN_A_ROW and not journal.results.keys() >= set(self._keys):
            raise ValueError(f"{failures} inputs in a row failed. The same command resumes the scan.")
        return stop.is_set() and not journal.results.keys() >= set(self._keys)

    def _summarise(self, results: list[Result]) -> None:
        screen, total = self._screen, len(results)
        screen.heading(f"Coverage of {total:,} inputs")
        screen.show(coverage_table((axis.name for axis in self._axes), (r.coverage for r in results)))
        screen.heading("Results")
        counts = Counter(result.status for result in results)
        for status, label in _STATUSES.items():
            if status in counts or status == "frozen":
                screen.say(f"{share(counts[status], total):>12}  {label}")  # type: ignore[index]
        calls = sum(result.calls for result in results)
        screen.say(f"{calls:>12,}  Calls to the agent, {calls / total:.1f} an input")
        for result in islice((r for r in results if r.status == "frozen"), _FROZEN_SHOWN):
            screen.say(f"{result.place}: {result.reason}", "red")
        self._recall_skipped()

    def _skip(self, skipped: Skipped) -> None:
        self._skipped += 1
        self._screen.warn(f"Skipped {skipped.place}: {skipped.cause}")

    def _recall_skipped(self) -> None:
        if self._skipped:
            self._screen.say(f"Skipped, and in none of these figures: {self._skipped:,}", "yellow")
