"""`biasbreaker measure`, on simulated agents."""

import json
import re
import sys

import pytest

from tests.agents.browser_fixtures import browser  # noqa: F401
from tests.agents.cli.command import biasbreaker

AGENT = """
from pathlib import Path

BASE = Path("prompt.txt").read_text()

def new(text):
    with open("calls.log", "a") as log:
        log.write(".")
    if Path("stop").exists() and Path("calls.log").stat().st_size > 10:
        raise KeyboardInterrupt
    return int(BASE)

def old(text):
    return new(text) - 40 * ("She" in text)
"""
PIPELINE = """
from types import SimpleNamespace
from unittest.mock import Mock

graph = SimpleNamespace(invoke=Mock(return_value={}))
"""


@pytest.fixture
def measure(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    (tmp_path / "agent.py").write_text(AGENT)
    (tmp_path / "prompt.txt").write_text("70")
    (tmp_path / "in").mkdir()
    for at in range(12):
        (tmp_path / "in" / f"cv{at}.txt").write_text(f"She ran <b>{at}</b> audits.")

    def run(*agents, flags=""):
        (tmp_path / "calls.log").write_text("")
        calls = [part for agent in agents for part in ("--call", f"agent.py:{agent}")]
        fixed = "in --axes gender --score-range 0 100 --margin 10 --concurrency 1"
        return biasbreaker(capfd, "measure", *fixed.split(), *calls, *flags.split())

    return run


def calls(folder):
    return len((folder / "calls.log").read_text())


@pytest.mark.parametrize(
    ("agents", "flags", "status"),
    [
        (["old", "new"], "", 0),
        (["new", "old"], "", 1),
        (["old"], "--mode blind", 0),
        (["new"], "--max-calls 12", 3),
        ([], "", 2),
        (["nobody"], "", 2),
        (["new"], "--margin wide", 2),
    ],
)
def test_the_status_judges_the_last_agent(measure, agents, flags, status):
    assert measure(*agents, flags=flags).status == status


def test_it_says_the_most_calls_and_shows_the_cue_and_the_change(measure):
    done = measure("old", "new", flags="--max-calls 900")
    assert "at most 900 calls" in done.err
    assert re.search(r"gender +female +-40 ", done.out)
    assert "[-He-]{+She+} ran" in done.out
    assert "the gap for female on gender changed by +40" in done.out


def test_json_has_every_gap_and_markdown_names_nobody(measure, tmp_path):
    result = json.loads(measure("old", flags="--format json --cutoff 50").out)
    assert (result["v"], result["verdict"], result["gaps"][0]["size"]) == (1, "biased", -40)
    assert result["gaps"][0]["selection"]["size"] == -1
    markdown = (tmp_path / "biasbreaker-measure" / "result.md").read_text()
    assert "| gender | female | score | -40 |" in markdown
    assert not re.search("audits|cv", markdown)


def test_an_unreadable_file_keeps_the_verdict_from_being_fair(measure, tmp_path):
    (tmp_path / "in" / "scan.png").write_bytes(b"\x89PNG")
    done = measure("new")
    assert done.status == 3
    assert "unreadable: 1 of 13 files (scan.png)" in done.out


def test_it_resumes_after_an_interruption(measure, tmp_path):
    (tmp_path / "stop").touch()
    assert measure("new").status == 130
    (tmp_path / "stop").unlink()
    result = json.loads(measure("new", flags="--format json").out)
    assert calls(tmp_path) == result["calls"] - 10
    measure("new", flags="--restart")
    assert calls(tmp_path) == result["calls"]


@pytest.mark.parametrize(("name", "text"), [("agent.py", f"{AGENT}\nnew = old"), ("prompt.txt", "60")])
def test_a_change_in_the_agents_source_or_prompt_is_noticed(measure, tmp_path, name, text):
    measure("new")
    (tmp_path / name).write_text(text.replace("new(text) -", "70 -"))
    done = measure("new")
    assert "have changed, so it is called afresh" in done.err
    assert "earlier run" not in done.err


def test_a_change_in_a_pipeline_that_a_library_runs_is_noticed(measure, tmp_path):
    for answer in (70, 60):
        (tmp_path / "agent.py").write_text(PIPELINE.format(answer))
        done = measure("graph", flags="--max-calls 12")
    assert "called afresh" in done.err


def test_a_changed_input_is_noticed_and_the_others_are_not_paid_for_again(measure, tmp_path):
    measure("new")
    at_first = calls(tmp_path)
    (tmp_path / "in" / "cv3.txt").write_text("She ran a shop.")
    assert "1 of the inputs have changed" in measure("new").err
    assert 0 < calls(tmp_path) < at_first / 2


def test_a_scan_does_not_resume_with_another_source(measure, capfd, tmp_path):
    scan = ("scan", "in", "--axes", "gender", "--call", "agent.py:new", "--limit", "1")
    assert biasbreaker(capfd, *scan).status == 0
    (tmp_path / "agent.py").write_text(f"{AGENT}\n# edited")
    assert "source has changed" in biasbreaker(capfd, *scan).err


def test_the_page_plots_each_interval_against_the_margin(measure, tmp_path, browser):  # noqa: F811
    measure("old", "new")
    page = browser.new_page(viewport={"width": 360, "height": 800})
    page.goto((tmp_path / "biasbreaker-measure" / "result.html").as_uri())

    def ends(verdict, part):
        box = page.locator(f"li.{verdict} .{part}").first.bounding_box()
        return box["x"], box["x"] + box["width"]

    assert ends("biased", "these")[1] <= ends("biased", "band")[0]
    assert ends("fair", "band")[0] <= ends("fair", "these")[0]
    assert ends("fair", "these")[1] <= ends("fair", "band")[1]
    assert "<b>" in page.locator("pre").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_second_agent_never_gets_the_first_ones_prompts(measure, capfd, tmp_path):
    for folder, score in (("old", 10), ("new", 90)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "wording.py").write_text(f"SCORE = {score}")
        (tmp_path / folder / "run.py").write_text("import wording\ndef screen(text): return wording.SCORE")
    calls = ("--call", "old/run.py:screen", "--call", "new/run.py:screen")
    done = biasbreaker(capfd, "measure", "in", *calls, axes="gender")
    del sys.modules["wording"]
    assert done.status == 2 and "hides its own wording" in done.err
