import gc
import os

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.kafka_fixtures"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """What the tests import stays for good, and scanning it would add 0.4 s to every full collection."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def _without_the_developers_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("BIASBREAKER_") and not name.startswith("BIASBREAKER_TEST_"):
                patch.delenv(name)
        yield


@pytest.fixture(autouse=True, scope="module")
def _leaving_no_garbage():
    """A finaliser that logs a traceback breaks an `ast.parse` that it interrupts, as in Hypothesis.

    That is CPython's gh-106905, and a fenced aiokafka producer leaves futures with such finalisers.
    """
    yield
    gc.collect()


@pytest.fixture(params=["embedded", pytest.param("kafka", marks=pytest.mark.kafka)])
def where(request, tmp_path):
    """The keywords that point a `Guard`, or settings, at each engine in turn."""
    if request.param == "embedded":
        return {"store": tmp_path / "store"}
    fleet = request.getfixturevalue("fleet")
    return {"broker": fleet.broker, "prefix": fleet.prefix}
