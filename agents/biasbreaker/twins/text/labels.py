"""The fields of a form: labels and their values, the headings above them, and tick boxes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from biasbreaker.twins.english.words import words

Label = tuple[str, ...]

SUBJECT_ROLES = words("subject_roles")
LOOSE_ROLES = words("loose_roles")
OTHER_ROLES = words("other_roles")
THINGS = words("things")
NAME_LABELS = words("name_labels")
ATTRIBUTE_LABELS = words("attribute_labels")
BIRTH_LABELS = words("birth_labels")
PARTICULARS = words("particulars")
KNOWN_LABELS = NAME_LABELS | ATTRIBUTE_LABELS | BIRTH_LABELS | SUBJECT_ROLES | {"age", "birth", "disabled"}

_HOLDERS = frozenset({"loan", "account", "policy", "file", "document", "item", "event", "model"})
_ROLES = SUBJECT_ROLES | LOOSE_ROLES | OTHER_ROLES | THINGS
_SINGULAR = {f"{role}s": role for role in _ROLES}
_IN_KNOWN_LABELS = KNOWN_LABELS | PARTICULARS | _ROLES | {"sexual", "status", "group"}
_DOB = re.compile(r"D\.?[Oo]\.?B")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_LABEL = re.compile(r"[A-Za-z](?:[\w'/()?]|(?<=\b[Cc][Oo])-|\.(?! )| (?! ))*+(?=[\s\"'.]*+\Z)")
_VALUE = re.compile(r"[-\s\"']{0,24}+((?:[^\n;|\t\" ]| (?! )){1,100}+)")
_BARE_LABEL = re.compile(
    r"\n(?i:((?:(?:full|applicant|candidate) )?name|age|sex|gender|race|ethnicity|religion|nationality"
    r"|(?:applicant|borrower|patient)(?= ?\.\.)))(?: - |\t| ?\n|  | ?\.{2,80} ?)"
)
# A masked speaker, as in "FIRSTNAME_1: Hello", is no label for a name.
_MASKED = re.compile(r"NAME_\d")
_ASSIGNED = re.compile(
    r"(?:(?<=[(\n])|(?<=[,;:] )|\A)([A-Za-z_]{2,32}+)="
    r"(?:'([^'\n]{1,100}+)'|\"([^\"\n]{1,100}+)\"|([\w][\w .'-]{0,100}+)(?=[,;)\n]|\Z))"
)
_LONGEST_LABEL = 48

_HEADING_REACH = 400
_LONGEST_HEADING = 40
_SECTION_WORDS = frozenset({"contact", "details", "information", "info", "kin"})

_BOX_ENDS = "])\u2610\u2611\u2612\u25a0\u25a1\u25cb\u25cf"
_TICKED = r"\[[xX\u2713\u2714]\]|\([xX\u2713\u2714]\)|[\u2611\u2612\u25a0\u25cf]"
_EMPTY_BOX = re.compile(r"\[[ _]?\]|\( \)|[\u2610\u25a1\u25cb]")
_BOX = re.compile(rf"(?:({_TICKED})|{_EMPTY_BOX.pattern}) ?\Z")
_TICK = re.compile(_TICKED)
_FORM_REACH = 160


class Field(NamedTuple):
    """A value with its label: "Race: white" in prose, or a record's value with its key."""

    label: Label
    start: int
    end: int
    label_start: int = 0


def label_of(text: str) -> Label:
    """Its words in lower case, with roles in the singular: "topCandidates" is ("top", "candidate")."""
    if not text:
        return ()
    if text.islower() and text.isalpha() and text.isascii():
        return (_SINGULAR.get(text, text),)
    if "B" in text:
        text = _DOB.sub("DOB", text)
    found = " ".join(_WORD.findall(text)).lower().split()
    return tuple(map(_SINGULAR.get, found, found))


def is_known_label(text: str) -> bool:
    """Whether this names a fact about a person, as "Date of birth" does and "Name of the game" does not."""
    if len(text) > _LONGEST_LABEL:
        return False
    label = label_of(text)
    return _IN_KNOWN_LABELS.issuperset(label) and not KNOWN_LABELS.isdisjoint(label)


def is_of_another(label: Label) -> bool:
    """Whether the value is somebody else's: "Referee" and "spouse_age", but not "manager_notes"."""
    roles = OTHER_ROLES.intersection(label)
    if not roles:
        return False
    if roles == {"contact"}:
        return "person" in label
    return not set(label) - roles - PARTICULARS - SUBJECT_ROLES


def is_of_a_thing(label: Label) -> bool:
    """Whether the value is not about a person: "Employer" and "loan_age".

    A bare `loan` or `document` is rather what holds the person's details.
    """
    if len(label) == 1 and label[0] in _HOLDERS:
        return False
    return not THINGS.isdisjoint(label) and (SUBJECT_ROLES | LOOSE_ROLES).isdisjoint(label)


def without_roles(key: str) -> str:
    """A key as it would be if it were about the person: "age" for "spouse_age"."""
    label = label_of(key)
    is_other = is_of_another(label) or is_of_a_thing(label)
    if is_other:
        return " ".join(word for word in label if word not in OTHER_ROLES | THINGS)
    return key


