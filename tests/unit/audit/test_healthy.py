"""Clusters that work, and states that only look like identity faults."""

from dataclasses import replace

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cloud import Attachment
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cluster import Ccm, CniSetting
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import (
    AddressHolder,
    ControlPlane,
    Kubelet,
    ShadowedSetting,
    UdevRule,
)
from tests.unit.audit.builder import NETWORK, Audit, audit, hcloud_ccm, link, mac, machine, observe

CP, W = machine(4, "cp1").control_plane(), machine(11)
ETH0, ENS10 = W.host.view.network.links
CCM = hcloud_ccm()
NO_NETWORK = hcloud_ccm(env={"HCLOUD_NETWORK": ..., "HCLOUD_NETWORK_ROUTES_ENABLED": ...})
AWS = Ccm("DaemonSet", "kube-system", "aws", "aws", "cloud-controller-manager:v1.34.0", args=("--cloud-provider=aws",))


def distribution(layout, with_ccm):
    machines = [machine(4, "cp1"), machine(11), machine(12)]
    if layout in ("k3s", "rke2"):
        machines = [each.rancher(layout, embedded=not with_ccm) for each in machines]
        machines[0] = machines[0].rancher_server(etcd="10.0.0.4")
    else:
        machines = [each.with_kubelet(layout=layout) for each in (machines[0].control_plane(), *machines[1:])]
    return [each.initialized() for each in machines] if with_ccm else machines


