"""HTTP apart from any library: requests, replies, the guard's errors, and the routes that may pass."""

import logging
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Protocol
from urllib.parse import quote

import orjson

from biasbreaker.adapter import Driver
from biasbreaker.gateway.formats import CHAT, MESSAGES, WireFormat
from biasbreaker.gateway.formats.sse import write_event
from biasbreaker_topics.base import Coverage
from biasbreaker_topics.decisions import Decision

Headers = list[tuple[str, str]]

JSON = "application/json"
EVENT_STREAM = "text/event-stream"
CONNECTION_HEADERS = frozenset(
    {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "te", "trailer"}
    | {"transfer-encoding", "upgrade", "expect"}
)
"""These describe one hop, so they are never passed on."""
ENCODING_HEADERS = CONNECTION_HEADERS | {"content-length", "content-encoding"}
"""A body that is passed on has been decoded, so these no longer describe it."""
# With the real call's idempotency key, a probe would be answered with the real call's reply.
_NOT_IN_PROBES = ENCODING_HEADERS | {"idempotency-key", "x-idempotency-key", "x-client-request-id"}
_NOT_PASSED_ON = CONNECTION_HEADERS | {"content-length"}

_CREDENTIALS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_GENERATES_NOTHING = re.compile(
    r"/(?:embeddings|moderations|tokenize|detokenize|messages/count_tokens|responses/input_tokens"
    r"|count-tokens(?::rawPredict)?|files|uploads(?:/[^/]+/(?:parts|complete))?|[^/]+/cancel"
    r"|conversations(?:/[^/]+(?:/items)?)?|vector_stores(?:/[^/]+(?:/(?:search|file_batches))?)?)$"
)
_BEDROCK = re.compile(r"/model/.+/(invoke|converse)[-a-z]*$")

_log = logging.getLogger("biasbreaker")


class Arriving(Protocol):
    """A body that is still on its way. For a sync caller its methods block, and never suspend."""

    async def read(self) -> bytes:
        """The next part, which is empty at the end."""

    async def close(self) -> None:
        """Whoever has one must call this, whether or not they read it all."""


@dataclass(frozen=True)
class HttpReply:
    status: int
    headers: Headers
    body: bytes = b""
    arriving: Arriving | None = None
    """The body, if it is not held."""

    async def whole(self) -> "HttpReply":
        """The same reply, with its body held."""
        if self.arriving is None:
            return self
        chunks = []
        try:
            while chunk := await self.arriving.read():
                chunks.append(chunk)
        finally:
            await self.arriving.close()
        return HttpReply(self.status, self.headers, b"".join(chunks))

    def labelled(self, run_id: str | None, coverage: str, note: str | None = None) -> "HttpReply":
        """With the headers that tell the caller how it was checked."""
        labels = {"run": run_id, "coverage": coverage, "note": note}
        added = [(f"x-biasbreaker-{name}", header_value(text)) for name, text in labels.items() if text]
        return replace(self, headers=self.headers + added)

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    def header(self, name: str) -> str | None:
        return next((value for key, value in self.headers if key.lower() == name), None)

    @property
    def is_stream(self) -> bool:
        return self.is_success and (self.header("content-type") or "").lower().startswith(EVENT_STREAM)


class Send(Protocol):
    async def __call__(self, body: bytes, *, again: bool) -> HttpReply:
        """Post `body` as the caller would have. With `again` it is not their own request, but one more."""


@dataclass(frozen=True)
class ModelRequest:
    """A caller's request to a model, and the way to send it. `send` waits as `driver` does."""

    wire: WireFormat
    body: bytes
    headers: Headers
    send: Send
    driver: Driver
    is_large: bool = False
    """Too large to be read on the event loop that it is answered on."""

    @cached_property
    def credential(self) -> str:
        return credential_in(self.headers)


def credential_in(headers: Iterable[tuple[str, str]]) -> str:
    """What tells one caller from another. It is a secret."""
    return " ".join(sorted(value for name, value in headers if name.lower() in _CREDENTIALS))


