"""Joins the runs that are about one person: those that resume another, and retries under one case."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from biasbreaker.case_links import visible_links
from biasbreaker.report.trail.histories import RunHistories
from biasbreaker.report.trail.history import RunHistory
from biasbreaker.report.trail.outcomes import RunOutcome, outcome_of
from biasbreaker.report.trail.source import Source, read_records
from biasbreaker_streams.audit.export import EVERYTHING, Selection
from biasbreaker_streams.engine import Engine
from biasbreaker_topics.quarantine import CaseLink


def run_outcomes(source: Source, selection: Selection = EVERYTHING) -> Iterator[RunOutcome]:
    """One outcome for each run in the trail, with those that resumed it. The trail is not verified."""
    histories, joiner = RunHistories(), PersonJoiner({})
    for record in read_records(source, selection):
        if run := histories.read(record):
            yield from joiner.add(run)
    for run in histories.open.values():
        yield from joiner.add(run)
    yield from joiner.finish()


def retries_in(engine: Engine) -> dict[str, str]:
    return retried_runs(visible_links(engine, "each retry counts as another person"))


def retried_runs(links: Iterable[CaseLink]) -> dict[str, str]:
    """For each run of a case that has several in one graph, the id of that case's first run."""
    cases: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for link in links:
        cases[link.graph, link.case].append(link.run_id)
    return {run_id: runs[0] for runs in cases.values() if runs[1:] for run_id in runs}


class PersonJoiner:
    """A person's runs may lie anywhere in the trail, so those that may have company wait for `finish`."""

    def __init__(self, retries: Mapping[str, str]) -> None:
        self._retries = retries
        self._kept: list[RunOutcome] = []
        self._resumes: dict[str, str] = {}

    def add(self, run: RunHistory) -> list[RunOutcome]:
        if resumed := run.start.get("resumes"):
            self._resumes[run.run_id] = resumed
        reviewed = any(incident.outcome in ("approved", "replaced") for incident in run.incidents)
        if not (resumed or reviewed or run.run_id in self._retries):
            return [outcome_of(run)]
        self._kept.append(outcome_of(run))
        return []

    def finish(self) -> list[RunOutcome]:
        kept = sorted(self._kept, key=lambda outcome: (outcome.run_id in self._resumes, outcome.at))
        return _join(_join(kept, self._resumes, _resumed), self._retries, _retried)


def _join(
    outcomes: list[RunOutcome],
    leads_to: Mapping[str, str],
    both: Callable[[RunOutcome, RunOutcome], RunOutcome],
) -> list[RunOutcome]:
    people: list[RunOutcome] = []
    places: dict[str, int] = {}
    for outcome in outcomes:
        earlier = leads_to.get(outcome.run_id, outcome.run_id)
        place = places[outcome.run_id] = places.setdefault(earlier, len(people))
        people[place : place + 1] = [both(people[place], outcome) if place < len(people) else outcome]
    return people


def _resumed(first: RunOutcome, then: RunOutcome) -> RunOutcome:
    """Another output of the first run may still wait, and the second may have had nothing left to do."""
    standing = first if first.awaits == "review" else then
    last = then if then.node else first
    answer = last.answer if standing.status == "decided" else None
    return replace(_both(first, then, standing), node=last.node, answer=answer)


def _retried(first: RunOutcome, then: RunOutcome) -> RunOutcome:
    """The latest decision stands. What an attempt passed on counts only if it came to a decision."""
    standing = first if first.status == "decided" != then.status else then
    counted = [one for one in (first, then) if one.status == "decided"] or [then]
    return replace(_both(first, then, standing), released=sum((one.released for one in counted), ()))


def _both(first: RunOutcome, then: RunOutcome, standing: RunOutcome) -> RunOutcome:
    held_at, delay = first.held_at or then.held_at, standing.delay
    if held_at and standing is then and then.status == "decided":
        delay = round((then.held_at or then.at) + (then.delay or 0) - held_at, 3)
    return replace(
        standing,
        run_ids=first.run_ids + then.run_ids,
        at=first.at,
        segment=first.segment,
        groups=then.groups | first.groups,
        released=first.released + then.released,
        causes=first.causes | then.causes,
        twin_differed=first.twin_differed or then.twin_differed,
        held_at=held_at,
        delay=delay,
    )
