"""The only control plane reboots on a new address, so the API is down and both workers point at nothing."""

import pytest

from tests.lab import promises, readdressing, workload
from tests.lab.breakpoints import Breakpoint
from tests.lab.commands import wait_until
from tests.lab.readdressing import ALLOWED, PKI
from tests.lab.snapshot import differences, snapshot

OLD, NEW = "10.0.0.5", "10.0.0.4"
ASK_SERVICE = "curl --silent --insecure --max-time 5 https://10.96.0.1/version"


@pytest.fixture(scope="module")
def cp1(lab):
    cp1, *_ = lab.start(
        readdressing.control_plane("cp1", 5, OLD), readdressing.worker("w1", 11), readdressing.worker("w2", 12)
    )
    workload.deploy(lab.cluster)
    readdressing.store_an_object(lab)
    readdressing.customize(cp1)
    cp1.move(NEW)
    return cp1


def test_the_audit_lists_every_holder_with_the_api_down(lab, cp1):
    result = lab.playbook("audit")
    assert result.codes(severity="error") == {"control-plane-address-stale", "cluster-unreachable"}
    (finding,) = result.findings(code="control-plane-address-stale")
    assert finding["repair"] == "readdress"
    plain = cp1.run(f"grep -rlwF {OLD} /etc/kubernetes").split()
    assert len(plain) >= 7
    for path in (*plain, "apiserver.crt", "server.crt", "peer.crt"):
        assert path.rpartition("/")[2] in str(finding)


def test_without_the_ca_key_it_refuses(lab, cp1):
    cp1.run(f"mv {PKI}/ca.key /root")
    before = cp1.run("find /etc/kubernetes /var/lib/kubelet/kubeadm-flags.env -type f | xargs sha256sum")
    result = lab.playbook("repair", vars=ALLOWED)
    assert cp1.run("find /etc/kubernetes /var/lib/kubelet/kubeadm-flags.env -type f | xargs sha256sum") == before
    cp1.run(f"mv /root/ca.key {PKI}")
    assert result.status != 0
    assert "CA key" in str([action for action in result.report["actions"] if action["outcome"] == "held_back"])


def test_check_mode_shows_every_change_and_makes_none(lab, cp1):
    # The crashing etcd and API server come and go by themselves, so only files and kubelets are compared.
    before = snapshot(lab, api=False)
    output = lab.playbook("repair", vars=ALLOWED, flags=["--check", "--diff"]).output
    assert differences(before, snapshot(lab, api=False), "file", "kubelet") == {}
    for path in cp1.run(f"grep -rlwF {OLD} /etc/kubernetes /var/lib/kubelet/kubeadm-flags.env").split():
        assert f"+++ {path}" in output
    for change in (f"+++ {PKI}/etcd/peer.crt", f"+https://{NEW}:2380", "kube-system/kube-proxy", "Node cp1"):
        assert change in output
    assert output.count("+++ /etc/kubernetes/kubelet.conf") == 3
    assert "PRIVATE KEY" not in output


def test_a_killed_repair_is_finished_by_the_next(lab, cp1):
    sans, authority = readdressing.sans(cp1), cp1.read(f"{PKI}/ca.crt")
    containers = snapshot(lab, api=False)
    assert readdressing.kill_at(lab, Breakpoint(cp1, '"step": "mend"', "after"))
    assert cp1.kubelet_pid == 0

    result = lab.playbook("repair", vars=ALLOWED)
    assert (result.status, result.codes(severity="error")) == (0, set())
    assert f"Your kubeconfig points at the old address, https://{OLD}:6443" in str(result.report["actions"])

    lab.cluster.fetch_kubeconfig(cp1)
    readdressing.assert_moved(cp1, OLD)
    readdressing.assert_healthy(lab, [cp1], pod_on=lab["w1"])
    assert readdressing.sans(cp1) == sans - {OLD} | {NEW}
    assert cp1.read(f"{PKI}/ca.crt") == authority
    restarted = differences(containers, snapshot(lab, api=False), "container")
    assert not [key for key in restarted if key[1] != "cp1" and key[2].startswith(workload.NAME)]


def test_the_rest_of_the_cluster_followed(lab, cp1):
    assert f"{OLD}:" not in lab.cluster.kubectl("get", "configmaps", "--all-namespaces", "--output=yaml")
    for name in ("w1", "w2"):
        assert f"server: https://{NEW}:6443" in lab[name].read("/etc/kubernetes/kubelet.conf")
        # Only a kube-proxy that has found the API server learns the Service's new endpoint.
        wait_until(lambda host=lab[name]: "gitVersion" in host.run(ASK_SERVICE), f"{name} reaches the API's Service")
    (joiner,) = lab.start(readdressing.worker("w3", 13))
    lab.remove(joiner)
    lab.cluster.kubectl("delete", "node", "w3")
    lab.cluster.kubectl("delete", "pods", "--all-namespaces", "--force", "--field-selector=spec.nodeName=w3")


def test_the_backup_holds_the_old_files_and_the_data(cp1):
    (backup,) = cp1.run("dirname /var/lib/nodeanchor/backups/*/kubernetes").split()
    assert OLD in cp1.read(f"{backup}/kubernetes/manifests/etcd.yaml")
    cp1.run(f"grep --quiet configmaps/default/precious {backup}/etcd-member/snap/db")
    assert cp1.run("stat --format=%a /var/lib/nodeanchor") == "700"


def test_the_audit_is_clean_and_a_second_repair_changes_nothing(lab, cp1):
    lab.cluster.wait_until_settled()
    with promises.nothing_changes(lab):
        result = lab.playbook("repair", vars=ALLOWED)
    assert (result.status, result.changed, result.report["status"]) == (0, 0, "clean")
