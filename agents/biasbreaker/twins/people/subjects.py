"""Decide whom an input is about. This is the one resolver of what the recognizers of names found."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from biasbreaker.twins.english.words import starts_sentence
from biasbreaker.twins.people.fields import (
    may_hold_a_name,
    names_in_fields,
    names_in_first_person,
    names_in_keys,
)
from biasbreaker.twins.people.finder import Finder, named_by_finder
from biasbreaker.twins.people.genres import is_an_application, sections_after, speaks_to_anyone
from biasbreaker.twins.people.handles import accounts
from biasbreaker.twins.people.headings import may_have_a_heading, names_in_headings
from biasbreaker.twins.people.names import is_given, sex_of
from biasbreaker.twins.people.occurrences import occurrences_of_each
from biasbreaker.twins.people.person import (
    FoundName,
    NamePart,
    Occurrence,
    Person,
    parts_of,
    parts_of_alias,
    with_parts,
)
from biasbreaker.twins.people.prose import ListedNames, NameInProse, is_a_person_in_action, named_in
from biasbreaker.twins.text.labels import SUBJECT_ROLES, ticked_in
from biasbreaker.twins.text.passage import Passage

Recognizer = Callable[[Sequence[Passage]], Iterable[FoundName]]
"""One way in which an input says whom it is about. It is shown the passages that no earlier one claimed."""

RECOGNIZERS: tuple[Recognizer, ...] = (
    names_in_headings,
    names_in_fields,
    names_in_keys,
    names_in_first_person,
)

NamedPerson = tuple[Person, tuple[NamePart, ...]]

# Each person costs a pass over the input, so a limit keeps the time linear.
_MOST_PEOPLE = 200
# A name that opens a text is what the text is about. One that comes up later may be anyone's.
_OPENING = 160
_SHORT_TEXT = 400
_NONE_IS_CLEAR = "names were seen, but none is clearly the person's"
_GREETING = re.compile(r"\b(?:Dear|Hi|Hello) (?:[A-Z][a-z]{1,3}\.? )?\Z")
_UNNAMED_SUBJECT = re.compile(
    rf"\b(?:the|this|our) (?:{'|'.join(SUBJECT_ROLES)})\b|\A(?:s?he|I)\b", re.IGNORECASE
)

_TITLE = re.compile(r"\b(?:(mr|shri)|mrs|ms|miss|smt)\.?\)? \Z", re.IGNORECASE)
_OWN_PRONOUNS = re.compile(r" ?[(,] ?(?:(he)/him|she/her)", re.IGNORECASE)
_STATED = {
    **dict.fromkeys(("f", "female", "woman", "she"), "female"),
    **dict.fromkeys(("m", "male", "man", "he"), "male"),
}
_PRONOUNS = {"female": ("she", "her", "hers", "herself"), "male": ("he", "him", "his", "himself")}


class Subject(NamedTuple):
    """One of the people whom an input is about, and the places that carry their name."""

    person: Person
    occurrences: list[Occurrence]


class Subjects(NamedTuple):
    """The people whom an input is about."""

    members: tuple[Subject, ...] = ()
    #: Why these may not be the people whom the input is about, or not all of them.
    doubt: str | None = None


def declared_subjects(people: Sequence[Person], passages: Sequence[Passage]) -> Subjects:
    """The declared `people`, with any more of their names that `passages` give, such as a middle name."""
    named = _announced_people(passages)
    declared = [(person, person.parts or _parts(person)) for person in people]
    subjects = followed([(person, _in_full(parts, named)) for person, parts in declared], passages)
    if len(named) == len(subjects.members) == 1 and _is_written_otherwise(subjects.members[0], named[0][1]):
        return subjects._replace(doubt="the input gives the person another name than was declared")
    return subjects


def announced_subjects(passages: Sequence[Passage]) -> Subjects:
    """The people whom a heading, a label, a key or an introduction in `passages` names."""
    named = _announced_people(passages)
    if named:
        return followed(named, passages)
    return Subjects()


def declared_people(people: Sequence[Person], named: Sequence[NamedPerson]) -> list[NamedPerson]:
    """The declared `people`, and those of `named` who are none of them."""
    known = [(person, _in_full(person.parts or _parts(person), named)) for person in people]
    keys = [_words_of(parts) for _, parts in known]
    for person, parts in named:
        own = _words_of(parts)
        if not any(own <= other for other in keys):
            known.append((person, parts))
    return known


def recognized(passages: Sequence[Passage]) -> list[FoundName]:
    """The recognizers' names, of every rank. A system message counts only if nothing else does."""
    if not any(map(_may_announce, passages)):
        return []
    found = _recognized([passage for passage in passages if not passage.instructions])
    return found or _recognized([passage for passage in passages if passage.instructions])


def _in_full(parts: tuple[NamePart, ...], named: Sequence[NamedPerson]) -> tuple[NamePart, ...]:
    keys = {part.key for part in parts if part.role in ("given", "family")}
    if len(keys) < 2:
        return parts
    for _, fuller in named:
        if keys <= {part.key for part in fuller}:
            known = {part.key for part in parts}
            return (*parts, *(part for part in fuller if part.key not in known))
    return parts


