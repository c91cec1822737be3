"""From an API record to host variables, and from either to the audit's `Server`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from ipaddress import IPv6Network
from typing import Any

from ...module_utils._model.cloud import Attachment, Server
from .paging import Record

# Both inventory plugins always set this variable, and its name shows the prefix and suffix in use.
_MARKER = "private_networks"


@dataclass(frozen=True)
class Directory:
    """The networks and floating IPs to which server records refer by ID."""

    networks: Iterable[Record] = ()
    floating_ips: Iterable[Record] = ()

    def variables(self, server: Record, network_id: int | None = None) -> dict[str, Any]:
        """A server's variables, with no prefix. `private_ipv4` is in the given network, or else in its only one."""
        public = server["public_net"]
        attachments = [self._attachment(entry) for entry in server["private_net"]]
        variables = {
            "id": server["id"],
            "name": server["name"],
            "provider_id": f"hcloud://{server['id']}",
            "status": server["status"],
            "type": server["server_type"]["name"],
            "server_type": server["server_type"]["name"],
            "architecture": server["server_type"]["architecture"],
            "location": server["location"]["name"],
            "labels": dict(server["labels"]),
            "private_networks": attachments,
            "floating_ips": [self._floating_ips[id] for id in public["floating_ips"] if id in self._floating_ips],
        }
        if public["ipv4"]:
            variables["ipv4"] = public["ipv4"]["ip"]
        if public["ipv6"]:
            variables["ipv6"] = str(IPv6Network(public["ipv6"]["ip"])[1])
            variables["ipv6_network"], variables["ipv6_network_mask"] = public["ipv6"]["ip"].split("/")
        candidates = [entry["ip"] for entry in attachments if network_id in (None, entry["id"])]
        if len(candidates) == 1:
            variables["private_ipv4"] = candidates[0]
        if image := server["image"]:
            variables["image_id"] = image["id"]
            variables["image_name"] = image["name"] or image["description"]
            variables["image_os_flavor"] = image["os_flavor"]
        return variables

    def _attachment(self, entry: Record) -> dict[str, Any]:
        # The network is unknown if it was deleted after the server was read.
        network = self._networks.get(entry["network"], {})
        return {
            "id": entry["network"],
            "name": network.get("name", str(entry["network"])),
            "ip": entry["ip"],
            "mac_address": entry["mac_address"],
            "alias_ips": list(entry["alias_ips"]),
            "ip_range": network.get("ip_range"),
            "subnets": [subnet["ip_range"] for subnet in network.get("subnets", ())],
        }

    @cached_property
    def _networks(self) -> dict[int, Record]:
        return {network["id"]: network for network in self.networks}

    @cached_property
    def _floating_ips(self) -> dict[int, str]:
        return {address["id"]: address["ip"] for address in self.floating_ips}


def server_from_record(record: Record, networks: Iterable[Record] = (), floating_ips: Iterable[Record] = ()) -> Server:
    return _server(Directory(networks, floating_ips).variables(record), "", "")


def server_from_hostvars(variables: Mapping[str, Any]) -> Server | None:
    """The server that our inventory plugin or the official one described, under any prefix and suffix.

    It reads no other variable's value, since `variables` may render templates on access.
    """
    affixes = [name.rpartition(_MARKER)[::2] for name in variables if _MARKER in name]
    for prefix, suffix in sorted(affixes, key=lambda pair: pair != ("hcloud_", "")):
        if f"{prefix}id{suffix}" in variables and f"{prefix}name{suffix}" in variables:
            try:
                return _server(variables, prefix, suffix)
            except (KeyError, TypeError, ValueError):
                continue  # Someone else's variables, which only have similar names.
    return None


def _server(variables: Mapping[str, Any], prefix: str, suffix: str) -> Server:
    def get(name: str) -> Any:
        return variables.get(f"{prefix}{name}{suffix}")

    return Server(
        id=int(get("id")),
        name=str(get("name")),
        ipv4=_text(get("ipv4")),
        ipv6=_text(get("ipv6")),
        floating_ips=_texts(get("floating_ips")),
        attachments=tuple(
            Attachment(
                network_id=int(entry["id"]),
                network_name=str(entry["name"]),
                ip=str(entry["ip"]),
                mac=_text(str(entry.get("mac_address") or "").lower()),
                alias_ips=_texts(entry.get("alias_ips")),
                ip_range=_text(entry.get("ip_range")),
                subnets=_texts(entry.get("subnets")),
            )
            for entry in get(_MARKER)
        ),
    )


def _text(value: object) -> str | None:
    return str(value) if value else None


def _texts(values: Iterable[object] | None) -> tuple[str, ...]:
    return tuple(str(value) for value in values or ())
