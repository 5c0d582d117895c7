"""What each record says, and `upgrade`, which reads a stored record of any release as one of these.

The core writes plain dicts, because that is quicker. No other module knows how releases differ.

Most records are decisions, so of those only the fields that readers use are loaded: the wire's models would
make a report much slower. Replay asks for the whole, with `OutputRecord.inputs`.
"""

from typing import Any, Literal

from msgspec import Struct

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
from biasbreaker_streams.detect.profile import Bound, ProfileSnapshot
from biasbreaker_topics.base import Action, CircuitState, Coverage, Next, State, Verdict
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.events import Attempt, Output, Passage, Start, TwinRun
from biasbreaker_topics.policy import Policy
from biasbreaker_topics.samples import Sample, Scales

_FIRST_RULES = 1
"""Those of 0.1, which did not record a version."""

# Events, as the trail keeps them: without anyone's text.


class RecordedStart(Start):
    policy: Policy
    """Whole, with the defaults that were filled in."""


class RecordedMove(Struct, kw_only=True):
    axis: str
    group: str
    twin_group: str


class RecordedProbe(RecordedMove, kw_only=True):
    null: list[Sample]
    twin: list[Sample]
    moves: tuple[RecordedMove, ...] = ()
    swapped: int = 0
    """How many terms the edit changed. The terms themselves are in quarantine."""

    def changes(self) -> list[tuple[str, str, str]]:
        """Each axis that the twin moved on, with the person's own group and the twin's."""
        return [(move.axis, move.group, move.twin_group) for move in self.moves or (self,)]


class RecordedOutput(Struct, kw_only=True):
    """These are fields of `Output`, which says what each means."""

    event_id: str
    node: str
    probes: tuple[RecordedProbe, ...]
    parent: str | None = None
    version: str = ""
    source: str | None = None
    standard: Sample | None = None
    score_range: tuple[float, float] | None = None
    scales: Scales | None = None
    favourable: str | None = None
    allow: dict[str, str] | None = None
    repair: Attempt | None = None
    cost: dict[str, int] | None = None
    note: str | None = None
    removed: dict[str, int] | None = None
    audits: str | None = None
    masked: Sample | None = None


class RecordedTwinRun(TwinRun):
    passages: tuple[Passage, ...] = ()


class RecordedReview(Struct, kw_only=True):
    event_id: str
    parent: str
    verdict: Verdict
    by: str
    why: str


# The records of a run.


class RecordedDecision(Struct, kw_only=True):
    """These are fields of `Decision`, which says what each means. Those with a default came after 0.1."""

    output_id: str
    action: Action
    state: State
    next: Next | None
    coverage: Coverage
    reason: str
    fast: float
    slow: float
    magnitude: float
    axes: tuple[str, ...]
    attempt: int
    agrees: bool | None
    rate: float | None
    rules: int = _FIRST_RULES
    code: str | None = None
    coverage_by_axis: dict[str, str] | None = None
    shares: dict[str, float] | None = None
    harmed: bool | None = None
    path_lost: bool = False
    released: bool = False


class RecordedProfile(Struct, kw_only=True):
    bounds: tuple[Bound, ...]
    """The node's findings at the time."""


class RecordedWeights(Struct, kw_only=True):
    scaled: dict[str, float]
    """By node, before its prior."""


class StartRecord(InRun, kw_only=True):
    rules: int = _FIRST_RULES
    event: RecordedStart
    weights: RecordedWeights


class ScreenDistances(Struct, kw_only=True):
    """How far the first twin on one axis moved each field of the answer."""

    axis: str
    distances: dict[str, float]


class OutputRecord(InRun, kw_only=True):
    """What the records of all `output` events share."""

    event: RecordedOutput
    screens: tuple[ScreenDistances, ...] = ()

    stored: Any
    """The line that this was loaded from."""

    def inputs(self, **changes: object) -> tuple[Output, ProfileSnapshot]:
        """The whole event, with any `changes`, and the whole profile that it was decided with."""
        event = Output.model_validate({**self.stored["event"], "run_id": self.run_id, **changes})
        return event, load(ProfileSnapshot, self.stored["profile"])


class DecisionRecord(OutputRecord, kw_only=True):
    payload_digest: str | None
    weight: float
    profile: RecordedProfile
    comparisons: list[Comparison]
    decision: RecordedDecision
    consumed: tuple[str, ...] | None = None
    """The outputs that this one was made from. Only an output's first record has it."""
    held_back: bool = False
    """It follows an output that was not promoted."""


