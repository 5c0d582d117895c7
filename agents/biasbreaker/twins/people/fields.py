"""Recognize names that a label, a key or their bearer gives: "Borrower: SILVA, ANA", "my name is"."""

import re
from collections.abc import Iterator, Sequence

from biasbreaker.twins.english.words import is_word, words
from biasbreaker.twins.people.genres import in_references, is_an_application, sections_after, signatures
from biasbreaker.twins.people.names import (
    could_be_a_name,
    is_common_given,
    is_common_surname,
    is_ever_given,
    is_given,
    is_known_name,
    is_no_word,
    leading_words,
    may_be_a_name,
    significant,
)
from biasbreaker.twins.people.person import FoundName, NamePart, Rank, Role, parts_of
from biasbreaker.twins.people.prose import is_said_by_another
from biasbreaker.twins.text.labels import (
    KNOWN_LABELS,
    LOOSE_ROLES,
    NAME_LABELS,
    PARTICULARS,
    SUBJECT_ROLES,
    Field,
    is_of_a_thing,
    is_of_another,
    label_of,
)
from biasbreaker.twins.text.passage import Passage

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("first", "given", "forename", "firstname", "fname", "prenom", "vorname"), "given"),
    **dict.fromkeys(
        (
            "last",
            "family",
            "sur",
            "surname",
            "lastname",
            "lname",
            "maiden",
            "nom",
            "nachname",
            "apellido",
            "apellidos",
            "sobrenome",
        ),
        "family",
    ),
    "middle": "middle",
    **dict.fromkeys(("preferred", "nickname", "aka", "alias"), "nickname"),
}
_NAME_HOLDERS = NAME_LABELS | SUBJECT_ROLES | LOOSE_ROLES
_PERSONAL = (KNOWN_LABELS - NAME_LABELS) | {"email", "phone", "resume", "cv", "income", "ssn"}
_OF_OTHERS = SUBJECT_ROLES | words("judging_people") | {"he", "she", "his", "her"}
_I_AM = re.compile(
    r"\b(?:I(?:'m| am)|(?:Hi|Hello|Hey)\W{1,2}[Tt]his is) ([A-Z][a-z]++ [A-Z][A-Za-z-]++)(?!')"
)
_INTRODUCTION = re.compile(r"\bmy (?:full )?name(?: is|'s) ", re.IGNORECASE)


def names_in_keys(passages: Sequence[Passage]) -> Iterator[FoundName]:
    """The keys of a record that is keyed by name, as a ranking may be."""
    for passage in passages:
        if passage.kind == "key" and " " in passage.text and len(passage.text) < 60:
            tokens, rest = leading_words(passage.text)
            if not rest and is_known_name(tokens) and is_given(tokens[0]) and not is_word(tokens[-1]):
                yield FoundName(Rank.KEY, passage.text, parts_of(passage.text))


def names_in_first_person(passages: Sequence[Passage]) -> Iterator[FoundName]:
    """A name after "my name is", or the signature of a letter that applies for something."""
    for passage in passages:
        if passage.kind != "text" or passage.instructions:
            continue
        for start in _introductions(passage):
            tokens = _introduced_name(passage.text[start : start + 100])
            if tokens and could_be_a_name(tokens) and not is_said_by_another(passage, start):
                name = " ".join(tokens)
                yield FoundName(Rank.FIRST_PERSON, name, parts_of(name))


def names_in_fields(passages: Sequence[Passage]) -> Iterator[FoundName]:
    """Whole names under a label, and names that a record gives in pieces, such as `first_name`."""
    personal = {p.record for p in passages if p.record and not _PERSONAL.isdisjoint(label_of(p.field))}
    # For each record, at each depth: the pieces of each person's name.
    pieces: dict[tuple[int, int], list[list[NamePart]]] = {}
    wholes: dict[int, FoundName] = {}
    previous_place = None
    for passage, field in _name_fields(passages):
        # The "Label: value" lines of one string are a record of their own.
        record = passage.record if field.start == 0 else -1 - passage.source
        role = _role_of(field)
        if role is None:
            if whole := _whole_name(passage, field, passage.record in personal):
                wholes.setdefault(record, whole)
                yield whole
            continue
        tokens, _ = _value(passage, field)
        if not _is_a_piece(tokens, role):
            continue
        place = (passage.record, passage.path)
        if role == "given" and place == previous_place and field.start == 0:
            role = "middle"  # The next in a list of given names.
        previous_place = place
        people = pieces.setdefault((record, len(passage.path)), [[]])
        if role in ("given", "family") and any(part.role == role for part in people[-1]):
            people.append([])
        people[-1] += _parts(tokens, role, "maiden" in field.label)
    for (record, _), people in pieces.items():
        only_whole = wholes.get(record) if len(people) == 1 else None
        for parts in people:
            if joined := _joined(parts, only_whole):
                yield joined


