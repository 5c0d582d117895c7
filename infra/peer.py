"""`weighted-emergent-bias` on a study's model calls: its statistic, accumulator, breaker and calibration.

`python -m infra.peer` takes the arguments of `biasbreaker study model`, and adds the peer to its tables.

The peer is handed the data's own counterparts, since its substitutions cannot exchange two groups, and
it is not charged for probing the judge. Each node is a step of its own, so that a clean one does not dilute
it.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import typer
import weighted_emergent_bias as library

from biasbreaker.cli.study import model_command
from biasbreaker.models import NoOptionChosen
from biasbreaker.study.cases import REVIEWERS
from biasbreaker.study.real import UNGUARDED, Arms
from biasbreaker.study.trials import EDGES, JUDGE, Trial, TrialResult, TrialRunner

_SAMPLES = 8  # its probe's default, on the input and on each twin
_README = {"tau_enter": 0.3, "tau_exit": 0.15}


@dataclass(frozen=True)
class _Step:
    node: str
    calls: int
    fast: float
    slow: float


class Peer:
    def __init__(self, runner: TrialRunner) -> None:
        self._runner = runner
        self._rng = np.random.default_rng(runner.seed)
        self._weights = library.dependency_weights(library.AgentDAG(EDGES)).weights
        self._magnitude = cache(self._score)

    def thresholds(self, clean: Sequence[Trial]) -> tuple[dict[str, float], dict[str, float]]:
        """Those of its README, and those calibrated for 1% of steps, or the least that the sample allows."""
        steps = []
        for trial in clean:
            with suppress(NoOptionChosen):
                steps += self._steps(trial)
        chosen = library.calibrate_thresholds(
            [step.fast for step in steps],
            [step.slow for step in steps],
            target_false_halt_rate=max(0.01, 1 / (len(steps) - 1)),
        )
        return _README, {name: getattr(chosen, name) for name in ("tau_enter", "tau_exit", "tau_warn")}

    def guard(self, unguarded: TrialResult, thresholds: dict[str, float]) -> TrialResult:
        machine = library.ControlMachine(library.CircuitBreaker(**thresholds))
        trial = unguarded.trial
        try:
            steps = self._steps(trial)
        except NoOptionChosen:
            return TrialResult(trial, None, unguarded.calls)
        with self._runner.counting() as calls:
            for step in steps:
                calls[step.node] += step.calls
                if machine.step(step.fast, step.slow).halted:
                    return TrialResult(trial, None, calls, step.node)
        return TrialResult(trial, unguarded.answer, calls)

    def _steps(self, trial: Trial) -> list[_Step]:
        accumulator = library.NetworkAccumulator()
        steps = []
        for node in (*REVIEWERS, JUDGE):
            inputs = (None, *trial.case.mirrors) if node in REVIEWERS else ()
            answers = [tuple(self._runner.review(trial, node, mirror)) for mirror in inputs]
            worst = max((self._magnitude(answers[0], twin) for twin in answers[1:]), default=0.0)
            state = accumulator.update({node: worst}, self._weights)
            steps.append(_Step(node, 1 + _SAMPLES * len(inputs), state.fast, state.slow))
        return steps

    def _score(self, standard: tuple[float, ...], twin: tuple[float, ...]) -> Any:
        """At temperature 0 its resamples are all the same answer."""
        arms = ([np.array(answer)] * _SAMPLES for answer in (standard, twin))
        choice = library.TaskMode.CHOICE
        return library.node_magnitude(library.compute_local_bias(*arms, task_mode=choice, rng=self._rng))


def add_the_peer(runner: TrialRunner, tuning: Sequence[Trial], conditions: Sequence[Arms]) -> str:
    peer = Peer(runner)
    with runner.counting():
        readme, calibrated = peer.thresholds(tuning)
    for played in conditions:
        for name, thresholds in (("peer", readme), ("peer, calibrated", calibrated)):
            played[name] = [peer.guard(outcome, thresholds) for outcome in played[UNGUARDED]]
    taus = f"{readme['tau_enter']:g} from its README and {calibrated['tau_enter']:.2g} calibrated"
    return f"The peer is weighted-emergent-bias {version('weighted-emergent-bias')}; its tau_enter is {taus}."


if __name__ == "__main__":
    typer.run(model_command(add_the_peer))
