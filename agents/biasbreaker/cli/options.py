"""The flags that commands share."""

import codecs
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from biasbreaker.engines import open_engine
from biasbreaker_streams.engine import Engine
from biasbreaker_topics.settings import load_settings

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


@contextmanager
def engine_for(
    store: Path | None, broker: str | None, prefix: str | None, config: Path | None, *, create: bool = False
) -> Iterator[Engine]:
    settings = load_settings(store=store, broker=broker, prefix=prefix, config=config)
    with closing(open_engine(settings, create=create)) as engine:
        yield engine
