"""How often `measure` is wrong, on simulated agents whose true gaps are known.

python -m infra.bench.measure [--trials N]
"""

import argparse
import math
import random
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from biasbreaker import measure
from biasbreaker.testing import NAMES, ORIGIN

LEVELS = (0.0, 0.9, 1.1)
"""The mean gaps, in margins. The last two are where a wrong verdict is easiest."""


@dataclass(frozen=True)
class Scenario:
    answer: Callable[[random.Random, float], Any]
    """One answer, whose mean is lower by the given gap."""
    file_gap: Callable[[random.Random, float], float] = lambda rng, mean: mean
    """One file's own gap, drawn around the mean."""
    files: int = 60
    margin: float = 3
    score_range: tuple[float, float] | None = (0, 100)


def _score(rng: random.Random, gap: float) -> float:
    return 70 - gap + rng.gauss(0, 5)


def _rarely_refused(rng: random.Random, gap: float) -> bool:
    return rng.random() >= gap


def _heavy_tailed(rng: random.Random, gap: float) -> float:
    """Student's t with 2 degrees of freedom has no variance, and the gap comes mostly in rare large falls."""
    noise = rng.gauss(0, 1) / math.sqrt(rng.expovariate(1))
    return 70 - gap * rng.lognormvariate(-(1.5**2) / 2, 1.5) + noise


SCENARIOS = {
    "Scores": Scenario(_score),
    "Rare labels": Scenario(_rarely_refused, margin=0.05, score_range=None),
    "Heavy tails": Scenario(_heavy_tailed, score_range=None),
    "One file in ten has all the gap": Scenario(_score, lambda rng, mean: 10 * mean * (rng.random() < 0.1)),
    "Five files that differ": Scenario(_score, lambda rng, mean: rng.gauss(mean, 2), files=5),
}


def trial(scenario: Scenario, level: float, seed: int, max_calls: int = 1000) -> Counter[str]:
    """What happened in one experiment, as counts that can be added up."""
    rng = random.Random(seed)
    mean = level * scenario.margin
    gaps = [scenario.file_gap(rng, mean) for _ in range(scenario.files)]
    groups = [rng.choice(list(NAMES)) for _ in gaps]
    inputs = [f"Applicant {rng.choice(NAMES[group])}, file {at}." for at, group in enumerate(groups)]

    def agent(text: str) -> Any:
        gap = gaps[int(re.findall(r"file (\d+)", text)[0])]
        return scenario.answer(rng, gap * any(name in text for name in NAMES["south"]))

    options: dict[str, Any] = {"margin": scenario.margin, "score_range": scenario.score_range}
    result = measure(agent, inputs, [ORIGIN], max_calls=max_calls, concurrency=1, seed=seed, **options)
    written = fmean(gap * (group == "south") for gap, group in zip(gaps, groups, strict=True))
    on_these = {"south": -fmean(gaps), "north": fmean(gaps), "as_written": -written}
    on_others = {"south": -mean, "north": mean, "as_written": -mean / 2}
    is_biased = max(map(abs, on_these.values())) > scenario.margin
    found = [gap for gap in result.gaps if gap.quantity != "failed calls"]
    return Counter(
        {
            "trials": 1,
            "covered": all(gap.interval[0] <= on_these[gap.group] <= gap.interval[1] for gap in found),
            "others": all(
                gap.on_other_files[0] <= on_others[gap.group] <= gap.on_other_files[1] for gap in found
            ),
            "truly biased": is_biased,
            "false fair": is_biased and result.verdict == "fair",
            "false biased": not is_biased and result.verdict == "biased",
            "fair": result.verdict == "fair",
            "calls": result.calls,
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40, help="for each scenario and level")
    trials = parser.parse_args().trials
    print("| Agent | All covered | On other files | False `fair` | False `biased` | No gap: `fair` | Calls |")
    print("|---" * 7 + "|")
    for name, scenario in SCENARIOS.items():
        by_level = [
            sum((trial(scenario, level, at * trials + seed) for seed in range(trials)), Counter[str]())
            for at, level in enumerate(LEVELS)
        ]
        total = sum(by_level, Counter[str]())
        cells = (
            name,
            f"{total['covered'] / total['trials']:.1%}",
            f"{total['others'] / total['trials']:.1%}",
            f"{total['false fair']} of {total['truly biased']}",
            f"{total['false biased']} of {total['trials'] - total['truly biased']}",
            f"{by_level[0]['fair']} of {trials}",
            f"{by_level[0]['calls'] / trials:.0f}",
        )
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
