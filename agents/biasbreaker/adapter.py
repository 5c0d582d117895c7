"""The interface for guarding a framework's nodes, described in docs/adapters.md.

Declare each node once. For each execution, make a `Call` and hand it to `check` or `check_async`.
"""

from collections.abc import Iterable
from typing import Any, Unpack

from biasbreaker.answers import Label, kind_of, label_of, leaves
from biasbreaker.drivers import ASYNC, SYNC, Driver, drive, is_async, settled
from biasbreaker.errors import Frozen, Unusable
from biasbreaker.guard import Guard, Run
from biasbreaker.guard.blind.blinding import Blinding
from biasbreaker.guard.blind.check import check_in_mode
from biasbreaker.guard.blind.pieces import PieceRestorer
from biasbreaker.guard.call import Call, Input, in_probe
from biasbreaker.guard.check import unless_frozen
from biasbreaker.guard.node import (
    Kind,
    Node,
    NodeOptions,
    Output,
    Subject,
    check_node_options,
    typed_node_options,
)
from biasbreaker.guard.own_copy import copy_of
from biasbreaker.guard.run import current_run, in_a_run
from biasbreaker.guard.twin_runs import beside_twin_runs
from biasbreaker.twins import Identities, Unrestorable
from biasbreaker_topics.base import Action, Coverage
from biasbreaker_topics.quarantine import Incident, Outcome

__all__ = [
    "ASYNC",
    "SYNC",
    "Blinding",
    "Call",
    "Driver",
    "Identities",
    "Input",
    "Kind",
    "Label",
    "Node",
    "NodeOptions",
    "Output",
    "PieceRestorer",
    "Run",
    "Subject",
    "Unrestorable",
    "Unusable",
    "beside_twin_runs",
    "carry_over",
    "check",
    "check_async",
    "check_node_options",
    "connect",
    "copy_of",
    "current_run",
    "declare",
    "drive",
    "in_probe",
    "is_async",
    "kind_of",
    "label_of",
    "leaves",
    "observe",
    "settled",
    "take_up",
    "typed_node_options",
]


def connect(guard: Guard, edges: Iterable[tuple[str, str]], nodes: Iterable[str] = ()) -> None:
    """Tell the guard a framework's graph: its `edges`, and any `nodes` that no edge names.

    Edges that the user gave to `Guard` win over these.
    """
    guard.extend(list(edges), nodes)


def declare(guard: Guard, name: str, written_as: object = None, **options: Unpack[NodeOptions]) -> Node:
    """Make `name` a guarded node. `written_as` is the user's function, which reports point to."""
    node = Node(name, options, written_as)
    guard.register(node)
    return node


def observe(guard: Guard, node: Node) -> None:
    """Have twin runs measure a node that is not guarded."""
    if node.name in guard.topology.predecessors:
        guard.known_nodes.setdefault(node.name, node)


def check(guard: Guard, call: Call, run: Run | None = None) -> Any:
    """Run `call` and its probes. Return what was promoted, or raise `Frozen`. See `call.decisions` for why.

    It belongs to `run`, or else to the current run, or else is a run of its own. Inside another node's probe,
    it just runs as a probe. In blind mode it runs once, on a masked input, and its result is restored.
    """
    return unless_frozen(drive(check_in_mode(guard, SYNC, call, run)))


async def check_async(guard: Guard, call: Call, run: Run | None = None) -> Any:
    """`check`, on the caller's event loop."""
    return unless_frozen(await check_in_mode(guard, ASYNC, call, run))


async def carry_over(run: Run, driver: Driver, call: Call, result: Any) -> None:
    """Let the twin of `run` pass through `call`, whose `result` an earlier run promoted before a pause.

    The output is not judged again. It goes on record so that later outputs can name it as their source.
    """
    step = run.path.step_for(call)
    if not (step.moves and call.can_probe):
        return
    step.record(result, is_compared=False)
    event = {
        "coverage": Coverage.NOT_APPLICABLE,
        "note": "checked before the pause, in an earlier run",
        "version": call.node.version or None,
        "inherits": [source.output_id for source in step.sources] or None,
        "reads_person": step.reads_person,
    }
    decision = await run.ask(driver, call, event, held=False)
    if decision.action is Action.PROMOTE:
        run.path.add(step, decision.output_id)


async def take_up(guard: Guard, driver: Driver, call: Call, incident: Incident) -> Any:
    """In place of running `call`, the result that a person released for `incident`, an earlier run of it.

    Raises `Frozen` if they refused. If nobody has decided, it does so too, and `call.decisions` stays empty.
    """
    incident = await guard.wait_for_review(driver, incident.run_id, incident.event_id) or incident
    if incident.outcome is not Outcome.ESCALATED:
        call.decisions.append(incident.decision)
        async with in_a_run(guard, driver) as run:
            run.resumes = run.resumes or incident.run_id
            run.add_decision(incident.decision)
    if incident.decision.action is not Action.PROMOTE:
        raise Frozen(incident.decision)
    return call.restore(None, await guard.released_payload(driver, incident))
