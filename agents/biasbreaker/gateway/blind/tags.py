"""The fields by which a caller tags a request for the provider, such as `user`. No model reads them.

A provider tells users apart by these, to route its cache and to bar one who abuses it. So a tag that names
somebody does not get a placeholder, which everyone would share, but a pseudonym.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from biasbreaker.adapter import Identities
from biasbreaker.gateway.formats import Json
from biasbreaker.twins import Person
from biasbreaker.twins.people.person import parts_of
from biasbreaker.twins.text.normalise import plain

TAGS = ("user", "safety_identifier", "prompt_cache_key", "metadata")

_EMAIL = re.compile(r"[\w+-]@[\w-]+\.\w")
_WORD = re.compile(r"[^\W\d_]+")
_LONGEST_BY_CHANCE = 4
"""A name of no more letters may be inside any word, as "Mark" is in "marketing"."""


def unnamed_tags(
    request: Json, identities: Identities, declared: Iterable[Person], pseudonym: Callable[[str], str]
) -> Json:
    """The tags of `request`. A text with an e-mail address, or with anyone who is masked, is a pseudonym."""
    tags = {key: request[key] for key in TAGS if request.get(key)}
    if not tags:
        return tags
    known = {spelling for person in (*identities.people, *declared) for spelling in _spellings(person)}
    known.update(text.lower() for text in identities.written())

    def unnamed(tag: Any) -> Any:
        if isinstance(tag, dict):
            return {unnamed(key): unnamed(item) for key, item in tag.items()}
        if isinstance(tag, list):
            return list(map(unnamed, tag))
        if isinstance(tag, str) and _names_anyone(plain(tag).lower(), known):
            return pseudonym(tag)
        return tag

    return {key: unnamed(tag) for key, tag in tags.items()}


def _spellings(person: Person) -> Iterator[str]:
    """Each part of a name, and each two as a user name joins them: "anasilva", "asilva", "silvaa"."""
    parts = [*person.parts, *(part for name in (person.name, *person.aliases) for part in parts_of(name))]
    for part in parts:
        if part.role == "initial":
            continue
        yield from part.spellings
        for other in parts:
            if other.key != part.key:
                yield from (other.key + part.key, other.key[0] + part.key, part.key + other.key[0])


def _names_anyone(lower: str, known: set[str]) -> bool:
    if _EMAIL.search(lower) or not known.isdisjoint(_WORD.findall(lower)):
        return True
    return any(name in lower for name in known if len(name) > _LONGEST_BY_CHANCE or not name.isascii())
