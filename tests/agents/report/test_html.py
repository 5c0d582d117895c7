import re
from itertools import pairwise

import pytest

from biasbreaker.report import html, write_html
from biasbreaker.report.charts import BOX_HEIGHT, lay_out
from biasbreaker.report.tally import summarise
from biasbreaker_topics.quarantine import Held
from infra.bench.traffic import EDGES, MIX, NODES, Pipeline, Trail
from tests.streams.audit.trails import exported, played

MARKUP = (
    '</title></svg></style>"><img src=x onerror="document.title=1"><script>document.title=1</script>\u202e'
)
LONG = "senior_regional_credit_risk_assessment_and_underwriting_agent_"


def renamed(value, old, new):
    if isinstance(value, dict):
        return {renamed(key, old, new): renamed(item, old, new) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [renamed(item, old, new) for item in value]
    return new(value) if isinstance(value, str) and value in old else value


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, and fails the test if the page fetches anything or logs an error."""
    page, noise = browser.new_page(viewport={"width": 1280, "height": 720}), []
    path = tmp_path / "report.html"
    page.on("request", lambda request: request.url != path.as_uri() and noise.append(request.url))
    page.on("console", lambda message: noise.append(message.text))

    def opened(lines, **options):
        write_html(lines, path, where={"store": "/srv/store"}, **options)
        page.goto(path.as_uri())
        return page

    yield opened
    page.close()
    assert noise == []


def test_the_first_screen_says_what_happened_to_people_and_what_to_do(show, busy_lines, busy):
    page = show(busy_lines)
    assert busy.verdict.headline in page.inner_text("#verdict h2")
    people = busy.people
    assert page.locator("#counts li").all_inner_texts() == [
        f"People\n{people.total}",
        f"Tested\n{people.protection['tested']}",
        f"Partly tested\n{people.protection['partly_tested']}",
        f"Still waiting\n{people.waiting}",
        f"No decision\n{people.stopped}",
    ]
    first_screen = page.inner_text("#verdict")
    assert f"Of {people.total} people, {people.decided} got a decision" in first_screen
    assert 'Cause: screener is likelier to answer "yes" for north than for south' in first_screen
    assert "biasbreaker console --store" in page.inner_text("#next")
    boxes = [page.locator(part).bounding_box() for part in ("#counts", "#next")]
    assert max(box["y"] + box["height"] for box in boxes) <= 720


def test_the_page_uses_none_of_the_breakers_own_terms(show, busy_lines):
    page = show(busy_lines)
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    text = page.inner_text("main").replace("The settings call it an axis.", "")
    assert re.findall(r"B_?net|tau_|\baxis\b|draws|magnitude|probed|\bnodes?\b", text) == []


def test_a_gap_has_one_figure_in_the_summary_the_list_the_drawing_and_the_chart(show, busy_lines):
    page = show(busy_lines)
    places = ("#verdict p:has-text('Cause')", ".gaps li", ".wide .node", ".effects .bars > :nth-child(3)")
    figures = [re.search(r"[\d.]+", page.locator(place).first.inner_text())[0] for place in places]
    # The screener's skew is 12 points, and a few people met one of 50.
    assert figures == ["14"] * 4
    assert page.inner_text(".effects .bars > :last-child") == "48 points"
    widths = [bar.bounding_box()["width"] for bar in page.locator(".effects .track .inherited").all()]
    assert [later / earlier for earlier, later in pairwise(widths)] == pytest.approx([24 / 14, 2], abs=0.15)
    assert "screener hands a gap on to judge" in page.inner_text("#gaps")


def test_every_link_leads_somewhere_and_a_count_leads_to_its_incident_and_the_next_step(show, busy_lines):
    page = show(busy_lines)
    targets = page.eval_on_selector_all("a", "links => links.map(link => link.getAttribute('href'))")
    assert {target for target in set(targets) if page.locator(target).count() != 1} == set()
    page.click("#counts >> text=Still waiting")
    page.click(":target summary")
    page.click(":target a")
    assert (
        page.inner_text(":target .command")
        == "biasbreaker review show --store /srv/store --output e1 escalated"
    )
    assert page.locator(":target").is_visible()


def test_an_incident_opens_to_its_twins_its_repair_and_its_outcome(show):
    page = show(exported(played("escalated", "approved", "rejected", "replaced", "failed", "repaired")))
    card = page.locator(".incident", has_text="run repaired")
    card.locator("summary").click()
    text = card.inner_text()
    assert all(
        part in text for part in ("80% for north", "blind, released; it agrees", "repaired and released")
    )


def test_the_columns_of_coverage_add_up_when_a_check_never_ended(show):
    trail = played("clean", "skipped", "failed")
    with pytest.raises(RuntimeError):
        Pipeline(lambda event: None if event.get("parent") else trail.send(event)).play("cut", "dropped")
    page = show(exported(trail))
    assert "Check never ended" in page.locator(".coverage").first.inner_text()
    for row in page.locator(".coverage tbody tr").all():
        total, *parts = map(
            int, row.locator("td:not([data-label$=biased], [data-label^=Moved])").all_inner_texts()
        )
        assert total == sum(parts)


def test_the_page_follows_the_dark_theme_but_prints_light_and_loses_nothing(show, busy_lines):
    page = show(busy_lines)

    def paper():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = paper()
    page.emulate_media(color_scheme="dark")
    assert paper() != light
    page.emulate_media(media="print")
    assert paper() == light
    hidden = page.evaluate("""() => [...document.querySelectorAll("main *")]
        .filter(one => !one.matches(".narrow, .narrow *, .points a"))
        .filter(one => one.textContent.trim() && !one.checkVisibility())
        .map(one => one.outerHTML.slice(0, 80))""")
    assert page.locator(".more .case").count() and page.locator(".runs code").count()
    assert hidden == []


def test_on_a_phone_all_text_is_legible_and_on_the_page_whatever_the_names(show):
    trail = Trail()
    player = Pipeline(lambda event: trail.send(renamed(event, NODES, lambda name: LONG + name)), skew=0.12)
    for number, kind in enumerate([*MIX, *["twin_run"] * 10]):
        player.play(f"r{number}", kind, mode="shadow" if kind in ("shadow", "twin_run") else "enforce")
    page = show(exported(trail))
    page.set_viewport_size({"width": 330, "height": 800})
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    faults = page.evaluate("""() => [...document.querySelectorAll("main *")].filter(one => {
        if (!one.checkVisibility() || !one.textContent.trim()) return false;
        const scale = one.closest("svg")?.getScreenCTM().a ?? 1;
        const clipped = one.matches(".node") && one.scrollHeight > one.clientHeight;
        return clipped || one.getBoundingClientRect().right > 330
            || parseFloat(getComputedStyle(one).fontSize) * scale < 11.5;
    }).map(one => one.outerHTML.slice(0, 80))""")
    assert faults == []
    assert len(set(page.locator(".narrow .node b").all_inner_texts())) == 3
    assert all(cell.is_visible() for cell in page.locator("#holds td").all())


def test_no_edge_passes_behind_a_box_that_it_does_not_join(show):
    trail = Trail()
    more = [
        ("screener", "side"),
        ("side", "judge"),
        ("screener", "judge"),
        ("judge", "assessor"),
        ("side", "side"),
    ]
    Pipeline(trail.send).play("r", edges=[*EDGES, *more, ("assessor", "assessor"), ("judge", "screener")])
    page = show(exported(trail))
    hidden = page.evaluate("""() => [...document.querySelectorAll(".wide .edge")].map(edge => {
        const boxes = [...document.querySelectorAll(".wide .node")].map(box => box.getBoundingClientRect());
        return Array.from({length: 40}, (_, at) => edge.getPointAtLength(edge.getTotalLength() * at / 40))
            .map(point => new DOMPoint(point.x, point.y).matrixTransform(edge.getScreenCTM()))
            .some(({x, y}) => boxes.some(
                box => Math.min(x - box.left, box.right - x, y - box.top, box.bottom - y) > 2));
    })""")
    assert hidden == [False] * 9


def test_markup_in_any_name_or_text_is_shown_as_text(show):
    trail, names = Trail(), {"screener", "origin", "south", "yes", "panel", "reviewer", "read the file"}

    def send(event):
        return trail.send(renamed(event, names, lambda name: name + MARKUP))

    player = Pipeline(send, graph=MARKUP)
    player.play(MARKUP, "approved")
    for number in range(10):
        player.play(f"r{number}", "twin_run")
    swaps = {"origin" + MARKUP: [(MARKUP, MARKUP)]}
    entry = Held(kind="frozen", run_id=MARKUP, event_id="e1", payload=f"Private {MARKUP}", swaps=swaps)
    lines = exported(trail, held=lambda run: [entry])
    assert "Private" not in show(lines).content()
    page = show(lines, with_text=True)
    assert page.locator("img, script").count() == 0
    assert page.title().startswith("Bias report: </title>")
    assert "Private </title>" in page.locator(".incident blockquote").text_content()
    assert "\u202e" not in page.content()


@pytest.mark.parametrize("answers", ["label", "score", "text", "fields"])
def test_every_kind_of_answer_has_its_twins_on_the_page(answers):
    page = html.to_html(summarise(exported(played("repaired", answers=answers)))).decode()
    assert "When only origin changes" in page
    assert "None" not in page.replace("None was found", "")


def test_a_page_that_would_be_too_large_shows_less_and_says_so(busy, monkeypatch):
    whole = html.to_html(busy)
    monkeypatch.setattr(html, "MOST_BYTES", len(whole) - 1)
    page = html.to_html(busy)
    assert len(page) < len(whole)
    assert f"{len(busy.incidents) // 2} of {busy.totals.incidents}".encode() in page


@pytest.mark.parametrize(
    "more",
    [
        [("judge", "screener"), ("judge", "judge"), ("screener", "judge")],
        [("screener", f"n{number}") for number in range(200)],
        [(f"n{number}", f"n{number + 1}") for number in range(9)],
    ],
    ids=["cycles", "wide", "long"],
)
def test_boxes_of_any_graph_lie_apart_and_inside_the_drawing(more):
    trail = Trail()
    Pipeline(trail.send).play("r", "dropped", edges=[*EDGES, *more])
    layout = lay_out(summarise(exported(trail)).graphs[0])
    corners = [(x, y) for _, x, y in layout.boxes]
    assert "screener" in {node.name for node, _, _ in layout.boxes}
    for at, (x, y) in enumerate(corners):
        assert 0 <= x <= layout.width - layout.box_width and 0 <= y <= layout.height - BOX_HEIGHT
        assert all(abs(x - u) >= layout.box_width or abs(y - v) >= BOX_HEIGHT for u, v in corners[:at])
