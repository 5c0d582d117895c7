"""Joins the runs about one person: those that resumed a run after a review, or retried it under its case."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from biasbreaker.case_links import visible_links
from biasbreaker.report.histories import run_histories
from biasbreaker.report.history import RELEASED_BY_REVIEWER, RunHistory
from biasbreaker.report.outcomes import RunOutcome, outcome_of
from biasbreaker.report.source import Source, typed_records
from biasbreaker_streams.audit.selection import EVERYTHING, Selection
from biasbreaker_streams.engine import Engine
from biasbreaker_topics.quarantine import CaseLink


def run_outcomes(source: Source, selection: Selection = EVERYTHING) -> Iterator[RunOutcome]:
    """One outcome for each run in the trail, with those that resumed it. The trail is not verified.

    `source` is an engine, the path of an export, or its lines. `selection` limits it to some runs.
    """
    joiner = PersonJoiner({})
    for run in run_histories(typed_records(source, selection)):
        yield from joiner.add(run)
    yield from joiner.finish()


def retries_in(engine: Engine) -> dict[str, str]:
    """`retried_runs`, from the engine's links between runs and cases."""
    return retried_runs(visible_links(engine, "each retry counts as another person"))


def retried_runs(links: Iterable[CaseLink]) -> dict[str, str]:
    """For each run of a case that has several in one graph, the id of that case's first run."""
    cases: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for link in links:
        cases[link.graph, link.case].append(link.run_id)
    return {run_id: runs[0] for runs in cases.values() if len(runs) > 1 for run_id in runs}


class PersonJoiner:
    """A person's runs may lie anywhere in the trail, so those that may have company wait for `finish`."""

    def __init__(self, retries: Mapping[str, str]) -> None:
        self._retries = retries
        self._kept: list[RunOutcome] = []
        self._resumes: dict[str, str] = {}

    def add(self, run: RunHistory) -> list[RunOutcome]:
        """The run's outcome if it stands alone, and otherwise nothing yet."""
        if run.resumes:
            self._resumes[run.run_id] = run.resumes
        may_be_resumed = any(incident.outcome in RELEASED_BY_REVIEWER for incident in run.incidents)
        if not (run.resumes or may_be_resumed or run.run_id in self._retries):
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
        place = places.setdefault(earlier, len(people))
        places[outcome.run_id] = place
        if place < len(people):
            people[place] = both(people[place], outcome)
        else:
            people.append(outcome)
    return people


def _resumed(first: RunOutcome, then: RunOutcome) -> RunOutcome:
    """Another output of the first run may still wait, and the second may have had nothing left to do."""
    standing = first if first.awaits == "review" else then
    last = then if then.node else first
    answer = last.answer if standing.status == "decided" else None
    return replace(_both(first, then, standing), node=last.node, answer=answer)


def _retried(first: RunOutcome, then: RunOutcome) -> RunOutcome:
    """The latest decision stands. What an attempt passed on counts only if it came to a decision."""
    counted = [one for one in (first, then) if one.status == "decided"] or [then]
    released = tuple(answer for one in counted for answer in one.released)
    both = _both(first, then, standing=counted[-1])
    passed_on = {breach for one in counted for breach in one.breaches}
    breaches = frozenset(one if one in passed_on else one._replace(went_out=False) for one in both.breaches)
    return replace(both, released=released, breaches=breaches)


def _both(first: RunOutcome, then: RunOutcome, standing: RunOutcome) -> RunOutcome:
    held_at = first.held_at or then.held_at
    delay = standing.delay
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
        breaches=first.breaches | then.breaches,
        would_hold=first.would_hold or then.would_hold,
        final_differed=any(one.final_differed for one in (first, then)),
        twin_differed=first.twin_differed or then.twin_differed,
        held_at=held_at,
        delay=delay,
    )
