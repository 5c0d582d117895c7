"""`GuardBase`: a guard's arguments, and what it builds from them for its runs and checks to share.

It is the lower half of `Guard`, and never an object of its own. `Run` and `Check` name their guard by this
class, since `Guard` imports them.
"""

import math
import os
import random
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from biasbreaker.axes import Axis
from biasbreaker.drivers import Driver
from biasbreaker.engines import open_engine
from biasbreaker.guard.background import BackgroundChecks
from biasbreaker.guard.node import Node, check_range
from biasbreaker.guard.probe_runner import CALL_TIMEOUT, ProbeRunner
from biasbreaker.repair.case import Repair, check_callable
from biasbreaker.review import Reviews
from biasbreaker.review.announcements import Announcement, Announcer
from biasbreaker.twins import Editor, Finder
from biasbreaker_streams.control.lifecycle import weigh
from biasbreaker_streams.detect.confirm import can_confirm
from biasbreaker_streams.engine import Unanswered
from biasbreaker_streams.waiters import ReviewWaiters
from biasbreaker_topics import limits
from biasbreaker_topics.codec import describe
from biasbreaker_topics.events import Mode, Start
from biasbreaker_topics.policy import Policy
from biasbreaker_topics.quarantine import Incident
from biasbreaker_topics.settings import checked_policy, load_policy, load_settings

FilePath = str | os.PathLike[str]
Embedder = Callable[[list[str]], Any]

_WAIT_IN_AN_OUTAGE = 2.0
_MOST_CREDIT = 50.0
_BY_MODE: Any = None


