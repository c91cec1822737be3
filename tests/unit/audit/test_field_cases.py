"""Faults from public bug reports, each beside the healthy cluster that it differs from. States are reconstructed."""

from dataclasses import dataclass, field

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cluster import CniSetting, NodePassword
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import ShadowedSetting, UdevRule
from tests.unit.audit.builder import NETWORK, Audit, hcloud_ccm, link, mac, machine, observe


@dataclass
class Case:
    broken: object
    healthy: object
    findings: set
    says: dict = field(default_factory=dict)  # Words in the finding of a code.


W = machine(11)
OTHER = machine(12)
CCM = hcloud_ccm()
ROUTES = "HCLOUD_NETWORK_ROUTES_ENABLED"
FLANNEL_IP = "flannel.alpha.coreos.com/public-ip"


def pinned_to_the_public_address():
    worker = W.declares(network_cidrs=NETWORK).with_kubelet(
        layout="kubeone-worker", sources={"node_ip": "nodeip.conf"}, lasting_setting="Change the OS profile."
    )
    return Case(
        observe(worker.node_ip("203.0.113.11").reports("203.0.113.11")),
        observe(worker),
        {"address-unexpected w11 error auto"},
        {"address-unexpected": ["nodeip.conf", "10.0.0.11", "OS profile"]},
    )


def floating_ip_wanted_as_external_ip():
    eth0 = link("eth0", "198.51.100.50/32", "203.0.113.11", mac=mac(11, "96"))
    worker = W.rancher(embedded=False).initialized().with_server(floating_ips=("198.51.100.50",))
    worker = worker.links(eth0, W.host.view.network.links[1])
    return Case(
        observe(worker.runs(external_ip="198.51.100.50"), ccm=CCM),
        observe(worker.runs(external_ip="203.0.113.11"), ccm=CCM),
        {"external-ip-unavailable w11 warning manual"},
    )


def certificate_for_the_detected_address():
    worker = W.rancher("rke2", embedded=False).initialized()
    detected = worker.node_ip("203.0.113.11").runs(node_ip=None).with_kubelet(serving_ips=("127.0.0.1", "203.0.113.11"))
    return Case(observe(detected, ccm=CCM), observe(worker, ccm=CCM), {"certificate-san-missing w11 error auto"})


def nodes_on_different_networks():
    two = W.off_cloud().links(link("eth0", "10.10.0.5/24"), link("eth1", "10.20.0.5/24"))
    one = OTHER.off_cloud().links(link("eth0", "10.20.0.6/24")).node_ip(None).reports("10.20.0.6")
    return Case(
        observe(two.node_ip(None).reports("10.10.0.5"), one),
        observe(two.node_ip("10.20.0.5").reports("10.20.0.5"), one),
        {"address-unexpected w11 warning manual"},
        {"address-unexpected": ["10.20.0.0/24"]},
    )


def ccm_without_a_network():
    return Case(
        observe(W.waiting(), ccm=hcloud_ccm(env={"HCLOUD_NETWORK": ..., ROUTES: ...})),
        observe(W.initialized(), ccm=CCM),
        {"ccm-network-missing - error patch_ccm", "node-uninitialized w11 error patch_ccm"},
    )


def robot_server_on_a_vswitch():
    nic = link("enp5s0", "203.0.113.11/26", mac=mac(11))
    vlan = link("enp5s0.4000", "10.0.0.11/24", mac=mac(11), mtu=1400, kind="vlan", parent="enp5s0")
    metal, robot = W.off_cloud().links(nic, vlan), {"ROBOT_ENABLED": "true"}
    return Case(
        observe(metal.waiting(), OTHER.initialized(), ccm=hcloud_ccm(version="v1.19.0", env=robot)),
        observe(metal.external().with_node(provider_id="hrobot://321"), OTHER.initialized(), ccm=hcloud_ccm(env=robot)),
        {"ccm-rejects-node-ip w11 error manual", "ccm-version-broken - error manual"},
        {"ccm-rejects-node-ip": ["v1.24.0", "Upgrade"]},
    )


def vpn_address_on_a_cloud_server():
    eth0 = W.host.view.network.links[0]
    vpn = W.with_server(attachments=()).links(eth0, link("wg0", "10.99.0.3/24", kind="wireguard"))
    vpn = vpn.node_ip("10.99.0.3").reports("10.99.0.3")
    return Case(observe(vpn.waiting(), ccm=CCM), observe(vpn), {"ccm-rejects-node-ip w11 error manual"})


def server_named_otherwise():
    worker = W.with_server(name="w11.example.com")
    return Case(
        observe(worker.waiting(), ccm=CCM),
        observe(worker.initialized(), ccm=CCM),
        {"name-server-mismatch w11 error reregister", "node-deletion-risk w11 error reregister"},
        {"name-server-mismatch": ["Renaming the server to w11"]},
    )


