import pytest

from biasbreaker.notes import NOTES
from tests.agents.model_server import serving


@pytest.fixture
def notes():
    """What a guard would record about the calls in this test."""
    token = NOTES.set([])
    yield NOTES.get()
    NOTES.reset(token)


@pytest.fixture
def server():
    """It gives its `replies` in order."""
    with serving(lambda request: served.replies.pop(0)) as served:
        served.replies = []
        served.options = {"base_url": served.url, "api_key": "-", "max_retries": 1}
        yield served