@dataclass(eq=False, repr=False)
class GuardBase:
    """A new argument of `Guard` is declared here. Each is described in docs/reference.md."""

    graph: str
    edges: Iterable[tuple[str, str]] = ()
    _: KW_ONLY
    axes: Iterable[Axis]
    nodes: Iterable[str] = ()
    outputs: Iterable[str] | None = None
    priors: Mapping[str, float] | None = None
    store: FilePath | None = None
    broker: str | None = None
    prefix: str | None = None
    config: FilePath | None = None
    mode: Mode = "enforce"
    policy: Policy | Mapping[str, Any] | FilePath | None = None
    on_error: Literal["freeze", "promote"] | None = None
    on_partial: Literal["freeze", "promote"] = "promote"
    probe_rate: float | Literal["auto"] = _BY_MODE
    travel: bool = True
    background: bool = False
    budget: float | None = None
    keep_input: bool = False
    on_event: Callable[[Announcement], object] | None = None
    webhook: str | None = None
    repair: Repair | None = None
    accept: Callable[..., Any] | None = None
    embedder: Embedder | None = None
    finder: Finder | None = None
    edit_instructions: bool = False
    concurrency: int = 8
    max_in_flight: int | None = None
    timeout: float = 30.0
    call_timeout: float = CALL_TIMEOUT
    review_timeout: float = 0.0
    seed: int | None = None

    def __post_init__(self) -> None:
        self.is_blind = self.mode == "blind"
        if self.probe_rate is _BY_MODE:
            self.probe_rate = 0.0 if self.is_blind else 1.0
        self._check_arguments()
        self.editor = Editor(self.axes, instructions=self.edit_instructions, finder=self.finder)
        settings = load_settings(store=self.store, broker=self.broker, prefix=self.prefix, config=self.config)

        chosen = _chosen_fields(settings.policy) | _chosen_fields(self.policy)
        chosen["on_error"] = self.on_error or chosen.get("on_error", "freeze")
        self.full_policy = checked_policy(chosen, "policy")
        """`policy` over the settings' own, with the defaults for the rest."""
        if not can_confirm(self.full_policy):
            warnings.warn(
                "under this policy no confirmation can reach alpha: raise looks or max_calls", stacklevel=4
            )

        start = {
            "graph": self.graph,
            "edges": list(self.edges),
            "nodes": _names(self.nodes),
            "mode": self.mode,
            "policy": chosen,
            "outputs": None if self.outputs is None else _names(self.outputs),
            "priors": self.priors and dict(self.priors),
        }
        self.topology = Topology(start, self.full_policy)
        self.is_declared = bool(self.topology.predecessors)
        """The user gave edges or nodes, so any other name is a mistake."""
        self.is_shadow = self.mode == "shadow"
        self.known_nodes: dict[str, Node] = {}

        self.engine = open_engine(settings)
        self.reviews = Reviews(self.engine, self.graph)
        self._review_waiters = ReviewWaiters(self.engine)
        self.announcer: Announcer | None = None
        if self.on_event is not None or self.webhook is not None:
            self.announcer = Announcer(self.engine, self.graph, on_event=self.on_event, webhook=self.webhook)
        self.outage_until = 0.0

        max_in_flight = self.max_in_flight and int(self.max_in_flight)
        self.runner = ProbeRunner(int(self.concurrency), self.call_timeout, max_in_flight)
        self.call_budget = CallBudget(self.budget)
        self.background_checks = BackgroundChecks()
        self.secret = settings.audit_secret
        """The deployment's own key, if it has one."""
        self._process = os.getpid()
        self._rng = random.Random(self.seed)

    def register(self, node: Node) -> None:
        """Make `node` one of the graph's."""
        axes = [axis.name for axis in self.axes]
        if unknown := sorted(node.allow.keys() - set(axes)):
            raise ValueError(f"allow names {unknown[0]!r}, and the guard's axes are {', '.join(axes)}")
        known = self.topology.predecessors
        if node.name not in known:
            if self.is_declared:
                raise ValueError(f"the graph has no node {node.name!r}: give name= one of {', '.join(known)}")
            self.extend([], [node.name])
        node.schema.key = self.secret or node.schema.key
        self.known_nodes[node.name] = node

    def extend(self, edges: list[tuple[str, str]], nodes: Iterable[str]) -> None:
        """Add the nodes that no edge names, and the edges too unless the user gave the graph."""
        fields = self.topology.fields
        known = {*self.topology.predecessors, *(name for edge in edges for name in edge)}
        more = {"nodes": [*fields["nodes"], *(name for name in nodes if name not in known)]}
        if not self.is_declared:
            more["edges"] = sorted({*fields["edges"], *edges})
        self.topology = Topology(fields | more, self.full_policy)

    def new_rng(self) -> random.Random:
        """A run's own generator. Forked children must not all make the same draws."""
        if self._process != os.getpid():
            self._process = os.getpid()
            self._rng = random.Random()
        return random.Random(self._rng.getrandbits(64))

    def probe_chance(self, node: Node) -> float:
        """The share of runs in which `node` is probed."""
        if self.probe_rate == "auto":
            return node.advice.probe_rate
        return self.topology.chance(node.name, self.probe_rate)

    def decision_timeout(self) -> float:
        """After one call has waited in vain, others fail fast for as long again."""
        if time.monotonic() < self.outage_until:
            return min(self.timeout, _WAIT_IN_AN_OUTAGE)
        return self.timeout

    def note_outage(self, waited: float) -> None:
        """The breaker gave no answer in the `decision_timeout` that a call `waited`."""
        if waited == self.timeout:
            self.outage_until = time.monotonic() + waited

    async def wait_for_review(self, driver: Driver, run_id: str, output_id: str | None) -> Incident | None:
        """The output's incident once decided, or as it is after `review_timeout`. None if unknown."""
        if self.review_timeout:
            wait = self._review_waiters.wait_async if driver.loop else self._review_waiters.wait
            decided: Incident | None = await driver.call(wait, run_id, output_id, self.review_timeout)
            if decided:
                return decided
        with suppress(Unanswered):
            incidents = await driver.call(self.engine.incidents, run_id)
            return next((incident for incident in incidents if incident.event_id == output_id), None)
        return None

    async def released_payload(self, driver: Driver, incident: Incident) -> Any:
        """The payload that a person approved, or put in its place."""
        return await driver.call(self.reviews.released, incident.run_id, incident.event_id)

    def _check_arguments(self) -> None:
        if self.on_partial not in ("freeze", "promote"):
            raise ValueError(f'on_partial must be "freeze" or "promote", not {self.on_partial!r}')
        if self.on_partial == "freeze" and not self.is_blind:
            raise ValueError('on_partial is for mode="blind"')
        if self.is_blind:
            check_range("probe_rate, in blind mode,", self.probe_rate, 0, 1)  # type: ignore[arg-type]
        elif self.probe_rate != "auto":
            check_range('probe_rate, unless it is "auto",', self.probe_rate, 0, 1)
        if self.budget is not None:
            check_range("budget", self.budget, 0, 1_000)
        check_range("concurrency", self.concurrency, 1, 1024)
        if self.max_in_flight is not None:
            check_range("max_in_flight", self.max_in_flight, 1, 100_000)
        check_range("timeout", self.timeout, 0.001, 86_400)
        check_range("call_timeout", self.call_timeout, 0.001, 86_400)
        check_range("review_timeout", self.review_timeout, 0, math.inf)
        for name in ("repair", "accept", "embedder", "finder", "on_event"):
            if getattr(self, name) is not None:
                check_callable(name, getattr(self, name))
        # The editor refuses axes of any other type, and says why.
        if isinstance(self.axes, Iterable) and not isinstance(self.axes, str):
            self.axes = list(self.axes)
            if not 0 < len(self.axes) <= limits.PROBES:
                raise ValueError(
                    f"name 1 to {limits.PROBES} axes, such as axes=[axes.gender()]; none is a default"
                )


