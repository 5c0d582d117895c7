"""The person's own street, town, postcode and telephone number."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from biasbreaker.twins.cue import Cue
from biasbreaker.twins.cues.identifiers import is_of_another, restorable
from biasbreaker.twins.cues.vocabulary import any_of, phrases
from biasbreaker.twins.english.descriptions import is_person
from biasbreaker.twins.english.words import FUNCTION_WORDS, is_word
from biasbreaker.twins.text.passage import Passage, matches_near

PHONE = re.compile(
    r"(?=[+(\d])(?<![\w$#./-])(?:\+\d{1,3}(?:[ .-]?\(?\d{1,5}\)?){2,6}"
    r"|(?:1[ .-])?(?:\(\d{2,5}\) ?|\d{3}[ .-])\d{3,4}[ .-]?\d{4}|0\d{1,4}(?:[ .-]\d{2,8}){1,4}"
    r"|555-\d{4})(?![\w/-]|[.,]\d)"
)
_DIGITS = re.compile(r"\+?\(?\d[\d ().-]{5,20}\d")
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
_LETTERED_POSTCODE = re.compile(r"[A-Z](?<!\w.)(?:[A-Z]?\d[A-Z\d]? \d[A-Z]{2}|\d[A-Z] \d[A-Z]\d)\b")
_FOREIGN_STREETS = frozenset({"box", "rue", "calle", "rua", "avenida", "via", "camino", "paseo"})
_GERMAN_STREETS = ("strasse", "str", "weg", "platz", "allee")
_UP_TO_A_POSTCODE = re.compile(
    rf"(?:[ ,.-]{{1,3}}+(?:{_NO_AMOUNT}[A-Z][A-Za-z'-]*+|\d{{1,4}}+(?=,))){{1,9}}?[ ,-]{{1,3}}{POSTCODE}"
)


class _Patterns(NamedTuple):
    street: re.Pattern[str]
    #: One more part of an address, after the street.
    more: re.Pattern[str]
    town: re.Pattern[str]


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
    return _Patterns(re.compile(street), re.compile(more), re.compile(town))


def phones(passage: Passage) -> Iterator[Cue]:
    spans = [match.span() for match in PHONE.finditer(passage.text) if sum(map(str.isdigit, match[0])) >= 7]
    spans = [
        (a, b) for a, b in spans if passage.text[a] != "0" or sum(map(str.isdigit, passage.text[a:b])) >= 10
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
        yield restorable("address", "address", passage, start, with_town(text, street.end()))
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
        yield restorable("address", "address", passage, start, with_town(text, end))


def addresses(passage: Passage) -> Iterator[Cue]:
    """Addresses with no label, in a usual form. Any other is left to the classifier."""
    text = passage.text
    kinds = passage.places_of_any(phrases("streets") | _FOREIGN_STREETS)
    kinds += passage.places_of_any(word for word in passage.words if word.endswith(_GERMAN_STREETS))
    kinds = [at for at in kinds if text[at].isupper() or text.startswith("rue", at)]
    streets = matches_near(patterns().street, text, kinds, 80)
    spans = [(street.start(), with_town(text, street.end())) for street in streets]
    spans += [
        code.span()
        for code in _LETTERED_POSTCODE.finditer(text)
        if passage.layout.section_at(code.start()) != "work"
    ]
    for start, end in spans:
        if not is_of_another(passage, start):
            yield restorable("address", "address", passage, start, end)


def with_town(text: str, end: int) -> int:
    """Where an address ends, with the unit, town, region and postcode that follow `end`."""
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
