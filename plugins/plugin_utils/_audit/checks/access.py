"""Hosts and the cluster."""

from __future__ import annotations

from collections.abc import Iterator

from ..ccm.matching import is_outside_cloud
from ..findings import Severity
from ..fleet import Fleet
from ..remedies.node import remove_node
from ..remedy import manual, set_kubelet
from ..wording import listed
from .registry import Problem, check


@check("cluster-unreachable", Severity.ERROR)
def cluster_unreachable(fleet: Fleet) -> Iterator[Problem]:
    """The API server could not be read. The hosts are still judged.

    Repair: manual.
    """
    if error := fleet.observations.cluster_error:
        advice = "Check nodeanchor_kubeconfig and nodeanchor_context, and any finding about a control plane."
        yield Problem(None, f"No Node could be checked: {error}", manual(advice), "the kubeconfig")


@check("cluster-mismatch", Severity.ERROR)
def cluster_mismatch(fleet: Fleet) -> Iterator[Problem]:
    """Kubelets trust another CA than the cluster's or, where no CA can be read, no Node is that of a host.

    Repair: manual. Nothing else is repaired meanwhile.
    """
    if strangers := [member.name for member in fleet.members if member.in_other_cluster]:
        yield Problem(
            None,
            f"The kubeconfig is for another cluster than {listed(strangers)}: a repair would change the wrong Nodes",
            manual("Choose the hosts' cluster with nodeanchor_kubeconfig and nodeanchor_context, or use --limit."),
            fleet.cluster.source if fleet.cluster else None,
        )


@check("host-unreachable", Severity.ERROR)
def host_unreachable(fleet: Fleet) -> Iterator[Problem]:
    """The host could not be inspected. Its Node and cloud record are still judged.

    Repair: manual.
    """
    for member in fleet.members:
        if member.host and member.host.error:
            advice = "Restore SSH access, leave the host out with --limit, or set nodeanchor_inspect_hosts=false."
            message = f"The host's settings could not be checked: {member.host.error}"
            yield Problem(member, message, manual(advice), f"host {member.host.name}")


@check("host-without-node", Severity.ERROR, unless=("name-duplicate", "node-password-orphaned", "repair-unfinished"))
def host_without_node(fleet: Fleet) -> Iterator[Problem]:
    """A kubelet runs, and the cluster has no Node for it. A kubelet registers only when it starts.

    Repair: manual, since the Node may have been deleted on purpose.
    """
    for member, kubelet in fleet.with_kubelet() if fleet.cluster and fleet.cluster.nodes else ():
        if kubelet.active and member.node is None:
            advice = "Restart the kubelet to register it again, and read its log; or stop it if the host has left."
            if fleet.hcloud_ccm and fleet.hcloud_ccm.robot is False and is_outside_cloud(fleet, member):
                advice = (
                    "The Hetzner CCM deletes the Nodes of machines that it does not know. For a dedicated server, "
                    "enable its Robot support, which needs its routes off; then restart the kubelet."
                )
            message = "The kubelet runs and has no Node, so no pod is scheduled here"
            yield Problem(member, message, manual(advice), kubelet.unit, member.registered_name or member.next_name)


@check("node-without-host", Severity.INFO)
def node_without_host(fleet: Fleet) -> Iterator[Problem]:
    """No inventory host is this Node's. An inventory's filter can hide exactly the broken server.

    Repair: `remove_stale_node` for a worker that is not Ready, once its Hetzner server is proven gone.
    """
    for member, _ in fleet.with_node() if fleet.observations.hosts and not fleet.has_other_cluster else ():
        if member.host is None:
            message = "No inventory host runs this Node's kubelet, so only the Node itself was checked"
            yield Problem(member, message, remove_node(fleet, member), member.node_source)


@check("repair-unfinished", Severity.WARNING)
def repair_unfinished(fleet: Fleet) -> Iterator[Problem]:
    """A repair was interrupted on this host, or is running there now.

    Repair: automatic. The next run finishes it, also when the Node is deleted and the kubelet stopped.
    """
    for member, _ in fleet.with_kubelet():
        if member.view and (unfinished := member.view.unfinished):
            state = "is under way or was killed" if unfinished.locked else "was interrupted"
            message = f"A repair {state}: the node may be half changed"
            yield Problem(member, message, set_kubelet(), f"host {member.host.name}" if member.host else None)
