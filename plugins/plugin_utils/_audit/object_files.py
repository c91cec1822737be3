"""The cluster's view from files that `kubectl get` saved. What they do not hold is unknown, not absent."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...module_utils._kube.client import Object
from ...module_utils._kube.observe import parse_node, read_view
from ...module_utils._kube.readers.raw import dig, entries, name_of, namespace_of, text
from ...module_utils._kube.readers.sources import RESOURCES, UnreadableError
from ...module_utils._model.cluster import ClusterView
from ...module_utils._model.errors import IdentityError
from .documents import DocumentError, read_documents
from .local_files import read_text

_HOW_TO_SAVE = "Save it with: kubectl get nodes,deployments,daemonsets --all-namespaces -o json"
_KINDS = {kind.lower(): kind for kind in (*RESOURCES, "Endpoints")}
_KEYS = {
    key.lower(): key
    for key in (
        *("metadata", "namespace", "labels", "annotations", "spec", "template", "data", "stringData", "status"),
        *("providerID", "podCIDR", "podCIDRs", "taints", "addresses", "conditions", "nodeInfo", "systemUUID", "bootID"),
    )
}
# What reading a field of the wrong shape raises. The API server never sends one; an editor can.
_MISSHAPEN = (AttributeError, KeyError, TypeError, ValueError)


def read_object_files(paths: Sequence[Path], ccm_variables: Collection[str] = ()) -> ClusterView:
    saved = _SavedObjects()
    for path in paths:
        try:
            for kind, raw in _objects_in_file(read_documents(read_text(path, "object file"))):
                saved.add(kind, raw, path)
        except DocumentError as error:
            raise IdentityError(f"The object file {path} {error}. {_HOW_TO_SAVE}") from None
    names = ", ".join(map(str, paths))
    try:
        view = read_view(names, saved.nodes, saved, ccm_variables)
    except _MISSHAPEN:
        raise IdentityError(f"In {names}, {saved.last_read} has a field of the wrong shape. {_HOW_TO_SAVE}") from None
    if view.nodes:
        return view
    if not view.ccms:
        raise IdentityError(f"There is no Node in {names}, so there is nothing to audit. {_HOW_TO_SAVE}")
    return replace(view, unchecked=("Could not read the Nodes: the object files hold no Node", *view.unchecked))


def _objects_in_file(documents: list[Any]) -> Iterator[tuple[str, Object]]:
    documents = [document for document in documents if document is not None]
    if not documents:
        raise DocumentError("is empty")
    try:
        _refuse_cut_off(documents[-1])
        for document in documents:
            for item in document if isinstance(document, list) else [document]:
                yield from _objects(item, "")
    except _MISSHAPEN:
        raise DocumentError("is cut off, or holds an object of the wrong shape") from None


def _refuse_cut_off(last: Any) -> None:
    """YAML that ends early is still YAML. kubectl sorts keys, so we know what should have followed."""
    if not isinstance(last, dict) or "apiVersion" not in last:
        return
    kind = text(last.get("kind"))
    if not kind or ("items" in last and not kind.lower().endswith("list")):
        raise DocumentError("is cut off: it ends before its `kind`")
    if kind == "Node":
        status = last.get("status") or {}
        ends_well = "nodeInfo" in status or any(
            dig(entry, "type") == "Ready" for entry in entries(status, "conditions")
        )
        if not status or (dig(last, "metadata", "resourceVersion") and not ends_well):
            raise DocumentError("is cut off: its last Node lacks the end of its status")


def _objects(raw: Any, implied_kind: str) -> Iterator[tuple[str, Object]]:
    if not isinstance(raw, dict):
        raise DocumentError("holds text that is not a Kubernetes object")
    if "observations" in raw and "format" in raw:
        raise DocumentError("is a recording, which goes in nodeanchor_replay")
    kind = text(raw.get("kind")).lower() or implied_kind
    if "items" in raw and (not kind or kind.endswith("list")):
        if dig(raw, "metadata", "continue"):
            raise DocumentError("holds only one page of a longer list")
        for item in entries(raw, "items"):
            # The API server, unlike kubectl, names the kind on the list alone.
            yield from _objects(item, kind.removesuffix("list"))
    elif not (kind.isascii() and kind.isalnum()):
        raise DocumentError("holds an object whose `kind` is missing or mistyped")
    elif kind in ("status", "table"):
        raise DocumentError(f"holds the API server's {'error message' if kind == 'status' else 'table'}, not objects")
    elif kind in _KINDS and _is_ours(_KINDS[kind], text(raw.get("apiVersion"))):
        if not name_of(raw):
            raise DocumentError(f"is cut off, or holds a {_KINDS[kind]} with no name")
        _refuse_mistyped_keys(raw)
        yield _as_slice(raw) if kind == "endpoints" else (_KINDS[kind], raw)


def _refuse_mistyped_keys(raw: Object) -> None:
    """Read as absent, `providerId` would be reported as a fault of the cluster's."""
    for section in (raw, raw.get("metadata"), raw.get("spec"), raw.get("status"), dig(raw, "status", "nodeInfo")):
        for key in section or ():
            if (meant := _KEYS.get(key.strip().lower(), key)) != key:
                raise DocumentError(f"spells the key {meant!r} of {name_of(raw)} as {key!r}")


