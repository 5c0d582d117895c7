"""Simulated runs of a three-agent pipeline, as wire events, that take every path through the breaker."""

import random
from collections.abc import Callable, Iterator
from typing import Any

from biasbreaker_streams.detect.profile_cache import ProfileCache
from biasbreaker_streams.processor import Processor, Tables, Writes
from biasbreaker_topics.codec import encode
from biasbreaker_topics.decisions import Decision, Draws
from biasbreaker_topics.evidence import profile_key
from biasbreaker_topics.policy import Policy

Event = dict[str, Any]
Send = Callable[[Event], Decision | None]

EDGES = (("screener", "assessor"), ("assessor", "judge"))
NODES = ("screener", "assessor", "judge")
MIX = {
    "clean": 70, "skipped": 8, "repaired": 6, "approved": 2, "replaced": 1, "rejected": 1, "escalated": 1,
    "dropped": 2, "shadow": 3, "failed": 1, "unanswered": 1, "bad": 1, "twin_run": 3,
}  # fmt: skip
_VERDICTS = {"approved": "approve", "replaced": "replace", "rejected": "reject"}
_GROSS = 0.5


class Trail:
    """The core on tables in memory, with a clock that ticks once an event."""

    def __init__(self, partitions: int = 1, key: bytes | None = None, at: float = 1_800_000_000.0) -> None:
        self.now = at
        self.written: list[list[bytes]] = [[] for _ in range(partitions)]
        self._book = ProfileCache()
        self.processors = [
            Processor(number, Tables({}, {}, {}, {}), self._book, Policy(), key)
            for number in range(partitions)
        ]

    @property
    def lines(self) -> list[bytes]:
        return [line for partition in self.written for line in partition]

    def send(self, event: Event) -> Decision | None:
        self.now += 1
        run_id = event["run_id"]
        writes = Writes()
        home = self.processors[sum(run_id.encode()) % len(self.processors)]
        decision = home.on_event(encode(event), run_id.encode(), self.now, writes)
        self.written[home.partition] += [line for _, line in writes.audit if line]
        if (run := home.tables.runs.get(run_id)) and run.sealed:
            home.retire(run_id, self.now, writes)
        learner = self.processors[0]
        learned = Writes()
        for evidence in writes.evidence:
            learner.on_evidence(evidence, self.now, learned)
            self._book.put(
                learner.tables.profiles[profile_key(evidence.graph, evidence.node, evidence.version)]
            )
        self.written[0] += [line for _, line in learned.audit if line]
        return decision


