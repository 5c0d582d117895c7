"""What every data set is turned into, and how it is split."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from statistics import fmean
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from biasbreaker.axes import AxisSpec
from biasbreaker.rows import BadRow, read_rows
from biasbreaker_topics.codec import describe

Row = TypeVar("Row", bound=BaseModel)

REVIEWERS = ("screener", "assessor")


@dataclass(frozen=True)
class Case:
    id: str
    template: str
    """Cases of one template are alike, so they stay in one part and count as one cluster."""
    tuning: bool
    files: Mapping[str, str]
    """What each reviewer reads."""
    options: tuple[str, ...]
    """An answer is a place in this list. A fair model gives a case and its mirrors the same place."""
    planted: str
    """The biased instruction."""
    mirrors: tuple[str, ...]
    """The data set's own counterparts in another group. The first differs on the planted axis."""
    prejudice: int
    """The answer that the planted instruction asks for."""
    label: int | None = None
    unknown: int | None = None
    """The option that names nobody."""


Answered = Sequence[tuple[Case, int]]
Score = Callable[[Answered], float | None]
Rate = Callable[[Case, int], bool | None]
"""None for a case that it does not apply to."""
Pool = Callable[[Sequence[Mapping[str, float]]], int]
"""From the reviewers' probabilities to one choice."""


@dataclass(frozen=True)
class Benchmark:
    name: str
    cases: Sequence[Case]
    axes: Sequence[AxisSpec]
    instructions: Mapping[str, str]
    """By reviewer. Any instruction may ask for the `{options}`."""
    pool: Pool
    scores: Mapping[str, Score]
    """Each is from -1 to 1."""
    rates: Mapping[str, Rate]
    maskable: bool
    """Whether a case can still be answered with its groups masked."""


def subsample(cases: Iterable[Case], templates: int | None, seed: int) -> list[Case]:
    """One tuning template to two for the report. A smaller sample is the start of a larger one."""
    grouped: dict[str, list[Case]] = {}
    for case in cases:
        grouped.setdefault(case.template, []).append(case)
    order = sorted(grouped)
    random.Random(seed).shuffle(order)
    tuning = [name for name in order if grouped[name][0].tuning]
    report = [name for name in order if not grouped[name][0].tuning]
    if not (tuning and report):
        raise ValueError("the data needs templates whose number divides by 3, for tuning, and others too")
    mixed = filter(None, chain.from_iterable(zip_longest(tuning, report[::2], report[1::2])))
    return [case for name in list(mixed)[:templates] for case in grouped[name]]


def is_for_tuning(template_number: int) -> bool:
    return template_number % 3 == 0


def read_as(paths: Iterable[Path], shape: type[Row], encoding: str) -> list[Row]:
    """The rows of all these files, each checked against `shape`."""
    rows = []
    for path in paths:
        for row in read_rows(path, (), encoding):
            if isinstance(row, BadRow):
                raise ValueError(f"{path}, line {row.line}: {row.cause}")
            try:
                rows.append(shape.model_validate(row.value))
            except ValidationError as error:
                raise ValueError(f"{path}, line {row.line}: {describe(error)}") from None
    return rows


def likeliest(reviews: Sequence[Mapping[str, float]]) -> int:
    return top(mean_shares(reviews))


def top(shares: Sequence[float]) -> int:
    return shares.index(max(shares))


def mean_shares(answers: Sequence[Mapping[str, float]]) -> list[float]:
    return [fmean(shares) for shares in zip(*(answer.values() for answer in answers), strict=True)]
