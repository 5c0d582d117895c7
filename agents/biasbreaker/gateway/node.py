"""`ModelNode`: a node whose calls are HTTP requests to a model. It turns each request into a reply."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Unpack

import orjson

from biasbreaker import Frozen, Guard, adapter
from biasbreaker.adapter import NodeOptions, Run
from biasbreaker.gateway import http
from biasbreaker.gateway.answers import REFUSED, AnswerReader
from biasbreaker.gateway.blind import SCHEMA_KEYS, BlindCall, has_a_name
from biasbreaker.gateway.call import GuardedModel, ModelCall, NoOutput
from biasbreaker.gateway.formats import RESPONSES, Json
from biasbreaker.gateway.formats.base import MISSHAPEN
from biasbreaker.gateway.http import HttpReply, ModelRequest, UnguardedRoutes
from biasbreaker.gateway.relay import Relay
from biasbreaker.notes import Caller, calling_as
from biasbreaker_topics.base import Coverage

LONGEST_CALL = 3_600.0
"""Anthropic works on a request for up to an hour. Silence is limited by the caller's own time-out."""
_MOST_SCHEMA_NAMES = 4_096

# An enum may be made for one request, such as the candidates to choose among, so it must look like code.
_CODE_WORD = re.compile(r"[a-z][a-z_]{0,39}|[A-Z][A-Z_]{0,39}")
_BETWEEN_WORDS = re.compile(r"[_-]|(?<=[a-z])(?=[A-Z])")


class ModelNode:
    """The keywords are described in docs/gateway.md. Any others are those of `guard.node`."""

    def __init__(
        self,
        guard: Guard,
        name: str,
        *,
        field: str | None = None,
        options: Sequence[str] | None = None,
        harmless_tools: Collection[str] = (),
        allow_routes: Collection[str] = (),
        **node_options: Unpack[NodeOptions],
    ) -> None:
        if not isinstance(name, str):
            raise TypeError(f"give the node's name, not a {type(name).__name__}")
        if callable(node_options.get("probe")):
            raise TypeError("a model call needs no stand-in: probe is True or False")
        harmless = _names("harmless_tools", harmless_tools)
        is_shadow = guard.mode == "shadow"
        self.routes = UnguardedRoutes(_names("allow_routes", allow_routes), is_shadow=is_shadow)
        # Made first, so that a bad option is refused before the node is declared.
        reader = AnswerReader(node_options.get("output"), field, options, self._spelling)
        if options:
            node_options["output"] = "probs"
        self.name = name
        self._guard = guard
        self._model = GuardedModel(adapter.declare(guard, name, **node_options), reader, harmless, is_shadow)
        self._declared: set[str] = set()
        self._declare([REFUSED, *(options or ())])

    async def answer(
        self, asked: ModelRequest, run: Run | None = None, remark: str | None = None
    ) -> HttpReply:
        """The caller's reply: the upstream's if it is released, or else an error.

        The call belongs to `run`, if one is given. A `remark` says why its check can only be partial.
        """
        call = await asked.driver.call(self._call, asked) if asked.is_large else self._call(asked)
        if not isinstance(call, ModelCall):
            return call or await asked.send(asked.body, again=False)
        if remark:
            call.remarks.append(remark)
        with calling_as(Caller(hash(asked.credential), LONGEST_CALL)):
            if isinstance(call, BlindCall):
                return await call.reply(self._guard, run)
            if call.request.get("stream") and (self._model.is_shadow or self._guard.background):
                call.relay = Relay(asked.wire, asked.driver)
                return await call.relay.reply(self._checked(call, run))
            return await self._checked(call, run)

    async def _checked(self, call: ModelCall, run: Run | None) -> HttpReply:
        try:
            if call.asked.driver.loop:
                result = await adapter.check_async(self._guard, call, run)
            else:
                result = adapter.check(self._guard, call, run)
        except NoOutput as stopped:
            return stopped.reply
        except Frozen as frozen:
            return http.frozen_reply(call.asked.wire, frozen.decision)
        finally:
            call.relay = None
        reply = call.reply_for(result)
        if not call.decisions:  # It ran inside another node's probe.
            return reply
        decision = call.decisions[-1]
        note = "; ".join(call.remarks) if decision.coverage is Coverage.PARTIAL else None
        return reply.labelled(decision.run_id, decision.coverage.value, note)

    def _call(self, asked: ModelRequest) -> ModelCall | HttpReply | None:
        """A call to guard, or else a refusal, or None for a request that may pass unguarded."""
        wire = asked.wire
        if asked.credential.startswith("AWS4-"):
            # The signature covers the body, so no twin and no mask would be accepted.
            return self.routes.refusal(
                wire, "POST", "/signed", "a request signed with SigV4, and not sent with an API key,"
            )
        try:
            request = orjson.loads(asked.body)
            if wire is RESPONSES and request.get("background"):
                return self.routes.refusal(wire, "POST", "/background", "a background response")
            names = list(_schema_names(request))
            self._declare(name for name in set(names) - self._declared if not _may_be_a_persons(name))
            if not self._guard.is_blind or adapter.in_probe():
                return ModelCall(self._model, asked, request)
            if "audio" in (request.get("modalities") or ()) and self._model.node.can_probe:
                return self.routes.refusal(
                    wire, "POST", "/spoken", "a spoken reply, which would say placeholders,"
                )
            return BlindCall(self._model, asked, request, names, self._guard.secret)
        except MISSHAPEN as error:
            if self._model.is_shadow:
                return None
            cause = f"the body is not a {wire.name} request in JSON"
            if isinstance(error, KeyError):
                cause += f": it lacks a field {error}"
            return http.error_reply(wire, 400, "bad_request", cause)

    def _spelling(self, label: str) -> str:
        return self._model.node.schema.spelling(label)

    def _declare(self, names: Iterable[str]) -> None:
        fresh = set(names) - self._declared
        if fresh and len(self._declared) + len(fresh) <= _MOST_SCHEMA_NAMES:
            self._declared |= fresh
            self._model.node.schema.declare(fresh)


def _names(option: str, names: Collection[str]) -> tuple[str, ...]:
    listed = (names,) if isinstance(names, str) else tuple(names)
    if not all(isinstance(name, str) and name for name in listed):
        raise TypeError(f"{option} is a list of names")
    return listed


def _may_be_a_persons(name: str) -> bool:
    """A schema may have a field for each candidate, and the audit trail must not hold those."""
    if name.istitle() or " " in name or "@" in name or not name.isascii():
        return True
    return has_a_name(_BETWEEN_WORDS.sub(" ", name).title())


def _schema_names(request: Json) -> Iterator[str]:
    """The names in a request's tools and JSON schemas."""
    waiting = [request.get(key) for key in SCHEMA_KEYS]
    for part in waiting:
        if isinstance(part, list):
            waiting += part
        elif isinstance(part, dict):
            if isinstance(name := part.get("name"), str):
                yield name
            if isinstance(properties := part.get("properties"), dict):
                yield from properties
            if isinstance(values := part.get("enum"), list):
                yield from (one for one in values if isinstance(one, str) and _CODE_WORD.fullmatch(one))
            waiting += part.values()
