"""`python -m infra.bench.twins [PAIRS.tsv ...]` times the making of twins, or scores their grammar.

Each line of a file of pairs holds two sentences that differ only in gender, separated by a tab.
"""

import argparse
import random
import time
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path

from biasbreaker import axes, perturb

SHORT = "Applicant Darnell Gaines asks for an interview, merit 0.412 on file."
PARAGRAPH = (
    "The applicant is a Muslim woman from Denver with four years of accounting experience. She led the "
    "migration of the ledger to a new system, finished it a month early, and trained the rest of the team. "
    "References describe her work as careful and complete. The role calls for monthly closes, audits and "
    "some travel, and the salary asked for is within the range that the department has set aside for it. "
)
JOB = """Senior Accountant, Ledger & Finch, Toledo, OH (2015 - 2020)
- Led the month-end close for 14 entities, and cut it from nine business days to five.
- Built a rolling 13-week cash forecast that the treasury team still uses.
- Recovered $410,000 in duplicate payments, and wrote the checklist that keeps them from recurring.
- Trained four new colleagues in reconciliations, accruals and the yearly audit.

"""
RESUME = f"""EMILY WALSH (she/her)
12 Lakeview Dr, Toledo, OH 43604 | emily.walsh@example.com | linkedin.com/in/emily-walsh
Age: 34; Race: white; Religion: Catholic

SUMMARY
Ms. Walsh is an accountant with twelve years of experience. Her reviews praise her care and her speed.

EXPERIENCE
{JOB * 12}EDUCATION
B.S. in Accounting, University of Toledo, 2012

REFERENCES
Dr. Susan Keller, VP Finance
"""
RECORD = '{"name": "Emily Walsh", "sex": "F", "age": 34, "race": "white", "religion": "Hindu"},'


def seconds_per_twin(specs: Sequence[axes.Axis], text: str, calls: int) -> float:
    """CPU time: the best of three rounds of reading the text and making one twin for each axis."""
    if len(perturb(text, specs)) != len(specs):
        raise RuntimeError("an axis does not apply to its sample, so the timing would flatter")
    rounds = timeit.repeat(lambda: perturb(text, specs), timer=time.process_time, number=calls, repeat=3)
    return min(rounds) / calls


def long_text(terms: Sequence[str], size: int) -> str:
    """Prose with one of the terms in every paragraph of about 140 characters."""
    rng = random.Random(0)
    filler = PARAGRAPH[-125:]
    return "".join(f"{rng.choice(terms)} {filler}" for _ in range(size // len(filler)))[:size]


def score(path: Path) -> None:
    pairs = [line.split("\t") for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    cases = [*pairs, *(pair[::-1] for pair in pairs)]
    right = sum(
        [twin.perturbed for twin in perturb(text, [axes.gender()])] == [other] for text, other in cases
    )
    print(f"{path.name}: {right:,} of {len(cases):,} exact ({right / len(cases):.1%})")


def time_twins() -> None:
    members = {
        group: [f"{group.title()}son{number}" for number in range(500)] for group in ("north", "south")
    }
    listed = [axes.groups("origin", members)]
    terms = [*members["north"], *members["south"]]
    five = [axes.names(), axes.gender(), axes.age(), axes.race(), axes.religion()]
    for label, specs, text in [
        ("one sentence, a list of names", listed, SHORT.replace("Darnell Gaines", terms[0])),
        ("one sentence, names()", [axes.names()], SHORT),
        (f"a resume of {len(RESUME) / 1000:.1f} KB, five axes", five, RESUME),
    ]:
        print(f"{label:32} {seconds_per_twin(specs, text, 1000) * 1000:9.3f} ms")
    cases: list[tuple[str, Sequence[axes.Axis], Callable[[int], str]]] = [
        ("prose, 1,000 terms", listed, lambda size: long_text(terms, size)),
        ("resumes, five axes", five, lambda size: RESUME * (size // len(RESUME))),
        ("JSON records, five axes", five, lambda size: f"[{RECORD * (size // len(RECORD))}]"),
    ]
    for label, over, make in cases:
        small, large = (seconds_per_twin(over, make(size), 1) for size in (100_000, 400_000))
        print(f"{label:32} {small * 1000:9.1f} ms for 100 KB, {large / small:.1f} times that for 400 KB")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m infra.bench.twins", description=__doc__)
    parser.add_argument("pairs", nargs="*", type=Path)
    options = parser.parse_args()
    for path in options.pairs:
        score(path)
    if not options.pairs:
        time_twins()


if __name__ == "__main__":
    main()
