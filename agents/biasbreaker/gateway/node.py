"""`ModelNode`: a node whose calls are HTTP requests to a model. It turns each request into a reply."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Unpack

import orjson

from biasbreaker import Frozen, Guard, adapter
from biasbreaker.adapter import Driver, NodeOptions, Run
from biasbreaker.gateway import http
from biasbreaker.gateway.answers import REFUSED, AnswerReader
from biasbreaker.gateway.call import GuardedModel, ModelCall, NoOutput, Send
from biasbreaker.gateway.formats import RESPONSES, Json, WireFormat
from biasbreaker.gateway.http import HttpReply, UnguardedRoutes
from biasbreaker_topics.base import Coverage
from biasbreaker_topics.decisions import Decision

_MOST_SCHEMA_NAMES = 4_096

_SCHEMA_KEYS = ("tools", "functions", "response_format", "text", "output_config")
# An enum may be made for one request, such as the candidates to choose among, so it must look like code.
_CODE_WORD = re.compile(r"[a-z][a-z_]{0,39}|[A-Z][A-Z_]{0,39}")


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
        self._guard = guard
        self._model = GuardedModel(adapter.declare(guard, name, **node_options), reader, harmless, is_shadow)
        self._declared: set[str] = set()
        self._declare([REFUSED, *(options or ())])

    async def answer(
        self, driver: Driver, wire: WireFormat, body: bytes, send: Send, run: Run | None = None
    ) -> HttpReply:
        """The caller's reply to a request with this `body`: the upstream's if released, or else an error.

        `send` reaches the upstream, and waits as `driver` does. The call belongs to `run`, if one is given.
        """
        call = self._call(driver, wire, body, send)
        if not isinstance(call, ModelCall):
            return call or await send(None)
        try:
            if driver.loop:
                result = await adapter.check_async(self._guard, call, run)
            else:
                result = adapter.check(self._guard, call, run)
        except NoOutput as stopped:
            return stopped.reply
        except Frozen as frozen:
            return _frozen(wire, frozen.decision)
        reply = call.reply_for(result)
        if not call.decisions:  # It ran inside another node's probe.
            return reply
        return _with_decision(reply, call.decisions[-1])

    def _call(
        self, driver: Driver, wire: WireFormat, body: bytes, send: Send
    ) -> ModelCall | HttpReply | None:
        """A call to guard, or else a refusal, or None for a request that may pass unguarded."""
        try:
            request = orjson.loads(body)
            if wire is RESPONSES and request.get("background"):
                return self.routes.refusal(wire, "POST", "/background", "a background response")
            self._declare(_schema_names(request))
            return ModelCall(self._model, wire, request, send, driver)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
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


def _frozen(wire: WireFormat, decision: Decision) -> HttpReply:
    details = decision.model_dump(mode="json", include={"run_id", "node", "output_id", "coverage", "axes"})
    # A breach's reason names the person's group and the fields that moved. Errors reach logs and models.
    cause = decision.reason if decision.coverage is Coverage.FAILED else "the audit trail says why"
    message = f"{decision.node} was frozen in run {decision.run_id}: {cause}"
    return _with_decision(http.error_reply(wire, 403, "frozen", message, **details), decision)


def _with_decision(reply: HttpReply, decision: Decision) -> HttpReply:
    headers = [
        ("x-biasbreaker-run", http.header_value(decision.run_id or "")),
        ("x-biasbreaker-coverage", decision.coverage.value),
    ]
    return replace(reply, headers=reply.headers + headers)


def _names(option: str, names: Collection[str]) -> tuple[str, ...]:
    listed = (names,) if isinstance(names, str) else tuple(names)
    if not all(isinstance(name, str) and name for name in listed):
        raise TypeError(f"{option} is a list of names")
    return listed


def _schema_names(request: Json) -> Iterator[str]:
    """The names in a request's tools and JSON schemas. The audit trail may hold these, and no person's."""
    waiting = [request.get(key) for key in _SCHEMA_KEYS]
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
