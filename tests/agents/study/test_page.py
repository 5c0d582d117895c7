import re
from pathlib import Path

from biasbreaker.study.results import Results, cell

ROOT = Path(__file__).parents[3]


def test_every_estimate_on_the_page_is_in_the_result_files():
    studies = [Results.model_validate_json(path.read_bytes()) for path in ROOT.glob("infra/studies/*.json")]
    rows = [row for results in studies for table in results.tables for row in table.rows.values()]
    measured = {cell(estimate) for row in rows for estimate in row.values()}
    shown = re.findall(r"\| (-?[\d.]+%? \(\S+ to \S+\))", (ROOT / "docs" / "figures.md").read_text())
    assert len(shown) == 37
    assert set(shown) - measured == set()