def machine_that_the_ccm_deletes():
    metal = W.off_cloud().external()
    robot = hcloud_ccm(env={"ROBOT_ENABLED": "true"})
    return Case(
        observe(metal.without_node(), OTHER.initialized(), ccm=CCM),
        observe(metal.with_node(provider_id="hrobot://321"), OTHER.initialized(), ccm=robot),
        {"host-without-node w11 error manual"},
        {"host-without-node": ["Robot"]},
    )


def server_recreated_from_a_snapshot():
    return Case(
        observe(W.initialized().with_node(provider_id="hcloud://900"), ccm=CCM),
        observe(W.initialized(), ccm=CCM),
        {"provider-id-stale w11 error reregister", "node-deletion-risk w11 error reregister"},
    )


def embedded_controller_came_first():
    worker = W.rancher("rke2").runs(cloud_provider="external")
    return Case(
        observe(worker, ccm=CCM),
        observe(worker),
        {"provider-id-foreign w11 error reregister"},
        {"provider-id-foreign": ["disable-cloud-controller"]},
    )


def flag_added_after_joining():
    return Case(
        observe(W.external(), ccm=CCM), observe(W.initialized(), ccm=CCM), {"provider-id-missing w11 error reregister"}
    )


def setting_without_effect():
    lost = ShadowedSetting("node_ip", "10.0.0.11", "20-nodeip.conf", "/etc/default/kubelet sets the variable too")
    worker = W.with_kubelet(shadowed=(lost,)).declares(network_cidrs=NETWORK)
    return Case(
        observe(worker.node_ip(None).reports("203.0.113.11")),
        observe(worker),
        {"setting-shadowed w11 warning auto", "address-unexpected w11 error auto"},
        {"setting-shadowed": ["20-nodeip.conf", "/etc/default/kubelet"]},
    )


def name_flipped_at_a_reboot():
    now = machine(11, "w11.corp.example").rancher("rke2")
    before = W.rancher("rke2").with_node(ready=False, boot_id="earlier").without_host()
    return Case(
        observe(now.runs(node_name=None), before, OTHER.rancher("rke2").declares(node_name="w12")),
        observe(now),
        {"node-duplicate w11.corp.example error manual"},
    )


def rebuilt_host_locked_out():
    secrets = (NodePassword("w11", "w11.node-password.k3s", "uid"),)
    rebuilt = W.rancher().with_kubelet(registered_name=None).without_node()
    return Case(
        observe(rebuilt, OTHER.rancher(), node_passwords=secrets),
        observe(W.rancher(), OTHER.rancher(), node_passwords=secrets),
        {"node-password-orphaned w11 warning remove_stale_node"},
    )


def interface_name_lost_while_running():
    worker = W.rancher().runs(flannel_iface="eth1")
    stale, right = (UdevRule("70-persistent-net.rules", each, "eth1") for each in (mac(99), mac(11)))
    return Case(
        observe(worker.private_link("enp7s0", "10.0.0.11").with_network(udev_rules=(stale,))),
        observe(worker.private_link("eth1", "10.0.0.11").with_network(udev_rules=(right,))),
        {"interface-reference-stale w11 error auto"},
        {"interface-reference-stale": ["next start", "70-persistent-net.rules", "enp7s0"]},
    )


def attached_and_absent_in_the_guest():
    return Case(observe(W.links(W.host.view.network.links[0])), observe(W), {"interface-missing w11 error manual"})


def nic_present_and_unconfigured():
    worker = W.rancher().runs(flannel_iface="enp7s0")
    return Case(
        observe(worker.private_link("enp7s0")),
        observe(worker.private_link("enp7s0", "10.0.0.11")),
        {"interface-unconfigured w11 error configure_interface"},
        {"interface-unconfigured": ["nothing manages it"]},
    )


def private_only_server():
    worker = W.with_server(ipv4=None).links(link("eth1", "10.0.0.11", mac=mac(11))).with_network(default_routes=())
    return Case(
        observe(worker.rancher().runs(flannel_iface="eth0")),
        observe(worker.initialized(), ccm=CCM),
        {"interface-reference-stale w11 error auto"},
    )


def overlay_on_the_public_link():
    return Case(
        observe(W.annotated({FLANNEL_IP: "203.0.113.11"})),
        observe(W.annotated({FLANNEL_IP: "10.0.0.11"})),
        {"cni-address-mismatch w11 warning manual"},
    )


def one_cni_setting_for_different_nics():
    machines = W.private_link("enp35s0.4000", "10.0.0.11"), OTHER.private_link("enp7s0.4000", "10.0.0.12")
    return Case(
        observe(*machines, cni_settings=(CniSetting("flannel", "iface", "enp35s0.4000", "rke2-canal"),)),
        observe(*machines, cni_settings=(CniSetting("flannel", "iface-regex", r"\.4000$", "rke2-canal"),)),
        {"interface-reference-stale w12 error manual"},
    )


