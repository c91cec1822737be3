"""The other scenarios are only as good as these instruments."""

import json
import os
import signal
import socket
from pathlib import Path

import pytest

from tests.lab import ccm, workload
from tests.lab.commands import run, wait_until
from tests.lab.lab import Lab
from tests.lab.machine import Machine
from tests.lab.node_init import KUBELET_SYSCTLS
from tests.lab.snapshot import differences, snapshot


def this_machine():
    sysctls = {name: Path("/proc/sys", name).read_text() for name in [*KUBELET_SYSCTLS, "net/ipv4/ip_forward"]}
    mounts = [line for line in Path("/proc/mounts").read_text().splitlines() if "/labs/" in line or "netns" in line]
    return socket.gethostname(), sorted(socket.if_nameindex()), sysctls, mounts


@pytest.fixture(scope="module")
def untouched():
    return this_machine()


@pytest.fixture(scope="module")
def cluster(untouched, lab):
    worker = Machine("w1", 11, kubelet_args="--cloud-provider=external --node-ip=10.0.0.11")
    lab.start(Machine("cp1", 5, role="control-plane"), worker)
    ccm.deploy(lab.cluster)
    ccm.wait_until_initialized(lab.cluster)
    workload.deploy(lab.cluster)
    return lab.cluster


def test_no_route_leaves_the_lab_and_this_machine_is_untouched(lab, cluster, untouched):
    routes = json.loads(lab.gateway.run("ip", "-json", "route").stdout)
    assert {route["dev"] for route in routes} == {"public", "private"}
    assert "default" not in {route["dst"] for route in routes}
    assert this_machine() == untouched


def test_a_snapshot_notices_each_kind_of_change(lab, cluster):
    before = snapshot(lab)
    lab["w1"].run("touch /etc/default/kubelet; hostname other; ip address add 10.9.9.9 dev eth0")
    cluster.kubectl("label", "node", "cp1", "touched=yes")
    assert {key[:2] for key in differences(before, snapshot(lab))} >= {
        ("file", "w1"),
        ("hostname", "w1"),
        ("addresses", "w1"),
        ("node", "cp1"),
    }
    lab["w1"].run("hostname w1; systemctl restart kubelet")
    cluster.kubectl("delete", "pod", workload.pods(cluster)["w1"]["metadata"]["name"])
    assert {key[0] for key in differences(before, snapshot(lab))} >= {"kubelet", "container"}
    wait_until(lambda: workload.pods(cluster).get("w1", {}).get("status", {}).get("podIP"), "w1 has a new pod")
    cluster.wait_until_settled()


def test_the_probe_notices_a_pod_that_is_cut_off(lab, cluster):
    with workload.Probe(cluster) as probe:
        wait_until(lambda: probe.successes > 4, "the probe has succeeded")
        assert probe.failures == []
        lab["w1"].run("iptables --insert FORWARD --out-interface cni0 --protocol tcp --jump REJECT")
        wait_until(lambda: probe.failures, "the probe has failed")
    assert all("cp1 to workload-" in failure for failure in probe.failures)


def test_the_stand_in_ccm_deletes_a_node_whose_server_is_gone(lab, cluster):
    lab["w1"].change(server_id=9999)
    lab["w1"].run("systemctl stop kubelet")
    # Kubernetes would say so too, after 50 s.
    not_ready = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    cluster.kubectl("patch", "node", "w1", "--subresource=status", f"--patch={json.dumps(not_ready)}")
    wait_until(lambda: set(cluster.nodes()) == {"cp1"}, "w1 is deleted")


def test_down_leaves_nothing_after_a_crash(lab, cluster, untouched):
    groups = lab.cgroup.directories
    os.kill(lab.gateway.pid, signal.SIGKILL)
    wait_until(lambda: not lab.is_up, "the gateway is dead")
    name = groups[0].name

    def survivors():
        return run(
            "sh", "-c", f"grep --files-with-matches --no-messages {name} /proc/[0-9]*/cgroup", check=False
        ).stdout

    assert survivors()
    Lab(lab.name).down()
    wait_until(lambda: not survivors(), "the killed processes are reaped")
    assert [path for path in (*groups, lab.directory) if path.exists()] == []
    assert this_machine() == untouched
