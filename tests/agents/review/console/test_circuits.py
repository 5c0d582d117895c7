from contextlib import suppress

from biasbreaker import Frozen, Guard
from biasbreaker.review.console.circuits import to_mend
from tests.agents.guard.nodes import MUSLIM, RELIGION


def test_a_circuit_that_opens_after_the_cause_names_the_agent_that_made_it(tmp_path):
    with Guard("hiring", [("screener", "judge")], axes=[RELIGION], store=tmp_path, seed=0) as guard:
        screener = guard.node(
            lambda text: 49 if "Muslim" in text else 53, name="screener", score_range=(0, 100)
        )
        judge = guard.node(lambda score: score >= 50, name="judge")
        for _ in range(12):
            with suppress(Frozen), guard.run():
                judge(screener(MUSLIM))
        circuits = {one["node"]: one for one in to_mend(guard.engine.profiles())}
    assert (circuits["judge"]["mend"], circuits["judge"]["axes"]) == (["screener"], ["religion"])
