import csv
import json
import random
from contextlib import suppress
from statistics import median

import pytest

from biasbreaker import Frozen, Guard, axes
from tests.agents.cli.command import biasbreaker


@pytest.fixture
def impact(capfd, tmp_path):
    def run(header, rows, flags):
        with (tmp_path / "people.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header.split(), *rows])
        return biasbreaker(capfd, "impact", tmp_path / "people.csv", *flags.split())

    return run


def people(**groups):
    """Rows of a category and an outcome, from each category's (selected, count)."""
    return [(name, int(at < selected)) for name, (selected, count) in groups.items() for at in range(count)]


def first_table(done):
    table = json.loads(done.out)["sections"][0]["tables"][0]
    return table, {next(iter(row["categories"].values())): row for row in table["rows"]}


@pytest.mark.parametrize("outcome", ["hired", "score"])
def test_every_rate_and_ratio_agrees_with_fairlearn(impact, outcome):
    import pandas
    from fairlearn.metrics import MetricFrame, count, selection_rate

    rng, header = random.Random(0), "job sex race hired score"
    drawn = [(rng.choice("ab"), rng.choice("FFM"), rng.choice("WWWBHA")) for _ in range(600)]
    rows = [(*one, int(rng.random() < 0.3 + 0.2 * ("F" in one)), rng.randint(0, 20)) for one in drawn]
    done = impact(header, rows, f"--outcome {outcome} --by sex race --split job --format csv")
    lines = list(csv.reader(done.out.splitlines()))
    assert lines[0] == ["job", "sex", "race", "count", "selected", "rate", "impact_ratio"]
    ours = {tuple(filter(None, line[:3])): [float(line[at]) for at in (3, 5, 6)] for line in lines[1:]}
    theirs = {}
    for job, part in pandas.DataFrame(rows, columns=header.split()).groupby("job"):
        chosen = part.hired if outcome == "hired" else (part.score > median(part.score)).astype(int)
        for by in (["sex"], ["race"], ["sex", "race"]):
            metrics = {"count": count, "rate": selection_rate}
            frame = MetricFrame(metrics=metrics, y_true=chosen, y_pred=chosen, sensitive_features=part[by])
            for key, (size, rate) in frame.by_group.iterrows():
                theirs[job, *key] = pytest.approx([size, rate, rate / frame.group_max()["rate"]], abs=1e-6)
    assert len(ours) == 28 and ours == theirs


def test_a_ratio_of_exactly_four_fifths_is_not_under_the_line(impact):
    rows = people(a=(35, 100), b=(28, 100), c=(27, 100))
    _, found = first_table(impact("sex hired", rows, "--outcome hired --by sex --format json"))
    assert {name: row["below_four_fifths"] for name, row in found.items()} == {
        "a": False,
        "b": False,
        "c": True,
    }


def test_a_small_category_keeps_its_rate_and_leaves_the_ratios_only_when_asked(impact):
    rows, flags = people(tiny=(1, 1), edge=(1, 2), large=(39, 97)), "--outcome hired --by race --format json"
    _, kept = first_table(impact("race hired", rows, flags))
    _, excluded = first_table(impact("race hired", rows, f"{flags} --exclude-small"))
    assert [row["impact_ratio"] for row in kept.values()] == [1, 0.5, 39 / 97]
    assert [row["impact_ratio"] for row in excluded.values()] == [None, 1, 78 / 97]
    assert (excluded["tiny"]["count"], excluded["tiny"]["rate"]) == (1, 1)


def test_spellings_are_one_category_and_unknowns_are_counted_for_each_table(impact):
    rows = [("Female", "x", "Y"), (" female.", "", "no"), ("Prefer not to say", "x", "TRUE"), ("9", "x", "0")]
    done = impact("sex race hired", rows, "--outcome hired --by sex,race --unknown 9 --format json")
    tables = json.loads(done.out)["sections"][0]["tables"]
    assert [table["unknown"] for table in tables] == [2, 1, 3]
    assert [(row["count"], row["selected"]) for table in tables for row in table["rows"]] == [
        (2, 1),
        (3, 2),
        (1, 1),
    ]


def test_where_nobody_is_selected_there_is_no_ratio(impact):
    assert (
        "No two categories" in impact("sex hired", people(a=(0, 3), b=(0, 3)), "--outcome hired --by sex").out
    )


@pytest.mark.parametrize(
    ("outcomes", "flags", "selected"),
    [
        (["Offer", "hired", "declined", ""], "--selected offer --selected hired", 2),
        (["59,5", "60", "1.200,25"], "--cutoff 60", 2),
        (["1,200.5", "3", "2"], "--scores", 1),
    ],
)
def test_outcomes_may_be_labels_or_scores(impact, outcomes, flags, selected):
    done = impact(
        "sex got", [("f", one) for one in outcomes], f"--outcome got --by sex --format json {flags}"
    )
    assert [(row["count"], row["selected"]) for row in first_table(done)[0]["rows"]] == [(3, selected)]


@pytest.mark.parametrize(
    ("rows", "flags", "cause"),
    [
        ([("f", "1"), ("m", "2")], "", "people.csv:3: the outcome '2' is neither yes nor no"),
        ([("f", "1,200"), ("m", "900")], "--scores", "people.csv:2: cannot read the score '1,200'"),
        ([("f", "yes"), ("m", "")], "", "fill in"),
        ([("f", "offer")], "--selected hired", "nobody's outcome"),
        ([("f", "1"), ("m",)], "", "people.csv:3: it has 1 cells"),
        ([("f", "1"), ("Total", "1")], "", "a total, not a person"),
    ],
)
def test_what_would_make_a_rate_wrong_is_refused(impact, rows, flags, cause):
    done = impact("sex got", rows, f"--outcome got --by sex {flags}")
    assert (done.status, done.out) == (2, "") and cause in done.err


def test_a_row_of_averages_is_not_counted_as_a_person(impact):
    rows = [(1, "f", 3), (2, "m", 5), ("Average", "", 4)]
    assert "a total, not a person" in impact("id sex got", rows, "--outcome got --by sex --cutoff 4").err


def test_a_category_stays_text_in_a_page_a_spreadsheet_and_a_terminal(impact):
    rows = [("<script>", 1), ("=1+1", 0), ("\x1b[31m[bold]", 0)]
    page, sheet, text = (
        impact("sex got", rows, f"--outcome got --by sex --format {form}").out
        for form in ("html", "csv", "text")
    )
    assert "&lt;script&gt;" in page and "<script>" not in page
    assert "\n'=1+1," in sheet
    assert "\\x1b[31m[bold]" in text and "\x1b" not in page + sheet + text


def test_the_trails_final_answers_are_joined_by_case(impact, where):
    applications = [
        ("a", "He is junior"),
        ("a", "He is senior"),
        ("b", "He is junior"),
        ("c", "She is senior"),
    ]
    applications += [("d", "She is a pilot"), ("e", "He is senior")]
    with Guard("impact", axes=[axes.gender()], seed=0, **where) as guard:

        @guard.node(output="probs", favourable="yes")
        def screener(text):
            yes = 0.9 if "senior" in text or "He is a pilot" in text else 0.1
            return {"yes": yes, "no": 1 - yes}

        for case, text in applications:
            with suppress(Frozen), guard.run(case=f"impact-{case}"):
                screener(text)
    rows = [(f"impact-{case}", sex) for case, sex in zip("abcdz", "MMFFF", strict=True)]
    engine = " ".join(f"--{name} {value}" for name, value in where.items())
    done = impact("id sex", rows, f"--case id --by sex --selected yes --graph impact --format json {engine}")
    table, found = first_table(done)
    assert {sex: (row["count"], row["selected"]) for sex, row in found.items()} == {"M": (2, 1), "F": (2, 1)}
    assert table["unknown"] == 1
    assert (
        "People who were held or got no decision, and count as not selected: 1."
        in json.loads(done.out)["notes"]
    )


def test_blind_runs_have_outcomes_too(impact, tmp_path):
    with Guard("impact", axes=[axes.gender()], mode="blind", store=tmp_path, seed=0) as guard:
        screener = guard.node(
            lambda text: "yes" if "senior" in text else "no", name="screener", output="label"
        )
        for case, text in enumerate(["He is senior", "He is senior", "She is senior", "She is junior"]):
            with guard.run(case=str(case)):
                screener(text)
    _, found = first_table(
        impact("id sex", enumerate("MMFF"), f"--case id --by sex --format json --store {tmp_path}")
    )
    assert {sex: row["rate"] for sex, row in found.items()} == {"M": 1, "F": 0.5}


def test_one_outcome_or_category_in_two_spellings_is_one(impact):
    rows = [("1", ">50K"), ("1.0", "<=50K."), ("2.0", ">50K."), ("2", ">50K"), ("Not stated", ">50K")]
    done = impact("sex income", rows, "--outcome income --selected >50K --by sex --format json")
    table, found = first_table(done)
    assert ({sex: row["rate"] for sex, row in found.items()}, table["unknown"]) == ({"1": 0.5, "2.0": 1}, 1)
    assert "Read as one value: '1', '1.0'." in json.loads(done.out)["notes"]


def test_ages_are_banded_and_what_is_no_age_is_refused(impact):
    rows = [(24, 1), (25, 1), ("39.5", 0), (40, 0), ("Declined", 1)]
    flags = "--outcome hired --by Age --bands age=40,25 --format json"
    table, found = first_table(impact("age hired", rows, flags))
    counts = {band: row["count"] for band, row in found.items()}
    assert (counts, table["unknown"]) == ({"under 25": 1, "25 to 39": 2, "40 and over": 1}, 1)
    assert "people.csv:7: cannot band the Age '-1'" in impact("age hired", [*rows, (-1, 0)], flags).err
    assert "not among --by" in impact("age hired", rows, f"{flags} --bands sex=1").err


@pytest.mark.parametrize(("selected", "status"), [(28, 0), (27, 1)])
def test_the_headline_names_the_groups_and_a_low_ratio_fails_a_build(impact, selected, status):
    rows = people(Men=(35, 100), Women=(selected, 100))
    done = impact("sex hired", rows, "--outcome hired --by sex --fail-under 0.8")
    assert done.out.startswith(
        f'The selection rate is {selected}.0% for "Women" and 35.0% for "Men" (by sex)'
    )
    assert (done.status, 'under 0.8 for: "Women"' in done.err) == (status, bool(status))


def test_a_build_does_not_pass_when_nothing_was_compared(impact):
    assert impact("sex hired", people(Men=(1, 2)), "--outcome hired --by sex --fail-under 0.8").status == 1
