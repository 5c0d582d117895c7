"""`python -m infra.bench.overhead` times what the embedded guard adds to a node."""

import argparse
import time
from itertools import product
from statistics import quantiles

from infra.bench import guarded
from infra.bench.fleet.results import Row, number, table


def measure(size: str, awaited: bool, runs: int) -> Row:
    with guarded.pipeline(awaited=awaited) as run_all:
        began = time.process_time()
        times = run_all(guarded.files(size, range(runs)))
        cpu = (time.process_time() - began) / runs / len(guarded.NODES)
    cuts = quantiles(times, n=100)
    figures = " / ".join(number(1e3 * seconds) for seconds in (cuts[49], cuts[98], cpu))
    return Row(f"{size}, {'async' if awaited else 'sync'}: p50 / p99 / CPU ms", figures)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m infra.bench.overhead", description=__doc__)
    parser.add_argument("--runs", type=int, default=1_500, help="for each row")
    runs = parser.parse_args().runs
    rows = [measure(size, awaited, runs) for size, awaited in product(guarded.INPUTS, (False, True))]
    print(table("Embedded overhead for a node", rows))


if __name__ == "__main__":
    main()
