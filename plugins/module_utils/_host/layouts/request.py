"""What `kubelet_identity` is asked for, checked and in one spelling."""

from __future__ import annotations

import re
from dataclasses import fields
from typing import Any, NamedTuple

from ..._model.errors import IdentityError
from ..._model.host import Identity
from ..._model.start import name_problem, parse_ip, split_list

SETTINGS = tuple(field.name for field in fields(Identity))
_MOST_ADDRESSES = {"node_ip": 2, "external_ip": 2, "advertise_address": 1}
# None of these characters means anything to systemd, a shell or YAML within a word.
_PLAIN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:/@+=-]{0,511}")


class Request(NamedTuple):
    settings: dict[str, str]  # The empty string removes one.
    installer: str | None = None
    restart: str = "if_needed"
    allow: tuple[str, ...] = ()
    assume_addresses: tuple[str, ...] = ()


def parse_request(params: dict[str, Any]) -> Request:
    return Request(
        {name: _value(name, params[name].strip()) for name in SETTINGS if params.get(name) is not None},
        params.get("installer"),
        params.get("restart") or "if_needed",
        tuple(params.get("allow") or ()),
        tuple(params.get("assume_addresses") or ()),
    )


def _value(name: str, text: str) -> str:
    if not text:
        return ""
    if name in _MOST_ADDRESSES:
        return _addresses(name, text)
    if name == "node_name":
        problem = name_problem(text.lower())
        if problem:
            raise IdentityError(f"node_name cannot be a Node's: {problem}.")
        return text.lower()
    if name == "cloud_provider" and text != "external":
        raise IdentityError(f"cloud_provider is {text!r}. Kubernetes has no other provider left than 'external'.")
    if not _PLAIN.fullmatch(text):
        raise IdentityError(f"{name} is {text[:80]!r}. It may hold up to 512 letters, digits and any of _.:/@+=-")
    return text


def _addresses(name: str, text: str) -> str:
    addresses = []
    for entry in split_list(text):
        address = parse_ip(entry)
        if address is None or address.is_unspecified:
            hint = " Leave out the prefix length." if "/" in entry else ""
            raise IdentityError(f"{name} holds {entry[:80]!r}, which is not a host's IP address.{hint}")
        addresses.append(address)
    if len(addresses) > min(_MOST_ADDRESSES[name], len({address.version for address in addresses})):
        limit = "one address" if _MOST_ADDRESSES[name] == 1 else "one address, or one of each family"
        raise IdentityError(f"{name} is {text[:80]!r}, and must be {limit}.")
    return ",".join(map(str, addresses))
