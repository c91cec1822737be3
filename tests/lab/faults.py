"""Breaking a lab the way that real clusters broke. Each function returns once the fault can be seen."""

import json
from collections.abc import Sequence

from tests.lab import ccm
from tests.lab.cluster import Cluster
from tests.lab.commands import LabError, holds_for, wait_until
from tests.lab.host import Host

CONTROL_PLANE_PODS = 4


def host_network_ips(cluster: Cluster, node: str) -> dict[str, str | None]:
    """By pod."""
    pods = cluster.pods(f"--field-selector=spec.nodeName={node}")
    return {pod["metadata"]["name"]: pod["status"].get("podIP") for pod in pods if pod["spec"].get("hostNetwork")}


def keep_old_address(cluster: Cluster, control_plane: Host, address: str) -> None:
    """As after an etcd restore: the Node and its pods show an old address, which an external kubelet leaves alone."""
    name = control_plane.name

    def pods_show_it() -> bool:
        found = host_network_ips(cluster, name)
        return len(found) > CONTROL_PLANE_PODS and set(found.values()) == {address}

    def restart_until_pods_show_it() -> bool:
        control_plane.run("systemctl restart kubelet")  # A pod's address can take more than one restart to follow.
        return not holds_for(lambda: not pods_show_it(), 30)

    cluster.set_addresses(name, InternalIP=address, Hostname=name)
    wait_until(restart_until_pods_show_it, f"{name}'s pods show {address}")
    cluster.wait_until_ready(control_plane)
    cluster.wait_until_settled()


def replace_provider_id(cluster: Cluster, host: Host, provider_id: str) -> None:
    """The field is immutable, so the Node is made again. No CCM may run meanwhile: it could delete the Node."""
    if ccm.pods(cluster):
        raise LabError("Remove the CCM first")
    host.run("systemctl stop kubelet")
    node = cluster.node(host.name)
    node["metadata"] = {part: node["metadata"][part] for part in ("name", "labels", "annotations")}
    node["spec"]["providerID"] = provider_id
    cluster.kubectl("replace", "--force", "--filename=-", stdin=json.dumps(node))
    uid = cluster.node(host.name)["metadata"]["uid"]
    host.run("systemctl start kubelet")

    def mirror_pods() -> int:
        owners = [owner["uid"] for pod in cluster.pods() for owner in pod["metadata"].get("ownerReferences", [])]
        return owners.count(uid)

    expected = CONTROL_PLANE_PODS if host.machine.role == "control-plane" else 0
    wait_until(lambda: mirror_pods() == expected, "the static pods belong to the new Node")


def crash_ccm(cluster: Cluster, flags: Sequence[str], *, version: str, flags_in: str, message: str) -> None:
    """Deploy a CCM that keeps exiting with this message."""
    ccm.deploy(cluster, flags, version=version, flags_in=flags_in)

    def keeps_exiting() -> bool:
        statuses = [status for pod in ccm.pods(cluster) for status in pod["status"].get("containerStatuses", [])]
        return any(status["restartCount"] > 1 for status in statuses) and message in ccm.log(cluster)

    wait_until(keeps_exiting, f"the stand-in CCM keeps exiting with {message!r}")


def rename(host: Host, hostname: str) -> None:
    """As a provisioning script does that runs after the kubelet has registered."""
    host.run(f"hostnamectl set-hostname {hostname}")
