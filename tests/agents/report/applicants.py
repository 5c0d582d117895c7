"""Simulated applicants who go through a real `Guard`, with a record of what each of them really got."""

from collections import Counter
from contextlib import closing, contextmanager

from biasbreaker import Frozen, Guard, axes
from biasbreaker.audit import Selection
from biasbreaker.engines import open_engine
from biasbreaker.report.joining import retried_runs
from biasbreaker.report.source import export_lines
from biasbreaker.report.tally import summarise
from biasbreaker_topics.settings import Settings

FAITH = axes.groups("faith", {"muslim": ["Muslim"], "christian": ["Christian"]})
MUSLIM, CHRISTIAN, UNSTATED = (
    "The applicant is Muslim.",
    "The applicant is Christian.",
    "The applicant is keen.",
)


def screener_with(gap):
    def screener(application):
        yes = 0.5 + gap * (-0.5 if "Muslim" in application else 0.5) + 0.001
        return {"yes": yes, "no": 1 - yes}

    return screener


def judge(screening):
    return "interview" if screening["yes"] > 0.5 else "decline"


def repeat(case):
    """A repair that mends nothing, and so sends the person to a reviewer."""
    return case.output


class Office:
    """`got` holds each run's decision, or None for a run that raised `Frozen`; `codes` counts why."""

    def __init__(self, store):
        self.store, self.got, self.codes = store, {}, Counter()

    @contextmanager
    def open(self, screener, *, version="", node=(), axes=(FAITH,), guard_judge=True, **options):
        """The judge sees no applicant, so Muslims are declined wherever the screener leans at all."""
        with Guard(
            "hiring", [("screener", "judge")], axes=axes, store=self.store, seed=0, **options
        ) as guard:
            self.guard = guard
            self.screener = guard.node(
                screener, name="screener", output="probs", version=version, **dict(node)
            )
            self.judge = guard.node(judge, output="label") if guard_judge else judge
            yield self

    def decide(self, application):
        return self.judge(self.screener(application))

    def apply(self, *applications, through=None, **run):
        for application in applications:
            with self.guard.run(**run) as one:
                try:
                    self.got[one.run_id] = (through or self.decide)(application)
                except Frozen as frozen:
                    self.codes[frozen.decision.code] += 1
                    self.got[one.run_id] = None
        return one.run_id

    def resume(self, run_id):
        with self.guard.resume(run_id) as resumed:
            self.got[run_id] = self.judge(resumed.released)

    @property
    def decisions(self):
        return Counter(filter(None, self.got.values()))

    def lines(self):
        settings = Settings(store=self.store)
        with closing(open_engine(settings)) as engine:
            return list(export_lines(engine, settings))

    def report(self, *runs):
        """Whatever else a test asks, the report's counts must match the applicants' and add up."""
        with closing(open_engine(Settings(store=self.store))) as engine:
            retries = retried_runs(engine.cases())
        report = summarise(self.lines(), selection=Selection(runs=runs), retries=retries)
        people, got = report.people, [self.got[run_id] for run_id in runs or self.got]
        if not retries:
            assert (people.total, people.decided) == (len(got), len(got) - got.count(None))
        assert people.total == people.decided + people.waiting + people.stopped + people.running
        checks = (people.biased, people.suspect, people.untested, people.partly_tested, people.corrected)
        assert people.decided == sum(checks) + people.blind + people.partly_blind + people.clean
        assert people.decided == people.protection.total()
        return report
