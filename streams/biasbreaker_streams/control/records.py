"""What is kept of an output: no one's text in the audit trail, and in quarantine what a reviewer needs."""

import hmac
from hashlib import sha256
from typing import Any

import orjson

from biasbreaker_streams.control.state import PendingMeasurement, RunState
from biasbreaker_streams.detect.series import without_text
from biasbreaker_topics import limits
from biasbreaker_topics.codec import BadInput
from biasbreaker_topics.decisions import Code
from biasbreaker_topics.events import Output
from biasbreaker_topics.quarantine import Held, Incident, Outcome

_NOT_COPIED = {
    "v",
    "type",
    "run_id",
    "payload",
    "standard",
    "probes",
    "embedder",
    "start",
    "exhibits",
    "path",
    "masked",
}


def fingerprint(run_id: str, payload: object, salt: str | None = None) -> tuple[str | None, int]:
    """A payload's digest and size. Without a secret `salt`, a short answer can be guessed from its digest."""
    if payload is None:
        return None, 0
    encoded = orjson.dumps(payload, option=orjson.OPT_SORT_KEYS)
    if len(encoded) > limits.PAYLOAD_BYTES:
        cause = f"the payload has {len(encoded):,} bytes; the limit is {limits.PAYLOAD_BYTES:,}"
        raise BadInput(cause, code=Code.BAD_PAYLOAD)
    body = b"%b\n%b" % (run_id.encode(), encoded)
    digest = hmac.digest(salt.encode(), body, "sha256") if salt else sha256(body).digest()
    return digest.hex(), len(encoded)


def audited_event(
    event: Output, probes: list[dict[str, Any]], embedder: str | None, path: list[dict[str, Any]] | None
) -> dict[str, Any]:
    """`event` for the trail, with `probes` and `path` as they are once their text has been taken out."""
    fields = event.__dict__
    given = sorted(event.__pydantic_fields_set__ - _NOT_COPIED)
    kept = {name: fields[name] for name in given if fields[name] is not None}
    if event.standard is not None:
        kept["standard"] = without_text(event.standard)
    if embedder:
        kept["embedder"] = embedder
    if path is not None:
        kept["path"] = path
    kept["probes"] = probes
    return kept


def held_payload(run: RunState, output_id: str, work: PendingMeasurement) -> list[Held]:
    if work.payload is None:
        return []
    named = {"run_id": run.run_id, "event_id": output_id, "salt": run.salt}
    shown = {name: value for name, value in (work.exhibits or {}).items() if value is not None}
    return [
        Held.model_validate(
            {"kind": "frozen", "payload": work.payload, "swaps": work.swaps, **named, **shown}
        )
    ]


def incident(
    run: RunState, output_id: str, outcome: Outcome, by: str | None = None, why: str | None = None
) -> Incident:
    step = run.steps[output_id]
    return Incident(
        run_id=run.run_id,
        event_id=output_id,
        graph=run.graph,
        node=step.node,
        outcome=outcome,
        decision=run.decisions[step.latest],
        by=by,
        why=why,
        version=step.version,
        segment=run.segment or "",
        groups=step.groups,
        released=step.released,
    )
