"""Reads the parts of a record whose form differs between releases, so that other modules meet one form."""

from biasbreaker_streams.audit.lines import Record

_SINCE_THE_FIRST_RULES = {"code": None, "shares": None, "harmed": None, "path_lost": False, "released": False}


def decision_of(record: Record) -> Record:
    """The record's decision, with the fields that its writer did not yet have."""
    decision: Record = record["decision"]
    return decision if "code" in decision else _SINCE_THE_FIRST_RULES | decision


def known_gaps(record: Record, segment: str | None) -> frozenset[str]:
    """The axes on which the node had a finding, in this segment, when it decided."""
    bounds = record["profile"]["bounds"]
    return frozenset(bound["axis"] for bound in bounds if bound.get("segment") in (None, segment))


def moves_of(probe: Record) -> list[tuple[str, str, str]]:
    """Each axis that a probe moved, with the person's own group and the twin's."""
    return [(move["axis"], move["group"], move["twin_group"]) for move in probe.get("moves") or [probe]]


def coverage_by_axis(decision: Record, event: Record, probes: list[Record]) -> dict[str, str]:
    """A decision that does not give it tells only of the axes that its probes name."""
    given: dict[str, str] | None = decision.get("coverage_by_axis")
    known = given or {axis: decision["coverage"] for probe in probes for axis, _, _ in moves_of(probe)}
    return known | dict.fromkeys(event.get("allow", ()), "allowed")


def answer_of(sample: Record | None) -> object:
    """A label, a score, probabilities, or one of those for each field. The trail holds no prose."""
    if sample is None:
        return None
    if "fields" in sample:
        return {name: answer_of(value) for name, value in sample["fields"].items()}
    return next((sample[kind] for kind in ("label", "score", "probs") if kind in sample), None)
