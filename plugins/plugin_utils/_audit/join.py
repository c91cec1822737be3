"""Join the cloud's, the hosts' and the cluster's views into one fleet."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...module_utils._model.cloud import Attachment, Server
from ...module_utils._model.host import HostView
from .ccm.hcloud import find_hcloud_ccm
from .ccm.matching import why_not_found
from .ccm.ownership import cluster_owner, member_owner
from .ccm.patch import plan_patch
from .fleet import Fleet, Member, Owner
from .observations import Declared, Observations, ObservedHost
from .pairing import pair
from .placement import Neighbourhood, in_network, place

# A Hetzner CCM that we cannot see deletes Nodes too.
_MAY_DELETE = (Owner.HCLOUD, Owner.UNKNOWN)


def join(observations: Observations) -> Fleet:
    paired = tuple(_members(observations))
    ccm = find_hcloud_ccm(observations.cluster)
    owner = cluster_owner(observations.cluster, paired, ccm)
    fleet = Fleet(observations, paired, owner, ccm)
    neighbourhood = Neighbourhood(paired)
    endpoints = frozenset(observations.cluster.api_endpoints if observations.cluster else ())
    for member in paired:
        member.is_control_plane = _is_control_plane(member, endpoints)
        member.address_owner = member_owner(member, owner)
        member.restart_blocker = why_not_found(fleet, member, ccm) if ccm or owner in _MAY_DELETE else None
        member.placement = place(member, ccm, neighbourhood)
    return replace(fleet, ccm_patch=plan_patch(fleet, ccm)) if ccm else fleet


def _members(observations: Observations) -> Iterator[Member]:
    hosts = [host for host in observations.hosts if host.view is None or host.view.kubelet]
    pairing = pair(hosts, observations.cluster)
    for host in hosts:
        node = pairing.nodes.get(host.name)
        conflict = _record_conflict(host)
        yield Member(
            host,
            node,
            host.declared,
            server=None if conflict else host.server,
            record_conflict=conflict,
            rivals=pairing.rivals.get(host.name, ()),
            twins=pairing.twins.get(node.name, ()) if node else (),
            in_other_cluster=host.name in pairing.strangers,
        )
    declared = Declared(observations.network_cidrs)
    taken = {node.name for node in pairing.nodes.values()}
    leftovers = {node.name for twins in pairing.twins.values() for node in twins}
    for node in observations.cluster.nodes if observations.cluster else ():
        if node.name not in taken:
            yield Member(
                None, node, declared, twins=pairing.twins.get(node.name, ()), is_leftover=node.name in leftovers
            )


def _is_control_plane(member: Member, api_endpoints: frozenset[str]) -> bool:
    if member.control_plane or member.has_control_plane_role or member.etcd_address:
        return True
    if member.kubelet:
        return member.kubelet.server
    return not api_endpoints.isdisjoint(member.internal_ips)


def _record_conflict(host: ObservedHost) -> str | None:
    """How the host shows that its cloud record is out of date, as one from an inventory cache can be."""
    server, view = host.server, host.view
    if not (server and view):
        return None
    if view.machine.hetzner_server_id not in (None, server.id):
        return f"it is of server {server.id}, and the host is server {view.machine.hetzner_server_id}"
    return next(filter(None, (_attachment_conflict(server, each, view) for each in server.attachments)), None)


def _attachment_conflict(server: Server, attachment: Attachment, view: HostView) -> str | None:
    links = view.network.links
    own = [link for link in links if link.mac == attachment.mac] if attachment.mac else []
    if any(address.ip == attachment.ip for link in own or links for address in link.addresses):
        return None if own or not attachment.mac else f"{attachment.ip} is not on a link with the MAC {attachment.mac}"
    accounted = {ip for each in server.attachments for ip in (each.ip, *each.alias_ips)}
    for link in own or links:
        for address in link.addresses:
            # On the recorded NIC only a lease outranks the record: a static address may be the mistake.
            evidence = address.dynamic if own else link.mac is not None and link.kind != "bridge"
            if evidence and address.ip not in accounted and in_network(attachment, address.ip):
                return f"it has {attachment.ip} in {attachment.network_name}, and the host {address.ip} on {link.name}"
    return None
