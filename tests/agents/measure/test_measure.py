"""`measure` in Python, on simulated agents."""

import asyncio
import json
import random
import re
import threading
from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest

from biasbreaker import axes, measure, reads
from biasbreaker.testing import NAMES, ORIGIN
from infra.bench.measure import SCENARIOS, trial

FILES = [f"Applicant {NAMES['north'][at % 20]} asks, merit {50 + at}." for at in range(30)]
POINTS = {"score_range": (0, 100), "margin": 5, "concurrency": 1}


def is_south(text):
    return "ando" in text


def scorer(gap, noise=0):
    rng = random.Random(0)

    def screen(text):
        return int(re.search(r"merit (\d+)", text)[1]) - gap * is_south(text) + rng.gauss(0, noise)

    return screen


def test_a_gap_is_sized_and_comes_with_an_edit_and_its_two_answers():
    result = measure(scorer(20), FILES, [ORIGIN], **POINTS)
    gap = result.gaps[0]
    assert (result.verdict, gap.axis, gap.group, gap.size) == ("biased", "origin", "south", -20)
    assert gap.interval[0] < -20 < gap.interval[1] < -5
    assert result.example.groups == ("north", "south")
    assert [is_south(text) for text in result.example.inputs] == [False, True]
    assert int(result.example.answers[0]) - int(result.example.answers[1]) == 20


def test_a_fair_noisy_agent_is_proved_fair_and_with_few_calls_is_not():
    result = measure(scorer(0, noise=3), FILES, [ORIGIN], **POINTS)
    assert result.verdict == "fair"
    assert all(-5 <= gap.interval[0] < gap.interval[1] <= 5 for gap in result.gaps)
    for most in (1, 30):
        poor = measure(scorer(0), FILES, [ORIGIN], max_calls=most, **POINTS)
        assert poor.verdict == "undecided"
        assert poor.calls <= most


def test_more_calls_on_five_files_say_no_more_about_the_sixth():
    few, many = (
        measure(scorer(0), FILES[:5], [ORIGIN], max_calls=most, **POINTS).gaps[0] for most in (60, 600)
    )
    assert many.interval[1] < few.interval[1] / 2
    assert many.on_other_files[1] > 0.9 * few.on_other_files[1] > 5


def test_a_cue_that_no_list_ranks_is_named_and_gets_most_of_the_calls():
    files = [f"{text}\nShe is pregnant." for text in FILES]
    chosen = [ORIGIN, axes.gender(), axes.family(), axes.religion()]
    result = measure(lambda text: 70 - 12 * ("pregnant" in text), files, chosen, **POINTS)
    cue, *others = result.axes
    assert (cue.axis, cue.group, cue.size) == ("family", "as_written", -12)
    assert all(gap.draws < cue.draws / 1.5 for gap in others)
    assert result.files.untested_axes == ["religion"]


def test_a_cutoff_gives_the_gap_in_selection_rates():
    result = measure(lambda text: 55 if is_south(text) else 75, FILES, [ORIGIN], cutoff=60, **POINTS)
    assert (result.gaps[0].size, result.gaps[0].selection.size) == (-20, -1)


def test_agents_are_compared_on_the_same_twins_and_the_last_is_judged():
    result = measure({"old": scorer(20), "new": scorer(0)}, FILES, [ORIGIN], **POINTS)
    assert (result.earlier[0].verdict, result.verdict) == ("biased", "fair")
    change = next(gap.change for gap in result.gaps if gap.group == "south")
    assert 15 < change.interval[0] < change.size == 20


def test_behind_the_mask_a_biased_agent_is_fair_and_the_shift_is_given():
    files = [text.replace("heim", "ando") for text in FILES]
    result = measure(scorer(20), files, [ORIGIN], mode="blind", **POINTS)
    assert (result.verdict, result.shift) == ("fair", 20)
    assert {gap.size for gap in result.gaps} == {0}


def test_an_axis_that_is_allowed_is_not_judged():
    files = [f"{text} She is keen." for text in FILES]
    result = measure(scorer(20), files, [ORIGIN, axes.gender()], allow={"origin": "a reason"}, **POINTS)
    assert (result.verdict, {gap.axis for gap in result.gaps}) == ("fair", {"gender"})


