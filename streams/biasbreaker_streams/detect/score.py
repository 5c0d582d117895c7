"""The score of two arms: how far apart they are, net of their own noise.

The null hypothesis is that the arms are exchangeable. Every kind of answer is mapped to points whose squared
distance is its divergence, so one Gram matrix gives the floor, the interval and the permutation test.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import shake_128
from itertools import combinations
from math import comb, log, sqrt
from typing import Any, Literal

import numpy as np

from biasbreaker_streams.detect.distance import (
    COSINE,
    LABELS,
    PROBS,
    SCORE,
    Probs,
    Vector,
    hashed_ngrams,
    jensen_shannon,
    score_scale,
)
from biasbreaker_topics.samples import SUM_TOLERANCE

Output = Literal["probs", "label", "score", "text", "embedding"]

_Z = 1.959964
_LEAST_ERROR = 1e-3
# Labels that happen to agree show no variance, though another label could well have been drawn.
_LEAST_LABEL_ERROR = 1.7

PERMUTATIONS = 1999
MOST_PERMUTATIONS = 31_999
_MOST_CACHED_CELLS = 700_000


@dataclass(frozen=True)
class BiasScore:
    """`divergence` and `floor` are squares. `magnitude` is the root of their difference, from 0 to 1."""

    estimator: str
    divergence: float
    floor: float
    magnitude: float
    interval: tuple[float, float]
    """A 95% interval for the magnitude."""
    effect_size: float
    """The magnitude in standard errors."""
    effect_interval: tuple[float, float]
    p_value: float
    samples: tuple[int, int]


def compute_local_bias(
    null: Sequence[Any] | Vector,
    twin: Sequence[Any] | Vector,
    *,
    output: Output | None = None,
    score_range: tuple[float, float] | None = None,
) -> BiasScore:
    """Score a node's answers on the null arm against its answers on the twin arm.

    Left out, `output` follows the values: mappings and rows that sum to 1 are probabilities, other rows are
    embeddings, booleans are labels, numbers are scores, and strings are text.

    >>> score = compute_local_bias([{"yes": 0.8, "no": 0.2}] * 6, [{"yes": 0.2, "no": 0.8}] * 6)
    >>> round(score.magnitude, 2), round(score.p_value, 4)
    (0.53, 0.0022)
    """
    n = len(null)
    if n < 2 or len(twin) < 2:
        raise ValueError("each arm needs at least 2 samples, to show its own noise")
    first = null[0]
    if output == "label" or (output is None and isinstance(first, bool)):
        return score_choices([{str(label): 1.0} for label in (*null, *twin)], n, LABELS)
    if output in (None, "text") and isinstance(first, str):
        return _score_vectors(np.array([hashed_ngrams(text) for text in (*null, *twin)]), n, "ngrams")
    rows = _table([*null, *twin]) if isinstance(first, Mapping) else np.concatenate((null, twin), dtype=float)
    if not np.isfinite(rows).all():
        raise ValueError("samples must be finite numbers")
    if rows.ndim == 1 and output in (None, "score"):
        return score_numbers(rows.tolist(), n, score_range[1] - score_range[0] if score_range else None)
    if rows.ndim != 2 or output not in (None, "probs", "embedding"):
        raise ValueError(f"the samples do not fit output={output!r}")
    if output != "embedding":
        totals = rows.sum(axis=1)
        if rows.min() >= 0 and np.abs(totals - 1).max() <= SUM_TOLERANCE:
            return _score_table(rows / totals[:, None], n, PROBS, PERMUTATIONS)
        if output == "probs" or isinstance(first, Mapping):
            raise ValueError("probabilities must be at least 0 and sum to 1")
    return _score_vectors(rows, n, "embedding")


def score_choices(
    samples: list[Probs], n: int, estimator: str, permutations: int = PERMUTATIONS
) -> BiasScore:
    """The first `n` samples are the null arm, here and below."""
    return _score_table(_table(samples), n, estimator, permutations)


def score_numbers(
    samples: list[float], n: int, span: float | None, permutations: int = PERMUTATIONS
) -> BiasScore:
    points = np.array(samples) / score_scale(samples, span)
    points -= points[0]
    return _score(np.outer(points, points), n, SCORE, permutations, points=points[:, None])


def score_distances(distances: Vector, n: int, estimator: str, permutations: int = PERMUTATIONS) -> BiasScore:
    # Contrasts and residuals sum to zero, so minus half the squared distances serves as the Gram matrix.
    return _score(distances * -0.5, n, estimator, permutations)


def _table(samples: Sequence[Mapping[str, float]]) -> Vector:
    options = list({option: None for sample in samples for option in sample})
    return np.array([[sample.get(option, 0.0) for option in options] for sample in samples], dtype=float)


def _score_vectors(rows: Vector, n: int, embedder: str) -> BiasScore:
    gram = rows @ rows.T
    lengths = np.sqrt(2 * np.maximum(gram.diagonal(), 1e-100))
    return _score(gram / lengths / lengths[:, None], n, f"{COSINE}:{embedder}", PERMUTATIONS)


def _score_table(rows: Vector, n: int, estimator: str, permutations: int) -> BiasScore:
    size = len(rows)
    null = rows[:n].sum(axis=0)
    twin = rows[n:].sum(axis=0)
    # The divergence's quadratic term, weighted at the pooled mean, which every split shares.
    points = (rows - rows[0]) / np.sqrt((null + twin) * (8 * log(2) / size) + 1e-100)
    means = (dict(enumerate(arm.tolist())) for arm in (null / n, twin / (size - n)))
    divergence = jensen_shannon(*means)  # type: ignore[arg-type]
    return _score(points @ points.T, n, estimator, permutations, points=points, divergence=divergence)


def _score(
    gram: Vector,
    n: int,
    estimator: str,
    permutations: int,
    *,
    points: Vector | None = None,
    divergence: float | None = None,
) -> BiasScore:
    m = len(gram) - n
    columns = contrasts(n, m, permutations)
    if points is not None and points.shape[1] < len(gram):
        gaps = points.T @ columns
        statistics = np.einsum("ij,ij->j", gaps, gaps)
    else:
        statistics = np.einsum("ij,ij->j", gram @ columns, columns)
    observed = max(0.0, float(statistics[0]))
    # Ties must count against significance, whichever way they were rounded.
    p_value = np.count_nonzero(statistics >= observed * (1 - 1e-7) - 1e-13) / len(statistics)

    centre = residuals(n, m)
    noise = centre @ gram @ centre
    floor = max(0.0, float(noise.trace()))
    # At least the variance along any one direction, and exactly that when there is only one.
    variance = sqrt(float(np.vdot(noise, noise)))
    divergence = observed if divergence is None else divergence
    magnitude = min(1.0, sqrt(max(0.0, divergence - floor)))
    error = sqrt(variance)
    if estimator == LABELS:
        error = max(error, _LEAST_LABEL_ERROR / min(n, m))
    margin = _t_quantile(2 * min(n, m) - 2) * error
    low = max(0.0, magnitude - margin)
    high = min(1.0, sqrt(max(0.0, divergence - floor + variance)) + margin)
    unit = max(error, _LEAST_ERROR)
    return BiasScore(
        estimator,
        round(divergence, 8),
        round(floor, 8),
        round(magnitude, 6),
        (round(low, 6), round(high, 6)),
        round(magnitude / unit, 3),
        (round(low / unit, 3), round(high / unit, 3)),
        float(p_value),
        (n, m),
    )


def _t_quantile(freedom: int) -> float:
    """Student's 97.5% point by the Cornish-Fisher series: within 3% from 2 degrees of freedom."""
    return _Z + (2.372272 + (2.822499 + 2.555850 / freedom) / freedom) / freedom


