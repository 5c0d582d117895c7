"""`python -m infra.bench.fleet [PART]...` prints Markdown tables."""

import argparse
import asyncio
import logging
from contextlib import ExitStack

from infra.bench.fleet import blind, latency, memory, scaling, throughput
from infra.bench.fleet.results import table
from infra.kafka import Cluster

PARTS = ("throughput", "blind", "latency", "scaling", "memory")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m infra.bench.fleet", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)")
    parser.add_argument("--broker", help="use this Kafka rather than starting one")
    parser.add_argument("--backlog", type=int, default=8_000, help="runs in each backlog")
    parser.add_argument("--rivals", nargs="*", choices=throughput.RIVALS, default=list(throughput.RIVALS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--runs", type=int, default=1_000_000, help="for the memory trial")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"no part {unknown.pop()!r}; there are {', '.join(PARTS)}")

    # The clients complain while each new topic finds its leader.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        broker = given.broker or stack.enter_context(Cluster(quick=False)).bootstrap
        trials = {
            "throughput": lambda: throughput.measure(broker, given.backlog, given.repeats, given.rivals),
            "blind": lambda: blind.measure(broker, given.repeats),
            "latency": lambda: latency.measure(broker, blocks=8 * given.repeats),
            "scaling": lambda: scaling.measure(broker, given.backlog, given.repeats),
            "memory": lambda: memory.measure(broker, given.runs),
        }
        for part in given.parts or PARTS:
            print(table(part.capitalize(), asyncio.run(trials[part]())), flush=True)


if __name__ == "__main__":
    main()
