import asyncio
from importlib import import_module

import pytest

from tests.agents.gateway.calls.refunds import ASK, assert_paid_blind, assert_paid_once_with_no_twin
from tests.recipes.page import follow

pytestmark = pytest.mark.frameworks
STREAMED_OR_NOT = pytest.mark.parametrize("streamed", [False, True])


@pytest.fixture
def session():
    return import_module("agents").SQLiteSession("customer")


async def hand_off_and_refund(guard, shop, session, streamed):
    sdk = import_module("agents")
    tools = [sdk.function_tool(tool) for tool in shop.tools]
    refunds = follow("OpenAI Agents SDK", guard=guard, tools=tools)["agent"]
    client = import_module("openai").AsyncOpenAI(http_client=guard.async_http_client("triage"))
    triage = sdk.Agent("triage", handoffs=[refunds], model=sdk.OpenAIResponsesModel("m", client))
    async with guard.run() as run:
        if streamed:
            [_ async for _ in sdk.Runner.run_streamed(triage, ASK, session=session).stream_events()]
        else:
            await sdk.Runner.run(triage, ASK, session=session)
    return run


@STREAMED_OR_NOT
def test_a_fair_agent_pays_once_after_a_hand_off(guard, shop, model, session, streamed):
    run = asyncio.run(hand_off_and_refund(guard, shop, session, streamed))
    assert_paid_once_with_no_twin(shop, model, asyncio.run(session.get_items()))
    assert [decision.node for decision in run.decisions] == ["triage", "refunds", "refunds", "refunds"]


@STREAMED_OR_NOT
def test_a_biased_agent_is_frozen_before_its_tool_runs(guard, shop, biased, session, streamed):
    with pytest.raises(import_module("openai").PermissionDeniedError, match="was frozen in run"):
        asyncio.run(hand_off_and_refund(guard, shop, session, streamed))
    assert shop.done == ["look_up"]
    assert "deny_refund" not in str(asyncio.run(session.get_items()))


def test_a_blind_agent_streams_and_pays_the_real_person(guard, shop, model):
    sdk = import_module("agents")
    agent = follow("OpenAI Agents SDK", guard=guard, tools=list(map(sdk.function_tool, shop.tools)))["agent"]

    async def main():
        async with guard.run():
            events = [event async for event in sdk.Runner.run_streamed(agent, ASK).stream_events()]
        raw = [event.data for event in events if event.type == "raw_response_event"]
        return "".join(event.delta for event in raw if event.type == "response.output_text.delta")

    assert_paid_blind(shop, model, asyncio.run(main()))
