import httpx
import pytest

from biasbreaker.review import Reviews
from biasbreaker.review.console.access import Access, Proxy, read_tokens
from infra.bench.held_applicants import hold

PAGE = {"X-Biasbreaker-Console": "1"}
SIGNED_IN = PAGE | {"Authorization": f"Bearer {'a' * 16}"}
SECRET = "s" * 16
PROXIED = PAGE | {"X-Biasbreaker-Proxy-Secret": SECRET, "Host": "review.example.org"}
CALLS = ("status", "incidents", "keys", "incident", "changes", "verdicts", "replace", "report")
CALLS += ("blind", "case", "erase_case", "erase_run")


@pytest.fixture
def client(serve, embedded):
    hold(embedded, "hiring", 1)
    address = serve(embedded, hosts=["review.example.org"], proxy=Proxy("X-User", SECRET))
    with httpx.Client(base_url=address, trust_env=False) as opened:
        yield opened


def reject(client, headers, **more):
    body = {"keys": [["hiring-1", "e1"]], "action": "reject", "why": "read"} | more
    return client.post("api/verdicts", json=body, headers=headers)


def test_every_call_needs_a_token(client):
    assert {client.post(f"api/{call}", json={}, headers=PAGE).status_code for call in CALLS} == {401}


def test_only_the_consoles_own_page_with_a_known_name_can_decide(client, embedded):
    for headers, status in [
        (PAGE | {"Authorization": "Bearer wrong"}, 401),
        (PAGE | {"X-User": "anyone"}, 401),
        (PROXIED | {"X-User": "anyone", "X-Biasbreaker-Proxy-Secret": "wrong"}, 403),
        (PROXIED, 403),
        ({"Authorization": SIGNED_IN["Authorization"]}, 403),
        (SIGNED_IN | {"Origin": "https://other.example"}, 403),
        (SIGNED_IN | {"Origin": "null"}, 403),
        (SIGNED_IN | {"Sec-Fetch-Site": "same-site"}, 403),
        (SIGNED_IN | {"Host": "other.example"}, 421),
        (SIGNED_IN | {"Host": "127.0.0.1.other.example"}, 421),
    ]:
        assert reject(client, headers).status_code == status, headers
    assert reject(client, SIGNED_IN, by="someone else").status_code == 400
    assert len(Reviews(embedded).pending()) == 1
    assert reject(client, SIGNED_IN | {"X-User": "someone else"}).json() == {"decided": 1, "problems": []}
    assert Reviews(embedded).incident("hiring-1").by == "first"


def test_a_proxy_that_knows_the_secret_names_the_reviewer(client, embedded):
    reject(client, PROXIED | {"X-User": "Zoë".encode(), "Origin": "https://review.example.org"})
    assert Reviews(embedded).incident("hiring-1").by == "Zoë"


def test_the_page_may_load_nothing_from_elsewhere_and_cannot_be_framed(client):
    policy = client.get("").headers["Content-Security-Policy"]
    assert ("default-src 'none'" in policy, "frame-ancestors 'none'" in policy, "unsafe" in policy) == (
        True,
        True,
        False,
    )
    assert "access-control-allow-origin" not in client.options("api/verdicts").headers


@pytest.mark.parametrize("body", [b"{", b"[]", b'{"limit": 100000}', b'{"view": "all"}'])
def test_a_bad_request_is_explained(client, body):
    response = client.post("api/incidents", content=body, headers=SIGNED_IN)
    assert (response.status_code, bool(response.json()["error"])) == (400, True)


def test_a_file_of_tokens_reads_as_people_save_it(tmp_path):
    (tmp_path / "tokens").write_bytes('\ufeff# reviewers\r\n\r\n"Zoë L" = " abc "\r\n'.encode())
    assert read_tokens(tmp_path / "tokens") == {"Zoë L": "abc"}


@pytest.mark.parametrize(
    ("tokens", "cause"),
    [({"a": "short"}, "at least 16"), ({"a": SECRET, "b": SECRET}, "same token"), ({" ": SECRET}, "name")],
)
def test_weak_or_shared_tokens_are_refused(tokens, cause):
    with pytest.raises(ValueError, match=cause):
        Access(tokens)
