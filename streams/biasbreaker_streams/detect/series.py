"""Sorts an event's samples into series, one for each field of a probe, and keeps text off the trail."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import sqrt
from typing import Any
from zlib import crc32

import numpy as np

from biasbreaker_streams.copying import replace
from biasbreaker_streams.detect.distance import (
    COSINE,
    LABELS,
    PROBS,
    SCORE,
    choice_gap,
    cosine_distance,
    hashed_ngrams,
    is_choice,
    is_text,
    normalised,
    pack,
    score_gap,
    score_scale,
    sketch,
    span_of,
    unit,
    unpack,
)
from biasbreaker_streams.detect.score import BiasScore, score_choices, score_distances, score_numbers
from biasbreaker_topics.codec import BadInput
from biasbreaker_topics.events import Output
from biasbreaker_topics.evidence import Shift
from biasbreaker_topics.probes import PathDraws, Probe
from biasbreaker_topics.samples import Answer, Scale, Scales, Value

WHOLE = ""
"""The field name of an output that has no fields."""
SHAPE = "(shape)"
"""A label for which fields a structured output has: leaving one out is an answer too."""

NULL = "n"
TWIN = "t"
UNTESTED = "-"
_FIRST_PART = 0x100
Range = tuple[float, float] | None

NGRAMS = "ngrams"
_WITHOUT_TEXT = frozenset(("probs", "label", "score"))

PartKey = tuple[tuple[str, ...], bool]
"""A partial twin's axes, and whether it is local."""


def part_arm(number: int) -> str:
    """The arm of a probe's partial twin."""
    return chr(_FIRST_PART + number)


def fields_of(sample: Answer) -> dict[str, Value]:
    if "fields" not in sample:
        return {WHOLE: sample}
    if WHOLE in sample["fields"] or SHAPE in sample["fields"]:
        raise BadInput(f"a field needs a name, and {SHAPE!r} is taken")
    shape = crc32("\0".join(sorted(sample["fields"])).encode())
    return {**sample["fields"], SHAPE: {"label": f"{shape:08x}"}}


