"""What must never be repaired, or not yet."""

from dataclasses import replace

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cluster import Ccm, NodeAddress
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import (
    HostnameWriter,
    UdevRule,
    Unfinished,
)
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.fixes import (
    CorrectUdevRule,
    GuardHostname,
    Readdress,
    RemoveNode,
    Reregister,
    SetAddresses,
    SetKubelet,
)
from tests.unit.audit.builder import NETWORK, audit, hcloud_ccm, link, mac, machine

W, OTHER = machine(11), machine(12)
ETH0, ENS10 = W.host.view.network.links
CCM = hcloud_ccm()
UNPINNED = W.runs(node_name=None)
PUBLIC = W.node_ip("203.0.113.11").reports("203.0.113.11")
DEAD = UNPINNED.initialized().with_node(provider_id="hcloud://900")


def assert_manual(finding, words):
    assert (finding.repair, finding.fixes) == ("manual", ())
    assert words in finding.advice


@pytest.mark.parametrize(
    ("held", "words"),
    [
        (UNPINNED.with_view(root=False), "--become"),
        (UNPINNED.with_kubelet(write_refusal="k0s cannot be written"), "By hand, set node-name to w11"),
        (UNPINNED.with_kubelet(start_problem="config.yaml is missing"), "config.yaml is missing"),
        (UNPINNED.with_node(ready=False), "not Ready"),
        (UNPINNED.without_node(), "register a new Node"),
        (UNPINNED.next_start(node_ip="203.0.113.11"), "would move the node"),
        (UNPINNED.external().next_start(cloud_provider=None), "drops --cloud-provider"),
        (UNPINNED.rancher().next_start(external_ip="nonsense"), "not an IP address"),
        (UNPINNED.rancher().rancher_server("10.0.0.11").next_start(advertise_address="203.0.113.11"), "API server's"),
        (UNPINNED.with_network(links=()), "links are unknown"),
    ],
)
def test_a_restart_is_held(held, words):
    assert audit(UNPINNED, OTHER).one("name-unpinned").repair == "auto"
    assert_manual(audit(held, OTHER).one("name-unpinned"), words)


def test_with_no_api_only_a_stopped_kubelet_is_repaired():
    assert_manual(audit(UNPINNED, api=False).one("name-unpinned"), "API server")
    assert audit(UNPINNED.stopped(), api=False).one("name-unpinned").repair == "auto"


def test_a_restart_waits_for_reregister_where_the_ccm_would_delete_the_node():
    finding = audit(DEAD, ccm=CCM).one("name-unpinned")
    assert finding.repair == "reregister"
    assert Reregister("hcloud://1011") in finding.fixes


@pytest.mark.parametrize("ccms", [None, ()])
def test_a_ccm_that_cannot_be_seen_deletes_nodes_too(ccms):
    assert audit(DEAD, ccms=ccms).one("name-unpinned").repair == "reregister"


def test_with_no_ccm_a_dead_provider_id_blocks_no_restart():
    result = audit(UNPINNED.runs(provider_id="hcloud://900").with_node(provider_id="hcloud://900"))
    assert result.summary == {"name-unpinned w11 info auto", "provider-id-stale w11 error reregister"}
    assert result.settings("provider-id-stale") == {"provider_id": "hcloud://1011"}


def test_a_status_patch_is_not_offered_where_the_ccm_would_undo_it():
    swapped = W.initialized().with_node(provider_id="hcloud://1012").reports("10.0.0.12")
    result = audit(swapped, OTHER.without_node().stopped(), ccm=CCM)
    assert result.summary == {"address-stale w11 error reregister", "provider-id-stale w11 error reregister"}


def test_a_k3s_servers_node_is_never_deleted():
    server = W.rancher(embedded=False).rancher_server("10.0.0.11").initialized().with_node(provider_id="hcloud://900")
    assert {finding.repair for finding in audit(server.runs(node_name=None), ccm=CCM).findings} == {"manual"}


def test_a_node_is_not_recreated_for_a_ccm_that_would_reject_it():
    vpn = DEAD.plus_link("wg0", "100.64.0.3/24", kind="wireguard").node_ip("100.64.0.3").reports("100.64.0.3")
    assert_manual(audit(vpn, ccm=CCM).one("provider-id-stale"), "would reject")


