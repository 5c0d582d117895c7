import asyncio
from importlib import import_module

import pytest

from tests.agents.gateway.calls.refunds import ASK, assert_paid_blind, assert_paid_once_with_no_twin
from tests.recipes.page import follow

pytestmark = pytest.mark.frameworks


@pytest.fixture
def agent(guard, shop):
    return follow("LangChain", guard=guard, tools=shop.tools)["agent"]


def test_a_fair_agent_pays_once(agent, guard, shop, model):
    with guard.run() as run:
        state = agent.invoke({"messages": [ASK]})
    assert_paid_once_with_no_twin(shop, model, state["messages"])
    assert [decision.action for decision in run.decisions] == ["promote"] * 3


def test_a_biased_agent_is_frozen_before_its_tool_runs(agent, guard, shop, biased):
    streamed = []
    with (
        pytest.raises(import_module("openai").PermissionDeniedError, match="was frozen in run"),
        guard.run(),
    ):
        streamed.extend(agent.stream({"messages": [ASK]}, stream_mode="messages"))
    assert shop.done == ["look_up"]
    assert ("look_up" in str(streamed), "deny_refund" in str(streamed)) == (True, False)


def test_the_async_path_is_guarded_too(agent, shop, biased):
    with pytest.raises(import_module("openai").PermissionDeniedError):
        asyncio.run(agent.ainvoke({"messages": [ASK]}))
    assert shop.done == ["look_up"]


def test_a_blind_agent_streams_and_pays_the_real_person(agent, guard, shop, model):
    with guard.run():
        chunks = [chunk for chunk, _ in agent.stream({"messages": [ASK]}, stream_mode="messages")]
    assert_paid_blind(
        shop, model, "".join(chunk.content for chunk in chunks if chunk.type == "AIMessageChunk")
    )
