"""A kubelet's client credentials for a new Node name. The key is made on the host and stays there."""

from __future__ import annotations

from typing import Any

from .._model.errors import IdentityError
from .._model.start import name_problem
from .certificates import parse_certificates, read_certificates
from .transaction import Transaction

_PKI = "/var/lib/kubelet/pki"
_CURRENT = f"{_PKI}/kubelet-client-current.pem"
_KUBECONFIGS = ("/etc/kubernetes/kubelet.conf", "/var/lib/kubelet/kubeconfig")
_HIDDEN = ("", "(a private key)")


def _check(opened: Transaction, name: str) -> None:
    if problem := name_problem(name):
        raise IdentityError(problem)
    if not any(_CURRENT in (opened.system.read(path) or "") for path in _KUBECONFIGS):
        raise IdentityError(
            f"The kubelet's kubeconfig does not use {_CURRENT}, so its installer must issue new credentials."
        )


def request(opened: Transaction, name: str) -> dict[str, Any]:
    """A signing request for the name, or none if the kubelet has credentials for it."""
    _check(opened, name)
    system, subject = opened.system, f"system:node:{name}"
    if any(certificate.common_name == subject for certificate in read_certificates(system, _CURRENT)):
        return {}
    key = system.run("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout")
    opened.write(_key_path(name), key, 0o600, _HIDDEN)
    if opened.check_mode:
        return {}
    key_file = str(system.path(_key_path(name)))
    return {"request": system.run("openssl", "req", "-new", "-key", key_file, "-subj", f"/O=system:nodes/CN={subject}")}


def install(opened: Transaction, name: str, certificate: str) -> dict[str, Any]:
    _check(opened, name)
    key = opened.system.read(_key_path(name))
    subjects = [each.common_name for each in parse_certificates(certificate)]
    if key is None or subjects[:1] != [f"system:node:{name}"]:
        raise IdentityError(f"The certificate does not answer a request that this host made for {name}.")
    pair = f"{_PKI}/kubelet-client-{name}.pem"
    opened.write(pair, f"{certificate.strip()}\n{key}", 0o600, _HIDDEN)
    opened.link(_CURRENT, pair)
    # The kubelet makes its serving certificate again, for the new name, only if there is none.
    for stale in (_key_path(name), f"{_PKI}/kubelet.crt", f"{_PKI}/kubelet.key", f"{_PKI}/kubelet-server-current.pem"):
        opened.remove(stale)
    return {}


def _key_path(name: str) -> str:
    return f"{_PKI}/kubelet-client-{name}.key"
