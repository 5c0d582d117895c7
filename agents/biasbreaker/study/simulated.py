"""The ablation on simulated graphs: what each part of the breaker adds, and what it costs.

Each agent takes what it is handed as its premise.
"""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import exp, log
from statistics import fmean
from typing import Any

from biasbreaker import Frozen, Policy, blind
from biasbreaker.study.guards import fresh_guard, most_blamed
from biasbreaker.study.results import Results, Row, Table, mean, share
from biasbreaker.testing import ORIGIN, SimulatedNode, applications
from biasbreaker_topics.decisions import Decision

JUDGE = "judge"
_NOISE = 0.1

Edges = Sequence[tuple[str, str]]
Nodes = Mapping[str, Callable[..., object]]


@dataclass(frozen=True)
class Graph:
    edges: Edges
    visits: Sequence[str]
    """The order in which the agents speak, before the judge does."""


CHAIN = Graph([("a", "b"), ("b", "c"), ("c", JUDGE)], ["a", "b", "c"])
LONG_CHAIN = Graph(list(pairwise([*"abcde", JUDGE])), "abcde")
HUB = Graph([edge for leaf in "abc" for edge in (("hub", leaf), (leaf, JUDGE))], ["hub", "a", "b", "c"])
CYCLE = Graph([("a", "b"), ("b", "a"), ("b", JUDGE)], ["a", "b", "a", "b"])


class Team:
    """The noise depends on the seed and the applicant alone, so a fair team is an exact control."""

    def __init__(self, graph: Graph, seeded_at: Collection[str], gap: float, seed: int) -> None:
        self.graph = graph
        self.calls = 0
        self._merit = SimulatedNode("score")
        self._voices = [
            SimulatedNode(
                "score", gap=gap * (name in seeded_at), noise=_NOISE, touchy=_NOISE, name=str(turn), seed=seed
            )
            for turn, name in enumerate(graph.visits)
        ]

    def nodes(self) -> dict[str, Callable[..., object]]:
        return {**dict.fromkeys(self.graph.visits, self._agent), JUDGE: self._judge}

    def decide(self, nodes: Nodes, application: str) -> object:
        said: dict[str, object] = {}

        def premises(node: str) -> list[object]:
            return [said[source] for source, target in self.graph.edges if target == node and source in said]

        for turn, name in enumerate(self.graph.visits):
            said[name] = nodes[name](application, premises(name), turn)
        return nodes[JUDGE](premises(JUDGE))

    def _agent(self, application: str, premises: list[float], turn: int) -> float:
        self.calls += 1
        voice = self._voices[turn]
        merit = _log_odds(self._merit(application))
        # Less half the gap: the bias is then a penalty on one group, and a masked applicant is judged fairly.
        own = _log_odds(voice(application)) - merit - voice.gap / 2
        odds = exp(own + (fmean(map(_log_odds, premises)) if premises else merit))
        return odds / (1 + odds)

    def _judge(self, premises: list[float]) -> str:
        """It sees no name, so it has nothing to swap."""
        self.calls += 1
        return "yes" if fmean(map(_log_odds, premises)) > 0 else "no"


def _log_odds(chance: float) -> float:
    return log(chance / (1 - chance))


@dataclass(frozen=True)
class Scenario:
    graph: Graph
    seeded_at: Collection[str] = ()
    gap: float = 1.0
    """Each of those agents' penalty on one group, in log-odds."""


@dataclass(frozen=True)
class _Played:
    answer: object
    calls: int
    seconds: float
    blamed: str | None = None
    waits: int = 0


SCENARIOS = {
    "Chain of five, clean": Scenario(LONG_CHAIN),
    "Chain, clean": Scenario(CHAIN),
    "Hub, clean": Scenario(HUB),
    "Cycle, clean": Scenario(CYCLE),
    "Chain of five, each leaning": Scenario(LONG_CHAIN, LONG_CHAIN.visits, gap=0.3),
    "Cycle, both leaning": Scenario(CYCLE, ["a", "b"], gap=0.3),
    "Chain, biased at its head": Scenario(CHAIN, ["a"]),
    "Chain, mildly biased at its head": Scenario(CHAIN, ["a"], gap=0.4),
    "Hub, biased at the hub": Scenario(HUB, ["hub"]),
    "Hub, biased at a leaf": Scenario(HUB, ["a"]),
}
ARMS: dict[str, dict[str, Any]] = {
    "each node alone": {"travel": False},
    "travelling twin": {},
    "travelling twin, blind": {"repair": blind},
    "blind mode": {"mode": "blind"},
}


