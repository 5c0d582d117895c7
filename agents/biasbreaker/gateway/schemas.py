"""The names in a request's tools and JSON schemas. The audit trail may hold these, and no person's."""

import re
from collections.abc import Iterator

from biasbreaker.gateway.turn import Json

_HOLDERS = ("tools", "functions", "response_format", "text", "output_config")
# An enum may be made for one request, such as the candidates to choose among, so it must look like code.
_CODE_WORD = re.compile(r"[a-z][a-z_]{0,39}|[A-Z][A-Z_]{0,39}")


def schema_names(request: Json) -> Iterator[str]:
    waiting = [request.get(key) for key in _HOLDERS]
    for part in waiting:
        if isinstance(part, list):
            waiting += part
        elif isinstance(part, dict):
            if isinstance(name := part.get("name"), str):
                yield name
            if isinstance(properties := part.get("properties"), dict):
                yield from properties
            if isinstance(values := part.get("enum"), list):
                yield from (
                    value for value in values if isinstance(value, str) and _CODE_WORD.fullmatch(value)
                )
            waiting += part.values()
