"""A kubeadm cluster on the lab's hosts, and kubectl for it."""

import json
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import yaml

from tests.lab import kubeadm
from tests.lab.commands import in_parallel, wait_until
from tests.lab.host import Host
from tests.lab.machine import PRIVATE_GATEWAY
from tests.lab.paths import write

if TYPE_CHECKING:
    from tests.lab.lab import Lab

Object = dict[str, Any]
ENDPOINT = f"{PRIVATE_GATEWAY}:6443"
UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"
NOT_READY_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
KUBEADM_CONFIG = "/root/kubeadm.yaml"


def is_ready(thing: Object) -> bool:
    """Of a Node or a pod."""
    return any(each["type"] == "Ready" and each["status"] == "True" for each in thing["status"].get("conditions", []))


class Cluster:
    """`Lab.cluster` is the usual one. Another name gives a second cluster in the same lab."""

    def __init__(self, lab: "Lab", name: str = "cluster") -> None:
        self.lab = lab
        self.kubeconfig = lab.directory / f"{name}.kubeconfig"

    def init(
        self, host: Host, balanced: bool = False, configuration: Mapping[str, Any] | None = None, flags: str = ""
    ) -> None:
        """`kubeadm init`. Balanced puts the API behind ENDPOINT; configuration replaces ClusterConfiguration's keys."""
        if balanced:
            balancer = (sys.executable, "-m", "tests.lab.balancer", PRIVATE_GATEWAY, self.lab.api_servers_file)
            self.lab.gateway.serve("balancer", *balancer)
            flags += " --upload-certs"
        endpoint = ENDPOINT if balanced else None
        host.write(KUBEADM_CONFIG, kubeadm.init_configuration(host.machine, endpoint, configuration or {}))
        host.run(f"kubeadm init --config {KUBEADM_CONFIG} {flags}")
        self.fetch_kubeconfig(host)

    def fetch_kubeconfig(self, host: Host) -> None:
        write(self.kubeconfig, host.read("/etc/kubernetes/admin.conf"), 0o600)

    @property
    def server(self) -> str:
        """ADDRESS:PORT, as in the kubeconfig."""
        url: str = yaml.safe_load(self.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
        return url.removeprefix("https://")

    def join(self, *hosts: Host) -> None:
        """`kubeadm join`: control planes one by one, then all others at once, as workers."""
        # A join that finds no signature yet sleeps for five seconds.
        wait_until(
            lambda: "jws-kubeconfig" in self.kubectl("get", "configmap/cluster-info", "-n", "kube-public", "-oyaml"),
            "cluster-info is signed",
        )
        for host in hosts:
            if host.machine.role == "control-plane":
                self._join(host)
        in_parallel(self._join, [host for host in hosts if host.machine.role != "control-plane"])

    def _join(self, host: Host) -> None:
        host.write(KUBEADM_CONFIG, kubeadm.join_configuration(host.machine, self.server))
        host.run(f"kubeadm join --config {KUBEADM_CONFIG}")

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        """Run kubectl on the gateway. A failure is a LabError."""
        directory = self.lab.directory
        options = (f"--kubeconfig={self.kubeconfig}", f"--cache-dir={directory}/kubectl", "--request-timeout=60s")
        return self.lab.gateway.run(directory / "rootfs/usr/bin/kubectl", *options, *arguments, stdin=stdin).stdout

    def get(self, *arguments: str) -> Object:
        found: Object = json.loads(self.kubectl("get", *arguments, "--output=json"))
        return found

    def apply(self, *objects: Object) -> None:
        self.kubectl("apply", "--filename=-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def nodes(self) -> dict[str, Object]:
        return {node["metadata"]["name"]: node for node in self.get("nodes")["items"]}

    def node(self, name: str) -> Object:
        return self.get("node", name)

    def pods(self, *arguments: str) -> list[Object]:
        """Of all namespaces."""
        return list(self.get("pods", "--all-namespaces", *arguments)["items"])

    def addresses(self, node: str, kind: str = "InternalIP") -> list[str]:
        return [each["address"] for each in self.node(node)["status"].get("addresses", []) if each["type"] == kind]

    def set_addresses(self, node: str, **addresses: str) -> None:
        """Replace a Node's addresses, such as InternalIP="10.0.0.5", Hostname="cp1"."""
        patch = {"status": {"addresses": [{"type": kind, "address": value} for kind, value in addresses.items()]}}
        self.kubectl("patch", "node", node, "--subresource=status", "--type=merge", f"--patch={json.dumps(patch)}")

    def taints(self, node: str) -> list[str]:
        return [taint["key"] for taint in self.node(node)["spec"].get("taints", [])]

    def wait_until_ready(self, *hosts: Host) -> None:
        """Until each host has a Ready Node that knows of its latest boot, so that a stale Ready does not count."""
        boots = {host.boot_id for host in hosts}

        def ready_boots() -> set[str]:
            return {node["status"]["nodeInfo"]["bootID"] for node in self.nodes().values() if is_ready(node)}

        wait_until(lambda: boots <= ready_boots(), f"the Nodes of {hosts} are Ready")

    def wait_until_settled(self) -> None:
        """Until no container is about to start, and no taint is about to be lifted."""

        def settled() -> bool:
            things = self.get("daemonsets,pods,nodes", "--all-namespaces")["items"]
            daemon_sets = [each["status"] for each in things if each["kind"] == "DaemonSet"]
            nodes = [each for each in things if each["kind"] == "Node"]
            taints = {taint["key"] for node in filter(is_ready, nodes) for taint in node["spec"].get("taints", [])}
            static = [each for each in things if each["metadata"].get("labels", {}).get("tier") == "control-plane"]
            return (
                all(status["numberReady"] == len(nodes) for status in daemon_sets)
                and all(map(is_ready, static))
                and taints.isdisjoint(NOT_READY_TAINTS)
            )

        wait_until(settled, "the pods of DaemonSets and control planes are ready, and so are their Nodes")
