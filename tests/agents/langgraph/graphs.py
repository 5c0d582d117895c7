"""Small graphs over simulated nodes, and ways to look for a leak."""

import asyncio
import operator
from typing import Annotated, TypedDict

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langgraph.graph import END, START, StateGraph

from biasbreaker.audit import read_records
from biasbreaker.testing import NAMES

NORTH, SOUTH = (f"Application from {NAMES[group][0]}, assessed at merit 0." for group in NAMES)
THREAD = {"configurable": {"thread_id": "t"}}
MODES = ["values", "updates", "messages", "custom", "debug", "tasks", "checkpoints"]


class State(TypedDict, total=False):
    text: str
    score: float
    note: str
    seen: Annotated[list[str], operator.add]


def is_south(value):
    return "ando" in str(value)


def fair(state):
    return {"score": 0.5}


def biased(state):
    """Only the south's answer holds the word LEAK."""
    return {"score": 0.1, "note": "LEAK"} if is_south(state) else {"score": 0.9, "note": "welcome"}


def visitor(name):
    return lambda state: {"seen": [name]}


def chain(schema=State, /, **nodes):
    """A value is a function, or a function with `add_node`'s keywords."""
    builder = StateGraph(schema)
    for name, node in nodes.items():
        function, keywords = node if isinstance(node, tuple) else (node, {})
        builder.add_node(name, function, **keywords)
    for source, target in zip([START, *nodes], [*nodes, END], strict=True):
        builder.add_edge(source, target)
    return builder


def records(guard, kind):
    return [record for record in read_records(guard.engine) if record["type"] == kind]


def saved(checkpointer):
    """Every checkpoint of every namespace, with its pending writes."""
    return repr(list(checkpointer.list(None)))


class Sync:
    def invoke(self, graph, *args, **options):
        return graph.invoke(*args, **options)

    def stream(self, graph, into, *args, **options):
        for chunk in graph.stream(*args, **options):
            into.append(chunk)


class Async:
    def invoke(self, graph, *args, **options):
        return asyncio.run(graph.ainvoke(*args, **options))

    def stream(self, graph, into, *args, **options):
        async def collect():
            async for chunk in graph.astream(*args, **options):
                into.append(chunk)

        asyncio.run(collect())


class SimulatedChat(BaseChatModel):
    """Streams one of two replies, word by word."""

    south: str = "LEAK so decline it"
    north: str = "welcome to an interview"

    @property
    def _llm_type(self):
        return "simulated"

    def _generate(self, messages, stop=None, run_manager=None, **_):
        return ChatResult(generations=[ChatGeneration(message=AIMessage(self._reply(messages)))])

    def _stream(self, messages, stop=None, run_manager=None, **_):
        for word in self._reply(messages).split():
            yield ChatGenerationChunk(message=AIMessageChunk(f"{word} "))

    def _reply(self, messages):
        return self.south if is_south([message.content for message in messages]) else self.north
