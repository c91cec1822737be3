"""A Node, cut down to its identity."""

from __future__ import annotations

from ..._model.cluster import PROVIDED_IP_ANNOTATION, Node, NodeAddress
from ..client import Object
from .raw import address, dig, entries, is_true, name_of, selected, text

_LABELS = frozenset(
    {
        "kubernetes.io/hostname",
        "kubernetes.io/os",
        "node.kubernetes.io/instance-type",
        "topology.kubernetes.io/region",
        "topology.kubernetes.io/zone",
        "kops.k8s.io/instancegroup",
        "machine-controller/owned-by",
        "rke.cattle.io/machine",
        "microk8s.io/cluster",
        "node.k0sproject.io/role",
        "type",  # virtual-kubelet
    }
)
_LABEL_PREFIXES = ("node-role.kubernetes.io/", "instance.hetzner.cloud/")

# By full name: their neighbours, such as k3s.io/node-env, can hold secrets.
_ANNOTATIONS = frozenset(
    {
        PROVIDED_IP_ANNOTATION,
        "cluster.k8s.io/machine",
        "cluster.x-k8s.io/cluster-name",
        "cluster.x-k8s.io/machine",
        "flannel.alpha.coreos.com/backend-type",
        "flannel.alpha.coreos.com/public-ip",
        "flannel.alpha.coreos.com/public-ip-overwrite",
        "flannel.alpha.coreos.com/public-ipv6",
        "flannel.alpha.coreos.com/public-ipv6-overwrite",
        "k0sproject.io/node-ip-external",
        "projectcalico.org/IPv4Address",
        "projectcalico.org/IPv6Address",
        *(f"{distro}.io/{key}" for distro in ("k3s", "rke2") for key in ("hostname", "internal-ip", "external-ip")),
        *(f"etcd.{distro}.cattle.io/{key}" for distro in ("k3s", "rke2") for key in ("node-address", "node-name")),
    }
)
_ADDRESS_TYPES = {kind.lower(): kind for kind in ("InternalIP", "ExternalIP", "Hostname", "InternalDNS", "ExternalDNS")}


def parse_node(raw: Object) -> Node:
    metadata = raw.get("metadata") or {}
    spec = raw.get("spec") or {}
    info = dig(raw, "status", "nodeInfo") or {}
    return Node(
        name=name_of(raw),
        uid=text(metadata.get("uid")),
        ready=any(
            text(condition.get("type")).lower() == "ready" and is_true(condition.get("status"))
            for condition in entries(raw, "status", "conditions")
        ),
        addresses=tuple(_address(entry) for entry in entries(raw, "status", "addresses")),
        provider_id=text(spec.get("providerID")) or None,
        pod_cidrs=tuple(text(cidr) for cidr in entries(spec, "podCIDRs") or [spec.get("podCIDR")] if cidr),
        taints=tuple(text(taint.get("key")) for taint in entries(spec, "taints")),
        labels=selected(metadata.get("labels"), _LABELS, _LABEL_PREFIXES),
        annotations=selected(metadata.get("annotations"), _ANNOTATIONS),
        system_uuid=text(info.get("systemUUID")).lower() or None,
        boot_id=text(info.get("bootID")).lower() or None,
        machine_id=text(info.get("machineID")).lower() or None,
        kubelet_version=text(info.get("kubeletVersion")),
        os_image=text(info.get("osImage")),
        created=text(metadata.get("creationTimestamp")),
    )


def _address(entry: Object) -> NodeAddress:
    kind = text(entry["type"])
    return NodeAddress(_ADDRESS_TYPES.get(kind.lower(), kind), address(entry["address"]))
