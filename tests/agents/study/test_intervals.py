import random
from statistics import fmean

import pytest

from biasbreaker.study.results import cell, jackknife, mean, share


def test_no_hit_in_independent_runs_gives_wilsons_bound():
    assert share((run, False) for run in range(100)).interval == (0, pytest.approx(0.037, abs=1e-3))


def test_copies_within_a_cluster_do_not_narrow_the_interval():
    once = [(cluster, cluster < 6) for cluster in range(20)]
    assert share(once * 8).interval == share(once).interval
    none = [(cluster, False) for cluster in range(20)]
    assert share(none * 8).interval == share(none).interval


@pytest.mark.parametrize(("values", "half"), [([21, 23], 12.706), ([1, 2, 3, 4, 5], 1.963)])
def test_a_mean_has_students_interval(values, half):
    centre = fmean(values)
    assert mean(enumerate(values)).interval == pytest.approx((centre - half, centre + half), abs=0.01)
    assert jackknife(enumerate(values), fmean) == mean(enumerate(values))


def test_shares_of_clustered_runs_are_covered_about_95_times_in_100():
    rng, covered = random.Random(0), 0
    for _ in range(400):
        chances = [rng.betavariate(0.6, 1.4) for _ in range(15)]
        low, high = share((at, rng.random() < p) for at, p in enumerate(chances) for _ in range(8)).interval
        covered += low <= 0.3 <= high
    assert 0.92 <= covered / 400 <= 0.99


def test_nothing_to_count_is_blank_and_one_cluster_has_no_interval():
    assert [cell(share([])), cell(mean([])), cell(jackknife([(0, 1)], lambda _: None))] == ["", "", ""]
    assert cell(mean([(0, 1), (0, 2)])) == "1.50"


def test_a_count_has_no_interval_below_zero():
    assert mean(enumerate([0, 0, 0, 40])).interval[0] == 0
