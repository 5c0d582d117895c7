"""The one server that the gateway talks to."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from urllib.parse import urlsplit

import aiohttp
from starlette.types import Scope
from yarl import URL

from biasbreaker.gateway import http
from biasbreaker.gateway.blind.memory import without_memory
from biasbreaker.gateway.formats import MESSAGES, WireFormat
from biasbreaker.gateway.http import Headers, HttpReply, Refused
from biasbreaker.gateway.lanes import on_loop
from biasbreaker.gateway.node import LONGEST_CALL

_USUAL_TIMEOUT = 600.0
_SDK_TIMEOUTS = ("x-stainless-read-timeout", "x-stainless-timeout")
# The client library sets the first two, and the gateway's own server the others.
_REQUEST_OWN = http.CONNECTION_HEADERS | {"host", "accept-encoding"}
_REPLY_OWN = http.ENCODING_HEADERS | {"date", "server"}


class Upstream:
    """Follows no redirect, keeps no cookie, and takes no proxy or password from the environment."""

    def __init__(self, base_url: str, timeout: float | None, max_body_bytes: int) -> None:
        """`timeout` is the longest silence. With None, it is the one that the caller's SDK states."""
        self._base = base_url
        self._base_path = urlsplit(base_url).path
        self._timeout = timeout
        self._max_body_bytes = max_body_bytes
        self._loop = asyncio.get_running_loop()
        self._session = aiohttp.ClientSession(
            # The gateway limits requests and the guard limits probes, so nothing need queue here.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    def url(self, scope: Scope, wire: WireFormat) -> URL:
        """A caller's base URL may end in `/v1`, in the upstream's own path, or in neither."""
        path = scope["raw_path"].decode("latin-1")
        # Anthropic's base URLs stop before the version, and OpenAI's include it.
        has_version = self._base_path.endswith("/v1") or wire is not MESSAGES
        if self._base_path and f"{path}/".startswith(f"{self._base_path}/"):
            path = path.removeprefix(self._base_path)
        elif self._base_path and has_version and f"{path}/".startswith("/v1/"):
            path = path.removeprefix("/v1")
        if query := scope["query_string"].decode("latin-1"):
            path += f"?{query}"
        return URL(self._base + without_memory(path), encoded=True)

    async def open(
        self, method: str, url: URL, headers: Headers, body: bytes | AsyncIterator[bytes] | None
    ) -> aiohttp.ClientResponse:
        headers = http.excluding(headers, _REQUEST_OWN)
        # Long, because in a burst a connection that is ready still waits its turn on the event loop.
        timeout = aiohttp.ClientTimeout(sock_connect=60, sock_read=self._timeout or _timeout_in(headers))
        try:
            return await self._session.request(
                method, url, headers=headers, data=body, allow_redirects=False, timeout=timeout
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _lost(error) from None

    async def post(self, url: URL, headers: Headers, body: bytes, *, again: bool) -> HttpReply:
        """A model call, from any event loop. Its reply is still arriving."""
        headers = http.to_send(headers, again=again)
        response = await on_loop(self._loop, self.open("POST", url, headers, body))
        arriving = _Incoming(response, self._loop, self._max_body_bytes)
        if 300 <= response.status < 400:
            await arriving.close()
            # A client would follow it, and so go round the guard.
            raise Refused(502, "upstream", "the upstream redirects: give its final address as the upstream")
        return HttpReply(response.status, headers_of(response), arriving=arriving)

    async def close(self) -> None:
        await self._session.close()


class _Incoming:
    def __init__(
        self, response: aiohttp.ClientResponse, loop: asyncio.AbstractEventLoop, most_bytes: int
    ) -> None:
        self._response = response
        self._loop = loop
        self._most_bytes = most_bytes
        self._size = 0

    async def read(self) -> bytes:
        try:
            chunk = await on_loop(self._loop, self._response.content.readany())
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _lost(error) from None
        self._size += len(chunk)
        if self._size > self._most_bytes:
            raise Refused(502, "upstream", f"the reply is over {self._most_bytes:,} bytes")
        return chunk

    async def close(self) -> None:
        await on_loop(self._loop, self._release())

    async def _release(self) -> None:
        self._response.release()


def _timeout_in(headers: Headers) -> float:
    for name, value in headers:
        with suppress(ValueError):
            if name in _SDK_TIMEOUTS and float(value) > 0:
                return min(float(value), LONGEST_CALL)
    return _USUAL_TIMEOUT


def headers_of(response: aiohttp.ClientResponse) -> Headers:
    pairs = ((name.decode("latin-1"), value.decode("latin-1")) for name, value in response.raw_headers)
    return http.excluding(pairs, _REPLY_OWN)


def _lost(error: Exception) -> Refused:
    if isinstance(error, TimeoutError):
        return Refused(504, "upstream", "the upstream did not answer in time")
    return Refused(502, "upstream", f"the upstream could not be reached, or hung up ({type(error).__name__})")
