"""One partition's work, the same for every shell: look up state, call `decide` or `learn`, chain the records.

Tables change only after a step has succeeded, and the shell commits them together with `Writes`.
"""

from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from typing import Any

from pydantic import TypeAdapter

from biasbreaker_streams.chain import Head, Ledger
from biasbreaker_streams.control.decide import MISSING_START, circuit_evidence, decide, record_blind
from biasbreaker_streams.control.lifecycle import (
    awaiting_review_only,
    end_run,
    graph_digest,
    policy_of,
    weigh,
)
from biasbreaker_streams.control.messages import version_of
from biasbreaker_streams.control.records import incident
from biasbreaker_streams.control.state import Decided, RunState
from biasbreaker_streams.copying import replace
from biasbreaker_streams.detect.learn import learn
from biasbreaker_streams.detect.profile import Profile, ProfileSnapshot
from biasbreaker_streams.detect.profile_cache import ProfileCache
from biasbreaker_streams.erasure import is_marker, marker, without_the_person
from biasbreaker_streams.eviction import least_needed
from biasbreaker_streams.propagate.katz import Weights
from biasbreaker_topics import limits
from biasbreaker_topics.base import Action, Coverage, State
from biasbreaker_topics.codec import BadInput, decode_event, encode
from biasbreaker_topics.decisions import Code, Decision
from biasbreaker_topics.events import Blind, Cost, Erase, Output, Start
from biasbreaker_topics.evidence import Evidence, profile_key
from biasbreaker_topics.policy import Policy
from biasbreaker_topics.quarantine import CaseLink, Held, Incident, Outcome, quarantine_key

LOADERS: dict[str, Callable[[bytes], Any]] = {
    "runs": TypeAdapter(RunState).validate_json,
    "weights": TypeAdapter(Weights).validate_json,
    "profiles": TypeAdapter(Profile).validate_json,
    "ledger": TypeAdapter(Head).validate_json,
}

_NO_PROFILE = ProfileSnapshot()
_KEPT_BYTES = 64_000
_GRAPHS_BETWEEN_SWEEPS = 500
_SECONDS_BETWEEN_SEARCHES = 1.0

Keyed = list[tuple[bytes, bytes | None]]


@dataclass
class Tables:
    runs: MutableMapping[str, RunState]
    weights: MutableMapping[str, Weights]
    profiles: MutableMapping[str, Profile]
    ledger: MutableMapping[str, Head]


@dataclass
class Writes:
    control: Keyed = field(default_factory=list)
    audit: Keyed = field(default_factory=list)
    quarantine: Keyed = field(default_factory=list)
    cases: Keyed = field(default_factory=list)
    """Apart from quarantine: a link lasts as long as the trail that it makes searchable."""
    evidence: list[Evidence] = field(default_factory=list)
    costs: list[Cost] = field(default_factory=list)
    """For metrics, and not stored. An event that is sent again is not counted again."""
    recorded: list[Decision] = field(default_factory=list)
    """For metrics too: the decisions in `control` on blind outputs, for which nobody waits."""


