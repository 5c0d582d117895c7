"""`python -m infra.bench.detection` measures the across-run tests on simulated nodes."""

import argparse
from statistics import median

from infra.bench.simulation import Learner, Screens

CLEAN = {
    "noisy probabilities": Screens(),
    "sampled labels": Screens(labels=True),
    "an editing artefact, 90% of traffic from one group": Screens(artefact=0.5, majority=0.9),
}
BIASED = {"probabilities": Screens(gap=0.5), "labels": Screens(gap=0.5, labels=True)}


def across_runs(nodes: int) -> None:
    for name, screens in CLEAN.items():
        raised = sum(Learner(seed).runs_until("raised", screens, 10_000) is not None for seed in range(nodes))
        print(f"Clean, {name}: {raised} of {nodes} nodes raised a finding in 10,000 runs")
    for name, screens in BIASED.items():
        new = []
        late = []
        lapsed = []
        covered = 0
        for seed in range(nodes // 3):
            learner = Learner(seed)
            veteran = Learner(nodes + seed)
            new.append(learner.runs_until("raised", screens, 20_000) or 20_000)
            low, high = learner.finding.interval if learner.finding else (0, 0)
            covered += low <= screens.disparity <= high
            clean = Screens(labels=screens.labels)
            lapsed.append(learner.runs_until("lapsed", clean, 20_000) or 20_000)
            veteran.runs_until("never", clean, 5_000)
            late.append(veteran.runs_until("raised", screens, 20_000) or 20_000)
        print(
            f"A disparity of {screens.disparity:.3f} in {name}, median runs: found after {median(new):.0f}, "
            f"or {median(late):.0f} when it follows 5,000 clean runs; lapsed after {median(lapsed):.0f}. "
            f"The interval covered it in {covered} of {len(new)}."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=300, help="simulated nodes of each clean kind")
    nodes = parser.parse_args().nodes
    across_runs(nodes)


if __name__ == "__main__":
    main()
