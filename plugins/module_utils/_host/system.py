"""The host's files and commands, behind one object that tests can point at a directory."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from .._model.errors import IdentityError

_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin"


class System:
    def __init__(self, root: str = "/") -> None:
        self.root = Path(root)

    def path(self, path: str) -> Path:
        return self.root / path.lstrip("/")

    def read(self, path: str) -> str | None:
        """The file's text, or None if there is none. Writing it back gives the same bytes."""
        try:
            return self.path(path).read_bytes().decode("utf-8", "surrogateescape")
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None

    def glob(self, pattern: str) -> list[str]:
        return sorted(f"/{match.relative_to(self.root)}" for match in self.root.glob(pattern.lstrip("/")))

    def attempt(self, *argv: str, timeout: float = 60, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Run a command whose failure the caller handles. One that is not installed gives status 127."""
        # A non-root user's PATH often lacks sbin.
        env = {**os.environ, "LC_ALL": "C", "PATH": f"{os.environ.get('PATH', '')}:{_SYSTEM_PATH}"}
        try:
            return subprocess.run(
                argv, input=stdin, capture_output=True, encoding="utf-8", errors="replace", env=env, timeout=timeout
            )
        except FileNotFoundError:
            return subprocess.CompletedProcess(argv, 127, "", f"{argv[0]} is not installed")
        except subprocess.TimeoutExpired:
            return subprocess.CompletedProcess(argv, 124, "", f"no answer within {timeout:g} s")

    def run(self, *argv: str, timeout: float = 60, stdin: str = "") -> str:
        done = self.attempt(*argv, timeout=timeout, stdin=stdin)
        if done.returncode != 0:
            raise IdentityError(f"`{' '.join(argv)}` failed: {done.stderr.strip() or f'status {done.returncode}'}")
        return done.stdout
