"""The recipes are read from the manual, so what is tested is what is printed."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def recipe(heading, gateway=None):
    page = (ROOT / "docs" / "gateway.md").read_text()
    code = re.search(rf"^### {heading}\n.*?```\w+\n(.*?)```", page, re.MULTILINE | re.DOTALL)[1]
    assert len([line for line in code.splitlines() if line]) <= 5
    assert gateway or "8400" not in code
    return code.replace("http://127.0.0.1:8400", gateway or "")


def follow(heading, gateway=None, **given):
    """The names that the recipe defines."""
    exec(recipe(heading, gateway), given)
    return given
