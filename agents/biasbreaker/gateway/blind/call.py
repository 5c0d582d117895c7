"""One request in blind mode: it is masked, sent once, and its reply restored."""

import asyncio
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import orjson

from biasbreaker import Frozen, Guard
from biasbreaker.adapter import Blinding, Identities, Input, Run, Unrestorable, current_run
from biasbreaker.gateway import http
from biasbreaker.gateway.blind.memory import Memory, unknown_people, without_memory
from biasbreaker.gateway.blind.restoring import ReplyRestorer, summary_key
from biasbreaker.gateway.blind.schemas import SCHEMA_KEYS, named_in, still_names, with_placeholders
from biasbreaker.gateway.blind.tags import TAGS, unnamed_tags
from biasbreaker.gateway.call import NO_TEXT, GuardedModel, ModelCall, NoOutput
from biasbreaker.gateway.formats import MESSAGES, Json
from biasbreaker.gateway.formats.base import HISTORY_ON_SERVER, MISSHAPEN, blocks_of, without
from biasbreaker.gateway.formats.sse import Frames
from biasbreaker.gateway.http import Arriving, HttpReply, ModelRequest
from biasbreaker.notes import spending
from biasbreaker.twins import as_people

_FIELD_NAMES = "field_names"
_IN_SCHEMAS = "in_schemas"
_NOT_READ = ("model", "previous_response_id", *TAGS)
_SET_ASIDE = "biasbreaker_signed_"
_REFUSES_THINKING = re.compile(rb"thinking|signature")


