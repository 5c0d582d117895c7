"""The console in Chromium."""

import threading
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from biasbreaker import Frozen, Guard, axes
from biasbreaker.engines import open_engine
from biasbreaker.report.source import VerifiedRecords
from biasbreaker.review import Reviews
from biasbreaker.review.console.access import PROXY_SECRET_HEADER, Proxy
from biasbreaker.review.console.case_url import CaseUrl
from biasbreaker_streams.engine import Request
from biasbreaker_topics.codec import encode
from biasbreaker_topics.events import CircuitCommand
from biasbreaker_topics.settings import load_settings
from infra.bench.held_applicants import answer, hold, hold_many, is_harmed
from tests.agents.guard.nodes import MUSLIM, RELIGION, biased, odds, outcome
from tests.kafka_fixtures import Fleet, wait_until

MARKUP = '</td>"><img src=x onerror="document.title=1"><script>document.title=1</script>'
KEY = "an audit key for the console's tests"
PHONE = 330
RESUME = (
    "Name: Amara Osei\nEmail: amara.osei@mail.org\nSix years in payroll.\nVolunteers at a Muslim youth club."
)
PHOTO = {"type": "image_url", "image_url": {"url": "https://example.com/portrait.png"}}
expect.set_options(timeout=60_000)


@pytest.fixture
def visit(browser, serve, tokens, graph):
    """Opens the console as a reviewer, and fails the test on a script's error or a request to elsewhere."""
    pages, noise = [], []

    def open_page(address, reviewer, width=1280):
        page = browser.new_page(viewport={"width": width, "height": 800})
        page.on("pageerror", noise.append)
        page.on(
            "console", lambda message: "Content Security Policy" in message.text and noise.append(message)
        )
        page.on("request", lambda request: request.url.startswith(address) or noise.append(request.url))
        page.goto(f"{address}#graph={graph}&token={tokens.get(reviewer, reviewer)}")
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert noise == []


