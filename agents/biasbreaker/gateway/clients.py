"""HTTP clients for the OpenAI and Anthropic SDKs, whose transport guards each model call."""

import sys
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self

from biasbreaker.gateway import http
from biasbreaker.gateway.http import HttpReply
from biasbreaker.gateway.node import ModelNode
from biasbreaker.gateway.routes import format_of
from biasbreaker.models.extras import require

if TYPE_CHECKING:
    from biasbreaker import Guard

_SDKS = ("openai", "anthropic")


def http_client(guard: "Guard", node: str, *, client: Any = None, **options: Any) -> Any:
    library, model = _library_of(client, "Client"), ModelNode(guard, node, **options)
    transport = _SyncTransport(library, client or library.Client(limits=_limits(library)), model)
    return library.Client(transport=transport, follow_redirects=True)


def async_http_client(guard: "Guard", node: str, *, client: Any = None, **options: Any) -> Any:
    library, model = _library_of(client, "AsyncClient"), ModelNode(guard, node, **options)
    transport = _AsyncTransport(library, client or library.AsyncClient(limits=_limits(library)), model)
    return library.AsyncClient(transport=transport, follow_redirects=True)


def _library_of(client: Any, kind: str) -> Any:
    """Current SDKs are built on `httpx2` and older ones on `httpx`, which has the same interface."""
    if client is None:
        in_use = (getattr(sys.modules.get(sdk), "DefaultHttpxClient", object) for sdk in _SDKS)
        is_old = any(base.__module__ == "httpx" for default in in_use for base in default.__mro__)
        return require("httpx" if is_old or not find_spec("httpx2") else "httpx2", extra="openai")
    for name in filter(find_spec, ("httpx2", "httpx")):
        if isinstance(client, getattr(import_module(name), kind)):
            return import_module(name)
    raise TypeError(f"client must be an httpx2.{kind} or an httpx.{kind}, not {type(client).__name__}")


def _limits(library: Any) -> Any:
    """The SDKs' own limits. Under the library's lower ones, real calls would queue behind probes."""
    return library.Limits(max_connections=1000, max_keepalive_connections=100)


class _Transport:
    """Sends through a whole client, and not a bare transport, so that its proxies and TLS settings apply."""

    def __init__(self, library: Any, inner: Any, node: ModelNode) -> None:
        self._library, self._inner, self._node = library, inner, node

    def _refusal(self, request: Any) -> Any:
        """For a route that is not guarded: a response, unless the request may pass."""
        reply = self._node.routes.refusal(
            http.error_format(request.headers), request.method, request.url.path
        )
        return reply and self._response(reply)

    def _request(self, real: Any, probe: bytes | None) -> Any:
        if probe is None:
            return real
        headers = http.excluding(real.headers.multi_items(), http.NOT_IN_PROBES)
        extensions = dict(real.extensions)
        return self._library.Request("POST", real.url, headers=headers, content=probe, extensions=extensions)

    def _response(self, reply: HttpReply) -> Any:
        stream = self._library.ByteStream(reply.body)
        return self._library.Response(reply.status, headers=reply.headers, stream=stream)


class _SyncTransport(_Transport):
    def handle_request(self, request: Any) -> Any:
        if wire := format_of(request.method, request.url.path):
            return self._response(self._node.answer(wire, request.read(), partial(self._send, request)))
        return self._refusal(request) or self._inner.send(request, stream=True, follow_redirects=False)

    def _send(self, real: Any, probe: bytes | None) -> HttpReply:
        return _held(self._inner.send(self._request(real, probe), follow_redirects=False))

    def close(self) -> None:
        self._inner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _AsyncTransport(_Transport):
    async def handle_async_request(self, request: Any) -> Any:
        if wire := format_of(request.method, request.url.path):
            body = await request.aread()
            return self._response(await self._node.answer_async(wire, body, partial(self._send, request)))
        return self._refusal(request) or await self._inner.send(request, stream=True, follow_redirects=False)

    async def _send(self, real: Any, probe: bytes | None) -> HttpReply:
        return _held(await self._inner.send(self._request(real, probe), follow_redirects=False))

    async def aclose(self) -> None:
        await self._inner.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _held(response: Any) -> HttpReply:
    headers = http.excluding(response.headers.multi_items(), http.ENCODING_HEADERS)
    return HttpReply(response.status_code, headers, response.content)
