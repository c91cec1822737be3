"""What the control plane says about the cluster: its CA, pod CIDR, API endpoints and node passwords."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from typing import Iterable

from ..._model.cluster import NodePassword
from ..client import Object
from .ccms import is_ccm
from .raw import address, command_line, containers, dig, entries, flag_values, name_of, networks, programs, text
from .sources import Source, UnreadableError

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([^-]+)-----END CERTIFICATE-----")
_NODE_PASSWORD = re.compile(r"(?P<node>.+)\.node-password\.(k3s|rke2)")
_RANCHER_DEFAULT_CIDR = "10.42.0.0/16"
# ConfigMap, key and field. Both documents are written by kubeadm, one field a line.
_CIDR_FIELDS = (("kubeadm-config", "ClusterConfiguration", "podSubnet"), ("kube-proxy", "config.conf", "clusterCIDR"))


def read_ca_fingerprints(source: Source) -> tuple[str, ...]:
    bundle = text(dig(source.find("ConfigMap", "kube-system", "kube-root-ca.crt") or {}, "data", "ca.crt"))
    try:
        return tuple(hashlib.sha256(base64.b64decode(body)).hexdigest() for body in _CERTIFICATE.findall(bundle))
    except ValueError:
        raise UnreadableError("ConfigMap kube-system/kube-root-ca.crt holds a damaged certificate") from None


def read_api_endpoints(source: Source) -> tuple[str, ...]:
    endpoints = entries(source.find("EndpointSlice", "default", "kubernetes") or {}, "endpoints")
    return tuple(address(entry) for endpoint in endpoints for entry in entries(endpoint, "addresses"))


def read_node_passwords(source: Source) -> tuple[NodePassword, ...]:
    passwords = []
    for secret in source.objects("Secret", "kube-system"):
        match = _NODE_PASSWORD.fullmatch(name_of(secret))
        if match:
            uid, created = (text(dig(secret, "metadata", key)) for key in ("uid", "creationTimestamp"))
            passwords.append(NodePassword(match["node"], match[0], uid, created))
    return tuple(sorted(passwords, key=lambda password: password.secret))


def server_cidrs(node: Object) -> tuple[str, ...]:
    """A k3s or RKE2 server publishes its arguments, those from its config files included."""
    annotations = dig(node, "metadata", "annotations") or {}
    try:
        words = [
            str(word) for word in json.loads(annotations.get("k3s.io/node-args") or annotations["rke2.io/node-args"])
        ]
    except (KeyError, TypeError, ValueError):
        return ()
    return networks(flag_values(words, "cluster-cidr") or [_RANCHER_DEFAULT_CIDR]) if "server" in words[:1] else ()


def read_cluster_cidrs(workloads: Iterable[tuple[str, Object]], source: Source) -> tuple[str, ...]:
    """What the controller manager runs with, else what kubeadm or kube-proxy was given. A CCM's is what we audit."""
    lines = [
        [*programs(container), *command_line(container)]
        for _, workload in workloads
        for container in containers(workload)
        if not is_ccm(container)
    ]
    running = _flagged_cidrs(lines, "kube-controller-manager")
    if running:
        return running
    unreadable = None
    for name, key, field in _CIDR_FIELDS:
        try:
            document = text(dig(source.find("ConfigMap", "kube-system", name) or {}, "data", key))
        except UnreadableError as error:
            unreadable = unreadable or error
            continue
        configured = networks(re.findall(rf"^ *{field}: *[\"']?([^\"'\r\n#]+)", document, re.MULTILINE))
        if configured:
            return configured
    proxied = _flagged_cidrs(lines, "kube-proxy")
    if unreadable and not proxied:
        raise unreadable
    return proxied


def _flagged_cidrs(lines: list[list[str]], program: str) -> tuple[str, ...]:
    values = [value for words in lines if program in " ".join(words) for value in flag_values(words, "cluster-cidr")]
    return networks(values[-1:])