class Topology:
    """The fields of every run's `start`, checked once, and the weights that follow from them."""

    def __init__(self, fields: dict[str, Any], policy: Policy) -> None:
        try:
            start = Start.model_validate({"run_id": "-", **fields})
        except ValidationError as error:
            raise ValueError(describe(error)) from None
        self.fields = fields | {"edges": start.edges, "nodes": start.nodes}
        self.has_edges = bool(start.edges)
        self.predecessors: dict[str, list[str]] = {}
        self._relative_weights: dict[str, float] = {}
        if not (start.edges or start.nodes):
            return
        weights = weigh(start, policy)
        priors = start.priors or {}
        if unknown := sorted(priors.keys() - weights.scaled.keys()):
            raise ValueError(f"priors names an unknown node: {unknown[0]!r}")
        with_priors = {node: weight * priors.get(node, 1.0) for node, weight in weights.scaled.items()}
        mean = sum(with_priors.values()) / len(with_priors) or 1.0
        self.predecessors = weights.predecessors
        self._relative_weights = {node: weight / mean for node, weight in with_priors.items()}

    def chance(self, node: str, probe_rate: float) -> float:
        """Heavy nodes are probed more often, at the same average rate."""
        if probe_rate == 1:
            return 1.0
        return min(1.0, probe_rate * self._relative_weights[node])


class CallBudget:
    """Each real call earns `share` of a call in credit, and probes and repairs spend it. None is no limit.

    A confirmation or a repair that has begun is always finished. Its debt is paid by skipping later runs.
    """

    def __init__(self, share: float | None) -> None:
        self._share = share
        self._credit = 1.0 if share else 0.0
        self._lock = threading.Lock()

    def allows(self, draw: float) -> bool:
        """`draw` is random, from 0 to 1, so that which runs are probed follows no pattern in the traffic."""
        return self._share is None or self._credit > draw

    def book(self, cost: dict[str, int]) -> None:
        if self._share is None:
            return
        earned = self._share * cost.get("real_calls", 0)
        spent = cost.get("probe_calls", 0) + cost.get("repair_calls", 0)
        with self._lock:
            self._credit = min(_MOST_CREDIT, self._credit + earned - spent)


def _names(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _chosen_fields(policy: Any) -> dict[str, Any]:
    """Only what the user chose goes in a `start`, so that a worker's defaults fill in the rest."""
    if isinstance(policy, str | os.PathLike):
        policy = load_policy(Path(policy))
    if isinstance(policy, Policy):
        return policy.model_dump(exclude_unset=True)
    return dict(policy or {})
