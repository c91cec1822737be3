"""The preconditions of `node_addresses`, which has only the API to judge by."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from .._model.cluster import PROVIDED_IP_ANNOTATION, NodeAddress
from .._model.errors import IdentityError
from .._model.start import parse_node_ip
from .addresses import address_diff, addresses_of, as_status, get_node, merged_addresses, set_addresses
from .client import Kube, Object


def _internal(addresses: Sequence[NodeAddress]) -> list[str]:
    return [entry.address for entry in addresses if entry.type == "InternalIP"]


def _check(kube: Kube, node: Object, after: Sequence[NodeAddress]) -> None:
    name = node["metadata"]["name"]
    # Only a kubelet in external mode with a --node-ip writes this annotation.
    provided = node["metadata"].get("annotations", {}).get(PROVIDED_IP_ANNOTATION)
    if not provided:
        raise IdentityError(
            f"The kubelet of {name} lacks --cloud-provider=external or --node-ip, so these addresses would not last. "
            "The node_ip and external_ip roles set both."
        )
    internal = _internal(after)
    if not internal:
        raise IdentityError(f"Node {name} would have no InternalIP.")
    gained = set(internal) - set(_internal(addresses_of(node)))
    if not gained <= set(parse_node_ip(provided).addresses):
        raise IdentityError(f"The kubelet of {name} runs with --node-ip={provided}. Change that first.")
    for other in kube.items("/api/v1/nodes") if gained else ():
        shared = gained.intersection(_internal(addresses_of(other)))
        if shared:
            raise IdentityError(f"Node {other['metadata']['name']} reports {min(shared)}. Correct that Node first.")


def set_checked_addresses(
    kube: Kube, name: str, by_type: Mapping[str, Sequence[str] | None], check_mode: bool
) -> tuple[str, dict[str, Any]]:
    """A type that maps to None stays as it is."""
    types = [kind for kind, ips in by_type.items() if ips is not None]
    wanted = [NodeAddress(kind, ip.strip()) for kind in types for ip in by_type[kind] or ()]
    node = get_node(kube, name)
    predicted = merged_addresses(addresses_of(node), wanted, types)
    if predicted != addresses_of(node):
        _check(kube, node, predicted)
    before, after = set_addresses(kube, name, wanted, check_mode, node["metadata"]["uid"], types)
    return address_diff(name, before, after), {"addresses": as_status(after)}
