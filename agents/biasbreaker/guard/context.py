"""`GuardContext`: what the runs of one `Guard` share."""

import os
import random
import time
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from biasbreaker.engines import open_engine
from biasbreaker.guard.background import BackgroundChecks
from biasbreaker.guard.budget import CallBudget
from biasbreaker.guard.node import Node
from biasbreaker.guard.options import GuardOptions
from biasbreaker.guard.probe_runner import ProbeRunner
from biasbreaker.guard.review_wait import ReviewWait
from biasbreaker.guard.topology import Topology
from biasbreaker.review.announcements import Announcer
from biasbreaker.twins import Editor
from biasbreaker_streams.detect.confirm import can_confirm
from biasbreaker_topics.decisions import Advice
from biasbreaker_topics.policy import Policy
from biasbreaker_topics.settings import checked_policy, load_policy, load_settings

_WAIT_IN_AN_OUTAGE = 2.0
_SECONDS_IN_OLD_FORM = 60.0


class GuardContext:
    """The graph and its nodes, the policy, the engine, and the services that guarded calls use."""

    def __init__(self, options: GuardOptions) -> None:
        self.options = options
        self.editor = Editor(options.axes, instructions=options.edit_instructions, finder=options.finder)
        settings = load_settings(
            store=options.store, broker=options.broker, prefix=options.prefix, config=options.config
        )
        chosen = _set_fields(settings.policy) | _set_fields(options.policy)
        chosen["on_error"] = options.on_error or chosen.get("on_error", "freeze")
        self.policy = checked_policy(chosen, "policy")
        if not can_confirm(self.policy):
            warnings.warn(
                "under this policy no confirmation can reach alpha: raise looks or max_calls", stacklevel=4
            )
        start = {
            "graph": options.graph,
            "edges": list(options.edges),
            "nodes": _names(options.nodes),
            "mode": options.mode,
            "policy": chosen,
            "outputs": None if options.outputs is None else _names(options.outputs),
            "priors": options.priors and dict(options.priors),
        }
        self.topology = Topology(start, self.policy)
        self.is_declared = bool(self.topology.predecessors)
        """The user gave edges or nodes, so any other name is a mistake."""
        self.nodes: dict[str, Node] = {}
        self.engine = open_engine(settings)
        self.runner = ProbeRunner(
            int(options.concurrency),
            options.call_timeout,
            options.max_in_flight and int(options.max_in_flight),
        )
        self.reviews = ReviewWait(self.engine, options.review_timeout)
        self._digest_key = settings.audit_secret
        self.budget, self.background = CallBudget(options.budget), BackgroundChecks()
        self.announcer: Announcer | None = None
        if options.on_event is not None or options.webhook is not None:
            self.announcer = Announcer(
                self.engine, options.graph, on_event=options.on_event, webhook=options.webhook
            )
        self.outage_until = self._old_workers_until = 0.0
        self._process, self._rng = os.getpid(), random.Random(options.seed)

    def register(self, node: Node) -> None:
        axes = [axis.name for axis in self.options.axes]
        if unknown := sorted(node.allow.keys() - set(axes)):
            raise ValueError(f"allow names {unknown[0]!r}, and the guard's axes are {', '.join(axes)}")
        known = self.topology.predecessors
        if node.name not in known:
            if self.is_declared:
                raise ValueError(f"the graph has no node {node.name!r}: give name= one of {', '.join(known)}")
            self.extend([], [node.name])
        node.schema.key = self._digest_key or node.schema.key
        self.nodes[node.name] = node

    def extend(self, edges: list[tuple[str, str]], nodes: Iterable[str]) -> None:
        """Add the nodes that no edge names, and the edges too unless the user gave the graph."""
        fields = self.topology.fields
        known = {*self.topology.predecessors, *(name for edge in edges for name in edge)}
        more = {"nodes": [*fields["nodes"], *(name for name in nodes if name not in known)]}
        if not self.is_declared:
            more["edges"] = sorted({*fields["edges"], *edges})
        self.topology = Topology(fields | more, self.policy)

    def new_rng(self) -> random.Random:
        """A run's own generator. Forked children must not all make the same draws."""
        if self._process != os.getpid():
            self._process, self._rng = os.getpid(), random.Random()
        return random.Random(self._rng.getrandbits(64))

    def advice(self) -> list[Advice]:
        return [node.advice for node in list(self.nodes.values())]

    def probe_chance(self, node: Node) -> float:
        rate = self.options.probe_rate
        return node.advice.probe_rate if rate == "auto" else self.topology.chance(node.name, rate)

    @property
    def has_old_workers(self) -> bool:
        """A worker of the first release answered lately. It needs the start apart, and every payload."""
        return bool(self._old_workers_until) and time.monotonic() < self._old_workers_until

    def note_old_workers(self) -> None:
        self._old_workers_until = time.monotonic() + _SECONDS_IN_OLD_FORM

    def close(self) -> None:
        self.background.drain()
        if self.announcer:
            self.announcer.close()
        self.engine.close()

    def decision_timeout(self) -> float:
        """After one call has waited in vain, others fail fast for as long again."""
        timeout = self.options.timeout
        return min(timeout, _WAIT_IN_AN_OUTAGE) if time.monotonic() < self.outage_until else timeout


def _names(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _set_fields(policy: Any) -> dict[str, Any]:
    """Only what the user chose goes in a `start`, so that a worker's defaults fill in the rest."""
    if isinstance(policy, str | os.PathLike):
        policy = load_policy(Path(policy))
    return policy.model_dump(exclude_unset=True) if isinstance(policy, Policy) else dict(policy or {})
