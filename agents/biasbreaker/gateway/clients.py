"""HTTP clients for the OpenAI and Anthropic SDKs, whose transport guards each model call."""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Self

from biasbreaker import Guard
from biasbreaker.adapter import ASYNC, SYNC, Driver, drive
from biasbreaker.extras import require
from biasbreaker.gateway import http
from biasbreaker.gateway.formats import format_of
from biasbreaker.gateway.http import HttpReply
from biasbreaker.gateway.node import ModelNode

_SDKS = ("openai", "anthropic")


def http_client(guard: Guard, node: str, *, client: Any = None, **options: Any) -> Any:
    """A client whose model calls are guarded as `node`, and sent through `client` if one is given.

    `options` are those of `ModelNode`.
    """
    return _guarded("Client", _SyncTransport, client, partial(ModelNode, guard, node, **options))


def async_http_client(guard: Guard, node: str, *, client: Any = None, **options: Any) -> Any:
    """`http_client`, for an async SDK."""
    return _guarded("AsyncClient", _AsyncTransport, client, partial(ModelNode, guard, node, **options))


def _guarded(kind: str, transport: type["_Transport"], inner: Any, declare: Callable[[], ModelNode]) -> Any:
    library = _library_of(inner, kind)
    node = declare()
    client_type = getattr(library, kind)
    if inner is None:
        # The SDKs' own limits. Under the library's lower ones, real calls would queue behind probes.
        inner = client_type(limits=library.Limits(max_connections=1000, max_keepalive_connections=100))
    return client_type(transport=transport(library, inner, node), follow_redirects=True)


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


class _Transport:
    """Sends through a whole client, and not a bare transport, so that its proxies and TLS settings apply."""

    _driver: Driver

    def __init__(self, library: Any, inner: Any, node: ModelNode) -> None:
        self._library = library
        self._inner = inner
        self._node = node

    async def _handle(self, request: Any, read_body: Callable[[], Any]) -> Any:
        if wire := format_of(request.method, request.url.path):
            body = await self._driver.call(read_body)
            reply = await self._node.answer(self._driver, wire, body, partial(self._send, request))
            return self._response(reply)
        wire = http.error_format(request.headers)
        if refusal := self._node.routes.refusal(wire, request.method, request.url.path):
            return self._response(refusal)
        return await self._driver.call(self._inner.send, request, stream=True, follow_redirects=False)

    async def _send(self, real: Any, probe: bytes | None) -> HttpReply:
        request = real if probe is None else self._probe_request(real, probe)
        response = await self._driver.call(self._inner.send, request, follow_redirects=False)
        headers = http.excluding(response.headers.multi_items(), http.ENCODING_HEADERS)
        return HttpReply(response.status_code, headers, response.content)

    def _probe_request(self, real: Any, body: bytes) -> Any:
        headers = http.excluding(real.headers.multi_items(), http.NOT_IN_PROBES)
        extensions = dict(real.extensions)
        return self._library.Request("POST", real.url, headers=headers, content=body, extensions=extensions)

    def _response(self, reply: HttpReply) -> Any:
        stream = self._library.ByteStream(reply.body)
        return self._library.Response(reply.status, headers=reply.headers, stream=stream)


class _SyncTransport(_Transport):
    _driver = SYNC

    def handle_request(self, request: Any) -> Any:
        return drive(self._handle(request, request.read))

    def close(self) -> None:
        self._inner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _AsyncTransport(_Transport):
    _driver = ASYNC

    async def handle_async_request(self, request: Any) -> Any:
        return await self._handle(request, request.aread)

    async def aclose(self) -> None:
        await self._inner.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
