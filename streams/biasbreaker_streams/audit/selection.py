"""Which runs an export or a report is about."""

from dataclasses import dataclass

from biasbreaker_streams.audit.lines import Envelope, InProfile, InRun, RunKey


@dataclass(frozen=True)
class Selection:
    """Whole runs. What is left unset selects everything."""

    runs: tuple[str, ...] = ()
    """Their ids."""
    graph: str | None = None
    since: float | None = None
    """Runs that began at or after this, in seconds since the epoch."""
    until: float | None = None
    """Runs that began before this."""

    def __bool__(self) -> bool:
        return self != EVERYTHING


EVERYTHING = Selection()


class Selector:
    """Applies a selection to records in the trail's order."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._open: dict[RunKey, bool] = {}
        self._past: set[str] = set()

    def takes(self, record: Envelope) -> bool:
        chosen = self._selection
        # A reject may not know its graph, and must not vanish from every graph's export for that.
        if chosen.graph is not None and record.graph not in (chosen.graph, None):
            return False
        if chosen.runs and record.run_id not in chosen.runs:
            return False
        early = chosen.since is not None and record.at < chosen.since
        late = chosen.until is not None and record.at >= chosen.until
        if isinstance(record, InProfile):
            # A finding that was raised before the period may still stand in it.
            if late:
                self._past.add(record.profile)
            return record.profile not in self._past
        if not isinstance(record, InRun):
            return not (early or late)
        taken = self._open.setdefault(record.run_key, not (early or late))
        if record.type == "seal":
            del self._open[record.run_key]
        return taken
