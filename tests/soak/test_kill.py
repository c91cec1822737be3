"""Kill a run before and after each module call of each repair. The next run finishes the job, and nothing is lost.

One run covers ten points: ten workers are repaired in one batch, and each stops at another.
The CCM and the Hetzner API are stand-ins.
"""

import itertools
import json
from dataclasses import dataclass, field

import pytest

from tests.lab import breakpoints, ccm, faults, workload
from tests.lab.breakpoints import Breakpoint
from tests.lab.cluster import UNINITIALIZED, is_ready
from tests.lab.commands import in_parallel, wait_until
from tests.lab.lab import Lab
from tests.lab.machine import PRIVATE_NETWORK, Machine

AT_ONCE = 10
NUMBERS = itertools.count(10)
JOURNAL = "/var/lib/nodeanchor/pending.json"


@pytest.fixture(scope="module")
def lab():
    with Lab("soak-kill") as lab:
        flags = {"node-ip": "10.0.0.4"}
        lab.start(Machine("cp1", 4, role="control-plane", kubeadm_kubelet_args=flags))
        workload.deploy(lab.cluster)
        assert lab.playbook("repair").status == 0
        yield lab


@dataclass
class Story:
    allow: str = ""
    kubelet_args: str = ""
    machine: dict = field(default_factory=dict)

    def node_name(self, name):
        return name

    def host_vars(self, host):
        return {}

    def break_(self, lab, hosts):
        """After the hosts have joined."""

    def check(self, lab, host):
        assert lab.cluster.addresses(host.name) == [host.machine.private_ip]


class Renamed(Story):
    def break_(self, lab, hosts):
        for host in hosts:
            faults.rename(host, f"{host.name}.example.test")

    def check(self, lab, host):
        super().check(lab, host)
        assert f"--hostname-override={host.name}" in host.kubelet_arguments


class ExternalIp(Story):
    def host_vars(self, host):
        return {"nodeanchor_external_ip": host.machine.public_ip}

    def check(self, lab, host):
        super().check(lab, host)
        assert lab.cluster.addresses(host.name, "ExternalIP") == [host.machine.public_ip]


class LongName(Story):
    def node_name(self, name):
        return f"{name}.example.test"

    def host_vars(self, host):
        return {"nodeanchor_node_name": host.name}


class DeadProviderId(Story):
    def break_(self, lab, hosts):
        for host in hosts:
            patch = json.dumps({"spec": {"providerID": f"hcloud://{host.machine.number}", "taints": []}})
            lab.cluster.kubectl("patch", "node", host.name, "--type=merge", f"--patch={patch}")
        ccm.deploy(lab.cluster)
        wait_until(lambda: any(map(is_ready, ccm.pods(lab.cluster))), "the stand-in CCM runs")

    def check(self, lab, host):
        super().check(lab, host)
        assert lab.cluster.node(host.name)["spec"]["providerID"] == host.machine.provider_id
        assert UNINITIALIZED not in lab.cluster.taints(host.name)


STORIES = {
    "pin the name and move the address": Renamed(),
    "own_addresses": ExternalIp("own_addresses"),
    "configure_interface": Story("configure_interface", machine={"nic_setup": "unconfigured"}),
    "rename_node": LongName("rename_node"),
    "reregister": DeadProviderId("reregister", "--cloud-provider=external --node-ip=10.0.0.{number}"),
}


def join(lab, story, count):
    machines = [
        Machine(
            f"w{number}",
            number,
            node_name=story.node_name(f"w{number}") if isinstance(story, LongName) else None,
            kubelet_args=f"--max-pods=77 {story.kubelet_args.format(number=number)}".strip(),
            **story.machine,
        )
        for number in itertools.islice(NUMBERS, count)
    ]
    ccm.remove(lab.cluster)  # It would give each Node its right providerID, which cannot be changed.
    hosts = lab.start(*machines)
    story.break_(lab, hosts)
    names = [story.node_name(host.name) for host in hosts]
    lab.cluster.kubectl("label", "node", *names, "team=blue")
    lab.cluster.kubectl("annotate", "node", *names, "owner=ops")
    lab.cluster.kubectl("taint", "node", *names, "dedicated=blue:NoSchedule")
    return hosts


