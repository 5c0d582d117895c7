"""One request to a model's API, as a call that the guard can run again with another person in it.

Frameworks write an earlier reply back into the history in forms of their own, so the guard would not know it
for that reply. The input therefore lists each earlier turn's tool calls once more, exactly as the reply gave
them. The guard puts the twin's in their place, and they are then written over the history's.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import orjson

from biasbreaker.adapter import SYNC, Call, Driver, Input, Node, Unusable, copy_of, drive
from biasbreaker.gateway import http
from biasbreaker.gateway.answers import AnswerReader
from biasbreaker.gateway.formats import CHAT, Json, Turn, UnreadableReply, WireFormat
from biasbreaker.gateway.formats.base import without, write_event
from biasbreaker.gateway.http import HttpReply
from biasbreaker.notes import note, used

Send = Callable[[bytes | None], Awaitable[HttpReply]]
"""Sends the caller's own request if given None, and otherwise a probe with that body.

For a sync caller it blocks and never suspends, so that `drive` can run it.
"""

EARLIER_CALLS = "earlier_tool_calls"
NO_TEXT = "(no text)"


class NoOutput(Unusable):
    """A request got no answer to judge. Whoever sent it is to have `reply`, such as the upstream's error."""

    def __init__(self, cause: str, reply: HttpReply) -> None:
        super().__init__(cause)
        self.reply = reply
        # By these the guard knows a rate limit, and how long to wait.
        self.status_code = reply.status
        self.headers = {name.lower(): value for name, value in reply.headers}
        self.code = "insufficient_quota" if b'"insufficient_quota"' in reply.body else None


@dataclass
class GuardedModel:
    """What all the calls of one node share."""

    node: Node
    reader: AnswerReader
    harmless_tools: tuple[str, ...]
    is_shadow: bool
    refuses_store: bool = False
    """Learned from the server's error."""


class ModelCall(Call):
    """A result is the model's turn as JSON. The bytes that it came in are held until it is released."""

    def __init__(
        self, model: GuardedModel, wire: WireFormat, request: Json, send: Send, driver: Driver
    ) -> None:
        form = wire.probe_form(request, model.harmless_tools)
        super().__init__(model.node, _input_of(wire, form.body))
        self.remarks += form.gaps
        self.unsafe_to_probe = form.unsafe
        self._model = model
        self._wire = wire
        self._send = send
        self._driver = driver
        self._request = request
        self._probe_body = form.body
        self._real: tuple[Json, HttpReply] | None = None

    def run(self, input: Input, *, probe: bool) -> Json:
        return drive(self._run(input, probe))

    async def run_async(self, input: Input, *, probe: bool) -> Any:
        if self._driver is SYNC:  # An async repair asks a sync client again, which must not block its loop.
            return await super().run_async(input, probe=probe)
        return await self._run(input, probe)

    async def _run(self, input: Input, probe: bool) -> Json:
        if not probe:
            reply = await self._send(None)
            result = self._result(reply)
            self._real = (result, reply)
            return result
        body = self._body(input)
        reply = await self._send(body)
        if self._refused_store(body, reply):
            reply = await self._send(self._body(input))
        return self._result(reply)

    def answer(self, result: Json, input: Input) -> Any:
        choices = [result, *result.get("other_choices", ())]
        return self._model.reader.read([Turn.from_json(choice) for choice in choices])

    def passed_on(self, result: Json) -> Json:
        """A result as a later request may hold it: under either API's name for text, and with no empty part.

        An empty part would match any other, and Messages refuses an empty text in the history.
        """
        text = result.get("text") or NO_TEXT
        passed: Json = {"text": text, "content": text}
        if result.get("tool_calls"):
            passed["tool_calls"] = result["tool_calls"]
        return passed

    def payload(self, result: Json) -> Json:
        return without(result, "logprobs")

    def restore(self, frozen: Any, payload: Any) -> Json:
        return Turn.from_json(payload).as_json()

    def apply(self, function: Callable[..., Any], input: Input) -> Any:
        return function(input)

    def reply_for(self, released: Json) -> HttpReply:
        """The upstream's own bytes, unless a repair or a reviewer gave another answer."""
        # The run keeps this call, to probe it again, and need not keep the bytes.
        real = self._real
        self._real = None
        if real and released is real[0]:
            return real[1]
        streamed = bool(self._request.get("stream"))
        body = self._wire.write(Turn.from_json(released), self._request.get("model", ""), streamed=streamed)
        return HttpReply(200, [("content-type", http.EVENT_STREAM if streamed else http.JSON)], body)

    def _body(self, input: Input) -> bytes:
        body = _request_for(self._wire, self._probe_body, self.input, input)
        if self._drops_store:
            body = without(body, "store")
        return orjson.dumps(body)

    @property
    def _drops_store(self) -> bool:
        return self._wire is CHAT and self._model.refuses_store and "store" not in self._request

    def _refused_store(self, sent: bytes, reply: HttpReply) -> bool:
        """Some compatible servers refuse the `store` that they do not have. Left out, it is false in Chat."""
        if reply.status not in (400, 422) or b"store" not in reply.body:
            return False
        self._model.refuses_store = True
        return self._drops_store and "store" in orjson.loads(sent)

    def _result(self, reply: HttpReply) -> Json:
        if not 200 <= reply.status < 300:
            raise NoOutput(f"the upstream answered with status {reply.status}", reply)
        try:
            read = self._wire.read(reply.body, streamed=reply.is_stream)
        except UnreadableReply as error:
            if not self._model.is_shadow:
                reply = self._withheld(reply, error)
            raise NoOutput(str(error), reply) from None
        used(read.input_tokens, read.output_tokens)
        first, *others = read.turns
        result = first.as_json()
        if first.logprobs:
            result["logprobs"] = first.logprobs[:1]
        if others:
            result["other_choices"] = [turn.as_json() for turn in others]
        return result

    def _withheld(self, reply: HttpReply, error: UnreadableReply) -> HttpReply:
        """What came before a failure was never checked, so only the failure is passed on."""
        if event := error.error_event:
            body = write_event(event) if reply.is_stream else orjson.dumps(event["response"])
            return HttpReply(reply.status, reply.headers, body)
        return http.error_reply(self._wire, 502, "unreadable_reply", str(error))


def _input_of(wire: WireFormat, request: Json) -> Input:
    parts = {key: request[key] for key in wire.conversation_keys if request.get(key) is not None}
    if turns := _calls_by_turn(wire, parts):
        parts[EARLIER_CALLS] = copy_of([[wire.read_call(call) for call in calls] for calls in turns])
    return parts


def _request_for(wire: WireFormat, request: Json, real: Input, edited: Input) -> Json:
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
    if not isinstance(history, list):
        return []
    return list(wire.calls_in(history))
