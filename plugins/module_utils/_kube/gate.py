"""The identity gate: did the node come back as the one that we meant?"""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import quote

from .addresses import addresses_of, node_path
from .client import ApiError, Kube, Object
from .waiting import retrying, wait_for

# A kubelet that exits during start-up can look healthy for a moment.
_STEADY_POLLS = 3


@dataclass(frozen=True)
class Expected:
    name: str
    addresses: tuple[str, ...] = ()
    provider_id: str | None = None
    healthz: bool = True  # The API server reaches the kubelet.
    ready: bool = True


def is_ready(item: Object) -> bool:
    """Of a Node or a pod."""
    conditions = item.get("status", {}).get("conditions") or ()
    return any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)


def lease_of(kube: Kube, name: str) -> Object:
    lease = kube.find(f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{quote(name, safe='')}")
    spec: Object = lease["spec"] if lease else {}
    return spec


def healthz_problem(kube: Kube, name: str) -> str | None:
    try:
        kube.raw("GET", f"{node_path(name)}/proxy/healthz", headers={"Accept": "*/*"}, seconds=8)
    except ApiError as error:
        return f"the API server cannot reach the kubelet of {name} ({error})"
    return None


def _obstacle(kube: Kube, expected: Expected, old_renewal: str | None) -> str | None:
    node = kube.find(node_path(expected.name))
    if node is None:
        return f"there is no Node {expected.name}"
    if lease_of(kube, expected.name).get("renewTime") in (None, old_renewal):
        return f"the kubelet of {expected.name} has not renewed its lease since the restart"
    if expected.ready and not is_ready(node):
        return f"Node {expected.name} is not Ready"
    found = [entry.address for entry in addresses_of(node)]
    missing = [address for address in expected.addresses if address not in found]
    if missing:
        return f"Node {expected.name} has the addresses {', '.join(found) or '(none)'}, and lacks {', '.join(missing)}"
    if expected.provider_id and node["spec"].get("providerID") != expected.provider_id:
        return f"Node {expected.name} lacks the providerID {expected.provider_id}"
    return healthz_problem(kube, expected.name) if expected.healthz else None


def pass_gate(kube: Kube, expected: Expected, seconds: float) -> None:
    """Call it after the restart. It waits for the lease to change, since the node's clock is not ours."""
    old_renewal = retrying(lambda: lease_of(kube, expected.name).get("renewTime"), seconds)
    wait_for(lambda: _obstacle(kube, expected, old_renewal), seconds, _STEADY_POLLS)