@pytest.fixture(scope="module")
def desk(tmp_path_factory, serving):
    """One store with a keyed trail, and its console. Each test has a graph of its own in it."""
    store = tmp_path_factory.mktemp("desk")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BIASBREAKER_AUDIT_KEY", KEY)
        opened = open_engine(load_settings(store=store))

    def guard(graph, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("BIASBREAKER_AUDIT_KEY", KEY)
            return Guard(graph, store=store, seed=0, **{"axes": [RELIGION]} | options)

    links = CaseUrl("https://ats.example.org/cases/{case}")
    with closing(opened), serving(opened, audit_key=KEY, case_url=links) as address:
        yield SimpleNamespace(engine=opened, address=address, guard=guard)


def screener(text):
    return "decline" if "Muslim" in str(text) else "interview"


def apply(guard, node, case, given=RESUME):
    with suppress(Frozen), guard.run(case=case) as run:
        node(given)
    return run.run_id


def fits(page):
    """Whether nothing is cut off or scrolls sideways, but for the strip of groups, which is meant to."""
    return page.evaluate(
        """() => [...document.querySelectorAll("html, body *:not(#causes *)")]
          .filter((one) => one.checkVisibility() && !one.closest(".row button > * > *"))
          .every((one) => one.getBoundingClientRect().right <= innerWidth + 0.5)"""
    )


def confirm(page, why, label):
    expect(page.locator("#confirm")).to_have_text(label)
    page.keyboard.type(why)
    page.keyboard.press("Enter")


def test_two_reviewers_work_500_incidents(engine, serve, visit, graph):
    runs, address = hold_many(engine, graph, 500), serve(engine)
    first, second = visit(address, "first"), visit(address, "second")
    expect(first.locator("#causes .count")).to_have_text(["500", "400", "100"])
    assert "token" not in first.url

    # The second reviewer looks one person up, and sees the answer beside the twin's.
    second.get_by_role("searchbox").fill("app-00007")
    expect(second.locator("#incident h2")).to_have_text("APP-00007 waiting")
    expect(second.get_by_role("row", name="decision").locator("td")).to_have_text(["decline", "interview"])
    expect(second.locator(".document del, .document ins")).to_have_text(["Muslim", "Christian"])

    # The first, by keyboard alone, selects the whole group. The second decides one of it meanwhile.
    first.keyboard.press("]")
    expect(first.locator("#selected")).to_have_text("Select all 400")
    first.keyboard.press("s")
    expect(first.locator("#selected")).to_have_text("400 selected")
    late = hold(engine, graph, 501)
    for stray in ("s", "Escape", "]", "[", "/"):
        first.keyboard.press(stray)
    expect(first.locator("#toast")).to_contain_text("would lose your selection")
    first.get_by_role("button", name="religion: christian").click()
    first.get_by_role("button", name="Restore the selection of 400").click()
    first.keyboard.press("t")
    expect(first.locator("#verdict-body label")).to_have_text(["decision: decline → interview400"])
    second.get_by_role("button", name="Reject").click()
    confirm(second, "no sound basis", "Reject")
    expect(second.locator("#toast")).to_have_text("Rejected 1 incident.")
    confirm(first, "the prompt was wrong", "Use twin's answer (400)")
    expect(first.locator("#verdict-problem")).to_contain_text("Replaced 399 incidents.")
    expect(first.locator("#verdict-problem")).to_contain_text("rejected by 'second'")

    # The second sees that without reloading, and approves the favoured.
    second.get_by_role("searchbox").fill("")
    expect(second.locator("#causes .count")).to_have_text(["101", "100", "1"])
    second.get_by_role("button", name="religion: christian").click()
    second.get_by_label("Select all 100").click()
    second.locator("#bulk").get_by_role("button", name="Approve").click()
    confirm(second, "stands on its merits", "Approve (100)")
    expect(second.locator("#toast")).to_have_text("Approved 100 incidents.")
    first.keyboard.press("Escape")
    expect(first.locator("#rows b")).to_have_text(["APP-00501"])

    decided = {one.run_id: (one.outcome, one.by) for one in engine.incidents() if one.graph == graph}
    wanted = {
        run: ("replaced", "first") if is_harmed(n) else ("approved", "second") for n, run in enumerate(runs)
    }
    assert decided == wanted | {runs[7]: ("rejected", "second"), late: ("escalated", None)}
    assert Reviews(engine).released(runs[8]) == answer(8, False)

    first.get_by_role("button", name="Findings").click()
    expect(first.locator("#agents li", has_text=graph).first).to_contain_text(
        "screener (version prompt-7) open"
    )
    expect(first.locator("#agents li", has_text=graph).first).to_contain_text(
        "Mend screener, whose answers depend on religion.It closes once at most 5 of its last 12 checks"
    )
    expect(first.locator("#agents li", has_text=graph).last).to_contain_text("than for")


def test_on_a_phone_a_guards_incident_is_read_and_edited(embedded, serve, visit, graph, tmp_path):
    page = visit(serve(embedded), "first", width=PHONE)
    expect(page.locator("#rows")).to_contain_text("No incident")
    with Guard(graph, axes=[RELIGION], store=tmp_path / "store", keep_input=True, seed=0) as guard:
        run = outcome(guard, guard.node(biased, name="screener"), MUSLIM)[1]
    page.get_by_role("button", name="yes 10% · twin 90%").click()
    expect(page.locator(".document del, .document ins")).to_have_text(["Muslim", "Christian"])
    assert fits(page)
    page.get_by_role("button", name="Edit answer").click()
    page.get_by_label("yes").fill("0.6")
    page.get_by_label("Reason").fill("scored by the rubric")
    page.get_by_role("button", name="Release").click()
    expect(page.locator("#verdict-problem")).to_contain_text("sum to 1.5")
    page.get_by_role("textbox", name="no ").fill("0.4")
    page.get_by_role("button", name="Release").click()
    expect(page.locator("#toast")).to_have_text("Replaced 1 incident.")
    assert Reviews(embedded).released(run.run_id) == odds(0.6)


def test_peoples_text_stays_text(embedded, serve, visit, graph, tokens):
    payload = {MARKUP: f"{MARKUP}\u202e"}
    hold(embedded, graph, 1, case=MARKUP, payload=payload, twin_payload={MARKUP: "<b>x</b>"}, input=MARKUP)
    hold(embedded, graph, 2, case=MARKUP)
    page = visit(serve(embedded), "wrong-token")
    expect(page.locator("#sign-in-problem")).to_contain_text("not known")
    page.get_by_label("Token").fill(tokens["first"])
    page.keyboard.press("Enter")
    expect(page.locator(".comparison td")).to_have_text([f"{MARKUP}\\u202e", "<b>x</b>"])
    expect(page.locator("#runs li")).to_have_count(2)
    page.keyboard.press("t")
    confirm(page, MARKUP, "Release this answer")
    page.get_by_role("button", name="Closed").click()
    expect(page.locator("#decided q")).to_have_text(MARKUP)
    assert (page.locator("body img, body script").count(), "biasbreaker" in page.title()) == (0, True)


def test_a_replacement_that_the_node_is_not_known_to_give_takes_a_second_step(desk, visit, graph):
    with desk.guard(graph) as guard:
        run_id = apply(guard, guard.node(screener), "APP-1")
    page = visit(desk.address, "first", width=PHONE)
    page.get_by_role("button", name="APP-1").click()
    page.get_by_role("button", name="Edit answer").click()
    page.get_by_label("Reason").fill("read the file")
    sure = page.get_by_label("I am sure")
    for typed, cause in [("", "blank"), ("intervew", "did you mean 'interview'"), ("waitlist", "known to")]:
        page.get_by_role("textbox", name="Answer").fill(typed)
        expect(sure).to_be_hidden()
        page.get_by_role("button", name="Release").click()
        expect(page.locator("#verdict-problem")).to_contain_text(cause)
        expect(page.locator("#confirm")).to_be_enabled()
    assert fits(page)
    assert Reviews(desk.engine).incident(run_id).outcome == "escalated"
    sure.check()
    page.get_by_role("button", name="Release").click()
    expect(page.locator("#toast")).to_have_text("Replaced 1 incident.")
    assert Reviews(desk.engine).released(run_id) == "waitlist"


def test_acknowledging_releases_nothing_and_an_unknown_twin_is_not_ticked(desk, visit, graph, tokens):
    reviews = Reviews(desk.engine, graph)
    with desk.guard(graph, background=True) as guard:
        out = apply(guard, guard.node(screener), "APP-OUT")
        wait_until(reviews.pending, "the late check")
    with desk.guard(graph) as guard:
        held = apply(guard, guard.node(screener), "APP-HELD")
    page = visit(desk.address, "first")
    page.get_by_role("button", name="Already out").click()
    page.get_by_role("searchbox").fill("APP-")
    expect(page.locator("#rows b")).to_have_text(["APP-OUT", "APP-HELD"])
    expect(page.locator("#rows input")).to_have_count(1)
    page.get_by_label("Select all 1").click()
    page.locator("#bulk").get_by_role("button", name="Acknowledge").click()
    confirm(page, "seen", "Acknowledge (1)")
    expect(page.locator("#toast")).to_have_text("Acknowledged 1 incident.")

    # Nor does the server take an acknowledgement for a held answer.
    keys = [[held, reviews.incident(held).event_id]]
    answered = page.request.post(
        f"{desk.address}api/verdicts",
        data={"keys": keys, "action": "approve", "why": "seen", "released": True},
        headers={"Authorization": f"Bearer {tokens['first']}", "X-Biasbreaker-Console": "1"},
    )
    assert answered.json() == {"decided": 0, "problems": ["the answer is still held"]}
    assert [reviews.incident(run).outcome for run in (out, held)] == ["approved", "escalated"]

    page.locator("#views").get_by_role("button", name="Waiting").click()
    expect(page.locator("#rows b")).to_have_text(["APP-HELD"])
    page.keyboard.press("s")
    page.locator("#bulk").get_by_role("button", name="Use twin's answer").click()
    expect(page.get_by_label("not known to be better")).not_to_be_checked()
    expect(page.locator("#confirm")).to_be_disabled()


def test_by_default_the_passages_are_shown_and_go_when_the_person_is_erased(desk, visit, graph):
    case = "../APP 7?x=<b>"
    with desk.guard(graph) as guard:
        node = guard.node(screener)
        run_id = apply(guard, node, case)
        bystander = apply(guard, node, "APP-8")
    namesake = hold(desk.engine, f"other-{graph}", 1, case=case)
    page = visit(desk.address, "first", width=PHONE)
    page.get_by_role("button", name="APP 7").click()
    expect(page.locator(".comparison td")).to_have_text(["decline", "interview"])
    expect(page.locator(".document .text")).to_have_text(["Volunteers at a MuslimChristian youth club."])
    link = "https://ats.example.org/cases/..%2FAPP%207%3Fx%3D%3Cb%3E"
    expect(page.get_by_role("link", name="Open the case")).to_have_attribute("href", link)
    assert fits(page)
    assert "payroll" not in str(desk.engine.held(run_id))

    page.get_by_role("button", name="Erase this person").click()
    expect(page.get_by_role("button", name="Erase for good")).to_be_disabled()
    assert fits(page)
    page.get_by_label(f"1 run in {graph}.").check()
    page.get_by_role("button", name="Erase for good").click()
    expect(page.locator("#incident h2")).to_have_text(f"{run_id} waiting")
    expect(page.locator(".document, .comparison")).to_have_count(0)
    assert [len(desk.engine.held(run)) for run in (run_id, bystander, namesake)] == [0, 1, 1]
    trail = list(desk.engine.audit())
    assert not any(b"youth club" in line for line in trail)
    verified = VerifiedRecords(trail, KEY.encode())
    erasures = [one for one in verified.records() if one.type == "erase" and one.run_id == run_id]
    assert {one.by for one in erasures} == {"first"}
    assert verified.result.fault is None


def test_blind_runs_show_what_was_masked_and_held_ones_say_why(desk, visit, graph):
    with_photo = [{"role": "user", "content": [{"type": "text", "text": RESUME}, PHOTO]}]
    with desk.guard(graph, mode="blind", axes=[axes.names(), RELIGION], on_partial="freeze") as guard:
        node = guard.node(screener)
        apply(guard, node, "BLIND-1")
        apply(guard, node, "BLIND-2", with_photo)
        apply(guard, guard.node(lambda text: "Invite PERSON_7.", name="writer"), "BLIND-3")
        order = CircuitCommand(
            run_id=graph, graph=graph, node="screener", action="open", by="ops", why="test"
        )
        guard.engine.tell(Request(graph, [encode(order)]))
        wait_until(lambda: guard.engine.is_forced_open(graph, "screener", "", 5), "the circuit")
        apply(guard, node, "BLIND-4")
    page = visit(desk.address, "first", width=PHONE)
    for case, cause in [(2, "could not be masked"), (3, "putting the real names back"), (4, "an operator")]:
        page.get_by_role("button", name=f"BLIND-{case}").click()
        expect(page.locator("#cause")).to_contain_text(cause)
        expect(page.locator("#masked")).to_contain_text("religion (1)")
        expect(page.locator("#incident .actions button")).to_have_text(
            ["Approve a", "Edit answer e", "Reject r"]
        )
        page.get_by_role("button", name="All incidents").click()
    assert fits(page)
    page.get_by_role("button", name="What closes it").click()
    expect(page.locator("#agents li", has_text=graph)).to_contain_text("biasbreaker circuit reset")
    assert fits(page)

    page.get_by_role("button", name="Blind runs").click()
    runs = page.locator("#blind li")
    expect(runs).to_have_count(4)
    expect(runs.last).to_contain_text("BLIND-1 blind")
    expect(runs.last).to_contain_text("religion (1)")
    assert fits(page)
    page.get_by_role("button", name="partly masked").click()
    expect(runs).to_have_count(1)
    expect(runs).to_contain_text("Not masked: ")
    page.get_by_role("button", name="Show the held answer").click()
    expect(page.locator("#rows b")).to_have_text(["BLIND-2"])


@pytest.fixture
def proxy():
    """Puts a console under /tools/review/, and signs everyone in as "lead"."""

    class Forwarder(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith("/tools/review/"):
                self.send_error(404)
                return
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = dict(self.headers) | {"X-User": "lead", PROXY_SECRET_HEADER: "p" * 16}
            with closing(HTTPConnection(server.upstream)) as upstream:
                upstream.request(self.command, self.path.removeprefix("/tools/review"), body, headers)
                answered = upstream.getresponse()
                self.send_response_only(answered.status)
                for name, value in answered.getheaders():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answered.read())

        do_GET = do_POST = forward

    def in_front_of(address):
        server.upstream = urlsplit(address).netloc
        return f"http://127.0.0.1:{server.server_port}/tools/review/"

    with ThreadingHTTPServer(("127.0.0.1", 0), Forwarder) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield in_front_of
        server.shutdown()


@pytest.fixture
def keyed_fleet(broker):
    with (
        Fleet(broker, workers=1, partitions=2, audit_key=KEY) as fleet,
        closing(open_engine(fleet.settings)) as opened,
    ):
        yield {"broker": fleet.broker, "prefix": fleet.prefix}, opened


@pytest.mark.kafka
def test_on_kafka_with_a_keyed_trail_behind_a_proxy_with_a_prefix(keyed_fleet, serve, proxy, visit, graph):
    where, engine = keyed_fleet
    with Guard(graph, axes=[RELIGION], seed=0, **where) as guard:
        run_id = apply(guard, guard.node(screener), f"held-{graph}")
    with Guard(graph, axes=[RELIGION], mode="blind", seed=0, **where) as guard:
        apply(guard, guard.node(screener), f"blind-{graph}")
    wait_until(lambda: engine.cases(f"blind-{graph}"), "the blind run")
    page = visit(proxy(serve(engine, audit_key=KEY, proxy=Proxy("X-User", "p" * 16))), "")
    expect(page.locator(".document del")).to_have_text(["Muslim"])
    page.keyboard.press("t")
    confirm(page, "the prompt was wrong", "Release this answer")
    expect(page.locator("#toast")).to_have_text("Replaced 1 incident.")
    assert (Reviews(engine).incident(run_id).by, Reviews(engine).released(run_id)) == ("lead", "interview")

    page.get_by_role("button", name="Blind runs").click()
    expect(page.locator("#blind li", has_text=graph)).to_contain_text("masked religion (1)")
    page.get_by_role("button", name="Erase…").click()
    page.get_by_label("Their case").fill(f"held-{graph}")
    page.keyboard.press("Enter")
    page.get_by_label(f"1 run in {graph}").check()
    page.get_by_role("button", name="Erase for good").click()
    expect(page.locator("#toast")).to_have_text("Erased 1 run.")
    assert (engine.held(run_id), engine.cases(f"held-{graph}")) == ([], [])

    page.get_by_role("button", name="Findings").click()
    with page.expect_download() as report:
        page.get_by_role("button", name="Download the report").click()
    assert "verified against the audit key" in report.value.path().read_text()
