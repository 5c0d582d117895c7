"""The gateway as a server: its ASGI application, its nodes, and uvicorn."""

import asyncio
import gc
import socket
import sys
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from biasbreaker import Guard
from biasbreaker.adapter import ASYNC
from biasbreaker.gateway import http
from biasbreaker.gateway.config import GatewayConfig
from biasbreaker.gateway.formats import WireFormat, format_of
from biasbreaker.gateway.http import Headers, HttpReply, ModelRequest, Refused, UnguardedRoutes
from biasbreaker.gateway.lanes import Lanes, on_loop
from biasbreaker.gateway.metrics import Metrics
from biasbreaker.gateway.node import ModelNode
from biasbreaker.gateway.runs import Labels, OpenRuns, split_headers
from biasbreaker.gateway.upstream import Upstream, headers_of

DEFAULT_NODE = "model"
MOST_UNDECLARED = 100

BACKLOG = 2_048
_READY_SECONDS = 3.0


def create_app(guard: Guard, config: GatewayConfig) -> Starlette:
    """The application closes `guard` when it stops."""
    gateway = _Gateway(guard, config)
    routes = [
        Route("/biasbreaker/health", _health),
        Route("/biasbreaker/ready", gateway.ready),
        Route("/biasbreaker/metrics", gateway.metrics),
        Route("/biasbreaker/runs/{run_id:path}", gateway.end_run, methods=["DELETE"]),
        Route("/{path:path}", gateway),
    ]
    return Starlette(routes=routes, lifespan=gateway.lifespan)


class _Gateway:
    def __init__(self, guard: Guard, config: GatewayConfig) -> None:
        self._guard = guard
        self._config = config
        self._nodes = _Nodes(guard, config)
        self._runs = OpenRuns(guard, config)
        self._routes = UnguardedRoutes(config.allow_routes, is_shadow=config.mode == "shadow")
        self._in_flight = 0
        self._metrics = Metrics(lambda: self._in_flight, self._runs.__len__)

    @asynccontextmanager
    async def lifespan(self, _: Starlette) -> AsyncIterator[None]:
        config = self._config
        self._upstream = Upstream(config.upstream, config.upstream_timeout, config.max_body_bytes)
        self._lanes = Lanes()
        sweeper = asyncio.create_task(self._end_old_runs())
        try:
            async with self._guard:
                yield
                sweeper.cancel()
                await self._runs.hand_over()
        finally:
            # After the guard, whose background probes still need them.
            self._lanes.close()
            await self._upstream.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        wire = format_of(scope["method"], scope["path"])
        self._in_flight += 1
        began = time.perf_counter()
        try:
            labels, headers = self._admit(request)
            if wire:
                await self._guarded(request, wire, labels, headers, send)
            else:
                await self._pass_on(request, headers, send)
        except Refused as refused:
            reply = refused.reply(wire or http.error_format(request.headers))
            self._metrics.count("", reply, time.perf_counter() - began)
            await _response(reply)(scope, receive, send)
        except ClientDisconnect:
            pass
        finally:
            self._in_flight -= 1

    async def end_run(self, request: Request) -> Response:
        if await self._runs.end(request.path_params["run_id"], http.credential_in(request.headers.items())):
            return Response(status_code=204)
        wire = http.error_format(request.headers)
        return _response(http.error_reply(wire, 404, "no_such_run", "no such run is open"))

    async def ready(self, _: Request) -> Response:
        reason = await ASYNC.call(self._guard.engine.unready, _READY_SECONDS)
        return JSONResponse({"status": reason or "ready"}, 503 if reason else 200)

    async def metrics(self, _: Request) -> Response:
        return Response(generate_latest(self._metrics.registry), media_type=CONTENT_TYPE_LATEST)

    def _admit(self, request: Request) -> tuple[Labels, Headers]:
        if self._in_flight > self._config.max_requests:
            raise Refused(503, "busy", f"{self._config.max_requests:,} requests are under way: try again")
        path = request.scope["path"]
        # The upstream must not resolve a path to another route than the one that was judged here.
        if not {".", ".."}.isdisjoint(path.split("/")) or any(mark in path for mark in ";?#\\"):
            raise Refused(400, "bad_request", "the path must be a plain one, such as /v1/chat/completions")
        if path.startswith("/biasbreaker/"):
            routes = "GET health, ready and metrics, and DELETE runs/ID"
            raise Refused(404, "no_such_route", f"under /biasbreaker/ there are {routes}")
        try:
            return split_headers(request.scope["headers"])
        except ValueError as error:
            raise Refused(400, "bad_request", str(error)) from None

    async def _guarded(
        self, request: Request, wire: WireFormat, labels: Labels, headers: Headers, send: Send
    ) -> None:
        node = self._nodes.named(labels.node)
        post = partial(self._upstream.post, self._upstream.url(request.scope, wire), headers)
        asked = ModelRequest(wire, await self._body(request), headers, post, ASYNC)
        began = time.perf_counter()
        async with AsyncExitStack() as stack:
            if labels == Labels(node=labels.node):
                lane = self._lanes.for_size(len(asked.body))
                answer = node.answer(asked)
            else:
                joined = self._runs.joined(labels, len(asked.body), asked.credential)
                entry = await stack.enter_async_context(joined)
                lane = self._lanes.for_size(entry.largest)  # Its twins read the run's earlier requests again.
                answer = node.answer(asked, entry.run, entry.remark)
            try:
                reply = await on_loop(lane, answer)
            except Refused as refused:  # The upstream failed, which counts against this node.
                reply = refused.reply(wire)
            self._metrics.count(node.name, reply, time.perf_counter() - began)
            if reply.arriving:
                await _stream(reply, lane, wire, request.receive, send)
            else:
                await _response(reply)(request.scope, request.receive, send)

    async def _body(self, request: Request) -> bytes:
        most = self._config.max_body_bytes
        body = bytearray()
        if int(request.headers.get("content-length", 0)) <= most:
            async for chunk in request.stream():
                body += chunk
                if len(body) > most:
                    break
            else:
                return bytes(body)
        raise Refused(413, "too_large", f"the request is over {most:,} bytes")

    async def _pass_on(self, request: Request, headers: Headers, send: Send) -> None:
        """Both ways as a stream, so that a large file is never held."""
        scope = request.scope
        wire = http.error_format(request.headers)
        if refusal := self._routes.refusal(wire, request.method, scope["path"]):
            self._metrics.count("", refusal, 0.0)
            return await _response(refusal)(scope, request.receive, send)
        has_body = "content-length" in request.headers or "transfer-encoding" in request.headers
        body = request.stream() if has_body else None
        url = self._upstream.url(scope, wire)
        async with await self._upstream.open(request.method, url, headers, body) as reply:
            response = StreamingResponse(reply.content.iter_any(), reply.status)
            response.raw_headers += _raw(headers_of(reply))
            return await response(scope, request.receive, send)

    async def _end_old_runs(self) -> None:
        while True:
            await asyncio.sleep(min(5, self._config.run_idle_seconds, self._config.run_max_seconds))
            await asyncio.shield(self._runs.end_old())


