"""Which link and address carry a node's cluster traffic. Pure, so that the host and the controller agree."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from ipaddress import ip_address, ip_network
from typing import Iterable, Sequence

from .container_links import is_container_link
from .host import Address, HostNetwork, Link

# Links that usually hold service addresses. One of them is chosen only when nothing else fits a stated network.
_SERVICE_KINDS = ("dummy", "loopback")


class Status(Enum):
    FOUND = "found"
    MISSING = "missing"  # No link has the MAC or, where no MAC is known, a fitting address.
    UNCONFIGURED = "unconfigured"  # The link is known, but it is down or lacks the address.
    AMBIGUOUS = "ambiguous"


@dataclass(frozen=True)
class Wanted:
    """What is known about the private link. For its family, an address takes the place of the CIDRs."""

    mac: str | None = None  # Of the link with the IPv4 address, if both families are wanted.
    addresses: tuple[str, ...] = ()
    cidrs: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()  # Alias and floating addresses or networks.


@dataclass(frozen=True)
class Candidate:
    link: Link
    address: Address

    @property
    def ip(self) -> str:
        return self.address.ip

    def __str__(self) -> str:
        return f"{self.ip} on {self.link.name}"


@dataclass(frozen=True)
class Choice:
    status: Status
    link: Link | None = None  # If FOUND or UNCONFIGURED.
    addresses: tuple[str, ...] = ()  # If FOUND: one per wanted family, in the wanted order.
    candidates: tuple[Candidate, ...] = ()  # If AMBIGUOUS, those that fit; if MISSING, what the host has.
    reason: str = ""  # Unless FOUND: a clause for the operator, with the candidates in it.


def link_named(network: HostNetwork, name: str) -> Link | None:
    return next((link for link in network.links if name == link.name or name in link.altnames), None)


def link_holding(network: HostNetwork, ip: str) -> Link | None:
    """The link with this address, which must be in canonical form. A CNI's copy of it counts last."""
    links = [link for link in network.links if any(address.ip == ip for address in link.addresses)]
    return min(links, key=lambda link: (is_container_link(link.name), link.kind in _SERVICE_KINDS), default=None)


def node_address_candidates(network: HostNetwork, exclude: Sequence[str] = ()) -> tuple[Candidate, ...]:
    """The addresses that could be the node's: not a CNI's, a Service's, a VIP or an excluded one."""
    links = [link for link in network.links if link.up and link.kind not in _SERVICE_KINDS]
    return _without_vips(_addresses_on(links, exclude))


def autodetected_address(
    network: HostNetwork, node_name: str = "", name_resolves_to: Sequence[str] = (), prefer_ipv6: bool = False
) -> str | None:
    """The InternalIP that a kubelet with no --node-ip and no cloud provider reports."""
    try:
        return str(ip_address(node_name))
    except ValueError:
        pass
    resolved = [ip for ip in name_resolves_to if link_holding(network, ip)]
    routed = [route.source for route in network.default_routes if route.source]
    return min(resolved or routed, key=lambda ip: (_family(ip) == 6) != prefer_ipv6, default=None)


def choose_interface(network: HostNetwork, wanted: Wanted) -> Choice:
    """Find the link by MAC and by address, never by its name, position or MTU.

    With nothing wanted, the host's only address is found, and several are ambiguous.
    """
    owners = _links_on_mac(network, wanted.mac) if wanted.mac else list(network.links)
    if wanted.mac and not owners:
        return _missing(network, f"no link has the MAC {wanted.mac}")
    stated = wanted.addresses or wanted.cidrs
    families = list(dict.fromkeys(map(_family, stated))) or [_main_family(owners)]
    main = min(families)
    choices = {
        family: _choose_in_family(network, owners, wanted, family)
        if family == main
        else _choose_in_family(
            network, network.links, Wanted(None, wanted.addresses, wanted.cidrs, wanted.exclude), family
        )
        for family in families
    }
    for family in sorted(families):
        if choices[family].status is not Status.FOUND:
            return choices[family]
    return Choice(Status.FOUND, choices[main].link, tuple(choices[family].addresses[0] for family in families))


