"""Which findings belong to which role."""

from __future__ import annotations

from collections.abc import Iterable

from .findings import Finding

# A role cannot do its work without these, so each reports them.
_SHARED = ("cluster-", "host-unreachable", "repair-unfinished")
_PREFIXES = {
    "hostname": ("name-", "hostname-", "node-duplicate", "node-password-"),
    "private_interface": ("interface-",),
    "node_ip": (
        "address-",
        "certificate-",
        "control-plane-",
        "etcd-",
        "node-deletion-risk",
        "node-ip-",
        "provider-id-",
        "restart-pending",
        "setting-shadowed",
    ),
    "external_ip": ("external-ip-", "node-uninitialized"),
    "ccm": ("ccm-",),
}


def in_scope(findings: Iterable[Finding], scope: str) -> tuple[Finding, ...]:
    if scope == "all":
        return tuple(findings)
    return tuple(finding for finding in findings if finding.code.startswith(_SHARED + _PREFIXES[scope]))