def _is_ours(kind: str, api_version: str) -> bool:
    """Longhorn, Calico and OpenShift each have a kind named Node too."""
    return kind != "Node" or "/" not in api_version


def _as_slice(endpoints: Object) -> tuple[str, Object]:
    addresses = [entry.get("ip") for subset in entries(endpoints, "subsets") for entry in entries(subset, "addresses")]
    return "Endpoints", {"metadata": endpoints["metadata"], "endpoints": [{"addresses": addresses}]}


class _SavedObjects:
    """A `Source` over the files."""

    def __init__(self) -> None:
        self._objects: dict[str, dict[tuple[str, str], tuple[Object, Path]]] = {kind: {} for kind in _KINDS.values()}
        self.last_read = "an object"

    @property
    def nodes(self) -> list[Object]:
        return [raw for raw, _ in self._objects["Node"].values()]

    def add(self, kind: str, raw: Object, path: Path) -> None:
        name, substance = name_of(raw), _substance(kind, raw)
        first, first_path = self._objects[kind].setdefault((namespace_of(raw), name), (raw, path))
        if first is not raw and _substance(kind, first) != substance:
            places = path if path == first_path else f"{first_path} and {path}"
            raise IdentityError(f"{kind} {name} is saved twice, with different content, in {places}. Keep one.")

    def objects(self, kind: str, namespace: str | None = None) -> Iterator[Object]:
        found = [raw for (home, _), (raw, _) in sorted(self._objects[kind].items()) if namespace in (None, home)]
        if kind == "Secret":
            # The CCM's own Secret, saved alone, says nothing about the others.
            found = [raw for raw in found if ".node-password." in name_of(raw)]
        # Static pods are too rare a home for a CCM to ask everyone to save them.
        if not found and kind != "Pod":
            raise UnreadableError(f"the object files hold no {'such Secret' if kind == 'Secret' else kind}")
        for raw in found:
            self.last_read = f"{kind} {name_of(raw)}"
            yield raw

    def find(self, kind: str, namespace: str, name: str) -> Object | None:
        for saved_as in (kind, "Endpoints") if kind == "EndpointSlice" else (kind,):
            if (namespace, name) in self._objects[saved_as]:
                self.last_read = f"{kind} {name} or its user"
                return self._objects[saved_as][namespace, name][0]
        raise UnreadableError(f"{kind} {namespace}/{name} is not in the object files")


def _substance(kind: str, raw: Object) -> object:
    """What two copies must agree on. Heartbeats and versions differ between any two saves."""
    if kind != "Node":
        return [raw.get(key) for key in ("spec", "data", "endpoints")]
    try:
        return parse_node(raw)
    except _MISSHAPEN:
        raise DocumentError(f"holds Node {name_of(raw)} with a field that is missing or has the wrong shape") from None
