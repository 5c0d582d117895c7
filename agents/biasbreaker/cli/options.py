"""The flags that commands share."""

import codecs
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import wraps
from importlib import import_module
from inspect import Parameter, Signature, isclass, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from biasbreaker.engines import open_engine
from biasbreaker_streams.engine import Engine
from biasbreaker_topics.settings import Settings, load_settings

Store = Annotated[Path | None, typer.Option(metavar="DIR", help="The embedded store (default .biasbreaker).")]
Broker = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Kafka's bootstrap servers.")]
Prefix = Annotated[str | None, typer.Option(help="Starts every topic name (default biasbreaker).")]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file with settings.")]
Graph = Annotated[str | None, typer.Option(metavar="NAME", help="Only this graph.")]

_AGE = re.compile(r"(\d{1,5}) ?([mhdw])")
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _known_encoding(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise typer.BadParameter("try utf-8, cp1252 or utf-16") from None
    return codecs.lookup(encoding).name


Encoding = Annotated[
    str,
    typer.Option(metavar="NAME", callback=_known_encoding, help="Of the files, such as cp1252 or utf-16."),
]


def needing(extra: str, module: str) -> Any:
    """One of our own modules, whose libraries come with that extra."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        advice = f"in your clone of biasbreaker, run pip install '.[{extra}]'"
        raise ValueError(f"{error.name} is not installed: {advice}") from None


def listed(*texts: str) -> list[str]:
    """The items of flags that were repeated, or given as `a,b`."""
    return [item.strip() for text in texts for item in text.split(",") if item.strip()]


def parse_time(flag: str, text: str | None) -> float | None:
    """Seconds since 1970, from a date, a time (UTC unless it says otherwise) or an age such as 7d.

    `flag` names the option in an error.
    """
    if text is None:
        return None
    if age := _AGE.fullmatch(text.strip().lower()):
        return (datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})).timestamp()
    try:
        moment = datetime.fromisoformat(text.upper().strip().removesuffix(" UTC"))
    except ValueError:
        raise ValueError(
            f"{flag} {text!r}: write 2026-03-01, 2026-03-01T09:00+01:00, or an age like 7d"
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def parse_period(since: str | None, until: str | None) -> tuple[float | None, float | None]:
    """The values of --since and --until, as `parse_time` reads them."""
    start = parse_time("--since", since)
    end = parse_time("--until", until)
    if start is not None and end is not None and start >= end:
        raise ValueError("--since must be before --until, which is not itself included")
    return start, end


class Flags:
    """A group of flags that commands share: one for each parameter of its constructor."""


def spread(command: Callable[..., None]) -> Callable[..., None]:
    """Typer has no groups of options, so each parameter that is a `Flags` is spread into its own."""
    groups = {}
    flags: list[Parameter] = []
    for name, parameter in signature(command).parameters.items():
        kind = parameter.annotation
        if isclass(kind) and issubclass(kind, Flags):
            groups[name] = kind
            flags += signature(kind).parameters.values()
        else:
            flags.append(parameter)

    @wraps(command)
    def gathered(**given: Any) -> None:
        for name, kind in groups.items():
            given[name] = kind(**{flag: given.pop(flag) for flag in signature(kind).parameters})
        command(**given)

    vars(gathered)["__signature__"] = Signature([one.replace(kind=Parameter.KEYWORD_ONLY) for one in flags])
    gathered.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return gathered


@dataclass
class Where(Flags):
    """Names the engine."""

    store: Store = None
    broker: Broker = None
    prefix: Prefix = None
    config: Config = None

    def settings(self) -> Settings:
        return load_settings(**vars(self))

    def open(self) -> AbstractContextManager[Engine]:
        return closing(open_engine(self.settings(), create=False))