def cni_mtu_above_the_vswitchs():
    machines = W.private_link("ens10", "10.0.0.11", mtu=1400), OTHER
    return Case(
        observe(*machines, cni_settings=(CniSetting("cilium", "mtu", "1450", "cilium-config"),)),
        observe(*machines, cni_settings=(CniSetting("cilium", "mtu", "1400", "cilium-config"),)),
        {"cni-mtu-too-large w11 warning manual"},
        {"cni-mtu-too-large": ["1400 or less"]},
    )


def network_added_to_the_chart():
    helm = {"app.kubernetes.io/managed-by": "Helm"}
    ccm = hcloud_ccm(version="v1.19.0", env={ROUTES: ...}, labels=helm, ready=0)
    return Case(
        observe(W.initialized(), ccm=ccm, wanted={"image": CCM.image}),
        observe(W.initialized(), ccm=CCM),
        {"ccm-cluster-cidr-missing - error patch_ccm", "ccm-version-broken - error patch_ccm"},
        {"ccm-cluster-cidr-missing": ["Helm", 'args.cluster-cidr: "10.244.0.0/16"']},
    )


def node_ip_changed_on_an_etcd_member():
    server = W.with_server(attachments=()).node_ip("203.0.113.11").reports("203.0.113.11").rancher("rke2")
    server = server.rancher_server(etcd="203.0.113.11")
    return Case(
        observe(server.next_start(node_ip="10.0.0.11")),
        observe(server),
        {"etcd-peer-mismatch w11 error manual"},
        {"etcd-peer-mismatch": ["1 of 1 members"]},
    )


def control_plane_after_an_address_change():
    host = W.off_cloud().links(link("eth0", "192.168.10.25/24")).node_ip(None).reports("192.168.10.25")
    return Case(
        observe(host.control_plane("192.168.10.20"), api=False),
        observe(host.control_plane()),
        {"control-plane-address-stale w11 error readdress", "cluster-unreachable - error manual"},
        {"control-plane-address-stale": ["etcd.yaml", "kube-apiserver.yaml", "apiserver.crt", "kubelet.conf"]},
    )


def no_external_ip_without_a_controller():
    worker = W.off_cloud().declares(external_ips=("203.0.113.11",))
    return Case(
        observe(worker),
        observe(worker.external().reports("10.0.0.11", external=["203.0.113.11"])),
        {"external-ip-missing w11 error own_addresses"},
    )


def external_ip_moved_the_api_endpoint():
    server = W.rancher("rke2").rancher_server(etcd="10.0.0.11").runs(external_ip="203.0.113.11")
    server = server.reports("10.0.0.11", external=["203.0.113.11"])
    return Case(
        observe(server, api_endpoints=("203.0.113.11",)),
        observe(server.runs(advertise_address="10.0.0.11"), api_endpoints=("10.0.0.11",)),
        {"api-endpoint-unexpected w11 warning manual"},
        {"api-endpoint-unexpected": ["advertise-address"]},
    )


def inventory_filter_hides_a_server():
    ipv6_only = OTHER.with_server(ipv4=None, ipv6="2001:db8:12::1")
    return Case(observe(W.without_host(), ipv6_only), observe(W, ipv6_only), {"node-without-host w11 info manual"})


CASES = [
    pinned_to_the_public_address,
    floating_ip_wanted_as_external_ip,
    certificate_for_the_detected_address,
    nodes_on_different_networks,
    ccm_without_a_network,
    robot_server_on_a_vswitch,
    vpn_address_on_a_cloud_server,
    server_named_otherwise,
    machine_that_the_ccm_deletes,
    server_recreated_from_a_snapshot,
    embedded_controller_came_first,
    flag_added_after_joining,
    setting_without_effect,
    name_flipped_at_a_reboot,
    rebuilt_host_locked_out,
    interface_name_lost_while_running,
    attached_and_absent_in_the_guest,
    nic_present_and_unconfigured,
    private_only_server,
    overlay_on_the_public_link,
    one_cni_setting_for_different_nics,
    cni_mtu_above_the_vswitchs,
    network_added_to_the_chart,
    node_ip_changed_on_an_etcd_member,
    control_plane_after_an_address_change,
    no_external_ip_without_a_controller,
    external_ip_moved_the_api_endpoint,
    inventory_filter_hides_a_server,
]


@pytest.mark.parametrize("build", CASES)
def test_the_fault_is_found(build):
    case = build()
    result = Audit(case.broken)
    assert result.summary == case.findings
    for code, words in case.says.items():
        finding = result.one(code)
        text = f"{finding.message} {finding.expected} {finding.source} {finding.advice}"
        assert [word for word in words if word not in text] == []


@pytest.mark.parametrize("build", CASES)
def test_its_healthy_twin_yields_nothing(build):
    assert Audit(build().healthy).summary == set()
