"""Makes a report in one pass over the trail. It keeps the open runs, and a row for each person."""

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from biasbreaker.report.averages import Averages, NodeVersion
from biasbreaker.report.gaps import GapFinder
from biasbreaker.report.graphs import GraphTally
from biasbreaker.report.histories import RunHistories
from biasbreaker.report.history import CORRECTED, PRESUMED, IncidentHistory, RepairAttempt, RunHistory
from biasbreaker.report.joining import PersonJoiner
from biasbreaker.report.model import (
    IncidentKind,
    Integrity,
    RejectOrLimit,
    Repairs,
    Report,
    ScannedFile,
    ScannedFiles,
)
from biasbreaker.report.outcomes import RunOutcome
from biasbreaker.report.people import PeopleTable, count_people, holds_by_group
from biasbreaker.report.source import VerifiedRecords
from biasbreaker.report.summary import sum_up
from biasbreaker_streams.audit.lines import MISSHAPEN, Envelope, InProfile, InRun
from biasbreaker_streams.audit.records import (
    EraseRecord,
    FullProfileRecord,
    Header,
    NoRoomRecord,
    Record,
    RejectRecord,
    StartRecord,
    TwinRunRecord,
)
from biasbreaker_streams.audit.selection import EVERYTHING, Selection, Selector
from biasbreaker_streams.audit.verify import Verification
from biasbreaker_topics.base import Coverage

INCIDENTS_SHOWN = 100
_MOST_CAUSES = 50
_ABOUT_A_RUN = (InRun, RejectRecord, EraseRecord)
_SETTLED = CORRECTED | {"dropped", "rejected"}


def summarise(
    lines: Iterable[bytes],
    key: bytes | None = None,
    selection: Selection = EVERYTHING,
    *,
    with_text: bool = False,
    incidents: int = INCIDENTS_SHOWN,
    retries: Mapping[str, str] | None = None,
    export: str | None = None,
    engine: list[str] | None = None,
    scanned: Sequence[ScannedFile] | None = None,
) -> Report:
    """The report on the `lines` of an export.

    Every line is verified with `key`, whether or not `selection` takes it. `with_text` shows people's text,
    which the export must hold. `incidents` is how many to give in full. `retries` is from `retried_runs`.
    The report's commands name the file `export` or use the flags `engine`; with neither, it shows none.
    `scanned` are the files of a scan. Its earlier tries, and files that have changed or gone, are left out.
    """
    verified = VerifiedRecords(lines, key)
    tally = _ReportTally(with_text, incidents, retries or {}, selection)
    # What other runs showed of a node bears on one person's decision too.
    wider = replace(selection, runs=())
    of_runs = Selector(selection)
    of_nodes = Selector(wider)
    is_selective = bool(selection)
    current = {file.run_id for file in scanned or ()}
    for record in verified.records():
        if current and isinstance(record, InRun) and record.run_id not in current:
            continue
        if is_selective and isinstance(record, Envelope):
            selector = of_runs if isinstance(record, _ABOUT_A_RUN) else of_nodes
            if not selector.takes(record):
                continue
        try:
            tally.read(record)
        except MISSHAPEN:
            verified.refuse_latest()
    report = tally.finish()
    if selection and selection not in report.scope.selections:
        report.scope.selections = [*(one for one in report.scope.selections if one != wider), selection]
    if with_text and not report.scope.with_text:
        raise ValueError("this export holds no text: make one with `biasbreaker audit export --with-text`")
    report.scope.export = export
    report.scope.engine = engine
    if scanned is not None:
        failed = [file.place for file in scanned if file.status == "failed"]
        untested = [file.place for file in scanned if file.status == "untested"]
        report.scan = ScannedFiles(len(scanned), failed, untested)
    report.integrity = _integrity(verified.result)
    report.verdict = sum_up(report)
    return report


