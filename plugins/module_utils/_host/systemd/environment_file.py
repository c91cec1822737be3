"""An EnvironmentFile=, read as systemd reads it, which is not as a shell does."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..disk import Span
from .text import EMPTY, Text

_ASSIGNMENT = (
    r"(?P<name>[^\s#;][^=\r\n]*)="
    r"""(?P<quoted>(?:[ \t]*(?:'[^']*'?|"(?:[^"\\]|\\.?)*"?))*)[ \t]*"""
    r"(?P<bare>(?:[ \t]*(?:[^\\ \t\r\n]|\\.?))*)[ \t]*"
)
_OTHER_LINE = r"\S[^\r\n]*"
# Before version 254, a backslash at the end of a comment continued it.
_OLD_COMMENT = r"[#;](?:[^\\\r\n]|\\.?)*"
_QUOTED = re.compile(r"""'([^']*)'?|"((?:[^"\\]|\\.?)*)"?""", re.DOTALL)
_ESCAPE = re.compile(r"\\.?", re.DOTALL)
CONTINUED_COMMENT = re.compile(r"^[ \t]*[#;].*\\$", re.MULTILINE)


class Assignment(NamedTuple):
    name: str
    value: Text
    written: Span  # All that follows the equals sign; in a unit file, the whole word.
    in_unit: bool = False

    @property
    def valid(self) -> bool:
        return bool(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", self.name))


def parse_environment_file(path: str, content: str, comments_continue: bool = False) -> list[Assignment]:
    """Every assignment in order, also those that systemd drops for their name, such as `export A=b`."""
    text = Text.of_file(path, content)
    assignments = []
    entries = (_ASSIGNMENT, _OLD_COMMENT, _OTHER_LINE) if comments_continue else (_ASSIGNMENT, _OTHER_LINE)
    for entry in re.finditer("|".join(entries), content, re.DOTALL | re.ASCII):
        if entry["name"] is None:
            continue
        parts = [
            text[quoted.start(1) : quoted.end(1)]
            if quoted[2] is None
            else text[quoted.start(2) : quoted.end(2)].substitute(_ESCAPE, _unescape_quoted)
            for quoted in _QUOTED.finditer(content, *entry.span("quoted"))
        ]
        parts.append(text[entry.start("bare") : entry.end("bare")].substitute(_ESCAPE, _unescape_bare))
        written = Span(path, entry.start("quoted"), entry.end())
        assignments.append(Assignment(entry["name"].rstrip(" \t"), Text.join(parts), written))
    return assignments


def _unescape_quoted(escape: Text) -> Text:
    character = escape.value[1:]
    if character in ("", "\n"):
        return EMPTY
    return escape.meaning(character) if character in '"\\`$' else escape


def _unescape_bare(escape: Text) -> Text:
    return escape.meaning(escape.value[1:].strip("\r\n"))
