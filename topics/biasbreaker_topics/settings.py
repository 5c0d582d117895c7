"""Settings from arguments, `BIASBREAKER_*` variables or a TOML file, in that order of precedence."""

import os
import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, InitSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict

from biasbreaker_topics.codec import describe
from biasbreaker_topics.policy import Policy
from biasbreaker_topics.toml_files import as_keywords, read_toml, refuse_unknown

DEFAULT_STORE = Path(".biasbreaker")
HOUR = 3_600
DAY = 24 * HOUR
WORKER_ONLY = frozenset(
    {"processes", "web_host", "web_port", "log_level", "session_timeout", "give_up_after", "keep_ended_runs"}
)
"""Guards and commands pass over these, so that they can share a file with the workers."""

_SERVER = re.compile(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::(\d{1,5}))?")


class AuditKey(bytes):
    """The key that new audit records are written under, with the others that a trail may have been."""

    others: tuple[bytes, ...] = ()


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="BIASBREAKER_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
    )

    config: Path | None = Field(None, description="A TOML file with more settings.")
    store: Path | None = Field(None, description="The embedded engine's folder.")
    broker: str | None = Field(None, description="Kafka's bootstrap servers, separated by commas.")
    prefix: str = Field(
        "biasbreaker", pattern=r"^[A-Za-z0-9._-]{1,200}$", description="Starts every topic name."
    )
    audit_key: SecretStr | None = Field(None, description="Keys the audit chain with HMAC-SHA-256.")
    audit_other_keys: tuple[SecretStr, ...] | SecretStr = Field(
        (), description="Keys that are accepted and not written with: earlier ones, or the next."
    )
    policy: Policy = Field(Policy(), description="Defaults for what a run's `start` leaves out.")
    keep_ended: float = Field(600, ge=0, description="Seconds for which an ended run still answers resends.")
    abandon_after: float = Field(86_400, gt=0, description="Seconds of silence after which a run is sealed.")

    partitions: int | None = Field(
        None, ge=1, le=10_000, description="Of every topic. Default: as the topics have, or 8 for new ones."
    )
    replication: int | None = Field(
        None,
        ge=1,
        le=100,
        description="Copies of a new topic. Default: 3, or every broker if there are fewer.",
    )
    outputs_retention: float = Field(DAY, ge=1, description="Seconds for which events are kept.")
    quarantine_retention: float = Field(30 * DAY, ge=1, description="Seconds for which a payload is held.")
    audit_retention: float | None = Field(
        None, ge=1, description="Seconds of audit trail. Default: for ever."
    )
    case_retention: float | None = Field(
        None, ge=1, description="Seconds for which a run stays linked to its case. Default: until erased."
    )
    erase_delay: float = Field(HOUR, ge=1, description="Seconds until an erased payload leaves the disk.")
    max_record_bytes: int = Field(8 << 20, ge=1_000_000, description="The largest record that topics take.")
    topic_config: dict[str, str | int] = Field(
        default_factory=dict, description='Kafka settings for every new topic. "" leaves one of ours out.'
    )

    tls: bool = Field(False, description="Encrypt the connection. Any `tls_` file turns this on.")
    tls_ca: Path | None = Field(None, description="PEM certificates to trust in place of the system's.")
    tls_cert: Path | None = Field(None, description="The client's PEM certificate.")
    tls_key: Path | None = Field(None, description="Its key, unless `tls_cert` holds that too.")
    tls_key_password: SecretStr | None = Field(None, description="For a key that is encrypted.")
    sasl_mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN", "OAUTHBEARER"] = Field(
        "SCRAM-SHA-512", description="Used when there is a `sasl_username`."
    )
    sasl_username: str | None = Field(None, description="Turns SASL on.")
    sasl_password: SecretStr | None = Field(None, description="That user's password.")
    sasl_token_source: str | None = Field(
        None, description="A `module:function` that returns a token. Turns OAUTHBEARER on."
    )

    @field_validator("broker")
    @classmethod
    def _lists_servers(cls, broker: str | None) -> str | None:
        if broker is None:
            return None
        servers = [server.strip() for server in broker.split(",")]
        for server in servers:
            found = _SERVER.fullmatch(server)
            if found is None or int(found[1] or 0) > 65_535:
                raise ValueError("write each server as HOST:PORT, with no scheme or password")
        return ",".join(servers)

    @field_validator("policy", mode="before")
    @classmethod
    def _spells_its_policy(cls, policy: object) -> object:
        if isinstance(policy, dict):
            refuse_unknown(policy, Policy.model_fields, "policy field")
        return policy

    @field_validator("store", "tls_ca", "tls_cert", "tls_key")
    @classmethod
    def _finds_home(cls, path: Path | None) -> Path | None:
        return path and path.expanduser()

    @field_validator("sasl_mechanism", mode="before")
    @classmethod
    def _in_capitals(cls, mechanism: object) -> object:
        return mechanism.upper() if isinstance(mechanism, str) else mechanism

    @model_validator(mode="after")
    def _has_whole_credentials(self) -> Self:
        if (self.sasl_username is None) != (self.sasl_password is None):
            raise ValueError("sasl_username and sasl_password go together")
        if self.sasl_token_source and self.sasl_username:
            raise ValueError("give sasl_token_source or sasl_username, not both")
        if self.sasl_mechanism == "OAUTHBEARER" and not self.sasl_token_source:
            raise ValueError("OAUTHBEARER needs sasl_token_source")
        if self.audit_other_keys and not self.audit_key:
            raise ValueError("audit_other_keys needs audit_key")
        if self.tls_key and not self.tls_cert:
            raise ValueError("tls_key needs tls_cert")
        return self

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        path = init_settings().get("config") or os.environ.get("BIASBREAKER_CONFIG")
        table = _read(Path(path)) if path else {}
        refuse_unknown(table, [*cls.model_fields, *sorted(WORKER_ONLY)], "setting", f"{path}: ")
        own = {name: value for name, value in table.items() if name in cls.model_fields}
        return init_settings, env_settings, InitSettingsSource(settings_cls, own)

    @property
    def audit_secret(self) -> AuditKey | None:
        if not self.audit_key:
            return None
        key, others = AuditKey(self.audit_key.get_secret_value().encode()), self.audit_other_keys
        listed = others if isinstance(others, tuple) else (others,)
        key.others = tuple(other.get_secret_value().encode() for other in listed if other)
        return key


