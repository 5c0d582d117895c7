"""What reviewers read. Incidents hold no one's text, so payloads can be erased apart from them."""

from enum import StrEnum
from typing import Annotated, Any, Literal

import orjson
from pydantic import Field, TypeAdapter

from biasbreaker_topics.base import Message
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.events import Excerpt

OutputKind = Literal["probs", "label", "score", "text", "fields"]


class Outcome(StrEnum):
    OPEN = "open"
    ESCALATED = "escalated"
    REPAIRED = "repaired"
    APPROVED = "approved"
    REPLACED = "replaced"
    REJECTED = "rejected"
    DROPPED = "dropped"
    """The run ended while the output was frozen."""


class Incident(Message):
    """A frozen output and what has become of it."""

    kind: Literal["incident"] = "incident"
    run_id: str
    event_id: str
    graph: str
    node: str
    outcome: Outcome
    decision: Decision = Field(description="The latest decision on the output.")
    by: str | None = None
    why: str | None = None
    at: float = Field(0.0, description="When it last changed, in seconds since the epoch.")
    partition: int = Field(0, description="Where the run's events go.")
    version: str = Field("", description="The node's version.")
    segment: str = Field("", description="The run's segment, such as a job.")
    groups: dict[str, tuple[str, str]] = Field(
        default_factory=dict, description="By axis: the person's own group, and the twin's."
    )
    opened: float = Field(0.0, description="When it was first frozen; 0 where that is unknown.")
    released: bool = Field(
        False, description="The output went out before it was checked: a reviewer acknowledges or rejects it."
    )


class Held(Message):
    """A frozen payload, a reviewer's replacement for it, or the start of a rejected message."""

    kind: Literal["frozen", "replacement", "rejected"]
    run_id: str
    event_id: str
    payload: Any = None
    swaps: dict[str, tuple[tuple[str, str], ...]] | None = Field(
        None, description="The edited terms by axis."
    )
    reason: str | None = None
    at: float = 0.0
    partition: int = 0
    twin_payload: Any = Field(None, description="The node's answer for the twin.")
    input: Any = Field(None, description="What the node was given, if the producer chose to keep it.")
    twin_input: Any = Field(None, description="What it was given for the twin, likewise.")
    output: OutputKind | None = Field(None, description="How the node's answers are compared.")
    score_range: tuple[float, float] | None = None
    salt: str | None = Field(None, description="Keys the payload's digest in the audit trail.")
    update: bool = Field(
        False, description="The payload updates a state, so a replacement may set other fields."
    )
    excerpts: tuple[Excerpt, ...] = Field((), description="The passages of the input that the twin changed.")
    labels: tuple[str, ...] = Field((), description="The labels that the node is declared to give.")
    removed: dict[str, int] | None = Field(None, description="In a blind run: the cues masked, by axis.")


class CaseLink(Message):
    """Links a run to the user's own id for the person. It is kept here so that it can be erased."""

    kind: Literal["case"] = "case"
    run_id: str
    event_id: str = ""
    case: str
    graph: str = ""
    at: float = 0.0
    partition: int = 0


QUARANTINED: TypeAdapter[Incident | Held | CaseLink] = TypeAdapter(
    Annotated[Incident | Held | CaseLink, Field(discriminator="kind")]
)


def quarantine_key(run_id: str, event_id: str, kind: str) -> bytes:
    """A JSON list, so that no run id can be mistaken for another's prefix."""
    return orjson.dumps([run_id, event_id, kind])
