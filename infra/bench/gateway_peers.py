"""The servers that the gateway's benchmark needs: a simulated upstream, and a bare proxy on the same stack.

`python -m infra.bench.gateway_peers [UPSTREAM]` serves the proxy if it is given an upstream.
"""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from biasbreaker.gateway.formats import CHAT, Turn
from biasbreaker.gateway.server import serve

TURN = Turn('{"decision": "approve", "score": 7}')
REPLY = CHAT.write(TURN, {"model": "simulated"}, streamed=False)
STREAM = CHAT.write(TURN, {"model": "simulated"}, streamed=True)


def upstream() -> Starlette:
    async def answer(request: Request) -> Response:
        if (await request.json()).get("stream"):
            return Response(STREAM, media_type="text/event-stream")
        if delay := request.headers.get("x-delay"):
            await asyncio.sleep(float(delay))
        return Response(REPLY, media_type="application/json")

    return Starlette(routes=[Route("/v1/chat/completions", answer, methods=["POST"])])


def bare_proxy(base_url: str) -> Starlette:
    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[dict[str, aiohttp.ClientSession]]:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            yield {"session": session}

    async def forward(request: Request) -> Response:
        headers = [pair for pair in request.headers.items() if pair[0] != "host"]
        url, body = base_url + request.url.path, await request.body()
        async with request.state.session.post(url, headers=headers, data=body) as reply:
            return Response(await reply.read(), reply.status, media_type=reply.content_type)

    return Starlette(routes=[Route("/{path:path}", forward, methods=["POST"])], lifespan=lifespan)


if __name__ == "__main__":
    serve(bare_proxy(sys.argv[1]) if sys.argv[1:] else upstream(), "127.0.0.1", 0)
