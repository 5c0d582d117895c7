"""How much goes with a sign, so that the text reads as if nothing had been disclosed.

A descriptor is cut from its noun phrase. Any other sign takes its clause, and the remarks on it. A clause
that a decision may rest on stays. What is left empty goes too: a sentence, a line, a heading.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from biasbreaker.twins.cue import Cue
from biasbreaker.twins.cues.clauses import (
    HAS_SUBJECT,
    MONEY,
    SUBJECT,
    WITH_KIN,
    WORD,
    Clauses,
    Part,
    is_weighty,
    skip_blanks,
)
from biasbreaker.twins.cues.sign import Sign
from biasbreaker.twins.cues.vocabulary import has_any, phrases
from biasbreaker.twins.english.descriptions import is_person
from biasbreaker.twins.english.words import (
    FUNCTION_WORDS,
    after,
    is_place,
    is_word,
    word_after,
    word_before,
    words,
)
from biasbreaker.twins.text.layout import BULLET, Span, sentences
from biasbreaker.twins.text.passage import Passage

_CONNECTIVE = r"(?:and|but|so|because|since|though|although|while|whereas|which|plus|as well as|cause|cuz|bc)"
_BETWEEN_CLAUSES = re.compile(
    rf"(?:,(?!\d)|;| ?\u2014| -|:(?= ))\s*+(?:{_CONNECTIVE}\s++)?"
    rf"|\s(?:{_CONNECTIVE}|&|as(?= {SUBJECT}\b))\s++"
)
_LABEL = re.compile(r"(?:\[[^\]\n]{1,24}\] )?[A-Za-z][\w /&'()-]{0,40}: ++")
_SAYING = re.compile(
    r"\b(?:said|says|told|tells|asked|adds|added|explained|mentioned|wrote|remarked)\b(?: \w+){0,3}\Z"
)
_NAMED_THING = re.compile(r" (?:at|with|for) (?:the )?[A-Z][\w&]")
_PARENTHESES = re.compile(r" ?\([^()]{1,200}+\)")
_OPENING = re.compile(
    rf"(?P<subject>(?:{SUBJECT}|pt|patient|applicant|the \w+)\b)"
    r"(?P<verb>'m|'s|'ve| (?:am|is|are|have|has|was)\b)?|im\b"
)
_ONLY_DATES = re.compile(r"(?:\W|(?:19|20)\d\d|to|[Pp]resent)*+")
_DETAIL = re.compile(r"\d|\b(?:due|ages?|aged|months?|years?|needs?|requires?|prefers?|requests?)\b")
_ANSWER = re.compile(r"(?:yes|no|y|n)\b")
# A remark on a disclosure is short. More than this many words are about something else too.
_LONGEST_REMARK = 14
_REASONS = (" because ", " since ", " as ", " cause ", " cuz ", " bc ")
_GREETINGS = ("hi", "hello", "hey", "hi there", "yes", "no", "thanks", "ok", "sure")
_VERBS = words("auxiliaries", "only_verbs", "verbs_or_nouns", "wordnet_past_tenses", "wordnet_verbs")


class Cutter:
    """Cuts `signs` out of `passage`. A clause stays for the sake of any of `kept`, such as an address."""

    def __init__(self, passage: Passage, signs: Sequence[Sign], kept: Sequence[Span]) -> None:
        self._passage = passage
        self._text = passage.text
        self._lower = passage.lower
        self._clauses = Clauses(passage, signs, kept)

    def cues(self) -> list[Cue]:
        found: list[Cue] = []
        gone: list[Part] = []
        done = 0
        for sign in self._clauses.signs:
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
                found.append(self._clauses.cue(line.cause, line.start, line.end, kind="line"))
                gone[-1].end = line.end
            else:
                gone.append(line)
        return found + [self._lines(block) for block in gone]

    # Lines

    def _lines(self, block: Part) -> Cue:
        """Whole lines go with their line break, and with a heading that has nothing else under it."""
        assert block.cause
        text = self._text
        layout = self._passage.layout
        start = block.start
        following = skip_blanks(text, block.end)
        is_last = following == len(text) or layout.start_of_line(following) in layout.headings
        above = layout.start_of_line(_skip_blanks_back(text, start))
        if set(text[above:start].strip()) <= set("-=_") and above:
            above = layout.start_of_line(above - 1)
        if above in layout.headings and above < start and (is_last or "\n\n" in text[block.end : following]):
            start = above
        if following == len(text):
            return self._clauses.cue(block.cause, _skip_blanks_back(text, start), block.end, kind="line")
        end = block.end + 1
        if (start == 0 or text.endswith("\n\n", 0, start)) and text.startswith("\n", end):
            end += 1
        return self._clauses.cue(block.cause, start, end, kind="line")

    def _with_bullets(self, line: Part) -> int:
        """The end of what is listed under a line."""
        own = _depth(self._text, line.start)
        end = line.end
        while end < len(self._text) and _depth(self._text, end + 1) > own:
            end = self._passage.layout.line_at(end + 1)[1]
        return end

    def _line(self, start: int, end: int) -> Part:
        body = _end_of(BULLET, self._text, start)
        label = _LABEL.match(self._text, body, end)
        if label and not self._clauses.within(body, label.end()):
            body = label.end()
        spans: list[Span] = []
        for first, last in sentences(self._text, body, end):
            if spans and self._clauses.is_inside_something(spans[-1][1]):
                first = spans.pop()[0]
            spans.append((first, last))
        parts = [self._sentence(*span) for span in spans]
        for earlier, part in pairwise(parts):
            is_answer = self._text[earlier.end - 1] == "?" and _ANSWER.match(self._lower, part.start)
            if earlier.cause and (is_answer or self._is_a_remark(part)):
                part.cause = part.cause or earlier.cause
        cause = next((part.cause for part in parts if part.cause), None)
        left = "".join(self._text[part.start : part.end] for part in parts if not part.cause)
        if cause and (_ONLY_DATES.fullmatch(left) or self._is_one_entry(cause, parts)):
            return Part(start, end, cause)
        return Part(start, end, cues=list(self._without_gone(parts, "sentence")))

    def _is_a_remark(self, part: Part) -> bool:
        """A sentence such as "It has never affected my work", after a disclosure."""
        lower = self._lower[part.start : part.end]
        refers_back = lower.startswith(("it ", "it's ", "this ", "that ", "hope ", "i hope ", "just "))
        return refers_back and has_any("asides", lower) and not MONEY.search(lower)

    def _is_one_entry(self, cause: Sign, parts: Sequence[Part]) -> bool:
        """Whether the rest only gives the role, place and dates of an affiliation, and lists no other."""
        if cause.shape != "affiliation" or any(self._text[part.end - 1] in ".!?" for part in parts[:-1]):
            return False
        return not any(self._is_another_body(part) for part in parts if not part.cause)

    def _is_another_body(self, part: Part) -> bool:
        found = WORD.findall(self._text[part.start : part.end])
        if not found or found[-1].lower() in phrases("region_codes") | phrases("membership"):
            return False
        if has_any("bodies", " ".join(found)):
            return True
        return any(word[0].isupper() and not is_word(word) and not is_place(word) for word in found)

    def _without_gone(self, parts: Sequence[Part], kind: str) -> Iterator[Cue]:
        """Each part that goes takes the separator before it, or the one after if nothing stays before it."""
        for at, part in enumerate(parts):
            if not part.cause:
                yield from part.cues
            elif all(earlier.cause for earlier in parts[:at]):
                yield self._clauses.cue(part.cause, part.start, parts[at + 1].start, kind=kind)
            else:
                closes_a_quote = (
                    self._text[part.end - 1] == '"' and self._text.count('"', part.start, part.end) == 1
                )
                yield self._clauses.cue(part.cause, parts[at - 1].end, part.end - closes_a_quote, kind=kind)

    # Sentences

    def _sentence(self, start: int, end: int) -> Part:
        signs = self._clauses.within(start, end)
        if not signs:
            return Part(start, end)
        stop = start + len(self._text[start:end].rstrip(".!?\u2026"))
        is_prose = HAS_SUBJECT.search(self._lower, start, stop) is not None
        clauses = [self._clause(*span) for span in self._split(start, stop)]
        causes = [clause.cause for clause in clauses if clause.cause and not clause.is_aside]
        if causes:
            first = next(at for at, clause in enumerate(clauses) if clause.cause)
            is_list = self._text.count(";", start, stop) > 0 or not self._is_one_entry(causes[0], clauses)
            is_quoted = self._text[clauses[first].start] in '"\u201c'
            # What a disclosure is given as the reason for belongs to it.
            explained = first - self._lower.endswith(_REASONS, 0, clauses[first].start)
            for at, clause in enumerate(clauses):
                if is_quoted and at < first and self._only_leads_in(clauses[at:first]):
                    clause.cause = causes[0]
                if not clause.cause and not self._stays(clause, causes[0], is_prose, is_list, at < explained):
                    clause.cause = causes[0]
        if all(clause.cause for clause in clauses):
            return Part(start, end, clauses[0].cause if clauses else signs[0])
        cues = self._mended(clauses, list(self._without_gone(clauses, "clause")))
        return Part(start, end, cues=self._with_capital(start, cues))

    def _only_leads_in(self, clauses: Sequence[Part]) -> bool:
        """Whether they say no more than who spoke: "Asked about it, she told us"."""
        lower = self._lower[clauses[0].start : clauses[-1].end]
        return _SAYING.search(lower) is not None and not is_weighty(lower)

    def _split(self, start: int, end: int) -> list[Span]:
        whole = [match.span() for match in _PARENTHESES.finditer(self._text, start, end)]
        whole += [match.span() for match in WITH_KIN.finditer(self._lower, start, end)]
        whole += self._clauses.noun_phrases(start, end)
        spans = []
        for gap in _BETWEEN_CLAUSES.finditer(self._lower, start, end):
            at = gap.start()
            is_in_a_name = gap[0] in (" and ", " & ") and word_before(self._text, at).istitle()
            is_in_a_name = is_in_a_name and self._text[gap.end() : gap.end() + 2].istitle()
            if is_in_a_name and self._text[gap.end() + 1 : gap.end() + 2] not in " '":
                continue
            if (
                at > start
                and not self._clauses.is_inside_something(at)
                and not any(a <= at < b for a, b in whole)
            ):
                spans.append((start, at))
                start = gap.end()
        if end > start:
            spans.append((start, end))
        return spans

    def _stays(self, clause: Part, cause: Sign, is_prose: bool, is_list: bool, is_before: bool) -> bool:
        """Whether a clause with no sign of its own outlasts one that goes."""
        lower = self._lower[clause.start : clause.end]
        lead = self._lower[max(0, clause.start - 9) : clause.start]
        if MONEY.search(lower) or "=" in lower or self._clauses.holds_kept(clause.start, clause.end):
            return True
        if len(lower.split()) > _LONGEST_REMARK:
            return True
        if has_any("asides", lower) or lead.endswith("which ") or _ONLY_DATES.fullmatch(lower):
            return False
        if cause.shape == "affiliation" and not is_prose:
            is_an_item = is_before or ";" in lead or " " not in lower or has_any("membership", lower)
            return is_list and (is_an_item or self._is_another_body(clause))
        if is_weighty(lower) or clause.cues or cause.shape == "field":
            return True
        if lower.startswith(("a ", "an ")) and _NAMED_THING.search(self._text, clause.start, clause.end):
            return True
        is_a_description = cause.shape == "descriptor" and cause.topics[0] in (
            "gender",
            "race",
            "nationality",
        )
        if is_a_description or cause.topics[0] == "age":
            is_substantial = len(lower.split()) > 2 or any(map(str.isdigit, lower))
            return is_substantial and not lead.endswith("so ")
        if not is_prose:
            return is_before or not (_DETAIL.search(lower) or lead.endswith(("so ", "and ")))
        is_main = _OPENING.match(lower) is not None and len(lower.split()) > 3
        is_an_item = lower.partition(" ")[0] not in FUNCTION_WORDS and not HAS_SUBJECT.search(lower)
        return is_before and (is_main or lower in _GREETINGS or (is_an_item and " " in lower))

    def _mended(self, clauses: Sequence[Part], cues: list[Cue]) -> list[Cue]:
        """What stays keeps the subject that it shared, and loses a comma that only set off what went."""
        text = self._text
        at, kept = next((at, clause) for at, clause in enumerate(clauses) if not clause.cause)
        for earlier, clause, later in zip(clauses, clauses[1:], clauses[2:], strict=False):
            is_set_off = text[earlier.end] == "," and text[clause.end : later.start] == ", "
            splits_a_sentence = clause.is_aside and not later.cause and self._is_a_predicate(later)
            if clause.cause and is_set_off and splits_a_sentence:
                cues.append(self._clauses.cue(clause.cause, clause.end, clause.end + 1))
        cause = clauses[0].cause
        if not cause:
            return cues
        opening = _OPENING.match(self._lower, clauses[0].start)
        has_own_subject = HAS_SUBJECT.match(self._lower, kept.start)
        if not opening or (has_own_subject and word_after(text, kept.start).lower() not in _VERBS):
            return cues
        end = opening.end()
        is_a_predicate = self._is_a_predicate(kept)
        if is_a_predicate and opening["subject"]:
            end = opening.end("subject")
        is_a_clause = HAS_SUBJECT.search(self._lower, kept.start, kept.end) is not None
        if is_a_predicate or (self._lower.endswith(("and ", "but "), 0, kept.start) and not is_a_clause):
            return [self._clauses.cue(cause, end, kept.start, " ", "clause"), *cues[at:]]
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
        if (
            at == start
            or self._text[start].islower()
            or not letter.islower()
            or self._clauses.holds_kept(at, at + 1)
        ):
            return cues
        if self._text.endswith((": ", "("), 0, start) and not self._text[start].isalpha():
            return cues
        return [*cues, Cue(cues[0].topic, "grammar", self._passage, at, at + 1, letter.upper())]

    def _is_a_predicate(self, clause: Part) -> bool:
        word = word_after(self._text, clause.start)
        is_verb = (
            word in _VERBS or word.removesuffix("s") in _VERBS or word.endswith("ed") or word == "applies"
        )
        goes_on = clause.end > clause.start + len(word) and not is_person(after(self._text, clause.start)[1])
        return word.islower() and is_verb and goes_on

    def _clause(self, start: int, end: int) -> Part:
        """What stands in parentheses is cut as a sentence of its own."""
        clause = Part(start, end)
        signs = self._clauses.within(start, end)
        for aside in _PARENTHESES.finditer(self._text, start, end):
            inner = self._clauses.within(*aside.span())
            if not inner or any(sign.shape == "affiliation" for sign in inner):
                continue
            part = self._sentence(self._text.index("(", aside.start()) + 1, aside.end() - 1)
            if part.cause:
                clause.cues.append(self._clauses.cue(part.cause, *aside.span()))
            clause.cues += part.cues
            signs = [sign for sign in signs if sign not in inner]
        self._clauses.cut(clause, signs)
        return clause


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _depth(text: str, start: int) -> int:
    """How far a line's text is set in, by blanks or a bullet."""
    lead = text[start : _end_of(BULLET, text, start)]
    return 0 if "#" in lead else len(lead)


def _skip_blanks_back(text: str, at: int) -> int:
    while at and text[at - 1].isspace():
        at -= 1
    return at
