"""`python -m infra.versions` runs the tests at both ends of what `pyproject.toml` allows.

`lowest` is every direct dependency at its lower bound, on this Python. `newest` is the latest of each, on
the latest Python that uv finds or can fetch. Further arguments go to pytest.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
UV = Path(sys.executable).with_name("uv")
ENVIRONMENT = os.environ | {"UV_SYSTEM_CERTS": "1"}
# The others need model weights, and `dev` holds tools, which stay current.
TESTED_EXTRAS = ("langgraph", "langchain", "openai", "otel", "console", "gateway")
NEWEST_PYTHON = "3.15"
# An older pydantic words the same schemas differently.
_NOT_AT_THE_LOWEST = ("--deselect", "tests/infra/test_schemas.py::test_the_published_schemas_are_current")


def lowest_pins() -> str:
    """Each direct dependency at its lower bound, or at the least that another of them accepts."""
    extras = [f"--extra={extra}" for extra in TESTED_EXTRAS]
    command = [str(UV), "pip", "compile", "--quiet", "pyproject.toml", "--resolution=lowest-direct", *extras]
    resolved = subprocess.check_output(
        [*command, "--annotation-style=line"], cwd=ROOT, env=ENVIRONMENT, text=True
    )
    return "\n".join(line.split()[0] for line in resolved.splitlines() if "(pyproject.toml)" in line)


def passes(end: str, python: str, pins: str, pytest_arguments: list[str]) -> bool:
    folder = ROOT / ".cache" / f"versions-{end}"
    interpreter = folder / "bin" / "python"
    constraints = folder / "constraints.txt"

    def succeeds(*command: str | Path) -> bool:
        return not subprocess.run(command, cwd=ROOT, env=ENVIRONMENT).returncode

    if not succeeds(UV, "venv", "--quiet", "--clear", "--python", python, folder):
        return False
    constraints.write_text(pins)
    install = ("pip", "install", "--quiet", "--constraint", constraints, "--editable", ".[dev]")
    return succeeds(UV, *install, "--python", interpreter) and succeeds(
        interpreter, "-m", "pytest", *(_NOT_AT_THE_LOWEST if pins else ()), *pytest_arguments
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m infra.versions", description=__doc__)
    parser.add_argument("--only", choices=["lowest", "newest"])
    parser.add_argument("--python", default=NEWEST_PYTHON, help="the newest Python: a version, or a path")
    given, for_pytest = parser.parse_known_args()
    ends = {"lowest": (sys.executable, lowest_pins()), "newest": (given.python, "")}
    failed = [
        end for end, (python, pins) in ends.items()
        if given.only in (None, end) and not passes(end, python, pins, for_pytest)
    ]  # fmt: skip
    sys.exit(f"FAILED: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
