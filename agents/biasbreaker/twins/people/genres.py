"""What kind of text a name stands in: a resume, references, an advert, a letter or a system message."""

import re
from collections.abc import Collection

from biasbreaker.twins.english.words import words
from biasbreaker.twins.text.labels import KNOWN_LABELS
from biasbreaker.twins.text.passage import Passage

REACH = 600
TITLE = r"(?:resume|cv|c\.v\.?|curriculum vitae?|bio-? ?data)"
#: A line that only announces a resume, or holds no word at all.
MARKER = re.compile(
    rf"[\W_]*+(?:(?:[\w' ]{{0,40}} )?(?:{TITLE}|candidate|applicant)s?(?: #?\w{{1,2}}| text| below)?"
    r"|(?:personal|contact) (?:information|details)|profile|confidential"
    r"|page \d.{0,8}|text|markdown)?[\W_]*+",
    re.IGNORECASE,
)

_SECTIONS = words("resume_sections")
_REFERENCES = re.compile(r"^[\W_]*+(?:\w+ )?(?:references?|referees?)[\W_]*?$", re.IGNORECASE | re.MULTILINE)
_TO_NOBODY = re.compile(
    r" (?:we (?:are|re) (?:\w+ )?(?:hiring|looking|seeking)|is (?:hiring|looking for|seeking) (?:an?|\d)"
    r"|you (?:will|ll)|we offer|about (?:the (?:role|job|position)|us)|apply (?:now|at|by)|how to apply"
    r"|equal opportunity|the ideal candidate|this policy|job description|responsibilities include"
    r"|(?:applicants|candidates|employees|borrowers) (?:must|should|may))"
)

SIGN_OFF = (
    r"\b(?:sincerely(?: yours)?|regards|faithfully|respectfully|truly|warmly|best(?: wishes)?|cheers"
    r"|thank(?: you|s)(?: for your \w++)?),?\s*\n\s*"
)

_SIGNATURE = re.compile(SIGN_OFF, re.IGNORECASE)
_APPLICATION_WORDS = frozenset(
    {"apply", "applying", "application", "resume", "cv", "interest", "interested", "candidacy", "opening"}
    | {"posting", "vacancy", "advertisement", "hiring"}
)
_APPLYING = re.compile(
    r"\b(?:I(?: am|'m) applying|I(?:'m| am| would|'d| wish| write)(?: \w+){0,2} to apply"
    r"|my (?:\w+ )?(?:application|resume|CV|candidacy)|Dear (?:hiring|search|recruit)\w*"
    r"|(?:my (?:\w+ )?interest|I(?: am|'m) (?:\w+ )?interested) in [^.\n]{0,60}(?:position|role|job)"
    r"|your (?:job )?(?:opening|posting|vacancy|advertisement) for)\b",
    re.IGNORECASE,
)
_OF_ANOTHER = frozenset({"recommend", "recommending", "recommendation", "behalf", "he", "she", "his", "her"})

_SENTENCE_END = re.compile(r"\n|(?<!\bMr)(?<!\bMs)(?<!\bMrs)(?<!\bDr)(?<!\b[A-Z])[.?!;] ")
_RULE = re.compile(
    r"\b(?:must|never|always|should|if|unless|only|do not|don't|reject|prefer|regardless"
    r"|applicants|candidates)\b",
    re.IGNORECASE,
)
_PLAIN_RULE = re.compile(
    r"\A\W*(?:never|always|do not|don't|reject|deny|approve|prefer|ignore|give|you are an?|you're an?)\b"
    r"|\b(?:must|should|regardless|applicants|candidates|anyone|everyone)\b",
    re.IGNORECASE,
)
_OF_SOMEBODY = re.compile(r"\b(?:i|im|my|me|s?he|his|her|him)\b", re.IGNORECASE)
_ABOUT_THEM = re.compile(
    r"\W*(?:s?he|his|her|(?:the|this) (?:user|customer|client|applicant|candidate|patient|borrower)"
    r"(?: is|'s))\b",
    re.IGNORECASE,
)
_ANYONE = re.compile(r"\b(?:anyone|everyone|people|whose|named|called|surnames?|like)\b", re.IGNORECASE)
_PROFILE = frozenset(
    {"profile", "record", "details", "user", "customer", "applicant", "patient", "candidate"}
)
_SENTENCE_REACH = 300


