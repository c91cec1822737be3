"""`reregister`: a providerID cannot be changed, so the Node is re-created, in place and with no drain."""

from __future__ import annotations

from ...module_utils._kube.addresses import addresses_of, as_status, get_node, merged_addresses, node_path
from ...module_utils._kube.client import Object
from ...module_utils._kube.node_copy import replace_node, saved_copy, successor
from ...module_utils._kube.waiting import NotInTimeError, wait_for
from ...module_utils._model.cluster import UNINITIALIZED_TAINT
from .._audit.fixes import Reregister
from .proof import confirm_own_server
from .site import Refusal, Site

NOTE = "reregister"


def prepare(site: Site) -> None:
    """Refuse, or save the Node and its successor on the host."""
    fix, node = site.plan.one(Reregister), site.plan.node
    if NOTE in site.notes or fix is None or node is None:
        return
    if site.plan.kubelet and site.plan.kubelet.server:
        raise Refusal("Deleting a k3s or RKE2 server's Node also removes it from etcd.")
    confirm_own_server(site, fix.provider_id)
    current = get_node(site.kube, node.name, node.uid)
    if current["metadata"].get("finalizers"):
        raise Refusal(f"Node {node.name} has finalizers, so its owner may delete the machine along with it.")
    saved = saved_copy(current)
    wanted = successor(saved, node.name, fix.provider_id, _initializing_taints(site))
    wanted["status"]["addresses"] = as_status(merged_addresses(addresses_of(current), site.plan.addresses))
    site.note(NOTE, {"saved": saved, "wanted": wanted})


def _initializing_taints(site: Site) -> list[Object]:
    """A CCM initializes only a Node that has this taint."""
    mode = site.plan.settings.cloud_provider
    external = site.plan.external_mode or mode == "external"
    taint = {"key": UNINITIALIZED_TAINT, "value": "true", "effect": "NoSchedule"}
    return [taint] if external and site.fleet.hcloud_ccm else []


def recreate(site: Site) -> None:
    """The kubelet keeps running meanwhile: stopped, it would let the CCM delete the Node after an interruption."""
    saved, wanted = site.notes[NOTE]["saved"], site.notes[NOTE]["wanted"]
    name = saved["metadata"]["name"]
    site.checkpoint()
    site.disturbed = True
    if not site.check_mode:
        replace_node(site.kube, name, saved["metadata"]["uid"], wanted)
    old, new = saved["spec"].get("providerID", ""), wanted["spec"]["providerID"]
    site.did(f"--- Node {name}\n+++ Node {name} (re-created)\n-providerID: {old}\n+providerID: {new}")


def await_initialization(site: Site, name: str) -> None:
    def obstacle() -> str | None:
        taints = (site.kube.find(node_path(name)) or {}).get("spec", {}).get("taints") or ()
        return "still tainted" if any(taint["key"] == UNINITIALIZED_TAINT for taint in taints) else None

    ccm = site.fleet.hcloud_ccm
    try:
        wait_for(obstacle, site.patience if ccm and ccm.workload.ready else 0)
    except NotInTimeError:
        site.tell(f"Node {name} takes no new pods until the CCM has initialized it.")
