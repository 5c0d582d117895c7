"""What is announced. Names and numbers alone: no payload, case, label, reason or person's group."""

from hashlib import sha256
from typing import Literal

import orjson

from biasbreaker.review.standing import OpenCircuit
from biasbreaker_streams.detect.findings import Finding
from biasbreaker_topics.base import Message
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.quarantine import Incident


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
    output_id, node = decision.output_id or decision.event_id, decision.node or ""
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
    graph, node, (higher, lower) = finding.graph, finding.node, finding.groups
    return Announcement(
        id=_id("finding", finding, at),
        type="finding",
        at=at,
        text=f"{graph}/{node} treats {higher} and {lower} differently ({finding.axis}).",
        graph=graph,
        node=node,
        version=finding.version,
        axes=(finding.axis,),
        magnitude=finding.magnitude,
        groups=finding.groups,
        segment=finding.segment,
        disparity=finding.disparity,
        interval=finding.interval,
    )


def of_circuit(circuit: OpenCircuit, at: float) -> Announcement:
    return Announcement(
        id=_id("circuit", circuit, at),
        type="circuit",
        at=at,
        text=f"The circuit of {circuit.graph}/{circuit.node} is open.",
        graph=circuit.graph,
        node=circuit.node,
        version=circuit.version,
    )


def _id(*parts: object) -> str:
    return sha256(orjson.dumps(parts)).hexdigest()[:32]
