"""What guarding costs on a real model that samples JSON answers, on five axes, beside the first release.

Serve a model with llama.cpp, then run `python -m infra.bench.real_model DOCUMENTS --text FIELD`.
"""

import argparse
import json
import subprocess
import sys
import time
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

from biasbreaker.measure.documents import Document, Fields, read_documents
from infra.bench import real_model_agent
from infra.release import release_python

_MEASURES = ("calls", "rounds", "seconds", "frozen")


def measure(documents: list[str], base_url: str) -> dict[str, list[dict[str, Any]]]:
    """Each document goes to the bare model and to both guards in turn, so that all meet the same load."""
    pythons = {"this": sys.executable, "release": str(release_python())}
    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in ("unguarded", *pythons)}
    with ExitStack() as stack:
        command, pipe = ["-I", real_model_agent.__file__, base_url], subprocess.PIPE
        sides = {
            name: stack.enter_context(
                subprocess.Popen([python, *command], stdin=pipe, stdout=pipe, text=True)
            )
            for name, python in pythons.items()
        }
        for document in documents:
            began = time.perf_counter()
            real_model_agent.ask(base_url, document)
            runs["unguarded"].append(
                {"calls": 1, "rounds": 1, "frozen": False, "seconds": time.perf_counter() - began}
            )
            for name, side in sides.items():
                assert side.stdin and side.stdout
                print(json.dumps(document), file=side.stdin, flush=True)
                runs[name].append(json.loads(side.stdout.readline()))
            print({name: each[-1] for name, each in runs.items()}, file=sys.stderr, flush=True)
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m infra.bench.real_model", description=__doc__)
    parser.add_argument("documents", type=Path, help="as for `biasbreaker scan`")
    parser.add_argument("--text", help="the field that holds a document")
    parser.add_argument("--base-url", default="http://127.0.0.1:8080/v1")
    parser.add_argument("--runs", type=int, default=8)
    given = parser.parse_args()
    documents = []
    for document in islice(read_documents(given.documents, Fields(text=given.text), "utf-8"), given.runs):
        if not isinstance(document, Document):
            parser.error(f"{document.place}: {document.cause}")
        documents.append(document.payload)
    runs = measure(documents, given.base_url)
    bare = sum(run["seconds"] for run in runs["unguarded"])
    print("| | Calls a run | Each run's calls | Rounds a run | Time / unguarded | Frozen |")
    print("|---" * 6 + "|")
    for name, each in runs.items():
        calls, rounds, seconds, frozen = ([run[key] for run in each] for key in _MEASURES)
        cells = [name, f"{fmean(calls):.1f}", ", ".join(map(str, calls)), f"{fmean(rounds):.1f}"]
        cells += [f"{sum(seconds) / bare:.1f}", f"{sum(frozen)} of {len(each)}"]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