@dataclass
class Series:
    """All the answers that one field of a node gave in one probe. To add to a stored one, take a `copy`."""

    estimator: str = ""
    score_range: Range = None
    arms: str = ""
    values: list[Any] = field(default_factory=list)
    """Probabilities, numbers, or for text each sample's distances to the earlier ones."""
    packed: list[str] = field(default_factory=list)
    """The vectors behind those distances. A replay has none, and needs none."""
    least_scale: float | None = None
    """For scores without a range: see `score_scale`."""
    scale: Scale | None = None
    """For those too, if the producer gave one. It outranks `least_scale`."""

    def copy(self) -> "Series":
        return replace(self, values=[*self.values], packed=[*self.packed])

    def add(self, sample: Value, arm: str, embedder: str) -> Value:
        """Append a sample, and return it as the audit trail may hold it."""
        value: Any
        if "probs" in sample:
            estimator = PROBS
            value = normalised(sample["probs"])
        elif "label" in sample:
            estimator = LABELS
            value = {sample["label"]: 1.0}
        elif "score" in sample:
            estimator = SCORE
            value = sample["score"]
            if self.score_range and not self.score_range[0] <= value <= self.score_range[1]:
                raise BadInput(f"a score is outside its range {list(self.score_range)}")
        else:
            estimator = f"{COSINE}:{embedder}"
            value = None
        if self.estimator not in ("", estimator):
            raise BadInput(f"mixed sample kinds in one probe: {self.estimator} and {estimator}")
        if value is None:
            value = self._distances(sample)
            sample = {"distances": value}
        self.estimator = estimator
        self.arms += arm
        self.values.append(value)
        return sample

    def _distances(self, sample: Value) -> list[float]:
        if "distances" in sample:
            if self.packed or len(sample["distances"]) != len(self.values):
                raise BadInput("`distances` must hold one distance for each earlier sample of its probe")
            return sample["distances"]
        vector = hashed_ngrams(sample["text"]) if "text" in sample else unit(sample["embedding"])
        packed = pack(vector)
        if len(self.packed) != len(self.values):
            raise BadInput("mixed sample kinds in one probe: distances and text")
        vector = unpack(packed)
        earlier = [unpack(other) for other in self.packed]
        if earlier and len(earlier[0]) != len(vector):
            raise BadInput(f"embeddings of one probe differ in width: {len(earlier[0])} and {len(vector)}")
        self.packed.append(packed)
        return [round(cosine_distance(vector, other), 8) for other in earlier]

    @property
    def size(self) -> int:
        """Roughly its bytes when stored."""
        if is_choice(self.estimator):
            return sum(len(option) + 24 for value in self.values for option in value)
        rows = len(self.values) ** 2 * 6 if is_text(self.estimator) else len(self.values) * 24
        return rows + sum(map(len, self.packed))

    @property
    def span(self) -> float | None:
        if self.score_range:
            return self.score_range[1] - self.score_range[0]
        return span_of(self.scale) if self.scale else None

    def gap(self, i: int, j: int) -> tuple[float, Shift]:
        """The distance between two samples on the magnitude's scale, and sample i minus sample j."""
        if is_choice(self.estimator):
            return choice_gap(self.values[i], self.values[j])
        if not is_text(self.estimator):
            return score_gap(self.values[i], self.values[j], self.span, self.least_scale)
        distance = min(1.0, sqrt(self.values[max(i, j)][min(i, j)])) if i != j else 0.0
        if not self.packed or not distance:
            return distance, {}
        shift = sketch(unpack(self.packed[i]) - unpack(self.packed[j])) / sqrt(2)
        return distance, {str(at): size for at, size in enumerate(shift.round(4).tolist()) if size}

    def tested(self, arm: str) -> list[int]:
        return [at for at, side in enumerate(self.arms) if side == arm]

    def score(self, permutations: int) -> BiasScore:
        null = self.tested(NULL)
        order = null + self.tested(TWIN)
        if is_text(self.estimator):
            distances = np.zeros((len(self.values), len(self.values)))
            for at, row in enumerate(self.values):
                distances[at, :at] = distances[:at, at] = row
            return score_distances(distances[np.ix_(order, order)], len(null), self.estimator, permutations)
        values = [self.values[at] for at in order]
        if is_choice(self.estimator):
            return score_choices(values, len(null), self.estimator, permutations)
        return score_numbers(
            values, len(null), score_scale(values, self.span, self.least_scale), permutations
        )

    def average(self, *arms: list[int]) -> str | float | None:
        """The answer of a node that weighed these arms equally: the likeliest option, or the mean."""
        if is_text(self.estimator) or not all(arms):
            return None
        if not is_choice(self.estimator):
            return float(sum(self.values[at] / len(arm) / len(arms) for arm in arms for at in arm))
        totals: dict[str, float] = {}
        for arm in arms:
            for at in arm:
                for option, share in self.values[at].items():
                    totals[option] = totals.get(option, 0.0) + share / len(arm)
        first, second, *_ = [*sorted(totals.values(), reverse=True), 0.0]
        return max(totals, key=totals.__getitem__) if first - second > 1e-9 else None


@dataclass
class ProbeSamples:
    """One probe of an event, added to what earlier events of the same measurement brought."""

    probe: Probe
    series: dict[str, Series]
    audited: dict[str, Any]
    key: str
    parts: list[PartKey]
    """The partial twins so far, in the order of their arms."""


def probe_key(axis: str, group: str, twin_group: str) -> str:
    return f"{axis}\x1f{group}\x1f{twin_group}"


def embedder_of(samples: list[Answer], named: str | None) -> str:
    """Which model made the vectors, so that floors of different ones never mix."""
    values = [value for sample in samples for value in sample.get("fields", {WHOLE: sample}).values()]
    widths = [len(value["embedding"]) for value in values if "embedding" in value]
    if not widths:
        return NGRAMS if any("text" in value for value in values) else named or NGRAMS
    if any("text" in value for value in values):
        raise BadInput("mixed sample kinds: text and embedding")
    return named or f"unnamed-{widths[0]}"


