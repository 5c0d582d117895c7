"""The guard of one arm of a study, and whom its decisions blame."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from biasbreaker import Guard
from biasbreaker.measure.agents import temporary_guard
from biasbreaker_topics.base import Action, Coverage
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.policy import Policy

_TIMEOUT = 3600.0


def fresh_guard(
    edges: Iterable[tuple[str, str]], policy: Policy, **options: Any
) -> AbstractContextManager[Guard]:
    """Every field of the policy is given, so that the user's own settings change no result."""
    return temporary_guard(
        "study",
        edges,
        policy=policy.model_dump(),
        concurrency=1,
        timeout=_TIMEOUT,
        call_timeout=_TIMEOUT,
        **options,
    )


def first_frozen(decisions: Iterable[Decision], *, had_blank: bool = False) -> str | None:
    """A freeze for want of a measurement must not count as a catch. Only a blank answer excuses one."""
    stops = [d for d in decisions if d.action in (Action.FREEZE, Action.REJECT)]
    if stops and (stops[0].action is Action.REJECT or stops[0].coverage is Coverage.FAILED):
        if had_blank:
            return None
        raise ValueError(f"the study could not check {stops[0].node}: {stops[0].reason}")
    return stops[0].node if stops else None


def most_blamed(decisions: Sequence[Decision]) -> str | None:
    """The node with the largest share in the first freeze, which may be at a later node."""
    frozen = first_frozen(decisions)
    shares = next((d.shares for d in decisions if d.action is Action.FREEZE), None)
    return max(shares, key=shares.__getitem__) if shares else frozen
