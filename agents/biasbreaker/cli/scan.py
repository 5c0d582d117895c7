"""`biasbreaker scan`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from biasbreaker.adapter import NodeOptions
from biasbreaker.cli.axes import Axes, parse_axes
from biasbreaker.cli.options import Broker, Config, Encoding, Prefix, listed
from biasbreaker_topics.settings import load_settings

_INCOMPLETE = 1
_INTERRUPTED = 130


class AnswerKind(StrEnum):
    PROBS = "probs"
    LABEL = "label"
    SCORE = "score"
    TEXT = "text"


class Mode(StrEnum):
    ENFORCE = "enforce"
    BLIND = "blind"


def _in(panel: str, meaning: str, metavar: str | None = None, **more: Any) -> Any:
    return typer.Option(help=meaning, metavar=metavar, rich_help_panel=panel, **more)


_input = partial(_in, "Inputs")
_agent = partial(_in, "Agent")
_run = partial(_in, "Running the agent")


def scan(
    data: Annotated[
        Path, typer.Argument(exists=True, help="A folder of people's files, one file, or a table.")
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
    samples: Annotated[int, _input("Twins, or whole masks, to show with no agent.", "N", min=0)] = 3,
    mode: Annotated[Mode, _input("blind previews each mask.", case_sensitive=False)] = Mode.ENFORCE,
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
        AnswerKind | None, _agent("How to compare answers. Default: by their type.", case_sensitive=False)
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
    from biasbreaker.measure.agents import Agent, asking, imported, load_model
    from biasbreaker.measure.display import end_with_report, warn_of_skipped
    from biasbreaker.measure.inputs import Fields, Inputs
    from biasbreaker.measure.preview import preview, preview_masks
    from biasbreaker.measure.runner import Journal
    from biasbreaker.measure.scan import ScanResult, scan, summarise

    if call and model:
        raise ValueError("give --call or --model, but not both")
    if not model and (base_url or system):
        raise ValueError("--base-url and --system need --model")
    if mode is Mode.BLIND and (call or model):
        raise ValueError("scan only previews masks: to run an agent behind them, use measure --mode blind")
    if data.is_dir() and (call or model) and out.resolve().is_relative_to(data.resolve()):
        raise ValueError(f"the scan would read its own results: give an --out that is outside {data}")
    specs = parse_axes(axes)
    fields = Fields(text, tuple(listed(person or "")), case, segment)
    inputs = Inputs(data, fields, encoding, limit, on_skipped=warn_of_skipped)
    if not (call or model):
        show = preview_masks if mode is Mode.BLIND else partial(preview, seed=seed)
        show(inputs, specs, samples)
        raise typer.Exit(_INCOMPLETE if inputs.skipped else 0)

    def load_agent() -> Agent:
        if model:
            return asking(load_model(model, base_url, system=system), ask, listed(options))
        return imported(str(call))

    where: dict[str, Any] = {"store": store, "broker": broker, "prefix": prefix, "config": config}
    settings = load_settings(**where)
    if not (settings.store or settings.broker):
        where["store"] = out / "store"
    node_options = _node_options(
        output=output and output.value, score_range=score_range, cutoff=cutoff, favourable=favourable
    )
    asked = {"model": model, "system": system, "ask": ask, "options": options} if model else {"call": call}
    engine = {"broker": settings.broker, "prefix": settings.prefix, "store": settings.store or where["store"]}
    fixed = {"axes": axes, **asked, **node_options, **engine}
    journal = Journal(out / "results.jsonl", ScanResult, fixed, restart=restart)
    results = scan(
        inputs,
        specs,
        load_agent,
        journal,
        node_options=node_options,
        guard_options={"concurrency": concurrency, **where},
        jobs=jobs,
        seed=seed,
    )
    if results is None:
        raise typer.Exit(_INTERRUPTED)
    summarise(results, inputs, specs)
    end_with_report(journal.graph, where, out / "report.html")
    if inputs.skipped or any(result.status == "failed" for result in results):
        raise typer.Exit(_INCOMPLETE)


def _node_options(**flags: object) -> NodeOptions:
    return cast(NodeOptions, {name: value for name, value in flags.items() if value is not None})
