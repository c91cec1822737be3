"""The identity that a host should have, from its variables and its cloud record."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import ip_address, ip_network

from ...module_utils._model.cloud import Attachment, Server
from ...module_utils._model.errors import IdentityError
from ...module_utils._model.interface import Wanted
from ...module_utils._model.start import name_problem, parse_ip
from .._audit import values
from .._audit.observations import Declared
from .._audit.settings import parse_declared, read
from .._hcloud.hostvars import server_from_hostvars

DEFAULT_WAIT = 300


def parse_wait(variables: Mapping[str, object]) -> int:
    def seconds(value: object) -> int:
        if not values.text(value).isdecimal():
            raise ValueError(f"{value!r} is not a number of seconds")
        return int(values.text(value))

    return read(variables, "wait", seconds, DEFAULT_WAIT)


@dataclass(frozen=True)
class Wishes:
    host: str
    declared: Declared
    server: Server | None = None
    wait: int = DEFAULT_WAIT

    @classmethod
    def parse(cls, host: str, variables: Mapping[str, object]) -> Wishes:
        return cls(host, parse_declared(variables), server_from_hostvars(variables), parse_wait(variables))

    @property
    def states_address(self) -> bool:
        return bool(self.declared.node_ips or self.declared.network_cidrs or self.declared.network_name)

    def first_name(self) -> str:
        """The name of a node that has not registered one."""
        if self.declared.node_name:
            return self.declared.node_name
        name = (self.server.name if self.server else self.host).lower()
        problem = f"{name} is an address" if name == "localhost" or parse_ip(name) else name_problem(name)
        if problem:
            raise IdentityError(f"Set nodeanchor_node_name: {problem}.")
        return name

    def link(self) -> Wanted:
        declared = self.declared
        attachment = self._attachment()
        for ip in declared.node_ips:
            cidrs = [cidr for cidr in declared.network_cidrs if (":" in cidr) == (":" in ip)]
            if cidrs and not _within(ip, cidrs):
                raise IdentityError(f"nodeanchor_node_ip {ip} lies outside nodeanchor_network {', '.join(cidrs)}.")
        cidrs = list(declared.network_cidrs)
        if attachment and not declared.node_ips:
            cidrs = [cidr if ":" in cidr else f"{attachment.ip}/32" for cidr in cidrs] or [f"{attachment.ip}/32"]
        exclude: tuple[str, ...] = ()
        if self.server:
            exclude = (*self.server.floating_ips, *(ip for each in self.server.attachments for ip in each.alias_ips))
        return Wanted(attachment.mac if attachment else None, declared.node_ips, tuple(dict.fromkeys(cidrs)), exclude)

    def cloud_address(self) -> str | None:
        """The address that Hetzner's DHCP gives the private link."""
        attachment = self._attachment()
        return attachment.ip if attachment else None

    def _attachment(self) -> Attachment | None:
        declared = self.declared
        fitting = self.server.attachments if self.server else ()
        if declared.network_name:
            fitting = tuple(
                each for each in fitting if declared.network_name in (each.network_name, str(each.network_id))
            )
            if not fitting:
                raise IdentityError(self._not_attached())
        if declared.network_cidrs:
            fitting = tuple(each for each in fitting if _within(each.ip, list(declared.network_cidrs)))
        if declared.node_ips:
            fitting = tuple(each for each in fitting if each.ip in declared.node_ips)
        if len(fitting) > 1:
            listed = ", ".join(f"{each.network_name} ({each.ip})" for each in fitting)
            raise IdentityError(f"The server is in several networks: {listed}. Choose one with nodeanchor_network.")
        return fitting[0] if fitting else None

    def _not_attached(self) -> str:
        name = self.declared.network_name
        if self.server is None:
            return f"nodeanchor_network is the name {name!r}, and only a Hetzner inventory knows names. Give its CIDR."
        attached = ", ".join(each.network_name for each in self.server.attachments) or "none"
        return f"The server {self.server.name} is not attached to the network {name!r}. Its networks: {attached}."


def _within(ip: str, cidrs: list[str]) -> bool:
    return any(ip_address(ip) in ip_network(cidr) for cidr in cidrs)
