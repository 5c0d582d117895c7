import json
import os
import pty
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

from biasbreaker_streams.client import KafkaEngine
from biasbreaker_streams.engine import Request
from biasbreaker_topics.codec import encode
from infra.bench.traffic import Pipeline
from tests.agents.report.applicants import MUSLIM, Office, screener_with
from tests.agents.report.commands import Command, store_with
from tests.kafka_fixtures import unique_prefix, wait_until

KINDS = ("clean", "repaired", "replaced", "escalated", "bad")


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    return Command(capsys, monkeypatch, tmp_path)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return store_with(tmp_path_factory.mktemp("store"), *KINDS)


@pytest.fixture
def export(command, store):
    assert command("audit", "export", "--store", store, "-o", "audit.jsonl").status == 0
    return Path("audit.jsonl")


def test_a_file_and_the_store_verify_replay_and_explain_alike(command, store, export):
    for verb, expected in (
        (["verify"], "4 sealed runs, 1 open.\n  open: escalated"),
        (["replay"], "7 repairs and 1 review among them: no difference"),
        (["explain", "repaired"], "Outcome  repaired and released"),
    ):
        result = command("audit", *verb, export)
        assert (result.status, expected in result.out) == (0, True)
        assert command("audit", *verb, "--store", store) == result


def test_an_export_goes_to_standard_output_alone(command, store, export):
    result = command("audit", "export", "--store", store)
    assert result.out.splitlines()[1:-1] == export.read_text().splitlines()[1:-1]
    assert "of 5 runs" in result.err


@pytest.mark.parametrize("ending", ["\r\n", "\r", "\n\n"])
def test_an_export_saved_by_another_system_still_verifies(command, export, ending):
    export.write_bytes(export.read_text().replace("\n", ending).encode("utf-8-sig"))
    assert [command("audit", verb, export).status for verb in ("verify", "replay")] == [0, 0]


def test_an_edit_fails_every_command_and_is_named(command, export):
    export.write_text(export.read_text().replace("read the file", "never looked"))
    for verb in (["verify"], ["replay"], ["explain", "replaced"]):
        result = command("audit", *verb, export)
        assert result.status == 1
        assert "review of run 'replaced'" in result.out


def test_a_bare_dump_replays_but_verifies_only_with_a_flag(command, export):
    export.write_text("\n".join(export.read_text().splitlines()[1:-1]))
    assert [command("audit", verb, export).status for verb in ("verify", "replay")] == [1, 0]
    assert "records may be missing" in command("audit", "verify", "--bare", export).out


def test_the_key_comes_from_the_environment(command, tmp_path, monkeypatch):
    monkeypatch.setenv("BIASBREAKER_AUDIT_KEY", "a key for tests")
    command("audit", "export", "--store", store_with(tmp_path / "keyed", "clean"), "-o", "keyed.jsonl")
    assert "The chain is keyed" in command("audit", "verify", "keyed.jsonl").out
    monkeypatch.delenv("BIASBREAKER_AUDIT_KEY")
    result = command("audit", "verify", "keyed.jsonl")
    assert (result.status, "Set BIASBREAKER_AUDIT_KEY" in result.out) == (1, True)


def test_a_trail_verifies_across_a_change_of_key_and_says_what_rests_on_the_old_one(
    command, tmp_path, monkeypatch
):
    monkeypatch.setenv("BIASBREAKER_AUDIT_KEY", "the old key for tests")
    store = store_with(tmp_path / "keyed", "clean")
    command("audit", "export", "--store", store, "-o", "old.jsonl")
    monkeypatch.setenv("BIASBREAKER_AUDIT_KEY", "the new key for tests")
    assert "BIASBREAKER_AUDIT_OTHER_KEYS" in command("audit", "verify", "old.jsonl").out
    monkeypatch.setenv("BIASBREAKER_AUDIT_OTHER_KEYS", "the old key for tests")
    old = command("audit", "verify", "old.jsonl")
    assert (old.status, "It ends under an earlier key" in old.out) == (0, True)
    store_with(store, "repaired")
    new = command("audit", "verify", "--store", store, "--extends", "old.jsonl")
    assert (new.status, "Under an earlier key" in new.out, "It ends under" in new.out) == (0, True, False)


def test_a_case_selects_its_runs_for_explain_export_and_report_but_stays_out_of_them(command, tmp_path):
    office = Office(tmp_path / "store")
    with office.open(screener_with(0)):
        own = [office.apply(MUSLIM, case="APP-1") for _ in range(2)]
        other = office.apply(MUSLIM, case="APP-2")
    flags = "--case", "APP-1", "--store", office.store
    command("audit", "export", "--store", office.store, "-o", "all.jsonl")
    for arguments in (
        ("audit", "explain"),
        ("audit", "explain", "all.jsonl"),
        ("audit", "export"),
        ("report",),
    ):
        out = command(*arguments, *flags).out
        assert ([run in out for run in (*own, other)], "APP-1" in out) == ([True, True, False], False)
    report = json.loads(command("report", "all.jsonl", "--format", "json", *flags).out)
    assert (report["people"]["total"], report["totals"]["runs"]) == (1, 2)
    assert "no run is linked" in command("report", "--case", "APP-9", "--store", office.store).err
    assert "either a run's id or --case" in command("audit", "explain", "--store", office.store).err


