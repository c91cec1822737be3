"""The opt-in repairs of Nodes and of the CCM."""

from __future__ import annotations

from ....module_utils._model.start import name_problem
from ..ccm.matching import cloud_id, is_robot_id, rejection
from ..ccm.owners import lasting_setting
from ..findings import OptIn
from ..fixes import RemoveNode, RenameNode, Reregister
from ..fleet import Fleet, Member, Owner
from ..remedy import NOTHING, Remedy, manual, note, opt_in, set_kubelet

_MACHINE_OWNERS = {
    "rke.cattle.io/machine": "Rancher",
    "cluster.x-k8s.io/machine": "Cluster API",
    "cluster.k8s.io/machine": "machine-controller",
    "machine-controller/owned-by": "machine-controller",
}


def pin_name(member: Member) -> Remedy:
    name = member.name_to_pin
    if name is None:
        return manual("Audit with root on the host, or with the API, to learn the name that it registered.")
    if problem := name_problem(name):
        return manual(f"Declare nodeanchor_node_name: {problem}.")
    return set_kubelet(node_name=name)


def patch_ccm(fleet: Fleet) -> Remedy:
    patch = fleet.ccm_patch
    if patch is None:
        return manual("Mend the CCM first.")
    if patch.refusal:
        return manual(patch.refusal) + note(lasting_setting(patch.fix))
    return opt_in(OptIn.PATCH_CCM, patch.fix) + note(lasting_setting(patch.fix))


def reregister(fleet: Fleet, member: Member) -> Remedy:
    if member.is_rancher and member.is_control_plane:
        return manual("Deleting a k3s or RKE2 server's Node removes its etcd member. Replace the server instead.")
    if member.server_id is None:
        return manual(
            "The machine is not known as a Hetzner Cloud server. Audit with the inventory plugin; for a dedicated "
            "server, enable the CCM's Robot support, which needs its routes off."
        )
    provider_id = f"hcloud://{member.server_id}"
    remedy = opt_in(OptIn.REREGISTER, Reregister(provider_id))
    if member.next_start.provider_id not in (None, "", provider_id):
        remedy += set_kubelet(provider_id=provider_id)
    return remedy + _initialization(fleet, member)


def _initialization(fleet: Fleet, member: Member) -> Remedy:
    """A re-created Node stays tainted until the CCM takes it."""
    ccm, patch = fleet.hcloud_ccm, fleet.ccm_patch
    if not (ccm and patch):
        return NOTHING
    node_ips = member.placement.target
    if not patch.is_down and rejection(fleet, ccm, member, node_ips) is None:
        return NOTHING
    if rejected := rejection(fleet, patch.result, member, node_ips):
        return manual(f"The CCM would reject a new Node's {rejected.ip}, as {rejected.reason}. {rejected.advice}")
    return patch_ccm(fleet)


def rename(fleet: Fleet, member: Member, name: str) -> Remedy:
    marks = [*member.node.labels, *member.node.annotations] if member.node else []
    if member.is_control_plane:
        return manual("A control plane's name is in etcd and its certificates. Replace it, or declare the name it has.")
    if owner := next((_MACHINE_OWNERS[mark] for mark in marks if mark in _MACHINE_OWNERS), None):
        return manual(f"{owner} owns this machine and knows it by its name. Replace the machine there.")
    if member.kubelet and member.kubelet.layout == "kubeone-worker":
        return manual("machine-controller owns this machine and knows it by its name. Replace the machine there.")
    if name in fleet.node_names:
        return manual(f"Another Node is named {name}. Remove it, or declare another name.")
    if problem := _unmatchable(member, name):
        return manual(problem)
    return opt_in(OptIn.RENAME_NODE, RenameNode(name)) + note("The Node is drained.")


def _unmatchable(member: Member, name: str) -> str | None:
    if member.restart_blocker:
        return f"Re-register the Node first: {member.restart_blocker}."
    if member.address_owner is Owner.OTHER or is_robot_id(member.provider_id):
        return f"The cloud controller may not find a server for {name}. Rename the server, and join it again."
    if member.address_owner is not Owner.HCLOUD or cloud_id(member.next_start.provider_id or ""):
        return None
    if member.server and member.server.name.lower() != name:
        return f"The CCM could not match {name} to the server {member.server.name}. Rename the server first."
    if not (member.server or cloud_id(member.provider_id)):
        return f"Whether the CCM can match {name} to a server is unknown. Audit with a Hetzner inventory."
    return None


def is_abandoned(fleet: Fleet, member: Member) -> bool:
    """Its server may be gone. Only the roll's own look-up proves that."""
    server_id = cloud_id(member.provider_id)
    silent = member.host is None and member.node is not None and not member.node.ready
    return silent and server_id is not None and server_id not in fleet.server_ids


def remove_node(fleet: Fleet, member: Member) -> Remedy:
    server_id = cloud_id(member.provider_id)
    if not (member.node and server_id and is_abandoned(fleet, member)):
        return manual("Add its host to the inventory, or delete the Node if its machine is gone.")
    if member.is_control_plane:
        return manual("If its machine is gone, remove its etcd member, then delete the Node.")
    return opt_in(OptIn.REMOVE_STALE_NODE, RemoveNode(member.node.name, member.node.uid, server_id))
