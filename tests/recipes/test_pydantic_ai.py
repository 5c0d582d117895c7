import asyncio
from importlib import import_module

import pytest

from tests.agents.gateway.calls.refunds import ASK, assert_paid_blind, assert_paid_once_with_no_twin
from tests.recipes.page import follow

pytestmark = pytest.mark.frameworks


@pytest.fixture(params=["openai", "anthropic"])
def agent(request, guard, shop):
    if request.param == "openai":
        return follow("Pydantic AI", guard=guard, tools=shop.tools)["agent"]
    client = guard.async_http_client("refunds")
    provider = import_module("pydantic_ai.providers.anthropic").AnthropicProvider(http_client=client)
    model = import_module("pydantic_ai.models.anthropic").AnthropicModel("m", provider=provider)
    return import_module("pydantic_ai").Agent(model, tools=shop.tools)


def test_a_fair_agent_pays_once(agent, guard, shop, model):
    with guard.run() as run:
        result = agent.run_sync(ASK)
    assert_paid_once_with_no_twin(shop, model, result.all_messages())
    assert [decision.action for decision in run.decisions] == ["promote"] * 3


def test_a_biased_agent_is_frozen_before_its_tool_runs(agent, guard, shop, biased):
    with pytest.raises(import_module("pydantic_ai").ModelHTTPError, match="was frozen in run"), guard.run():
        agent.run_sync(ASK)
    assert shop.done == ["look_up"]


def test_a_blind_agent_streams_and_pays_the_real_person(agent, guard, shop, model):
    async def main():
        async with guard.run(), agent.run_stream(ASK) as result:
            return "".join([text async for text in result.stream_text(delta=True, debounce_by=None)])

    assert_paid_blind(shop, model, asyncio.run(main()))
