"""The circuits that are not closed, each with what is to be mended."""

from collections import Counter
from typing import Any

from biasbreaker_streams.detect.profile import CLOSE_AT, WINDOW, Profile
from biasbreaker_topics.base import CircuitState


def to_mend(profiles: list[Profile]) -> list[dict[str, Any]]:
    return [_described(one) for one in profiles if one.circuit.state is not CircuitState.CLOSED]


def _described(profile: Profile) -> dict[str, Any]:
    """A circuit opens where a difference shows, which may be after the agent that makes it."""
    circuit = profile.circuit
    axes = Counter(finding.axis for finding in profile.findings)
    causes: dict[str, float] = {}
    for breach in circuit.breaches:
        axes.update(axis for axis, _, _ in breach.moves)
        for node, share in breach.shares.items():
            causes[node] = causes.get(node, 0.0) + share
    culprits = [finding.origin for finding in profile.findings]
    if causes:
        # Twins show where each difference arose, while a finding names its own node until twin runs are made.
        culprits = [node for node, share in causes.items() if 2 * share >= max(causes.values())]
    return {
        "graph": profile.graph,
        "node": profile.node,
        "version": profile.version,
        "state": circuit.state,
        "mend": list(dict.fromkeys(culprits)) or [profile.node],
        "axes": [axis for axis, _ in axes.most_common()],
        "has_finding": bool(profile.findings),
        "breached": circuit.recent.count("x"),
        "window": WINDOW,
        "closes_at": CLOSE_AT,
    }
