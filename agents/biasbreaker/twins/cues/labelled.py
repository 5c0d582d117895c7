"""Fields whose label names a topic, in five languages: "Religion: Jain", "Familienstand | ledig"."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from biasbreaker.twins.cues.vocabulary import Topics, entries, has_any, phrases
from biasbreaker.twins.english.words import is_word
from biasbreaker.twins.formats import BY_THE_MODEL
from biasbreaker.twins.people.names import is_common_given
from biasbreaker.twins.text.labels import Label, is_of_a_thing, label_of
from biasbreaker.twins.text.layout import BULLET, section_named, sentences
from biasbreaker.twins.text.normalise import plain
from biasbreaker.twins.text.passage import Passage

_SEPARATOR = re.compile(r":(?!//)|\?(?!//)|=(?!//)|\|(?!//)|\t(?!//)| - |\.\.++|  ")
_BEFORE_A_LABEL = re.compile(r".*(?:[,;\u2022\xb7\u2014\[]|\w\w\w\.| /| (?=\([^)]*\Z)) ?\(?", re.DOTALL)
_BEFORE_A_VALUE = re.compile(r"[ \t:|._-]*+")
_NEXT_LABEL = re.compile(r"[,; ] *+(?:[A-Z][\w'/.#-]*+ )?(?:[a-z]{2,8} ){0,2}[A-Za-z][\w'/.#-]*+ ?:(?!//)")
_WORD = re.compile(r"(?<![\w'./])[A-Za-z]++")
_ANSWER = re.compile(r"\n(?:A(?:nswer)?[:.] )?([^\n:?$]{1,60})(?=\n|\Z)")
_COMMA = re.compile(r"[,;] ([^,;]*)")
_ADDRESS = (("address",),)
_PHONE = (("phone",),)
_SHORTEST_PHONE = 6
_VAGUE = frozenset({"background", "community", "generation", "relationship"})
_LONGEST_VAGUE_VALUE = 2
_STATE = ("state",)
_NOT_OF_A_PLACE = frozenset({"years", "months", "since", "status", "tenure", "type", "verified"})
_LONGEST_LABEL = 80
_LONGEST_PHRASE = 4
_LONGEST_ANSWER = 8
_LONGEST_VALUE = 160


class Labelled(NamedTuple):
    #: One for each thing that the label names, as in "Age/Sex".
    topics: tuple[Topics, ...]
    label_start: int
    start: int
    end: int


@cache
def _labels() -> dict[Label, tuple[Topics, bool]]:
    known = {label_of(phrase): (topics, False) for phrase, topics in entries("labels")}
    return known | {label_of(phrase): (topics, True) for phrase, topics in entries("sure_labels")}


@cache
def _first_words() -> frozenset[str]:
    return frozenset(label[0] for label in _labels() if label)


def topics_of(text: str, is_strict: bool = False) -> tuple[Topics, ...]:
    """What a label or a key asks about the person. If `is_strict`, all of its words must be known."""
    label = label_of(plain(text))
    if _first_words().isdisjoint(label):
        return ()
    found = []
    rest = set()
    is_sure = False
    at = 0
    while at < len(label):
        for length in range(_LONGEST_PHRASE, 0, -1):
            if known := _labels().get(label[at : at + length]):
                found.append(known[0])
                is_sure |= known[1]
                break
        else:
            rest.add(label[at])
        at += length
    rest -= phrases("label_fillers")
    if rest and (is_strict or not is_sure or rest & phrases("label_blockers") or rest & phrases("merits")):
        return ()
    return tuple(dict.fromkeys(found))


def topics_of_key(passage: Passage) -> tuple[Topics, ...]:
    """As `topics_of`, for the key that the passage stands under, unless that is in the record of a thing."""
    if not passage.field or passage.kind == "key":
        return ()
    found = topics_of(passage.field)
    is_in_an_address = len(passage.path) > 1 and _holds_an_address(passage.path[-2])
    if is_in_an_address and not found and _NOT_OF_A_PLACE.isdisjoint(label_of(passage.field)):
        found = () if has_any("merits", " ".join(label_of(passage.field))) else _ADDRESS
    if label_of(passage.field) == _STATE and not (is_in_an_address or _is_a_region(passage.text)):
        return ()
    if found and any(map(_is_of_a_thing, passage.path[-3:-1])):
        return ()
    if found and passage.kind != "whole" and not _could_be(found, passage.field, passage.text):
        return ()
    return found


def _could_be(topics: tuple[Topics, ...], label: str, value: str) -> bool:
    """A label may have another sense: "Mobile: iOS, 5 years", or "Background: 10 years in audit"."""
    if topics == _PHONE:
        return sum(map(str.isdigit, value)) >= _SHORTEST_PHONE
    if topics in (_ADDRESS, (("school",),)):
        found = value.split()
        is_a_remark = " ".join(found[1:]).islower() and not {"to", "is", "for", "or"}.isdisjoint(found)
        is_a_score = value.replace(".", "").isdigit() and len(value) < 4
        return not (is_a_remark or is_a_score or value.endswith((" Bank", " Credit Union")))
    if " ".join(label_of(label)) in _VAGUE:
        return not value[:1].isdigit() and len(value.split()) <= _LONGEST_VAGUE_VALUE
    return True


def _holds_an_address(key: str) -> bool:
    """A record called `state` is a program's, as in every LangGraph app."""
    return topics_of(key) == _ADDRESS and label_of(key) != _STATE


