"""What each record says, and `upgrade`, which reads a stored record of any release as one of these.

The core writes plain dicts, because that is quicker. A record's parts are the core's own types, so a field
that is added to an event or a decision, with a default, needs no change here. No other module knows how
releases differ.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from biasbreaker_streams.audit.lines import (
    FOOTER,
    GAP,
    HEADER,
    TEXT,
    Count,
    Envelope,
    InProfile,
    InRun,
    Stored,
    envelope,
    load,
)
from biasbreaker_streams.audit.selection import Selection
from biasbreaker_streams.detect.confirm import Comparison
from biasbreaker_streams.detect.findings import DisparityBound, Effect, Finding
from biasbreaker_streams.detect.profile import ProfileSnapshot
from biasbreaker_topics.base import Action, CircuitState, State, Verdict
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.events import Output, Passage, Start, TwinRun
from biasbreaker_topics.policy import Policy
from biasbreaker_topics.probes import Probe

# Events, as the trail keeps them: without anyone's text.


class RecordedStart(Start):
    policy: Policy
    """Whole, with the defaults that were filled in."""


class RecordedProbe(Probe):
    swapped: int = 0
    """How many terms the edit changed. The terms themselves are in quarantine."""

    def changes(self) -> list[tuple[str, str, str]]:
        """Each axis that the twin moved on, with the person's own group and the twin's."""
        return [(move.axis, move.group, move.twin_group) for move in self.moves or (self,)]


class RecordedOutput(Output):
    probes: tuple[RecordedProbe, ...]


class RecordedTwinRun(TwinRun):
    passages: tuple[Passage, ...] = ()


@dataclass(kw_only=True)
class RecordedReview:
    event_id: str
    parent: str
    verdict: Verdict
    by: str
    why: str


# The records of a run.


@dataclass(kw_only=True)
class RecordedWeights:
    scaled: dict[str, float]
    """By node, before its prior."""


@dataclass(kw_only=True)
class StartRecord(InRun):
    rules: int
    event: RecordedStart
    weights: RecordedWeights


@dataclass(kw_only=True)
class ScreenDistances:
    """How far the first twin on one axis moved each field of the answer."""

    axis: str
    distances: dict[str, float]


@dataclass(kw_only=True)
class DecisionRecord(InRun):
    event: RecordedOutput
    payload_digest: str | None
    weight: float
    profile: ProfileSnapshot
    """What the decision knew of the node from earlier runs."""
    comparisons: list[Comparison]
    decision: Decision
    consumed: tuple[str, ...] | None = None
    """The outputs that this one was made from. Only an output's first record has it."""
    screens: list[ScreenDistances] = field(default_factory=list)
    held_back: bool = False
    """It follows an output that was not promoted."""

    @property
    def output_id(self) -> str:
        """The first event of the output that this is about."""
        return self.decision.output_id or self.event.event_id


@dataclass(kw_only=True)
class ReviewRecord(InRun):
    event: RecordedReview
    payload_digest: str | None
    """Of the replacement, if there is one."""
    decision: Decision

    @property
    def output_id(self) -> str:
        return self.decision.output_id or self.event.parent


@dataclass(kw_only=True)
class TwinRunRecord(InRun):
    event: RecordedTwinRun
    distances: dict[str, dict[str, float]]
    """By node and field: how far the twin moved the answer."""


@dataclass(kw_only=True)
class EndRecord(InRun):
    """An `end`, after which a review may still come, or a `seal`, which is a run's last record."""

    rules: int
    cause: str
    state: State
    queued: tuple[str, ...] = ()
    """The outputs that were put before a reviewer because the run ended."""
    unanswered: dict[str, Action] | None = None
    """By event: what the producer did when no decision reached it."""

    @property
    def is_seal(self) -> bool:
        return self.type == "seal"


# The records of a node's profile.


@dataclass(kw_only=True)
class FindingRecord(InProfile):
    status: Literal["raised", "updated", "lapsed"]
    finding: Finding


@dataclass(kw_only=True)
class EffectRecord(InProfile):
    effect: Effect


@dataclass(kw_only=True)
class BoundRecord(InProfile):
    bound: DisparityBound


@dataclass(kw_only=True)
class CircuitRecord(InProfile):
    node: str
    version: str
    state: CircuitState
    cause: str
    by: str | None = None
    why: str | None = None


