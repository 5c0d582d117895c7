"""Carries the twin across a pause.

A resumed invocation is a new run, perhaps in another process. Its checkpoints already hold what each earlier
node was given and what it wrote, so those calls are rebuilt from there, and the twin goes through them again.
Nothing of the twin is stored: a promoted task only gets a mark, with the run's id and the node's version.
"""

from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any
from weakref import WeakKeyDictionary

from langchain_core.runnables import RunnableConfig
from langgraph._internal import _constants as keys
from langgraph._internal._config import ensure_config, patch_configurable, recast_checkpoint_ns
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.constants import START
from langgraph.pregel._algo import prepare_next_tasks
from langgraph.pregel._checkpoint import achannels_from_checkpoint, channels_from_checkpoint
from langgraph.types import Command

from biasbreaker.adapter import Driver, Run, carry_over, current_run
from biasbreaker.langgraph.node_call import MARK_VERSION, NodeCall

PAUSES = "__biasbreaker_pauses"
"""In the config of a resumed graph: its `Pause`, after those of the graphs around it."""

_LOST = "the twin could not be followed across a pause, since checkpoints from before it are missing"
_CARRIED: WeakKeyDictionary[Run, set[str]] = WeakKeyDictionary()
"""The tasks that each run has taken over. A run that the user opened may span several pauses."""


class Pause:
    """The checkpoints of a paused invocation, from its input on if they are all there."""

    def __init__(self, graph: Any, config: RunnableConfig, saver: Any, saved: list[CheckpointTuple]) -> None:
        self._graph = graph
        self._config = config
        self._saver = saver
        self._saved = saved
        self._is_whole = saved[0].metadata.get("source") == "input"
        self._taking_over: dict[None, Future[None]] = {}
        self.input = saved[0].checkpoint["channel_values"].get(START) if self._is_whole else None
        """What the invocation began with."""

    @classmethod
    async def of(cls, graph: Any, config: RunnableConfig | None, driver: Driver) -> "Pause | None":
        """None if there is nothing to resume."""
        given = ensure_config(graph.config, config)
        configurable = given["configurable"]
        saver = configurable.get(keys.CONFIG_KEY_CHECKPOINTER, graph.checkpointer)
        if not (isinstance(saver, BaseCheckpointSaver) and "thread_id" in configurable):
            return None
        namespace = configurable.get(keys.CONFIG_KEY_CHECKPOINT_NS, "")
        if graph.checkpointer is True:
            namespace = recast_checkpoint_ns(namespace)
        place = {"thread_id": str(configurable["thread_id"]), keys.CONFIG_KEY_CHECKPOINT_NS: namespace}
        wanted: RunnableConfig | None = {"configurable": configurable | place}
        saved: list[CheckpointTuple] = []
        while wanted and (
            one := await driver.call(saver.aget_tuple if driver.loop else saver.get_tuple, wanted)
        ):
            if saved and one.metadata.get("step") != saved[-1].metadata.get("step", 0) - 1:
                break
            saved.append(one)
            wanted = None if one.metadata.get("source") == "input" else one.parent_config
        return cls(graph, given, saver, saved[::-1]) if saved else None

    async def hand_over(self, call: NodeCall) -> None:
        """Before `call`, give the run the calls from before the pause. Parallel calls wait for the first."""
        guard = self._graph.builder.guard
        run = current_run(guard)
        if run is None or guard.is_blind or not guard.travel:
            return
        mine = Future[None]()
        first = self._taking_over.setdefault(None, mine)
        if first is mine:
            try:
                await self._carry(run, call)
            finally:
                mine.set_result(None)
        while not first.done():
            await call.driver.wait(first, 1.0)
        ran = self._saved[-1].checkpoint["versions_seen"].keys()
        if not self._is_whole and ran & self._graph.builder.guarded.keys():
            call.remarks.append(_LOST)

    async def _carry(self, run: Run, live: NodeCall) -> None:
        carried = _CARRIED.setdefault(run, set())
        for saved in self._saved:
            marks = dict(_marks(saved))
            if not marks:
                continue
            for task in await self._tasks(saved, live):
                mark = marks.get(task.id)
                graph_node = self._graph.builder.guarded.get(task.name)
                if not (mark and graph_node) or mark["run_id"] == run.run_id or task.id in carried:
                    continue
                carried.add(task.id)
                if mark["version"] == graph_node.node.version:
                    call = NodeCall(graph_node, task.input, task.config, live.driver, is_held=True)
                    await carry_over(run, live.driver, call, self._update(saved, task.id))

    async def _tasks(self, saved: CheckpointTuple, live: NodeCall) -> list[Any]:
        """A step's tasks as LangGraph made them, with this invocation's context and store."""
        graph = self._graph
        where = {"saver": self._saver, "config": saved.config}
        if live.driver.loop:
            channels, managed = await achannels_from_checkpoint(graph.channels, saved.checkpoint, **where)
        else:
            channels, managed = channels_from_checkpoint(graph.channels, saved.checkpoint, **where)
        runtime = live.configurable[keys.CONFIG_KEY_RUNTIME]
        config = patch_configurable(
            self._config, saved.config["configurable"] | {keys.CONFIG_KEY_RUNTIME: runtime}
        )
        step = saved.metadata.get("step", -1) + 1
        tasks = prepare_next_tasks(
            saved.checkpoint,
            saved.pending_writes or [],
            graph.nodes,
            channels,
            managed,
            config,
            step,
            step + config["recursion_limit"],
            for_execution=True,
            store=runtime.store,
            checkpointer=None,
            manager=None,
        )
        return list(tasks.values())

    def _update(self, saved: CheckpointTuple, task_id: str) -> Any:
        writes = saved.pending_writes or ()
        fields = self._graph.builder.channels
        return Command(
            update=[(key, value) for task, key, value in writes if task == task_id and key in fields]
        )


def _marks(saved: CheckpointTuple) -> Iterator[tuple[str, dict[str, Any]]]:
    """A repaired or reviewed output has none, since the node would not give the twin the same treatment."""
    for task_id, channel, mark in saved.pending_writes or ():
        if channel == keys.NO_WRITES and isinstance(mark, dict) and mark.get("biasbreaker") == MARK_VERSION:
            yield task_id, mark
