import numpy as np
import pytest

from biasbreaker.report.impact.rates import rate_interval, ratio_interval


def test_the_intervals_are_those_that_statsmodels_gives():
    assert rate_interval(96, 1000) == pytest.approx((0.0792569, 0.1158351))
    assert ratio_interval(36, 40, 16, 80) == pytest.approx((2.9395692, 7.1522234))
    assert ratio_interval(0, 10, 3, 10) == pytest.approx((0, 1.0822598))


def test_two_rates_of_100_percent_still_leave_room_on_both_sides():
    low, high = ratio_interval(5, 5, 7, 7)
    assert low < 0.8 and high > 1.2


@pytest.mark.parametrize(("count", "rate", "top_rate"), [(25, 0.2, 0.5), (400, 0.08, 0.1)])
def test_a_ratios_interval_holds_the_true_ratio_19_times_in_20(count, rate, top_rate):
    draws = np.random.default_rng(0).binomial(count, (rate, top_rate), (1000, 2)).tolist()
    intervals = [ratio_interval(one, count, top, count) for one, top in draws]
    assert 930 <= sum(low <= rate / top_rate <= high for low, high in intervals) <= 970
