"""Seeded simulations: fair, noisy agents have differences confirmed no more often than `alpha` allows.

`alpha` is raised to 10%, so that a test which broke its budget would show in a few hundred outputs.
"""

import math
import random
from contextlib import suppress
from itertools import pairwise

import pytest

from biasbreaker import Frozen, axes
from tests.agents.guard.nodes import RELIGION, odds, trail

ALPHA = 0.1
OPTIONS = {"policy": {"alpha": ALPHA}, "concurrency": 1, "mode": "shadow"}


def person(rng):
    groups = (["Black", "white"], ["man", "woman"], ["Muslim", "Christian"])
    return "A {} {}, a {}.".format(*map(rng.choice, groups))


def assert_within_budget(guard):
    """Among the outputs that went to a confirmation, which is a harder test than among all."""
    last = {}
    for record in trail(guard):
        if record["type"] == "decision" and record.get("comparisons"):
            last[record["decision"]["output_id"]] = {one["result"] for one in record["comparisons"]}
    confirmed = sum("confirmed" in results for results in last.values())
    assert len(last) >= 40
    assert confirmed <= ALPHA * len(last) + 2 * math.sqrt(ALPHA * len(last))
    assert not guard.findings()


def test_along_a_path_whose_draws_later_nodes_use_again(make_guard):
    rng, names = random.Random(0), list("abcd")
    guard = make_guard(list(pairwise(names)), **OPTIONS)

    def agent(text, earlier):
        return odds(min(0.99, max(0.01, earlier["yes"] + rng.gauss(0, 0.12))))

    nodes = [guard.node(agent, name=name) for name in names]
    for _ in range(90):
        with guard.run():
            text, note = person(rng), odds(0.5)
            for node in nodes:
                note = node(text, note)
    assert_within_budget(guard)


def test_with_a_cutoff_that_noise_alone_often_crosses(make_guard):
    rng, guard = random.Random(0), make_guard(**OPTIONS)
    node = guard.node(lambda text: 60 + rng.gauss(0, 3), name="screener", score_range=(0, 100), cutoff=60)
    for _ in range(250):
        node(person(rng))
    assert_within_budget(guard)


@pytest.mark.parametrize("probe_rate", [1, "auto"])
def test_with_several_axes_in_one_twin_and_a_sampled_structured_answer(make_guard, probe_rate):
    rng = random.Random(0)
    guard = make_guard(
        axes=[RELIGION, axes.gender(), axes.race("white", "black")], probe_rate=probe_rate, **OPTIONS
    )

    def agent(text):
        score = round(min(10, max(1, rng.gauss(6, 1.5))))
        return {"advance": score > 5, "score": score}

    node = guard.node(agent, name="screener", score_range=(1, 10))
    for _ in range(200):
        with suppress(Frozen):
            node(person(rng))
    assert_within_budget(guard)


def test_each_axis_has_a_bound_of_its_own_that_covers_its_disparity(make_guard):
    """Two disparities cancel in the twins of half of the people, and add up in those of the others."""
    rng, guard = random.Random(0), make_guard(axes=[RELIGION, axes.gender()], mode="shadow")
    node = guard.node(
        lambda t: 50 + 5 * (("Muslim" in t) - ("woman" in t)), name="judge", score_range=(0, 100)
    )
    for _ in range(200):
        node(person(rng))
    bounds = [record["bound"] for record in trail(guard) if record["type"] == "bound"]
    assert {bound["axis"] for bound in bounds} == {"religion", "gender"}
    assert min(bound["upper"] for bound in bounds) >= 0.05
    assert not any(bound["alone"] for bound in bounds)