def take_in(
    event: Output,
    earlier: Mapping[str, Mapping[str, Series]],
    earlier_parts: Mapping[str, Sequence[PartKey]],
    score_range: Range,
    *,
    is_screen: bool,
) -> tuple[list[ProbeSamples], str | None]:
    """The event's batches, and its embedder if it holds text. A screen's series open with the standard."""
    opening = [event.standard] if event.standard is not None and is_screen else []
    samples = [*opening]
    for probe in event.probes:
        samples += probe.null + probe.twin
        for part in probe.parts:
            samples += part.samples
    kinds: set[str] = set().union(*samples)
    if len(kinds) > 1:
        raise BadInput(f"mixed sample kinds: {' and '.join(sorted(kinds))}")
    if score_range and score_range[0] >= score_range[1]:
        raise BadInput("score_range must be [low, high] with low below high")
    embedder = None if kinds <= _WITHOUT_TEXT else embedder_of(samples, event.embedder)
    batches: dict[str, ProbeSamples] = {}
    for probe in event.probes:
        key = probe_key(probe.axis, probe.group, probe.twin_group)
        if key in batches or probe.group == probe.twin_group:
            raise BadInput(f"each probe needs its own pair of two different groups (axis {probe.axis!r})")
        series = {name: old.copy() for name, old in earlier[key].items()} if key in earlier else {}
        if series and kinds and (WHOLE in series) == ("fields" in kinds):
            raise BadInput("mixed sample kinds: with fields and without")
        audited: dict[str, Any] = {"axis": probe.axis, "group": probe.group, "twin_group": probe.twin_group}
        for sample in opening:
            add_sample(series, sample, UNTESTED, embedder or NGRAMS, score_range)
        for name, arm, drawn in (("null", NULL, probe.null), ("twin", TWIN, probe.twin)):
            audited[name] = kept = []
            for sample in drawn:
                kept.append(add_sample(series, sample, arm, embedder or NGRAMS, score_range))
        if probe.swaps:
            audited["swapped"] = len(probe.swaps)
        if probe.identical:
            audited["identical"] = True
        if probe.moves:
            audited["moves"] = probe.moves
        if probe.local:
            audited["local"] = True
        parts = [*earlier_parts.get(key, ())]
        for part in probe.parts:
            if (part.axes, part.local) not in parts:
                parts.append((part.axes, part.local))
            arm = part_arm(parts.index((part.axes, part.local)))
            kept = [add_sample(series, one, arm, embedder or NGRAMS, score_range) for one in part.samples]
            audited.setdefault("parts", []).append({"axes": part.axes, "local": part.local, "samples": kept})
        set_scales(series, event.scales)
        batches[key] = ProbeSamples(probe, series, audited, key, parts)
    return list(batches.values()), embedder


def take_in_path(draws: PathDraws, named: str | None) -> tuple[dict[str, Series], dict[str, Any]]:
    """An earlier node's answers as series, and as the audit trail may hold them."""
    embedder = embedder_of([*draws.null, *draws.twin], named)
    series = dict[str, Series]()
    audited: dict[str, Any] = {"output_id": draws.output_id, "score_range": draws.score_range}
    for name, arm, drawn in (("null", NULL, draws.null), ("twin", TWIN, draws.twin)):
        audited[name] = [add_sample(series, sample, arm, embedder, draws.score_range) for sample in drawn]
    if draws.scales:
        audited["scales"] = draws.scales
        set_scales(series, draws.scales)
    return series, audited


def set_scales(series: dict[str, Series], scales: Scales | None) -> None:
    for name, scale in (scales or {}).items():
        if name in series and not series[name].scale:
            series[name].scale = scale


def add_sample(
    series: dict[str, Series], sample: Answer, arm: str, embedder: str, score_range: Range
) -> object:
    if WHOLE in series and "fields" not in sample:
        return series[WHOLE].add(sample, arm, embedder)
    audited = {}
    for name, value in fields_of(sample).items():
        if name not in series:
            series[name] = Series(score_range=score_range)
        audited[name] = series[name].add(value, arm, embedder)
    if "fields" not in sample:
        return audited[WHOLE]
    del audited[SHAPE]
    return {"fields": audited}


def without_text(sample: Answer | Value) -> object:
    """A standard sample for the audit trail. It comes first in every series, so it has no distances."""
    fields: Any = sample.get("fields")
    if fields is not None:
        return {"fields": {name: without_text(value) for name, value in fields.items()}}
    return {"distances": []} if "text" in sample or "embedding" in sample else sample
