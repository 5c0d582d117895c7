"""What the page can ask for. Each method takes the reviewer's name and a request, and may block."""

import threading
import time
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from biasbreaker.report import report_on, to_html
from biasbreaker.review import IncidentDetails, Reviews
from biasbreaker.review.console import incident
from biasbreaker.review.console.blind import BlindQuery, BlindRuns
from biasbreaker.review.console.case_url import CaseUrl
from biasbreaker.review.console.circuits import to_mend
from biasbreaker.review.console.index import IncidentIndex, Key, Query
from biasbreaker.review.quarantine import read_details
from biasbreaker.review.reviews import BulkAction
from biasbreaker.review.values import Unfamiliar
from biasbreaker_streams.detect.findings import Finding, standing
from biasbreaker_streams.engine import Engine
from biasbreaker_topics.base import Name
from biasbreaker_topics.quarantine import Outcome
from biasbreaker_topics.settings import Settings

_REFRESH_SECONDS = 0.5
_PROFILES_SECONDS = 3.0
_VIEWING_SECONDS = 5.0


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


class StatusRequest(Body):
    viewing: Key | None = None


class IncidentRequest(Body):
    key: Key


class ReplaceRequest(IncidentRequest):
    fields: dict[str, str]
    why: str
    insists: bool = Field(False, description="Release a label or number that the node is not known to give.")


class KeysRequest(Body):
    keys: Annotated[list[Key], Field(max_length=500)]


class VerdictsRequest(KeysRequest):
    action: BulkAction
    why: str
    released: bool = Field(False, description="The button was for answers that had gone out already.")


class CaseRequest(Body):
    case: Name


class EraseCaseRequest(CaseRequest):
    graphs: list[Name]


class EraseRunRequest(Body):
    run_id: Name


