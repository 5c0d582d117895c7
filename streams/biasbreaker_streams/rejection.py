"""What a message that cannot be applied leaves behind."""

from hashlib import sha256
from typing import Any

from biasbreaker_topics.base import Action, Coverage, State
from biasbreaker_topics.codec import BadInput
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.quarantine import Held

_KEPT_BYTES = 64_000


def rejection(raw: bytes, run_id: str | None, fault: BadInput) -> tuple[Decision, dict[str, Any], Held]:
    """Its `reject`, its audit record, and its start for quarantine."""
    decision = Decision(
        run_id=run_id,
        event_id=fault.event_id,
        node=fault.node,
        action=Action.REJECT,
        state=State.NORMAL,
        fast=0.0,
        slow=0.0,
        coverage=Coverage.FAILED,
        reason=str(fault),
        code=fault.code,
    )
    digest, start = sha256(raw).hexdigest(), raw[:_KEPT_BYTES].decode(errors="backslashreplace")
    held = Held(kind="rejected", run_id=run_id or "", event_id=digest[:16], payload=start, reason=str(fault))
    return decision, {"type": "reject", "digest": digest, "decision": decision}, held
