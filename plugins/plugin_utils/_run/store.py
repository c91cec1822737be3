"""What the tasks of one run hand to each other on the controller.

Each task runs in a process of its own. Registered variables would carry every observation through the templating
engine and into verbose output, and a host could not see that another has just failed its gate.
"""

from __future__ import annotations

import hashlib
import os
import pickle
from pathlib import Path
from typing import TypeVar

from ansible import constants

T = TypeVar("T")


class Store:
    """Values by type and key, in a directory that only this user can read."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(mode=0o700, exist_ok=True)
        self._directory = directory

    def _path(self, kind: type, key: object) -> Path:
        return self._directory / f"{kind.__name__}-{hashlib.sha256(ascii(key).encode()).hexdigest()[:32]}"

    def put(self, value: object, key: object = None) -> None:
        path = self._path(type(value), key)
        temporary = path.with_suffix(f".{os.getpid()}")
        temporary.write_bytes(pickle.dumps(value))
        temporary.replace(path)

    def get(self, kind: type[T], key: object = None) -> T | None:
        try:
            value: T = pickle.loads(self._path(kind, key).read_bytes())
        except FileNotFoundError:
            return None
        return value

    def drop(self, kind: type, key: object = None) -> None:
        self._path(kind, key).unlink(missing_ok=True)


def run_store() -> Store:
    """Ansible makes this directory for one run, and removes it afterwards."""
    return Store(Path(constants.DEFAULT_LOCAL_TMP) / "nodeanchor")  # type: ignore[attr-defined]
