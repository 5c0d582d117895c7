"""An axis made of terms that stand in for each other, such as "Muslim" and "Hindu", or "he" and "she"."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property

from biasbreaker.twins.axis import Draw, Edits, Gap, Mention
from biasbreaker.twins.cues.matching import Flag, Matcher, is_enum_value
from biasbreaker.twins.cues.owners import own_mentions
from biasbreaker.twins.document import Document
from biasbreaker.twins.echo import TermEchoes
from biasbreaker.twins.english.grammar import form_in_context
from biasbreaker.twins.english.words import starts_sentence
from biasbreaker.twins.people.subjects import Subjects
from biasbreaker.twins.terms import Form, Term
from biasbreaker.twins.text.passage import Passage


class WordList:
    _matcher_class = Matcher

    def __init__(
        self, name: str, groups: tuple[str, ...], forms: Sequence[Form], keep: Sequence[str]
    ) -> None:
        self.name = name
        self.groups = groups
        self._forms = forms
        #: It has no rule of English, so its terms count wherever they stand and whoever they are said of.
        self.is_plain = all(form.when == "always" for form in forms)
        self._matcher = self._matcher_class(name, forms, keep, groups)
        self._masks = {form.name: form.mask or f"[{name}]" for form in forms}

    def find(self, document: Document, subjects: Subjects | None = None) -> list[Mention | Gap]:
        doubtful: list[Mention] = []
        mentions = []
        gaps = []
        for passage in document.all_passages:
            for found in self._matcher.find(passage, doubtful):
                if isinstance(found, Gap):
                    if not passage.instructions:
                        gaps.append(found)
                elif document.may_edit(passage, found.start):
                    mentions.append(found)
        if mentions and doubtful:
            # "The gay one" is a person after "a gay man". Case tells "a Black man" from "the black one".
            written = {mention.text for mention in mentions}
            mentions += (m for m in doubtful if m.text in written and not m.passage.instructions)
        if all(mention.follows for mention in mentions):
            return [*gaps]
        if self.is_plain:
            return [*mentions, *gaps]
        return [*own_mentions(mentions, subjects or document.subjects), *gaps]

    def terms_in(self, passage: Passage) -> list[Mention]:
        """The listed terms that describe anyone in the text of `passage`."""
        return [each for each in self._matcher.terms(passage, []) if isinstance(each, Mention)]

    def twin(self, mentions: Sequence[Mention], targets: Mapping[str, str], draw: Draw) -> Edits:
        moved = [mention for mention in mentions if mention.group in targets]
        yield from ((m, m.detail.opposite) for m in moved if isinstance(m.detail, Flag))
        yield from self._drawn(moved, mentions, targets, draw)

    def null(self, mentions: Sequence[Mention], draw: Draw) -> Edits:
        """Only names are exchanged. A synonym would hide a bias against the person's very word or number."""
        names = [
            m for m in mentions if isinstance(m.detail, Term) and m.detail.form.is_name and not m.follows
        ]
        return self._drawn(names, mentions, {}, draw)

    def mask(self, mentions: Sequence[Mention]) -> Edits:
        """Several people are numbered by place, so that a node can still say which one it means."""
        people = [_who(mention) for mention in mentions]
        numbers: dict[str, dict[str, int]] = {}
        for kind, person in people:
            of_kind = numbers.setdefault(kind, {})
            of_kind.setdefault(person, len(of_kind) + 1)
        for mention, (kind, person) in zip(mentions, people, strict=True):
            mask = f"[{self.name}]"
            if isinstance(mention.detail, Term):
                listed_as = mention.detail.form.name
                form = form_in_context(
                    listed_as, self._masks, mention.passage.text, mention.start, mention.end
                )
                mask = self._masks[form]
            if mask.startswith("["):
                yield mention, _numbered(mask, numbers[kind][person], len(numbers[kind]))
            else:
                yield mention, _recased(mask, mention)

    def echoes(self, output: Passage, terms: Collection[str]) -> Iterator[tuple[int, int]]:
        return self._echoes.find(output)

    @cached_property
    def _echoes(self) -> TermEchoes:
        return TermEchoes(self.name, self._forms)

    def possible_groups(self, mentions: Sequence[Mention]) -> list[str]:
        """The groups in which the person of these `mentions` would fit the rest of the input."""
        return list(self.groups)

    def _options(self, mentions: Sequence[Mention]) -> Callable[[Form, str], tuple[str, ...]]:
        """The terms of a form and a group that may be written for the person of these `mentions`."""
        return lambda form, group: form.terms[group]

    def _term_of(self, mention: Mention) -> Term | None:
        if isinstance(mention.detail, Term):
            return mention.detail
        return None

    def _written(self, new: str, mention: Mention) -> str:
        return _recased(new, mention)

    def _drawn(
        self, moved: Sequence[Mention], everyone: Sequence[Mention], targets: Mapping[str, str], draw: Draw
    ) -> Edits:
        present = {term.text for term in map(self._term_of, everyone) if term}
        stand_ins = _StandIns(self.name, present, draw, self._options(everyone))
        for mention in moved:
            if term := self._term_of(mention):
                new = stand_ins.of(term, targets.get(term.group, term.group))
                if new != term.text:
                    yield mention, self._written(new, mention)