def test_a_store_that_was_started_afresh_does_not_extend_an_earlier_export(command, store, export, tmp_path):
    assert command("audit", "verify", "--store", store, "--extends", export).status == 0
    other = store_with(tmp_path / "other", "clean")
    assert command("audit", "verify", "--store", other, "--extends", export).status == 1


@pytest.mark.parametrize(
    ("flags", "runs"),
    [
        (["--run", "clean", "--run", "bad"], 2),
        (["--graph", "hiring", "--since", "1h"], 5),
        (["--since", "2001-02-03t04:05z", "--until", "2999-01-01"], 5),
        (["--until", "2001-02-03 04:05:06 UTC"], 0),
        (["--graph", "lending"], 0),
    ],
)
def test_a_selection_verifies_and_says_that_it_is_one(command, store, flags, runs):
    assert f"of {runs} runs" in command("audit", "export", "--store", store, "-o", "part.jsonl", *flags).err
    result = command("audit", "verify", "part.jsonl")
    assert (result.status, "It holds only run" in result.out) == (0, True)


def test_text_comes_only_with_the_flag_and_cannot_act_on_the_terminal(command, tmp_path):
    store = store_with(tmp_path / "loud", "replaced", graph="\x1b]0;title\x07[red]hiring")
    assert "Private" not in command("audit", "export", "--store", store).out
    assert "Private" not in command("audit", "explain", "replaced", "--store", store).out
    shown = command("audit", "explain", "replaced", "--store", store, "--with-text").out
    assert all(
        text in shown for text in ("Private note", "Private replacement", "Baruzo", "\\x07[red]hiring")
    )
    assert "\x1b" not in shown


def test_another_policy_is_answered_run_by_run(command, export):
    Path("loose.toml").write_text("tau_enter = 0.6\ntau_exit = 0.55\nceiling = 0.9\n")
    result = command("audit", "replay", export, "--policy", "loose.toml")
    assert result.out.startswith("Of 5 runs, 0 would have been frozen (3 were), and 3 cannot be judged.")
    assert "repaired at screener: it would have passed here" in result.out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["verify", "missing.jsonl"], "missing.jsonl"),
        (["verify", "audit.jsonl", "--store", "."], "not both"),
        (["export", "--store", "nowhere", "-o", "audit.jsonl"], "nowhere"),
        (["export", "--since", "01/02/2026"], "write 2026-03-01"),
        (["export", "--since", "2026-03-01", "--until", "2026-03-01"], "must be before"),
        (["explain", "r17", "audit.jsonl"], "no record names the run 'r17'"),
        (["replay", "notes.txt"], "no audit records"),
        (["replay", "audit.jsonl", "--policy", "notes.txt"], "no policy field 'tau'"),
    ],
)
def test_bad_input_is_named_and_costs_no_earlier_export(command, export, arguments, cause):
    before = export.read_bytes()
    Path("notes.txt").write_text("tau = 1")
    result = command("audit", *arguments)
    assert (result.status, cause in result.err) == (2, True)
    assert export.read_bytes() == before


def test_a_terminal_gets_a_progress_bar_while_the_export_is_piped_on(store):
    ours, theirs = pty.openpty()
    audit = [sys.executable, "-m", "biasbreaker", "audit"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [*audit, "export", "--store", store], stdout=subprocess.PIPE, stderr=theirs, env=environment
    ) as export:
        os.close(theirs)
        verified = subprocess.run(
            [*audit, "verify", "-"], stdin=export.stdout, capture_output=True, text=True
        )
    drawn = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            drawn += chunk
    assert b"Reading the audit trail" in drawn
    assert (verified.stdout[:3], verified.stderr.strip()) == ("OK:", "")


@pytest.mark.kafka
def test_the_audit_topic_alone_verifies_replays_and_explains(command, fleet):
    graph = unique_prefix()
    with closing(KafkaEngine(fleet.settings)) as engine:

        def send(event):
            request = Request(event["run_id"], [encode(event)], event.get("event_id"))
            return engine.ask(request, 60) if request.event_id else engine.tell(request)

        for kind in ("clean", "repaired", "replaced", "dropped"):
            Pipeline(send, graph=graph).play(f"{graph}-{kind}", kind)

    def is_sealed():
        command("audit", "export", *fleet.flags, "--graph", graph, "--with-text", "-o", "audit.jsonl")
        return "3 sealed runs, 1 open" in command("audit", "verify", "audit.jsonl").out

    wait_until(is_sealed, "the runs' seals")
    assert "4 repairs and 1 review among them: no difference" in command("audit", "replay", "audit.jsonl").out
    assert (
        "Private note" in command("audit", "explain", f"{graph}-replaced", "audit.jsonl", "--with-text").out
    )
    report = json.loads(command("report", *fleet.flags, "--graph", graph, "--format", "json").out)
    assert (report["integrity"]["status"], report["totals"]["biased_runs"]) == ("verified", 3)
