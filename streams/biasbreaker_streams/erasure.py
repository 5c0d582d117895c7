"""Keeps a person who was erased from being written back by their run's later events.

Erasure changes what is kept and never what is decided, so it is no part of `decide`, and a replay ignores it.
"""

from biasbreaker_streams.control.state import Decided, RunState
from biasbreaker_streams.copying import replace
from biasbreaker_topics.policy import Policy
from biasbreaker_topics.quarantine import Incident


def marker(run_id: str, policy: Policy) -> RunState:
    """Stands for an erased run that is over or has not yet arrived. It leaves as a sealed run does."""
    return RunState(run_id, graph="", digest="", policy=policy, ended=True, sealed=True, erased=True)


def is_marker(run: RunState) -> bool:
    return not run.digest


def without_the_person(decided: Decided) -> Decided:
    """`decided`, less its payloads, its link to a case, and the payloads that undecided outputs keep."""
    steps = dict(decided.run.steps)
    for key, step in steps.items():
        if step.work:
            work = replace(step.work, payload=None, payload_bytes=0, swaps=None, exhibits=None)
            steps[key] = replace(step, work=work)
    run = replace(decided.run, steps=steps, erased=True)
    return replace(decided, run=run, quarantine=[one for one in decided.quarantine if type(one) is Incident])
