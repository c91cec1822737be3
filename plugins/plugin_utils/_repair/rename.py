"""`rename_node`: drain a worker, give its kubelet credentials for the new name, and re-create its Node."""

from __future__ import annotations

import base64
import dataclasses

from ...module_utils._kube.addresses import get_node, node_path
from ...module_utils._kube.client import Kube, Object
from ...module_utils._kube.node_copy import HOSTNAME_LABEL, bring_back, delete_node, replace_node, saved_copy, successor
from ...module_utils._kube.pods import belongs_to_node, controller_of, evict, pod_name, pods_on
from ...module_utils._kube.waiting import NotInTimeError, retrying, wait_for
from ...module_utils._model.errors import IdentityError
from .._audit.fixes import RenameNode
from .site import Refusal, Site

NOTE = "rename"
_SIGNING_REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
# Pods may take their whole grace period to end.
_DRAIN_PATIENCE = 5


def prepare(site: Site) -> None:
    """Refuse, or save the Node and its successor on the host."""
    fix, node = site.plan.one(RenameNode), site.plan.node
    if NOTE in site.notes or fix is None or node is None:
        return
    if site.plan.control_plane:
        raise Refusal("A control plane's name is also in its etcd member and its certificates.")
    if site.kube.find(node_path(fix.name)):
        raise Refusal(f"A Node {fix.name} exists already.")
    current = get_node(site.kube, node.name, node.uid)
    if current["metadata"].get("finalizers"):
        raise Refusal(f"Node {node.name} has finalizers, so its owner may delete the machine along with it.")
    if volumes := _volumes_tied_to(site.kube, current):
        raise Refusal(f"These local volumes are tied to the name {node.name}: {', '.join(volumes)}.")
    pods = _evictable(site.kube, node.name)
    if bare := [pod_name(pod) for pod in pods if not controller_of(pod)]:
        raise Refusal(f"Nothing would start these pods again after the drain: {', '.join(bare)}.")
    try:
        # A budget may still be recovering from the previous node's drain.
        wait_for(
            lambda: _first([evict(site.kube, pod, dry_run=True) for pod in pods]),
            0 if site.check_mode else site.patience,
        )
    except NotInTimeError as error:
        raise Refusal(f"{node.name} cannot be drained. {error}.") from None
    saved = saved_copy(current)
    site.note(NOTE, {"saved": saved, "wanted": successor(saved, fix.name, node.provider_id)})


def _first(reasons: list[str | None]) -> str | None:
    return next(filter(None, reasons), None)


def _evictable(kube: Kube, name: str) -> list[Object]:
    return [pod for pod in pods_on(kube, name) if not belongs_to_node(pod)]


def _volumes_tied_to(kube: Kube, node: Object) -> list[str]:
    names = {node["metadata"]["name"], node["metadata"].get("labels", {}).get(HOSTNAME_LABEL)}

    def values(volume: Object) -> set[str]:
        terms = volume["spec"].get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", ())
        rules = (rule for term in terms for rule in (*term.get("matchExpressions", ()), *term.get("matchFields", ())))
        return {value for rule in rules for value in rule.get("values", ())}

    return [volume["metadata"]["name"] for volume in kube.items("/api/v1/persistentvolumes") if values(volume) & names]


def _registers_itself(site: Site) -> bool:
    """k3s and RKE2 issue their own credentials and derive the providerID from the name."""
    return site.plan.kubelet is not None and site.plan.kubelet.layout in ("k3s", "rke2")


def _cordon(kube: Kube, name: str, cordoned: bool) -> None:
    retrying(lambda: kube.merge_patch(node_path(name), {"spec": {"unschedulable": cordoned or None}}))


def _drain(site: Site, name: str) -> None:
    def obstacle() -> str | None:
        site.checkpoint()
        pods = _evictable(site.kube, name)
        declined = _first([evict(site.kube, pod) for pod in pods if not pod["metadata"].get("deletionTimestamp")])
        return declined or (f"pod {pod_name(pods[0])} has not ended" if pods else None)

    _cordon(site.kube, name, True)
    wait_for(obstacle, site.patience * _DRAIN_PATIENCE)


def _issue(site: Site, name: str, request: str) -> str:
    """Have the cluster sign the request. The key never leaves the host."""
    spec = {
        "request": base64.b64encode(request.encode()).decode(),
        "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
        "usages": ["digital signature", "client auth"],
    }
    created = site.kube.request("POST", _SIGNING_REQUESTS, {"metadata": {"generateName": "nodeanchor-"}, "spec": spec})
    path = f"{_SIGNING_REQUESTS}/{created['metadata']['name']}"
    approval = {
        "type": "Approved",
        "status": "True",
        "reason": "RenameNode",
        "message": f"Node {name} is being renamed",
    }
    site.kube.merge_patch(f"{path}/approval", {"status": {"conditions": [approval]}})

    def certificate() -> str:
        return base64.b64decode(site.kube.request("GET", path)["status"].get("certificate", "")).decode()

    wait_for(lambda: None if certificate() else "the cluster has not signed the kubelet's certificate", site.patience)
    return certificate()


def switch(site: Site) -> None:
    """Each step is safe to repeat, so an interrupted rename starts again from the top."""
    saved, wanted = site.notes[NOTE]["saved"], site.notes[NOTE]["wanted"]
    old, uid, new = saved["metadata"]["name"], saved["metadata"]["uid"], wanted["metadata"]["name"]
    settings = dataclasses.asdict(dataclasses.replace(site.plan.settings, node_name=new))
    site.did(f"--- Node {old}\n+++ Node {new} (drained and re-created)\n-name: {old}\n+name: {new}")
    request = None if _registers_itself(site) else site.run("_kubelet_credentials", name=new).get("request")
    if site.check_mode:
        site.run("kubelet_identity", restart="never", allow=["rename_node"], **settings)
        return
    certificate = request and _issue(site, new, request)
    site.disturbed = True
    if site.kube.find(node_path(old)):
        _drain(site, old)
    site.run("kubelet_identity", restart="never", allow=["rename_node"], **settings)
    if certificate:
        site.run("_kubelet_credentials", name=new, certificate=certificate)
    site.checkpoint()
    if _registers_itself(site):
        retrying(lambda: delete_node(site.kube, old, uid))
    else:
        replace_node(site.kube, old, uid, wanted)
    site.restart(allow=["rename_node"])


def finish(site: Site) -> None:
    """After the gate."""
    saved, wanted = site.notes[NOTE]["saved"], site.notes[NOTE]["wanted"]
    new = wanted["metadata"]["name"]
    retrying(lambda: bring_back(site.kube, get_node(site.kube, new), wanted))
    if site.plan.view and site.plan.view.hostname.running.lower() == saved["metadata"]["name"]:
        try:
            site.run("stable_hostname", name=new)
        except IdentityError as error:
            site.tell(f"The Node is renamed, but the host keeps its hostname: {error}")


def undo(site: Site) -> None:
    """Bring the old Node back. The caller restores the files and restarts the kubelet."""
    saved, wanted = site.notes[NOTE]["saved"], site.notes[NOTE]["wanted"]
    old, new = saved["metadata"]["name"], wanted["metadata"]["name"]
    if retrying(lambda: site.kube.find(node_path(old))):
        _cordon(site.kube, old, bool(saved["spec"].get("unschedulable")))
        return
    renamed = retrying(lambda: site.kube.find(node_path(new)))
    uid = (renamed or saved)["metadata"]["uid"]
    replace_node(site.kube, new, uid, successor(saved, old, saved["spec"].get("providerID")))
