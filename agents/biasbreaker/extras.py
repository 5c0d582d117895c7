"""Import an optional library, or name the extra that installs it."""

from importlib import import_module
from typing import Any


def require(module: str, *, extra: str) -> Any:
    """The module named `module`. If it is not installed, the error says to install `extra`."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module.partition(".")[0]:
            raise
        advice = f"in your clone of biasbreaker, run pip install '.[{extra}]'"
        raise ModuleNotFoundError(f"{error.name} is not installed: {advice}", name=error.name) from None
