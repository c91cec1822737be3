"""Two stories on one cluster of three control planes behind a load balancer.

First all three move from their public addresses to their private ones. Then one reboots on a new address, and its
old one goes to another host.
"""

import contextlib
import threading

import pytest

from tests.lab import readdressing
from tests.lab.commands import LabError
from tests.lab.machine import Machine
from tests.lab.readdressing import ALLOWED, JOURNAL
from tests.lab.snapshot import differences, snapshot

OLD, NEW = "10.0.0.5", "10.0.0.9"


@pytest.fixture(scope="module")
def planes(lab):
    return readdressing.start_three_on_public_addresses(lab)


@contextlib.contextmanager
def api_answers_throughout(lab):
    """A request that a stopping API server cuts off is sent once more, as any client would."""
    failures, answers, done = [], [], threading.Event()

    def read():
        answers.append(lab.cluster.kubectl("get", "--raw", "/api/v1/namespaces/default/configmaps/precious"))

    def watch():
        while not done.wait(1):
            try:
                read()
            except LabError:
                try:
                    read()
                except LabError as error:
                    failures.append(str(error))

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    assert answers
    assert failures == []


def test_it_refuses_while_another_member_does_not_answer(lab, planes):
    cp1, _, cp3 = planes
    before = snapshot(lab, api=False)
    cp3.run("iptables --insert INPUT --protocol tcp --dport 2379 ! --in-interface lo --jump REJECT")
    result = lab.playbook("repair", vars=ALLOWED, flags=["--limit=cp1"])
    cp3.run("iptables --delete INPUT --protocol tcp --dport 2379 ! --in-interface lo --jump REJECT")
    assert result.status != 0
    assert {action["outcome"] for action in result.report["actions"]} == {"held_back"}
    assert "no quorum" in result.report["actions"][0]["detail"]
    changed = differences(before, snapshot(lab, api=False), "file", "kubelet")
    assert [key for key in changed if not key[-1].endswith("/journal.json")] == []
    assert not cp1.exists(JOURNAL)


def test_three_members_move_from_public_to_private(lab, planes):
    with api_answers_throughout(lab):
        result = lab.playbook("repair", vars=ALLOWED)
    assert (result.status, result.report["status"]) == (0, "clean")
    for host in planes:
        assert f"--listen-peer-urls=https://{host.machine.private_ip}:2380" in host.run("pgrep --list-full -x etcd")
        readdressing.assert_moved(host, host.machine.public_ip, customized=host.name == "cp1")
        host.run("etcdutl snapshot restore /var/lib/nodeanchor/backups/*/etcd-snapshot.db --data-dir=/tmp/restored")
        host.run("grep --quiet configmaps/default/precious /tmp/restored/member/snap/db; rm -r /tmp/restored")
    readdressing.assert_healthy(lab, planes, pod_on=planes[2])


def test_one_member_reboots_on_a_new_address_and_another_host_gets_its_old_one(lab, planes):
    cp1 = planes[0]
    others = {host.name: host.run("pgrep --exact 'etcd|kube-apiserver|kubelet'") for host in planes[1:]}
    cp1.move(NEW)
    lab.add(Machine("heir", 20, role=None, private_ip=OLD))
    with api_answers_throughout(lab):
        result = lab.playbook("repair", vars=ALLOWED, inventory=lab.static_inventory(planes))
    assert (result.status, result.report["status"]) == (0, "clean")
    readdressing.assert_moved(cp1, OLD)
    readdressing.assert_healthy(lab, planes, pod_on=cp1)
    assert {host.name: host.run("pgrep --exact 'etcd|kube-apiserver|kubelet'") for host in planes[1:]} == others
