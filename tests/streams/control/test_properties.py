"""Any order of outputs, draws, repairs, reviews and resends, against what the breaker promises."""

from collections import Counter
from dataclasses import dataclass

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from biasbreaker_streams.audit.replay import replay
from biasbreaker_streams.audit.verify import verify
from tests.streams.events import Core, end, output, probe, repair, review, same_choice, start

EDGES = [["left", "judge"], ["right", "judge"]]
# As magnitudes: nothing, under tau_exit, in the dead band, just over tau_enter, and gross.
CLEAN, WOBBLING, BIASED = (0.0, 0.05), (0.11, 0.13), (0.15, 0.7)
GAPS = st.sampled_from([*CLEAN, *WOBBLING, *BIASED])


@dataclass
class Output:
    node: str
    latest: object = None
    trips: int = 0
    frozen: bool = False
    clean_measurements: int = 0


class Breaker(RuleBasedStateMachine):
    @initialize(retries=st.integers(0, 3), cooldown=st.integers(1, 2))
    def begin(self, retries, cooldown):
        self.start = start(edges=EDGES, policy={"max_retries": retries, "cooldown": cooldown})
        self.core, self.cooldown, self.retries = Core(self.start), cooldown, retries
        self.outputs, self.sent = [], []

    def send(self, held, event, *, by_a_person=False):
        event = same_choice(event)
        decision = self.core.send(event)
        assert decision.action != "reject", decision.reason
        self.sent.append((event, decision))
        if decision.action == "promote" and held.frozen:
            assert by_a_person or held.clean_measurements >= self.cooldown
        held.trips += decision.action == "freeze" and not held.frozen
        held.frozen = decision.action == "freeze" or (held.frozen and decision.action != "promote")
        held.latest = decision
        return decision

    def event_id(self):
        return f"e{len(self.sent)}"

    def waiting_for(self, *moves):
        return [held for held in self.outputs if (held.latest.next or held.latest.action) in moves]

    @rule(node=st.sampled_from(["left", "right"]), gap=GAPS, draws=st.sampled_from([0, 10]))
    def branch(self, node, gap, draws):
        self.outputs.append(held := Output(node))
        decision = self.send(held, output(self.event_id(), node, gap, draws, after=[]))
        assert decision.action != "freeze" or gap in BIASED

    @precondition(lambda self: self.outputs)
    @rule(data=st.data(), gap=GAPS)
    def join(self, data, gap):
        consumed = data.draw(st.lists(st.sampled_from(self.outputs), min_size=1, max_size=2))
        after = [held.latest.event_id for held in consumed]
        self.outputs.append(held := Output("judge"))
        decision = self.send(held, output(self.event_id(), "judge", gap, after=after))
        assert decision.action == "freeze" or all(one.latest.action == "promote" for one in consumed)

    @precondition(lambda self: self.waiting_for("resample", "repair", "measure"))
    @rule(data=st.data(), gap=GAPS, fails=st.sampled_from([False, False, False, True]))
    def answer(self, data, gap, fails):
        self.measure(
            data.draw(st.sampled_from(self.waiting_for("resample", "repair", "measure"))), gap, fails
        )

    def measure(self, held, gap, fails):
        make = repair if held.latest.next == "repair" else output
        samples = {"probes": [], "coverage": "failed"} if fails else {"probes": [probe(gap, 10)]}
        held.clean_measurements = (held.clean_measurements * (make is output) + 1) * (
            gap in CLEAN and not fails
        )
        self.send(held, make(self.event_id(), parent=held.latest.event_id, node=held.node, **samples))

    @precondition(lambda self: self.waiting_for("review"))
    @rule(data=st.data(), verdict=st.sampled_from(["approve", "replace", "reject"]))
    def person(self, data, verdict):
        self.decide(data.draw(st.sampled_from(self.waiting_for("review"))), verdict)

    def decide(self, held, verdict):
        event = review(
            self.event_id(), held.latest.event_id, verdict, payload="New." if verdict == "replace" else None
        )
        assert (self.send(held, event, by_a_person=True).action == "promote") == (verdict != "reject")

    @precondition(lambda self: self.sent)
    @rule(data=st.data())
    def resend(self, data):
        (event, first), before = data.draw(st.sampled_from(self.sent)), self.core.run()
        assert self.core.send(event) == first
        assert self.core.run() is before

    @invariant()
    def each_output_trips_at_most_once(self):
        opened = Counter(key for key, _ in self.core.writes.quarantine if key.endswith(b'"frozen"]'))
        assert all(held.trips <= 1 for held in self.outputs)
        assert set(opened.values()) <= {1}

    def teardown(self):
        if hasattr(self, "core"):
            self.every_incident_ends()
            self.order_of_arrival_changes_no_decision()

    def every_incident_ends(self):
        for _ in range(self.retries + 2):
            for held in self.waiting_for("resample", "repair", "measure"):
                self.measure(held, WOBBLING[0], fails=False)
        for held in self.waiting_for("review"):
            self.decide(held, "reject")
        assert not self.waiting_for("resample", "repair", "measure", "review")
        self.core.send(end())
        unchecked = [held.latest for held in self.outputs if held.latest.code == "probe_failed"]
        assert self.core.run().awaiting_review == [decision.output_id for decision in unchecked]
        for at, decision in enumerate(unchecked):
            self.core.send(review(f"last{at}", decision.output_id, "reject"))
        assert self.core.run().sealed
        assert verify(self.core.lines, bare=True).ok
        assert replay(self.core.lines).ok

    def order_of_arrival_changes_no_decision(self):
        """Between joins the branches' events commute, so deliver the right branch's first."""
        arrivals, stretch = [], []
        for sent in self.sent:
            if sent[1].node == "judge":
                arrivals, stretch = (
                    [*arrivals, *sorted(stretch, key=lambda s: s[1].node, reverse=True), sent],
                    [],
                )
            else:
                stretch.append(sent)
        other = Core(self.start)
        for event, decision in (*arrivals, *sorted(stretch, key=lambda s: s[1].node, reverse=True)):
            assert other.send(event) == decision


TestBreaker = Breaker.TestCase
TestBreaker.settings = settings(max_examples=120, stateful_step_count=20)
