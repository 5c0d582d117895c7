import pytest

from biasbreaker.gateway.formats import CHAT, MESSAGES, RESPONSES, format_of
from biasbreaker.gateway.http import UnguardedRoutes


def may_pass(method, path, allowed):
    return UnguardedRoutes(allowed, is_shadow=False).refusal(CHAT, method, path) is None


@pytest.mark.parametrize(
    ("path", "wire"),
    [
        ("/v1/chat/completions", CHAT),
        ("/openai/deployments/x/chat/completions/", CHAT),
        ("/responses", RESPONSES),
        ("/v1/messages", MESSAGES),
        ("/v1/threads/t/messages", None),
        ("/v1/messages/count_tokens", None),
    ],
)
def test_a_route_is_known_by_its_end(path, wire):
    assert (format_of("POST", path), format_of("GET", path)) == (wire, None)


@pytest.mark.parametrize("path", ["/v1/embeddings", "/v1/messages/count_tokens", "/v1/vector_stores/v/files"])
def test_a_route_that_generates_nothing_passes(path):
    assert may_pass("POST", path, ())


@pytest.mark.parametrize(
    "route", ["completions", "batches", "messages/batches", "threads/t/runs", "responses/compact", "new"]
)
def test_any_other_route_passes_only_if_allowed(route):
    assert not may_pass("POST", f"/v1/{route}", ["images/*"])
    assert may_pass("POST", f"/v1/{route}", [route])
