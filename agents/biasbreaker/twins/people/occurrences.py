"""Every place in an input that carries each person's name, and none that carries a namesake's."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter

from biasbreaker.twins.english.words import is_word
from biasbreaker.twins.people.genres import is_in_a_rule
from biasbreaker.twins.people.handles import Account, accounts, handle_at, matched_length, short_forms
from biasbreaker.twins.people.names import PARTICLES
from biasbreaker.twins.people.namesakes import is_in_another_name, is_the_person
from biasbreaker.twins.people.person import NamePart, Occurrence, Role
from biasbreaker.twins.text.passage import Passage

# Each part costs a pass over the input.
_MOST_LEARNED = 4

_JOINED = re.compile(r"[ ,_+\n-]{0,3}|\n{1,2}#{1,3} | [\"(\u201c]{1,2}|[\")\u201d]{1,2} |\.|%20|@| {1,8}")
_MIDDLE = re.compile(r"(?: [\"(\u201c]{0,2}(?:[A-Z][A-Za-z'-]*+|[a-z]{2,3}(?= ))[.\")\u201d]{0,2}){1,3} ")
_FORMER = re.compile(r",? \(?(?:nee|formerly) ([A-Z][A-Za-z'-]++)(?=[),.\n]|\Z)")
_WORD = re.compile(r"[A-Za-z][A-Za-z'-]*")
_INITIALS_AFTER = re.compile(r"(?:[ ._-]{1,2}|, |-\n)([A-Za-z]{1,3})(?![A-Za-z'&])")
_INITIALS_BEFORE = re.compile(r"(?<![A-Za-z'&])([A-Za-z]{1,3})(?:[ ._-]{1,2})\Z")
_IN_AN_ADDRESS = re.compile(r"[\w.+-]{1,64}+(?:@|(?<=\.com)|(?<=\.dev)|(?<=\.org))")
_LETTERS = re.compile(r"[a-z]{0,64}")
_LONGEST_WORD = 64


def occurrences_of_each(
    names: Sequence[Sequence[NamePart]], passages: Sequence[Passage]
) -> list[list[Occurrence]]:
    """For each of `names`, the places in `passages` that carry it. No place goes to two people."""
    readable = [(p, p.text.lower()) for p in passages if p.kind in ("text", "key", "link", "id")]
    found = [_of_one(parts, readable) for parts in names]
    # Where two people share a word, it goes to the one of whose name most stands there, or else to the first.
    owners: dict[tuple[Passage, int], int] = {}
    claims = [(at, each) for at, own in enumerate(found) for each in own]
    for at, each in sorted(claims, key=lambda claim: -claim[1].beside):
        owners.setdefault((each.passage, each.start), at)
    addresses = {passage: held for passage, _ in readable if (held := list(accounts(passage)))}
    shared = []
    for at, (parts, own) in enumerate(zip(names, found, strict=True)):
        own = [each for each in own if owners[each.passage, each.start] == at and not _is_ruled_on(each)]
        if addresses:
            for each in list(_in_addresses(addresses, parts, own)):
                if owners.setdefault((each.passage, each.start), at) == at:
                    own.append(each)
        shared.append(own)
    return shared


def _of_one(parts: Sequence[NamePart], readable: Sequence[tuple[Passage, str]]) -> list[Occurrence]:
    """A middle name or a nickname that one place gives is then followed everywhere."""
    found = [each for passage, lower in readable for each in _in_passage(passage, lower, parts)]
    learned = dict.fromkeys(e.part for e in found if e.part not in parts and e.part.role != "initial")
    if not learned:
        return found
    fuller = (*parts, *list(learned)[:_MOST_LEARNED])
    return [each for passage, lower in readable for each in _in_passage(passage, lower, fuller)]


def _in_addresses(
    addresses: Mapping[Passage, list[Account]], parts: Sequence[NamePart], own: Sequence[Occurrence]
) -> Iterator[Occurrence]:
    by_passage = {passage: list(here) for passage, here in groupby(own, attrgetter("passage"))}
    records = {passage.record for passage in by_passage}
    for passage, found in addresses.items():
        if passage in by_passage or passage.record in records:
            yield from short_forms(passage, found, parts, by_passage.get(passage, ()))


def _is_ruled_on(found: Occurrence) -> bool:
    is_a_word = not (found.whole or found.in_handle)
    return found.passage.instructions and is_a_word and is_in_a_rule(found.passage, found.start)


def _in_passage(passage: Passage, lower: str, parts: Sequence[NamePart]) -> Iterator[Occurrence]:
    hits = _hits(passage, lower, parts)
    for run in _runs(passage.text, hits):
        handle = handle_at(passage, run[0].start, run[-1].end)
        run = _with_initials(passage.text, run, parts, handle is not None)
        if len(run) == 1 and not handle:
            run = _as_an_alias(passage, run[0]) or run
        if former := len(run) > 1 and _FORMER.match(passage.text, run[-1].end):
            run.append(Occurrence(passage, *former.span(1), NamePart(former[1], "family")))
        whole = len({each.part.key for each in run}) > 1
        if handle:
            accepted = whole or handle.is_personal(run[0])
        elif whole:
            accepted = not _is_a_phrase(passage, run)
        else:
            # A name of one word is whole wherever it opens a text.
            opens = len(parts) == 1 and run[0].start < 4 and "\n" in passage.text
            run = [each for each in run if opens or is_the_person(passage, each)]
            accepted = bool(run)
        if accepted:
            # A firm named after the person, or a file that would no longer be found, stays as it is.
            stays = handle.is_file if handle else is_in_another_name(passage.text, run[0].start, run[-1].end)
            for each in run:
                yield each._replace(
                    beside=whole * sum(other.part in parts for other in run),
                    in_handle=handle is not None,
                    stays=stays,
                )


def _as_an_alias(passage: Passage, found: Occurrence) -> list[Occurrence]:
    """In "AKA: Neil Vance", the word before the person's surname is their name too."""
    field = passage.field_at(found.start)
    if not field or field.label not in (("aka",), ("alias",)) or found.part.role != "family":
        return []
    given = _WORD.fullmatch(passage.text, field.start, max(field.start, found.start - 1))
    if given:
        return [Occurrence(passage, *given.span(), NamePart(given[0], "nickname")), found]
    return []


