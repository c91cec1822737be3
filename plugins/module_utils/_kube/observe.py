"""The cluster's view. Besides the pages of its lists, it takes about ten requests whatever the cluster's size."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Collection, Iterable

from .._model.cluster import Ccm, ClusterView, Node
from .client import ApiError, Kube, Object
from .readers import control_plane
from .readers.ccms import read_ccms
from .readers.cni import read_cilium_addresses, read_cni_config_maps, read_cni_settings
from .readers.nodes import parse_node
from .readers.sources import ApiSource, Gaps, Source, UnreadableError
from .readers.workloads import read_workloads
from .redaction import redact

__all__ = ["find_ccms", "observe_cluster", "parse_node", "read_view"]


def observe_cluster(kube: Kube, ccm_variables: Collection[str] = ()) -> ClusterView:
    """Raises ApiError only if the Nodes cannot be listed. `ccm_variables` names more CCM variables to read."""
    return read_view(redact(kube.server), kube.items("/api/v1/nodes"), ApiSource(kube), ccm_variables)


def find_ccms(kube: Kube) -> tuple[Ccm, ...]:
    """Raises ApiError rather than say that there is none where it could not look."""
    source = ApiSource(kube)
    workloads = read_workloads(source)
    ccms = read_ccms(workloads.found, source, Gaps())
    if not ccms and not workloads.complete:
        raise ApiError(f"Cannot look for a cloud controller manager: {next(iter(workloads.unreadable.values()))}.")
    return ccms


def read_view(name: str, raw_nodes: Iterable[Object], source: Source, ccm_variables: Collection[str]) -> ClusterView:
    nodes = []
    cluster_cidrs: tuple[str, ...] = ()
    for raw in raw_nodes:
        nodes.append(parse_node(raw))
        cluster_cidrs = cluster_cidrs or control_plane.server_cidrs(raw)
    nodes.sort(key=lambda node: node.name)

    gaps = Gaps()
    workloads = read_workloads(source)
    ccms = read_ccms(workloads.found, source, gaps, ccm_variables)
    workloads.note_gaps(gaps, has_ccm=bool(ccms))
    view = ClusterView(
        source=name,
        nodes=tuple(nodes),
        ccms=ccms if ccms or workloads.complete else None,
        cni_settings=read_cni_settings(workloads.found, source, gaps),
    )
    if "DaemonSet" in workloads.unreadable and not view.cni_settings:
        view = replace(view, cni_settings=read_cni_config_maps(source))
    # Only a CCM's rules need it.
    with gaps.reading("the cluster's pod CIDR") if ccms else suppress(UnreadableError):
        view = replace(view, cluster_cidrs=cluster_cidrs or control_plane.read_cluster_cidrs(workloads.found, source))
    with gaps.reading("the cluster's CA"):
        view = replace(view, ca_fingerprints=control_plane.read_ca_fingerprints(source))
    with gaps.reading("the API servers' addresses"):
        view = replace(view, api_endpoints=control_plane.read_api_endpoints(source))
    if any(setting.cni == "cilium" for setting in view.cni_settings):
        with gaps.reading("the addresses that Cilium uses"):
            view = replace(view, cilium_addresses=read_cilium_addresses(source))
    if any(map(_has_password, nodes)):
        with gaps.reading("the names of the node-password Secrets"):
            view = replace(view, node_passwords=control_plane.read_node_passwords(source))
    return replace(view, unchecked=tuple(gaps.lines))


def _has_password(node: Node) -> bool:
    return any(
        f"+{distro}" in node.kubelet_version or f"{distro}.io/hostname" in node.annotations
        for distro in ("k3s", "rke2")
    )
