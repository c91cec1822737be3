"""k3s is configured for enp7s0 on a server whose private NIC is ens10. A stand-in service plays k3s."""

import pytest
import yaml

from tests.lab import layouts, promises
from tests.lab.machine import NO_KUBELET, PRIVATE_GATEWAY, PUBLIC_GATEWAY, Machine

TOKEN = "K10planted::node:planted"
CONFIG = f"server: https://10.0.0.2:6443\ntoken: {TOKEN}\nflannel-iface: enp7s0\n"
STALE_PROFILE = {"/etc/systemd/network/20-private.network": "[Match]\nName=enp7s0\n\n[Network]\nDHCP=ipv4\n"}


def is_active(host):
    return host.attempt("systemctl is-active k3s-agent").returncode == 0


@pytest.fixture(scope="module")
def intel(lab):
    (host,) = lab.add(Machine("intel", 31, role=None, nic="ens10", nic_setup="unconfigured", files=STALE_PROFILE))
    layouts.install(host, layouts.rancher("k3s", "agent", CONFIG), "k3s-agent.service", start=False)
    assert host.attempt("systemctl start k3s-agent").returncode != 0
    host.run("systemctl stop k3s-agent")
    assert "DOWN" in host.run("ip -brief link show ens10")
    return host


@pytest.fixture
def no_api(lab):
    """The cluster never came up, so there is not even a kubeconfig."""
    return {"inventory": lab.hcloud_inventory(), "env": {"KUBECONFIG": "", "HOME": str(lab.directory)}}


def test_the_audit_finds_it_with_no_api(lab, intel, no_api):
    with promises.nothing_changes(lab, api=False):
        result = lab.playbook("audit", **no_api)
    assert result.status != 0
    assert result.codes(severity="error") == {
        "cluster-unreachable",
        "interface-unconfigured",
        "interface-reference-stale",
    }


def test_without_the_opt_in_the_link_stays_down_and_nothing_is_started(lab, intel, no_api):
    result = lab.playbook("repair", **no_api)
    assert [finding["repair"] for finding in result.findings(code="interface-unconfigured")] == ["configure_interface"]
    assert "DOWN" in intel.run("ip -brief link show ens10")
    assert not is_active(intel)


def test_one_repair_brings_up_the_link_corrects_the_name_and_starts_the_service(lab, intel, no_api):
    options = {**no_api, "vars": {"nodeanchor_allow": "configure_interface"}}
    result = lab.playbook("repair", flags=["--diff"], **options)
    assert result.codes(severity="error") == {"cluster-unreachable"}
    assert TOKEN not in result.output
    assert is_active(intel)
    assert f"via {PRIVATE_GATEWAY} dev ens10 src 10.0.0.31" in intel.run("ip route get 10.0.0.2")
    assert intel.run("ip -4 route show default").split()[:3] == ["default", "via", PUBLIC_GATEWAY]
    assert CONFIG.replace("enp7s0", "ens10") in intel.read("/etc/rancher/k3s/config.yaml")

    intel.reboot()
    assert is_active(intel)
    assert lab.playbook("repair", **options).changed == 0
    lab.remove(intel)


def test_prepare_keeps_it_from_happening_where_k3s_is_installed_afterwards(lab):
    (host,) = lab.add(Machine("fresh", 32, role=None, nic="ens10", files=NO_KUBELET))
    variables = {"nodeanchor_network": "10.0.0.0/16"}
    untouched = lab.playbook("prepare", vars=variables)
    assert (untouched.status, untouched.changed) == (0, 0)

    assert lab.playbook("prepare", vars={**variables, "nodeanchor_installer": "k3s"}).status == 0
    pinned = yaml.safe_load(host.run("cat /etc/rancher/k3s/config.yaml.d/*"))
    assert pinned == {"node-name": "fresh", "node-ip": "10.0.0.32", "flannel-iface": "ens10"}
    for path, text in layouts.rancher("k3s", "agent", CONFIG).items():
        host.write(path, text, 0o755 if text.startswith("#!") else 0o644)
    host.run("systemctl daemon-reload; systemctl start k3s-agent")
    assert is_active(host)
