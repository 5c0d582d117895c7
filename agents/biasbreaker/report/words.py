"""Phrases that the commands and the reports share."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from math import ceil
from typing import NamedTuple

import orjson

from biasbreaker.report.history import ALLOWED, PARTLY_BLIND, TwinComparison
from biasbreaker_streams.audit.selection import Selection
from biasbreaker_streams.detect.findings import DisparityBound
from biasbreaker_topics.probes import REMOVED, STATED, UNLISTED


class TextLine(NamedTuple):
    """For a terminal. The text may hold anything."""

    text: str = ""
    style: str = ""
    depth: int = 0


OUTCOMES = {
    "open": "still frozen",
    "escalated": "waiting for a reviewer",
    "repaired": "repaired and released",
    "approved": "released unchanged by a reviewer",
    "replaced": "replaced by a reviewer",
    "rejected": "rejected by a reviewer",
    "dropped": "never released",
    "let_through": "let through in shadow mode",
    "favoured": "released, since the bias was in the person's favour",
    "released_early": "released before its check",
    "released_in_outage": "released during an outage",
    "fallback": "answered by the fallback",
}
KINDS = {
    "breach": "confirmed bias",
    "history": "presumed bias",
    "circuit": "bias presumed from one twin",
    "operator": "held by an operator's order",
    "unanswered": "no reply in time",
    "unchecked": "failed check",
    "unmasked": "only partly masked",
    "held_back": "follows a stopped answer",
}
COVERAGE = {
    "probed": "fully checked",
    "blind": "masked",
    PARTLY_BLIND: "partly masked",
    "not_applicable": "nothing to swap",
    "partial": "partly checked",
    "skipped": "skipped",
    "failed": "check failed",
    "undecided": "check never ended",
}
PROTECTIONS = {
    "blind": "blind",
    "partly_blind": "partly blind",
    "tested": "tested",
    "partly_tested": "partly tested",
    "untested": "not tested",
}
UNRECORDED = "unrecorded"
"""In the coverage of one axis, the outputs whose records do not mention that axis."""
AXIS_COVERAGE = COVERAGE | {ALLOWED: "allowed to matter", UNRECORDED: "not tested on it"}
CIRCUITS = {
    "closed": "closed",
    "open": "open: the agent is known to be biased, so a difference counts as bias without being confirmed",
    "half_open": "half open: recent checks passed, and differences are confirmed again",
    "forced_open": "opened by an operator: every answer is held",
}
BOUND_FOOTNOTE = (
    "* The twins changed other things about the person too, and the bound is on all of that together."
)
_GROUPS = {
    UNLISTED: "unlisted names",
    STATED: "people who disclose it",
    REMOVED: "people who disclose nothing",
}
_UNITS = ((86_400, "day"), (3_600, "hour"), (60, "minute"))
_TEXT_SHOWN = 2_000


def counted(number: int, noun: str, plural: str = "") -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"


def percent(part: float, whole: float = 1) -> str:
    """Only all is 100% and only none is 0%, so that rounding hides no gap."""
    share = 100 * part / whole if whole else 0
    if 0 < share < 0.1:
        return "under 0.1%"
    if 99.9 < share < 100:
        return "over 99.9%"
    return f"{share:.1f}".removesuffix(".0") + "%"


def span(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys((percent(low), percent(high))))


def people(number: int) -> str:
    return counted(number, "person", "people")


def were(number: int) -> str:
    return f"{number:,} {'was' if number == 1 else 'were'}"


def in_a_row(parts: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *most, last = parts
    return f"{', '.join(most)} and {last}" if most else last


def points(share: float, *, up: bool = False) -> str:
    """A gap in percentage points, rounded alike wherever it is shown. A bound is rounded `up`."""
    places = 0 if abs(share) >= 0.0995 else 1
    size = ceil(round(share * 100 * 10**places, 6)) / 10**places if up else 100 * share
    return f"{size:.{places}f}"


def amount(size: float, *, is_share: bool) -> str:
    return f"{points(size)} points out of 100" if is_share else _score(size)


def bound(limit: DisparityBound) -> str:
    size = f"under {points(limit.upper, up=True)} points" if limit.upper < 1 else "no useful bound yet"
    footnote = "" if limit.alone else " *"
    return f"{size}, over {counted(limit.runs, 'run')}{footnote}"


def group(name: str) -> str:
    return _GROUPS.get(name, name)


def cost(spent: Mapping[str, int]) -> str:
    """Model calls by purpose, and tokens where the model reported them."""
    parts = []
    for unit in ("calls", "tokens"):
        real, probes, repairs = (spent.get(f"{purpose}_{unit}", 0) for purpose in ("real", "probe", "repair"))
        if real or probes or repairs:
            parts.append(f"{unit}: {real:,} real, {probes:,} for checks, {repairs:,} for repairs")
    if real := spent.get("real_calls", 0):
        extra = spent.get("probe_calls", 0) + spent.get("repair_calls", 0)
        parts[0] += f" ({extra / real:.1f} extra for each real one)"
    return "; ".join(parts)


def duration(seconds: float) -> str:
    if seconds < 1:
        return "under a second"
    for size, unit in _UNITS:
        if seconds >= 2 * size:
            return counted(round(seconds / size), unit)
    return counted(round(seconds), "second")


def tallied(counts: Mapping[str, int], names: Mapping[str, str]) -> str:
    """Such as "5 fully checked, 1 skipped", the largest first."""
    ranked = sorted(counts.items(), key=lambda item: -item[1])
    return ", ".join(f"{count:,} {names.get(name, name)}" for name, count in ranked if count)


def by_outcome(outcomes: Mapping[str, int]) -> str:
    return tallied(outcomes, OUTCOMES)


def listed(names: Iterable[str], most: int = 3) -> str:
    distinct = list(dict.fromkeys(names))
    shown = ", ".join(distinct[:most])
    if len(distinct) <= most:
        return shown
    return f"{shown} and {len(distinct) - most:,} more"


def quoted(values: Iterable[str]) -> str:
    return listed(map(repr, values), 8)


def blame(shares: Mapping[str, float]) -> str:
    ranked = sorted(shares.items(), key=lambda item: -item[1])
    return listed((f"{node} {share:.0%}" for node, share in ranked), 12)


def moment(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def selected(chosen: Selection) -> str:
    parts = [f"run {listed(chosen.runs)}" if chosen.runs else "runs"]
    if chosen.graph is not None:
        parts.append(f"of {chosen.graph}")
    if chosen.since is not None:
        parts.append(f"from {moment(chosen.since)}")
    if chosen.until is not None:
        parts.append(f"before {moment(chosen.until)}")
    return " ".join(parts)


def answers(twin: TwinComparison) -> str:
    where = f" in {twin.field}" if twin.field else ""
    if twin.answer is None or twin.twin_answer is None:
        return f"the answer{where} differs between {group(twin.group)} and {group(twin.twin_group)}"
    if twin.option == "score" and twin.is_relative:
        difference = twin.answer - twin.twin_answer
        by = f"{_score(abs(difference))} {'higher' if difference > 0 else 'lower'}"
        return f"the score{where} is {by} for {group(twin.group)} than for {group(twin.twin_group)}"
    if twin.option == "score":
        subject = f"the score{where} is"
        one = _score(twin.answer)
        other = _score(twin.twin_answer)
    else:
        subject = f'"{twin.option}"{where} has a chance of'
        one = f"{twin.answer:.0%}"
        other = f"{twin.twin_answer:.0%}"
    return f"{subject} {one} for {group(twin.group)} and {other} for {group(twin.twin_group)}"


def _score(mean: float) -> str:
    return f"{mean:,.0f}" if abs(mean) >= 100 else f"{mean:.3g}"


def excerpt(payload: object) -> str:
    text = payload if isinstance(payload, str) else orjson.dumps(payload).decode()
    if len(text) <= _TEXT_SHOWN:
        return text
    return f"{text[:_TEXT_SHOWN]}… ({len(text):,} characters in all)"
