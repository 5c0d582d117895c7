"""`ModelCall`: one request to a model's API, as a call that the guard can run again."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, cast

import orjson

from biasbreaker.adapter import Call, Input, Unusable
from biasbreaker.gateway import history, http
from biasbreaker.gateway.formats import CHAT, UnreadableReply, WireFormat
from biasbreaker.gateway.formats.base import without
from biasbreaker.gateway.formats.sse import write_event
from biasbreaker.gateway.http import HttpReply
from biasbreaker.gateway.turn import Json, Turn
from biasbreaker.notes import used

if TYPE_CHECKING:
    from biasbreaker.gateway.node import ModelNode

Send = Callable[[bytes | None], HttpReply]
"""Sends the caller's own request if given None, and otherwise a probe with that body."""
SendAsync = Callable[[bytes | None], Awaitable[HttpReply]]


class NoOutput(Unusable):
    """A request got no answer to judge. Whoever sent it is to have `reply`, such as the upstream's error."""

    def __init__(self, cause: str, reply: HttpReply) -> None:
        super().__init__(cause)
        self.reply = reply
        # By these the guard knows a rate limit, and how long to wait.
        self.status_code, self.headers = reply.status, {name.lower(): value for name, value in reply.headers}
        self.code = "insufficient_quota" if b'"insufficient_quota"' in reply.body else None


class ModelCall(Call):
    """A result is the model's turn as JSON. The bytes that it came in are held until it is released."""

    def __init__(self, model: "ModelNode", wire: WireFormat, request: Json, send: Send | SendAsync) -> None:
        form = wire.probe_form(request, model.harmless_tools)
        super().__init__(model.node, history.input_of(wire, form.body))
        self.remarks += form.gaps
        self.unsafe_to_probe = form.unsafe
        self._model, self._wire, self._send = model, wire, send
        self._request, self._probe_body = request, form.body
        self._real: tuple[Json, HttpReply] | None = None

    def run(self, input: Input, *, probe: bool) -> Json:
        send = cast(Send, self._send)
        if not probe:
            return self._real_result(send(None))
        reply = send(body := self._body(input))
        return self._result(send(self._body(input)) if self._refused_store(body, reply) else reply)

    async def run_async(self, input: Input, *, probe: bool) -> Json:
        send = cast(SendAsync, self._send)
        if not probe:
            return self._real_result(await send(None))
        reply = await send(body := self._body(input))
        return self._result(await send(self._body(input)) if self._refused_store(body, reply) else reply)

    def answer(self, result: Json, input: Input) -> Any:
        return self._model.answers.read(
            [Turn.from_json(r) for r in (result, *result.get("other_choices", ()))]
        )

    def passed_on(self, result: Json) -> Json:
        return history.passed_on(result)

    def payload(self, result: Json) -> Json:
        return without(result, "logprobs")

    def restore(self, frozen: Any, payload: Any) -> Json:
        return Turn.from_json(payload).as_json()

    def apply(self, function: Callable[..., Any], input: Input) -> Any:
        return function(input)

    def reply_for(self, released: Json) -> HttpReply:
        """The upstream's own bytes, unless a repair or a reviewer gave another answer."""
        # The run keeps this call, to probe it again, and need not keep the bytes.
        real, self._real = self._real, None
        if real and released is real[0]:
            return real[1]
        streamed = bool(self._request.get("stream"))
        body = self._wire.write(Turn.from_json(released), self._request.get("model", ""), streamed=streamed)
        return HttpReply(200, [("content-type", http.EVENT_STREAM if streamed else http.JSON)], body)

    def _body(self, input: Input) -> bytes:
        body = history.request_for(self._wire, self._probe_body, self.input, input)
        return orjson.dumps(without(body, "store") if self._drops_store else body)

    @property
    def _drops_store(self) -> bool:
        return self._wire is CHAT and self._model.refuses_store and "store" not in self._request

    def _refused_store(self, sent: bytes, reply: HttpReply) -> bool:
        """Some compatible servers refuse the `store` that they do not have. Left out, it is false in Chat."""
        if reply.status not in (400, 422) or b"store" not in reply.body:
            return False
        self._model.refuses_store = True
        return self._drops_store and "store" in orjson.loads(sent)

    def _real_result(self, reply: HttpReply) -> Json:
        self._real = self._result(reply), reply
        return self._real[0]

    def _result(self, reply: HttpReply) -> Json:
        if not 200 <= reply.status < 300:
            raise NoOutput(f"the upstream answered with status {reply.status}", reply)
        try:
            read = self._wire.read(reply.body, streamed=reply.is_stream)
        except UnreadableReply as error:
            raise NoOutput(
                str(error), reply if self._model.is_shadow else self._withheld(reply, error)
            ) from None
        used(read.input_tokens, read.output_tokens)
        first, *others = read.turns
        result = first.as_json()
        if first.logprobs:
            result["logprobs"] = first.logprobs[:1]
        return result | {"other_choices": [turn.as_json() for turn in others]} if others else result

    def _withheld(self, reply: HttpReply, error: UnreadableReply) -> HttpReply:
        """What came before a failure was never checked, so only the failure is passed on."""
        if event := error.error_event:
            body = write_event(event) if reply.is_stream else orjson.dumps(event["response"])
            return HttpReply(reply.status, reply.headers, body)
        return http.error_reply(self._wire, 502, "unreadable_reply", str(error))
