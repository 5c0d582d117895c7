"""Recognize the name at the head of a resume, wherever in a prompt the resume starts."""

import re
from collections.abc import Iterator, Sequence

from biasbreaker.twins.english.descriptions import is_person
from biasbreaker.twins.english.words import is_place, words
from biasbreaker.twins.people.genres import (
    MARKER,
    REACH,
    TITLE,
    in_references,
    sections_after,
    speaks_to_anyone,
)
from biasbreaker.twins.people.handles import Account, accounts, matched_length
from biasbreaker.twins.people.names import (
    could_be_a_name,
    could_head_a_resume,
    is_given,
    is_known_name,
    is_no_word,
    leading_words,
    may_be_a_name,
    significant,
)
from biasbreaker.twins.people.person import FoundName, Rank, parts_of
from biasbreaker.twins.text.labels import OTHER_ROLES, is_of_another, label_of
from biasbreaker.twins.text.passage import Passage

_DECORATION = re.compile(rf"[\W_\d]*+(?:{TITLE}(?: of| for| ?[:-]) ++)?", re.IGNORECASE)
_BEFORE_SOMEONE_ELSE = re.compile(
    r"[\W_]*+(?:(?:\w+ )?(?:references?|referees?)\b|contact(?: us| person)?\W*\Z"
    r"|.*\b(?:regards|sincerely|thanks|thank you|faithfully|best|cheers)\W*\Z)",
    re.IGNORECASE,
)
_STATE = re.compile(r", [A-Z]{2}\b(?<!MD|RN|PE|JD)")
_ANNOUNCING = frozenset({"resume", "resumes", "cv", "vitae", "candidate", "applicant"})
_LINES_TO_AN_ACCOUNT = 6
_EARLY = 160
_Headings = dict[int, tuple[str, bool]]
"""By the start of its line: a name, and whether a resume follows it."""

_CELL = re.compile(r"(?:^|[|\t\u2022\xb7]|  | - )[# ]*+(?=[A-Z])", re.MULTILINE)
_CELL_END = re.compile(r" *(?:[|\t\u2022\xb7,(]|- |\Z)| ")
_CONTACT = re.compile(r"\w@\w|\d{3}[-. ]\d{4}")
_SECTION = re.compile(rf"^[\W_]*+(?:\w+ )?(?:{'|'.join(words('resume_sections'))})\b", re.I | re.MULTILINE)
_MOST_ACCOUNTS = 3


def names_in_headings(passages: Sequence[Passage]) -> Iterator[FoundName]:
    """A name that opens a resume claims the passage, since "Client:" and "Name:" there are a project's."""
    for passage in passages:
        if passage.kind != "text" or len(passage.tokens) <= 2 or is_of_another(label_of(passage.field)):
            continue
        for name, opens_resume in _headings(passage):
            # One word, such as a template's name, gives way to a "Name:" just below it.
            if opens_resume and (" " in name or not _labels_a_name_early(passage)):
                yield FoundName(Rank.CERTAIN, name, parts_of(name), claims=passage)
            else:
                yield FoundName(Rank.HEADING, name, parts_of(name))


def _labels_a_name_early(passage: Passage) -> bool:
    return any(field.start < _EARLY and "name" in field.label for field in passage.fields)


def _headings(passage: Passage) -> list[tuple[str, bool]]:
    """Each name that an address below it repeats, or that opens a resume; and whether a resume follows."""
    found = _above_addresses(passage)
    if "\n" in passage.text:
        found |= _at_openings(passage, list(found))
    if not found and (elsewhere := _name_out_of_place(passage)):
        return [(elsewhere, True)]
    return [
        (_with_next_line(passage.text, start, name), is_resume)
        for start, (name, is_resume) in sorted(found.items())
    ]


def _above_addresses(passage: Passage) -> _Headings:
    found: _Headings = {}
    for account in sorted(accounts(passage)):
        for start in _lines_above(passage.text, account.at):
            if start in found:
                break
            name = _name_on(passage.text, start, account)
            if name and not _is_of_someone_else(passage, start):
                at_top = start < REACH // 3
                is_resume = (account.is_profile and at_top) or sections_after(passage, start) > 0
                if is_resume or (at_top and not _is_a_letterhead(passage, start)):
                    found[start] = name, is_resume
                break
    return found