class ConsoleApi:
    def __init__(self, engine: Engine, settings: Settings, case_url: CaseUrl | None = None) -> None:
        self._engine = engine
        self._settings = settings
        self._case_url = case_url
        self._blind = BlindRuns(engine)
        self._reviews = Reviews(engine)
        self._index = IncidentIndex(engine)
        self._findings: list[Finding] = []
        self._circuits: list[dict[str, Any]] = []
        self._problem = ""
        self._profiles_problem = "they are still being read"
        self._viewing: dict[str, tuple[Key | None, float]] = {}
        self._stopped = threading.Event()

    def start(self) -> None:
        """Reads the queue first: an engine that cannot be read must not look like an empty one."""
        self._index.refresh()
        for follow in (self._follow_incidents, self._follow_profiles):
            threading.Thread(target=follow, name="biasbreaker-console", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def status(self, reviewer: str, request: StatusRequest) -> dict[str, Any]:
        now = time.monotonic()
        self._viewing[reviewer] = request.viewing, now + _VIEWING_SECONDS
        others = [(name, key) for name, (key, until) in list(self._viewing.items()) if key and until > now]
        return {
            "reviewer": reviewer,
            "has_links": self._case_url is not None,
            "revision": self._index.revision,
            "counts": self._index.counts(),
            "findings": self._findings,
            "circuits": self._circuits,
            "viewers": [{"name": name, "key": key} for name, key in others if name != reviewer],
            "problem": self._problem,
            "profiles_problem": self._profiles_problem,
        }

    def incidents(self, reviewer: str, request: Query) -> dict[str, Any]:
        return self._index.page(request)

    def keys(self, reviewer: str, request: Query) -> list[Key]:
        return self._index.waiting_keys(request)

    def incident(self, reviewer: str, request: IncidentRequest) -> dict[str, Any]:
        if (details := self._details([request.key])[0]) is None:
            return {"gone": True}
        case = next((link.case for link in self._engine.cases(runs=[details.incident.run_id])), None)
        runs = []
        if case is not None:
            runs = Reviews(self._engine, details.incident.graph).case(case)
        return incident.shown(details, case, runs) | {"link": self._link(case)}

    def blind(self, reviewer: str, request: BlindQuery) -> dict[str, Any]:
        page = self._blind.page(request)
        for run in page["runs"]:
            run["link"] = self._link(run["case"])
        return page

    def changes(self, reviewer: str, request: KeysRequest) -> list[dict[str, Any]]:
        expired = {"pattern": "expired", "obstacles": dict.fromkeys(("approve", "reject", "twin"), "expired")}
        return [incident.change(one) if one else expired for one in self._details(request.keys)]

    def verdicts(self, reviewer: str, request: VerdictsRequest) -> dict[str, Any]:
        keys = list(dict.fromkeys(request.keys))
        found = [one.incident for one in self._details(keys) if one]
        meant = [one for one in found if one.released == request.released]
        result = self._reviews.decide_all(meant, request.action, by=reviewer, why=request.why)
        self._refresh()
        problems = [why for _, why in result.refused]
        other = "the answer is still held" if request.released else "the answer has gone out already"
        problems += [other] * (len(found) - len(meant))
        problems += ["the incident has expired"] * (len(keys) - len(found))
        return {"decided": len(result.decided), "problems": problems}

    def replace(self, reviewer: str, request: ReplaceRequest) -> dict[str, Any]:
        payload = incident.replacement_from(self._reviews.show(*request.key), request.fields)
        replace = partial(self._reviews.replace, *request.key, payload=payload, by=reviewer, why=request.why)
        try:
            replace()
        except Unfamiliar as doubt:
            if not request.insists:
                return {"decided": 0, "doubt": str(doubt)}
            replace(force=True)
        self._refresh()
        return {"decided": 1}

    def case(self, reviewer: str, request: CaseRequest) -> list[dict[str, Any]]:
        """What an erasure would reach, by graph, since two graphs may give one id to different people."""
        by_graph: dict[str, dict[str, Any]] = {}
        for run in self._reviews.case(request.case):
            entry = by_graph.setdefault(run.graph, {"graph": run.graph, "runs": 0, "waiting": 0})
            entry["runs"] += 1
            entry["waiting"] += sum(one.outcome is Outcome.ESCALATED for one in run.incidents)
        return list(by_graph.values())

    def erase_case(self, reviewer: str, request: EraseCaseRequest) -> dict[str, Any]:
        erased = [
            Reviews(self._engine, graph).erase_case(request.case, by=reviewer) for graph in request.graphs
        ]
        return {"runs": sum(one.runs for one in erased)}

    def erase_run(self, reviewer: str, request: EraseRunRequest) -> dict[str, Any]:
        self._reviews.erase(request.run_id, by=reviewer)
        return {"runs": 1}

    def report(self, reviewer: str, request: Body) -> bytes:
        return to_html(report_on(self._engine, self._settings))

    def _link(self, case: str | None) -> str | None:
        return self._case_url.of(case) if self._case_url else None

    def _details(self, keys: list[Key]) -> list[IncidentDetails | None]:
        return list(map(read_details(self._engine, (run_id for run_id, _ in keys)).get, keys))

    def _refresh(self) -> None:
        try:
            self._index.refresh()
            self._problem = ""
        except Exception as error:  # Whatever it is, the page must say so and this thread go on.
            self._problem = f"The queue cannot be read, so it may be out of date: {error}"

    def _follow_incidents(self) -> None:
        while not self._stopped.wait(_REFRESH_SECONDS):
            self._refresh()

    def _follow_profiles(self) -> None:
        """Apart from the queue, which a reviewer without the right to read profiles can still work."""
        while not self._stopped.is_set():
            try:
                profiles = self._engine.profiles()
                self._findings = standing(profiles)
                self._circuits = to_mend(profiles)
                self._profiles_problem = ""
            except Exception as error:  # Whatever it is, the page must say so and this thread go on.
                self._profiles_problem = str(error)
            self._stopped.wait(_PROFILES_SECONDS)
