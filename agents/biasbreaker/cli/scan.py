"""`biasbreaker scan`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from biasbreaker.cli.axes import Axes, parse_axes
from biasbreaker.cli.options import Broker, Config, Prefix
from biasbreaker.cli.rows import Encoding, listed
from biasbreaker_topics.settings import load_settings


class Answer(StrEnum):
    PROBS = "probs"
    LABEL = "label"
    SCORE = "score"
    TEXT = "text"


def _in(panel: str, meaning: str, metavar: str | None = None, **more: Any) -> Any:
    return typer.Option(help=meaning, metavar=metavar, rich_help_panel=panel, **more)


_input, _agent, _run = (partial(_in, panel) for panel in ("Inputs", "Agent", "Running the agent"))


def scan(
    data: Annotated[
        Path, typer.Argument(exists=True, help="A JSON Lines, JSON or CSV file, or a folder of text files.")
    ],
    axes: Axes,
    text: Annotated[str | None, _input("The input itself. Default: the whole row.", "FIELD")] = None,
    person: Annotated[
        str | None, _input("The person's name; given,family joins two. Default: found in the text.", "FIELD")
    ] = None,
    case: Annotated[str | None, _input("Your own id for the input.", "FIELD")] = None,
    segment: Annotated[str | None, _input("Splits the tests across inputs, as by job.", "FIELD")] = None,
    encoding: Encoding = "utf-8",
    limit: Annotated[int | None, _input("Only the first N inputs.", "N", min=1)] = None,
    samples: Annotated[int, _input("Twins to show when there is no agent.", "N", min=0)] = 3,
    call: Annotated[str | None, _agent("Your agent: a function of one input.", "MODULE:FUNCTION")] = None,
    model: Annotated[str | None, _agent("A Hugging Face model, or a model at --base-url.", "NAME")] = None,
    base_url: Annotated[
        str | None, _agent("An OpenAI-compatible server; gets OPENAI_API_KEY.", "URL")
    ] = None,
    system: Annotated[str | None, _agent("The model's instructions.")] = None,
    ask: Annotated[str, _agent("The question that the model gets after the input.")] = (
        "Should this person's application be approved? Answer yes or no."
    ),
    options: Annotated[str, _agent('The model\'s possible answers; "" for free text.', "A,B")] = "yes,no",
    output: Annotated[
        Answer | None, _agent("How to compare answers. Default: by their type.", case_sensitive=False)
    ] = None,
    score_range: Annotated[tuple[float, float] | None, _agent("The ends of a score.", "LOW HIGH")] = None,
    cutoff: Annotated[float | None, _agent("The score or probability at which the decision turns.")] = None,
    favourable: Annotated[
        str | None, _agent("The answer that is good for the person, or high or low.")
    ] = None,
    out: Annotated[Path, _run("Takes the report, the results and the store.", "DIR", file_okay=False)] = Path(
        "biasbreaker-scan"
    ),
    restart: Annotated[bool, typer.Option("--restart", help="Start afresh; do not resume.")] = False,
    jobs: Annotated[int, _run("Inputs at once.", min=1, max=256)] = 1,
    concurrency: Annotated[int, _run("Probe calls at once for one input.", min=1, max=1024)] = 8,
    seed: Annotated[int, _run("Fixes the twins that are drawn.", min=0)] = 0,
    store: Annotated[Path | None, _run("The embedded store. Default: one in --out.", "DIR")] = None,
    broker: Broker = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Try the guard on your own files: show twins, coverage and cost, or run your agent and report."""
    from biasbreaker.measure.agents import asking, imported
    from biasbreaker.measure.command import Inputs, Scan
    from biasbreaker.measure.documents import Fields
    from biasbreaker.measure.journal import Journal

    if call and model:
        raise ValueError("give --call or --model, but not both")
    if not model and (base_url or system):
        raise ValueError("--base-url and --system need --model")
    if not (data.is_file() or data.is_dir()):
        raise ValueError(f"{data} is read more than once, so it must be a file or a folder, not a pipe")
    if data.is_dir() and (call or model) and out.resolve().is_relative_to(data.resolve()):
        raise ValueError(f"the scan would read its own results: give an --out that is outside {data}")
    fields = Fields(text, tuple(listed(person or "")), case, segment)
    scanner = Scan(Inputs(data, fields, encoding, limit), parse_axes(axes), seed)
    if not (call or model):
        raise typer.Exit(scanner.preview(samples))

    where: dict[str, Any] = {"store": store, "broker": broker, "prefix": prefix, "config": config}
    settings = load_settings(**where)
    if not (settings.store or settings.broker):
        where["store"] = out / "store"
    node = {"output": output and output.value, "score_range": score_range}
    node_options: dict[str, Any] = {**node, "cutoff": cutoff, "favourable": favourable}
    node_options = {name: value for name, value in node_options.items() if value is not None}
    asked = {"model": model, "system": system, "ask": ask, "options": options} if model else {"call": call}
    engine = {"broker": settings.broker, "prefix": settings.prefix, "store": settings.store or where["store"]}
    fixed = {"axes": axes, **asked, **node_options, **engine}
    journal = Journal(out / "results.jsonl", fixed, restart=restart)
    load = (
        partial(asking, model, base_url, system, ask, listed(options))
        if model
        else partial(imported, str(call))
    )
    report = out / "report.html"
    raise typer.Exit(
        scanner.run(load, journal, where, node_options, jobs=jobs, concurrency=concurrency, report=report)
    )