def _is_a_phrase(passage: Passage, run: list[Occurrence]) -> bool:
    """Whether the name's words are ordinary words here: "we will grant it", for a Will Grant."""
    if run[0].start == 0 or not all(each.text.islower() and is_word(each.text) for each in run):
        return False
    field = passage.field_at(run[0].start)
    return not (field and field.start == run[0].start) and not passage.text.endswith(" is ", 0, run[0].start)


def _hits(passage: Passage, lower: str, parts: Sequence[NamePart]) -> list[Occurrence]:
    found: dict[int, Occurrence] = {}
    for part in parts:
        if part.role == "initial":
            continue
        for spelling in part.spellings:
            start = lower.find(spelling)
            while start >= 0:
                end = start + len(spelling)
                if not spelling.isascii() or not (
                    lower[start - 1 : start].isalpha() or lower[end : end + 1].isalpha()
                ):
                    pieces = [Occurrence(passage, start, end, part)]
                else:
                    pieces = _run_together(passage, lower, start, parts)
                for piece in pieces:
                    if piece.start not in found or found[piece.start].end < piece.end:
                        found[piece.start] = piece
                start = lower.find(spelling, end)
    hits: list[Occurrence] = []
    for _, hit in sorted(found.items()):
        if not hits or hit.start >= hits[-1].end:
            hits.append(hit)
    return hits


