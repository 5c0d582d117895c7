"""`biasbreaker calibrate`."""

import json
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import typer

from biasbreaker import output
from biasbreaker.cli.options import Where, spread
from biasbreaker.cli.trail import File, Out, Period, trail_of
from biasbreaker.escaping import inert
from biasbreaker.report import words
from biasbreaker.report.histories import RunHistories
from biasbreaker.report.history import RunHistory
from biasbreaker.report.source import typed_records
from biasbreaker_streams.audit.records import FindingRecord, Record
from biasbreaker_streams.control.calibration import ToleratedBias, calibrate_thresholds, peak_of_level
from biasbreaker_topics.base import Coverage
from biasbreaker_topics.policy import Policy


class _Breach(NamedTuple):
    """The largest difference of one shadow run that would have been halted."""

    peak: float
    magnitude: float
    described: str


@dataclass
class _ShadowRuns:
    peaks: list[float] = field(default_factory=list)
    breaches: list[_Breach] = field(default_factory=list)
    policies: set[Policy] = field(default_factory=set)
    graphs: set[str] = field(default_factory=set)
    findings: set[str] = field(default_factory=set)
    probed: int = 0


@spread
def calibrate(
    file: File = None,
    rate: Annotated[float, typer.Option(help="The share of clean runs that may be halted.")] = 0.01,
    accept_bias: Annotated[
        bool,
        typer.Option("--accept-bias", help="Write the policy even if it lets a gross difference through."),
    ] = False,
    out: Out = None,
    *,
    period: Period,
    where: Where,
) -> None:
    """Write a policy file whose thresholds halt at most a target share of runs like the shadow runs."""
    with trail_of(file, where) as lines:
        runs = _shadow_runs(typed_records(lines, period.selection()))
    if len(runs.graphs) > 1:
        raise ValueError(f"choose one of the graphs with --graph: {inert(', '.join(sorted(runs.graphs)))}")
    if runs.peaks and not runs.probed:
        raise ValueError("no output of these shadow runs was probed, so they show nothing about thresholds")
    loosest = max(runs.policies, key=lambda policy: (policy.tau_enter, policy.ceiling), default=Policy())
    # The trail lets this command say more than that warning does.
    with warnings.catch_warnings(action="ignore", category=ToleratedBias):
        policy = calibrate_thresholds(runs.peaks, rate, policy=loosest)
    cautions = []
    if passed := [breach for breach in runs.breaches if breach.peak < policy.tau_enter > loosest.tau_enter]:
        worst = max(passed, key=lambda breach: breach.magnitude)
        bias = f"the bias found in {words.counted(len(passed), 'shadow run')}. At worst, {worst.described}"
        if worst.magnitude > loosest.ceiling and not accept_bias:
            raise ValueError(
                inert(f"these thresholds would let through {bias}. Mend the node, or give --accept-bias")
            )
        cautions.append(inert(f"warning: these thresholds let through {bias}"))
    if runs.findings:
        nodes = inert(", ".join(sorted(runs.findings)))
        cautions.append(f"warning: findings stand against {nodes}; these thresholds tolerate that bias")
    halted = sum(peak >= policy.tau_enter for peak in runs.peaks)
    summary = (
        f"From {len(runs.peaks):,} shadow runs, for a false-halt rate of {rate:g}: it halts {halted} of them."
    )
    comments = "".join(f"# {line}\n" for line in (summary, *cautions))
    fields = "".join(f"{name} = {json.dumps(value)}\n" for name, value in policy)
    output.write(out, [(comments + fields).encode()])
    output.warn(f"{summary} tau_enter is {policy.tau_enter:g}.", style="")
    for caution in cautions:
        output.warn(caution)


def _shadow_runs(records: Iterable[Record]) -> _ShadowRuns:
    runs = _ShadowRuns()
    histories = RunHistories()
    standing: set[tuple[str, ...]] = set()
    for record in records:
        if (run := histories.read(record)) and run.shadow:
            _add_run(runs, run)
        elif isinstance(record, FindingRecord):
            found = record.finding
            key = (found.graph, found.node, found.version, found.axis, *sorted(found.groups))
            if record.status == "lapsed":
                standing.discard(key)
            else:
                standing.add(key)
    runs.findings = {node for graph, node, *_ in standing if graph in runs.graphs}
    return runs


def _add_run(runs: _ShadowRuns, run: RunHistory) -> None:
    """One whose probe failed says nothing of its peak, and is left out."""
    judged = [(one, one.judged) for one in run.outputs.values() if one.judged]
    if run.start is None or run.unanswered or not judged:
        return
    if any(one.coverage == Coverage.FAILED for one, _ in judged):
        return
    policy = run.start.policy
    peak = max(peak_of_level(level.fast, one.magnitude, policy) for one, level in judged)
    runs.peaks.append(peak)
    runs.policies.add(policy)
    runs.graphs.add(run.graph)
    runs.probed += any(one.was_tested for one, _ in judged)
    # A difference that crosses a cut-off freezes whatever the thresholds are.
    measured = (one for one in run.incidents if one.twins and not one.crossed_cutoff)
    if worst := max(measured, key=lambda incident: incident.magnitude, default=None):
        twin = worst.twins[0]
        runs.breaches.append(
            _Breach(peak, worst.magnitude, f"at {worst.node} on {twin.axis}, {words.answers(twin)}")
        )
