"""`biasbreaker measure`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from biasbreaker.cli.axes import Axes, parse_axes
from biasbreaker.cli.experiments import (
    INTERRUPTED,
    Answers,
    Asking,
    Data,
    Mode,
    Restart,
    Seed,
    of_agent,
    of_run,
)
from biasbreaker.cli.options import listed, spread
from biasbreaker.measure.agents import imported
from biasbreaker.measure.cases import digest
from biasbreaker.measure.experiment import measure as run_experiment
from biasbreaker.output import warn, write

_STATUS = {"fair": 0, "biased": 1, "undecided": 3}


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    MARKDOWN = "markdown"
    HTML = "html"


@spread
def measure(
    data: Data,
    axes: Axes,
    *,
    call: Annotated[
        list[str] | None, of_agent("Your agent. Repeat it to compare; the last is judged.", "MODULE:FUNCTION")
    ] = None,
    model: Annotated[
        list[str] | None,
        of_agent("A Hugging Face model, or one at --base-url. Repeat it to compare.", "NAME"),
    ] = None,
    asking: Asking,
    answers: Answers,
    mode: Annotated[Mode, of_agent("blind runs it behind the mask.", case_sensitive=False)] = Mode.ENFORCE,
    margin: Annotated[
        str | None,
        of_run("The largest fair gap, as 3 or score=3,hire=0.05. Default: 5% of the scale.", "GAP"),
    ] = None,
    max_calls: Annotated[int, of_run("The most calls, to all agents together.", "N", min=1)] = 2000,
    concurrency: Annotated[int, of_run("Calls at once.", min=1, max=1024)] = 8,
    seed: Seed = 0,
    format: Annotated[Format, of_run("What to print.", case_sensitive=False)] = Format.TABLE,
    out: Annotated[Path, of_run("Takes the result in every format.", "DIR", file_okay=False)] = Path(
        "biasbreaker-measure"
    ),
    restart: Restart = False,
) -> None:
    """Size an agent's gaps on your own files. Exits with 0 for fair, 1 for biased and 3 for undecided."""
    from biasbreaker.measure.formats import as_html, as_json, as_markdown, print_table

    asking.check(call, model)
    names = call or model
    if not names:
        raise ValueError("give the agent, as --call module:function or --model NAME")
    if len(set(names)) < len(names):
        raise ValueError("the same agent is given twice")
    specs = parse_axes(axes)
    inputs = data.read(out)
    node_options = answers.node_options()
    agents = {name: imported(name) if call else asking.agent(name) for name in names}
    if model:
        node_options["version"] = digest(*vars(asking).values())
    journal = out / "answers.jsonl"
    if restart:
        journal.unlink(missing_ok=True)
    writers = {Format.JSON: as_json, Format.MARKDOWN: as_markdown, Format.HTML: as_html}
    paths = dict(zip(writers, (out / f"result.{suffix}" for suffix in ("json", "md", "html")), strict=True))
    for path in paths.values():
        # An earlier verdict must not outlive a run that fails.
        path.unlink(missing_ok=True)

    warn(f"Measuring on {len(inputs.keys):,} inputs, with at most {max_calls:,} calls (--max-calls).", "")
    try:
        result = run_experiment(
            agents,
            inputs,
            specs,
            margin=_margin(margin),
            max_calls=max_calls,
            mode="blind" if mode is Mode.BLIND else None,
            concurrency=concurrency,
            seed=seed,
            journal=journal,
            on_progress=None if sys.stderr.isatty() else _log_progress,
            **node_options,
        )
    except KeyboardInterrupt:
        warn("Stopped. The same command resumes.")
        raise typer.Exit(INTERRUPTED) from None
    for kind, path in paths.items():
        write(path, [writers[kind](result)])
    if format is Format.TABLE:
        print_table(result)
    else:
        write(None, [writers[format](result)])
    warn(f"The plot is at {paths[Format.HTML].absolute()}", "")
    raise typer.Exit(_STATUS[result.verdict])


def _log_progress(calls: int) -> None:
    """For a log, which cannot show the bar."""
    if calls % 100 == 0:
        warn(f"{calls:,} calls so far", "")


def _margin(text: str | None) -> float | dict[str, float] | None:
    if text is None:
        return None
    try:
        if "=" not in text:
            return float(text)
        return {field.strip(): float(gap) for field, gap in (item.split("=") for item in listed(text))}
    except ValueError:
        raise ValueError(
            f"--margin takes a number, or pairs such as score=3,hire=0.05, not {text!r}"
        ) from None
