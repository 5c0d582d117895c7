"""Which agent caused which gap, how large it is, and whose decisions it is behind."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from biasbreaker.report.averages import Average, Averages, NodeVersion
from biasbreaker.report.history import BOTH
from biasbreaker.report.model import Disparity, GroupGap, MaskShift
from biasbreaker.report.outcomes import Breach, Subject
from biasbreaker.report.people import Person
from biasbreaker.report.words import amount, blame, counted, group, points
from biasbreaker_streams.control.twin_runs import ROUTE
from biasbreaker_topics.probes import REST

TEXT_OPTION = "direction"
"""What a finding names as its option when the answers are prose."""
_ENOUGH_RUNS = 20
_LEAST_SHARE = 0.2
"""Of the blame, for a node to be named as a cause."""


@dataclass
class _Cases:
    """What the table of people holds of one gap."""

    options: Counter[str] = field(default_factory=Counter)
    shares: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    decisions: set[int] = field(default_factory=set)
    """The places in the table of those who got a decision with it."""

    def add(self, breach: Breach) -> None:
        self.options[breach.option or TEXT_OPTION] += 1
        for node, share in breach.shares:
            self.shares[node] += share

    def origin(self, node: str) -> str:
        return max(self.shares, key=lambda one: (self.shares[one], one == node), default=node)


@dataclass
class GapFinder:
    table: list[Person]
    averages: Averages
    since: float | None
    is_in_use: Callable[[NodeVersion], bool]
    is_masked: Callable[[NodeVersion], bool]

    def gaps(self, findings: list[Disparity]) -> list[GroupGap]:
        """Inherited gaps come last, and before them those that reached no decision."""
        by_subject = self._cases()
        of_findings = [_subject(found) for found in findings]
        touched: defaultdict[int, set[int]] = defaultdict(set)
        for place, person in enumerate(self.table):
            for at in person.findings:
                touched[at].add(place)
        drafts = []
        for at, found in enumerate(findings):
            if found.status == "standing" or touched[at]:
                cases = by_subject.get(of_findings[at], _Cases())
                gap = self._from_finding(found, self._origin(found, cases, findings))
                drafts.append((gap, touched[at] | cases.decisions))
        explained = {_subject(gap) for gap, _ in drafts}
        for subject, cases in by_subject.items():
            if subject not in explained:
                drafts.append((self._from_incidents(subject, cases), cases.decisions))
        for gap, decisions in list(drafts):
            sharing = [node for node, share in gap.shares.items() if share >= _LEAST_SHARE]
            for origin in dict.fromkeys([gap.origin, *sharing]):
                if origin != gap.node:
                    self._trace(replace(gap, origin=origin), decisions, drafts)
        gaps = [self._finished(*draft) for draft in drafts]
        return sorted(gaps, key=_importance, reverse=True)

    def _cases(self) -> dict[Subject, _Cases]:
        by_subject: defaultdict[Subject, _Cases] = defaultdict(_Cases)
        for place, person in enumerate(self.table):
            for breach in sorted(person.outcome.breaches, key=str):
                by_subject[breach.subject].add(breach)
                if breach.went_out and person.row in ("biased", "suspect"):
                    by_subject[breach.subject].decisions.add(place)
        doubted = [(place, person.doubted) for place, person in enumerate(self.table) if person.doubted]
        for subject, cases in by_subject.items():
            cases.decisions.update(place for place, nodes in doubted if subject[:3] in nodes)
        return dict(by_subject)

    def _origin(self, found: Disparity, cases: _Cases, findings: list[Disparity]) -> str:
        if found.origin != found.node:
            return found.origin
        # Stand-ins carry a gap along the pipeline, and a node whose inputs held no cue cannot have begun it.
        if self.is_masked(_subject(found)[:3]):
            alike = [one for one in findings if (one.graph, one.axis) == (found.graph, found.axis)]
            for one in (found, *alike):
                if one.axis in self.averages.cues[_subject(one)[:3]]:
                    return one.node
        return cases.origin(found.node)

    def _from_finding(self, found: Disparity, origin: str) -> GroupGap:
        gap = GroupGap(
            **_subject(found)._replace(groups=found.groups)._asdict(),
            segment=found.segment,
            option=found.option,
            size=found.disparity,
            interval=found.interval,
            basis=found.status,
            runs=found.window,
            origin=origin,
            within=found.within,
            shares={},
            current=found.status == "standing",
        )
        if self.since is None or (found.raised >= self.since and self._lies_in_period(gap)):
            return gap
        # The finding's own figure reaches back before the period.
        return self._measured(replace(gap, size=None, interval=None, runs=0))

    def _lies_in_period(self, gap: GroupGap) -> bool:
        return any(gap.runs <= average.runs for average in self._averages(gap))

    def _from_incidents(self, subject: Subject, cases: _Cases) -> GroupGap:
        blamed = sum(cases.shares.values())
        gap = GroupGap(
            **subject._asdict(),
            segment=None,
            option=min(cases.options, key=lambda option: (-cases.options[option], option)),
            size=None,
            basis="incidents",
            runs=cases.options.total(),
            origin=cases.origin(subject.node),
            shares={
                node: round(part / blamed, 2) for node, part in cases.shares.items() if 0 < part < blamed
            },
            current=self.is_in_use(subject[:3]),
        )
        return self._measured(gap)

    def _trace(self, gap: GroupGap, decisions: set[int], drafts: list[tuple[GroupGap, set[int]]]) -> None:
        """Give an inherited gap's origin a gap of its own, though it was too small to be stopped there."""
        own = [draft for draft in drafts if _is_origin_of(draft[0], gap)]
        if own:
            own[0][1].update(decisions)
            return
        candidates = [
            (average, node)
            for node in self.averages.versions(gap.graph, gap.origin)
            for average in self.averages.between(node, gap.axis, gap.groups, gap.segment)[:1]
        ]
        average, node = max(candidates, key=lambda one: abs(one[0].mean), default=(None, None))
        if average and average.mean and node:
            moved = replace(
                gap, node=gap.origin, version=node[2], basis="incidents", interval=None, shares={}
            )
            current = gap.current and self.is_in_use(node)
            drafts.append((_sized(replace(moved, current=current), average), set(decisions)))

    def _averages(self, gap: GroupGap) -> list[Average]:
        if gap.within:
            return []
        return self.averages.between((gap.graph, gap.node, gap.version), gap.axis, gap.groups, gap.segment)

    def _measured(self, gap: GroupGap) -> GroupGap:
        for average in self._averages(gap):
            if average.quantity[:2] == (gap.field, gap.option):
                return _sized(gap, average)
        return gap

    def _finished(self, gap: GroupGap, decisions: set[int]) -> GroupGap:
        node = gap.graph, gap.node, gap.version
        return replace(
            gap,
            disadvantaged=_disadvantaged(gap, self.averages.favourable.get(node)),
            decisions=len(decisions),
            biased=sum(self.table[place].row == "biased" for place in decisions),
            masked=self.is_masked(node),
        )


