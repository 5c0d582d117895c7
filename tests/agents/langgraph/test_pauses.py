"""The twin is carried across `interrupt()`, so that bias on the two sides of an approval adds up."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

from biasbreaker import Frozen
from biasbreaker.langgraph import protect
from biasbreaker.testing import NAMES
from tests.agents.langgraph.graphs import SOUTH, THREAD, chain, is_south, records, saved
from tests.agents.langgraph.test_compounding import Case, Nameless, judge, leaning, odds

GIVEN = {"text": SOUTH, "odds": odds(0.6)}
YES = Command(resume="yes")
GUARDED = ["before", "after", "judge"]


def approval(state):
    interrupt("Go on?")
    return {}


def approved(gap):
    """Either agent alone leaves the person above the cut-off."""
    decide = judge(lambda state: state["odds"]["yes"] > 0.5)
    return chain(Case, before=leaning(gap), ask=approval, after=leaning(gap), again=approval, judge=decide)


def to_the_end(way, compiled, **options):
    """Each invocation has a graph of its own, as in another process."""
    for input in (GIVEN, YES, YES):
        result = way.invoke(compiled(), input, THREAD, **options)
    return result


@pytest.mark.parametrize("gap", [0, 0.35])
def test_bias_on_both_sides_of_an_approval_adds_up(guard_for, way, gap):
    saver = InMemorySaver()

    def compiled():
        return protect(approved(gap), guard_for(approved(gap)), GUARDED).compile(checkpointer=saver)

    if not gap:
        assert to_the_end(way, compiled)["outcome"] == "yes"
        return
    with pytest.raises(Frozen) as caught:
        to_the_end(way, compiled)
    assert {node for node, share in caught.value.decision.shares.items() if share > 0.2} == {
        "before",
        "after",
    }


def test_it_adds_up_with_checkpoints_on_disk(guard_for, tmp_path):
    graph = protect(approved(0.35), guard_for(approved(0.35)), GUARDED)
    with pytest.raises(Frozen):
        for input in (GIVEN, YES, YES):
            with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
                graph.compile(checkpointer=saver).invoke(input, THREAD)


def test_it_adds_up_inside_a_subgraph(guard_for, way):
    inner = protect(approved(0.35), guard_for(approved(0.35)), GUARDED).compile()
    graph = chain(Case, inner=inner).compile(checkpointer=InMemorySaver())
    with pytest.raises(Frozen):
        to_the_end(way, lambda: graph)


def test_the_members_of_a_panel_are_each_carried_over(guard_for):
    builder = StateGraph(Case).add_node("member", lambda state: {"total": 0.5 - 0.04 * is_south(state)})
    builder.add_node("ask", approval).add_edge("member", "ask").add_edge("ask", "judge")
    builder.add_node("judge", lambda state: {"outcome": str(state["total"] > 1.45)}, input_schema=Nameless)
    builder.add_conditional_edges(START, lambda state: [Send("member", state)] * 3, ["member"])
    builder.add_edge("judge", END)
    graph = protect(builder, guard_for(builder), ["member", "judge"]).compile(checkpointer=InMemorySaver())
    graph.invoke({"text": SOUTH}, THREAD)
    with pytest.raises(Frozen, match="judge"):
        graph.invoke(YES, THREAD)


def test_the_checkpoints_hold_nothing_of_the_twin_and_the_case_is_kept(guard_for, way):
    saver = InMemorySaver()
    guard = guard_for(approved(0))
    graph = protect(approved(0), guard, GUARDED, segment=lambda input: input["text"].split()[0])
    result = to_the_end(way, lambda: graph.compile(checkpointer=saver))
    assert set(result) == {"text", "odds", "outcome", "total", "best", "marks", "flags"}
    assert not any(name in saved(saver) for name in NAMES["north"])
    assert [str(start).count("Application") for start in records(guard, "start")] == [1, 1, 1]


def test_a_run_that_spans_the_pauses_takes_nothing_over(guard_for):
    guard = guard_for(approved(0))
    graph = protect(approved(0), guard, GUARDED).compile(checkpointer=InMemorySaver())
    with guard.run() as run:
        for input in (GIVEN, YES, YES):
            graph.invoke(input, THREAD)
    assert [decision.node for decision in run.decisions] == GUARDED


def test_without_the_earlier_checkpoints_the_check_is_partial(guard_for):
    guard = guard_for(approved(0))
    graph = protect(approved(0), guard, GUARDED).compile(checkpointer=InMemorySaver())
    graph.invoke(GIVEN, THREAD, durability="exit")
    with guard.run() as run:
        graph.invoke(YES, THREAD, durability="exit")
    assert [(decision.node, decision.coverage) for decision in run.decisions] == [("after", "partial")]


@pytest.mark.parametrize("field", ["flags", "outcome"])
def test_a_constant_node_is_not_frozen_for_what_the_state_held(guard_for, field):
    def written(value):
        return {field: [value] if field == "flags" else value}

    builder = chain(
        Case,
        first=lambda state: written("ok" if is_south(state) else "fine"),
        constant=lambda _: written("ok"),
    )
    guard = guard_for(builder)
    nodes = {"first": {"output": lambda update: True}, "constant": None}
    with guard.run() as run:
        protect(builder, guard, nodes).compile().invoke({"text": SOUTH})
    assert [decision.action for decision in run.decisions] == ["promote", "promote"]
