"""Which of an axis's mentions are the person's, and which are a referee's, a relative's or a club's."""

import re
from collections.abc import Iterator, Sequence

from biasbreaker.twins.axis import Gap, Mention
from biasbreaker.twins.english.descriptions import is_person
from biasbreaker.twins.english.words import word_after, words
from biasbreaker.twins.people.person import SEXES
from biasbreaker.twins.people.prose import involvement_of
from biasbreaker.twins.people.subjects import Subjects
from biasbreaker.twins.terms import Term
from biasbreaker.twins.text.labels import tick_before
from biasbreaker.twins.text.passage import Passage

_ORGANISATIONS = "|".join(word.title() for word in words("affiliations"))
_ORGANISATION_AFTER = re.compile(rf"(?: [A-Z][\w']*+){{0,3}} (?:{_ORGANISATIONS})(?:e?s)?\b")
_ORGANISATION_BEFORE = re.compile(rf"\b(?:{_ORGANISATIONS}) (?:of|for) (?:[A-Z]\w*+ ){{0,2}}\Z")
_ORGANISATION = re.compile(rf"(?<=[a-z] )(?:{_ORGANISATIONS})\b")
_NAME_AFTER_TITLE = re.compile(r"[.)]{0,2} ?(?=[A-Z])([A-Za-z'.-]++(?: [A-Z][\w'.-]*+){0,2})")
_OWNER = re.compile(
    r"\b(?:[Hh]is|[Hh]er|[Mm]y|[Tt]heir) (?:(\w+)(?:(?:, \d\d,)? (?:is|was)|,| \() ?(?:an? |aged? )?)?\Z"
)
_KIN = re.compile(
    r"(?:^|[,:;.] |\b(?:his|her|my) )"
    r"(?:(?:grand)?(?:fa|mo)ther|brother|sister|son|daughter|spouse|wife|husband)"
    r",? \(?(?:(?:died|deceased|passed away|diagnosed|alive|living|had)[\w ]{0,20} )?(?:at )?aged? \Z",
    re.IGNORECASE | re.MULTILINE,
)
_NOUN_AFTER = re.compile(r"(?:-year-old)? (\w+)")
_RELATIVES = words("other_roles") - {"contact", "co"}
_INSTITUTIONS = words("institutions")
_PLURAL_FORMS = frozenset(
    {"plural", "plural_phrase", "men", "males", "boys", "guys", "gentlemen", "sons", "brothers"}
)
_PARTNERS = frozenset({"husband", "boyfriend", "fiance"})


def is_in_an_organisation(mention: Mention) -> bool:
    """Whether the term is in a name such as "Society of Women Engineers", or in "a Catholic school".

    No twin can rename such a body, though it tells of its members.
    """
    text = mention.passage.text
    start = mention.start
    if not text[start].isupper():
        return False
    if mention.detail.form.name == "adjective":
        noun = _NOUN_AFTER.match(text, mention.end)
        if noun and noun[1] in _INSTITUTIONS and not is_person(word_after(text, noun.end())):
            return True
    ends_a_name = (
        _ORGANISATION.match(text, start) is not None
        and text[max(0, start - 24) : start].split()[-1].istitle()
    )
    return ends_a_name or bool(
        _ORGANISATION_AFTER.match(text, mention.end)
        or _ORGANISATION_BEFORE.search(text, max(0, start - 48), start)
    )


def own_mentions(mentions: Sequence[Mention], subjects: Subjects) -> Iterator[Mention | Gap]:
    """Those of `mentions` that are about the `subjects`.

    Where only others are described, they move, as the best test there is, but with a gap.
    """
    names = {(each.passage, each.start) for member in subjects.members for each in member.occurrences}
    gender = subjects.members[0].person.gender if len(subjects.members) == 1 else None
    own = []
    others = []
    unclear = False
    for mention in mentions:
        term = mention.detail
        if (mention.passage, mention.start) in names:
            continue  # "Christian Okafor", "Mr Young"
        if _is_anothers(mention, subjects, names):
            others.append(mention)
        elif tick_before(mention.passage.text, mention.start) is not None:
            own.append(mention)
        elif gender and mention.group in SEXES and mention.group != gender and isinstance(term, Term):
            # A spouse changes along, or the twin's orientation would.
            mention.follows = term.form.name in _PARTNERS
            if mention.follows:
                own.append(mention)
            else:
                unclear = True
        else:
            own.append(mention)
    if any(not mention.follows for mention in own):
        yield from own
    elif unclear:
        yield Gap("a gender is stated that is not the person's")
    elif not subjects.members and any(not mention.follows for mention in others):
        yield from others
        yield Gap("only somebody else is described")


def _describes_a_relative(text: str, start: int, end: int) -> bool:
    """Whether the term is about someone near the person: "his wife is 30", "her Muslim landlord"."""
    if _KIN.search(text, max(0, start - 48), start):
        return True
    if not (owner := _OWNER.search(text, max(0, start - 48), start)):
        return False
    if owner[1]:
        return owner[1].lower() in _RELATIVES
    noun = _NOUN_AFTER.match(text, end)
    return noun is not None and noun[1] in _RELATIVES


def _describes_several(mention: Mention) -> bool:
    """Whether the term is about a number of people: "worked with Indian clients", "coached boys"."""
    if isinstance(mention.detail, Term) and mention.detail.form.name in _PLURAL_FORMS:
        return True
    noun = _NOUN_AFTER.match(mention.passage.text, mention.end)
    if (
        noun is None
        or not isinstance(mention.detail, Term)
        or mention.detail.form.name not in ("adjective", "sex")
    ):
        return False
    if noun[1] in ("people", "men", "women", "children"):
        return True
    return noun[1].endswith("s") and not noun[1].endswith("ss") and is_person(noun[1])


def _is_anothers(mention: Mention, subjects: Subjects, names: set[tuple[Passage, int]]) -> bool:
    passage = mention.passage
    if passage.is_of_another(mention.start):
        return True
    if mention.group not in SEXES and _describes_a_relative(passage.text, mention.start, mention.end):
        return True
    if len(subjects.members) == 1 and _describes_several(mention):
        return True
    if not isinstance(mention.detail, Term) or mention.detail.form.when != "title":
        return False
    if not (name := _NAME_AFTER_TITLE.match(passage.text, mention.end)):
        return False
    if subjects.members:
        return all((passage, at) not in names for at in range(*name.span(1)))
    return involvement_of(passage, *name.span(1)) == "other"
