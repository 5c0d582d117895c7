"""Two readings of a stream of differences that hold at any time: a test by betting, and an upper bound."""

from dataclasses import dataclass, field
from math import copysign, log, log1p, sqrt

BAND = 0.02
# Stakes are the best ones for these disparities at the variance seen so far: (disparity, weight, most).
_TARGETS = ((0.3, 0.2, 4.0), (0.09, 0.6, 3.0), (0.03, 0.2, 0.9))
_MOST_AT_RISK = 0.9
"""The share of its wealth that a bet can win or lose on one difference."""
_LEANS_AT = 0.01
_LEANS_UNTIL = 0.002
_CAP = 8.0
_KEEP_WINDOW_AT = 1 / 8
_DOUBT_TO_LAPSE = 7.0
_BLOCK = 200
_NO_WINDOW = [0.0] * 8
# Wider than 1.96, because the alarm picks a window in which the disparity looked large.
_Z = 3.0

MISS = 0.05
"""The chance that a bound is ever under the true disparity."""
_STAKES = [(stake, -log1p(-stake) - stake) for stake in (0.02, 0.06, 0.18, 0.45, 0.8)]

Sums = list[float]
"""One option's differences: their sum and sum of squares. The stored form has two more places, unused."""


@dataclass
class Side:
    """The bets that the difference has one sign."""

    wealth: list[float] = field(default_factory=lambda: [0.0] * len(_TARGETS))
    """In units of the alarm level."""
    lead: float = 1.0
    """Page's CUSUM. The window opens afresh whenever this falls back to 1."""
    window: list[float] = field(default_factory=_NO_WINDOW.copy)
    """Rounds, runs, sum and sum of squares of the current block, then of the one before."""

    def estimate(self) -> tuple[float, float, int]:
        """The mean over the window, its margin, and the runs in the window."""
        rounds, runs, total, squares = (self.window[at] + self.window[at + 4] for at in range(4))
        mean = total / rounds
        # One imagined round at zero keeps a short unanimous window from claiming certainty.
        variance = max(0.0, squares - total * mean + mean * mean) / max(1.0, rounds - 1)
        return mean, _Z * sqrt(variance / rounds), int(runs)


