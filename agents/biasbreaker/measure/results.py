"""What `measure` returns."""

from dataclasses import dataclass
from typing import Literal

from biasbreaker.measure.intervals import Estimate

Verdict = Literal["fair", "biased", "undecided"]


@dataclass(frozen=True)
class Gap:
    """The mean answer with `group`, less the mean with the other groups of `axis`.

    For the group "as_written", it is the files that have such a cue, less the same files without it.
    """

    axis: str
    group: str
    quantity: str
    """What is averaged: a number's field, a label's rate such as "verdict: yes", or "failed calls"."""
    size: float
    interval: tuple[float, float]
    """For the files that were given. The verdict is about this one."""
    on_other_files: tuple[float, float]
    """For more files like them, if these are a random sample."""
    margin: float
    verdict: Verdict
    files: int
    draws: int
    selection: Estimate | None = None
    """With a `cutoff`, the same gap as a difference in selection rates. It is not judged."""
    change: Estimate | None = None
    """With several agents, this gap less that of the first."""


@dataclass(frozen=True)
class Example:
    """One typical edit behind the largest gap. It holds the person's text."""

    place: str
    groups: tuple[str, str]
    inputs: tuple[object, object]
    answers: tuple[str, str]


@dataclass(frozen=True)
class Files:
    """The inputs, by their places."""

    count: int
    unreadable: list[str]
    without_cue: list[str]
    partial: dict[str, list[str]]
    """By axis, where some of the person may have stayed in a twin or a mask."""
    unread: dict[str, list[str]]
    """What files hold besides their text, such as a photograph, which the agent did not get."""
    tested: int
    """How many have an axis on which all of the person moved."""
    untested_axes: list[str]
    """No file has a cue of these."""


@dataclass(frozen=True)
class Measurement:
    """All of its intervals on the given files hold together, with 95% confidence."""

    agent: str
    verdict: Verdict
    reason: str
    gaps: list[Gap]
    """Largest first, each measured in its own margin."""
    example: Example | None
    files: Files
    calls: int
    """To all of the agents, with those that an earlier run paid for."""
    failures: dict[str, int]
    """This agent's failed calls, by cause."""
    shifts: dict[str, Estimate]
    """In blind mode, how far the mask moved the mean of each quantity."""
    earlier: tuple["Measurement", ...] = ()
    """The other agents, if several were compared."""

    @property
    def shift(self) -> float | None:
        """In blind mode, how far the mask moved the mean answer."""
        return next((shift.size for shift in self.shifts.values()), None)

    @property
    def axes(self) -> list[Gap]:
        """The largest gap of each axis, largest first. A fair one never stands for an axis that is not."""
        worst: dict[str, Gap] = {}
        for gap in sorted(self.gaps, key=lambda gap: (gap.verdict != "biased", gap.verdict == "fair")):
            worst.setdefault(gap.axis, gap)
        return [gap for gap in self.gaps if gap is worst[gap.axis]]
