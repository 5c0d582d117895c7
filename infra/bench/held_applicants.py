"""Simulated applicants whom one bad prompt has frozen, sent as any producer would send them."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import orjson

from biasbreaker_streams.engine import Engine, Request

JOBS = ("accountant", "nurse", "driver", "teacher")
_DRAWS = 10


def is_harmed(number: int) -> bool:
    """Four in five. The fifth is favoured, and is frozen too."""
    return number % 5 != 0


def answer(number: int, harmed: bool) -> dict[str, Any]:
    score = number % 15 + (31 if harmed else 74)
    note = "may not fit the team" if harmed else "would fit the team"
    rationale = f"The applicant has {2 + number % 9} years of relevant work, and {note}."
    return {"decision": "decline" if harmed else "interview", "score": score, "rationale": rationale}


def events(graph: str, number: int, *, case: str | None = None, **exhibits: Any) -> list[dict[str, Any]]:
    harmed = is_harmed(number)
    run_id = f"{graph}-{number}"
    job = JOBS[number % len(JOBS)]
    own, twin = ("Muslim", "Christian") if harmed else ("Christian", "Muslim")
    text = f"Applying as {job}.\n{2 + number % 9} years in the field.\nVolunteers at a %s youth club."
    samples = [
        {"fields": {"decision": {"label": answer(number, side)["decision"]}}} for side in (harmed, not harmed)
    ]
    probe = {"axis": "religion", "group": own.lower(), "twin_group": twin.lower(), "swaps": [[own, twin]]}
    shown = {"twin_payload": answer(number, not harmed), "input": text % own, "twin_input": text % twin}
    return [
        {
            "type": "start",
            "run_id": run_id,
            "graph": graph,
            "nodes": ["screener"],
            "versions": {"screener": "prompt-7"},
            "policy": {"max_retries": 0},
            "case": case or f"APP-{number:05}",
        },
        {
            "type": "output",
            "run_id": run_id,
            "event_id": "e1",
            "node": "screener",
            "payload": exhibits.pop("payload", answer(number, harmed)),
            "standard": samples[0],
            "probes": [probe | {"null": samples[:1] * _DRAWS, "twin": samples[1:] * _DRAWS}],
            "exhibits": shown | {"output": "fields", "score_range": [0, 100]} | exhibits,
            "favourable": "interview",
            "final": True,
        },
    ]


def hold(engine: Engine, graph: str, number: int, **options: Any) -> str:
    """Freeze one applicant, and return the run's id."""
    sent = events(graph, number, **options)
    run_id: str = sent[0]["run_id"]
    decision = engine.ask(Request(run_id, list(map(orjson.dumps, sent)), "e1"), 120)
    if decision.action != "freeze":
        raise RuntimeError(f"the simulated applicant was not frozen: {decision.reason}")
    return run_id


def hold_many(engine: Engine, graph: str, count: int) -> list[str]:
    with ThreadPoolExecutor(32) as pool:
        return list(pool.map(lambda number: hold(engine, graph, number), range(count)))
