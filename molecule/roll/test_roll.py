"""Ten workers that registered their public address. Each failure stops the roll at the first; then all are repaired."""

import json
from contextlib import contextmanager
from itertools import pairwise

import pytest

from tests.lab import breakpoints, workload
from tests.lab.breakpoints import Breakpoint
from tests.lab.cluster import Cluster
from tests.lab.commands import wait_until
from tests.lab.machine import PRIVATE_NETWORK, Machine
from tests.lab.promises import nothing_changes
from tests.lab.snapshot import differences, snapshot

WORKERS = [f"w{number}" for number in range(10, 20)]
FIRST, SECOND = WORKERS[:2]
DEFAULTS = "/etc/default/kubelet"
JOURNAL = "/var/lib/nodeanchor/pending.json"
TOKEN = "planted-token-".ljust(64, "3")
VARIABLES = {"nodeanchor_network": PRIVATE_NETWORK}


@pytest.fixture(scope="module", autouse=True)
def cluster(lab):
    control_plane = Machine("cp1", 4, role="control-plane", kubeadm_kubelet_args={"node-ip": "10.0.0.4"})
    lab.start(control_plane, *(Machine(name, int(name[1:]), kubelet_args="--max-pods=77") for name in WORKERS[:2]))
    workload.deploy(lab.cluster)
    return lab.cluster


def start(lab, breakpoint=None, **variables):
    hosts = [lab["cp1"], lab[FIRST], lab[SECOND]]
    inventory = lab.static_inventory(hosts, host_vars=breakpoint and breakpoint.host_vars)
    return lab.start_playbook("repair", inventory=inventory, vars={**VARIABLES, **variables})


def outcomes(result, host):
    return {action["outcome"] for action in result.report["actions"] if action["host"] == host}


@contextmanager
def halts_at_the_first_worker(lab):
    """Afterwards its files are as they were, and nothing has touched another host."""
    before, original = snapshot(lab, api=False), lab[FIRST].read(DEFAULTS)
    yield
    assert [key for key in differences(before, snapshot(lab, api=False), "file", "kubelet") if key[1] != FIRST] == []
    assert lab[FIRST].read(DEFAULTS) == original


def assert_halted(result, cause):
    assert result.status != 0
    assert result.report["status"] == "halted"
    assert cause in " ".join(result.output.split())
    assert outcomes(result, SECOND) == {"planned"}


def assert_healthy_as_before(lab):
    host = lab[FIRST]
    assert not any(word.startswith("--node-ip") for word in host.kubelet_arguments)
    assert lab.cluster.addresses(FIRST) == [host.machine.public_ip]
    assert lab.cluster.kubectl("get", "--raw", f"/api/v1/nodes/{FIRST}/proxy/healthz") == "ok"
    assert not host.exists(JOURNAL)


def test_the_kubeconfig_of_another_cluster_changes_nothing(lab):
    other = Cluster(lab, "other")
    # Its only Node even has the name of one of ours.
    [stranger] = lab.add(Machine("stranger", 9, role="control-plane", node_name=FIRST))
    other.init(stranger)
    other.wait_until_ready(stranger)
    before = snapshot(lab)
    result = start(lab, nodeanchor_kubeconfig=str(other.kubeconfig)).wait()
    assert [key for key in differences(before, snapshot(lab)) if key[1] != "stranger"] == []
    lab.remove(stranger)
    assert result.status != 0
    assert "cluster-mismatch" in result.codes()


def test_a_full_disk_halts_the_roll(lab):
    host = lab[FIRST]
    host.run("cp -a /etc/default /run/default; mount -t tmpfs -o size=256k full /etc/default")
    host.run("cp -a /run/default/. /etc/default; cat /dev/zero > /etc/default/filler || true")
    pid = host.kubelet_pid
    with halts_at_the_first_worker(lab):
        result = start(lab).wait()
    assert host.run("ls -A /etc/default | grep -c nodeanchor || true") == "0"
    host.run("umount /etc/default")
    assert_halted(result, "No space left on device")
    assert host.kubelet_pid == pid
    assert_healthy_as_before(lab)


def test_a_kubelet_that_will_not_come_back_is_restored(lab):
    host, drop_in = lab[FIRST], "/etc/systemd/system/kubelet.service.d/90-picky.conf"
    host.write(drop_in, f"[Service]\nExecStartPre=/bin/sh -c '! grep -q node-ip {DEFAULTS}'\n")
    host.run("systemctl daemon-reload")
    with halts_at_the_first_worker(lab):
        result = start(lab).wait()
    host.run(f"rm {drop_in}; systemctl daemon-reload")
    assert_halted(result, "The originals are back")
    assert outcomes(result, FIRST) == {"rolled_back"}
    assert_healthy_as_before(lab)


