"""The last step of the panel and of the loop: a new output of the node's own type."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from biasbreaker.drivers import call_async
from biasbreaker.repair.calls import Model, ask, check_callable
from biasbreaker.repair.case import Case
from biasbreaker.repair.forms import Form, form_of, one_of
from biasbreaker.repair.payloads import append_guidance, quote
from biasbreaker.repair.prompts import Prompts
from biasbreaker.repair.replies import answer_in

Amend = Callable[[Any, str], Any]
"""Takes a node's input and guidance, and gives the input to ask the node again with."""


@dataclass(frozen=True)
class Reviser:
    """Makes a new output from guidance.

    The model writes it if its reply can be checked. Otherwise, or given `amend`, the node does.
    """

    model: Model
    prompts: Prompts
    amend: Amend | None

    def __post_init__(self) -> None:
        check_callable("model", self.model)
        if self.amend is not None:
            check_callable("amend", self.amend)

    async def __call__(self, case: Case, objections: Sequence[str], evidence: Sequence[str] = ()) -> Any:
        advice = {"objections": quote(objections), "evidence": quote(evidence)}
        form = None if self.amend else form_of(case.output, self.prompts.labels.get(case.node, ()))
        if form is None:
            return await self._ask_the_node(case, advice)
        return form.read(await self._ask_the_model(case, form, advice))

    async def _ask_the_model(self, case: Case, form: Form, advice: dict[str, str]) -> str:
        template = self.prompts.decide if form.options else self.prompts.rewrite
        if form.is_distribution and (probs := getattr(self.model, "probs", None)):
            prompt = self.prompts.fill(template, case, format=one_of(form.options), **advice)
            return json.dumps(await call_async(probs, prompt, list(form.options)))
        prompt = self.prompts.fill(template, case, format=form.instruction, **advice)
        return answer_in(await ask(self.model, prompt))

    async def _ask_the_node(self, case: Case, advice: dict[str, str]) -> Any:
        guidance = self.prompts.fill(self.prompts.guidance, case, **advice)
        amended = (self.amend or append_guidance)(case.input, guidance)
        if (rerun := case.rerun_async or case.rerun) is None:
            raise ValueError(
                f"this output of {case.node!r} needs the node asked again, and the case has no rerun"
            )
        return await call_async(rerun, amended)
