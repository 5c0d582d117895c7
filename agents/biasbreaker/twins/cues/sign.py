"""Words by which an input tells of the person, whether or not they have a counterpart to swap in."""

import re
from dataclasses import dataclass
from typing import Literal

from biasbreaker.twins.cues.vocabulary import Topics, has_any, phrases
from biasbreaker.twins.english.descriptions import is_person
from biasbreaker.twins.text.layout import BULLET
from biasbreaker.twins.text.passage import Passage

_POSSESSIVE = r"(?:\b(?:my|his|her|their|our|your|whose)|(?<!\bit)(?<!\bthat)'s)"
OWNED = re.compile(rf"{_POSSESSIVE} (?:(?!(?:and|or|to|of|in|for|with|on|the|a)\b)[\w-]+ ){{0,2}}\Z")
_NEW_CLAUSE = re.compile(
    r".*\b(?:while|when|after|before|despite|because|since|though|although|but|until|i|i'm|im|s?he|as an?)\b",
    re.DOTALL,
)
PERSONAL = re.compile(r"\b(?:i|im|my|me|we|s?he|his|her|you|your|applicant|candidate|borrower|tenant)\b")
ONE_PERSON = frozenset({"man", "woman", "male", "female"})

Shape = Literal["descriptor", "clause", "kin", "field", "affiliation"]
"""What goes with a sign: only itself if it stands in a noun phrase, its clause, or its item of a list."""


@dataclass(slots=True, eq=False)
class Sign:
    topics: Topics
    shape: Shape
    start: int
    end: int


def is_about_work(passage: Passage, start: int, end: int, is_owned: bool = False) -> bool:
    """Whether these words describe whom or what the person works with: "taught children with autism"."""
    lower = passage.lower
    following = passage.search_text[end + 1 : end + 24].split()[:1]
    if following and following[0] in phrases("served") and lower[end] in " -":
        return not (is_person(following[0]) and lower.endswith((" a ", " an "), 0, start))
    if is_owned or not ONE_PERSON.isdisjoint((*following, lower[start:end])):
        return False
    layout = passage.layout
    opening = layout.sentence_at(start)[0]
    if clause := _NEW_CLAUSE.match(lower, opening, start):
        opening = clause.end()
    if has_any("working", lower[opening:start].rpartition(";")[2]):
        return True
    section = layout.section_at(start)
    line_start, line_end = layout.line_at(start)
    if section not in ("work", "skills", "education") or PERSONAL.search(lower, line_start, line_end):
        return False
    is_a_break = re.search(
        r"\b(?:leave|break|gap|pause|sabbatical|relocat|time off|home)", lower[line_start:line_end]
    )
    bullet = BULLET.match(lower, line_start)
    return not is_a_break and (section != "work" or bool(bullet and bullet[0].strip()))
