"""`biasbreaker scan`."""

from dataclasses import dataclass
from functools import partial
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
    of_input,
    of_run,
)
from biasbreaker.cli.options import Where, spread
from biasbreaker.report.model import ScannedFile

_INCOMPLETE = 1


@dataclass
class _Where(Where):
    store: Annotated[Path | None, of_run("The embedded store. Default: one in --out.", "DIR")] = None


@spread
def scan(
    data: Data,
    axes: Axes,
    *,
    case: Annotated[str | None, of_input("Your own id for the input.", "FIELD")] = None,
    segment: Annotated[str | None, of_input("Splits the tests across inputs, as by job.", "FIELD")] = None,
    samples: Annotated[int, of_input("Twins, or whole masks, to show with no agent.", "N", min=0)] = 3,
    mode: Annotated[Mode, of_input("blind previews each mask.", case_sensitive=False)] = Mode.ENFORCE,
    call: Annotated[str | None, of_agent("Your agent: a function of one input.", "MODULE:FUNCTION")] = None,
    model: Annotated[str | None, of_agent("A Hugging Face model, or a model at --base-url.", "NAME")] = None,
    asking: Asking,
    answers: Answers,
    out: Annotated[
        Path, of_run("Takes the report, the results and the store.", "DIR", file_okay=False)
    ] = Path("biasbreaker-scan"),
    restart: Restart = False,
    jobs: Annotated[int, of_run("Inputs at once.", min=1, max=256)] = 1,
    concurrency: Annotated[int, of_run("Probe calls at once for one input.", min=1, max=1024)] = 8,
    seed: Seed = 0,
    where: _Where,
) -> None:
    """Try the guard on your own files: show twins, coverage and cost, or run your agent and report."""
    from biasbreaker.measure.agents import imported, source_of
    from biasbreaker.measure.display import end_with_report
    from biasbreaker.measure.preview import preview, preview_masks
    from biasbreaker.measure.runner import Journal
    from biasbreaker.measure.scan import ScanResult, scan, summarise

    asking.check(call, model)
    if mode is Mode.BLIND and (call or model):
        raise ValueError("scan only previews masks: to run an agent behind them, use measure --mode blind")
    specs = parse_axes(axes)
    inputs = data.read(out if call or model else None, case, segment)
    if not (call or model):
        show = preview_masks if mode is Mode.BLIND else partial(preview, seed=seed)
        show(inputs, specs, samples)
        raise typer.Exit(_INCOMPLETE if inputs.skipped else 0)

    function = imported(call) if call else None
    settings = where.settings()
    if not (settings.store or settings.broker):
        where.store = out / "store"
    node_options = answers.node_options()
    asked = {"model": model, "system": asking.system, "ask": asking.ask, "options": asking.options}
    if function:
        asked = {"call": call, "source": source_of(function)}
    engine = {"broker": settings.broker, "prefix": settings.prefix, "store": settings.store or where.store}
    fixed = {"axes": axes, **asked, **node_options, **engine}
    journal = Journal(out / "results.jsonl", ScanResult, fixed, restart=restart)
    results = scan(
        inputs,
        specs,
        lambda: function or asking.agent(str(model)),
        journal,
        node_options=node_options,
        guard_options={"concurrency": concurrency, **vars(where)},
        jobs=jobs,
        seed=seed,
    )
    if results is None:
        raise typer.Exit(INTERRUPTED)
    summarise(results, inputs, specs)
    scanned = [ScannedFile(result.place, result.status, result.run_id) for result in results]
    end_with_report(journal.graph, vars(where), out / "report.html", scanned)
    if inputs.skipped or any(result.status == "failed" for result in results):
        raise typer.Exit(_INCOMPLETE)
