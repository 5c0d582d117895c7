"""The twin's state: the graph's state, had the earlier guarded nodes written what they did for the twin.

No node runs for this. Each field's writes are applied again by the field's own reducer.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langgraph._internal._typing import MISSING
from langgraph.channels import BaseChannel, BinaryOperatorAggregate

from biasbreaker.adapter import copy_of
from biasbreaker.containers import entries
from biasbreaker.langgraph.updates import ROOT

ABSENT: Any = object()
Fields = dict[str, Any]


@dataclass(frozen=True)
class Write:
    """One earlier call: the state that it saw, and its update for the person and for the twin."""

    saw: Fields
    real: Fields
    twin: Fields


def fields_of(state: Any, channels: Mapping[str, Any]) -> Fields:
    """A state by field. Lists are copied, since a reducer may extend one in place."""
    found = [(ROOT, state)] if ROOT in channels else entries(state) or ()
    return {key: list(value) if type(value) is list else value for key, value in found if key in channels}


def is_visible(channel: BaseChannel[Any, Any, Any], written: Any, now: Any) -> bool:
    """Whether a write to a field still shows in its value: it was merged in, or nothing has replaced it."""
    return now is not ABSENT and (isinstance(channel, BinaryOperatorAggregate) or _equal(written, now))


def appends(channel: BaseChannel[Any, Any, Any]) -> bool:
    """Whether a field's reducer adds an item that it holds already, as `operator.add` does."""
    with suppress(Exception):  # the reducer is the user's, and may not take strings
        is_reduced = isinstance(channel, BinaryOperatorAggregate)
        return is_reduced and _reduced(channel, ["item"], [["item"]]) == ["item", "item"]
    return False


def twin_value(
    channel: BaseChannel[Any, Any, Any], key: str, real: Any, edited: Any, writes: Sequence[Write]
) -> Any:
    """The field's value for the twin. Raises `LookupError` where other nodes' writes hide it.

    `real` is its value for the person, and `edited` is that with the person moved.
    """
    start = writes[0].saw.get(key, ABSENT)
    ours = [write.real[key] for write in writes if key in write.real]
    theirs = [write.twin[key] for write in writes if key in write.twin]
    if not isinstance(channel, BinaryOperatorAggregate):
        if not _equal(ours[-1] if ours else start, real):
            return edited  # a node that is not guarded has written over it
        return copy_of(theirs[-1] if theirs else start)
    if isinstance(real, list):
        kept = [] if start is ABSENT else start
        # A reducer may refuse a replay, as `add_messages` does the removal of an id that it gave out itself.
        with suppress(Exception):
            extends_start = _equal(real[: len(kept)], kept)
            if extends_start and len(_reduced(channel, kept, ours)) == len(real) == len(edited):
                # The items from before the first write may describe the person, so take the edited ones.
                return _reduced(channel, edited[: len(kept)], theirs)
    if isinstance(real, int | float):
        if _equal(_reduced(channel, start, ours), real):
            return _reduced(channel, start, theirs)
        if _reduced(channel, 2, [3]) == 5:  # in a sum, what other nodes added does not matter
            return real + sum(theirs) - sum(ours)
        raise LookupError(key)
    return edited


def _reduced(channel: BaseChannel[Any, Any, Any], start: Any, updates: list[Any]) -> Any:
    scratch = channel.from_checkpoint(MISSING if start is ABSENT else copy_of(start))
    for update in updates:
        scratch.update([copy_of(update)])
    return scratch.get() if scratch.is_available() else ABSENT


def _equal(one: Any, other: Any) -> bool:
    if isinstance(one, float) and isinstance(other, float):  # parallel writes may be added in another order
        return math.isclose(one, other, abs_tol=1e-12)
    with suppress(ValueError, RuntimeError):  # arrays and tensors have no plain equality
        return one is other or bool(one == other)
    return False


def pair_tool_calls(twins: list[Any], reals: list[Any]) -> bool:
    """In the twin's messages, give each request whose tool did not run the id of the person's own result.

    Where the twin asked for other tools, the person's request stays, without its arguments. Returns whether
    that was never needed.
    """
    answered = {message.tool_call_id for message in twins if isinstance(message, ToolMessage)}
    is_faithful = True
    for at, (twin, real) in enumerate(zip(twins, reals, strict=False)):
        if not (isinstance(twin, AIMessage) and isinstance(real, AIMessage)):
            continue
        if not any(call["id"] in answered for call in real.tool_calls):
            continue
        unpaired = list(twin.tool_calls)
        calls = []
        for call in real.tool_calls:
            own = next((one for one in unpaired if one["name"] == call["name"]), None)
            if own:
                unpaired.remove(own)
            calls.append({**call, "args": own["args"] if own else {}})
        is_faithful &= not unpaired and len(calls) == len(twin.tool_calls)
        twins[at] = AIMessage(twin.text, tool_calls=calls, id=twin.id, name=twin.name)
    return is_faithful
