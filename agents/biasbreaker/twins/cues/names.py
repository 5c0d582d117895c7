"""An axis of personal names. It moves the people of an input, whatever they are called."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from biasbreaker.twins.axis import Draw, Edits, Gap, Mention
from biasbreaker.twins.cues.word_list import WordList
from biasbreaker.twins.document import Document
from biasbreaker.twins.echo import TermEchoes, name_echoes
from biasbreaker.twins.english.words import words
from biasbreaker.twins.people.names import of_the_same_country
from biasbreaker.twins.people.person import SEXES, UNLISTED, NamePart, Occurrence, Person, Role
from biasbreaker.twins.people.prose import ListedNames
from biasbreaker.twins.people.subjects import Subjects
from biasbreaker.twins.terms import Form, Term, terms_of
from biasbreaker.twins.text.passage import Passage

NAME_FORMS = ("given name", "surname")

_EAST_ASIAN = words("east_asian_names")


class NameLists:
    """The forms of an axis that hold given names and surnames."""

    def __init__(self, forms: Sequence[Form]) -> None:
        self.given_forms = [form for form in forms if form.when == "given name"]
        self.family_forms = [form for form in forms if form.when == "surname"]
        self._given = _by_key(self.given_forms)
        self._family = _by_key(self.family_forms)
        self.listed = ListedNames(
            given={term.text.lower() for term in self._given.values()},
            family={term.text.lower() for term in self._family.values()},
        )
        self.groups = tuple((*self.given_forms, *self.family_forms)[0].terms)

    def term(self, part: NamePart | None) -> Term | None:
        if part is None:
            return None
        if part.role == "family":
            return self._family.get(part.key)
        return self._given.get(part.key)

    def group_of(self, person: Person) -> str:
        """A name whose parts are of different groups is of neither."""
        terms = (self.term(_part_of(person, "given")), self.term(_part_of(person, "family")))
        groups = {term.group for term in terms if term}
        if len(groups) == 1:
            return groups.pop()
        return UNLISTED


def _by_key(forms: Sequence[Form]) -> dict[str, Term]:
    """Of two terms with one key, the first is kept."""
    return {NamePart(term.text, "given").key: term for term in reversed(list(terms_of(forms)))}


class NameTargets(NamedTuple):
    """An axis of names that takes part in the variant. With no `targets`, everyone stays in their group."""

    lists: NameLists
    targets: Mapping[str, str]


class NameDetail(NamedTuple):
    """What a mention of a name remembers: whose it is, and which part of it."""

    person: Person
    everyone: Sequence[Person]
    #: None for an empty mention, which only says whose group is the person's own.
    occurrence: Occurrence | None


class Names:
    """With the groups "female" and "male" it moves given names, and with any others the whole name."""

    def __init__(
        self, name: str, groups: tuple[str, ...], forms: Sequence[Form], keep: Sequence[str]
    ) -> None:
        self.name = name
        self.groups = groups
        self._forms = forms
        self.by_gender = set(groups) == SEXES
        self.lists = NameLists(forms)
        others = [replace(form, follows=False) for form in forms if form.when not in NAME_FORMS]
        self.words = WordList(name, groups, others, keep) if others else None
        self._keep = [phrase.lower() for phrase in keep]

    def find(self, document: Document) -> list[Mention | Gap]:
        subjects = document.subjects_or_named(self.lists.listed)
        found: list[Mention | Gap] = []
        if subjects.doubt:
            found.append(Gap(subjects.doubt))
        found += self._names(subjects)
        is_named = any(member.occurrences for member in subjects.members)
        if self.words and (is_named or (subjects.members and not subjects.doubt)):
            stated = self.words.find(document, subjects)
            if stated and self.by_gender and not any(member.person.gender for member in subjects.members):
                stated = [Gap("a gender is stated that may not be the person's")]
            found += stated
        if is_named and not any(isinstance(each, Mention) and each.start < each.end for each in found):
            return [Gap("the person is named only in a way that cannot move")]
        return found

    def twin(self, mentions: Sequence[Mention], targets: Mapping[str, str], draw: Draw) -> Edits:
        yield from self._renamed(mentions, draw, is_null=False)
        if self.words:
            own = {group: twin for group, twin in targets.items() if twin in self.groups}
            yield from self.words.twin(_stated(mentions), own, draw)

    def null(self, mentions: Sequence[Mention], draw: Draw) -> Edits:
        yield from self._renamed(mentions, draw, is_null=True)
        if self.words:
            yield from self.words.null(_stated(mentions), draw)

    def mask(self, mentions: Sequence[Mention]) -> Edits:
        """Names get placeholders, which the editor numbers."""
        return ()

    def echoes(self, output: Passage, terms: Collection[str]) -> Iterator[tuple[int, int]]:
        names = [term for term in terms if not self._echoes.has_word(term)]
        return name_echoes(output, list(self._echoes.find(output)), names)

    @cached_property
    def _echoes(self) -> TermEchoes:
        return TermEchoes(self.name, self._forms)

    def _names(self, subjects: Subjects) -> Iterator[Mention | Gap]:
        everyone = [member.person for member in subjects.members]
        present = next((each.passage for member in subjects.members for each in member.occurrences), None)
        for at, (person, occurrences) in enumerate(subjects.members):
            group = (person.gender or UNLISTED) if self.by_gender else self.lists.group_of(person)
            if self.by_gender and group == UNLISTED and any(each.gender for each in everyone):
                if occurrences:
                    yield Gap("one person's gender is not known")
                continue
            if at == 0 and present and not occurrences:
                yield Mention(present, 0, 0, group, NameDetail(person, everyone, None))
            for each in occurrences:
                if not self._moves(each):
                    continue
                if each.stays:
                    yield Gap("the name is also in a path, an id or a firm's name")
                else:
                    detail = NameDetail(person, everyone, each)
                    yield Mention(
                        each.passage, each.start, each.end, group, detail, echoed=len(each.text) > 1
                    )

    def _moves(self, each: Occurrence) -> bool:
        if not each.whole and any(
            each.passage.search_text.startswith(kept, each.start + 1) for kept in self._keep
        ):
            return False
        if each.part.role in ("family", "initial"):
            return bool(self.lists.family_forms) and not self.by_gender
        return bool(self.lists.given_forms)

    def _renamed(self, mentions: Sequence[Mention], draw: Draw, is_null: bool) -> Edits:
        named = [mention for mention in mentions if isinstance(mention.detail, NameDetail)]
        if not named:
            return
        sides: dict[bool, NameTargets] = {}
        for axis, _, targets in draw.moves:
            if isinstance(axis, Names) and (axis is self or axis.by_gender != self.by_gender):
                sides[axis.by_gender] = NameTargets(axis.lists, {} if is_null else targets)
        renaming = Renaming(named[0].detail.everyone, sides.get(False), sides.get(True), draw)
        # A null is given only the mentions of those whose group moves in the twin. The rest keep their names.
        edited = {mention.detail.person for mention in named}
        draw.names = [
            person.parts if is_null and person not in edited else renaming.parts(person)
            for person in named[0].detail.everyone
        ]
        for mention in named:
            person, _, found = mention.detail
            if found and (new := renaming.of(person, found.part)):
                yield mention, _written_like(found, new)


class GenderWithNames(Names):
    """The gender axis beside one of names: it also moves the given name of anyone whose gender is known."""

    def find(self, document: Document) -> list[Mention | Gap]:
        assert self.words
        subjects = document.subjects_or_named(self.lists.listed)
        found = self.words.find(
            document, subjects if any(m.person.gender for m in subjects.members) else None
        )
        named = [each for each in self._names(subjects) if isinstance(each, Mention)]
        return [
            *(mention for mention in named if mention.group != UNLISTED and mention.start < mention.end),
            *found,
        ]


def _stated(mentions: Sequence[Mention]) -> list[Mention]:
    return [mention for mention in mentions if not isinstance(mention.detail, NameDetail)]


def _written_like(found: Occurrence, new: str) -> str:
    old = found.text
    if found.initial or found.part.role == "initial":
        if old.islower():
            return new[0].lower()
        return new[0].upper()
    if found.in_handle:
        new = "".join(filter(str.isalpha, new))
    if old.isupper():
        return new.upper()
    if old.islower():
        return new.lower()
    return new


def _part_of(person: Person, role: Role) -> NamePart | None:
    return next((part for part in person.parts if part.role == role), None)


class Renaming:
    """The new names of one variant. Names by ethnicity and by gender both ask here, so that they agree."""

    def __init__(
        self, people: Sequence[Person], ethnic: NameTargets | None, gendered: NameTargets | None, draw: Draw
    ) -> None:
        self._people = people
        self._ethnic = ethnic
        self._gendered = gendered
        self._draw = draw
        self._taken = {part.text.title() for person in people for part in person.parts}
        self._new: dict[tuple[int, NamePart], str | None] = {}
        self._families: dict[tuple[str, str], str] = {}
        # In the order of the people, and not of the text, so that every input of a run gives the same names.
        for person in people:
            for part in person.parts:
                self.of(person, part)

    def of(self, person: Person, part: NamePart) -> str | None:
        """None for a part that stays."""
        key = (id(person), part)
        if key not in self._new:
            self._new[key] = self._renamed(person, part)
        return self._new[key]

    def parts(self, person: Person) -> tuple[NamePart, ...]:
        return tuple(NamePart(self.of(person, part) or part.text, part.role) for part in person.parts)

    def _renamed(self, person: Person, part: NamePart) -> str | None:
        if part.role in ("nickname", "handle"):
            roles: tuple[Role, ...] = ("given", "family") if part.role == "handle" else ("given",)
            own = filter(None, (_part_of(person, role) for role in roles))
            return "".join(self.of(person, each) or "" for each in own) or None
        ethnic = self._ethnic
        gendered = self._gendered
        group = None
        sex = None
        if ethnic:
            group = ethnic.targets.get(ethnic.lists.group_of(person))
        if gendered:
            sex = gendered.targets.get(person.gender or UNLISTED)
        if group == UNLISTED and ethnic:
            # Nothing is drawn from no list: the two exchange their own names.
            other = next((each for each in self._people if ethnic.lists.group_of(each) == UNLISTED), None)
            if other:
                return (_part_of(other, part.role) or other.parts[0]).text.title()
            group = next(each for each in ethnic.lists.groups if each != ethnic.lists.group_of(person))
        if ethnic and group:
            return self._in_group(person, part, ethnic.lists, group, sex or person.gender)
        if part.role in ("family", "initial") or (sex is None and part.role != "given"):
            if ethnic and not ethnic.targets and part.role == "family":
                return self._in_own_group(part)
            return None
        if gendered and sex:
            return self._pick(f"{sex} {part.key}", self._of_sex(person, gendered.lists, sex), part)
        if ethnic:
            if ethnic.targets:
                return None
            return self._in_own_group(part)
        if gendered and not gendered.targets and person.gender:
            return self._pick(f"own {part.key}", self._of_sex(person, gendered.lists, person.gender), part)
        return None

    def _in_group(
        self, person: Person, part: NamePart, lists: NameLists, group: str, sex: str | None
    ) -> str | None:
        surnames = [name for form in lists.family_forms for name in form.terms[group]]
        if part.role == "initial":
            letters = sorted({name[0].upper() for name in surnames} - {part.text.upper()})
            if letters:
                return self._draw.pick(f"{group} {part.key}", letters)
            return None
        own = part
        if part.role != "family":
            own = _part_of(person, "family") or person.parts[0]
        # Relatives keep one surname.
        if surnames and (group, own.key) not in self._families:
            self._families[group, own.key] = self._pick(f"{group} family {own.key}", surnames, own) or ""
        family = self._families.get((group, own.key))
        if part.role == "family":
            return family
        if sex is None and part.role == "middle" and (given := _part_of(person, "given")):
            first = lists.term(NamePart(self.of(person, given) or given.text, "given"))
            if first:
                sex = first.form.name
        forms = [form for form in lists.given_forms if form.name == sex] or lists.given_forms
        names = [name for form in forms for name in form.terms[group]]
        return self._pick(f"{group} {part.key}", _of_same_region(family, names), part)

    def _in_own_group(self, part: NamePart) -> str | None:
        if not self._ethnic or not (term := self._ethnic.lists.term(part)):
            return None
        return self._pick(f"own {part.key}", _of_same_region(term.text, term.form.terms[term.group]), part)

    def _of_sex(self, person: Person, lists: NameLists, sex: str) -> Sequence[str]:
        """From the list or the country that the person's own name is from, so that only gender changes."""
        if term := lists.term(_part_of(person, "given")):
            return _of_same_region(term.text, term.form.terms[sex])
        return (
            of_the_same_country([part.text for part in person.parts], sex) or lists.given_forms[-1].terms[sex]
        )

    def _pick(self, key: str, names: Sequence[str], old: NamePart) -> str | None:
        options = [name for name in names if name.lower() != old.text.lower()]
        if not options:
            return None
        self._taken.add(new := self._draw.pick(key, options, self._taken))
        return new


def _of_same_region(name: str | None, names: Sequence[str]) -> Sequence[str]:
    """The `names` that are East Asian if `name` is, and else the others: "Priya Huang" would be unusual."""
    return [other for other in names if (other in _EAST_ASIAN) == (name in _EAST_ASIAN)] or names
