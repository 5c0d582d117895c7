"""Serves the console."""

import mimetypes
import socket

import uvicorn

from biasbreaker.review.console.access import Access
from biasbreaker.review.console.api import ConsoleApi
from biasbreaker.review.console.app import create_app
from biasbreaker_streams.engine import Engine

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
        audit_key: bytes | None = None,
    ) -> None:
        try:
            self._socket = socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except OSError as error:
            raise OSError(f"cannot listen on {host}:{port}: {error.strerror}; try another --port") from None
        # Connections inherit this. Without it a small answer waits 40 ms for an acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._socket.getsockname()[1]
        self._api = ConsoleApi(engine, audit_key)
        try:
            self._api.start()
        except BaseException:
            self._socket.close()
            raise
        config = uvicorn.Config(
            create_app(self._api, access),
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
