"""A tool or a JSON schema may be made for one request, with the candidates as an enum or as its fields."""

import re
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import orjson

from biasbreaker.twins import Person
from biasbreaker.twins.english.words import is_word
from biasbreaker.twins.people.person import parts_of
from biasbreaker.twins.text.normalise import plain, searchable

SCHEMA_KEYS = ("tools", "functions", "response_format", "text", "output_config")

_ESCAPE = re.compile(r"\\.")


def with_placeholders(schema: Any, placeholders: Mapping[str, str], distinctive: list[str]) -> Any:
    """`placeholders` are by real value. Those of `distinctive` values are written inside a sentence too."""
    masked = partial(with_placeholders, placeholders=placeholders, distinctive=distinctive)
    if isinstance(schema, dict):
        return {masked(key): masked(item) for key, item in schema.items()}
    if isinstance(schema, list):
        return list(map(masked, schema))
    if not isinstance(schema, str):
        return schema
    if schema in placeholders:
        return placeholders[schema]
    for real in distinctive:
        schema = schema.replace(real, placeholders[real])
    return schema


def still_names(schema: Any, people: Iterable[Person]) -> bool:
    """Whether it has a name in a form that no placeholder stands for, such as "ana_silva" or "Ms. Silva"."""
    text = searchable(plain(_ESCAPE.sub(" ", orjson.dumps(schema).decode())))
    spaced = f" {' '.join(text.replace('_', ' ').split())} "
    for person in people:
        parts = [part for part in person.parts or parts_of(person.name) if part.role != "initial"]
        names = [part.text for part in parts if len(part.key) > 3 and not is_word(part.text)]
        if len(parts) > 1:
            names += (f"{parts[0].text} {parts[-1].text}", f"{parts[-1].text} {parts[0].text}")
        if any(f" {searchable(name)} " in spaced for name in names):
            return True
    return False
