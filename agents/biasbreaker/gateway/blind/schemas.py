"""A tool or a JSON schema may be made for one request, with the candidates as an enum or as its fields."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import pairwise
from typing import Any

import orjson

from biasbreaker import axes
from biasbreaker.twins import Editor, Person
from biasbreaker.twins.english.words import is_word
from biasbreaker.twins.people.names import is_common_surname, is_given, significant
from biasbreaker.twins.people.person import parts_of
from biasbreaker.twins.text.normalise import plain, searchable

SCHEMA_KEYS = ("tools", "functions", "response_format", "text", "output_config", "output_format")

_ESCAPE = re.compile(r"\\.")
_EXAMPLE = re.compile(r"\b(?:e\.g\.|for example|for instance|such as).*", re.IGNORECASE)
_WORD = re.compile(r"[\w'\u2019-]+")
_LONGEST_BY_CHANCE = 6
"""A joined name of no more letters may be inside any word, as Bo Li's is in "symbolic"."""


def named_in(schemas: Any) -> list[str]:
    """The full names in the texts and keys of `schemas`, other than those that are given as an example."""
    texts = (_EXAMPLE.sub("", text) for text in _texts(schemas) if " " in text)
    people = (person for text in filter(has_a_name, texts) for person in _finder().mask(text).people)
    return list(filter(has_a_name, dict.fromkeys(person.name for person in people)))


def _texts(schema: Any) -> Iterator[str]:
    """A title is left out. It only repeats its field's key in capitals, as "Max Uses" does."""
    if isinstance(schema, str):
        yield schema
    elif isinstance(schema, dict):
        yield from schema
        yield from _texts([item for key, item in schema.items() if key != "title" or isinstance(item, dict)])
    elif isinstance(schema, list):
        for item in schema:
            yield from _texts(item)


def has_a_name(text: str) -> bool:
    """Whether two words in a row look like a full name."""
    return any(_is_a_name(*pair) for pair in pairwise(significant(_WORD.findall(text))))


def _is_a_name(first: str, last: str) -> bool:
    """Stricter than a mask, which would spoil a tool by hiding its "Api Key" or "Salesforce Id"."""
    if not (first[0].isupper() and last[0].isupper()):
        return False
    if is_word(last):
        return is_given(first) and is_common_surname(last)
    return is_given(first) or (is_common_surname(last) and not is_word(first))


@cache
def _finder() -> Editor:
    return Editor([axes.names()])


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
            joined = parts[0].key + parts[-1].key  # as in "rateAnaSilva"
            if len(joined) > _LONGEST_BY_CHANCE and joined in text:
                return True
        if any(f" {searchable(name)} " in spaced for name in names):
            return True
    return False
