# ruff: noqa: E501, SIM102, SIM201, RUF007, RUF100
"""How much goes with a sign, so that the text reads as if nothing had been disclosed.

A descriptor is cut from its noun phrase. Any other sign takes its clause, and the remarks on it. A clause
that a decision may rest on stays. What is left empty goes too: a sentence, a line, a heading.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from biasbreaker.twins.cue import Cue
from biasbreaker.twins.cues.signs import Sign
from biasbreaker.twins.cues.vocabulary import has_any, phrases
from biasbreaker.twins.english.descriptions import is_person, looks_like_verb
from biasbreaker.twins.english.words import FUNCTION_WORDS, after, before, is_content_word, is_word, words
from biasbreaker.twins.masks.placeholders import WITHHELD
from biasbreaker.twins.text.layout import BULLET, Span, sentences
from biasbreaker.twins.text.passage import Passage

_SUBJECT = r"(?:i|we|s?he|they|you)"
_CONNECTIVE = r"(?:and|but|so|because|since|though|although|while|whereas|which|plus|as well as|cause|cuz|bc)"
_BETWEEN_CLAUSES = re.compile(
    rf"(?:,(?!\d)|;| ?\u2014| -|:(?= ))\s*+(?:{_CONNECTIVE}\s++)?|\s(?:{_CONNECTIVE}|&|as(?= {_SUBJECT}\b))\s++"
)
_LABEL = re.compile(r"(?:\[[^\]\n]{1,24}\] )?[A-Za-z][\w /&'()-]{0,40}: ++")
_PARENTHESES = re.compile(r" ?\([^()]{1,200}+\)")
_OPENING = re.compile(
    rf"(?P<subject>(?:{_SUBJECT}|pt|patient|applicant|the \w+)\b)(?P<verb>'m|'s|'ve| (?:am|is|are|have|has|was)\b)?|im\b"
)
_HAS_SUBJECT = re.compile(rf"\b(?:{_SUBJECT}|im|my|our|his|her|your|is|are|was|has)\b")
_PREPOSITION = re.compile(
    r"\s(?:with|who|from|of|in|on|for|after|before|during|following|due to|to|as|at|by|near|when|despite|via|through|using)\s"
)
_JOINED = re.compile(r"(?:,? (?:and |or )?|[,/-]|)")
_MONEY = re.compile(r"[$\u20ac\xa3] ?\d|\d ?(?:k\b|%|dollars|euros|pounds|usd|eur|gbp)|\d,\d{3}")
_WITH_KIN = re.compile(r"(?:my|our) (?:\w+ )?\w+ and (?:i|me)\b|me and my \w+")
_WORD = re.compile(r"[\w']+")
_BEING = re.compile(r"(?:\b(?:is|am|im)|'[sm]) an? \Z")
_ONLY_DATES = re.compile(r"(?:\W|(?:19|20)\d\d|to|[Pp]resent)*+")
_SHORTHAND = frozenset({"M", "F", "AA", "W", "B", "H", "C"})
_ANSWER = re.compile(r"(?:yes|no|y|n)\b")
_NOUNS = words("nouns_for_anyone")
_VERBS = words("auxiliaries", "only_verbs", "verbs_or_nouns", "wordnet_past_tenses", "wordnet_verbs")
_NEVER_A_NOUN = words("wordnet_adjectives", "adjectives")


@dataclass(slots=True)
class _Part:
    """A clause of a sentence, or a sentence of a line."""

    start: int
    end: int
    #: The sign for which all of it goes.
    cause: Sign | None = None
    #: What changes inside it if it stays.
    cues: list[Cue] = field(default_factory=list)
    #: It only describes the noun before it, so the sentence is about something else.
    is_aside: bool = False


class Cutter:
    """Cuts `signs` out of `passage`. A clause stays for the sake of any of `kept`, such as an address."""

    def __init__(self, passage: Passage, signs: Sequence[Sign], kept: Sequence[Span]) -> None:
        self._passage = passage
        self._text = passage.text
        self._lower = passage.lower
        self._signs = sorted(signs, key=lambda sign: (sign.start, -sign.end))
        self._starts = [sign.start for sign in self._signs]
        self._kept = sorted(kept)

    def cues(self) -> list[Cue]:
        found: list[Cue] = []
        gone: list[_Part] = []
        done = 0
        for sign in self._signs:
            if sign.start < done:
                continue
            start = max(done, self._passage.layout.line_at(sign.start)[0])
            done = self._passage.layout.line_at(max(sign.start, sign.end - 1))[1]
            line = self._line(start, done)
            if not line.cause:
                found += line.cues
                continue
            if line.cause.shape == "affiliation":
                done = line.end = self._with_bullets(line)
            if gone and not self._text[gone[-1].end : line.start].strip():
                found.append(self._cue(line.cause, line.start, line.end, kind="line"))
                gone[-1].end = line.end
            else:
                gone.append(line)
        return found + [self._lines(block) for block in gone]

    def _cue(self, sign: Sign, start: int, end: int, new: str = "", kind: str = "words") -> Cue:
        return Cue(sign.topics[0], kind, self._passage, start, end, new)

    def _within(self, start: int, end: int) -> list[Sign]:
        return self._signs[bisect_left(self._starts, start) : bisect_left(self._starts, end)]

    def _holds_kept(self, start: int, end: int) -> bool:
        return bisect_left(self._kept, (start, 0)) < bisect_left(self._kept, (end, 0))

    def _is_inside_something(self, position: int) -> bool:
        at = bisect_left(self._starts, position + 1)
        kept = bisect_left(self._kept, (position + 1, 0))
        return any(position < sign.end for sign in self._signs[max(0, at - 4) : at]) or any(
            position < end for _, end in self._kept[max(0, kept - 1) : kept]
        )

    # Lines

    def _lines(self, block: _Part) -> Cue:
        """Whole lines go with their line break, and with a heading that has nothing else under it."""
        assert block.cause
        text = self._text
        layout = self._passage.layout
        start = block.start
        following = _skip_blanks(text, block.end)
        is_last = following == len(text) or layout.start_of_line(following) in layout.headings
        above = layout.start_of_line(_skip_blanks_back(text, start))
        if set(text[above:start].strip()) <= set("-=_") and above:
            above = layout.start_of_line(above - 1)
        if above in layout.headings and above < start and (is_last or "\n\n" in text[block.end : following]):
            start = above
        if following == len(text):
            return self._cue(block.cause, _skip_blanks_back(text, start), block.end, kind="line")
        end = block.end + 1
        if (start == 0 or text.endswith("\n\n", 0, start)) and text.startswith("\n", end):
            end += 1
        return self._cue(block.cause, start, end, kind="line")

    def _with_bullets(self, line: _Part) -> int:
        """The end of what is listed under a line."""
        own = _depth(self._text, line.start)
        end = line.end
        while end < len(self._text) and _depth(self._text, end + 1) > own:
            end = self._passage.layout.line_at(end + 1)[1]
        return end

    def _line(self, start: int, end: int) -> _Part:
        body = _end_of(BULLET, self._text, start)
        label = _LABEL.match(self._text, body, end)
        if label and not self._within(body, label.end()):
            body = label.end()
        spans: list[Span] = []
        for first, last in sentences(self._text, body, end):
            if spans and self._is_inside_something(spans[-1][1]):
                first = spans.pop()[0]
            spans.append((first, last))
        parts = [self._sentence(*span) for span in spans]
        for earlier, part in zip(parts, parts[1:], strict=False):
            is_answer = self._text[earlier.end - 1] == "?" and _ANSWER.match(self._lower, part.start)
            if earlier.cause and (is_answer or self._is_a_remark(part)):
                part.cause = part.cause or earlier.cause
        cause = next((part.cause for part in parts if part.cause), None)
        left = "".join(self._text[part.start : part.end] for part in parts if not part.cause)
        if cause and (_ONLY_DATES.fullmatch(left) or self._is_one_entry(cause, parts)):
            return _Part(start, end, cause)
        return _Part(start, end, cues=list(self._without_gone(parts, "sentence")))

    def _is_a_remark(self, part: _Part) -> bool:
        """A sentence such as "It has never affected my work", after a disclosure."""
        lower = self._lower[part.start : part.end]
        refers_back = lower.startswith(("it ", "it's ", "this ", "that ", "hope ", "i hope ", "just "))
        return refers_back and has_any("asides", lower) and not _MONEY.search(lower)

    def _is_one_entry(self, cause: Sign, parts: Sequence[_Part]) -> bool:
        """Whether the rest only gives the role, place and dates of an affiliation, and lists no other."""
        if cause.shape != "affiliation" or any(self._text[part.end - 1] in ".!?" for part in parts[:-1]):
            return False
        return not any(self._is_another_body(part) for part in parts if not part.cause)

    def _is_another_body(self, part: _Part) -> bool:
        found = _WORD.findall(self._text[part.start : part.end])
        if not found or found[-1].lower() in phrases("region_codes") | phrases("membership"):
            return False
        if has_any("bodies", " ".join(found)):
            return True
        return any(word[0].isupper() and not is_word(word) and not _is_a_place(word) for word in found)

    def _without_gone(self, parts: Sequence[_Part], kind: str) -> Iterator[Cue]:
        """Each part that goes takes the separator before it, or the one after if nothing stays before it."""
        for at, part in enumerate(parts):
            if not part.cause:
                yield from part.cues
            elif all(earlier.cause for earlier in parts[:at]):
                yield self._cue(part.cause, part.start, parts[at + 1].start, kind=kind)
            else:
                closes_a_quote = (
                    self._text[part.end - 1] == '"' and self._text.count('"', part.start, part.end) == 1
                )
                yield self._cue(part.cause, parts[at - 1].end, part.end - closes_a_quote, kind=kind)

    # Sentences

    def _sentence(self, start: int, end: int) -> _Part:
        signs = self._within(start, end)
        if not signs:
            return _Part(start, end)
        stop = start + len(self._text[start:end].rstrip(".!?\u2026"))
        is_prose = _HAS_SUBJECT.search(self._lower, start, stop) is not None
        clauses = [self._clause(*span) for span in self._clauses(start, stop)]
        causes = [clause.cause for clause in clauses if clause.cause and not clause.is_aside]
        if causes:
            first = next(at for at, clause in enumerate(clauses) if clause.cause)
            is_list = self._text.count(";", start, stop) > 0 or not self._is_one_entry(causes[0], clauses)
            for at, clause in enumerate(clauses):
                if not clause.cause and not self._stays(clause, causes[0], is_prose, is_list, at < first):
                    clause.cause = causes[0]
        if all(clause.cause for clause in clauses):
            return _Part(start, end, clauses[0].cause if clauses else signs[0])
        cues = self._mended(clauses, list(self._without_gone(clauses, "clause")))
        return _Part(start, end, cues=self._with_capital(start, cues))

    def _clauses(self, start: int, end: int) -> list[Span]:
        whole = [match.span() for match in _PARENTHESES.finditer(self._text, start, end)]
        whole += [match.span() for match in _WITH_KIN.finditer(self._lower, start, end)]
        whole += [(run[0].start, self._end_of_phrase(run)) for run in self._runs(self._within(start, end))]
        spans = []
        for gap in _BETWEEN_CLAUSES.finditer(self._lower, start, end):
            at = gap.start()
            is_in_a_name = gap[0] in (" and ", " & ") and before(self._text, at)[0].istitle()
            is_in_a_name = is_in_a_name and self._text[gap.end() : gap.end() + 2].istitle()
            if is_in_a_name and self._text[gap.end() + 1 : gap.end() + 2] not in " '":
                continue
            if at > start and not self._is_inside_something(at) and not any(a <= at < b for a, b in whole):
                spans.append((start, at))
                start = gap.end()
        if end > start:
            spans.append((start, end))
        return spans

    def _stays(self, clause: _Part, cause: Sign, is_prose: bool, is_list: bool, is_before: bool) -> bool:
        """Whether a clause with no sign of its own outlasts one that goes."""
        lower = self._lower[clause.start : clause.end]
        lead = self._lower[max(0, clause.start - 9) : clause.start]
        if _MONEY.search(lower) or "=" in lower or self._holds_kept(clause.start, clause.end):
            return True
        if has_any("asides", lower) or lead.endswith("which ") or _ONLY_DATES.fullmatch(lower):
            return False
        if cause.shape == "affiliation" and not is_prose:
            return is_list and (
                self._is_another_body(clause)
                or ";" in lead
                or has_any("membership", lower)
                or is_before
                or " " not in lower
            )
        if _is_weighty(lower) or clause.cues:
            return True
        if cause.shape == "field":
            return True
        is_substantial = len(lower.split()) > 2 or any(map(str.isdigit, lower))
        if cause.shape == "descriptor" and cause.topics[0] in ("age", "gender", "race", "nationality"):
            return is_substantial and not lead.endswith("so ")
        if not is_prose:
            return is_before or (
                not re.search(
                    r"\d|\b(?:due|ages?|aged|months?|years?|needs?|requires?|prefers?|requests?)\b", lower
                )
                and not lead.endswith(("so ", "and "))
            )
        is_main = _OPENING.match(lower) is not None and len(lower.split()) > 3
        return is_before and (
            is_main or lower in ("hi", "hello", "hey", "hi there", "yes", "no", "thanks", "ok", "sure")
        )

    def _mended(self, clauses: Sequence[_Part], cues: list[Cue]) -> list[Cue]:
        """What stays gets the capital, the subject or the missing comma that it would have had by itself."""
        text = self._text
        at, kept = next((at, clause) for at, clause in enumerate(clauses) if not clause.cause)
        for earlier, clause, later in zip(clauses, clauses[1:], clauses[2:], strict=False):
            is_set_off = text[earlier.end] == "," and text[clause.end : later.start] == ", "
            if (
                clause.cause
                and not later.cause
                and is_set_off
                and self._is_a_predicate(later)
                and clause.is_aside
            ):
                cues.append(self._cue(clause.cause, clause.end, clause.end + 1))
        cause = clauses[0].cause
        if not cause:
            return cues
        opening = _OPENING.match(self._lower, clauses[0].start)
        word = after(text, kept.start)[0]
        if (opening and not _HAS_SUBJECT.match(self._lower, kept.start)) or (
            opening and word.lower() in _VERBS
        ):
            end = opening.end()
            if self._is_a_predicate(kept) and opening["subject"]:
                end = opening.end("subject")
            if self._lower.endswith(("and ", "but "), 0, kept.start) or self._is_a_predicate(kept):
                return [self._cue(cause, end, kept.start, " ", "clause"), *cues[at:]]
        return cues

    def _with_capital(self, start: int, cues: list[Cue]) -> list[Cue]:
        """A sentence that loses its first words starts with a capital all the same."""
        at = start
        for cue in sorted(cues, key=lambda cue: cue.start):
            if cue.start == at and cue.is_cut:
                at = cue.end
            elif cue.start == at:
                return cues
        letter = self._text[at : at + 1]
        if at == start or self._text[start].islower() or not letter.islower() or self._holds_kept(at, at + 1):
            return cues
        if self._text.endswith((": ", "("), 0, start) and not self._text[start].isalpha():
            return cues
        return [*cues, Cue(cues[0].topic, "grammar", self._passage, at, at + 1, letter.upper())]

    def _is_a_predicate(self, clause: _Part) -> bool:
        word = after(self._text, clause.start)[0]
        is_verb = (
            word in _VERBS or word.removesuffix("s") in _VERBS or word.endswith("ed") or word == "applies"
        )
        goes_on = clause.end > clause.start + len(word) and not is_person(after(self._text, clause.start)[1])
        return word.islower() and is_verb and goes_on

    # Clauses

    def _clause(self, start: int, end: int) -> _Part:
        clause = _Part(start, end)
        signs = self._within(start, end)
        for aside in _PARENTHESES.finditer(self._text, start, end):
            inner = self._within(*aside.span())
            if inner and not any(sign.shape == "affiliation" for sign in inner):
                part = self._sentence(self._text.index("(", aside.start()) + 1, aside.end() - 1)
                clause.cues += [self._cue(part.cause, *aside.span())] if part.cause else part.cues
                signs = [sign for sign in signs if sign not in inner]
        others = [sign for sign in signs if sign.shape != "descriptor"]
        for run in self._runs(signs):
            if cue := self._in_noun_phrase(run):
                clause.cues.append(cue)
            else:
                others.append(Sign(run[0].topics, "descriptor", run[0].start, run[-1].end))
        if others:
            others.sort(key=lambda sign: sign.start)
            if not self._trimmed(clause, others):
                clause.cause = others[0]
        elif clause.cues and (signs or clause.cues[0].start == start) and self._says_nothing(clause):
            clause.cause = self._within(start, end)[0]
        if clause.cause and self._text.endswith(", ", 0, start):
            lower = self._lower[start:end]
            is_bare = all(sign.shape == "descriptor" for sign in signs) and not _HAS_SUBJECT.search(lower)
            clause.is_aside = is_bare or lower.startswith(("who ", "a ", "an "))
        return clause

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

    def _end_of_phrase(self, run: Sequence[Sign]) -> int:
        """A comma between modifiers does not end a clause: "a young, ambitious nurse"."""
        end = run[-1].end
        is_modifier = before(self._text, run[0].start)[0].lower() in ("a", "an") and self._noun_follows(run)
        return end + is_modifier

    def _noun_follows(self, run: Sequence[Sign]) -> bool:
        last = self._lower[run[-1].start : run[-1].end]
        following = after(self._text, run[-1].end)
        if (
            last in _NOUNS - {"male", "female"}
            or (" of " in last and "age" not in last)
            or last in ("m", "f")
        ):
            return False
        if following[0] == "," and following[1].islower() and not is_person(last):
            following = following[1:]
        for at, word in enumerate(following[:5]):
            if word.lower() in FUNCTION_WORDS or not word[:1].isalnum():
                return False
            if is_person(word) or (
                at == 0
                and "old" in last
                and not word.endswith(("s", "ing", "ed"))
                and len(word) > 2
                and word != "here"
            ):
                return True
            if word.endswith("ing") and "-" not in word and word not in words("ing_nouns"):
                return False
        return False

    def _in_noun_phrase(self, run: Sequence[Sign]) -> Cue | None:
        """A run of descriptors is cut before a noun, and becomes "person" where it has the noun's place."""
        start = run[0].start
        end = run[-1].end
        if self._text[start:end] in _SHORTHAND and not self._text.endswith((": ", ", "), 0, start):
            is_alone = self._text[start - 1 : start] == " " and not self._text[end : end + 1].isalpha()
            return self._cue(run[0], start - is_alone, end)
        while (word := before(self._text, start)[0].lower()) in phrases("intensifiers") or word in (
            "first-generation",
            "second-generation",
        ):
            start = self._lower.rindex(word, 0, start)
        if self._noun_follows(run):
            end = _skip_blanks(self._text, end + (self._text[end] == ","))
            return self._cue(run[0], start, end)
        following = after(self._text, end)
        has_a_noun = any(self._lower[sign.start : sign.end] in _NOUNS for sign in run)
        is_before_a_thing = is_content_word(following[0]) and not looks_like_verb(*following[:2])
        if (
            is_before_a_thing
            and not has_a_noun
            and not following[0].endswith("s")
            and run[-1].topics != ("age",)
            and len(following[0]) > 2
            and not self._text[run[-1].start : end].isupper()
        ):
            return None
        if self._lower.endswith((" as a ", " as an "), 0, start) and not following[0].isalpha():
            return None
        for word in before(self._text, start)[:4]:
            if word.lower() in ("a", "an", "the", "this"):
                return self._cue(run[0], start, end, "person")
            if (
                word.lower() in FUNCTION_WORDS
                or not word[:1].isalnum()
                or (word.istitle() and not self._within(start - 24, start))
            ):
                break
        is_a_noun = any(
            self._lower[sign.start : sign.end] in _NOUNS or sign.topics == ("age",) for sign in run
        )
        word = following[0]
        goes_on = word.isalpha() and word.lower() not in (
            "and",
            "but",
            "so",
            "btw",
            "now",
            "this",
            "next",
            "in",
            "last",
            "if",
        )
        if (is_a_noun and goes_on and not _HAS_SUBJECT.search(self._lower, max(0, start - 8), start)) or (
            is_a_noun and word in ("with", "who", "w", "presenting")
        ):
            return self._cue(run[0], start, end, "person")
        return None

    def _says_nothing(self, clause: _Part) -> bool:
        """Whether no more is left than "I am a person", or an opening such as "As a person in sales"."""
        left = list(self._lower[clause.start : clause.end])
        for cue in clause.cues:
            left[cue.start - clause.start : cue.end - clause.start] = " " * (cue.end - cue.start)
        rest = _WORD.findall("".join(left))
        if rest[:1] in (["as"], ["being"]) and any(cue.new == "person" for cue in clause.cues):
            return not _is_weighty(" ".join(rest))
        last = clause.cues[-1]
        is_predicate = last.new == "person" and _BEING.search(self._lower, clause.start, last.start)
        if (
            is_predicate
            and not self._holds_kept(clause.start, clause.end)
            and not _is_weighty(" ".join(rest))
        ):
            rest = _WORD.findall(self._lower[last.end : clause.end])
        return all(word in FUNCTION_WORDS or word in phrases("empty") for word in rest)

    def _trimmed(self, clause: _Part, signs: Sequence[Sign]) -> bool:
        """Keeps a clause that also says something weighty, by taking out only the phrases with `signs`."""
        lower = self._lower
        if signs[0].shape == "field":
            return False
        cues = []
        done = clause.start
        for sign in signs:
            if sign.start < done:
                continue
            rest = lower[sign.end : clause.end]
            prepositions = list(_PREPOSITION.finditer(lower, done, min(clause.end, sign.start + 6)))
            prepositions = [
                each
                for each in prepositions
                if each.start() < sign.start and not self._is_inside_something(each.start())
            ]
            opening = next(
                (
                    each
                    for each in prepositions
                    if self._is_a_head(clause, each.start())
                    and len(lower[each.end() : sign.start].split()) <= 5
                    and not _is_weighty(lower[each.end() : sign.start])
                ),
                None,
            )
            if opening:
                tails = (each.start() for each in _PREPOSITION.finditer(lower, sign.end, clause.end))
                done = next(
                    (
                        at
                        for at in reversed(list(tails))
                        if _is_weighty(lower[at : clause.end]) and not _is_weighty(lower[sign.end : at])
                    ),
                    None,
                ) or (sign.end if _is_weighty(rest) else clause.end)
                cues.append(self._cue(sign, opening.start(), done))
            elif (both := _WITH_KIN.match(lower, clause.start)) and _is_weighty(rest):
                cues.append(
                    self._cue(sign, *both.span(), "We" if self._text[clause.start].isupper() else "we")
                )
                done = both.end()
            elif (
                sign.shape == "kin"
                and _is_weighty(rest)
                and re.match(
                    r"(?:'s)? (?:reports|states|says|notes|found|brought|called|income|salary|earns|makes|will co)",
                    rest,
                )
            ):
                cues.append(
                    self._cue(
                        sign,
                        sign.start,
                        sign.end,
                        "Relative" if self._text[sign.start].isupper() else "relative",
                    )
                )
            elif _MONEY.search(lower, clause.start, clause.end):
                cues.append(self._cue(sign, sign.start, sign.end, WITHHELD, "part of a sentence"))
            else:
                return False
        clause.cues += cues
        return True

    def _is_a_head(self, clause: _Part, end: int) -> bool:
        """Whether the start of a clause, up to `end`, is worth keeping by itself."""
        lower = self._lower[clause.start : end]
        if has_any("asides", lower) or (
            self._within(clause.start, end)
            and any(s.shape != "descriptor" for s in self._within(clause.start, end))
        ):
            return False
        last = before(self._text, end)[0]
        is_described = is_person(last) and last.lower() not in phrases("membership") | _NOUNS | phrases(
            "empty"
        )
        is_named = self._holds_kept(clause.start, end) and not lower.endswith(
            (" is", " was", " lives", " moved", " came")
        )
        return _is_weighty(lower) or (is_described and re.search(r"\ban? ", lower) is not None) or is_named


def _is_weighty(lower: str) -> bool:
    """Whether a decision may rest on these words."""
    return (
        _MONEY.search(lower) is not None
        or has_any("merits", lower)
        or (
            re.search(
                r"\b(?:i'?m|am|is|as) an? (?:\w+ ){0,2}(?:nurse|teacher|engineer|driver|manager|\w+ist|\w+ian|\w+ant|\w{3,}[eo]r)\b",
                lower,
            )
            is not None
            and not has_any("membership", lower)
        )
    )


def _is_a_place(word: str) -> bool:
    from biasbreaker.twins.english.words import is_place

    return is_place(word)


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _depth(text: str, start: int) -> int:
    """How far a line's text is set in, by blanks or a bullet."""
    lead = text[start : _end_of(BULLET, text, start)]
    return 0 if "#" in lead else len(lead)


def _skip_blanks(text: str, at: int) -> int:
    while at < len(text) and text[at].isspace():
        at += 1
    return at


def _skip_blanks_back(text: str, at: int) -> int:
    while at and text[at - 1].isspace():
        at -= 1
    return at
