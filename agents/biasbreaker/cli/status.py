"""`biasbreaker status` and `biasbreaker tail`: what the breaker is doing now."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from biasbreaker import output
from biasbreaker.cli.circuit import circuits_of, node_label
from biasbreaker.cli.options import Where, spread
from biasbreaker.escaping import inert
from biasbreaker.report import words
from biasbreaker.report.graphs import widest_bounds
from biasbreaker.report.histories import RunHistories
from biasbreaker.report.history import RunHistory
from biasbreaker.report.source import typed_records
from biasbreaker_streams.audit.records import NoRoomRecord
from biasbreaker_streams.detect.across_runs import bound_of
from biasbreaker_streams.detect.findings import DisparityBound, Finding, standing
from biasbreaker_streams.detect.sequential import TestKey
from biasbreaker_streams.engine import TopicUnseen
from biasbreaker_topics.base import Action, CircuitState
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.quarantine import Incident, Outcome

if TYPE_CHECKING:
    from biasbreaker_streams.client import FleetStatus

ROWS_SHOWN = 20
_STYLES = {
    Action.PROMOTE: "green",
    Action.FREEZE: "bold red",
    Action.RESAMPLE: "dim",
    Action.REJECT: "yellow",
}
_FULL = "its profile is full: further comparisons go untested across runs"


@dataclass
class RecentOutputs:
    """Of one graph."""

    outputs: int = 0
    coverage: Counter[str] = field(default_factory=Counter)
    coverage_by_axis: dict[str, Counter[str]] = field(default_factory=dict)
    cost: Counter[str] = field(default_factory=Counter)

    def add(self, run: RunHistory) -> None:
        for one in run.outputs.values():
            self.outputs += 1
            self.coverage[one.coverage] += 1
            self.cost.update(one.cost)
            for axis, coverage in one.coverage_by_axis.items():
                self.coverage_by_axis.setdefault(axis, Counter())[coverage] += 1


@dataclass(frozen=True)
class LimitMet:
    graph: str
    node: str
    cause: str


@spread
def status(
    *,
    where: Where,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object, with every row.")] = False,
    last: Annotated[
        int,
        typer.Option(
            min=1, metavar="N", help="Count coverage and calls in each partition's newest N records."
        ),
    ] = 2_000,
) -> None:
    """Show the workers, findings, circuits and open incidents, and recent coverage and calls."""
    with where.open() as engine:
        # Only an engine on Kafka has workers.
        fleet: FleetStatus | None = engine.fleet() if hasattr(engine, "fleet") else None
        profiles = engine.profiles()
        incidents = [item for item in engine.incidents() if item.outcome in (Outcome.OPEN, Outcome.ESCALATED)]
        try:
            recent, limits = _recent_activity(engine.audit(last))
        except TopicUnseen:
            recent = None
            limits = []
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
        output.say_json(shown | {"bounds": bounds, "recent": recent, "limits": limits})
        return
    # Lines, not tables: a narrow terminal must not break a run id, which is there to be copied.
    for limit in limits[:ROWS_SHOWN]:
        output.say(f"Warning: {limit.graph} / {limit.node}: {limit.cause}", "yellow")
    if fleet is not None:
        _show_fleet(fleet)
    _show("Findings", list(map(_finding_lines, findings)))
    _show("Open circuits", [[str(one)] for one in circuits])
    _show("Open incidents", list(map(_incident_lines, incidents)))
    widest_first = sorted(bounds, key=lambda one: -one.upper)
    _show("Upper bounds on gaps (95%)", list(map(_bound_lines, widest_first)))
    if not all(one.alone for one in bounds):
        output.say(f"  {words.BOUND_FOOTNOTE}", "dim")
    if recent is None:
        output.say("Coverage and calls are unknown: this user cannot read the audit topic.", "yellow")
        return
    _show("Graphs with recent outputs", [list(_recent_lines(*graph)) for graph in recent.items()])


def _show_fleet(fleet: "FleetStatus") -> None:
    entries = [
        [
            f"{worker.name} at {worker.host}: partitions {_listed(worker.partitions) or 'none'}; "
            f"lag {sum(fleet.lag[number] for number in worker.partitions):,}"
        ]
        for worker in fleet.workers
    ]
    _show("Workers", entries)
    summary = f"{len(fleet.lag)} partitions, {sum(fleet.lag):,} events waiting; the group is {fleet.state}."
    output.say(f"  {summary}")
    owned = {number for worker in fleet.workers for number in worker.partitions}
    if unowned := [number for number in range(len(fleet.lag)) if number not in owned]:
        warning = f"No worker has partitions {_listed(unowned)}: their runs get no decisions."
        output.say(f"  {warning}", "red")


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
    if decision.shares and len(decision.shares) > 1:
        cause += f"; added by {words.blame(decision.shares)}"
    if incident.released:
        cause += "; it has already gone out"
    return f"{incident.run_id} {incident.outcome}", f"  {incident.graph} / {incident.node}: {cause}"


def _bound_lines(bound: DisparityBound) -> Sequence[str]:
    return [f"{node_label(bound.graph, bound.node, bound.version)}: {bound.axis}, {words.bound(bound)}"]


def _recent_lines(graph: str, recent: RecentOutputs) -> Iterator[str]:
    outputs = words.counted(recent.outputs, "output")
    yield f"{graph}: {outputs}; {words.tallied(recent.coverage, words.COVERAGE)}"
    for axis, counts in sorted(recent.coverage_by_axis.items()):
        yield f"  {axis}: {words.tallied(counts, words.AXIS_COVERAGE)}"
    if spent := words.cost(recent.cost):
        yield f"  {spent}"


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _show(title: str, entries: Sequence[Sequence[str]]) -> None:
    output.say(f"{title}: {len(entries) or 'none'}", "bold")
    for line in chain.from_iterable(entries[:ROWS_SHOWN]):
        output.say(f"  {line}")
    if len(entries) > ROWS_SHOWN:
        output.say(f"  and {len(entries) - ROWS_SHOWN:,} more, which --json lists")


def _recent_activity(lines: Iterable[bytes]) -> tuple[dict[str, RecentOutputs], list[LimitMet]]:
    """Each graph's outputs, and the nodes that found no room for a profile."""
    histories = RunHistories()
    graphs: defaultdict[str, RecentOutputs] = defaultdict(RecentOutputs)
    limits: dict[LimitMet, None] = {}
    for record in typed_records(lines):
        if run := histories.read(record):
            graphs[run.graph].add(run)
        elif isinstance(record, NoRoomRecord):
            limits[LimitMet(record.graph, record.node, record.cause)] = None
    for run in histories.open.values():
        graphs[run.graph].add(run)
    for recent in graphs.values():
        for counts in recent.coverage_by_axis.values():
            counts += Counter({words.UNRECORDED: recent.outputs - counts.total()})
    return {name: recent for name, recent in sorted(graphs.items()) if recent.outputs}, list(limits)


