"""A cluster whose addresses a CCM owns. The CCM and the Hetzner API are stand-ins."""

import pytest

from tests.lab import ccm, cloud, faults, images, promises, workload
from tests.lab.cluster import UNINITIALIZED, is_ready
from tests.lab.commands import LabError, holds_for, wait_until
from tests.lab.machine import POD_NETWORK, PRIVATE_NETWORK, Machine
from tests.lab.snapshot import differences, snapshot

OLD, NEW = "10.0.0.5", "10.0.0.4"
EXTERNAL = "--cloud-provider=external --max-pods=77"


def external(name, number, **fields):
    return Machine(name, number, kubelet_args=EXTERNAL, kubeadm_kubelet_args={"node-ip": f"10.0.0.{number}"}, **fields)


def deploy_working_ccm(cluster):
    # It refreshes addresses only as it starts, so that a corrected address is the repair's doing.
    ccm.deploy(cluster, env={"STAND_IN_REFRESH_SECONDS": "86400"})


@pytest.fixture(scope="module")
def cluster(lab):
    lab.start(external("cp1", 4, role="control-plane", nic="enp7s0"), external("w1", 5))
    deploy_working_ccm(lab.cluster)
    ccm.wait_until_initialized(lab.cluster)
    workload.deploy(lab.cluster)
    return lab.cluster


@pytest.fixture
def inventory(lab):
    return lab.hcloud_inventory()


def etcd_log(cluster):
    return cluster.kubectl("logs", "etcd-cp1", "--namespace=kube-system", "--tail=1")


def assert_stale_address_is_reported(lab, inventory):
    assert lab.cluster.addresses("cp1") == lab.cluster.addresses("w1") == [OLD]
    with pytest.raises(LabError, match="NotFound"):  # w1's kubelet answers.
        etcd_log(lab.cluster)
    audit = promises.audit(lab, inventory=inventory)
    [finding] = audit.findings(code="address-stale")
    assert (finding["node"], finding["found"], finding["expected"]) == ("cp1", OLD, NEW)
    assert {each["node"] for each in audit.findings(code="address-duplicate")} == {"cp1", "w1"}
    return audit


def test_old_address_that_another_node_now_has_is_corrected(lab, cluster, inventory):
    cp1 = lab["cp1"]
    cp1.run(f"sed -i 's/--node-ip={NEW}/--node-ip={OLD}/' /var/lib/kubelet/kubeadm-flags.env")
    faults.keep_old_address(cluster, cp1, OLD)
    assert f"--node-ip={OLD}" in cp1.kubelet_arguments
    assert_stale_address_is_reported(lab, inventory)

    promises.repair(lab, diff_shows=[f"--node-ip={NEW}"], inventory=inventory)
    assert (cluster.addresses("cp1"), cluster.addresses("w1")) == ([NEW], [OLD])
    assert [word for word in cp1.kubelet_arguments if word.startswith("--node-ip")] == [f"--node-ip={NEW}"]
    wait_until(lambda: set(faults.host_network_ips(cluster, "cp1").values()) == {NEW}, "cp1's pods follow", 180)
    assert etcd_log(cluster)


def assert_crashing_ccm_is_mended(lab, waiting, codes, diff_shows, **options):
    cluster = lab.cluster
    assert UNINITIALIZED in cluster.taints(waiting.name)
    audit = promises.audit(lab, **options)
    assert codes <= audit.codes(severity="error")
    assert audit.findings(code="ccm-cluster-cidr-missing", repair="patch_ccm")
    assert audit.findings(code="node-uninitialized", node=waiting.name)

    options["vars"] = {**options.get("vars", {}), "nodeanchor_allow": "patch_ccm"}
    promises.repair(lab, diff_shows=diff_shows, **options)
    [pod] = ccm.pods(cluster)
    assert is_ready(pod)
    assert pod["status"]["containerStatuses"][0]["restartCount"] == 0
    assert UNINITIALIZED not in cluster.taints(waiting.name)
    assert cluster.node(waiting.name)["spec"]["providerID"] == waiting.machine.provider_id

    container = ccm.container(cluster)
    words = [*container.get("command", []), *container.get("args", [])]
    names = [word.partition("=")[0] for word in words]
    assert len(names) == len(set(names))
    return container, words


def test_crashing_ccm_with_flags_in_args_gets_what_it_lacks(lab, cluster, join, inventory):
    cloud.set_network_range(lab.directory, "10.0.0.0/8")
    flags = ["--cloud-provider=hcloud", "--leader-elect=false"]
    faults.crash_ccm(cluster, flags, version=ccm.CURRENT, flags_in="args", message="no ClusterID found")
    [waiting] = join(external("w2", 12))

    added = [f"--cluster-cidr={POD_NETWORK}", "--allow-untagged-cloud"]
    container, words = assert_crashing_ccm_is_mended(lab, waiting, {"ccm-setting-missing"}, added, inventory=inventory)
    assert "command" not in container
    assert words[: len(flags)] == flags
    assert added[0] in words
    assert container["image"] == images.ccm_image(ccm.CURRENT)


def test_old_crashing_ccm_with_flags_in_command_is_replaced(lab, cluster, join, inventory):
    # As under kOps, the pods lie outside the Hetzner network, so no route to them can exist.
    cloud.set_network_range(lab.directory, PRIVATE_NETWORK)
    flags = ["--cloud-provider=hcloud", "--leader-elect=false", "--allow-untagged-cloud"]
    faults.crash_ccm(cluster, flags, version="v1.19.0", flags_in="command", message='failed to parse cidr value:""')
    [waiting] = join(external("w3", 13))

    image = images.ccm_image(ccm.CURRENT)
    container, words = assert_crashing_ccm_is_mended(
        lab,
        waiting,
        {"ccm-version-broken"},
        [image, "HCLOUD_NETWORK_ROUTES_ENABLED=false"],
        inventory=inventory,
        vars={"nodeanchor_ccm_image": image, "nodeanchor_ccm_args": {"v": "2"}},
    )
    assert words == container["command"] == [images.CCM_PROGRAM, *flags, "--v=2"]
    assert {"name": "HCLOUD_NETWORK_ROUTES_ENABLED", "value": "false"} in container["env"]
    assert container["image"] == image


def test_with_a_dead_provider_id_only_the_status_is_patched(lab, cluster, inventory):
    ccm.remove(cluster)
    faults.replace_provider_id(cluster, lab["cp1"], "hcloud://999")
    faults.keep_old_address(cluster, lab["cp1"], OLD)
    deploy_working_ccm(cluster)
    wait_until(lambda: "cp1: no matching server" in ccm.log(cluster), "the stand-in CCM has missed cp1's server")
    audit = assert_stale_address_is_reported(lab, inventory)
    assert audit.findings(code="provider-id-stale", node="cp1", repair="reregister")

    before = snapshot(lab)
    held_back = {"provider-id-stale", "node-deletion-risk"}
    repair = promises.repair(lab, diff_shows=[NEW], held_back=held_back, inventory=inventory)
    assert [key for key in differences(before, snapshot(lab)) if "cp1" in key] == [("node", "cp1", "addresses")]
    assert {each["repair"] for each in repair.findings(severity="error")} == {"reregister"}
    assert "reregister" in repair.output
    assert cluster.addresses("cp1") == [NEW]
    assert etcd_log(cluster)
    uid = before["node", "cp1", "uid"]
    assert holds_for(lambda: cluster.node("cp1")["metadata"]["uid"] == uid, 10)
