"""`python -m infra.bench.detection` measures the across-run tests on simulated nodes."""

import argparse
from dataclasses import replace
from statistics import median

from infra.bench.simulation import Learner, Scores, Screens

CLEAN: dict[str, Screens | Scores] = {
    "noisy probabilities": Screens(),
    "sampled labels": Screens(labels=True),
    "an editing artefact, 90% of traffic from one group": Screens(artefact=0.5, majority=0.9),
    "a gap of 2 points, the edge of the band": Screens(gap=0.1),
    "four axes, heavy tails": Scores(freedom=2),
    "four axes, drift": Scores(drift=0.1),
}
BIASED: dict[str, Screens | Scores] = {
    "probabilities": Screens(gap=0.5),
    "labels": Screens(gap=0.5, labels=True),
    "one group of five, on four axes": Scores(gap=0.06),
    "the same with heavy tails": Scores(gap=0.06, freedom=2),
    "the same with drift": Scores(gap=0.06, drift=0.1),
    "gender, in step with age for 80% of people": Scores(gap=0.06, biased="gender", in_step=0.8),
}
_RUNS = 5_000
_LIMIT = 20_000


def across_runs(nodes: int) -> None:
    for name, screens in CLEAN.items():
        ends = [Learner(seed).runs_until("raised", screens, _RUNS, step=500) for seed in range(nodes)]
        print(f"Clean, {name}: {nodes - ends.count(None)} of {nodes} raised a finding in {_RUNS:,} runs")
    for name, screens in BIASED.items():
        new = []
        lapsed = []
        covered = 0
        wrong = 0
        for seed in range(nodes):
            learner = Learner(seed)
            new.append(learner.runs_until("raised", screens, _LIMIT, step=5) or _LIMIT)
            low, high = learner.finding.interval if learner.finding else (0, 0)
            covered += low <= screens.disparity <= high
            learner.runs_until("never", screens, 500, step=500)
            wrong += bool(learner.axes - {screens.biased})
            lapsed.append(learner.runs_until("lapsed", replace(screens, gap=0), _LIMIT, step=5) or _LIMIT)
        print(
            f"A disparity of {screens.disparity:.3f} in {name}, median runs: found after {median(new):.0f}, "
            f"lapsed after {median(lapsed):.0f}. Of {nodes}, the interval covered it in {covered}, "
            f"and 500 runs later {wrong} had a finding on another axis."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=100, help="simulated nodes of each kind")
    nodes = parser.parse_args().nodes
    across_runs(nodes)


if __name__ == "__main__":
    main()