def test_a_restart_brings_the_pins_that_keep_it_harmless():
    drifted = PUBLIC.declares(network_cidrs=NETWORK).runs(node_name=None).hostname("renamed")
    assert audit(drifted).settings("address-unexpected") == {"node_ip": "10.0.0.11", "node_name": "w11"}
    flag_removed = UNPINNED.next_start(node_ip=None)
    assert audit(flag_removed).settings("name-unpinned") == {"node_ip": "10.0.0.11", "node_name": "w11"}
    stale_link = UNPINNED.rancher().runs(flannel_iface="enp7s0")
    assert audit(stale_link).settings("name-unpinned")["flannel_iface"] == "ens10"


def test_a_working_address_moves_only_when_declared():
    assert audit(PUBLIC).summary == {"address-unexpected w11 warning manual"}
    assert audit(PUBLIC.declares(node_ips=("10.0.0.11",))).summary == {"address-unexpected w11 error auto"}


def test_a_move_in_external_mode_patches_the_status_too():
    finding = audit(PUBLIC.external().declares(network_cidrs=NETWORK)).one("address-unexpected")
    assert SetAddresses((NodeAddress("InternalIP", "10.0.0.11"),)) in finding.fixes


def test_a_move_waits_for_a_ccm_that_would_reject_it():
    declared = PUBLIC.initialized().declares(network_cidrs=NETWORK)
    without = hcloud_ccm(env={"HCLOUD_NETWORK": ...})
    assert audit(declared, ccm=without).one("address-unexpected").repair == "patch_ccm"
    assert_manual(audit(declared, ccm=hcloud_ccm(env={"HCLOUD_NETWORK": "7"})).one("address-unexpected"), "reject")


def test_another_vendors_addresses_are_left_alone():
    host = W.off_cloud().external().with_node(provider_id="openstack:///a").declares(external_ips=("198.51.100.7",))
    assert audit(host.reports("10.0.0.5")).summary == {
        "address-stale w11 error manual",
        "external-ip-unavailable w11 warning manual",
    }


@pytest.mark.parametrize(
    "host",
    [
        W.off_cloud().links(ETH0),
        W.off_cloud().links(ETH0, link("wg0", "10.99.0.3/24", kind="wireguard")),
        W.off_cloud().links(ETH0, link("ens10", "10.0.0.21"), link("ens11", "10.0.0.22")),
    ],
)
def test_a_lost_address_is_not_replaced_by_a_guess(host):
    assert_manual(audit(host).one("address-stale"), "nodeanchor_network")


def test_a_lost_address_is_replaced_by_its_neighbour():
    result = audit(W.off_cloud().private_link("ens10", "10.0.0.21"))
    assert result.summary == {"address-stale w11 error auto"}
    assert result.settings("address-stale") == {"node_ip": "10.0.0.21"}


def test_a_typo_does_not_pin_the_public_address():
    typo = W.off_cloud().node_ip("10.0.0.11/32").reports("203.0.113.11")
    assert_manual(audit(typo).one("node-ip-invalid"), "not pinned as a fallback")
    assert audit(typo.declares(network_cidrs=NETWORK)).settings("node-ip-invalid") == {"node_ip": "10.0.0.11"}


def test_several_fitting_addresses_are_listed():
    result = audit(PUBLIC.off_cloud().plus_link("ens11", "10.0.1.11").declares(network_cidrs=NETWORK))
    assert result.summary == {"interface-ambiguous w11 warning manual", "address-unexpected w11 error manual"}
    assert "10.0.0.11 on ens10, 10.0.1.11 on ens11" in result.one("interface-ambiguous").message


def test_a_declared_address_that_the_host_lacks_is_the_only_finding():
    assert audit(W.declares(node_ips=("10.0.0.99",))).summary == {"node-ip-invalid w11 error manual"}


