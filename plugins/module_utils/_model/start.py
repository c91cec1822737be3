"""Why a start with given identity settings would fail. Pure, so that the audit and the modules judge alike."""

from __future__ import annotations

import ipaddress
import re
from dataclasses import replace
from typing import Iterable, Iterator, NamedTuple, Union

from .host import HostNetwork, Identity, Link

IP = Union[ipaddress.IPv4Address, ipaddress.IPv6Address]

RANCHER_LAYOUTS = ("k3s", "rke2")
_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{_LABEL}(\.{_LABEL})*")
# A Node's name may have 253 characters, but the kubelet also puts it in the label kubernetes.io/hostname.
_LONGEST_NAME = 63


class NodeIps(NamedTuple):
    """A node-ip value as the kubelet reads it."""

    addresses: tuple[str, ...] = ()  # Canonical, in order. None left means autodetection.
    ignored: tuple[str, ...] = ()  # Entries that are no address: the kubelet skips them, k3s and RKE2 exit.
    prefers_ipv6: bool = False  # "::" asks it to autodetect an IPv6 address.
    error: str | None = None  # Why the kubelet exits.


class StartFault(NamedTuple):
    setting: str  # A field name of Identity.
    message: str  # A clause, with no full stop.
    exits: bool  # If not, the process runs, but its Node does not get what the setting says.


def parse_ip(text: str) -> IP | None:
    """An address as Kubernetes reads it: no zone, leading zeros are decimal, and ::ffff:a.b.c.d is IPv4."""
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9}){3}", text):
        text = ".".join(str(int(part)) for part in text.split("."))
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return None if "%" in text else getattr(address, "ipv4_mapped", None) or address


def split_list(value: str | None) -> list[str]:
    return [entry.strip() for entry in value.split(",")] if value else []


def parse_node_ip(value: str | None) -> NodeIps:
    entries = [(entry, parse_ip(entry)) for entry in split_list(value)]
    ips = [ip for _, ip in entries if ip is not None]
    error = None
    if len(ips) > 2 or (len(ips) == 2 and ips[0].version == ips[1].version):
        error = "must be one address, or one of each family"
    elif len(ips) == 2 and any(ip.is_unspecified for ip in ips):
        error = "cannot pair an address with 0.0.0.0 or ::"
    return NodeIps(
        addresses=tuple(str(ip) for ip in ips if not ip.is_unspecified),
        ignored=tuple(entry for entry, ip in entries if ip is None),
        prefers_ipv6=bool(ips) and ips[0].is_unspecified and ips[0].version == 6,
        error=error,
    )


def node_name(identity: Identity, hostname: str) -> str:
    """The name that a start with these settings uses."""
    return (identity.node_name or hostname).strip().lower()


def name_problem(name: str) -> str | None:
    """Why this cannot be a Node's name, as a clause."""
    if len(name) > _LONGEST_NAME:
        return f"the name {name!r} has {len(name)} characters, and a Node's may have {_LONGEST_NAME}"
    if not _SUBDOMAIN.fullmatch(name):
        return f"the name {name!r} is not made of lower-case letters and digits, with - and . between them"
    return None


def find_link(network: HostNetwork, name: str) -> Link | None:
    """Go looks a link up by its name alone, so an alternative name does not count."""
    return next((link for link in network.links if link.name == name), None)


def start_faults(
    identity: Identity, network: HostNetwork, layout: str, hostname: str = "", assume_addresses: Iterable[str] = ()
) -> list[StartFault]:
    """All that is wrong with such a start. `assume_addresses` count as held, on the link that flannel-iface names."""
    assumed = {str(parse_ip(address)) for address in assume_addresses}
    rancher = layout in RANCHER_LAYOUTS
    name = node_name(identity, hostname)
    problem = name_problem(name) if name else None
    faults = [StartFault("node_name", problem, exits=False)] if problem else []
    faults += _node_ip_faults(identity.node_ip, network, rancher, assumed)
    faults += _interface_faults(identity.flannel_iface, network, assumed)
    for setting, value in (("external_ip", identity.external_ip), ("advertise_address", identity.advertise_address)):
        malformed = [entry for entry in split_list(value) if parse_ip(entry) is None]
        faults += [StartFault(setting, f"{entry!r} is not an IP address", exits=True) for entry in malformed]
    return faults


def _node_ip_faults(value: str | None, network: HostNetwork, rancher: bool, assumed: set[str]) -> Iterator[StartFault]:
    parsed = parse_node_ip(value)
    if parsed.error:
        yield StartFault("node_ip", f"node-ip {value!r} {parsed.error}", exits=True)
    for entry in parsed.ignored:
        yield StartFault("node_ip", f"node-ip {entry!r} is not an IP address", exits=rancher)
    held = assumed | {str(parse_ip(address.ip)) for link in network.links for address in link.addresses}
    for address in parsed.addresses:
        ip = ipaddress.ip_address(address)
        if ip.is_loopback or ip.is_link_local or ip.is_multicast:
            yield StartFault("node_ip", f"node-ip {address} is a loopback, link-local or multicast address", False)
        elif address not in held:
            yield StartFault("node_ip", f"node-ip {address} is not on any link of the host", exits=False)


def _interface_faults(name: str | None, network: HostNetwork, assumed: set[str]) -> Iterator[StartFault]:
    if not name:
        return
    link = find_link(network, name)
    if link is None:
        yield StartFault("flannel_iface", f"flannel-iface names {name!r}, and the host has no such link", exits=True)
    elif not assumed and not (link.up and link.addresses):
        state = "has no address" if link.up else "is down"
        yield StartFault("flannel_iface", f"flannel-iface names {name!r}, which {state}", exits=True)


def canonical(identity: Identity, hostname: str) -> Identity:
    """The same settings in one spelling, so that two starts can be compared. An empty value is an unset one."""

    def addresses(value: str | None) -> str | None:
        return ",".join(str(parse_ip(entry) or entry) for entry in split_list(value)) or None

    return replace(
        identity,
        node_name=node_name(identity, hostname),
        node_ip=addresses(identity.node_ip),
        external_ip=addresses(identity.external_ip),
        advertise_address=addresses(identity.advertise_address),
        cloud_provider=identity.cloud_provider or None,
        provider_id=identity.provider_id or None,
        flannel_iface=identity.flannel_iface or None,
    )
