"""An HTTP reply held whole, apart from any HTTP library, and the errors that the guard answers with."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import orjson

from biasbreaker.gateway.formats import CHAT, MESSAGES, WireFormat

Headers = list[tuple[str, str]]

JSON, EVENT_STREAM = "application/json", "text/event-stream"
CONNECTION_HEADERS = frozenset(
    {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "te", "trailer"}
    | {"transfer-encoding", "upgrade", "expect"}
)
"""These describe one hop, so they are never passed on."""
ENCODING_HEADERS = CONNECTION_HEADERS | {"content-length", "content-encoding"}
"""A held body has been decoded, so these no longer describe it."""
# With the real call's idempotency key, a probe would be answered with the real call's reply.
NOT_IN_PROBES = ENCODING_HEADERS | {"idempotency-key", "x-idempotency-key", "x-client-request-id"}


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
