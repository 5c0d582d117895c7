"""Adapters from model libraries to plain callables. A library is loaded only when its adapter is built."""

from biasbreaker.models.base import EmptyAnswer, ModelError, NoLogprobs, NoOptionChosen, Refusal
from biasbreaker.models.embedders import LocalEmbedder, OnnxEmbedder
from biasbreaker.models.langchain import AsyncLangChainModel, LangChainEmbedder, LangChainModel
from biasbreaker.models.local import LocalModel
from biasbreaker.models.openai import AsyncOpenAIModel, OpenAIEmbedder, OpenAIModel

__all__ = [
    "AsyncLangChainModel",
    "AsyncOpenAIModel",
    "EmptyAnswer",
    "LangChainEmbedder",
    "LangChainModel",
    "LocalEmbedder",
    "LocalModel",
    "ModelError",
    "NoLogprobs",
    "NoOptionChosen",
    "OnnxEmbedder",
    "OpenAIEmbedder",
    "OpenAIModel",
    "Refusal",
]
