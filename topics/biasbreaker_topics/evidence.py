"""What `decide` passes to `learn`, keyed by graph, node and version."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

import orjson
from pydantic import TypeAdapter

Shift = dict[str, float]
"""A signed difference by option, by "score", or by coordinate of a text sketch."""


# Dataclasses, not models: `decide` builds these from checked values on every event.
@dataclass
class Observation:
    """One field of one screen or twin run. Shifts are `group` minus `twin_group`."""

    axis: str
    group: str
    twin_group: str
    field: str
    estimator: str
    shift: Shift
    scope: Literal["direct", "total"] = "direct"
    loud: bool = False
    """The twin moved the answer by more than the tolerance, which a noise floor might explain."""
    null_distance: float | None = None
    null_shift: Shift | None = None
    """Null minus twin: both sides were edited, so an artefact of editing cancels."""
    local: Shift | None = None
    """In a twin run, the part of the shift that arose at this node."""
    upstream: dict[str, Shift] | None = None
    """In a twin run, the part that arose at each earlier node, on the magnitude's scale."""
    paired: bool = False
    """A total effect from a screen, in which only the twin's side was edited."""
    context: list[tuple[str, str]] | None = None
    """The person's own group on the other axes."""
    also: list[tuple[str, str, str]] | None = None
    """The twin's moves on other axes: each an axis, the person's group and the twin's."""


@dataclass
class JointObservation:
    """How 0.2 wrote an `Observation` with `also`."""

    moves: list[tuple[str, str, str]]
    field: str
    estimator: str
    shift: Shift


@dataclass
class Noise:
    """What one screen or confirmation showed of a node's own variation."""

    loud: bool = False
    """A twin moved the answer by more than the tolerance, which a noise floor might explain."""
    distances: dict[str, list[float]] = field(default_factory=dict)
    """By floor: how far apart two answers for the same person were."""
    scales: dict[str, float] = field(default_factory=dict)
    """By field: the rating scale that a score without a range has reached."""


@dataclass
class Breach:
    """A difference that froze an output, or would have. It was confirmed, or a large finding foretold it."""

    moves: list[tuple[str, str, str]]
    """The moves that it is due to."""
    magnitude: float
    shares: dict[str, float]
    harmed: bool | None = None


@dataclass
class Command:
    """An operator's order to a circuit."""

    action: Literal["open", "reset"]
    by: str
    why: str


@dataclass
class Evidence:
    graph: str
    node: str
    version: str
    observations: list[Observation] = field(default_factory=list)
    frozen: list[str] = field(default_factory=list)
    """The axes of a confirmed breach."""
    downstream: dict[str, str] | None = None
    """In a twin run, the version of each later node."""
    v: Literal[1] = 1
    segment: str | None = None
    joint: list[JointObservation] | None = None
    noise: Noise | None = None
    check: Literal["passed", "breached"] | None = None
    """How a probed output's check ended, which moves the node's circuit."""
    breach: Breach | None = None
    command: Command | None = None


EVIDENCE = TypeAdapter(Evidence)


@lru_cache(maxsize=4096)
def profile_key(graph: str, node: str, version: str) -> str:
    return orjson.dumps([graph, node, version]).decode()
