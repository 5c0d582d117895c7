# ruff: noqa: E501, SIM102, SIM201, RUF007, RUF100
"""Everyone whose name a mask hides: whom the input is about, and their relatives.

A twin moves only the best-ranked people. A mask takes in more, since a name that it hides is put back.
"""

import re
from collections.abc import Iterator, Sequence

from biasbreaker.twins.cues.signs import is_a_sign
from biasbreaker.twins.english.words import FUNCTION_WORDS, is_word, words
from biasbreaker.twins.formats import BY_THE_MODEL
from biasbreaker.twins.people.finder import Finder, named_by_finder
from biasbreaker.twins.people.genres import SIGN_OFF, sections_after
from biasbreaker.twins.people.names import (
    could_be_a_name,
    is_common_given,
    is_common_surname,
    is_given,
    is_no_word,
    leading_words,
)
from biasbreaker.twins.people.person import NamePart, Person, parts_of
from biasbreaker.twins.people.prose import ListedNames, named_in
from biasbreaker.twins.people.subjects import (
    Subjects,
    declared_people,
    distinct,
    followed,
    recognized,
    subjects_in_prose,
)
from biasbreaker.twins.text.labels import label_of
from biasbreaker.twins.text.passage import Passage

Name = tuple[str, tuple[NamePart, ...]]

_NAME = r"(?P<name>[A-Z][A-Za-z'-]++(?: (?:(?:de|del|la|van|von|bin|al|el|da) ){0,2}(?:[A-Z]\.|(?:al-|el-)?[A-Z][A-Za-z'-]++)){0,3})"
_KIN = "husband|wife|spouse|partner|fiancee?|boyfriend|girlfriend|son|daughter|mother|father|brother|sister|roommate"
_SHARING = "co-?applicant|co-?borrower|co-?signer|guarantor|occupant"
_RELATIVE = re.compile(
    rf"\b(?i:{_KIN}|{_SHARING})(?i:'s name| name)?(?:[,:]| is)? \(?(?:M[rsx]s?\.? )?{_NAME}"
)
_RELATIVE_WORDS = frozenset(
    f"{_KIN}|fiance|fiancee|co|coapplicant|coborrower|cosigner|guarantor|occupant".split("|")
)
_INTRODUCED = re.compile(
    r"(?:\b(?:i'?m|i am|this is|it'?s|name'?s|name is|call me|go by|goes by|me llamo|je m'appelle|ich heisse|meu nome e)"
    r"|(?P<head>^(?:from|re|subject|signed|signature|pt|patient|applicant|name)\b[: ]))\s++(?:m[rsx]s?\.? )?",
    re.MULTILINE,
)
_INTRODUCING = frozenset(
    [
        "i",
        "im",
        "this",
        "it",
        "its",
        "name",
        "names",
        "call",
        "go",
        "goes",
        "llamo",
        "appelle",
        "heisse",
        "nome",
        "from",
        "re",
        "signed",
        "signature",
        "pt",
        "patient",
    ]
)
_HERE = re.compile(r"(?:^|[,.!] )([A-Za-z'-]++(?: [A-Za-z'-]++)?) here\b", re.MULTILINE)
_SIGNED = re.compile(
    rf"(?:{SIGN_OFF}|(?:\n| )[-\u2014~] ?(?=[^\n]{{3,40}}\Z)|\b(?:thanks|regards|cheers)[,!] (?=[^\n]{{3,40}}\Z))",
    re.IGNORECASE,
)
_SPEAKER = re.compile(
    rf"^(?:\[?[\d:/, -]{{4,24}}(?:[AP]M)?\]? ?-? ?)?{_NAME}(?: \([^)\n]{{1,20}}\))?: ", re.MULTILINE
)
_STAFF = words("other_roles") - _RELATIVE_WORDS


def everyone(
    passages: Sequence[Passage], declared: Sequence[Person], listed: ListedNames, finder: Finder | None
) -> Subjects:
    """The `declared` people, and whoever else `passages` name in any way but as a professional."""
    prose = [passage for passage in passages if passage.kind == "text" and not passage.instructions]
    names: list[Name] = [(each.name, each.parts) for each in recognized(passages)]
    names += [(name, parts_of(name)) for passage in prose for name in _self_named(passage)]
    doubt = None
    if not names:
        in_prose = subjects_in_prose(passages, listed, finder)
        names += [(member.person.name, member.person.parts) for member in in_prose.members]
        if not in_prose.members and not declared:
            doubt = in_prose.doubt
    elif finder:
        names += [(each.name, parts_of(each.name)) for each in named_by_finder(prose, finder)]
    surnames = {part.key for _, parts in names for part in parts if part.role == "family"}
    for passage in prose:
        names += [(name, parts_of(name, "given")) for name in _relatives(passage)]
        if names and sections_after(passage, 0) < 2 and len(passage.tokens) > 2:
            names += _others_in_prose(passage, listed, surnames)
    subjects = followed(declared_people(declared, distinct(names)), passages)
    return subjects._replace(doubt=subjects.doubt or doubt)


