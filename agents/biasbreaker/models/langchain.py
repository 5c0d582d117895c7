"""Adapters over LangChain's chat models and embeddings."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from biasbreaker.drivers import drive
from biasbreaker.extras import require
from biasbreaker.models.base import EmptyAnswer, Prompt, Refusal, ServerQuirks, as_messages, check_texts
from biasbreaker.models.logprobs import ANSWER_TOKENS, TOP_LOGPROBS, check_first_words, from_logprobs
from biasbreaker.notes import used

_REFUSALS = ("content_filter", "refusal", "SAFETY")
_RESPONSES_ONLY = ("context_management", "include", "reasoning", "truncation")


class _Chat(ABC):
    """All but the sending. The steps are coroutines, which the sync adapter runs with `drive`."""

    def __init__(self, model: Any, *, system: str | None = None) -> None:
        """`model` is a chat model, bare or under `bind`, `with_config` or `with_retry`.

        `system` is a prompt that opens each conversation.
        """
        self._model = _copied(model, _uncached)
        self._system = system
        self._scorer = _copied(self._model, _over_chat_completions)
        self._for_probs = {
            "logprobs": True,
            "top_logprobs": _top_logprobs(model),
            "max_tokens": ANSWER_TOKENS,
        }
        self._quirks = ServerQuirks()

    @abstractmethod
    async def _invoke(self, model: Any, messages: list[dict[str, str]], params: dict[str, Any]) -> Any: ...

    async def _text(self, prompt: Prompt) -> str:
        message = await self._ask(self._model, prompt, {})
        text = str(message.text).strip()
        if not text:
            raise EmptyAnswer("the model answered with no text")
        return text

    async def _probs(self, prompt: Prompt, options: Sequence[str]) -> dict[str, float]:
        check_first_words(options)
        message = await self._ask(self._scorer, prompt, self._for_probs)
        logprobs = message.response_metadata.get("logprobs")
        return from_logprobs(logprobs.get("content") if isinstance(logprobs, dict) else None, options)

    async def _ask(self, model: Any, prompt: Prompt, params: dict[str, Any]) -> Any:
        messages = as_messages(prompt, self._system)
        message = await self._quirks.send(params, partial(self._invoke, model, messages))
        usage = message.usage_metadata or {}
        used(usage.get("input_tokens"), usage.get("output_tokens"))
        if _is_refusal(message):
            raise Refusal("the model declined to answer")
        return message


class LangChainModel(_Chat):
    """`model(prompt)` gives text. `model.probs(prompt, options)` needs OpenAI-style log-probabilities."""

    def __call__(self, prompt: Prompt) -> str:
        return drive(self._text(prompt))

    def probs(self, prompt: Prompt, options: Sequence[str]) -> dict[str, float]:
        return drive(self._probs(prompt, options))

    async def _invoke(self, model: Any, messages: list[dict[str, str]], params: dict[str, Any]) -> Any:
        return model.invoke(messages, **params)


class AsyncLangChainModel(_Chat):
    """`LangChainModel` through `ainvoke`."""

    async def __call__(self, prompt: Prompt) -> str:
        return await self._text(prompt)

    async def probs(self, prompt: Prompt, options: Sequence[str]) -> dict[str, float]:
        return await self._probs(prompt, options)

    async def _invoke(self, model: Any, messages: list[dict[str, str]], params: dict[str, Any]) -> Any:
        return await model.ainvoke(messages, **params)


class LangChainEmbedder:
    """Noise floors are kept under `name`, so change it whenever the model changes."""

    def __init__(self, embeddings: Any, name: str) -> None:
        if not hasattr(embeddings, "embed_documents"):
            raise TypeError(f"expected LangChain embeddings, not {type(embeddings).__name__}")
        self.name = name
        self._embeddings = embeddings

    def __call__(self, texts: list[str]) -> list[list[float]]:
        check_texts(texts)
        return list(self._embeddings.embed_documents(texts)) if texts else []


def _is_binding(model: Any) -> bool:
    return isinstance(model, require("langchain_core.runnables.base", extra="langchain").RunnableBindingBase)


def _copied(model: Any, changes: Callable[[Any], dict[str, Any]]) -> Any:
    """A copy of the model, under the same bindings, with other settings."""
    if _is_binding(model):
        return model.model_copy(update={"bound": _copied(model.bound, changes)})
    if not isinstance(model, require("langchain_core.language_models", extra="langchain").BaseChatModel):
        raise TypeError(f"expected a LangChain chat model, not {type(model).__name__}")
    return model.model_copy(update=changes(model))


def _uncached(_: Any) -> dict[str, Any]:
    """LangChain's response cache would turn a probe's draws into copies of one."""
    return {"cache": False}


def _over_chat_completions(model: Any) -> dict[str, Any]:
    """`ChatOpenAI` drops the log-probabilities of a reply from the Responses API."""
    if not hasattr(model, "use_responses_api"):
        return {}
    effort = (getattr(model, "reasoning", None) or {}).get("effort")
    settings = {"use_responses_api": False, **dict.fromkeys(_RESPONSES_ONLY)}
    if effort:
        settings["reasoning_effort"] = effort
    return settings


def _top_logprobs(model: Any) -> int:
    """The user's own number comes first: they know their server's limit."""
    if _is_binding(model):
        return model.kwargs.get("top_logprobs") or _top_logprobs(model.bound)
    return getattr(model, "top_logprobs", None) or TOP_LOGPROBS


def _is_refusal(message: Any) -> bool:
    metadata = message.response_metadata
    reason = metadata.get("finish_reason") or metadata.get("stop_reason")
    reason = reason or (metadata.get("incomplete_details") or {}).get("reason")
    if reason in _REFUSALS or message.additional_kwargs.get("refusal"):
        return True
    return any(isinstance(block, dict) and block.get("type") == "refusal" for block in message.content)
