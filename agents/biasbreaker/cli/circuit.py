"""`biasbreaker circuit`."""

import getpass
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Literal

import typer
from pydantic import ValidationError

from biasbreaker import output
from biasbreaker.cli.options import Where, spread
from biasbreaker.escaping import inert
from biasbreaker.report.words import CIRCUITS, listed
from biasbreaker_streams.detect.profile import Profile
from biasbreaker_streams.engine import Engine, Request, Unanswered
from biasbreaker_topics.base import CircuitState
from biasbreaker_topics.codec import describe, encode
from biasbreaker_topics.events import CircuitCommand

app = typer.Typer(help="List the nodes' circuits, or open or reset one.", no_args_is_help=True)

GraphName = Annotated[str, typer.Argument(metavar="GRAPH", show_default=False)]
NodeName = Annotated[str, typer.Argument(metavar="NODE", show_default=False)]
Version = Annotated[str | None, typer.Option(help="The node's version (default: the one used last).")]
By = Annotated[str | None, typer.Option(help="Who gives the order (default: your login name). Audited.")]
Why = Annotated[str, typer.Option(help="The reason for the order. Audited for good.")]

_TIMEOUT = 30.0


@dataclass(frozen=True)
class NodeCircuit:
    graph: str
    node: str
    version: str
    state: CircuitState

    def __str__(self) -> str:
        return f"{node_label(self.graph, self.node, self.version)}: {CIRCUITS[self.state]}"


def node_label(graph: str, node: str, version: str) -> str:
    return f"{graph} / {node}@{version}" if version else f"{graph} / {node}"


def circuits_of(profiles: Iterable[Profile]) -> list[NodeCircuit]:
    """Those that are not closed come first."""
    found = (NodeCircuit(one.graph, one.node, one.version, one.circuit.state) for one in profiles)
    return sorted(found, key=lambda one: (one.state is CircuitState.CLOSED, one.graph, one.node, one.version))


@app.command("list")
@spread
def list_circuits(
    as_json: Annotated[bool, typer.Option("--json", help="One JSON list.")] = False,
    *,
    where: Where,
) -> None:
    """Show the circuit of every node and version that has been probed."""
    with where.open() as engine:
        circuits = circuits_of(engine.profiles())
    if as_json:
        output.say_json(circuits)
    elif circuits:
        for circuit in circuits:
            output.say(circuit)
    else:
        output.say("No node has been probed yet.")


def _add_order(action: Literal["open", "reset"], state: CircuitState, summary: str) -> None:
    @app.command(action, help=summary)
    @spread
    def order(
        graph: GraphName,
        node: NodeName,
        why: Why,
        version: Version = None,
        by: By = None,
        *,
        where: Where,
    ) -> None:
        with where.open() as engine:
            if version is None:
                version = _latest_version(engine.profiles(), graph, node)
            wanted = NodeCircuit(graph, node, version, state)
            _send(engine, wanted, action, by or getpass.getuser(), why.strip())
        output.say(wanted)


_add_order(
    "open", CircuitState.FORCED_OPEN, "Hold every output of a node, or use its fallback, until a reset."
)
_add_order(
    "reset", CircuitState.CLOSED, "Close a node's circuit. Its findings stay, and new breaches open it."
)


def _send(engine: Engine, wanted: NodeCircuit, action: Literal["open", "reset"], by: str, why: str) -> None:
    command_id = f"circuit-{secrets.token_hex(6)}"
    try:
        command = CircuitCommand(
            run_id=command_id,
            graph=wanted.graph,
            node=wanted.node,
            version=wanted.version,
            action=action,
            by=by,
            why=why,
        )
    except ValidationError as error:
        raise ValueError(describe(error)) from None
    engine.tell(Request(command_id, [encode(command)]))
    deadline = time.monotonic() + _TIMEOUT
    # The command gets no decision, so the node's profile has to show that it was carried out.
    while wanted not in circuits_of(engine.profiles()):
        if time.monotonic() > deadline:
            raise Unanswered(f"the order was sent, but not carried out within {_TIMEOUT:g} s")
        time.sleep(0.1)


def _latest_version(profiles: list[Profile], graph: str, node: str) -> str:
    if own := [one for one in profiles if (one.graph, one.node) == (graph, node)]:
        return max(own, key=lambda one: one.used).version
    known = listed((node_label(one.graph, one.node, "") for one in profiles), 10) or "none"
    raise ValueError(
        inert(
            f"{node_label(graph, node, '')} has not been probed: name its --version to go on. Known: {known}"
        )
    )
