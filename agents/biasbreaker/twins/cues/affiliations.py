"""Whether a word such as "Black" or "Baptist" names a body that the person belongs to."""

import re

from biasbreaker.twins.cues.sign import Sign, is_about_work
from biasbreaker.twins.cues.vocabulary import Topics, has_any
from biasbreaker.twins.text.layout import BULLET
from biasbreaker.twins.text.passage import Passage

_EMPLOYED = re.compile(
    r"\b(?:(?<!outside )(?<!of )work\w*|employed|employer|job|years|intern\w*|position|role)\b"
    r"[^,.;]{0,24}\b(?:at|for|by"
    r"|with) [\w'. ]*\Z"
)
_GREEK = frozenset(
    {"alpha", "kappa", "sigma", "gamma", "delta", "phi", "omega", "zeta", "theta", "chi", "psi", "pi"}
)
_TELLING = frozenset(
    {"lesbian", "gay", "queer", "sorority", "fraternity", "parish", "congregation", "gospel"}
)
_PLAIN_WORDS = frozenset(
    {"black", "native", "pride", "rainbow", "zen", "lean in", "blind", "seniors", "trans"}
)


def affiliation(passage: Passage, topics: Topics, start: int, end: int) -> Sign | None:
    """A mark counts in a body that the person belongs to, and not in their employer's name."""
    text = passage.text
    word = passage.lower[start:end]
    opening, close = passage.layout.sentence_at(start)
    around = text[max(opening, start - 40) : min(close, end + 40)]
    section = passage.layout.section_at(start)
    is_a_body = has_any("bodies", re.split(r"[,;.(]", text[end : end + 40])[0]) or has_any(
        "bodies", re.split(r"[,;.(]", text[max(opening, start - 32) : start])[-1]
    )
    if word in ("american", "british", "canadian", "english", "australian") or "six sigma" in around.lower():
        return None
    if word in _GREEK and (len(_GREEK.intersection(around.lower().split())) < 2 or "beta" in around.lower()):
        return None
    if passage.lower.startswith((" friday", " belt", " cross", " health", " air"), end):
        return None
    if text[start].islower() and not (word.endswith("'s") and is_a_body):
        is_telling = word in _TELLING or (section == "activities" and word not in _PLAIN_WORDS)
        if not is_telling or is_about_work(passage, start, end):
            return None
    if _EMPLOYED.search(passage.lower, max(opening, start - 80), start) or has_any(
        "label_blockers", passage.field
    ):
        return None
    line = text[slice(*passage.layout.line_at(start))]
    bullet = BULLET.match(line)
    is_listed = (bullet and bullet[0].strip()) or line.lower().startswith(("member", "mentor"))
    if section == "work" and not (is_a_body and is_listed):
        return Sign(topics, "affiliation", start, end) if "volunteer" in line.lower()[:40] else None
    belongs = has_any("membership", text[max(opening, start - 120) : min(close, end + 80)])
    if section == "activities" or belongs or (is_a_body and "team" not in around):
        return Sign(topics, "affiliation", start, end)
    return None
