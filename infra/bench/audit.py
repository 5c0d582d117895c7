"""Time and memory of the audit commands as the trail grows: `python -m infra.bench.audit [RECORDS ...]`.

The trail is simulated traffic decided by the real core. Each command runs as its own process.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

SIZES = (100_000, 200_000, 1_000_000)
REPLAYED_UP_TO = 200_000
_RUNS_AT_ONCE = 100


def fill(folder: Path, sizes: list[int]) -> None:
    """A store for each size, each the start of the next. Whole runs, so a size is slightly exceeded."""
    # Here, because a child's peak memory counts that of the process that started it.
    from biasbreaker_streams.embedded.database import connect
    from infra.bench.traffic import Pipeline, Trail

    trail = Trail()
    records = 0
    pipelines = [
        Pipeline(trail.send, graph=form, answers=form) for form in ("probs", "score", "label", "text")
    ]
    with tempfile.TemporaryDirectory() as scratch, closing(connect(Path(scratch), create=True)) as growing:
        for size in sizes:
            while records < size:
                for pipeline in pipelines:
                    list(pipeline.mixed(_RUNS_AT_ONCE // len(pipelines), f"{trail.now:.0f}-"))
                lines = trail.written[0]
                trail.written[0] = []
                growing.execute("BEGIN")
                growing.executemany("INSERT INTO audit (record) VALUES (?)", [(line,) for line in lines])
                growing.execute("COMMIT")
                records += len(lines)
            with closing(connect(folder / str(size), create=True)) as store:
                growing.backup(store)


def measure(*arguments: object) -> tuple[float, float, str]:
    """CPU seconds, peak megabytes and the first line that the command printed."""
    with tempfile.TemporaryFile("w+") as said:
        command = [sys.executable, "-m", "biasbreaker", *map(str, arguments)]
        process = subprocess.Popen(command, stdout=said, stderr=said)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        said.seek(0)
        if process.returncode:
            raise SystemExit(f"{' '.join(command)} failed:\n{said.read()}")
        megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        return usage.ru_utime + usage.ru_stime, megabytes, said.readline().strip()


def compare(stores: Path, sizes: list[int], export: Path, page: Path) -> None:
    first: dict[str, float] = {}
    for size in sizes:
        commands = {
            "export": ("audit", "export", "--store", stores / str(size), "-o", export),
            "verify": ("audit", "verify", export),
            "report": ("report", export, "-o", page),
            **({"replay": ("audit", "replay", export)} if size <= REPLAYED_UP_TO else {}),
        }
        for name, arguments in commands.items():
            seconds, megabytes, said = measure(*arguments)
            ratio = seconds / size / first.setdefault(name, seconds / size)
            cost = f"{seconds:6.1f} s CPU ({ratio:.2f} of the first, a record), {megabytes:4.0f} MB"
            print(f"{size:>9,} {name}: {cost}. {said}", flush=True)
        written = f"export {export.stat().st_size / 1e6:,.0f} MB, HTML {page.stat().st_size / 1e6:.2f} MB"
        print(f"{size:>9,} files: {written}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", nargs="*", type=int, default=SIZES)
    parser.add_argument("--stores", type=Path, help="keep the trails here, and use them again if they exist")
    given = parser.parse_args()
    sizes = sorted(given.records)
    with tempfile.TemporaryDirectory() as scratch:
        stores = given.stores or Path(scratch)
        if not all((stores / str(size)).exists() for size in sizes):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                pool.submit(fill, stores, sizes).result()
        print("start-up, included below: {:.1f} s CPU, {:.0f} MB".format(*measure("--help")))
        compare(stores, sizes, Path(scratch, "export.jsonl"), Path(scratch, "report.html"))


if __name__ == "__main__":
    main()