@dataclass
class Processor:
    partition: int
    tables: Tables
    profile_cache: ProfileCache
    defaults: Policy
    audit_key: bytes | None = None

    def __post_init__(self) -> None:
        self._ledger = Ledger(self.tables.ledger, self.partition, self.audit_key)
        self._full_until = 0.0

    def check_key(self) -> None:
        """Call before writing: one record under another key would spoil a keyed trail for good."""
        self._ledger.check_key()

    def on_event(self, raw: bytes, key: bytes | None, now: float, writes: Writes) -> Decision | None:
        """Apply the message `raw`, which came under `key` at the time `now`, and add to `writes`."""
        try:
            event = decode_event(raw)
        except BadInput as fault:
            return self._reject(raw, key, fault, now, writes)
        if event.type == "erase":
            self._erase(event, now, writes)
            return None
        if event.type == "circuit":
            writes.evidence.append(circuit_evidence(event))
            return None
        run = self.tables.runs.get(event.run_id)
        is_erased = run is not None and run.erased
        if run is not None and is_erased and is_marker(run):
            run = None
        start = event.start if type(event) is Output else event
        try:
            if event.type == "blind":
                self._record_blind(run, event, now, writes)
                return None
            if type(start) is Start:
                policy = policy_of(start, self.defaults)
                weights = self.tables.weights.get(graph_digest(start, policy)) or weigh(start, policy)
            elif run is None:
                raise BadInput(MISSING_START, code=Code.UNKNOWN_RUN)
            else:
                weights = self.tables.weights[run.digest]
            profile = self._snapshot(run, event) if type(event) is Output else _NO_PROFILE
            decided = decide(run, event, weights, profile, self.defaults)
        except BadInput as fault:
            return self._reject(raw, key, BadInput(str(fault), event.__dict__, fault.code), now, writes)
        if decided.run is not run:
            decided.run.erased = is_erased
            self._apply(decided, now, writes)
            if type(event) is Output and event.cost:
                writes.costs.append(event.cost)
            if run is None and self.tables.weights.get(decided.run.digest) is None:
                self._keep_weights(decided.run.digest, weights)
        if decided.decision:
            writes.control.append((event.run_id.encode(), encode(decided.decision)))
        return decided.decision

    def _record_blind(self, run: RunState | None, message: Blind, now: float, writes: Writes) -> None:
        if run is None:
            raise BadInput(MISSING_START, code=Code.UNKNOWN_RUN)
        decided, recorded = record_blind(
            run, message, self.tables.weights[run.digest], partial(self._snapshot, run)
        )
        if decided.run is not run:
            self._apply(decided, now, writes)
        for output, decision in recorded:
            writes.control.append((run.run_id.encode(), encode(decision)))
            writes.recorded.append(decision)
            if output.cost:
                writes.costs.append(output.cost)

    def _snapshot(self, run: RunState | None, output: Output) -> ProfileSnapshot:
        if run is not None:
            return self.profile_cache.snapshot(run.graph, output.node, version_of(run, output))
        assert output.start is not None
        version = (output.start.versions or {}).get(output.node, output.version or "")
        return self.profile_cache.snapshot(output.start.graph, output.node, version)

    def on_evidence(self, evidence: Evidence, now: float, writes: Writes) -> None:
        self.on_evidence_batch([evidence], now, writes)

    def on_evidence_batch(self, batch: Sequence[Evidence], now: float, writes: Writes) -> None:
        """All of `batch` is of one node and version."""
        first = batch[0]
        key = profile_key(first.graph, first.node, first.version)
        old = self.tables.profiles.get(key)
        if old is None and not self._make_room(first, now, writes):
            cause = f"over {limits.PROFILES_PER_PARTITION:,} profiles: this node goes untested across runs"
            record = {"type": "limit", "graph": first.graph, "node": first.node, "cause": cause}
            self._chain([record], {}, None, key, now, writes)
            return
        profile, records = learn(old, *batch)
        if records:
            named = {"graph": profile.graph, "profile": key}
            profile.head = self._chain(records, named, profile.head, key, now, writes) or profile.head
        profile.used = now
        self.tables.profiles[key] = profile

    def _make_room(self, newcomer: Evidence, now: float, writes: Writes) -> bool:
        profiles = self.tables.profiles
        if len(profiles) < limits.PROFILES_PER_PARTITION:
            return True
        if now < self._full_until:
            return False
        evicted = least_needed(profiles.values(), newcomer.graph, newcomer.node)
        if evicted is None:
            self._full_until = now + _SECONDS_BETWEEN_SEARCHES
            return False
        record = {"graph": evicted.graph, "profile": evicted.key, "type": "limit", "evicted": True}
        record |= {"node": evicted.node, "version": evicted.version}
        record["cause"] = "the profile of this superseded version was dropped to make room"
        self._chain([record], {}, evicted.head, evicted.key, now, writes)
        del profiles[evicted.key]
        self.profile_cache.drop(evicted.key)
        return True

    def refuse(self, raw: bytes, key: bytes | None, cause: str, now: float, writes: Writes) -> Decision:
        """Reject a message for a cause that the shell found."""
        try:
            named = decode_event(raw).__dict__
        except BadInput as fault:
            named = fault.__dict__
        return self._reject(raw, key, BadInput(cause, named), now, writes)

    def retire(self, run_id: str, now: float, writes: Writes) -> None:
        """Drop a run that has ended or fallen silent. One that waits for a person stays."""
        run = self.tables.runs[run_id]
        if not run.sealed:
            decided = end_run(run, cause="abandoned")
            run = decided.run
            # Written again, so that the review queue's entry outlives the quarantine's retention.
            written = {entry.event_id for entry in decided.quarantine if entry.kind == "incident"}
            again = (key for key in run.awaiting_review if key not in written)
            decided.quarantine += [incident(run, key, Outcome.ESCALATED) for key in again]
            self._apply(replace(decided, run=awaiting_review_only(run)), now, writes)
        if run.sealed:
            del self.tables.runs[run_id]

    def _apply(self, decided: Decided, now: float, writes: Writes) -> None:
        if decided.run.erased:
            decided = without_the_person(decided)
        # Nothing else refers to this copy of the run yet.
        run = decided.run
        named = {"run_id": run.run_id, "graph": run.graph}
        run.head = self._chain(decided.records, named, run.head, run.run_id, now, writes) or run.head
        run.touched = now
        for entry in decided.quarantine:
            if isinstance(entry, CaseLink):
                writes.cases.append((entry.run_id.encode(), self._stamped(entry, now)))
                continue
            if isinstance(entry, Incident):
                if entry.event_id not in run.opened:
                    run.opened = {**run.opened, entry.event_id: round(now, 3)}
                entry = entry.model_copy(update={"opened": run.opened[entry.event_id]})
            writes.quarantine.append(self._quarantined(entry, now))
        self.tables.runs[run.run_id] = run
        writes.evidence += decided.evidence

    def _chain(
        self,
        records: list[dict[str, Any]],
        named: dict[str, Any],
        own: Head | None,
        key: str,
        now: float,
        writes: Writes,
    ) -> Head | None:
        lines, own = self._ledger.append(records, named, own, now)
        topic_key = key.encode()
        for line in lines:
            writes.audit.append((topic_key, line))
        return own

    def _quarantined(self, entry: Incident | Held, now: float) -> tuple[bytes, bytes]:
        return quarantine_key(entry.run_id, entry.event_id, entry.kind), self._stamped(entry, now)

    def _stamped(self, entry: Incident | Held | CaseLink, now: float) -> bytes:
        return encode(entry.__dict__ | {"at": round(now, 3), "partition": self.partition})

    def _keep_weights(self, digest: str, weights: Weights) -> None:
        table = self.tables.weights
        table[digest] = weights
        if len(table) % _GRAPHS_BETWEEN_SWEEPS == 0:
            for unused in set(table) - {run.digest for run in self.tables.runs.values()}:
                del table[unused]

    def _reject(self, raw: bytes, key: bytes | None, fault: BadInput, now: float, writes: Writes) -> Decision:
        """A reject stays out of its run's chain and state, so bad input can do nothing to a run."""
        run_id = fault.run_id or (key.decode(errors="replace")[: limits.NAME_LENGTH] if key else None)
        decision, record, offender = _rejection(raw, run_id, fault)
        run = self.tables.runs.get(run_id) if run_id else None
        named = {"run_id": run_id, "graph": run.graph if run and run.graph else None}
        self._chain([record], named, None, run_id or "", now, writes)
        if not (run and run.erased):
            writes.quarantine.append(self._quarantined(offender, now))
        writes.control.append(((run_id or "").encode(), encode(decision)))
        return decision

    def _erase(self, event: Erase, now: float, writes: Writes) -> None:
        record = {"run_id": event.run_id, "type": "erase", "held": event.held}
        if event.by:
            record["by"] = event.by
        self._chain([record], {}, None, event.run_id, now, writes)
        run = self.tables.runs.get(event.run_id)
        # The sender cannot have listed what was frozen while its message was on the way.
        frozen = [(key, kind) for key in (run.opened if run else ()) for kind in ("frozen", "replacement")]
        for event_id, kind in dict.fromkeys([*event.held, *frozen]):
            if kind == "case":
                writes.cases.append((event.run_id.encode(), None))
            else:
                writes.quarantine.append((quarantine_key(event.run_id, event_id, kind), None))
        if run is None or run.sealed:
            run = marker(event.run_id, self.defaults)
        self._apply(Decided(replace(run, erased=True)), now, writes)


def _rejection(raw: bytes, run_id: str | None, fault: BadInput) -> tuple[Decision, dict[str, Any], Held]:
    """What a message that cannot be applied leaves: a `reject`, a record, and its start in quarantine."""
    decision = Decision(
        run_id=run_id,
        event_id=fault.event_id,
        node=fault.node,
        action=Action.REJECT,
        state=State.NORMAL,
        fast=0.0,
        slow=0.0,
        coverage=Coverage.FAILED,
        reason=str(fault),
        code=fault.code,
    )
    digest = sha256(raw).hexdigest()
    start = raw[:_KEPT_BYTES].decode(errors="backslashreplace")
    held = Held(kind="rejected", run_id=run_id or "", event_id=digest[:16], payload=start, reason=str(fault))
    return decision, {"type": "reject", "digest": digest, "decision": decision}, held
