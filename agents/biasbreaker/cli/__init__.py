"""The `biasbreaker` command."""

import sys

import typer

from biasbreaker.cli import (
    audit,
    calibrate,
    circuit,
    console,
    demo,
    gateway,
    impact,
    measure,
    report,
    review,
    run,
    scan,
    status,
    study,
    worker,
)
from biasbreaker.output import warn
from biasbreaker_streams.engine import Unanswered

app = typer.Typer(
    help="A runtime circuit breaker for demographic bias in multi-agent LLM pipelines.",
    no_args_is_help=True,
    add_completion=False,
    # Locals in a traceback could show a frozen payload or a password.
    pretty_exceptions_enable=False,
)
for command in (
    scan.scan,
    measure.measure,
    demo.demo,
    worker.worker,
    run.run,
    report.report,
    impact.impact,
    status.status,
    status.tail,
    console.console,
    console.announce,
    gateway.gateway,
    calibrate.calibrate,
):
    app.command()(command)
app.add_typer(audit.app, name="audit")
app.add_typer(circuit.app, name="circuit")
app.add_typer(review.app, name="review")
app.add_typer(study.app, name="study")


def main() -> None:
    try:
        app()
    except (ValueError, OSError, Unanswered) as error:
        for line in f"biasbreaker: {error}".split("\n"):
            warn(line, style="")
        sys.exit(2)
