from tests.agents.queue_fixtures import embedded, engine, graph  # noqa: F401
