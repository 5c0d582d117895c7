"""From settings to a connection with Kafka."""

import asyncio
import inspect
import logging
import pkgutil
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka.abc import AbstractTokenProvider
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import AuthenticationFailedError, KafkaConnectionError, KafkaError

from biasbreaker_streams.provision import provision
from biasbreaker_topics.settings import Settings

REQUEST_TIMEOUT_MS = 10_000
WIRE_DUMPS = ("Request to ", "Response from ", "Sending (key=")


class TokenSource(AbstractTokenProvider):  # type: ignore[misc]
    """OAUTHBEARER tokens, from the function that `sasl_token_source` names.

    It is called at every new connection, so it should keep a token for as long as that is valid.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        try:
            self._function = pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise ValueError(f"sasl_token_source: cannot load {name}: {error}") from None
        if not callable(self._function):
            raise ValueError(f"sasl_token_source: {name} is not a function")

    async def token(self) -> str:
        try:
            token = await asyncio.to_thread(self._function)
            if inspect.isawaitable(token):
                token = await token
        except Exception as error:
            # Only its type: the message may quote a credential.
            raise AuthenticationFailedError(f"{self._name} raised {type(error).__name__}") from None
        if not isinstance(token, str):
            raise AuthenticationFailedError(f"{self._name} must return the token as a str")
        return token


def _hides_the_wire(record: logging.LogRecord) -> bool:
    """At DEBUG aiokafka logs whole requests, which hold the SASL password and frozen payloads."""
    return not str(record.msg).startswith(WIRE_DUMPS)


for _name in ("aiokafka.conn", "aiokafka.producer.producer"):
    logging.getLogger(_name).addFilter(_hides_the_wire)


def connection_options(settings: Settings) -> dict[str, Any]:
    """Keyword arguments for any aiokafka client. They hold the password: never log them."""
    if not settings.broker:
        raise ValueError("no broker is set: give --broker HOST:PORT or BIASBREAKER_BROKER")
    options: dict[str, Any] = {"bootstrap_servers": settings.broker, "security_protocol": "PLAINTEXT"}
    if settings.tls or settings.tls_ca or settings.tls_cert:
        options |= {"security_protocol": "SSL", "ssl_context": _tls_context(settings)}
    if settings.sasl_password is not None:
        options |= {
            "security_protocol": f"SASL_{options['security_protocol']}",
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": settings.sasl_password.get_secret_value(),
        }
    if settings.sasl_token_source:
        options |= {
            "security_protocol": f"SASL_{options['security_protocol']}",
            "sasl_mechanism": "OAUTHBEARER",
            "sasl_oauth_token_provider": TokenSource(settings.sasl_token_source),
        }
    return options


@asynccontextmanager
async def admin_client(settings: Settings) -> AsyncIterator[AIOKafkaAdminClient]:
    """Raises a `ConnectionError` that says why, if no server takes the connection."""
    options = connection_options(settings)
    admin = AIOKafkaAdminClient(**options, client_id="biasbreaker", request_timeout_ms=REQUEST_TIMEOUT_MS)
    try:
        try:
            await admin.start()
        except KafkaConnectionError:
            cause = await _refusal(options)
            raise ConnectionError(f"cannot reach Kafka at {settings.broker}: {cause}") from None
        yield admin
    finally:
        await admin.close()


async def ensure_topics(settings: Settings) -> int:
    """Create the topics that are missing, check the rest, and return their partition count.

    Workers may race here. A topic that would lose or misplace data raises a `ValueError` with the fix.
    """
    async with admin_client(settings) as admin:
        return await provision(admin, settings)


def _tls_context(settings: Settings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca)
    except OSError as error:
        raise ValueError(f"tls_ca: cannot load {settings.tls_ca}: {error}") from None
    if settings.tls_cert:
        # Never None, at which OpenSSL would stop to ask at the terminal.
        password = settings.tls_key_password.get_secret_value() if settings.tls_key_password else ""
        try:
            context.load_cert_chain(settings.tls_cert, settings.tls_key, password)
        except OSError as error:
            raise ValueError(f"tls_cert: cannot load {settings.tls_cert} with its key: {error}") from None
    return context


async def _refusal(options: dict[str, Any]) -> str:
    """aiokafka logs why it could not bootstrap but leaves that out of its error, so ask once more."""
    security = dict(options)
    host, port, _ = collect_hosts(security.pop("bootstrap_servers"), randomize=False)[0]
    try:
        connection = await create_conn(host, port, request_timeout_ms=2_000, **security)
    except TimeoutError:
        return "it does not answer"
    except (KafkaConnectionError, ConnectionResetError):
        return f"it hung up; does the listener expect {options['security_protocol']}?"
    except (OSError, KafkaError) as error:
        return str(error)
    connection.close()
    return f"it hung up; does the listener expect {options['security_protocol']}?"
