"""`biasbreaker scan`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from biasbreaker.cli import experiments as flags
from biasbreaker.cli.axes import Axes, parse_axes
from biasbreaker.cli.experiments import Mode, of_agent, of_input, of_run
from biasbreaker.cli.options import Broker, Config, Encoding, Prefix, listed
from biasbreaker_topics.settings import load_settings

_INCOMPLETE = 1


def scan(
    data: flags.Data,
    axes: Axes,
    text: flags.TextField = None,
    person: flags.PersonField = None,
    case: Annotated[str | None, of_input("Your own id for the input.", "FIELD")] = None,
    segment: Annotated[str | None, of_input("Splits the tests across inputs, as by job.", "FIELD")] = None,
    encoding: Encoding = "utf-8",
    limit: flags.Limit = None,
    samples: Annotated[int, of_input("Twins, or whole masks, to show with no agent.", "N", min=0)] = 3,
    mode: Annotated[Mode, of_input("blind previews each mask.", case_sensitive=False)] = Mode.ENFORCE,
    call: Annotated[str | None, of_agent("Your agent: a function of one input.", "MODULE:FUNCTION")] = None,
    model: Annotated[str | None, of_agent("A Hugging Face model, or a model at --base-url.", "NAME")] = None,
    base_url: flags.BaseUrl = None,
    system: flags.System = None,
    ask: flags.Ask = flags.QUESTION,
    options: flags.Options = "yes,no",
    output: flags.Output = None,
    score_range: flags.ScoreRange = None,
    cutoff: flags.Cutoff = None,
    favourable: flags.Favourable = None,
    out: Annotated[
        Path, of_run("Takes the report, the results and the store.", "DIR", file_okay=False)
    ] = Path("biasbreaker-scan"),
    restart: flags.Restart = False,
    jobs: Annotated[int, of_run("Inputs at once.", min=1, max=256)] = 1,
    concurrency: Annotated[int, of_run("Probe calls at once for one input.", min=1, max=1024)] = 8,
    seed: flags.Seed = 0,
    store: Annotated[Path | None, of_run("The embedded store. Default: one in --out.", "DIR")] = None,
    broker: Broker = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Try the guard on your own files: show twins, coverage and cost, or run your agent and report."""
    from biasbreaker.measure.agents import Agent, asking, imported, load_model, source_of
    from biasbreaker.measure.display import end_with_report, warn_of_skipped
    from biasbreaker.measure.inputs import Fields, Inputs
    from biasbreaker.measure.preview import preview, preview_masks
    from biasbreaker.measure.runner import Journal
    from biasbreaker.measure.scan import ScanResult, scan, summarise

    flags.check_agent(data, out, call, model, base_url, system)
    if mode is Mode.BLIND and (call or model):
        raise ValueError("scan only previews masks: to run an agent behind them, use measure --mode blind")
    specs = parse_axes(axes)
    fields = Fields(text, tuple(listed(person or "")), case, segment)
    inputs = Inputs(data, fields, encoding, limit, on_skipped=warn_of_skipped)
    if not (call or model):
        show = preview_masks if mode is Mode.BLIND else partial(preview, seed=seed)
        show(inputs, specs, samples)
        raise typer.Exit(_INCOMPLETE if inputs.skipped else 0)

    function = imported(call) if call else None

    def load_agent() -> Agent:
        return function or asking(load_model(str(model), base_url, system=system), ask, listed(options))

    where: dict[str, Any] = {"store": store, "broker": broker, "prefix": prefix, "config": config}
    settings = load_settings(**where)
    if not (settings.store or settings.broker):
        where["store"] = out / "store"
    node_options = flags.node_options(output, score_range=score_range, cutoff=cutoff, favourable=favourable)
    asked = {"model": model, "system": system, "ask": ask, "options": options}
    if function:
        asked = {"call": call, "source": source_of(function)}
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
        raise typer.Exit(flags.INTERRUPTED)
    summarise(results, inputs, specs)
    scanned = {result.place: result.status for result in results}
    end_with_report(journal.graph, where, out / "report.html", scanned)
    if inputs.skipped or any(result.status == "failed" for result in results):
        raise typer.Exit(_INCOMPLETE)
