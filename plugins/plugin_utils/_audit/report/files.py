"""Reports as files. The suffix picks the format."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path

from ....module_utils._model.errors import IdentityError
from ..local_files import check_writable, write_text
from . import junit, markdown
from .model import Report

_FORMATS: dict[str, Callable[[Report], str]] = {
    ".json": lambda report: json.dumps(report.as_dict(), indent=2) + "\n",
    ".md": markdown.render,
    ".xml": junit.render,
}


def check_report_path(path: Path) -> None:
    """Refuse before the run what could not be written after it."""
    if path.suffix.lower() not in _FORMATS:
        raise IdentityError(f"nodeanchor_report: {path} must end in .json, .md or .xml, which picks the format.")
    check_writable(path, "report")


def write_report(path: Path, report: Report) -> None:
    check_report_path(path)
    write_text(path, _FORMATS[path.suffix.lower()](report), "report")
