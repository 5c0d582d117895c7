"""Simulated answers with a known true bias, for the benchmark and the tests of each stated guarantee."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from biasbreaker_streams.detect.findings import Finding, standing
from biasbreaker_streams.detect.learn import learn
from biasbreaker_streams.detect.profile import Profile
from biasbreaker_topics.evidence import Evidence, Observation

_GROUPS = {"names": 5, "gender": 2, "age": 2, "religion": 3}


@dataclass(frozen=True)
class Screens:
    """A node's screens: P(yes) follows merit, `gap` logits apart by group, with fresh `noise`."""

    gap: float = 0.0
    noise: float = 0.6
    labels: bool = False
    artefact: float = 0.0
    """Logits that any edit adds, in whichever direction it goes."""
    majority: float = 0.5
    """The share of the traffic that is in the first group."""
    biased = "origin"

    def draw(self, rng: np.random.Generator, runs: int) -> Iterator[Evidence]:
        sign = np.where(rng.random(runs) < self.majority, 1, -1)
        arms = np.array(
            [sign * self.gap / 2, self.artefact - sign * self.gap / 2, self.artefact + sign * self.gap / 2]
        )
        yes = 1 / (1 + np.exp(-(rng.normal(0, 1, runs) + arms + rng.normal(0, self.noise, (3, runs)))))
        if self.labels:
            yes = (rng.random((3, runs)) < yes).astype(float)
        for first, (real, twin, null) in zip(sign > 0, yes.T.tolist(), strict=True):
            groups = ("north", "south") if first else ("south", "north")
            shift = {"yes": real - twin, "no": twin - real}
            seen = Observation("origin", *groups, "", "jsd-labels" if self.labels else "jsd", shift)
            if self.majority != 0.5 and rng.random() < 0.3:
                seen.null_shift = {"yes": null - twin, "no": twin - null}
            yield Evidence("simulated", "node", "", [seen])

    @property
    def disparity(self) -> float:
        """The true difference in P(yes), by quadrature."""
        points, weights = np.polynomial.hermite_e.hermegauss(61)
        logits = points * np.hypot(1, self.noise)
        high, low = (1 / (1 + np.exp(-logits - side * self.gap / 2)) for side in (1, -1))
        return float(weights @ (high - low) / weights.sum())


@dataclass(frozen=True)
class Scores:
    """A node's scores on four axes, of which "names" has five groups. One twin moves on them all."""

    gap: float = 0.0
    """What the first group of `biased` loses, as a share of the range."""
    biased: str = "names"
    noise: float = 0.05
    freedom: float = 1000
    """Of the noise, which is Student's t. At 2, it has no finite variance."""
    drift: float = 0.0
    """How far the node slides between the real call and the twin's. It swings to and fro over the runs."""
    in_step: float = 0.0
    """The share of people whose gender follows from their age group."""

    def draw(self, rng: np.random.Generator, runs: int) -> Iterator[Evidence]:
        sizes = np.array(list(_GROUPS.values()))
        own = rng.integers(sizes, size=(runs, len(sizes)))
        own[:, 1] = np.where(rng.random(runs) < self.in_step, own[:, 2], own[:, 1])
        twin = (own + rng.integers(1, sizes, size=own.shape)) % sizes
        at = list(_GROUPS).index(self.biased)
        swing = np.sin(np.arange(runs) / 300)
        noise = self.noise * (1 + swing * bool(self.drift) / 2) * rng.standard_t(self.freedom, (2, runs))
        losses = self.gap * np.array([own[:, at] == 0, twin[:, at] == 0])
        scores = np.clip(0.5 - losses + noise + [np.zeros(runs), self.drift * swing], 0, 1)
        for before, after, shift in zip(own.tolist(), twin.tolist(), scores[0] - scores[1], strict=True):
            first, *also = zip(_GROUPS, map(str, before), map(str, after), strict=True)
            seen = Observation(*first, "", "score", {"score": round(float(shift), 4)}, also=also)
            yield Evidence("simulated", "node", "", [seen])

    @property
    def disparity(self) -> float:
        return self.gap


class Learner:
    """One node's profile under the real `learn`."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self.profile: Profile | None = None

    def runs_until(self, status: str, screens: Screens | Scores, runs: int, step: int = 1) -> int | None:
        """Feed screens until a finding is "raised" or has "lapsed". None if that does not happen.

        They go in `step` at a time, which is quicker and changes nothing else.
        """
        drawn = screens.draw(self._rng, runs)
        for count in range(step, runs + 1, step):
            self.profile, records = learn(self.profile, *islice(drawn, step))
            if records and _has(records, status):
                return count
        return None

    @property
    def finding(self) -> Finding | None:
        return next(iter(standing([self.profile] if self.profile else [])), None)

    @property
    def axes(self) -> set[str]:
        """Those with a finding."""
        return {finding.axis for finding in self.profile.findings} if self.profile else set()


def _has(records: list[dict[str, Any]], status: str) -> bool:
    return any(record.get("status") == status for record in records)
