"""Finding and replacing whole IP addresses in text."""

from __future__ import annotations

import ipaddress
import re

# A run of the characters that addresses and host names are made of, so that 10.0.0.5 is not found in 10.0.0.50,
# 10.0.0.5.nip.io or fd00::5:1. An IPv4 address may have a port after it; an IPv6 one needs brackets for that.
_CANDIDATE = re.compile(
    r"(?<![\w.:-])(?:[0-9A-Fa-f]{0,4}:){2,7}[0-9A-Fa-f]{0,4}(?![\w.:-])|(?<![\w.-])\d{1,3}(?:\.\d{1,3}){3}(?![\w.-])"
)
# These settings name a token's issuer or audience. They only look like places: changing one voids every token.
_IDENTIFIER = re.compile(
    r"""((?:service-account-issuer|api-audiences|oidc-issuer-url)["']?(?:=|:[ \t]+|\s+value:[ \t]+|\s+-[ \t]+)\S+)"""
)
_URL_LIST = re.compile(r"""https?://[^\s,"']+(?:,https?://[^\s,"']+)+""")


def _canonical(text: str) -> str | None:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return None if address.is_loopback or address.is_unspecified else str(address)


def addresses_in(text: str) -> tuple[str, ...]:
    """Each address once, in canonical form, but for loopback and wildcard ones."""
    return tuple(dict.fromkeys(filter(None, map(_canonical, _CANDIDATE.findall(text)))))


def replace_address(text: str, old: str, new: str) -> str:
    def whole(match: re.Match[str]) -> str:
        return new if _canonical(match.group()) == old else match.group()

    def once_each(match: re.Match[str]) -> str:
        # etcd may have listened on both addresses, and cannot bind one twice.
        urls = match.group().split(",")
        return ",".join(dict.fromkeys(urls) if new in addresses_in(match.group()) else urls)

    parts = _IDENTIFIER.split(text)
    parts[::2] = [_URL_LIST.sub(once_each, _CANDIDATE.sub(whole, part)) for part in parts[::2]]
    return "".join(parts)


def https_url(address: str, port: int) -> str:
    return f"https://[{address}]:{port}" if ":" in address else f"https://{address}:{port}"
