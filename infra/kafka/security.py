"""Listeners with TLS and SASL, behind Kafka's own authorizer."""

import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from infra.kafka.jars import Unavailable

LISTENERS = ("SASL_SSL", "SASL_PLAINTEXT", "SSL")
SCRAM = ("SCRAM-SHA-256", "SCRAM-SHA-512")


@dataclass(frozen=True)
class Security:
    """The plain listener stays, as the administrator's. The `SSL` one wants a client certificate."""

    passwords: Mapping[str, str]
    """By user. Each works with PLAIN and with both kinds of SCRAM."""
    superusers: tuple[str, ...] = ()

    def properties(self, folder: Path) -> dict[str, object]:
        users = " ".join(f'user_{user}="{password}"' for user, password in self.passwords.items())
        logins = {
            # With no validator set, Kafka takes unsigned tokens, which is enough for a test.
            "oauthbearer": "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"
            ' unsecuredLoginStringClaim_sub="broker";',
            "plain": f"org.apache.kafka.common.security.plain.PlainLoginModule required {users};",
            **{
                name.lower(): "org.apache.kafka.common.security.scram.ScramLoginModule required;"
                for name in SCRAM
            },
        }
        return {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": ";".join(f"User:{user}" for user in ("ANONYMOUS", *self.superusers)),
            "sasl.enabled.mechanisms": ",".join(("PLAIN", "OAUTHBEARER", *SCRAM)),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": folder / "client.crt",
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
            "listener.name.ssl.ssl.client.auth": "required",
            **{
                f"listener.name.{listener}.{mechanism}.sasl.jaas.config": login
                for listener in ("sasl_ssl", "sasl_plaintext")
                for mechanism, login in logins.items()
            },
        }

    def format_arguments(self) -> list[str]:
        return [
            f"--add-scram={mechanism}=[name={user},password={password}]"
            for user, password in self.passwords.items()
            for mechanism in SCRAM
        ]


def make_certificates(folder: Path) -> None:
    """Write self-signed `broker.crt` and `client.crt`, with their `.key` files."""
    if shutil.which("openssl") is None:
        raise Unavailable("TLS listeners need certificates: install openssl")
    for name in ("broker", "client"):
        key = folder / f"{name}.key"
        certificate = folder / f"{name}.crt"
        request = (
            f"req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
        )
        subprocess.run(
            ["openssl", *request.split(), "-keyout", key, "-out", certificate],
            check=True,
            capture_output=True,
        )
        (folder / f"{name}.pem").write_text(key.read_text() + certificate.read_text())
