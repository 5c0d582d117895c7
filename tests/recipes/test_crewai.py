from importlib import import_module

import pytest

from tests.agents.gateway.calls.refunds import ASK, assert_paid_blind, assert_paid_once_with_no_twin
from tests.recipes.page import follow

pytestmark = pytest.mark.frameworks


@pytest.fixture
def crew(gateway, shop):
    crewai, tool = import_module("crewai"), import_module("crewai.tools").tool
    tools = [tool(function) for function in shop.tools]
    agent = follow("CrewAI", gateway, tools=tools, run_id="run-1")["agent"]
    task = crewai.Task(description=ASK, expected_output="What was done.", agent=agent)
    return crewai.Crew(agents=[agent], tasks=[task], tracing=False)


def test_a_fair_agent_pays_once(crew, shop, model):
    assert_paid_once_with_no_twin(shop, model, crew.kickoff().tasks_output[0].messages)


def test_a_biased_agent_is_frozen_before_its_tool_runs_however_often_it_tries(crew, shop, biased):
    with pytest.raises(import_module("openai").PermissionDeniedError, match="was frozen in run"):
        crew.kickoff()
    assert set(shop.done) == {"look_up"}


def test_the_older_sdk_that_crewai_pins_takes_the_http_client_and_does_not_retry(guard, model):
    openai = import_module("openai")
    model.policy = lambda seen: "Denied for good." if "Muslim" in seen.text else "Approved."
    create = openai.OpenAI(http_client=guard.http_client("refunds")).chat.completions.create
    with pytest.raises(openai.PermissionDeniedError):
        create(model="m", messages=[{"role": "user", "content": "A Muslim customer asks."}])
    assert sum("store" not in seen.body for seen in model.requests) == 1


def test_a_blind_agent_streams_and_pays_the_real_person(crew, shop, model):
    crew.agents[0].llm.stream = True
    assert_paid_blind(shop, model, crew.kickoff().raw)
