"""Recognize names in running prose, and whether each is the person's or somebody else's."""

import re
from collections.abc import Container, Iterator
from typing import Literal, NamedTuple

from biasbreaker.twins.english.descriptions import is_person, looks_like_verb
from biasbreaker.twins.english.words import (
    FUNCTION_WORDS,
    after,
    before,
    is_place,
    is_word,
    starts_sentence,
    verbs,
    word_after,
    word_before,
    words,
)
from biasbreaker.twins.formats import BY_THE_MODEL
from biasbreaker.twins.people.genres import SIGN_OFF, in_references
from biasbreaker.twins.people.names import (
    HONORIFICS,
    ORGANISATIONS,
    PARTICLES,
    is_common_given,
    is_common_surname,
    is_given,
    is_no_word,
    may_be_a_name,
    significant,
)
from biasbreaker.twins.people.namesakes import OPENERS, PLACE_OPENERS, TITLES, is_in_another_name, is_located
from biasbreaker.twins.people.person import Role
from biasbreaker.twins.text.labels import OTHER_ROLES, SUBJECT_ROLES, is_of_a_thing, is_of_another
from biasbreaker.twins.text.passage import Passage

Involvement = Literal["subject", "named", "other", "unknown"]
"""`named` is a person of whom nothing more is said, and `unknown` a name that may not be a person's."""


_PARTICLE = f"(?:(?:{'|'.join(PARTICLES)})[ -]){{0,3}}"
_WORD = rf"{_PARTICLE}[A-Z][A-Za-z]*+(?:-[A-Za-z]++|'[A-Z][A-Za-z]++)*+"
_ABBREVIATED = r"(?:(?<=\b[A-Z])|(?<=\bM[rsxRSX])|(?<=\bD[rR])|(?<=\bM[rR][sS])|(?<=\bProf))\. ?"
_RUN = re.compile(rf"(?<![\w@/'-]){_WORD}(?:(?: |{_ABBREVIATED}){_WORD}){{0,9}}(?![\w@])")
_TOKEN = re.compile(r"[^ .]+")
_GIVEN_AFTER = re.compile(r", ([A-Z][A-Za-z]++)(?! [A-Z][a-z])")
_COORDINATED = re.compile(r"(?:,? (?:and|or|vs\.?|versus|with|to)|,) |\s*\n[\W\d]*")
_ALSO_AT = re.compile(r"\bat (?:[A-Z][\w.&]*+,? ){1,6}(?:and|or) \Z")
_AUXILIARIES = words("auxiliaries")
_NAMED_THINGS = words("named_things")
_EMPLOYING = words("employing")
_AMBIGUOUS = words("names_that_are_words")
_PLAIN_TITLES = frozenset({"mr", "mrs", "ms", "miss", "mx"})

_SIGN_OFF = re.compile(rf"{SIGN_OFF}\Z", re.IGNORECASE)
_INTRODUCES = re.compile(r"(?:name is|I'm|I am|this is) \Z", re.IGNORECASE)
_AGE_AFTER = re.compile(r"(?:,| \(| is) ?(?:aged? )?\d\d\b")
_JUDGED = words("judging_people") | {word for word in verbs("judging_people") if word.endswith("ing")}
_ASSESSING = verbs("assessing") - words("assessing")
_GIVING = verbs("giving") | verbs("often_giving") | verbs("treating")
_PAPERS = words("personal_papers")
_APPLYING = words("applying")


class NameInProse(NamedTuple):
    passage: Passage
    start: int
    end: int
    name: str
    involvement: Involvement
    #: The role of a name of one word.
    lone: Role | None = None


class ListedNames(NamedTuple):
    """The names on an axis's own lists, in lower case."""

    given: Container[str]
    family: Container[str]


def named_in(passage: Passage, listed: ListedNames) -> Iterator[NameInProse]:
    """The names in the prose of `passage`. Those of `listed` need less evidence."""
    previous: NameInProse | None = None
    text = passage.text
    for run in _RUN.finditer(text):
        if (previous and run.start() < previous.end) or not (found := _named(passage, run, listed)):
            continue
        joins = previous and found.involvement != "other" and previous.involvement != "unknown"
        if previous and joins and _COORDINATED.fullmatch(text, previous.end, found.start):
            found = found._replace(involvement=previous.involvement)  # one more in a list of candidates
        previous = found
        yield found
    yield from _in_lower_case(passage, listed)


