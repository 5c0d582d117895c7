"""`biasbreaker run`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from biasbreaker import output
from biasbreaker.audit import read_lines
from biasbreaker.cli.options import Config, Store
from biasbreaker_streams.audit.lines import numbered
from biasbreaker_streams.embedded import EmbeddedEngine
from biasbreaker_topics.base import Action
from biasbreaker_topics.codec import encode
from biasbreaker_topics.settings import DEFAULT_STORE, load_settings


def run(
    events: Annotated[
        Path,
        typer.Argument(
            exists=True, dir_okay=False, allow_dash=True, help="JSON Lines, or - for standard input."
        ),
    ],
    store: Store = None,
    config: Config = None,
) -> None:
    """Decide events with the embedded engine, and print the decisions as JSON Lines."""
    settings = load_settings(store=store, config=config)
    taken = 0
    with closing(EmbeddedEngine(settings.store or DEFAULT_STORE, settings)) as engine:
        for number, line in numbered(read_lines(events)):
            decisions = engine.process([line])
            taken += all(decision.action is not Action.REJECT for decision in decisions)
            for decision in decisions:
                # Flushed, so that a program on the other end of a pipe can wait for each answer.
                output.write(None, [encode(decision) + b"\n"])
                if decision.action is Action.REJECT:
                    output.warn(f"line {number} was rejected: {decision.reason}")
    if not taken:
        raise ValueError("no line was an event that could be applied")
