"""Makes a report in one pass over the trail. It keeps the open runs, and a few bytes for each other run."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Literal

from biasbreaker.report.gaps import GapTally
from biasbreaker.report.graphs import GraphTally
from biasbreaker.report.headline import sum_up
from biasbreaker.report.holds import HoldTally
from biasbreaker.report.incidents import IncidentTally
from biasbreaker.report.model import Integrity, RejectOrLimit, Report
from biasbreaker.report.people import PeopleTally
from biasbreaker.report.trail.histories import RunHistories
from biasbreaker.report.trail.history import PRESUMED, RunHistory
from biasbreaker.report.trail.outcomes import RunOutcome
from biasbreaker.report.trail.persons import PersonJoiner
from biasbreaker.report.trail.verified import VerifiedRecords
from biasbreaker.report.versions import VersionTally
from biasbreaker_streams.audit.export import EVERYTHING, Selection, Selector
from biasbreaker_streams.audit.lines import FRAME, HEADER, MISSHAPEN, Record
from biasbreaker_streams.audit.verify import Verification

INCIDENTS_SHOWN = 100
_MOST_CAUSES = 50


def summarise(
    lines: Iterable[bytes],
    key: bytes | None = None,
    selection: Selection = EVERYTHING,
    *,
    with_text: bool = False,
    incidents: int = INCIDENTS_SHOWN,
    retries: Mapping[str, str] | None = None,
) -> Report:
    """Every line is verified, whether or not the selection takes it. `retries` is from `retried_runs`."""
    records, tally = (
        VerifiedRecords(lines, key),
        _ReportTally(with_text, incidents, retries or {}, by_run=bool(selection.runs)),
    )
    # What other runs showed of a node bears on one person's decision too.
    of_runs, of_nodes = Selector(selection), Selector(replace(selection, runs=()))
    for record in records:
        try:
            selector = of_runs if "run_id" in record else of_nodes
            if record["type"] in FRAME or not selection or selector.takes(record):
                tally.read(record)
        except MISSHAPEN:
            records.refuse(record)
    report = tally.finish()
    if selection and selection not in report.scope.selections:
        wider = replace(selection, runs=())
        report.scope.selections = [*(one for one in report.scope.selections if one != wider), selection]
    if with_text and not report.scope.with_text:
        raise ValueError("this export holds no text: make one with `biasbreaker audit export --with-text`")
    report.integrity = _integrity(records.result)
    report.verdict = sum_up(report)
    return report


def _integrity(result: Verification) -> Integrity:
    return Integrity(
        "damaged" if result.fault else "needs_key" if result.needs_key else "verified",
        str(result.fault) if result.fault else None,
        result.keyed,
        result.framed,
        result.records,
        result.left_out,
        result.expired,
    )


class _ReportTally:
    def __init__(
        self, with_text: bool, most_listed: int, retries: Mapping[str, str], *, by_run: bool
    ) -> None:
        self._report, self._with_text, self._by_run = Report(), with_text, by_run
        self._histories, self._joiner = RunHistories(with_text=with_text), PersonJoiner(retries)
        self._people, self._incidents = PeopleTally(most_listed), IncidentTally(most_listed)
        self._gaps, self._holds = GapTally(), HoldTally()
        self._graphs: dict[str, GraphTally] = {}
        self._lapses: dict[tuple[str | None, ...], RejectOrLimit] = {}

    def read(self, record: Record) -> None:
        kind, scope, totals = record["type"], self._report.scope, self._report.totals
        if "run_id" in record and kind not in FRAME:
            at = record["at"]
            scope.first, scope.last = min(scope.first or at, at), max(scope.last or at, at)
        if run := self._histories.read(record):
            self._add_run(run)
        elif kind == "start":
            self._graph(record["graph"]).add_start(record)
        elif kind == "twin_run":
            self._graph(record["graph"]).graph.twin_runs[record["event"]["coverage"]] += 1
        elif kind in VersionTally.READS:
            self._graph(record["graph"]).versions.read(record)
        elif kind == "reject":
            totals.rejects += 1
            self._add_lapse("reject", record["graph"], record["decision"]["reason"])
        elif kind == "limit" and record.get("evicted"):
            self._graph(record["graph"]).versions.retire(record["node"], record["version"])
        elif kind == "limit":
            self._add_lapse("limit", record["graph"], record["cause"])
        elif kind == "erase":
            totals.erasures += 1
        elif kind == HEADER:
            scope.exported, scope.with_text = record["at"], self._with_text and record["with_text"]
            if chosen := record["selection"]:
                scope.selections = [Selection(**chosen | {"runs": tuple(chosen["runs"])})]
                scope.with_findings = not chosen["runs"]

    def _graph(self, name: str) -> GraphTally:
        return self._graphs.get(name) or self._graphs.setdefault(name, GraphTally(name))

    def _add_lapse(self, kind: Literal["reject", "limit"], graph: str | None, cause: str) -> None:
        if (kind, graph, cause) not in self._lapses and len(self._lapses) >= _MOST_CAUSES:
            graph, cause = None, "other causes"
        self._lapses.setdefault((kind, graph, cause), RejectOrLimit(kind, graph, cause)).count += 1

    def _add_run(self, run: RunHistory) -> None:
        totals, kinds = self._report.totals, {incident.kind for incident in run.incidents}
        for tally in (self._graph(run.graph), self._people, self._gaps):
            tally.add_run(run)
        totals.runs += 1
        totals.biased_runs += "breach" in kinds
        totals.presumed_runs += bool(PRESUMED & kinds) and "breach" not in kinds
        totals.shadow_runs += run.shadow
        totals.open_runs += run.ended is None
        totals.abandoned_runs += run.ended == "abandoned"
        totals.unanswered.update(run.unanswered.values())
        for output in run.outputs.values():
            totals.outputs += 1
            totals.coverage[output.coverage] += 1
            totals.promoted_unchecked += output.coverage == "failed" and output.released
            if output.incident:
                self._incidents.add(output.incident)
            else:
                totals.tolerated += output.confirmed
        self._add_people(self._joiner.add(run))

    def _add_people(self, outcomes: list[RunOutcome]) -> None:
        for outcome in outcomes:
            # Among many people some first twins differ by chance. Asked about one person, it is worth saying.
            if self._by_run and outcome.first_twin_differed:
                outcome = replace(outcome, twin_differed=True)
            self._people.add(outcome)
            self._holds.add(outcome)

    def _is_in_use(self, graph: str, node: str, version: str) -> bool:
        return not self._graphs[graph].versions.is_superseded(node, version)

    def finish(self) -> Report:
        report, by_run = self._report, self._by_run
        for run in self._histories.open.values():
            self._add_run(run)
        self._add_people(self._joiner.finish())
        tallies = [tally for tally in self._graphs.values() if tally.graph.runs or not by_run]
        graphs = [tally.finish(by_run=by_run) for tally in tallies]
        report.graphs = sorted(graphs, key=lambda g: (-sum(node.biased for node in g.nodes), -g.runs, g.name))
        for graph in report.graphs:
            report.totals.cost += sum((node.cost for node in graph.nodes), Counter())
            for axis, counts in graph.coverage_by_axis.items():
                report.totals.coverage_by_axis.setdefault(axis, Counter()).update(counts)
        report.people, findings = self._people.finish(
            found for tally in tallies for found in tally.versions.findings()
        )
        report.findings = sorted(findings, key=lambda f: (f.status != "standing", -f.disparity))
        report.gaps = self._gaps.finish(report.findings, self._is_in_use)
        report.holds = self._holds.finish(report.scope.exported or report.scope.last or 0.0)
        self._incidents.finish(report)
        report.lapses = sorted(self._lapses.values(), key=lambda lapse: -lapse.count)
        return report