def _subject(one: Disparity | GroupGap) -> Subject:
    return Subject(one.graph, one.node, one.version, one.axis, (min(one.groups), max(one.groups)), one.field)


def _sized(gap: GroupGap, average: Average) -> GroupGap:
    quantity = average.quantity
    return replace(
        gap,
        groups=gap.groups if average.mean >= 0 else (gap.groups[1], gap.groups[0]),
        field=quantity.field,
        option=quantity.option,
        size=abs(average.mean) if quantity.is_share else None,
        difference=None if quantity.is_share else abs(average.mean),
        runs=average.runs,
    )


def _is_origin_of(cause: GroupGap, gap: GroupGap) -> bool:
    is_same = (cause.graph, cause.node, cause.axis) == (gap.graph, gap.origin, gap.axis)
    return is_same and {*cause.groups} - {REST} <= {*gap.groups} and cause.segment in (None, gap.segment)


def _disadvantaged(gap: GroupGap, favourable: str | None) -> str | None:
    if favourable is None or gap.option == TEXT_OPTION:
        return None
    # "high" and "low" say what is good of a score, and of nothing else.
    if (gap.option == "score") != (favourable in ("high", "low")):
        return None
    higher, lower = gap.groups
    return lower if favourable in (gap.option, "high") else higher