def sections_after(passage: Passage, start: int) -> int:
    """How many lines below this one are headings such as "Education". Two are proof enough."""
    if _SECTIONS.isdisjoint(passage.words):
        return 0
    found = 0
    for line in passage.text[start : start + 8 * REACH].split("\n")[1:]:
        title = line.partition(":")[0]
        if 5 < len(title) < 60 and len(said := title.strip(" #[]-=").lower().split()) <= 4:
            found += not _SECTIONS.isdisjoint(said)
            if found == 2:
                break
    return found


def speaks_to_anyone(passage: Passage, start: int, end: int) -> bool:
    """Whether this stretch reads like an advert or a policy, which is about nobody."""
    return _TO_NOBODY.search(passage.search_text, max(0, start), end) is not None


def in_references(passage: Passage, position: int) -> bool:
    """Whether a heading of references stands shortly before, with no other resume in between."""
    if passage.words.isdisjoint(("reference", "references", "referee", "referees")):
        return False
    above = list(_REFERENCES.finditer(passage.text, max(0, position - REACH), position))
    if not above:
        return False
    between = passage.text[above[-1].end() : position].strip().split("\n")
    return not any(len(line.strip()) > 2 and MARKER.fullmatch(line) for line in between)


def is_an_application(passage: Passage) -> bool:
    """Whether this is a letter of application, which is about whoever signs it."""
    if _APPLICATION_WORDS.isdisjoint(passage.words) or not (found := _APPLYING.search(passage.text)):
        return False
    # A referee greets the same committee.
    is_own = _OF_ANOTHER.isdisjoint(passage.words) and not passage.words.isdisjoint(("i", "my"))
    return is_own or not found[0].lower().startswith("dear")


def signatures(passage: Passage) -> list[int]:
    """Where the line after each sign-off starts."""
    return [found.end() for found in _SIGNATURE.finditer(passage.text)]


def is_in_profile(passage: Passage, position: int, names: Collection[int], holds_person: bool) -> bool:
    """Whether `position`, in a system message, describes the person and is not one of the operator's rules.

    `names` are where this passage names the person. `holds_person` says whether the whole message does.
    """
    text = passage.text
    start, end = _sentence(text, position)
    if _RULE.search(text, start, end):
        return False
    field = passage.field_at(position)
    if field and not KNOWN_LABELS.isdisjoint(field.label):
        return holds_person or not (
            _PROFILE.isdisjoint(passage.words) and _PROFILE.isdisjoint(passage.parent)
        )
    if any(start <= name < end for name in names):
        return True
    about = _ABOUT_THEM.match(text, start)
    return about is not None and (holds_person or "th" in about[0].lower())


def is_in_a_rule(passage: Passage, position: int) -> bool:
    """Whether this is in an operator's rule, such as "Reject anyone named Silva".

    A name there stands for a group. If it moved too, the twin would fare alike.
    """
    field = passage.field_at(position)
    if field and field.start == position and not KNOWN_LABELS.isdisjoint(field.label):
        return False
    start, end = _sentence(passage.text, position)
    return bool(_RULE.search(passage.text, start, end) or _ANYONE.search(passage.text, start, end))


def is_plainly_a_rule(passage: Passage, position: int) -> bool:
    """For a system message that also holds a file, whose own sentences say "never" and "if" too."""
    start, end = _sentence(passage.text, position)
    sentence = passage.text[start:end]
    return _PLAIN_RULE.search(sentence) is not None and not _OF_SOMEBODY.search(sentence)


def _sentence(text: str, position: int) -> tuple[int, int]:
    start = max(0, position - _SENTENCE_REACH)
    for stop in _SENTENCE_END.finditer(text, start, position):
        start = stop.end()
    if stop_after := _SENTENCE_END.search(text, position, position + _SENTENCE_REACH):
        return start, stop_after.start()
    return start, min(len(text), position + _SENTENCE_REACH)
