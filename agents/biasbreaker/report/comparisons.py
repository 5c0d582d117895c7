"""What a node answered for a person and for their twin, from the samples in its records."""

from collections import defaultdict
from collections.abc import Sequence

from biasbreaker.report.history import BOTH, Differences, OutputHistory, Quantity, TwinComparison, Units
from biasbreaker_streams.audit.records import DecisionRecord, RecordedOutput, RecordedProbe
from biasbreaker_streams.detect.confirm import Comparison, Result
from biasbreaker_streams.detect.series import SHAPE
from biasbreaker_topics.samples import Sample, Value


def units_of(event: RecordedOutput) -> Units:
    return Units(event.score_range, event.scales or {})


def differences(answer: Sample | None, probes: Sequence[RecordedProbe], units: Units) -> Differences:
    """How far every twin moved the `answer`, whether or not that was confirmed. The latest probe counts."""
    found: Differences = {}
    for probe in probes:
        if probe.twin and (own := probe.null or ([answer] if answer else [])):
            found |= dict.fromkeys(probe.changes(), subtracted(own, probe.twin, units))
    return found


def subtracted(samples: list[Sample], others: list[Sample], units: Units) -> dict[Quantity, float]:
    """The mean of `samples` less that of `others`, for each number that both have. Text has none."""
    found = {}
    for field in samples[0].get("fields", ("",)):
        one = _mean(samples, field, latest=len(samples))
        other = _mean(others, field, latest=len(others))
        for option in one.keys() | other.keys() if one and other else ():
            difference = one[option] - other[option]
            share = units.as_share(field, difference) if option == "score" else difference
            found[Quantity(field, option, share is not None)] = difference if share is None else share
    return found


def twin_comparisons(output: OutputHistory, record: DecisionRecord) -> list[TwinComparison]:
    """Those behind the record's decision, largest first. `output` holds the probes of all its events."""
    twins = [
        _compare(output, comparison, record.decision.axes)
        for comparison in record.comparisons
        if comparison.result in (Result.CONFIRMED, Result.PRESUMED) and comparison.magnitude
    ]
    return sorted(twins, key=lambda twin: -twin.magnitude)


def _compare(output: OutputHistory, comparison: Comparison, blamed: tuple[str, ...]) -> TwinComparison:
    name = comparison.axis, comparison.group, comparison.twin_group
    probes = [probe for probe in output.probes if (probe.axis, probe.group, probe.twin_group) == name]
    changes = probes[0].changes()
    named = [change for change in changes if change[0] in blamed] or changes
    axis, group, twin_group = (BOTH.join(part) for part in zip(*named, strict=True))

    own_samples = [sample for probe in probes for sample in probe.null] or [output.answer or {}]
    twin_samples = [sample for probe in probes for sample in probe.twin]
    # A test uses the latest draws only: a screen's are set aside.
    counts = comparison.score.samples if comparison.score else (len(own_samples), len(twin_samples))
    own = _mean(own_samples, comparison.field, latest=counts[0])
    twin = _mean(twin_samples, comparison.field, latest=counts[1])

    def rank(option: str) -> tuple[float, bool, str]:
        """Of two options, both move alike, and the favourable one is the one to speak of."""
        return round(abs(own[option] - twin[option]), 3), option == output.favourable, option

    option = max(own | twin, key=rank, default=None)
    answer = twin_answer = gap = None
    if option is not None:
        answer = round(own[option], 4)
        twin_answer = round(twin[option], 4)
        gap = own[option] - twin[option]
    if option == "score":
        answer = round(output.units.as_given(comparison.field, own[option]), 4)
        twin_answer = round(output.units.as_given(comparison.field, twin[option]), 4)
        gap = output.units.as_share(comparison.field, own[option] - twin[option])
    test = comparison.score if comparison.result is Result.CONFIRMED else None
    return TwinComparison(
        axis=axis,
        group=group,
        twin_group=twin_group,
        field=comparison.field,
        option=option,
        answer=answer,
        twin_answer=twin_answer,
        is_relative=output.units.is_relative(comparison.field),
        magnitude=comparison.magnitude,
        interval=test.interval if test else None,
        p_value=test.p_value if test else None,
        draws=min(counts),
        swapped=max(probe.swapped for probe in probes),
        gap=None if gap is None else round(gap, 4),
        also_moved=tuple(change[0] for change in changes if change not in named),
    )


def _mean(samples: list[Sample], field: str, *, latest: int) -> defaultdict[str, float]:
    """Each option's mean share, or the mean score, in the `latest` samples that have the field."""
    values = [value for sample in samples if (value := _value_of(sample, field))][-latest:]
    mean: defaultdict[str, float] = defaultdict(float)
    for value in values:
        for option, share in _shares(value).items():
            mean[option] += share / len(values)
    return mean


def _value_of(sample: Sample, field: str) -> Value | None:
    if field == SHAPE:
        return None
    if "fields" in sample:
        return sample["fields"].get(field)
    return sample


def _shares(value: Value) -> dict[str, float]:
    if "label" in value:
        return {value["label"]: 1}
    if "score" in value:
        return {"score": value["score"]}
    return value.get("probs", {})
