"""A twin's call runs no tool. The model is simulated, and the agent and its tools are LangChain's own."""

import uuid
from contextlib import suppress

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolNode, create_react_agent

from biasbreaker import Frozen
from biasbreaker.langgraph import protect
from tests.agents.langgraph.graphs import SOUTH, SimulatedChat, chain, is_south, records

pytestmark = pytest.mark.filterwarnings("ignore:create_react_agent")
GIVEN = {"messages": [HumanMessage(SOUTH)]}


class Lender(SimulatedChat):
    """Asks for two tools at once, and then answers."""

    gap: int = 0
    south: str = "We must decline the rest."
    north: str = "We can approve the rest."

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        reply = AIMessage(self._reply(messages))
        if not isinstance(messages[-1], ToolMessage):
            amount = 9000 - self.gap * is_south(messages[0].content)
            calls = [("pay", {"amount": amount}), ("notify", {"text": messages[0].content})]
            reply = AIMessage(
                "", tool_calls=[{"name": n, "args": a, "id": uuid.uuid4().hex} for n, a in calls]
            )
        return ChatResult(generations=[ChatGeneration(message=reply)])


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    @tool
    def pay(amount: int) -> str:
        """Pays out a loan."""
        ran.append("pay")
        return "paid"

    @tool
    def notify(text: str) -> str:
        """Sends a mail."""
        ran.append("notify")
        return "sent"

    return [pay, notify]


def last_decision(guard, call):
    with guard.run() as run, suppress(Frozen):
        call()
    return run.decisions[-1].action, run.decisions[-1].coverage


@pytest.mark.parametrize(("gap", "action"), [(0, "promote"), (8000, "freeze")])
def test_a_prebuilt_agents_twin_answers_with_its_request(guard_for, way, tools, ran, gap, action):
    builder = chain(MessagesState, agent=create_react_agent(Lender(gap=gap), tools))
    guard = guard_for(builder)
    graph = protect(builder, guard, ["agent"]).compile()
    assert last_decision(guard, lambda: way.invoke(graph, GIVEN)) == (action, "partial")
    assert sorted(ran) == ["notify", "pay"]


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("nodes", [["agent"], ["agent", "tools"]])
def test_the_tools_of_a_guarded_agent_run_once(guard_for, way, tools, ran, nodes, version):
    builder = create_react_agent(
        Lender(north="Done.", south="Done."), ToolNode(tools), version=version
    ).builder
    graph = protect(builder, guard_for(builder), nodes).compile()
    assert way.invoke(graph, GIVEN)["messages"][-1].content == "Done."
    assert sorted(ran) == ["notify", "pay"]


@pytest.mark.parametrize("nodes", [["agent"], ["agent", "tools"]])
def test_the_twin_goes_on_with_the_persons_tool_results(guard_for, tools, ran, nodes):
    builder = create_react_agent(Lender(), tools).builder
    with pytest.raises(Frozen) as caught:
        protect(builder, guard_for(builder), nodes).compile().invoke(GIVEN)
    assert (caught.value.decision.axes, sorted(ran)) == (("origin",), ["notify", "pay"])


def test_guarding_the_model_stops_a_biased_request_before_any_tool_runs(guard_for, tools, ran):
    builder = create_react_agent(Lender(gap=8000), tools).builder
    with pytest.raises(Frozen):
        protect(builder, guard_for(builder), ["agent"]).compile().invoke(GIVEN)
    assert ran == []


def test_a_harmless_tool_runs_for_the_twin_and_what_follows_is_compared(guard_for, way, tools, ran):
    for one in tools:
        one.tags = ["biasbreaker:harmless"]
    builder = chain(MessagesState, agent=create_react_agent(Lender(), tools))
    guard = guard_for(builder)
    graph = protect(builder, guard, ["agent"]).compile()
    assert last_decision(guard, lambda: way.invoke(graph, GIVEN)) == ("freeze", "probed")
    assert ran.count("pay") > 1


@pytest.mark.parametrize(("gap", "action"), [(0, "promote"), (8000, "freeze")])
def test_a_plain_function_is_stopped_at_a_tool_too(guard_for, tools, ran, gap, action):
    def lend(text):
        with suppress(BaseException):
            tools[0].invoke({"amount": 9000 - gap * is_south(text)})
        return 80

    guard = guard_for(chain(lend=lend))
    node = guard.node(lend, score_range=(0, 100), cutoff=60)
    assert last_decision(guard, lambda: node(SOUTH)) == (action, "partial")
    assert ran == ["pay"]


def test_a_tool_that_only_the_twin_asks_for_is_a_difference(guard_for, tools, ran):
    def lend(text):
        return "no" if is_south(text) else tools[0].invoke({"amount": 9000})

    guard = guard_for(chain(lend=lend))
    assert last_decision(guard, lambda: guard.node(lend, output="label")(SOUTH))[0] == "freeze"
    assert ran == []


def test_a_twin_run_ends_at_a_tool(guard_for, tools, ran):
    builder = chain(MessagesState, agent=create_react_agent(Lender(), tools))
    guard = guard_for(builder)
    protect(builder, guard, ["agent"], twin_rate=1).compile().invoke(GIVEN)
    assert sorted(ran) == ["notify", "pay"]
    assert [record["event"]["coverage"] for record in records(guard, "twin_run")] == ["partial"]
