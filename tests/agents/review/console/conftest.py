import threading

import pytest

from biasbreaker.review.console.access import Access
from biasbreaker.review.console.server import ConsoleServer
from tests.agents.browser_fixtures import browser  # noqa: F401
from tests.agents.queue_fixtures import embedded, engine, graph  # noqa: F401


@pytest.fixture
def tokens():
    return {"first": "a" * 16, "second": "b" * 16}


@pytest.fixture
def serve(tokens):
    """Starts a console on a free port, and returns its address."""
    running = []

    def start(opened, **access):
        server = ConsoleServer(opened, Access(tokens, **access))
        thread = threading.Thread(target=server.run)
        thread.start()
        running.append((server, thread))
        return f"http://127.0.0.1:{server.port}/"

    yield start
    for server, thread in running:
        server.stop()
        thread.join()
