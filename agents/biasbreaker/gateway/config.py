"""The gateway's settings, from a TOML file and from flags, and the guard that they describe."""

import inspect
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from biasbreaker import Guard, repair
from biasbreaker.adapter import typed_node_options
from biasbreaker_topics.codec import describe
from biasbreaker_topics.toml_files import as_keywords, read_toml, refuse_unknown

MEBIBYTE = 2**20
_SET_ELSEWHERE = ("graph", "edges", "nodes", "axes", "mode")


class _GuardSwitches(BaseModel):
    """The guard's options whose type Python would not check: to it, "false" is true."""

    model_config = ConfigDict(extra="allow")

    background: bool = False
    edit_instructions: bool = False
    keep_input: bool = False
    travel: bool = True


class GatewayConfig(BaseModel):
    """The fields are described in docs/gateway.md."""

    # The upstream's address may hold a password.
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True, allow_inf_nan=False)

    upstream: str
    axes: list[str]
    graph: str = "gateway"
    edges: list[tuple[str, str]] = []
    mode: Literal["enforce", "shadow", "blind"] = "enforce"
    guard: dict[str, Any] = {}
    defaults: dict[str, Any] = {}
    nodes: dict[str, dict[str, Any]] = {}
    allow_routes: list[str] = []

    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8400, ge=0, le=65_535)
    max_body_bytes: int = Field(32 * MEBIBYTE, ge=1)
    max_requests: int = Field(1_024, ge=1)
    max_runs: int = Field(10_000, ge=1)
    max_held_bytes: int = Field(128 * MEBIBYTE, ge=1)
    run_idle_seconds: float = Field(900, gt=0)
    run_max_seconds: float = Field(14_400, gt=0)
    upstream_timeout: float | None = Field(None, gt=0)
    drain_seconds: int = Field(600, ge=0)

    @field_validator("upstream")
    @classmethod
    def _is_a_base_url(cls, upstream: str) -> str:
        parts = urlsplit(upstream.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("write it as a base URL, such as https://host/v1")
        if parts.username or parts.password or parts.query or parts.fragment:
            raise ValueError("leave out any key or query: each caller's own is passed on")
        return parts.geturl().rstrip("/")

    @field_validator("axes", "allow_routes", mode="before")
    @classmethod
    def _may_be_one_string(cls, items: object) -> object:
        if isinstance(items, str):
            return [item.strip() for item in items.split(",")]
        return items

    @field_validator("mode", mode="before")
    @classmethod
    def _in_any_case(cls, mode: object) -> object:
        return mode.strip().lower() if isinstance(mode, str) else mode

    @field_validator("guard")
    @classmethod
    def _typed_guard(cls, options: dict[str, Any]) -> dict[str, Any]:
        try:
            return _GuardSwitches(**as_keywords(options)).model_dump(exclude_unset=True)
        except ValidationError as error:
            raise ValueError(describe(error)) from None

    @field_validator("defaults")
    @classmethod
    def _typed_defaults(cls, options: dict[str, Any]) -> dict[str, Any]:
        return typed_node_options(as_keywords(options))

    @field_validator("nodes")
    @classmethod
    def _typed_nodes(cls, nodes: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        return {name: typed_node_options(as_keywords(options)) for name, options in nodes.items()}

    @property
    def node_names(self) -> list[str]:
        return list(dict.fromkeys([*self.nodes, *(name for edge in self.edges for name in edge)]))


def load_config(file: Path | None, **flags: Any) -> GatewayConfig:
    """A flag that was given wins over the file. Tables are merged, and the file's own entries stay."""
    fields = _read(file) if file else {}
    for name, value in flags.items():
        if name == "nodes" and isinstance(fields.get(name, {}), dict):
            fields[name] = value | fields.get(name, {})
        elif isinstance(value, dict) and isinstance(fields.get(name, {}), dict):
            fields[name] = as_keywords(fields.get(name, {})) | value
        elif value not in (None, [], {}):
            fields[name] = value
    for name in ("upstream", "axes"):
        if name not in fields:
            raise ValueError(f"give --{name}, or a TOML file that sets {name}")
    try:
        return GatewayConfig(**fields)
    except ValidationError as error:
        raise ValueError(f"bad gateway setting: {describe(error)}") from None


def _read(file: Path) -> dict[str, Any]:
    fields = as_keywords(read_toml(file))
    refuse_unknown(fields, GatewayConfig.model_fields, "setting", f"{file}: ")
    return fields


def build_guard(config: GatewayConfig, axes: Any) -> Guard:
    """`axes` are the axes that `config.axes` names."""
    known = [name for name in inspect.signature(Guard).parameters if name not in _SET_ELSEWHERE]
    refuse_unknown(config.guard, known, "setting", "[guard]: ")
    options = dict(config.guard)
    if "repair" in options:
        if str(options["repair"]).lower() != "blind":
            raise ValueError('[guard]: the only repair that a file can name is "blind"')
        options["repair"] = repair.blind
    try:
        return Guard(
            config.graph, config.edges, nodes=config.node_names, axes=axes, mode=config.mode, **options
        )
    except TypeError as error:
        raise ValueError(f"[guard]: {error}") from None
