"""The playbooks over SSH, on a healthy cluster in the lab. The CPU that they use on the nodes counts too."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tests.benchmarks.harness import CPU, BenchmarkError, Command, Comparison, Sample, Target
from tests.lab.commands import in_parallel
from tests.lab.host import Host
from tests.lab.lab import Lab
from tests.lab.machine import PRIVATE_NETWORK, Machine
from tests.lab.playbook import ANSIBLE_PLAYBOOK

WORKERS = 8
VETHS = 110
PING = "- {hosts: all, gather_facts: false, tasks: [ansible.builtin.ping: {}]}\n"
# Each sshd's own time, and that of the modules it has waited for.
SSH_TICKS = "for pid in $(pgrep sshd); do cut -d ' ' -f 14-17 /proc/$pid/stat; done"


@dataclass(frozen=True)
class OnHosts(Command):
    hosts: Sequence[Host] = ()

    def measure(self) -> Sample:
        before = self._seconds_on_hosts()
        sample = super().measure()
        return {CPU: sample[CPU] + self._seconds_on_hosts() - before}

    def _seconds_on_hosts(self) -> float:
        ticks = (int(word) for host in self.hosts for word in host.run(SSH_TICKS).split())
        return sum(ticks) / os.sysconf("SC_CLK_TCK")


@dataclass(frozen=True)
class PerHost(OnHosts):
    """What each host after the first adds, so that starting Ansible counts on neither side."""

    first_only: OnHosts = field(kw_only=True)

    def measure(self) -> Sample:
        return {CPU: (super().measure()[CPU] - self.first_only.measure()[CPU]) / (len(self.hosts) - 1)}


def playbook(lab: Lab, name: str, hosts: Sequence[Host]) -> OnHosts:
    argv = [
        *lab.gateway.enter(lab.directory),
        str(ANSIBLE_PLAYBOOK),
        f"--inventory={lab.static_inventory(hosts)}",
        name,
    ]
    return OnHosts(argv, lambda output: output.count("changed=0") == len(hosts), lab.environment(), hosts=hosts)


def per_host(lab: Lab, name: str) -> PerHost:
    return PerHost(**vars(playbook(lab, name, lab.hosts)), first_only=playbook(lab, name, lab.hosts[:1]))


def add_veths(host: Host) -> None:
    pairs = (f"link add veth{n:08x} up master cni0 type veth peer name eth{n} netns pods\n" for n in range(VETHS))
    host.run("ip link add cni0 up type bridge; ip netns add pods; ip -batch -", stdin="".join(pairs))


def comparisons(scratch: Path) -> Iterator[Comparison]:
    audit, repair, ping = "nodeanchor.identity.audit", "nodeanchor.identity.repair", scratch / "ping.yml"
    ping.write_text(PING)
    with Lab("bench-hosts") as lab:
        workers = (Machine(f"w{number}", number) for number in range(11, 11 + WORKERS))
        hosts = lab.start(Machine("cp1", 4, role="control-plane"), *workers)
        variables = {"nodeanchor_network": PRIVATE_NETWORK, "nodeanchor_batch": WORKERS}
        if lab.start_playbook("repair", vars=variables).process.wait():
            raise BenchmarkError("the lab's cluster could not be made healthy")

        ours, baseline = playbook(lab, repair, hosts), playbook(lab, audit, hosts)
        yield Comparison(f"Repair of {len(hosts)} healthy hosts", ours, "the audit", baseline, [Target(CPU, 1.2)])
        ours, baseline = per_host(lab, audit), per_host(lab, str(ping))
        yield Comparison("Audit, per host", ours, "`ping`", baseline, [Target(CPU, 1.5)])
        in_parallel(add_veths, hosts)
        yield Comparison(f"Audit, per host with {VETHS} pod veths", ours, "`ping`", baseline, [Target(CPU, 1.5)])
