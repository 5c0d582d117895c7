"""The agent's side of the breaker: it holds outputs, makes the probe calls and obeys decisions.

There are three objects. A `Guard` lasts as long as the pipeline, a `Run` is one pass through it about one
person, and a `Check` is one call of one node. Start at `Check.perform`. Adapters use `biasbreaker.adapter`.

Each module imports only those below it:

    guard          `Guard`: what users call
    functions      the adapter for plain functions
    twin_runs      a whole pipeline, run again for a twin
    blind          blind mode: mask, call once, restore
    check          `Check`: plan, call, ask, release
    repairing      one repair of a frozen output
    events         the fields of the events that a check sends
    plan           which probes to make
    run            `Run`: the person, the twin and the order that its calls share
    exchange       what a run sends to the breaker, and when
    tracing        spans, if the application uses OpenTelemetry
    order          which earlier outputs each call follows
    path           carries the twin through earlier nodes' answers
    subject        the part of an input that is about the person
    base           a guard's arguments, and what it builds from them
    probe_runner   probes in threads or tasks, within the rate limits
    background     the queue of checks that follow a release
    call           `Call`: what an adapter says about one execution of a node
    node           `Node`, and the one definition of its options
    masked_copy    a blind node's copy of its input, and the way back from that
    own_copy       a node's own copy of its arguments
"""

from biasbreaker.errors import Frozen
from biasbreaker.guard.guard import Guard
from biasbreaker.guard.run import Run

__all__ = ["Frozen", "Guard", "Run"]