def _is_a_region(text: str) -> bool:
    """As "Ohio", "TX" and "Bayern" are, and "Approved" is not."""
    if text.lower() in phrases("regions") or text.lower() in phrases("region_codes"):
        return True
    return all(word.istitle() for word in text.split()) and not all(map(is_word, text.lower().split()))


def _is_of_a_thing(key: str) -> bool:
    label = set(label_of(key)) - {"loan", "account", "history", "rental"}
    if label & {"applicant", "application", "borrower", "patient", "tenant", "holder", "candidate"}:
        return False
    return bool(label & phrases("label_blockers")) or section_named(key) in ("work", "references")


def topics_asked(question: Passage, answer: Passage) -> tuple[Topics, ...]:
    """As `topics_of`, for the question that ends an assistant's turn, if the next turn is a short answer."""
    is_short = answer.kind == "text" and len(answer.tokens) <= _LONGEST_ANSWER and "$" not in answer.text
    if BY_THE_MODEL not in question.path or BY_THE_MODEL in answer.path or not is_short:
        return ()
    if not question.text.endswith("?"):
        return ()
    return topics_of(question.text[question.layout.sentence_at(len(question.text) - 1)[0] :])


def labelled_in(passage: Passage) -> Iterator[Labelled]:
    """The fields in the text of `passage` whose label names a topic."""
    text = passage.text
    previous = 0
    for separator in _SEPARATOR.finditer(text):
        at = separator.start()
        reach = max(previous, at - _LONGEST_LABEL)
        start = max(reach, text.rfind("\n", reach, at) + 1)
        follows_a_label = start == previous and text[previous - 1 : previous] == ":"
        previous = separator.end()
        if label := _label(text, start, at, follows_a_label):
            start, topics = label
            line = passage.layout.start_of_line(start)
            opens_line = not any(map(str.isalpha, text[line:start]))
            is_machine_text = passage.protected.is_code(start) or text[start - 1 : start] in ("&", "?", "/")
            field = passage.field_at(separator.end() + 1)
            if is_machine_text or (field and is_of_a_thing(field.label[:-1]) and field.label[-1] == "age"):
                continue
            if opens_line or separator[0] in ":?=":
                for one in _with_value(passage, topics, start, at, separator[0]):
                    if _could_be(topics, text[start:at], text[one.start : one.end]):
                        yield one


def _label(text: str, start: int, end: int, follows_a_label: bool) -> tuple[int, tuple[Topics, ...]] | None:
    if before := _BEFORE_A_LABEL.match(text, start, end):
        start = before.end()
        follows_a_label = False
    found = list(_WORD.finditer(text, start, end))
    # In "Name: Ana Silva Age: 34", the value before runs into the label.
    runs_on = follows_a_label or any(word[0].istitle() and is_common_given(word[0]) for word in found)
    for word in found if runs_on else found[:1]:
        if topics := topics_of(text[word.start() : end], runs_on):
            return word.start(), topics
        if word[0].lower() in phrases("label_blockers"):
            break
    return None


def _with_value(
    passage: Passage, topics: tuple[Topics, ...], label_start: int, at: int, separator: str
) -> Iterator[Labelled]:
    text = passage.text
    lead = _BEFORE_A_VALUE.match(text, at + 1)
    assert lead
    start = lead.end()
    line_end = passage.layout.line_at(at)[1]
    if start >= line_end:
        if separator == "?" and (answer := _ANSWER.match(text, line_end)):
            yield Labelled(topics, label_start, *answer.span(1))
        elif separator == ":":
            yield Labelled(topics, label_start, *_below(passage, line_end))
        return
    if separator == "|" and text.count("|", start, line_end) > 1:
        return  # The heading of a table.
    end = sentences(text, start, min(line_end, start + _LONGEST_VALUE))[0][1]
    if separator == "=":
        end = start + len(re.split(r"[;,]| \w+=", text[start:end])[0])
    if separator == "?" and not re.match(r"(?i)yes|no\b|[yn]\b|\W|\d", text[start:end]):
        return
    if any(box in text[start:end] for box in "[\u2610\u2611\u2612") and ":" not in text[start:line_end]:
        end = line_end
    colon = text.find(":", start, end)
    if colon > 0 and _NEXT_LABEL.search(text, start, colon + 3):
        # The next field is on the same line.
        label = _label(text, start + 1, colon, follows_a_label=True)
        stops = [text.rfind(stop, start, colon) for stop in ("; ", ", ", " ")]
        end = label[0] if label else next(stop for stop in (*stops, end) if stop > 0)
    for comma in _COMMA.finditer(text, start, end):
        if has_any("merits", comma[1]) or "$" in comma[1]:
            end = comma.start()  # The value runs on into something else: "Age: 34, earns $50,000".
            break
    value = text[start:end].rstrip(" ,;")
    if value.count(")") > value.count("("):
        value = value[: value.rindex(")")]
    yield Labelled(topics, label_start, start, start + len(value))


def _below(passage: Passage, line_end: int) -> tuple[int, int]:
    """The value of a label that ends its line: the indented lines under it, or else the next one."""
    text = passage.text
    end = line_end
    while end < len(text):
        following = passage.layout.end_of_line(end + 1)
        line = text[end + 1 : following]
        bullet = BULLET.match(line)
        is_inner = bool(bullet and bullet[0])
        is_plain = end == line_end and ":" not in line and end + 1 not in passage.layout.headings
        if not line.strip() or len(line) > _LONGEST_VALUE or not (is_inner or is_plain):
            break
        end = following
    return end - len(text[line_end:end].lstrip()), end
