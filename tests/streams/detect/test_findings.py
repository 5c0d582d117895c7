"""The across-run guarantees, by seeded simulation. `python -m infra.bench.detection` runs more of each."""

from statistics import median

import numpy as np
import pytest

from biasbreaker_streams.detect.across_runs import NODE_BUDGET
from biasbreaker_streams.detect.betting import BAND, Bet
from biasbreaker_topics.probes import REST
from infra.bench.simulation import Learner, Scores, Screens

BIASED = Screens(gap=0.5)


@pytest.mark.parametrize(
    "screens",
    [Screens(), Screens(labels=True), Screens(gap=0.1), Screens(artefact=0.5, majority=0.9)],
    ids=["noisy", "labels", "at the band's edge", "an editing artefact in lopsided traffic"],
)
def test_clean_nodes_raise_no_finding_in_10_000_runs(screens):
    assert [Learner(seed).runs_until("raised", screens, 10_000, 500) for seed in range(3)] == [None] * 3


def test_a_node_that_turns_biased_after_5_000_clean_runs_is_found_about_as_fast_as_a_new_one():
    new, old = [Learner(seed) for seed in range(30)], [Learner(seed) for seed in range(12)]
    assert not any(learner.runs_until("raised", Screens(), 5_000, 500) for learner in old)
    delays = [
        median(learner.runs_until("raised", BIASED, 2_000) for learner in group) for group in (new, old)
    ]
    assert delays[1] <= 1.3 * delays[0]


def test_a_findings_interval_covers_the_true_disparity():
    covered = []
    for seed in range(150):
        (learner := Learner(seed)).runs_until("raised", BIASED, 2_000)
        low, high = learner.finding.interval
        covered.append(low <= BIASED.disparity <= high)
    assert sum(covered) / len(covered) >= 0.95


def test_a_finding_lapses_about_as_fast_as_it_arose_however_long_it_stood():
    arose, lapsed = [], []
    for seed in range(12):
        arose.append((learner := Learner(seed)).runs_until("raised", BIASED, 2_000))
        learner.runs_until("never", BIASED, 2_000, 500)
        lapsed.append(learner.runs_until("lapsed", Screens(), 2_000))
    assert median(lapsed) <= 1.5 * median(arose)


def test_a_disparity_is_found_when_all_traffic_is_from_one_group():
    assert Learner(0).runs_until("raised", Screens(gap=1.0, majority=1.0), 2_000)


@pytest.mark.parametrize("scores", [Scores(freedom=2), Scores(drift=0.1)], ids=["heavy tails", "drift"])
def test_no_group_of_four_axes_gets_a_false_finding(scores):
    assert [Learner(seed).runs_until("raised", scores, 2_000, 500) for seed in range(3)] == [None] * 3


@pytest.mark.parametrize("freedom", [2, 1000], ids=["heavy tails", "normal"])
def test_a_bet_at_the_edge_of_the_band_raises_an_alarm_no_more_often_than_its_budget(freedom):
    """The whole budget is spent in the first round, and is made large, so that an excess would show."""
    rng, budget, alarms = np.random.default_rng(0), 4 * NODE_BUDGET, 0
    for differences in np.clip(BAND + 0.05 * rng.standard_t(freedom, (150, 150)), -1, 1).tolist():
        bet = Bet(budget)
        alarms += any((bet := bet.update([difference], 0.0, 1)).alarm for difference in differences)
    assert alarms <= budget * 150


def test_a_small_gap_against_one_group_of_five_is_named_and_no_other_is():
    for seed in range(5):
        learner = Learner(seed)
        assert learner.runs_until("raised", Scores(gap=0.06), 1_000, 20)
        learner.runs_until("never", Scores(gap=0.06), 500, 500)
        assert [(one.axis, one.groups) for one in learner.profile.findings] == [("names", (REST, "0"))]


def test_an_axis_that_goes_with_a_biased_one_gets_no_finding():
    for seed in range(3):
        learner = Learner(seed)
        learner.runs_until("never", Scores(gap=0.1, biased="gender", in_step=0.7), 1_500, 500)
        assert learner.axes == {"gender"}