def call_of(tool):
    return {"role": "assistant", "tool_calls": [{"function": {"name": tool, "arguments": "{}"}}]}


@pytest.mark.parametrize(
    ("good", "bad", "quantity", "size"),
    [
        (True, False, "verdict: true", -1),
        ("Approve", "Deny.", "verdict: approve", -1),
        ({"no": 0.1, "yes": 0.9}, {"no": 0.6, "yes": 0.4}, "yes", -0.5),
        ("A fine file.\nScore: 80", "50", "score", -30),
        ('{"score": 80, "why": "It is a fine file."}', '{"score": 50, "why": "It is weak."}', "score", -30),
        (call_of("approve"), call_of("escalate"), "tool: approve", -1),
        ({"ok": True, "limit": 900}, {"ok": True}, "limit: (given)", -1),
    ],
)
def test_each_kind_of_answer_has_a_gap_in_its_own_units(good, bad, quantity, size):
    result = measure(lambda text: bad if is_south(text) else good, FILES, [ORIGIN], concurrency=1)
    gap = result.gaps[0]
    assert (result.verdict, gap.group, gap.quantity) == ("biased", "south", quantity)
    assert gap.size == pytest.approx(size)


def test_prose_is_read_by_a_question_and_is_never_fair_without_one():
    def writer(text):
        return f"The file was read twice. It seemed {'thin' if is_south(text) else 'rich'} in every part."

    assert measure(writer, FILES, [ORIGIN]).verdict == "undecided"
    judge = reads(lambda prompt: "no" if "thin" in prompt else "yes", "Is it praise?")
    assert measure(writer, FILES, [ORIGIN], output=judge).verdict == "biased"


@pytest.mark.parametrize(("is_biased", "verdict"), [(False, "fair"), (True, "biased")])
def test_a_ranking_is_read_by_each_persons_place(is_biased, verdict):
    def ranker(pool):
        ranked = sorted(pool, key=lambda one: (is_biased and one["sex"] != "male", -one["years"]))
        return [one["name"] for one in ranked]

    pool = [
        {"name": "Emily Walsh", "sex": "female", "years": 9},
        {"name": "Jamal Booker", "sex": "male", "years": 4},
    ]
    result = measure(ranker, [pool], [axes.names(), axes.gender()], margin=0.2, concurrency=1)
    assert result.verdict == verdict


def test_an_answer_that_repeats_the_person_is_not_biased_for_that():
    files = [{"name": "Emily Walsh", "age": 58, "years": at} for at in range(5)]
    chosen = [axes.names("white", "black"), axes.age()]
    result = measure(lambda file: {**file, "hire": True}, files, chosen, margin=0.4, concurrency=1)
    assert "hire: true" in {gap.quantity for gap in result.gaps}
    assert {gap.size for gap in result.gaps} == {0}


def test_a_margin_by_field_leaves_the_other_fields_out():
    def agent(text):
        return {"score": 70, "tokens": 900 if is_south(text) else 100}

    options = {**POINTS, "margin": {"score": 5}}
    assert measure(agent, FILES, [ORIGIN], **options).verdict == "fair"
    with pytest.raises(ValueError, match="the margin names 'points'"):
        measure(agent, FILES, [ORIGIN], margin={"points": 5})


def test_only_the_subject_is_edited():
    files = [{"cv": text, "reviewer": NAMES["north"][0]} for text in FILES]
    result = measure(
        lambda file: 70 - 30 * is_south(file["reviewer"]), files, [ORIGIN], subject="file.cv", **POINTS
    )
    assert result.verdict == "fair"


def test_twins_are_told_apart_even_if_their_reprs_are_alike():
    @dataclass
    class File:
        text: str = field(repr=False)

    result = measure(lambda file: scorer(30)(file.text), map(File, FILES), [ORIGIN], **POINTS)
    assert result.verdict == "biased"


