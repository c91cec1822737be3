"""Reading raw objects, in which any field may be absent or null."""

from __future__ import annotations

import ipaddress
import posixpath
from typing import Any, Iterable, Sequence

from ..client import Object


def dig(raw: Object, *keys: str) -> Any:
    value: Any = raw
    for key in keys:
        if value is None:
            return None
        value = value.get(key)
    return value


def text(value: object) -> str:
    if isinstance(value, (dict, list)):
        raise TypeError("expected text")
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value).strip()


def entries(raw: Object, *keys: str) -> list[Any]:
    value = dig(raw, *keys) or []
    if not isinstance(value, list):
        raise TypeError("expected a list")
    return value


def is_true(value: object) -> bool:
    return text(value).lower() == "true"


def name_of(raw: Object) -> str:
    return text(dig(raw, "metadata", "name")).lower()


def namespace_of(raw: Object) -> str:
    """A manifest that was never applied may name none."""
    return text(dig(raw, "metadata", "namespace")).lower() or "kube-system"


def address(value: object) -> str:
    """IPv6 has many spellings. What is no address stays as it is, for the checks to report."""
    written = text(value)
    if ":" not in written:
        return written
    try:
        return str(ipaddress.ip_address(written))
    except ValueError:
        return written


def selected(mapping: Object | None, keys: frozenset[str], prefixes: tuple[str, ...] = ()) -> dict[str, str]:
    kept = {key: text(value) for key, value in (mapping or {}).items() if key in keys or key.startswith(prefixes)}
    return dict(sorted(kept.items()))


def containers(workload: Object) -> list[Object]:
    """Of a Pod, or of a workload's template."""
    return entries(dig(workload, "spec", "template") or workload, "spec", "containers")


def command_line(container: Object) -> list[str]:
    return [text(word) for key in ("command", "args") for word in entries(container, key)]


def programs(container: Object) -> tuple[str, str]:
    """The last part of the image's name, and of the command's."""
    image = text(container.get("image")).partition("@")[0]
    command = entries(container, "command")
    return posixpath.basename(image).partition(":")[0], posixpath.basename(text(command[0])) if command else ""


def flag_values(words: Sequence[str], name: str) -> list[str]:
    """Every value of a flag, also inside `sh -c`. A bare flag gives an empty one."""
    parts = [part for word in words for part in word.split()]
    values = []
    for part, following in zip(parts, [*parts[1:], ""]):
        flag, equals, value = part.partition("=")
        if flag.startswith("-") and flag.lstrip("-") == name:
            values.append((value if equals or following.startswith("-") else following).strip("\"'"))
    return values


def networks(values: Iterable[str]) -> tuple[str, ...]:
    """The CIDRs among comma-separated values."""
    found = []
    for part in ",".join(values).split(","):
        try:
            found.append(str(ipaddress.ip_network(part.strip(), strict=False)))
        except ValueError:
            continue
    return tuple(dict.fromkeys(found))
