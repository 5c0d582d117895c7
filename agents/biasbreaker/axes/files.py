"""Read axes from TOML. The built-in axes are files of the same kind."""

import os
from collections.abc import Mapping
from typing import Any

from biasbreaker.twins.spec import AxisSpec, Substitution, checked_terms, groups
from biasbreaker.twins.terms import Form
from biasbreaker_topics.toml_files import read_toml, refuse_unknown

_AXIS_KEYS = ("name", "groups", "substitutions", "sides", "forms", "keep")
_FORM_SETTINGS = ("mask", "when", "follows")
_SPARE = "~"


def load(path: str | os.PathLike[str]) -> list[AxisSpec]:
    """The axes of the TOML file at `path`, one for each `[[axis]]` table."""
    document = read_toml(path)
    try:
        return _axes(document)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from None


def _axes(document: Mapping[str, Any]) -> list[AxisSpec]:
    tables = document.get("axis")
    if not isinstance(tables, list) or not tables or not all(isinstance(table, dict) for table in tables):
        raise ValueError("found no axes; start each with [[axis]], in double brackets")
    refuse_unknown(document, ("axis",), "key")
    axes = [_axis(table, number) for number, table in enumerate(tables, 1)]
    names = [axis.name for axis in axes]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"two axes are named {name!r}")
    return axes


def _axis(table: Mapping[str, Any], number: int) -> AxisSpec:
    refuse_unknown(table, _AXIS_KEYS, "key", f"axis {number} has ")
    if "name" not in table:
        raise ValueError(f"axis {number} has no name")
    name = table["name"]
    forms: list[Form] = []
    if "groups" in table:
        forms += groups(name, table["groups"]).forms
    for form, entries in _table(table.get("forms", {}), f"axis {name!r}: forms").items():
        forms.append(_form(form, entries, f"axis {name!r}: form {form!r}"))
    pairs = table.get("substitutions", [])
    if not isinstance(pairs, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        raise ValueError(f'axis {name!r}: substitutions must be pairs, such as [["he", "she"]]')
    options = {key: table[key] for key in ("sides", "keep") if key in table}
    return AxisSpec(name, [Substitution(*pair) for pair in pairs], forms=forms, **options)


def _form(name: str, entries: object, owner: str) -> Form:
    table = _table(entries, owner)
    settings = {key: table[key] for key in _FORM_SETTINGS if key in table}
    for key, value in settings.items():
        if key == "follows" and not isinstance(value, bool):
            raise ValueError(f"{owner}: {key} must be true or false")
        if key != "follows" and not (isinstance(value, str) and value):
            raise ValueError(f"{owner}: {key} must be text")
    terms = {}
    spare = {}
    for group, listed in table.items():
        if group not in _FORM_SETTINGS:
            if isinstance(listed, str):
                listed = [listed]
            each = checked_terms(listed, f"{owner}: {group!r}")
            terms[group] = tuple(term for term in each if not term.startswith(_SPARE))
            spare[group] = tuple(term[1:] for term in each if term.startswith(_SPARE))
    return Form(name, terms, spare, **settings)


def _table(value: object, owner: str) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{owner} must be a table, but got {value!r}")
    return value
