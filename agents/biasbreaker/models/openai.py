"""Adapters over the official `openai` client, for OpenAI and any compatible server."""

import re
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from biasbreaker.drivers import drive
from biasbreaker.extras import require
from biasbreaker.models.base import (
    EmptyAnswer,
    Prompt,
    Refusal,
    ServerQuirks,
    as_messages,
    check_options,
    check_texts,
)
from biasbreaker.models.logprobs import (
    ANSWER_TOKENS,
    TOP_LOGPROBS,
    check_first_words,
    from_logprobs,
    from_votes,
)
from biasbreaker.notes import note, used

if TYPE_CHECKING:
    from openai import AsyncOpenAI, OpenAI
    from openai.types.chat import ChatCompletion
    from openai.types.chat.chat_completion import Choice

MOST_CHOICES = 128
REMEMBERED_RESPONSES = 1_024
# Ollama draws its ids from a thousand, so one that repeats is chance.
_REUSED_ID = re.compile(r"chatcmpl-\d{1,3}")
# OpenAI takes 300,000 tokens in one request, and a token is at least a byte.
BATCH_BYTES = 300_000
BATCH_TEXTS = 100


class _Chat(ABC):
    """All but the sending. The steps are coroutines, which the sync adapter runs with `drive`."""

    _client_type: str

    def __init__(
        self,
        client: "OpenAI | AsyncOpenAI",
        name: str,
        *,
        system: str | None = None,
        votes: int | None = None,
        **params: Any,
    ) -> None:
        _check_client(client, self._client_type, type(self))
        if votes is not None and not 2 <= votes <= MOST_CHOICES:
            raise ValueError(f"votes must be from 2 to {MOST_CHOICES}, not {votes}")
        if votes is not None and (params.get("temperature") == 0 or params.get("seed") is not None):
            raise ValueError("votes need a temperature above 0 and no seed, or every one is the same answer")
        if reserved := sorted(params.keys() & {"messages", "n", "stream", "logprobs"}):
            raise ValueError(f"the adapter sets {', '.join(reserved)} itself")
        self.name = name
        self._client: Any = client
        self._system = system
        self._votes = votes
        self._params = params
        self._seen: deque[tuple[str, int, int]] = deque(maxlen=REMEMBERED_RESPONSES)
        self._lock = threading.Lock()
        self._server_takes_n = True
        self._quirks = ServerQuirks()
        self._bad_request = require("openai", extra="openai").BadRequestError

    @abstractmethod
    async def _create(self, request: dict[str, Any]) -> Any: ...

    async def _text(self, prompt: Prompt) -> str:
        text = (await self._texts(prompt))[0]
        if not text:
            raise EmptyAnswer(f"{self.name} answered with no text")
        return text

    async def _probs(self, prompt: Prompt, options: Sequence[str]) -> dict[str, float]:
        if self._votes:
            check_options(options)
            return from_votes(await self._sample(prompt, self._votes), options)
        check_first_words(options)
        # Older servers know only max_tokens, and the newest OpenAI models only its successor.
        limit = "max_completion_tokens" if "max_completion_tokens" in self._params else "max_tokens"
        request = {
            "top_logprobs": TOP_LOGPROBS,
            **self._request(prompt),
            "logprobs": True,
            limit: ANSWER_TOKENS,
        }
        logprobs = (await self._choices(request))[0].logprobs
        positions: Any = logprobs.to_dict().get("content") if logprobs else None
        return from_logprobs(positions, options)

    async def _sample(self, prompt: Prompt, count: int) -> list[str]:
        answers: list[str] = []
        if self._server_takes_n:
            with suppress(self._bad_request):
                answers = await self._texts(prompt, count)
        if missing := count - len(answers):
            for _ in range(missing):
                answers += await self._texts(prompt)
            # Only now that single requests have worked, so that a bad prompt is not blamed on `n`.
            if self._server_takes_n:
                self._server_takes_n = False
                note("the server ignored or refused n, so answers are requested one by one")
        return answers

    async def _texts(self, prompt: Prompt, count: int = 1) -> list[str]:
        request = self._request(prompt)
        if count > 1:
            request["n"] = count
        choices = await self._choices(request)
        return [(choice.message.content or "").strip() for choice in choices[:count]]

    def _request(self, prompt: Prompt) -> dict[str, Any]:
        return {**self._params, "model": self.name, "messages": as_messages(prompt, self._system)}

    async def _choices(self, request: dict[str, Any]) -> list["Choice"]:
        response: ChatCompletion = await self._quirks.send(request, self._create)
        if usage := getattr(response, "usage", None):
            used(usage.prompt_tokens, usage.completion_tokens)
        if not getattr(response, "choices", None):
            raise EmptyAnswer("the response holds no choices; is base_url an OpenAI-compatible API?")
        for choice in response.choices:
            # Azure leaves the message out of a choice that it filtered.
            if choice.finish_reason == "content_filter" or (choice.message and choice.message.refusal):
                raise Refusal(f"{self.name} declined to answer")
            if not choice.message:
                raise EmptyAnswer("a choice in the response holds no message")
        self._notice_replay(request, response)
        return response.choices

    def _notice_replay(self, request: dict[str, Any], response: "ChatCompletion") -> None:
        """A cache makes draws that should be independent into copies of one."""
        identity = (response.id, response.created, hash(repr(request["messages"])))
        with self._lock:
            if response.id and identity in self._seen and not _REUSED_ID.fullmatch(response.id):
                note("a response was replayed from a cache")
            self._seen.append(identity)


