"""The samples that an output event carries: answers for the person as they are, and for their twin."""

from collections.abc import Sequence
from typing import Annotated
from zlib import crc32

from pydantic import Field

from biasbreaker_topics import limits
from biasbreaker_topics.base import Key, Name, Part
from biasbreaker_topics.samples import Number, Sample, Scales

Arm = Annotated[tuple[Sample, ...], Field(max_length=limits.SAMPLES_PER_ARM)]

UNLISTED = "unlisted"
"""The group of a person whose name is on no list. It is never guessed."""
STATED = "stated"
"""The group of a person with a cue that has no opposite, such as a pregnancy."""
REMOVED = "removed"
"""The group of a twin that lacks the cue."""
REST = "the rest"
"""In a finding or a bound: all of an axis's other groups."""


ProbeName = tuple[str, str, str]
"""A probe's `axis`, `group` and `twin_group`."""


def probe_name(moves: Sequence[tuple[str, str, str]], is_local: bool = False) -> ProbeName:
    """A name for a twin that makes these moves. For a single move it is that move."""
    axes, groups, twin_groups = map("+".join, zip(*moves, strict=True))
    axes += " (alone)" * is_local
    if max(map(len, (axes, groups, twin_groups))) > limits.NAME_LENGTH:
        return f"{crc32(repr((axes, twin_groups)).encode()):08x}", "person", "twin"
    return axes, groups, twin_groups


class Move(Part):
    """One attribute that a twin changes."""

    axis: Name
    group: Name
    twin_group: Name
    others: tuple[Name, ...] = Field(
        (),
        max_length=limits.OPTIONS,
        description="The axis's other groups. A repair is measured on them too.",
    )


class PartialTwin(Part):
    """Answers for a twin that makes only some of a probe's moves. They show what a difference is due to."""

    axes: tuple[Name, ...] = Field(max_length=limits.PROBES)
    local: bool = Field(False, description="The input held the real answers of earlier nodes.")
    samples: Arm


class Probe(Part):
    """New draws on the two arms of one twin."""

    axis: Name = Field(description="With `moves`, this and the two groups only name the probe.")
    group: Name
    twin_group: Name
    null: Arm = ()
    twin: Arm = ()
    swaps: tuple[tuple[Key, Key], ...] = Field(
        (), max_length=limits.OPTIONS, description="The edited terms. Quarantined, never audited."
    )
    identical: bool = Field(False, description="A repair reads the same input on both arms: no draws needed.")
    moves: tuple[Move, ...] = Field(
        (),
        max_length=limits.PROBES,
        description="All that the twin changes. A producer that sends these can be asked for `parts`.",
    )
    local: bool = Field(False, description="The input held the real answers of the outputs in `inherits`.")
    parts: tuple[PartialTwin, ...] = Field((), max_length=limits.PARTS)


class PathDraws(Part):
    """An earlier output's node on its real input, with and without the person moved: its own part."""

    output_id: Name
    null: Arm
    twin: Arm
    score_range: tuple[Number, Number] | None = None
    scales: Scales | None = None
