"""The last release in an environment of its own, for the upgrade trial and the check of speed."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

COMMIT = "e61f077"
_ROOT = Path(__file__).resolve().parents[1]


def release_python() -> str:
    """The interpreter that `RELEASE_PYTHON` names, or else that of `COMMIT`, built on first use."""
    if given := os.environ.get("RELEASE_PYTHON"):
        return given
    folder = _ROOT / ".cache" / f"release-{COMMIT}"
    python = folder / ".venv" / "bin" / "python"
    stamp = folder / "built"
    if not stamp.exists():
        _build(folder, python)
        stamp.touch()
    return str(python)


def _build(folder: Path, python: Path) -> None:
    uv = shutil.which("uv", path=_ROOT / ".venv" / "bin") or shutil.which("uv")
    if uv is None:
        raise FileNotFoundError("building the release takes uv: run `make .venv/dev`, or set RELEASE_PYTHON")
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", COMMIT], cwd=_ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)

    # The libraries that are installed here, so that only our code differs and uv finds them in its cache.
    versions = folder / "versions.txt"
    libraries = [library for library in distributions() if library.name != "biasbreaker"]
    versions.write_text("".join(f"{library.name}=={library.version}\n" for library in libraries))

    subprocess.run([uv, "venv", "-q", "--allow-existing", "-p", sys.executable, folder / ".venv"], check=True)
    subprocess.run(
        [uv, "pip", "install", "-q", "--compile-bytecode", "-p", python, "--constraint", versions, folder],
        env=os.environ | {"UV_SYSTEM_CERTS": "1"},
        check=True,
    )
