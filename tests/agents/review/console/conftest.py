import threading
from contextlib import ExitStack, contextmanager

import pytest

from biasbreaker.review.console.access import Access
from biasbreaker.review.console.server import ConsoleServer
from biasbreaker_topics.settings import load_settings
from tests.agents.browser_fixtures import browser  # noqa: F401
from tests.agents.queue_fixtures import embedded, engine, graph  # noqa: F401


@pytest.fixture(scope="session")
def tokens():
    return {"first": "a" * 16, "second": "b" * 16}


@pytest.fixture(scope="session")
def serving(tokens):
    """Runs a console on a free port, and gives its address."""

    @contextmanager
    def running(opened, audit_key=None, case_url=None, **access):
        settings = load_settings(audit_key=audit_key)
        server = ConsoleServer(opened, Access(tokens, **access), settings=settings, case_url=case_url)
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.port}/"
        finally:
            server.stop()
            thread.join()

    return running


@pytest.fixture
def serve(serving):
    """`serving`, until the test ends."""
    with ExitStack() as stack:
        yield lambda opened, **options: stack.enter_context(serving(opened, **options))