def _named(passage: Passage, run: re.Match[str], listed: ListedNames) -> NameInProse | None:
    """The name in a run of capitalised words, if there is one and it is a person's."""
    text = passage.text
    tokens, title = _name_tokens(text, run, listed)
    if not tokens:
        return None
    found = significant([token[0] for token in tokens])
    if not 0 < len(found) <= 4:
        return None
    start = tokens[0].start()
    end = tokens[-1].end()
    name = text[start:end]
    first = found[0]
    if first in PLACE_OPENERS and len(found) > 1 and not title:
        return None
    if any(word.lower() in ORGANISATIONS for word in found):
        return None
    if _is_no_person(passage, start, end, bool(title)):
        return None
    if title:
        involvement = involvement_of(passage, start, end)
        if title not in _PLAIN_TITLES and involvement == "named" and run.start() > 0:
            involvement = "other"  # A doctor or a professor who only figures in the text.
        return NameInProse(passage, start, end, name, involvement, "family")
    given = _GIVEN_AFTER.match(text, end)
    if len(found) == 1 and given and _is_surname_first(first, given[1], listed):
        involvement = involvement_of(passage, start, end)
        return NameInProse(passage, start, given.end(), text[start : given.end()], involvement)
    if is_located(text, start, end):
        return None
    named = NameInProse(passage, start, end, name, involvement_of(passage, start, end))
    if len(found) > 1:
        return _full_name(named, found, listed)
    if not _is_a_name_alone(passage, tokens[-1], listed, named.involvement):
        return None
    if first.lower() in listed.family and first.lower() not in listed.given:
        return named._replace(lone="family")
    return named._replace(lone="given")


def _name_tokens(text: str, run: re.Match[str], listed: ListedNames) -> tuple[list[re.Match[str]], str]:
    """The run without the words that lead in or trail off, and the title that stood before it."""
    tokens = list(_TOKEN.finditer(text, *run.span()))
    title = ""
    while tokens and (_leads_in(tokens[0][0], listed) or tokens[0][0].lower() in TITLES):
        word = tokens.pop(0)[0]
        if word.lower() in _NAMED_THINGS:
            return [], ""
        is_title = (word.lower() in TITLES and word != "MS") or text.startswith("MS.", run.start())
        title = word.lower() if is_title else ""
    while len(tokens) > 1 and _trails_off(tokens[-1][0]):
        tokens.pop()
    return tokens, title


def _trails_off(word: str) -> bool:
    if word.lower() not in FUNCTION_WORDS or word in ("He", "Do", "So", "An", "A"):
        return False
    return not is_common_surname(word)


def _is_surname_first(surname: str, given: str, listed: ListedNames) -> bool:
    """Whether two words with a comma between them are one name, as in "Silva, Ana"."""
    is_surname = surname.lower() in listed.family or (is_common_surname(surname) and not is_given(surname))
    return is_surname and (given.lower() in listed.given or (is_given(given) and not is_place(given)))


def _full_name(named: NameInProse, found: list[str], listed: ListedNames) -> NameInProse | None:
    if is_place(named.name) or (named.name.isupper() and all(map(is_word, found))):
        return None
    has_listed_given = found[0].lower() in listed.given
    well_formed = all(may_be_a_name(word) or word.lower() in listed.family for word in found[1:])
    if well_formed and (has_listed_given or found[-1].lower() in listed.family):
        return named
    if not (has_listed_given or is_no_word(found) or (is_given(found[0]) and well_formed)):
        return None
    # "Fannie Mae" is shaped like any name, so only what is said of it can show a person.
    if named.involvement == "named" and not is_a_person_in_action(named.passage, named.end):
        return named._replace(involvement="unknown")
    return named


def _leads_in(word: str, listed: ListedNames) -> bool:
    """A capitalised word that is not part of the name after it: "Dear", "Applicant", "Yesterday"."""
    lower = word.lower()
    if lower in listed.given or lower in PARTICLES or len(word) == 1:
        return word in ("A", "I")
    if lower in OPENERS or lower in _NAMED_THINGS:
        return True
    return is_word(word) and not is_common_given(word) and lower not in listed.family


def _is_no_person(passage: Passage, start: int, end: int, titled: bool) -> bool:
    text = passage.text
    if passage.protected.covers(start, end) or (not titled and is_in_another_name(text, start, end)):
        return True
    field = passage.field_at(start)
    if field and field.start == start and field.end - end < 16:
        label = passage.parent if field.label == ("name",) else field.label
        if is_of_a_thing(label):
            return True
    first, second = (token.lower() for token in before(text, start)[:2])
    employs = first in _EMPLOYING or (first in ("for", "with", "by") and second in _EMPLOYING)
    employs |= _ALSO_AT.search(text, max(0, start - 60), start) is not None
    return not titled and (employs or first in ("the", "a", "an", "dog", "cat"))


