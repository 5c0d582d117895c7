"""`biasbreaker audit`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from biasbreaker.audit import Selection, read_lines
from biasbreaker.cli.options import Broker, Config, Prefix, Store
from biasbreaker.cli.terminal import inert
from biasbreaker.cli.trail import (
    Case,
    File,
    Graph,
    Out,
    Runs,
    Since,
    Until,
    WithText,
    case_links,
    selection_of,
    trail_of,
    write,
)
from biasbreaker.report.trail import results
from biasbreaker.report.trail.explain import explain as explain_run
from biasbreaker.report.trail.verified import VerifiedRecords
from biasbreaker.report.trail.words import Line, counted
from biasbreaker_streams.audit.replay import replay as replay_lines
from biasbreaker_streams.audit.verify import Verifier
from biasbreaker_streams.audit.verify import verify as verify_lines
from biasbreaker_streams.audit.what_if import what_if
from biasbreaker_topics.settings import load_policy, load_settings

app = typer.Typer(help="Export, verify, replay and explain the audit trail.", no_args_is_help=True)

All = Annotated[
    bool, typer.Option("--all", help=f"List every run, not the first {results.LISTED} of each kind.")
]


def _say(text: str, style: str = "", *, stderr: bool = False) -> None:
    _show([(0, style, text)], stderr=stderr)


def _show(lines: Iterable[Line], *, stderr: bool = False) -> None:
    console = Console(stderr=stderr)
    for indent, style, text in lines:
        if console.is_terminal and indent:
            console.print(Padding(Text(inert(text), style), (0, 0, 0, 2 * indent), expand=False))
        else:
            console.print(Text("  " * indent + inert(text), style), soft_wrap=True)


@app.command()
def export(
    out: Out = None,
    runs: Runs = None,
    case: Case = None,
    graph: Graph = None,
    since: Since = None,
    until: Until = None,
    with_text: WithText = False,
    store: Store = None,
    broker: Broker = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Write the trail, or whole runs of it, as JSON Lines that can be verified anywhere."""
    settings = load_settings(store=store, broker=broker, prefix=prefix, config=config)
    if case is not None:
        runs = [*(runs or ()), *(link.run_id for link in case_links(settings, case))]
    selection, verifier = selection_of(runs, graph, since, until), Verifier(settings.audit_secret, bare=False)

    def verified(lines: Iterable[bytes]) -> Iterator[bytes]:
        for number, line in enumerate(lines, 1):
            verifier.read(number, line)
            yield line + b"\n"

    with trail_of(None, None, settings, selection, with_text=with_text) as lines:
        write(out, verified(lines))
    result = verifier.finish()
    if result.fault:
        _say(f"Exported as it is, but the trail is damaged at {result.fault}", "red", stderr=True)
        raise typer.Exit(1)
    held = counted(result.sealed_runs + len(result.open_runs), "run")
    _say(f"Exported {counted(result.records, 'record')} of {held}{f' to {out}' if out else ''}.", stderr=True)
    if result.needs_key:
        _say(
            "The trail is keyed and no key is set, so this export will verify only with --bare.", stderr=True
        )


@app.command()
def verify(
    file: File = None,
    bare: Annotated[bool, typer.Option("--bare", help="Accept a dump of the topic, with no header.")] = False,
    extends: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An earlier export, which this trail must continue.")
    ] = None,
    every: All = False,
    store: Store = None,
    broker: Broker = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Check the hash chains. Exits 1 and names the first bad record."""
    settings = load_settings(store=store, broker=broker, prefix=prefix, config=config)
    earlier = verify_lines(read_lines(extends), settings.audit_secret, bare=bare) if extends else None
    if earlier and earlier.fault:
        raise ValueError(inert(f"{extends} does not verify itself: {earlier.fault}"))
    with trail_of(file, store or broker, settings) as lines:
        heads = earlier.heads if earlier else None
        result = verify_lines(lines, settings.audit_secret, bare=bare, extends=heads)
    _show(results.verified(result, every))
    if not result.ok:
        raise typer.Exit(1)
    if extends:
        _say(f"It continues {extends}.")


@app.command()
def replay(
    file: File = None,
    policy: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Ask what this TOML policy would have frozen.")
    ] = None,
    every: All = False,
    store: Store = None,
    broker: Broker = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Recompute every decision from its records. Exits 1 on a difference."""
    settings = load_settings(store=store, broker=broker, prefix=prefix, config=config)
    other = load_policy(policy) if policy else None
    if other and not other.model_fields_set:
        raise ValueError(f"{policy} sets no policy field")
    with trail_of(file, store or broker, settings) as lines:
        checked = VerifiedRecords(lines, settings.audit_secret)
        if other:
            said, agrees = results.prospects(what_if(checked.lines(), other), every), True
        else:
            recomputed = replay_lines(checked.lines())
            said, agrees = list(results.replayed(recomputed)), recomputed.ok
    _show([*said, *results.doubts(checked.result)])
    if checked.result.fault or not agrees:
        raise typer.Exit(1)


@app.command()
def explain(
    run: Annotated[
        str | None, typer.Argument(help="The run's id, unless --case is given.", show_default=False)
    ] = None,
    file: File = None,
    case: Case = None,
    with_text: WithText = False,
    store: Store = None,
    broker: Broker = None,
    prefix: Prefix = None,
    config: Config = None,
) -> None:
    """Tell why a run was stopped, or why it was not."""
    settings = load_settings(store=store, broker=broker, prefix=prefix, config=config)
    if case is None and run is not None:
        runs: tuple[str, ...] = (run,)
    elif case is not None and file is None:
        # With no run to name, the one argument is the export.
        runs, file = tuple(link.run_id for link in case_links(settings, case)), Path(run) if run else None
    else:
        raise ValueError("give either a run's id or --case")
    live = case is None and (store or broker)
    with trail_of(file, live, settings, Selection(runs=runs), with_text=with_text) as lines:
        checked = VerifiedRecords(lines, settings.audit_secret)
        told = explain_run(checked, *runs, with_text=with_text)
    _show([*told, *results.doubts(checked.result)])
    if not told:
        raise ValueError(f"no record names the run {runs[0]!r}")
    if checked.result.fault:
        raise typer.Exit(1)
    if checked.result.ok:
        _say("These records verify.", "dim")