async def _stream(
    reply: HttpReply, lane: asyncio.AbstractEventLoop, wire: WireFormat, receive: Receive, send: Send
) -> None:
    """It stops once the caller has gone, so that the model does too."""
    assert reply.arriving
    gone = asyncio.ensure_future(receive())  # The request has been read, so only that news can come.
    last = b""
    try:
        await send({"type": "http.response.start", "status": reply.status, "headers": _raw(reply.headers)})
        while not gone.done() and (chunk := await on_loop(lane, reply.arriving.read())):
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await asyncio.sleep(0)  # uvloop writes only when the loop turns, which a read may not make it.
    except Refused as refused:
        last = http.as_event(wire, refused.reply(wire))
    finally:
        gone.cancel()
        await on_loop(lane, reply.arriving.close())
    await send({"type": "http.response.body", "body": last})


async def _health(_: Request) -> Response:
    return JSONResponse({"status": "ok"})


def _response(reply: HttpReply) -> Response:
    response = Response(reply.body, reply.status)
    response.raw_headers += _raw(reply.headers)
    return response


def _raw(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.lower().encode("latin-1"), value.encode("latin-1")) for name, value in headers]


class _Nodes:
    """The declared nodes. Where none is declared, callers name their own."""

    def __init__(self, guard: Guard, config: GatewayConfig) -> None:
        self._guard = guard
        self._config = config
        self._nodes = {name: self._declare(name) for name in config.node_names or [DEFAULT_NODE]}
        self._default = next(iter(self._nodes)) if len(self._nodes) == 1 else None

    def named(self, name: str | None) -> ModelNode:
        name = name or self._default
        if name is None or (name not in self._nodes and self._config.node_names):
            raise Refused(400, "bad_request", f"set X-Biasbreaker-Node to one of {', '.join(self._nodes)}")
        if name not in self._nodes:
            if len(self._nodes) > MOST_UNDECLARED:
                raise Refused(400, "bad_request", f"callers have named {MOST_UNDECLARED} nodes: declare them")
            try:
                self._nodes[name] = self._declare(name)
            except ValueError as error:
                raise Refused(400, "bad_request", str(error)) from None
        return self._nodes[name]

    def _declare(self, name: str) -> ModelNode:
        config = self._config
        options: dict[str, Any] = {"allow_routes": config.allow_routes}
        options |= config.defaults | config.nodes.get(name, {})
        try:
            return ModelNode(self._guard, name, **options)
        except (TypeError, ValueError) as error:
            raise ValueError(f"node {name!r}: {error}") from None


def configured(app: ASGIApp, drain_seconds: int | None = None) -> uvicorn.Server:
    # No access log, because some APIs take a key in the query. No WebSockets, because they cannot be held.
    # Connections outlast the clients' and load balancers' own, so that it is never we who close one in use.
    config = uvicorn.Config(
        app,
        access_log=False,
        log_level="warning",
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=drain_seconds,
        backlog=BACKLOG,
    )
    return uvicorn.Server(config)


def serve(app: ASGIApp, host: str, port: int, drain_seconds: int | None = None) -> None:
    """Until SIGINT or SIGTERM. Requests and streams under way then have `drain_seconds` to finish."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family, backlog=BACKLOG) as listener:
        shown = f"[{host}]" if ":" in host else host
        print(f"Listening on http://{shown}:{listener.getsockname()[1]}", flush=True)
        # Modules and word lists live for good, and a collection that walked them would stall every request.
        gc.freeze()
        # A small request needs the interpreter many times, and each time waits this long for a large one.
        sys.setswitchinterval(0.001)
        configured(app, drain_seconds).run([listener])
