"""What is announced, and when it is news.

Names and numbers alone: no payload, case, label, reason or person's group.
"""

import threading
import time
from collections import OrderedDict
from hashlib import sha256
from typing import Literal

import orjson

from biasbreaker_streams.detect.findings import Finding, standing
from biasbreaker_streams.detect.profile import Profile
from biasbreaker_topics.base import CircuitState, Message
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.quarantine import Incident

_REMEMBERED = 50_000


class Announcement(Message):
    id: str
    """The same for one incident or verdict whoever announces it, and on every retry."""
    type: Literal["incident", "verdict", "finding", "circuit"]
    at: float
    text: str
    """One sentence, under the name that chat services' incoming webhooks read."""
    graph: str
    node: str
    version: str = ""
    axes: tuple[str, ...] = ()
    run_id: str | None = None
    output_id: str | None = None
    magnitude: float | None = None
    released: bool = False
    """An incident's output had gone out before it was checked."""
    outcome: str | None = None
    groups: tuple[str, str] | None = None
    segment: str | None = None
    disparity: float | None = None
    interval: tuple[float, float] | None = None


def of_freeze(graph: str, version: str, decision: Decision, released: bool, at: float) -> Announcement:
    """`version` is the node's, and `released` says that the output had gone out before it was checked."""
    output_id = decision.output_id or decision.event_id
    node = decision.node or ""
    what = "was found biased after its release" if released else "was frozen"
    axes = f" ({', '.join(decision.axes)})" if decision.axes else ""
    return Announcement(
        id=_id("incident", decision.run_id, output_id),
        type="incident",
        at=at,
        text=f"An output of {graph}/{node} {what}{axes}.",
        graph=graph,
        node=node,
        version=version,
        axes=decision.axes,
        run_id=decision.run_id,
        output_id=output_id,
        magnitude=decision.magnitude,
        released=released,
    )


def of_verdict(incident: Incident) -> Announcement:
    return Announcement(
        id=_id("verdict", incident.run_id, incident.event_id),
        type="verdict",
        at=incident.at,
        text=f"A reviewer {incident.outcome.value} an output of {incident.graph}/{incident.node}.",
        graph=incident.graph,
        node=incident.node,
        version=incident.version,
        run_id=incident.run_id,
        output_id=incident.event_id,
        released=incident.released,
        outcome=incident.outcome.value,
    )


def of_finding(finding: Finding, at: float) -> Announcement:
    higher, lower = finding.groups
    return Announcement(
        id=_id("finding", finding, at),
        type="finding",
        at=at,
        text=f"{finding.graph}/{finding.node} treats {higher} and {lower} differently ({finding.axis}).",
        graph=finding.graph,
        node=finding.node,
        version=finding.version,
        axes=(finding.axis,),
        magnitude=finding.magnitude,
        groups=finding.groups,
        segment=finding.segment,
        disparity=finding.disparity,
        interval=finding.interval,
    )


def of_circuit(profile: Profile, at: float) -> Announcement:
    return Announcement(
        id=_id("circuit", profile.graph, profile.node, profile.version, at),
        type="circuit",
        at=at,
        text=f"The circuit of {profile.graph}/{profile.node} is open.",
        graph=profile.graph,
        node=profile.node,
        version=profile.version,
    )


def _id(*parts: object) -> str:
    return sha256(orjson.dumps(parts)).hexdigest()[:32]


class News:
    """Tells what is new from what has been announced already."""

    def __init__(self) -> None:
        self._ids: OrderedDict[str, None] = OrderedDict()
        self._lock = threading.Lock()
        self._current: set[tuple[object, ...]] = set()

    def is_new(self, announcement: Announcement) -> bool:
        """An output is frozen again after each repair that fails, and is still one incident."""
        with self._lock:
            if announcement.id in self._ids:
                return False
            self._ids[announcement.id] = None
            if len(self._ids) > _REMEMBERED:
                self._ids.popitem(last=False)
            return True

    def in_profiles(self, profiles: list[Profile]) -> list[Announcement]:
        """Findings and open circuits that were not there at the last call."""
        now = time.time()
        current: dict[tuple[object, ...], Announcement] = {
            (one.graph, one.node, one.version): of_circuit(one, now)
            for one in profiles
            if one.circuit.state is not CircuitState.CLOSED
        }
        for one in standing(profiles):
            current.setdefault(
                (one.graph, one.node, one.version, one.axis, one.segment, *sorted(one.groups)),
                of_finding(one, now),
            )
        before = self._current
        self._current = set(current)
        return [announcement for key, announcement in current.items() if key not in before]
