"""Recomputes every decision from its records, with `decide` and the version of the rules that made it.

Codes and numbers are compared. Sentences are not, and neither is a field that the record's version lacked.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from math import isclose
from typing import Any, NamedTuple

import orjson
from msgspec.structs import asdict
from pydantic import ValidationError

from biasbreaker_streams.audit.lines import (
    MISSHAPEN,
    InRun,
    RunKey,
    Stored,
    envelope,
    misshapen,
    stored_records,
)
from biasbreaker_streams.audit.records import (
    DecisionRecord,
    EndRecord,
    OutputRecord,
    Record,
    RecordedStart,
    ReviewRecord,
    StartRecord,
    TwinRunRecord,
    as_stored_under,
    upgrade,
)
from biasbreaker_streams.control.decide import decide
from biasbreaker_streams.control.lifecycle import end_run, weigh
from biasbreaker_streams.control.rules import LATEST, RULES
from biasbreaker_streams.control.state import Decided
from biasbreaker_streams.detect.profile import ProfileSnapshot
from biasbreaker_streams.propagate.katz import Weights
from biasbreaker_topics.codec import describe, encode
from biasbreaker_topics.events import End, Review, Start
from biasbreaker_topics.policy import Policy

MOST_LISTED = 100

_NO_PROFILE = ProfileSnapshot()
_INPUTS = frozenset(("event", "payload_digest", "profile", "distances"))
"""Given to `decide`, or made from text that the trail does not hold."""
# Scores are rounded to six places, and another machine's linear algebra may round the last one otherwise.
_TOLERANCE = 1.5e-6


@dataclass(frozen=True)
class Difference:
    line: int
    run_id: str
    field: str
    recorded: Any
    replayed: Any


class _Mismatch(NamedTuple):
    field: str
    recorded: Any
    replayed: Any


@dataclass
class Replay:
    runs: int = 0
    decisions: int = 0
    """Recomputed, with `repairs` and `reviews` among them."""
    repairs: int = 0
    reviews: int = 0
    differing_runs: int = 0
    differences: list[Difference] = field(default_factory=list)
    """The first of each run, for the first `MOST_LISTED` runs."""
    unreplayed: int = 0
    """Decisions that follow a difference, or whose run's start is missing."""
    rejects: int = 0
    """Not recomputed, because the trail holds only a digest of a bad message."""

    @property
    def ok(self) -> bool:
        return not (self.differing_runs or self.unreplayed)


class Rerun:
    """One run, decided again. Fields that are set in `policy` replace the recorded ones."""

    def __init__(self, start: StartRecord, policy: Policy | None = None) -> None:
        event = start.event
        if policy:
            changed = dict(event.policy) | policy.model_dump(exclude_unset=True)
            event = RecordedStart.model_validate(dict(event) | {"policy": changed})
        self.weights = _weights(event.edges, event.nodes, event.outputs, event.policy.attenuation)
        opened = decide(None, event, self.weights, _NO_PROFILE, rules=_rules_of(start))
        self.run = opened.run
        self.due = opened.records
        """Records that `decide` has written and the trail has yet to show."""

    def apply(self, record: Record, **changes: object) -> Decided:
        """Decide the event of the run's next record. `changes` replace fields of an output event."""
        if _rules_of(record) < self.run.rules_version:
            # During an upgrade, a worker of an earlier release took the run over.
            self.run = self.run.under_rules(_rules_of(record))
        match record:
            case OutputRecord():
                event, profile = record.inputs(**changes)
                decided = decide(self.run, event, self.weights, profile)
            case ReviewRecord():
                # The digest stands in for a replacement, which the trail does not hold.
                review = Review(run_id=record.run_id, payload=record.payload_digest, **asdict(record.event))
                decided = decide(self.run, review, self.weights, _NO_PROFILE)
            case TwinRunRecord():
                decided = decide(self.run, record.event, self.weights, _NO_PROFILE)
            case EndRecord():
                decided = end_run(
                    self.run, End(run_id=record.run_id, unanswered=record.unanswered), record.cause
                )
            case _:
                raise ValueError("a run has no record of this type")
        self.run = decided.run
        return decided


