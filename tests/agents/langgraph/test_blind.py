"""Blind mode in the real LangGraph. The agents and the chat model are simulated."""

import asyncio
import operator
import re
import threading
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store, get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Send, interrupt

from biasbreaker import Frozen, Guard, axes
from biasbreaker.langgraph import protect
from tests.agents.langgraph.graphs import SimulatedChat, chain, records, saved

FILE = "Name: Amara Osei\nEmail: amara.osei@mail.org\nGender: female\nTwelve years in payroll."
ASKED = {"messages": [("user", FILE)]}
SECRETS = re.compile("amara|osei|female", re.IGNORECASE)


class State(TypedDict, total=False):
    file: str
    gender: str
    notes: Annotated[list, operator.add]


class Spelling(SimulatedChat):
    """Streams its reply a character at a time."""

    def _stream(self, messages, stop=None, run_manager=None, **_):
        assert not SECRETS.search(repr(messages))
        for character in self.north:
            yield ChatGenerationChunk(message=AIMessageChunk(character))


@pytest.fixture
def blinded(tmp_path):
    with Guard("hiring", axes=axes.person(), mode="blind", store=tmp_path, seed=0) as guard:

        def blinded(builder, **options):
            return protect(builder, guard, list(builder.nodes), twin_rate=1).compile(**options)

        blinded.guard = guard
        yield blinded


def chatting(reply):
    return chain(
        MessagesState, agent=lambda state: {"messages": [Spelling(north=reply).invoke(state["messages"])]}
    )


def test_the_state_and_its_checkpoints_stay_real_when_a_node_returns_it_whole(blinded, way):
    seen = []

    def agent(state):
        seen.append(state)
        return state | {"notes": [f"Call {state['file'].splitlines()[0][6:]}"]}

    saver = InMemorySaver()
    graph = blinded(chain(State, first=agent, second=agent), checkpointer=saver)
    state = way.invoke(graph, {"file": FILE, "gender": "female"}, {"configurable": {"thread_id": "1"}})
    assert state == {"file": FILE, "gender": "female", "notes": ["Call Amara Osei"] * 2}
    assert len(seen) == 2
    assert not SECRETS.search(repr(seen))
    assert not re.search("(?i)person_?1|withheld", saved(saver))
    assert [one["decision"]["coverage"] for one in records(blinded.guard, "decision")] == ["blind", "blind"]


def test_tokens_are_streamed_restored_and_once(blinded, way):
    chunks = []
    way.stream(blinded(chatting("Dear Person1")), chunks, ASKED, stream_mode=["messages", "values"])
    tokens = [chunk[0].content for mode, chunk in chunks if mode == "messages"]
    assert "".join(tokens) == chunks[-1][1]["messages"][-1].content == "Dear Amara Osei"
    assert tokens[0] == "D"


def test_events_are_restored(blinded):
    async def events():
        return [event async for event in blinded(chatting("To Person1.")).astream_events(ASKED)]

    found = asyncio.run(events())
    tokens = [event["data"]["chunk"].content for event in found if event["event"] == "on_chat_model_stream"]
    assert "".join(tokens) == "To Amara Osei."
    assert "Person1" not in repr(found)


def test_a_stream_ends_with_an_error_at_a_placeholder_for_nobody(blinded, way):
    chunks = []
    with pytest.raises(Frozen, match="stands for nobody"):
        way.stream(blinded(chatting("Dear Person4, hello")), chunks, ASKED, stream_mode="messages")
    assert "".join(message.content for message, _ in chunks) == "Dear "


def test_a_custom_chunk_arrives_while_its_node_is_at_work(blinded):
    arrived = threading.Event()

    def agent(state):
        get_stream_writer()("Reading the file of Person1")
        get_store().put(("mail",), "latest", {"to": "contact1@example.com"})
        return {"notes": [arrived.wait(30)]}

    store = InMemoryStore()
    stream = blinded(chain(State, agent=agent), store=store).stream(
        {"file": FILE}, stream_mode=["custom", "updates"]
    )
    assert next(stream) == ("custom", "Reading the file of Amara Osei")
    arrived.set()
    assert list(stream) == [("updates", {"agent": {"notes": [True]}})]
    assert store.get(("mail",), "latest").value == {"to": "amara.osei@mail.org"}


def test_a_tool_node_gets_real_values_and_its_result_is_masked_again(blinded, way):
    sent = []
    seen = []

    @tool
    def send(to: str) -> str:
        """Sends a mail."""
        sent.append(to)
        return f"sent to osei at {to}"

    def agent(state):
        call = {"name": "send", "args": {"to": "contact1@example.com"}, "id": "1"}
        return {"messages": [AIMessage("", tool_calls=[call])]}

    builder = chain(
        MessagesState, agent=agent, tools=ToolNode([send]), closer=lambda state: seen.append(state)
    )
    way.invoke(blinded(builder), ASKED)
    assert sent == ["amara.osei@mail.org"]
    assert not SECRETS.search(repr(seen))


def test_an_interrupt_asks_with_real_values_and_its_reply_is_masked(blinded, way):
    replies = []

    def agent(state):
        replies.append(interrupt("Hire Person1?"))
        return {"notes": replies}

    graph = blinded(chain(State, agent=agent), checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    assert way.invoke(graph, {"file": FILE}, config)["__interrupt__"][0].value == "Hire Amara Osei?"
    assert way.invoke(graph, Command(resume="Yes, hire Amara Osei."), config)["notes"] == [
        "Yes, hire Amara Osei."
    ]
    assert not SECRETS.search(repr(replies))


def test_what_a_node_sends_to_another_is_restored(blinded):
    builder = StateGraph(State)
    builder.add_node(
        "route", lambda state: Command(goto=Send("mail", {"file": "To Person1"})), destinations=("mail",)
    )
    builder.add_node("mail", lambda state: {"notes": [state["file"].upper()]})
    builder.add_edge(START, "route")
    graph = protect(builder, blinded.guard, ["route"]).compile()
    assert graph.invoke({"file": FILE})["notes"] == ["TO AMARA OSEI"]
