"""`ModelNode`: a node whose calls are HTTP requests to a model. It turns each request into a reply."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import orjson

from biasbreaker import Frozen, Guard, adapter
from biasbreaker.adapter import Run
from biasbreaker.gateway import http
from biasbreaker.gateway.answers import REFUSED, AnswerReader
from biasbreaker.gateway.call import ModelCall, NoOutput, Send, SendAsync
from biasbreaker.gateway.formats import RESPONSES, WireFormat
from biasbreaker.gateway.http import HttpReply
from biasbreaker.gateway.routes import UnguardedRoutes
from biasbreaker.gateway.schemas import schema_names
from biasbreaker_topics.base import Coverage
from biasbreaker_topics.decisions import Decision

_MOST_SCHEMA_NAMES = 4_096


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
        **node_options: Any,
    ) -> None:
        if not isinstance(name, str):
            raise TypeError(f"give the node's name, not a {type(name).__name__}")
        if callable(node_options.get("probe")):
            raise TypeError("a model call needs no stand-in: probe is True or False")
        self.harmless_tools = _names("harmless_tools", harmless_tools)
        self.is_shadow = guard.mode == "shadow"
        self.routes = UnguardedRoutes(_names("allow_routes", allow_routes), is_shadow=self.is_shadow)
        self.refuses_store = False
        output = node_options.get("output")
        self.answers = AnswerReader(output, field, options, lambda label: self.node.schema.spelling(label))
        if options:
            node_options["output"] = "probs"
        self._guard, self.node = guard, adapter.declare(guard, name, **node_options)
        self._declared: set[str] = set()
        self._declare([REFUSED, *(options or ())])

    def answer(self, wire: WireFormat, body: bytes, send: Send) -> HttpReply:
        call = self._call(wire, body, send)
        if not isinstance(call, ModelCall):
            return call or send(None)
        try:
            return _released(call, adapter.check(self._guard, call))
        except (Frozen, NoOutput) as stopped:
            return _stopped(wire, stopped)

    async def answer_async(
        self, wire: WireFormat, body: bytes, send: SendAsync, run: Run | None = None
    ) -> HttpReply:
        call = self._call(wire, body, send)
        if not isinstance(call, ModelCall):
            return call or await send(None)
        try:
            return _released(call, await adapter.check_async(self._guard, call, run))
        except (Frozen, NoOutput) as stopped:
            return _stopped(wire, stopped)

    def _call(self, wire: WireFormat, body: bytes, send: Send | SendAsync) -> ModelCall | HttpReply | None:
        """A call to guard, or else a refusal, or None for a request that may pass unguarded."""
        try:
            request = orjson.loads(body)
            if not (wire is RESPONSES and request.get("background")):
                self._declare(schema_names(request))
                return ModelCall(self, wire, request, send)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            cause = f"the body is not a {wire.name} request in JSON"
            cause += f": it lacks a field {error}" if isinstance(error, KeyError) else ""
            return None if self.is_shadow else http.error_reply(wire, 400, "bad_request", cause)
        return self.routes.refusal(wire, "POST", "/background", "a background response")

    def _declare(self, names: Iterable[str]) -> None:
        fresh = set(names) - self._declared
        if fresh and len(self._declared) + len(fresh) <= _MOST_SCHEMA_NAMES:
            self._declared |= fresh
            self.node.schema.declare(fresh)


def _released(call: ModelCall, result: Any) -> HttpReply:
    reply = call.reply_for(result)
    if not call.decisions:  # It ran inside another node's probe.
        return reply
    return replace(reply, headers=[*reply.headers, *_headers(call.decisions[-1])])


def _stopped(wire: WireFormat, stopped: Frozen | NoOutput) -> HttpReply:
    if isinstance(stopped, NoOutput):
        return stopped.reply
    decision = stopped.decision
    details = decision.model_dump(mode="json", include={"run_id", "node", "output_id", "coverage", "axes"})
    # A breach's reason names the person's group and the fields that moved. Errors reach logs and models.
    cause = decision.reason if decision.coverage is Coverage.FAILED else "the audit trail says why"
    message = f"{decision.node} was frozen in run {decision.run_id}: {cause}"
    reply = http.error_reply(wire, 403, "frozen", message, **details)
    return replace(reply, headers=[*reply.headers, *_headers(decision)])


def _headers(decision: Decision) -> http.Headers:
    return [
        ("x-biasbreaker-run", http.header_value(decision.run_id or "")),
        ("x-biasbreaker-coverage", decision.coverage.value),
    ]


def _names(option: str, names: Collection[str]) -> tuple[str, ...]:
    listed = (names,) if isinstance(names, str) else tuple(names)
    if not all(isinstance(name, str) and name for name in listed):
        raise TypeError(f"{option} is a list of names")
    return listed