@dataclass(kw_only=True)
class FullProfileRecord(InProfile):
    cause: str


@dataclass(kw_only=True)
class EvictionRecord(InProfile):
    """The profile of a superseded version was dropped to make room."""

    node: str
    version: str


# Records that are in their partition's chain alone.


@dataclass(kw_only=True)
class NoRoomRecord(Envelope):
    """A node got no profile, and so goes untested across runs."""

    graph: str = field()
    node: str
    cause: str


@dataclass(kw_only=True)
class RejectRecord(Envelope):
    digest: str
    """Of the message that was rejected."""
    decision: Decision


@dataclass(kw_only=True)
class EraseRecord(Envelope):
    held: tuple[tuple[str, str], ...]
    """The event id and kind of each payload that was erased."""


# The lines that an export adds.


@dataclass(kw_only=True)
class ExportLine:
    keyed: bool
    above: str
    """The digest of all the lines before it."""


@dataclass(kw_only=True)
class Header(ExportLine):
    at: float
    selection: Selection | None
    with_text: bool


@dataclass(kw_only=True)
class Footer(ExportLine):
    partitions: tuple[tuple[Count, Count], ...]
    """Each partition, with the number of its records."""


@dataclass(kw_only=True)
class Omission(ExportLine):
    """Stands for `count` records of a partition, from number `n` to the one whose hash is `last`."""

    cause: Literal["selection", "expired"]
    partition: Count
    n: Count
    link: str
    count: Count
    last: str


@dataclass(kw_only=True)
class DamagedOmission(ExportLine):
    """Stands for a record that was left out, and that failed its own hash."""


@dataclass(kw_only=True)
class HeldText(ExportLine):
    """What the record before it put in quarantine."""

    partition: Count
    run_id: str
    event_id: str
    kind: Literal["frozen", "replacement", "rejected"]
    payload: Any
    payload_digest: str | None
    swaps: dict[str, list[list[str]]] | None


Record = Envelope | ExportLine

_SHAPES: dict[str, type[Record]] = {
    "start": StartRecord,
    "decision": DecisionRecord,
    "review": ReviewRecord,
    "twin_run": TwinRunRecord,
    "end": EndRecord,
    "seal": EndRecord,
    "finding": FindingRecord,
    "effect": EffectRecord,
    "bound": BoundRecord,
    "circuit": CircuitRecord,
    "limit": FullProfileRecord,
    "reject": RejectRecord,
    "erase": EraseRecord,
    HEADER: Header,
    FOOTER: Footer,
    GAP: Omission,
    TEXT: HeldText,
}
_FIRST_RULES = 1
_ADDED_AFTER_THE_FIRST_RULES = frozenset(
    {"rules", "code", "coverage_by_axis", "shares", "harmed", "path_lost", "circuit", "released", "advice"}
    | {"moves", "parts", "path", "cutoff", "flips", "screen", "screen_twin_at", "is_quick", "is_clear"}
)


def upgrade(stored: Stored) -> Record:
    """Read a line that any release wrote, and leave `stored` as it is. Raises `ValueError`.

    A field that its release lacked takes its default, so a decision of 0.1 has no `code`. Of a type of record
    that this release does not know, only the envelope is read.
    """
    shape = _shape_of(stored)
    if shape is None:
        return envelope(stored)
    # 0.1 did not record the version of its rules.
    fields = {"rules": _FIRST_RULES, **stored}
    if isinstance(event := stored.get("event"), dict):
        fields["event"] = {**event, "run_id": stored.get("run_id")}
    return load(shape, fields)


def _shape_of(stored: Stored) -> type[Record] | None:
    kind = stored["type"]
    if kind == GAP and stored.get("cause") == "damaged":
        return DamagedOmission
    if kind == "limit" and stored.get("evicted"):
        return EvictionRecord
    if kind == "limit" and "profile" not in stored:
        return NoRoomRecord
    return _SHAPES.get(kind)


def as_stored_under(rules: int, written: Any) -> Any:
    """What the core has `written` now, less the fields that the release with those `rules` did not store."""
    if rules > _FIRST_RULES:
        return written
    if isinstance(written, list):
        return [as_stored_under(rules, item) for item in written]
    if isinstance(written, dict):
        kept = (name for name in written if name not in _ADDED_AFTER_THE_FIRST_RULES)
        return {name: as_stored_under(rules, written[name]) for name in kept}
    return written