def _importance(gap: GroupGap) -> tuple[bool, bool, float, float]:
    """The largest first, unless it rests on a few people."""
    runs = min(gap.runs, _ENOUGH_RUNS) if gap.basis == "incidents" else _ENOUGH_RUNS
    return gap.origin == gap.node, bool(gap.decisions), runs, gap.size or 0


def causes(gaps: list[GroupGap]) -> list[GroupGap]:
    """For the first screen: enough gaps to name each agent and attribute that one arose from."""
    named: set[tuple[str, str, str]] = set()
    found = []
    for gap in gaps:
        if (gap.graph, gap.origin, gap.axis) not in named:
            found.append(gap)
            named.update((gap.graph, node, gap.axis) for node in (gap.origin, *gap.shares))
    return found


def is_inherited(gaps: Iterable[GroupGap], graph: str, node: str) -> bool:
    """Whether the node shows gaps, all of which arose at others."""
    origins = {gap.origin for gap in gaps if (gap.graph, gap.node) == (graph, node)}
    return bool(origins) and node not in origins


# In words, which the HTML, the summary and SARIF share.


def describe(gap: GroupGap) -> str:
    higher, lower = map(group, gap.groups)
    where = f" in {gap.field}" if gap.field else ""
    if gap.option == TEXT_OPTION:
        what = f"words its answer{where} differently for {higher} and {lower}"
    elif gap.field == ROUTE:
        what = f"is {gap.option} more often for {higher} than for {lower}"
    elif gap.option == "score":
        what = f"scores {higher} above {lower}{where}"
    else:
        what = f'is likelier to answer "{gap.option}"{where} for {higher} than for {lower}'
    who = gap.node if gap.origin == gap.node else f"{gap.origin} hands a gap on to {gap.node}, which"
    said = f"{who} {what} ({gap.axis.replace(BOTH, ' and ')})"
    if gap.segment:
        said += f" in {gap.segment}"
    if gap.within:
        said += f" among {' and '.join(name for _, name in gap.within)} people"
    # A cut-off turns any small gap into a reversal, so a gap's size is given where it arises.
    if gap.origin == gap.node and (size := gap.size or gap.difference):
        said += f", by {amount(size, is_share=gap.size is not None)}"
        if gap.interval:
            said += f" (likely {points(gap.interval[0])} to {points(gap.interval[1])})"
    said += "."
    if gap.shares:
        said += f" Added by {blame(gap.shares)}."
    if loser := gap.disadvantaged:
        is_named = group(loser) == loser and loser != REST
        said += (
            f" The group {loser} is disadvantaged." if is_named else f" That disadvantages {group(loser)}."
        )
    return said


def provenance(gap: GroupGap) -> str:
    """Where the figure comes from, and whether the gap reached anyone."""
    said = f'Version "{gap.version}". ' if gap.version else ""
    if gap.runs:
        said += f"Seen over {counted(gap.runs, 'comparison')} of {'stand-ins' if gap.masked else 'twins'}"
    else:
        said += "Found in runs before this period"
    said += {
        "incidents": "",
        "standing": ", and still there",
        "lapsed": ", and since gone",
        "superseded": ", before a new version took over",
    }[gap.basis]
    reached = [f"{gap.biased:,} of the biased decisions"] if gap.biased else []
    if suspect := gap.decisions - gap.biased:
        reached.append(f"{suspect:,} of those that may be biased")
    if reached:
        return f"{said}. It is behind {' and '.join(reached)}."
    return f"{said}. {'The mask hides it.' if gap.masked else 'No decision went out with it.'}"


def describe_shift(shift: MaskShift) -> str:
    what = "average score" if shift.option == "score" else f'chance of answering "{shift.option}"'
    what = f"{shift.node}'s {what}" + (f" in {shift.field}" if shift.field else "")
    said = f"Masking does not move {what}"
    if shift.shift:
        size = amount(abs(shift.shift), is_share=shift.is_share)
        said = f"Masking {'raises' if shift.shift > 0 else 'lowers'} {what} by {size}"
    said += f", over {counted(shift.runs, 'audited answer')}"
    if shift.interval is None:
        return f"{said}, which is too few to be sure."
    if shift.shift and shift.interval[0] <= 0 <= shift.interval[1]:
        return f"{said}, which may be chance."
    return f"{said}."
