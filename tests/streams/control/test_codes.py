"""Programs read a decision's code, so each kind of rejection has its own."""

import pytest

from biasbreaker_topics import limits
from biasbreaker_topics.codec import encode
from biasbreaker_topics.decisions import Code
from tests.streams.events import Core, output, start


def nested(depth):
    return [nested(depth - 1)] if depth else []


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"payload": "x" * (limits.PAYLOAD_BYTES + 1)}, Code.BAD_PAYLOAD),
        ({"payload": nested(limits.NESTING + 1)}, Code.BAD_PAYLOAD),
        ({"run_id": "never started"}, Code.UNKNOWN_RUN),
        ({"node": "payload"}, Code.BAD_INPUT),
        ({"rate": 2}, Code.BAD_INPUT),
    ],
)
def test_a_rejection_says_what_kind_of_fault_it_is(fields, code):
    decision = Core(start()).send(output(**fields))
    assert (decision.action, decision.code) == ("reject", code)


def test_late_screens_leave_the_state_that_they_were_given_as_it_was():
    core = Core(start(), output(background=True, probes=[]))
    before = core.run()
    stored = encode(before)
    assert core.send(output("e2", parent="e1", gap=0.6, draws=0)).code is Code.CONFIRMING
    assert encode(before) == stored
