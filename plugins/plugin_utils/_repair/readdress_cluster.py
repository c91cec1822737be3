"""What has to follow a control plane's move in the API: its Node, kubeadm's ConfigMaps and kube-proxy."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial

from ...module_utils._host.control_plane.addresses import addresses_in, replace_address
from ...module_utils._host.files import changed_lines
from ...module_utils._kube.addresses import address_diff, addresses_of, node_path, set_addresses
from ...module_utils._kube.client import ApiError
from ...module_utils._kube.waiting import NotInTimeError, retrying, wait_for
from ...module_utils._model.cluster import NodeAddress
from .site import Site

_CONFIG_MAPS = (("kube-system", "kubeadm-config"), ("kube-system", "kube-proxy"), ("kube-public", "cluster-info"))
_KUBE_PROXY = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy"
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_LIST_ITEM = re.compile(r"(?m)^([ \t]*- [\"']?[\d.:a-fA-F]+[\"']?)$")


def _is_blind(site: Site) -> bool:
    """In check mode, an API server that is down stays down."""
    return site.check_mode and site.fleet.observations.cluster is None


def _config_map_path(namespace: str, name: str) -> str:
    return f"/api/v1/namespaces/{namespace}/configmaps/{name}"


def reach_api(site: Site, old: str, new: str, new_server: str, still_has_old: bool) -> None:
    """Make `site.kube` work, whatever the operator's kubeconfig points at."""
    server = site.kube.server
    if old in addresses_in(server):
        moved = replace_address(server, old, new)
        site.tell(f"Your kubeconfig points at the old address, {server}. Change its server to {moved}.")
        if not (still_has_old or site.check_mode):
            site.use_server(moved)
    if site.check_mode:
        return
    try:
        wait_for(partial(_unanswered, site), site.patience / 4)
    except NotInTimeError:
        site.tell(f"{site.kube.server} does not lead to the API server. If it goes to {old}, send it to {new}.")
        site.use_server(new_server)
        wait_for(partial(_unanswered, site), site.patience)


def _unanswered(site: Site) -> None:
    site.kube.request("GET", "/version")


def mend_config_maps(site: Site, old: str, new: str, still_has_old: bool) -> None:
    if _is_blind(site):
        names = ", ".join("/".join(each) for each in _CONFIG_MAPS)
        site.did(f"once the API answers: replace {old} by {new} in the ConfigMaps {names}")
        return

    def replaced(text: str) -> str:
        # An address that stands alone in a list is a SAN, and one that the host still has is worth keeping.
        parts = _LIST_ITEM.split(text) if still_has_old else [text]
        parts[::2] = [replace_address(part, old, new) for part in parts[::2]]
        return "".join(parts)

    def mend(namespace: str, name: str) -> str:
        found = site.kube.find(_config_map_path(namespace, name)) or {}
        before: dict[str, str] = found.get("data") or {}
        after = {key: replaced(text) for key, text in before.items() if replaced(text) != text}
        if after and not site.check_mode:
            version = {"resourceVersion": found["metadata"]["resourceVersion"]}
            site.kube.merge_patch(_config_map_path(namespace, name), {"metadata": version, "data": after})
        return "".join(changed_lines(f"ConfigMap {namespace}/{name}", before[key], text) for key, text in after.items())

    for namespace, name in _CONFIG_MAPS:
        site.checkpoint()
        site.did(retrying(partial(mend, namespace, name)))
    if not still_has_old and (foreign := retrying(partial(_foreign_holders, site, old))):
        site.tell(f"These ConfigMaps in kube-system also hold {old}, and are yours to change: {', '.join(foreign)}.")


def _foreign_holders(site: Site, old: str) -> list[str]:
    """Cilium and Calico can be given the API server's address in theirs."""
    return [
        each["metadata"]["name"]
        for each in site.kube.items("/api/v1/namespaces/kube-system/configmaps")
        if ("kube-system", each["metadata"]["name"]) not in _CONFIG_MAPS
        and any(old in addresses_in(text) for text in (each.get("data") or {}).values())
    ]


def mend_node(site: Site, name: str, old: str, new: str) -> None:
    """A plain kubelet would write the same itself. One in external mode never does."""
    if _is_blind(site):
        site.did(f"once the API answers: set the InternalIP of Node {name} to {new}")
        return
    node = retrying(lambda: site.kube.find(node_path(name)))
    if node is None:
        return  # The kubelet registers it, and the gate waits for that.
    kept = [entry for entry in addresses_of(node) if entry.type == "InternalIP"]
    same_family = [entry for entry in kept if (":" in entry.address) == (":" in new)]
    moved = NodeAddress("InternalIP", new)
    wanted = [moved if entry in same_family[:1] or entry.address == old else entry for entry in kept]
    site.checkpoint()
    before, after = set_addresses(site.kube, name, wanted if same_family else [*kept, moved], site.check_mode)
    site.did(address_diff(name, before, after))


def await_followers(site: Site, names: Sequence[str]) -> None:
    """A kubelet that renews its lease has found the API server."""
    if site.check_mode or not names:
        return

    def renewals() -> dict[str, str | None]:
        return {each["metadata"]["name"]: each["spec"].get("renewTime") for each in site.kube.items(_LEASES)}

    def silent() -> str | None:
        now = renewals()
        return ", ".join(name for name in names if now.get(name) == before.get(name)) or None

    before = retrying(renewals)
    try:
        wait_for(silent, site.patience / 2)
    except NotInTimeError:
        site.tell(f"These kubelets have the new address but do not report; look at their logs: {retrying(silent)}.")


def restart_kube_proxy(site: Site, old: str, new: str, started: str) -> None:
    """It reads its kubeconfig only once. The move's start is the mark, so a second run does not restart it again."""
    if _is_blind(site):
        site.did(f"once the API answers: restart kube-proxy if it points at {old}")
        return
    config_map = retrying(lambda: site.kube.find(_config_map_path("kube-system", "kube-proxy"))) or {}
    servers = addresses_in((config_map.get("data") or {}).get("kubeconfig.conf", ""))
    daemon_set = retrying(lambda: site.kube.find(_KUBE_PROXY))
    if daemon_set is None or (old if site.check_mode else new) not in servers:
        return
    if (daemon_set["spec"]["template"]["metadata"].get("annotations") or {}).get(_RESTARTED_AT) != started:
        site.did("restart the DaemonSet kube-system/kube-proxy")
        patch = {"spec": {"template": {"metadata": {"annotations": {_RESTARTED_AT: started}}}}}
        if not site.check_mode:
            retrying(lambda: site.kube.merge_patch(_KUBE_PROXY, patch))
    if not site.check_mode:
        try:
            wait_for(partial(_rollout_obstacle, site), site.patience)
        except (NotInTimeError, ApiError) as error:
            site.tell(f"kube-proxy is still restarting ({error}). Watch it with `kubectl rollout status`.")


def _rollout_obstacle(site: Site) -> str | None:
    daemon_set = site.kube.request("GET", _KUBE_PROXY)
    status = daemon_set["status"]
    if status.get("observedGeneration", 0) < daemon_set["metadata"]["generation"]:
        return "its controller has not seen the change"
    done = min(status.get("updatedNumberScheduled", 0), status.get("numberAvailable", 0))
    wanted = status["desiredNumberScheduled"]
    return None if done >= wanted else f"{done} of {wanted} pods are new and ready"
