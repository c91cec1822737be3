"""Which flags and variables may hold a secret. Their values are dropped where they are read, so none can leak later."""

from __future__ import annotations

import re
from typing import Iterable

REDACTED = "<redacted>"

_SECRET_NAME = re.compile(r"token|pass|secret|credential|key|bearer|auth($|[-_])|robot[-_]user", re.IGNORECASE)
_HARMLESS_VALUES = frozenset({"", "true", "false"})
_URL_LOGIN = re.compile(r"(?<=://)[^/\s]+(?=@)")
# An image digest is as long as a Hetzner token, and no secret.
_HETZNER_TOKEN = re.compile(r"(?<![A-Za-z0-9])(?<!sha256:)[A-Za-z0-9]{64}(?![A-Za-z0-9])")
_NAME = re.compile(r"(?<![\w.-])(?:(?P<assigned>[\w.-]+)=|(?P<flag>-[\w.-]+)\s+(?!-))")


def is_secret(name: str, value: str | None = None) -> bool:
    """Without a value, whether the name alone is reason enough not to look."""
    if value is None:
        return bool(_SECRET_NAME.search(name))
    if value.lower() in _HARMLESS_VALUES:
        return False
    return bool(_SECRET_NAME.search(name)) or redact(value) != value


def redact(text: str) -> str:
    """One word of a command line, which may be a whole shell script, or a URL."""
    for match in _NAME.finditer(text):
        rest = text[match.end() :]
        if is_secret(match["assigned"] or match["flag"]) and rest.partition(" ")[0].lower() not in _HARMLESS_VALUES:
            # Where a quoted value ends is the shell's business, so nothing after it is kept.
            text = text[: match.end()] + REDACTED
            break
    return _HETZNER_TOKEN.sub(REDACTED, _URL_LOGIN.sub(REDACTED, text))


def redact_words(words: Iterable[str]) -> tuple[str, ...]:
    """A command line, in which a flag's value may be the next word."""
    kept: list[str] = []
    previous = ""
    for word in words:
        follows_flag = previous.startswith("-") and "=" not in previous and not word.startswith("-")
        kept.append(REDACTED if follows_flag and is_secret(previous, word) else redact(word))
        previous = word
    return tuple(kept)
