from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cluster import NodeAddress
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.fixes import (
    ConfigureInterface,
    PatchCcm,
    RemoveUninitializedTaint,
    RenameNode,
    Reregister,
    SetAddresses,
)
from tests.unit.audit.builder import NETWORK, audit, hcloud_ccm, machine

CP1 = machine(4, "cp1").control_plane().initialized()
CP2 = machine(5, "cp2").control_plane().initialized()
RESTORED = CP1.reports("10.0.0.5", external=["203.0.113.4"])
STATUS_PATCH = SetAddresses((NodeAddress("InternalIP", "10.0.0.4"),))


def test_a_restored_control_plane_gets_its_address_without_readdress():
    result = audit(RESTORED, CP2, ccm=hcloud_ccm())
    assert result.summary == {
        "address-stale cp1 error auto",
        "address-duplicate cp1 error auto",
        "address-duplicate cp2 error auto",
    }
    assert STATUS_PATCH in result.one("address-stale").fixes
    assert result.settings("address-stale") == {"node_ip": "10.0.0.4"}
    assert result.one("address-duplicate", "cp2").fixes == ()


def test_with_a_dead_provider_id_only_the_status_is_patched():
    result = audit(RESTORED.with_node(provider_id="hcloud://900"), CP2, ccm=hcloud_ccm())
    assert result.summary == {
        "address-stale cp1 error auto",
        "address-duplicate cp1 error auto",
        "address-duplicate cp2 error auto",
        "provider-id-stale cp1 error reregister",
        "node-deletion-risk cp1 error reregister",
    }
    assert result.one("address-stale").fixes == result.one("address-duplicate", "cp1").fixes == (STATUS_PATCH,)
    assert result.one("provider-id-stale").fixes == (Reregister("hcloud://1004"),)


def test_a_restored_node_also_loses_the_old_servers_public_address():
    result = audit(CP1.reports("10.0.0.5", external=["203.0.113.99"]), ccm=hcloud_ccm())
    addresses = (NodeAddress("InternalIP", "10.0.0.4"), NodeAddress("ExternalIP", "203.0.113.4"))
    assert SetAddresses(addresses) in result.one("address-stale").fixes


def test_a_ccm_with_routes_and_no_cidr_is_given_the_pod_cidr():
    ccm = hcloud_ccm(env={"HCLOUD_NETWORK_ROUTES_ENABLED": ...}, ready=0)
    result = audit(machine(11).waiting(), ccm=ccm)
    assert result.summary == {"ccm-cluster-cidr-missing - error patch_ccm", "node-uninitialized w11 error patch_ccm"}
    assert result.one("ccm-cluster-cidr-missing").fixes == (PatchCcm(ccm, {"cluster-cidr": "10.244.0.0/16"}),)


def test_workers_on_their_public_address_move_whatever_their_nic_is_called():
    amd = machine(11).private_link("enp7s0", "10.0.0.11").node_ip(None).reports("203.0.113.11")
    static = machine(12).off_cloud().node_ip(None).reports("203.0.113.12")
    result = audit(amd.declares(network_name="cluster"), static.declares(network_cidrs=NETWORK))
    assert result.summary == {"address-unexpected w11 error auto", "address-unexpected w12 error auto"}
    assert result.settings("address-unexpected", "w11") == {"node_ip": "10.0.0.11"}
    assert result.settings("address-unexpected", "w12") == {"node_ip": "10.0.0.12"}
    assert result.one("address-unexpected", "w11").source == "autodetected from the default route"


def test_k3s_configured_for_another_server_types_nic_is_repaired_with_no_api():
    intel = machine(11).rancher().runs(node_ip=None, flannel_iface="enp7s0").private_link("ens10", up=False).stopped()
    result = audit(intel, api=False)
    assert result.summary == {
        "cluster-unreachable - error manual",
        "interface-unconfigured w11 error configure_interface",
        "interface-reference-stale w11 error configure_interface",
    }
    for code in ("interface-unconfigured", "interface-reference-stale"):
        assert ConfigureInterface("86:00:00:00:00:0b", "10.0.0.11") in result.one(code).fixes
        assert result.settings(code) == {"node_ip": "10.0.0.11", "flannel_iface": "ens10"}


def test_a_renamed_host_keeps_its_registered_name():
    result = audit(machine(11).runs(node_name=None).hostname("w11.example.test"))
    assert result.summary == {"name-drift w11 error auto"}
    assert result.settings("name-drift") == {"node_name": "w11"}


def test_the_odd_name_is_reported_and_renamed_once_declared():
    others = machine(12, "w12.example.test"), machine(13, "w13.example.test")
    assert audit(machine(11), *others).summary == {"name-mixed w11 warning manual"}
    result = audit(machine(11).declares(node_name="w11.example.test"), *others)
    assert result.summary == {"name-unexpected w11 warning rename_node"}
    assert result.one("name-unexpected").fixes == (RenameNode("w11.example.test"),)


def test_a_plain_kubelet_gets_an_external_ip_through_external_mode():
    result = audit(machine(11).control_plane().declares(external_ips=("198.51.100.7",)))
    assert result.summary == {"external-ip-missing w11 error own_addresses"}
    assert result.settings("external-ip-missing") == {"cloud_provider": "external", "node_ip": "10.0.0.11"}
    assert SetAddresses((NodeAddress("ExternalIP", "198.51.100.7"),)) in result.one("external-ip-missing").fixes


def test_a_recreated_node_whose_addresses_we_own_is_mended_without_a_restart():
    result = audit(machine(11).waiting().declares(external_ips=("198.51.100.7",)))
    assert result.summary == {"external-ip-missing w11 error auto", "node-uninitialized w11 error auto"}
    patch = SetAddresses((NodeAddress("ExternalIP", "198.51.100.7"),))
    assert result.one("external-ip-missing").fixes == (patch, RemoveUninitializedTaint())
