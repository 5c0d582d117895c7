"""The thresholds and budgets that a run is judged by."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from biasbreaker_topics import limits
from biasbreaker_topics.base import Part

Level = Annotated[float, Field(gt=0, le=1)]
Look = Annotated[int, Field(ge=2, le=limits.SAMPLES_PER_ARM)]


class Policy(Part):
    """Fixed for a run by its `start`. Thresholds are on the magnitude's scale, 0 to 1."""

    tau_enter: Level = Field(0.12, description="Freeze when the fast average reaches this.")
    tau_exit: Level = Field(0.08, description="Release a repair only when it is shown to be under this.")
    tau_warn: Level = Field(0.05, description="Warn when the slow average reaches this.")
    ceiling: Level = Field(0.3, description="A confirmed magnitude above this freezes at any weight.")
    fast_alpha: Level = Field(0.7, description="The newest step's share in the fast average.")
    slow_alpha: Level = Field(0.2, description="The newest step's share in the slow average.")
    attenuation: Level = Field(0.5, description="How much each further hop counts in a node's Katz reach.")
    alpha: Level = Field(0.01, description="The error budget of one output, over all looks and axes.")
    looks: tuple[Look, ...] = Field(
        (4, 6, 10), min_length=1, max_length=8, description="Draws per arm at which a confirmation is read."
    )
    max_calls: int = Field(400, ge=1, le=10**6, description="The cap on probe draws per node and run.")
    max_retries: int = Field(3, ge=0, le=100, description="Repair attempts before a person is asked.")
    cooldown: int = Field(1, ge=1, le=100, description="Fresh measurements that a repair must pass.")
    on_error: Literal["freeze", "promote"] = Field(
        "freeze", description="What becomes of an unchecked output."
    )
    hold: Literal["all", "harmed"] = Field(
        "all", description="Whose biased outputs are held. `harmed` needs the node's `favourable`."
    )

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.tau_exit >= self.tau_enter:
            raise ValueError(f"tau_exit ({self.tau_exit}) must be below tau_enter ({self.tau_enter})")
        if any(later <= earlier for earlier, later in pairwise(self.looks)):
            raise ValueError("looks must increase")
        return self