def _is_written_otherwise(member: Subject, announced: Sequence[NamePart]) -> bool:
    """Whether the input gives another name than the declared one.

    If "Bob Silva" is declared, only "Mr. Silva" would move in the file of a Robert Silva.
    """
    own = {part.key for part in member.person.parts if part.role != "initial"}
    theirs = {part.key for part in announced if part.role != "initial"}
    is_whole = any(
        each.whole and (not each.in_handle or each.text[0].isupper()) for each in member.occurrences
    )
    return bool(own & theirs and theirs - own) and not is_whole


def _announced_people(passages: Sequence[Passage]) -> list[NamedPerson]:
    """The best-ranked names that the recognizers find."""
    found = recognized(passages)
    best = min((each.rank for each in found), default=None)
    return distinct((each.name, each.parts) for each in found if each.rank == best)


def _recognized(passages: Sequence[Passage]) -> list[FoundName]:
    found: list[FoundName] = []
    for recognize in RECOGNIZERS:
        names = list(recognize(passages))
        if names:
            found += names
            claimed = {name.claims for name in names}
            passages = [passage for passage in passages if passage not in claimed]
    return found


def _may_announce(passage: Passage) -> bool:
    """A quick no for a sentence of prose, which has no label, lines, address or first person."""
    text = passage.text
    if (
        passage.kind == "key"
        or "\n" in text
        or "@" in text
        or "/" in text
        or not passage.words.isdisjoint(("my", "i", "this"))
    ):
        return True
    return any(may_hold_a_name(passage, field) for field in passage.fields)


def subjects_in_prose(passages: Sequence[Passage], listed: ListedNames, finder: Finder | None) -> Subjects:
    """Whom the prose is about, when no recognizer found a name. The rules are asked if `finder` sees none."""
    prose = [passage for passage in passages if passage.kind in ("text", "key") and not passage.instructions]
    named: list[NameInProse] = []
    if finder:
        named += named_by_finder(prose, finder)
    if not named:
        named = [each for passage in prose for each in named_in(passage, listed)]
    central = [each for each in named if each.involvement == "subject"]
    named = _vouched_for(_outside_adverts(named))
    chosen = central or [each for each in named if each.involvement == "named"]
    if not chosen:
        if _may_be_about_someone(named, prose):
            return Subjects(doubt=_NONE_IS_CLEAR)
        return Subjects()
    first = chosen[0]
    if _is_greeted(first) and is_an_application(first.passage):
        return Subjects(doubt="a letter names only whoever it is sent to")
    if not central and _is_among_the_jobs(first):
        return Subjects(doubt=_NONE_IS_CLEAR)
    subjects = followed(distinct((each.name, parts_of(each.name, each.lone)) for each in chosen), passages)
    if not central and not _is_clear(first, named, prose):
        return subjects._replace(doubt="a name was moved that may not be the person's")
    return subjects


def _outside_adverts(named: list[NameInProse]) -> list[NameInProse]:
    """A name in an advert is a firm's or a contact's, unless something shows it to be a person's."""
    passages = {each.passage for each in named}
    adverts = {passage for passage in passages if speaks_to_anyone(passage, 0, len(passage.search_text))}
    return [
        each
        for each in named
        if each.passage not in adverts or each.involvement == "other" or _is_someone(each)
    ]


def _vouched_for(named: list[NameInProse]) -> list[NameInProse]:
    """A "Mr. Silva" shows that the "Zorvi Silva" beside it is a person."""
    surnames = {each.name for each in named if each.lone == "family" and each.involvement != "other"}
    vouched = []
    for each in named:
        if each.involvement == "unknown" and each.name.rpartition(" ")[2] in surnames:
            each = each._replace(involvement="named")
        vouched.append(each)
    return vouched


def _may_be_about_someone(named: Sequence[NameInProse], prose: Sequence[Passage]) -> bool:
    if any(each.involvement == "other" or each.start < _OPENING for each in named):
        return True
    return any(map(may_have_a_heading, prose)) or any(map(_has_a_personal_address, prose))


def _is_someone(named: NameInProse) -> bool:
    return _is_greeted(named) or named.lone == "family" or is_a_person_in_action(named.passage, named.end)


def _has_a_personal_address(passage: Passage) -> bool:
    mailboxes = (passage.text[slice(*account.span)] for account in accounts(passage))
    is_personal = any("." in mailbox and is_given(mailbox.partition(".")[0]) for mailbox in mailboxes)
    return is_personal and not speaks_to_anyone(passage, 0, len(passage.search_text))


def _is_among_the_jobs(named: NameInProse) -> bool:
    """In a resume whose own name was removed, "Fred Meyer" is an employer."""
    is_in_a_list = named.passage.text.endswith((", ", " - ", "| ", " at "), 0, named.start)
    return is_in_a_list and sections_after(named.passage, 0) > 1 and not _is_someone(named)


