"""New certificates from kubeadm, made in a scratch directory: where a file exists, kubeadm keeps its old address."""

from __future__ import annotations

import json
import math
import re
import tempfile
import time
from typing import Any, NamedTuple

from ..._model.errors import IdentityError
from ..certificates import Certificate, parse_certificates, read_certificates
from ..journal import STATE_DIRECTORY
from ..system import System
from .manifests import CertificateFiles

_V1BETA4_SINCE = 31
_HOURS_OF_A_YEAR = 365 * 24
_SERVICE_NAME = "kubernetes.default.svc."
# By the least length of the key's PEM text.
_ALGORITHMS = {"RSA": {3000: "RSA-4096", 2200: "RSA-3072", 0: "RSA-2048"}, "EC": {0: "ECDSA-P256"}}


class Reissue(NamedTuple):
    files: CertificateFiles
    before: Certificate
    ips: tuple[str, ...]  # The wanted ones.

    @property
    def shown(self) -> tuple[str, str]:
        names = self.before.dns_names
        return f"SANs: {', '.join((*names, *self.before.ips))}", f"SANs: {', '.join((*names, *self.ips))}"


def reissues(system: System, certificates: list[CertificateFiles], old: str, new: str, keep_old: bool) -> list[Reissue]:
    """Those that are not right yet.

    `keep_old` is for a host that still has the old address. The API server may have clients there that we do not know.
    And etcd calls members that have not moved yet from there, and they check the caller's address against its SANs.
    """
    due = []
    for files in certificates:
        found = read_certificates(system, files.path)
        if not found:
            raise IdentityError(f"{files.path} is missing or holds no certificate. Restore it from a backup.")
        kept = (ip for ip in found[0].ips if ip != old or (keep_old and files.phase != "etcd-server"))
        ips = tuple(dict.fromkeys((*kept, new)))
        if set(ips) != set(found[0].ips):
            due.append(Reissue(files, found[0], ips))
    return due


def kubeadm_version(system: System) -> str:
    version = system.run("kubeadm", "version", "--output=short").strip()
    if not re.match(r"v1\.\d+\.", version):
        raise IdentityError(f"kubeadm gives its version as {version[:40]!r}, which is not a release.")
    return version


def issue(system: System, reissue: Reissue, address: str, service_subnet: str) -> tuple[str, str]:
    """The new certificate and key, in PEM. Nothing on the host has changed."""
    files = reissue.files
    # Below the state directory, which only root can read.
    with tempfile.TemporaryDirectory(prefix="issue-", dir=system.path(STATE_DIRECTORY)) as name:
        scratch = system.path(STATE_DIRECTORY) / name
        issued = scratch / files.name
        issued.parent.mkdir(exist_ok=True)
        issued.with_name("ca.crt").symlink_to(system.path(files.authority))
        issued.with_name("ca.key").symlink_to(system.path(files.authority_key))
        configuration = scratch / "kubeadm.yaml"
        documents = _configuration(system, reissue, address, service_subnet, name)
        configuration.write_text("".join(f"---\n{json.dumps(document)}\n" for document in documents))
        system.run("kubeadm", "init", "phase", "certs", files.phase, f"--config={configuration}", timeout=180)
        certificate, key = issued.with_suffix(".crt").read_text(), issued.with_suffix(".key").read_text()
    after = parse_certificates(certificate)[0]
    lost = {*reissue.before.dns_names, *reissue.ips} - {*after.dns_names, *after.ips}
    if lost:
        raise IdentityError(f"kubeadm will not put {', '.join(sorted(lost))} into {files.path}. Issue it yourself.")
    return certificate, key


def _configuration(
    system: System, reissue: Reissue, address: str, service_subnet: str, directory: str
) -> list[dict[str, Any]]:
    """The SANs come from the certificate, since the cluster's own configuration lacks hand-added ones."""
    version, before = kubeadm_version(system), reissue.before
    modern = int(version.split(".")[1]) >= _V1BETA4_SINCE
    api_version = f"kubeadm.k8s.io/{'v1beta4' if modern else 'v1beta3'}"
    names = [*before.dns_names, *reissue.ips]
    is_api_server = reissue.files.phase == "apiserver"
    domains = [name[len(_SERVICE_NAME) :] for name in before.dns_names if name.startswith(_SERVICE_NAME)]
    # kubeadm adds the node's name as a SAN, and makes it the subject of etcd's certificates.
    node_name = "kubernetes" if is_api_server else before.common_name
    init = {
        "apiVersion": api_version,
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": address},
        # The socket is never opened. Naming one keeps kubeadm from failing on a host with several.
        "nodeRegistration": {"name": node_name, "criSocket": "unix:///run/containerd/containerd.sock"},
    }
    cluster: dict[str, Any] = {
        "apiVersion": api_version,
        "kind": "ClusterConfiguration",
        "kubernetesVersion": version,  # Or kubeadm asks the internet for one.
        "certificatesDir": directory,
        "networking": {"serviceSubnet": service_subnet, "dnsDomain": domains[0] if domains else "cluster.local"},
        "apiServer": {"certSANs": names},
        "etcd": {"local": {"serverCertSANs": names, "peerCertSANs": names}},
    }
    if modern:
        hours = max(_HOURS_OF_A_YEAR, math.ceil((before.expires - time.time()) / 3600))
        cluster["certificateValidityPeriod"] = f"{hours}h"
        cluster["encryptionAlgorithm"] = _algorithm(system.read(reissue.files.key) or "")
    return [init, cluster]


def _algorithm(key: str) -> str:
    sizes = _ALGORITHMS["EC" if "BEGIN EC PRIVATE KEY" in key else "RSA"]
    return next(name for length, name in sizes.items() if len(key) >= length)
