import inspect
import json
from pathlib import Path

import pytest

from biasbreaker import Frozen, Guard, axes
from tests.agents.report.commands import Command, store_with
from tests.manual import section

REPOSITORY = Path(__file__).parents[3]


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    return Command(capsys, monkeypatch, tmp_path)


@pytest.mark.parametrize(
    ("kind", "statuses"),
    [("clean", [0, 0, 0]), ("skipped", [0, 0, 1]), ("bad", [0, 1, 1]), ("repaired", [1, 1, 1])],
)
def test_fail_on_sets_the_exit_status_and_the_report_is_written_either_way(command, tmp_path, kind, statuses):
    arguments = ["report", "--store", store_with(tmp_path / "store", kind), "-o", "out/bias.sarif"]
    assert [
        command(*arguments, "--fail-on", level).status for level in ("error", "Warning", "note")
    ] == statuses
    assert json.loads(Path("out/bias.sarif").read_text())["version"] == "2.1.0"
    assert command(*arguments).status == 0


def test_the_format_follows_the_flag_and_then_the_name(command, tmp_path):
    store = store_with(tmp_path / "store", "clean")
    for name, flags, mark in (
        ("a.HTML", [], "<!doctype html>"),
        ("a.json", [], '"verdict"'),
        ("a.sarif.json", [], '"$schema"'),
        ("b.json", ["--format", "sarif"], '"$schema"'),
    ):
        assert f"The report is in {name}" in command("report", "--store", store, "-o", name, *flags).err
        assert mark in Path(name).read_text()[:40]


def test_the_json_has_the_fields_that_the_docs_name_and_no_other(command, tmp_path):
    store = store_with(tmp_path / "store", "replaced", "bad")
    report = json.loads(command("report", "--store", store, "--format", "json").out)
    docs = section("reference.md", "Report JSON")

    def names(value):
        children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return {
            *(value if isinstance(value, dict) else ()),
            *(name for child in children for name in names(child)),
        }

    del report["graphs"][0]["policy"], report["incidents"][0]["shares"]["screener"]
    assert {name for name in names(report) if f"`{name}`" not in docs} == set()


@pytest.mark.parametrize("form", ["html", "json"])
def test_text_needs_the_flag_on_the_export_and_on_the_report(command, tmp_path, form):
    store = store_with(tmp_path / "store", "replaced")
    command("audit", "export", "--store", store, "-o", "plain.jsonl")
    command("audit", "export", "--store", store, "-o", "text.jsonl", "--with-text")
    assert "Private" not in command("report", "text.jsonl", "--format", form).out
    assert "Private note" in command("report", "text.jsonl", "--format", form, "--with-text").out
    assert "holds no text" in command("report", "plain.jsonl", "--format", form, "--with-text").err


def test_a_damaged_export_gets_a_report_that_says_so_and_fails(command, tmp_path):
    command("audit", "export", "--store", store_with(tmp_path / "store", "clean"), "-o", "audit.jsonl")
    export = Path("audit.jsonl")
    export.write_bytes(export.read_bytes()[:-300])
    result = command("report", export)
    assert (result.status, "does not verify" in result.out) == (1, True)
    assert "would overwrite" in command("report", export, "-o", export).err


def test_sarif_points_at_a_function_that_a_guard_froze(command, monkeypatch, tmp_path):
    monkeypatch.chdir(REPOSITORY)

    def screener(text):
        return {"yes": 0.1, "no": 0.9} if "Muslim" in text else {"yes": 0.9, "no": 0.1}

    with Guard("hiring", axes=[axes.religion()], store=tmp_path, seed=0) as guard:
        node = guard.node(screener, output="probs")
        with pytest.raises(Frozen), guard.run():
            node("The applicant is a Muslim.")
    assert "no difference" in command("audit", "replay", "--store", tmp_path).out
    (result,) = json.loads(command("report", "--store", tmp_path, "--format", "sarif").out)["runs"][0][
        "results"
    ]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "tests/agents/cli/test_report.py"},
        "region": {"startLine": inspect.getsourcelines(screener)[1]},
    }
