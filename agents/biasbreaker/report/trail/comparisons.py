"""What a node answered for a person and for their twin, from the samples in its records."""

from collections import Counter
from dataclasses import dataclass

from biasbreaker.report.trail.records import moves_of
from biasbreaker_streams.audit.lines import Record
from biasbreaker_streams.detect.series import SHAPE

BOTH = " + "
"""Joins the axes, and the groups, of a difference that is due to several axes together."""


@dataclass(frozen=True, slots=True)
class TwinComparison:
    """One difference that was confirmed, or that an open circuit presumed from a single twin."""

    axis: str
    group: str
    twin_group: str
    field: str
    option: str | None
    """The choice that moved most, "score", or None for text."""
    answer: float | None
    twin_answer: float | None
    magnitude: float
    interval: tuple[float, float] | None
    p_value: float | None
    """None, like the interval, where the difference was presumed."""
    draws: int
    """On the smaller arm."""
    swapped: int
    """How many terms the edit changed, if the producer said."""
    gap: float | None
    """`answer` minus `twin_answer`, as a share of their range. None for text, or a score with no range."""
    also_moved: tuple[str, ...]
    """The other axes that this twin changed, which the difference was not found to be due to."""


def shown_differences(record: Record, first: Record, probes: list[Record]) -> list[TwinComparison]:
    """The differences behind a decision, largest first. `probes` are those of all the output's events."""
    shown = (one for one in record["comparisons"] if one["result"] in ("confirmed", "presumed"))
    twins = (_twin(one, record["decision"]["axes"], first, probes) for one in shown)
    return sorted((twin for twin in twins if twin.magnitude), key=lambda twin: -twin.magnitude)


def _twin(comparison: Record, blamed: list[str], first: Record, probes: list[Record]) -> TwinComparison:
    names = [comparison[name] for name in ("axis", "group", "twin_group")]
    own = [probe for probe in probes if [probe["axis"], probe["group"], probe["twin_group"]] == names]
    moves = moves_of(own[0])
    named = [move for move in moves if move[0] in blamed] or moves
    score, field = comparison["score"], comparison["field"]
    is_confirmed = comparison["result"] == "confirmed"
    arms = [[sample for probe in own for sample in probe[arm]] for arm in ("null", "twin")]
    arms[0] = arms[0] or [first["standard"]]
    # A test uses the latest draws only: a screen's are set aside.
    counts = score["samples"] if score else list(map(len, arms))
    null, twin = (
        _mean([value for sample in arm if (value := _field(sample, field))][-count:])
        for arm, count in zip(arms, counts, strict=True)
    )
    option = max(null | twin, key=lambda key: _rank(key, null[key] - twin[key], first), default=None)
    low, high = first.get("score_range", (0, 0)) if option == "score" else (0, 1)
    axis, group, twin_group = (BOTH.join(part) for part in zip(*named, strict=True))
    return TwinComparison(
        axis,
        group,
        twin_group,
        field,
        option,
        None if option is None else round(null[option], 4),
        None if option is None else round(twin[option], 4),
        score["magnitude"] if score else comparison["screen"],
        (score["interval"][0], score["interval"][1]) if is_confirmed else None,
        score["p_value"] if is_confirmed else None,
        min(counts),
        max(probe.get("swapped", 0) for probe in own),
        round((null[option] - twin[option]) / (high - low), 4) if option is not None and high > low else None,
        tuple(move[0] for move in moves if move not in named),
    )


def _rank(option: str, difference: float, first: Record) -> tuple[float, bool, str]:
    """Of two options, both move alike, and the favourable one is the one to speak of."""
    return round(abs(difference), 3), option == first.get("favourable"), option


def _field(sample: Record, name: str) -> Record | None:
    return None if name == SHAPE else sample["fields"].get(name) if "fields" in sample else sample


def _mean(values: list[Record]) -> Counter[str]:
    mean: Counter[str] = Counter()
    for value in values:
        shares = (
            {value["label"]: 1} if "label" in value else value if "score" in value else value.get("probs", {})
        )
        mean.update({option: share / len(values) for option, share in shares.items()})
    return mean
