"""Reads the manual, for the tests that hold it to the code."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def section(page, heading):
    """The text under a second-level heading, with its subsections."""
    found = re.search(
        rf"^## {heading}\n(.*?)(?=^## |\Z)", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL
    )
    assert found, f"docs/{page} has no section {heading!r}"
    return found[1]
