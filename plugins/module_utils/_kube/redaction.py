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
_SHELL_WORD = re.compile(r"""(?:'[^']*'?|"(?:\\.|[^"])*"?|\$\([^)]*\)?|\\.|[^\s;'"])+""", re.DOTALL)


def is_secret(name: str, value: str | None = None) -> bool:
    """Without a value, whether the name alone is reason enough not to look."""
    if value is None:
        return bool(_SECRET_NAME.search(name))
    if value.lower() in _HARMLESS_VALUES:
        return False
    return bool(_SECRET_NAME.search(name)) or REDACTED in redact(value)


def redact(text: str) -> str:
    """A shell script, a URL or a message."""
    kept, position = [], 0
    while name := _NAME.search(text, position):
        kept.append(text[position : name.end()])
        position = name.end()
        value = _SHELL_WORD.match(text, position) if is_secret(name["assigned"] or name["flag"]) else None
        if value and value[0].lower() not in _HARMLESS_VALUES:
            kept.append(REDACTED)
            position = value.end()
    return _HETZNER_TOKEN.sub(REDACTED, _URL_LOGIN.sub(REDACTED, "".join(kept) + text[position:]))


def redact_words(words: Iterable[str]) -> tuple[str, ...]:
    """A command line, in which a flag's value may be the next word."""
    kept: list[str] = []
    previous = ""
    for word in words:
        follows_flag = previous.startswith("-") and "=" not in previous and not word.startswith("-")
        flag, _, value = word.partition("=")
        if follows_flag and is_secret(previous) and is_secret(previous, word):
            kept.append(REDACTED)
        elif flag.startswith("-") and is_secret(flag) and is_secret(flag, value):
            kept.append(f"{flag}={REDACTED}")
        else:
            kept.append(redact(word))
        previous = word
    return tuple(kept)
