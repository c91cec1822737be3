"""Reading and writing the operator's files on the controller, with errors that name the file."""

from __future__ import annotations

import json
import os
import secrets
from pathlib import Path

from ...module_utils._model.errors import IdentityError

# As `kubectl get -o json` prints them, 5000 Nodes with ten images each are about 30 MiB.
SIZE_LIMIT = 512 * 2**20


def read_text(path: Path, what: str) -> str:
    try:
        with path.open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            # A pipe does not tell its size.
            data = b"" if size > SIZE_LIMIT else stream.read((size or SIZE_LIMIT) + 1)
    except OSError as error:
        raise IdentityError(f"Cannot read the {what} {path}: {error.strerror}.") from None
    if max(size, len(data)) > SIZE_LIMIT:
        raise IdentityError(f"The {what} {path} is larger than the limit of {SIZE_LIMIT // 2**20} MiB.")
    # Whatever we judge is ASCII, so a stray byte in some description need not stop an audit.
    return data.decode(json.detect_encoding(data), errors="replace")


def check_writable(path: Path, what: str) -> None:
    if os.path.isdir(path):
        raise IdentityError(f"Cannot write the {what} {path}: it is a directory.")
    nearest = next(parent for parent in Path(os.path.realpath(path)).parents if os.path.exists(parent))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise IdentityError(f"Cannot write the {what} {path}: {nearest} is not a writable directory.")


def write_text(path: Path, text: str, what: str) -> None:
    """The file is whole or as it was. Missing directories are made."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".nodeanchor-{secrets.token_hex(8)}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("x", encoding="utf-8") as stream:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                stream.write(text)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise IdentityError(f"Cannot write the {what} {path}: {error.strerror}.") from None
