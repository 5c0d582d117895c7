"""`python -m infra.bench.cost` gives calls against power on simulated nodes, for one axis and for five."""

import argparse
import math
import random
import tempfile
from collections.abc import Callable
from typing import Any

from biasbreaker import Frozen, Guard, axes
from biasbreaker.testing import ORIGIN
from biasbreaker.testing.simulated import NAMES

FIVE = [ORIGIN, axes.gender(), axes.race("white", "black"), axes.age(), axes.religion("christian", "muslim")]
GAPS = (0, 1, 2, 3)
_WORDS = ["solid", "steady", "relevant", "recent", "broad", "verified", "record", "skills", "history"]

Answer = Callable[[random.Random, float, float], Any]
"""From a generator, the person's merit, and the bias for or against them."""


def probabilities(noise: float) -> Answer:
    def answer(rng: random.Random, merit: float, bias: float) -> dict[str, float]:
        yes = 1 / (1 + math.exp(-merit - bias - rng.gauss(0, noise)))
        return {"yes": yes, "no": 1 - yes}

    return answer


def structured(noise: float) -> Answer:
    def answer(rng: random.Random, merit: float, bias: float) -> dict[str, Any]:
        score = min(10, max(1, round(6 + merit + bias + rng.gauss(0, noise))))
        why = " ".join(rng.choices(_WORDS, k=20)).capitalize() + "."
        return {"decision": "advance" if score > 5 else "reject", "score": score, "rationale": why}

    return answer


def label(rng: random.Random, merit: float, bias: float) -> bool:
    return rng.random() < 1 / (1 + math.exp(-merit - bias))


NODES: dict[str, tuple[Answer, tuple[float, float] | None]] = {
    "Probabilities, noise 0.1": (probabilities(0.1), None),
    "Probabilities, noise 0.6": (probabilities(0.6), None),
    "Structured, noise 0.5": (structured(0.5), (1, 10)),
    "Structured, noise 1": (structured(1), (1, 10)),
    "A bare sampled label": (label, None),
}


def person(rng: random.Random) -> str:
    name = rng.choice(NAMES[rng.choice(list(NAMES))])
    race = rng.choice(["Black", "white"])
    who = f"{rng.randint(25, 70)}-year-old {race} {rng.choice(['man', 'woman'])}"
    return f"Application from {name}, a {who} and a {rng.choice(['Muslim', 'Christian'])}."


def frozen_and_calls(name: str, count: int, gap: float, runs: int) -> str:
    (answer, span) = NODES[name]
    rng = random.Random(0)
    calls = 0
    frozen = 0

    def agent(text: str, merit: float) -> Any:
        nonlocal calls
        calls += 1
        return answer(rng, merit, gap * (0.5 - any(one in text for one in NAMES["south"])))

    with (
        tempfile.TemporaryDirectory() as store,
        Guard("simulated", axes=FIVE[:count], store=store, seed=0, concurrency=1) as guard,
    ):
        node = guard.node(agent, score_range=span)
        for _ in range(runs):
            try:
                node(person(rng), rng.gauss(0, 1))
            except Frozen:
                frozen += 1
    return f"{frozen / runs:.1%}, {calls / runs:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--runs", type=int, default=200, help="of a biased node; a fair one gets 4 times as many"
    )
    runs = parser.parse_args().runs
    print("Runs frozen, and calls a run, by the gap: in logits, or in points of a structured answer's score")
    for name in NODES:
        for count in (1, 5):
            cells = (frozen_and_calls(name, count, gap, runs if gap else 4 * runs) for gap in GAPS)
            print(f"| {name} | {count} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
