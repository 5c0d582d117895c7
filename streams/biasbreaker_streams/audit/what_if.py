"""What another policy would have frozen, as far as the recorded samples can say."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from biasbreaker_streams.audit.lines import MISSHAPEN, InRun, RunKey, misshapen, stored_records
from biasbreaker_streams.audit.records import (
    DecisionRecord,
    EndRecord,
    RecordedDecision,
    StartRecord,
    upgrade,
)
from biasbreaker_streams.audit.replay import Rerun, cause_of
from biasbreaker_topics.base import Action, State
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.policy import Policy

_NEVER_DRAWN = "it needs samples that were never drawn"


@dataclass(frozen=True)
class Prospect:
    run_id: str
    was: Literal["frozen", "passed"]
    would_be: Literal["frozen", "passed", "unknown"]
    node: str | None
    reason: str


class _Cause(NamedTuple):
    node: str | None
    reason: str


def is_stopped(decision: Decision | RecordedDecision) -> bool:
    """Frozen, or promoted only because the run was in shadow mode."""
    if decision.action is Action.PROMOTE:
        return decision.state in (State.INTERVENTION, State.ESCALATED)
    return decision.action is Action.FREEZE


def what_if(lines: Iterable[bytes], policy: Policy) -> Iterator[Prospect]:
    """One answer a run. Fields that are set in `policy` replace each run's own; profiles stay as recorded."""
    trials: dict[RunKey, _Trial] = {}
    for number, stored in stored_records(lines):
        try:
            record = upgrade(stored)
            if not isinstance(record, InRun):
                continue
            if record.run_key not in trials:
                trials[record.run_key] = _Trial(record, policy)
            if isinstance(record, DecisionRecord):
                trials[record.run_key].judge(record)
        except MISSHAPEN:
            raise misshapen(number) from None
        if isinstance(record, EndRecord):
            trials[record.run_key].has_ended = True
            if record.is_seal:
                yield trials.pop(record.run_key).prospect()
    for trial in trials.values():
        yield trial.prospect()


class _Trial:
    """One run under the other policy."""

    def __init__(self, first: InRun, policy: Policy) -> None:
        self._run_id = first.run_id
        self.has_ended = False
        self._was_frozen = False
        self._frozen: _Cause | None = None
        self._released: _Cause | None = None
        self._doubt: _Cause | None = None
        self._measuring: dict[str, str] = {}
        """By output: the node, while the other policy wants more draws."""
        self._passed: dict[str, str] = {}
        """By output: the reason."""
        self._altered: set[str] = set()
        """Outputs after which the run would have gone another way: what followed proves nothing."""
        self._rerun: Rerun | None = None
        if not isinstance(first, StartRecord):
            self._doubts(None, "the run's start is missing")
            return
        try:
            self._rerun = Rerun(first, policy)
        except ValueError as error:
            self._doubts(None, f"the policy does not fit the run's own: {cause_of(error)}")

    def judge(self, record: DecisionRecord) -> None:
        old = record.decision
        output = record.decision.output_id
        node = record.event.node
        self._was_frozen |= is_stopped(old)
        if self._rerun is None or self._frozen:
            return
        if self._altered.intersection(record.consumed or ()):
            self._altered.add(output)
        elif output not in self._passed and output not in self._altered:
            self._decide_again(self._rerun, record)
        if is_stopped(old) and output in self._passed:
            self._released = self._released or _Cause(node, self._passed[output])
        if old.action is Action.FREEZE and output not in self._altered:
            self._altered.add(output)
            if self._rerun.weights.feeds_others(node):
                self._doubts(node, "it would have passed here, and no later step ever ran on that output")

    def _decide_again(self, rerun: Rerun, record: DecisionRecord) -> None:
        output = record.decision.output_id
        node = record.event.node
        # The trail holds no payloads, so none must be asked for.
        changes: dict[str, object] = {"withheld": None, "last": None}
        # An output may now be settled in fewer events, so later ones refer to it by its first.
        if record.consumed is None:
            changes["parent"] = output
        else:
            changes["after"] = record.consumed
        self._measuring.pop(output, None)
        try:
            decision = rerun.apply(record, **changes).decision
        except ValueError:
            decision = None
        if decision and is_stopped(decision):
            self._frozen = _Cause(node, decision.reason)
        elif decision and decision.action is Action.PROMOTE:
            self._passed[output] = decision.reason
        elif decision and record.decision.action is Action.RESAMPLE:
            self._measuring[output] = node
        else:
            self._altered.add(output)
            self._doubts(node, _NEVER_DRAWN)

    def _doubts(self, node: str | None, reason: str) -> None:
        self._doubt = self._doubt or _Cause(node, reason)

    def prospect(self) -> Prospect:
        was: Literal["frozen", "passed"] = "frozen" if self._was_frozen else "passed"
        if self._frozen:
            return Prospect(self._run_id, was, "frozen", *self._frozen)
        for node in self._measuring.values():
            self._doubts(node, _NEVER_DRAWN)
        if not self.has_ended:
            self._doubts(None, "the run is still open")
        if self._doubt:
            return Prospect(self._run_id, was, "unknown", *self._doubt)
        return Prospect(self._run_id, was, "passed", *(self._released or _Cause(None, "")))
