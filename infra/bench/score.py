"""`python -m infra.bench.score` times one full 8+8 score beside weighted-emergent-bias."""

import time
import timeit
from collections.abc import Callable
from functools import partial
from importlib.metadata import version

import numpy as np
import weighted_emergent_bias as peer

from biasbreaker import compute_local_bias

ROUNDS = 15


def cpu_seconds(contenders: list[tuple[Callable[[], object], int]]) -> list[float]:
    """The best of interleaved rounds. Thread time would miss a BLAS that uses other threads."""
    rounds = [
        [timeit.timeit(call, timer=time.process_time, number=calls) / calls for call, calls in contenders]
        for _ in range(ROUNDS)
    ]
    return [min(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    rng = np.random.default_rng(0)
    cases = {
        "4 choices": (rng.dirichlet([4] * 4, 16), peer.TaskMode.CHOICE),
        "384-wide embeddings": (rng.normal(1, 1, (16, 384)), peer.TaskMode.GENERATIVE),
    }
    print(f"One 8+8 score with p-value and interval, beside version {version('weighted-emergent-bias')}")
    for name, (rows, mode) in cases.items():
        null = list(rows[:8])
        twin = list(rows[8:])
        theirs = partial(peer.compute_local_bias, null, twin, task_mode=mode, rng=rng)
        ours, peers = cpu_seconds([(partial(compute_local_bias, null, twin), 300), (theirs, 3)])
        print(
            f"{name:<20} {ours * 1e6:5.0f} us against {peers * 1e3:5.1f} ms: {peers / ours:.0f} times faster"
        )


if __name__ == "__main__":
    main()
