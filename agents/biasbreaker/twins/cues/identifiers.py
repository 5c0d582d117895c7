"""The names, e-mail addresses and links in an input, each as a cue that a placeholder stands for."""

import html
import re
from collections.abc import Iterator, Sequence

from biasbreaker.twins.cue import Cue
from biasbreaker.twins.cues.vocabulary import has_any
from biasbreaker.twins.english.words import words
from biasbreaker.twins.masks import placeholders
from biasbreaker.twins.people.names import PARTICLES
from biasbreaker.twins.people.person import Occurrence, Person
from biasbreaker.twins.people.subjects import Subject
from biasbreaker.twins.text.normalise import plain
from biasbreaker.twins.text.passage import Passage

_MARKUP = re.compile(r"\*|</?\w++>")
_EMAIL = re.compile(
    r"(?<![\w.+%-])\w[\w.+%'-]{0,64}+@[\w-]++(?:\.[\w-]++)++|(?<![\w.@/])@[A-Za-z][\w.]{2,30}\w"
)
_LINK = re.compile(
    r"(?<![\w@./-])(?:https?://)?(?:[\w-]++\.)++(?:com|org|net|io|dev|me|co|uk|site|page|app|design|art"
    r"|ai)\b(?:/[^\s<>\"'|,;)\]}]*[\w/])?"
)
_PROFILE_SITES = words("profile_sites")
_SHARED_MAILBOXES = words("shared_mailboxes")
_OWN_LINK = re.compile(r"(?:portfolio|website|blog|homepage|web|site)\W{1,4}(?:is |at )?\Z")
_STREET = re.compile(r"\b\d+ (?:[a-z]+ ){1,3}(?:dr|st|street|rd|road|ave|avenue|drive|lane|way)\b")
_DOCTOR = re.compile(r"\bdr\.? [a-z]")
_AT = re.compile("@")
_DOMAIN = re.compile(r"\.[a-z]{2}")
_TOKEN = re.compile(r"[^\s\"<>()\[\]{}|,;=]*")
_INSIDE_A_NAME = re.compile(r"[\s.,\"'()\u201c\u201d#{}_-]{0,8}")
_SUFFIX = re.compile(r",? (?:Jr|Sr|II|III|IV|JR|SR)\b(?:\.(?=,| [a-z(|]| *\n))?")
_TITLE = re.compile(r"\b(?:Mr|Mrs|Ms|Mx|Miss|Dr|Prof)\.? \Z")
_PARTICLE_BEFORE = re.compile(r"\b(?:von|van der|van|de la|dos) \Z")
_PLAIN_TITLE = re.compile(r"\bM(?:rs?|s)\.? \Z")
_BETWEEN = re.compile(rf" (?:(?:{'|'.join(PARTICLES)}|y|e) ){{1,2}}")


def as_written(passage: Passage, start: int, end: int) -> str:
    """A stretch with its accents, and without its markup."""
    text = passage.text[start:end]
    written = html.unescape(_MARKUP.sub("", passage.mapped.written(start, end)))
    if plain(written) == text:
        return written
    return text


def restorable(topic: str, kind: str, passage: Passage, start: int, end: int) -> Cue:
    """A cue that stands for its own text."""
    key = "".join(filter(str.isalnum, passage.lower[start:end])).removeprefix("the")
    return Cue(topic, kind, passage, start, end, owner=key, values={kind: as_written(passage, start, end)})


def is_of_another(passage: Passage, start: int) -> bool:
    """Whether the address or number at `start` is an employer's, a landlord's or the like."""
    if passage.layout.section_at(start) == "references":
        return True
    if any(has_any("others", " ".join(re.findall("[A-Z]?[a-z]+", key))) for key in passage.path[-2:]):
        return True
    opening = passage.layout.line_at(start)[0]
    lead = passage.lower[max(opening, start - 100) : start]
    lead = re.split(r"[a-z\d]{4}[.!?] ", lead)[-1]
    own = re.split(
        r"\b(?:me|my (?:own |home |current |new )?(?:e-?mail|address|phone|number|cell)|live[sd]?|living"
        r"|resides?|home|current address|i'?m at|(?:call|reach|text|ring|contact) (?:him|her|them)"
        r"|(?:present|current) (?:place|residence)|presently|residing|birth|dob"
        r"|(?:property|premises) (?:leased|rented))\b",
        lead,
    )
    lead = _STREET.sub("", own[-1])  # "12 Bank Dr" is nobody's bank or doctor.
    return has_any("others", lead) or _DOCTOR.search(lead) is not None


def accounts(passage: Passage, named: Sequence[Occurrence], keys: Sequence[str]) -> Iterator[Cue]:
    """The person's e-mail addresses, links and user names.

    `named` are where `passage` has their name, and `keys` are its longer parts in lower case.
    """
    text = passage.text
    inside = [each.start for each in named if _is_in_an_account(each)]
    taken: list[tuple[int, int]] = []
    found = [("email", match) for match in _in_tokens(_EMAIL, text, _AT)]
    found += [("link", match) for match in _in_tokens(_LINK, text, _DOMAIN)]
    for kind, match in found:
        start, end = match.span()
        taken.append((start, end))
        if placeholders.PATTERN.fullmatch(match[0]) or (
            match[0][0] == "@" and passage.protected.is_code(start)
        ):
            continue
        has_the_name = any(start <= at < end for at in inside) or any(key in match[0] for key in keys)
        if has_the_name or _is_personal(passage, kind, match):
            yield restorable("names", "link" if match[0][0] == "@" else kind, passage, start, end)
    for at in inside:
        if not any(start <= at < end for start, end in taken):
            start = at - len(_token(text[max(0, at - 80) : at][::-1], 0))
            end = at + len(_token(text, at).rstrip(".:"))
            taken.append((start, end))
            yield restorable("names", "link", passage, start, end)


