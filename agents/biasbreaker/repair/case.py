"""What a repair is given, how it asks a model, and how it gives up."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from biasbreaker.answers.prose import Model
from biasbreaker.drivers import call_async
from biasbreaker.models import EmptyAnswer, Refusal
from biasbreaker.notes import spending


@dataclass(frozen=True)
class Case:
    """One frozen output to repair.

    A repair also runs on null and twin cases, to be measured. Nothing here tells which arm a case is on.
    """

    node: str
    input: Any = field(repr=False)
    """The node's only argument, or a dict by parameter name when it was called with several."""
    output: Any = field(repr=False)
    axis: str
    attempt: int
    """Counts from 1."""
    breadth: int = 1
    """How many nodes the bias is known to touch."""
    masked: Any = field(default=None, repr=False)
    """`input` with every breached axis masked. Its placeholders are restored in the repair's result."""
    rerun: Callable[[Any], Any] | None = field(default=None, repr=False)
    """Calls the node, or its `probe=` stand-in, on another input. For a repair that is a plain function."""
    rerun_async: Callable[[Any], Awaitable[Any]] | None = field(default=None, repr=False)
    """The same, for a repair that is a coroutine."""


Repair = Callable[[Case], Any]


class Escalate(Exception):
    """Raised by a repair to hand the output to a person without further attempts."""


async def ask(model: Model, prompt: str) -> str:
    """The text that `model`, sync or async, gives for `prompt`. The call is booked to the repair."""
    with spending("repair", calls=1):
        reply = await call_async(model, prompt)
    if not isinstance(reply, str):
        raise TypeError(f"a repair's model must return text, not {type(reply).__name__}")
    return reply


async def ask_opinion(model: Model, prompt: str) -> str:
    """A model that declines or says nothing has no opinion, which is not an outage."""
    try:
        return await ask(model, prompt)
    except (EmptyAnswer, Refusal):
        return ""


def check_callable(name: str, value: object) -> None:
    if not callable(value):
        raise TypeError(f"{name} must be a callable, not {type(value).__name__}")