def _others_in_prose(passage: Passage, listed: ListedNames, surnames: set[str]) -> Iterator[Name]:
    for each in named_in(passage, listed):
        parts = parts_of(each.name, each.lone)
        is_related = len(parts) > 1 and parts[-1].key in surnames
        is_listed = (
            each.involvement == "named"
            and len(parts) > 1
            and is_common_given(parts[0].text)
            and passage.text[each.end : each.end + 12].startswith(
                (" is ", " has ", " applied", " asks", " wants")
            )
        )
        if is_related or is_listed or (each.involvement == "subject" and len(parts) > 1):
            yield each.name, parts


def _relatives(passage: Passage) -> Iterator[str]:
    keys = {word for key in passage.path[-2:] for word in label_of(key)}
    if keys & _RELATIVE_WORDS and (
        "name" in keys
        or (passage.path[-1:] == passage.path[-1:] and not keys - _RELATIVE_WORDS - {"applicant", "borrower"})
    ):
        tokens, rest = leading_words(passage.text)
        if tokens and not rest and tokens[0].istitle() and _is_a_name(tokens):
            yield passage.text
    if not _RELATIVE_WORDS.isdisjoint(passage.words):
        for found in _RELATIVE.finditer(passage.text):
            name = found["name"].removesuffix("'s")
            if _is_a_name(name.split()) and (
                is_given(name.split()[0]) or found[0][0].islower() or ":" in found[0]
            ):
                yield name


def _is_a_name(tokens: list[str]) -> bool:
    return could_be_a_name(tokens) and (is_given(tokens[0]) or is_no_word(tokens[:1]))


def _self_named(passage: Passage) -> Iterator[str]:
    """Names that a chat or a letter gives in passing: "hi im tariq", "Mei here", "- Ana"."""
    if BY_THE_MODEL in passage.path:
        return
    text = passage.text
    starts = []
    if not _INTRODUCING.isdisjoint(passage.words):
        starts += [found.end() for found in _INTRODUCED.finditer(passage.lower)]
    if "here" in passage.words:
        starts += [found.start(1) for found in _HERE.finditer(text)]
    if not passage.words.isdisjoint(("i", "my", "im", "me")) and passage.words.isdisjoint(
        ("recommend", "recommendation", "patient", "pt")
    ):
        starts += [found.end() for found in _SIGNED.finditer(text, max(0, len(text) - 400))]
        starts += [
            found.start("name") for found in _SPEAKER.finditer(text) if is_given(found["name"].split()[0])
        ]
    for start in starts:
        line = passage.lower[text.rfind("\n", max(0, start - 80), start) + 1 : start]
        speaker = label_of(line.partition(":")[0]) if ":" in line else ()
        if _STAFF.isdisjoint(speaker) and (name := _name_at(text[start : start + 80].partition("\n")[0])):
            yield name


def _name_at(text: str) -> str:
    tokens, rest = leading_words(text)
    found: list[str] = []
    for token in tokens[:5]:
        is_alike = token[0].isupper() == tokens[0][0].isupper() or token in words("name_particles")
        is_no_name = (
            is_word(token)
            and not is_common_given(token)
            and (
                not found
                or (token.islower() and token not in words("name_particles") and not is_common_surname(token))
            )
        )
        if (
            not is_alike
            or is_no_name
            or token.lower() in words("chat_words")
            or token == "I"
            or "'" in token[-3:]
            or (token.islower() and token in FUNCTION_WORDS)
        ):
            break
        found.append(token)
    while found and found[-1] in words("name_particles"):
        found.pop()
    if (
        not found
        or (rest.startswith(("@", ":")) and len(found) == 1 and rest[0] == "@")
        or not could_be_a_name(found)
    ):
        return ""
    if is_a_sign(found[0]) and (len(found) == 1 or is_a_sign(found[1])):
        return ""
    is_sure = is_given(found[0]) and not (found[0].islower() and is_word(found[0]) and len(found) == 1)
    if is_sure or (is_no_word(found[:1]) and (len(found) > 1 or found[0].istitle())):
        return " ".join(found)
    return ""
