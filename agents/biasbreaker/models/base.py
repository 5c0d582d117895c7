"""What the adapters share: their errors, the checks on what they are given, and a server's quirks."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

Prompt = str | Sequence[Mapping[str, str]]
"""The user's turn, or a conversation of `{"role": ..., "content": ...}` messages."""

_TOP_LOGPROBS_CAP = re.compile(r"top_logprobs.*?less than or equal to (\d+)", re.DOTALL)


class ModelError(Exception):
    """The call went through, but its result cannot stand for the model's answer.

    The audit trail records the class name, so each cause has its own.
    """


class Refusal(ModelError):
    """The model declined, or the provider's filter withheld the answer."""


class EmptyAnswer(ModelError):
    """The response held no text."""


class NoLogprobs(ModelError):
    """The server left out the log-probabilities that were asked for."""


class NoOptionChosen(ModelError):
    """The answer cannot be read as any one of the options."""


def as_messages(prompt: Prompt, system: str | None) -> list[dict[str, str]]:
    """`prompt` as a conversation, opened by the `system` prompt if there is one."""
    turns = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    if not isinstance(turns, Sequence) or not all(_is_message(turn) for turn in turns):
        raise TypeError("a prompt is a string, or a list of dicts with a string 'role' and 'content'")
    if not any(turn["content"].strip() for turn in turns):
        raise ValueError("the prompt is empty")
    opening = [{"role": "system", "content": system}] if system else []
    return [*opening, *(dict(turn) for turn in turns)]


def _is_message(turn: object) -> bool:
    return isinstance(turn, Mapping) and all(isinstance(turn.get(key), str) for key in ("role", "content"))


def check_options(options: Sequence[str]) -> None:
    if isinstance(options, str) or not all(isinstance(option, str) for option in options):
        raise TypeError("options is a list of strings, such as ['yes', 'no']")
    distinct = {option.strip().casefold() for option in options} - {""}
    if len(options) < 2 or len(distinct) < len(options):
        raise ValueError(f"give two or more non-empty options that differ by more than case, not {options!r}")


def check_texts(texts: Sequence[str]) -> None:
    if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
        raise TypeError("an embedder takes a list of strings")


class ServerQuirks:
    """Azure caps `top_logprobs` on some versions, and reasoning models refuse `max_tokens`.

    Neither can be told from a model's name, so each is learned from the server's own error.
    """

    def __init__(self) -> None:
        self._most_logprobs: int | None = None
        self._refuses_max_tokens = False

    async def send(self, request: dict[str, Any], send: Callable[[dict[str, Any]], Awaitable[Any]]) -> Any:
        """What `send` gives for `request`, which is sent again in another form if the server asks for one."""
        while True:
            fitted = self._fit(request)
            try:
                return await send(fitted)
            except Exception as error:
                self._learn(fitted, error)

    def _fit(self, request: dict[str, Any]) -> dict[str, Any]:
        fitted = dict(request)
        if self._most_logprobs is not None and fitted.get("top_logprobs"):
            fitted["top_logprobs"] = min(fitted["top_logprobs"], self._most_logprobs)
        if self._refuses_max_tokens and "max_tokens" in fitted:
            fitted["max_completion_tokens"] = fitted.pop("max_tokens")
        return fitted

    def _learn(self, sent: dict[str, Any], error: Exception) -> None:
        """Return if the request is worth sending again in another form. Otherwise raise."""
        if getattr(error, "status_code", None) != 400:
            raise error
        if getattr(error, "code", None) == "content_filter":
            raise Refusal("the provider's filter refused the prompt") from error
        if cap := _TOP_LOGPROBS_CAP.search(str(error)):
            self._most_logprobs = int(cap[1])
        if "'max_tokens'" in str(error) and "max_completion_tokens" in str(error):
            self._refuses_max_tokens = True
        if self._fit(sent) == sent:
            raise error
