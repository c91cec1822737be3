"""The few facts that we need from a PEM certificate. Nodes have no `cryptography`, so this walks the DER itself."""

from __future__ import annotations

import base64
import calendar
import hashlib
import ipaddress
import re
from dataclasses import dataclass
from typing import Iterator

from .._model.errors import IdentityError
from .system import System

_PEM = re.compile(r"-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----")
_COMMON_NAME, _ALTERNATIVE_NAMES = b"\x55\x04\x03", b"\x55\x1d\x11"  # The OIDs 2.5.4.3 and 2.5.29.17.
_VERSION, _EXTENSIONS, _DNS_NAME, _IP_ADDRESS = 0xA0, 0xA3, 0x82, 0x87  # Tags, from RFC 5280.


@dataclass(frozen=True)
class Certificate:
    common_name: str | None
    dns_names: tuple[str, ...]
    ips: tuple[str, ...]
    fingerprint: str  # SHA-256 of the DER, in hex.
    expires: int = 0  # In seconds since the epoch.


def read_certificates(system: System, path: str) -> list[Certificate]:
    """Those in a file, in order; none if there is no such file."""
    return parse_certificates(system.read(path) or "", path)


def parse_certificates(pem: str, source: str = "The text") -> list[Certificate]:
    """Those in PEM text, in order. A private key beside them is never decoded."""
    try:
        return [_certificate(base64.b64decode(body)) for body in _PEM.findall(pem)]
    except (ValueError, IndexError):
        raise IdentityError(f"{source} holds a damaged certificate.") from None


def _certificate(der: bytes) -> Certificate:
    signed_part = _children(_children(der)[0])[0]
    fields = [(tag, content) for tag, content in _elements(signed_part) if tag != _VERSION]
    _serial, _algorithm, _issuer, (_, validity), (_, subject), *rest = fields
    attributes = [_children(attribute) for part in _children(subject) for attribute in _children(part)]
    common_names = [value.decode("utf-8", "replace") for oid, value in attributes if oid == _COMMON_NAME]
    extensions = [_children(each) for tag, body in rest if tag == _EXTENSIONS for each in _children(_children(body)[0])]
    names = [name for each in extensions if each[0] == _ALTERNATIVE_NAMES for name in _elements(_children(each[-1])[0])]
    return Certificate(
        common_name=common_names[-1] if common_names else None,
        dns_names=tuple(value.decode("ascii", "replace") for tag, value in names if tag == _DNS_NAME),
        ips=tuple(str(ipaddress.ip_address(value)) for tag, value in names if tag == _IP_ADDRESS),
        fingerprint=hashlib.sha256(der).hexdigest(),
        expires=_moment(_children(validity)[1].decode("ascii")),
    )


def _moment(text: str) -> int:
    """Up to 2049 the year has two digits."""
    year, rest = int(text[:-11]), [int(pair) for pair in re.findall("..", text[-11:-1])]
    return calendar.timegm((year + 2000 if year < 100 else year, *rest))


def _children(der: bytes) -> list[bytes]:
    return [content for _, content in _elements(der)]


def _elements(der: bytes) -> Iterator[tuple[int, bytes]]:
    position = 0
    while position < len(der):
        tag, length = der[position], der[position + 1]
        position += 2
        if length & 0x80:  # The long form: the low bits count the bytes of the length.
            size = length & 0x7F
            length = int.from_bytes(der[position : position + size], "big")
            position += size
        if position + length > len(der):
            raise ValueError("truncated")
        yield tag, der[position : position + length]
        position += length
