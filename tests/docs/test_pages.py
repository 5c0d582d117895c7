"""The manual's code runs, its links lead somewhere, and its diagram is the breaker's own table."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from biasbreaker_streams.control.machine import TRANSITIONS

ROOT = Path(__file__).parents[2]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *MANUAL]


def code_of(page):
    blocks = re.findall(r"(<!-- not run: .+ -->\n+)?```python\n((?s:.*?))```", page.read_text())
    return "\n".join(code for excuse, code in blocks if not excuse)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path):
    (tmp_path / "example.py").write_text(code_of(page))
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in readme] == []


def test_the_state_diagram_is_the_breakers_table():
    rows = TRANSITIONS.items()
    arrows = "".join(f"    {old} --> {new}: {cause}\n" for (old, cause), (new, _) in rows)
    assert f"```mermaid\nstateDiagram-v2\n{arrows}```" in (ROOT / "docs" / "concepts.md").read_text(), arrows


def test_the_architecture_names_only_files_that_exist():
    roots = [".", "agents/biasbreaker", "streams/biasbreaker_streams", "topics/biasbreaker_topics"]
    paths = re.findall(r"`([\w/]+(?:/|\.py))`", (ROOT / "docs" / "architecture.md").read_text())
    assert paths
    assert [path for path in paths if not any((ROOT / root / path).exists() for root in roots)] == []


def test_the_source_names_only_pages_that_exist():
    files = [
        file for folder in ("agents", "streams", "topics", "infra") for file in (ROOT / folder).rglob("*")
    ]
    texts = [file.read_text() for file in files if file.suffix in (".py", ".sh", ".yml")]
    pages = {page for text in texts for page in re.findall(r"\bdocs/[\w-]+\.md", text)}
    assert pages
    assert [page for page in pages if not (ROOT / page).exists()] == []
