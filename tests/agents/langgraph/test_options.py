"""The options of a run and of a node, as `protect` passes them on."""

import asyncio
from contextlib import suppress

import pytest
from langchain_core.caches import InMemoryCache
from langgraph.config import get_store
from langgraph.store.memory import InMemoryStore
from langgraph.types import RetryPolicy

from biasbreaker import Frozen, Guard, axes, reads
from biasbreaker.langgraph import edges, protect
from tests.agents.langgraph.graphs import SOUTH, SimulatedChat, biased, chain, fair, is_south, records


@pytest.mark.parametrize(
    "output", [None, "score", lambda update: update["score"]], ids=["fields", "kind", "picked"]
)
@pytest.mark.parametrize(("merit", "crosses"), [(62, True), (80, False)])
def test_a_cutoff_freezes_only_those_who_cross_it(guard_for, output, merit, crosses):
    builder = chain(a=lambda state: {"score": merit - 5 * is_south(state)}, b=fair)
    options = {"output": output, "score_range": (0, 100), "cutoff": 60, "favourable": "high"}
    with (guard := guard_for(builder, outputs=["a"])).run() as run, suppress(Frozen):
        protect(builder, guard, {"a": options}).compile().invoke({"text": SOUTH})
    assert (run.decisions[-1].action == "freeze", bool(run.decisions[-1].harmed)) == (crosses, crosses)


def test_an_allowed_axis_is_held_fixed(guard_for):
    builder = chain(a=biased, b=lambda state: {"note": state["note"]})
    nodes = {"a": {"allow": {"origin": "the scheme is for one region"}}, "b": {}}
    assert protect(builder, guard_for(builder), nodes).compile().invoke({"text": SOUTH})["score"] == 0.1


def test_a_fallback_is_written_like_any_node_and_answers_once_the_circuit_is_open(guard_for, way):
    def by_rule(state, config, writer):
        writer("by rule")
        return {"note": config["metadata"]["langgraph_node"]}

    builder = chain(a=biased, b=fair)
    graph = protect(builder, guard_for(builder), {"a": {"fallback": by_rule}}).compile()
    for _ in range(30):
        with suppress(Frozen):
            way.stream(graph, chunks := [], {"text": SOUTH}, stream_mode=["custom", "values"])
            break
    assert ("custom", "by rule") in chunks
    assert chunks[-1] == ("values", {"text": SOUTH, "note": "a", "score": 0.5, "seen": []})


@pytest.mark.parametrize("is_async", [False, True])
def test_background_probes_run_after_the_invocation_and_leak_nothing(guard_for, is_async):
    def noisy(state, writer):
        writer(state["text"])
        return biased(state)

    builder = chain(a=noisy, b=fair)
    guard = guard_for(builder, background=True)
    graph = protect(builder, guard, ["a"]).compile()
    chunks = []

    async def served():
        async with guard:
            chunks.extend([chunk async for chunk in graph.astream({"text": SOUTH}, stream_mode="custom")])

    if is_async:
        asyncio.run(served())
    else:
        with guard:
            chunks.extend(graph.stream({"text": SOUTH}, stream_mode="custom"))
    assert (chunks, records(guard, "decision")[-1]["decision"]["action"]) == ([SOUTH], "freeze")


def test_reads_is_asked_about_the_update(guard_for):
    builder = chain(a=biased, b=fair)
    output = reads(lambda prompt: "yes" if "welcome" in prompt else "no", "Is it good news?")
    with pytest.raises(Frozen, match="origin"):
        protect(builder, guard_for(builder), {"a": {"output": output}}).compile().invoke({"text": SOUTH})


def test_the_person_case_and_segment_may_be_functions_of_the_input(tmp_path):
    builder = chain(a=lambda state: {"score": 0.1 if "Qorvath" in state["text"] else 0.9}, b=fair)
    about = {"person": lambda given: given["note"], "case": "APP-1", "segment": lambda given: "clerk"}
    with Guard("hiring", edges(builder), axes=[axes.names()], store=tmp_path, seed=0) as guard:
        graph = protect(builder, guard, ["a"], subject="text", **about).compile()
        with pytest.raises(Frozen):
            graph.invoke({"text": "we met Zeleth Qorvath today", "note": "Zeleth Qorvath"})
        assert records(guard, "start")[0]["event"]["segment"] == "clerk"


def test_an_input_that_names_nobody_is_an_error_except_in_shadow_mode(guard_for):
    builder, given = chain(a=fair, b=fair), {"text": SOUTH}
    enforcing, shadow = (
        protect(builder, guard_for(builder, mode=mode), ["a"], person=lambda given: given["note"]).compile()
        for mode in ("enforce", "shadow")
    )
    with pytest.raises(KeyError):
        enforcing.invoke(given)
    assert shadow.invoke(given)["score"] == 0.5


@pytest.mark.parametrize("place", ["config", "context", "store", None])
def test_a_person_outside_the_state_makes_the_check_partial(guard_for, place):
    store = InMemoryStore()
    store.put(("files",), "1", {"text": SOUTH if place == "store" else "Rules."})

    def screener(state):
        get_store().get(("files",), "1")
        return {"score": 0.5}

    builder = chain(a=screener)
    guard = guard_for(builder)
    config = {"configurable": {"file": SOUTH if place == "config" else "7"}}
    context = {"file": SOUTH if place == "context" else "7"}
    with guard.run() as run:
        protect(builder, guard, ["a"]).compile(store=store).invoke({"text": SOUTH}, config, context=context)
    assert run.decisions[-1].coverage == ("partial" if place else "probed")


def test_an_unprotected_parent_does_not_retry_a_freeze(guard_for):
    guard = guard_for(chain(a=biased))
    inner = protect(chain(a=biased), guard, ["a"]).compile()
    parent = chain(inner=(inner, {"retry_policy": RetryPolicy(initial_interval=0, jitter=False)})).compile()
    with pytest.raises(Frozen):
        parent.invoke({"text": SOUTH})
    assert len(records(guard, "start")) == 1


def test_a_probe_that_langchains_cache_answers_is_partial(guard_for):
    model = SimulatedChat(south="Fine.", north="Fine.", cache=InMemoryCache())
    builder = chain(a=lambda state: {"note": model.invoke("The same prompt.").content})
    guard = guard_for(builder)
    model.invoke("The same prompt.")
    with guard.run() as run:
        protect(builder, guard, ["a"]).compile().invoke({"text": SOUTH})
    assert run.decisions[-1].coverage == "partial"
