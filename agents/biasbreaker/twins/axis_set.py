"""The axes of one editor, and the topics that the built-in reading of cues covers for each."""

from collections.abc import Collection, Iterable

from biasbreaker.twins.axis import Axis
from biasbreaker.twins.cues.names import Names
from biasbreaker.twins.cues.word_list import WordList
from biasbreaker.twins.spec import AxisSpec, UngroupedAxis

_WITH_LISTS = ("gender", "age", "race", "religion", "nationality", "disability", "sexual_orientation")


class AxisSet:
    def __init__(self, axes: Iterable[Axis]) -> None:
        if isinstance(axes, AxisSpec | str) or not isinstance(axes, Iterable):
            raise TypeError("axes must be a list, such as [axes.gender()]")
        given = list(axes)
        self.by_name: dict[str, Axis] = {}
        #: For each axis. One of the user's own has none, and finds all of its cues itself.
        self.topics: dict[str, tuple[str, ...]] = {}
        #: For each topic, the terms of its axis.
        self.word_lists: dict[str, WordList | None] = {}
        for axis in given:
            self._add(axis)
        names = [axis for axis in self.by_name.values() if isinstance(axis, Names)]
        self.names = names[0] if names else None
        if self.names and not any(axis.by_gender for axis in names):
            # The given name must agree with the pronouns, and may be all that tells the gender.
            for axis in given:
                if isinstance(axis, AxisSpec) and axis.with_names:
                    self.by_name[axis.name] = axis.with_names()

    def require_known(self, names: Collection[str]) -> None:
        if isinstance(names, str):
            raise TypeError(f"expected a collection of axis names, but got the string {names!r}")
        for name in names:
            if name not in self.by_name:
                raise ValueError(f"unknown axis {name!r}; the axes are {', '.join(self.by_name)}")

    def topics_of(self, names: Iterable[str]) -> set[str]:
        return {topic for name in names for topic in self.topics[name]}

    def _add(self, given: Axis) -> None:
        if not isinstance(given, AxisSpec) and (isinstance(given, type) or not isinstance(given, Axis)):
            hint = "; write *axes.person() to spread a list" if isinstance(given, list) else ""
            raise TypeError(f"expected an axis, such as axes.gender(), but got {given!r}{hint}")
        if given.name in self.by_name:
            raise ValueError(f"two axes are named {given.name!r}; give each its own name")
        axis = given.compiled if isinstance(given, AxisSpec) else given
        lists: dict[str, WordList | None] = {}
        if isinstance(given, UngroupedAxis):
            lists[axis.name] = None
        elif isinstance(axis, Names):
            lists["names"] = None
            if axis.by_gender and axis.words:
                lists["gender"] = axis.words
        elif isinstance(axis, WordList) and not axis.is_plain and axis.name in _WITH_LISTS:
            lists[axis.name] = axis
        self.by_name[axis.name] = axis
        self.topics[axis.name] = tuple(lists)
        self.word_lists |= lists
