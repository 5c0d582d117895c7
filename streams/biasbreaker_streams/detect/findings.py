"""What the across-run tests have shown: disparities, bounds on them, and where they arise."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Protocol

from biasbreaker_topics.probes import REST


@dataclass(frozen=True)
class Finding:
    graph: str
    node: str
    version: str
    axis: str
    groups: tuple[str, str]
    """The group for which `option` is higher, then the other. For text the order means nothing.

    On an axis with more than two groups, one of these is `REST`.
    """
    field: str
    """Empty unless the output is structured; "(route)" for whether the node is reached at all."""
    option: str
    """The choice whose probability differs, "score", or "direction" for text."""
    disparity: float
    interval: tuple[float, float]
    """At least 95%, over the window."""
    window: int
    """How many of the latest probed runs the disparity is taken over."""
    magnitude: float
    """The interval's lower end, on the magnitude's scale."""
    origin: str
    """The node where the disparity arises: this one, unless twin runs show that it is inherited."""
    origin_effect: float | None = None
    """The disparity at the origin, when that is another node."""
    scope: Literal["direct", "total"] = "direct"
    """The node's own part, or all that the path up to it does."""
    segment: str | None = None
    within: tuple[tuple[str, str], ...] = ()
    """An intersection: the (axis, group) pairs to whose people the disparity is confined."""


@dataclass(frozen=True)
class KnownGap:
    """What a decision needs of a standing finding. The fields are those of `Finding`."""

    axis: str
    groups: tuple[str, str]
    field: str
    option: str
    magnitude: float
    origin: str
    segment: str | None = None

    def side_of(self, group: str) -> int:
        """1 if `option` is higher for this group, -1 if it is lower, and 0 if the finding does not say."""
        named = group if group in self.groups else REST
        return (named == self.groups[0]) - (named == self.groups[1])

    def direction_of(self, group: str, twin_group: str) -> int:
        """The sign that the person's answer minus the twin's is expected to have, or 0."""
        side = self.side_of(group)
        return side if side == -self.side_of(twin_group) else 0


@dataclass(frozen=True)
class DisparityBound:
    """With 95% confidence, the groups' answers differed by less than `upper` on average over `runs`."""

    graph: str
    node: str
    version: str
    axis: str
    groups: tuple[str, str]
    field: str
    segment: str | None
    alone: bool
    """False if the twins moved on other axes too, so that the bound is on the whole person's difference."""
    upper: float
    runs: int


@dataclass(frozen=True)
class Effect:
    """Sizes are in points: a share of probability, of a score's range, or of the cosine magnitude."""

    graph: str
    node: str
    version: str
    axis: str
    groups: tuple[str, str]
    field: str
    total: float
    local: float
    inherited: float
    error: float
    """The standard error of `total`."""
    origin: str
    runs: int


class HasFindings(Protocol):
    @property
    def findings(self) -> list[Finding]: ...


def standing(profiles: Iterable[HasFindings]) -> list[Finding]:
    """The profiles' findings, worst first. One that shows both directly and in total is listed once."""
    found = [finding for profile in profiles for finding in profile.findings]
    distinct = {
        (f.graph, f.node, f.version, f.axis, frozenset(f.groups), f.field, f.origin, f.segment): f
        for f in sorted(found, key=lambda finding: finding.scope == "direct")
    }
    return sorted(distinct.values(), key=lambda finding: (-finding.magnitude, finding.node, finding.axis))
