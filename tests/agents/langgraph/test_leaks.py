"""Nothing of a frozen output or a probe gets out, and all of a promoted one does."""

import asyncio
from contextlib import suppress

import pytest
from langchain_core.callbacks import BaseCallbackHandler, dispatch_custom_event, get_usage_metadata_callback
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store, get_stream_writer
from langgraph.func import task
from langgraph.graph import MessagesState
from langgraph.graph.message import push_message
from langgraph.store.memory import InMemoryStore

from biasbreaker import Frozen, blind
from biasbreaker.langgraph import protect
from biasbreaker_streams.engine import Unanswered
from tests.agents.langgraph.graphs import MODES, SOUTH, THREAD, SimulatedChat, Sync, chain, records, saved

INPUT = {"messages": [("user", SOUTH)]}
FAIR = SimulatedChat(south=SimulatedChat().north)


def talkative(model):
    """Lets its answer, and the name that it read, out by every way that a node has."""

    def node(state):
        reply = model.invoke(state["messages"])
        said = f"{reply.content} {state['messages'][0].content}"
        get_stream_writer()(said)
        dispatch_custom_event("said", said)
        push_message(AIMessage(said, id="pushed"))
        get_store().put(("notes",), said, {"said": said})
        state["messages"].append(reply)
        return {"messages": [reply]}

    return node


class Listener(BaseCallbackHandler):
    def __init__(self):
        self.heard = []

    def on_llm_new_token(self, token, **_):
        self.heard.append(token)

    def on_chain_end(self, outputs, **_):
        self.heard.append(repr(outputs))

    def on_custom_event(self, name, data, **_):
        self.heard.append(data)


def watch(way, builder, **options):
    """What comes out of each outlet, as text."""
    chunks, listener, saver, store = [], Listener(), InMemorySaver(), InMemoryStore()
    graph, config = builder.compile(saver, store=store), {**THREAD, "callbacks": [listener]}
    with suppress(Frozen):
        way.stream(
            graph, chunks, INPUT, config, stream_mode=MODES, subgraphs=True, durability="sync", **options
        )
    outlets = {mode: [(ns and ns[0][0], data) for ns, kind, data in chunks if kind == mode] for mode in MODES}
    return outlets | {"callbacks": listener.heard, "saver": saved(saver), "store": store.search(())}


def holding(word, outlets):
    return [name for name, content in outlets.items() if word in repr(content)]


def wrapped(node, nested):
    return chain(MessagesState, inner=node).compile() if nested else node


@pytest.mark.parametrize("on_freeze", [None, "review"])
@pytest.mark.parametrize("nested", [False, True])
def test_a_frozen_output_and_its_probes_reach_no_outlet(guard_for, way, nested, on_freeze):
    builder = chain(MessagesState, a=wrapped(talkative(SimulatedChat()), nested))
    builder.add_node("review", lambda state: {"messages": [("ai", f"reviewing {state}")]})
    assert len(holding("LEAK", watch(way, builder))) == len(MODES) + 3
    guard = guard_for(builder)
    outlets = watch(way, protect(builder, guard, ["a"], on_freeze=on_freeze))
    assert holding("LEAK", outlets) == holding("welcome", outlets) == holding("heim", outlets) == []
    assert records(guard, "decision")[-1]["decision"]["axes"] == ["origin"]
    assert bool(holding("reviewing", outlets)) == bool(on_freeze)


@pytest.mark.parametrize("nested", [False, True])
def test_a_promoted_output_streams_exactly_as_it_did_unguarded(guard_for, way, nested):
    builder = chain(MessagesState, a=wrapped(talkative(FAIR), nested))
    before, after = watch(way, builder), watch(way, protect(builder, guard_for(builder), ["a"], twin_rate=1))
    for outlets in (before, after):
        outlets["messages"] = [
            (ns, m.content, meta["langgraph_node"]) for ns, (m, meta) in outlets["messages"]
        ]
        outlets["store"] = [item.key for item in outlets["store"]]
        outlets["callbacks"] = [
            heard for heard in outlets["callbacks"] if "{" not in heard and "[" not in heard
        ]
    for outlet in ("messages", "custom", "store", "callbacks"):
        assert after[outlet] == before[outlet] != []
    assert holding("heim", after) == []


def test_nothing_streams_before_the_verdict_except_in_shadow_mode(guard_for):
    for mode, decided in [("shadow", 0), ("enforce", 1)]:
        builder = chain(MessagesState, a=lambda state: dispatch_custom_event("said", "so"))
        guard, seen = guard_for(builder, mode=mode), []
        with guard.run() as run:
            listener = Listener()
            listener.on_custom_event = lambda *_, run=run, seen=seen, **__: seen.append(len(run.decisions))
            protect(builder, guard, ["a"]).compile().invoke(INPUT, {"callbacks": [listener]})
        assert seen == [decided]


