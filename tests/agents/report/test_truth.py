"""Random histories of simulated applicants, whose truth the test keeps, against the report's counts."""

import random
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass

import pytest

from biasbreaker import Frozen, Guard
from biasbreaker.engines import open_engine
from biasbreaker.repair import blind
from biasbreaker.report import write_html
from biasbreaker_topics.settings import Settings
from tests.agents.report.applicants import CHRISTIAN, FAITH, MUSLIM, UNSTATED, judge, repeat, screener_with

SIGNED = {"by": "reviewer", "why": "read the file"}
UNDECIDED = ("waiting", "stopped")
ROWS = ("biased", "suspect", "blind", "partly_blind", "untested", "partly_tested", "corrected", "clean")


class Crash(Exception):
    pass


@dataclass
class Truth:
    row: str
    protection: str
    is_unequal: bool = False
    was_held: bool = False
    crashed: bool = False


class Batch:
    """A few applicants under one guard: too few for a finding or an open circuit, so each stands alone."""

    def __init__(self, rng, guard, mode, repair):
        self.rng = rng
        self.guard = guard
        self.mode = mode
        self.repair = repair
        self.is_biased = rng.random() < 0.6
        self.unmasks_judge = mode == "blind" and rng.random() < 0.4
        self.screener = guard.node(screener_with(0.6 * self.is_biased), name="screener", output="probs")
        self.judge = guard.node(judge, output="label", probe=not self.unmasks_judge)

    def person(self, case):
        """The truth of each person that the report should see: an erased case no longer joins its runs."""
        text = self.rng.choice([MUSLIM, CHRISTIAN, UNSTATED])
        attempts = [self.attempt(text, case)]
        if attempts[0].row == "stopped" and self.rng.random() < 0.6:
            attempts.append(self.attempt(text, case))
        if self.rng.random() < 0.3:
            self.guard.reviews.erase_case(case)
            return attempts
        last = attempts[-1]
        last.is_unequal = any(one.is_unequal for one in attempts)
        last.was_held = any(one.was_held for one in attempts)
        return [last]

    def attempt(self, text, case):
        crash_at = self.rng.choice([None, None, None, None, "start", "middle", "end"])
        reached = []

        def reach(place):
            reached.append(place)
            if place == crash_at:
                raise Crash

        with suppress(Crash, Frozen), self.guard.run(case=case) as run:
            reach("start")
            screening = self.screener(text)
            reach("middle")
            self.judge(screening)
            reach("end")
        truth = self.undisturbed(text)
        if crash_at == "start":
            return Truth("stopped", truth.protection, crashed=True)
        if "middle" not in reached:
            return self.review(run.run_id, truth)
        assert truth.row != "waiting"
        if crash_at:
            truth.row = "stopped"
            truth.crashed = True
        return truth

    def undisturbed(self, text):
        if self.mode == "blind":
            kind = "partly_blind" if self.unmasks_judge else "blind"
            return Truth(kind, kind)
        if text == UNSTATED:
            return Truth("untested", "untested")
        if not self.is_biased:
            return Truth("clean", "tested")
        if self.mode == "shadow":
            return Truth("biased", "tested", is_unequal=True)
        return Truth("corrected" if self.repair is blind else "waiting", "tested", True, was_held=True)

    def review(self, run_id, truth):
        assert truth.row == "waiting"
        reviews = self.guard.reviews
        verdict = self.rng.choice([None, "biased", "corrected", "stopped"])
        if verdict == "stopped":
            reviews.reject(run_id, **SIGNED)
        elif verdict == "biased":
            reviews.approve(run_id, **SIGNED)
        elif verdict == "corrected":
            reviews.replace(run_id, payload={"yes": 0.8, "no": 0.2}, **SIGNED)
        if verdict in ("biased", "corrected"):
            if self.rng.random() < 0.3:
                return truth
            with self.guard.resume(run_id) as resumed:
                self.judge(resumed.released)
        truth.row = verdict or "waiting"
        return truth


@pytest.mark.parametrize("seed", range(3))
def test_the_reports_counts_are_the_truth(tmp_path, seed):
    rng = random.Random(seed)
    truths = []
    would_hold = 0
    kinds = [("blind", None), ("shadow", None), ("enforce", blind), ("enforce", repeat), ("enforce", repeat)]
    for number, (mode, repair) in enumerate(kinds * 3):
        options = {"axes": [FAITH], "mode": mode, "repair": repair, "store": tmp_path, "seed": seed}
        with Guard(f"graph-{number}", [("screener", "judge")], **options) as guard:
            batch = Batch(rng, guard, mode, repair)
            made = [truth for at in range(4) for truth in batch.person(f"case-{number}-{at}")]
        truths += made
        would_hold += sum(one.is_unequal for one in made) if mode == "shadow" else 0
    with closing(open_engine(Settings(store=tmp_path))) as engine:
        report = write_html(engine, tmp_path / "report.html")

    people = report.people
    decided = [one for one in truths if one.row not in UNDECIDED]
    assert report.integrity.status == "verified"
    assert people.crashed and people.biased and people.waiting and report.totals.erasures
    assert (people.total, people.decided, people.running) == (len(truths), len(decided), 0)
    assert +Counter({row: getattr(people, row) for row in ROWS + UNDECIDED}) == Counter(
        one.row for one in truths
    )
    assert people.protection == Counter(one.protection for one in decided)
    assert people.unequal == Counter(one.row for one in truths if one.is_unequal)
    assert (people.crashed, people.would_hold) == (sum(one.crashed for one in truths), would_hold)
    assert sum(row.held for row in report.holds) == sum(one.was_held for one in truths)
    assert sum(gap.decisions for gap in report.gaps if gap.origin == gap.node) == people.biased
    assert {gap.origin for gap in report.gaps} == {"screener"}
    assert report.verdict.sentences[0].startswith(f"Of {len(truths)} people, {len(decided)} got a decision")
