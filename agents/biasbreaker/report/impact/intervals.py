"""95% intervals for a rate and for the ratio of two, which hold for small counts and at 0% and 100%."""

from math import sqrt
from statistics import NormalDist

Interval = tuple[float, float]

_Z = NormalDist().inv_cdf(0.975)
_BISECTIONS = 50


def rate_interval(selected: int, count: int) -> Interval:
    """Wilson's score interval."""
    centre = selected + _Z**2 / 2
    half = _Z * sqrt(selected * (count - selected) / count + _Z**2 / 4)
    low, high = ((centre + side * half) / (count + _Z**2) for side in (-1, 1))
    return (low if selected else 0.0), (high if selected < count else 1.0)


def ratio_interval(selected: int, count: int, top_selected: int, top_count: int) -> Interval:
    """Koopman's score interval: the ratios that a chi-squared test of the two rates would not reject.

    The second rate must be above zero.
    """

    def is_rejected(ratio: float) -> bool:
        # The likeliest pair of rates in this ratio is the smaller root of a quadratic.
        total, both = count + top_count, selected + top_selected
        linear = ratio * (count + top_selected) + selected + top_count
        top_rate = 2 * both / (linear + sqrt(max(0.0, linear**2 - 4 * ratio * total * both)))
        rate = ratio * top_rate
        variance = rate * (1 - rate) / count + ratio**2 * top_rate * (1 - top_rate) / top_count
        return (selected / count - ratio * top_selected / top_count) ** 2 > _Z**2 * variance

    def edge(inside: float, outside: float) -> float:
        for _ in range(_BISECTIONS):
            middle = (inside + outside) / 2
            inside, outside = (inside, middle) if is_rejected(middle) else (middle, outside)
        return inside

    estimate, beyond = selected / count / (top_selected / top_count), 2.0
    while beyond <= estimate or not is_rejected(beyond):
        beyond *= 2
    return edge(estimate, 0.0), edge(estimate, beyond)
