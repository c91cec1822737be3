"""Where raw objects come from. The readers serve the API and saved files alike, and tell absent from unknown."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Iterator, Protocol
from urllib.parse import quote

from ..client import ApiError, Kube, Object

# Kind: API prefix and resource.
RESOURCES = {
    "Node": ("/api/v1", "nodes"),
    "Pod": ("/api/v1", "pods"),
    "ConfigMap": ("/api/v1", "configmaps"),
    "Secret": ("/api/v1", "secrets"),
    "Deployment": ("/apis/apps/v1", "deployments"),
    "DaemonSet": ("/apis/apps/v1", "daemonsets"),
    "EndpointSlice": ("/apis/discovery.k8s.io/v1", "endpointslices"),
    "CiliumNode": ("/apis/cilium.io/v2", "ciliumnodes"),
}

# Leaves out the pods of DaemonSets and Deployments, and the static ones that some installers put on every node.
_FEW_PODS = (
    "!controller-revision-hash,!pod-template-hash,"
    "component notin (kube-proxy),k8s-app notin (kube-proxy,kube-nginx,kube-haproxy)"
)
# With no fallback to plain JSON, the server refuses rather than send the Secrets' data.
_METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}


class UnreadableError(Exception):
    """Whether such objects exist is unknown. The message says why."""


class Source(Protocol):
    def objects(self, kind: str, namespace: str | None = None) -> Iterator[Object]:
        """Raises UnreadableError."""

    def find(self, kind: str, namespace: str, name: str) -> Object | None:
        """None only if it is certain not to exist. Raises UnreadableError."""


class Gaps:
    """What could not be read, and why."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def add(self, what: str, why: object) -> None:
        line = f"Could not read {what}: {why}"
        if line not in self.lines:
            self.lines.append(line)

    @contextmanager
    def reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except UnreadableError as error:
            self.add(what, error)


class ApiSource:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._found: dict[str, Object | None] = {}
        self._refused: dict[str, str] = {}
        self._silence: str | None = None

    def objects(self, kind: str, namespace: str | None = None) -> Iterator[Object]:
        query = {"labelSelector": _FEW_PODS} if kind == "Pod" else {}
        headers = _METADATA_ONLY if kind == "Secret" else None
        path = _path(kind, namespace)
        with self._asking(path, f"list {RESOURCES[kind][1]}" + (f" in {namespace}" if namespace else "")):
            yield from self._kube.items(path, headers, **query)

    def find(self, kind: str, namespace: str, name: str) -> Object | None:
        path = f"{_path(kind, namespace)}/{quote(name, safe='')}"
        if path not in self._found:
            with self._asking(path, f"get {kind} {namespace}/{name}"):
                self._found[path] = self._kube.find(path)
        return self._found[path]

    @contextmanager
    def _asking(self, path: str, action: str) -> Iterator[None]:
        # Once the server has stopped answering, every further request would only wait for its own timeout.
        known = self._silence or self._refused.get(path)
        if known:
            raise UnreadableError(known)
        try:
            yield
        except ApiError as error:
            reason = f"the kubeconfig's user may not {action} (403)" if error.status == 403 else str(error)
            self._refused[path] = reason
            if error.status is None:
                self._silence = reason
            raise UnreadableError(reason) from None


def _path(kind: str, namespace: str | None) -> str:
    prefix, resource = RESOURCES[kind]
    return f"{prefix}/namespaces/{quote(namespace, safe='')}/{resource}" if namespace else f"{prefix}/{resource}"