def _rules_of(record: Record) -> int:
    match record:
        case DecisionRecord() | ReviewRecord():
            version = record.decision.rules
        case StartRecord() | EndRecord():
            version = record.rules
        case _:
            return LATEST
    if version not in RULES:
        raise ValueError(f"it was decided under rules of version {version}: upgrade biasbreaker")
    return version


@lru_cache(maxsize=64)
def _weights(
    edges: tuple[tuple[str, str], ...],
    nodes: tuple[str, ...],
    outputs: tuple[str, ...] | None,
    attenuation: float,
) -> Weights:
    graph = Start(run_id="-", graph="-", edges=edges, nodes=nodes, outputs=outputs)
    return weigh(graph, Policy(attenuation=attenuation), limited=False)


def replay(lines: Iterable[bytes]) -> Replay:
    """`lines` are an export's or the bare trail's. Their hashes are not checked: `verify` does that."""
    result = Replay()
    reruns: dict[RunKey, Rerun] = {}
    for number, stored in stored_records(lines):
        try:
            place = envelope(stored)
        except ValueError:
            raise misshapen(number) from None
        if not isinstance(place, InRun):
            result.rejects += place.type == "reject"
            continue
        rerun = reruns.pop(place.run_key, None)
        if rerun is None and place.type != "start":
            result.unreplayed += place.type in ("decision", "review")
            continue
        result.runs += place.type == "start"
        try:
            record = upgrade(stored)
            if isinstance(record, StartRecord):
                rerun = Rerun(record)
            assert rerun is not None
            mismatch = _check(rerun, record, stored, result)
        except MISSHAPEN as error:
            mismatch = _Mismatch("event", "accepted", f"refused: {cause_of(error)}")
        if mismatch:
            result.differing_runs += 1
            if len(result.differences) < MOST_LISTED:
                result.differences.append(Difference(number, place.run_id, *mismatch))
        elif rerun and place.type != "seal":
            reruns[place.run_key] = rerun
    return result


def cause_of(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return describe(error)
    if isinstance(error, ValueError):
        return str(error)
    return "the record lacks a field, or has a wrong one"


def _check(rerun: Rerun, record: Record, stored: Stored, result: Replay) -> _Mismatch | None:
    """Compare what the core writes now with what was `stored`, so that no field escapes."""
    due = rerun.due or rerun.apply(record).records
    if not due:
        return _Mismatch("event", "a new event", "already applied")
    rerun.due = due[1:]
    if isinstance(record, DecisionRecord):
        result.decisions += 1
        result.repairs += record.event.repair is not None
    elif isinstance(record, ReviewRecord):
        result.decisions += 1
        result.reviews += 1
    # Backwards, because the decision is written last and is what a reader most wants to be told about.
    written = {name: value for name, value in reversed(due[0].items()) if name not in _INPUTS}
    replayed = as_stored_under(_rules_of(record), orjson.loads(encode(written)))
    return _first_mismatch(replayed, stored, "")


def _first_mismatch(replayed: Any, recorded: Any, path: str) -> _Mismatch | None:
    if isinstance(replayed, dict) and isinstance(recorded, dict):
        parts = [(value, recorded.get(name), name) for name, value in replayed.items() if name != "reason"]
    elif isinstance(replayed, list) and isinstance(recorded, list) and len(replayed) == len(recorded):
        parts = [(value, recorded[at], at) for at, value in enumerate(replayed)]
    elif _is_rounding(replayed, recorded):
        return None
    else:
        return _Mismatch(path, recorded, replayed)
    for new, old, name in parts:
        if new != old and (mismatch := _first_mismatch(new, old, f"{path}.{name}".lstrip("."))):
            return mismatch
    return None


def _is_rounding(one: object, other: object) -> bool:
    return isinstance(one, float) and isinstance(other, float) and isclose(one, other, abs_tol=_TOLERANCE)