def excluding(headers: Iterable[tuple[str, str]], names: frozenset[str]) -> Headers:
    return [(name, value) for name, value in headers if name.lower() not in names]


def to_send(headers: Iterable[tuple[str, str]], *, again: bool) -> Headers:
    """A caller's headers, as they go with a body that may not be theirs. `again` is as for `Send`."""
    return excluding(headers, _NOT_IN_PROBES if again else _NOT_PASSED_ON)


def error_reply(wire: WireFormat, status: int, code: str, message: str, **details: Any) -> HttpReply:
    """An error in the API's own shape.

    It is a status and not an exception, because Anthropic's SDK and older ones from OpenAI take any exception
    from a transport for a lost connection, and retry it.
    """
    body = wire.error(status, f"biasbreaker_{code}", f"biasbreaker: {message}", details)
    retry = [("x-should-retry", "false")] if status < 500 else []
    return HttpReply(status, [("content-type", JSON), *retry], orjson.dumps(body))


def frozen_reply(wire: WireFormat, decision: Decision) -> HttpReply:
    details = decision.model_dump(mode="json", include={"run_id", "node", "output_id", "coverage", "axes"})
    # A breach's reason names the person's group and the fields that moved. Errors reach logs and models.
    cause = decision.reason if decision.coverage is Coverage.FAILED else "the audit trail says why"
    message = f"{decision.node} was frozen in run {decision.run_id}: {cause}"
    return error_reply(wire, 403, "frozen", message, **details).labelled(
        decision.run_id, decision.coverage.value
    )


def as_event(wire: WireFormat, error: HttpReply) -> bytes:
    """One of the guard's errors, for a stream that has begun."""
    return write_event(wire.error_event(orjson.loads(error.body)))


def error_format(headers: Iterable[str]) -> WireFormat:
    """The shape of error that the caller expects, on a route that does not tell."""
    return MESSAGES if "anthropic-version" in headers else CHAT


def header_value(text: str) -> str:
    """Headers are ASCII, so the gateway's own are percent-encoded both ways."""
    return quote(text, safe="/:@,=+")


class Refused(Exception):
    """A request that the gateway answers itself, with an error.

    The message is shown to the caller. It holds no URL and no header, since either can hold a key.
    """

    def __init__(self, status: int, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self._status = status
        self._code = code
        self._details = details

    def reply(self, wire: WireFormat) -> HttpReply:
        return error_reply(wire, self._status, self._code, str(self), **self._details)


class UnguardedRoutes:
    """Decides on the requests that are not guarded. A route that is not known is taken to generate."""

    def __init__(self, allowed: Collection[str], *, is_shadow: bool) -> None:
        """`completions` allows `/v1/completions`, and `images/*` all under `/v1/images`."""
        self._patterns = [f"*/{route.strip('/')}" for route in allowed]
        self._is_shadow = is_shadow
        self._logged: set[str] = set()

    def refusal(self, wire: WireFormat, method: str, path: str, what: str = "") -> HttpReply | None:
        """An error, or None if the request may pass. `what` names it, if not its path."""
        path = path.rstrip("/")
        if method in ("GET", "HEAD", "OPTIONS", "DELETE") or _GENERATES_NOTHING.search(path):
            return None
        if any(fnmatchcase(path, pattern) for pattern in self._patterns):
            return None
        route = path.removeprefix("/v1").strip("/")
        if bedrock := _BEDROCK.search(path):
            what = "Bedrock's own API, unlike its Messages and Chat Completions endpoints,"
            route = f"model/*/{bedrock[1]}*"
        cause = f"{what or path} may generate output that cannot be guarded"
        if not self._is_shadow:
            remedy = f"add {route!r} to allow_routes to let it pass unchecked"
            return error_reply(wire, 403, "unguarded_route", f"{cause}; {remedy}")
        # Once for each kind. A path may hold ids, so all the unknown routes are one kind.
        if what not in self._logged:
            self._logged.add(what)
            _log.warning("shadow mode lets it pass unchecked, but %s", cause)
        return None