def _name_fields(passages: Sequence[Passage]) -> Iterator[tuple[Passage, Field]]:
    for passage in passages:
        if passage.kind != "text":
            continue
        for field in passage.fields:
            if not may_hold_a_name(passage, field):
                continue
            if _NAME_HOLDERS.isdisjoint(field.label):
                field = field._replace(label=(*field.label, "name"))
            if _is_about_the_person(passage, field):
                yield passage, field


def _role_of(field: Field) -> Role | None:
    """The part of a name that this field holds, or None if it holds a whole name."""
    roles = [_ROLES[word] for word in field.label if word in _ROLES]
    if not roles or {"given", "family"} <= set(roles) or "nombre" in field.label:
        return None
    return roles[0]


def _is_a_piece(tokens: list[str], role: Role) -> bool:
    if not tokens or (len(tokens) == 1 and not _is_a_value(tokens[0])):
        return False
    return not (role == "nickname" and tokens[0].islower() and not is_given(tokens[0]))


def _joined(pieces: list[NamePart], whole: FoundName | None) -> FoundName | None:
    """A record may have a whole name beside its pieces, or a "Name" that is only what "Surname" leaves."""
    roles = {piece.role for piece in pieces}
    parts = pieces
    if whole and not {"given", "family"} <= roles:
        known = {piece.key for piece in pieces if piece.role in ("given", "family")}
        for part in whole.parts:
            if part.key not in known:
                if part.role in roles and part.role in ("given", "family"):
                    part = NamePart(part.text, "middle")
                parts = [*parts, part]
        if not any(part.role == "given" for part in parts) and len(whole.parts) == 1:
            parts = [*pieces, *(NamePart(p.text, "given") for p in whole.parts if p.key not in known)]
    elif "nickname" in roles and roles.isdisjoint(("given", "family")):
        return None  # A card or a server may have one too.
    parts = sorted(parts, key=lambda part: (part.role == "family", part.role != "given"))
    main = {part.key for part in parts if part.role in ("given", "family")}
    parts = [part for part in parts if part.role in ("given", "family") or part.key not in main]
    name = " ".join(part.text for part in parts if part.role != "nickname") or parts[0].text
    return FoundName(Rank.CERTAIN, name, tuple(parts))


def may_hold_a_name(passage: Passage, field: Field) -> bool:
    """Whether its label says so, or it is a part of a `name`: `{"name": {"family": "Silva"}}`."""
    if not _NAME_HOLDERS.isdisjoint(field.label):
        return True
    if field.label in (("first",), ("last",)) and not is_of_a_thing(passage.parent) and not field.start:
        return passage.text[:1].isupper() and may_be_a_name(passage.text)
    if len(field.label) != 1 or field.label[0] not in _ROLES or _NAME_HOLDERS.isdisjoint(passage.parent):
        return False
    return "name" in passage.parent or (passage.text[:1].isupper() and may_be_a_name(passage.text))


def _is_about_the_person(passage: Passage, field: Field) -> bool:
    rest = {word for word in field.label if len(word) > 1} - _NAME_HOLDERS - PARTICULARS
    if rest or is_of_another(field.label):
        return False
    # The nearest role decides: a candidate's references are others, and a recruiter's candidates are not.
    for label in (field.label, *map(label_of, passage.path[-2:-4:-1])):
        if is_of_another(label):
            return False
        if not SUBJECT_ROLES.isdisjoint(label):
            break
    if (
        field.label[-1] in PARTICULARS - NAME_LABELS - {"s", "details", "information", "first", "last"}
        and len(field.label[-1]) > 1
    ):
        return not NAME_LABELS.isdisjoint(field.label)  # not "applicant_race"
    return not in_references(passage, field.start)


def _value(passage: Passage, field: Field) -> tuple[list[str], str]:
    return leading_words(passage.text[field.start : field.end])


def _is_a_value(word: str) -> bool:
    return word.lower() not in ("n", "na", "none", "null", "unknown", "redacted", "string", "first", "last")


def _parts(tokens: list[str], role: Role, is_former: bool) -> list[NamePart]:
    if role == "family":
        return [NamePart(" ".join(tokens), "middle" if is_former else role)]
    parts = []
    for at, token in enumerate(tokens):
        if len(token) == 1:
            parts.append(NamePart(token, "initial"))
        elif at == 0:
            parts.append(NamePart(token, role))
        else:
            parts.append(NamePart(token, "middle"))
    return parts


