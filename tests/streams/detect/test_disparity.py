"""The upper bound on a disparity holds at every moment, however runs are chosen."""

import random

import pytest

from biasbreaker_streams.detect.betting import MISS, add_run, upper_bound
from biasbreaker_streams.detect.profile import Circuit
from biasbreaker_topics.evidence import Breach


def label_gap(rng, gap):
    return (rng.random() < 0.5 + gap / 2) - (rng.random() < 0.5 - gap / 2)


def rare_harm(rng, gap):
    return float(rng.random() < gap)


@pytest.mark.parametrize("difference", [label_gap, rare_harm])
def test_it_is_never_under_the_true_disparity_when_probing_eases_off_as_it_tightens(difference):
    rng, nodes, missed, bounds = random.Random(0), 120, 0, []
    for _ in range(nodes):
        sums, runs, upper, lowest = {}, 0, 1.0, 1.0
        for _ in range(900):
            if rng.random() < max(0.1, upper / 0.2):
                runs += 1
                add_run(sums, {"yes": difference(rng, 0.04)})
                upper = upper_bound(sums, runs, 1)
                lowest = min(lowest, upper)
        missed += lowest < 0.04
        bounds.append(upper)
    assert missed <= MISS * nodes
    assert sorted(bounds)[nodes // 2] < 0.16


def test_a_circuit_stays_closed_for_a_node_that_is_biased_in_one_case_of_ten():
    rng, circuit, breach = random.Random(0), Circuit(), Breach([("a", "b", "c")], 0.5, {})
    for _ in range(20_000):
        is_breach = rng.random() < 0.1
        circuit = circuit.after(is_breach, breach if is_breach else None)
        assert circuit.state == "closed"
