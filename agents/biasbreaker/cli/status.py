"""`biasbreaker status`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.text import Text

from biasbreaker.cli.circuit import circuits_of, node_label
from biasbreaker.cli.options import Broker, Config, Prefix, Store, engine_for
from biasbreaker.cli.terminal import inert, inert_json
from biasbreaker.report.trail import words
from biasbreaker.report.trail.bounds import FOOTNOTE, describe_bound, widest_bounds
from biasbreaker.report.trail.recent import LimitMet, RecentOutputs, recent_activity
from biasbreaker_streams.detect.across_runs import bound_of
from biasbreaker_streams.detect.disparity import DisparityBound
from biasbreaker_streams.detect.findings import Finding, standing
from biasbreaker_streams.detect.sequential import TestKey
from biasbreaker_streams.engine import TopicUnseen
from biasbreaker_topics.base import CircuitState
from biasbreaker_topics.quarantine import Incident, Outcome

if TYPE_CHECKING:
    from biasbreaker_streams.client import FleetStatus

ROWS_SHOWN = 20
_FULL = "its profile is full: further comparisons go untested across runs"


def status(
    store: Store = None,
    broker: Broker = None,
    prefix: Prefix = None,
    config: Config = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object, with every row.")] = False,
    last: Annotated[
        int,
        typer.Option(
            min=1, metavar="N", help="Count coverage and calls in each partition's newest N records."
        ),
    ] = 2_000,
) -> None:
    """Show the workers, findings, circuits and open incidents, and recent coverage and calls."""
    with engine_for(store, broker, prefix, config) as engine:
        # Only an engine on Kafka has workers.
        fleet: FleetStatus | None = engine.fleet() if hasattr(engine, "fleet") else None
        profiles = engine.profiles()
        incidents = [item for item in engine.incidents() if item.outcome in (Outcome.OPEN, Outcome.ESCALATED)]
        try:
            recent, limits = recent_activity(engine.audit(last))
        except TopicUnseen:
            recent, limits = None, []
    findings = standing(profiles)
    limits += [LimitMet(one.graph, one.node, _FULL) for one in profiles if one.full]
    circuits = [one for one in circuits_of(profiles) if one.state is not CircuitState.CLOSED]
    bounds = widest_bounds(
        bound_of(one, TestKey.of(key), test)
        for one in profiles
        for key, test in one.tracks.items()
        if test.bounded
    )
    if as_json:
        shown = {"fleet": fleet, "findings": findings, "incidents": incidents, "circuits": circuits}
        print(inert_json(shown | {"bounds": bounds, "recent": recent, "limits": limits}))
        return
    # Lines, not tables: a narrow terminal must not break a run id, which is there to be copied.
    console = Console(highlight=False, soft_wrap=True)
    for limit in limits[:ROWS_SHOWN]:
        console.print(Text(inert(f"Warning: {limit.graph} / {limit.node}: {limit.cause}"), "yellow"))
    if fleet is not None:
        _show_fleet(console, fleet)
    _show(console, "Findings", list(map(_finding_lines, findings)))
    _show(console, "Open circuits", [[str(one)] for one in circuits])
    _show(console, "Open incidents", list(map(_incident_lines, incidents)))
    _show(
        console,
        "Upper bounds on gaps (95%)",
        list(map(_bound_lines, sorted(bounds, key=lambda one: -one.upper))),
    )
    if not all(one.alone for one in bounds):
        console.print(Text(f"  {FOOTNOTE}", "dim"))
    if recent is None:
        console.print(
            Text("Coverage and calls are unknown: this user cannot read the audit topic.", "yellow")
        )
        return
    _show(console, "Graphs with recent outputs", [list(_recent_lines(*graph)) for graph in recent.items()])


def _show_fleet(console: Console, fleet: "FleetStatus") -> None:
    entries = [
        [
            f"{worker.name} at {worker.host}: partitions {_listed(worker.partitions) or 'none'}; "
            f"lag {sum(fleet.lag[number] for number in worker.partitions):,}"
        ]
        for worker in fleet.workers
    ]
    _show(console, "Workers", entries)
    summary = f"{len(fleet.lag)} partitions, {sum(fleet.lag):,} events waiting; the group is {fleet.state}."
    console.print(Text(f"  {summary}"))
    owned = {number for worker in fleet.workers for number in worker.partitions}
    if unowned := [number for number in range(len(fleet.lag)) if number not in owned]:
        warning = f"No worker has partitions {_listed(unowned)}: their runs get no decisions."
        console.print(Text(f"  {warning}", "red"))


def _finding_lines(finding: Finding) -> Sequence[str]:
    low, high = finding.interval
    option = f"{finding.field}.{finding.option}" if finding.field else finding.option
    node = node_label(finding.graph, finding.node, finding.version)
    segment = f", in {finding.segment}" if finding.segment else ""
    within = "".join(f", where {axis} is {group}" for axis, group in finding.within)
    origin = "" if finding.origin == finding.node else f"; arises at {finding.origin}"
    return (
        f"{node}: {finding.axis}, {' vs '.join(finding.groups)}, on {option}{segment}{within}",
        f"  {finding.disparity:.3f} ({low:.3f} to {high:.3f}) over {finding.window:,} runs{origin}",
    )


def _incident_lines(incident: Incident) -> Sequence[str]:
    decision = incident.decision
    cause = f"{_listed(decision.axes)} {decision.magnitude:.3f}" if decision.axes else decision.reason
    cause += (
        f"; added by {words.blame(decision.shares)}" if decision.shares and len(decision.shares) > 1 else ""
    )
    cause += "; it has already gone out" if incident.released else ""
    return f"{incident.run_id} {incident.outcome}", f"  {incident.graph} / {incident.node}: {cause}"


def _bound_lines(bound: DisparityBound) -> Sequence[str]:
    return [f"{node_label(bound.graph, bound.node, bound.version)}: {bound.axis}, {describe_bound(bound)}"]


def _recent_lines(graph: str, recent: RecentOutputs) -> Iterator[str]:
    outputs = words.counted(recent.outputs, "output")
    yield f"{graph}: {outputs}; {words.tallied(recent.coverage, words.COVERAGE)}"
    for axis, counts in sorted(recent.coverage_by_axis.items()):
        yield f"  {axis}: {words.tallied(counts, words.AXIS_COVERAGE)}"
    if spent := words.cost(recent.cost):
        yield f"  {spent}"


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _show(console: Console, title: str, entries: Sequence[Sequence[str]]) -> None:
    console.print(Text(f"{title}: {len(entries) or 'none'}", "bold"))
    for line in chain.from_iterable(entries[:ROWS_SHOWN]):
        console.print(Text(f"  {inert(line)}"))
    if len(entries) > ROWS_SHOWN:
        console.print(Text(f"  and {len(entries) - ROWS_SHOWN:,} more, which --json lists"))
