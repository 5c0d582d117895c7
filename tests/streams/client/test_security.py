"""The ACLs under test are the ones in docs/operations.md."""

import json
import logging
import re
import subprocess
import sys
import time
from base64 import urlsafe_b64encode
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)
from typer.testing import CliRunner

from biasbreaker import Frozen, Guard
from biasbreaker.cli import app
from biasbreaker.testing import ORIGIN, SimulatedNode, applications
from biasbreaker_streams.client import KafkaEngine, exchange
from biasbreaker_streams.engine import Request, Unanswered
from biasbreaker_topics.settings import Settings
from tests.kafka_fixtures import Fleet, environment, unique_prefix, wait_until
from tests.streams.client.wire import PASSWORDS, PATIENCE, event, first_output

pytestmark = pytest.mark.kafka

GUIDE = Path(__file__).parents[3] / "docs" / "operations.md"


def documented_acls(prefix):
    def constant(name):
        return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).upper()

    rows = re.findall(
        r"^\| (\w+) \| (Topic|Group|TransactionalId) \| (.+) \| (.+) \|$", GUIDE.read_text(), re.M
    )
    return [
        AclBinding(
            ResourceType[constant(resource)],
            name.replace("biasbreaker", prefix).rstrip("*"),
            ResourcePatternType.PREFIXED if name.endswith("*") else ResourcePatternType.LITERAL,
            f"User:{role}",
            "*",
            AclOperation[constant(operation)],
            AclPermissionType.ALLOW,
        )
        for role, resource, names, operations in rows
        for name in re.findall(r"`(.+?)`", names)
        for operation in operations.split(", ")
    ]


def login(cluster, role):
    return {"tls_ca": cluster.folder / "broker.crt", "sasl_username": role, "sasl_password": PASSWORDS[role]}


@pytest.fixture(scope="module")
def secured(own_cluster):
    prefix = unique_prefix()
    admin = AdminClient({"bootstrap.servers": own_cluster.bootstrap})
    for granting in admin.create_acls(documented_acls(prefix)).values():
        granting.result()
    with Fleet(own_cluster.address("SASL_SSL"), 1, 1, prefix, **login(own_cluster, "worker")) as fleet:
        yield fleet


@pytest.fixture
def acting_as(own_cluster, secured, monkeypatch):
    monkeypatch.setattr(exchange, "CONNECT_SECONDS", 0)

    def open_as(role, listener="SASL_SSL", **changes):
        given = login(own_cluster, role) | changes
        return closing(
            KafkaEngine(Settings(broker=own_cluster.address(listener), prefix=secured.prefix, **given))
        )

    return open_as


@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"])
def test_a_guard_is_answered_over_tls_and_logs_no_secret_even_at_debug(acting_as, secured, mechanism, caplog):
    caplog.set_level(logging.DEBUG)
    with acting_as("guard", sasl_mechanism=mechanism) as guard:
        assert guard.ask(first_output(biased=True, payload="frozen-words"), PATIENCE).action == "freeze"
    assert "Authenticated as guard" in caplog.text
    for secret in ("hush", "frozen-words"):
        assert secret not in caplog.text + secured.workers[0].log + repr(secured.settings)


def test_a_guard_logs_in_from_the_environment(own_cluster, secured, monkeypatch):
    for name, value in login(own_cluster, "guard").items():
        monkeypatch.setenv(f"BIASBREAKER_{name.upper()}", str(value))
    with Guard(
        "secured",
        [("screener", "judge")],
        axes=[ORIGIN],
        broker=secured.broker,
        prefix=secured.prefix,
        seed=0,
    ) as guard:
        screener = guard.node(SimulatedNode(gap=4, name="screener"))
        with pytest.raises(Frozen) as frozen, guard.run():
            screener(*applications(1, spread=0))
    assert frozen.value.decision.coverage == "probed"


def test_a_guard_logs_in_with_a_token_and_a_failing_source_is_named(acting_as, monkeypatch, caplog):
    def token():
        claims = {"sub": "guard", "iat": int(time.time()), "exp": int(time.time()) + 600}
        parts = (urlsafe_b64encode(json.dumps(part).encode()).decode() for part in ({"alg": "none"}, claims))
        return "".join(f"{part.rstrip('=')}." for part in parts)

    def broken():
        raise RuntimeError("hush")

    caplog.set_level(logging.DEBUG)
    monkeypatch.setitem(sys.modules, "tokens", SimpleNamespace(token=token, broken=broken))
    no_password = {"sasl_username": None, "sasl_password": None}
    with acting_as("guard", sasl_token_source="tokens:token", **no_password) as guard:
        assert guard.ask(first_output(), PATIENCE).action == "promote"
    with (
        acting_as("guard", sasl_token_source="tokens:broken", **no_password) as guard,
        pytest.raises(Unanswered, match="tokens:broken raised RuntimeError"),
    ):
        guard.ask(first_output(), PATIENCE)
    assert "Bearer" not in caplog.text and "hush" not in caplog.text