def test_a_ready_node_that_the_api_server_cannot_reach_fails_the_gate(lab):
    host = lab[FIRST]
    rule = f"INPUT -p tcp -d {host.machine.private_ip} --dport 10250 -j REJECT"
    host.run(f"iptables -I {rule}")
    with halts_at_the_first_worker(lab):
        result = start(lab, _nodeanchor_patience=40).wait()
    host.run(f"iptables -D {rule}")
    assert_halted(result, "cannot reach the kubelet")
    assert outcomes(result, FIRST) == {"rolled_back"}
    assert_healthy_as_before(lab)


def test_an_api_outage_restores_the_host(lab):
    rule = "INPUT -p tcp ! -i lo --dport 6443 -j REJECT --reject-with tcp-reset"
    with halts_at_the_first_worker(lab):
        breakpoint = Breakpoint(lab[FIRST], breakpoints.RESTART)
        run = start(lab, breakpoint, _nodeanchor_patience=5)
        breakpoint.wait()
        lab["cp1"].run(f"iptables -I {rule}")
        breakpoint.release()
        result = run.wait()
        lab["cp1"].run(f"iptables -D {rule}")
    assert_halted(result, "The originals are back. The rollback is not verified.")
    assert "does not answer" in " ".join(result.output.split())
    assert not any(word.startswith("--node-ip") for word in lab[FIRST].kubelet_arguments)
    lab.cluster.wait_until_ready(lab[FIRST])


def test_a_second_run_changes_nothing_and_a_lost_host_halts_the_first(lab):
    host = lab[FIRST]
    breakpoint = Breakpoint(host, breakpoints.RESTART)
    run = start(lab, breakpoint)
    breakpoint.wait()
    with nothing_changes(lab, api=False):
        second = start(lab).wait()
    assert second.status != 0
    assert "Another run" in second.output

    before = snapshot(lab, api=False)
    host.stop()
    result = run.wait()
    assert [key for key in differences(before, snapshot(lab, api=False), "file", "kubelet") if key[1] != FIRST] == []
    host.boot()
    assert_halted(result, "The host was lost")
    assert result.findings(code="host-unreachable", host=FIRST)
    assert json.loads(host.read(JOURNAL))["originals"]
    lab.cluster.wait_until_ready(host)


def test_ten_workers_are_repaired_with_no_pod_restart_and_no_failed_probe(lab, cluster):
    lab.start(*(Machine(name, int(name[1:]), kubelet_args="--max-pods=77") for name in WORKERS[2:]))
    cluster.wait_until_settled()
    wait_until(lambda: len(workload.pods(cluster)) == len(lab.hosts), "each node runs the workload")
    cluster.wait_until_settled()
    lab[SECOND].run(f"echo API_TOKEN={TOKEN} >> {DEFAULTS}; chown 1234:1234 {DEFAULTS}; chmod 640 {DEFAULTS}")
    original = lab[SECOND].read(DEFAULTS)
    outputs = {name: lab.directory / name for name in ("report.json", "report.md", "report.xml", "recording.json")}
    variables = {
        **VARIABLES,
        "nodeanchor_batch": 5,
        "nodeanchor_report": [str(path) for name, path in outputs.items() if name.startswith("report")],
        "nodeanchor_record": str(outputs["recording.json"]),
    }

    before = snapshot(lab)
    with workload.Probe(cluster) as probe:
        result = lab.playbook("repair", vars=variables, flags=["-vvv", "--diff"], env={"HCLOUD_TOKEN": TOKEN})
    assert result.status == 0
    assert probe.successes > 0
    assert probe.failures == []
    assert differences(before, snapshot(lab), "container") == {}
    for name in WORKERS:
        assert cluster.addresses(name) == [lab[name].machine.private_ip]
        assert "--max-pods=77" in lab[name].kubelet_arguments
        assert not lab[name].exists(JOURNAL)
    assert {pod["status"]["podIP"][:7] for pod in cluster.pods("--selector=k8s-app=kube-proxy")} == {"10.0.0."}

    assert TOKEN not in result.output
    assert all(TOKEN not in path.read_text() for path in outputs.values())
    assert json.loads(outputs["report.json"].read_text())["status"] == "clean"

    assert lab[SECOND].run(f"stat -c '%u %a' {DEFAULTS}") == "1234 640"
    assert lab[SECOND].run("stat -c '%u %a' /var/lib/nodeanchor") == "0 700"
    assert lab[SECOND].run(f"cat /var/lib/nodeanchor/backups/*{DEFAULTS}") + "\n" == original

    def touched(name):
        """From the first change to the last, by the host's own files."""
        times = lab[name].run("find /var/lib/nodeanchor/backups -type f -newer /etc/hosts -printf '%T@\n'").split()
        last_restart = lab[name].run('date +%s.%N -d "$(systemctl show -P ActiveEnterTimestamp kubelet)"')
        return min(map(float, times)), float(last_restart)

    batches = [WORKERS[1:5], WORKERS[5:], ["cp1"]]
    for earlier, later in pairwise(batches):
        assert max(touched(name)[1] for name in earlier) < min(touched(name)[0] for name in later)
