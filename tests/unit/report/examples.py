"""Verdicts to report on."""

from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.findings import (
    Finding,
    NodeRow,
    Severity,
    Unchecked,
    Verdict,
)

W1 = NodeRow("w1", "w1", "kubeadm", "ens10", ("203.0.113.11",))
W2 = NodeRow("w2", "w2", "kubeadm", "enp7s0", ("10.0.0.12",))
W3 = NodeRow("w3", "w3", "kubeadm", "enp7s0", ("10.0.0.13", "2001:db8::13"))
ERROR = Finding(
    "address-unexpected",
    Severity.ERROR,
    "w1",
    "w1",
    "InternalIP is outside 10.0.0.0/16",
    expected="10.0.0.11",
    found="203.0.113.11",
    source="autodetected from the default route",
    repair="auto",
    advice="Run the repair playbook.",
)
WARNING = Finding("name-mixed", Severity.WARNING, None, None, "The cluster mixes short names and FQDNs")
INFO = Finding("name-unpinned", Severity.INFO, "w1", "w1", "The name follows the hostname")
GAP = Unchecked("w2", "PyYAML is missing on the host")
VERDICT = Verdict((W1, W2, W3), (ERROR,), (GAP,))


def verdict_saying(text):
    """Foreign text in every place that can hold some."""
    finding = Finding("name-invalid", Severity.ERROR, text, text, text, text, text, text, advice=text)
    return Verdict((NodeRow(text, text, text, text, (text,), (text,)),), (finding,), (Unchecked(text, text),))
