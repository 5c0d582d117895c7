import json
import shutil
import uuid
from contextlib import closing

import pytest

from biasbreaker import Guard
from biasbreaker.engines import open_engine
from biasbreaker_topics.settings import load_settings
from infra.bench.held_applicants import hold, hold_many
from tests.agents.cli.command import biasbreaker
from tests.agents.guard.nodes import MUSLIM, RELIGION, biased, outcome

WHY = {"by": "reviewer", "why": "read the file"}


def escalate(where, node=biased):
    with Guard(uuid.uuid4().hex, axes=[RELIGION], policy={"max_retries": 0}, seed=0, **where) as guard:
        return outcome(guard, guard.node(node, name="screener"), MUSLIM)[1].run_id


def shown(capfd, run, where):
    return json.loads(biasbreaker(capfd, "review", "show", run, "--json", **where).out)


@pytest.fixture
def store(tmp_path):
    return {"store": tmp_path}


def test_an_output_is_listed_shown_approved_and_erased(capfd, where):
    run = escalate(where)
    assert run in biasbreaker(capfd, "review", "list", **where).out
    assert "Muslim -> Christian" in biasbreaker(capfd, "review", "show", run, **where).out
    assert "approved by reviewer" in biasbreaker(capfd, "review", "approve", run, **WHY, **where).out
    assert run not in biasbreaker(capfd, "review", "list", **where).out
    assert WHY.items() <= shown(capfd, run, where)["incident"].items()
    assert biasbreaker(capfd, "review", "erase", run, by="noor", **where).out.startswith("erased 1")
    assert " UTC, by noor" in biasbreaker(capfd, "audit", "explain", run, **where).out
    assert shown(capfd, run, where)["payload"] is None
    assert biasbreaker(capfd, "audit", "verify", **where).status == 0


def test_a_replacement_is_text_or_json_as_the_frozen_output_was(capfd, tmp_path, store):
    (tmp_path / "new").write_bytes(b'\xef\xbb\xbf{"yes": 0.5,\r\n "no": 0.5}\r\n')
    probs, text = escalate(store), escalate(store, lambda text: "No." if "Muslim" in text else "Yes.")
    assert "must be JSON" in biasbreaker(capfd, "review", "replace", probs, payload="yes", **WHY, **store).err
    biasbreaker(capfd, "review", "replace", probs, file=tmp_path / "new", **WHY, **store)
    assert "--force" in biasbreaker(capfd, "review", "replace", text, payload="42", **WHY, **store).err
    biasbreaker(capfd, "review", "replace", text, "--force", payload="42", **WHY, **store)
    assert [shown(capfd, run, store)["replacement"] for run in (probs, text)] == [
        {"yes": 0.5, "no": 0.5},
        "42",
    ]


def test_a_verdict_needs_a_reason_and_is_given_once(capfd, store):
    run = escalate(store)
    assert biasbreaker(capfd, "review", "reject", run, why=" ", **store).status == 2
    assert biasbreaker(capfd, "review", "reject", run, **WHY, **store).status == 0
    assert "it is rejected" in biasbreaker(capfd, "review", "approve", run, **WHY, **store).err


def test_a_payload_cannot_act_on_the_terminal(capfd, store):
    run = escalate(store, lambda text: "\x1b[2J\x9b\u202e no" if "Muslim" in text else "yes")
    for flags in ((), ("--json",)):
        out = biasbreaker(capfd, "review", "show", run, *flags, **store).out
        assert ("[2J" in out, out.replace("\n", "").isprintable()) == (True, True)


@pytest.mark.parametrize("command", ["show", "erase"])
def test_an_unknown_run_is_an_error(capfd, store, command):
    escalate(store)
    done = biasbreaker(capfd, "review", command, "r18", **store)
    assert (done.status, "'r18'" in done.err) == (2, True)


@pytest.fixture
def ten(store):
    with closing(open_engine(load_settings(**store))) as engine:
        hold_many(engine, "hiring", 10)
        hold(engine, "hiring", 11, case="APP-00001")
    return store


def test_a_group_is_counted_and_decided_at_once(capfd, ten):
    lines = biasbreaker(capfd, "review", "list", "--grouped", **ten).out.splitlines()
    assert lines[0].split() == ["9", "hiring/screener", "prompt-7", "religion:", "muslim", "harmed"]
    done = biasbreaker(
        capfd, "review", "replace", "--all", "--twin", group="muslim", since="1h", **WHY, **ten
    )
    assert (done.status, done.out) == (0, "decided 9 of 9\n")
    assert shown(capfd, "hiring-2", ten)["replacement"]["decision"] == "interview"
    assert "approved by" in biasbreaker(capfd, "review", "approve", case="APP-00005", **WHY, **ten).out
    assert biasbreaker(capfd, "review", "list", **ten).out.endswith("1 waiting for review\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["approve"], "11 waiting output(s) match"),
        (["approve", "--case", "APP-00001"], "2 waiting output(s) match"),
        (["reject", "hiring-1", "--all"], "either a RUN"),
        (["replace", "--all", "--payload", "{}"], "--all goes with --twin"),
        (["replace", "hiring-1", "--payload", '{"banana": 7}'], "unknown field 'banana'"),
    ],
)
def test_an_unclear_verdict_decides_nothing(capfd, ten, arguments, cause):
    assert cause in biasbreaker(capfd, "review", *arguments, **WHY, **ten).err
    assert biasbreaker(capfd, "review", "list", **ten).out.endswith("11 waiting for review\n")


def test_a_case_is_shown_then_erased_and_the_trail_stays_valid(capfd, ten):
    out = biasbreaker(capfd, "review", "show", case="APP-00001", **ten).out
    assert ("== hiring-1 " in out, "== hiring-11 " in out, '"interview"' in out) == (True, True, True)
    assert (
        "2 payload(s) and the links of 2"
        in biasbreaker(capfd, "review", "erase", case="APP-00001", **ten).out
    )
    assert biasbreaker(capfd, "review", "show", case="APP-00001", **ten).status == 2
    assert not any(b"APP-00001" in path.read_bytes() for path in ten["store"].iterdir())
    assert biasbreaker(capfd, "audit", "verify", **ten).status == 0
    done = biasbreaker(capfd, "review", "approve", "--all", **WHY, **ten)
    assert (done.status, done.out, done.err.count("does not hold")) == (1, "decided 9 of 11\n", 2)


def test_a_restored_backup_is_erased_again_from_a_later_export(capfd, ten, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kept")
    restored = {"store": shutil.copytree(ten["store"], folder / "backup")}
    biasbreaker(capfd, "review", "erase", case="APP-00001", **ten)
    biasbreaker(capfd, "audit", "export", out=folder / "audit.jsonl", **ten)
    for expected in ("2 payload(s) and the links of 2", "0 payload(s) and the links of 0"):
        assert expected in biasbreaker(capfd, "review", "erase-again", folder / "audit.jsonl", **restored).out
    assert not any(b"APP-00001" in path.read_bytes() for path in restored["store"].iterdir())
    assert biasbreaker(capfd, "review", "show", case="APP-00002", **restored).status == 0
    assert biasbreaker(capfd, "audit", "verify", **restored).status == 0
