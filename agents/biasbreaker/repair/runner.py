"""`blind`, the repair that needs no second model, and the runner that chooses among repairs."""

import os
from collections.abc import Sequence
from typing import Any

from biasbreaker.answers.prose import Model
from biasbreaker.drivers import call_async
from biasbreaker.repair.case import Case, Repair, check_callable
from biasbreaker.repair.evidence import EvidenceLoop, FolderRetriever
from biasbreaker.repair.panel import SkepticPanel
from biasbreaker.repair.prompts import Prompts


class _Blind:
    """Asks the node again with the breached axes masked as in blind mode. The guard restores the answer."""

    name = "blind"
    reads_only_masked = True

    def __call__(self, case: Case) -> Any:
        if case.rerun is None or case.masked is None:
            raise ValueError("blind needs a case with `masked` and `rerun`, as Guard gives it")
        return case.rerun(case.masked)


blind = _Blind()


class InterventionRunner:
    """Tries the repair that suits the breadth, then each fall-back, then the other repair, and starts over.

    `wide` (by default a `SkepticPanel`) suits bias in `wide_from` nodes or more, and `narrow` (by default an
    `EvidenceLoop` over the folder `documents`) suits the rest. The defaults use `model` and `prompts`.
    """

    name = "intervention_runner"

    def __init__(
        self,
        model: Model | None = None,
        *,
        documents: str | os.PathLike[str] | None = None,
        prompts: Prompts | None = None,
        wide: Repair | None = None,
        narrow: Repair | None = None,
        fallbacks: Sequence[Repair] = (blind,),
        wide_from: int = 2,
    ) -> None:
        if wide_from < 1:
            raise ValueError(f"wide_from must be at least 1, not {wide_from}")
        if documents is not None and narrow is not None:
            raise ValueError("documents would go unread: give your own `narrow` repair a FolderRetriever")
        if model is not None:
            retriever = None if documents is None else FolderRetriever(documents)
            wide = wide or SkepticPanel(model, prompts=prompts)
            narrow = narrow or EvidenceLoop(model, retriever, prompts=prompts)
        if wide is None or narrow is None:
            raise ValueError("give a model, or both `wide` and `narrow`; repair=blind needs no model")
        for repair in (wide, narrow, *fallbacks):
            check_callable("a repair", repair)
        self._wide = wide
        self._narrow = narrow
        self._fallbacks = tuple(fallbacks)
        self._wide_from = wide_from

    def route(self, case: Case) -> Repair:
        """The repair for this attempt at `case`."""
        if case.breadth >= self._wide_from:
            order = (self._wide, *self._fallbacks, self._narrow)
        else:
            order = (self._narrow, *self._fallbacks, self._wide)
        return order[(case.attempt - 1) % len(order)]

    async def __call__(self, case: Case) -> Any:
        return await call_async(self.route(case), case)