def _choose_in_family(network: HostNetwork, links: Sequence[Link], wanted: Wanted, family: int) -> Choice:
    addresses = [ip for ip in wanted.addresses if _family(ip) == family]
    cidrs = [cidr for cidr in wanted.cidrs if _family(cidr) == family]
    if addresses:
        what = f"the address {addresses[0]}"
        fitting = [found for found in _addresses_on(links, ()) if found.ip == addresses[0]]
    else:
        what = f"an address in {' or '.join(cidrs)}" if cidrs else f"an IPv{family} address"
        usable = _addresses_on([link for link in links if cidrs or link.kind not in _SERVICE_KINDS], wanted.exclude)
        fitting = [found for found in usable if _family(found.ip) == family and (not cidrs or _within(found.ip, cidrs))]
    fitting = [found for found in fitting if found.link.kind not in _SERVICE_KINDS] or fitting
    working = _without_vips([found for found in fitting if found.link.up])
    if len(working) == 1:
        return Choice(Status.FOUND, working[0].link, (working[0].ip,))
    if working:
        return Choice(Status.AMBIGUOUS, candidates=working, reason=f"several addresses fit: {_listed(working)}")
    if not fitting and not wanted.mac:
        return _missing(network, f"no link has {what}")
    link = fitting[0].link if fitting else _carrier(links)
    problem = f"lacks {what}" if link.up else "is down"
    return Choice(Status.UNCONFIGURED, link, reason=f"{link.name} ({link.mac}) {problem}")


def _missing(network: HostNetwork, reason: str) -> Choice:
    present = node_address_candidates(network)
    return Choice(
        Status.MISSING, candidates=present, reason=f"{reason} (the host has {_listed(present) or 'no address'})"
    )


def _links_on_mac(network: HostNetwork, mac: str) -> list[Link]:
    """The links with this MAC, and the bonds, bridges and VLANs stacked on them."""
    found = {link.name: link for link in network.links if link.mac == mac.lower()}
    while True:
        masters = {link.master for link in found.values()}
        stacked = {link.name: link for link in network.links if link.name in masters or link.parent in found}
        if stacked.keys() <= found.keys():
            return list(found.values())
        found.update(stacked)


def _carrier(links: Sequence[Link]) -> Link:
    """Which of the links on one MAC should hold the address: a bond and not its port, a NIC and not its VLAN."""
    return min(links, key=lambda link: (link.master is not None, link.parent is not None))


def _main_family(links: Sequence[Link]) -> int:
    links = [link for link in links if link.kind not in _SERVICE_KINDS]
    return min((_family(found.ip) for found in _addresses_on(links, ())), default=4)


def _addresses_on(links: Iterable[Link], exclude: Sequence[str]) -> list[Candidate]:
    return [
        Candidate(link, address)
        for link in links
        if not is_container_link(link.name)
        for address in link.addresses
        if not _within(address.ip, exclude)
    ]


def _without_vips(candidates: Sequence[Candidate]) -> tuple[Candidate, ...]:
    """Drop each address that was plainly added beside its link's own, as keepalived and kube-vip do."""
    best: dict[tuple[str, int], int] = {}
    for found in candidates:
        key = (found.link.name, _family(found.ip))
        best[key] = min(best.get(key, 2), _rank(found.address))
    return tuple(found for found in candidates if _rank(found.address) == best[found.link.name, _family(found.ip)])


def _rank(address: Address) -> int:
    if address.secondary:
        return 2
    # A leased /32 is how Hetzner hands out a server's own address; a static one beside it is an addition.
    return int(not address.dynamic and address.prefix == ip_address(address.ip).max_prefixlen)


def _within(ip: str, networks: Sequence[str]) -> bool:
    return any(ip_address(ip) in ip_network(network, strict=False) for network in networks)


def _family(address_or_cidr: str) -> int:
    return 6 if ":" in address_or_cidr else 4


def _listed(candidates: Iterable[Candidate]) -> str:
    return ", ".join(map(str, candidates))
