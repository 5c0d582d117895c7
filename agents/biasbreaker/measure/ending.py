"""How a scan and the demo end: with the report, and the way to what was stored."""

import shlex
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from biasbreaker.engines import open_engine
from biasbreaker.report import write_html
from biasbreaker.screen import Screen
from biasbreaker_topics.settings import load_settings


def end_with_report(screen: Screen, graph: str, where: Mapping[str, Any], path: Path) -> None:
    """`where` holds the flags that name the engine."""
    settings = load_settings(**where)
    with closing(open_engine(settings, create=False)) as engine:
        report = write_html(engine, path, graph=graph, settings=settings)
    flags = [part for name, value in where.items() if value for part in (f"--{name}", str(value))]
    screen.say(report.verdict.headline)
    screen.say("To see each frozen answer beside its twin's, and to review it:")
    screen.say(f"  {shlex.join(['biasbreaker', 'console', *flags])}")
    screen.say(f"The report is at {path.absolute()}", "bold")
