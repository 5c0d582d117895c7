"""What `verify` and `replay` found, in words."""

from collections import Counter
from collections.abc import Iterable, Iterator

from biasbreaker.report.trail.words import Line, counted, selected
from biasbreaker_streams.audit.export import Selection
from biasbreaker_streams.audit.replay import Replay
from biasbreaker_streams.audit.verify import Verification
from biasbreaker_streams.audit.what_if import Prospect

LISTED = 20

_NEEDS_KEY = "NOT VERIFIED: the trail is keyed. Set BIASBREAKER_AUDIT_KEY."
_ENDS_UNDER_OTHER_KEY = (
    "It ends under an earlier key, whose holder could have rewritten it. Export again under the current key."
)
_PROSPECTS = {
    ("passed", "frozen"): "Passed, and would be frozen",
    ("frozen", "passed"): "Frozen, and would pass",
    ("passed", "unknown"): "Passed, and cannot be judged",
    ("frozen", "unknown"): "Frozen, and cannot be judged",
    ("frozen", "frozen"): "Frozen either way",
    ("passed", "passed"): "Passed either way",
}


def verified(result: Verification, every: bool) -> Iterator[Line]:
    if not result.ok:
        yield 0, "bold red", f"FAILED at {result.fault}" if result.fault else _NEEDS_KEY
        return
    runs = f"{counted(result.sealed_runs, 'sealed run')}, {len(result.open_runs):,} open"
    yield 0, "bold green", f"OK: {counted(result.records, 'record')}; {runs}."
    shown = result.open_runs[: None if every else LISTED]
    yield from _listing([f"open: {run_id}" for run_id in shown], len(result.open_runs))
    if result.header and (chosen := result.header["selection"]):
        left_out = f"{counted(result.left_out, 'record')} left out on the exporter's word"
        yield 0, "", f"It holds only {selected(Selection(**chosen))}, with {left_out}."
    if result.expired:
        yield 0, "", f"{counted(result.expired, 'older record')} had expired."
    if not result.framed:
        yield 0, "", "No header and footer vouch for it, so records may be missing."
    if result.keyed:
        yield 0, "", "The chain is keyed: only a holder of the key could have rebuilt it."
        if result.under_other_keys:
            yield 0, "", f"Under an earlier key: {counted(result.under_other_keys, 'line')}."
        if result.ends_under_other_key:
            yield 0, "yellow", _ENDS_UNDER_OTHER_KEY
    else:
        yield 0, "", "The chain is not keyed: it shows damage, but anyone could have rebuilt it."


def doubts(result: Verification) -> Iterator[Line]:
    """For a command whose main job is not to verify."""
    if result.fault:
        yield 0, "bold red", f"The trail does not verify, so do not rely on this: {result.fault}"
    elif result.needs_key:
        yield 0, "yellow", _NEEDS_KEY


def replayed(result: Replay) -> Iterator[Line]:
    done = f"Replayed {counted(result.decisions, 'decision')} of {counted(result.runs, 'run')}"
    among = f"{counted(result.repairs, 'repair')} and {counted(result.reviews, 'review')} among them"
    differing = result.differing_runs
    found = f"a DIFFERENCE in {counted(differing, 'run')}" if differing else "no difference"
    yield 0, "bold green" if result.ok else "bold red", f"{done}, {among}: {found}."
    for one in result.differences:
        values = f"recorded {one.recorded!r}, replayed {one.replayed!r}"
        yield 1, "", f"line {one.line:,}, run {one.run_id}, {one.field}: {values}"
    if differing > len(result.differences):
        yield 1, "", f"and {differing - len(result.differences):,} more"
    if result.unreplayed:
        lost = counted(result.unreplayed, "decision")
        yield 0, "", f"Not replayed: {lost} after a difference, or of a run whose start is missing."
    if result.rejects:
        yield 0, "", f"Not replayed: {counted(result.rejects, 'rejected message')}, held only as a digest."


def prospects(found: Iterable[Prospect], every: bool) -> list[Line]:
    counts, listed = Counter[tuple[str, str]](), {kind: list[str]() for kind in _PROSPECTS}
    was, would_be = Counter[str](), Counter[str]()
    for one in found:
        counts[one.was, one.would_be] += 1
        was[one.was] += 1
        would_be[one.would_be] += 1
        if every or (one.was != one.would_be and counts[one.was, one.would_be] <= LISTED):
            where = f" at {one.node}" if one.node else ""
            listed[one.was, one.would_be].append(f"{one.run_id}{where}{one.reason and ': '}{one.reason}")
    frozen = f"{would_be['frozen']:,} would have been frozen ({was['frozen']:,} were)"
    summary = f"Of {counted(was.total(), 'run')}, {frozen}, and {would_be['unknown']:,} cannot be judged."
    said = [(0, "bold", summary)]
    for kind, title in _PROSPECTS.items():
        said += [(0, "bold", f"{title}: {counts[kind]:,}"), *_listing(listed[kind], counts[kind])]
    return said


def _listing(shown: list[str], total: int) -> Iterator[Line]:
    yield from ((1, "", text) for text in shown)
    if 0 < len(shown) < total:
        yield 1, "", f"and {total - len(shown):,} more, which --all lists"
