"""Provider IDs and initialization."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ..ccm.matching import cloud_id, has_other_name, has_stale_id, is_outside_cloud, is_robot_id, rejection
from ..ccm.ownership import issuer
from ..findings import OptIn, Severity
from ..fixes import RemoveUninitializedTaint
from ..fleet import Fleet, Member, Owner
from ..remedies.node import patch_ccm, reregister
from ..remedy import Remedy, automatic, manual, note, opt_in
from .registry import Problem, check


def _right_id(member: Member) -> str | None:
    return f"hcloud://{member.server_id}" if member.server_id else None


@check("provider-id-stale", Severity.ERROR)
def provider_id_stale(fleet: Fleet) -> Iterator[Problem]:
    """The providerID names another server than the machine, as after a restore or a snapshot, or several Nodes share
    it. It cannot be edited.

    Repair: `reregister`, but never for a k3s or RKE2 server.
    """
    uses = Counter(member.provider_id for member in fleet.judged)
    for member, _ in fleet.with_node():
        if member.provider_id and uses[member.provider_id] > 1 and not member.server_id:
            message = "Several Nodes have this providerID: load balancers and volumes follow only one machine"
            advice = "Find the machine that it names, and re-create the other Nodes with a --provider-id of their own."
            yield Problem(member, message, manual(advice), member.node_source, found=member.provider_id)
            continue
        malformed = issuer(member.provider_id) is Owner.HCLOUD and cloud_id(member.provider_id) is None
        if has_stale_id(member) or (malformed and (member.server_id or not is_robot_id(member.provider_id))):
            message = "The providerID is not this machine's: load balancers, volumes and addresses follow the wrong one"
            remedy = reregister(fleet, member)
            yield Problem(member, message, remedy, member.node_source, _right_id(member), member.provider_id)


@check("provider-id-foreign", Severity.ERROR)
def provider_id_foreign(fleet: Fleet) -> Iterator[Problem]:
    """The Hetzner CCM runs, and another controller, such as the one in k3s, gave the Node its providerID.
    On a machine outside Hetzner Cloud that is how a Node is kept from the CCM, and no finding.

    Repair: `reregister`, but never for a k3s or RKE2 server.
    """
    for member, _ in fleet.with_node() if fleet.hcloud_ccm else ():
        by = issuer(member.provider_id)
        if not member.provider_id or by is Owner.HCLOUD or is_outside_cloud(fleet, member):
            continue
        if member.server_id or by is Owner.EMBEDDED:
            remedy = reregister(fleet, member)
            if by is Owner.EMBEDDED:
                remedy += note("First set disable-cloud-controller on every server, or it claims new Nodes again.")
            message = f"The providerID is that of {by.value}: the Hetzner CCM leaves the node out of load balancers"
            yield Problem(member, message, remedy, member.node_source, _right_id(member), member.provider_id)


@check("provider-id-missing", Severity.ERROR, unless=("name-server-mismatch", "ccm-rejects-node-ip"))
def provider_id_missing(fleet: Fleet) -> Iterator[Problem]:
    """The Node has neither a providerID nor the taint that asks the Hetzner CCM for one, so it never gets one.

    Repair: `reregister`, once the kubelet is in external mode.
    """
    for member, _ in fleet.with_node() if fleet.address_owner is Owner.HCLOUD else ():
        unseen = fleet.hcloud_ccm is None and not member.server_id
        if member.provider_id or member.uninitialized or unseen:
            continue
        remedy = reregister(fleet, member)
        if member.kubelet and not member.external_mode:
            remedy = manual("Give the kubelet --cloud-provider=external, then run the repair playbook with reregister.")
        message = "The CCM never initialized this Node: it has no topology labels, and no load balancer targets it"
        yield Problem(member, message, remedy, member.node_source, _right_id(member))


@check("name-server-mismatch", Severity.ERROR)
def name_server_mismatch(fleet: Fleet) -> Iterator[Problem]:
    """With no providerID the Hetzner CCM looks for a server of the Node's name, and this one's server has another.

    Repair: `reregister` supplies the providerID. Renaming the server works too; the Node is never renamed for this.
    """
    for member, node in fleet.with_node():
        if member.server and has_other_name(member) and (fleet.hcloud_ccm or member.restart_blocker):
            yield Problem(
                member,
                "The server's name is not the Node's: the CCM finds no server, and never initializes the Node",
                reregister(fleet, member) + note(f"Renaming the server to {node.name} mends it too."),
                f"server {member.server.id}",
                node.name,
                member.server.name,
            )


@check(
    "node-uninitialized", Severity.ERROR, unless=("name-server-mismatch", "ccm-rejects-node-ip", "provider-id-stale")
)
def node_uninitialized(fleet: Fleet) -> Iterator[Problem]:
    """The Node still has the uninitialized taint. Removing it by hand forfeits the providerID and topology labels.

    Repair: `patch_ccm` where the CCM is at fault. With no CCM it is automatic if an ExternalIP is declared, which
    makes the addresses ours, and `own_addresses` otherwise.
    """
    for member, _ in fleet.with_node():
        if member.uninitialized:
            message = "No cloud controller has initialized the Node, and its taint keeps pods away"
            yield Problem(member, message, _initialize(fleet, member), member.node_source)


def _initialize(fleet: Fleet, member: Member) -> Remedy:
    ccm, patch = fleet.hcloud_ccm, fleet.ccm_patch
    if ccm and patch:
        if member.restart_blocker:
            return reregister(fleet, member)
        if patch.is_down or rejection(fleet, ccm, member, member.running_ips):
            rejected = rejection(fleet, patch.result, member, member.running_ips)
            return manual(rejected.advice) if rejected else patch_ccm(fleet)
        state = "" if ccm.workload.ready else ", which has no ready pod"
        return manual(f"Read the log of {ccm.source}{state}. Leave the taint to it.")
    if fleet.address_owner is not Owner.NOBODY:
        return manual("Find out why the cloud controller does not take this Node. Leave the taint to it.")
    if member.declared.external_ips:
        return automatic(RemoveUninitializedTaint())
    why = "No CCM runs here. If one is to come, install it instead: it initializes only Nodes that have the taint."
    return opt_in(OptIn.OWN_ADDRESSES, RemoveUninitializedTaint()) + note(why)


@check("node-deletion-risk", Severity.ERROR)
def node_deletion_risk(fleet: Fleet) -> Iterator[Problem]:
    """The Hetzner CCM cannot find this Node's server, and deletes such a Node within seconds once it is not Ready.

    Repair: `reregister`. Until then no repair restarts this kubelet.
    """
    for member, _ in fleet.with_node():
        if member.restart_blocker and fleet.address_owner is not Owner.UNKNOWN:
            message = f"The CCM deletes this Node as soon as it is not Ready: {member.restart_blocker}"
            remedy = reregister(fleet, member) + note("Until then, do not reboot the host or stop its kubelet.")
            yield Problem(member, message, remedy, member.node_source)
