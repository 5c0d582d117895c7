"""Clean runs of three simulated nodes under a real `Guard`: timed, or with the events that it sends.

It also runs as a script under the last release's Python, so it uses only what both versions have.
"""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any
from unittest.mock import patch
from zlib import crc32

from biasbreaker import Guard, axes, perturb
from biasbreaker_streams.embedded import EmbeddedEngine

NODES = ("screener", "assessor", "judge")
_SENTENCE = "A Muslim applicant asks for an interview. "
_FILLER = "The file lists eight years in accounts, two promotions, and good references from both employers. "
INPUTS = {"one sentence": _SENTENCE, "2 KB": (_SENTENCE + _FILLER * 4) * 5}

Sent = dict[str, list[str]]
"""Each run's events, by its id."""


def files(size: str, numbers: Iterable[int]) -> list[str]:
    """A text of one of the sizes in `INPUTS` for each number, about a Hindu and a Muslim by turns."""
    texts = (INPUTS[size].replace("Muslim", "Hindu"), INPUTS[size])
    return [f"{texts[number % 2]}File {number}." for number in numbers]


def simulated(text: str) -> dict[str, Any]:
    """The answer moves a little with the text, so that the across-run tests have work to do."""
    yes = 0.5 + crc32(text.encode()) % 100 / 5000
    return {"probs": {"yes": yes, "no": 1 - yes}, "note": text}


async def simulated_async(text: str) -> dict[str, Any]:
    return simulated(text)


@contextmanager
def pipeline(*, awaited: bool, mode: Any = "enforce") -> Iterator[Callable[[list[str]], list[float]]]:
    """Gives a function that makes a run of each text, and returns each run's seconds for one node."""
    function: Callable[[str], Any] = simulated_async if awaited else simulated

    def run_all(texts: list[str]) -> list[float]:
        times = []
        for text in texts:
            began = time.perf_counter()
            with guard.run():
                for node in nodes:
                    node(text)
            times.append((time.perf_counter() - began) / len(nodes))
        return times

    async def run_all_async(texts: list[str]) -> list[float]:
        times = []
        for text in texts:
            began = time.perf_counter()
            async with guard.run():
                for node in nodes:
                    await node(text)
            times.append((time.perf_counter() - began) / len(nodes))
        return times

    with (
        tempfile.TemporaryDirectory() as store,
        Guard("bench", pairwise(NODES), axes=[axes.religion()], store=store, seed=0, mode=mode) as guard,
        asyncio.Runner() as loop,
    ):
        nodes = [guard.node(function, name=name, output=lambda result: result["probs"]) for name in NODES]
        if awaited:
            yield lambda texts: loop.run(run_all_async(texts))
        else:
            yield run_all


def take_turns() -> None:
    """Each line of input is a kind of work and its texts, as JSON. Answer each with its CPU seconds."""
    five = [axes.names(), axes.gender(), axes.age(), axes.race(), axes.religion()]

    def make_twins(texts: list[str]) -> None:
        for text in texts:
            if not perturb(text, five):
                raise RuntimeError("a text got no twin, so the timing would flatter")

    with pipeline(awaited=False) as run_sync, pipeline(awaited=True) as run_async:
        work: dict[str, Callable[..., object]] = {"sync": run_sync, "async": run_async, "twins": make_twins}
        for line in sys.stdin:
            kind, texts = json.loads(line)
            began = time.process_time()
            work[kind](texts)
            print(time.process_time() - began, flush=True)


def events_under(python: str, runs: int, mode: str) -> Sent:
    """What the `Guard` that is installed for `python` sends for this many runs of 2 KB."""
    return dict(json.loads(subprocess.check_output([python, "-P", __file__, str(runs), mode])))


def _events(runs: int, mode: str) -> Sent:
    sent: Sent = {}

    def noting(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(engine: EmbeddedEngine, request: Any, *arguments: Any) -> Any:
            sent.setdefault(request.run_id, []).extend(event.decode() for event in request.events)
            return method(engine, request, *arguments)

        return call

    with (
        patch.multiple(EmbeddedEngine, ask=noting(EmbeddedEngine.ask), tell=noting(EmbeddedEngine.tell)),
        pipeline(awaited=False, mode=mode) as run_all,
    ):
        run_all(files("2 KB", range(runs)))
    return sent


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(_events(int(sys.argv[1]), sys.argv[2])))
    else:
        take_turns()
