import re
from pathlib import Path

import pytest

from biasbreaker_streams.worker.settings import WorkerSettings, load_worker_settings
from biasbreaker_topics.policy import Policy
from biasbreaker_topics.settings import WORKER_ONLY, Settings, load_policy, load_settings
from tests.manual import section

FILE = 'prefix = "file"\nkeep_ended = 5\nweb_port = 7000\n\n[policy]\ntau_enter = 0.2\ntau_warn = 0.01\n'


@pytest.fixture
def saved(tmp_path):
    def save(text, **options):
        path = tmp_path / "settings.toml"
        path.write_text(text, **options)
        return path

    return save


def test_a_flag_beats_a_variable_which_beats_the_file(saved, monkeypatch):
    monkeypatch.setenv("BIASBREAKER_CONFIG", str(saved(FILE)))
    assert load_settings().prefix == "file"
    monkeypatch.setenv("BIASBREAKER_PREFIX", "variable")
    assert load_settings(prefix=None).prefix == "variable"
    assert load_settings(prefix="flag").prefix == "flag"


def test_a_policy_is_merged_field_by_field(saved, monkeypatch):
    monkeypatch.setenv("BIASBREAKER_POLICY__TAU_WARN", "0.03")
    monkeypatch.setenv("BIASBREAKER_POLICY__LOOKS", "[5, 9]")
    assert load_settings(config=saved(FILE)).policy == Policy(tau_enter=0.2, tau_warn=0.03, looks=(5, 9))


def test_a_store_that_is_given_wins_over_a_broker_in_the_environment(monkeypatch):
    monkeypatch.setenv("BIASBREAKER_BROKER", "127.0.0.1:9092, [::1]:9092")
    assert load_settings().broker == "127.0.0.1:9092,[::1]:9092"
    settings = load_settings(store="~/here")
    assert (settings.store, settings.broker) == (Path.home() / "here", None)


def test_workers_guards_and_commands_can_share_a_file(saved):
    assert WorkerSettings.model_fields.keys() - Settings.model_fields.keys() == WORKER_ONLY
    assert load_settings(config=saved(FILE)).keep_ended == 5
    assert load_worker_settings(config=saved(FILE)).web_port == 7000


def test_a_file_reads_alike_however_it_was_saved(saved):
    plain = load_settings(config=saved(FILE))
    typed = FILE.replace("keep_ended", "Keep-Ended").replace("[policy]", "[POLICY]")
    assert load_settings(config=saved(typed, encoding="utf-8-sig", newline="\r\n")) == plain


@pytest.mark.parametrize("text", [FILE, "tau_enter = 0.2\ntau_warn = 0.01"])
def test_a_policy_file_is_a_table_or_its_fields(saved, text):
    assert load_policy(saved(text)) == Policy(tau_enter=0.2, tau_warn=0.01)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('brokers = "hush"', "no setting 'brokers'; did you mean 'broker'"),
        ("[policy]\ntau_entr = 0.2", "no policy field 'tau_entr'; did you mean 'tau_enter'"),
        ("[policy]\ntau_enter = 0.01", "must be below tau_enter"),
        ("sasl_password = hush", "is not TOML.*line 1"),
        ('broker = "kafka://127.0.0.1:9092"', "HOST:PORT"),
        ('broker = "ann:hush@127.0.0.1:9092"', "HOST:PORT"),
        ('broker = "127.0.0.1:99999"', "HOST:PORT"),
        ('sasl_password = "hush"', "go together"),
        ('tls_key = "client.key"', "needs tls_cert"),
        ("keep_ended = nan", "keep_ended"),
    ],
)
def test_a_bad_setting_is_named_and_its_value_is_not_quoted(saved, text, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        load_settings(config=saved(text))
    assert "hush" not in str(refusal.value)


def test_a_misspelt_threshold_in_the_environment_is_not_ignored(monkeypatch):
    monkeypatch.setenv("BIASBREAKER_POLICY__TAU_ENTR", "0.2")
    with pytest.raises(ValueError, match="did you mean 'tau_enter'"):
        load_settings()


def test_secrets_do_not_show_when_settings_are_printed():
    settings = load_settings(sasl_username="ann", sasl_password="hush", audit_key="hush")
    assert "hush" not in f"{settings} {settings!r} {settings.model_dump_json()}"
    assert settings.audit_secret == b"hush"


def test_the_reference_lists_every_setting_and_no_other():
    page = section("reference.md", "Settings")
    listed = re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)
    assert sorted(listed) == sorted([*WorkerSettings.model_fields, *Policy.model_fields])
