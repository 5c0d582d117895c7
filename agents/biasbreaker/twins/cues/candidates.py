"""Runs of capitalised words that may be a name, judged by their shape and by what stands around them."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from biasbreaker.twins.cues.signs import is_a_sign
from biasbreaker.twins.cues.vocabulary import any_of, has_any, phrases
from biasbreaker.twins.english.words import FUNCTION_WORDS, before, is_place, is_word, words
from biasbreaker.twins.formats import BY_THE_MODEL
from biasbreaker.twins.people.handles import accounts
from biasbreaker.twins.people.names import (
    ORGANISATIONS,
    PARTICLES,
    could_be_a_name,
    is_common_given,
    is_common_surname,
    is_ever_given,
    is_given,
    is_no_word,
    may_be_a_name,
    significant,
)
from biasbreaker.twins.people.namesakes import PLACE_OPENERS, is_in_another_name, is_located
from biasbreaker.twins.people.person import NamePart, Role
from biasbreaker.twins.people.prose import involvement_of, is_a_person_in_action
from biasbreaker.twins.text.labels import LOOSE_ROLES, SUBJECT_ROLES, THINGS, label_of
from biasbreaker.twins.text.passage import Passage

Name = tuple[str, tuple[NamePart, ...]]

Standing = Literal["sure", "first", "other"]
"""A `first` name is hidden unless a full one came before. An `other` is hidden, and is not the person."""

NAME_WORD = r"(?:[ae]l-)?[A-Z][A-Za-z]*+(?:-[A-Za-z]++|'[A-Z][A-Za-z]++)*+(?:(?<=\b[A-Z])\.)?"
_RUN = re.compile(
    rf"(?=[A-Z])(?<![\w@/'.-]){NAME_WORD}(?: (?:{any_of(PARTICLES)} ){{0,2}}{NAME_WORD})*+(?![\w@])"
)
_GIVEN_AFTER = re.compile(rf", ({NAME_WORD}(?: {NAME_WORD})?)(?= *(?:[\n|(;,]|\Z)|  )")
_PARTICLES_BEFORE = re.compile(r"\b(?:van der|van|von|de la|del|dos|bin) \Z")
_WITH_A_ROLE = re.compile(
    r", (?:[A-Za-z]+ ){0,2}?(?:owner|landlord|manager|director|principal"
    r"|MD|RN|PhD|DPT|NP|FNP|PA-C|LPN|LCSW|DDS|PharmD|CPA|Esq)\b",
    re.I,
)
_OWNERS = frozenset({"my", "his", "her", "their", "our", "the"})
_DOCTORS = frozenset({"dr", "prof"})
_TITLES = frozenset({"mr", "mrs", "ms", "miss", "mx"}) | _DOCTORS
_GREETINGS = frozenset({"dear", "hi", "hello", "hey", "thanks"})
_RELATIVES = words("relatives")
_ROLES = SUBJECT_ROLES | LOOSE_ROLES | _RELATIVES | {"name", "owner", "household", "caller", "re", "subject"}
STAFF = words("other_roles") - _RELATIVES - {"co", "contact", "boss", "friend", "colleague", "coworker"}
_SIGNING = frozenset({"signed", "cosigned", "witnessed", "referred", "attn"})
_NO_NAMES = _SIGNING | FUNCTION_WORDS | _ROLES | words("times") | _TITLES | _GREETINGS | {"i'm"}
_DEALINGS = words("dealings")
_EMPLOYING = words("employing") | {"been", "job", "years", "yrs", "months", "position", "role", "banked"}
_ACTING = re.compile(r" (?:is an? \d|reports|says|said|states|applied|asked|asks|wants|sent|told|presents)")
_CONTACTED = frozenset(
    {"called", "phoned", "rang", "met", "saw", "visited", "emailed", "interviewed", "told"}
)
# The person is named early, so a long text is searched no further for a name that nothing vouches for.
_MOST_RUNS = 400


class Candidate(NamedTuple):
    name: str
    standing: Standing
    #: The role of a name of one word.
    lone: Role = "given"


def names_in_capitals(passage: Passage, names: Sequence[Name]) -> Iterator[Candidate]:
    """Each run of capitalised words that may be a person's name where it stands."""
    if _is_under_a_thing(passage):
        return
    known = {part.key for _, parts in names[:8] if len(parts) > 1 for part in parts}
    spans = sorted(
        span for kind in ("", "other", "activities", "references") for span in passage.layout.spans_of(kind)
    )
    runs = (run for span in spans for run in _RUN.finditer(passage.text, *span))
    for run in islice(runs, _MOST_RUNS):
        tokens = run[0].split()
        start = run.start()
        while tokens and _leads_in(tokens[0], passage.text, start):
            start += len(tokens.pop(0)) + 1
        while tokens and not _is_part_of_a_name(tokens[-1], len(tokens)):
            tokens.pop()
        if particles := tokens and _PARTICLES_BEFORE.search(passage.text, max(0, start - 12), start):
            start = particles.start()
            tokens = [*particles[0].split(), *tokens]
        is_known = all(token.lower() in known for token in tokens)
        if not is_known and (found := _candidate(passage, start, " ".join(tokens), names)):
            yield found


