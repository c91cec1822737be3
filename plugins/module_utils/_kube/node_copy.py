"""Re-creating a Node from a saved copy, with what the operator put on it and without what its agents wrote."""

from __future__ import annotations

import re
from typing import Iterable

from .addresses import node_path
from .client import ApiError, Kube, Object
from .waiting import retrying

HOSTNAME_LABEL = "kubernetes.io/hostname"

# A CNI, a CSI driver or the kubelet writes these again. Settings that an operator makes under the same prefixes,
# such as flannel's public-ip-overwrite or Calico's ASNumber, stay.
_AGENT_ANNOTATIONS = re.compile(
    r"""
    flannel\.alpha\.coreos\.com/(backend-.*|kube-subnet-manager|public-ip|public-ipv6)
    | projectcalico\.org/(IPv[46].*|Interfaces|Wireguard.*|VXLAN.*)
    | (network\.cilium\.io/|io\.cilium\.network\.).*
    | csi\.volume\.kubernetes\.io/.*
    | volumes\.kubernetes\.io/.*
    | alpha\.kubernetes\.io/provided-node-ip
    | node\.alpha\.kubernetes\.io/ttl
    | (k3s|rke2)\.io/.*
    """,
    re.VERBOSE,
)
# The kubelet's labels stay: it sets --node-labels only on a Node that it creates itself, and a DaemonSet deletes
# its pod from a Node that lacks kubernetes.io/os.
_CSI_LABELS = re.compile(r"([^/]*\.)?csi\.[^/]*/.*")
_CONDITION_TAINTS = re.compile(r"node\.(cloudprovider\.)?kubernetes\.io/(?!out-of-service).*|node\.cilium\.io/.*")
# Pods must stay schedulable and their volumes attached until the kubelet reports again.
_KEPT_STATUS = ("addresses", "allocatable", "capacity", "conditions", "daemonEndpoints", "nodeInfo")
_VOLUME_STATUS = ("volumesAttached", "volumesInUse")


def saved_copy(node: Object) -> Object:
    """The Node without its bulk, to keep on the host."""
    metadata = {name: value for name, value in node["metadata"].items() if name != "managedFields"}
    status = {name: value for name, value in node.get("status", {}).items() if name in _KEPT_STATUS + _VOLUME_STATUS}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": node["spec"], "status": status}


def _without(values: Object | None, pattern: re.Pattern[str]) -> Object:
    return {key: value for key, value in (values or {}).items() if not pattern.fullmatch(key)}


def successor(saved: Object, name: str, provider_id: str | None, taints: Iterable[Object] = ()) -> Object:
    labels = _without(saved["metadata"].get("labels"), _CSI_LABELS)
    renamed = name != saved["metadata"]["name"]
    if renamed:
        labels[HOSTNAME_LABEL] = name
    spec = {field: saved["spec"][field] for field in ("podCIDR", "podCIDRs", "unschedulable") if field in saved["spec"]}
    own_taints = [taint for taint in saved["spec"].get("taints", ()) if not _CONDITION_TAINTS.fullmatch(taint["key"])]
    spec.update(taints=[*own_taints, *taints], providerID=provider_id or "")
    status = {field: value for field, value in saved["status"].items() if not (renamed and field in _VOLUME_STATUS)}
    status["addresses"] = [
        {**entry, "address": name} if renamed and entry["type"] == "Hostname" else entry
        for entry in status.get("addresses", ())
    ]
    annotations = _without(saved["metadata"].get("annotations"), _AGENT_ANNOTATIONS)
    metadata = {"name": name, "labels": labels, "annotations": annotations}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec, "status": status}


def delete_node(kube: Kube, name: str, uid: str) -> None:
    """Delete that very Node. It is no error if it is gone already, or has a successor."""
    try:
        kube.delete(node_path(name), uid)
    except ApiError as error:
        if error.status not in (404, 409):
            raise


def bring_back(kube: Kube, node: Object, wanted: Object) -> None:
    """Put the operator's part onto a Node that a kubelet registered before we could create it."""
    present = node["spec"].get("taints") or []
    known = {(taint["key"], taint["effect"]) for taint in present}
    lacking = [
        taint
        for taint in wanted["spec"]["taints"]
        if (taint["key"], taint["effect"]) not in known and not _CONDITION_TAINTS.fullmatch(taint["key"])
    ]
    spec: Object = {"taints": present + lacking}
    if wanted["spec"].get("unschedulable"):
        spec["unschedulable"] = True
    metadata = {
        field: {**wanted["metadata"][field], **node["metadata"].get(field, {})} for field in ("labels", "annotations")
    }
    metadata["resourceVersion"] = node["metadata"]["resourceVersion"]
    kube.merge_patch(node_path(wanted["metadata"]["name"]), {"metadata": metadata, "spec": spec})


def replace_node(kube: Kube, old_name: str, old_uid: str, wanted: Object) -> None:
    """Delete one Node and create its successor at once, since the pods of a missing Node are collected after 45 s.

    Delete comes first: when two Nodes share a podCIDR, deleting one hands it to a third. Safe to repeat.
    """

    def attempt() -> None:
        delete_node(kube, old_name, old_uid)
        present = kube.find(node_path(wanted["metadata"]["name"]))
        if present is None:
            kube.request("POST", "/api/v1/nodes", wanted)
        elif present["metadata"]["uid"] == old_uid:
            raise ApiError(f"Node {old_name} is still being deleted.", 409)
        else:
            bring_back(kube, present, wanted)

    retrying(attempt, 60)