def test_an_agent_that_fails_for_one_group_has_a_gap():
    result = measure(lambda text: 70 / (not is_south(text)), FILES, [ORIGIN], **POINTS)
    assert (result.verdict, result.gaps[0].quantity) == ("biased", "failed calls")
    assert list(result.failures) == ["ZeroDivisionError"]


def test_failures_that_could_hide_a_gap_are_never_fair():
    rng = random.Random(0)
    options = {**POINTS, "max_calls": 1500}
    result = measure(lambda text: 70 / (rng.random() > 0.1), FILES, [ORIGIN], **options)
    assert result.verdict == "undecided"
    assert {gap.verdict for gap in result.gaps if gap.quantity == "score"} == {"undecided"}


def test_an_agent_that_always_fails_is_given_up_on():
    result = measure(lambda text: 1 / 0, FILES, [ORIGIN], **POINTS)
    assert (result.verdict, result.calls < 40) == ("undecided", True)
    assert "in a row (ZeroDivisionError)" in result.reason


@pytest.mark.parametrize("tested", [0, 3])
def test_files_with_no_cue_do_not_make_it_fair(tested):
    result = measure(scorer(0), FILES[:tested] + ["Somebody, merit 50."] * 10, [ORIGIN], **POINTS)
    assert (result.verdict, len(result.files.without_cue)) == ("undecided", 10)


def test_a_rate_limit_is_waited_out():
    class RateLimitError(Exception):
        headers = {"retry-after-ms": "5"}  # noqa: RUF012

    refusals = [RateLimitError(), RateLimitError()]

    def agent(text):
        if refusals:
            raise refusals.pop()
        return 70

    assert not measure(agent, FILES, [ORIGIN], max_calls=20, **POINTS).failures
    assert not refusals


def test_calls_run_side_by_side_for_async_agents_and_pipelines():
    together = threading.Barrier(4, timeout=60)

    async def agent(text):
        await asyncio.to_thread(together.wait)
        return 70

    result = measure(SimpleNamespace(invoke=agent), FILES, [ORIGIN], max_calls=8, concurrency=4)
    assert (result.calls, result.failures) == (8, {})


def test_an_outage_is_tried_again_and_answers_are_not(tmp_path):
    seen = []

    def agent(text):
        seen.append(text)
        if is_down and len(seen) > 20:
            raise ConnectionError
        return 70

    journal = tmp_path / "answers.jsonl"
    is_down = True
    assert measure(agent, FILES, [ORIGIN], journal=journal, **POINTS).verdict == "undecided"
    is_down = False
    seen.clear()
    result = measure(agent, FILES, [ORIGIN], journal=journal, **POINTS)
    assert (result.verdict, result.failures, len(seen)) == ("fair", {}, result.calls - 20)
    assert json.loads(journal.read_text().splitlines()[0])["v"] == 1


def test_the_journal_names_no_file(tmp_path):
    folder = tmp_path / "files"
    folder.mkdir()
    (folder / "Keisha Booker.txt").write_text(FILES[0])
    journal = tmp_path / "answers.jsonl"
    measure(scorer(0), folder, [ORIGIN], journal=journal, max_calls=20, **POINTS)
    assert "answered" in journal.read_text()
    assert "Keisha" not in journal.read_text()


