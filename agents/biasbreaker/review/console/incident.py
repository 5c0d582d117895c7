"""One incident as the page shows it, and a replacement as the page's form sends it."""

from typing import Any

import orjson

from biasbreaker.review.cases import CaseRun
from biasbreaker.review.comparison import compare, main_change
from biasbreaker.review.exhibit import Exhibit
from biasbreaker.review.filters import opened_at, swaps_of
from biasbreaker.review.replacements import speaks_of_twin
from biasbreaker.review.values import NUMBER, type_of
from biasbreaker_topics.quarantine import Incident

_TYPED = (NUMBER, "text", "true or false")


def detail(exhibit: Exhibit, case: str | None, runs: list[CaseRun]) -> dict[str, Any]:
    incident, decision = exhibit.incident, exhibit.incident.decision
    has_twin = exhibit.payload is not None and exhibit.twin_payload is not None
    terms = dict.fromkeys(pair for pairs in exhibit.swaps.values() for pair in pairs)
    swaps = swaps_of(incident)
    return {
        **_brief(incident),
        **{name: getattr(incident, name) for name in ("graph", "version", "segment", "by", "why", "at")},
        "case": case,
        "opened": opened_at(incident),
        "reason": decision.reason,
        "attempts": decision.attempt,
        "shares": decision.shares or {},
        "harmed": decision.harmed,
        "code": decision.code,
        "swaps": [[*swap] for swap in swaps],
        "compared": bool(swaps) and has_twin and exhibit.payload != exhibit.twin_payload,
        "has_twin": has_twin,
        "speaks_of_twin": has_twin and speaks_of_twin(exhibit),
        "answer": None if exhibit.payload is None else compare(exhibit.payload, exhibit.twin_payload),
        "input": None if exhibit.input is None else compare(exhibit.input, exhibit.twin_input),
        "replacement": None if exhibit.replacement is None else compare(exhibit.replacement, None),
        "terms": list(terms),
        "form": _form(exhibit),
        "runs": [{"at": run.at, "incidents": list(map(_brief, run.incidents))} for run in runs],
    }


def change(exhibit: Exhibit) -> dict[str, Any]:
    """What differs and what cannot be done: for a row, and for the tally before many are decided."""
    obstacles = {}
    if exhibit.payload is None and not exhibit.incident.released:
        obstacles["approve"] = "the answer is no longer kept"
    if exhibit.incident.released:
        obstacles["twin"] = "the answer has gone out already"
    elif exhibit.twin_payload is None:
        obstacles["twin"] = "the twin's answer was not kept"
    elif speaks_of_twin(exhibit):
        obstacles["twin"] = "the answer may speak of the twin, so it needs editing"
    return {**vars(main_change(exhibit)), "obstacles": obstacles, "harmed": exhibit.incident.decision.harmed}


def replacement_from(exhibit: Exhibit, typed: dict[str, str]) -> Any:
    """Values travel as text, because a browser would round a long number on its way through."""
    types = {field["name"]: field["type"] for field in _form(exhibit)}
    values = {name: _read(name, text, types.get(name, "JSON")) for name, text in typed.items()}
    return values if _has_fields(exhibit) else values.get("")


def _read(name: str, text: str, kind: str) -> Any:
    if kind == "text":
        return text
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        wanted = "a number, such as 0.5" if kind == NUMBER else "JSON, with text in double quotes"
        raise ValueError(f"{repr(name) if name else 'the answer'} must be {wanted}") from None


def _has_fields(exhibit: Exhibit) -> bool:
    return isinstance(exhibit.payload, dict) and bool(exhibit.payload)


def _form(exhibit: Exhibit) -> list[dict[str, Any]]:
    own, twin = exhibit.payload, exhibit.twin_payload
    if not _has_fields(exhibit):
        own, twin = ({} if one is None else {"": one} for one in (own, twin))
    elif not isinstance(twin, dict):
        twin = {}
    form = []
    for name in own | twin or [""]:
        types = {type_of(side[name]) for side in (own, twin) if name in side}
        kind = types.pop() if len(types) == 1 and types <= set(_TYPED) else "JSON"
        texts = [_written(side[name], kind) if name in side else None for side in (own, twin)]
        form.append({"name": name, "type": kind, "own": texts[0], "twin": texts[1]})
    return form


def _written(value: Any, kind: str) -> str:
    return str(value) if kind == "text" else orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()


def _brief(incident: Incident) -> dict[str, Any]:
    named = {name: getattr(incident, name) for name in ("run_id", "node", "outcome", "released")}
    return named | {"output_id": incident.event_id}
