"""What a caller says about a request in its `X-Biasbreaker-*` headers."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote_to_bytes

import orjson

from biasbreaker.gateway.http import Headers
from biasbreaker.twins import Person

PREFIX = "x-biasbreaker-"
_NAMES = ("run", "node", "person", "case", "segment")


@dataclass(frozen=True)
class Labels:
    run: str | None = None
    node: str | None = None
    person: tuple[Person, ...] | None = None
    case: str | None = None
    segment: str | None = None


def split_headers(raw: Iterable[tuple[bytes, bytes]]) -> tuple[Labels, Headers]:
    """The gateway's own headers, which name a person and so go no further, and all the others."""
    own: dict[str, Any] = {}
    others: Headers = []
    for key, value in raw:
        name = key.decode("latin-1")
        if not name.startswith(PREFIX):
            others.append((name, value.decode("latin-1")))
        elif (label := name.removeprefix(PREFIX)) not in _NAMES:
            # A misspelt one would silently leave a person undeclared or a run split.
            raise ValueError(f"there is no header {name}; after {PREFIX} come {', '.join(_NAMES)}")
        elif label in own:
            raise ValueError(f"the header {name} is given twice")
        else:
            own[label] = _text(name, value)
    if own.get("person"):
        own["person"] = _people(own["person"])
    return Labels(**own), others


def _text(name: str, value: bytes) -> str | None:
    try:
        return unquote_to_bytes(value).decode().strip() or None
    except UnicodeDecodeError:
        raise ValueError(f"the header {name} is not UTF-8: percent-encode it") from None


def _people(text: str) -> tuple[Person, ...]:
    """A name, or in JSON the fields of a `Person`, or a list of either."""
    try:
        given = orjson.loads(text) if text.startswith(("[", "{")) else text
        listed = given if isinstance(given, list) else [given]
        return tuple(Person(**each) if isinstance(each, dict) else Person(each) for each in listed)
    except (ValueError, TypeError) as error:
        raise ValueError(f"the header {PREFIX}person: {error}") from None
