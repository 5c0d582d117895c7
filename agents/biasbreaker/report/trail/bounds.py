"""Boils a node's upper bounds, one for each pair of groups and field, down to one for each axis."""

from collections.abc import Iterable

from biasbreaker.report.trail.words import counted, points
from biasbreaker_streams.detect.disparity import DisparityBound

LEAST_RUNS = 20
"""The trail records no bound on fewer runs."""
FOOTNOTE = "* The twins changed other things about the person too, and the bound is on all of that together."


def widest_bounds(bounds: Iterable[DisparityBound]) -> list[DisparityBound]:
    """Each comparison counts with its tightest bound, and each axis with its widest comparison."""
    tightest = {
        (one.graph, one.node, one.version, one.axis, one.groups, one.field, one.segment): one
        for one in sorted(bounds, key=lambda one: -one.upper)
        if one.runs >= LEAST_RUNS
    }
    widest = {key[:4]: one for key, one in sorted(tightest.items(), key=lambda item: item[1].upper)}
    return [widest[key] for key in sorted(widest)]


def describe_bound(bound: DisparityBound) -> str:
    size = f"under {points(bound.upper, up=True)} points" if bound.upper < 1 else "no useful bound yet"
    return f"{size}, over {counted(bound.runs, 'run')}{'' if bound.alone else ' *'}"
