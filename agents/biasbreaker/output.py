"""How a command writes: results to standard output or a file, and warnings and progress to standard error.

A user's text is never taken for markup or for an escape sequence.
"""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path

import orjson
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.progress import MofNCompleteColumn, Progress
from rich.text import Text

from biasbreaker.escaping import inert
from biasbreaker_topics.codec import encode

_WIDTH_OF_A_FILE = 120
# One console, so that a warning appears above a progress bar and not through it.
_STDERR = Console(highlight=False, markup=False, emoji=False, stderr=True)


def say(text: object = "", style: str = "", *, indent: int = 0) -> None:
    """Print one line of the result. `style` is one of Rich's, such as "bold". `indent` counts spaces."""
    if not style and not indent:
        # Rich is too slow for a listing of many thousands of lines.
        print(inert(text), flush=True)
        return
    console = _stdout()
    if console.is_terminal and indent:
        console.print(Padding(Text(inert(text), style), (0, 0, 0, indent), expand=False))
    else:
        console.print(Text(" " * indent + inert(text), style), soft_wrap=True)


def heading(text: str) -> None:
    say()
    say(text, "bold")


def show(*parts: RenderableType) -> None:
    """Print tables, or text in several styles. The caller passes users' text through `inert`."""
    _stdout().print(*parts, sep="", soft_wrap=isinstance(parts[-1], Text))


def warn(text: object, style: str = "yellow") -> None:
    """Print one line on standard error. Give `style=""` for a remark that is no warning."""
    _STDERR.print(Text(inert(text), style), soft_wrap=True)


def progress(*, counted: bool = True) -> Progress:
    """A bar on standard error, if that is a terminal. Use it in `with`. `counted` adds "3/10"."""
    columns = list(Progress.get_default_columns())
    if counted:
        columns.append(MofNCompleteColumn())
    return Progress(
        *columns, console=_STDERR, transient=True, redirect_stdout=False, disable=not _STDERR.is_terminal
    )


def to_json(value: object, *, indent: int | None = None) -> bytes:
    """Models, dataclasses and plain values as JSON in ASCII, which no terminal acts on, and a line break."""
    return json.dumps(orjson.loads(encode(value)), indent=indent).encode() + b"\n"


def say_json(value: object) -> None:
    """Print a value as one line of JSON."""
    write(None, [to_json(value)])


def write(out: Path | None, chunks: Iterable[bytes]) -> None:
    """Write to the file `out`, or to standard output if that is None or "-".

    A file appears whole or not at all, so a failure leaves an earlier one as it was.
    """
    if out is None or str(out) == "-":
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
        return
    if out.exists() and not out.is_file():
        with out.open("wb") as device:
            device.writelines(chunks)
        return
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    partial = out.with_name(f".{out.name}.{os.getpid()}.part")
    try:
        with partial.open("wb") as file:
            file.writelines(chunks)
        partial.replace(out)
    finally:
        partial.unlink(missing_ok=True)


def _stdout() -> Console:
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = _WIDTH_OF_A_FILE
    return console
