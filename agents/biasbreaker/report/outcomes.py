"""What a run gave its person in the end, and how far that was checked."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from biasbreaker.report.history import (
    CORRECTED,
    NEVER_HELD,
    PARTLY_BLIND,
    RELEASED_BY_REVIEWER,
    UNDECIDED,
    Cause,
    OutputHistory,
    RunHistory,
    Units,
)
from biasbreaker_topics.base import Action, Coverage
from biasbreaker_topics.samples import SAME, Sample, Value

Progress = Literal["decided", "waiting", "stopped", "running"]
Awaited = Literal["review", "resume"]
Protection = Literal["blind", "partly_blind", "tested", "partly_tested", "untested"]
Fairness = Literal[
    "biased", "suspect", "blind", "partly_blind", "untested", "partly_tested", "corrected", "clean"
]

_PROTECTION: dict[str, Protection | None] = {
    Coverage.BLIND: "blind",
    PARTLY_BLIND: "partly_blind",
    Coverage.PROBED: "tested",
    Coverage.PARTIAL: "partly_tested",
    Coverage.NOT_APPLICABLE: None,
}


class Subject(NamedTuple):
    """What a gap is about."""

    graph: str
    node: str
    version: str
    axis: str
    groups: tuple[str, str]
    """In alphabetical order."""
    field: str


class Breach(NamedTuple):
    """An answer that the person's own twins showed to be biased, or that was presumed so from one twin."""

    subject: Subject
    option: str | None
    shares: tuple[tuple[str, float], ...]
    """Each node's share of the blame."""
    went_out: bool


class ReleasedAnswer(NamedTuple):
    """One answer that the application got on the way to a decision."""

    node: str
    """Empty for an answer that never reached the breaker."""
    version: str
    check: Fairness | None
    protection: Protection | None
    """None, like `check`, where there was nothing of the person to swap."""
    masked: frozenset[str] = frozenset()
    """The axes that the node was blind to."""

    def may_be_from(self, node: str, version: str) -> bool:
        """An answer that never reached the breaker may be any node's."""
        return not self.node or (self.node, self.version) == (node, version)


_LOST_ANSWER = ReleasedAnswer(node="", version="", check="untested", protection="untested")


@dataclass(frozen=True, slots=True)
class RunOutcome:
    """One person's passage: a run, together with any that resumed or retried it."""

    run_ids: tuple[str, ...]
    graph: str
    at: float
    segment: str
    groups: dict[str, str]
    status: Progress
    awaits: Awaited | None
    crashed: bool
    """It is stopped because the application raised an error."""
    node: str | None
    """The node that gave the last answer."""
    answer: Any
    """None unless decided, and for prose or a reviewer's replacement, which the trail does not hold."""
    released: tuple[ReleasedAnswer, ...]
    causes: frozenset[Cause]
    """The kinds of its incidents, whatever came of them."""
    breaches: frozenset[Breach]
    would_hold: bool
    """In shadow mode: the guard would have held an answer."""
    final_differed: bool
    """The pipeline's last answer is on record as different for the twin, confirmed or not."""
    twin_differed: bool
    """A twin run of the whole pipeline ended otherwise. One twin cannot tell bias from chance."""
    first_twin_differed: bool
    """The last node's first twin got another decision, which fresh answers then put down to chance."""
    held_at: float | None
    delay: float | None
    """The seconds spent held. None while still held, or if never released."""

    @property
    def run_id(self) -> str:
        return self.run_ids[0]

    @property
    def held(self) -> bool:
        return self.held_at is not None

    @property
    def protection(self) -> Protection:
        """How far the answers were masked or tested, whatever that showed."""
        kinds = {answer.protection for answer in self.released} - {None}
        if kinds <= {"untested"}:
            return "untested"
        if kinds & {"blind", "partly_blind"}:
            return "blind" if kinds == {"blind"} else "partly_blind"
        return "tested" if kinds == {"tested"} else "partly_tested"

    @property
    def check(self) -> Fairness:
        """From this person's own records. The report also weighs what other runs showed of the same nodes."""
        checks = {answer.check for answer in self.released}
        if "biased" in checks:
            return "biased"
        if "suspect" in checks or self.twin_differed:
            return "suspect"
        protection = self.protection
        if protection in ("blind", "partly_blind"):
            return protection
        if checks <= {"untested", None}:
            return "untested"
        if checks & {"untested", "partly_tested"}:
            return "partly_tested"
        return "corrected" if "corrected" in checks else "clean"


def outcome_of(run: RunHistory) -> RunOutcome:
    released = [output for output in run.outputs.values() if _went_out(run, output)]
    status, awaits = _progress(run, released)
    answers = [_released_answer(run, one) for one in released]
    # A blind run sends its records later, so one whose process died may lack some.
    if Action.PROMOTE in run.lost.values() or (run.blind and run.ended == "abandoned"):
        answers.append(_LOST_ANSWER)
    last = _last_answer(run, released)
    held_at, delay = _hold(run, status)
    return RunOutcome(
        run_ids=(run.run_id,),
        graph=run.graph,
        at=run.at,
        segment=run.segment or "",
        groups=run.groups,
        status=status,
        awaits=awaits,
        crashed=status == "stopped" and run.ended == "crashed",
        node=last.node if last else None,
        answer=_plain_answer(last.answer, last.units) if last and status == "decided" else None,
        released=tuple(dict.fromkeys(answers)),
        causes=frozenset(incident.kind for incident in run.incidents),
        breaches=frozenset(_breaches(run)),
        would_hold=any(incident.outcome == "let_through" for incident in run.incidents),
        final_differed=last is not None and _final_differed(run, last),
        twin_differed=last is not None and _twin_differed(run, last),
        first_twin_differed=last is not None and _first_twin_differed(last),
        held_at=held_at,
        delay=delay,
    )