def test_sasl_works_without_tls(acting_as):
    with acting_as("guard", "SASL_PLAINTEXT", tls_ca=None) as guard:
        assert guard.ask(first_output(), PATIENCE).action == "promote"


def test_a_client_certificate_with_an_encrypted_key_is_a_login(acting_as, own_cluster, tmp_path):
    key = tmp_path / "locked.key"
    lock = ["openssl", "pkey", "-aes256", "-passout", "pass:hush", "-in", own_cluster.folder / "client.key"]
    subprocess.run([*lock, "-out", key], check=True)
    given = {"sasl_username": None, "sasl_password": None}
    with acting_as("guard", "SSL", **given) as anonymous, pytest.raises(Unanswered, match="cannot reach"):
        anonymous.ask(first_output(), PATIENCE)
    given |= {"tls_cert": own_cluster.folder / "client.crt", "tls_key": key}
    with pytest.raises(ValueError, match="tls_cert: cannot load"):
        acting_as("guard", "SSL", **given)
    with acting_as("guard", "SSL", **given, tls_key_password="hush") as guard:
        assert guard.ask(first_output(), PATIENCE).action == "promote"


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"sasl_password": "hush-wrong"}, "invalid credentials"),
        ({"tls_ca": None, "tls": True}, "certificate verify failed"),
        ({"tls_ca": None}, "does the listener expect SASL_PLAINTEXT"),
    ],
)
def test_a_failed_login_names_the_cause_and_not_the_password(acting_as, mistake, cause):
    with acting_as("guard", **mistake) as guard, pytest.raises(Unanswered, match=cause) as refusal:
        guard.ask(first_output(), PATIENCE)
    assert "hush" not in str(refusal.value)


def test_each_role_can_do_its_work(acting_as):
    request = first_output(biased=True)
    with acting_as("guard") as guard, acting_as("reviewer") as reviewer, acting_as("auditor") as auditor:
        guard.ask(request, PATIENCE)
        wait_until(guard.profiles, "a profile")
        assert any(request.run_id.encode() in record for record in auditor.audit())
        assert reviewer.held(request.run_id)
        reviewer.tell(Request(request.run_id, [event("erase", request.run_id, held=[["e1", "frozen"]])]))
        wait_until(lambda: not reviewer.held(request.run_id), "the erasure")
    with acting_as("operator") as operator:
        operator.decisions()
        assert operator.fleet().workers


@pytest.mark.parametrize(
    ("role", "attempt", "cause"),
    [
        ("guard", lambda engine: engine.held("r1"), "no topic .*quarantine that this user may see"),
        ("guard", lambda engine: list(engine.audit()), "no topic .*audit that this user may see"),
        ("auditor", lambda engine: engine.ask(first_output(), PATIENCE), "that this user may see"),
        ("operator", lambda engine: engine.ask(first_output(), PATIENCE), "TopicAuthorizationFailed"),
    ],
)
def test_no_role_can_do_anothers_work(acting_as, role, attempt, cause):
    with acting_as(role) as engine, pytest.raises(Unanswered, match=cause):
        attempt(engine)


@pytest.mark.parametrize(
    ("role", "command"),
    [
        ("operator", "status"),
        ("reviewer", "review list"),
        ("auditor", "audit export"),
        ("auditor", "report --format json -o report.json"),
    ],
)
def test_commands_log_in_from_the_environment(
    acting_as, own_cluster, secured, role, command, monkeypatch, tmp_path
):
    with acting_as("guard") as guard:
        guard.ask(first_output(), PATIENCE)
    monkeypatch.chdir(tmp_path)
    arguments = [*command.split(), *secured.flags]
    done = CliRunner().invoke(app, arguments, env=environment(**login(own_cluster, role)))
    assert done.exit_code == 0, done.exception


def test_a_role_is_told_what_it_cannot_see(acting_as, own_cluster, secured, caplog, tmp_path):
    with acting_as("guard") as guard:
        guard.ask(first_output(), PATIENCE)

    def run(role, *command):
        env = environment(**login(own_cluster, role))
        return CliRunner().invoke(app, [*command, *secured.flags], env=env).stdout

    assert "Coverage and calls are unknown" in run("operator", "status")
    assert json.loads(run("operator", "status", "--json"))["recent"] is None
    run("auditor", "report", "-o", str(tmp_path / "report.json"))
    assert "each retry counts as another person" in caplog.text


def test_a_worker_with_a_wrong_password_says_so_and_does_not_show_it(own_cluster, secured):
    command = [sys.executable, "-m", "biasbreaker", "worker", "--web-port", "0", *secured.flags]
    env = environment(**login(own_cluster, "worker") | {"sasl_password": "hush-wrong"})
    refused = subprocess.run(command, env=env, capture_output=True, text=True)
    assert refused.returncode != 0
    assert "invalid credentials" in refused.stderr
    assert "hush" not in refused.stdout + refused.stderr
