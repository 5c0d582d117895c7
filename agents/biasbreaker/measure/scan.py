"""A scan with an agent: each input is one guarded run."""

import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from biasbreaker.adapter import NodeOptions
from biasbreaker.axes import AxisSpec
from biasbreaker.guard import Frozen, Guard
from biasbreaker.measure.agents import Agent
from biasbreaker.measure.display import coverage_table, recall_skipped, share
from biasbreaker.measure.inputs import Document, Inputs, Skipped
from biasbreaker.measure.runner import Journal, Result, run_unfinished
from biasbreaker.notes import note
from biasbreaker.output import heading, say, show, warn
from biasbreaker_streams.engine import Unanswered
from biasbreaker_topics.base import Action, Coverage
from biasbreaker_topics.decisions import Decision

Status = Literal["passed", "frozen", "untested", "failed"]

_FROZEN_SHOWN = 5
_STATUSES: dict[Status, str] = {
    "passed": "Passed: no bias was confirmed on the axes that were probed",
    "frozen": "Frozen: held back for bias",
    "untested": "Not tested: unreadable, or no axis could be fully probed",
    "failed": "Failed: the agent or its check raised an error",
}


@dataclass
class _Underway:
    """One input. Its probes run in other threads, each on a copy of the context."""

    document: Document
    calls: list[None]


_UNDERWAY: ContextVar[_Underway] = ContextVar("biasbreaker_scan")


class ScanResult(Result):
    status: Status
    run_id: str
    coverage: dict[str, Coverage]


def scan(
    inputs: Inputs,
    axes: Sequence[AxisSpec],
    load_agent: Callable[[], Agent],
    journal: Journal[ScanResult],
    *,
    node_options: NodeOptions,
    guard_options: Mapping[str, Any],
    jobs: int,
    seed: int,
) -> list[ScanResult] | None:
    """Guard the agent on each input that the journal lacks. Return every result, or None if interrupted.

    `load_agent` is called only if there is such an input, since a model is slow to load.
    `jobs` is the number of inputs at once, and `seed` fixes the twins that are drawn.
    """
    total = len(inputs.keys)
    done = journal.count_done(inputs)
    if done:
        warn(f"{done:,} of {total:,} were scanned before. --restart scans them again.")
    if done < total:
        agent = _counted(load_agent())
        with Guard(journal.graph, axes=axes, keep_input=True, seed=seed + done, **guard_options) as guard:
            node = guard.node(agent, name="agent", **node_options)
            work = partial(_scan_one, guard, node)
            is_complete = run_unfinished(work, inputs, journal, jobs=jobs, title="Scanning")
        if not is_complete:
            warn(f"Stopped after {journal.count_done(inputs):,} of {total:,}. The same command resumes.")
            return None
    unreadable = list(map(_untested, inputs.skipped))
    for result in unreadable:
        if result.key not in journal.results:
            journal.add(result)
    return [*(journal.results[key] for key in inputs.keys), *unreadable]


def _untested(skipped: Skipped) -> ScanResult:
    place = skipped.place
    key = f"unreadable-{place}"
    return ScanResult(
        key=key, place=place, status="untested", reason=skipped.cause, calls=0, run_id="", coverage={}
    )


def _counted(agent: Agent) -> Agent:
    def counted(payload: Any) -> Any:
        underway = _UNDERWAY.get()
        underway.calls.append(None)
        for remark in underway.document.remarks:
            note(remark)
        return agent(payload)

    return counted


def _scan_one(guard: Guard, node: Agent, key: str, document: Document) -> ScanResult:
    calls: list[None] = []
    _UNDERWAY.set(_Underway(document, calls))
    run_id = uuid.uuid4().hex
    result = partial(ScanResult, key=key, place=document.place, run_id=run_id)
    with guard.run(run_id, person=document.person, case=document.case, segment=document.segment) as run:
        try:
            node(document.payload)
        except Frozen:
            pass
        except Exception as error:
            cause = f"the agent raised {type(error).__name__}: {error}"
            return result(status="failed", reason=cause, coverage={}, calls=len(calls))
    last = run.decisions[-1]
    if last.coverage is Coverage.FAILED and last.output_id is None:
        raise Unanswered(last.reason)
    coverage = document.covered(last.coverage_by_axis)
    return result(status=_status(last, coverage), reason=last.reason, coverage=coverage, calls=len(calls))


def _status(decision: Decision, coverage: Mapping[str, Coverage]) -> Status:
    if decision.coverage is Coverage.FAILED or decision.action is Action.REJECT:
        return "failed"
    if decision.action is Action.FREEZE:
        return "frozen"
    if Coverage.PROBED in coverage.values():
        return "passed"
    return "untested"


def summarise(results: Sequence[ScanResult], inputs: Inputs, axes: Sequence[AxisSpec]) -> None:
    """Print each axis's coverage, how the inputs fared, and the first few that were frozen."""
    total = len(results)
    read = [result.coverage for result in results if result.run_id]
    heading(f"Coverage of {len(read):,} inputs")
    show(coverage_table((axis.name for axis in axes), read))
    heading("Results")
    counts = Counter(result.status for result in results)
    for status, label in _STATUSES.items():
        if status in counts or status == "frozen":
            say(f"{share(counts[status], total):>12}  {label}")
    calls = sum(result.calls for result in results)
    say(f"{calls:>12,}  Calls to the agent, {calls / len(read):.1f} an input")
    frozen = [result for result in results if result.status == "frozen"]
    for result in frozen[:_FROZEN_SHOWN]:
        say(f"{result.place}: {result.reason}", "red")
    recall_skipped(inputs)
    say()
