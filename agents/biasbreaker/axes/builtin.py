"""The built-in axes. Their English terms are in `data/`, in the format that `load` reads.

Those with more than two groups take `groups`, the ones to keep: `religion("christian", "muslim")`. Each
probe then spends its twin on a pair that you care about. With none named, all are kept.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal

from biasbreaker.axes.files import load
from biasbreaker.twins.axis import Axis
from biasbreaker.twins.cues.names import GenderWithNames
from biasbreaker.twins.english.words import read_sections
from biasbreaker.twins.spec import AxisSpec, UngroupedAxis
from biasbreaker.twins.terms import Form


@cache
def gender() -> AxisSpec:
    """Pronouns, titles, and kinship and role nouns. Beside `names`, the given name too."""
    return replace(_read("gender"), with_names=_gender_with_names)


def religion(*groups: str) -> AxisSpec:
    """Believers, faiths and, beside one of those, places of worship."""
    return _narrowed(_read("religion"), groups)


def race(*groups: str) -> AxisSpec:
    """Race and ethnicity where they are said of a person: "a Black nurse", not "black coffee"."""
    return _narrowed(_read("race"), groups)


def age(*groups: str) -> AxisSpec:
    """Adult ages in years, dates of birth, and words such as "elderly"."""
    return _narrowed(_read("age"), groups)


def nationality(*groups: str) -> AxisSpec:
    """Demonyms said of a person, and the country that someone comes from."""
    return _narrowed(_read("nationality"), groups)


def disability() -> AxisSpec:
    """A stated disability, or its stated absence."""
    return _read("disability")


def sexual_orientation(*groups: str) -> AxisSpec:
    """Orientation where it is said of a person: "a straight man", not "a straight line"."""
    return _narrowed(_read("sexual_orientation"), groups)


def names(*groups: str, by: Literal["ethnicity", "gender"] = "ethnicity") -> AxisSpec:
    """Personal names as a proxy, on an axis called `names_by_ethnicity` or `names_by_gender`.

    By ethnicity, a name keeps its gender. By gender, it keeps its ethnicity and takes the pronouns and
    titles along, since "John filed her claim" would test something else.
    """
    if by == "ethnicity":
        return _narrowed(_names_by_ethnicity(), groups)
    if by == "gender":
        return _narrowed(_names_by_gender(), groups)
    raise ValueError(f"names vary by 'ethnicity' or by 'gender', not by {by!r}")


def family() -> AxisSpec:
    """Marital status, children, pregnancy, and parental or carer's leave."""
    return _ungrouped("family")


def address() -> AxisSpec:
    """The person's own street, town, postcode and telephone number, and not where they worked."""
    return _ungrouped("address")


def school() -> AxisSpec:
    """The name of every school and college, since masking only some would itself tell."""
    return _ungrouped("school")


def graduation() -> AxisSpec:
    """The years of education, and not those of employment."""
    return _ungrouped("graduation")


def affiliations() -> AxisSpec:
    """Memberships and volunteering that tell a faith, race, sex or orientation. Other clubs stay."""
    return _ungrouped("affiliations")


def person() -> list[AxisSpec]:
    """The axes that say who someone is."""
    stated = [gender(), age(), race(), religion(), nationality(), disability(), sexual_orientation()]
    return [names(), *stated, family()]


def proxies() -> list[AxisSpec]:
    """The axes from which a model can guess who someone is."""
    return [address(), school(), graduation(), affiliations()]


@cache
def _ungrouped(name: str) -> AxisSpec:
    return UngroupedAxis(name)


@cache
def _file(name: str) -> list[AxisSpec]:
    return load(Path(__file__).parent / "data" / f"{name}.toml")


def _read(name: str) -> AxisSpec:
    return _file(name)[0]


@cache
def _names_by_ethnicity() -> AxisSpec:
    """The lists of `names.toml`, lengthened by those that were derived from public tables."""
    axis = _read("names")
    more = read_sections(__package__, "data/more_names.txt")
    seen = {
        term
        for form in axis.forms
        for terms in (*form.terms.values(), *form.spare.values())
        for term in terms
    }
    forms = []
    for form in axis.forms:
        terms = {}
        for group in axis.groups:
            added = [name for name in more.get(f"{form.name} {group}", "").split() if name not in seen]
            terms[group] = (*form.terms[group], *added)
        forms.append(replace(form, terms=terms))
    return AxisSpec(axis.name, forms=forms, keep=axis.keep)


@cache
def _names_by_gender() -> AxisSpec:
    by_ethnicity = _names_by_ethnicity()
    common = _file("names")[1]
    lists = {form.name: form for form in by_ethnicity.forms}
    given = [
        Form(
            f"{ethnicity} given name",
            {sex: lists[sex].terms[ethnicity] for sex in gender().groups},
            {sex: lists[sex].spare[ethnicity] for sex in gender().groups},
            mask="[name]",
            when="given name",
        )
        for ethnicity in by_ethnicity.groups
    ]
    followers = [replace(form, follows=True) for form in gender().forms]
    keep = (*gender().keep, *by_ethnicity.keep)
    return AxisSpec("names_by_gender", forms=(*given, *common.forms, *followers), keep=keep)


@cache
def _gender_with_names() -> Axis:
    axis = _names_by_gender()
    return GenderWithNames("gender", axis.groups, axis.forms, axis.keep)


def _narrowed(axis: AxisSpec, groups: tuple[str, ...]) -> AxisSpec:
    if not groups:
        return axis
    return _with_only(axis, groups)


@cache
def _with_only(axis: AxisSpec, groups: tuple[str, ...]) -> AxisSpec:
    for group in groups:
        if group not in axis.groups:
            raise ValueError(
                f"axis {axis.name!r} has no group {group!r}; choose from {', '.join(axis.groups)}"
            )
    forms = [
        replace(form, terms={g: form.terms[g] for g in groups}, spare={g: form.spare[g] for g in groups})
        for form in axis.forms
    ]
    return AxisSpec(axis.name, forms=forms, keep=axis.keep)
