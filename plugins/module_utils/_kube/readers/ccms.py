"""Cloud controller managers, known by what they run and never by what the workload is called."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Collection, Iterable

from ..._model.cluster import Ccm
from ..client import Object
from ..redaction import redact_words
from .environment import Environment, references
from .raw import command_line, containers, dig, entries, flag_values, name_of, namespace_of, programs, selected, text
from .sources import Gaps, Source

_OWNER_LABELS = frozenset(
    {
        "app.kubernetes.io/instance",
        "app.kubernetes.io/managed-by",
        "addon.kops.k8s.io/name",
        "argocd.argoproj.io/instance",
        "helm.sh/chart",
        "helm.toolkit.fluxcd.io/name",
        "helm.toolkit.fluxcd.io/namespace",
        "k8s-app",
        "kubeone.io/addon",
        "kustomize.toolkit.fluxcd.io/name",
        "kustomize.toolkit.fluxcd.io/namespace",
    }
)
_OWNER_ANNOTATIONS = frozenset(
    {
        "argocd.argoproj.io/tracking-id",
        "meta.helm.sh/release-name",
        "meta.helm.sh/release-namespace",
        "objectset.rio.cattle.io/owner-gvk",
        "objectset.rio.cattle.io/owner-name",
        "objectset.rio.cattle.io/owner-namespace",
    }
)
# The only values ever taken from a Secret.
_RULE_VARIABLES = frozenset(
    {
        "HCLOUD_INSTANCES_ADDRESS_FAMILY",
        "HCLOUD_NETWORK",
        "HCLOUD_NETWORK_DISABLE_ATTACHED_CHECK",
        "HCLOUD_NETWORK_ROUTES_ENABLED",
        "ROBOT_ENABLED",
        "ROBOT_FORWARD_INTERNAL_IPS",
    }
)
_RULE_FLAGS = ("allocate-node-cidrs", "cloud-provider", "cluster-cidr", "configure-cloud-routes", "controllers")

_CCM_PROGRAM = re.compile(r"cloud-controller(?!.*operator)")
# Load balancer controllers have such names too, but take no --cloud-provider.
_CCM_LIKE_PROGRAM = re.compile(r"cloud-provider|(^|-)ccm($|-)")
# cluster-autoscaler takes --cloud-provider too, but none of these.
_CCM_FLAGS = ("allow-untagged-cloud", "configure-cloud-routes", "use-service-account-credentials", "controllers")


def is_ccm(container: Object) -> bool:
    names = programs(container)
    if any(_CCM_PROGRAM.search(name) for name in names):
        return True
    words = command_line(container)
    line = " ".join(words)
    if "-cloud" not in line or "kube-controller-manager" in f"{names} {line}":
        return False
    provider = flag_values(words, "cloud-provider")[-1:]
    if provider in ([], [""], ["external"]):
        return bool(flag_values(words, "allow-untagged-cloud"))
    return (
        provider == ["hcloud"]
        or any(_CCM_LIKE_PROGRAM.search(name) for name in names)
        or any(flag_values(words, flag) for flag in _CCM_FLAGS)
    )


def read_ccms(
    workloads: Iterable[tuple[str, Object]], source: Source, gaps: Gaps, variables: Collection[str] = ()
) -> tuple[Ccm, ...]:
    """`variables` are those whose values are wanted besides the ones that rules read."""
    found: dict[tuple[str, ...], Ccm] = {}
    for kind, workload in workloads:
        for container in filter(is_ccm, containers(workload)):
            ccm = _parse(kind, workload, container, source, gaps, variables)
            key = (ccm.namespace, ccm.name, ccm.kind, ccm.container)
            if key in found:  # The same static pod on another control plane.
                ccm = replace(found[key], desired=found[key].desired + 1, ready=found[key].ready + ccm.ready)
            found[key] = ccm
    return tuple(found[key] for key in sorted(found))


def _parse(
    kind: str, workload: Object, container: Object, source: Source, gaps: Gaps, variables: Collection[str]
) -> Ccm:
    namespace, name = namespace_of(workload), _name(kind, workload)
    words = command_line(container)
    hetzner = "hcloud" in " ".join([*programs(container), *flag_values(words, "cloud-provider")])
    needed = _RULE_VARIABLES | references([value for flag in _RULE_FLAGS for value in flag_values(words, flag)])

    def wanted(variable: str, in_secret: bool) -> bool:
        if variable in needed:
            return True
        return not in_secret and (variable in variables or variable.startswith(("HCLOUD_", "ROBOT_")))

    environment = Environment(source, namespace, container, wanted, open_secrets=hetzner)
    if hetzner:
        for what, why in environment.hidden.items():
            gaps.add(f"{what} of {kind} {namespace}/{name}", why)
    line = redact_words(environment.expand(word) for word in words)
    command_length = len(entries(container, "command"))
    desired, ready = _replicas(kind, workload)
    return Ccm(
        kind=kind,
        namespace=namespace,
        name=name,
        container=text(container.get("name")),
        image=text(container.get("image")),
        command=line[:command_length],
        args=line[command_length:],
        env=environment.values,
        env_complete=environment.complete,
        broken_references=tuple(environment.broken),
        labels=selected(dig(workload, "metadata", "labels"), _OWNER_LABELS),
        annotations=selected(dig(workload, "metadata", "annotations"), _OWNER_ANNOTATIONS),
        desired=desired,
        ready=ready,
    )


def _name(kind: str, workload: Object) -> str:
    """A static pod's name ends in its Node's."""
    name, suffix = name_of(workload), f"-{text(dig(workload, 'spec', 'nodeName'))}"
    return name[: -len(suffix)] if kind == "Pod" and name.endswith(suffix) else name


def _replicas(kind: str, workload: Object) -> tuple[int, int]:
    status = workload.get("status") or {}
    replicas = dig(workload, "spec", "replicas")
    desired = int(status.get("desiredNumberScheduled", 1 if replicas is None else replicas))
    if not status:  # A manifest says nothing about health.
        return desired, desired
    if kind == "Pod":
        conditions = {entry.get("type"): entry.get("status") for entry in entries(status, "conditions")}
        return 1, int(conditions.get("Ready") == "True")
    return desired, int(status.get("numberReady") or status.get("readyReplicas") or 0)