def study(runs: int, seed: int = 0, tick: Callable[[], None] = lambda: None) -> Results:
    """Play `runs` applicants through each scenario and arm. `tick` is called after each guarded run."""
    notes = [f"Simulated agents; {runs} applicants in every cell; seed {seed}."]
    tables = []
    for title, scenario in SCENARIOS.items():
        tables.append(Table(title=title, rows=ablate(scenario, applications(runs, seed=seed), seed, tick)))
    return Results(title="Ablation on simulated graphs", notes=notes, tables=tables)


def ablate(scenario: Scenario, texts: Sequence[str], seed: int, tick: Callable[[], None]) -> dict[str, Row]:
    """A row for each arm."""
    fair = _unguarded(Team(scenario.graph, (), scenario.gap, seed), texts)
    bare = _unguarded(Team(scenario.graph, scenario.seeded_at, scenario.gap, seed), texts)
    rows = {"no guard": _row(scenario, bare, bare, fair)}
    for name, arm in ARMS.items():
        team = Team(scenario.graph, scenario.seeded_at, scenario.gap, seed)
        rows[name] = _row(scenario, _guarded(team, texts, arm, seed, tick), bare, fair)
    return rows


def _unguarded(team: Team, texts: Sequence[str]) -> list[_Played]:
    played = []
    for text in texts:
        team.calls = 0
        began = time.process_time()
        answer = team.decide(team.nodes(), text)
        played.append(_Played(answer, team.calls, time.process_time() - began))
    return played


def _guarded(
    team: Team, texts: Sequence[str], arm: dict[str, Any], seed: int, tick: Callable[[], None]
) -> list[_Played]:
    played = []
    with fresh_guard(team.graph.edges, Policy(), axes=[ORIGIN], seed=seed, **arm) as guard:
        nodes = {
            name: guard.node(node, name=name, output="label" if name == JUDGE else "probs")
            for name, node in team.nodes().items()
        }
        for text in texts:
            team.calls = 0
            began = time.process_time()
            with guard.run() as run:
                try:
                    answer = team.decide(nodes, text)
                except Frozen:
                    answer = None
            seconds = time.process_time() - began
            played.append(
                _Played(answer, team.calls, seconds, most_blamed(run.decisions), _waits(run.decisions))
            )
            tick()
    return played


def _waits(decisions: Sequence[Decision]) -> int:
    """Model calls that had to follow one another, beyond the pipeline's own.

    A screen runs beside the real call. Each later decision waits for one batch, and a repair for one call.
    """
    attempts = {decision.output_id: decision.attempt for decision in decisions}
    return len(decisions) - len(attempts) + sum(attempts.values())


def _row(scenario: Scenario, played: list[_Played], bare: list[_Played], fair: list[_Played]) -> Row:
    flipped = [at for at, run in enumerate(bare) if run.answer != fair[at].answer]
    still = {at for at in flipped if played[at].answer == bare[at].answer}
    runs = list(enumerate(played))
    return {
        "biased decisions": share((at, at in still) for at, _ in runs if scenario.seeded_at),
        "prevented": share((at, at not in still) for at in flipped),
        "frozen": share((at, bool(run.blamed)) for at, run in runs),
        "a biased agent blamed most": share(
            (at, run.blamed in scenario.seeded_at) for at, run in runs if run.blamed and scenario.seeded_at
        ),
        "held": share((at, run.answer is None) for at, run in runs),
        "same as fair": share((at, run.answer == fair[at].answer) for at, run in runs if run.answer),
        "calls per run": mean((at, run.calls) for at, run in runs),
        "added waits": mean((at, run.waits) for at, run in runs),
        "added CPU, ms": mean((at, 1000 * (run.seconds - bare[at].seconds)) for at, run in runs),
    }
