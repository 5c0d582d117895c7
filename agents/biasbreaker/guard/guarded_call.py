"""`GuardedCall`: the steps that checking and repairing a call are both made of."""

from functools import partial
from typing import Any

from biasbreaker.answers import finish_texts
from biasbreaker.drivers import Driver
from biasbreaker.errors import Failed
from biasbreaker.guard.call import Call
from biasbreaker.guard.events import EventFields, failure, for_reviewers, measured, with_remarks
from biasbreaker.guard.payloads import as_payload
from biasbreaker.guard.plan import ProbePlan
from biasbreaker.guard.probe_runner import Jobs
from biasbreaker.guard.session import RunSession
from biasbreaker_topics.base import Action
from biasbreaker_topics.decisions import Decision

_PLACING = ("parent", "after", "repair", "version", "source", "retries", "payload")


class GuardedCall:
    """One call in one run, while its output is held: start a plan, collect its answers, submit an event."""

    def __init__(
        self, session: RunSession, driver: Driver, call: Call, *, is_whole_run: bool = False
    ) -> None:
        self.session, self.driver, self.call = session, driver, call
        self.context, self.node = session.context, call.node
        self.is_whole_run = is_whole_run
        """The call opened its run, so its promotion can end that too."""

    def start(self, plan: ProbePlan) -> Jobs:
        step, driver, runner = plan.step, self.driver, self.context.runner
        if step is None or plan.coverage:
            return runner.start(driver, [], self.node.name)
        jobs = [partial(step.make, draw, driver) for draw in plan.draws()]
        self.session.calls[self.node.name] += len(jobs)
        for probe in plan.probes:
            jobs += [
                partial(one.make, draw, driver) for one, draws in (probe.path or {}).items() for draw in draws
            ]
        return runner.start(driver, jobs, self.node.name, 1 + len(step.path()))

    async def collect(self, plan: ProbePlan, jobs: Jobs, *, with_standard: bool = False) -> EventFields:
        """The fields of an event with the probes' samples, and with the step's real answer if that is new."""
        options = self.context.options
        try:
            failed = next((end for end in await jobs.results() if isinstance(end, Failed)), None)
            fields, samples = measured(plan, self.session.run_id, with_standard, options.repair is not None)
            for step, some in samples.items():
                question = step.call.node.schema.question
                await finish_texts(some, question, options.embedder, self.driver, self._run_jobs)
        except Exception as error:
            jobs.cancel()
            return failure(Failed.of(error).cause)
        fields["embedder"] = getattr(options.embedder, "name", None)
        return fields | failure(failed.cause) if failed else fields

    def to_hold(self, plan: ProbePlan, result: Any) -> EventFields:
        """The fields that put a result in quarantine, should it be frozen."""
        fields: EventFields = {"payload": as_payload(self.call.payload(result))}
        if plan.step and plan.step.real and fields["payload"] is not None:
            fields["exhibits"] = for_reviewers(plan, keep_input=self.context.options.keep_input)
        return fields

    async def submit(self, fields: EventFields, *, held: bool = False) -> Decision:
        """Send the output's next event. If that is rejected, put the output on record as unchecked."""
        session, call = self.session, self.call
        before = call.decisions[-1] if call.decisions else None
        self.context.budget.book(cost := call.cost.take())
        fields = with_remarks(fields, call.remarks) | {
            "parent": before and before.event_id,
            "cost": cost or None,
        }
        decision = await session.ask(self.driver, call, fields, held=held, last=self.is_whole_run)
        if decision.action is Action.REJECT:
            is_the_payloads = "payload" in decision.reason
            bare = {key: fields.get(key) for key in (*_PLACING[: -1 if is_the_payloads else None], "cost")}
            decision = await session.ask(self.driver, call, bare | failure(decision.reason), held=held)
        if decision.action is Action.REJECT:
            # The run itself is at fault, as when its id is used twice. That is no outage for `on_error`.
            cause = f"rejected: {decision.reason}"
            decision = session.unchecked(self.node.name, decision.event_id, cause, held=True)
        self.node.learn_from(decision)
        if decision.output_id is None and before and decision.action is not Action.PROMOTE:
            decision = decision.model_copy(update={"output_id": before.output_id})
        call.decisions.append(decision)
        if self.context.announcer:
            is_late = decision.released and decision.action is Action.FREEZE
            self.context.announcer.decision(decision, self.node.version, is_late)
        return decision

    async def _run_jobs(self, jobs: Any, what: str) -> list[Any]:
        return await self.context.runner.start(self.driver, jobs, what).results()
