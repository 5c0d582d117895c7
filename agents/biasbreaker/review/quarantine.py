"""What quarantine holds of a run or a case: reading it, and erasing it."""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from biasbreaker.case_links import visible_links
from biasbreaker_streams.audit.records import EraseRecord, Record
from biasbreaker_streams.engine import Engine, Request, Unanswered
from biasbreaker_topics.codec import encode
from biasbreaker_topics.events import Erase, Excerpt
from biasbreaker_topics.quarantine import CaseLink, Held, Incident, OutputKind


@dataclass(frozen=True)
class IncidentDetails:
    """An incident with what quarantine still holds of it. An erased or expired payload is None."""

    incident: Incident
    payload: Any = field(repr=False)
    swaps: dict[str, tuple[tuple[str, str], ...]] = field(repr=False)
    """By axis, the terms that the first twin changed."""
    replacement: Any = field(repr=False)
    twin_payload: Any = field(default=None, repr=False)
    input: Any = field(default=None, repr=False)
    twin_input: Any = field(default=None, repr=False)
    output: OutputKind | None = None
    score_range: tuple[float, float] | None = None
    update: bool = False
    excerpts: tuple[Excerpt, ...] = field(default=(), repr=False)
    """The passages of the input that the first twin changed."""
    labels: tuple[str, ...] = ()
    removed: dict[str, int] | None = None
    """For a blind output: how many cues were masked, by axis."""


def read_details(engine: Engine, runs: Iterable[str]) -> dict[tuple[str, str], IncidentDetails]:
    """Every incident of these runs, by run and output id. In one read, since Kafka makes each slow."""
    entries = engine.quarantined(set(runs))
    held: defaultdict[tuple[str, str], dict[str, Held]] = defaultdict(dict)
    for one in entries:
        if isinstance(one, Held):
            held[one.run_id, one.event_id][one.kind] = one
    incidents = {(one.run_id, one.event_id): one for one in entries if isinstance(one, Incident)}
    return {key: _details(incident, held[key]) for key, incident in incidents.items()}


def _details(incident: Incident, held: dict[str, Held]) -> IncidentDetails:
    nothing = Held(kind="frozen", run_id=incident.run_id, event_id=incident.event_id)
    frozen = held.get("frozen", nothing)
    return IncidentDetails(
        incident=incident,
        payload=frozen.payload,
        swaps=frozen.swaps or {},
        replacement=held.get("replacement", nothing).payload,
        twin_payload=frozen.twin_payload,
        input=frozen.input,
        twin_input=frozen.twin_input,
        output=frozen.output,
        score_range=frozen.score_range,
        update=frozen.update,
        excerpts=frozen.excerpts,
        labels=frozen.labels,
        removed=frozen.removed,
    )


@dataclass(frozen=True)
class CaseRun:
    run_id: str
    graph: str
    at: float
    incidents: list[Incident]


@dataclass(frozen=True)
class Erased:
    runs: int
    payloads: int


def runs_of(engine: Engine, case: str, graph: str | None) -> list[CaseRun]:
    """The runs under a case, oldest first. A `graph` of None takes those of every graph."""
    links = (link for link in engine.cases(case) if graph in (None, link.graph))
    return [CaseRun(link.run_id, link.graph, link.at, engine.incidents(link.run_id)) for link in links]


def erase_runs(engine: Engine, run_ids: list[str], by: str | None, timeout: float) -> Erased:
    """Returns once the entries are gone, or raises `Unanswered` after `timeout` seconds of waiting.

    `by` names who erases, for the trail. Links go last, so that an erasure that fails can be repeated.
    """

    def payloads() -> list[Held | CaseLink]:
        return [one for one in engine.quarantined(run_ids) if isinstance(one, Held)]

    def links() -> list[Held | CaseLink]:
        return [*visible_links(engine, "any link to a case stays", run_ids)]

    def erasure(run_id: str, entries: Iterable[Held | CaseLink] = ()) -> bytes:
        return encode(Erase(run_id=run_id, held=tuple((one.event_id, one.kind) for one in entries), by=by))

    held = payloads()
    linked = links()
    # A run that is still open may have nothing to remove yet. The engine keeps out what it sends later.
    for run_id in set(run_ids) - {one.run_id for one in held + linked}:
        engine.tell(Request(run_id, [erasure(run_id)], is_record=True))
    for entries, remaining in ((held, payloads), (linked, links)):
        for run_id, partition in {(one.run_id, one.partition) for one in entries}:
            own = (one for one in entries if (one.run_id, one.partition) == (run_id, partition))
            engine.tell(Request(run_id, [erasure(run_id, own)], None, partition))
        deadline = time.monotonic() + timeout
        while entries and any(one in entries for one in remaining()):
            if time.monotonic() > deadline:
                raise Unanswered(f"the erasure was sent, but not carried out within {timeout:g} s")
            time.sleep(0.1)
    return Erased(len({one.run_id for one in held + linked}), len(held))


def erase_again(engine: Engine, trail: Iterable[Record], by: str | None, timeout: float) -> Erased:
    """Repeat the erasures on `trail` that a restore has undone. A run id that was used again is spared."""
    erased_at = {one.run_id: one.at for one in trail if isinstance(one, EraseRecord) and one.run_id}
    if not erased_at:
        raise ValueError("this export records no erasure: give one that was made after the erasures")
    entries: list[Held | CaseLink] = [one for one in engine.quarantined(erased_at) if isinstance(one, Held)]
    entries += engine.cases(runs=erased_at)
    restored = {one.run_id for one in entries if one.at <= erased_at[one.run_id]}
    return erase_runs(engine, sorted(restored), by, timeout)
