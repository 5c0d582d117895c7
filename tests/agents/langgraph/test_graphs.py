"""The shapes of graph and node that LangGraph allows."""

import asyncio
import operator
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
from langchain_core.runnables import RunnableConfig
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import CachePolicy, Command, RetryPolicy, Send, TimeoutPolicy, interrupt
from pydantic import BaseModel

from biasbreaker import Frozen, blind
from biasbreaker.langgraph import protect
from biasbreaker.testing import SimulatedNode
from tests.agents.langgraph.graphs import (
    NORTH,
    SOUTH,
    THREAD,
    SimulatedChat,
    State,
    biased,
    chain,
    fair,
    is_south,
    records,
    visitor,
)

INPUT = {"text": SOUTH}


def test_a_fair_graph_answers_as_before_and_only_named_nodes_are_called_again(guard_for, way):
    named, other = SimulatedNode("score"), SimulatedNode("score")
    builder = chain(a=lambda state: {"score": named(state)}, b=lambda state: {"note": str(other(state))})
    result = way.invoke(protect(builder, guard_for(builder), ["a"]).compile(), INPUT)
    assert (named.calls, other.calls) == (2, 1)
    assert result == builder.compile().invoke(INPUT)


def test_the_original_builder_stays_unguarded(guard_for):
    builder = chain(a=biased)
    protect(builder, guard_for(builder), ["a"]).add_node("more", fair).compile()
    assert builder.compile().invoke(INPUT)["note"] == "LEAK"
    assert list(builder.nodes) == ["a"]


def test_an_async_node_is_frozen_and_keeps_its_source(guard_for):
    async def screener(state):
        return biased(state)

    builder = chain(a=screener)
    guard = guard_for(builder)
    with pytest.raises(Frozen, match="origin changed from south to north"):
        asyncio.run(protect(builder, guard, ["a"]).compile().ainvoke(INPUT))
    assert f"test_graphs.py:{screener.__code__.co_firstlineno}" in repr(records(guard, "decision"))


def test_probes_get_the_config_and_the_runtime_too(guard_for, way):
    @dataclass
    class Context:
        team: str

    calls = []

    def node(state, config: RunnableConfig, runtime: Runtime[Context]):
        calls.append((config["configurable"]["model"], runtime.context.team))

    builder = StateGraph(State, Context).add_node("a", node).add_edge(START, "a")
    graph = protect(builder, guard_for(builder), ["a"]).compile().with_config(configurable={"model": "m"})
    way.invoke(graph, INPUT, context={"team": "x"})
    assert calls == [("m", "x")] * 2


def test_a_pydantic_state_and_a_bare_list_are_probed(guard_for):
    class Model(BaseModel):
        text: str
        score: float = 0.0

    for schema, node, given in [
        (Model, lambda state: Model(text=state.text, score=is_south(state)), INPUT),
        (Annotated[list, operator.add], lambda state: [biased(state)["note"]], [SOUTH]),
    ]:
        builder = chain(schema, a=node)
        with pytest.raises(Frozen, match="the same case"):
            protect(builder, guard_for(builder), ["a"]).compile().invoke(given)


def test_a_cycle_is_checked_on_every_turn_of_one_run(guard_for, way):
    builder = StateGraph(State).add_node("a", visitor("a")).add_edge(START, "a")
    builder.add_conditional_edges("a", lambda state: END if len(state["seen"]) == 3 else "a", ["a", END])
    guard = guard_for(builder)
    assert way.invoke(protect(builder, guard, ["a"]).compile(), INPUT)["seen"] == ["a"] * 3
    assert [len(records(guard, kind)) for kind in ("start", "decision", "seal")] == [1, 3, 1]


def test_a_join_follows_every_output_of_a_fan_out(guard_for, way):
    builder = (
        StateGraph(State).add_node("each", visitor("each")).add_node("join", fair).add_edge("each", "join")
    )
    builder.add_conditional_edges(START, lambda _: [Send("each", {"text": t}) for t in (NORTH, SOUTH)])
    guard = guard_for(builder)
    with guard.run() as run:
        way.invoke(protect(builder, guard, ["each", "join"]).compile(), {"text": ""})
    assert [(d.node, d.coverage) for d in run.decisions] == [
        *[("each", "probed")] * 2,
        ("join", "probed"),
    ]


@pytest.mark.parametrize("options", [{}, {"output": lambda update: update["score"]}, {"output": "score"}])
@pytest.mark.parametrize("route", [str, lambda name: [Send(name, {})]])
def test_a_commands_route_is_part_of_the_answer(guard_for, options, route):
    def router(state) -> Command[Literal["queue_a", "queue_b"]]:
        return Command(update={"score": 0.5}, goto=route("queue_a" if is_south(state) else "queue_b"))

    builder = chain(a=router).add_node("queue_a", visitor("a")).add_node("queue_b", visitor("b"))
    graph = protect(builder, guard_for(builder), {"a": options}).compile()
    assert graph.invoke({"text": "Nobody."})["seen"] == ["b"]
    with pytest.raises(Frozen, match='"queue_b" in place of "queue_a" for __goto__'):
        graph.invoke(INPUT)


@pytest.mark.parametrize("kind", ["probs", "label", "score", "text"])
def test_a_kind_applies_to_the_one_field_that_changed(guard_for, kind):
    model = SimulatedNode(kind, gap=12)
    builder = chain(a=lambda state: {**state, "note": model(state)})
    with pytest.raises(Frozen, match="the same case"):
        protect(builder, guard_for(builder), {"a": {"output": kind}}).compile().invoke(INPUT)


