"""The host's files with edits laid over them, so that a change can be judged before it is made."""

from __future__ import annotations

import os
from typing import NamedTuple

from .system import System


class Span(NamedTuple):
    """A stretch of a file's text."""

    path: str
    start: int
    end: int


class Disk:
    def __init__(self, system: System, edits: dict[str, str] | None = None) -> None:
        self.system = system
        self.edits = edits or {}

    def read(self, path: str) -> str | None:
        return self.edits[path] if path in self.edits else self.system.read(path)

    def exists(self, path: str) -> bool:
        """Unlike os.path.exists, this raises where it may not look."""
        try:
            return path in self.edits or bool(self.system.path(path).stat())
        except (FileNotFoundError, NotADirectoryError):
            return False

    def names(self, directory: str) -> list[str]:
        try:
            found = os.listdir(self.system.path(directory))
        except (FileNotFoundError, NotADirectoryError):
            found = []
        return sorted({*found, *(os.path.basename(path) for path in self.edits if os.path.dirname(path) == directory)})

    def changed_since(self, path: str, moment: float) -> bool:
        """By ctime, which `cp -p` and `mv` cannot carry over."""
        file = self.system.path(path)
        return file.exists() and file.stat().st_ctime > moment

    def with_file(self, path: str, text: str) -> Disk:
        return Disk(self.system, {**self.edits, path: text})

    def with_lines(self, path: str, *lines: str, header: str = "") -> Disk:
        """Add lines at the end, with the file's own line ending. A new file starts with `header`."""
        text = self.read(path) or header
        newline = "\r\n" if "\r\n" in text else "\n"
        if text and not text.endswith("\n"):
            text += newline
        return self.with_file(path, text + "".join(line + newline for line in lines))

    def spliced(self, replacements: dict[Span, str]) -> Disk:
        disk = self
        for span in sorted(replacements, reverse=True):
            text = disk.read(span.path) or ""
            disk = disk.with_file(span.path, text[: span.start] + replacements[span] + text[span.end :])
        return disk