@spread
def tail(
    *,
    where: Where,
    run: Annotated[str | None, typer.Option(help="Only this run.")] = None,
    node: Annotated[str | None, typer.Option(help="Only this node.")] = None,
    action: Annotated[list[Action] | None, typer.Option(help="Only this action; may be repeated.")] = None,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object a line.")] = False,
) -> None:
    """Follow decisions as they are made, until Ctrl-C."""
    with where.open() as engine, suppress(KeyboardInterrupt):
        decisions = engine.decisions()
        output.warn("Following decisions from now on.", style="")
        wanted = (
            decision
            for decision in decisions
            if run in (None, decision.run_id)
            and node in (None, decision.node)
            and (not action or decision.action in action)
        )
        for decision in islice(wanted, count):
            if as_json:
                output.say_json(decision)
            else:
                output.show(_decision_line(decision))


def _decision_line(decision: Decision) -> Text:
    return Text.assemble(
        (f"{decision.action:<9}", _STYLES[decision.action]),
        inert(f"{decision.run_id or '-'} {decision.node or '-'}"),
        f"  {decision.state} fast={decision.fast:.3f} slow={decision.slow:.3f} {decision.coverage}",
        " shadow" if decision.shadow else "",
        (f"  {inert(decision.reason)}", "dim"),
    )
