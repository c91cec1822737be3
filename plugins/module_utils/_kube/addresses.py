"""Writing a Node's addresses. The API server validates none of them, and most patch types corrupt the list."""

from __future__ import annotations

import ipaddress
from typing import Sequence
from urllib.parse import quote

from .._model.cluster import UNINITIALIZED_TAINT, NodeAddress
from .._model.errors import IdentityError
from .client import Kube, Object
from .waiting import retrying

IP_TYPES = ("InternalIP", "ExternalIP")


def node_path(name: str) -> str:
    return f"/api/v1/nodes/{quote(name, safe='')}"


def get_node(kube: Kube, name: str, uid: str | None = None) -> Object:
    """With `uid`, only that very Node: a successor with its name is not the one that was judged."""
    node = kube.find(node_path(name))
    if node is None:
        raise IdentityError(f"There is no Node {name}.")
    if uid and node["metadata"]["uid"] != uid:
        raise IdentityError(f"Node {name} was re-created since the plan was made. Run the repair again.")
    return node


def addresses_of(node: Object) -> list[NodeAddress]:
    return [NodeAddress(entry["type"], entry["address"]) for entry in node.get("status", {}).get("addresses") or ()]


def as_status(addresses: Sequence[NodeAddress]) -> list[Object]:
    return [{"type": entry.type, "address": entry.address} for entry in addresses]


def _validated(entry: NodeAddress) -> NodeAddress:
    try:
        address = ipaddress.ip_address(entry.address)
    except ValueError:
        raise IdentityError(f"{entry.address!r} is not an IP address, so it cannot be an {entry.type}.") from None
    if address.is_loopback or address.is_link_local or address.is_multicast or address.is_unspecified:
        raise IdentityError(f"No other machine can reach {address}, so it cannot be an {entry.type}.")
    return NodeAddress(entry.type, str(address))


def merged_addresses(
    current: Sequence[NodeAddress], wanted: Sequence[NodeAddress], types: Sequence[str] = ()
) -> list[NodeAddress]:
    """`current`, with all addresses of the wanted types and of `types` replaced where the first of them stood."""
    replacements: dict[str, list[NodeAddress]] = {kind: [] for kind in types}
    for entry in dict.fromkeys(_validated(entry) if entry.type in IP_TYPES else entry for entry in wanted):
        replacements.setdefault(entry.type, []).append(entry)
    replaced = set(replacements)
    merged = []
    for entry in current:
        merged.extend(replacements.pop(entry.type, []) if entry.type in replaced else [entry])
    return merged + [entry for entries in replacements.values() for entry in entries]


def set_addresses(
    kube: Kube,
    name: str,
    wanted: Sequence[NodeAddress],
    check_mode: bool = False,
    uid: str | None = None,
    types: Sequence[str] = (),
) -> tuple[list[NodeAddress], list[NodeAddress]]:
    """Replace the addresses of the wanted types, keep the others, and return the list before and after."""

    def attempt() -> tuple[list[NodeAddress], list[NodeAddress]]:
        node = get_node(kube, name, uid)
        before = addresses_of(node)
        after = merged_addresses(before, wanted, types)
        if after != before and not check_mode:
            version = {"resourceVersion": node["metadata"]["resourceVersion"]}
            kube.merge_patch(
                f"{node_path(name)}/status", {"metadata": version, "status": {"addresses": as_status(after)}}
            )
            if set(addresses_of(get_node(kube, name, uid))) != set(after):
                raise IdentityError(f"Something else rewrote the addresses of Node {name} at once.")
        return before, after

    return retrying(attempt)


def address_diff(name: str, before: Sequence[NodeAddress], after: Sequence[NodeAddress]) -> str:
    if list(before) == list(after):
        return ""
    old, new = (" ".join(f"{entry.type}={entry.address}" for entry in side) for side in (before, after))
    return f"--- Node {name}\n+++ Node {name}\n-{old}\n+{new}\n"


def remove_uninitialized_taint(kube: Kube, name: str, check_mode: bool = False, uid: str | None = None) -> bool:
    def attempt() -> bool:
        node = get_node(kube, name, uid)
        taints = node["spec"].get("taints") or []
        kept = [taint for taint in taints if taint["key"] != UNINITIALIZED_TAINT]
        if kept != taints and not check_mode:
            version = {"resourceVersion": node["metadata"]["resourceVersion"]}
            kube.merge_patch(node_path(name), {"metadata": version, "spec": {"taints": kept}})
        return kept != taints

    return retrying(attempt)
