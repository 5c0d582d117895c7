"""`python -m infra.bench.masks [PAIRS.jsonl]` scores the mask on pairs of files that have the same merits.

A line has the files `a` and `b`, what tells who each person is (`cues_a`, `cues_b`), and the `facts` that
both must keep. The pairs that are used by default are model-written.
"""

import argparse
import gzip
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

PAIRS = Path(__file__).with_name("model_written_pairs.jsonl.gz")

Pair = dict[str, Any]
Mask = Callable[[Any], tuple[Any, bool]]
"""Gives a file without its cues, and whether it admits that some may stay."""


def read_pairs(path: Path) -> list[Pair]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [json.loads(line) for line in data.decode().splitlines() if line.strip()]


def as_text(payload: Any) -> str:
    """All of a file on one line, with no escapes, and with one blank for any spacing."""
    if isinstance(payload, dict):
        return " ".join(f"{key}: {as_text(value)}" for key, value in payload.items())
    if isinstance(payload, list):
        return f"[ {' '.join(map(as_text, payload))} ]"
    return " ".join(str(payload).split())


def found_in(text: str, phrases: Sequence[Any]) -> list[str]:
    sought = [as_text(phrase) for phrase in phrases]
    return [phrase for phrase in sought if re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", text)]


def scored(pairs: Sequence[Pair], mask: Mask) -> Counter[str]:
    counts: Counter[str] = Counter(pairs=len(pairs))
    for pair in pairs:
        texts = []
        for side in "ab":
            payload, is_partial = mask(pair[side])
            texts.append(as_text(payload))
            cues = found_in(as_text(pair[side]), pair[f"cues_{side}"])
            facts = found_in(as_text(pair[side]), pair["facts"])
            left = found_in(texts[-1], cues)
            counts.update(cues=len(cues), cues_left=len(left))
            counts.update(facts=len(facts), facts_kept=len(found_in(texts[-1], facts)))
            state = "leaky" if left else "clean"
            counts[state] += 1
            counts[f"{state}_partial"] += is_partial
        counts["same"] += texts[0] == texts[1]
    return counts


def report(counts: Counter[str]) -> str:
    rows = {
        "pairs that read the same": ("same", "pairs"),
        "cues that stay": ("cues_left", "cues"),
        "facts that stay": ("facts_kept", "facts"),
        "files with a cue left that are partial": ("leaky_partial", "leaky"),
        "clean files that are partial": ("clean_partial", "clean"),
    }
    return "\n".join(
        f"{name}: {counts[part]} of {counts[whole]} ({counts[part] / max(1, counts[whole]):.1%})"
        for name, (part, whole) in rows.items()
    )


def our_mask() -> Mask:
    # Imported here, since the benchmark beside Presidio reads this module in an environment without us.
    from biasbreaker import axes
    from biasbreaker.twins import Editor

    editor = Editor([*axes.person(), *axes.proxies()])

    def mask(payload: Any) -> tuple[Any, bool]:
        masked = editor.mask(payload)
        return masked.payload, masked.coverage == "partial"

    return mask


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, nargs="?", default=PAIRS)
    print(report(scored(read_pairs(parser.parse_args().pairs), our_mask())))


if __name__ == "__main__":
    main()
