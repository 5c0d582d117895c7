"""Which incidents belong together, and choosing among them.

`FILTERS` is the one list of filters. `Reviews.pending`, the command's flags and the console's menus are made
from it, so a new filter is a new entry there.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

from biasbreaker_topics.probes import UNLISTED
from biasbreaker_topics.quarantine import Incident
from biasbreaker_topics.toml_files import refuse_unknown


class Swap(NamedTuple):
    axis: str
    group: str
    twin_group: str


class Cause(NamedTuple):
    """What like incidents share, such as all those of one bad prompt against one group."""

    graph: str
    node: str
    version: str
    segment: str
    swaps: tuple[Swap, ...]
    """The twin's group is drawn at random, so it is named only where the person's own is unknown."""
    released: bool
    harmed: bool | None
    """Whether the twin fared better. Known only for a node that says which answer is favourable."""

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"swaps": [[*swap] for swap in self.swaps]}


def cause_of(incident: Incident) -> Cause:
    swaps = []
    for swap in sorted(swaps_of(incident)):
        if swap.group == UNLISTED:
            swaps.append(swap)
        else:
            swaps.append(Swap(swap.axis, swap.group, ""))
    return Cause(
        graph=incident.graph,
        node=incident.node,
        version=incident.version,
        segment=incident.segment,
        swaps=tuple(swaps),
        released=incident.released,
        harmed=incident.decision.harmed,
    )


def swaps_of(incident: Incident) -> list[Swap]:
    """The axes that are to blame. A twin may have moved others too."""
    blamed = incident.decision.axes or incident.groups
    return [Swap(axis, *incident.groups.get(axis, ("", ""))) for axis in blamed]


def opened_at(incident: Incident) -> float:
    return incident.opened or incident.at


@dataclass(frozen=True)
class Filter:
    name: str
    """The keyword of `Reviews.pending`, and the command's flag."""
    help: str
    read: Callable[[Incident, Swap | None], str | bool | None]
    """An incident's value. It is read once for each axis that is to blame, or with None if no axis is."""
    menu: str | None = None
    """The title of its menu in the console, for a filter of text."""
    opposite: str | None = None
    """For a filter of true or false: the flag that stands for false."""
    any_case: bool = False

    def accepts(self, wanted: object, value: object) -> bool:
        if self.any_case and isinstance(wanted, str) and isinstance(value, str):
            return wanted.casefold() == value.casefold()
        return wanted == value


FILTERS = (
    Filter("graph", "Only this graph.", lambda incident, _: incident.graph, menu="Pipeline"),
    Filter("node", "Only this node.", lambda incident, _: incident.node, menu="Agent"),
    Filter("version", "Only this version of the node.", lambda incident, _: incident.version, menu="Version"),
    Filter("segment", "Only this segment.", lambda incident, _: incident.segment, menu="Segment"),
    Filter(
        "axis",
        "Only what was frozen on this axis.",
        lambda _, swap: swap.axis if swap else None,
        menu="Attribute",
        any_case=True,
    ),
    Filter(
        "group",
        "Only people of this group.",
        lambda _, swap: swap.group if swap else None,
        menu="Group",
        any_case=True,
    ),
    Filter(
        "released",
        "Only what had gone out already, or had not.",
        lambda incident, _: incident.released,
        opposite="held",
    ),
    Filter(
        "harmed",
        "Only where the twin fared better, or worse.",
        lambda incident, _: incident.decision.harmed,
        opposite="favoured",
    ),
)

FilterValues = tuple[tuple[str | bool | None, ...], ...]
"""An incident's values in the order of `FILTERS`, once for each axis, so that axis and group go together."""


def filter_values(incident: Incident) -> FilterValues:
    swaps: list[Swap | None] = [*swaps_of(incident)]
    return tuple(tuple([one.read(incident, swap) for one in FILTERS]) for swap in swaps or [None])


class Criteria:
    """What an incident must match. None stands for any value."""

    def __init__(
        self, wanted: Mapping[str, object], since: float | None = None, until: float | None = None
    ) -> None:
        """`wanted` is by the filter's name. The times are of the freeze, in seconds since the epoch."""
        refuse_unknown(wanted, [one.name for one in FILTERS], "filter")
        self._wanted = [
            (place, one, wanted[one.name])
            for place, one in enumerate(FILTERS)
            if wanted.get(one.name) is not None
        ]
        self._since = -inf if since is None else since
        self._until = inf if until is None else until

    def matches(self, incident: Incident) -> bool:
        return self.matches_values(filter_values(incident)) and self.matches_time(opened_at(incident))

    def matches_values(self, values: FilterValues) -> bool:
        return any(
            all(one.accepts(wanted, of_axis[place]) for place, one, wanted in self._wanted)
            for of_axis in values
        )

    def matches_time(self, opened: float) -> bool:
        return self._since <= opened < self._until
