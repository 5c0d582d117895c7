"""What follows a freeze: a fallback or a repair, and at last a wait for a person."""

import inspect
from functools import partial
from typing import Any

from biasbreaker.errors import Frozen
from biasbreaker.guard.guarded_call import GuardedCall
from biasbreaker.guard.plan import ProbePlan
from biasbreaker.guard.repair_attempt import RepairAttempt
from biasbreaker_topics.base import Action, CircuitState, Next
from biasbreaker_topics.decisions import Decision
from biasbreaker_topics.quarantine import Outcome


async def recover(guarded: GuardedCall, screens: ProbePlan, decision: Decision, frozen: Any) -> Any:
    """Return the output that was released in the end, or a `Frozen`."""
    options, reviews, driver = guarded.context.options, guarded.context.reviews, guarded.driver
    if decision.next and decision.circuit is not CircuitState.CLOSED and guarded.node.options.get("fallback"):
        return await _fall_back(guarded)
    while decision.next is Next.REPAIR and options.repair is not None:
        decision, repaired = await RepairAttempt(guarded, screens, decision, options.repair).run()
        if decision.action is Action.PROMOTE:
            return repaired
    if decision.next is not Next.REVIEW or not options.review_timeout:
        return Frozen(decision)
    incident = await reviews.verdict(driver, guarded.session.run_id, decision.output_id)
    if incident is None or incident.outcome is Outcome.ESCALATED:
        return Frozen(decision)
    guarded.call.decisions.append(incident.decision)
    guarded.session.decisions.append(incident.decision)
    if incident.outcome is Outcome.REPLACED:
        return guarded.call.restore(frozen, await reviews.released(driver, incident))
    return frozen if incident.outcome is Outcome.APPROVED else Frozen(incident.decision)


async def _fall_back(guarded: GuardedCall) -> Any:
    """The node's fallback answers from the same input. If it raises, the output stays frozen for review."""
    call, fallback = guarded.call, guarded.node.options["fallback"]
    assert fallback is not None
    answer = await guarded.driver.call(partial(call.apply, fallback, call.input))
    if inspect.isawaitable(answer):
        answer = await answer
    decision = await guarded.submit({"repair": {"strategy": "fallback", "fallback": True}}, held=True)
    return answer if decision.action is Action.PROMOTE else Frozen(decision)
