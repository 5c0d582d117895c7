"""The gateway on a real socket, in a thread of the test's process, which is quicker to start."""

import socket
import threading
from contextlib import contextmanager

from biasbreaker.gateway.config import GatewayConfig
from biasbreaker.gateway.server import configured, create_app


@contextmanager
def gateway_for(guard, upstream, **settings):
    """Gives the gateway's URL."""
    config = GatewayConfig(upstream=upstream, axes=[], mode=guard.mode, **settings)
    server = configured(create_app(guard, config))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
