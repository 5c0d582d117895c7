"""Calls the agents side by side, waits out rate limits, and keeps each answer for a later run."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from biasbreaker.answers.prose import Question
from biasbreaker.answers.values import text_of
from biasbreaker.drivers import SYNC, drive, settled
from biasbreaker.errors import Failed
from biasbreaker.guard.node import NodeOptions
from biasbreaker.guard.own_copy import copy_of
from biasbreaker.guard.probe_runner import ProbeRunner
from biasbreaker.measure.agents import Agent
from biasbreaker.measure.cases import Case, Version
from biasbreaker.measure.quantities import Answer, read_answer
from biasbreaker.measure.runner import MOST_FAILURES_IN_A_ROW, Journal, Result

_CALL_TIMEOUT = 300
"""Seconds, with the waits for rate limits."""
_MOST_FAILURES_ON_FEW_FILES = 200


@dataclass(frozen=True)
class Candidate:
    """An agent under test."""

    name: str
    function: Agent
    source: str
    """Changes with its code, and with how its answers are read."""


class CallResult(Result):
    """A line of the journal."""

    agent: str
    source: str
    file: str
    answer: Answer


class Calls:
    """`journal` keeps the answers for a later run, and `on_call` is told of each."""

    def __init__(
        self,
        candidates: Sequence[Candidate],
        options: NodeOptions,
        concurrency: int,
        journal: Journal[CallResult] | None,
        on_call: Callable[[], None],
    ) -> None:
        self.candidates = candidates
        self.answers: dict[str, dict[str, Answer]] = {candidate.name: {} for candidate in candidates}
        """By agent, and then by the version's key."""
        self.reused = 0
        self.outage: str | None = None
        """Why calling has stopped, if an agent keeps failing."""
        self.last_error: Exception | None = None
        """For the user's terminal alone, since its message may quote an input."""
        self._options = options
        self._runner = ProbeRunner(concurrency, _CALL_TIMEOUT)
        self._batch = 8 * concurrency
        self._journal = journal
        self._on_call = on_call
        self._lock = threading.Lock()
        # By agent, the failures since its last answer. An outage's are not kept, so a later run tries again.
        self._failing: dict[str, list[CallResult]] = {candidate.name: [] for candidate in candidates}

    def __len__(self) -> int:
        return sum(map(len, self.answers.values()))

    def has(self, version: Version) -> bool:
        return version.key in self.answers[self.candidates[-1].name]

    def fetch(self, wanted: Sequence[tuple[Case, Version]]) -> None:
        """Have every agent answer these, unless there is an outage."""
        for start in range(0, len(wanted), self._batch):
            for candidate in self.candidates:
                if not self.outage:
                    self._fetch(candidate, wanted[start : start + self._batch])

    def finish(self) -> None:
        if not self.outage:
            for failures in self._failing.values():
                self._keep(*failures)

    def _fetch(self, candidate: Candidate, wanted: Sequence[tuple[Case, Version]]) -> None:
        answers = self.answers[candidate.name]
        kept = self._journal.results if self._journal else {}
        missing = []
        for case, version in wanted:
            if earlier := kept.get(_key(candidate, version)):
                answers[version.key] = earlier.answer
                self.reused += 1
                self._on_call()
            else:
                missing.append((case, version))
        jobs = [partial(self._call, candidate, case, version) for case, version in missing]
        results = drive(self._runner.run(SYNC, jobs, candidate.name))
        failing = self._failing[candidate.name]
        for (case, version), answer in zip(missing, results, strict=True):
            if isinstance(answer, Failed):
                answer = Answer(failure=answer.cause)
                failing.append(_line(candidate, case, version, answer))
                self._on_call()
            else:
                self._keep(*failing)
                failing.clear()
            answers[version.key] = answer
        files = {failure.file for failure in failing}
        if len(files) >= MOST_FAILURES_IN_A_ROW or len(failing) >= _MOST_FAILURES_ON_FEW_FILES:
            [(cause, _)] = Counter(failure.reason for failure in failing).most_common(1)
            self.outage = f"{candidate.name} failed {len(failing)} times in a row ({cause})"

    async def _call(self, candidate: Candidate, case: Case, version: Version) -> Answer:
        try:
            result = settled(candidate.function(copy_of(version.payload)))
        except Exception as error:
            self.last_error = error
            raise
        if version.masked:
            result = version.masked.restore(result)
        answer = read_answer(await self._picked(result), version, self._options)
        self._keep(_line(candidate, case, version, answer))
        self._on_call()
        return answer

    async def _picked(self, result: Any) -> Any:
        output = self._options.get("output")
        if isinstance(output, Question):
            [said] = (await output.ask(SYNC, text_of(result))).values()
            return said
        return output(result) if callable(output) else result

    def _keep(self, *lines: CallResult) -> None:
        if self._journal:
            with self._lock:
                for line in lines:
                    self._journal.add(line)


def _key(candidate: Candidate, version: Version) -> str:
    return f"{candidate.source}-{version.key}"


def _line(candidate: Candidate, case: Case, version: Version, answer: Answer) -> CallResult:
    return CallResult(
        key=_key(candidate, version),
        place="",  # A file is often named after its person, and resuming needs only the key.
        status="unanswered" if answer.failure else "answered",
        reason=answer.failure or "",
        calls=1,
        agent=candidate.name,
        source=candidate.source,
        file=case.key,
        answer=answer,
    )
