import pytest

from biasbreaker.review import Reviews
from biasbreaker.review.console.index import IncidentIndex, Query
from infra.bench.held_applicants import hold, hold_many


@pytest.fixture
def index(embedded):
    hold_many(embedded, "hiring", 10)
    made = IncidentIndex(embedded)
    made.refresh()
    return made


def cases(index, **query):
    return [row["case"] for row in index.page(Query(**query))["rows"]]


def test_pages_hold_each_incident_once_and_a_page_past_the_end_is_the_last(index):
    pages = [cases(index, offset=offset, limit=4) for offset in (0, 4, 800)]
    assert sorted(case for page in pages for case in page) == [f"APP-{number:05}" for number in range(10)]


def test_changes_move_incidents_between_views(index, embedded):
    revision = index.revision
    index.refresh()
    assert index.revision == revision
    Reviews(embedded).reject("hiring-3", by="reviewer", why="read")
    hold(embedded, "lending", 11)
    index.refresh()
    assert (index.revision, index.counts()["waiting"]) == (revision + 1, 10)
    assert cases(index, view="closed") == cases(index, search=" app-00003 ") == ["APP-00003"]
    assert index.waiting_keys(Query(search="APP-00003")) == []
    assert index.waiting_keys(Query(graph="lending", within=3600)) == [("lending-11", "e1")]


def test_an_erased_case_is_neither_found_nor_shown(index, embedded):
    Reviews(embedded).erase_case("APP-00003")
    assert (cases(index, search="APP-00003"), cases(index, search="hiring-3")) == ([], [None])


def test_each_menu_of_the_console_chooses_what_the_api_does(index, embedded):
    hold(embedded, "lending", 11)
    index.refresh()
    choices = index.page(Query())["choices"]
    assert choices["graph"] == ["hiring", "lending"]
    for name, values in choices.items():
        for value in values:
            pending = Reviews(embedded).pending(**{name: value})
            keys = index.waiting_keys(Query(**{name: value}))
            assert keys
            assert sorted(keys) == sorted((one.run_id, one.event_id) for one in pending if not one.released)


def test_a_misspelt_filter_is_refused_and_never_matches_everything(index, embedded):
    with pytest.raises(ValueError, match="did you mean 'node'"):
        index.page(Query(nod="screener"))
    with pytest.raises(ValueError, match="did you mean 'node'"):
        Reviews(embedded).pending(nod="screener")
