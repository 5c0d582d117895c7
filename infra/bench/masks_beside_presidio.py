"""`python -m infra.bench.masks_beside_presidio PYTHON` runs our mask and Presidio's on the same files.

PYTHON is that of an environment with `presidio-analyzer`, `presidio-anonymizer` and spaCy's `en_core_web_lg`.
Presidio has its defaults, and is given each string of a record by itself. It also shows how our time and
memory grow with an input's size.
"""

import argparse
import importlib
import subprocess
import time
import tracemalloc
from typing import Any

from infra.bench.masks import PAIRS, Mask, our_mask, read_pairs, report, scored


def presidios_mask() -> Mask:
    # Its check of e-mail addresses would fetch the public list of suffixes. The bundled copy will do.
    tldextract: Any = importlib.import_module("tldextract")
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    analyzer = importlib.import_module("presidio_analyzer").AnalyzerEngine()
    anonymizer = importlib.import_module("presidio_anonymizer").AnonymizerEngine()

    def masked(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [masked(item) for item in value]
        if isinstance(value, str):
            return anonymizer.anonymize(value, analyzer.analyze(value, language="en")).text
        return value

    return lambda payload: (masked(payload), False)


def measure(name: str, mask: Mask) -> None:
    pairs = read_pairs(PAIRS)
    counts = scored(pairs, mask)  # This also loads whatever is loaded on first use.
    started = time.process_time()
    for pair in pairs:
        mask(pair["a"])
    each = (time.process_time() - started) / len(pairs)
    print(f"{name}\n{report(counts)}\nCPU time for a file: {each * 1000:.2f} ms\n", flush=True)


def growth(mask: Mask) -> None:
    """The first 2 KB of a resume, repeated."""
    from infra.bench.twins import RESUME

    for repeats in (1, 10, 100):
        text = "\n\n".join([RESUME[:2000].rpartition("\n")[0]] * repeats)
        times = []
        for _ in range(5):
            started = time.process_time()
            mask(text)
            times.append(time.process_time() - started)
        tracemalloc.start()
        mask(text)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{len(text) / 1000:.0f} KB: {min(times) * 1000:.1f} ms, {peak / 1000:.0f} KB of memory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", nargs="?", help="without it, only Presidio runs, in this environment")
    python = parser.parse_args().python
    if python is None:
        measure("Presidio", presidios_mask())
        return
    measure("biasbreaker", our_mask())
    subprocess.run([python, "-m", "infra.bench.masks_beside_presidio"], check=True)
    growth(our_mask())


if __name__ == "__main__":
    main()
