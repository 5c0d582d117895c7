"""Runs three workers through faults on a real Kafka, and checks what they wrote.

Exits 1 if a promise was broken, or if the checker passed a write path that is broken on purpose.
"""

import argparse
import asyncio
import logging
import sys
from collections import defaultdict
from dataclasses import replace

from infra.bench.fleet.results import Row, spread, table
from infra.chaos import trial
from infra.chaos.checker import check
from infra.chaos.faults import TAKEOVER_SECONDS
from infra.kafka import Cluster

TRIALS = {
    "faults": ("One broker", trial.FULL, 1),
    "upgrade": ("A rolling upgrade from the last release", trial.UPGRADE, 1),
    "broken": ("A broken write path, which must fail", trial.BROKEN, 1),
    "replicated": (
        "Three brokers, replication 3",
        replace(trial.FULL, faults=trial.ROUND, events=20_000, rate=100),
        3,
    ),
}


def is_sound(title: str, plan: trial.Plan, cluster: Cluster) -> bool:
    outcome = asyncio.run(trial.run(plan, cluster))
    breaches = check(outcome.transcript)
    waits = defaultdict(list)
    for name, seconds in outcome.waits:
        waits[name].append(seconds)
    rows = [Row("events", f"{len(outcome.transcript.outputs):,}")]
    blind = sum(b'"code":"blind"' in line for _, line in outcome.transcript.audit)
    rows.append(Row("blind outputs on the trail", f"{blind:,}"))
    rows += [Row(name, f"{count:,}").at_most(0, count) for name, count in breaches.items()]
    for name, each in waits.items():
        row = Row(f"longest wait in s: {name} ({len(each)}x)", spread(each))
        rows.append(row.at_most(TAKEOVER_SECONDS[name], max(each)) if name in TAKEOVER_SECONDS else row)
    print(table(title, rows), flush=True)
    return not any(breaches.values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m infra.chaos", description=__doc__)
    parser.add_argument("--short", action="store_true", help="each fault once, on one broker")
    parser.add_argument("--only", choices=TRIALS, help="one of the trials")
    given = parser.parse_args()
    # The sender and the listener complain at length of every fault.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    trials = list(TRIALS.values())
    if given.short:
        trials = [("One broker", trial.SHORT, 1)]
    elif given.only:
        trials = [TRIALS[given.only]]
    passed = True
    for title, plan, brokers in trials:
        with Cluster(brokers, quick=given.short) as cluster:
            passed &= is_sound(title, plan, cluster) != (plan is trial.BROKEN)
    print("Passed." if passed else "FAILED.")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