VIEWS = {
    "all": lambda each: each,
    "declared": lambda each: each.declares(network_cidrs=NETWORK),
    "static inventory": lambda each: each.with_host(server=None),
    "no root": lambda each: each.with_view(root=False).with_kubelet(registered_name=None, ca_fingerprints=()),
    "no SSH, as on Talos": lambda each: each.uninspected(),
    "names only": lambda each: each.uninspected().with_host(server=None),
    "saved Nodes": lambda each: each.without_host(),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("ccm", ["none", "visible", "unreadable", "elsewhere"])
@pytest.mark.parametrize("layout", ["kubeadm", "kubeone", "kubespray", "kops", "k3s", "rke2"])
def test_a_healthy_distribution_yields_nothing(layout, ccm, view):
    machines = map(VIEWS[view], distribution(layout, with_ccm=ccm != "none"))
    ccms = {"visible": (CCM,), "unreadable": None}.get(ccm, ())
    assert audit(*machines, ccms=ccms, api_endpoints=("10.0.0.4",)).summary == set()


def on_aws(number, *extra):
    host = machine(number, f"ip-10-0-0-{number}.ec2.internal").off_cloud().node_ip(None).external()
    host = host.links(link("ens5", f"10.0.0.{number}/24"), link("ens6", f"10.0.0.{number + 100}/24"))
    return host.reports(f"10.0.0.{number}", *extra).with_node(provider_id=f"aws:///eu-west-1a/i-{number}")


def dual_stack(each):
    number = each.host.server.id - 1000
    eth0 = link("eth0", f"203.0.113.{number}", f"2001:db8:{number}::1/64", mac=mac(number, "96"))
    each = each.links(eth0, each.host.view.network.links[1]).with_server(ipv6=f"2001:db8:{number}::1")
    return each.node_ip(f"10.0.0.{number},2001:db8:{number}::1").reports(f"10.0.0.{number}", f"2001:db8:{number}::1")


def clone(each):
    ids = replace(each.host.view.machine, system_uuid="same", boot_id="same")
    return each.with_view(machine=ids).with_node(system_uuid="same", boot_id="same")


PUBLIC_ONLY = W.with_server(attachments=()).links(ETH0).node_ip(None)
VPN = W.plus_link("wg0", "10.99.0.3/24", kind="wireguard").node_ip("10.99.0.3").reports("10.99.0.3")
VIP_HOLDERS = (
    AddressHolder("etcd.yaml", "--listen-peer-urls", ("10.0.0.4",)),
    AddressHolder("kube-apiserver.yaml", "--advertise-address", ("10.0.0.100",), own=False),
)
QUIET = {
    "a public InternalIP with no private network": observe(PUBLIC_ONLY.reports("203.0.113.11")),
    "only an ExternalIP under a CCM with no network": observe(PUBLIC_ONLY.reports().initialized(), ccm=NO_NETWORK),
    "the same from saved Nodes": observe(PUBLIC_ONLY.reports().initialized().without_host(), ccms=None),
    "a name that differs from the hostname on purpose": observe(W.hostname("metal-7")),
    "an upper-case hostname": observe(W.hostname("W11").runs(node_name="W11")),
    "an inventory name that is not the Node's": observe(W.with_host(name="203.0.113.11")),
    "a Node that is not Ready for another reason": observe(W.with_node(ready=False)),
    "a host with no kubelet": observe(W, machine(12).with_view(kubelet=None).without_node()),
    "an idle container bridge": observe(PUBLIC_ONLY.reports("203.0.113.11").plus_link("docker0", "172.17.0.1/16")),
    "dual-stack": observe(dual_stack(W), dual_stack(machine(12))),
    "dual-stack in a declared IPv4 network": observe(dual_stack(W).declares(network_cidrs=NETWORK)),
    "dual-stack with one declared address": observe(dual_stack(W).declares(node_ips=("10.0.0.11",))),
    "single-stack in a declared dual-stack network": observe(
        dual_stack(W).node_ip("10.0.0.11").reports("10.0.0.11").declares(network_cidrs=(*NETWORK, "2001:db8::/32"))
    ),
    "dual-stack whose IPv6 the CCM calls external": observe(
        dual_stack(W).initialized().reports("10.0.0.11", external=["2001:db8:11::1"]).declares(network_cidrs=NETWORK),
        ccm=hcloud_ccm(env={"HCLOUD_INSTANCES_ADDRESS_FAMILY": "dualstack"}),
    ),
    "a public node-ip beside the CCM's private InternalIP": observe(W.initialized().node_ip("203.0.113.11"), ccm=CCM),
    "no node-ip under a CCM": observe(W.initialized().node_ip(None), ccm=CCM),
    "kube-vip on the leader": observe(
        CP.off_cloud().private_link("ens10", "10.0.0.4/24", "10.0.0.100/32").declares(network_cidrs=NETWORK)
    ),
    "a VIP advertised by a follower": observe(
        CP.control_plane(advertise_address="10.0.0.100", holders=VIP_HOLDERS), api_endpoints=("10.0.0.100",)
    ),
    "kOps' control plane": observe(CP.with_kubelet(layout="kops").with_view(control_plane=ControlPlane())),
    "WireGuard beside a Hetzner network": observe(VPN),
    "WireGuard seen only through the cloud record": observe(
        VPN.uninspected().reports("100.64.0.3"), machine(12).uninspected().reports("100.64.0.4")
    ),
    "WireGuard inside the range of the Hetzner network": observe(VPN.uninspected()),
    "a storage network": observe(*(machine(n).off_cloud().plus_link("eth2", f"10.9.0.{n}/24") for n in (11, 12))),
    "routed subnets": observe(
        W.off_cloud().private_link("ens10", "10.0.0.11/24"),
        machine(12).off_cloud().private_link("ens10", "10.1.0.12/24").node_ip("10.1.0.12").reports("10.1.0.12"),
    ),
    "two Hetzner networks": observe(
        W.plus_link("ens11", "172.16.0.11", mac=mac(211)).with_server(
            attachments=(Attachment(7, "storage", "172.16.0.11", mac(211)), *W.host.server.attachments)
        )
    ),
    "the official inventory, which has no MACs": observe(
        W.with_server(attachments=(Attachment(4001, "cluster", "10.0.0.11"),)).declares(network_name="4001")
    ),
    "clones": observe(clone(W), clone(machine(12)).with_node(ready=False)),
    "clones from saved Nodes": observe(
        clone(W).without_host(), clone(machine(12)).with_node(ready=False).without_host()
    ),
    "another vendor's CCM": observe(on_aws(11, "10.0.0.111", "10.0.0.201"), on_aws(12), ccm=AWS),
    "a managed cluster": observe(on_aws(11).without_host(), on_aws(12).without_host(), api_endpoints=("203.0.113.1",)),
    "the CCM of a hosted cluster": observe(
        W, ccm=hcloud_ccm("--kubeconfig=/tenant", version="v1.19.0", namespace="tenant-a")
    ),
    "a machine kept from the CCM by its providerID": observe(
        W.off_cloud().runs(provider_id="metal://w11").with_node(provider_id="metal://w11"),
        machine(12).initialized(),
        ccm=CCM,
    ),
    "flannel told to advertise a NAT address": observe(
        W.annotated({f"flannel.alpha.coreos.com/public-ip{key}": "198.51.100.1" for key in ("", "-overwrite")})
    ),
    "flannel with a link for each server type": observe(
        W, cni_settings=tuple(CniSetting("flannel", "iface", name, "kube-flannel") for name in ("enp7s0", "ens10"))
    ),
    "Cilium with a wildcard": observe(W, cni_settings=(CniSetting("cilium", "devices", "en+", "cilium-config"),)),
    "an overlay that fits": observe(W.plus_link("flannel.1", "10.244.1.0/32", mtu=1400, kind="vxlan")),
    "a udev rule for a NIC that is long gone": observe(W.with_network(udev_rules=(UdevRule("70", mac(99), "eth1"),))),
    "an obsolete address that ours overrides": observe(
        W.with_kubelet(shadowed=(ShadowedSetting("node_ip", "10.0.0.5", "kubeadm-flags.env", "a later flag wins"),))
    ),
    "a pin that the process has not read": observe(W.node_ip(None).links(ENS10).next_start(node_ip="10.0.0.11")),
    "the kubelet of an etcd host": observe(
        CP.control_plane(advertise_address=None)
        .runs(node_name=None, node_ip=None)
        .with_kubelet(registered_name=None)
        .without_node(),
        W,
    ),
    "a virtual kubelet": observe(machine(12).reports().with_node(labels={"type": "virtual-kubelet"}).without_host()),
    "a name that RKE2 takes from its cloud provider": observe(
        on_aws(11).rancher("rke2", embedded=False).runs(node_name=None, cloud_provider="aws").hostname("ip-10-0-0-11")
    ),
    "an unknown layout": observe(W.with_view(kubelet=Kubelet("k0s", active=True, running=W.host.view.kubelet.running))),
}


@pytest.mark.parametrize("name", QUIET)
def test_a_look_alike_yields_nothing(name):
    assert Audit(QUIET[name]).summary == set()


def test_kubeadms_defaults_yield_no_error():
    stock = W.off_cloud().runs(node_name=None, node_ip=None).reports("203.0.113.11")
    assert audit(stock).summary == {"name-unpinned w11 info auto", "node-ip-unpinned w11 warning auto"}


def test_a_node_that_waits_with_no_address_reports_the_ccm_alone():
    assert audit(W.node_ip(None).waiting().reports(), ccm=CCM).summary == {"node-uninitialized w11 error manual"}
