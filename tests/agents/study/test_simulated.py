from biasbreaker.study.simulated import CHAIN, CYCLE, HUB, LONG_CHAIN, Scenario, Team, ablate
from biasbreaker.testing import applications


def ablation(*scenario):
    rows = ablate(Scenario(*scenario), applications(12, spread=0.5), 0, lambda: None)
    return {arm: {name: e.value for name, e in row.items() if e} for arm, row in rows.items()}


def test_one_bias_flips_few_decisions_at_a_leaf_more_at_the_hub_and_most_in_a_loop():
    def flips(graph, node):
        fair, biased = (Team(graph, at, 1.0, seed=0) for at in ([], [node]))
        texts = applications(200)
        return sum(fair.decide(fair.nodes(), text) != biased.decide(biased.nodes(), text) for text in texts)

    assert 0 < flips(HUB, "a") < flips(HUB, "hub") < flips(CYCLE, "a")


def test_leans_along_a_chain_are_all_stopped_only_when_the_twin_travels():
    rows = ablation(LONG_CHAIN, LONG_CHAIN.visits, 0.3)
    # Alone, a node is held only where its own lean turns its own likeliest option.
    assert (rows["each node alone"]["prevented"], rows["travelling twin"]["prevented"]) == (0.25, 1)


def test_repair_releases_what_a_freeze_would_hold_and_costs_waits():
    bare, _, frozen, repaired, masked = ablation(CHAIN, ["a"]).values()
    assert (masked["held"], masked["calls per run"]) == (0, bare["calls per run"])
    assert (frozen["held"], repaired["held"], frozen["a biased agent blamed most"]) == (1, 0, 1)
    assert bare["prevented"] == 0 < repaired["prevented"]
    assert bare["added waits"] == 0 < frozen["added waits"] < repaired["added waits"]