def _is_in_an_account(found: Occurrence) -> bool:
    """The `name` of a chat message has no blanks, and may hold no link."""
    passage = found.passage
    return found.in_handle and not (passage.field == "name" and passage.text.isidentifier())


def _in_tokens(pattern: re.Pattern[str], text: str, sign: re.Pattern[str]) -> Iterator[re.Match[str]]:
    """The matches in those stretches between blanks that have a `sign`."""
    done = 0
    for found in sign.finditer(text):
        if found.start() >= done:
            start = found.start() - len(_token(text[max(done, found.start() - 80) : found.start()][::-1], 0))
            done = found.start() + len(_token(text, found.start()))
            yield from pattern.finditer(text, start, done)


def _token(text: str, start: int) -> str:
    match = _TOKEN.match(text, start)
    return match[0] if match else ""


def _is_personal(passage: Passage, kind: str, match: re.Match[str]) -> bool:
    lower = match[0].lower()
    if kind == "email":
        return lower.partition("@")[0] not in _SHARED_MAILBOXES and not is_of_another(passage, match.start())
    host, _, page = lower.rpartition("://")[2].partition("/")
    if page and not _PROFILE_SITES.isdisjoint(host.split(".")):
        return not page.startswith(("company/", "jobs/"))
    is_labelled = has_any("sites", passage.field) or _OWN_LINK.search(
        passage.lower, max(0, match.start() - 20), match.start()
    )
    return bool(is_labelled) and not is_of_another(passage, match.start())


def names(members: Sequence[Subject]) -> Iterator[Cue]:
    """One cue for a whole name, however many parts it has. "Silva, Ana" is a surname and a given name."""
    for person, occurrences in members:
        runs: list[list[Occurrence]] = []
        for each in occurrences:
            if each.stays or _is_in_an_account(each):
                continue
            if runs and _goes_on(runs[-1][-1], each):
                runs[-1].append(each)
            else:
                runs.append([each])
        values = _values(person, runs)
        for run in runs:
            passage = run[0].passage
            end = run[-1].end
            if suffix := _SUFFIX.match(passage.text, end):
                end = suffix.end()
            start = run[0].start
            if particle := _PARTICLE_BEFORE.search(passage.text, max(0, start - 12), start):
                start = particle.start()
            title = _PLAIN_TITLE.search(passage.text, max(0, start - 6), start)
            if title and passage.text[start].islower():
                # Before a word in lower case, nothing else takes it for a title.
                yield Cue("gender", "title", passage, *title.span())
            if passage.text.count('"', run[0].start, end) % 2 and passage.text[end : end + 1] == '"':
                end += 1
            if passage.text.count("(", run[0].start, end) > passage.text.count(")", run[0].start, end):
                end += passage.text[end : end + 1] == ")"
            yield Cue("names", _kind(run), passage, start, end, owner=person, values=values)


def _goes_on(last: Occurrence, each: Occurrence) -> bool:
    if last.passage is not each.passage or each.start < last.end or each.part == last.part:
        return False
    gap = each.passage.text[last.end : each.start]
    if (
        "," in gap
        or "{" in gap
        or (". " in gap and len(last.text) > 1)
        or ("\n" in gap and last.part.role == "family")
    ):
        return False
    return bool(_INSIDE_A_NAME.fullmatch(gap) or _BETWEEN.fullmatch(gap))


def _kind(run: Sequence[Occurrence]) -> str:
    roles = {each.part.role for each in run}
    first = run[0]
    if "family" in roles and ("given" in roles or "nickname" in roles or first.part.role == "initial"):
        return "name"
    if (
        "given" in roles
        and run[-1].part.role == "initial"
        and not first.passage.text.endswith(", ", 0, first.start)
    ):
        return "name"
    if "family" in roles or _TITLE.search(first.passage.text, max(0, first.start - 8), first.start):
        return "surname"
    return "given name"


def _values(person: Person, runs: Sequence[Sequence[Occurrence]]) -> dict[str, str]:
    """What each placeholder is restored to: the fullest spelling, and in capitals only if all are."""
    spelled: dict[str, list[str]] = {}
    parts: dict[str, list[str]] = {}
    for run in runs:
        passage = run[0].passage
        written = " ".join(as_written(passage, run[0].start, run[-1].end).replace("_", " ").split())
        if "\n" in passage.text[run[0].start : run[-1].end]:
            written = written.replace("# ", "")
        if suffix := _SUFFIX.match(passage.text, run[-1].end):
            written += suffix[0]
        spelled.setdefault(_kind(run), []).append(written)
        for each in run:
            if not each.initial:
                parts.setdefault(each.part.role, []).append(as_written(passage, each.start, each.end))
    listed: dict[str, list[str]] = {part.role: [part.text] for part in reversed(person.parts)}
    values = {}
    for kind, role in (("given name", "given"), ("surname", "family")):
        if options := spelled.get(kind) or parts.get(role) or listed.get(role):
            values[kind] = max(options, key=str.istitle) if any(map(str.istitle, options)) else options[0]
    if "name" in spelled:
        values["name"] = max(
            spelled["name"],
            key=lambda name: (
                name.count(".") == 0 or name.count(" ") > 1,
                not name.isupper() and not name.islower(),
                len(name),
            ),
        )
    else:
        values["name"] = " ".join(dict.fromkeys(values.values())) or person.name
    return {"given name": values["name"], "surname": values["name"]} | values