class BlindCall(ModelCall):
    """Signed blocks hold the model's own placeholders and must not change, so the mask is not shown them."""

    can_blind = True

    def __init__(
        self,
        model: GuardedModel,
        asked: ModelRequest,
        request: Json,
        schema_names: Iterable[str],
        secret: bytes | str | None,
    ) -> None:
        """`schema_names` are those in the request's tools and JSON schemas, and `secret` is the audit key."""
        self._memory = Memory(asked.credential, secret)
        self._signed: list[Json] = []
        self._masked_parts: Json = {}
        """The tags, the schemas and the like, which a stand-in's request has too."""
        self._identities: Identities | None = None
        self._numbered_fields = [name for name in schema_names if name[-1:].isdigit()]
        super().__init__(model, asked, request)

    async def reply(self, guard: Guard, run: Run | None) -> HttpReply:
        """The restored reply, or an error. A stream is still arriving, unless it had to be held."""
        driver = self.asked.driver
        blind = await Blinding.of(guard, driver, self, run, self._identities)
        restorer = ReplyRestorer(self._wire, self.request, blind, self._memory)
        try:
            reply = await self._admitted_and_sent(blind)
            if reply.arriving and not blind.is_held:
                reply = replace(reply, arriving=_RestoredStream(self, reply, blind, restorer))
            else:
                reply = await self._released(await reply.whole(), blind, restorer)
        except BaseException as error:
            await blind.abandon(driver)
            if isinstance(error, Frozen):
                return http.frozen_reply(self._wire, error.decision)
            if isinstance(error, NoOutput):
                return error.reply
            raise
        return reply.labelled(blind.run.run_id, blind.coverage.value, blind.note)

    async def finish(self, reply: HttpReply, blind: Blinding) -> Json:
        """Record the model's whole reply, and return the result that is released."""
        with spending("real", self.cost, calls=1):
            result = self.result_of(reply)
        released: Json = await blind.finish(self.asked.driver, result)
        return released

    # The request

    def _input(self) -> Input:
        # Instructions come first, so that a later turn cannot change the number of someone in them.
        keys = [key for key in reversed(self._wire.conversation_keys) if self.request.get(key) is not None]
        parts = {key: self._set_aside(self.request[key]) for key in keys}
        if names := named_in([self.request.get(key) for key in SCHEMA_KEYS]):
            # As referees, they get placeholders and are not taken for the person whose file this is.
            parts = {_IN_SCHEMAS: [f"Referee: {name}" for name in names], **parts}
        if self._numbered_fields:
            # Once the mask has seen a field called `person1`, it does not take that for a placeholder.
            parts[_FIELD_NAMES] = " ".join(self._numbered_fields)
        return parts

    def _gaps(self) -> list[str]:
        gaps = self._wire.mask_gaps(self.request, self._model.harmless_tools)
        summaries = [block for block in self._signed if block["type"] == "compaction"]
        carriers = [
            self.request.get("previous_response_id"),
            *(one.get(summary_key(one)) for one in summaries),
        ]
        latest = next(filter(None, reversed(carriers)), None)
        holds_more = self._wire.has_history_on_server(without(self.request, "previous_response_id"))
        if not (latest or holds_more):
            return gaps
        self._form.unsafe = HISTORY_ON_SERVER
        remembered = None if holds_more else self._memory.read(latest or "")
        self._identities = remembered.identities if remembered else unknown_people()
        if not remembered or remembered.allowed is None or set(remembered.allowed) - self.node.allow.keys():
            return [*gaps, "part of the conversation is held by the server, and may not have been masked"]
        run = current_run()
        if run and self._identities.placeholders().items() <= run.identities.placeholders().items():
            self._identities = None  # The run knows these people, and perhaps others.
        return gaps

    def _set_aside(self, part: Any) -> Any:
        if isinstance(part, list):
            return list(map(self._set_aside, part))
        if not isinstance(part, dict):
            return part
        if self._wire.is_signed(part):
            self._signed.append(part)
            return {"type": f"{_SET_ASIDE}{len(self._signed) - 1}"}
        # Only what the model said can be signed. Anything that looks like it elsewhere is the caller's data.
        if part.get("role") == "assistant":
            return {
                key: self._set_aside(item) if isinstance(item, list) else item for key, item in part.items()
            }
        if "role" in part and blocks_of(part)[:1] and blocks_of(part)[0].get("type") == "compaction":
            return part | {"content": self._set_aside(part["content"])}
        return part

    def _put_back(self, part: Any) -> Any:
        if isinstance(part, list):
            return list(map(self._put_back, part))
        if not isinstance(part, dict):
            return part
        if not str(part.get("type")).startswith(_SET_ASIDE):
            return {
                key: self._put_back(item) if isinstance(item, list) else item for key, item in part.items()
            }
        block = self._signed[int(part["type"].removeprefix(_SET_ASIDE))]
        if block["type"] == "compaction" and block.get(key := summary_key(block)):
            return block | {key: without_memory(block[key])}
        return block

    def _request_with(self, input: Input) -> Json:
        # A prediction is the answer's likely text, real names and all, and only saves time.
        request = without(self.request, "prediction") | self._masked_parts
        request |= without(input, _FIELD_NAMES, _IN_SCHEMAS)
        if self._signed:
            history = self._wire.conversation_keys[0]
            request[history] = self._put_back(request[history])
        if request.get("previous_response_id"):
            request["previous_response_id"] = without_memory(request["previous_response_id"])
        if self._wire is MESSAGES:
            request["messages"] = list(map(_with_some_text, request["messages"]))
        return request

    def _probe_request(self, input: Input) -> Json:
        return self._wire.probe_form(self._request_with(input)).body

    def _masked_request(self, blind: Blinding) -> Json:
        if not self.node.can_probe:
            return self._request_with(blind.input)
        declared = as_people(blind.run.person)
        self._masked_parts = unnamed_tags(self.request, blind.identities, declared, self._memory.pseudonym)
        request = self._request_with(blind.input)
        others = without(request, *self._wire.conversation_keys, *_NOT_READ)
        schemas = {key: one for key, one in others.items() if isinstance(one, str | list | dict)}
        if not (schemas or self._signed):
            return request
        placeholders = {real: placeholder for placeholder, real in blind.identities.placeholders().items()}
        # One word may mean something else in a sentence, as in "Mark the ticket".
        distinctive = sorted(
            (real for real in placeholders if " " in real or "@" in real), key=len, reverse=True
        )
        if self._signed:
            signed = orjson.dumps(self._signed).decode()
            if any(real in signed for real in distinctive):  # It was thought before the mask was put on.
                request = self._wire.without_thinking(request)
        masked = {key: with_placeholders(one, placeholders, distinctive) for key, one in schemas.items()}
        people = (*blind.identities.people, *declared)
        if still_names(masked, people):
            blind.note_unmasked("a tool or a schema names the person in a form that was not masked")
        elif still_names(without(schemas, *SCHEMA_KEYS, "stop", "stop_sequences"), people):
            blind.note_unmasked(
                "a field outside the conversation tells of the person, and lost only their name"
            )
        self._masked_parts |= masked
        return request | masked

    async def _admitted_and_sent(self, blind: Blinding) -> HttpReply:
        """On an event loop, all that only the reply waits for is done while the model works."""
        driver = self.asked.driver
        await blind.admit(driver, tell_start=not driver.loop)
        request = self._masked_request(blind)
        if not driver.loop:
            return await self._send(request)

        async def meanwhile() -> None:
            await asyncio.sleep(0)  # The request goes out first.
            blind.find_gaps()
            await blind.run.tell_start(driver)

        starting = asyncio.create_task(meanwhile())
        reply = None
        try:
            try:
                reply = await self._send(request)
            finally:
                await starting
        except BaseException:
            if reply and reply.arriving:
                await reply.arriving.close()
            raise
        return reply

    async def _send(self, request: Json) -> HttpReply:
        """Only a stream is still arriving."""
        reply = await self.asked.send(orjson.dumps(request), again=False)
        if reply.is_stream:
            return reply
        reply = await reply.whole()
        if reply.status != 400 or not _REFUSES_THINKING.search(reply.body):
            return reply
        # A signature covers the turns before it, and a later turn may show that a word in them is a name.
        unsigned = self._wire.without_thinking(request)
        if unsigned is request:
            return reply
        reply = await self.asked.send(orjson.dumps(unsigned), again=True)
        return reply if reply.is_stream else await reply.whole()

    # The reply

    async def _released(self, reply: HttpReply, blind: Blinding, restorer: ReplyRestorer) -> HttpReply:
        released = await self.finish(reply, blind)
        if not reply.is_success:  # A content filter refused it.
            return reply
        # A placeholder for nobody that is outside the answer, as in reasoning, is left out with all of that.
        with suppress(Unrestorable):
            if not blind.is_replaced:
                return replace(reply, body=restorer.whole(reply.body, streamed=reply.is_stream))
        return self.reply_for(released)


