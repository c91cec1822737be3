"""Where the lab's sources and state are."""

import os
from pathlib import Path

SOURCES = Path(__file__).resolve().parent
CHECKOUT = SOURCES.parents[1]


def cache() -> Path:
    return Path(os.environ.get("NODEANCHOR_CACHE") or Path.home() / ".cache/nodeanchor").resolve()


def write(path: Path, text: str, mode: int = 0o644) -> None:
    """Replace the file in one step: readers never see half of it, and a hard link to it keeps the old text."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    draft.write_text(text, newline="")
    draft.chmod(mode)
    draft.replace(path)
