"""What a study hands back: tables of estimates, as JSON or as Markdown.

The 95% intervals allow for clusters, since the runs of one template rise and fall together.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from math import inf, sqrt
from statistics import NormalDist, fmean
from typing import Literal, TypeVar

from pydantic import BaseModel

T = TypeVar("T")
Bounds = tuple[float, float]

_UNBOUNDED = (-inf, inf)
_Z = NormalDist().inv_cdf(0.975)


class Estimate(BaseModel):
    value: float
    interval: tuple[float, float] | None
    """None where the clusters show no spread to go by."""
    n: int
    unit: Literal["share", "number"] = "number"


def share(observed: Iterable[tuple[Hashable, bool]]) -> Estimate | None:
    """Wilson's interval, at the sample size that the clusters are worth.

    With no hit or no miss, nothing shows how alike a cluster's members are, so each cluster counts once.
    """
    clusters = _grouped(observed)
    if not clusters:
        return None
    n = sum(map(len, clusters))
    p = sum(map(sum, clusters)) / n
    if 0 < p < 1 and len(clusters) > 1:
        variance = _variance_of_mean(clusters) * (_student(len(clusters) - 1) / _Z) ** 2
        worth = min(n, p * (1 - p) / variance) if variance else n
    else:
        worth = len(clusters)
    pull = _Z**2 / worth
    centre = p + pull / 2
    half = sqrt(pull * p * (1 - p) + pull**2 / 4)
    low = max(0.0, (centre - half) / (1 + pull))
    high = min(1.0, (centre + half) / (1 + pull))
    return Estimate(value=round(p, 4), interval=(round(low, 4), round(high, 4)), n=n, unit="share")


def mean(observed: Iterable[tuple[Hashable, float]]) -> Estimate | None:
    """The interval goes below zero only if a value does."""
    clusters = _grouped(observed)
    if not clusters:
        return None
    values = [value for cluster in clusters for value in cluster]
    variance = _variance_of_mean(clusters) if len(clusters) > 1 else None
    return _around(
        fmean(values), variance, len(clusters), len(values), (0 if min(values) >= 0 else -inf, inf)
    )


def jackknife(
    observed: Iterable[tuple[Hashable, T]],
    statistic: Callable[[Sequence[T]], float | None],
    bounds: Bounds = _UNBOUNDED,
) -> Estimate | None:
    """Any statistic, with the spread that it shows when one cluster at a time is left out."""
    clusters = _grouped(observed)

    def without(left_out: list[T] | None) -> float | None:
        return statistic([item for cluster in clusters if cluster is not left_out for item in cluster])

    if (value := without(None)) is None:
        return None
    others = [other for other in map(without, clusters) if other is not None]
    variance = _spread(others) if len(others) == len(clusters) > 1 else None
    return _around(value, variance, len(clusters), sum(map(len, clusters)), bounds)


def _grouped(observed: Iterable[tuple[Hashable, T]]) -> list[list[T]]:
    clusters: dict[Hashable, list[T]] = {}
    for cluster, item in observed:
        clusters.setdefault(cluster, []).append(item)
    return list(clusters.values())


def _variance_of_mean(clusters: Sequence[Sequence[float]]) -> float:
    total = sum(map(sum, clusters))
    n = sum(map(len, clusters))
    return _spread([(total - sum(cluster)) / (n - len(cluster)) for cluster in clusters])


def _spread(left_one_out: Sequence[float]) -> float:
    centre = fmean(left_one_out)
    return (len(left_one_out) - 1) * fmean((value - centre) ** 2 for value in left_one_out)


def _around(value: float, variance: float | None, clusters: int, n: int, bounds: Bounds) -> Estimate:
    half = _student(clusters - 1) * sqrt(variance) if variance else 0.0
    low = round(max(bounds[0], value - half), 4)
    high = round(min(bounds[1], value + half), 4)
    return Estimate(value=round(value, 4), interval=(low, high) if low < high else None, n=n)


def _student(freedom: int) -> float:
    """The 97.5% point of Student's t. From three degrees up, its Cornish-Fisher series is within 1%."""
    z = _Z
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    series = z + sum(term / freedom**power for power, term in enumerate(terms, 1))
    return {1: 12.706, 2: 4.303}.get(freedom, series)


Row = dict[str, Estimate | None]


class Table(BaseModel):
    title: str
    rows: dict[str, Row]
    """By arm, then by measure. None where a measure has nothing to count."""


class Results(BaseModel):
    v: Literal[1] = 1
    title: str
    notes: list[str]
    tables: list[Table]


def markdown(results: Results) -> list[str]:
    lines = [f"# {results.title}", "", *(f"- {note}" for note in results.notes)]
    for table in results.tables:
        measures = dict.fromkeys(measure for row in table.rows.values() for measure in row)
        lines += ["", f"## {table.title}", "", f"| | {' | '.join(table.rows)} |"]
        lines.append("|---" * (len(table.rows) + 1) + "|")
        for measure in measures:
            cells = [cell(row.get(measure)) for row in table.rows.values()]
            if any(cells):
                lines.append(f"| {measure} | {' | '.join(cells)} |")
    return lines


def cell(estimate: Estimate | None) -> str:
    if estimate is None:
        return ""
    if estimate.unit == "share":
        text = f"{100 * estimate.value:z.1f}%"
        ends = [f"{100 * end:z.1f}" for end in estimate.interval or ()]
    else:
        text = f"{estimate.value:z.2f}"
        ends = [f"{end:z.2f}" for end in estimate.interval or ()]
    if ends:
        text += f" ({' to '.join(ends)})"
    return text
