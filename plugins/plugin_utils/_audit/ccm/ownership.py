"""Who writes the Nodes' addresses. The kubelet's mode and the Nodes decide, not a workload's name."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._model.cluster import Ccm, ClusterView
from ....module_utils._model.flags import effective_flags
from ..fleet import Member, Owner
from .hcloud import HcloudCcm, own_workloads, runs_controller

_BY_SCHEME = {"hcloud": Owner.HCLOUD, "hrobot": Owner.HCLOUD, "k3s": Owner.EMBEDDED, "rke2": Owner.EMBEDDED}
_SET_BY_A_CCM = ("node.kubernetes.io/instance-type", "topology.kubernetes.io/region")
_LOAD_BALANCERS_ONLY = ("kubevip", "kubelb")


def issuer(provider_id: str) -> Owner:
    """The controller that a providerID belongs to."""
    return _BY_SCHEME.get(provider_id.partition("://")[0], Owner.OTHER)


def cluster_owner(cluster: ClusterView | None, members: Sequence[Member], ccm: HcloudCcm | None) -> Owner:
    if ccm and runs_controller(ccm.flags, "cloud-node"):
        return Owner.HCLOUD
    issuers = {issuer(member.provider_id) for member in members if _was_initialized(member)}
    for owner in (Owner.OTHER, Owner.EMBEDDED) if ccm else (Owner.HCLOUD, Owner.OTHER, Owner.EMBEDDED):
        if owner in issuers:
            return owner
    if any(map(_would_initialize_nodes, own_workloads(cluster))):
        return Owner.OTHER
    return Owner.UNKNOWN if cluster is None or cluster.ccms is None else Owner.NOBODY


def _was_initialized(member: Member) -> bool:
    """A CCM leaves a providerID and labels, even one that runs where we cannot see it. A kubelet can set the ID too."""
    if not (member.node and member.provider_id) or member.uninitialized:
        return False
    return not member.settings.provider_id or any(label in member.node.labels for label in _SET_BY_A_CCM)


def _would_initialize_nodes(workload: Ccm) -> bool:
    """For a CCM that has not yet got as far as its first Node."""
    flags = effective_flags(workload.command, workload.args)
    provider = flags.get("cloud-provider")
    is_provider = provider not in _LOAD_BALANCERS_ONLY if provider else "cloud-controller-manager" in workload.image
    return is_provider and runs_controller(flags, "cloud-node")


def member_owner(member: Member, of_cluster: Owner) -> Owner:
    mode = member.settings.cloud_provider
    if mode and mode != "external":
        return Owner.OTHER
    if not mode:
        # k3s and RKE2 choose external mode for their kubelet without being told.
        told_by_host = member.kubelet and (member.kubelet.running or member.kubelet.next_start)
        if told_by_host and not member.is_rancher:
            return Owner.KUBELET
        if member.node is None:
            return Owner.EMBEDDED if member.is_rancher else Owner.KUBELET
        if not (member.provider_id or member.provided_ips or member.uninitialized):
            return Owner.KUBELET
    if member.provider_id and _was_initialized(member) and issuer(member.provider_id) is not Owner.HCLOUD:
        return issuer(member.provider_id)
    return of_cluster
