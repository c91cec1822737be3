"""Where a control plane's files hold its address. This needs no API, runs no command and returns no secret."""

from __future__ import annotations

from typing import Iterator

from ..._model.host import AddressHolder, ControlPlane
from ..certificates import read_certificates
from ..system import System
from ..transaction import transaction
from .addresses import addresses_in
from .manifests import (
    API_SERVER,
    ETCD,
    KUBECONFIGS,
    KUBELET_CONFIGS,
    MANIFEST_DIRECTORY,
    Manifest,
    certificates_of,
    flags_in,
    read_manifests,
    values_of,
)

NOTE = "readdress"

_API_ANNOTATION = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint"
_ETCD_ANNOTATION = "kubeadm.kubernetes.io/etcd.advertise-client-urls"
_OWN_FLAGS = (
    "advertise-address",
    "bind-address",
    "advertise-client-urls",
    "initial-advertise-peer-urls",
    "listen-client-urls",
    "listen-client-http-urls",
    "listen-metrics-urls",
    "listen-peer-urls",
)
_SHARED_FLAGS = ("etcd-servers", "initial-cluster")


def observe_control_plane(system: System) -> ControlPlane | None:
    if not system.glob(f"{MANIFEST_DIRECTORY}/*"):
        return None
    manifests = read_manifests(system)
    if API_SERVER not in manifests and ETCD not in manifests:
        return _kops_control_plane(system)
    with transaction(system, check_mode=True) as pending:
        move = pending.notes.get(NOTE)
    certificates = certificates_of(manifests)
    return ControlPlane(
        advertise_address=_advertised(manifests[API_SERVER]) if API_SERVER in manifests else None,
        etcd_peer_address=_flag_address(manifests[ETCD], "initial-advertise-peer-urls") if ETCD in manifests else None,
        holders=tuple(holder for holder in _holders(system, manifests) if holder.addresses),
        has_ca_key=bool(certificates) and all(system.path(each.authority_key).exists() for each in certificates),
        external_etcd=ETCD not in manifests,
        unfinished_move=(move["old"], move["new"]) if move else (),
    )


def _kops_control_plane(system: System) -> ControlPlane | None:
    """nodeup rewrites its files at every boot, so none of them holds an address for long."""
    text = system.read(f"{MANIFEST_DIRECTORY}/{API_SERVER}.manifest")
    if text is None:
        return None
    return ControlPlane(advertise_address=_first(flags_in(text).get("advertise-address", "")), external_etcd=True)


def _first(text: str) -> str | None:
    return next(iter(addresses_in(text)), None)


def _flag_address(manifest: Manifest, flag: str) -> str | None:
    return _first(manifest.flags.get(flag, ""))


def _advertised(api_server: Manifest) -> str | None:
    """kubeadm's annotation has the machine's own address, also where an extra argument advertises a VIP."""
    annotated = _first(" ".join(values_of(_API_ANNOTATION, api_server.text)))
    return annotated or _flag_address(api_server, "advertise-address")


def _holders(system: System, manifests: dict[str, Manifest]) -> Iterator[AddressHolder]:
    for manifest in manifests.values():
        yield from _manifest_holders(manifest)
    for files in certificates_of(manifests):
        for certificate in read_certificates(system, files.path)[:1]:
            yield AddressHolder(files.path, "SAN", addresses_in(" ".join(certificate.ips)), own=False)
    for path in KUBECONFIGS:
        yield _key_holder(path, system.read(path) or "", "server", own=False)
    for path in KUBELET_CONFIGS:
        text = system.read(path) or ""
        yield _key_holder(path, text, "address")
        yield _key_holder(path, text, "healthzBindAddress")


def _manifest_holders(manifest: Manifest) -> Iterator[AddressHolder]:
    for flag in (*_OWN_FLAGS, *_SHARED_FLAGS):
        addresses = addresses_in(manifest.flags.get(flag, ""))
        is_vip = flag == "advertise-address" and addresses != (_advertised(manifest),)
        yield AddressHolder(manifest.path, f"--{flag}", addresses, own=flag in _OWN_FLAGS and not is_vip)
    for annotation in (_API_ANNOTATION, _ETCD_ANNOTATION):
        yield _key_holder(manifest.path, manifest.text, annotation, what="annotation")
    yield _key_holder(manifest.path, manifest.text, "host", what="probe")


def _key_holder(path: str, text: str, key: str, what: str | None = None, own: bool = True) -> AddressHolder:
    return AddressHolder(path, what or key, addresses_in(" ".join(values_of(key, text))), own)
