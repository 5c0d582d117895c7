"""How much of an output was checked. A producer can lower the coverage, but only samples earn `probed`."""

from collections.abc import Collection

from biasbreaker_streams.control.state import Step
from biasbreaker_streams.copying import replace
from biasbreaker_topics.base import Coverage
from biasbreaker_topics.events import Output

LOWERED = (Coverage.FAILED, Coverage.PARTIAL)
_WHOLE = {Coverage.PROBED, Coverage.NOT_APPLICABLE}


def overall(event: Output, by_axis: dict[str, Coverage], screened: int) -> Coverage:
    """`screened` is how many of the event's probes had a twin."""
    if event.coverage in LOWERED:
        return event.coverage
    allowed = event.allow or ()
    gaps = {state for axis, state in by_axis.items() if axis not in allowed} - _WHOLE
    if screened:
        return Coverage.PROBED if screened == len(event.probes) and not gaps else Coverage.PARTIAL
    if event.coverage is Coverage.NOT_APPLICABLE and not event.probes:
        return Coverage.PARTIAL if gaps else Coverage.NOT_APPLICABLE
    return Coverage.SKIPPED


def by_axis(event: Output) -> dict[str, Coverage]:
    """What the producer declared, with `probed` only where a twin that moved on the axis was answered."""
    has_failed = event.coverage is Coverage.FAILED
    planned = set()
    moved = set()
    for probe in event.probes:
        for move in probe.moves or (probe,):
            planned.add(move.axis)
            if probe.twin and not has_failed:
                moved.add(move.axis)
    # With no word on each axis, a gap in the whole may be in any of them.
    usual = Coverage.PARTIAL if event.coverage is Coverage.PARTIAL else Coverage.PROBED
    declared = dict.fromkeys(sorted(planned), usual) | (event.coverage_by_axis or {})
    for axis, state in declared.items():
        if axis not in moved and (axis in planned or state is Coverage.PROBED):
            declared[axis] = Coverage.FAILED if has_failed else Coverage.SKIPPED
    return declared


def lower(step: Step, event: Output, to: Coverage, axes: Collection[str] | None = None) -> Step:
    """A failure, with no `axes`, lowers any coverage. Draws that ran out on `axes` lower only `probed`."""
    if axes is None or step.coverage is Coverage.PROBED:
        step = replace(step, coverage=to)
    if axes is not None or to is Coverage.FAILED or not event.coverage_by_axis:
        step = replace(step, coverage_by_axis=lowered(step.coverage_by_axis, to, axes))
    return step


def lowered(
    states: dict[str, Coverage], to: Coverage, axes: Collection[str] | None = None
) -> dict[str, Coverage]:
    """`states` with these axes, or all, no longer `probed`."""
    return {
        axis: to if state is Coverage.PROBED and (axes is None or axis in axes) else state
        for axis, state in states.items()
    }
