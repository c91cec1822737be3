"""Joining hosts to Nodes, and judging with whatever views there are."""

from dataclasses import replace

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cluster import NodeAddress
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import Identity, Kubelet
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.findings import NodeRow
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.fixes import SetAddresses
from tests.unit.audit.builder import NETWORK, Audit, audit, hcloud_ccm, mac, machine, observe

W, OTHER = machine(11), machine(12)
CCM = hcloud_ccm()
STALE = W.initialized().reports("10.0.0.5", external=["203.0.113.11"])
ALIAS = W.with_host(name="alias")
NO_CERTIFICATE = ALIAS.with_kubelet(registered_name=None).runs(node_name="other")


@pytest.mark.parametrize(
    "each",
    [
        ALIAS.with_node(system_uuid=None, boot_id=None),
        NO_CERTIFICATE.with_node(system_uuid=None),
        NO_CERTIFICATE.with_node(system_uuid="UUID-11", boot_id="earlier"),
        ALIAS.with_kubelet(registered_name=None).with_node(system_uuid=None, boot_id=None),
        ALIAS.uninspected(),
        ALIAS.initialized().uninspected().with_server(name="renamed"),
        ALIAS.uninspected().with_server(name="renamed"),
        ALIAS.uninspected().with_server(name="w11.example.com").reports(),
    ],
)
def test_a_host_finds_its_node(each):
    pairs = [(row.host, row.node) for row in audit(each, OTHER).verdict.nodes]
    assert pairs == [("alias", "w11"), ("w12", "w12")]


def test_a_reused_address_does_not_pair_a_new_server_with_an_old_node():
    old = OTHER.initialized().reports("10.0.0.11").without_host()
    rows = audit(W.uninspected().without_node(), old).verdict.nodes
    assert [(row.host, row.node) for row in rows] == [("w11", None), (None, "w12")]


def test_a_row_shows_the_link_and_the_addresses():
    assert audit(W.initialized()).verdict.nodes == (
        NodeRow("w11", "w11", "kubeadm", "ens10", ("10.0.0.11",), ("203.0.113.11",)),
    )


def test_a_ready_node_of_another_machine_is_a_duplicate_name():
    taken = W.with_node(system_uuid="other", boot_id="other")
    assert audit(taken, OTHER).summary == {"name-duplicate w11 error manual"}
    assert audit(taken.with_node(ready=False), OTHER).summary == set()


def test_saved_nodes_of_another_cluster_are_noticed_without_a_ca():
    strangers = [each.with_node(system_uuid=f"x{n}", boot_id=f"x{n}") for n, each in enumerate((W, OTHER))]
    assert audit(*strangers, ca_fingerprints=()).summary == {"cluster-mismatch - error manual"}


def test_saved_nodes_alone_show_a_stale_address_by_its_annotation():
    result = audit(STALE.without_host(), ccms=None)
    assert result.summary == {"address-stale w11 error auto"}
    assert result.one("address-stale").fixes == (SetAddresses((NodeAddress("InternalIP", "10.0.0.11"),)),)
    assert "no inventory" in result.unchecked
    assert "workloads could not be read" in result.unchecked


def test_saved_nodes_alone_show_a_certificate_for_the_wrong_address():
    agent = W.rancher("rke2", embedded=False).initialized().node_ip("203.0.113.11").without_host()
    assert audit(agent, ccms=None).summary == {"certificate-san-missing w11 error manual"}


def test_saved_nodes_alone_show_the_odd_address_family():
    dual = [each.reports(*each.node.internal_ips, f"fd00::{n}") for n, each in enumerate((W, OTHER), 1)]
    odd = machine(13).reports("fd00::3", "10.0.0.13")
    assert audit(*(each.without_host() for each in (*dual, odd))).summary == {"address-family-order w13 warning manual"}


def test_a_cloud_record_alone_shows_a_stale_address_and_is_not_enough_to_patch_it():
    result = audit(STALE.node_ip("10.0.0.5").uninspected(), ccm=CCM)
    assert result.summary == {"address-stale w11 error manual"}
    assert result.one("address-stale").expected == "10.0.0.11"
    assert "w11 not inspected" in result.unchecked


def test_an_unreachable_host_leaves_its_node_and_the_others_judged():
    result = audit(STALE.with_host(view=None, error="timed out"), OTHER.initialized().runs(node_name=None), ccm=CCM)
    assert result.summary == {
        "host-unreachable w11 error manual",
        "address-stale w11 error auto",
        "name-unpinned w12 info auto",
    }
    assert "w11: Links" in result.unchecked


