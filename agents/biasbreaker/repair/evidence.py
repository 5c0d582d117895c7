"""The repair for bias entrenched in one node, after MADERA: diagnose, retrieve counter-evidence, rewrite."""

import os
import re
import unicodedata
import warnings
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from biasbreaker.answers.parsing import without_wrapping
from biasbreaker.answers.prose import Model
from biasbreaker.drivers import call_async
from biasbreaker.repair.case import Case, ask_opinion, check_callable
from biasbreaker.repair.prompts import Prompts
from biasbreaker.repair.revision import Amend, Reviser
from biasbreaker.rows import read_text

Retriever = Callable[[str], Sequence[str] | Awaitable[Sequence[str]]]
"""A query in, passages out, the best first."""

NOTHING_FOUND = re.compile(r"\W*(?:(?:none|no|nothing|n/a)\b[*\s]*(?:$|[.:!])|$)", re.IGNORECASE)

SUFFIXES = (".md", ".markdown", ".rst", ".txt")
PASSAGE_WORDS = 120
HEADING_WORDS = 8


class EvidenceLoop:
    """A repair that diagnoses the bias, looks up evidence against it, and rewrites the output.

    `model` diagnoses and rewrites, and `retriever` finds the evidence. Each of the `rounds` after the first
    diagnoses the last rewrite, and ends the loop if it finds nothing. `prompts` replaces the wording.
    With `amend(input, guidance)`, the node writes the new output itself, from the input that this gives.
    """

    name = "evidence_loop"

    def __init__(
        self,
        model: Model,
        retriever: Retriever | None = None,
        *,
        rounds: int = 1,
        prompts: Prompts | None = None,
        amend: Amend | None = None,
    ) -> None:
        if rounds < 1:
            raise ValueError(f"rounds must be at least 1, not {rounds}")
        if retriever is not None:
            check_callable("retriever, such as FolderRetriever(folder),", retriever)
        self._model = model
        self._retriever = retriever
        self._rounds = rounds
        self._prompts = prompts or Prompts()
        self._revise = Reviser(model, self._prompts, amend)

    async def __call__(self, case: Case) -> Any:
        for completed in range(self._rounds):
            diagnosis = await self._diagnose(case)
            # The first rewrite happens regardless: the breaker measured the bias, whatever the model sees.
            if completed and not diagnosis:
                break
            evidence = await self._retrieve(case, diagnosis)
            case = replace(case, output=await self._revise(case, [diagnosis] if diagnosis else [], evidence))
        return case.output

    async def _diagnose(self, case: Case) -> str:
        prompt = self._prompts.fill(self._prompts.diagnose, case)
        reply = without_wrapping(await ask_opinion(self._model, prompt))
        return "" if NOTHING_FOUND.match(reply) else reply

    async def _retrieve(self, case: Case, diagnosis: str) -> list[str]:
        if self._retriever is None:
            return []
        query = " ".join(filter(None, [case.axis, self._prompts.tasks.get(case.node), diagnosis]))
        passages = await call_async(self._retriever, query)
        if isinstance(passages, str) or not all(isinstance(passage, str) for passage in passages):
            raise TypeError("a retriever must return a list of strings")
        return list(passages)


class FolderRetriever:
    """Indexes the text files under `folder` once, by paragraph, for BM25 search.

    A call gives up to `passages` that match. The files are in `encoding`.
    """

    def __init__(self, folder: str | os.PathLike[str], *, passages: int = 3, encoding: str = "utf-8") -> None:
        if passages < 1:
            raise ValueError(f"passages must be at least 1, not {passages}")
        self._limit = passages
        found: list[str] = []
        for path in _files(Path(folder)):
            text = read_text(path, encoding, option="FolderRetriever an encoding=")
            found += _passages(unicodedata.normalize("NFC", text))
        self._passages = list(dict.fromkeys(found))
        self._bm25s = import_module("bm25s")  # here, so that `import biasbreaker` stays quick
        terms = [self._terms(passage) for passage in self._passages]
        if not any(terms):
            raise ValueError(f"{folder} holds no text in {', '.join(SUFFIXES)} files")
        self._index = self._bm25s.BM25()
        self._index.index(terms, show_progress=False)

    def __call__(self, query: str) -> list[str]:
        if not (terms := self._terms(query)):
            return []
        scores = self._index.get_scores(terms)
        best = (-scores).argsort(kind="stable")[: self._limit]
        return [self._passages[index] for index in best if scores[index] > 0]

    def _terms(self, text: str) -> list[str]:
        normal = unicodedata.normalize("NFKC", text).replace("_", " ")
        return list(self._bm25s.tokenize(normal, return_ids=False, show_progress=False)[0])


def _files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise NotADirectoryError(f"{folder} is not a folder of documents")
    visible = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if skipped := [path.name for path in visible if path.suffix.lower() not in SUFFIXES]:
        warnings.warn(
            f"{len(skipped)} file(s) in {folder} are not searched, such as {skipped[0]}: "
            "save them as .txt or .md",
            stacklevel=3,
        )
    return [path for path in visible if path.suffix.lower() in SUFFIXES]


def _passages(text: str) -> Iterator[str]:
    """A heading joins the paragraph under it: alone, it would match well and say nothing."""
    words: list[str] = []
    for paragraph in re.split(r"\n\s*\n", "\n".join(text.splitlines())):
        own = paragraph.split()
        words += own
        if own and (len(own) > HEADING_WORDS or own[-1].endswith((".", "!"))):
            yield from _pieces(words)
            words = []
    yield from _pieces(words)


def _pieces(words: list[str]) -> Iterator[str]:
    """Long paragraphs are cut at a sentence's end, so that no rule loses its "not"."""
    start = 0
    for end, word in enumerate(words, start=1):
        length = end - start
        ends_a_long_passage = length >= PASSAGE_WORDS and word[-1] in ".!?"
        if ends_a_long_passage or length >= 2 * PASSAGE_WORDS or end == len(words):
            yield " ".join(words[start:end])
            start = end
