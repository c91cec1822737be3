"""The cluster's view: what `cluster_info` returns. Recordings store it, so a field is never renamed."""

from __future__ import annotations

from dataclasses import dataclass, field

UNINITIALIZED_TAINT = "node.cloudprovider.kubernetes.io/uninitialized"
PROVIDED_IP_ANNOTATION = "alpha.kubernetes.io/provided-node-ip"


@dataclass(frozen=True)
class NodeAddress:
    type: str
    address: str


@dataclass(frozen=True)
class Node:
    name: str
    uid: str = ""
    ready: bool = True
    addresses: tuple[NodeAddress, ...] = ()
    provider_id: str | None = None
    pod_cidrs: tuple[str, ...] = ()
    taints: tuple[str, ...] = ()  # Their keys.
    labels: dict[str, str] = field(default_factory=dict)  # Only those that a rule reads.
    annotations: dict[str, str] = field(default_factory=dict)  # Likewise: others can hold secrets.
    system_uuid: str | None = None
    boot_id: str | None = None
    machine_id: str | None = None
    kubelet_version: str = ""
    os_image: str = ""
    created: str = ""

    @property
    def internal_ips(self) -> tuple[str, ...]:
        return tuple(entry.address for entry in self.addresses if entry.type == "InternalIP")

    @property
    def external_ips(self) -> tuple[str, ...]:
        return tuple(entry.address for entry in self.addresses if entry.type == "ExternalIP")


@dataclass(frozen=True)
class Ccm:
    """A workload that runs a cloud controller manager, of any vendor."""

    kind: str
    namespace: str
    name: str
    container: str
    image: str
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    # Every variable by name. None stands for a value that is secret, not needed or not readable.
    env: dict[str, str | None] = field(default_factory=dict)
    env_complete: bool = True  # False where an envFrom source could not be read.
    broken_references: tuple[str, ...] = ()  # Required Secrets, ConfigMaps or keys that do not exist.
    labels: dict[str, str] = field(default_factory=dict)  # Only the markers of an owner.
    annotations: dict[str, str] = field(default_factory=dict)
    desired: int = 1
    ready: int = 1


@dataclass(frozen=True)
class CniSetting:
    """A cluster-wide CNI setting that bears on links or addresses."""

    cni: str  # flannel, calico, cilium
    setting: str  # iface, iface-regex, autodetection, devices, mtu, encapsulation...
    value: str
    source: str  # The object that holds it.


@dataclass(frozen=True)
class ClusterView:
    source: str = ""  # The API server's URL, or the object files.
    nodes: tuple[Node, ...] = ()
    ccms: tuple[Ccm, ...] | None = ()  # None where workloads could not be read.
    ca_fingerprints: tuple[str, ...] = ()  # Of the cluster's own root CAs; the kubeconfig's may be a proxy's.
    cluster_cidrs: tuple[str, ...] = ()
    api_endpoints: tuple[str, ...] = ()  # The addresses behind the `kubernetes` Service.
    cni_settings: tuple[CniSetting, ...] = ()
    cilium_addresses: dict[str, tuple[str, ...]] = field(default_factory=dict)  # InternalIPs by CiliumNode.
    node_passwords: tuple[NodePassword, ...] = ()
    unchecked: tuple[str, ...] = ()  # What could not be read, and why.


@dataclass(frozen=True)
class NodePassword:
    """The metadata of a k3s or RKE2 node-password Secret."""

    node: str
    secret: str
    uid: str = ""
    created: str = ""
