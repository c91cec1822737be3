"""Wait for the private link, which a cloud may attach or lease well after boot."""

from __future__ import annotations

import re
import time
from ipaddress import ip_address, ip_network
from typing import Any, Mapping

from .._model.errors import IdentityError
from .._model.interface import Choice, Status, Wanted, choose_interface
from .links import observe_network
from .system import System

_POLL_SECONDS = 0.5


def await_interface(system: System, wanted: Wanted, timeout: float) -> Choice:
    """The last choice within the time. Waiting does not resolve an ambiguity, so that returns at once."""
    deadline = time.monotonic() + timeout
    while True:
        choice = choose_interface(observe_network(system), wanted)
        if choice.status in (Status.FOUND, Status.AMBIGUOUS) or time.monotonic() >= deadline:
            return choice
        time.sleep(_POLL_SECONDS)


def parse_mac(text: str) -> str:
    mac = text.strip().lower().replace("-", ":")
    if not re.fullmatch(r"([0-9a-f]{2}:){5}[0-9a-f]{2}", mac):
        raise IdentityError(f"{text!r} is not a MAC. In YAML, put it in quotes.")
    return mac


def parse_wanted(options: Mapping[str, Any]) -> Wanted:
    """From a module's options."""
    try:
        addresses = [ip_address(text.strip()) for text in options.get("addresses") or ()]
        networks, exclude = (
            tuple(str(ip_network(text.strip())) for text in options.get(name) or ()) for name in ("networks", "exclude")
        )
    except ValueError as error:
        raise IdentityError(f"{error}.") from None
    if len({address.version for address in addresses}) < len(addresses):
        raise IdentityError("Give one address, or one IPv4 and one IPv6 address.")
    mac = parse_mac(options["mac"]) if options.get("mac") else None
    return Wanted(mac, tuple(map(str, addresses)), networks, exclude)


def describe_choice(choice: Choice) -> dict[str, Any]:
    """As a module's result."""
    described: dict[str, Any] = {
        "status": choice.status.value,
        "addresses": list(choice.addresses),
        "candidates": [{"name": candidate.link.name, "address": candidate.ip} for candidate in choice.candidates],
    }
    if choice.link:
        address = next(iter(choice.addresses), None)
        link = choice.link
        described["interface"] = {"name": link.name, "mac": link.mac, "address": address, "mtu": link.mtu}
    return described
