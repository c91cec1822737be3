"""The pods of one Node: which follow its address, which run its CNI, and how to evict them."""

from __future__ import annotations

import re
from urllib.parse import quote

from .client import ApiError, Kube, Object

_CNI_AGENTS = re.compile(r"(kube-)?flannel(-ds.*)?|(rke2-)?canal|calico-node|cilium")


def pods_on(kube: Kube, node: str) -> list[Object]:
    """Those that have not ended."""
    return list(
        kube.items("/api/v1/pods", fieldSelector=f"spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed")
    )


def pod_name(pod: Object) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def pod_path(pod: Object) -> str:
    return f"/api/v1/namespaces/{quote(pod['metadata']['namespace'])}/pods/{quote(pod['metadata']['name'])}"


def controller_of(pod: Object) -> Object:
    """Empty for a pod that nothing would start again."""
    return next((owner for owner in pod["metadata"].get("ownerReferences", ()) if owner.get("controller")), {})


def is_cni_agent(pod: Object) -> bool:
    owner = controller_of(pod)
    return owner.get("kind") == "DaemonSet" and bool(_CNI_AGENTS.fullmatch(owner["name"]))


def belongs_to_node(pod: Object) -> bool:
    """A drain leaves DaemonSet and static pods."""
    mirror = "kubernetes.io/config.mirror" in pod["metadata"].get("annotations", {})
    return mirror or controller_of(pod).get("kind") == "DaemonSet"


def shows_other_address(pod: Object, addresses: list[str]) -> bool:
    shown = pod.get("status", {}).get("podIP")
    return bool(pod["spec"].get("hostNetwork") and shown and shown not in addresses)


def evict(kube: Kube, pod: Object, dry_run: bool = False) -> str | None:
    """Ask the eviction API, which respects PodDisruptionBudgets. Returns why not, if it declines."""
    metadata = {"name": pod["metadata"]["name"], "namespace": pod["metadata"]["namespace"]}
    options = {"preconditions": {"uid": pod["metadata"]["uid"]}, "dryRun": ["All"] if dry_run else []}
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options}
    try:
        kube.request("POST", f"{pod_path(pod)}/eviction", eviction)
    except ApiError as error:
        if error.status == 429:
            return f"a PodDisruptionBudget does not allow the eviction of {pod_name(pod)}"
        if error.status not in (404, 409):
            raise
    return None