def load_settings(**given: Any) -> Settings:
    """Arguments that are None count as not given. A store that is given wins over a broker that is not."""
    given = {name: value for name, value in given.items() if value is not None}
    if "store" in given and "broker" in given:
        raise ValueError("give a store or a broker, not both")
    if "store" in given:
        given["broker"] = None
    try:
        settings = Settings(**given)
    except ValidationError as error:
        raise ValueError(f"bad setting: {describe(error)}") from None
    return settings


def load_policy(path: str | os.PathLike[str]) -> Policy:
    """Read a policy file: its fields at the top level, or the `[policy]` table of a settings file."""
    table = _read(Path(path))
    return checked_policy(table.get("policy", table), str(path))


def checked_policy(fields: object, origin: str) -> Policy:
    """Unlike a message, what a person typed must not have a misspelt threshold ignored."""
    if isinstance(fields, dict):
        refuse_unknown(fields, Policy.model_fields, "policy field", f"{origin}: ")
    try:
        return Policy.model_validate(fields)
    except ValidationError as error:
        raise ValueError(f"{origin}: {describe(error)}") from None


def _read(path: Path) -> dict[str, Any]:
    table = _plain_keys(read_toml(path))
    if "policy" in table:
        checked_policy(table["policy"], str(path))
    return table


def _plain_keys(table: dict[str, Any]) -> dict[str, Any]:
    """A key may be spelt like its variable or like its flag."""
    return {
        key: _plain_keys(value) if isinstance(value, dict) else value
        for key, value in as_keywords(table).items()
    }