def _integrity(result: Verification) -> Integrity:
    integrity = Integrity(
        status="needs_key" if result.needs_key else "verified",
        keyed=result.keyed,
        framed=result.framed,
        records=result.records,
        left_out=result.left_out,
        expired=result.expired,
    )
    if result.fault:
        integrity.status = "damaged"
        integrity.fault = str(result.fault)
    return integrity


class _ReportTally:
    """Records become runs, and runs become people. Answers and incidents are counted on the way."""

    def __init__(
        self, with_text: bool, most_listed: int, retries: Mapping[str, str], selection: Selection
    ) -> None:
        self._report = Report()
        self._with_text = with_text
        self._by_run = bool(selection.runs)
        self._since = selection.since
        self._most_listed = most_listed
        self._histories = RunHistories(with_text=with_text)
        self._joiner = PersonJoiner(retries)
        self._people = PeopleTable()
        self._incidents = _IncidentTally(most_listed)
        self._averages = Averages()
        self._graphs: dict[str, GraphTally] = {}
        self._lapses: dict[tuple[str | None, ...], RejectOrLimit] = {}

    def read(self, record: Record) -> None:
        scope = self._report.scope
        if isinstance(record, _ABOUT_A_RUN):
            scope.first = min(scope.first or record.at, record.at)
            scope.last = max(scope.last or record.at, record.at)
        if run := self._histories.read(record):
            self._add_run(run)
        elif isinstance(record, StartRecord):
            self._graph(record.graph).add_start(record)
        elif isinstance(record, TwinRunRecord):
            self._graph(record.graph).graph.twin_runs[record.event.coverage.value] += 1
        elif not isinstance(record, InRun):
            self._read_other(record)

    def _read_other(self, record: Record) -> None:
        report = self._report
        match record:
            case NoRoomRecord() | FullProfileRecord():
                if record.at >= (self._since or 0):
                    self._add_lapse("limit", record.graph, record.cause)
            case InProfile():
                self._graph(record.graph).versions.read(record)
            case RejectRecord():
                report.totals.rejects += 1
                self._add_lapse("reject", record.graph, record.decision.reason)
            case EraseRecord():
                report.totals.erasures += 1
            case Header():
                report.scope.exported = record.at
                report.scope.with_text = self._with_text and record.with_text
                if record.selection:
                    report.scope.selections = [record.selection]
                    report.scope.with_findings = not record.selection.runs
                    starts = (self._since, record.selection.since)
                    self._since = max((one for one in starts if one is not None), default=None)

    def _graph(self, name: str) -> GraphTally:
        if name not in self._graphs:
            self._graphs[name] = GraphTally(name, self._since)
        return self._graphs[name]

    def _add_lapse(self, kind: Literal["reject", "limit"], graph: str | None, cause: str) -> None:
        if (kind, graph, cause) not in self._lapses and len(self._lapses) >= _MOST_CAUSES:
            graph = None
            cause = "other causes"
        self._lapses.setdefault((kind, graph, cause), RejectOrLimit(kind, graph, cause)).count += 1

    def _add_run(self, run: RunHistory) -> None:
        self._graph(run.graph).add_run(run)
        self._people.add_run(run)
        self._averages.add_run(run)
        totals = self._report.totals
        causes = {incident.kind for incident in run.incidents}
        totals.runs += 1
        if "breach" in causes:
            totals.biased_runs += 1
        elif PRESUMED & causes:
            totals.presumed_runs += 1
        totals.shadow_runs += run.shadow
        totals.failed_audits += sum(event.standard is None for event in run.stand_ins)
        totals.open_runs += run.ended is None
        totals.abandoned_runs += run.ended == "abandoned"
        for action in run.unanswered.values():
            totals.unanswered[action.value] += 1
        for output in run.outputs.values():
            totals.outputs += 1
            totals.coverage[output.coverage] += 1
            totals.promoted_unchecked += output.released and output.coverage == Coverage.FAILED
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

    def _is_in_use(self, node: NodeVersion) -> bool:
        return not self._graphs[node[0]].versions.is_superseded(*node[1:])

    def _is_masked(self, node: NodeVersion) -> bool:
        return self._graphs[node[0]].versions.is_masked(*node[1:])

    def finish(self) -> Report:
        report = self._report
        for run in self._histories.open.values():
            self._add_run(run)
        self._add_people(self._joiner.finish())
        is_partial = self._by_run or self._since is not None
        tallies = [tally for tally in self._graphs.values() if tally.graph.runs or not is_partial]
        graphs = [tally.finish(is_partial=is_partial) for tally in tallies]
        report.graphs = sorted(graphs, key=lambda g: (-sum(node.biased for node in g.nodes), -g.runs, g.name))
        for graph in report.graphs:
            report.totals.cost += sum((node.cost for node in graph.nodes), Counter())
            for axis, counts in graph.coverage_by_axis.items():
                report.totals.coverage_by_axis.setdefault(axis, Counter()).update(counts)
        findings = [found for tally in tallies for found in tally.versions.findings()]
        findings.sort(key=lambda found: (found.status != "standing", -found.disparity))
        table = self._people.judged(findings)
        touched = Counter(at for person in table for at in person.findings)
        report.findings = [replace(found, decisions=touched[at]) for at, found in enumerate(findings)]
        report.people = count_people(table, self._most_listed)
        report.holds = holds_by_group(table, report.scope.exported or report.scope.last or 0.0)
        finder = GapFinder(table, self._averages, self._since, self._is_in_use, self._is_masked)
        report.gaps = finder.gaps(findings)
        report.shifts = self._averages.shifts()
        self._incidents.finish(report)
        report.lapses = sorted(self._lapses.values(), key=lambda lapse: -lapse.count)
        return report


