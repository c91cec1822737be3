"""A cluster with a fault for each role, which mends only its own. The CCM and the Hetzner API are stand-ins."""

import pytest

from tests.lab import ccm, faults
from tests.lab.cluster import is_ready
from tests.lab.commands import wait_until
from tests.lab.machine import PRIVATE_NETWORK, Machine
from tests.lab.promises import nothing_changes

EXTERNAL_IP = "198.51.100.11"
MISSING_FLAG = "--allow-untagged-cloud"
NETWORK = {"nodeanchor_network": PRIVATE_NETWORK}


@pytest.fixture(scope="module")
def cluster(lab):
    control_plane = Machine("cp1", 4, role="control-plane", kubeadm_kubelet_args={"node-ip": "10.0.0.4"})
    _, *workers = lab.start(control_plane, Machine("w1", 11), Machine("w2", 12))
    for host in workers:
        faults.rename(host, f"{host.name}.staging.example.com")
    lab.cluster.wait_until_settled()
    return lab.cluster


def role(lab, name, inventory=None, hosts="all", **variables):
    play = lab.play(hosts=hosts, roles=[f"nodeanchor.identity.{name}"], vars={**NETWORK, **variables})
    return lab.playbook(play, inventory=inventory)


def module(lab, name, options, *flags):
    play = lab.play(hosts="localhost", tasks=[{f"nodeanchor.identity.{name}": options}])
    return lab.playbook(play, flags=flags)


def assert_refused(lab, name, options, cause):
    with nothing_changes(lab):
        result = module(lab, name, options)
    assert result.status != 0
    assert cause in " ".join(result.output.split())


def test_hostname_pins_the_name_and_leaves_the_address(lab, cluster):
    assert role(lab, "hostname", hosts="w1").status == 0
    assert "--hostname-override=w1" in lab["w1"].read("/etc/default/kubelet")
    assert cluster.addresses("w1") == ["203.0.113.11"]


def test_node_ip_moves_the_address_and_pins_a_name_that_its_restart_would_change(lab, cluster):
    assert role(lab, "node_ip").status == 0
    assert (cluster.addresses("w1"), cluster.addresses("w2")) == (["10.0.0.11"], ["10.0.0.12"])
    assert "--hostname-override=w2" in lab["w2"].kubelet_arguments
    assert set(cluster.nodes()) == {"cp1", "w1", "w2"}
    assert cluster.kubectl("get", "--raw", "/api/v1/nodes/w2/proxy/healthz") == "ok"


def test_node_addresses_refuses_a_plain_kubelet(lab, cluster):
    assert_refused(lab, "node_addresses", {"name": "w1", "external_ips": [EXTERNAL_IP]}, "would not last")


def test_external_ip_publishes_the_address(lab, cluster):
    inventory = lab.static_inventory(host_vars={"w1": {"nodeanchor_external_ip": EXTERNAL_IP}})
    assert role(lab, "external_ip", inventory, nodeanchor_allow="own_addresses").status == 0
    assert cluster.addresses("w1", "ExternalIP") == [EXTERNAL_IP]
    assert "--cloud-provider=external" in lab["w1"].kubelet_arguments


def test_node_addresses_replaces_one_type_and_keeps_the_others(lab, cluster):
    assert_refused(lab, "node_addresses", {"name": "w1", "internal_ips": ["10.0.0.4"]}, "--node-ip=10.0.0.11")
    options = {"name": "w1", "external_ips": ["198.51.100.12"]}
    with nothing_changes(lab):
        plan = module(lab, "node_addresses", options, "--check", "--diff")
    assert plan.changed == 1
    assert EXTERNAL_IP in plan.output

    assert [module(lab, "node_addresses", options).changed for _ in range(2)] == [1, 0]
    assert (cluster.addresses("w1"), cluster.addresses("w1", "ExternalIP")) == (["10.0.0.11"], ["198.51.100.12"])


def test_ccm_mends_the_workload_and_touches_no_kubelet(lab, cluster):
    ccm.deploy(cluster, [flag for flag in ccm.WORKING_FLAGS if flag != MISSING_FLAG])
    wait_until(lambda: "no ClusterID found" in ccm.log(cluster), "the stand-in CCM has crashed")
    kubelets = [host.kubelet_pid for host in lab.hosts]

    assert role(lab, "ccm", lab.hcloud_inventory(), nodeanchor_allow="patch_ccm").status == 0
    assert MISSING_FLAG in ccm.container(cluster)["args"]
    wait_until(lambda: [is_ready(pod) for pod in ccm.pods(cluster)] == [True], "only the new pod is left")
    assert [host.kubelet_pid for host in lab.hosts] == kubelets


def test_ccm_settings_merges_a_flag_once(lab, cluster):
    before, options = ccm.container(cluster)["args"], {"args": {"v": 2}}
    assert module(lab, "ccm_settings", options, "--check").changed == 1
    assert ccm.container(cluster)["args"] == before

    assert [module(lab, "ccm_settings", options).changed for _ in range(2)] == [1, 0]
    assert ccm.container(cluster)["args"] == [*before, "--v=2"]
