"""One incident as the page shows it, and a replacement as the page's form sends it."""

from typing import Any

import orjson

from biasbreaker.review.comparison import NUMBER, FieldComparison, compare, main_change, type_of
from biasbreaker.review.filters import opened_at, swaps_of
from biasbreaker.review.quarantine import CaseRun, IncidentDetails
from biasbreaker.review.replacements import speaks_of_twin
from biasbreaker.text_diff import diff
from biasbreaker_topics import limits
from biasbreaker_topics.quarantine import Incident

_TYPED = (NUMBER, "text", "true or false")


def shown(details: IncidentDetails, case: str | None, runs: list[CaseRun]) -> dict[str, Any]:
    """All that the page shows of an incident. `runs` are those under its `case`."""
    incident = details.incident
    decision = incident.decision
    has_twin = details.payload is not None and details.twin_payload is not None
    terms = dict.fromkeys(pair for pairs in details.swaps.values() for pair in pairs)
    swaps = swaps_of(incident)
    excerpts = details.excerpts
    return {
        **_brief(incident),
        "graph": incident.graph,
        "version": incident.version,
        "segment": incident.segment,
        "by": incident.by,
        "why": incident.why,
        "at": incident.at,
        "case": case,
        "opened": opened_at(incident),
        "reason": decision.reason,
        "attempts": decision.attempt,
        "shares": decision.shares or {},
        "harmed": decision.harmed,
        "code": decision.code,
        "circuit": decision.circuit,
        "removed": details.removed,
        "swaps": [[*swap] for swap in swaps],
        "compared": bool(swaps) and has_twin and details.payload != details.twin_payload,
        "has_twin": has_twin,
        "speaks_of_twin": has_twin and speaks_of_twin(details),
        "answer": _compared(details.payload, details.twin_payload),
        "input": _compared(details.input, details.twin_input),
        "excerpts": [{"path": one["field"], "pieces": diff(one["own"], one["twin"])} for one in excerpts],
        "has_more_excerpts": len(excerpts) == limits.EXCERPTS,
        "replacement": _compared(details.replacement, None),
        "terms": list(terms),
        "form": _form(details),
        "runs": [{"at": run.at, "incidents": list(map(_brief, run.incidents))} for run in runs],
    }


def change(details: IncidentDetails) -> dict[str, Any]:
    """What differs and what cannot be done: for a row, and for the tally before many are decided."""
    obstacles = {}
    if details.payload is None and not details.incident.released:
        obstacles["approve"] = "the answer is no longer kept"
    if details.incident.released:
        obstacles["twin"] = "the answer has gone out already"
    elif details.twin_payload is None:
        obstacles["twin"] = "no twin's answer is kept"
    elif speaks_of_twin(details):
        obstacles["twin"] = "the answer may speak of the twin, so it needs editing"
    return {**vars(main_change(details)), "obstacles": obstacles, "harmed": details.incident.decision.harmed}


def replacement_from(details: IncidentDetails, typed: dict[str, str]) -> Any:
    """Values travel as text, because a browser would round a long number on its way through."""
    types = {field["name"]: field["type"] for field in _form(details)}
    values = {name: _read(name, text, types.get(name, "JSON")) for name, text in typed.items()}
    return values if _has_fields(details) else values.get("")


def _compared(own: Any, twin: Any) -> list[FieldComparison] | None:
    if own is None:
        return None
    return compare(own, twin)


def _read(name: str, text: str, kind: str) -> Any:
    if kind == "text":
        return text
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        wanted = "a number, such as 0.5" if kind == NUMBER else "JSON, with text in double quotes"
        raise ValueError(f"{repr(name) if name else 'the answer'} must be {wanted}") from None


def _has_fields(details: IncidentDetails) -> bool:
    return isinstance(details.payload, dict) and bool(details.payload)


def _form(details: IncidentDetails) -> list[dict[str, Any]]:
    """The form's fields. An answer that is no object has one, with an empty name."""
    own = _form_values(details.payload, _has_fields(details))
    twin = _form_values(details.twin_payload, _has_fields(details))
    form = []
    for name in own | twin or [""]:
        types = {type_of(side[name]) for side in (own, twin) if name in side}
        kind = "JSON"
        if len(types) == 1 and types <= set(_TYPED):
            kind = types.pop()
        form.append(
            {"name": name, "type": kind, "own": _written(own, name, kind), "twin": _written(twin, name, kind)}
        )
    return form


def _form_values(answer: Any, has_fields: bool) -> dict[str, Any]:
    if has_fields:
        return answer if isinstance(answer, dict) else {}
    if answer is None:
        return {}
    return {"": answer}


def _written(values: dict[str, Any], name: str, kind: str) -> str | None:
    if name not in values:
        return None
    if kind == "text":
        return str(values[name])
    return orjson.dumps(values[name], option=orjson.OPT_INDENT_2).decode()


def _brief(incident: Incident) -> dict[str, Any]:
    return {
        "run_id": incident.run_id,
        "output_id": incident.event_id,
        "node": incident.node,
        "outcome": incident.outcome,
        "released": incident.released,
    }
