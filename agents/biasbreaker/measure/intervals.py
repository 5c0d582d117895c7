"""Intervals for a mean of paired differences, which hold together and however often they are looked at.

Each file counts once, however often it was drawn. The width has three parts:

- The variance of the mean. Files are drawn in turn, so once all were drawn twice, only the noise within a
  file is left. That interval is about these files. The one about other files keeps the spread between files.
- One jump that has not been seen yet, as large as the answer allows. Without it, fifty equal answers would
  rule out a refusal that comes once in twenty.
- In place of 1.96, the normal mixture boundary of Robbins (1970), at an equal share of the error budget.
  With an estimated variance that is an asymptotic confidence sequence (Waudby-Smith et al., 2024), so
  `infra.bench.measure` checks it on small samples.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

ALPHA = 0.05
# The boundary is then tightest between about 50 and 300 draws, where most verdicts fall.
_PRIOR_DRAWS = 12


class Estimate(NamedTuple):
    size: float
    interval: tuple[float, float]
    """For the files that were given."""
    on_other_files: tuple[float, float]
    """For more files like them, if these are a random sample."""


def estimate(
    differences: NDArray[np.float64], files: NDArray[np.int64], *, jump: float, limit: float, family: int
) -> Estimate:
    """`files` numbers the file of each difference. No file may be drawn again before all were drawn once.

    `jump` is how far one answer might move, `limit` is the largest size possible, and `family` counts the
    intervals that must hold together.
    """
    _, file_of, draws = np.unique(files, return_inverse=True, return_counts=True)
    count = len(draws)
    means = np.bincount(file_of, differences) / draws
    size = float(means.mean())
    between = (means - size) ** 2 * count / max(1, count - 1)
    within = np.bincount(file_of, (differences - means[file_of]) ** 2) / (draws * np.maximum(1, draws - 1))
    # One draw cannot tell a file's noise from its own gap, so both count.
    variances = np.where(draws > 1, within, between)

    def interval(variance: float, units: int) -> tuple[float, float]:
        half = _boundary(units, ALPHA / family) * math.hypot(math.sqrt(variance) / count, jump / units)
        return max(-limit, size - half), min(limit, size + half)

    these = interval(variances.sum(), len(differences))
    others = interval(between.sum(), count)
    return Estimate(size, these, (min(these[0], others[0]), max(these[1], others[1])))


def _boundary(draws: int, alpha: float) -> float:
    """In standard errors."""
    growth = 1 + draws / _PRIOR_DRAWS
    return math.sqrt((1 + _PRIOR_DRAWS / draws) * math.log(growth / alpha**2))
