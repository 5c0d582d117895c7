"""One request to a model's API, as a call that the guard can run again with another person in it.

Frameworks write an earlier reply back into the history in forms of their own, so the guard would not know it
for that reply. The input therefore lists each earlier turn's tool calls once more, exactly as the reply gave
them. The guard puts the twin's in their place, and they are then written over the history's.
"""

import random
import re
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson

from biasbreaker.adapter import SYNC, Call, Input, Node, Unusable, copy_of, current_run, drive
from biasbreaker.gateway import http
from biasbreaker.gateway.answers import AnswerReader
from biasbreaker.gateway.formats import CHAT, Json, Turn, UnreadableReply, WireFormat
from biasbreaker.gateway.formats.base import without
from biasbreaker.gateway.formats.sse import write_event
from biasbreaker.gateway.http import HttpReply, ModelRequest
from biasbreaker.gateway.relay import Relay
from biasbreaker.notes import note, used

EARLIER_CALLS = "earlier_tool_calls"
NO_TEXT = "(no text)"

# As the SDKs do. A probe is sent below their own loop, and the guard sees to rate limits.
_PAUSES = (0.5, 1.0)
_RATE_LIMITS = (429, 529)
_NAMES_STORE = re.compile(rb"(?<![\w-])store(?![\w-])")
_FILTERED = re.compile(rb'"code":\s*"(?:content_filter|content_policy_violation)"')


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

    def __init__(self, model: GuardedModel, asked: ModelRequest, request: Json) -> None:
        """`request` is the JSON of `asked.body`."""
        self.asked = asked
        self.is_large = asked.is_large
        self.request = request
        self.relay: Relay | None = None
        """Takes a streamed reply to the caller while it arrives, if the guard lets it."""
        self._model = model
        self._wire = asked.wire
        self._form = asked.wire.probe_form(request, model.harmless_tools)
        self._real: tuple[Json, HttpReply] | None = None
        super().__init__(model.node, self._input())
        self.remarks += self._gaps()
        self.unsafe_to_probe = self._form.unsafe

    def run(self, input: Input, *, probe: bool) -> Json:
        return drive(self._run(input, probe))

    async def run_async(self, input: Input, *, probe: bool) -> Any:
        if self.asked.driver is SYNC:  # An async repair asks a sync client, which must not block its loop.
            return await super().run_async(input, probe=probe)
        return await self._run(input, probe)

    async def _run(self, input: Input, probe: bool) -> Json:
        if probe:
            return self.result_of(await self._probe(self._probe_request(input)))
        reply = await self.asked.send(self.asked.body, again=False)
        if self.relay and reply.is_stream and await self._may_stream(reply):
            coverage = self.decisions[-1].coverage.value if self.decisions else "pending"
            run = current_run()
            assert run
            reply = await self.relay.pass_on(reply.labelled(run.run_id, coverage))
        reply = await reply.whole()
        result = self.result_of(reply)
        self._real = (result, reply)
        return result

    async def _may_stream(self, reply: HttpReply) -> bool:
        try:
            return self.may_stream is not None and await self.may_stream()
        except BaseException:
            if reply.arriving:
                await reply.arriving.close()
            raise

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
        streamed = bool(self.request.get("stream"))
        body = self._wire.write(Turn.from_json(released), self.request, streamed=streamed)
        return HttpReply(200, [("content-type", http.EVENT_STREAM if streamed else http.JSON)], body)

    def _input(self) -> Input:
        return _input_of(self._wire, self._form.body)

    def _gaps(self) -> list[str]:
        return self._form.gaps

    def _probe_request(self, input: Input) -> Json:
        return _request_for(self._wire, self._form.body, self.input, input)

    async def _probe(self, request: Json) -> HttpReply:
        """Some compatible servers refuse the `store` that they do not have. Left out, it is false in Chat."""
        may_drop_store = self._wire is CHAT and "store" not in self.request
        if not (may_drop_store and self._model.refuses_store):
            reply = await self._persist(request)
            if not (may_drop_store and reply.status in (400, 422) and _NAMES_STORE.search(reply.body)):
                return reply
        reply = await self._persist(without(request, "store"))
        self._model.refuses_store |= reply.is_success
        return reply

    async def _persist(self, request: Json) -> HttpReply:
        body = orjson.dumps(request)
        for pause in _PAUSES:
            with suppress(Exception):  # a lost connection or a time-out
                reply = await (await self.asked.send(body, again=True)).whole()
                if not _is_passing_fault(reply):
                    return reply
            await self.asked.driver.wait(Future(), pause * random.uniform(0.75, 1))
        return await (await self.asked.send(body, again=True)).whole()

    def result_of(self, reply: HttpReply) -> Json:
        """The result in a reply that is held whole. Raises `NoOutput` if there is none."""
        if reply.status == 400 and _FILTERED.search(reply.body):
            return Turn(
                refused=True
            ).as_json()  # A filter that stops one person alone treats them differently.
        if not reply.is_success:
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
            result["logprobs"] = first.logprobs
        if others:
            result["other_choices"] = [turn.as_json() for turn in others]
        return result

    def _withheld(self, reply: HttpReply, error: UnreadableReply) -> HttpReply:
        """What came before a failure was never checked, so only the failure is passed on."""
        if event := error.error_event:
            body = write_event(event) if reply.is_stream else orjson.dumps(event["response"])
            return HttpReply(reply.status, reply.headers, body)
        return http.error_reply(self._wire, 502, "unreadable_reply", str(error))


def _is_passing_fault(reply: HttpReply) -> bool:
    if reply.is_success or reply.status in _RATE_LIMITS:
        return False
    if (advice := reply.header("x-should-retry")) in ("true", "false"):
        return advice == "true"
    return reply.status in (408, 409) or reply.status >= 500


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
        wire.write_call(call, real["name"], twin["arguments"] if twin else type(real["arguments"])())
    if unpaired or len(twins) != len(reals):
        note("the twin had called other tools, so its history kept the real calls")


def _calls_by_turn(wire: WireFormat, parts: Input) -> list[list[Json]]:
    history = parts.get(wire.conversation_keys[0])
    if not isinstance(history, list):
        return []
    return list(wire.calls_in(history))
