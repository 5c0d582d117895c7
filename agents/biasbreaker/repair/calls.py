"""Asks a repair's model, whether it is sync or async."""

from collections.abc import Awaitable, Callable

from biasbreaker.drivers import call_async
from biasbreaker.models.errors import EmptyAnswer, Refusal
from biasbreaker.notes import spending

Model = Callable[[str], str | Awaitable[str]]
"""A prompt in, text out. With a method `probs(prompt, options)`, it is asked for probabilities that way."""


async def ask(model: Model, prompt: str) -> str:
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
