import base64
import hmac
import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from biasbreaker import Guard
from biasbreaker.review import Reviews
from biasbreaker.review.announcements import Announcement, delivery
from biasbreaker.review.announcements.announcer import Follower
from biasbreaker.review.announcements.delivery import Outbox, Webhook
from infra.bench.held_applicants import hold, hold_many
from tests.agents.guard.nodes import CHRISTIAN, MUSLIM, RELIGION, biased, fair, outcome
from tests.kafka_fixtures import wait_until

INCIDENT = Announcement(id="i", type="incident", at=0, text="Frozen.", graph="g", node="n", run_id="r")
CIRCUIT = Announcement(id="c", type="circuit", at=0, text="Open.", graph="g", node="n")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 204)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setattr(delivery, "PAUSES", (0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.statuses, server.url = [], [], f"http://127.0.0.1:{server.server_port}/private"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def deliver(receive, *announcements):
    box = Outbox(receive, "webhook")
    for announcement in announcements:
        box.put(announcement)
    box.close(60)
    return box


@pytest.mark.parametrize(
    ("statuses", "posts", "lost"), [([503, 429], 3, 0), ([500] * 3, 3, 1), ([404], 1, 1), ([302], 1, 1)]
)
def test_only_a_passing_fault_is_retried(receiver, caplog, statuses, posts, lost):
    receiver.statuses = statuses
    assert deliver(Webhook(receiver.url), INCIDENT).lost == lost
    assert [headers["Webhook-Id"] for headers, _ in receiver.posts] == ["i"] * posts
    assert ("missed an announcement" in caplog.text, "private" in caplog.text) == (bool(lost), False)


def test_a_receiver_that_never_answers_is_given_up_on(receiver, monkeypatch):
    monkeypatch.setattr("biasbreaker.review.announcements.delivery._TIMEOUT", 0.01)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert deliver(Webhook(f"http://127.0.0.1:{silent.getsockname()[1]}"), INCIDENT).lost == 1


@pytest.mark.parametrize("secret", ["YSBzZWNyZXQ=", "whsec_YSBzZWNyZXQ=", "whsec_YSBzZWNyZXQ"])
def test_the_signature_covers_the_id_the_time_and_the_body(receiver, secret):
    deliver(Webhook(receiver.url, secret), INCIDENT)
    ((headers, body),) = receiver.posts
    digest = hmac.digest(b"a secret", f"i.{headers['Webhook-Timestamp']}.".encode() + body, "sha256")
    assert headers["Webhook-Signature"] == f"v1,{base64.b64encode(digest).decode()}"
    assert Announcement.model_validate_json(body) == INCIDENT


@pytest.mark.parametrize("secret", ["a secret", "pass-phrase!", "whsec_", "sécret"])
def test_a_secret_that_no_receiver_could_decode_is_refused(secret):
    with pytest.raises(ValueError, match="base64"):
        Webhook("https://hooks.example.org/", secret)


@pytest.mark.parametrize(
    "url", ["", "hooks.example.org/x", "file:///x", "https://a:b@example.org", "http://x:y"]
)
def test_a_bad_url_is_refused_at_once(url):
    with pytest.raises(ValueError, match=r"URL|Port"):
        Webhook(url)


def test_a_full_queue_drops_incidents_and_still_takes_a_circuit(monkeypatch):
    monkeypatch.setattr(delivery, "CAPACITY", 3)
    seen, go = [], threading.Event()
    box = Outbox(lambda one: (seen.append(one.type), go.wait()), "hook")
    box.put(INCIDENT)
    wait_until(lambda: seen)
    for announcement in [*[INCIDENT] * 5, CIRCUIT]:
        box.put(announcement)
    go.set()
    box.close(60)
    assert (seen, box.lost) == (["incident", "circuit", "incident", "incident", "incident"], 2)


def test_an_async_hook_is_awaited_and_one_that_fails_gets_the_next():
    seen = []

    async def hook(announcement):
        seen.append(announcement)
        raise SystemExit

    assert (deliver(hook, INCIDENT, INCIDENT).lost, len(seen)) == (2, 2)


def test_a_guard_announces_each_thing_once_and_nobodys_text(receiver, tmp_path):
    seen = []
    with Guard(
        "hiring", axes=[RELIGION], store=tmp_path, on_event=seen.append, webhook=receiver.url, seed=0
    ) as guard:
        outcome(guard, guard.node(fair, name="judge"), MUSLIM)
        screener = guard.node(biased, name="screener")
        runs = [outcome(guard, screener, f"Private. {text}")[1].run_id for text in [MUSLIM, CHRISTIAN] * 20]
    assert [one.run_id for one in seen if one.type == "incident"] == runs
    assert sorted((one.type, one.node) for one in seen if not one.run_id) == [
        ("circuit", "screener"),
        ("finding", "screener"),
    ]
    assert {json.loads(body)["id"] for _, body in receiver.posts} == {one.id for one in seen}
    assert not any(b"Private" in body for _, body in receiver.posts)
    assert not any("muslim" in one.model_dump_json().lower() for one in seen if one.run_id)


def test_a_follower_announces_what_any_producer_caused(engine, graph):
    hold(engine, graph, 99)
    seen, stop = [], threading.Event()
    # The start lies clear of the incidents on both sides, however quickly they follow each other.
    since = time.time() + 0.002
    wait_until(lambda: time.time() > since + 0.002)
    thread = threading.Thread(target=Follower(engine, seen.append, since, graph).run, args=(stop,))
    thread.start()
    try:
        runs = hold_many(engine, graph, 20)
        Reviews(engine).reject(runs[0], by="reviewer", why="Private.")
        wait_until(lambda: {"verdict", "circuit"} <= {one.type for one in seen}, "the announcements")
        wait_until(lambda: sum(one.type == "incident" for one in seen) >= 20, "the incidents")
    finally:
        stop.set()
        thread.join()
    assert sorted(one.run_id for one in seen if one.type == "incident") == sorted(runs)
    assert [(one.run_id, one.outcome) for one in seen if one.type == "verdict"] == [(runs[0], "rejected")]
    assert not any(word in one.model_dump_json() for one in seen for word in ("Private", "APP-", "applicant"))