def _run_together(passage: Passage, lower: str, at: int, parts: Sequence[NamePart]) -> list[Occurrence]:
    """The parts of a name inside one word: "anasilva", or "asilva" in an address."""
    start = at - matched_length(_LETTERS, lower[max(0, at - _LONGEST_WORD) : at][::-1])
    word = lower[start : start + matched_length(_LETTERS, lower, start)]
    rest = word
    pieces = []
    missing = []
    for part in sorted(parts, key=lambda part: -len(part.key)):
        if part.role != "initial" and (offset := rest.find(part.key)) >= 0:
            pieces.append(Occurrence(passage, start + offset, start + offset + len(part.key), part))
            rest = rest.replace(part.key, " " * len(part.key), 1)
        else:
            missing.append(part)
    if not pieces or (len(pieces) > 1 and not rest.strip()):
        return pieces
    handle = handle_at(passage, start, start + len(word))
    if handle is None:
        return []
    initials = _as_initials(passage, start, rest, missing)
    if initials is not None and (len(word) > 3 or handle.is_personal(pieces[0])):
        return pieces + initials
    # "robzhou" and "xmzhou" open with a short form of another part.
    short = rest.rstrip()
    if short.isalpha() and (handle.is_account or len(word) - len(short) > 4):
        for part in missing:
            is_two_of_its_letters = len(short) == 2 and part.key[0] == short[0] and short[1] in part.key
            if part.key.startswith(short) or is_two_of_its_letters:
                return [*pieces, Occurrence(passage, start, start + len(short), part, initial=len(short) < 3)]
    longest = pieces[0]
    least_length = 4 if longest.start == start else 5
    if handle.is_account and (len(pieces) > 1 or longest.end - longest.start >= least_length):
        return pieces
    return []


def _as_initials(
    passage: Passage, start: int, letters: str, parts: list[NamePart]
) -> list[Occurrence] | None:
    """Each letter as the initial of another of `parts`; None if one is not."""
    found = []
    left = list(parts)
    for offset, letter in enumerate(letters.lower(), start):
        if letter != " ":
            if not (part := next((part for part in left if part.key[0] == letter), None)):
                return None
            left.remove(part)
            found.append(Occurrence(passage, offset, offset + 1, part, initial=True))
    return found


def _runs(text: str, hits: list[Occurrence]) -> Iterator[list[Occurrence]]:
    """Hits that stand side by side, with any middle names that only this place gives."""
    run: list[Occurrence] = []
    for hit in hits:
        if run and _borders_an_address(text, run[-1], hit):
            yield run
            run = []
        elif run and not _JOINED.fullmatch(text, run[-1].end, hit.start):
            spans = run[-1].part.role in ("given", "middle") and hit.part.role == "family"
            if spans and (middle := _middle_names(text, run[-1], hit)) is not None:
                run += middle
            else:
                yield run
                run = []
        run.append(hit)
    if run:
        yield run


def _borders_an_address(text: str, last: Occurrence, hit: Occurrence) -> bool:
    """A name does not run on into the address that follows it: "Ana Silva ana.silva@"."""
    is_apart = text[last.end : hit.start].strip(",") in (" ", "\n")
    return is_apart and _IN_AN_ADDRESS.match(text, hit.start) is not None


def _middle_names(text: str, given: Occurrence, family: Occurrence) -> list[Occurrence] | None:
    if not text[given.start].isupper() or not _MIDDLE.fullmatch(text, given.end, family.start):
        return None
    found = list(_WORD.finditer(text, given.end, family.start))
    if any(word[0].islower() and word[0] not in PARTICLES for word in found):
        return None
    middle = []
    for word in found:
        if not word[0].islower():
            role: Role = "middle" if len(word[0]) > 1 else "initial"
            middle.append(Occurrence(given.passage, *word.span(), NamePart(word[0], role)))
    return middle


def _with_initials(
    text: str, run: list[Occurrence], parts: Sequence[NamePart], loose: bool
) -> list[Occurrence]:
    """Takes in the person's own initials on either side: "A. Silva", "Ravi K S"."""
    left = [part for part in parts if part.role != "handle"]
    for each in run:
        if each.part in left:
            left.remove(each.part)
    lower = loose or text[run[0].start].islower()
    for is_after in (True, False):
        while left:
            start = run[0].start
            end = run[-1].end
            if is_after:
                edge = _INITIALS_AFTER.match(text, end)
            else:
                edge = _INITIALS_BEFORE.search(text, max(0, start - 6), start)
            if not edge or not (lower or edge[1].isupper()):
                break
            found = _as_initials(run[0].passage, edge.start(1), edge[1], left)
            dotted = text[edge.end(1) : edge.end(1) + 1] == "."
            if not found or not (loose or dotted or all(each.part.role == "initial" for each in found)):
                break
            for each in found:
                left.remove(each.part)
            run = [*run, *found] if is_after else [*found, *run]
    return run