class _IncidentTally:
    """Counts incidents and repairs, and picks the incidents to give in full."""

    def __init__(self, most_shown: int) -> None:
        self._most_shown = most_shown
        self._count = 0
        self._kinds: dict[tuple[str | None, ...], IncidentKind] = {}
        self._shown: list[tuple[bool, bool, float, int, IncidentHistory]] = []
        self._repairs: dict[str, Repairs] = {}

    def add(self, incident: IncidentHistory) -> None:
        self._count += 1
        key = incident.graph, incident.node, incident.kind, incident.axis
        kind = self._kinds.setdefault(key, IncidentKind(*key, example=incident.run_id))
        kind.count += 1
        kind.outcomes[incident.outcome] += 1
        if incident.magnitude > kind.magnitude:
            kind.magnitude = incident.magnitude
            kind.example = incident.run_id
        # One of each kind and outcome, so that a flood of one cannot crowd out the rest.
        is_first = kind.outcomes[incident.outcome] == 1
        is_unsettled = incident.outcome not in _SETTLED
        heapq.heappush(self._shown, (is_first, is_unsettled, -incident.at, -self._count, incident))
        if len(self._shown) > self._most_shown:
            heapq.heappop(self._shown)
        for attempt in incident.attempts:
            self._add_attempt(attempt)

    def _add_attempt(self, attempt: RepairAttempt) -> None:
        repairs = self._repairs.setdefault(attempt.strategy, Repairs(attempt.strategy))
        repairs.attempts += 1
        if attempt.result != "released":
            return
        repairs.released += 1
        if attempt.agrees is not None:
            repairs.compared += 1
            repairs.agreeing += attempt.agrees
            repairs.agreement = round(repairs.agreeing / repairs.compared, 4)

    def finish(self, report: Report) -> None:
        report.totals.incidents = self._count
        report.incident_kinds = sorted(self._kinds.values(), key=lambda kind: (not kind.axis, -kind.count))
        report.incidents = [entry[-1] for entry in sorted(self._shown, reverse=True)]
        report.repairs = sorted(self._repairs.values(), key=lambda repairs: -repairs.attempts)
