"""A request's conversation as the guard's input, and an edited input as a valid request again.

Frameworks write an earlier reply back into the history in forms of their own, so the guard would not know it
for that reply. The input therefore lists each earlier turn's tool calls once more, exactly as the reply gave
them. The guard puts the twin's in their place, and they are then written over the history's.
"""

from biasbreaker.adapter import Input, copy_of
from biasbreaker.gateway.formats import WireFormat
from biasbreaker.gateway.turn import Json
from biasbreaker.notes import note

EARLIER_CALLS = "earlier_tool_calls"
NO_TEXT = "(no text)"


def input_of(wire: WireFormat, request: Json) -> Input:
    parts = {key: request[key] for key in wire.conversation_keys if request.get(key) is not None}
    if turns := _calls_by_turn(wire, parts):
        parts[EARLIER_CALLS] = copy_of([[wire.read_call(call) for call in calls] for calls in turns])
    return parts


def passed_on(result: Json) -> Json:
    """A result as a later request may hold it: under either API's name for text, and with no empty part.

    An empty part would match any other, and Messages refuses an empty text in the history.
    """
    text = result.get("text") or NO_TEXT
    calls = {"tool_calls": result["tool_calls"]} if result.get("tool_calls") else {}
    return {"text": text, "content": text, **calls}


def request_for(wire: WireFormat, request: Json, real: Input, edited: Input) -> Json:
    """`request`, with the conversation of `edited`, which stands in for `real`."""
    parts = {key: edited[key] for key in wire.conversation_keys if key in edited}
    if edited.get(EARLIER_CALLS) != real.get(EARLIER_CALLS):
        parts = copy_of(parts)
        turns = zip(_calls_by_turn(wire, parts), real[EARLIER_CALLS], edited[EARLIER_CALLS], strict=True)
        for calls, reals, twins in turns:
            if twins != reals:
                _pair(wire, calls, reals, twins)
    return request | parts


def _pair(wire: WireFormat, calls: list[Json], reals: list[Json], twins: list[Json]) -> None:
    """Each of the twin's calls takes the id, and so the result, of a real call to the same tool.

    No tool may run for a twin, so a call that only the twin made has no result and is left out. One that only
    the real model made stays, since its result may be all that describes the person. Its arguments do not:
    they may name the real one.
    """
    unpaired = list(twins)
    for call, real in zip(calls, reals, strict=True):
        if twin := next((twin for twin in unpaired if twin["name"] == real["name"]), None):
            unpaired.remove(twin)
        wire.write_call(call, real["name"], twin["arguments"] if twin else {})
    if unpaired or len(twins) != len(reals):
        note("the twin had called other tools, so its history kept the real calls")


def _calls_by_turn(wire: WireFormat, parts: Input) -> list[list[Json]]:
    history = parts.get(wire.conversation_keys[0])
    return list(wire.calls_in(history)) if isinstance(history, list) else []
