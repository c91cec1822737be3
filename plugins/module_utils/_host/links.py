"""The host's links, addresses and default routes, from three calls to `ip` however many pods it runs."""

from __future__ import annotations

import json
import os
import re
from typing import Any, Iterator

from .._model.container_links import is_container_link
from .._model.host import Address, DefaultRoute, HostNetwork, Link
from .link_managers import link_managers
from .system import System
from .udev import naming_rules

# A container's own NIC is a veth too, so the kind alone does not tell a pod's.
_POD_VETH = re.compile(r"veth|cali|lxc|eni|gke|azv")


def observe_network(system: System, unchecked: list[str] | None = None) -> HostNetwork:
    """Needs no root. A file that cannot be read adds a sentence to `unchecked`."""
    notes = [] if unchecked is None else unchecked
    entries = [entry for entry in _ip(system, "-details", "address", "show") if "ifname" in entry and _matters(entry)]
    managers = link_managers(system, {entry["ifname"]: entry["ifindex"] for entry in entries}, notes)
    links = tuple(_link(entry, managers[entry["ifname"]]) for entry in entries)
    return HostNetwork(links, tuple(_default_routes(system, links)), naming_rules(system, notes), ssh_address(system))


def _ip(system: System, *arguments: str) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = json.loads(system.run("ip", "-json", *arguments) or "[]")
    return entries


def _kind(entry: dict[str, Any]) -> str:
    return "loopback" if entry.get("link_type") == "loopback" else str(entry.get("linkinfo", {}).get("info_kind", ""))


def _matters(entry: dict[str, Any]) -> bool:
    if entry["ifname"] == "kube-ipvs0":  # It holds one address per Service.
        return False
    if _addresses(entry):  # Also on loopback, where routed hosts keep their own address.
        return True
    if _kind(entry) in ("veth", "netkit"):
        return not (_POD_VETH.match(entry["ifname"]) or is_container_link(entry.get("master", "")))
    return _kind(entry) != "loopback"


def _addresses(entry: dict[str, Any]) -> tuple[Address, ...]:
    return tuple(
        Address(
            ip=info["local"],
            prefix=info["prefixlen"],
            dynamic=bool(info.get("dynamic")),
            secondary=any(info.get(flag) for flag in ("secondary", "deprecated", "temporary"))
            or info.get("label", entry["ifname"]) != entry["ifname"],
        )
        for info in entry.get("addr_info", ())
        if info.get("scope") in ("global", "site") and not info.get("dadfailed")
    )


def _link(entry: dict[str, Any], managers: tuple[str, ...]) -> Link:
    kind = _kind(entry)
    return Link(
        name=entry["ifname"],
        mac=entry["address"].lower() if entry.get("link_type") == "ether" else None,
        mtu=entry["mtu"],
        up="UP" in entry["flags"] and "NO-CARRIER" not in entry["flags"],
        kind=kind,
        parent=entry.get("link") if kind in ("vlan", "macvlan", "ipvlan") else None,
        master=entry.get("master"),
        altnames=tuple(entry.get("altnames", ())),
        addresses=_addresses(entry),
        managers=managers,
    )


def default_route_entries(system: System, family: int) -> list[dict[str, Any]]:
    """As `ip` gives them, best first, with one entry per next hop."""
    # A kernel without IPv6 has no such table.
    done = system.attempt("ip", "-json", f"-{family}", "route", "show", "default")
    routes = json.loads(done.stdout or "[]") if done.returncode == 0 else []
    hops = [{**route, **hop} for route in routes for hop in route.get("nexthops", [{}])]
    usable = [hop for hop in hops if "dev" in hop and hop.get("type", "unicast") == "unicast"]
    return sorted(usable, key=lambda hop: hop.get("metric", 0))


def _default_routes(system: System, links: tuple[Link, ...]) -> Iterator[DefaultRoute]:
    addresses = {link.name: link.addresses for link in links}
    for family in (4, 6):
        for route in default_route_entries(system, family):
            # The kubelet takes the link's first address, or else loopback's, whatever source the route prefers.
            held = (*addresses.get(route["dev"], ()), *addresses.get("lo", ()))
            yield DefaultRoute(
                route["dev"], next((each.ip for each in held if (":" in each.ip) == (family == 6)), None)
            )


def ssh_address(system: System) -> str | None:
    """The local end of this SSH session. sudo drops SSH_CONNECTION, so it is read from the processes above."""
    process = str(os.getpid())
    while process != "0":
        try:
            environment = system.read(f"/proc/{process}/environ") or ""
            status = system.read(f"/proc/{process}/status") or ""
        except OSError:
            return None
        connection = re.search(r"(?:^|\0)SSH_CONNECTION=\S+ \d+ (?:::ffff:(?=\d+\.))?([^\s%]+)", environment)
        if connection:
            return connection[1]
        parent = re.search(r"^PPid:\s*(\d+)", status, re.MULTILINE)
        process = parent[1] if parent else "0"
    return None