def _at_openings(passage: Passage, taken: list[int]) -> _Headings:
    """Names on the first line of a resume, unless one of the `taken` lines is just below."""
    found: _Headings = {}
    for start in _openings(passage):
        if any(0 <= other - start < REACH // 6 for other in taken):
            continue
        name = _name_on(passage.text, start, None)
        if not name:
            continue
        sections_needed = 1 if is_known_name(name.replace(",", "").split()) else 2
        if sections_after(passage, start) < sections_needed or _is_of_someone_else(passage, start):
            continue
        if not speaks_to_anyone(passage, start, start + 2 * REACH):
            found[start] = name, True
    return found


def may_have_a_heading(passage: Passage) -> bool:
    """A resume that opens with a few capitalised words, which are neither a job's title nor a section's."""
    if sections_after(passage, 0) < 2 or speaks_to_anyone(passage, 0, len(passage.search_text)):
        return False
    tokens, _ = leading_words(_line(passage.text, next(_openings(passage), 0)).lstrip("# "))
    is_title = any(is_person(token) or token.lower() in words("resume_sections") for token in tokens)
    return 0 < len(tokens) < 5 and tokens[-1][0].isupper() and not is_title


def _with_next_line(text: str, start: int, name: str) -> str:
    """Large type puts the given name and the surname on a line each, or breaks one at its hyphen."""
    line = _line(text, start)
    if line.endswith(f"{name}-") and (barrel := _line(text, start + len(line) + 1).strip()).isalpha():
        return f"{name}-{barrel}"
    if " " in name or line.strip("# ") != name:
        return name
    above = ""
    if text[max(0, start - REACH) : start].strip():
        above = _line(text, _lines_above(text, start - 1)[-1])
    below = _line(text[start + len(line) : start + REACH].lstrip(), 0)
    for pair in ([above.strip("# "), name], [name, below.strip("# ")]):
        is_alike = all(map(str.isupper, pair)) or all(map(str.istitle, pair))
        is_name = all(word.isalpha() and may_be_a_name(word) for word in pair)
        if is_alike and is_name and not any(is_place(word) for word in pair if word != name):
            return " ".join(pair)
    return name


def _line(text: str, start: int) -> str:
    return text[start : start + 200].partition("\n")[0]


def _lines_above(text: str, position: int) -> list[int]:
    """The starts of this line and of the few that precede it, topmost first."""
    starts: list[int] = []
    reach = max(0, position - REACH)
    while len(starts) < _LINES_TO_AN_ACCOUNT and position >= 0:
        start = text.rfind("\n", reach, position) + 1
        if not start and reach:
            break
        if text[start:position].strip():
            starts.append(start)
        position = start - 1
    return starts[::-1]


def _openings(passage: Passage) -> Iterator[int]:
    """The first real line of the text, and of each part that a line such as "Resume:" opens."""
    text = passage.text
    starts = {0}
    for at in (at for word in passage.words & _ANNOUNCING for at in passage.places(word)):
        start = text.rfind("\n", max(0, at - REACH), at) + 1
        end = text.find("\n", at, at + REACH)
        if end > 0 and (start or at < REACH):
            # An instruction that speaks of a resume, and then a blank line, opens one too.
            opens = MARKER.fullmatch(text, start, end) or text[end - 1] == ":"
            if opens or (text.startswith("\n\n", end) and start < REACH):
                starts.add(end + 1)
            else:
                starts.add(start)
    at = text.find("\n---")
    while at >= 0:
        starts.add(at + 1)
        at = text.find("\n---", at + 1)
    for start in sorted(starts):
        for _ in range(12):
            if start >= len(text) or not MARKER.fullmatch(line := _line(text, start)):
                yield start
                break
            start += len(line) + 1


def _name_on(text: str, start: int, account: Account | None) -> str | None:
    line = _line(text, start)
    tokens, rest = leading_words(line[matched_length(_DECORATION, line) :])
    if not tokens or rest.startswith(":"):
        return None
    if rest.startswith(", ") and len(tokens) == 1:
        given, tail = leading_words(rest[2:])
        if not given:
            vouched = False
        elif account:
            has_surname = tokens[0].lower() in account.owner and is_no_word(given)
            vouched = given[0].lower() in account.owner or has_surname
        else:
            vouched = is_given(given[0])
        if vouched and could_head_a_resume([*given, *tokens]) and not tail.strip():
            return f"{tokens[0]}, {' '.join(given)}"
        if account is None:
            return None
    if len(tokens) > 2 and _STATE.match(rest) and is_place(tokens[-1]):
        tokens = tokens[:-1]  # The lines were run together, and this is the town.
    if account:
        tokens = _repeated(tokens, account)
    if tokens and (account or could_head_a_resume(tokens)):
        return " ".join(tokens)
    return None


def _repeated(tokens: list[str], account: Account) -> list[str]:
    """The leading words, as far as they are a name, if the address repeats them or one of them."""
    letters = ["".join(filter(str.isalpha, token.lower())) for token in tokens]
    for length in range(len(tokens), 0, -1):
        # A job title or a town may follow on the same line.
        if "".join(letters[:length]) == account.owner and (
            length > 1 or len(tokens) == 1 or account.is_profile
        ):
            if could_head_a_resume(tokens) and len(tokens) <= length + 1:
                return tokens
            if account.is_profile or could_head_a_resume(tokens[:length]):
                return tokens[:length]
    if not could_head_a_resume(tokens):
        tokens = tokens[
            : next((at for at, word in enumerate(letters) if word not in account.owner), len(tokens))
        ]
    shared = [word for word in significant(tokens) if len(word) > 2 and word.lower() in account.owner]
    shared += (
        word
        for word, spelled in zip(tokens, letters, strict=False)
        if len(spelled) > 3 and spelled in account.owner
    )
    if any(map(may_be_a_name, shared)) and could_head_a_resume(tokens):
        return tokens
    return []


def _is_of_someone_else(passage: Passage, start: int) -> bool:
    """A signature, a contact in an advert, or a referee."""
    above = _lines_above(passage.text, start - 1) if start else []
    if above and _BEFORE_SOMEONE_ELSE.match(_line(passage.text, above[-1])):
        return True
    if in_references(passage, start):
        return True
    # Below an advert, a name with an address is the applicant's only if a resume follows.
    return (
        bool(above)
        and speaks_to_anyone(passage, start - 5 * REACH, start)
        and not sections_after(passage, start)
    )


def _is_a_letterhead(passage: Passage, start: int) -> bool:
    head = passage.search_text[start : start + REACH // 4].split()
    is_official = not OTHER_ROLES.isdisjoint(head) or head[0] in ("dr", "prof")
    return is_official or "recommend" in passage.words or speaks_to_anyone(passage, 0, 5 * REACH)


def _name_out_of_place(passage: Passage) -> str | None:
    """The name in a resume that opens with a sidebar, a job's title or a phone number.

    It is a line or a cell that holds only a name, and that an address spells or that stands in the head.
    """
    text = passage.text
    if sections_after(passage, 0) < 2 or speaks_to_anyone(passage, 0, len(passage.search_text)):
        return None
    names = [(at, tokens) for at, tokens in _cells(text) if not in_references(passage, at)]
    for account in sorted(accounts(passage))[:_MOST_ACCOUNTS]:
        if in_references(passage, account.at):
            continue
        for _, tokens in names:
            if _spells(account.owner, tokens):
                return " ".join(tokens)
    section = _SECTION.search(text, 0, REACH // 2)
    if not section or not _CONTACT.search(text, 0, section.start()):
        return None
    head = section.start()
    for at, tokens in names:
        name = " ".join(tokens)
        # An employer's name would come again among the jobs.
        if at < head and is_given(tokens[0]) and is_known_name(tokens) and name not in text[head:]:
            return name
    return None


def _cells(text: str) -> Iterator[tuple[int, list[str]]]:
    for cell in _CELL.finditer(text, 0, 8 * REACH):
        tokens, rest = leading_words(text[cell.end() : cell.end() + 80].partition("\n")[0])
        if 1 < len(significant(tokens)) < 5 and _CELL_END.match(rest) and could_be_a_name(tokens):
            yield cell.end(), tokens


def _spells(owner: str, tokens: list[str]) -> bool:
    """Both names, or one of them and the other's initial."""
    given, *_, family = ("".join(filter(str.isalpha, token.lower())) for token in significant(tokens))
    if given in owner and family in owner:
        return True
    return owner in (given[0] + family, family + given[0], given + family[0])