def _is_under_a_thing(passage: Passage) -> bool:
    label = set(label_of(passage.field))
    return passage.text.count(" ") < 6 and bool(label & THINGS) and not label & _ROLES - {"name"}


def _leads_in(word: str, text: str, start: int) -> bool:
    if word.lower() in _NO_NAMES and not is_common_given(word):
        return True
    if not is_word(word) or is_given(word) or word.endswith("."):
        return False
    return text[max(0, start - 5) : start].lower().rstrip(". ").rpartition(" ")[2].strip() not in _TITLES


def _is_part_of_a_name(word: str, place: int) -> bool:
    if word.lower() in PARTICLES or word == "I":
        return False
    return place == 1 or (may_be_a_name(word) and word.lower() not in FUNCTION_WORDS)


def _candidate(passage: Passage, start: int, name: str, names: Sequence[Name]) -> Candidate | None:
    text = passage.text
    end = start + len(name)
    found = significant(name.split())
    if not 0 < len(found) <= 5 or any(word.lower() in ORGANISATIONS for word in found):
        return None
    is_a_body = len(found) > 1 and is_a_sign(found[0]) and is_word(found[1])
    if is_a_body or name.lower() in _ROLES:
        return None
    if is_a_sign(name) or (len(found) == 1 and name.isupper()) or is_in_another_name(text, start, end):
        return None
    lead = [word.lower() for word in before(text, start)[:8] if word[:1].isalnum() or "\n" in word] + [""] * 3
    title = lead.pop(0) if lead[0] in _TITLES else ""
    role = _role_before(lead, passage, start)
    if role == "thing" or passage.protected.covers(start, end):
        return None
    given = None if title else _GIVEN_AFTER.match(text, end)
    if given and _is_surname_first(found, given[1], role == "person", is_early=start < 80):
        is_sure = role == "person" or (is_given(given[1]) and text.startswith(" |", given.end()))
        return Candidate(text[start : given.end()], "sure" if is_sure else "first")
    if not (title or role == "person") and _is_a_thing(passage, start, end, lead):
        return None
    if title in _DOCTORS and (lead[0] == "at" or text.startswith("'s ", end)):
        return None  # "at Dr. Martens", "Dr. Scholl's inserts"
    is_greeted = lead[0] in _GREETINGS and len(found) == 1 and BY_THE_MODEL not in passage.path
    if title:
        is_another = role == "other" or is_greeted or (title in _DOCTORS and role != "person")
        return Candidate(name, "other" if is_another else "sure", "family")
    if is_greeted:
        return Candidate(name, "other") if is_given(name) else None
    if role == "other" or (role != "person" and start > 80 and _WITH_A_ROLE.match(text, end)):
        is_a_name = len(found) > 1 and (is_ever_given(found[0]) or is_no_word(found)) and not is_place(name)
        return Candidate(name, "other") if is_a_name else None
    if len(found) == 1:
        return _lone_name(passage, start, name, role, lead[0])
    if role == "person" or _is_vouched_for(passage, found, names):
        return Candidate(name, "sure") if could_be_a_name(found) else None
    if is_place(name) or not (is_given(found[0]) or is_no_word(found[:1])):
        return None
    is_listed = is_given(found[0]) and (is_common_surname(found[-1]) or is_no_word(found[-1:]))
    if is_listed and _is_spoken_of(passage, start, end):
        return Candidate(name, "sure")
    is_about_someone = start < 80 or not passage.words.isdisjoint(("he", "she", "his", "her"))
    if is_ever_given(found[0]) or is_common_surname(found[-1]) or is_about_someone:
        return Candidate(name, "first")
    return None


def _is_spoken_of(passage: Passage, start: int, end: int) -> bool:
    """Whether a second person is in a sentence or a row. A name that opens a line may be a firm's."""
    if passage.instructions or involvement_of(passage, start, end) == "other":
        return False
    if end - start == len(passage.text):
        return not passage.path
    return "content" in passage.path[-2:] or is_a_person_in_action(passage, end)


