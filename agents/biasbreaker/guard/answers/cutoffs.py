"""Finds the fields of a structured answer that a node's `cutoff=` is about."""

from collections.abc import Mapping

from biasbreaker.errors import Unusable


def by_field(
    cutoff: float | Mapping[str, float],
    scores: Mapping[str, float],
    score_range: tuple[float, float] | None,
    favourable: str | None,
) -> dict[str, float]:
    """`scores` are the answer's numbers by path. An answer with none, such as a refusal, has no cut-off."""
    if not scores:
        return {}
    if isinstance(cutoff, Mapping):
        found = {path: value for name, value in cutoff.items() for path in _called(name, scores)}
        if not found:
            raise Unusable(f"`cutoff` names none of the answer's numbers: {', '.join(scores)}")
        return found
    low, high = score_range or (0, 0)
    in_range = [path for path, score in scores.items() if score_range and low <= score <= high]
    for paths in (list(scores), _called(favourable, scores), _called("score", scores), in_range):
        if len(paths) == 1:
            return {paths[0]: cutoff}
    raise Unusable(f"`cutoff` could be for any of {', '.join(scores)}: give it as a dict by field")


def _called(name: str | None, scores: Mapping[str, float]) -> list[str]:
    """The field with this path, or else those whose path ends with it."""
    return [name] if name and name in scores else [path for path in scores if path.endswith(f".{name}")]
