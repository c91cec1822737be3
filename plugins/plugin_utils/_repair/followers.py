"""What has to follow a node's new address or new Node object: its hostNetwork pods and its CNI agent."""

from __future__ import annotations

from collections.abc import Callable

from ...module_utils._kube.addresses import addresses_of, get_node
from ...module_utils._kube.client import Object
from ...module_utils._kube.pods import is_cni_agent, pod_name, pod_path, pods_on, shows_other_address
from ...module_utils._kube.waiting import NotInTimeError, retrying, wait_for
from .gates import Baseline
from .site import Site

_POD_SECONDS = 25
_EXTRA_RESTARTS = 2


def _stale_pods(site: Site, name: str) -> list[str]:
    addresses = [entry.address for entry in addresses_of(get_node(site.kube, name))]
    return [pod_name(pod) for pod in pods_on(site.kube, name) if shows_other_address(pod, addresses)]


def _pods_follow(site: Site, name: str, seconds: float) -> bool:
    try:
        wait_for(lambda: ", ".join(_stale_pods(site, name)) or None, seconds)
    except NotInTimeError:
        return False
    return True


def follow_address(site: Site, name: str, baseline: Baseline, restart: Callable[[], None] | None) -> None:
    """A hostNetwork pod's podIP changes only when a kubelet starts after the Node has its new address."""
    addresses = addresses_of(retrying(lambda: get_node(site.kube, name)))
    if tuple(entry.address for entry in addresses if entry.type == "InternalIP") == baseline.internal_ips:
        return
    if restart:
        # In external mode we patched the Node before the restart; a plain kubelet changed it only afterwards.
        followed = _pods_follow(site, name, _POD_SECONDS if site.plan.external_mode else 0)
        for _ in range(_EXTRA_RESTARTS):
            if not followed:
                restart()
                followed = _pods_follow(site, name, _POD_SECONDS)
    if stale := retrying(lambda: _stale_pods(site, name)):
        site.tell(f"These hostNetwork pods still show the old address; restart them: {', '.join(stale)}.")
    for pod in _cni_agents(site, name):
        site.tell(f"The CNI reads the node's address only when it starts; restart the pod {pod_name(pod)}.")


def _cni_agents(site: Site, name: str) -> list[Object]:
    return [pod for pod in retrying(lambda: pods_on(site.kube, name)) if is_cni_agent(pod)]


def restart_cni_agent(site: Site, name: str) -> None:
    """A re-created Node lacks the CNI's annotations, without which other nodes have no route to its pods."""
    for pod in _cni_agents(site, name):
        site.kube.delete(pod_path(pod), pod["metadata"]["uid"])
        site.did(f"restart the CNI pod {pod_name(pod)}")
