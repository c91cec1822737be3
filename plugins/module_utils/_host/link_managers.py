"""What configures each link, read from the state that the network services keep in /run."""

from __future__ import annotations

import os
import re

from .system import System

NETWORKD = "networkd"
NETWORK_MANAGER = "NetworkManager"
IFUPDOWN = "ifupdown"
INTERFACES = "/etc/network/interfaces"


def link_managers(system: System, indexes: dict[str, int], unchecked: list[str]) -> dict[str, tuple[str, ...]]:
    """The managers of each named link. A service that runs but has no profile for the link is not one."""
    try:
        ifupdown = _ifupdown_links(system)
    except PermissionError as error:
        unchecked.append(f"which links ifupdown manages: {error.filename} needs root")
        ifupdown = set()
    return {name: _managers(system, name, index, name in ifupdown) for name, index in indexes.items()}


def _managers(system: System, name: str, index: int, in_ifupdown: bool) -> tuple[str, ...]:
    networkd = system.read(f"/run/systemd/netif/links/{index}") or ""
    device = system.read(f"/run/NetworkManager/devices/{index}") or ""
    found = {
        NETWORKD: "\nNETWORK_FILE=" in networkd and "\nADMIN_STATE=unmanaged" not in networkd,
        NETWORK_MANAGER: "\nconnection-uuid=" in device and "\nmanaged=true" in device,
        IFUPDOWN: in_ifupdown,
        "hc-utils": os.path.lexists(system.path(f"/run/systemd/units/invocation:hc-net-ifup@{name}.service")),
    }
    return tuple(manager for manager, manages in found.items() if manages)


def interfaces_files(system: System) -> dict[str, str]:
    """ifupdown's configuration by path, with all that it sources."""
    files: dict[str, str] = {}
    waiting = [INTERFACES]
    while waiting:
        path = waiting.pop()
        text = None if path in files else system.read(path)
        if text is None:
            continue
        files[path] = text
        for directory, pattern in re.findall(r"^\s*source(-directory)?\s+(\S+)", text, re.MULTILINE):
            waiting += system.glob(os.path.join(os.path.dirname(path), pattern, "*" if directory else "").rstrip("/"))
    return files


def _ifupdown_links(system: System) -> set[str]:
    if not system.path("/run/network").is_dir():  # Its files often outlive it.
        return set()
    configured = re.findall(r"^\s*iface\s+([^\s:]+)", "\n".join(interfaces_files(system).values()), re.MULTILINE)
    raised = re.findall(r"^([^=\s]+)=", system.read("/run/network/ifstate") or "", re.MULTILINE)
    return {*configured, *raised}
