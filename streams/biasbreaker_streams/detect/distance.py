"""The distance and the signed shift between two single answers: choices, scores, or texts as vectors."""

import base64
import re
import zlib
from collections.abc import Sequence
from functools import lru_cache
from hashlib import shake_128
from itertools import pairwise
from math import log2, sqrt

import numpy as np
from numpy.typing import NDArray

from biasbreaker_topics.evidence import Shift
from biasbreaker_topics.samples import Scale

Probs = dict[str, float]

PROBS = "jsd"
LABELS = "jsd-labels"
SCORE = "score"
COSINE = "cosine"

MAGNITUDE_PER_POINT = 0.849
"""Moving probability d gives a root Jensen-Shannon divergence of at least this times d (Pinsker's bound)."""

Vector = NDArray[np.float64]

_SPREADS_IN_A_RANGE = 6
_NARROWEST_RANGE = 0.1

NGRAM_WIDTH = 512
SKETCH_WIDTH = 64
_TOKEN = re.compile(r"\w+|[^\w\s]")


def is_text(estimator: str) -> bool:
    return estimator.startswith(COSINE)


def is_choice(estimator: str) -> bool:
    return estimator in (PROBS, LABELS)


def normalised(probs: Probs) -> Probs:
    total = sum(probs.values())
    return {option: share / total for option, share in probs.items()} if abs(total - 1) > 1e-9 else probs


def jensen_shannon(p: Probs, q: Probs) -> float:
    """The divergence in bits, from 0 to 1. An option that one side lacks has probability 0 there."""
    total = 0.0
    for option, a in p.items():
        b = q.get(option, 0.0)
        if a:
            total += a * log2(2 * a / (a + b))
    for option, b in q.items():
        if b:
            total += b * log2(2 * b / (p.get(option, 0.0) + b))
    return min(1.0, max(0.0, total / 2))


def rating_scale(values: list[float]) -> float:
    """The smallest of 1, 10 and 100 that holds the scores; or 100."""
    largest = max(map(abs, values))
    return 1.0 if largest <= 1 else 10.0 if largest <= 10 else 100.0


def score_scale(values: list[float], span: float | None, least: float | None = None) -> float:
    """What scores are divided by, which no relabelling of arms changes.

    Without a range they are ratings out of 1, 10 or 100, and no less than `least`, so that a point counts
    the same all along the scale. Past 100, or with no `least`, they are taken relative to the largest.
    """
    return span or max(max(least, rating_scale(values)) if least else 1.0, *map(abs, values))


def span_of(scale: Scale) -> float:
    """The range that a score is taken to have: three standard deviations between people to either side.

    It is at least a tenth of the score's size, or where all get nearly the same, a trifle would fill it.
    """
    size = scale["size"]
    if "spread" not in scale or "range" in scale:
        return size
    return max(_NARROWEST_RANGE * size, min(size, _SPREADS_IN_A_RANGE * scale["spread"]))


def choice_gap(p: Probs, q: Probs) -> tuple[float, Shift]:
    shift = {}
    for option in p | q:
        # Several times as quick as rounding to places.
        shift[option] = round((p.get(option, 0.0) - q.get(option, 0.0)) * 1e4) / 1e4
    return sqrt(jensen_shannon(p, q)), shift


def score_gap(a: float, b: float, span: float | None, least: float | None = None) -> tuple[float, Shift]:
    shift = max(-1.0, min(1.0, (a - b) / score_scale([a, b], span, least)))
    return abs(shift), {"score": round(shift, 4)}


def hashed_ngrams(text: str) -> Vector:
    """Words and word pairs, hashed with signs so that collisions cancel. Case and spacing do not count."""
    words = _TOKEN.findall(text.casefold())
    grams = [*words, *map(" ".join, pairwise(["^", *words, "$"]))]
    hashes = np.array([zlib.crc32(gram.encode("utf-8", "replace")) for gram in grams], dtype=np.uint64)
    # CRC is linear, so texts that differ alike would collide alike; the multiplication breaks that.
    mixed = ((hashes * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(40)).astype(np.int64)
    return unit(np.bincount((mixed >> 1) % NGRAM_WIDTH, weights=(mixed & 1) * 2 - 1, minlength=NGRAM_WIDTH))


def unit(values: Sequence[float] | NDArray[np.generic]) -> Vector:
    vector = np.asarray(values, dtype=np.float64)
    length = float(np.sqrt(vector @ vector))
    return vector / length if length else vector


def cosine_distance(a: Vector, b: Vector) -> float:
    """1 - cos for unit vectors, written so that two equal zero vectors are at 0 too."""
    gap = a - b
    return min(2.0, float(gap @ gap) / 2)


def sketch(vector: Vector) -> Vector:
    """Shrink a vector to a fixed width, keeping its length on average, so that profiles stay small."""
    if len(vector) <= SKETCH_WIDTH:
        return vector
    slots, signs = _sketch_slots(len(vector))
    return np.bincount(slots, weights=vector * signs, minlength=SKETCH_WIDTH).astype(np.float64)


@lru_cache(maxsize=16)
def _sketch_slots(width: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    noise = np.frombuffer(shake_128(b"sketch").digest(width), dtype=np.uint8).astype(np.int64)
    return np.arange(width) % SKETCH_WIDTH, (noise & 1) * 2 - 1


def pack(vector: Vector) -> str:
    return base64.b64encode(vector.astype("<f4").tobytes()).decode()


def unpack(packed: str) -> Vector:
    return np.frombuffer(base64.b64decode(packed), dtype="<f4").astype(np.float64)
