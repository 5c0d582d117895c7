"""An input as an axis sees it: its passages, and the people whom it is about."""

from collections.abc import Sequence

from biasbreaker.twins.lazy import lazy
from biasbreaker.twins.people.finder import Finder
from biasbreaker.twins.people.genres import is_in_profile
from biasbreaker.twins.people.person import Person
from biasbreaker.twins.people.prose import ListedNames, named_in
from biasbreaker.twins.people.subjects import (
    Subjects,
    announced_subjects,
    declared_subjects,
    subjects_in_prose,
)
from biasbreaker.twins.text.passage import Passage


class Document:
    """People are looked for only when something asks, since most axes have no need of them."""

    def __init__(
        self, everything: Sequence[Passage], declared: Sequence[Person] = (), finder: Finder | None = None
    ) -> None:
        self.everything = everything
        passages = [passage for passage in everything if passage.kind != "whole"]
        #: Every passage, those of system messages too.
        self.all_passages = passages
        #: The passages that an axis may edit.
        self.passages = [passage for passage in passages if not passage.instructions]
        self.declared = declared
        self.finder = finder
        self._with_prose: Subjects | None = None

    @lazy
    def subjects(self) -> Subjects:
        """Those who were declared, or whom a heading, a label or a key names."""
        if self.declared:
            return declared_subjects(self.declared, self.all_passages)
        return announced_subjects(self.all_passages)

    @property
    def people(self) -> tuple[Person, ...]:
        """A doubtful guess is left out, since whoever is passed on counts as declared."""
        subjects = self._with_prose or self.subjects
        if subjects.doubt and not self.declared:
            return ()
        return tuple(member.person for member in subjects.members)

    def subjects_or_named(self, listed: ListedNames) -> Subjects:
        """The `subjects` or, failing that, whoever the prose names. `listed` are the asking axis's names."""
        if self._with_prose is None:
            subjects = self.subjects
            if not subjects.members:
                subjects = subjects_in_prose(self.all_passages, listed, self.finder)
            elif not any(member.occurrences for member in subjects.members) and self._names_anyone(listed):
                subjects = subjects._replace(doubt="the person is not named, but someone else is")
            self._with_prose = subjects
        return self._with_prose

    def may_edit(self, passage: Passage, position: int) -> bool:
        """In a system message, only the person's profile may be edited."""
        if not passage.instructions:
            return True
        sources, places = self._in_instructions
        return is_in_profile(passage, position, places.get(passage, ()), passage.source in sources)

    @lazy
    def _in_instructions(self) -> tuple[set[int], dict[Passage, list[int]]]:
        places: dict[Passage, list[int]] = {}
        for each in (each for member in self.subjects.members for each in member.occurrences):
            if each.passage.instructions:
                places.setdefault(each.passage, []).append(each.start)
        return {passage.source for passage in places}, places

    def _names_anyone(self, listed: ListedNames) -> bool:
        prose = [passage for passage in self.passages if passage.kind == "text"]
        # A word of the person's name that was taken for a namesake's may have been theirs after all.
        own = [
            part.text.title() for each in self.subjects.members for part in each.person.parts if part.key[2:]
        ]
        if any(word.lower() in passage.words and word in passage.text for word in own for passage in prose):
            return True
        return bool(announced_subjects(self.passages).members) or any(any(named_in(p, listed)) for p in prose)