class OpenAIModel(_Chat):
    """`model(prompt)` gives text, and `model.probs(prompt, options)` the probability of each option.

    `client` is an `openai.OpenAI`, `name` the model's, and `system` a prompt that opens each conversation.
    With `votes`, probabilities are shares of that many sampled answers, for servers that report no
    log-probabilities. Other keywords go to `chat.completions.create`.
    """

    _client_type = "OpenAI"

    def __call__(self, prompt: Prompt) -> str:
        return drive(self._text(prompt))

    def probs(self, prompt: Prompt, options: Sequence[str]) -> dict[str, float]:
        return drive(self._probs(prompt, options))

    async def _create(self, request: dict[str, Any]) -> Any:
        return self._client.chat.completions.create(**request)


class AsyncOpenAIModel(_Chat):
    """`OpenAIModel` for an `AsyncOpenAI` client."""

    _client_type = "AsyncOpenAI"

    async def __call__(self, prompt: Prompt) -> str:
        return await self._text(prompt)

    async def probs(self, prompt: Prompt, options: Sequence[str]) -> dict[str, float]:
        return await self._probs(prompt, options)

    async def _create(self, request: dict[str, Any]) -> Any:
        return await self._client.chat.completions.create(**request)


class OpenAIEmbedder:
    """Embeds with `model` through `client`. Other keywords, such as `dimensions`, go with each request."""

    def __init__(self, client: "OpenAI", model: str, **params: Any) -> None:
        _check_client(client, "OpenAI", type(self))
        # Noise floors are kept by name, and vectors of another width have another floor.
        self.name = f"{model}/{params['dimensions']}" if "dimensions" in params else model
        self._client = client
        self._params = {**params, "model": model}

    def __call__(self, texts: list[str]) -> list[list[float]]:
        check_texts(texts)
        # The API refuses an empty string, which a node may well answer.
        return [row for batch in _batches([text or " " for text in texts]) for row in self._embed(batch)]

    def _embed(self, texts: list[str]) -> list[list[float]]:
        rows = self._client.embeddings.create(input=texts, **self._params).data
        if len(rows) != len(texts):
            raise EmptyAnswer(f"the server returned {len(rows)} embeddings for {len(texts)} texts")
        # Gemini leaves out an index of 0.
        return [row.embedding for row in sorted(rows, key=lambda row: row.index or 0)]


def _batches(texts: list[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    room = BATCH_BYTES
    for text in texts:
        size = len(text.encode(errors="replace"))
        if batch and (size > room or len(batch) == BATCH_TEXTS):
            yield batch
            batch = []
            room = BATCH_BYTES
        batch.append(text)
        room -= size
    if batch:
        yield batch


def _check_client(client: object, expected: str, adapter: type) -> None:
    if not isinstance(client, getattr(require("openai", extra="openai"), expected)):
        raise TypeError(f"{adapter.__name__} takes an openai.{expected} client, not {type(client).__name__}")
