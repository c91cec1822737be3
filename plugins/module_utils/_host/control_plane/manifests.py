"""Static pods and kubeconfigs, read as text: a node need not have a YAML parser, and edits keep every other byte."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass

from ..._model.errors import IdentityError
from ..system import System

KUBERNETES_DIRECTORY = "/etc/kubernetes"
MANIFEST_DIRECTORY = f"{KUBERNETES_DIRECTORY}/manifests"
API_SERVER = "kube-apiserver"
ETCD = "etcd"
COMPONENTS = (API_SERVER, "kube-controller-manager", "kube-scheduler", ETCD)
KUBELET_KUBECONFIG = f"{KUBERNETES_DIRECTORY}/kubelet.conf"
KUBECONFIGS = tuple(
    f"{KUBERNETES_DIRECTORY}/{name}.conf"
    for name in ("admin", "super-admin", "controller-manager", "scheduler", "kubelet", "bootstrap-kubelet")
)
# kubeadm's and Kubespray's. Either can bind the kubelet to one address.
KUBELET_CONFIGS = ("/var/lib/kubelet/config.yaml", f"{KUBERNETES_DIRECTORY}/kubelet-config.yaml")

_COMMENT = re.compile(r"(?m)(?:^|[ \t])#.*$")
# The value follows an equals sign, or is the list's next item.
_FLAG = re.compile(r"""--([a-z][\w-]*)(?:=|["']?\s*\n\s*-[ \t]+(?!["']?-))["']?([^\s"']*)""")


def values_of(key: str, text: str) -> list[str]:
    """The scalars of a YAML or JSON key, at any depth. `key` is a regular expression."""
    return re.findall(rf"""(?<![\w./-])(?:{key})["']?:\s*["']?([^\s"',}}]+)""", _COMMENT.sub("", text))


@dataclass(frozen=True)
class Manifest:
    path: str
    text: str
    flags: dict[str, str]

    def flag(self, name: str) -> str:
        if not self.flags.get(name):
            raise IdentityError(f"{self.path} has no --{name}, so it is not a manifest that kubeadm wrote.")
        return self.flags[name]


@dataclass(frozen=True)
class CertificateFiles:
    """A certificate that names the control plane's address."""

    phase: str  # Of `kubeadm init phase certs`.
    name: str  # What kubeadm calls its files, below the certificate directory and without the suffix.
    path: str
    key: str
    authority: str

    @property
    def authority_key(self) -> str:
        return f"{posixpath.splitext(self.authority)[0]}.key"


def read_manifests(system: System) -> dict[str, Manifest]:
    """The control plane's static pods, by component."""
    manifests = {}
    for component in COMPONENTS:
        path = f"{MANIFEST_DIRECTORY}/{component}.yaml"
        text = system.read(path)
        if text is not None:
            manifests[component] = Manifest(path, text, flags_in(text))
    return manifests


def flags_in(text: str) -> dict[str, str]:
    return dict(_FLAG.findall(_COMMENT.sub("", text)))


def certificates_of(manifests: dict[str, Manifest]) -> list[CertificateFiles]:
    kinds = (
        (API_SERVER, "apiserver", "apiserver", "tls-cert-file", "tls-private-key-file", "client-ca-file"),
        (ETCD, "etcd-server", "etcd/server", "cert-file", "key-file", "trusted-ca-file"),
        (ETCD, "etcd-peer", "etcd/peer", "peer-cert-file", "peer-key-file", "peer-trusted-ca-file"),
    )
    return [
        CertificateFiles(phase, name, *(manifests[component].flags[flag] for flag in flags))
        for component, phase, name, *flags in kinds
        if component in manifests and all(flag in manifests[component].flags for flag in flags)
    ]
