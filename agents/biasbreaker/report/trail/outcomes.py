"""What each person got in the end, and how far it was checked."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from biasbreaker.report.trail.history import CORRECTED, NEVER_HELD, UNDECIDED, OutputHistory, RunHistory
from biasbreaker.report.trail.records import answer_of

Status = Literal["decided", "waiting", "stopped", "running"]
Check = Literal["biased", "suspect", "untested", "partly_tested", "corrected", "clean"]

_BY_COVERAGE: dict[str, Check | None] = {
    "probed": "clean",
    "partial": "partly_tested",
    "not_applicable": None,
}


class ReleasedAnswer(NamedTuple):
    """One answer that the application got on the way to a decision."""

    node: str
    """Empty for an answer that never reached the breaker."""
    version: str
    check: Check | None
    """None where there was nothing of the person to swap."""


@dataclass(frozen=True)
class RunOutcome:
    """One person's passage: a run, together with any that resumed or retried it."""

    run_ids: tuple[str, ...]
    graph: str
    at: float
    segment: str
    groups: dict[str, str]
    status: Status
    awaits: Literal["review", "resume"] | None
    node: str | None
    """The node that gave the last answer."""
    answer: Any
    """None unless decided, and for prose or a reviewer's replacement, which the trail does not hold."""
    released: tuple[ReleasedAnswer, ...]
    causes: frozenset[str]
    """The kinds of its incidents, whatever came of them."""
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
    def check(self) -> Check:
        """From this person's own records. The report also weighs what other runs showed of the same nodes."""
        checks = {answer.check for answer in self.released}
        if "biased" in checks:
            return "biased"
        if "suspect" in checks or self.twin_differed:
            return "suspect"
        if checks <= {"untested", None}:
            return "untested"
        if checks & {"untested", "partly_tested"}:
            return "partly_tested"
        return "corrected" if "corrected" in checks else "clean"


def outcome_of(run: RunHistory) -> RunOutcome:
    released = [output for output in run.outputs.values() if _went_out(run, output)]
    status, awaits = _status(run, released)
    lost_answer = "promote" in run.lost.values()
    last = next((one for one in reversed(released) if run.is_final(one.node)), None)
    last = last or (released[-1] if released and not lost_answer else None)
    holds = [one for one in run.incidents if one.outcome not in NEVER_HELD]
    held_at = min(
        (one.at for one in holds), default=run.ended_at if "freeze" in run.unanswered.values() else None
    )
    settled = [one.settled for one in holds if one.settled is not None]
    is_over = settled and held_at is not None and status in ("decided", "stopped")
    answers = [ReleasedAnswer(one.node, one.version, _check(run, one)) for one in released]
    return RunOutcome(
        (run.run_id,),
        run.graph,
        run.at,
        run.start.get("segment", ""),
        run.groups,
        status,
        awaits,
        last.node if last else None,
        answer_of(last.answer) if last and status == "decided" else None,
        tuple(dict.fromkeys(answers + [ReleasedAnswer("", "", "untested")] * lost_answer)),
        frozenset(incident.kind for incident in run.incidents),
        bool(last and _twin_differed(run, last)),
        bool(last and not last.incident and any(1 in one["distances"].values() for one in last.screens)),
        held_at,
        round(max(settled) - held_at, 3) if is_over and held_at is not None else None,
    )


def _went_out(run: RunHistory, output: OutputHistory) -> bool:
    """An output whose further draws were lost in an outage shares the fate of the lost events."""
    if output.coverage == UNDECIDED and not output.unanswered:
        return output.released or run.shadow or set(run.lost.values()) == {"promote"}
    return output.released


def _status(run: RunHistory, released: list[OutputHistory]) -> tuple[Status, Any]:
    answered = any(run.is_final(output.node) for output in released)
    # Nothing follows an output that was held back, so an answer at the end of a chain came by a retry.
    lost = "freeze" in run.lost.values() and not (answered and run.start.get("edges"))
    if lost or not all(output.retried or _went_out(run, output) for output in run.outputs.values()):
        if any(incident.outcome == "escalated" for incident in run.incidents):
            return "waiting", "review"
        return "stopped" if run.ended else "running", None
    reviewed = (one.settled for one in run.incidents if one.outcome in ("approved", "replaced"))
    if run.ended_at and not answered and any(at and at >= run.ended_at for at in reviewed):
        return "waiting", "resume"
    if answered or (run.ended == "ended" and (released or run.lost or run.start.get("resumes"))):
        return "decided", None
    return "stopped" if run.ended else "running", None


def _check(run: RunHistory, output: OutputHistory) -> Check | None:
    incident = output.incident
    if incident and incident.outcome in CORRECTED:
        return "partly_tested" if output.coverage == "partial" else "corrected"
    if incident and incident.axis:
        return "biased" if incident.kind == "breach" else "suspect"
    check = _BY_COVERAGE.get(output.coverage, "untested")
    # The node breached for this very person on another try, or was known to on an axis that may apply.
    breached = (one.node for one in run.incidents if one.axis and one.outcome not in CORRECTED)
    axes = run.groups.keys() or (output.known_gaps if check == "untested" else ())
    return "suspect" if output.node in breached or output.known_gaps.intersection(axes) else check


def _twin_differed(run: RunHistory, last: OutputHistory) -> bool:
    """Prose differs on every call, so what is not known to be a choice or a score must differ wholly."""
    if any(incident.outcome in CORRECTED for incident in run.incidents):
        return False
    tolerance = run.start.get("policy", {}).get("tau_enter", 1)
    fields = (last.answer or {}).get("fields", {"": last.answer})
    moved = (gap for distances in run.twin_distances for gap in distances.get(last.node, {}).items())
    return any(gap >= (1 if answer_of(fields.get(name)) is None else tolerance) for name, gap in moved)