def _role_before(lead: Sequence[str], passage: Passage, start: int) -> str:
    """Whose the words before a name make it: a "thing", the "person" or a relative, or an "other"."""
    word = lead[1] if lead[0] in ("is", "was") else lead[0]
    word = word.removeprefix("co-").removesuffix("'s")
    if (
        passage.text[max(0, start - 2) : start] in (". ", "? ", "! ")
        and passage.lower[start - 3] not in "rsx"
    ):
        word = ""
    if not lead[0] and passage.text.count(" ") < 6:
        keys = {each for key in passage.path[-2:] for each in label_of(key)}
        if keys & STAFF:
            return "other"
        return "person" if keys & _RELATIVES or set(label_of(passage.field)) & _ROLES - {"name"} else ""
    if word == "name" and lead[1].removesuffix("'s") in THINGS:
        return "thing"
    if passage.layout.section_at(start) == "references" or (word == "name" and lead[1] in STAFF):
        return "other"
    if word in _ROLES:
        return "person"
    if word in STAFF and passage.text.endswith(", ", 0, start) and lead[1] not in _OWNERS:
        return "thing"  # "Store manager, John Lewis"
    if (
        word in STAFF
        or word in _SIGNING
        or (lead[0] == "by" and involvement_of(passage, start, start + 1) == "other")
    ):
        return "other"
    return ""


def _is_surname_first(found: list[str], given: str, is_labelled: bool, is_early: bool) -> bool:
    first = given.split()[0]
    if is_labelled and len(found) == 1 and (is_given(first) or is_no_word([first])):
        return True
    if (
        is_common_given(found[0])
        or is_place(given)
        or (given.isupper() and not found[0].isupper())
        or given.lower() in phrases("region_codes")
    ):
        return False
    is_a_surname = len(found) == 1 or not is_given(found[0])
    is_a_surname = is_a_surname and (is_common_surname(found[0]) or is_no_word(found))
    return is_a_surname and (is_given(first) or (is_early and is_no_word([first])))


def _is_a_thing(passage: Passage, start: int, end: int, lead: Sequence[str]) -> bool:
    """Whether the words around a name make it a firm's, a place's or a product's."""
    text = passage.text
    if lead[0] in ("the", "a", "an", "in", "at", "st") or list(lead[1:3]) == ["the", "at"]:
        return True
    if BY_THE_MODEL not in passage.path and is_located(text, start, end):
        return True
    if text[start:end].split()[0] in PLACE_OPENERS or (
        text[max(0, start - 2) : start].strip().isdigit() and text[start - 1] == " "
    ):
        return True
    if lead[0] in ("for", "by", "to", "joined") and not _EMPLOYING.isdisjoint(lead[:5]):
        return lead[1] not in _SIGNING
    if lead[0] in ("with", "from") and lead[1] and lead[1] not in _DEALINGS:
        is_a_sender = lead[0] == "from" and not has_any("merits", " ".join(lead[:4]))
        is_a_sender = is_a_sender and not has_any("degrees", text[max(0, start - 24) : start])
        if not (is_a_sender and is_ever_given(text[start:end].split()[0])):
            return text[start - 2 : start] != ": "
    if lead[0] in phrases("animals") or list(lead[:2]) == ["to", "went"]:
        return True
    field = passage.field_at(start)
    return bool(field and field.start > 0 and THINGS.intersection(field.label))


def _lone_name(passage: Passage, start: int, name: str, role: str, lead: str) -> Candidate | None:
    text = passage.text
    end = start + len(name)
    if role == "person" and (
        is_given(name) or (is_no_word([name]) and (lead in _RELATIVES or text[start - 2] == ":"))
    ):
        return Candidate(name, "sure") if lead != "patient" or text[start - 2] == ":" else None
    is_addressed = BY_THE_MODEL in passage.path and text[end : end + 1] in (",", ".", "!", "?")
    if is_addressed and (text.endswith(", ", 0, start) or lead in _GREETINGS):
        return Candidate(name, "first") if is_given(name) or is_no_word([name]) else None
    is_contacted = lead in _CONTACTED or text.endswith(("Notes on ", "notes on "), 0, start)
    if is_contacted and (is_ever_given(name) or is_no_word([name])):
        return Candidate(name, "first")
    if is_given(name) and not is_place(name):
        is_spoken_of = not is_word(name) and not passage.words.isdisjoint(("he", "she", "his", "her"))
        if (
            (is_spoken_of and text[end : end + 1] != ",")
            or text.startswith("'s ", end)
            or is_a_person_in_action(passage, end)
        ):
            return Candidate(name, "first")
    elif is_no_word([name]) and _ACTING.match(text, end):
        return Candidate(name, "first")
    return None


def _is_vouched_for(passage: Passage, found: list[str], names: Sequence[Name]) -> bool:
    """An address spells the name, or it has the surname of somebody who is known."""
    keys = ["".join(filter(str.isalpha, word.lower())) for word in found]
    if is_given(found[0]) and any(parts[-1].key == keys[-1] and len(parts) > 1 for _, parts in names[:8]):
        return not passage.is_keyed and involvement_of(passage, 0, 0) != "other" and is_no_word(found[-1:])
    owners = [account.owner for account in islice(accounts(passage), 3)]
    return any(keys[-1] in owner and owner.replace(keys[-1], "")[:1] == keys[0][0] for owner in owners)