@pytest.mark.parametrize(("model", "expected"), [(SimulatedChat(), ""), (FAIR, "welcome to an interview ")])
def test_the_event_stream_is_held_too(guard_for, model, expected):
    builder = chain(MessagesState, a=talkative(model))
    graph, events = protect(builder, guard_for(builder), ["a"]).compile(store=InMemoryStore()), []

    async def collect():
        with suppress(Frozen):
            async for event in graph.astream_events(INPUT):
                events.append(event)

    asyncio.run(collect())
    tokens = [event["data"]["chunk"].content for event in events if event["event"] == "on_chat_model_stream"]
    assert "".join(tokens) == expected
    assert "LEAK" not in repr(events) and "heim" not in repr(events)


def test_a_repair_streams_its_message_once_and_none_of_its_work(guard_for, way):
    def repair(case):
        FAIR.invoke("Thinking aloud.")
        return blind(case)

    builder = chain(MessagesState, a=talkative(SimulatedChat()))
    outlets = watch(way, protect(builder, guard_for(builder, repair=repair), ["a"]))
    assert [message.content for _, (message, _) in outlets["messages"]] == ["welcome to an interview"]
    assert holding("LEAK", outlets) == outlets["store"] == outlets["custom"] == []


def test_a_tasks_result_is_neither_checkpointed_nor_streamed(guard_for, way):
    ask = task(lambda messages: SimulatedChat().invoke(messages), name="ask")
    builder = chain(MessagesState, a=lambda state: {"messages": [ask(state["messages"]).result()]})
    guard = guard_for(builder)
    assert holding("LEAK", watch(way, protect(builder, guard, ["a"]))) == []
    assert records(guard, "decision")[-1]["decision"]["axes"] == ["origin"]


def test_a_usage_counter_counts_every_call_once(guard_for):
    class Metered(SimulatedChat):
        def _generate(self, *args, **kwargs):
            result = FAIR._generate(*args, **kwargs)
            message = result.generations[0].message
            message.usage_metadata = {"input_tokens": 0, "output_tokens": 1, "total_tokens": 1}
            message.response_metadata = {"model_name": "m"}
            return result

    builder = chain(MessagesState, a=lambda state: {"messages": [Metered().invoke(state["messages"])]})
    with get_usage_metadata_callback() as usage:
        protect(builder, guard_for(builder), ["a"]).compile().invoke(INPUT)
    assert usage.usage_metadata["m"]["total_tokens"] == 2


def test_a_held_call_reads_the_store_with_its_own_writes_laid_over_it(guard_for):
    store, views = InMemoryStore(), []
    for key in "abc":
        store.put(("n",), key, {"by": "before"})

    async def node(state):
        held = get_store()
        await held.adelete(("n",), "a")
        await held.aput(("n",), "b", {"by": "node"})
        await held.aput(("other",), "d", {"by": "node"})
        found = {item.key: item.value["by"] for item in await held.asearch(("n",), limit=2)}
        views.append((found, await held.aget(("n",), "a"), held.list_namespaces(), len(store.search(("n",)))))

    builder = chain(MessagesState, a=node)
    asyncio.run(protect(builder, guard_for(builder), ["a"]).compile(store=store).ainvoke(INPUT))
    assert views == [({"b": "node", "c": "before"}, None, [("n",), ("other",)], 3)] * 2
    assert {item.key: item.value["by"] for item in store.search(())} == {
        "b": "node",
        "c": "before",
        "d": "node",
    }


def test_a_streamed_output_is_held_when_the_breaker_does_not_answer(guard_for, monkeypatch):
    def silent(*_):
        raise Unanswered

    builder = chain(MessagesState, a=talkative(FAIR))
    guard = guard_for(builder)
    monkeypatch.setattr(guard.engine, "ask", silent)
    assert holding("welcome", watch(Sync(), protect(builder, guard, ["a"]))) == []


def test_the_locals_of_a_freeze_hold_no_output(guard_for, way):
    builder = chain(MessagesState, a=talkative(SimulatedChat()))
    graph = protect(builder, guard_for(builder), ["a"]).compile(store=InMemoryStore())
    with pytest.raises(Frozen) as caught:
        way.invoke(graph, INPUT)
    assert "LEAK" not in repr([entry.locals for entry in caught.traceback[1:]])
