"""Codes and their severities are public: users filter on them."""

from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.checks import CHECKS
from tests.unit.audit.findings_page import PAGE, render

PUBLISHED = {
    "error": """
        address-duplicate address-missing address-stale address-unexpected ccm-cluster-cidr-mismatch
        ccm-cluster-cidr-missing ccm-cluster-cidr-overlap ccm-network-missing ccm-rejects-node-ip ccm-setting-conflict
        ccm-setting-missing ccm-version-broken certificate-san-missing cluster-mismatch cluster-unreachable
        control-plane-address-stale etcd-peer-mismatch external-ip-missing host-unreachable host-without-node
        interface-missing interface-reference-stale interface-unconfigured name-drift name-duplicate name-invalid
        name-server-mismatch node-deletion-risk node-duplicate node-ip-invalid node-uninitialized provider-id-foreign
        provider-id-missing provider-id-stale
    """,
    "warning": """
        address-family-order api-endpoint-unexpected cni-address-mismatch cni-mtu-too-large external-ip-unavailable
        hostname-unstable interface-ambiguous name-mixed name-unexpected node-ip-unpinned node-password-orphaned
        repair-unfinished restart-pending setting-shadowed
    """,
    "info": "name-unpinned node-without-host",
}


def test_each_published_code_has_one_check():
    published = [(code, severity) for severity, codes in PUBLISHED.items() for code in codes.split()]
    assert sorted((check.code, check.severity) for check in CHECKS) == sorted(published)


def test_causes_exist_and_never_hide_each_other():
    causes = {check.code: set(check.unless) for check in CHECKS}
    while causes:
        roots = {code for code, unless in causes.items() if not unless}
        assert roots, causes
        causes = {code: unless - roots for code, unless in causes.items() if code not in roots}


def test_the_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == render(), "Run: python -m tests.unit.audit.findings_page"