def test_a_move_keeps_the_other_family_and_the_order():
    host = W.links(link("eth0", "203.0.113.11", "2001:db8::1/64"), ENS10).declares(network_cidrs=NETWORK)
    host = host.node_ip("2001:db8::1,203.0.113.11").reports("2001:db8::1", "203.0.113.11")
    assert audit(host).settings("address-unexpected") == {"node_ip": "2001:db8::1,10.0.0.11"}
    reordered = host.rancher().with_kubelet(serving_ips=()).declares(node_ips=("10.0.0.11", "2001:db8::1"))
    assert_manual(audit(reordered).one("address-unexpected"), "another order")


def test_a_control_plane_moves_only_through_readdress():
    plane = PUBLIC.control_plane().declares(network_cidrs=NETWORK)
    finding = audit(plane).one("address-unexpected")
    assert finding.repair == "readdress"
    assert Readdress("203.0.113.11", "10.0.0.11") in finding.fixes
    assert_manual(audit(plane.control_plane(has_ca_key=False)).one("address-unexpected"), "CA keys")
    assert_manual(audit(plane.with_kubelet(layout="kops")).one("address-unexpected"), "installer")
    assert_manual(audit(plane.with_view(control_plane=None)).one("address-unexpected"), "installer")
    assert audit(plane.control_plane("10.0.0.11")).one("address-unexpected").repair == "auto"


def test_an_api_server_left_on_the_public_address_follows_its_node():
    plane = W.control_plane("203.0.113.11")
    assert audit(plane, api_endpoints=("203.0.113.11",)).summary == {"api-endpoint-unexpected w11 warning manual"}
    declared = audit(plane.declares(network_cidrs=NETWORK), api_endpoints=("203.0.113.11",))
    assert Readdress("203.0.113.11", "10.0.0.11") in declared.one("api-endpoint-unexpected").fixes


def test_an_interrupted_readdress_is_finished_with_no_api():
    plane = W.control_plane(unfinished_move=("10.0.0.5", "10.0.0.11")).with_view(unfinished=Unfinished())
    assert Readdress("10.0.0.5", "10.0.0.11") in audit(plane, api=False).one("control-plane-address-stale").fixes


@pytest.mark.parametrize(("etcd", "words"), [("203.0.113.11", "etcd member"), (None, "move the API server")])
def test_a_k3s_server_never_moves(etcd, words):
    server = PUBLIC.rancher().rancher_server(etcd).declares(network_cidrs=NETWORK)
    assert_manual(audit(server).one("address-unexpected"), words)


def test_an_edit_that_would_strand_an_etcd_member_is_undone_if_its_address_is_declared():
    server = W.rancher().rancher_server("10.0.0.11").next_start(node_ip="203.0.113.11").declares(network_cidrs=NETWORK)
    assert audit(server).summary == {"etcd-peer-mismatch w11 error auto"}
    assert audit(server).settings("etcd-peer-mismatch") == {"node_ip": "10.0.0.11"}


def test_an_external_ip_never_moves_a_k3s_servers_api_endpoint():
    agent = W.rancher().declares(external_ips=("198.51.100.7",))
    assert audit(agent).settings("external-ip-missing") == {"external_ip": "198.51.100.7"}
    assert audit(agent.rancher_server()).settings("external-ip-missing")["advertise_address"] == "10.0.0.11"


@pytest.mark.parametrize(
    ("others", "options", "expected"),
    [
        ([OTHER.initialized()], {"ccm": CCM}, "external-ip-unavailable"),
        ([OTHER.initialized()], {}, "external-ip-unavailable"),
        (
            [],
            {"ccm": Ccm("Deployment", "kube-system", "x", "x", "x", args=("--cloud-provider=aws",))},
            "external-ip-unavailable",
        ),
        ([], {"ccms": None}, "external-ip-missing"),
    ],
)
def test_addresses_are_not_taken_over_where_a_ccm_may_own_them(others, options, expected):
    assert audit(W.declares(external_ips=("198.51.100.7",)), *others, **options).one(expected).repair == "manual"


@pytest.mark.parametrize("args", [(), ("--cloud-provider=kubevip",), ("--cloud-provider=x", "--controllers=service")])
def test_a_controller_for_load_balancers_owns_no_address(args):
    balancer = Ccm("Deployment", "kubelb", "kubelb-ccm", "manager", "kubermatic/kubelb-ccm:v1", args=args)
    assert audit(W.declares(external_ips=("198.51.100.7",)), ccm=balancer).summary == {
        "external-ip-missing w11 error own_addresses"
    }


