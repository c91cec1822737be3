"""What could not be checked. It is never shown as healthy."""

from __future__ import annotations

from collections.abc import Iterator

from .ccm.hcloud import NETWORK, ROUTES
from .findings import Unchecked
from .fleet import Fleet, Member, Owner
from .wording import listed


def gaps(fleet: Fleet) -> Iterator[Unchecked]:
    observations, cluster = fleet.observations, fleet.cluster
    if observations.cluster_error:
        yield Unchecked("cluster", "Nodes, the CCM and the CNI: the API server could not be read")
    if cluster:
        yield from (Unchecked("cluster", reason) for reason in cluster.unchecked)
        if cluster.ccms is None and not cluster.unchecked:
            yield Unchecked("cluster", "The CCM: workloads could not be read")
        if not observations.hosts:
            yield Unchecked("hosts", "Links, hostnames and kubelet settings: there is no inventory")
    yield from _ccm_gaps(fleet)

    chosen = [host for host in observations.hosts if host.chosen]
    if skipped := [host.name for host in chosen if not (host.view or host.error)]:
        yield Unchecked("hosts", f"Links, hostnames and kubelet settings: {listed(skipped)} not inspected")
    members = [member for member in fleet.members if member.host and member.host.chosen]
    if unrecorded := [member.name for member in members if _wants_record(fleet, member)]:
        yield Unchecked(
            "cloud", f"Server names and addresses: the inventory has no Hetzner record of {listed(unrecorded)}"
        )
    for member in members:
        assert member.host
        yield from (Unchecked(member.host.name, reason) for reason in _host_gaps(member))


def _host_gaps(member: Member) -> Iterator[str]:
    if member.host and member.host.error:
        yield "Links, hostname and kubelet settings: the host is unreachable"
    if member.record_conflict:
        yield f"Its cloud record is out of date and was not used: {member.record_conflict}. Run with --flush-cache"
    if member.declared.network_name and not member.declared.node_ips and not (member.server or member.record_conflict):
        yield f"Its address in the network {member.declared.network_name}: a name needs a Hetzner inventory"
    if view := member.view:
        yield from view.unchecked
        if not view.root and not view.unchecked:
            yield "Certificates and protected settings: the host was inspected without root"
        if member.kubelet and member.kubelet.next_start is None and not view.unchecked:
            yield "The kubelet's next start: its configuration could not be read"


def _wants_record(fleet: Fleet, member: Member) -> bool:
    """The host's own server ID is enough for a Node that has its providerID."""
    if member.server or member.record_conflict or member.node is None:
        return False
    if member.provider_id:
        return member.provider_id.startswith("hcloud://") and "bm-" not in member.provider_id and not member.server_id
    return fleet.address_owner is Owner.HCLOUD


def _ccm_gaps(fleet: Fleet) -> Iterator[Unchecked]:
    ccm, wanted = fleet.hcloud_ccm, fleet.observations.wanted_ccm
    if ccm is None:
        if fleet.cluster and (wanted.args or wanted.env or wanted.image):
            yield Unchecked("cluster", "The declared CCM settings: no Hetzner CCM was found")
        return
    if ccm.version is None:
        yield Unchecked(ccm.source, f"Its version: the image {ccm.workload.image} does not tell")
    if ccm.network is None:
        yield Unchecked(ccm.source, f"Whether it knows the Nodes' network: {NETWORK} could not be read")
    elif ccm.routes is None:
        yield Unchecked(ccm.source, f"Its routes: {ROUTES} could not be read")
    if hidden := [name for name, value in wanted.env.items() if value and ccm.workload.env.get(name, "") is None]:
        yield Unchecked(ccm.source, f"The value of {listed(hidden)}: it is secret or could not be read")