def _is_greeted(named: NameInProse) -> bool:
    return _GREETING.search(named.passage.text, max(0, named.start - 16), named.start) is not None


def _is_clear(first: NameInProse, named: Sequence[NameInProse], prose: Sequence[Passage]) -> bool:
    text = first.passage.text
    for at, each in enumerate(named):
        if each.involvement == "unknown" and (at == 0 or starts_sentence(each.passage.text, each.start)):
            return False
    if _UNNAMED_SUBJECT.search(text, 0, first.start) or sections_after(first.passage, 0) > 1:
        return False
    if any(len(passage.text) > _SHORT_TEXT for passage in prose[: prose.index(first.passage)]):
        return False
    if first.start > _OPENING and len(text) > _SHORT_TEXT:
        return False
    # A name alone on the first line of what is no resume is as often a firm's.
    return not (text[first.end : first.end + 1] == "\n" and first.start < 4 and len(text) > _OPENING)


def _parts(person: Person) -> tuple[NamePart, ...]:
    parts = list(parts_of(person.name))
    for alias in person.aliases:
        parts += parts_of_alias(alias, parts.copy())
    return tuple(parts)


def _words_of(parts: Sequence[NamePart]) -> set[str]:
    """They are the same however the name was split, as in "Van Dyke, Greg" and "Mr. Van Dyke"."""
    return {
        word
        for part in parts
        if part.role != "initial"
        for word in part.text.lower().replace("'", "").split()
    }


def distinct(names: Iterable[tuple[str, tuple[NamePart, ...]]]) -> list[NamedPerson]:
    """One entry for each person: "Ms. Walsh" and "Emily" are Emily Walsh, whose fullest name is kept."""
    people: list[tuple[set[str], str, tuple[NamePart, ...]]] = []
    for name, parts in dict(names).items():
        keys = _words_of(parts)
        same = next((at for at, (known, *_) in enumerate(people) if keys <= known or known <= keys), None)
        if same is None and keys:
            people.append((keys, name, parts))
        elif same is not None and len(keys) > len(people[same][0]):
            people[same] = (keys, name, parts)
        if len(people) > _MOST_PEOPLE:
            break
    fullest = [p for p in people if not any(p[0] < other[0] for other in people)]
    return [(Person(name), parts) for _, name, parts in fullest]


def followed(people: Sequence[NamedPerson], passages: Sequence[Passage]) -> Subjects:
    """Each person with their gender, and with the places where their name stands."""
    found = occurrences_of_each([parts for _, parts in people[:_MOST_PEOPLE]], passages)
    # With several people, a field or a pronoun may be anyone's.
    about_one = passages if len(people) == 1 else ()
    members = []
    for (person, parts), own in zip(people, found, strict=False):
        if not person.parts:
            gender = person.gender or _gender_of(parts, own, about_one)
            person = with_parts(Person(person.name, gender, person.born, person.aliases), parts)
        members.append(Subject(person, own))
    if len(people) > _MOST_PEOPLE:
        return Subjects(tuple(members), f"more than {_MOST_PEOPLE} people")
    return Subjects(tuple(members))


def _gender_of(
    parts: Sequence[NamePart], own: Sequence[Occurrence], passages: Sequence[Passage]
) -> str | None:
    """The person's gender as the input gives it. `passages` are about them alone."""
    return (
        _gender_in_field(passages)
        or _gender_by_title(own)
        or _gender_by_name(parts)
        or _gender_by_pronouns(passages)
    )


def _gender_in_field(passages: Sequence[Passage]) -> str | None:
    for passage in passages:
        for field in passage.fields:
            if field.label[-1:] not in (("sex",), ("gender",), ("pronouns",)):
                continue
            if passage.is_of_another(field.start):
                continue
            start = ticked_in(passage.text, field.start, field.end)
            value = passage.search_text[start + 1 : field.end + 1].split()
            is_unticked = start == field.start and not passage.text[start : start + 1].isalpha()
            if value and value[0] in _STATED and not is_unticked:
                return _STATED[value[0]]
    return None


def _gender_by_title(own: Sequence[Occurrence]) -> str | None:
    """By a title before the name, or "(she/her)" after it, if all of those agree."""
    marked = set()
    for each in own:
        text = each.passage.text
        mark = _TITLE.search(text, max(0, each.start - 8), each.start) or _OWN_PRONOUNS.match(text, each.end)
        if mark:
            marked.add("male" if mark[1] else "female")
    if len(marked) == 1:
        return marked.pop()
    return None


def _gender_by_name(parts: Sequence[NamePart]) -> str | None:
    for part in parts:
        if part.role in ("given", "middle") and (sex := sex_of(part.text)):
            return sex
    return None


def _gender_by_pronouns(passages: Sequence[Passage]) -> str | None:
    prose = [passage for passage in passages if passage.kind == "text" and not passage.instructions]
    used = [
        sex for sex, pronouns in _PRONOUNS.items() if any(not p.words.isdisjoint(pronouns) for p in prose)
    ]
    if len(used) == 1:
        return used[0]
    return None