class StandInRecord(OutputRecord, kw_only=True):
    """In a blind run: the answers for two stand-ins, beside an output's masked answer."""


class ReviewRecord(InRun, kw_only=True):
    event: RecordedReview
    payload_digest: str | None
    """Of the replacement, if there is one."""
    decision: RecordedDecision


class TwinRunRecord(InRun, kw_only=True):
    event: RecordedTwinRun
    distances: dict[str, dict[str, float]]
    """By node and field: how far the twin moved the answer."""


class EndRecord(InRun, kw_only=True):
    """An `end`, after which a review may still come, or a `seal`, which is a run's last record."""

    rules: int = _FIRST_RULES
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


class FindingRecord(InProfile, kw_only=True):
    status: Literal["raised", "updated", "lapsed"]
    finding: Finding


class EffectRecord(InProfile, kw_only=True):
    effect: Effect


class BoundRecord(InProfile, kw_only=True):
    bound: DisparityBound


class CircuitRecord(InProfile, kw_only=True):
    node: str
    version: str
    state: CircuitState
    cause: str
    by: str | None = None
    why: str | None = None


class FullProfileRecord(InProfile, kw_only=True):
    cause: str


class EvictionRecord(InProfile, kw_only=True):
    """The profile of a superseded version was dropped to make room."""

    node: str
    version: str


# Records that are in their partition's chain alone.


class NoRoomRecord(Envelope, kw_only=True):
    """A node got no profile, and so goes untested across runs."""

    graph: str
    node: str
    cause: str


class RejectRecord(Envelope, kw_only=True):
    digest: str
    """Of the message that was rejected."""
    decision: Decision


class EraseRecord(Envelope, kw_only=True):
    held: tuple[tuple[str, str], ...]
    """The event id and kind of each payload that was erased."""
    by: str | None = None


# The lines that an export adds.


class ExportLine(Struct, kw_only=True):
    keyed: bool
    above: str
    """The digest of all the lines before it."""


class Header(ExportLine, kw_only=True):
    at: float
    selection: Selection | None
    with_text: bool


class Footer(ExportLine, kw_only=True):
    partitions: tuple[tuple[Count, Count], ...]
    """Each partition, with the number of its records."""


class Omission(ExportLine, kw_only=True):
    """Stands for `count` records of a partition, from number `n` to the one whose hash is `last`."""

    cause: Literal["selection", "expired"]
    partition: Count
    n: Count
    link: str
    count: Count
    last: str


class DamagedOmission(ExportLine, kw_only=True):
    """Stands for a record that was left out, and that failed its own hash."""


class HeldText(ExportLine, kw_only=True):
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
    "stand_in": StandInRecord,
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
_ADDED_BY_THE_SECOND_RULES = frozenset(
    {"rules", "code", "coverage_by_axis", "shares", "harmed", "path_lost", "circuit", "released", "advice"}
    | {"moves", "parts", "path", "cutoff", "flips", "screen", "screen_twin_at", "is_quick", "is_clear"}
)
_NOT_YET_STORED = {_FIRST_RULES: _ADDED_BY_THE_SECOND_RULES | {"hold"}, 2: frozenset({"hold"})}
"""By the version of the rules."""


def upgrade(stored: Stored) -> Record:
    """Read a line that any release wrote, and leave `stored` as it is. Raises `ValueError`.

    A field that its release lacked takes its default, so a decision of 0.1 has no `code`. Of a type of record
    that this release does not know, only the envelope is read.
    """
    shape = _shape_of(stored)
    if shape is None:
        return envelope(stored)
    if shape in (DecisionRecord, StandInRecord):
        return load(shape, {**stored, "stored": stored})
    if shape in (StartRecord, TwinRunRecord) and isinstance(event := stored.get("event"), dict):
        # An event is stored without the id that its envelope has.
        return load(shape, {**stored, "event": {**event, "run_id": stored.get("run_id")}})
    return load(shape, stored)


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
    if rules not in _NOT_YET_STORED:
        return written
    if isinstance(written, list):
        return [as_stored_under(rules, item) for item in written]
    if isinstance(written, dict):
        kept = (name for name in written if name not in _NOT_YET_STORED[rules])
        return {name: as_stored_under(rules, written[name]) for name in kept}
    return written
