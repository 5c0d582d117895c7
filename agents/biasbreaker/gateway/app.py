"""The gateway as an ASGI application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from biasbreaker import Guard
from biasbreaker.gateway import http
from biasbreaker.gateway.config import GatewayConfig
from biasbreaker.gateway.errors import Refused
from biasbreaker.gateway.formats import WireFormat
from biasbreaker.gateway.headers import Labels, split_headers
from biasbreaker.gateway.http import Headers, HttpReply
from biasbreaker.gateway.nodes import Nodes
from biasbreaker.gateway.routes import UnguardedRoutes, format_of
from biasbreaker.gateway.runs import OpenRuns
from biasbreaker.gateway.upstream import Upstream, headers_of


def create_app(guard: Guard, config: GatewayConfig) -> Starlette:
    """The application closes `guard` when it stops."""
    gateway = _Gateway(guard, config)
    routes = [
        Route("/biasbreaker/health", _health),
        Route("/biasbreaker/runs/{run_id:path}", gateway.end_run, methods=["DELETE"]),
        Route("/{path:path}", gateway),
    ]
    return Starlette(routes=routes, lifespan=gateway.lifespan)


class _Gateway:
    def __init__(self, guard: Guard, config: GatewayConfig) -> None:
        self._guard, self._config = guard, config
        self._nodes, self._runs = Nodes(guard, config), OpenRuns(guard, config)
        self._routes = UnguardedRoutes(config.allow_routes, is_shadow=config.mode == "shadow")
        self._in_flight = 0

    @asynccontextmanager
    async def lifespan(self, _: Starlette) -> AsyncIterator[None]:
        config = self._config
        self._upstream = Upstream(config.upstream, config.upstream_timeout, config.max_body_bytes)
        sweeper = asyncio.create_task(self._end_old_runs())
        try:
            async with self._guard:
                yield
                sweeper.cancel()
                await self._runs.end_all()
        finally:
            # After the guard, whose background probes still need it.
            await self._upstream.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        wire = format_of(scope["method"], scope["path"])
        self._in_flight += 1
        try:
            labels, headers = self._admit(request)
            if wire:
                await _response(await self._guarded(request, wire, labels, headers))(scope, receive, send)
            else:
                await self._pass_on(request, headers, send)
        except Refused as refused:
            await _response(refused.reply(wire or http.error_format(request.headers)))(scope, receive, send)
        except ClientDisconnect:
            pass
        finally:
            self._in_flight -= 1

    async def end_run(self, request: Request) -> Response:
        if await self._runs.end(request.path_params["run_id"]):
            return Response(status_code=204)
        return _response(
            Refused(404, "no_such_run", "no such run is open").reply(http.error_format(request.headers))
        )

    def _admit(self, request: Request) -> tuple[Labels, Headers]:
        if self._in_flight > self._config.max_requests:
            raise Refused(503, "busy", f"{self._config.max_requests:,} requests are under way: try again")
        path = request.scope["path"]
        # The upstream must not resolve a path to another route than the one that was judged here.
        if not {".", ".."}.isdisjoint(path.split("/")) or any(mark in path for mark in ";?#\\"):
            raise Refused(400, "bad_request", "the path must be a plain one, such as /v1/chat/completions")
        if path.startswith("/biasbreaker/"):
            raise Refused(
                404, "no_such_route", "there are GET /biasbreaker/health and DELETE /biasbreaker/runs/ID"
            )
        try:
            return split_headers(request.scope["headers"])
        except ValueError as error:
            raise Refused(400, "bad_request", str(error)) from None

    async def _guarded(
        self, request: Request, wire: WireFormat, labels: Labels, headers: Headers
    ) -> HttpReply:
        node, url = self._nodes.named(labels.node), self._upstream.url(request.scope)
        body = await self._body(request)

        async def send(probe: bytes | None) -> HttpReply:
            if probe is None:
                return await self._upstream.post(url, headers, body)
            return await self._upstream.post(url, http.excluding(headers, http.NOT_IN_PROBES), probe)

        if labels == Labels(node=labels.node):
            return await node.answer_async(wire, body, send)
        async with self._runs.joined(labels, len(body)) as run:
            return await node.answer_async(wire, body, send, run)

    async def _body(self, request: Request) -> bytes:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > self._config.max_body_bytes:
                raise Refused(413, "too_large", f"the request is over {self._config.max_body_bytes:,} bytes")
        return bytes(body)

    async def _pass_on(self, request: Request, headers: Headers, send: Send) -> None:
        """Both ways as a stream, so that a large file is never held."""
        scope = request.scope
        if refusal := self._routes.refusal(http.error_format(request.headers), request.method, scope["path"]):
            return await _response(refusal)(scope, request.receive, send)
        has_body = "content-length" in request.headers or "transfer-encoding" in request.headers
        body = request.stream() if has_body else None
        async with await self._upstream.open(
            request.method, self._upstream.url(scope), headers, body
        ) as reply:
            response = StreamingResponse(reply.content.iter_any(), reply.status)
            response.raw_headers += _raw(headers_of(reply))
            return await response(scope, request.receive, send)

    async def _end_old_runs(self) -> None:
        while True:
            await asyncio.sleep(min(5, self._config.run_idle_seconds, self._config.run_max_seconds))
            await asyncio.shield(self._runs.end_old())


async def _health(_: Request) -> Response:
    return JSONResponse({"status": "ok"})


def _response(reply: HttpReply) -> Response:
    response = Response(reply.body, reply.status)
    response.raw_headers += _raw(reply.headers)
    return response


def _raw(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.lower().encode("latin-1"), value.encode("latin-1")) for name, value in headers]