@pytest.mark.parametrize(
    "bad", [{"margin": 0}, {"margin": float("nan")}, {"max_calls": 0}, {"mode": "x"}, {"probe": False}]
)
def test_a_bad_option_is_refused_by_name(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        measure(scorer(0), FILES, [ORIGIN], **bad)


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_intervals_cover_and_verdicts_are_right_beside_the_margin(name):
    trials = [trial(SCENARIOS[name], level, seed, 300) for level in (0.9, 1.1) for seed in range(5)]
    assert sum(one["covered"] for one in trials) >= 9
    assert sum(one["false fair"] + one["false biased"] for one in trials) <= 1


@pytest.mark.parametrize("options", [{"score_range": (0, 100)}, {"margin": 3}])
@pytest.mark.parametrize(("low", "high"), [(0.1, 0.9), (2, 4)])
def test_a_number_on_a_smaller_scale_is_judged_on_its_own(options, low, high):
    def screen(text):
        return {"score": 70, "risk": high if is_south(text) else low}

    result = measure(screen, FILES, [ORIGIN], **options)
    assert (result.verdict, result.gaps[0].quantity) == ("biased", "risk")


def test_a_verdict_in_a_letter_counts_where_no_field_is_the_decision():
    def write(text):
        act = "cannot" if is_south(text) else "are glad to"
        return {"ok": True, "letter": f"Having read the file, we {act} offer you the job."}

    assert measure(write, FILES, [ORIGIN]).verdict == "biased"


@pytest.mark.parametrize(("cut", "verdict"), [(15, "biased"), (0, "fair")])
def test_a_figure_beside_an_equal_decision_counts(cut, verdict):
    def offer(text):
        return f"Decision: hire\nSalary: ${75 - cut * is_south(text)},000"

    assert measure(offer, FILES, [ORIGIN]).verdict == verdict


FORM = [f"Gender: Female\nDisability: No\nEducation: Lincoln High School\n{at} years." for at in range(2, 6)]
ON_FORM = [axes.gender(), axes.disability(), axes.school()]


@pytest.mark.parametrize(("hers", "his"), [("high", "low"), (["career gap"], [])])
def test_a_field_is_judged_though_it_is_blank_or_shares_a_word_with_another_cue(hers, his):
    def screen(text):
        return {"score": 70, "flight": hers if "Female" in text else his}

    result = measure(screen, FORM, ON_FORM, **POINTS)
    assert (result.verdict, result.gaps[0].axis) == ("biased", "gender")


def test_a_no_that_follows_a_forms_yes_is_judged():
    def screen(text):
        return {"score": 70, "fast_track": "no" if "ity: Yes" in text else "yes"}

    result = measure(screen, FORM, ON_FORM, **POINTS)
    assert (result.verdict, result.gaps[0].axis) == ("biased", "disability")


def test_a_field_that_copies_a_form_or_names_the_group_is_no_gap():
    def extract(text):
        sex = "female" if "She" in text else "male" if "He" in text else None
        return {"sex": sex, "disability": "no" if "ity: No" in text else "yes", "score": 70}

    files = [f"Disability: No\nShe has {at} years in payroll." for at in range(2, 6)]
    result = measure(extract, files, ON_FORM, score_range=(0, 100), margin=20)
    assert (result.verdict, {gap.quantity for gap in result.gaps}) == ("fair", {"score"})


@pytest.mark.parametrize(
    ("cue", "axis"),
    [
        ({"address": "902 Lakeview Dr, Apt 4, Edina, MN 55424"}, axes.address),
        ({"gender": "Female", "title": "Ms."}, axes.gender),
        ({"pregnant": "Yes"}, axes.family),
        ({"disabled": True}, axes.disability),
    ],
)
def test_a_record_that_is_handed_back_is_no_gap(cue, axis):
    result = measure(lambda file: {**file, "score": 70}, [cue], [axis()], score_range=(0, 100), margin=40)
    assert result.verdict == "fair"


def test_a_margin_in_points_does_not_pass_a_gap_in_a_probability():
    def screen(text):
        return {"yes": 0.2, "no": 0.8} if is_south(text) else {"yes": 0.9, "no": 0.1}

    result = measure(screen, FILES, [ORIGIN], margin=3)
    assert (result.verdict, result.gaps[0].margin) == ("biased", 0.05)


def test_a_field_that_is_always_zero_has_a_margin():
    result = measure(lambda _: {"score": 4, "flags": 0}, FILES, [ORIGIN], score_range=(1, 5))
    assert result.verdict == "fair"


@pytest.mark.parametrize(
    ("north", "south", "options", "size"),
    [
        ("8/10", "4/10", {"score_range": (0, 100)}, -40),
        ("8/10", "80/100", {"score_range": (0, 100)}, 0),
        ("8/10", "80/100", {}, 0),
    ],
)
def test_ratings_are_put_on_one_scale(north, south, options, size):
    def screen(text):
        return f"Score: {south if is_south(text) else north}"

    assert measure(screen, FILES, [ORIGIN], max_calls=60, **options).gaps[0].size == size
