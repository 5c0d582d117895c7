from typing import Literal

import pytest
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command

from biasbreaker import Guard
from biasbreaker.langgraph import edges, protect
from biasbreaker.testing import ORIGIN
from tests.agents.langgraph.graphs import SOUTH, State, chain, fair, records


def test_every_kind_of_edge_is_read_and_the_ends_are_left_out():
    def jumper(state) -> Command[Literal["f", "__end__"]]: ...

    builder = StateGraph(State).add_node("e", jumper).add_node("f", fair, destinations={"a": "again"})
    for name in "abcd":
        builder.add_node(name, fair, error_handler=fair)
    builder.add_edge(START, "a").add_edge("a", "b").add_edge(["b", "c"], "d")
    builder.add_conditional_edges("a", fair, {1: "c", 2: END}).add_conditional_edges("d", fair, ["e"])
    assert edges(builder) == [tuple(pair) for pair in ("ab", "ac", "bd", "cd", "de", "ef", "fa")]


def test_a_branch_without_targets_leads_to_what_nothing_else_reaches_or_else_anywhere():
    builder = chain(a=fair, b=fair).add_conditional_edges("b", fair)
    assert edges(builder) == [("a", "b"), ("b", "a")]
    assert edges(builder.add_node("c", fair)) == [("a", "b"), ("b", "c")]


def test_a_guard_without_edges_takes_the_graphs(tmp_path):
    with Guard("hiring", axes=[ORIGIN], store=tmp_path, seed=0) as guard:
        protect(chain(a=fair, b=fair), guard, ["a"]).compile().invoke({"text": SOUTH})
        assert records(guard, "start")[0]["event"]["edges"] == [["a", "b"]]


def test_a_node_on_no_edge_can_be_guarded(guard_for):
    builder = chain(a=fair, b=fair).add_node("alone", lambda state: {"note": "ok"}).add_edge(START, "alone")
    assert protect(builder, guard_for(builder), "alone").compile().invoke({"text": SOUTH})["note"] == "ok"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"nodes": ["z"]}, "nodes: the graph has no node 'z'; it has a, b"),
        ({"nodes": []}, "nodes is empty"),
        ({"nodes": {"a": {"outputs": "text"}}}, "no option 'outputs'"),
        ({"nodes": {"a": "text"}}, "must be a dict"),
        ({"nodes": {"a": {"output": "json"}}}, "output must be"),
        ({"nodes": {"a": {"probe": "no"}}}, "probe must be"),
        ({"nodes": ["a"], "on_freeze": "z"}, "on_freeze: the graph has no node"),
        ({"nodes": ["a"], "on_freeze": "a"}, "is guarded"),
        ({"nodes": ["a"], "harmless": ["z"]}, "harmless: the graph has no node"),
        ({"nodes": ["a"], "twin_rate": 20}, "twin_rate must be"),
    ],
)
def test_a_bad_argument_is_named(guard_for, arguments, message):
    builder = chain(a=fair, b=fair)
    with pytest.raises((ValueError, TypeError), match=message):
        protect(builder, guard_for(builder), **arguments)


def test_a_builder_that_cannot_be_protected_is_refused(guard_for):
    builder = chain(a=fair, b=chain(inner=fair).compile(checkpointer=True))
    guard = guard_for(builder)
    for given, nodes, message in [
        (builder.compile(), ["a"], "pass its `.builder`"),
        (protect(builder, guard, ["a"]), ["a"], "protected already"),
        (builder, ["b"], "needs checkpoints of its own"),
        (chain(x=fair, y=fair), ["x"], "has no node 'x'"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            protect(given, guard, nodes)
