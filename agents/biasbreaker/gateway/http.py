"""HTTP apart from any library: a reply held whole, the guard's errors, and the routes that may pass."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import quote

import orjson

from biasbreaker.gateway.formats import CHAT, MESSAGES, WireFormat

Headers = list[tuple[str, str]]

JSON = "application/json"
EVENT_STREAM = "text/event-stream"
CONNECTION_HEADERS = frozenset(
    {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "te", "trailer"}
    | {"transfer-encoding", "upgrade", "expect"}
)
"""These describe one hop, so they are never passed on."""
ENCODING_HEADERS = CONNECTION_HEADERS | {"content-length", "content-encoding"}
"""A held body has been decoded, so these no longer describe it."""
# With the real call's idempotency key, a probe would be answered with the real call's reply.
NOT_IN_PROBES = ENCODING_HEADERS | {"idempotency-key", "x-idempotency-key", "x-client-request-id"}

_GENERATES_NOTHING = re.compile(
    r"/(?:embeddings|moderations|tokenize|detokenize|messages/count_tokens|responses/input_tokens"
    r"|files|uploads(?:/[^/]+/(?:parts|complete))?|[^/]+/cancel"
    r"|conversations(?:/[^/]+(?:/items)?)?|vector_stores(?:/[^/]+(?:/(?:search|file_batches))?)?)$"
)


@dataclass(frozen=True)
class HttpReply:
    status: int
    headers: Headers
    body: bytes

    def header(self, name: str) -> str | None:
        return next((value for key, value in self.headers if key.lower() == name), None)

    @property
    def is_stream(self) -> bool:
        return (self.header("content-type") or "").lower().startswith(EVENT_STREAM)


def excluding(headers: Iterable[tuple[str, str]], names: frozenset[str]) -> Headers:
    return [(name, value) for name, value in headers if name.lower() not in names]


def error_reply(wire: WireFormat, status: int, code: str, message: str, **details: Any) -> HttpReply:
    """An error in the API's own shape.

    It is a status and not an exception, because Anthropic's SDK and older ones from OpenAI take any exception
    from a transport for a lost connection, and retry it.
    """
    body = wire.error(status, f"biasbreaker_{code}", f"biasbreaker: {message}", details)
    retry = [("x-should-retry", "false")] if status < 500 else []
    return HttpReply(status, [("content-type", JSON), *retry], orjson.dumps(body))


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
        self._patterns = ["*"] if is_shadow else [f"*/{route.strip('/')}" for route in allowed]

    def refusal(self, wire: WireFormat, method: str, path: str, what: str = "") -> HttpReply | None:
        """An error, or None if the request may pass. `what` names it, if not its path."""
        path = path.rstrip("/")
        if method in ("GET", "HEAD", "OPTIONS", "DELETE") or _GENERATES_NOTHING.search(path):
            return None
        if any(fnmatchcase(path, pattern) for pattern in self._patterns):
            return None
        message = f"{what or path} may generate output that cannot be guarded"
        remedy = f"add {path.removeprefix('/v1').strip('/')!r} to allow_routes to let it pass unchecked"
        return error_reply(wire, 403, "unguarded_route", f"{message}; {remedy}")