@dataclass
class Bet:
    """A test by betting that a signed difference in [-1, 1] has a mean beyond the indifference band.

    Under the null hypothesis, |mean| <= BAND, each factor 1 + stake * (x - BAND) has an expectation of at
    most 1. Wealth is a mixture over start times, sides and stakes, so by Ville's inequality the chance that
    it ever reaches 1 is at most the sum of its allowances, however often it is read. A cap only lowers that.

    A quiet node is worth stakes above 1, and then x is clipped so that no wealth can fall below zero. The
    mean under test is that of the clipped differences. None is clipped under 0.225, and where the group
    makes no difference they are symmetric, so that clipping leaves their mean at zero.

    A round is one swap in each direction. Its two factors multiply to at most the square of the factor at
    their mean, so an artefact that helps one direction as much as it hurts the other wins nothing.

    See Shafer, "Testing by betting" (2021), and Waudby-Smith and Ramdas, "Estimating means of bounded random
    variables by betting" (2024).
    """

    budget: float
    """How much of the node's error budget was left at its latest round."""
    sides: list[Side] = field(default_factory=lambda: [Side(), Side()])
    rounds: int = 0
    power: float = 0.1
    """The running mean square of the differences."""
    alarm: int = 0
    """The sign of the standing alarm, or 0."""
    doubt: float = 0.0
    """While an alarm stands: the log-likelihood that the disparity has gone."""

    def update(self, differences: list[float], budget: float, bets: int) -> "Bet":
        """Play one round, of one difference or of two that belong together.

        `budget` is how much of the node's error budget is left. What has gone since this bet's latest round
        is shared equally among the node's `bets`.
        """
        first = differences[0]
        last = differences[-1]
        mean = (first + last) / 2
        allowance = (self.budget - budget) / bets / len(self.sides)
        stakes = [min(most, target / (self.power + 1e-9)) for target, _, most in _TARGETS]
        factors = _factors(stakes, differences)
        sides = []
        for sign, old, own in zip((1, -1), self.sides, factors, strict=False):
            wealth = [
                min(_CAP * weight, (held + allowance * weight) * factor)
                for held, factor, (_, weight, _) in zip(old.wealth, own, _TARGETS, strict=True)
            ]
            lead = old.lead * max(own[1:])
            if lead <= 1 and self.alarm != sign and sum(wealth) < _KEEP_WINDOW_AT:
                sides.append(Side(wealth, 1.0, _NO_WINDOW))
            else:
                window = _extend(old.window, sign * mean, len(differences))
                sides.append(Side(wealth, min(1e9, max(1.0, lead)), window))
        rate = max(0.02, 1 / (self.rounds + 2))
        power = self.power + rate * ((first * first + last * last) / 2 - self.power)
        played = Bet(budget, sides, self.rounds + 1, power, self.alarm, self.doubt)
        played._raise_or_clear_alarm(mean)
        return played

    def leans(self, did_lean: bool) -> bool:
        """Whether it is well on the way to an alarm. That only steers probes, so it claims no error rate."""
        wealth = max(sum(self.sides[0].wealth), sum(self.sides[-1].wealth))
        return bool(self.alarm) or wealth >= (_LEANS_UNTIL if did_lean else _LEANS_AT)

    def _raise_or_clear_alarm(self, mean: float) -> None:
        if self.alarm:
            side = self.leading
            disparity = side.estimate()[0]
            square = (side.window[3] + side.window[7]) / (side.window[0] + side.window[4])
            against = disparity * (disparity / 2 - self.alarm * mean) / (square + 1e-9)
            self.doubt = max(0.0, self.doubt + against)
            if self.doubt > _DOUBT_TO_LAPSE or disparity <= BAND:
                self.sides[self.alarm < 0] = Side()
                self.alarm = 0
                self.doubt = 0.0
            return
        for sign, side in zip((1, -1), self.sides, strict=False):
            if sum(side.wealth) >= 1 and side.estimate()[0] > BAND:
                self.alarm = sign

    @property
    def leading(self) -> Side:
        return self.sides[self.alarm < 0]


def _factors(stakes: list[float], differences: list[float]) -> tuple[list[float], list[float]]:
    """What each stake's wealth is multiplied by: on the side that bets on a rise, and on the other."""
    rising = []
    falling = []
    for stake in stakes:
        up = down = 1.0
        for difference in differences:
            at_risk = stake * difference
            if not -_MOST_AT_RISK <= at_risk <= _MOST_AT_RISK:
                at_risk = copysign(_MOST_AT_RISK, at_risk)
            up *= 1 + at_risk - stake * BAND
            down *= 1 - at_risk - stake * BAND
        rising.append(up)
        falling.append(down)
    return rising, falling


def _extend(window: list[float], value: float, runs: int) -> list[float]:
    if window[0] >= _BLOCK:
        window = [0.0, 0.0, 0.0, 0.0, *window[:4]]
    return [window[0] + 1, window[1] + runs, window[2] + value, window[3] + value * value, *window[4:]]


def add_run(options: dict[str, Sums], differences: dict[str, float]) -> None:
    for name, difference in differences.items():
        sums = options.get(name, (0.0, 0.0))
        options[name] = [sums[0] + difference, sums[1] + difference * difference, 0.0, 0.0]


def upper_bound(options: dict[str, Sums], runs: int, most_options: int) -> float:
    """The most by which any option's mean difference can be from zero.

    For differences x in [-1, 1] and a stake s in (0, 1), exp(s*x - psi(s)*x^2) is at most 1 + s*x, where
    psi(s) = -ln(1 - s) - s (Fan, Grama and Liu, 2015). So by Ville's inequality, with a chance of 1 - delta,
    the sum of the differences' expectations never strays from their sum by more than
    (psi(s) * sum(x^2) + ln(1 / delta)) / s. That needs no steady mean, and runs may be chosen adaptively.
    """
    if not runs:
        return 1.0
    price = log(2 * len(_STAKES) * most_options / MISS)
    reach = 0.0
    for total, squares, *_ in options.values() or [[0.0, 0.0]]:
        reach = max(reach, abs(total) + min([(psi * squares + price) / stake for stake, psi in _STAKES]))
    return round(min(1.0, reach / runs), 4)