def leave(lab, hosts):
    for host in hosts:
        lab.remove(host)
    lab.cluster.kubectl("delete", "node", "--selector=team=blue", "--ignore-not-found")
    lab.cluster.kubectl("delete", "pods", "--all-namespaces", "--force", "--field-selector=spec.nodeName!=cp1")


def repair(lab, story, hosts, stops=()):
    variables = lab.directory / "host_vars"
    variables.mkdir(exist_ok=True)
    stop_vars = {name: values for stop in stops for name, values in stop.host_vars.items()}
    for host in hosts:
        (variables / f"{host.name}.json").write_text(json.dumps(story.host_vars(host) | stop_vars.get(host.name, {})))
    options = {"nodeanchor_allow": story.allow, "nodeanchor_network": PRIVATE_NETWORK, "nodeanchor_batch": AT_ONCE}
    return lab.start_playbook("repair", inventory=lab.hcloud_inventory(), vars=options, flags=["--limit=w*"])


def assert_finished(lab, story, hosts, pod_cidrs):
    result = repair(lab, story, hosts).wait()
    assert result.status == 0
    assert set(lab.cluster.nodes()) == {"cp1", *(host.name for host in hosts)}
    for host in hosts:
        node = lab.cluster.node(host.name)
        assert is_ready(node)
        assert (node["metadata"]["labels"]["team"], node["metadata"]["annotations"]["owner"]) == ("blue", "ops")
        assert node["spec"]["podCIDR"] == pod_cidrs[host.name]
        assert "dedicated" in lab.cluster.taints(host.name)
        assert not node["spec"].get("unschedulable")
        assert "--max-pods=77" in host.kubelet_arguments
        assert not host.exists(JOURNAL)
        story.check(lab, host)


def pod_cidrs_of(lab, story, hosts):
    return {host.name: lab.cluster.node(story.node_name(host.name))["spec"]["podCIDR"] for host in hosts}


def kill_at(lab, story, hosts, stops):
    run = repair(lab, story, hosts, stops)
    wait_until(
        lambda: run.process.poll() is not None or all(stop.reached or stop.passed_by for stop in stops),
        "each host has reached its breakpoint or its end",
    )
    run.kill()
    in_parallel(lambda stop: stop.release("abort"), stops)


@pytest.mark.parametrize("name", STORIES)
def test_the_next_run_finishes_the_job(lab, name):
    story = STORIES[name]
    points = ((call, when) for call in itertools.count(1) for when in ("before", "after"))
    covered = False
    while not covered:
        hosts = join(lab, story, AT_ONCE)
        try:
            pod_cidrs = pod_cidrs_of(lab, story, hosts)
            stops = [
                Breakpoint(host, breakpoints.ANY_CHANGE, when, call)
                for host, (call, when) in zip(hosts, points, strict=False)
            ]
            kill_at(lab, story, hosts, stops)
            assert all(stop.reached or stop.passed_by for stop in stops)
            covered = stops[-1].passed_by or stops[-1].host.exists(f"{breakpoints.STATE}/closed")
            assert_finished(lab, story, hosts, pod_cidrs)
        finally:
            leave(lab, hosts)


def test_a_node_deleted_just_before_the_kill_comes_back_from_its_copy(lab):
    story = STORIES["reregister"]
    hosts = join(lab, story, 1)
    pod_cidrs = pod_cidrs_of(lab, story, hosts)
    kill_at(lab, story, hosts, [Breakpoint(hosts[0], '"wanted": ', "after")])
    lab.cluster.kubectl("delete", "node", hosts[0].name)
    assert_finished(lab, story, hosts, pod_cidrs)
    leave(lab, hosts)


def test_a_ccm_rollout_goes_on_without_the_run(lab):
    ccm.deploy(lab.cluster, [flag for flag in ccm.WORKING_FLAGS if flag != "--allow-untagged-cloud"])
    options = {"inventory": lab.hcloud_inventory(), "vars": {"nodeanchor_allow": "patch_ccm"}}
    run = lab.start_playbook("repair", **options)
    wait_until(lambda: "--allow-untagged-cloud" in ccm.container(lab.cluster)["args"], "the CCM is patched")
    run.kill()
    wait_until(lambda: [is_ready(pod) for pod in ccm.pods(lab.cluster)] == [True], "the stand-in CCM runs")
    assert not {code for code in lab.playbook("repair", **options).codes() if code.startswith("ccm-")}
    assert ccm.container(lab.cluster)["args"].count("--allow-untagged-cloud") == 1