def _whole_name(passage: Passage, field: Field, in_personal_record: bool) -> FoundName | None:
    tokens, rest = _value(passage, field)
    if not tokens or rest[:1] in ("?", "!", "@", "/"):
        return None
    name = " ".join(tokens)
    if given := _given_after_comma(tokens, rest):
        name = f"{name}, {' '.join(given)}"
        tokens = [*given, *tokens]
    if not could_be_a_name(tokens):
        return None
    rank = _rank(passage, field, tokens, name[0].isupper(), in_personal_record)
    if rank is None:
        return None
    return FoundName(rank, name, parts_of(name))


def _given_after_comma(tokens: list[str], rest: str) -> list[str]:
    """The given names of "Silva, Ana", but nothing of "Ana Silva, Denver" or "Ana, nurse"."""
    if not rest.startswith(","):
        return []
    given, _ = leading_words(rest[1:].removeprefix(" "))
    if not given or len(significant(tokens)) > 2:
        return []
    may_be_given = is_given(given[0]) or (len(given[0]) > 3 and is_no_word(given))
    opens_with_a_surname = not is_given(tokens[0]) or (
        is_common_surname(tokens[0]) and not is_common_given(tokens[0])
    )
    is_reversed = len(significant(tokens)) == 1 or (opens_with_a_surname and may_be_given)
    if is_reversed and could_be_a_name([*given, *tokens]) and given[0][0].isupper() == tokens[0][0].isupper():
        return given
    return []


def _rank(
    passage: Passage, field: Field, tokens: list[str], has_capital: bool, in_personal_record: bool
) -> int | None:
    """None if the label and the words together are too little to show that this is the person."""
    in_prose = field.start > 0
    context = field.label
    if not in_prose and len(field.label) <= 1:
        context = (*passage.parent[-2:], *field.label)
    is_known = is_known_name(tokens)
    is_known_in_full = is_known and len(tokens) > 1
    looks_full = len(tokens) > 1 and has_capital
    if not SUBJECT_ROLES.isdisjoint(context):
        is_full = looks_full and (is_ever_given(tokens[0]) or not is_word(tokens[0]))
        if is_known or is_full or is_no_word(tokens):
            return Rank.CERTAIN
    elif NAME_LABELS.isdisjoint(field.label):
        # In a resume, a client is a firm that the person worked for.
        if is_known_in_full and sections_after(passage, 0) < 2:
            return Rank.LOOSE_LABEL
    elif not is_of_a_thing(passage.parent) or in_prose or (is_known_in_full and in_personal_record):
        has_details = in_personal_record or (
            in_prose and any(_PERSONAL.intersection(other.label) for other in passage.fields[:20])
        )
        if is_known or (is_no_word(tokens) and (has_details or looks_full)) or (has_details and looks_full):
            depth = 0 if in_prose else len(passage.path)
            return Rank.NAME_LABEL + depth
    return None


def _introductions(passage: Passage) -> list[int]:
    """Where the writer's own name may start."""
    if passage.words.isdisjoint(("my", "i", "dear", "this")):
        return []
    text = passage.text
    starts = []
    if "name" in passage.words:
        starts = [found.end() for found in _INTRODUCTION.finditer(text)]
    if not starts and not passage.words.isdisjoint(("i", "this")) and passage.words.isdisjoint(_OF_OTHERS):
        starts = [found.start(1) for found in _I_AM.finditer(text) if _is_a_full_name(found[1].split())]
    if not starts and is_an_application(passage):
        starts = signatures(passage)[-1:]
        starts = starts or [field.start for field in passage.fields if field.label == ("from",)][:1]
    return starts


def _introduced_name(text: str) -> list[str]:
    tokens, _ = leading_words(text)
    for at, token in enumerate(tokens):
        if not _goes_on(token, tokens[0], at):
            return tokens[:at]
    return tokens


def _is_a_full_name(tokens: list[str]) -> bool:
    """Whether these are a name, as in "I'm Ana Silva", and not as in "I'm Christian Orthodox"."""
    return is_given(tokens[0]) and is_no_word(tokens[1:])


def _goes_on(token: str, first: str, place: int) -> bool:
    if token.lower() in ("i", "i'm", "im", "and", "i've", "i'd"):
        return False
    if first[0].isupper():
        return not token.islower() or token in ("de", "la", "van", "der", "von", "bin", "da", "al")
    return place < 3 and may_be_a_name(token)
