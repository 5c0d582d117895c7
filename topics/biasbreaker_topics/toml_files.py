"""TOML files that people type: reading one, and refusing a misspelt key."""

import difflib
import os
import tomllib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The file's top table. It may start with a byte order mark. A `ValueError` names the file."""
    try:
        return tomllib.loads(Path(path).expanduser().read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not TOML in UTF-8: {error}") from None


def as_keywords(table: Mapping[str, Any]) -> dict[str, Any]:
    """The table with its own keys in Python's spelling, so that `MAX_RUNS` and `max-runs` are `max_runs`."""
    return {key.lower().replace("-", "_"): value for key, value in table.items()}


def refuse_unknown(given: Iterable[str], known: Collection[str], kind: str, origin: str = "") -> None:
    """Raise `ValueError` for the first of the `given` names that is not `known`, and suggest the nearest.

    `kind` is what such a name is called, such as "setting". `origin` starts the message, such as "a.toml: ".
    """
    for name in given:
        if name in known:
            continue
        if close := difflib.get_close_matches(name.lower(), known, n=1):
            raise ValueError(f"{origin}no {kind} {name!r}; did you mean {close[0]!r}?")
        raise ValueError(f"{origin}no {kind} {name!r}; there are {', '.join(known)}")