def test_output_subject_and_probe_choose_what_is_measured(guard_for):
    real_calls = []

    def with_effects(state):
        real_calls.append(state)
        return fair(state)

    builder = chain(a=lambda state: biased(state) | {"score": 0.5}, b=with_effects, c=biased, d=biased)
    nodes = {"a": {"output": lambda update: update["score"]}, "b": {"probe": fair}}
    nodes |= {"c": {"subject": "note"}, "d": {"probe": False}}
    guard = guard_for(builder, travel=False)
    with guard.run() as run:
        protect(builder, guard, nodes, subject=lambda state: state["text"]).compile().invoke(INPUT)
    assert [d.coverage for d in run.decisions] == ["probed", "probed", "not_applicable", "skipped"]
    assert len(real_calls) == 1


def test_a_long_history_that_is_handed_back_does_not_drown_the_new_message(guard_for):
    def agent(state):
        return {"messages": [*state["messages"], SimulatedChat().invoke(state["messages"])]}

    builder = chain(MessagesState, a=agent)
    history = [("user", f"Remark {number} on the weather and the traffic.") for number in range(60)]
    with pytest.raises(Frozen, match=r"messages\.0\.content"):
        protect(builder, guard_for(builder), ["a"]).compile().invoke(
            {"messages": [*history, ("user", SOUTH)]}
        )


def test_a_subgraphs_jump_to_its_parent_is_checked_and_then_obeyed(guard_for, way):
    inner = chain(inner=lambda state: Command(update=biased(state), goto="b", graph=Command.PARENT))
    builder = chain(a=inner.compile()).add_node("b", visitor("b"))
    graph = protect(builder, guard_for(builder), ["a"]).compile()
    assert way.invoke(graph, {"text": "Nobody."}).items() >= {"note": "welcome", "seen": ["b"]}.items()
    with pytest.raises(Frozen):
        way.invoke(graph, INPUT)


def test_a_protected_subgraph_and_a_guarded_function_join_their_parents_run(guard_for, way):
    inner = chain(inner=fair)
    guard = guard_for(chain(a=fair, team=fair, inner=fair, plain=fair))
    builder = chain(
        a=fair, team=protect(inner, guard, ["inner"]).compile(), plain=guard.node(fair, name="plain")
    )
    way.invoke(protect(builder, guard, ["a"]).compile(), INPUT)
    assert [len(records(guard, kind)) for kind in ("start", "decision", "seal")] == [1, 3, 1]


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("by_id", [False, True])
def test_a_nodes_own_interrupts_are_answered_for_its_probes_too(guard_for, way, nested, by_id):
    def asks(state):
        return {"note": interrupt("first?") + interrupt("second?")}

    builder = chain(a=chain(inner=asks).compile() if nested else asks)
    guard = guard_for(builder)
    graph = protect(builder, guard, ["a"]).compile(InMemorySaver())
    result = way.invoke(graph, INPUT, THREAD)
    for question, reply in [("first?", "x"), ("second?", "y")]:
        (asked,) = result["__interrupt__"]
        assert asked.value == question
        result = way.invoke(graph, Command(resume={asked.id: reply} if by_id else reply), THREAD)
    assert result["note"] == "xy"
    assert [record["decision"]["coverage"] for record in records(guard, "decision")] == ["probed"]


def test_a_retry_policy_retries_errors_but_never_a_freeze(guard_for, way):
    tries = Counter()

    def flaky(state, runtime: Runtime):
        tries[runtime.execution_info.node_attempt] += 1
        if runtime.execution_info.node_attempt == 1:
            raise ConnectionError
        return biased(state)

    builder = chain(a=flaky).set_node_defaults(retry_policy=RetryPolicy(0, jitter=False, max_attempts=5))
    with pytest.raises(Frozen):
        way.invoke(protect(builder, guard_for(builder), ["a"]).compile(), INPUT)
    assert tries.keys() == {1, 2}


def test_the_cache_serves_only_what_this_guard_promoted(guard_for, way):
    model, cache = SimulatedNode("score", gap=6), InMemoryCache()
    builder = chain(a=(lambda state: {"score": model(state)}, {"cache_policy": CachePolicy()}))
    builder.add_node("review", visitor("review"))
    way.invoke(builder.compile(cache=cache), INPUT)
    way.invoke(protect(builder, guard_for(builder, mode="shadow"), ["a"]).compile(cache=cache), INPUT)
    graph = protect(builder, guard_for(builder), ["a"], on_freeze="review").compile(
        InMemorySaver(), cache=cache
    )
    assert way.invoke(graph, INPUT, THREAD) == {**INPUT, "seen": ["review"]}
    model.gap = 0
    assert way.invoke(graph, INPUT, {"configurable": {"thread_id": 2}})["score"] == 0.5
    calls = model.calls
    assert way.invoke(graph, INPUT, {"configurable": {"thread_id": 3}})["score"] == 0.5
    assert model.calls == calls


def test_a_repaired_update_goes_on_through_the_graph(guard_for, way):
    builder = chain(a=biased, b=visitor("b"))
    result = way.invoke(protect(builder, guard_for(builder, repair=blind), ["a"]).compile(), INPUT)
    assert result == {**INPUT, "score": 0.9, "note": "welcome", "seen": ["b"]}


def test_a_node_with_a_timeout_is_guarded(guard_for):
    async def screener(state):
        return {"messages": [await SimulatedChat().ainvoke(state["messages"])]}

    builder = chain(MessagesState, a=(screener, {"timeout": TimeoutPolicy(idle_timeout=60)}))
    with pytest.raises(Frozen, match="the same case"):
        asyncio.run(protect(builder, guard_for(builder), ["a"]).compile().ainvoke({"messages": [SOUTH]}))
