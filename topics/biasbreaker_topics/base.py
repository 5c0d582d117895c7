"""What all messages share."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from biasbreaker_topics import limits

Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_LENGTH)]
Key = Annotated[str, Field(max_length=limits.NAME_LENGTH)]
Note = Annotated[str, Field(max_length=limits.NOTE_LENGTH)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, le=2**53)]


class Part(BaseModel):
    # Errors leave the input out, because it may be a frozen payload.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, hide_input_in_errors=True)


class Message(Part):
    v: Literal[1] = 1


class Action(StrEnum):
    """Only `promote` lets an output through."""

    PROMOTE = "promote"
    FREEZE = "freeze"
    RESAMPLE = "resample"
    REJECT = "reject"


class State(StrEnum):
    """The breaker's states, from best to worst."""

    NORMAL = "normal"
    WARNING = "warning"
    RECOVERY = "recovery"
    INTERVENTION = "intervention"
    ESCALATED = "escalated"


class Next(StrEnum):
    """What a frozen output waits for."""

    REPAIR = "repair"
    MEASURE = "measure"
    REVIEW = "review"


class Coverage(StrEnum):
    """How much of an output was checked. Only `probed` means all of it."""

    PROBED = "probed"
    BLIND = "blind"
    PARTIAL = "partial"
    SKIPPED = "skipped"
    NOT_APPLICABLE = "not_applicable"
    FAILED = "failed"


class Verdict(StrEnum):
    APPROVE = "approve"
    REPLACE = "replace"
    REJECT = "reject"


class CircuitState(StrEnum):
    """How far a node is trusted, from its latest probes."""

    CLOSED = "closed"
    OPEN = "open"
    """Most probes breached, or a finding stands, so one twin can freeze an answer with no confirmation."""
    HALF_OPEN = "half_open"
    """Probes have begun to pass again, so every difference is confirmed."""
    FORCED_OPEN = "forced_open"
    """An operator opened it, so every output is held until one resets it."""
