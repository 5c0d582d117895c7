"""`biasbreaker gateway`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from biasbreaker.cli.axes import parse_axes
from biasbreaker.cli.options import Where, listed, needing, spread
from biasbreaker.gateway.config import build_guard, load_config


def _flag(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


@spread
def gateway(
    file: Annotated[Path | None, typer.Argument(help="A TOML file of the gateway's settings.")] = None,
    upstream: Annotated[str | None, _flag("URL", "The model server, such as https://host/v1.")] = None,
    axes: Annotated[str | None, _flag("A,B", "What to probe, such as names,gender.")] = None,
    graph: Annotated[str | None, _flag("NAME", "The pipeline's name (default gateway).")] = None,
    node: Annotated[list[str] | None, _flag("NAME", "A node that callers may name. Repeatable.")] = None,
    edge: Annotated[list[str] | None, _flag("FROM:TO", "Who hands work to whom. Repeatable.")] = None,
    output: Annotated[str | None, _flag("KIND", "Compare replies as label, score, text or probs.")] = None,
    field: Annotated[str | None, _flag("NAME", "Compare only this field of a JSON reply.")] = None,
    options: Annotated[str | None, _flag("A,B", "Compare the probabilities of these first words.")] = None,
    mode: Annotated[str | None, _flag("MODE", "enforce (default), blind to mask, or shadow.")] = None,
    on_partial: Annotated[str | None, _flag("ACTION", "freeze, to hold what blind mode cannot mask.")] = None,
    allow_route: Annotated[list[str] | None, _flag("ROUTE", "Let it pass unguarded. Repeatable.")] = None,
    host: Annotated[str | None, _flag("ADDRESS", "Where to listen (default 127.0.0.1).")] = None,
    port: Annotated[int | None, _flag("N", "Default 8400; 0 takes a free one.")] = None,
    *,
    where: Where,
) -> None:
    """Guard the model calls of any program: point its base URL here."""
    settings = load_config(
        file,
        upstream=upstream,
        axes=axes,
        graph=graph,
        nodes={name: {} for name in node or ()},
        edges=[_edge(each) for each in edge or ()],
        defaults=_given(output=output, field=field, options=options and listed(options)),
        guard=_given(**vars(where), on_partial=on_partial),
        mode=mode,
        allow_routes=allow_route,
        host=host,
        port=port,
    )
    server = needing("gateway", "biasbreaker.gateway.server")
    with build_guard(settings, parse_axes(",".join(settings.axes))) as guard:
        server.serve(server.create_app(guard, settings), settings.host, settings.port, settings.drain_seconds)


def _given(**flags: object) -> dict[str, object]:
    return {name: value for name, value in flags.items() if value is not None}


def _edge(text: str) -> list[str]:
    if len(ends := [end.strip() for end in text.split(":")]) != 2 or not all(ends):
        raise ValueError(f"write --edge as FROM:TO, not {text!r}")
    return ends
