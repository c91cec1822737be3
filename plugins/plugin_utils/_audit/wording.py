"""Lists as they read in a finding."""

from __future__ import annotations

from collections.abc import Iterable


def commas(values: Iterable[str]) -> str:
    """As the value of a setting."""
    return ",".join(values)


def listed(items: Iterable[object], most: int = 5) -> str:
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def flag(setting: str) -> str:
    """A field of Identity, as operators know it."""
    return {"external_ip": "node-external-ip"}.get(setting, setting.replace("_", "-"))