def test_the_taint_is_left_to_a_ccm_that_may_yet_come():
    assert audit(W.waiting()).summary == {"node-uninitialized w11 error own_addresses"}
    assert audit(W.waiting().allows("own_addresses"), ccms=None).summary == {"node-uninitialized w11 error manual"}


@pytest.mark.parametrize(
    ("host", "words"),
    [
        (W.private_link("ens10", managers=("hc-utils",)), "hc-utils"),
        (W.private_link("ens10", "10.0.0.21/16"), "refresh the inventory"),
        (W.private_link("ens10").off_cloud().declares(network_cidrs=NETWORK), "MAC"),
    ],
)
def test_a_link_is_not_configured_over_something_else(host, words):
    assert_manual(audit(host).one("interface-unconfigured"), words)


def test_a_stale_udev_rule_is_corrected_only_while_the_link_has_its_name():
    rule = UdevRule("70.rules", mac(99), "ens10")
    assert audit(W.with_network(udev_rules=(rule,))).one("interface-reference-stale").fixes == (
        CorrectUdevRule(rule, mac(11)),
    )
    due = W.rancher().runs(flannel_iface="eth1").with_network(udev_rules=(UdevRule("70.rules", mac(11), "eth1"),))
    assert_manual(audit(due).one("interface-reference-stale"), "Reboot")


def test_flannel_is_not_taken_off_a_vpn():
    host = UNPINNED.rancher().plus_link("wg0", "10.99.0.3/24", kind="wireguard").runs(flannel_iface="wg0")
    result = audit(host)
    assert result.summary == {"interface-reference-stale w11 warning manual", "name-unpinned w11 info auto"}
    assert result.settings("name-unpinned") == {"node_name": "w11"}


def test_flannel_follows_a_move():
    host = PUBLIC.rancher().runs(flannel_iface="eth0").declares(network_cidrs=NETWORK)
    assert audit(host).summary == {"address-unexpected w11 error auto"}
    assert audit(host).settings("address-unexpected") == {"node_ip": "10.0.0.11", "flannel_iface": "ens10"}


@pytest.mark.parametrize(
    ("host", "options", "words"),
    [
        (W.control_plane(), {}, "control plane"),
        (W.annotated({"cluster.x-k8s.io/machine": "m"}), {}, "Cluster API"),
        (W.with_node(labels={"rke.cattle.io/machine": "m"}), {}, "Rancher"),
        (W.with_node(labels={"machine-controller/owned-by": "m"}), {}, "machine-controller"),
        (W.initialized(), {"ccm": CCM}, "could not match"),
        (W.uninspected(), {}, "SSH"),
    ],
)
def test_a_rename_is_refused(host, options, words):
    assert_manual(audit(host.declares(node_name="new"), **options).one("name-unexpected"), words)


def test_a_rename_under_a_ccm_goes_to_the_servers_name_unless_that_is_taken():
    host = W.initialized().with_server(name="new").declares(node_name="new")
    assert audit(host, ccm=CCM).summary == {"name-unexpected w11 warning rename_node"}
    assert_manual(audit(host, machine(12, "new").initialized(), ccm=CCM).one("name-unexpected"), "Another Node")


def test_a_guard_never_makes_a_drifted_name_last():
    writer = HostnameWriter("cloud-init", "user-data", "w11")
    result = audit(UNPINNED.hostname("renamed", writer))
    assert result.summary == {"name-drift w11 error auto", "hostname-unstable w11 info auto"}
    assert (
        audit(UNPINNED.hostname("w11", replace(writer, would_set="other"))).one("hostname-unstable").severity
        == "warning"
    )
    assert result.settings("hostname-unstable") == {"node_name": "w11"}
    assert audit(W.hostname("other", writer)).summary == {"hostname-unstable w11 info auto"}
    assert audit(W.hostname("other", writer)).one("hostname-unstable").fixes == (GuardHostname(),)
    stubborn = W.hostname("other", replace(writer, preventable=False))
    assert_manual(audit(stubborn).one("hostname-unstable"), "user-data")


