"""config.yaml and config.yaml.d of k3s and RKE2, merged by their rules."""

from __future__ import annotations

import re
from typing import Any, Iterator

from ..._model.errors import IdentityError
from ..disk import Disk, Span
from .settings import BrokenConfig, Written


def config_files(disk: Disk, config: str) -> list[str]:
    drop_ins = [name for name in disk.names(f"{config}.d") if name.lower().endswith((".yaml", ".yml"))]
    return [config, *(f"{config}.d/{name}" for name in drop_ins)]


def merge(disk: Disk, paths: list[str]) -> tuple[list[Written], list[Written]]:
    """The values that count and those that a later key replaced, each with its key in place of a setting."""
    merged: dict[str, list[Written]] = {}
    replaced: list[Written] = []
    for path in paths:
        for key, values in read_options(disk, path):
            earlier = merged.setdefault(key.rstrip("+"), [])
            if not key.endswith("+"):
                replaced += earlier
                earlier.clear()
            earlier += values
    return [each for values in merged.values() for each in values], replaced


def read_options(disk: Disk, path: str) -> Iterator[tuple[str, list[Written]]]:
    text = disk.read(path) or ""
    for key, node in _entries(path, text) if text.strip() else []:
        items = node.value if node.id == "sequence" else [node]
        values = []
        for item in items:
            span = Span(path, item.start_mark.index, item.end_mark.index)
            # A block list ends where the next key begins, so its only item gives the entry's end.
            end = node.end_mark.index if getattr(node, "flow_style", False) else span.end
            deleted = span if len(items) > 1 else Span(path, key.start_mark.index, end)
            value = item.value if item.id == "scalar" else text[span.start : span.end]
            if item.tag.endswith(":null"):
                value = ""
            values.append(Written(str(key.value).rstrip("+"), value, path, span, (deleted,), yaml=True))
        yield str(key.value), values


def _entries(path: str, text: str) -> list[Any]:
    try:
        import yaml
    except ImportError:
        raise IdentityError(f"PyYAML is missing on the host, and {path} cannot be read without it.") from None
    # Go's parser takes a tab for a space anywhere but in indentation, and PyYAML does not.
    tabs = r"\t" if text.lstrip("\ufeff \t\r\n").startswith("{") else r"(?m)(?<=\S)[ \t]+|^[ \t]+(?=#|\r?$)"
    text = re.sub(tabs, lambda blanks: " " * len(blanks[0]), text)
    try:
        document = next(iter(yaml.compose_all(text, Loader=yaml.SafeLoader)), None)
    except yaml.YAMLError as error:
        # Its own message quotes the line, which may hold the token.
        mark = getattr(error, "problem_mark", None)
        raise BrokenConfig(f"{path} is not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    if document is None or document.tag.endswith(":null"):
        return []
    if not isinstance(document, yaml.MappingNode):
        raise BrokenConfig(f"{path} is not a mapping of options")
    return list(document.value)
