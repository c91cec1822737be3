"""Control planes."""

from __future__ import annotations

from collections.abc import Iterator

from .. import ips
from ..findings import Severity
from ..fleet import Fleet, Member, Owner
from ..placement import DECLARE, leaves_etcd, recorded_ips
from ..remedies.address import settle_address
from ..remedy import manual
from ..wording import commas, listed
from .registry import Problem, check


@check("control-plane-address-stale", Severity.ERROR, unless=("interface-missing", "interface-unconfigured"))
def address_stale(fleet: Fleet) -> Iterator[Problem]:
    """Manifests, certificates or kubeconfigs hold an address that the host has lost. Each place is listed.

    Repair: `readdress`, for kubeadm with its CA keys; manual otherwise.
    """
    for member in fleet.members:
        plane, old = member.control_plane, member.unfinished_move[:1] or member.lost_control_plane_ips
        if plane and old and not member.in_other_cluster:
            places: dict[str, list[str]] = {}
            for holder in plane.holders:
                if not set(old).isdisjoint(holder.addresses):
                    places.setdefault(holder.path, []).append(holder.what)
            what = "has not finished its move from" if plane.unfinished_move else "is still configured for the lost"
            yield Problem(
                member,
                f"The control plane {what} {listed(old)}: its etcd member and API server cannot serve there",
                settle_address(fleet, member),
                "; ".join(f"{path} ({', '.join(whats)})" for path, whats in places.items()) or "/etc/kubernetes",
                commas(member.placement.target) or None,
                commas(old),
            )


@check("etcd-peer-mismatch", Severity.ERROR, unless=("interface-missing", "interface-unconfigured"))
def etcd_peer_mismatch(fleet: Fleet) -> Iterator[Problem]:
    """A k3s or RKE2 server would start with another address than its etcd member's, or has lost that address.

    Repair: automatic if the member's address is the declared one, or only has to be pinned; manual otherwise.
    """
    servers = [member for member in fleet.judged if member.is_rancher and member.etcd_address]
    ready = sum(bool(member.node and member.node.ready) for member in servers)
    quorum = f" ({ready} of {len(servers)} members are Ready)" if fleet.cluster else ""
    for member in servers:
        lost = member.host_network and member.etcd_address not in member.held
        if (upcoming := leaves_etcd(member)) or lost:
            what = "The host has lost its etcd member's address" if lost else "The next start leaves the etcd peer URL"
            yield Problem(
                member,
                f"{what}: the server will not start, as it is no member of the etcd cluster{quorum}",
                settle_address(fleet, member),
                member.source("node_ip"),
                member.etcd_address,
                upcoming,
            )


@check("api-endpoint-unexpected", Severity.WARNING, unless=("address-unexpected", "control-plane-address-stale"))
def api_endpoint_unexpected(fleet: Fleet) -> Iterator[Problem]:
    """An API server advertises its public address, or one outside the declared network, and its Node does not.

    Repair: `readdress` for kubeadm, if the network is declared; manual otherwise.
    """
    endpoints = fleet.cluster.api_endpoints if fleet.cluster else ()
    for member in fleet.judged:
        if not member.is_control_plane or member.address_owner is Owner.OTHER or not member.placement.target:
            continue
        for endpoint in _own_endpoints(member, endpoints):
            if _is_outside(member, endpoint):
                if member.is_rancher:
                    remedy = manual(f"Set advertise-address to {member.placement.target[0]}, and restart the server.")
                else:
                    declared = member.placement.declared and endpoint in member.control_plane_ips
                    remedy = settle_address(fleet, member, with_control_plane=True) if declared else manual(DECLARE)
                message = "The API server advertises an address outside the cluster network: pods reach it that way"
                source = "Endpoints default/kubernetes"
                yield Problem(member, message, remedy, source, member.placement.target[0], endpoint)


def _own_endpoints(member: Member, endpoints: tuple[str, ...]) -> list[str]:
    own = {*member.held, *member.external_ips, *recorded_ips(member)}
    advertised = member.control_plane.advertise_address if member.control_plane else None
    if not endpoints:
        return [advertised] if advertised and advertised in own else []
    return [ip for ip in endpoints if ip in own or (ip == advertised and member.is_rancher)]


def _is_outside(member: Member, ip: str) -> bool:
    placement = member.placement
    if ip in placement.target or ips.family(ip) != ips.family(placement.target[0]):
        return False
    if placement.network and placement.network.declared and placement.network.cidrs:
        return not ips.within(ip, placement.network.cidrs)
    return ips.is_private(placement.target[0]) and not ips.is_private(ip)
