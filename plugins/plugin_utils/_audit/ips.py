"""Questions about addresses in text form. Text that is no address lies in no network."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_network

from ...module_utils._model.start import IP, parse_ip, split_list

# ipaddress.is_private would also count the documentation ranges, which are used in place of public ones.
_PRIVATE = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7")
_PLAIN_IPV4 = re.compile(r"(0|[1-9][0-9]*)(\.(0|[1-9][0-9]*)){3}")
_CACHED = 1 << 16


@lru_cache(_CACHED)
def address(text: str) -> IP | None:
    return parse_ip(text)


@lru_cache(_CACHED)
def network(text: str) -> IPv4Network | IPv6Network | None:
    try:
        return ip_network(text, strict=False)
    except ValueError:
        return None


@lru_cache(_CACHED)
def normal(text: str) -> str:
    return text if _PLAIN_IPV4.fullmatch(text) else str(address(text) or text)


@lru_cache(_CACHED)
def usable(setting: str | None) -> tuple[str, ...]:
    """The addresses in a comma-separated setting that another machine could reach."""
    parsed = ((entry, address(entry)) for entry in split_list(setting))
    return tuple(normal(entry) for entry, ip in parsed if ip and not (ip.is_unspecified or ip.is_loopback))


def family(text: str) -> int:
    return 6 if ":" in text else 4


def within(ip: str, cidrs: Iterable[str]) -> bool:
    parsed = address(ip)
    return parsed is not None and any(parsed in (network(cidr) or ()) for cidr in cidrs)


@lru_cache(_CACHED)
def is_private(ip: str) -> bool:
    return within(ip, _PRIVATE)


def contains(outer: str, inner: str) -> bool:
    big, small = network(outer), network(inner)
    return big is not None and small is not None and small[0] in big and small[-1] in big


def overlap(one: str, other: str) -> bool:
    return contains(one, other) or contains(other, one)


def first_per_family(ips: Iterable[str]) -> tuple[str, ...]:
    first: dict[int, str] = {}
    for ip in ips:
        first.setdefault(family(ip), ip)
    return tuple(first.values())


def replacing(ips: Iterable[str], replacements: Iterable[str]) -> tuple[str, ...]:
    """`ips` in their order, each exchanged for the replacement of its family if there is one."""
    by_family = {family(ip): ip for ip in replacements}
    return tuple(by_family.get(family(ip), ip) for ip in ips)


def subnet_prefix(ip: str, prefix: int = 32) -> int:
    """A private /32 is how Hetzner hands out an address, and its networks are /16 unless told otherwise."""
    return 16 if prefix == 32 and family(ip) == 4 and is_private(ip) else prefix


def subnet_key(ip: str, prefix: int) -> tuple[int, int] | None:
    """Equal for the addresses of one subnet."""
    parsed = address(ip)
    if parsed is None or prefix > parsed.max_prefixlen:
        return None
    return parsed.version, int(parsed) >> (parsed.max_prefixlen - prefix)


def neighbours(ip: str, other: str, prefix: int = 32) -> bool:
    """Whether `other` lies in the subnet of `ip`."""
    prefix = subnet_prefix(ip, prefix)
    return subnet_key(ip, prefix) == subnet_key(other, prefix)
