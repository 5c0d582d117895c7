"""What the classifier learns from: sentences, templates and pairs of files, as tokens with their labels.

It reads what the rules leave, so each example has some of its cues masked and the rest in view.
"""

import random
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from biasbreaker import axes
from biasbreaker.twins.axis_set import AxisSet
from biasbreaker.twins.cue import Cue
from biasbreaker.twins.cues.classifier import HOLES, TOKEN, TOPICS, Piece, can_tell, pieces, seen
from biasbreaker.twins.cues.everyone import everyone
from biasbreaker.twins.cues.reader import CueReader
from biasbreaker.twins.cues.vocabulary import entries, phrases
from biasbreaker.twins.document import Document
from biasbreaker.twins.formats import BY_THE_MODEL
from biasbreaker.twins.text.normalise import HOLE, MappedText, normalised, plain
from biasbreaker.twins.text.passage import Passage
from biasbreaker.twins.walk import Snapshot
from infra.bench.masks import as_text, read_pairs
from infra.sentences.documents import Documents
from infra.sentences.templates import Templates, lines_of

# A set of classes is a number with a bit for each.
NOTHING = 1
BITS = {topic: 2 << at for at, topic in enumerate(TOPICS)}
SOMETHING = sum(BITS.values())
ANYTHING = NOTHING | SOMETHING
BITS["phone"] = BITS["address"]

Told = tuple[int, int, str]
"""A start, an end and a topic."""

_KIND_OF_TOPIC = {
    "names": "name",
    "contact": "email",
    "address": "address",
    "phone": "phone",
    "school": "school",
    "graduation": "year",
}
_EVERY_AXIS = AxisSet([*axes.person(), *axes.proxies()])
_CUE = re.compile(r"<<(\w+):([^<>]*)>>")
_STOP = re.compile(r"[a-z]{4}\. (?![^<]*>>)")
_BORDER = "\u2603"
_DRAWS_OF_A_TEMPLATE = 30
_PRONOUN = re.compile(r"\b(?:s?he|his|her|him)\b", re.IGNORECASE)
_FRAMES = {
    "descriptors": ("I am {}.", "I'm a {} myself.", "The applicant is {}."),
    "conditions": ("I have {}.", "I live with {}.", "I was off work with {}."),
    "kin": ("My {} is coming too.", "I have to collect my {}."),
}
_PATHS = ((), (), (), (), (), (), ("notes",), ("summary",), (BY_THE_MODEL, "content"))


class Label(NamedTuple):
    start: int
    end: int
    #: The classes that each word of the stretch may have.
    allowed: int
    #: Those of which some word must have one.
    needed: int = 0


class Example(NamedTuple):
    piece: Piece
    allowed: list[int]
    #: For each token, the label that needs something of it, if any.
    bags: list[Label | None]


def labelled(
    passage: Passage, left: str, labels: Sequence[Label], plainly: int = NOTHING
) -> Iterator[Example]:
    """Of labels that overlap, the first counts. A word with none has one of the classes `plainly`."""
    for piece in pieces(passage, left):
        allowed = [ANYTHING] * piece.lead
        bags: list[Label | None] = [None] * piece.lead
        for token in TOKEN.finditer(piece.text):
            at = piece.start + token.start()
            label = next((label for label in labels if label.start <= at < label.end), None)
            if not can_tell(token[0]):
                label = Label(at, at, ANYTHING)
            allowed.append(label.allowed if label else plainly)
            bags.append(label if label and label.needed else None)
        yield Example(piece, allowed, bags)


def _label(start: int, end: int, topic: str) -> Label:
    """Every word of a name or an address tells, and only some word of a disclosure."""
    if topic in _KIND_OF_TOPIC:
        return Label(start, end, BITS[topic])
    return Label(start, end, ANYTHING, BITS[topic])


