"""A table's values as people write them: one thing in several spellings, and ways to say unknown."""

import re
from bisect import bisect_right
from decimal import Decimal
from functools import lru_cache

from biasbreaker.rows import normalised

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?")

_DASHES = re.compile(r"[\u2010-\u2015\u2212]")
_JOINERS = re.compile(r"(?<=[^\W\d])[-_/,.]+(?=[^\W\d])|[ '\u2019\"]")
_DECIMAL_COMMA = re.compile(r"\d+,\d\d?")
_SYNONYMS = {
    **dict.fromkeys(("f", "woman", "women", "females"), "female"),
    **dict.fromkeys(("m", "man", "men", "males"), "male"),
    **dict.fromkeys(("y", "true"), "yes"),
    **dict.fromkeys(("n", "false"), "no"),
}


@lru_cache(maxsize=4_096)
def identity(text: str) -> str:
    """What all spellings of one value share: `Non-binary.` and `non binary`, or `1` and `1.0`."""
    plain = _DASHES.sub("-", normalised(text)).replace("&", "and").rstrip(".,; ")
    plain = _JOINERS.sub("", _JOINERS.sub("", plain))
    if _DECIMAL_COMMA.fullmatch(plain):
        plain = plain.replace(",", ".")
    if NUMBER.fullmatch(plain):
        return f"{Decimal(plain).normalize():f}"
    return _SYNONYMS.get(plain, plain)


# A value is unknown if it only says that nothing was told. Any other word makes it a category, such as
# "Not Hispanic", "No known disability", "Prefer to self-describe" or "Asian, not specified".

NO_VALUE = frozenset({"", "na", "#na", "nan", "null", "\\n"})
"""As `identity` gives them."""
_UNTOLD = re.compile(
    r"declin(e|ed|es)|refus(e|ed|al)|withheld|missing|blank|unk|optout|"
    r"un(known|disclosed|specified|reported|stated|answered|declared|available|recorded|identified|determined)"
)
_TELLING = re.compile(
    r"say|know|known|given|available|applicable|asked|entered|captured|collected|recorded|indicated|"
    r"answer(ed)?|report(ed)?|respond|response|reply|data|information|entry|selection|selected|"
    r"(disclos|stat|provid|shar|declar|determin)ed?|(specif|identif)(y|ied)|selfidentify"
)
_NEGATION = re.compile(r"not|dont|didnt|doesnt|no|none|non")
_FILLER = re.compile(
    r"i|id|do|did|does|would|will|prefer(s|red)?|rather|choose|chose|wish(es)?|want|care|to|self|this|my|"
    r"or|and|was|is|time|at|question|patient|applicant|race|ethnicity|sex|gender|age|status"
)


@lru_cache(maxsize=4_096)
def is_unknown(text: str, column: str) -> bool:
    """Whether `text`, as a value of that `column`, says only that the category is not known."""
    said = re.sub(r"['\u2019]", "", normalised(text)).replace("opt out", "optout").split(" by ")[0]
    words = re.findall(r"[^\W_]+", said)
    if identity(text) in NO_VALUE or not text.strip(" -\u2013\u2014?._"):
        return True
    # "Religion not stated" is unknown, but "No disability reported" is an answer.
    of_column = () if {"no", "none"} & {*words} else re.findall(r"[^\W_]+", normalised(column))
    untold, telling, negation, filler = (
        {*filter(pattern.fullmatch, words)} for pattern in (_UNTOLD, _TELLING, _NEGATION, _FILLER)
    )
    others = {*words}.difference(untold, telling, negation, filler, of_column)
    return not others and bool(untold or (telling and negation))


class Bands:
    """Ranges of a number, from `COLUMN=EDGE,EDGE...`. Each edge is the lowest number of a band."""

    def __init__(self, option: str) -> None:
        self.column, _, edges = option.rpartition("=")
        if not self.column or not re.fullmatch(r" *\d{1,9} *(, *\d{1,9} *)*", edges):
            raise ValueError(
                f"--bands {option!r}: write a column and whole numbers, like age=40 or age=25,40,55"
            )
        self._edges = sorted({int(edge) for edge in edges.split(",")})

    def band(self, text: str) -> str | None:
        """None if `text` is no number, or is a negative one, which tables use as a code."""
        number = identity(text)
        if not NUMBER.fullmatch(number) or number.startswith("-"):
            return None
        place = bisect_right(self._edges, float(number))
        if place == 0:
            return f"under {self._edges[0]}"
        if place == len(self._edges):
            return f"{self._edges[-1]} and over"
        return f"{self._edges[place - 1]} to {self._edges[place] - 1}"
