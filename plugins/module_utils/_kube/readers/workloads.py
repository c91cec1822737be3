"""The few workloads that bear on identity, picked out in one pass."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..client import Object
from .ccms import is_ccm
from .cni import cni_of
from .raw import command_line, containers, dig, entries
from .sources import Gaps, Source, UnreadableError

_MIRROR_POD = "kubernetes.io/config.mirror"


@dataclass
class Workloads:
    found: list[tuple[str, Object]] = field(default_factory=list)  # With their kinds.
    unreadable: dict[str, str] = field(default_factory=dict)  # By kind: why some of it may be missing.

    def note_gaps(self, gaps: Gaps, has_ccm: bool) -> None:
        """Once a CCM is found, what could hide another is not worth a line."""
        hiding = {"DaemonSet": "the CNI's settings"} if has_ccm else _HIDING
        for kind, what in hiding.items():
            if kind in self.unreadable:
                gaps.add(what, self.unreadable[kind])

    @property
    def complete(self) -> bool:
        return not self.unreadable.keys() & {"Deployment", "DaemonSet"}


_HIDING = {
    "Deployment": "the Deployments, where a cloud controller manager may be",
    "DaemonSet": "the DaemonSets, where the CNI and a cloud controller manager may be",
    "Pod": "the static pods, where a cloud controller manager may be",
}


def read_workloads(source: Source) -> Workloads:
    workloads = Workloads()
    # Someone who may not look everywhere may often still look in kube-system.
    everywhere = (None, "kube-system")
    for kind, namespaces in (("Deployment", everywhere), ("DaemonSet", everywhere), ("Pod", ("kube-system",))):
        for namespace in namespaces:
            try:
                workloads.found += [(kind, raw) for raw in source.objects(kind, namespace) if _matters(kind, raw)]
                break
            except UnreadableError as error:
                workloads.unreadable.setdefault(kind, str(error))
    return workloads


def _matters(kind: str, raw: Object) -> bool:
    if kind == "Pod" and not _is_static(raw):
        return False
    return any(
        is_ccm(container) or cni_of(container) or "-cluster-cidr" in " ".join(command_line(container))
        for container in containers(raw)
    )


def _is_static(pod: Object) -> bool:
    owners = entries(pod, "metadata", "ownerReferences")
    return _MIRROR_POD in (dig(pod, "metadata", "annotations") or {}) or any(o.get("kind") == "Node" for o in owners)
