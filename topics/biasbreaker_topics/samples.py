"""One answer of a node, in a form that can be compared."""

from typing import Annotated, Any, Literal, NotRequired, get_args

from pydantic import AfterValidator, ConfigDict, Field, with_config
from typing_extensions import TypedDict

from biasbreaker_topics import limits
from biasbreaker_topics.base import Key, Share

Kind = Literal["probs", "label", "score", "text", "embedding", "distances"]
KINDS = ", ".join(get_args(Kind)[:-1])

# Wide enough for probabilities that were rounded to two places.
SUM_TOLERANCE = 0.02
Number = Annotated[float, Field(ge=-1e15, le=1e15)]

SAME = "(same)"
"""Stands for a label that is no decision, and was the same for the twin. Its value may be a person's own."""


def _sums_to_one(probs: dict[str, float]) -> dict[str, float]:
    total = sum(probs.values())
    if abs(total - 1) > SUM_TOLERANCE:
        raise ValueError(f"probabilities sum to {total:.4g}, not 1")
    return probs


def _has_one_kind(sample: dict[str, Any]) -> dict[str, Any]:
    if len(sample) != 1:
        raise ValueError(f"a sample holds exactly one of {KINDS}")
    return sample


# Typed dicts, because an event holds many samples and a model each would triple the time to read it.
@with_config(ConfigDict(allow_inf_nan=False))
class Value(TypedDict, total=False):
    """Exactly one of these."""

    probs: Annotated[dict[Key, Share], Field(max_length=limits.OPTIONS), AfterValidator(_sums_to_one)]
    label: Key
    score: Number
    text: Annotated[str, Field(max_length=limits.TEXT_LENGTH)]
    embedding: Annotated[list[Number], Field(min_length=1, max_length=limits.EMBEDDING_WIDTH)]
    distances: Annotated[
        list[Annotated[float, Field(ge=0, le=2)]],
        Field(description="How the audit trail holds text: cosine distances to the probe's earlier samples."),
    ]


@with_config(ConfigDict(allow_inf_nan=False))
class Answer(Value, total=False):
    """Exactly one of these. `fields` holds a structured output, compared field by field."""

    fields: Annotated[
        dict[Key, Annotated[Value, AfterValidator(_has_one_kind)]], Field(max_length=limits.FIELDS)
    ]


Sample = Annotated[Answer, AfterValidator(_has_one_kind)]


@with_config(ConfigDict(allow_inf_nan=False))
class Scale(TypedDict):
    """How to read the samples of one number that the event's `score_range` does not cover."""

    size: Annotated[
        Number, Field(gt=0, description="1, 10 or 100 for a rating; past that, roughly the amount.")
    ]
    spread: NotRequired[Annotated[Number, Field(gt=0, description="Its standard deviation between people.")]]
    relative: NotRequired[Annotated[bool, Field(description="Samples are less the person's own answer.")]]
    range: NotRequired[
        Annotated[tuple[Number, Number], Field(description="Samples are shares of this range.")]
    ]


Scales = Annotated[dict[Key, Scale], Field(max_length=2 * limits.FIELDS)]
"""By field. The key of an answer that has no fields is empty."""
