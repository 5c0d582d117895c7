"""HTTP clients for the OpenAI and Anthropic SDKs, whose transport guards each model call."""

import sys
from collections.abc import AsyncIterator, Callable, Iterator
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Self

from biasbreaker import Guard
from biasbreaker.adapter import ASYNC, SYNC, Driver, drive
from biasbreaker.extras import require
from biasbreaker.gateway import http
from biasbreaker.gateway.blind.memory import without_memory
from biasbreaker.gateway.formats import format_of
from biasbreaker.gateway.http import Arriving, HttpReply, ModelRequest
from biasbreaker.gateway.lanes import LARGE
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
    _incoming: Callable[[Any], Arriving]

    def __init__(self, library: Any, inner: Any, node: ModelNode) -> None:
        self._library = library
        self._inner = inner
        self._node = node

    async def _handle(self, request: Any, read_body: Callable[[], Any]) -> Any:
        if wire := format_of(request.method, request.url.path):
            body = await self._driver.call(read_body)
            send = partial(self._send, request)
            headers = request.headers.multi_items()
            asked = ModelRequest(wire, body, headers, send, self._driver, is_large=len(body) >= LARGE)
            return self._response(await self._node.answer(asked))
        wire = http.error_format(request.headers)
        if refusal := self._node.routes.refusal(wire, request.method, request.url.path):
            return self._response(refusal)
        request.url = self._library.URL(without_memory(str(request.url)))
        return await self._driver.call(self._inner.send, request, stream=True, follow_redirects=False)

    async def _send(self, real: Any, body: bytes, *, again: bool) -> HttpReply:
        headers = http.to_send(real.headers.multi_items(), again=again)
        # The extensions hold the caller's time-outs.
        extensions = dict(real.extensions)
        request = self._library.Request(
            "POST", real.url, headers=headers, content=body, extensions=extensions
        )
        response = await self._driver.call(self._inner.send, request, stream=True, follow_redirects=False)
        headers = http.excluding(response.headers.multi_items(), http.ENCODING_HEADERS)
        return HttpReply(response.status_code, headers, arriving=self._incoming(response))

    def _response(self, reply: HttpReply) -> Any:
        stream = self._library.ByteStream(reply.body)
        if reply.arriving:
            stream = _stream_type(self._library)(reply.arriving)
        return self._library.Response(reply.status, headers=reply.headers, stream=stream)


class _SyncIncoming:
    def __init__(self, response: Any) -> None:
        self._response = response
        self._chunks: Iterator[bytes] = response.iter_bytes()

    async def read(self) -> bytes:
        return next(self._chunks, b"")

    async def close(self) -> None:
        self._response.close()


class _AsyncIncoming:
    def __init__(self, response: Any) -> None:
        self._response = response
        self._chunks: AsyncIterator[bytes] = response.aiter_bytes()

    async def read(self) -> bytes:
        return await anext(self._chunks, b"")

    async def close(self) -> None:
        await self._response.aclose()


class _Outgoing:
    """A body that is still arriving, as the HTTP library reads one."""

    def __init__(self, body: Arriving) -> None:
        self._body = body

    def __iter__(self) -> Iterator[bytes]:
        while chunk := drive(self._body.read()):
            yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while chunk := await self._body.read():
            yield chunk

    def close(self) -> None:
        drive(self._body.close())

    async def aclose(self) -> None:
        await self._body.close()


@cache
def _stream_type(library: Any) -> type:
    return type("Stream", (_Outgoing, library.SyncByteStream, library.AsyncByteStream), {})


class _SyncTransport(_Transport):
    _driver = SYNC
    _incoming = _SyncIncoming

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
    _incoming = _AsyncIncoming

    async def handle_async_request(self, request: Any) -> Any:
        return await self._handle(request, request.aread)

    async def aclose(self) -> None:
        await self._inner.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
