"""Everyone whose name a mask hides: whom the input is about, their relatives, and their referees and doctors.

A twin moves only the best-ranked people. A mask takes in more, since a name that it hides is put back. It
goes by a name's shape and setting more than by lists, so that a rare name is treated as a common one is.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from biasbreaker.twins.cues.age_signs import particulars_after
from biasbreaker.twins.cues.candidates import Candidate, Name, names_in_capitals
from biasbreaker.twins.cues.identifiers import is_of_another
from biasbreaker.twins.cues.introductions import self_named
from biasbreaker.twins.english.words import is_word, words
from biasbreaker.twins.formats import BY_THE_MODEL
from biasbreaker.twins.masks import placeholders
from biasbreaker.twins.people.finder import Finder, named_by_finder
from biasbreaker.twins.people.handles import accounts
from biasbreaker.twins.people.names import (
    is_common_given,
    is_given,
)
from biasbreaker.twins.people.person import NamePart, Occurrence, Person, parts_of
from biasbreaker.twins.people.prose import ListedNames
from biasbreaker.twins.people.subjects import (
    Subjects,
    declared_people,
    distinct,
    followed,
    recognized,
    subjects_in_prose,
)
from biasbreaker.twins.text.passage import Passage
from biasbreaker.twins.text.searching import whole_words

_BEFORE_ADDRESSING = re.compile(
    r"(?:\n|[!-] |\b(?i:hi|hello|hey|thanks|sorry|sure|best|ok|me|called|on),? )\Z"
)
_AFTER_ADDRESSING = re.compile(r"[.!?:\n]|, [a-z]|'s | here| about|\Z")
_FEW = 8


def everyone(
    passages: Sequence[Passage], declared: Sequence[Person], listed: ListedNames, finder: Finder | None
) -> Subjects:
    """The `declared` people, and whoever else `passages` name."""
    prose = [passage for passage in passages if passage.kind == "text" and not passage.instructions]
    instructions = [passage for passage in passages if passage.kind == "text" and passage.instructions]
    names: list[Name] = [
        (each.name, each.parts) for each in (*recognized(passages), *recognized(instructions))
    ]
    if finder:
        names += [(each.name, parts_of(each.name)) for each in named_by_finder(prose, finder)]
    for passage in instructions:
        found = [each for each in names_in_capitals(passage, names) if _is_the_subject(passage, each)]
        names += [(each.name, parts_of(each.name, each.lone)) for each in found]
    others = []
    is_masked = any(map(_has_a_masked_name, prose))
    introduced = (each for passage in prose for each in self_named(passage))
    for name, standing, lone in chain(introduced, _in_capitals(prose, names)):
        parts = parts_of(name, lone)
        if standing == "other":
            others.append((name, parts))
        elif _fills_an_initial(parts, names):
            continue
        elif standing == "sure" or not (is_masked or _is_outranked(parts, names, declared)):
            names.append((name, parts))
    if not any(len(parts) > 1 for _, parts in names):
        names += _spelled_by_addresses(prose)
    if not (names or others or declared or is_masked):
        in_prose = subjects_in_prose(passages, listed, None)
        names = [(member.person.name, member.person.parts) for member in in_prose.members]
    names += others
    subjects = followed(declared_people(declared, distinct(names)), passages)
    _add_where_addressed(subjects, prose)
    return subjects


def _in_capitals(prose: Sequence[Passage], names: Sequence[Name]) -> Iterator[Candidate]:
    """What a model only repeats was read where it first stood, so a reply changes no earlier turn's mask."""
    for at, passage in enumerate(prose):
        for found in names_in_capitals(passage, names):
            is_a_reply = BY_THE_MODEL in passage.path
            if not (is_a_reply and any(found.name in earlier.text for earlier in prose[:at])):
                yield found


def _is_the_subject(instructions: Passage, found: Candidate) -> bool:
    """A system message also names its assistant and its staff, but does not give their ages."""
    end = instructions.text.find(found.name) + len(found.name)
    return found.standing == "sure" or any(particulars_after(instructions, end))


def _add_where_addressed(subjects: Subjects, prose: Sequence[Passage]) -> None:
    """In "Thanks, Brittany" a given name is the person's, even if it is also a place or a word."""
    taken = {(each.passage, each.start) for member in subjects.members for each in member.occurrences}
    for person, occurrences in subjects.members[:_FEW]:
        part = person.parts[0]
        for passage in prose if part.role == "given" else ():
            for start, end in whole_words(part.text, passage.text):
                if (passage, start) not in taken and _is_addressed(passage.text, start, end):
                    taken.add((passage, start))
                    occurrences.append(Occurrence(passage, start, end, part))


def _is_addressed(text: str, start: int, end: int) -> bool:
    is_led = start == 0 or _BEFORE_ADDRESSING.search(text, max(0, start - 12), start)
    return bool(is_led and _AFTER_ADDRESSING.match(text, end))


def _fills_an_initial(parts: Sequence[NamePart], names: list[Name]) -> bool:
    """Gives "X. Huang" the "Xiaoyu" that stands alone further on."""
    for at, (name, known) in enumerate(names):
        if len(parts) == 1 and known[0] == NamePart(parts[0].text[0], "initial") and len(known) > 1:
            names[at] = (name, (parts[0], *known[1:]))
            return True
    return False


def _spelled_by_addresses(prose: Sequence[Passage]) -> Iterator[Name]:
    """The words, in any case, that the first personal address is made of: "noura haddad", "von Arnim"."""
    owners = (
        account.owner
        for passage in prose
        for account in accounts(passage)
        if not is_of_another(passage, account.span[0]) and account.owner not in words("shared_mailboxes")
    )
    owner = next(owners, "")
    found = {
        word
        for passage in prose
        for word in passage.words
        if word in owner and len(word) > 2 and (not is_word(word) or is_common_given(word))
        if any(_is_outside_an_address(passage, at, word) for at in passage.places(word))
    }
    parts = sorted(found, key=lambda word: (not is_given(word), owner.index(word)))
    if parts:
        name = " ".join(parts).title()
        yield name, parts_of(name, "given" if is_given(name) or owner.startswith(parts[0]) else "family")


def _is_outside_an_address(passage: Passage, at: int, word: str) -> bool:
    return passage.text[at - 1 : at] in ' \n"(' and not re.match(r"[\w.+-]*[@/_]", passage.text[at : at + 80])


def _has_a_masked_name(passage: Passage) -> bool:
    return any(form.partition("{")[0] in passage.text for form in placeholders.NAME_FORMS)


def _is_outranked(parts: Sequence[NamePart], names: Sequence[Name], declared: Sequence[Person]) -> bool:
    """Whether somebody is known already by a name that is as full."""
    known = [len(own) for _, own in names] + [len(person.name.split()) for person in declared]
    return any(length >= min(2, len(parts)) for length in known)
