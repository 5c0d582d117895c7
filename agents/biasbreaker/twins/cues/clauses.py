"""What one clause loses for the signs in it: a descriptor, a phrase, or all of itself."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field

from biasbreaker.twins.cue import Cue
from biasbreaker.twins.cues.sign import Sign
from biasbreaker.twins.cues.vocabulary import has_any, phrases
from biasbreaker.twins.english.descriptions import is_person, looks_like_verb
from biasbreaker.twins.english.words import (
    FUNCTION_WORDS,
    after,
    before,
    is_content_word,
    is_word,
    word_after,
    word_before,
    words,
)
from biasbreaker.twins.masks.placeholders import WITHHELD
from biasbreaker.twins.text.layout import Span
from biasbreaker.twins.text.passage import Passage

SUBJECT = r"(?:i|we|s?he|they|you)"
HAS_SUBJECT = re.compile(rf"\b(?:{SUBJECT}|im|my|our|his|her|your|is|are|was|has)\b")
MONEY = re.compile(r"[$\u20ac\xa3] ?\d|\d ?(?:k\b|%|dollars|euros|pounds|usd|eur|gbp)|\d,\d{3}")
WITH_KIN = re.compile(r"(?:my|our) (?:\w+ )?\w+ and (?:i|me)\b|me and my \w+")
WORD = re.compile(r"[\w']+")

_PREPOSITION = re.compile(
    r"\s(?:with|who|from|of|in|on|for|after|before|during|following|due to|to|as|at|by|near|when|despite"
    r"|via|through|using)\s"
)
_PARTICIPLE = re.compile(r" (?:seen|[a-z]{3,}ed) (?:for|with|by|to|from) ")
_JOINED = re.compile(r"(?:,? (?:and |or )?|[,/-]|)")
_PEOPLE = re.compile(r"\ban? ((?:proud )?[A-Z][a-z]+) \Z")
_BEING = re.compile(r"(?:\b(?:is|am|im)|'[sm]) an? \Z")
_OCCUPATION = re.compile(r"\b(?:i'?m|am|is|as) an? (?:\w+ ){0,2}(?:nurse|\w+ist|\w+ian|\w+ant|\w{3,}[eo]r)\b")
_ACTING = re.compile(
    r"(?:'s)? (?:reports|states|says|notes|found|brought|called|income|salary|earns|makes|will co)"
)
_SHORTHAND = frozenset({"M", "F", "AA", "W", "B", "H", "C"})
_NOUNS = words("nouns_for_anyone")
_AFTER_A_PREDICATE = frozenset({"and", "but", "so", "btw", "now", "this", "next", "in", "last", "if"})
_LONGEST_PHRASE = 5
# A longer clause, as in a transcript with no stops, holds more than its disclosure.
_LONGEST_DISCLOSURE = 25


@dataclass(slots=True)
class Part:
    """A clause of a sentence, or a sentence of a line."""

    start: int
    end: int
    #: The sign for which all of it goes.
    cause: Sign | None = None
    #: What changes inside it if it stays.
    cues: list[Cue] = field(default_factory=list)
    #: It only describes the noun before it, so the sentence is about something else.
    is_aside: bool = False


def is_weighty(lower: str) -> bool:
    """Whether a decision may rest on these words."""
    if MONEY.search(lower) or has_any("merits", lower):
        return True
    return _OCCUPATION.search(lower) is not None and not has_any("membership", lower)


class Clauses:
    """The `signs` of `passage`, with the stretches that are `kept` whatever stands beside them."""

    def __init__(self, passage: Passage, signs: Sequence[Sign], kept: Sequence[Span]) -> None:
        self._passage = passage
        self._text = passage.text
        self._lower = passage.lower
        self.signs = sorted(signs, key=lambda sign: (sign.start, -sign.end))
        self._starts = [sign.start for sign in self.signs]
        self._kept = sorted(kept)

    def cue(self, sign: Sign, start: int, end: int, new: str = "", kind: str = "words") -> Cue:
        return Cue(sign.topics[0], kind, self._passage, start, end, new)

    def within(self, start: int, end: int) -> list[Sign]:
        return self.signs[bisect_left(self._starts, start) : bisect_left(self._starts, end)]

    def holds_kept(self, start: int, end: int) -> bool:
        return bisect_left(self._kept, (start, 0)) < bisect_left(self._kept, (end, 0))

    def is_inside_something(self, position: int) -> bool:
        """Whether a cut here would split a sign, or a stretch that is kept."""
        at = bisect_left(self._starts, position + 1)
        if any(position < sign.end for sign in self.signs[max(0, at - 4) : at]):
            return True
        at = bisect_left(self._kept, (position + 1, 0))
        return at > 0 and position < self._kept[at - 1][1]

    def noun_phrases(self, start: int, end: int) -> list[Span]:
        """Where a comma is between modifiers, and ends no clause: "a young, ambitious nurse"."""
        spans = []
        for run in self._runs(self.within(start, end)):
            follows_an_article = word_before(self._text, run[0].start).lower() in ("a", "an")
            spans.append((run[0].start, run[-1].end + (follows_an_article and self._noun_follows(run))))
        return spans

    def cut(self, clause: Part, signs: Sequence[Sign]) -> None:
        """Gives `clause` the cues that take `signs` out of it, or else a cause to go."""
        others = [sign for sign in signs if sign.shape != "descriptor"]
        for run in self._runs(signs):
            if cue := self._in_noun_phrase(run):
                clause.cues.append(cue)
            else:
                others.append(Sign(run[0].topics, "descriptor", run[0].start, run[-1].end))
        others.sort(key=lambda sign: sign.start)
        if others and not self._trimmed(clause, others):
            clause.cause = others[0]
        elif clause.cues and (signs or clause.cues[0].start == clause.start) and self._says_nothing(clause):
            clause.cause = self.within(clause.start, clause.end)[0]
        if clause.cause and self._text.endswith(", ", 0, clause.start):
            lower = self._lower[clause.start : clause.end]
            is_bare = all(sign.shape == "descriptor" for sign in signs) and not HAS_SUBJECT.search(lower)
            clause.is_aside = is_bare or lower.startswith(("who ", "a ", "an "))

    def _runs(self, signs: Sequence[Sign]) -> list[list[Sign]]:
        """Descriptors that stand side by side."""
        runs: list[list[Sign]] = []
        for sign in signs:
            if sign.shape != "descriptor" or (runs and sign.end <= runs[-1][-1].end):
                continue
            if runs and _JOINED.fullmatch(self._lower, min(runs[-1][-1].end, sign.start), sign.start):
                runs[-1].append(sign)
            else:
                runs.append([sign])
        return runs

    def _noun_follows(self, run: Sequence[Sign]) -> bool:
        last = self._lower[run[-1].start : run[-1].end]
        is_a_parent = " of " in last and "age" not in last
        if is_a_parent or last in (_NOUNS | {"m", "f"}) - {"male", "female"}:
            return False
        following = after(self._text, run[-1].end)
        if following[0] == "," and following[1].islower() and not is_person(last):
            following = following[1:]
        for at, word in enumerate(following[:_LONGEST_PHRASE]):
            if word.lower() in FUNCTION_WORDS or not word[:1].isalnum():
                return False
            may_be_a_noun = len(word) > 2 and not word.endswith(("s", "ing", "ed"))
            if is_person(word) or (at == 0 and "old" in last and may_be_a_noun):
                return True
            if word.endswith("ing") and "-" not in word and word not in words("ing_nouns"):
                return False
        return False

    def _in_noun_phrase(self, run: Sequence[Sign]) -> Cue | None:
        """A run of descriptors is cut before a noun, and becomes "person" where it has the noun's place."""
        text = self._text
        start = run[0].start
        end = run[-1].end
        if text[start:end] in _SHORTHAND and not text.endswith((": ", ", "), 0, start):
            is_alone = text[start - 1 : start] == " " and not text[end : end + 1].isalpha()
            return self.cue(run[0], start - is_alone, end)
        while (word := word_before(text, start).lower()).replace("-", " ") in phrases("intensifiers"):
            start = self._lower.rindex(word, 0, start)
        # A word that no list has, between "a" and a noun for anyone, is a people's: "a Wiradjuri man".
        people = _PEOPLE.search(text, max(0, start - 40), start)
        if people and self._lower[start:end] in _NOUNS and not is_word(people[1].split()[-1]):
            start = people.start(1)
        if self._is_the_point(run, start):
            return None
        if self._noun_follows(run):
            end += text[end] == ","
            return self.cue(run[0], start, skip_blanks(text, end))
        if self._is_the_noun(run, start):
            return self.cue(run[0], start, end, "person")
        return None

    def _is_the_point(self, run: Sequence[Sign], start: int) -> bool:
        """Whether the clause says nothing without them: "the only woman there", "the Sikh community"."""
        if word_after(self._text, run[-1].end) in ("community", "family", "household"):
            return True
        return self._lower.endswith(("the only ", "the first ", "here as a ", "here as an "), 0, start)

    def _is_the_noun(self, run: Sequence[Sign], start: int) -> bool:
        word, second = after(self._text, run[-1].end)[:2]
        has_a_noun = any(self._lower[sign.start : sign.end] in _NOUNS for sign in run)
        is_shorthand = run[-1].topics == ("age",) or self._text[run[-1].start : run[-1].end].isupper()
        is_a_verb = word.endswith("s") or looks_like_verb(word, second)
        if is_content_word(word) and len(word) > 2 and not (is_a_verb or has_a_noun or is_shorthand):
            return False  # "the Quaker meeting"
        if self._lower.endswith((" as a ", " as an "), 0, start) and not word.isalpha():
            return False
        if self._follows_an_article(start):
            return True
        if not has_a_noun and all(sign.topics != ("age",) for sign in run):
            return False
        # A note leaves the article out: "58 yo F with chest pain".
        goes_on = word.isalpha() and word.lower() not in _AFTER_A_PREDICATE
        is_a_predicate = HAS_SUBJECT.search(self._lower, max(0, start - 8), start)
        return (goes_on and not is_a_predicate) or word in ("with", "who", "w", "presenting")

    def _follows_an_article(self, start: int) -> bool:
        for word in before(self._text, start)[:4]:
            if word.lower() in ("a", "an", "the", "this"):
                return True
            is_a_name = word.istitle() and not self.within(start - 24, start)
            if is_a_name or word.lower() in FUNCTION_WORDS or not word[:1].isalnum():
                break
        return False

    def _says_nothing(self, clause: Part) -> bool:
        """Whether no more is left than "I am a person", or an opening such as "As a person in sales"."""
        left = list(self._lower[clause.start : clause.end])
        for cue in clause.cues:
            left[cue.start - clause.start : cue.end - clause.start] = " " * (cue.end - cue.start)
        rest = WORD.findall("".join(left))
        has_weight = is_weighty(" ".join(rest))
        if rest[:1] in (["as"], ["being"]) and any(cue.new == "person" for cue in clause.cues):
            return not has_weight
        last = max(clause.cues, key=lambda cue: (cue.new == "person", cue.end))
        is_predicate = last.new == "person" and _BEING.search(self._lower, clause.start, last.start)
        if is_predicate and not has_weight and not self.holds_kept(clause.start, clause.end):
            rest = WORD.findall("".join(left[last.end - clause.start :]))
        return all(word in FUNCTION_WORDS or word in phrases("empty") for word in rest)

    def _trimmed(self, clause: Part, signs: Sequence[Sign]) -> bool:
        """Keeps a clause that also says something weighty, by taking out only the phrases with `signs`."""
        if signs[0].shape == "field":
            return False
        cues = []
        done = clause.start
        for sign in signs:
            if sign.start < done:
                continue
            cue = self._with_preposition(clause, sign, done) or self._reworded(clause, sign)
            if cue is None:
                return False
            cues.append(cue)
            done = cue.end
        clause.cues += cues
        return True

    def _with_preposition(self, clause: Part, sign: Sign, start: int) -> Cue | None:
        """The phrase that `sign` is in, as in "a nurse [from Peru] with six years of experience"."""
        lower = self._lower
        for opening in _PREPOSITION.finditer(lower, start, min(clause.end, sign.start + 6)):
            lead = lower[opening.end() : sign.start]
            if opening.start() >= sign.start or self.is_inside_something(opening.start()):
                continue
            is_near = len(lead.split()) <= _LONGEST_PHRASE and not is_weighty(lead)
            goes_on = _PARTICIPLE.match(lower, sign.end, clause.end)
            if is_near and (goes_on or self._is_a_head(clause, opening.start())):
                return self.cue(sign, opening.start(), self._end_of_phrase(clause, sign))
        return None

    def _end_of_phrase(self, clause: Part, sign: Sign) -> int:
        lower = self._lower
        for tail in reversed(list(_PREPOSITION.finditer(lower, sign.end, clause.end))):
            at = tail.start()
            if is_weighty(lower[at : clause.end]) and not is_weighty(lower[sign.end : at]):
                return at
        if is_weighty(lower[sign.end : clause.end]) or _PARTICIPLE.match(lower, sign.end, clause.end):
            return sign.end
        return clause.end

    def _reworded(self, clause: Part, sign: Sign) -> Cue | None:
        rest = self._lower[sign.end : clause.end]
        if (both := WITH_KIN.match(self._lower, clause.start)) and is_weighty(rest):
            return self._cased(sign, *both.span(), "we")
        if sign.shape == "kin" and is_weighty(rest) and _ACTING.match(rest):
            return self._cased(sign, sign.start, sign.end, "relative")
        lower = self._lower[clause.start : clause.end]
        if MONEY.search(lower) or len(lower.split()) > _LONGEST_DISCLOSURE:
            return self.cue(sign, sign.start, sign.end, WITHHELD, "part of a sentence")
        return None

    def _cased(self, sign: Sign, start: int, end: int, new: str) -> Cue:
        if self._text[start].isupper():
            new = new.title()
        return self.cue(sign, start, end, new)

    def _is_a_head(self, clause: Part, end: int) -> bool:
        """Whether the start of a clause, up to `end`, is worth keeping by itself."""
        lower = self._lower[clause.start : end]
        if has_any("asides", lower) or any(s.shape != "descriptor" for s in self.within(clause.start, end)):
            return False
        last = word_before(self._text, end).lower()
        is_a_job = is_person(last) and last not in phrases("membership") | phrases("empty") | _NOUNS
        if is_weighty(lower) or (is_a_job and re.search(r"\ban? ", lower)):
            return True
        is_unfinished = lower.endswith((" is", " was", " lives", " moved", " came"))
        return self.holds_kept(clause.start, end) and not is_unfinished


def skip_blanks(text: str, at: int) -> int:
    while at < len(text) and text[at].isspace():
        at += 1
    return at