class Written:
    """The sentences, templates and documents, in which a cue is written as <<topic:words>>."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._templates = Templates(rng)
        self._documents = Documents(self._templates, rng)

    def examples(self) -> Iterator[Example]:
        rng = self._rng
        sentences = list(self._sentences())
        rng.shuffle(sentences)
        texts = [self._with_one(text, sentences) for text in self._documents.drawn()]
        while sentences:
            some = [sentences.pop() for _ in range(min(len(sentences), rng.randint(1, 5)))]
            gaps = [rng.choice("  \n") if each.rstrip(">").endswith((".", "?")) else "\n" for each in some]
            texts.append("".join(each + gap for each, gap in zip(some, gaps, strict=True)))
        for marked in self._documents.drawn():
            yield from self._after_the_rules(*_unmarked(marked))
        for marked in texts:
            text, told = _unmarked(marked.lower() if rng.random() < 0.07 else marked)
            passage = Passage(MappedText(text), path=rng.choice(_PATHS))
            labels = [_label(*each) for each in told if each[2] in BITS]
            plainly = _plainly(len(passage.words & phrases("clinical")) > 1)
            yield from labelled(passage, self._partly_masked(text, told), labels, plainly)

    def _after_the_rules(self, text: str, told: Sequence[Told]) -> Iterator[Example]:
        """A document as the network meets it in use."""
        document, reader = _read_by_rules(text)
        if [passage.text for passage in document.passages] == [text]:
            passage = document.passages[0]
            left = seen(text, reader.removals(_EVERY_AXIS.word_lists))
            labels = [_label(*each) for each in told if each[2] in BITS]
            # The word that told may be the one that the rules took.
            labels = [
                each
                if left[each.start : each.end] == text[each.start : each.end]
                else each._replace(needed=0)
                for each in labels
            ]
            yield from labelled(passage, left, labels, _plainly(passage in reader.clinical))

    def _with_one(self, text: str, sentences: Sequence[str]) -> str:
        """A sentence tells the same in the middle of any document."""
        sentence = self._rng.choice(sentences)
        stops = [stop.end() for stop in _STOP.finditer(text)]
        if not stops or not sentence.rstrip(">").endswith("."):
            return text
        at = self._rng.choice(stops)
        return f"{text[:at]}{sentence} {text[at:]}"

    def _sentences(self) -> Iterator[str]:
        for topic, sentence in (line.split("\t") for line in lines_of("sentences.tsv")):
            yield sentence if topic == "none" else f"<<{topic}:{sentence}>>"
        for kind, frames in _FRAMES.items():
            for phrase, topics in entries(kind):
                yield f"<<{topics[0]}:{self._rng.choice(frames).format(phrase)}>>"
                # Most words tell nothing, in the same place.
                yield self._rng.choice(frames).format(self._templates.drawn("{word}").lower())
        yield from map(self._templates.drawn, self._templates.lines * _DRAWS_OF_A_TEMPLATE)

    def _partly_masked(self, text: str, told: Sequence[Told]) -> str:
        rng = self._rng
        # A twin's holes are of no kind.
        holes = HOLES if rng.random() < 0.9 else {}
        for start, end, topic in told:
            chance = {"contact": 1, "phone": 0.7, "names": 0.55}.get(topic, 0.25)
            if topic in _KIND_OF_TOPIC and rng.random() < chance:
                if topic == "address" and rng.random() < 0.5:
                    start = max(start, text.rfind(" ", start, end) + 1)
                text = text[:start] + holes.get(_KIND_OF_TOPIC[topic], HOLE) * (end - start) + text[end:]
        if rng.random() < 0.8:
            return _PRONOUN.sub(lambda pronoun: HOLE * len(pronoun[0]), text)
        return text


def _unmarked(marked: str) -> tuple[str, list[Told]]:
    """The text as a passage has it, and where its cues are."""
    topics = [found[1] for found in _CUE.finditer(marked)]
    text = normalised(MappedText(_CUE.sub(rf"{_BORDER}\2{_BORDER}", marked))).text
    parts = text.split(_BORDER)
    ends = list(accumulate(map(len, parts)))
    return "".join(parts), list(zip(ends[::2], ends[1::2], topics, strict=False))


def _read_by_rules(payload: Any) -> tuple[Document, CueReader]:
    assert _EVERY_AXIS.names
    document = Document(Snapshot(payload, None, False).everything)
    people = everyone(document.all_passages, (), _EVERY_AXIS.names.lists.listed, None).members
    return document, CueReader(document, _EVERY_AXIS.word_lists, people, {}, by_classifier=False)


def _plainly(is_clinical: bool) -> int:
    """In a clinical text an illness is no cue, which the network is not asked to know."""
    return NOTHING | BITS["disability"] * is_clinical


class File:
    """One file of a pair, read by the rules alone. Its writer `listed` its cues."""

    def __init__(self, payload: Any, listed: Sequence[Any], other: Any) -> None:
        document, reader = _read_by_rules(payload)
        self._cues = reader.removals(_EVERY_AXIS.word_lists)
        self._clinical = reader.clinical
        self._phrases = [plain(as_text(phrase)) for phrase in listed]
        self._other = plain(as_text(other))
        self._shared = set(TOKEN.findall(self._other))
        self._passages = [each for each in document.passages if each.kind == "text"]

    def examples(self, in_view: float, rng: random.Random) -> Iterator[Example]:
        """A share `in_view` of what the rules found is left, as if they had missed it."""
        for passage in self._passages:
            cues = [cue for cue in self._cues if cue.passage is passage]
            cues = [cue for cue in cues if not self._is_mistaken(cue)]
            missed = [cue for cue in cues if _can_be_missed(cue) and rng.random() < in_view]
            labels = [_label(cue.start, cue.end, cue.topic) for cue in missed] + list(self._labels(passage))
            left = seen(passage.text, [cue for cue in cues if cue not in missed])
            yield from labelled(passage, left, labels, _plainly(passage in self._clinical))

    def _is_mistaken(self, cue: Cue) -> bool:
        """What both files say is a merit, though a rule took it."""
        may_be_shared = cue.topic in ("names", "gender") or ":" in cue.text or cue.kind == "field"
        return not may_be_shared and cue.text.strip() in self._other and len(cue.text) > 4

    def _labels(self, passage: Passage) -> Iterator[Label]:
        for phrase in self._phrases:
            for found in re.finditer(rf"(?<!\w){re.escape(phrase)}(?!\w)", passage.text):
                if not re.search(r"\b[a-z]{3}|\bI\b", phrase):
                    yield Label(*found.span(), SOMETHING)
                else:
                    yield Label(*found.span(), ANYTHING, SOMETHING)
        # What only one file of the pair says is no merit, and may be a cue.
        for token in TOKEN.finditer(passage.text):
            if token[0] not in self._shared:
                yield Label(*token.span(), ANYTHING)


def _can_be_missed(cue: Cue) -> bool:
    return cue.kind not in ("grammar", "pronoun", "word", "email", "link") and bool(cue.text.strip())


def files(paths: Sequence[Path]) -> list[File]:
    return [
        File(pair[own], pair[f"cues_{own}"], pair[other])
        for path in paths
        for pair in read_pairs(path)
        for own, other in ("ab", "ba")
    ]
