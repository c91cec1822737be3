"""The cloud's view: a Hetzner server as the inventory knows it. Recordings store it."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Attachment:
    """A server's place in a private network. The official inventory plugin gives only the first three fields."""

    network_id: int
    network_name: str
    ip: str
    mac: str | None = None
    alias_ips: tuple[str, ...] = ()
    ip_range: str | None = None
    subnets: tuple[str, ...] = ()


@dataclass(frozen=True)
class Server:
    id: int
    name: str
    ipv4: str | None = None
    ipv6: str | None = None  # The ::1 of its /64.
    floating_ips: tuple[str, ...] = ()  # An IPv6 one is a network.
    attachments: tuple[Attachment, ...] = ()

    @property
    def provider_id(self) -> str:
        return f"hcloud://{self.id}"
