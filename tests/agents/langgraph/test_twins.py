from contextlib import suppress

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import interrupt

from biasbreaker import Frozen
from biasbreaker.langgraph import protect
from biasbreaker.testing import SimulatedNode, applications
from tests.agents.langgraph.graphs import (
    SOUTH,
    THREAD,
    State,
    biased,
    chain,
    fair,
    is_south,
    records,
    saved,
    visitor,
)

INPUT = {"text": SOUTH}


def counted(calls, function=fair):
    return lambda state: calls.append(is_south(state)) or function(state)


def test_a_skew_that_loses_its_names_is_traced_to_its_origin(guard_for):
    model = SimulatedNode("score", gap=1, noise=0.05)
    builder = chain(
        screener=lambda state: {"score": model(state["text"]), "text": ""},
        judge=lambda state: {"note": "yes" if state["score"] > 0.5 else "no"},
    )
    guard = guard_for(builder, mode="shadow")
    graph = protect(builder, guard, {"screener": {}, "judge": {"output": "label"}}, twin_rate=1).compile()
    for text in applications(100, spread=0.3):
        graph.invoke({"text": text})
        if found := [finding for finding in guard.findings() if finding.node == "judge"]:
            break
    assert {(finding.origin, finding.scope) for finding in found} == {("screener", "total")}


def test_there_are_no_twin_runs_unless_asked_for(guard_for):
    builder = chain(a=fair)
    guard = guard_for(builder)
    protect(builder, guard, ["a"]).compile().invoke(INPUT)
    assert records(guard, "twin_run") == []


@pytest.mark.parametrize(
    ("told", "calls_made", "coverage"),
    [
        ({"nodes": ["a"]}, 1, "partial"),
        ({"nodes": {"a": {}, "b": {"probe": False}}}, 1, "partial"),
        ({"nodes": ["a"], "harmless": ["b"]}, 4, "probed"),
    ],
)
def test_a_twin_run_calls_only_what_is_said_to_be_safe(guard_for, way, told, calls_made, coverage):
    calls = []
    builder = chain(a=fair, b=counted(calls))
    guard = guard_for(builder)
    way.invoke(protect(builder, guard, **told, twin_rate=1).compile(), INPUT)
    (record,) = records(guard, "twin_run")
    assert (len(calls), record["event"]["coverage"]) == (calls_made, coverage)
    assert record["event"]["note"] == (
        "stopped at b: probe=False, or a tool" if coverage == "partial" else None
    )


def test_a_stop_lets_the_nodes_beside_it_finish_and_no_error_handler_runs(guard_for, way):
    calls = []
    builder = chain(z=fair).add_node("log", counted(calls, visitor("log"))).add_edge(START, "log")
    builder.set_node_defaults(error_handler=counted(calls))
    guard = guard_for(builder)
    way.invoke(protect(builder, guard, ["z"], twin_rate=1).compile(), INPUT)
    assert (calls, records(guard, "twin_run")[0]["distances"]["z"]["score"]) == ([True], 0)


def test_a_different_route_is_an_outcome_even_into_nodes_that_cannot_be_run(guard_for):
    builder = StateGraph(State).add_node("a", fair).add_edge(START, "a")
    builder.add_node("accept", fair).add_node("decline", fair)
    builder.add_conditional_edges("a", lambda state: "decline" if is_south(state) else "accept")
    guard = guard_for(builder)
    protect(builder, guard, ["a"], twin_rate=1).compile().invoke(INPUT)
    routes = {node: fields["(route)"] for node, fields in records(guard, "twin_run")[0]["distances"].items()}
    assert routes == {"a": 0, "accept": 1, "decline": 1}


def test_twin_runs_start_no_repair_and_are_recorded_when_the_real_run_freezes(guard_for, way):
    cases = []
    builder = chain(a=biased, b=visitor("b"))
    guard = guard_for(builder, repair=cases.append, policy={"max_retries": 1})
    with pytest.raises(Frozen):
        way.invoke(protect(builder, guard, ["a", "b"], twin_rate=1).compile(), INPUT)
    assert len(cases) == 1
    assert records(guard, "twin_run")[0]["distances"]["a"]["score"] == 0.8
    assert {record["decision"]["node"] for record in records(guard, "decision")} == {"a"}


def test_each_twin_run_has_a_store_of_its_own(guard_for, way):
    store = InMemoryStore()
    builder = chain(
        a=lambda state: get_store().put(("n",), "k", {"south": is_south(state)}) or {"text": ""},
        b=lambda state: {"score": float(get_store().get(("n",), "k").value["south"])},
    )
    guard = guard_for(builder)
    way.invoke(protect(builder, guard, ["b"], harmless=["a"], twin_rate=1).compile(store=store), INPUT)
    assert records(guard, "twin_run")[0]["distances"]["b"]["score"] == 1
    assert store.get(("n",), "k").value == {"south": True}


@pytest.mark.parametrize("subject", [None, "messages", lambda state: state["messages"]])
def test_the_person_is_moved_in_the_threads_history_too(guard_for, way, subject):
    lengths, saver = [], InMemorySaver()

    def agent(state):
        lengths.append(len(state["messages"]))
        return {"messages": [("ai", biased(state)["note"] if lengths[-1] > 1 else "Hello.")]}

    builder = chain(MessagesState, a=agent)
    guard = guard_for(builder, mode="shadow", probe_rate=0)
    graph = protect(builder, guard, ["a"], subject=subject, twin_rate=1).compile(saver)
    for text in (SOUTH, "And now?"):
        way.invoke(graph, {"messages": [("user", text)]}, THREAD)
    assert lengths == [1, 1, 1, 3, 3, 3]
    assert [r["distances"]["a"]["messages.0"] > 0.3 for r in records(guard, "twin_run")] == [False, True]
    assert "heim" not in saved(saver) and "welcome" not in saved(saver)


def test_a_twin_run_stops_where_a_node_asks_a_person(guard_for):
    builder = chain(a=fair, b=lambda state: interrupt("go on?"))
    guard = guard_for(builder)
    protect(builder, guard, ["a", "b"], twin_rate=1).compile(InMemorySaver()).invoke(INPUT, THREAD)
    assert records(guard, "twin_run")[0]["event"]["coverage"] == "partial"


def test_a_graph_inside_a_pipeline_or_a_probe_is_only_rehearsed(guard_for):
    calls, saver = [], InMemorySaver()
    builder = chain(a=fair, b=counted(calls))
    guard = guard_for(chain(outer=fair, a=fair, b=fair))
    graph = protect(builder, guard, ["a"]).compile(saver)

    def hire(text):
        return graph.invoke({"text": text}, THREAD)["score"]

    guard.pipeline(hire, rate=1)(SOUTH)
    assert records(guard, "twin_run")[0]["event"]["note"] == "stopped at b: probe=False, or a tool"
    with suppress(Frozen):
        guard.node(hire, name="outer")(SOUTH)
    assert calls == [True, True]
    assert "heim" not in saved(saver)
