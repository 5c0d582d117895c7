"""Serves the console: the static page, and `ConsoleApi` behind `Access`."""

import json
import mimetypes
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, get_type_hints

import uvicorn
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from biasbreaker.review.console.access import Access, Refused
from biasbreaker.review.console.api import ConsoleApi
from biasbreaker.review.console.case_url import CaseUrl
from biasbreaker.review.filters import FILTERS
from biasbreaker_streams.engine import Engine, Unanswered
from biasbreaker_topics import limits
from biasbreaker_topics.codec import describe, encode
from biasbreaker_topics.settings import Settings, load_settings

_STATIC = Path(__file__).with_name("static")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

# Windows may have it as plain text, which a browser refuses to run as a module.
mimetypes.add_type("text/javascript", ".js")


class ConsoleServer:
    """Listens once it is made, so that a port in use is an error before any link is handed out."""

    def __init__(
        self,
        engine: Engine,
        access: Access,
        host: str = "127.0.0.1",
        port: int = 0,
        settings: Settings | None = None,
        case_url: CaseUrl | None = None,
    ) -> None:
        """A `port` of 0 takes any free one. `settings` are the engine's, for the report."""
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family)
        except OSError as error:
            raise OSError(f"cannot listen on {host}:{port}: {error.strerror}; try another --port") from None
        # Connections inherit this. Without it a small answer waits 40 ms for an acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._socket.getsockname()[1]
        self._api = ConsoleApi(engine, settings or load_settings(), case_url)
        try:
            self._api.start()
        except BaseException:
            self._socket.close()
            raise
        config = uvicorn.Config(
            _create_app(self._api, access),
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Until an interrupt, or `stop` from another thread."""
        try:
            self._server.run([self._socket])
        finally:
            self._api.stop()

    def stop(self) -> None:
        self._server.should_exit = True


def _create_app(api: ConsoleApi, access: Access) -> ASGIApp:
    """Every call is a POST, so that a case that is searched for stays out of URLs and a proxy's log."""
    methods = (
        api.status,
        api.incidents,
        api.keys,
        api.incident,
        api.changes,
        api.verdicts,
        api.replace,
        api.report,
        api.blind,
        api.case,
        api.erase_case,
        api.erase_run,
    )
    app = Starlette(
        routes=[
            Route("/", lambda _: FileResponse(_STATIC / "index.html")),
            Route("/static/filters.js", _filters_module),
            Mount("/static", StaticFiles(directory=_STATIC)),
            *(Route(f"/api/{one.__name__}", _endpoint(one, access), methods=["POST"]) for one in methods),
        ]
    )

    async def protected(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        handler: ASGIApp = app
        try:
            if scope["type"] == "http":
                access.check_host(Headers(scope=scope))
        except Refused as refusal:
            handler = _error(refusal.status, refusal)
        await handler(scope, receive, send_with_headers)

    return protected


def _filters_module(_: Request) -> Response:
    """The page's menus, by the filter's name."""
    menus = {one.name: one.menu for one in FILTERS if one.menu}
    return Response(f"export const FILTERS = {json.dumps(menus)};", media_type="text/javascript")


def _endpoint(
    method: Callable[[str, Any], object], access: Access
) -> Callable[[Request], Awaitable[Response]]:
    model: type[BaseModel] = get_type_hints(method)["request"]

    async def respond(request: Request) -> Response:
        try:
            reviewer = access.reviewer(request.headers)
            given = model.model_validate_json(await _body(request))
            answer = await run_in_threadpool(method, reviewer, given)
        except Refused as refusal:
            return _error(refusal.status, refusal)
        except ValidationError as error:
            return _error(400, describe(error))
        except ValueError as error:
            return _error(400, error)
        except (Unanswered, OSError) as error:
            return _error(503, error)
        if isinstance(answer, bytes):
            return Response(answer, media_type="application/octet-stream")
        return Response(encode(answer), media_type="application/json")

    return respond


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limits.MESSAGE_BYTES:
            raise Refused(413, f"A request is limited to {limits.MESSAGE_BYTES:,} bytes.")
    return bytes(body)


def _error(status: int, cause: object) -> Response:
    return Response(encode({"error": str(cause)}), status, media_type="application/json")
