"""The JSON or YAML documents in a file that kubectl, or a person, saved."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

_TABLE = re.compile(r"^\s*(NAMESPACE\s+)?NAME\s+[A-Z]|^\S+\s+(Not)?Ready\S*\s", re.IGNORECASE)
_DESCRIPTION = re.compile(r"^\s*Name:\s+\S+\s+(Roles|Namespace):")
_BETWEEN_DOCUMENTS = re.compile(r"(\s|---)*")
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_MAX_DEPTH = 100
# Most of a Node's size, and of no use to us.
_BULK = ("images", "managedFields")


class DocumentError(Exception):
    """The rest of a sentence that starts with the file's name. It never quotes the file, which may hold Secrets."""


def read_documents(text: str) -> list[Any]:
    """In YAML every scalar but null stays text: a Node may well be named 1e3, or no."""
    # Files that were joined keep each part's byte order mark.
    text = text.replace("\ufeff", "")
    start = text[:1000]
    if _DESCRIPTION.match(start):
        raise DocumentError("holds the output of `kubectl describe`")
    if _TABLE.match(start) and ":" not in start.split(maxsplit=1)[0]:
        raise DocumentError("holds a kubectl table")
    # kubectl's own KYAML starts with a brace too, but does not quote its keys.
    is_json = re.match(r'\s*(\[\s*)?\{\s*"', start)
    return list(_json_documents(text) if is_json else _yaml_documents(text))


def _without_bulk(mapping: dict[str, Any]) -> dict[str, Any]:
    for key in _BULK:
        mapping.pop(key, None)
    return mapping


def _json_documents(text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(object_hook=_without_bulk)
    position = 0
    while (gap := _BETWEEN_DOCUMENTS.match(text, position)) and gap.end() < len(text):
        try:
            document, position = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            cut_off = "\n" not in text[error.pos :].strip() and not text.rstrip().endswith("}")
            problem = "is cut off" if cut_off or error.pos >= len(text.rstrip()) else "is not valid JSON"
            raise DocumentError(f"{problem} at line {error.lineno} ({error.msg.removesuffix(' at')})") from None
        except (RecursionError, ValueError):
            raise DocumentError("is nested too deeply, or holds a number that is too long") from None
        yield document


def _yaml_documents(text: str) -> Iterator[Any]:
    """Built from the parser's events: `yaml.load` needs several times the time and memory, and drops repeated keys."""
    events = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    try:
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield _build(next(events), events, {}, 0)
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise DocumentError(f"is cut off or is not valid YAML{line} ({error.problem})") from None
    except yaml.YAMLError:
        raise DocumentError("is not a text file") from None


def _build(event: Any, events: Iterator[Any], anchors: dict[str, Any], depth: int) -> Any:
    kind = type(event)
    value: Any
    if kind is yaml.ScalarEvent:
        value = None if event.value in _NULLS and not event.style else event.value
    elif kind is yaml.AliasEvent:
        if event.anchor not in anchors:
            raise DocumentError(f"uses an undefined alias at line {event.start_mark.line + 1}")
        return anchors[event.anchor]
    elif depth > _MAX_DEPTH:
        raise DocumentError("is nested too deeply")
    elif kind is yaml.SequenceStartEvent:
        value = []
        while type(item := next(events)) is not yaml.SequenceEndEvent:
            value.append(_build(item, events, anchors, depth + 1))
    else:
        value = _build_mapping(events, anchors, depth + 1)
    if event.anchor:
        anchors[event.anchor] = value
    return value


def _build_mapping(events: Iterator[Any], anchors: dict[str, Any], depth: int) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    while type(key := next(events)) is not yaml.MappingEndEvent:
        mark = key.start_mark
        if type(key) is not yaml.ScalarEvent:
            raise DocumentError(f"has a key that is not text at line {mark.line + 1}, as a template would")
        if key.value in mapping:
            raise DocumentError(f"repeats a key at line {mark.line + 1}, as if a `---` line were missing")
        mapping[key.value] = _build(next(events), events, anchors, depth)
    if "<<" in mapping:
        merged = mapping.pop("<<")
        for defaults in merged if isinstance(merged, list) else [merged]:
            if isinstance(defaults, dict):
                mapping = defaults | mapping
    return _without_bulk(mapping)
