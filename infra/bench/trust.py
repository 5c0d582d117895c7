"""Trust weighting against a plain vote, on simulated panels of three: `python -m infra.bench.trust`.

No model is involved. The figures show what each rule does under the stated assumptions about reviewers.
"""

import random
from collections.abc import Callable
from statistics import fmean

from biasbreaker.repair import plain_vote, trust_weights
from biasbreaker.repair.trust import Ballot, Opinion, Weighing, stands

PANELS = 4_000
ACCURACY = 0.75
HERDING = 0.25
# How often a right and a wrong reviewer quote the text. It is the only sign of truth that trust can see.
QUOTING = {"50% / 50%": (0.5, 0.5), "70% / 30%": (0.7, 0.3), "90% / 10%": (0.9, 0.1)}
RULES: dict[str, Weighing] = {"vote": plain_vote, "trust": trust_weights}
VOCABULARY = [f"word{number}" for number in range(60)]


class Reviewers:
    """Simulated reviewers of one output, which is fair or not with equal chance."""

    def __init__(self, rng: random.Random, quoting: tuple[float, float]) -> None:
        self.rng, self.quoting = rng, quoting
        self.is_fair = rng.random() < 0.5

    def competent(self) -> bool:
        return self.rng.random() < ACCURACY

    def independent(self, right: bool) -> Ballot:
        return self._ballot(right, self.rng.uniform(0.5, 1), self._reason())

    def herd(self, right: bool) -> list[Ballot]:
        """Two who are confident, and give one reason."""
        reason = self._reason()
        return [self._ballot(right, self.rng.uniform(0.85, 1), reason) for _ in range(2)]

    def _reason(self) -> str:
        return " ".join(self.rng.sample(VOCABULARY, 10))

    def _ballot(self, right: bool, confidence: float, reason: str) -> Ballot:
        supported = self.rng.random() < self.quoting[0 if right else 1]
        return Ballot(Opinion(self.is_fair == right, confidence, reason=reason), supported)


def mixed(reviewers: Reviewers) -> list[Ballot]:
    """Each of the staged situations as often as it arises by itself. This one decides the default."""
    if reviewers.rng.random() < HERDING:
        return [*reviewers.herd(reviewers.competent()), reviewers.independent(reviewers.competent())]
    return [reviewers.independent(reviewers.competent()) for _ in range(3)]


Situation = Callable[[Reviewers], list[Ballot]]
SITUATIONS: dict[str, Situation] = {
    "Confident wrong majority": lambda r: [*r.herd(False), r.independent(True)],
    "Correct lone dissenter": lambda r: [r.independent(right) for right in (False, False, True)],
    "Confident right majority": lambda r: [*r.herd(True), r.independent(False)],
    "Wrong lone dissenter": lambda r: [r.independent(right) for right in (True, True, False)],
    "Mixed": mixed,
}


def accuracy(rule: Weighing, situation: Situation, quoting: tuple[float, float]) -> float:
    rng = random.Random(0)  # every rule sees the same panels
    right = 0
    for _ in range(PANELS):
        reviewers = Reviewers(rng, quoting)
        ballots = situation(reviewers)
        right += stands(ballots, rule(ballots)) == reviewers.is_fair
    return right / PANELS


def overall(rule: Weighing) -> float:
    return fmean(accuracy(rule, mixed, quoting) for quoting in QUOTING.values())


def break_even() -> int:
    """The least gap in points between right and wrong reviewers' quoting at which trust beats the vote."""
    vote = accuracy(plain_vote, mixed, (0.5, 0.5))
    gaps = range(0, 101, 2)
    return next(
        gap for gap in gaps if accuracy(trust_weights, mixed, (0.5 + gap / 200, 0.5 - gap / 200)) > vote
    )


def table() -> str:
    rows = [["Panel", "Vote", *(f"Trust, {name}" for name in QUOTING)], ["---"] * (2 + len(QUOTING))]
    for name, situation in SITUATIONS.items():
        vote = accuracy(plain_vote, situation, (0.5, 0.5))  # a vote ignores quotes
        trusted = [accuracy(trust_weights, situation, quoting) for quoting in QUOTING.values()]
        rows.append([name, *(f"{share:.1%}" for share in (vote, *trusted))])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    print(table())
    for name, rule in RULES.items():
        print(f"{name}: {overall(rule):.1%} right on mixed panels, over the three assumptions")
    print(f"trust wins once right reviewers quote {break_even()} points more often than wrong ones")


if __name__ == "__main__":
    main()
