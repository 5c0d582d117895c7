import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from prometheus_client import generate_latest

from biasbreaker_streams.worker.metrics import Metrics

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "infra" / "monitoring"
PANELS = json.loads((FOLDER / "dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]
RULES = [
    rule for group in yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"] for rule in group["rules"]
]

needs_promtool = pytest.mark.skipif(
    not (shutil.which("promtool") or os.environ.get("CI")), reason="install Prometheus for its promtool"
)


def exported():
    tables = {"profiles": type("Empty", (dict,), {"shards": {}})()}
    idle = SimpleNamespace(
        supervisors={}, restarts=0, unready=lambda: None, worker=SimpleNamespace(tables=tables)
    )
    names = re.findall(r"# TYPE (biasbreaker_\w+)", generate_latest(Metrics(idle).registry).decode())
    return {name for name in names if not name.endswith("_created")}


def named_in(text):
    return {name.removesuffix("_bucket") for name in re.findall(r"biasbreaker_[a-z_]+", text)}


def promtool(*arguments):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_dashboard_shows_every_metric_that_a_worker_exports_and_no_other():
    assert named_in(" ".join(QUERIES)) == exported()


def test_the_alerts_use_only_metrics_that_a_worker_exports():
    assert all(named_in(rule["expr"]) and named_in(rule["expr"]) <= exported() for rule in RULES)


def test_the_manual_lists_every_metric_and_alert():
    manual = (ROOT / "docs" / "operations.md").read_text()
    assert named_in(manual) == exported()
    assert set(re.findall(r"Biasbreaker\w+", manual)) == {rule["alert"] for rule in RULES}


@needs_promtool
def test_the_alerts_fire_for_a_sick_fleet_and_not_for_a_healthy_one():
    promtool("test", "rules", FOLDER / "alerts_test.yml")


@needs_promtool
def test_every_query_of_the_dashboard_is_valid_promql(tmp_path):
    rules = [{"record": f"q{n}", "expr": q.replace("$__rate_interval", "1m")} for n, q in enumerate(QUERIES)]
    (tmp_path / "rules.yml").write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yml")
