"""Turning what operators type into values. Each parser raises ValueError with what it expected."""

from __future__ import annotations

import difflib
import ipaddress
import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path

from ...module_utils._model.flags import spelled


def _json_or_same(value: object, opener: str) -> object:
    """`-e name=[...]` and INI inventories deliver JSON as a string."""
    if isinstance(value, str) and value.lstrip().startswith(opener):
        try:
            return json.loads(value)
        except ValueError:
            raise ValueError("it starts like JSON but is not valid JSON") from None
    return value


def text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError(f"expected text, not {type(value).__name__}")
    return str(value).strip()


def texts(value: object) -> tuple[str, ...]:
    value = _json_or_same(value, "[")
    items = value if isinstance(value, list) else text(value).split(",")
    return tuple(dict.fromkeys(word for item in items if (word := text(item))))


def real_list(value: object) -> tuple[str, ...]:
    """For items that may hold commas."""
    value = _json_or_same(value, "[")
    if not isinstance(value, list):
        raise ValueError("expected a list")
    return tuple(text(item) for item in value)


def choice(value: object, choices: Collection[str]) -> str:
    word = text(value).lower()
    if word not in choices:
        nearest = difflib.get_close_matches(word, choices, n=1)
        hint = f" (did you mean {nearest[0]}?)" if nearest else ""
        raise ValueError(f"{word!r} is unknown{hint}; the choices are {', '.join(choices)}")
    return word


def boolean(value: object) -> bool:
    if isinstance(value, bool):
        return value
    return choice(value, ("true", "yes", "on", "1", "false", "no", "off", "0")) in ("true", "yes", "on", "1")


def positive(value: object) -> int:
    word = text(value)
    if not word.isdecimal() or int(word) < 1:
        raise ValueError(f"{word!r} is not a whole number from 1 up")
    return int(word)


def path(value: object) -> Path:
    return Path(os.path.expanduser(text(value))).absolute()


def paths(value: object) -> tuple[Path, ...]:
    return tuple(path(item) for item in texts(value))


def addresses(value: object) -> tuple[str, ...]:
    """One address, or one per family."""
    parsed = []
    for word in texts(value):
        try:
            address = ipaddress.ip_address(word)
        except ValueError:
            hint = "; leave out the prefix length" if "/" in word else ""
            raise ValueError(f"{word!r} is not an IP address{hint}") from None
        if (
            address.is_loopback
            or address.is_link_local
            or address.is_multicast
            or address.is_unspecified
            or "%" in word
        ):
            raise ValueError(f"no other machine can reach {word}")
        parsed.append(address)
    if len({address.version for address in parsed}) < len(parsed):
        raise ValueError("expected one address, or one IPv4 and one IPv6 address")
    return tuple(str(address) for address in parsed)


def cidrs(value: object) -> tuple[str, ...]:
    parsed = []
    for word in texts(value):
        try:
            network = ipaddress.ip_network(word, strict=False)
        except ValueError:
            raise ValueError(f"{word!r} is not a CIDR") from None
        if "/" not in word:
            raise ValueError(f"{word!r} lacks its prefix length")
        if network.network_address != ipaddress.ip_interface(word).ip:
            raise ValueError(f"{word!r} has host bits set (did you mean {network}?)")
        parsed.append(str(network))
    return tuple(parsed)


def settings(value: object) -> dict[str, str | None]:
    value = _json_or_same(value, "{")
    if not isinstance(value, Mapping):
        raise ValueError("expected a mapping of names to values")
    return spelled(value)