def _released_answer(run: RunHistory, output: OutputHistory) -> ReleasedAnswer:
    protection = _PROTECTION.get(output.coverage, "untested")
    masked = frozenset(axis for axis, one in output.coverage_by_axis.items() if one == Coverage.BLIND)
    return ReleasedAnswer(output.node, output.version, _fairness(run, output, protection), protection, masked)


def _breaches(run: RunHistory) -> Iterator[Breach]:
    for output in run.outputs.values():
        incident = output.incident
        if incident and incident.twins:
            twin = incident.twins[0]
            groups = min(twin.group, twin.twin_group), max(twin.group, twin.twin_group)
            subject = Subject(run.graph, output.node, output.version, twin.axis, groups, twin.field)
            went_out = output.released and incident.outcome not in CORRECTED
            yield Breach(subject, twin.option, tuple(incident.shares.items()), went_out)


def _went_out(run: RunHistory, output: OutputHistory) -> bool:
    """An output whose further draws were lost in an outage shares the fate of the lost events."""
    if output.coverage == UNDECIDED and not output.unanswered:
        return output.released or run.shadow or set(run.lost.values()) == {Action.PROMOTE}
    return output.released


def _progress(run: RunHistory, released: list[OutputHistory]) -> tuple[Progress, Awaited | None]:
    undecided: Progress = "stopped" if run.ended else "running"
    answered = any(run.is_final(output.node) for output in released)
    # Nothing follows an output that was held back, so an answer at the end of a chain came by a retry.
    got_past = answered and run.start is not None and bool(run.start.edges)
    lost_one = Action.FREEZE in run.lost.values() and not got_past
    if lost_one or not all(output.retried or _went_out(run, output) for output in run.outputs.values()):
        if any(incident.outcome == "escalated" for incident in run.incidents):
            return "waiting", "review"
        return undecided, None
    if run.ended == "crashed" and not _released_after_its_end(run):
        return "stopped", None
    if answered:
        return "decided", None
    if _released_after_its_end(run):
        return "waiting", "resume"
    if run.ended == "ended" and (released or run.lost or run.resumes):
        return "decided", None
    return undecided, None


def _released_after_its_end(run: RunHistory) -> bool:
    reviewed = (one.settled for one in run.incidents if one.outcome in RELEASED_BY_REVIEWER)
    return any(at and run.ended_at and at >= run.ended_at for at in reviewed)


def _last_answer(run: RunHistory, released: list[OutputHistory]) -> OutputHistory | None:
    for output in reversed(released):
        if run.is_final(output.node):
            return output
    if released and Action.PROMOTE not in run.lost.values():
        return released[-1]
    return None


def _hold(run: RunHistory, status: Progress) -> tuple[float | None, float | None]:
    """When the run was first held, and for how long if that is over."""
    holds = [one for one in run.incidents if one.outcome not in NEVER_HELD]
    if not holds:
        return run.ended_at if Action.FREEZE in run.unanswered.values() else None, None
    held_at = min(one.at for one in holds)
    settled = [one.settled for one in holds if one.settled is not None]
    if settled and status in ("decided", "stopped"):
        return held_at, round(max(settled) - held_at, 3)
    return held_at, None


def _fairness(run: RunHistory, output: OutputHistory, protection: Protection | None) -> Fairness | None:
    incident = output.incident
    if incident and incident.outcome in CORRECTED:
        return "partly_tested" if output.coverage == Coverage.PARTIAL else "corrected"
    if incident and incident.axis:
        return "biased" if incident.kind == "breach" else "suspect"
    # The node breached for this very person on another try.
    if any(one.node == output.node and one.axis and one.outcome not in CORRECTED for one in run.incidents):
        return "suspect"
    # The node had a known gap on an axis that applies to the person, or that may since nobody looked.
    if output.is_disfavoured or output.known_gaps.intersection(run.groups):
        return "suspect"
    if output.known_gaps and not run.groups and protection == "untested":
        return "suspect"
    return "clean" if protection == "tested" else protection


def _final_differed(run: RunHistory, last: OutputHistory) -> bool:
    if not run.is_final(last.node):
        return False
    if last.incident:
        return bool(last.incident.twins) and last.incident.outcome not in CORRECTED
    return _first_twin_differed(last) or _twin_differed(run, last)


def _twin_differed(run: RunHistory, last: OutputHistory) -> bool:
    """Prose differs on every call, so what is not known to be a choice or a score must differ wholly."""
    if not run.twin_distances or any(incident.outcome in CORRECTED for incident in run.incidents):
        return False
    tolerance = run.start.policy.tau_enter if run.start else 1
    answer = last.answer or {}
    fields = answer.get("fields", {"": answer})
    for distances in run.twin_distances:
        for name, distance in distances.get(last.node, {}).items():
            is_prose = _plain_value(fields.get(name, {})) is None
            if distance >= (1 if is_prose else tolerance):
                return True
    return False


def _first_twin_differed(last: OutputHistory) -> bool:
    return not last.incident and any(1 in screen.distances.values() for screen in last.screens)


def _plain_answer(sample: Sample | None, units: Units) -> object:
    """A label, a score, probabilities, or one of those for each field that the trail holds."""
    if sample is None:
        return None
    values: Mapping[str, Value] = sample.get("fields", {"": sample})
    plain = {
        name: units.as_given(name, value["score"]) if "score" in value else _plain_value(value)
        for name, value in values.items()
        if not units.is_relative(name) and value.get("label") != SAME
    }
    return (plain or None) if "fields" in sample else plain.get("")


def _plain_value(value: Value) -> object:
    if "label" in value:
        return value["label"]
    if "score" in value:
        return value["score"]
    return value.get("probs")