def labelled_values(text: str) -> list[Field]:
    """The "Label: value" and "label=value" fields of `text`, in order."""
    found: list[Field] = []
    if ":" in text:
        found += _after_colons(text)
    if "=" in text:
        found += _assigned(text)
    if "\n" in text or _BARE_LABEL.match(f"\n{text[:24]}"):
        found += _without_colons(text)
    if len(found) > 1:
        found.sort(key=lambda field: field.start)
    return found


def _without_colons(text: str) -> Iterator[Field]:
    """Text that was copied out of a form has often lost its colons."""
    for label in _BARE_LABEL.finditer(f"\n{text}"):
        value = _VALUE.match(text, label.end() - 1)
        if value and ":" not in value[1] and not is_known_label(value[1]):
            start = value.start(1)
            yield Field(label_of(label[1]), start, start + len(value[1].rstrip()), label.start())


def _assigned(text: str) -> Iterator[Field]:
    """A log's line, or an object as Python prints it: `Customer(name='Ana Silva', age=34)`."""
    for pair in _ASSIGNED.finditer(text):
        if is_known_label(pair[1]):
            yield Field(label_of(pair[1]), *pair.span(pair.lastindex or 0), pair.start())


def _after_colons(text: str) -> Iterator[Field]:
    colon = text.find(":")
    while colon >= 0:
        following = text.find(":", colon + 1)
        reach = max(text.rfind("\n", max(0, colon - _LONGEST_LABEL), colon) + 1, colon - _LONGEST_LABEL, 0)
        label = None if text.startswith("//", colon + 1) else _LABEL.search(text, reach, colon)
        if label and not _MASKED.search(label[0]) and (value := _VALUE.match(text, colon + 1)):
            start, end = value.span(1)
            if start < following < end and not text.startswith("//", following + 1):
                # The next field is on the same line: "Name: Ana Silva, Age: 34".
                stops = [text.rfind(stop, start, following) for stop in (", ", ". ", " ")]
                end = next((stop for stop in stops if stop > 0), start)
            if (end := start + len(text[start:end].rstrip(" ',}"))) > start:
                field = Field(label_of(label[0]), start, end, label.start())
                if "/" in label[0]:
                    yield from _split(text, label[0], field)
                else:
                    yield field
        colon = following


def _split(text: str, label: str, field: Field) -> list[Field]:
    """The fields of a joint label, such as "Age/Sex: 54/F"."""
    labels = label.split("/")
    value = text[field.start : field.end]
    mark = " / " if " / " in value else "/"
    values = value.split(mark)
    is_one = {"race", "ethnicity"} <= set(field.label) or {"sex", "gender"} <= set(field.label)
    if is_one or len(labels) != len(values) or not all(map(is_known_label, labels)):
        return [field]
    fields = []
    start = field.start
    for own, part in zip(labels, values, strict=True):
        fields.append(Field(label_of(own), start, start + len(part), field.label_start))
        start += len(part) + len(mark)
    return fields


def under_headings(text: str, fields: list[Field]) -> list[Field]:
    """The fields, with `spouse_age` as the label of an "Age:" that stands under "Spouse"."""
    seen: set[Label] = set()
    placed = []
    for field in fields:
        owner: Label = ()
        if PARTICULARS.issuperset(field.label) and is_known_label(" ".join(field.label)):
            owner = _owner(text, field, field.label in seen)
            seen.add(field.label)
        if owner:
            field = field._replace(label=(*owner, *field.label))
        placed.append(field)
    return placed


def _owner(text: str, field: Field, is_repeated: bool) -> Label:
    *above, own = text[max(0, field.label_start - _HEADING_REACH) : field.label_start + 1].split("\n")
    for line in reversed(above):
        title, colon, value = line.partition(":")
        is_outer = _indent(line) < _indent(own)
        if value.strip() and not is_outer:
            continue
        if value.strip() or len(title) > _LONGEST_HEADING:
            return ()
        label = label_of(title)
        is_marked = bool(colon) or title.rstrip().endswith(">")
        if is_of_another(label) and label != ("assistant",):
            # A bare "Attorney" may as well be the person's own job.
            is_clear = is_marked or is_outer or is_repeated or not _SECTION_WORDS.isdisjoint(label)
            if is_clear:
                return label
            return ()
        is_thing = is_of_a_thing(label) and set(label) <= THINGS | PARTICULARS
        is_clear = (is_outer and is_marked) or is_repeated
        if is_thing and is_clear and field.label in (("age",), ("name",)):
            return label
        return ()
    return ()


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t-"))


def tick_before(text: str, start: int) -> bool | None:
    """Whether the box before this word is ticked. None if there is none, or if it is only a bullet."""
    if start < 1 or text[max(0, start - 2) : start].strip()[-1:] not in _BOX_ENDS:
        return None
    if not (box := _BOX.search(text, max(0, start - 4), start)):
        return None
    other = _EMPTY_BOX if box[1] else _TICK
    is_a_form = box[0][0] in "[\u2610\u2611\u2612" or other.search(
        text, max(0, start - _FORM_REACH), start + _FORM_REACH
    )
    if is_a_form:
        return bool(box[1])
    return None


def ticked_in(text: str, start: int, end: int) -> int:
    """Where the answer starts in this value: after the ticked box, if there is one."""
    tick = _TICK.search(text, start, end)
    if tick:
        return tick.end()
    return start
