"""Kill a control plane's move between each two of its steps. The next run finishes it, and nothing is lost."""

import itertools

import pytest

from tests.lab import readdressing
from tests.lab.breakpoints import WRITE, Breakpoint
from tests.lab.lab import Lab
from tests.lab.readdressing import ALLOWED, JOURNAL

ADDRESSES = (f"10.0.0.{number}" for number in itertools.count(100))
# The host, a text in the module call, and on which side of it the run dies.
ON_THE_HOST = {
    "saved": ("cp1", '"step": "save"', "after"),
    "node-ip written": ("cp1", WRITE, "after"),
    "noted": ("cp1", '"step": "mend"', "before"),
    "stopped and mended": ("cp1", '"step": "mend"', "after"),
    "started": ("cp1", '"step": "start"', "after"),
}
AFTERWARDS = {
    "objects mended": ("cp1", '"asked": ["w1"]', "before"),
    "worker asked": ("w1", '"step": "repoint"', "before"),
    "worker repointed": ("w1", '"step": "repoint"', "after"),
    "kube-proxy restarted": ("cp1", '"state": "closed"', "before"),
    "sealed": ("cp1", '"state": "closed"', "after"),
}


def move_and_kill(lab, planes, point):
    name, text, when = point
    cp1, old = planes[0], planes[0].machine.private_ip
    cp1.move(next(ADDRESSES), reboot=False)
    assert readdressing.kill_at(lab, Breakpoint(lab[name], text, when))
    if text == '"state": "closed"' and when == "after":
        lab.cluster.fetch_kubeconfig(cp1)  # With the move over, nothing remembers the old address.
    result = lab.playbook("repair", vars=ALLOWED)
    assert (result.status, result.report["status"]) == (0, "clean")
    lab.cluster.fetch_kubeconfig(cp1)
    readdressing.assert_moved(cp1, old)
    readdressing.assert_healthy(lab, planes, pod_on=lab.hosts[-1])


class TestTheOnlyControlPlane:
    @pytest.fixture(scope="class")
    def lab(self):
        with Lab("soak-readdress") as lab:
            cp1, _ = lab.start(readdressing.control_plane("cp1", 5, "10.0.0.5"), readdressing.worker("w1", 11))
            readdressing.store_an_object(lab)
            readdressing.customize(cp1)
            yield lab

    @pytest.mark.parametrize("point", [*ON_THE_HOST, *AFTERWARDS])
    def test_the_next_run_finishes_the_move(self, lab, point):
        move_and_kill(lab, [lab["cp1"]], (ON_THE_HOST | AFTERWARDS)[point])


class TestOneOfThree:
    @pytest.fixture(scope="class")
    def lab(self):
        with Lab("soak-readdress") as lab:
            readdressing.start_three_on_public_addresses(lab)
            yield lab

    def test_a_member_that_is_not_well_at_its_new_address_goes_back(self, lab):
        cp1 = lab["cp1"]
        manifests = cp1.run("cat /etc/kubernetes/manifests/*")
        firewall = "INPUT --protocol tcp --destination 10.0.0.5 --dport 6443 --jump REJECT"
        cp1.run(f"iptables --insert {firewall}")
        result = lab.playbook("repair", vars={**ALLOWED, "_nodeanchor_patience": 60})
        cp1.run(f"iptables --delete {firewall}")
        assert result.report["status"] == "halted"
        outcomes = {(action["host"], action["outcome"]) for action in result.report["actions"]}
        assert outcomes == {("cp1", "rolled_back"), ("cp2", "planned"), ("cp3", "planned")}
        assert cp1.run("cat /etc/kubernetes/manifests/*") == manifests
        assert readdressing.peer_urls(cp1)["cp1"] == ["https://203.0.113.5:2380"]
        readdressing.etcdctl(cp1, "endpoint health --cluster")
        assert not cp1.exists(JOURNAL)
        assert lab.playbook("repair", vars=ALLOWED).status == 0

    @pytest.mark.parametrize("point", ON_THE_HOST)
    def test_the_next_run_finishes_the_move(self, lab, point):
        move_and_kill(lab, lab.hosts, ON_THE_HOST[point])
