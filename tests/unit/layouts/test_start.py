import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import (
    Address,
    HostNetwork,
    Identity,
    Link,
)
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.start import start_faults

NETWORK = HostNetwork((Link("ens10", addresses=(Address("10.0.0.11", 32), Address("fd00::11", 64))), Link("bare")))


@pytest.mark.parametrize(
    "value", [None, "", "10.0.0.11", "FD00:0::11, 10.0.0.11", "010.0.0.011", "::ffff:10.0.0.11", "0.0.0.0", "::"]
)
def test_node_ips_that_the_kubelet_accepts(value):
    assert start_faults(Identity(node_ip=value), NETWORK, "kubeadm", "W1.Example.test") == []


@pytest.mark.parametrize(
    ("identity", "layout", "setting", "exits"),
    [
        (Identity(node_ip="10.0.0.11/32"), "kubeadm", "node_ip", False),
        (Identity(node_ip="10.0.0.11/32"), "k3s", "node_ip", True),
        (Identity(node_ip="fd00::11%ens10"), "kubeadm", "node_ip", False),
        (Identity(node_ip="10.0.0.11,10.0.0.11"), "kubeadm", "node_ip", True),
        (Identity(node_ip="10.0.0.11,::"), "kubeadm", "node_ip", True),
        (Identity(node_ip="10.0.0.99"), "kubeadm", "node_ip", False),
        (Identity(node_name="a..b"), "kubeadm", "node_name", False),
        (Identity(node_name="a" * 64), "kubeadm", "node_name", False),
        (Identity(flannel_iface="enp7s0"), "k3s", "flannel_iface", True),
        (Identity(flannel_iface="bare"), "k3s", "flannel_iface", True),
        (Identity(external_ip="example.test"), "rke2", "external_ip", True),
    ],
)
def test_each_fault_names_its_setting_and_whether_the_process_exits(identity, layout, setting, exits):
    assert [(fault.setting, fault.exits) for fault in start_faults(identity, NETWORK, layout)] == [(setting, exits)]