class _RestoredStream:
    """The upstream's stream, restored as it arrives. It is on record before its closing event goes out."""

    def __init__(self, call: BlindCall, reply: HttpReply, blind: Blinding, restorer: ReplyRestorer) -> None:
        assert reply.arriving
        self._call = call
        self._reply = reply
        self._upstream: Arriving = reply.arriving
        self._blind = blind
        self._restorer = restorer
        self._frames = Frames()
        self._masked: list[bytes] = []
        self._closing: bytes | None = None
        """What is left to send once the reply is on record."""
        self._has_ended = False

    async def read(self) -> bytes:
        parts: list[bytes] = []
        try:
            while not (self._has_ended or any(parts)):
                if self._closing is None:
                    self._restore(await self._upstream.read(), parts)
                else:
                    parts.append(await self._finish(self._closing))
        except (Frozen, *MISSHAPEN) as error:
            self._has_ended = True
            parts.append(http.as_event(self._call.asked.wire, await self._failure(error)))
        return b"".join(parts)

    async def close(self) -> None:
        try:
            await self._upstream.close()
        finally:
            await self._blind.abandon(self._call.asked.driver, sent=bool(self._masked))

    def _restore(self, chunk: bytes, parts: list[bytes]) -> None:
        for frame in self._frames.feed(chunk):
            self._masked.append(frame)
            restored, is_last = self._restorer.frame(frame)
            if is_last:
                self._closing = restored
                return
            parts.append(restored)
        if not chunk:
            self._closing = b""

    async def _finish(self, closing: bytes) -> bytes:
        self._has_ended = True
        try:
            await self._call.finish(
                replace(self._reply, body=b"".join(self._masked), arriving=None), self._blind
            )
        except NoOutput:  # The caller sees for themselves that it failed or was cut short.
            return closing
        return closing or self._restorer.tails()

    async def _failure(self, error: Exception) -> HttpReply:
        wire = self._call.asked.wire
        if isinstance(error, Unrestorable):
            error = await self._blind.fail(self._call.asked.driver, error)
        if isinstance(error, Frozen):
            return http.frozen_reply(wire, error.decision)
        return http.error_reply(
            wire, 502, "unreadable_reply", f"the upstream's stream is not one of {wire.name}"
        )


def _with_some_text(message: Json) -> Json:
    """Messages refuses an empty text, and a mask may have left nothing of one."""
    if message.get("content") == "":
        return message | {"content": NO_TEXT}
    if blocks := blocks_of(message):
        filled = [block | {"text": NO_TEXT} if block.get("text") == "" else block for block in blocks]
        return message | {"content": filled}
    return message