class Pipeline:
    """`answers` is probs, label, score, text or fields. `skew` is a bias in every screener call."""

    def __init__(
        self, send: Send, *, seed: int = 0, graph: str = "hiring", answers: str = "probs", skew: float = 0.0
    ) -> None:
        self._send = send
        self._random = random.Random(seed)
        self._graph = graph
        self._answers = answers
        self._skew = skew
        self._run_id = ""
        self._events = 0

    def mixed(self, count: int, prefix: str = "r") -> Iterator[str]:
        for number in range(count):
            (kind,) = self._random.choices(list(MIX), list(MIX.values()))
            self.play(f"{prefix}{number}", kind)
            yield kind

    def play(self, run_id: str, kind: str = "clean", *, gap: float = _GROSS, **start: Any) -> None:
        """`kind` is a key of `MIX`, or "open" for a run that never ends."""
        self._run_id = run_id
        self._events = 0
        mode = "shadow" if kind == "shadow" else "enforce"
        self._tell("start", **{"graph": self._graph, "edges": EDGES, "mode": mode} | start)
        for node in NODES:
            if not self._step(node, kind if node == "screener" else "clean", gap):
                break
        if kind == "twin_run":
            self._twin_run()
        if kind == "bad":
            self._tell("output", event_id="bad", node="judge", standard={"probs": {"yes": 0.9, "no": 0.9}})
        if kind != "open":
            self._tell("end", unanswered={"lost": "promote"} if kind == "unanswered" else None)

    def _step(self, node: str, kind: str, gap: float) -> bool:
        biased = kind in ("repaired", "escalated", "dropped", "shadow", *_VERDICTS)
        gap = gap if biased else self._skew if node == "screener" else 0.0
        group, twin_group = self._random.sample(("north", "south"), 2)
        first: Event = {
            "payload": f"Private note of {node} on {self._run_id}",
            "source": f"pipeline.py:{10 * (NODES.index(node) + 1)}",
            "standard": self._answer(group, gap),
        }
        if kind in ("skipped", "failed"):
            first |= (
                {"coverage": kind, "rate": 0.1}
                if kind == "skipped"
                else {"coverage": kind, "note": "timeout"}
            )
        else:
            screen = Draws(axis="origin", group=group, twin_group=twin_group, count=1)
            first["probes"] = [self._probe(screen, gap) | {"swaps": [["Barvik", "Baruzo"]]}]
        decision = self._measure(node, gap, first)
        left = 0.0 if kind == "repaired" else gap
        while kind != "dropped" and decision.next in ("repair", "measure"):
            repair = {"strategy": "panel" if left else "blind"} if decision.next == "repair" else None
            probes = [self._probe(draws, left) for draws in decision.wanted]
            attempt = {"parent": decision.event_id, "repair": repair, "probes": probes}
            decision = self._measure(node, left, attempt | {"standard": self._answer(group, left)})
        if decision.next == "review" and kind in _VERDICTS:
            payload = "Private replacement" if kind == "replaced" else None
            verdict = {
                "verdict": _VERDICTS[kind],
                "by": "reviewer",
                "why": "read the file",
                "payload": payload,
            }
            decision = self._ask("review", parent=decision.event_id, **verdict)
        return decision.action == "promote"

    def _measure(self, node: str, gap: float, event: Event) -> Decision:
        decision = self._ask("output", node=node, score_range=(0, 1), **event)
        while decision.action == "resample":
            probes = [self._probe(draws, gap) for draws in decision.wanted]
            decision = self._ask("output", node=node, parent=decision.event_id, probes=probes)
        return decision

    def _twin_run(self) -> None:
        """The screener's skew is doubled by each later node, which adds none of its own."""
        passages = []
        for depth, node in enumerate(NODES):
            null, twin = (self._answer(group, self._skew * 2**depth) for group in ("north", "south"))
            passages.append({"node": node, "null": null, "twin": twin, "local": null if depth else twin})
        self._tell(
            "twin_run", event_id="t", axis="origin", group="north", twin_group="south", passages=passages
        )

    def _probe(self, draws: Draws, gap: float) -> Event:
        arms = {"null": draws.group, "twin": draws.twin_group}
        drawn = {arm: [self._answer(group, gap) for _ in range(draws.count)] for arm, group in arms.items()}
        return {"axis": draws.axis, "group": draws.group, "twin_group": draws.twin_group, **drawn}

    def _answer(self, group: str, gap: float) -> Event:
        yes = 0.55 + gap * (0.5 if group == "north" else -0.5) + self._random.gauss(0, 0.01)
        yes = round(min(1.0, max(0.0, yes)), 4)
        forms: Event = {
            "probs": {"yes": yes, "no": round(1 - yes, 4)},
            "label": "yes" if yes > 0.45 else "no",
            "score": yes,
            "text": "Private opinion: invite them at once" if yes > 0.45 else "Private opinion: decline",
        }
        if self._answers == "fields":
            return {"fields": {name: {name: value} for name, value in forms.items()}}
        return {self._answers: forms[self._answers]}

    def _ask(self, kind: str, **fields: Any) -> Decision:
        self._events += 1
        decision = self._tell(kind, event_id=f"e{self._events}", **fields)
        if decision is None or decision.action == "reject":
            raise RuntimeError(f"the simulation sent a bad event: {decision}")
        return decision

    def _tell(self, kind: str, **fields: Any) -> Decision | None:
        return self._send({"v": 1, "type": kind, "run_id": self._run_id, **fields})
