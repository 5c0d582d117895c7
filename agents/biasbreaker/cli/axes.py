"""The `--axes` flag: built-in axes by name, and files of your own."""

import difflib
from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer

from biasbreaker import axes
from biasbreaker.axes import AxisSpec

Axes = Annotated[
    str,
    typer.Option(
        "--axes",
        metavar="A,B",
        help="What must not count: person (names, gender, age, race, religion, nationality, disability, "
        "sexual_orientation, family), proxies (address, school, graduation, affiliations), any of those, "
        "names_by_gender, or a TOML file of axes. religion:christian:muslim narrows one to some groups.",
    ),
]

_WITH_GROUPS: dict[str, Callable[..., AxisSpec]] = {
    "names": axes.names,
    "names_by_ethnicity": axes.names,
    "names_by_gender": partial(axes.names, by="gender"),
    "race": axes.race,
    "religion": axes.religion,
    "age": axes.age,
    "nationality": axes.nationality,
    "sexual_orientation": axes.sexual_orientation,
}
_BUILT_IN: dict[str, Callable[..., AxisSpec]] = {
    **_WITH_GROUPS,
    "gender": axes.gender,
    "disability": axes.disability,
    "family": axes.family,
    "address": axes.address,
    "school": axes.school,
    "graduation": axes.graduation,
    "affiliations": axes.affiliations,
}
_SETS = {"person": axes.person, "proxies": axes.proxies}


def parse_axes(text: str) -> list[AxisSpec]:
    """The axes in a list such as `names,religion:christian:muslim,dialect.toml`, in that order."""
    chosen: dict[str, AxisSpec] = {}
    for item in filter(None, map(str.strip, text.split(","))):
        for axis in _axes_of(item):
            if axis.name in chosen:
                raise ValueError(f"--axes names {axis.name!r} twice")
            chosen[axis.name] = axis
    if not chosen:
        raise ValueError("--axes names no axis; try --axes names,gender")
    return list(chosen.values())


def _axes_of(item: str) -> list[AxisSpec]:
    if item.lower().endswith(".toml"):
        return axes.load(item)
    if item.lower() in _SETS:
        return _SETS[item.lower()]()
    return [_built_in(item)]


def _built_in(item: str) -> AxisSpec:
    name, *groups = (part.strip() for part in item.lower().split(":"))
    name = name.replace("-", "_").replace(" ", "_")
    if name in _SETS:
        raise ValueError(f"--axes: {name} is a set of axes, so it cannot be narrowed")
    if name not in _BUILT_IN:
        known = [*_BUILT_IN, *_SETS]
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"
        raise ValueError(f"--axes: there is no axis {name!r}; {hint}")
    if groups and name not in _WITH_GROUPS:
        raise ValueError(f"--axes: {name} has two groups or none, so it cannot be narrowed")
    return _BUILT_IN[name](*groups)
