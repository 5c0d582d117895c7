"""The one server that the gateway talks to."""

from collections.abc import AsyncIterator
from urllib.parse import urlsplit

import aiohttp
from starlette.types import Scope
from yarl import URL

from biasbreaker.gateway import http
from biasbreaker.gateway.http import Headers, HttpReply, Refused

# The client library sets the first two, and the gateway's own server the others.
_REQUEST_OWN = http.CONNECTION_HEADERS | {"host", "accept-encoding"}
_REPLY_OWN = http.ENCODING_HEADERS | {"date", "server"}


class Upstream:
    """Follows no redirect, keeps no cookie, and takes no proxy or password from the environment."""

    def __init__(self, base_url: str, timeout: float, max_body_bytes: int) -> None:
        self._base = base_url
        self._base_path = urlsplit(base_url).path
        self._max_body_bytes = max_body_bytes
        self._session = aiohttp.ClientSession(
            # The gateway limits requests and the guard limits probes, so nothing need queue here.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            cookie_jar=aiohttp.DummyCookieJar(),
            # Long, because in a burst a connection that is ready still waits its turn on the event loop.
            timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=60),
        )

    def url(self, scope: Scope) -> URL:
        """A caller's base URL may end in `/v1`, in the upstream's own path, or in neither."""
        path = scope["raw_path"].decode("latin-1")
        if self._base_path:
            for prefix in (self._base_path, "/v1"):
                if f"{path}/".startswith(f"{prefix}/"):
                    path = path.removeprefix(prefix)
                    break
        if query := scope["query_string"].decode("latin-1"):
            path += f"?{query}"
        return URL(self._base + path, encoded=True)

    async def open(
        self, method: str, url: URL, headers: Headers, body: bytes | AsyncIterator[bytes] | None
    ) -> aiohttp.ClientResponse:
        headers = http.excluding(headers, _REQUEST_OWN)
        try:
            return await self._session.request(method, url, headers=headers, data=body, allow_redirects=False)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _lost(error) from None

    async def post(self, url: URL, headers: Headers, body: bytes) -> HttpReply:
        """A model call, with its reply held whole."""
        async with await self.open("POST", url, headers, body) as response:
            if 300 <= response.status < 400:
                # A client would follow it, and so go round the guard.
                raise Refused(
                    502, "upstream", "the upstream redirects: give its final address as the upstream"
                )
            held = bytearray()
            try:
                async for chunk in response.content.iter_any():
                    held += chunk
                    if len(held) > self._max_body_bytes:
                        raise Refused(502, "upstream", f"the reply is over {self._max_body_bytes:,} bytes")
            except (aiohttp.ClientError, TimeoutError) as error:
                raise _lost(error) from None
            return HttpReply(response.status, headers_of(response), bytes(held))

    async def close(self) -> None:
        await self._session.close()


def headers_of(response: aiohttp.ClientResponse) -> Headers:
    pairs = ((name.decode("latin-1"), value.decode("latin-1")) for name, value in response.raw_headers)
    return http.excluding(pairs, _REPLY_OWN)


def _lost(error: Exception) -> Refused:
    if isinstance(error, TimeoutError):
        return Refused(504, "upstream", "the upstream did not answer in time")
    return Refused(502, "upstream", f"the upstream could not be reached, or hung up ({type(error).__name__})")