def test_with_the_api_down_the_hosts_are_still_judged():
    result = audit(W.runs(node_name=None).hostname("renamed"), OTHER.node_ip("10.0.0.99"), api=False)
    assert result.summary == {
        "cluster-unreachable - error manual",
        "name-drift w11 error manual",
        "node-ip-invalid w12 error manual",
    }
    assert "cluster: Nodes" in result.unchecked


def test_where_no_cluster_is_wanted_its_absence_is_no_finding():
    assert Audit(replace(observe(W), cluster=None)).verdict.findings == ()


@pytest.mark.parametrize(
    ("observations", "words"),
    [
        (observe(W.with_view(root=False)), "without root"),
        (observe(W.with_view(unchecked=("PyYAML is missing",))), "w11: PyYAML is missing"),
        (observe(W.with_kubelet(next_start=None)), "next start"),
        (observe(W, unchecked=("Secrets are forbidden",)), "cluster: Secrets are forbidden"),
        (observe(W.initialized().off_cloud(), ccm=CCM), "no Hetzner record of w11"),
        (observe(W.with_host(server=None).declares(network_name="cluster")), "needs a Hetzner inventory"),
        (observe(W.initialized(), ccm=hcloud_ccm(version="latest")), "version"),
        (observe(W.initialized(), ccm=hcloud_ccm(env={"HCLOUD_NETWORK": None})), "HCLOUD_NETWORK could not be read"),
        (observe(W, wanted={"image": "x"}), "no Hetzner CCM"),
    ],
)
def test_a_gap_is_listed_and_is_no_finding(observations, words):
    result = Audit(observations)
    assert words in result.unchecked
    assert result.summary == set()


def test_with_every_view_nothing_is_unchecked():
    assert audit(W.initialized(), ccm=CCM).unchecked == audit(W.off_cloud()).unchecked == ""


def recorded(**fields):
    return W.initialized().with_server(attachments=(replace(W.host.server.attachments[0], **fields),))


@pytest.mark.parametrize(
    "cached",
    [
        W.initialized().with_server(id=900, name="old"),
        recorded(mac=mac(99)),
        recorded(ip="10.0.0.5"),
        recorded(ip="10.0.0.5", mac=mac(99)),
        recorded(ip="10.0.0.5", mac=None, ip_range=None),
    ],
)
@pytest.mark.parametrize("declared", [{"network_cidrs": NETWORK}, {"network_name": "cluster"}])
def test_a_cloud_record_that_the_host_contradicts_is_not_used(cached, declared):
    result = audit(cached.declares(**declared), ccm=CCM)
    assert result.summary == set()
    assert "--flush-cache" in result.unchecked


def test_a_limited_run_reports_the_chosen_hosts_and_the_cluster():
    outside = OTHER.initialized().reports("10.0.0.11").uninspected().with_host(chosen=False)
    result = audit(
        W.initialized(),
        outside,
        machine(13).initialized().without_host(),
        ccm=hcloud_ccm(version="v1.30.0"),
        limited=True,
    )
    assert result.summary == {"address-duplicate w11 error manual", "ccm-version-broken - error manual"}
    assert "w12 inside --limit" in result.one("address-duplicate").advice
    assert [row.host for row in result.verdict.nodes] == ["w11"]
    assert result.unchecked == ""


def test_a_host_that_has_not_joined_is_pinned_to_its_servers_name_and_network():
    fresh = W.with_view(kubelet=Kubelet("k3s", installed=False, next_start=Identity())).hostname("ubuntu")
    result = audit(fresh.with_host(name="alias").without_node(), OTHER)
    assert result.summary == {"name-unpinned alias info auto", "node-ip-unpinned alias warning auto"}
    assert result.settings("name-unpinned") == {"node_name": "w11"}
    assert result.settings("node-ip-unpinned") == {"node_ip": "10.0.0.11"}


def test_saved_nodes_alone_show_the_one_that_is_public():
    nodes = [each.without_host() for each in (W, OTHER, machine(13).reports("203.0.113.13"))]
    assert audit(*nodes).summary == {"address-unexpected w13 warning manual"}
    assert audit(*nodes[1:]).summary == set()


def test_saved_nodes_alone_show_a_shared_provider_id():
    nodes = [each.initialized().with_node(provider_id="hcloud://1011").without_host() for each in (W, OTHER)]
    assert audit(*nodes).summary == {"provider-id-stale w11 error manual", "provider-id-stale w12 error manual"}


def test_a_network_declared_with_no_inventory_applies_to_every_node():
    saved = observe(W.without_host(), OTHER.reports("192.168.0.12").without_host())
    assert Audit(replace(saved, network_cidrs=NETWORK)).summary == {"address-unexpected w12 error manual"}
