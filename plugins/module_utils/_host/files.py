"""Atomic, durable writes, and diffs that show no secret."""

from __future__ import annotations

import contextlib
import difflib
import os
import re
import tempfile
from pathlib import Path

_SECRET_VALUE = re.compile(
    r"""(?i)((?:token|password|secret|secret-key|access-key|key-data|datastore.endpoint)["']?(?:\s*[:=]\s*|\s+))"""
    r"""("[^"]*"|'[^']*'|\S+)"""
)


def replace_file(path: Path, content: bytes, mode: int, like: Path | None = None) -> None:
    """Replace `path` in one step. `like` lends its owner and extended attributes, among them the SELinux label."""
    # The dot hides the file from a kubelet that watches the directory.
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".nodeanchor-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            if like is not None:
                os.fchown(descriptor, like.stat().st_uid, like.stat().st_gid)
                with contextlib.suppress(OSError):  # Not every file system has attributes.
                    for name in os.listxattr(like):
                        os.setxattr(descriptor, name, os.getxattr(like, name))
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(temporary, path)
    except BaseException:
        Path(temporary).unlink(missing_ok=True)
        raise
    sync_directory(path.parent)


def replace_link(path: Path, target: str) -> None:
    temporary = path.with_name(f".nodeanchor-{path.name}")
    temporary.unlink(missing_ok=True)
    temporary.symlink_to(target)
    os.replace(temporary, path)
    sync_directory(path.parent)


def sync_directory(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def changed_lines(path: str, before: str, after: str) -> str:
    """A unified diff with no context, since the line next to an edit may be a token."""
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), path, path, n=0, lineterm="")
    text = "".join(_SECRET_VALUE.sub(r"\1(hidden)", line) + "\n" for line in lines)
    return text.encode("utf-8", "replace").decode()