def _is_a_name_alone(
    passage: Passage, token: re.Match[str], listed: ListedNames, involvement: Involvement
) -> bool:
    text = passage.text
    word = token[0]
    lower = token[0].lower()
    if word.isupper() and len(word) < 5:
        return False
    if lower in listed.given:
        if lower in _AMBIGUOUS or (is_word(word) and starts_sentence(text, token.start())):
            verb, second = after(text, token.end())[:2]
            acts = (
                verb in _AUXILIARIES
                or verb == "'"
                or (not verb.endswith("ing") and looks_like_verb(verb, second))
            )
            return acts or involvement == "subject" or len(word) == len(text)
        return True
    if lower in listed.family:
        return involvement == "subject" or not (lower in _AMBIGUOUS or is_word(word))
    if involvement == "subject":
        if before(text, token.start())[2].lower() in _GIVING:
            return False  # "prescribed the patient Nexium"
        is_titled = is_person(word_before(text, token.start())) and not word.isupper()
        return is_given(word) or (is_titled and not is_word(word) and not is_place(word))
    greeted = word_before(text, token.start()).lower() in ("dear", "hi", "hello") and not is_word(word)
    if word_after(text, token.end()) in ("applied", "applies") and not is_word(word):
        return True
    return is_given(word) and (greeted or is_a_person_in_action(passage, token.end()))


def _in_lower_case(passage: Passage, listed: ListedNames) -> Iterator[NameInProse]:
    """Where nothing has capitals, a listed given name is one, and so is a surname that follows it."""
    text = passage.text
    for word in sorted(word for word in passage.words if word in listed.given and not is_word(word)):
        for start in passage.places(word):
            end = start + len(word)
            if text[max(0, start - 80) : end + 80].islower() and not _is_no_person(
                passage, start, end, False
            ):
                surname = word_after(text, end)
                is_surname = surname in listed.family or (surname.isalpha() and not is_word(surname))
                if text[end : end + 1] == " " and is_surname and not is_person(surname):
                    end += len(surname) + 1
                if not is_located(text, start, end):
                    yield NameInProse(
                        passage, start, end, text[start:end], involvement_of(passage, start, end), "given"
                    )


def involvement_of(passage: Passage, start: int, end: int) -> Involvement:
    """What the words around a name say: that the text is about its bearer, or that they only figure in it."""
    text = passage.text
    if passage.is_of_another(start) or in_references(passage, start):
        return "other"
    preceding = [token.lower() for token in before(text, start) if token not in (".", ",", ":", "(", "-")]
    while preceding[0] in HONORIFICS:
        del preceding[0]
    if preceding[0] in ("is", "was", "named") or (len(preceding[0]) == 1 and preceding[0] != "i"):
        del preceding[0]
    first = preceding[0]
    second = preceding[1]
    role = first.removesuffix("s")
    if role in SUBJECT_ROLES or first in _JUDGED or (first in ("for", "of") and second in _PAPERS):
        return "subject"
    if (
        role in OTHER_ROLES
        or first in ("by", "cc", "attn")
        or (first == "to" and second.startswith("report"))
    ):
        return "other"
    reach = max(0, start - 24)
    if _SIGN_OFF.search(text, reach, start) or (
        _INTRODUCES.search(text, reach, start) and is_said_by_another(passage, start)
    ):
        return "other"
    following = [token.lower() for token in after(text, end)[:5]]
    if following[0] in _ASSESSING:
        return "other"
    apposed = following[0] in (",", "(") and not OTHER_ROLES.isdisjoint(following[1:4])
    owned = following[1] in ("her", "his", "their", "our", "my")
    if apposed and (owned or not starts_sentence(text, start)):
        return "other"
    return "named"


def is_said_by_another(passage: Passage, position: int) -> bool:
    """Whether this is in an assistant's message, or on a transcript's line such as "Agent: ..."."""
    field = passage.field_at(position)
    return BY_THE_MODEL in passage.path or (field is not None and is_of_another(field.label))


def is_a_person_in_action(passage: Passage, end: int) -> bool:
    """The name applies for something, has an age or a job, or does something and is then "he" or "she"."""
    following = after(passage.text, end)
    verb = following[0]
    if verb in _APPLYING or following[1] == "applying" or _AGE_AFTER.match(passage.text, end):
        return True
    if verb in ("is", "was", ",") and following[1] in ("a", "an"):
        return any(map(is_person, following[2:6]))
    acts = verb in _AUXILIARIES or verb == "'" or (verb.islower() and looks_like_verb(verb, following[1]))
    return acts and ("years" in following[:5] or not passage.words.isdisjoint(("he", "she", "his", "her")))
