"""How a declared ExternalIP comes to last."""

from __future__ import annotations

from ....module_utils._model.cluster import NodeAddress
from ..findings import OptIn
from ..fixes import RemoveUninitializedTaint, SetAddresses
from ..fleet import Fleet, Member, Owner
from ..placement import advertised_address
from ..remedy import NOTHING, Remedy, automatic, manual, note, opt_in, set_kubelet
from ..wording import commas
from .address import settle_address

_COST = "The Node's addresses then stop correcting themselves, and a re-created Node is tainted until the next repair."


def publish_external_ip(fleet: Fleet, member: Member) -> Remedy:
    declared = member.declared.external_ips
    patch = automatic(SetAddresses(tuple(NodeAddress("ExternalIP", ip) for ip in declared)))
    if member.address_owner is Owner.EMBEDDED:
        return set_kubelet(external_ip=commas(declared)) + keep_advertised_address(member)
    if member.address_owner is Owner.NOBODY:
        return patch + (automatic(RemoveUninitializedTaint()) if member.uninitialized else NOTHING)
    if member.address_owner is Owner.HCLOUD:
        return manual("The CCM reports this address once it finds the server and has initialized the Node.")
    if fleet.address_owner is not Owner.NOBODY:
        return manual("Audit with leave to read workloads: whether a cloud controller runs here is unknown.")
    switch = opt_in(OptIn.OWN_ADDRESSES) + set_kubelet(cloud_provider="external")
    return switch + settle_address(fleet, member) + patch + _internal_ips(member) + note(_COST)


def _internal_ips(member: Member) -> Remedy:
    """The last address that the kubelet wrote itself stays for good."""
    target = member.placement.target
    if target == member.internal_ips:
        return NOTHING
    return automatic(SetAddresses(tuple(NodeAddress("InternalIP", ip) for ip in target)))


def keep_advertised_address(member: Member) -> Remedy:
    """On a k3s or RKE2 server, node-external-ip becomes the API server's address unless that is pinned."""
    if not (member.is_rancher and member.is_control_plane) or member.next_start.advertise_address:
        return NOTHING
    advertised = advertised_address(member)
    if advertised is None:
        return manual("Set advertise-address first, or node-external-ip becomes the API server's address.")
    return set_kubelet(advertise_address=advertised)
