"""Safety rules that only uncommon states reach."""

from dataclasses import replace

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cluster import NodeAddress
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import (
    AddressHolder,
    HostnameWriter,
    Unfinished,
)
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.fixes import (
    Readdress,
    SetAddresses,
    SetKubelet,
)
from tests.unit.audit.builder import NETWORK, audit, hcloud_ccm, link, machine

W, OTHER = machine(11), machine(12)
CCM = hcloud_ccm()
UNPINNED = W.runs(node_name=None)
PUBLIC = W.node_ip("203.0.113.11").reports("203.0.113.11")
RENAMED = W.declares(node_name="new")
EXTERNAL = {"external_ips": ("198.51.100.7",)}
LOST = W.control_plane("10.0.0.5")
HOLDERS = LOST.host.view.control_plane.holders
ETCD_SERVERS = AddressHolder("kube-apiserver.yaml", "--etcd-servers", ("10.0.0.5",), own=False)
MOVING = UNPINNED.control_plane(unfinished_move=("10.0.0.5", "10.0.0.11")).with_view(unfinished=Unfinished())
STALE_PLANE = "control-plane-address-stale"


@pytest.mark.parametrize(
    ("machines", "ccm", "code", "words"),
    [
        ([RENAMED, OTHER.with_kubelet(registered_name="w11").without_node()], None, "name-unexpected", "one Node"),
        ([PUBLIC.declares(network_cidrs=NETWORK).with_kubelet(next_start=None)], None, "address-unexpected", "unknown"),
        ([MOVING], None, "name-unpinned", "finish the move"),
        ([UNPINNED.with_kubelet(registered_name=None).without_node(), OTHER], None, "name-unpinned", "learn the name"),
        (
            [LOST.control_plane("10.0.0.5", external_etcd=True, holders=(*HOLDERS, ETCD_SERVERS))],
            None,
            STALE_PLANE,
            "external etcd",
        ),
        (
            [LOST.control_plane("10.0.0.5", holders=(*HOLDERS, replace(HOLDERS[0], addresses=("10.0.0.6",))))],
            None,
            STALE_PLANE,
            "several addresses",
        ),
        ([W.control_plane("fd00::5")], None, STALE_PLANE, "address family"),
        (
            [W.rancher().rancher_server("10.0.0.11").next_start(node_ip="203.0.113.11")],
            None,
            "etcd-peer-mismatch",
            "back to 10.0.0.11",
        ),
        ([RENAMED.with_kubelet(layout="kubeone-worker")], None, "name-unexpected", "machine-controller"),
        (
            [RENAMED.initialized().with_server(name="new").with_node(provider_id="hcloud://900")],
            CCM,
            "name-unexpected",
            "Re-register",
        ),
        ([RENAMED.off_cloud().external().with_node(provider_id="hrobot://1")], CCM, "name-unexpected", "join it again"),
        ([RENAMED.with_host(server=None).waiting()], CCM, "name-unexpected", "Hetzner inventory"),
        ([W.waiting().declares(external_ips=("203.0.113.11",))], CCM, "external-ip-missing", "The CCM reports"),
        (
            [W.rancher().rancher_server().node_ip(None).reports().declares(**EXTERNAL)],
            None,
            "external-ip-missing",
            "advertise-address",
        ),
    ],
)
def test_it_is_left_to_the_operator(machines, ccm, code, words):
    finding = audit(*machines, ccm=ccm).one(code, "w11")
    assert (finding.repair, finding.fixes) == ("manual", ())
    assert words in finding.advice


def test_an_unfinished_move_is_not_held_by_its_own_half_state():
    finding = audit(MOVING.node_ip("10.0.0.5").with_kubelet(start_problem="a file is missing")).one("repair-unfinished")
    assert (finding.repair, finding.fixes) == ("readdress", (Readdress("10.0.0.5", "10.0.0.11"),))


def test_an_interrupted_repair_is_finished_on_a_node_that_it_left_not_ready():
    half = W.with_view(unfinished=Unfinished()).with_node(ready=False)
    assert audit(half).summary == {"repair-unfinished w11 warning auto"}


def test_what_needs_no_restart_is_not_held_with_the_restarts():
    host = W.hostname("w11", HostnameWriter("DHCP", "dhclient")).with_kubelet(write_refusal="k0s cannot be written")
    assert audit(host).summary == {"hostname-unstable w11 info auto"}


def test_external_mode_is_put_back_where_the_addresses_are_ours():
    ours = W.external().declares(**EXTERNAL).reports("10.0.0.11", external=["198.51.100.7"])
    assert audit(ours.next_start(cloud_provider=None)).settings("restart-pending") == {"cloud_provider": "external"}


def test_external_mode_does_not_freeze_the_address_that_is_being_left():
    finding = audit(PUBLIC.declares(network_cidrs=NETWORK, **EXTERNAL)).one("external-ip-missing")
    assert SetAddresses((NodeAddress("InternalIP", "10.0.0.11"),)) in finding.fixes


def test_a_declared_address_overrules_a_pending_edit():
    host = W.plus_link("ens11", "10.0.1.11").off_cloud().next_start(node_ip="10.0.1.11")
    assert audit(host.declares(network_cidrs=NETWORK)).one("restart-pending").repair == "manual"
    declared = host.declares(network_cidrs=NETWORK, node_ips=("10.0.0.11",))
    assert audit(declared).settings("restart-pending") == {"node_ip": "10.0.0.11"}


@pytest.mark.parametrize(
    "host",
    [W.control_plane("203.0.113.11").next_start(node_ip=None), W.rancher().rancher_server().next_start(node_ip=None)],
)
def test_pinning_the_address_in_use_is_all_that_a_control_plane_needs(host):
    finding = audit(host).one("node-ip-unpinned")
    assert finding.repair == "auto"
    assert [type(fix) for fix in finding.fixes] == [SetKubelet]


def test_flannel_follows_a_move_between_private_networks():
    host = W.rancher().off_cloud().plus_link("eth2", "192.168.0.11/24").runs(flannel_iface="ens10")
    settings = audit(host.declares(network_cidrs=("192.168.0.0/24",))).settings("address-unexpected")
    assert settings == {"node_ip": "192.168.0.11", "flannel_iface": "eth2"}


def test_a_vip_that_was_autodetected_is_reported():
    host = W.off_cloud().links(link("eth0", "10.0.0.100/32", "10.0.0.11/24")).node_ip(None).reports("10.0.0.100")
    assert audit(host).summary == {"address-unexpected w11 warning manual"}
    assert audit(host.declares(network_cidrs=NETWORK)).settings("address-unexpected") == {"node_ip": "10.0.0.11"}
