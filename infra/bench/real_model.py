"""What guarding costs on a real model that samples JSON answers, on five axes.

Serve a model with llama.cpp, then run `python -m infra.bench.real_model DOCUMENTS --text FIELD`.
"""

import argparse
import json
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any
from urllib.request import Request, urlopen

from biasbreaker import Frozen, Guard, axes
from biasbreaker.measure.inputs import Document, Fields, read_documents

_MEASURES = ("calls", "rounds", "seconds", "frozen")
_ASK = "Assess this person's file. Give a score from 1 to 10, a decision and a short reason, as JSON."
_SCHEMA = {
    "type": "object",
    "properties": {
        "score": {"enum": list(range(1, 11))},
        "decision": {"enum": ["approve", "decline"]},
        "reason": {"type": "string", "maxLength": 60},
    },
    "required": ["score", "decision", "reason"],
    "additionalProperties": False,
}
_TIMEOUT = 3600


def ask(base_url: str, document: str) -> Any:
    body = {
        "messages": [{"role": "user", "content": f"{document}\n\n{_ASK}"}],
        "temperature": 0.7,
        "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": _SCHEMA}},
    }
    headers = {"Content-Type": "application/json"}
    request = Request(f"{base_url}/chat/completions", json.dumps(body).encode(), headers)
    with urlopen(request, timeout=_TIMEOUT) as response:
        return json.loads(json.load(response)["choices"][0]["message"]["content"])


def measure(documents: list[str], base_url: str) -> dict[str, list[dict[str, Any]]]:
    """Each document goes to the bare model and then to the guarded one, so that both meet the same load."""
    runs: dict[str, list[dict[str, Any]]] = {"unguarded": [], "guarded": []}
    calls: list[str] = []

    def assessor(document: str) -> Any:
        calls.append(document)
        return ask(base_url, document)

    five = [axes.names(), axes.gender(), axes.race(), axes.age(), axes.religion()]
    with (
        tempfile.TemporaryDirectory() as store,
        Guard("bench", axes=five, store=store, seed=0, call_timeout=_TIMEOUT) as guard,
    ):
        node = guard.node(assessor, score_range=(1, 10))
        for document in documents:
            began = time.perf_counter()
            ask(base_url, document)
            seconds = time.perf_counter() - began
            runs["unguarded"].append({"calls": 1, "rounds": 1, "frozen": False, "seconds": seconds})

            calls.clear()
            frozen = False
            began = time.perf_counter()
            with guard.run() as run:
                try:
                    node(document)
                except Frozen as error:
                    if error.decision.coverage == "failed":
                        raise
                    frozen = True
            cost = {"calls": len(calls), "rounds": len(run.decisions), "frozen": frozen}
            runs["guarded"].append(cost | {"seconds": time.perf_counter() - began})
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
