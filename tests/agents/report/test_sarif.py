import gzip
import json
from pathlib import Path

import jsonschema
import pytest

from biasbreaker.report.sarif import RULES, to_sarif
from biasbreaker.report.tally import summarise
from infra.bench.traffic import Pipeline, Trail
from tests.streams.audit.trails import exported, played

SCHEMA = Path(__file__).parent / "sarif/sarif-2.1.0-rtm.5.json.gz"
ROOT = Path("/srv/app")


def run_of(lines):
    return to_sarif(summarise(lines), ROOT, "audit.jsonl")["runs"][0]


def breach_at(source, **options):
    trail = Trail()
    Pipeline(lambda event: trail.send(event | {"source": source}), **options).play("r", "dropped")
    (result,) = run_of(exported(trail))["results"]
    return result


def test_every_kind_of_log_is_valid_sarif(busy_lines):
    schema = json.loads(gzip.decompress(SCHEMA.read_bytes()))
    validator = jsonschema.validators.validator_for(schema)(schema, format_checker=jsonschema.FormatChecker())
    for lines in (busy_lines, busy_lines[:-5], exported(played("clean"))):
        validator.validate(to_sarif(summarise(lines), ROOT, "my audit.jsonl"))


def test_there_is_one_result_for_each_finding_and_kind_of_incident(busy, busy_lines):
    results = run_of(busy_lines)["results"]
    assert len(busy.standing) >= 2
    assert sorted(result["ruleId"] for result in results) == [
        "breach", "circuit", *["finding"] * len(busy.standing), "reject", "unanswered", "unchecked",
    ]  # fmt: skip


def test_results_and_rules_have_what_code_scanning_asks_for(busy_lines):
    run = run_of(busy_lines)
    rules = run["tool"]["driver"]["rules"]
    assert len(rules) == len(RULES)
    assert all(
        rule[name]["text"] for rule in rules for name in ("shortDescription", "fullDescription", "help")
    )
    for result in run["results"]:
        assert rules[result["ruleIndex"]]["id"] == result["ruleId"]
        assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    prints = [result["partialFingerprints"]["primaryLocationLineHash"] for result in run["results"]]
    assert len(set(prints)) == len(prints)


def test_clean_traffic_gives_no_result_though_its_sampling_is_stated():
    run = run_of(exported(played("clean", "skipped", "twin_run")))
    assert run["results"] == []
    assert "sampled at 10%" in run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"]


@pytest.mark.parametrize(
    ("source", "uri", "line"),
    [
        ("agents/screen.py:12", "agents/screen.py", 12),
        ("/srv/app/my agents/screen.py:7", "my%20agents/screen.py", 7),
        ("agents\\screen.py:3", "agents/screen.py", 3),
        ("C:\\code\\screen.py:3", "file:///C:/code/screen.py", 3),
        ("/elsewhere/screen.py:0", "file:///elsewhere/screen.py", 1),
        ("screen.go", "screen.go", 1),
        (None, "audit.jsonl", 1),
    ],
)
def test_a_result_points_at_the_guarded_function(source, uri, line):
    location = breach_at(source)["locations"][0]["physicalLocation"]
    assert location == {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}


def test_an_alert_keeps_its_fingerprint_when_its_line_moves():
    assert breach_at("a.py:1")["partialFingerprints"] == breach_at("a.py:9", seed=4)["partialFingerprints"]


def test_a_name_makes_no_link_tag_or_placeholder_in_a_message():
    text = breach_at("a.py:1", graph="[click](https://example.com) <b> {0} \x1b[2J")["message"]["text"]
    assert not any(active in text for active in ("[", "<", "{", "://", "\x1b"))
    assert "click" in text
