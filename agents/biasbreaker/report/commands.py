"""The commands that a report shows. Each names the report's own trail, so that it runs as printed."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from biasbreaker.report.history import IncidentHistory
from biasbreaker.report.model import Scope
from biasbreaker_topics.settings import DEFAULT_STORE, load_settings


def engine_flags(where: Mapping[str, Any]) -> list[str]:
    """Flags that name the same engine from any folder. `where` holds `load_settings`' arguments."""
    settings = load_settings(**where)
    flags = ["--store", str(Path(settings.store or DEFAULT_STORE).absolute())]
    if settings.broker:
        flags = ["--broker", settings.broker, "--prefix", settings.prefix]
    if config := where.get("config"):
        flags += ["--config", str(Path(config).absolute())]
    return flags


def on_engine(scope: Scope, command: str, *arguments: str) -> str | None:
    """None if the report does not know the store or the broker."""
    if scope.engine is None:
        return None
    return _line([*command.split(), *scope.engine], arguments)


def to_review(scope: Scope, incident: IncidentHistory) -> str | None:
    """It names the output, since a run can have several that wait."""
    if scope.engine is None:
        return None
    return _line(["review", "show", *scope.engine, "--output", incident.output_id], (incident.run_id,))


def on_trail(scope: Scope, command: str, *arguments: str) -> str | None:
    """For a command that can read an export too."""
    if scope.export is None:
        return on_engine(scope, command, *arguments)
    return _line(command.split(), (*arguments, scope.export))


def _line(start: list[str], arguments: tuple[str, ...]) -> str | None:
    end_of_flags = ["--"] if any(one.startswith("-") for one in arguments) else []
    line = shlex.join(["biasbreaker", *start, *end_of_flags, *arguments])
    return line if line.isprintable() else None
