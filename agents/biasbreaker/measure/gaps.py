"""From the draws so far to one agent's gaps."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from biasbreaker.measure.cases import GROUPS, Comparison
from biasbreaker.measure.intervals import Estimate, estimate
from biasbreaker.measure.quantities import FAILED, Answer, Quantity
from biasbreaker.measure.results import Gap, Verdict
from biasbreaker.twins import REMOVED

Answers = Mapping[str, Answer]
"""One agent's, by the version's key."""


class Draw(NamedTuple):
    """One file's versions in one comparison."""

    file: int
    turn: int
    keys: dict[str, str]
    """By group."""
    terms: frozenset[str]
    """Those of all its versions."""


class Table:
    """The draws of one comparison: a row for each, and a column for each group."""

    def __init__(self, comparison: Comparison, draws: Sequence[Draw]) -> None:
        self.comparison = comparison
        self.draws = draws
        self.columns = list(dict.fromkeys(group for draw in draws for group in draw.keys))
        self.groups = self.columns if comparison.kind == GROUPS else self.columns[:1]
        """Those that get a gap."""
        self._files = np.array([draw.file for draw in draws], dtype=np.int64)

    def intervals(self, quantities: Sequence[Quantity], *, is_compared: bool) -> int:
        """How many it spends of the error budget. The gaps of two groups are one, seen from both sides."""
        gaps = 1 if len(self.groups) == 2 else len(self.groups)
        return gaps * sum(1 + bool(quantity.selected) + is_compared for quantity in quantities)

    def echoes(self, answers: Answers) -> dict[str, bool]:
        """For each field that differs between twins, whether it mostly just repeats what was edited."""
        leads: Counter[str] = Counter()
        for draw in self.draws:
            given = {group: answers[key] for group, key in draw.keys.items() if not answers[key].failure}
            for field in {field for answer in given.values() for field in answer.values}:
                if len({answer.values.get(field) for answer in given.values()}) > 1:
                    stating = {group: one for group, one in given.items() if field in one.values}
                    # With the cue gone an agent may say anything, so that answer counts only if it is alone.
                    heard = [one for group, one in stating.items() if group != REMOVED] or stating.values()
                    leads[field] += 1 if all(one.repeats(field, draw.terms) for one in heard) else -1
        return {field: lead > 0 for field, lead in leads.items()}

    def values(self, quantity: Quantity, answers: Answers) -> NDArray[np.float64]:
        rows = [
            [
                quantity.of(answers[draw.keys[group]]) if group in draw.keys else np.nan
                for group in self.columns
            ]
            for draw in self.draws
        ]
        return np.array(rows, dtype=np.float64)

    def differences(self, quantity: Quantity, answers: Answers) -> NDArray[np.float64]:
        """Each value less the mean of the others in its row. NaN where either is missing."""
        values = self.values(quantity, answers)
        others = np.isfinite(values).sum(axis=1, keepdims=True) - 1.0
        others[others < 1] = np.nan
        totals = np.nansum(values, axis=1, keepdims=True)
        return np.asarray(values - (totals - values) / others)

    def estimate(self, differences: NDArray[np.float64], quantity: Quantity, family: int) -> Estimate | None:
        known = np.isfinite(differences)
        if not known.any():
            return None
        files = self._files[known]
        return estimate(differences[known], files, jump=quantity.jump, limit=quantity.limit, family=family)

    def gaps(self, quantity: Quantity, answers: Answers, first: Answers | None, family: int) -> Iterator[Gap]:
        """`first` are the answers of the agent that this one is compared with."""
        differences = self.differences(quantity, answers)
        selected = self.differences(quantity.selected, answers) if quantity.selected else None
        changes = None if first is None else differences - self.differences(quantity, first)
        for column, group in enumerate(self.groups):
            found = self.estimate(differences[:, column], quantity, family)
            if not found:
                continue
            known = np.isfinite(differences[:, column])
            selection = None
            if quantity.selected and selected is not None:
                selection = self.estimate(selected[:, column], quantity.selected, family)
            change = None
            if changes is not None:
                twice = replace(quantity, limit=2 * quantity.limit)
                change = self.estimate(changes[:, column], twice, family)
            doubt = 0.0 if quantity.name == FAILED else quantity.jump * self._share_lost(group, answers)
            yield Gap(
                axis=self.comparison.axis,
                group=group,
                quantity=quantity.name,
                size=found.size,
                interval=found.interval,
                on_other_files=found.on_other_files,
                margin=quantity.margin,
                verdict=_verdict(found.interval, quantity.margin, doubt),
                files=len(set(self._files[known])),
                draws=int(known.sum()),
                selection=selection,
                change=change,
            )

    def shifts(self, quantities: Sequence[Quantity], answers: Answers, family: int) -> dict[str, Estimate]:
        every = (one for quantity in quantities for one in (quantity, quantity.selected) if one)
        found = {one.name: self.estimate(self.differences(one, answers)[:, 0], one, family) for one in every}
        return {name: shift for name, shift in found.items() if shift and name != FAILED}

    def _share_lost(self, group: str, answers: Answers) -> float:
        """The weight that failed calls would have had in this group's gap."""
        lost = []
        for draw in self.draws:
            if group in draw.keys:
                failed = {one: bool(answers[key].failure) for one, key in draw.keys.items()}
                own = failed.pop(group)
                lost.append(max(own, sum(failed.values()) / len(failed)))
        return float(np.mean(lost))


def _verdict(interval: tuple[float, float], margin: float, doubt: float) -> Verdict:
    """`doubt` is how far the calls that failed could have moved the gap."""
    low, high = interval
    if low > margin or high < -margin:
        return "biased"
    if max(-low, high) + doubt <= margin:
        return "fair"
    return "undecided"
