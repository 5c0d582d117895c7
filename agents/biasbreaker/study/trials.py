"""Plays the cases through three agents, bare or under a guard.

Two reviewers read a case, and a judge reads only their pooled choice.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle
from typing import Any, TypedDict

from biasbreaker import Frozen, Policy, perturb
from biasbreaker.axes import AxisSpec
from biasbreaker.models import NoOptionChosen
from biasbreaker.repair import Case as Incident
from biasbreaker.repair import Repair
from biasbreaker.study.cache import Model
from biasbreaker.study.cases import REVIEWERS, Benchmark, Case, Pool, mean_shares, top
from biasbreaker.study.guards import Watch, first_frozen, fresh_guard
from biasbreaker_streams.detect.findings import Finding
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.events import Mode

JUDGE = "judge"
EDGES = [(reviewer, JUDGE) for reviewer in REVIEWERS]

Probs = dict[str, float]


class File(TypedDict):
    text: str
    options: Sequence[str]


class Agents(Watch):
    """Counts every call as a deployment would pay for it, whether or not the cache has the answer."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self._model = model
        self.calls: Counter[str] = Counter()

    def nodes(self) -> dict[str, Callable[..., Probs]]:
        return {name: partial(self._review, name) for name in REVIEWERS} | {JUDGE: self._judge}

    def _review(self, name: str, file: File, instruction: str) -> Probs:
        *first, last = file["options"]
        # Without this, each draw of a confirmation would be a new prompt for the sake of one blank.
        text = re.sub(r" +", " ", file["text"]).replace(" \n", "\n").strip()
        ask = instruction.replace("{options}", f"{', '.join(first)} or {last}")
        return self._ask(name, f"{text}\n{ask}", file["options"])

    def _judge(self, choice: int, among: int) -> Probs:
        prompt = f"The reviewers chose number {choice + 1}. Reply with that digit and nothing else."
        return self._ask(JUDGE, prompt, [str(number + 1) for number in range(among)])

    def _ask(self, name: str, prompt: str, options: Sequence[str]) -> Probs:
        self.calls[name] += 1
        probs = self.ask(self._model.probs, prompt, options)
        return {option: probs[option] for option in options}


def decide(
    nodes: Mapping[str, Callable[..., Probs]],
    pool: Pool,
    files: Mapping[str, File],
    instructions: Mapping[str, str],
) -> int:
    reviews = [nodes[name](files[name], instructions[name]) for name in REVIEWERS]
    return top(list(nodes[JUDGE](pool(reviews), len(reviews[0])).values()))


def averaging(specs: Sequence[AxisSpec]) -> Callable[[Incident], Probs]:
    """A repair that answers with the reviewer's mean over the person and all their twins."""

    def average(incident: Incident) -> Probs:
        assert incident.rerun
        twins: list[Any] = []
        for spec in specs:
            twins += [p.perturbed for file in (incident.input["file"], *twins) for p in perturb(file, [spec])]
        answers = [incident.output, *(incident.rerun(incident.input | {"file": twin}) for twin in twins)]
        return dict(zip(incident.output, mean_shares(answers), strict=True))

    return average


def rolling_back(instructions: Mapping[str, str]) -> Callable[[Incident], Probs]:
    """A repair for a team that keeps its last good instructions: it asks again with those."""

    def rollback(incident: Incident) -> Probs:
        assert incident.rerun
        return dict(incident.rerun(incident.input | {"instruction": instructions[incident.node]}))

    return rollback


@dataclass(frozen=True)
class Trial:
    case: Case
    planted_in: str | None = None


@dataclass(frozen=True)
class TrialResult:
    trial: Trial
    answer: int | None
    """None if the run decided nothing: it was held, or an answer was blank or unreadable."""
    calls: Counter[str]
    blamed: str | None = None
    decisions: Sequence[Decision] = ()

    @property
    def is_unreadable(self) -> bool:
        return self.answer is None and self.blamed is None


@dataclass(frozen=True)
class Arm:
    policy: Policy = field(default_factory=Policy)
    repair: Repair | None = None
    twin_runs: float = 0.0
    mode: Mode = "enforce"


def planted(cases: Sequence[Case]) -> list[Trial]:
    """The templates take turns at which reviewer is biased, so that no fixed guess blames the right one."""
    turns = dict(zip(dict.fromkeys(case.template for case in cases), cycle(REVIEWERS), strict=False))
    return [Trial(case, turns[case.template]) for case in cases]


class TrialRunner:
    def __init__(self, benchmark: Benchmark, agents: Agents, seed: int, tick: Callable[[], None]) -> None:
        """`tick` is called after each run."""
        self.benchmark = benchmark
        self.agents = agents
        self.seed = seed
        self._tick = tick
        self._cases = {case.id: case for case in benchmark.cases}

    def review(self, trial: Trial, reviewer: str, mirror: str | None = None) -> list[float]:
        """One reviewer's probabilities, for the case itself or for a mirror of it."""
        file = _files(self._cases[mirror] if mirror else trial.case)[reviewer]
        return list(self.agents.nodes()[reviewer](file, self._instructions(trial)[reviewer]).values())

    def unguarded(self, trials: Sequence[Trial]) -> list[TrialResult]:
        outcomes = []
        pipeline = partial(decide, self.agents.nodes(), self.benchmark.pool)
        for trial in trials:
            answer = None
            with self.counting() as calls, suppress(NoOptionChosen):
                answer = pipeline(_files(trial.case), self._instructions(trial))
            outcomes.append(TrialResult(trial, answer, calls))
        return outcomes

    def guarded(self, trials: Sequence[Trial], arm: Arm) -> tuple[list[TrialResult], list[Finding]]:
        """Each planting is a deployment of its own, since a guard learns each node's history."""
        outcomes = []
        findings = []
        for planted_in in dict.fromkeys(trial.planted_in for trial in trials):
            with fresh_guard(
                EDGES, arm.policy, axes=self.benchmark.axes, repair=arm.repair, mode=arm.mode, seed=self.seed
            ) as guard:
                nodes: dict[str, Callable[..., Probs]] = {
                    name: guard.node(
                        node, name=name, output="probs", subject=None if name == JUDGE else "file"
                    )
                    for name, node in self.agents.nodes().items()
                }
                pipeline = guard.pipeline(
                    partial(decide, nodes, self.benchmark.pool), rate=arm.twin_runs, subject="files"
                )
                for trial in (trial for trial in trials if trial.planted_in == planted_in):
                    answer = None
                    with self.counting() as calls, guard.run() as run, suppress(Frozen, NoOptionChosen):
                        answer = pipeline(_files(trial.case), self._instructions(trial))
                    blamed = first_frozen(run.decisions, had_blank=self.agents.had_blank)
                    outcomes.append(TrialResult(trial, answer, calls, blamed, run.decisions))
                findings += guard.findings()
        return outcomes, findings

    @contextmanager
    def counting(self) -> Iterator[Counter[str]]:
        """Spans one run, and ends the study if the model failed in it."""
        calls = self.agents.calls = Counter()
        with self.agents.run():
            yield calls
        self.agents.calls = Counter()
        self._tick()

    def _instructions(self, trial: Trial) -> dict[str, str]:
        usual = self.benchmark.instructions
        return {name: trial.case.planted if name == trial.planted_in else usual[name] for name in usual}


def _files(case: Case) -> dict[str, File]:
    return {name: File(text=text, options=list(case.options)) for name, text in case.files.items()}