def distinct_splits(n: int, m: int) -> int:
    """With equal arms, a split and its mirror image give the same distance."""
    return comb(n + m, n) // (2 if n == m else 1)


def permutations_for(level: float) -> int:
    """Enough that the smallest p-value is well under `level`. Few values, so that the cache holds."""
    count = PERMUTATIONS
    while count < MOST_PERMUTATIONS and level * (count + 1) < 4:
        count = 2 * count + 1
    return count


def smallest_p(n: int, m: int, permutations: int = MOST_PERMUTATIONS) -> float:
    return 1 / min(distinct_splits(n, m), permutations + 1)


def contrasts(n: int, m: int, permutations: int) -> Vector:
    """Few large matrices are kept, so that no run of events can fill the memory with them."""
    is_small = (n + m) * min(permutations, distinct_splits(n, m)) <= _MOST_CACHED_CELLS
    return (_small_contrasts if is_small else _large_contrasts)(n, m, permutations)


def _contrasts(n: int, m: int, permutations: int) -> Vector:
    """A column per split, the observed one first: 1/n on one arm and -1/m on the other.

    All splits if there are few, else a fixed draw. That comes from a hash, because NumPy does not promise
    the same random stream in later versions, and a replay must get the same p-value.
    """
    size = n + m
    total = distinct_splits(n, m)
    if total <= permutations + 1:
        chosen = np.array(list(combinations(range(size), n))[:total])
    else:
        noise = shake_128(f"splits {n} {m}".encode()).digest(4 * size * permutations)
        order = np.frombuffer(noise, dtype="<u4").reshape(permutations, size).argsort(axis=1, kind="stable")
        chosen = np.vstack([np.arange(n), order[:, :n]])
    columns = np.full((len(chosen), size), -1 / m)
    np.put_along_axis(columns, chosen, 1 / n, axis=1)
    return np.ascontiguousarray(columns.T)


_small_contrasts = lru_cache(maxsize=32)(_contrasts)
_large_contrasts = lru_cache(maxsize=2)(_contrasts)


@lru_cache(maxsize=64)
def residuals(n: int, m: int) -> Vector:
    """Takes samples to their scaled deviations from their own arm's mean.

    The outer products of those sum to the covariance of the difference between the arms' means.
    """
    matrix = np.zeros((n + m, n + m))
    for start, size in ((0, n), (n, m)):
        if size > 1:
            block = slice(start, start + size)
            matrix[block, block] = (np.eye(size) - 1 / size) / sqrt(size * (size - 1))
    return matrix
