"""A worker's blind runs for each second of CPU time, against the last release's clean runs."""

from statistics import median

from infra.bench.fleet.results import Row, spread
from infra.bench.regression import worker_ratios
from infra.release import release_python

TARGET = 1.5


async def measure(broker: str, repeats: int) -> list[Row]:
    release = release_python()
    ratios = [1 / cost for _ in range(repeats) for cost in await worker_ratios(release, broker, "blind")]
    return [
        Row("blind runs / the release's clean runs (cpu)", spread(ratios)).at_least(TARGET, median(ratios))
    ]
