"""The console in Chromium."""

import pytest
from playwright.sync_api import expect

from biasbreaker import Guard
from biasbreaker.review import Reviews
from infra.bench.held_applicants import answer, hold, hold_many, is_harmed
from tests.agents.guard.nodes import MUSLIM, RELIGION, biased, odds, outcome

MARKUP = '</td>"><img src=x onerror="document.title=1"><script>document.title=1</script>'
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
    expect(first.locator("#agents li", has_text=graph).last).to_contain_text("than for")


def test_on_a_phone_a_guards_incident_is_read_and_edited(embedded, serve, visit, graph, tmp_path):
    page = visit(serve(embedded), "first", width=390)
    expect(page.locator("#rows")).to_contain_text("No incident")
    with Guard(graph, axes=[RELIGION], store=tmp_path / "store", keep_input=True) as guard:
        run = outcome(guard, guard.node(biased, name="screener"), MUSLIM)[1]
    page.get_by_role("button", name="yes 10% · twin 90%").click()
    expect(page.locator(".document del, .document ins")).to_have_text(["Muslim", "Christian"])
    assert page.evaluate("[...document.querySelectorAll('html, .content')].every(e => e.scrollWidth <= 390)")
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
