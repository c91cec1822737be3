"""Finds or installs the other Python versions that `make test` needs, and prints the interpreter's path.

It uses the standard library alone, since it runs before anything is installed.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path


def _works(interpreter: Path) -> bool:
    """A pyenv shim is on PATH even for a version that is not selected."""
    return subprocess.run([interpreter, "-c", "import ensurepip"], capture_output=True).returncode == 0


def _installed(version: str) -> Path | None:
    on_path = shutil.which(f"python{version}")
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    candidates = [*([Path(on_path)] if on_path else []), *pyenv.glob(f"versions/{version}.*/bin/python")]
    return next(filter(_works, candidates), None)


def _install(version: str, cache: Path) -> Path:
    prefix = cache / f"python{version}"
    if shutil.which("micromamba"):
        create = ["micromamba", "create", "-qy", "-p", str(prefix), "-c", "conda-forge", f"python={version}"]
        subprocess.run(create, check=True, stdout=sys.stderr)
        return prefix / "bin/python"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "uv"], check=True, stdout=sys.stderr)
    uv = [sys.executable, "-m", "uv", "python", "install", "--no-bin", "--install-dir", str(prefix), version]
    subprocess.run(uv, check=True, stdout=sys.stderr)
    return next(prefix.glob("*/bin/python3"))


if __name__ == "__main__":
    wanted, cache_directory = sys.argv[1:]
    print(_installed(wanted) or _install(wanted, Path(cache_directory)))