def test_only_a_silent_worker_with_an_unknown_server_is_offered_for_removal():
    gone = OTHER.initialized().with_node(ready=False).without_host()
    assert audit(W.initialized(), gone).one("node-without-host").fixes == (RemoveNode("w12", "uid-12", 1012),)
    for kept in (
        gone.with_node(ready=True),
        gone.with_node(provider_id=None),
        gone.with_node(labels={"node-role.kubernetes.io/etcd": "true"}),
    ):
        assert audit(W.initialized(), kept).one("node-without-host").repair == "manual"


def test_an_address_reused_from_a_deleted_server_asks_for_that_nodes_removal():
    gone = OTHER.initialized().with_node(ready=False).reports("10.0.0.11").without_host()
    result = audit(W.initialized(), gone)
    assert (result.one("address-duplicate", "w11").repair, result.one("address-duplicate", "w11").fixes) == (
        "remove_stale_node",
        (),
    )


def test_nothing_is_repaired_on_hosts_that_claim_one_node():
    copy = OTHER.with_kubelet(registered_name="w11").runs(node_name=None).hostname("renamed").without_node()
    assert audit(UNPINNED, copy).summary == {
        "name-duplicate w11 error manual",
        "name-duplicate w12 error manual",
        "name-drift w12 error manual",
    }


def test_nothing_is_repaired_with_the_kubeconfig_of_another_cluster():
    stranger = OTHER.with_kubelet(ca_fingerprints=("other",))
    assert audit(UNPINNED, stranger).summary == {"cluster-mismatch - error manual", "name-unpinned w11 info manual"}


@pytest.mark.parametrize("locked", [False, True])
def test_an_interrupted_rename_is_left_to_its_saved_copy(locked):
    half = W.next_start(node_name="new").stopped().with_view(unfinished=Unfinished("run", locked, ("rename",)))
    result = audit(half.declares(node_name="new").without_node(), OTHER)
    assert result.summary == {"repair-unfinished w11 warning auto"}
    assert result.one("repair-unfinished").fixes == (SetKubelet(),)


def test_of_two_opt_ins_the_one_that_is_lacking_is_named():
    plane = PUBLIC.control_plane().private_link("ens10", up=False).declares(network_cidrs=NETWORK)
    assert audit(plane.allows("readdress")).one("address-unexpected").repair == "configure_interface"
    assert audit(plane.allows("configure_interface")).one("address-unexpected").repair == "readdress"


def test_a_stale_node_does_not_move_a_control_plane_that_works():
    plane = W.control_plane("203.0.113.11").external().node_ip("10.0.0.5").reports("10.0.0.5").allows("readdress")
    finding = audit(plane).one("address-stale")
    assert finding.repair == "auto"
    assert not any(isinstance(fix, Readdress) for fix in finding.fixes)


def test_a_control_plane_is_not_moved_while_the_ccm_would_delete_its_node():
    plane = PUBLIC.control_plane().initialized().with_node(provider_id="hcloud://900").declares(network_cidrs=NETWORK)
    assert_manual(audit(plane, ccm=CCM).one("address-unexpected"), "Re-register it first")


def test_a_pending_edit_that_moves_nothing_is_applied():
    assert audit(W.next_start(cloud_provider="external")).summary == {"restart-pending w11 warning auto"}
    assert audit(W.next_start(node_ip="203.0.113.11")).summary == {"restart-pending w11 warning manual"}


def test_an_invalid_hostname_is_kept_from_the_node():
    result = audit(UNPINNED.hostname("w_11"))
    assert result.summary == {"name-invalid w11 error auto"}
    assert result.settings("name-invalid") == {"node_name": "w11"}


def test_a_node_with_no_address_gets_the_networks_unless_a_ccm_has_to_report_it():
    assert audit(W.external().node_ip(None).reports()).settings("address-missing") == {"node_ip": "10.0.0.11"}
    public_only = W.node_ip(None).reports().initialized()
    assert audit(public_only, ccm=hcloud_ccm(env={"HCLOUD_NETWORK": ...})).summary == {
        "address-missing w11 warning manual"
    }
