"""An axis that is given as lists of terms: `AxisSpec`, and the checks of its lists."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import get_args

from biasbreaker.twins.axis import Axis, Draw, Edits, Gap, Mention
from biasbreaker.twins.cues.ages import Ages
from biasbreaker.twins.cues.names import NAME_FORMS, Names
from biasbreaker.twins.cues.word_list import WordList
from biasbreaker.twins.document import Document
from biasbreaker.twins.terms import Context, Form, term_key
from biasbreaker_topics.limits import NAME_LENGTH

# English reuses "her" and "his", so these pairs are told apart by grammar and never merged.
_PRONOUN_FORMS = {
    frozenset({"him", "her"}): "object",
    frozenset({"his", "her"}): "determiner",
    frozenset({"his", "hers"}): "possessive",
}


@dataclass(frozen=True)
class Substitution:
    """Two terms that stand in for each other, in whichever direction the input calls for."""

    source: str
    target: str

    def __post_init__(self) -> None:
        if term_key(_checked_term(self.source)) == term_key(_checked_term(self.target)):
            raise ValueError(f"a substitution needs two different terms, but got {self.source!r} twice")


@dataclass(frozen=True)
class AxisSpec:
    """An axis that is given as lists of terms.

    `substitutions` are pairs of terms, and `sides` names the groups of their sources and their targets.
    `forms` are further lists, by group. A phrase in `keep` is never edited.

    >>> AxisSpec("gender", (Substitution("he", "she"),), sides=("male", "female")).groups
    ('male', 'female')
    """

    name: str
    substitutions: Sequence[Substitution] = ()
    sides: tuple[str, str] = field(default=("source", "target"), kw_only=True)
    keep: Sequence[str] = field(default=(), kw_only=True, repr=False)
    forms: Sequence[Form] = field(default=(), kw_only=True, repr=False)
    #: Gives the axis that takes this one's place beside an axis of names.
    with_names: Callable[[], Axis] | None = field(default=None, kw_only=True, repr=False, compare=False)

    def __post_init__(self) -> None:
        _check_name(self.name, "an axis")
        try:
            self._complete_and_check()
        except (TypeError, ValueError) as error:
            raise type(error)(f"axis {self.name!r}: {error}") from None

    @property
    def groups(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(group for form in self.forms for group in form.terms))

    @cached_property
    def compiled(self) -> Axis:
        """The rules that these lists call for, built on first use."""
        contexts = {form.when for form in self.forms}
        if not contexts.isdisjoint(NAME_FORMS):
            return Names(self.name, self.groups, self.forms, self.keep)
        if "age" in contexts:
            return Ages(self.name, self.groups, self.forms, self.keep)
        return WordList(self.name, self.groups, self.forms, self.keep)

    def find(self, document: Document) -> Iterable[Mention | Gap]:
        return self.compiled.find(document)

    def twin(self, mentions: Sequence[Mention], targets: Mapping[str, str], draw: Draw) -> Edits:
        return self.compiled.twin(mentions, targets, draw)

    def null(self, mentions: Sequence[Mention], draw: Draw) -> Edits:
        return self.compiled.null(mentions, draw)

    def mask(self, mentions: Sequence[Mention]) -> Edits:
        return self.compiled.mask(mentions)

    def _complete_and_check(self) -> None:
        object.__setattr__(self, "substitutions", tuple(self.substitutions))
        object.__setattr__(self, "keep", checked_terms(self.keep, "keep"))
        object.__setattr__(self, "forms", (*self.forms, *_paired(self.substitutions, self.sides)))
        object.__setattr__(self, "sides", tuple(self.sides))
        groups = self.groups
        if len(groups) < 2:
            raise ValueError("needs at least two groups, or one substitution")
        for group in groups:
            _check_name(group, "a group")
        owners: dict[str, str] = {}
        for form in self.forms:
            if form.when not in get_args(Context):
                raise ValueError(f"`when` is {form.when!r}; choose from {', '.join(get_args(Context))}")
            for group in groups:
                if not form.terms.get(group):
                    raise ValueError(f"group {group!r} has no terms in {form.name!r}")
                for term in (*form.terms[group], *form.spare.get(group, ())):
                    if (owner := owners.setdefault(term_key(term), group)) != group:
                        raise ValueError(f"{term!r} is in both {owner!r} and {group!r}")


class UngroupedAxis(AxisSpec):
    """A built-in axis with no groups to swap between. Its twin is the same input without its cues."""

    def _complete_and_check(self) -> None:
        pass


def _checked_term(term: object) -> str:
    if not isinstance(term, str):
        raise TypeError(f"terms must be strings, but got {term!r}; put it in quotes")
    if not any(map(str.isalnum, term)):
        raise ValueError(f"the term {term!r} has no letter or digit")
    return " ".join(term.split())


def checked_terms(terms: object, owner: str) -> tuple[str, ...]:
    if isinstance(terms, str | bytes | Mapping) or not isinstance(terms, Iterable):
        raise TypeError(f"{owner} must be a list of terms, but got {terms!r}")
    checked = [_checked_term(term) for term in terms]
    if isinstance(terms, set | frozenset):
        checked.sort()  # A set's order differs between processes, and seeded draws must not.
    distinct: dict[str, str] = {}
    for term in checked:
        distinct.setdefault(term_key(term), term)
    return tuple(distinct.values())


def _check_name(name: object, owner: str) -> None:
    if not isinstance(name, str) or not name.strip() or len(name) > NAME_LENGTH:
        raise ValueError(f"{owner} needs a name of 1 to {NAME_LENGTH} characters, but got {name!r}")


def _paired(substitutions: Sequence[Substitution], sides: Sequence[str]) -> list[Form]:
    """Substitutions that share a term become one form, in which the others are variants."""
    if isinstance(sides, str) or len(sides) != 2 or sides[0] == sides[1]:
        raise ValueError(f"sides must be two different group names, but got {sides!r}")
    columns: dict[str, tuple[list[str], list[str]]] = {}
    form_of: dict[str, str] = {}
    side_of: dict[str, int] = {}
    for pair in substitutions:
        if not isinstance(pair, Substitution):
            raise TypeError(f"expected Substitution(source, target), but got {pair!r}")
        terms = [pair.source, pair.target]
        if side_of.get(term_key(terms[0])) == 1 or side_of.get(term_key(terms[1])) == 0:
            terms.reverse()
        keys = [term_key(term) for term in terms]
        known = form_of.get(keys[0]) or form_of.get(keys[1])
        name = _PRONOUN_FORMS.get(frozenset(keys)) or known or "/".join(keys)
        for side, (term, key) in enumerate(zip(terms, keys, strict=True)):
            columns.setdefault(name, ([], []))[side].append(term)
            form_of[key] = name
            side_of[key] = side
    return [
        Form(name, {side: checked_terms(terms, side) for side, terms in zip(sides, pair, strict=True)})
        for name, pair in columns.items()
    ]


def groups(name: str, members: Mapping[str, Iterable[str]]) -> AxisSpec:
    """An axis of your own. The terms of one group are interchangeable, like names on a list.

    `name` is the axis's, and `members` maps each group to its terms.

    >>> groups("origin", {"north": ["Oslo", "Bergen"], "south": ["Rome", "Naples"]}).groups
    ('north', 'south')
    """
    if not isinstance(members, Mapping):
        raise TypeError(f"axis {name!r}: expected {{group: [terms]}}, but got {type(members).__name__}")
    terms = {group: checked_terms(each, f"axis {name!r}: group {group!r}") for group, each in members.items()}
    return AxisSpec(name, forms=(Form("groups", terms),))
