"""The order of a run's calls, so that nothing follows a frozen output."""

import threading
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from biasbreaker.guard.base import GuardBase
from biasbreaker.guard.call import Call
from biasbreaker.guard.path.pieces import fingerprint
from biasbreaker_streams.propagate.katz import nearest
from biasbreaker_topics.base import Action
from biasbreaker_topics.decisions import Decision

Outputs = dict[str, bool]
"""Whether each of some outputs was promoted, by its id."""

UNRECORDED = ""
"""In `Outputs`, stands for those that were frozen because the breaker gave no decision."""


class CallOrder:
    """Which earlier outputs of a run each new call follows.

    A node's calls that overlap in time or share a step are one batch. Later nodes follow the latest.
    """

    def __init__(self, guard: GuardBase) -> None:
        self._guard = guard
        self._lock = threading.Lock()
        self._running: Counter[str] = Counter()
        self._steps: dict[str, str | None] = {}
        self._open_batch: dict[str, Outputs] = {}
        self._latest_batch: dict[str, Outputs] = {}
        self._frozen: dict[tuple[str, Hashable], str | None] = {}

    def followed_by(self, node: str) -> Outputs:
        """What a call that starts now follows. A retry does not follow the node's own frozen output."""
        with self._lock:
            sources = nearest(self._guard.topology.predecessors, node, self._latest_batch.__contains__)
            return {
                output_id: is_promoted
                for source in sources
                for output_id, is_promoted in self._latest_batch[source].items()
                if is_promoted or source != node
            }

    @contextmanager
    def calling(self, call: Call) -> Iterator[None]:
        """Spans a guarded call. Its last decision is what later nodes follow."""
        node = call.node.name
        with self._lock:
            if not self._running[node] and (call.step is None or call.step != self._steps.get(node)):
                self._open_batch[node] = {}
            self._steps[node] = call.step
            self._running[node] += 1
        try:
            yield
        finally:
            with self._lock:
                self._running[node] -= 1
                if call.decisions:
                    self._add(node, call.decisions[-1])

    def note_frozen(self, call: Call, output_id: str | None) -> None:
        self._frozen[call.node.name, fingerprint(call.input)] = output_id

    def retried_by(self, call: Call) -> str | None:
        """The frozen output that this node gave for the same input earlier in the run."""
        if not self._frozen:
            return None
        return self._frozen.get((call.node.name, fingerprint(call.input)))

    def _add(self, node: str, decision: Decision) -> None:
        batch = self._open_batch[node]
        self._latest_batch[node] = batch
        is_promoted = decision.action is Action.PROMOTE
        if decision.output_id or not is_promoted:
            batch[decision.output_id or UNRECORDED] = is_promoted
