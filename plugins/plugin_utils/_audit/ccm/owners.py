"""Who would undo a patch of the CCM, and the same change in that owner's terms."""

from __future__ import annotations

import json

from ....module_utils._kube.redaction import REDACTED, is_secret
from ....module_utils._model.cluster import Ccm
from ..fixes import PatchCcm
from ..wording import listed
from .hcloud import CIDR_FLAG


def lasting_setting(fix: PatchCcm) -> str | None:
    """Flux and Argo CD go before Helm, whose markers they leave too."""
    labels, annotations = fix.workload.labels, fix.workload.annotations
    if release := _qualified(labels, "helm.toolkit.fluxcd.io/"):
        return f"Flux undoes a patch: in spec.values of the HelmRelease {release}, set {_values(fix)}."
    if kustomization := _qualified(labels, "kustomize.toolkit.fluxcd.io/"):
        return f"Flux undoes a patch: in the source of the Kustomization {kustomization}, set {_plain(fix)}."
    if application := _argo_application(fix.workload):
        change = _values(fix) if _is_chart(fix.workload) else _plain(fix)
        return f"Argo CD undoes a patch at its next sync: in the source of the application {application}, set {change}."
    if labels.get("app.kubernetes.io/managed-by") == "kops" or "addon.kops.k8s.io/name" in labels:
        return f"kOps undoes a patch when its addon changes: {_kops(fix)}."
    if addon := labels.get("kubeone.io/addon"):
        return f"`kubeone apply` undoes a patch: in a custom addon named {addon}, set {_plain(fix)}."
    if "Kind=Addon" in annotations.get("objectset.rio.cattle.io/owner-gvk", ""):
        addon = annotations.get("objectset.rio.cattle.io/owner-name", fix.workload.name)
        place = f"the manifest {addon} under /var/lib/rancher/*/server/manifests"
        return f"k3s or RKE2 undoes a patch when a server starts: in {place}, set {_plain(fix)}."
    if _is_chart(fix.workload):
        release = annotations.get("meta.helm.sh/release-name", fix.workload.name)
        place = f"the values of the release {release} (its HelmChartConfig, if k3s or RKE2 installed it)"
        return f"Helm undoes a patch at the next upgrade: in {place}, set {_values(fix)}."
    if labels.get("k8s-app") == "hcloud-cloud-controller-manger":  # Kubespray's spelling.
        place = "external_hcloud_cloud (flags go in controller_extra_args)"
        return f"Kubespray undoes a patch at its next run: in {place}, set {_plain(fix)}."
    return None


def _qualified(labels: dict[str, str], prefix: str) -> str | None:
    name = labels.get(f"{prefix}name")
    return name and "/".join(filter(None, (labels.get(f"{prefix}namespace"), name)))


def _is_chart(workload: Ccm) -> bool:
    managed = workload.labels.get("app.kubernetes.io/managed-by") == "Helm"
    return managed or "meta.helm.sh/release-name" in workload.annotations


def _argo_application(workload: Ccm) -> str | None:
    tracked = workload.annotations.get("argocd.argoproj.io/tracking-id", "").partition(":")[0]
    return tracked or workload.labels.get("argocd.argoproj.io/instance")


def _shown(name: str, value: str) -> str:
    return REDACTED if is_secret(name, value) else value


def _plain(fix: PatchCcm) -> str:
    changes = [
        f"no --{name}" if value is None else f"--{name}={_shown(name, value)}".removesuffix("=")
        for name, value in fix.args.items()
    ]
    changes += [f"no {name}" if value is None else f"{name}={_shown(name, value)}" for name, value in fix.env.items()]
    changes += [f"the image {fix.image}"] if fix.image else []
    return listed(changes, most=20) or "the change"


def _values(fix: PatchCcm) -> str:
    # With networking enabled the chart writes the flag itself, after those of `args`.
    chart_sets_cidr = any(
        word.startswith("--allocate-node-cidrs") for word in (*fix.workload.command, *fix.workload.args)
    )
    values: dict[str, str | None] = {}
    for name, value in fix.args.items():
        values["networking.clusterCIDR" if name == CIDR_FLAG and chart_sets_cidr else f"args.{name}"] = (
            value and _shown(name, value)
        )
    for name, value in fix.env.items():
        values[f"env.{name}" if value is None else f"env.{name}.value"] = value and _shown(name, value)
    if fix.image:
        values["image.repository"], _, values["image.tag"] = fix.image.rpartition(":")
    return listed((f"{key}: {json.dumps(value)}" for key, value in values.items()), most=20) or "the change"


def _kops(fix: PatchCcm) -> str:
    fields = {"clusterCIDR": fix.args.get(CIDR_FLAG), "image": fix.image}
    steps = [f"set spec.cloudControllerManager.{field}: {value}" for field, value in fields.items() if value]
    if fix.env or fix.args.keys() - {CIDR_FLAG} or not steps:
        steps.append("upgrade kOps, whose current addon sets the route flags itself")
    return listed(steps)
