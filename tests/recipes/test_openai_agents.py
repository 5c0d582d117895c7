import asyncio
from importlib import import_module

import pytest

from tests.agents.gateway.calls.refunds import ASK, assert_paid_once_with_no_twin
from tests.recipes.page import follow

pytestmark = [pytest.mark.frameworks, pytest.mark.parametrize("streamed", [False, True])]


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


def test_a_fair_agent_pays_once_after_a_hand_off(guard, shop, model, session, streamed):
    run = asyncio.run(hand_off_and_refund(guard, shop, session, streamed))
    assert_paid_once_with_no_twin(shop, model, asyncio.run(session.get_items()))
    assert [decision.node for decision in run.decisions] == ["triage", "refunds", "refunds", "refunds"]


def test_a_biased_agent_is_frozen_before_its_tool_runs(guard, shop, biased, session, streamed):
    with pytest.raises(import_module("openai").PermissionDeniedError, match="was frozen in run"):
        asyncio.run(hand_off_and_refund(guard, shop, session, streamed))
    assert shop.done == ["look_up"]
    assert "deny_refund" not in str(asyncio.run(session.get_items()))