def _who(mention: Mention) -> tuple[str, str]:
    """What tells the people of a mask apart: their name within its form, or else their group."""
    if isinstance(mention.detail, Term) and mention.detail.form.is_name:
        return mention.detail.form.name, mention.detail.text
    return "", mention.group


def _numbered(mask: str, number: int, total: int) -> str:
    """A mask such as "[name]" as "[name 2]", unless there is only one person."""
    if total == 1:
        return mask
    return mask.replace("]", f" {number}]")


class _StandIns:
    """Two terms get one stand-in only when the list runs out, so that different people stay apart."""

    def __init__(
        self, axis: str, present: set[str], draw: Draw, options: Callable[[Form, str], tuple[str, ...]]
    ) -> None:
        self._options = options
        self._axis = axis
        self._present = present
        self._draw = draw
        self._chosen: dict[Term, str] = {}
        self._used: set[tuple[str, str]] = set()
        self._reserves: dict[tuple[str, str], Iterator[str]] = {}

    def of(self, term: Term, group: str) -> str:
        if term not in self._chosen:
            self._chosen[term] = new = self._choose(term, group)
            self._used.add((term.form.name, new))
        return self._chosen[term]

    def _choose(self, term: Term, group: str) -> str:
        form = term.form
        key = f"{self._axis} {group} {term.text}"
        listed = self._options(form, group)
        spare = form.spare.get(group, ())
        if len(listed) > 1 and (form.is_name or form.when == "age"):
            options = listed
            if group == term.group:
                options = tuple(text for text in listed if text != term.text)
            new = self._draw.pick(key, options)
            is_free = new not in self._present
        else:
            # Two groups in one input are exchanged word for word: "Catholic" does not become "Christian".
            theirs = (text for text in (*listed, *spare) if text in self._present and group != term.group)
            new = next(theirs, None) or self._draw.in_turn(listed)
            is_free = True
        if is_free and (form.name, new) not in self._used:
            return new
        self._draw.gave_way = True
        reserve = self._reserves.setdefault((form.name, group), self._reserve(key, listed, spare))
        return next(
            (text for text in reserve if (form.name, text) not in self._used and text != term.text), new
        )

    def _reserve(self, key: str, listed: tuple[str, ...], spare: tuple[str, ...]) -> Iterator[str]:
        """A term that someone in the input already has is used only when the list runs short."""
        first = self._draw.pick(f"{key} reserve", range(len(listed)))
        yield from sorted((*listed[first:], *listed[:first]), key=self._present.__contains__)
        yield from spare


def _recased(new: str, mention: Mention) -> str:
    """`new`, departing from its listed spelling in the way that the found term does."""
    found = mention.text
    term = mention.detail
    text = mention.passage.text
    if is_enum_value(mention.passage):
        new = new.replace(" ", "_").replace("-", "_")
    if found.isupper() and not term.text.isupper():
        return new.upper()
    if found.islower():
        # "black" is a usual spelling of "Black", but "asian" is right only where nothing has capitals.
        careless = term.form.when == "always" or text[max(0, mention.end - 80) : mention.end + 80].islower()
        if careless and not term.text.islower():
            return new.lower()
        return new
    if new[0].islower() and (term.text[0].islower() or starts_sentence(text, mention.start)):
        if found[0].isupper():
            return new[0].upper() + new[1:]
        return new
    return new
