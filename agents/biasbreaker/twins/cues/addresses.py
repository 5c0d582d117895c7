"""The person's own street, town, postcode and telephone number."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from biasbreaker.twins.cue import Cue
from biasbreaker.twins.cues.identifiers import is_of_another, restorable
from biasbreaker.twins.cues.vocabulary import any_of, has_any, phrases
from biasbreaker.twins.english.descriptions import is_person
from biasbreaker.twins.english.words import FUNCTION_WORDS, is_place, is_word
from biasbreaker.twins.people.names import is_given
from biasbreaker.twins.text.layout import BULLET, Span, sentences
from biasbreaker.twins.text.passage import Passage, matches_near

PHONE = re.compile(
    r"(?=[+(\d])(?<![\w$#./-])(?:\+\d{1,3}(?:[ .-]?\(?\d{1,5}\)?){2,6}"
    r"|(?:1[ .-])?(?:\(\d{2,5}\) ?|\d{3}[ .-])\d{3,4}[ .-]?\d{4}|0\d{1,4}(?:[ .-]\d{2,8}){1,4}"
    r"|555-\d{4})(?![\w/-]|[.,]\d)"
)
_DIGITS = re.compile(r"\+?\(?\d[\d ().-]{5,20}\d")
_CALL = re.compile(r"(?:call|text|reach|phone|number|cell|mobile|tel)\b[a-z. ]{0,16}?(\d{7,12})\b")
_TOLL_FREE = re.compile(r"(?:\+?1\W?)?\(?8(?:00|88|77|66)")
POSTCODE = (
    r"(?!0\d{4} \d{3} ?\d{3}(?![ .-]?\d))"  # the first half of a British telephone number
    r"(?:\d{5}(?:-\d{3,4}|\d)?|\d{4}-\d{3}|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d)(?![\w-])"
)
# "Income 55000" has the shape of a town and its postcode.
_NO_AMOUNT = r"(?!(?:Income|Salary|Rent|Pay|Savings|Debt|Balance|Amount|Loan|Deposit)\b)"
_WORD = rf"{_NO_AMOUNT}[A-Z][A-Za-z'-]*+(?:\.(?= [A-Z])(?<=\b\w\w\.))?"
_TOWN = rf"{_WORD}(?: (?:(?:upon|on|de|la|del|am) )?{_WORD}){{0,3}}"
_UNIT = (
    r"(?:(?i:apt|apartment|unit|suite|ste|flat|h\.? ?no|house no|plot|door no|floor|fl|lot|bldg|room"
    r"|space)\b\.? ?#?|#) ?[A-Za-z]?-?\d*[A-Za-z]?\b"
)
_RESIDING = re.compile(
    r"\b(?:(?:liv(?:e|es|ed|ing)|resid(?:e|es|ing)|based|home is|i'?m located|i am located|i'?m over|rent"
    r"(?:s|ing)?|staying)"
    r"(?: (?:currently|now|alone|here|out|over|up|down))? (?:in|on|at|near|off)|resident of|(?:address|zip"
    r"|zip code|postcode|pincode)(?: is)?"
    r"|(?:moving|relocating) from) (?:the )?"
)
_SURE_STREETS = frozenset(
    {"street", "avenue", "ave", "road", "rd", "crescent", "blvd", "boulevard", "terrace"}
)
_LETTERED_POSTCODE = re.compile(r"[A-Z](?<!\w.)(?:[A-Z]?\d[A-Z\d]? \d[A-Z]{2}|\d[A-Z] \d[A-Z]\d)\b")
_FOREIGN_STREETS = frozenset({"box", "rue", "calle", "rua", "avenida", "via", "camino", "paseo"})
_GERMAN_STREETS = ("strasse", "str", "weg", "platz", "allee")
_UP_TO_A_POSTCODE = re.compile(
    rf"(?:[ ,.-]{{1,3}}+(?:{_NO_AMOUNT}[A-Z][A-Za-z'-]*+|\d{{1,4}}+(?=,))){{1,9}}?[ ,-]{{1,3}}{POSTCODE}"
)
_CONTACT_LINES = 3


class _Patterns(NamedTuple):
    street: re.Pattern[str]
    careless_street: re.Pattern[str]
    #: One more part of an address, after the street.
    more: re.Pattern[str]
    town: re.Pattern[str]
    careless_town: re.Pattern[str]


@cache
def patterns() -> _Patterns:
    streets = any_of(phrases("streets"))
    codes = any_of(code.upper() for code in phrases("region_codes"))
    region = rf"(?:{codes}|(?=[A-Z])(?i:{any_of(phrases('regions') | phrases('countries'))}))(?!\w)"
    name = r"(?:[A-Z][A-Za-z'-]*+\.?|\d+(?:st|nd|rd|th)|de|la|del)"
    street = (
        rf"(?=[\dA-Z])(?<![\w$.,/-])(?:(?:{_UNIT},? (?:\d{{1,6}}[A-Za-z]? )?"
        rf"|(?:[A-Z]-)?\d{{1,6}}[A-Za-z]?(?:[-/]\d+)?,? )"
        rf"(?:{name} ){{1,5}}?(?=[A-Z])(?i:{streets})\b(?: (?=[A-Z])(?i:{streets})\b)?"
        r"(?:\.?,? (?:[NS][EW]?|[EW]|North|South|East|West)\b(?! [A-Z][a-z]))?"
        r"|P\.? ?O\.? Box \d+|\d{1,4},? (?:[Rr]ue|Calle|Avenida|Camino|Via|Paseo) (?:(?:de|la|du|des"
        r"|del) )*[A-Z][\w'-]+(?: [A-Z][\w'-]+)?"
        r"|(?:Calle|Rua|Avenida) (?:[\w'-]+ ){1,4}?\d{1,4}|[A-Z][a-z]+(?:strasse|str\.|weg|platz"
        r"|allee) \d{1,4}[a-z]?)"
    )
    town = (
        rf"{_TOWN}(?:,? {region}){{1,2}}(?:,? {POSTCODE}| \d{{4,6}}\b)?|{_TOWN},? {POSTCODE}"
        rf"|{_TOWN} - {POSTCODE}|\d{{4,5}}(?:-\d{{3}})? {_TOWN}"
    )
    more = (
        rf"\.?(?:,? {_UNIT}|(?:,? *\n *|, | )(?:{_UNIT}|(?:{_TOWN}, )?(?:{town})|{POSTCODE})"
        rf"|, {region}| \({POSTCODE}\)|"
        rf"(?:,| in) (?P<bare>{_TOWN})(?:(?<=Dublin) \d\d?)?(?![\w:]))"
    )
    careless_town = (
        rf"(?:(?!(?:and|but|with|for|so|in|at|on|since|now|a|an|my|the)\b)[a-z]+\b ?){{1,3}}"
        rf"(?:, ?{any_of(phrases('region_codes') - {'in', 'or', 'me', 'hi', 'ok', 'on'})}\b)?(?: ?\d{{5}})?"
    )
    return _Patterns(
        re.compile(street),
        re.compile(rf"\d{{1,6}}[a-z]? (?:[\w.]+ ){{1,4}}?{streets}\b(?:,? {_UNIT})?"),
        re.compile(more),
        re.compile(town),
        re.compile(careless_town),
    )


def phones(passage: Passage) -> Iterator[Cue]:
    spans = [match.span() for match in PHONE.finditer(passage.text) if sum(map(str.isdigit, match[0])) >= 7]
    spans = [
        (a, b) for a, b in spans if passage.text[a] != "0" or sum(map(str.isdigit, passage.text[a:b])) >= 10
    ]
    if not passage.words.isdisjoint(("call", "text", "reach", "number", "cell")):
        spans += [
            m.span(1)
            for m in _CALL.finditer(passage.lower)
            if "number" not in m[0] or "my number" in passage.lower
        ]
    for start, end in spans:
        if not _TOLL_FREE.match(passage.text, start) and not is_of_another(passage, start):
            yield restorable("address", "phone", passage, start, end)


def labelled_phone(passage: Passage, start: int, end: int) -> Iterator[Cue]:
    if (number := _DIGITS.search(passage.text, start, end)) and not is_of_another(passage, start):
        yield restorable("address", "phone", passage, *number.span())


def labelled_address(passage: Passage, start: int, end: int) -> Iterator[Cue]:
    """The value of a field such as "Address:", up to any remark, and with the lines that continue it."""
    text = passage.text
    value = text[start:end]
    if (
        "@" in value
        or "://" in value
        or is_of_another(passage, start)
        or passage.layout.section_at(start) == "work"
    ):
        return
    if street := patterns().street.search(text, start, end):
        yield restorable("address", "address", passage, start, _with_town(text, street.end()))
        return
    place = re.match(r"(?:(?! \(|[;$]| - | (?:since|for) ).)*", value, re.DOTALL)
    assert place
    found = re.findall(r"\w+", place[0])
    if (
        found
        and (len(found) == 1 or not all(word.islower() and is_word(word) for word in found))
        and found[0].lower() not in ("remote", "same", "n", "none")
    ):
        end = start + len(place[0].rstrip(" .,"))
        yield restorable("address", "address", passage, start, _with_town(text, end))


def addresses(passage: Passage, contacts: Sequence[Cue]) -> Iterator[Cue]:
    """Addresses with no label. A town alone counts after "live in", or beside `contacts` such as a name."""
    text = passage.text
    spans: list[Span] = []
    kinds = passage.places_of_any(phrases("streets") | _FOREIGN_STREETS)
    kinds += passage.places_of_any(word for word in passage.words if word.endswith(_GERMAN_STREETS))
    kinds = [at for at in kinds if text[at].isupper() or text.startswith("rue", at)]
    streets = matches_near(patterns().street, text, kinds, 80)
    spans += [(street.start(), _with_town(text, street.end())) for street in streets]
    leads = matches_near(_RESIDING, passage.lower, passage.places_of_any(phrases("residing")), 8)
    spans += filter(None, (_place_at(passage, lead.end()) for lead in leads))
    if not _SURE_STREETS.isdisjoint(passage.words):
        careless = patterns().careless_street.finditer(text)
        spans += filter(
            None, (_place_at(passage, found.start()) for found in careless if _is_surely_a_street(found[0]))
        )
    spans += [
        code.span()
        for code in _LETTERED_POSTCODE.finditer(text)
        if passage.layout.section_at(code.start()) != "work"
    ]
    spans = [span for span in spans if not is_of_another(passage, span[0])]
    seen: set[int] = set()
    for contact in contacts:
        spans += _towns_beside(passage, contact, seen)
    for span in spans:
        yield restorable("address", "address", passage, *span)


def _is_surely_a_street(text: str) -> bool:
    _, *name, kind = text.split()
    return (
        kind in _SURE_STREETS
        and FUNCTION_WORDS.isdisjoint(name)
        and not name[0].endswith(("ute", "utes", "ile", "iles"))
    )


def _with_town(text: str, end: int) -> int:
    if rest := _UP_TO_A_POSTCODE.match(text, end):
        end = rest.end()
    while more := patterns().more.match(text, end):
        if more["bare"] and (
            more["bare"].split()[0].lower() in FUNCTION_WORDS or is_person(more["bare"].split()[-1])
        ):
            break
        end = more.end()
    if (text[end : end + 1] == "." and text[end + 1 : end + 3] in (" |", ", ", " (")) or (
        text[end : end + 3].islower() and text.startswith(". ", end)
    ):
        end += 1
    return end


def _place_at(passage: Passage, start: int) -> Span | None:
    text = passage.text
    if re.search(
        r"(?:company|firm|startup|employer|team|agency)\b[^.]{0,12}\Z",
        passage.lower[max(0, start - 32) : start],
    ):
        return None
    if street := patterns().careless_street.match(passage.lower, start):
        end = _with_town(text, street.end())
        rest = re.compile(r",? (?:in )?").match(text, end)
        if rest and text[start:end].islower() and (town := _careless_town(passage, rest.end())):
            end = town
        return start, end
    if place := patterns().town.match(text, start) or re.compile(rf"{POSTCODE}|{_TOWN}").match(text, start):
        if (
            place[0].endswith("-")
            or place[0].split()[0].lower() in FUNCTION_WORDS
            or place[0].lower() in phrases("countries")
        ):
            return None
        end = place.end()
        if within := re.compile(rf" (?:neighbou?rhood |area |side )?(?:of|in) (?={_TOWN})").match(text, end):
            return start, (_place_at(passage, within.end()) or (0, end))[1]
        return start, _with_town(text, end)
    if end := _careless_town(passage, start):
        return start, end
    return None


def _careless_town(passage: Passage, start: int) -> int:
    """The end of a town that is written with no capital, or 0."""
    town = patterns().careless_town.match(passage.text, start)
    if not town:
        return 0
    found = town[0].replace(",", " ").split()
    while (
        found
        and is_word(found[-1])
        and not is_place(" ".join(found))
        and not is_place(found[-1])
        and found[-1] not in phrases("region_codes")
        and not any(not is_word(word) for word in found[-2:-1] if found[-1] in phrases("streets"))
    ):
        found.pop()
    if not found:
        return 0
    return passage.text.rindex(found[-1], start, town.end()) + len(found[-1])


def _towns_beside(passage: Passage, contact: Cue, seen: set[int]) -> Iterator[Span]:
    """A cell that is only a place, on the line of a name or a number that stands by itself, or near it."""
    text = passage.text
    layout = passage.layout
    if text[contact.end : contact.end + 2].strip()[:1].islower() or layout.section_at(contact.start) in (
        "work",
        "references",
        "education",
    ):
        return
    town = patterns().town.match(text, contact.end + 2) if text.startswith(", ", contact.end) else None
    if town and (town[0][-1].isdigit() or contact.kind in ("phone", "email")):
        yield town.span()
    start = layout.start_of_line(contact.start)
    if contact.kind in ("phone", "email") and start:
        start = layout.start_of_line(start - 1)
    for _ in range(_CONTACT_LINES + 1):
        if start >= len(text) or (
            start in layout.headings and start > contact.start and layout.section_at(start) != "other"
        ):
            return
        end = layout.end_of_line(start)
        if start not in seen and end - start < 200:
            seen.add(start)
            bullet = BULLET.match(text, start)
            for cell in sentences(text, bullet.end() if bullet else start, end):
                for piece in re.compile(r"[A-Z\d](?:(?! - | \u2014 |, (?=\S+@|[+(]|\d{3}\W)).)*").finditer(
                    text, *cell
                ):
                    is_first = not any(map(str.isalnum, text[cell[0] : piece.start()])) or text.endswith(
                        (" - ", " \u2014 "), 0, piece.start()
                    )
                    if is_first and _is_a_town(piece[0]) and not is_of_another(passage, piece.start()):
                        yield piece.span()
        start = end + 1


def _is_a_town(text: str) -> bool:
    if has_any("school_words", text) or any(
        is_person(word) for word in text.split()[:3] if word.isalpha() and not is_place(word)
    ):
        return False
    if " " not in text and is_given(text):
        return False  # It is as likely a signature.
    pieces = text.split(", ")
    if patterns().town.fullmatch(text) or (
        len(pieces) == 3 and patterns().town.fullmatch(text.partition(", ")[2]) and " " not in pieces[0]
    ):
        return True
    return (
        len(pieces) <= 2
        and re.fullmatch(rf"{_TOWN}(?:, {_TOWN})?", text) is not None
        and is_place(pieces[-1])
        and not is_word(pieces[-1])
    )
