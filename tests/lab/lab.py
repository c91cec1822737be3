"""A lab: its hosts, their cluster, the stand-in cloud, and Ansible to run against them."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from tests.lab import build, cloud, requirements
from tests.lab.cgroups import Group
from tests.lab.cluster import Cluster
from tests.lab.commands import LabError, Word, in_parallel, run
from tests.lab.gateway import Gateway
from tests.lab.host import Host
from tests.lab.machine import HETZNER_API, Machine
from tests.lab.paths import cache, write
from tests.lab.playbook import ANSIBLE_PLAYBOOK, Result, Run, ansible_environment

SSH_OPTIONS = (
    "-F /dev/null -o IdentitiesOnly=yes -o UserKnownHostsFile=/dev/null -o LogLevel=error "
    "-o KexAlgorithms=curve25519-sha256 -o ServerAliveInterval=10 -o ServerAliveCountMax=6 "
    "-o ControlMaster=auto -o ControlPersist=300 -o ControlPath=/run/ssh/%r@%h"
)


class Lab:
    """All its state is on disk, so any process can pick up a running lab by its name."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name or os.environ.get("NODEANCHOR_LAB") or "default"
        if not re.fullmatch(r"\w[\w.-]*", self.name):
            raise LabError(f"A lab's name is letters, digits, '_', '.' and '-', not {self.name!r}")
        self.directory = cache() / "labs" / self.name
        self.api_servers_file = self.directory / "api-servers"
        self.cluster = Cluster(self)
        self._cgroup_file = self.directory / "cgroups"

    def __enter__(self) -> "Lab":
        self.up()
        return self

    def __exit__(self, *_: object) -> None:
        self.down()

    def __getitem__(self, name: str) -> Host:
        if not (self.directory / "hosts" / name / "machine.json").exists():
            raise LabError(f"The lab {self.name} has no host {name}")
        return Host(self, name)

    @property
    def hosts(self) -> list[Host]:
        return [Host(self, path.parent.name) for path in sorted(self.directory.glob("hosts/*/machine.json"))]

    @property
    def cgroup(self) -> Group:
        if not self._cgroup_file.exists():
            raise LabError(f"The lab {self.name} is down")
        return Group(tuple(map(Path, self._cgroup_file.read_text().splitlines())))

    @property
    def gateway(self) -> Gateway:
        return Gateway(self.directory, self.cgroup / "gateway")

    @property
    def is_up(self) -> bool:
        return self._cgroup_file.exists() and self.gateway.pid is not None

    def up(self) -> None:
        """Start with no hosts, in place of any lab of this name."""
        requirements.insist()
        rootfs = build.rootfs()
        self.down()
        self.directory.mkdir(mode=0o700, parents=True)
        (self.directory / "rootfs").symlink_to(rootfs)
        cgroup = Group.named(f"nodeanchor-{self.name}-{hashlib.sha256(bytes(self.directory)).hexdigest()[:6]}")
        write(self._cgroup_file, "\n".join(map(str, cgroup.directories)))  # First, so that `down` can always find it.
        cgroup.create()
        cgroup.raise_cpu_weight(4)
        self.gateway.start()
        self.publish()
        cloud.serve(self.gateway)

    def down(self) -> None:
        """End every process of the lab, and with them its mounts and links, and delete its state."""
        if self._cgroup_file.exists():
            self.cgroup.destroy()
        run("rm", "-rf", "--one-file-system", self.directory)

    def add(self, *machines: Machine, boot: bool = True) -> list[Host]:
        """Create machines and boot them, without joining them to anything."""
        hosts = [Host(self, machine.name) for machine in machines]
        for host, machine in zip(hosts, machines, strict=True):
            if any(other.name == machine.name or other.machine.number == machine.number for other in self.hosts):
                raise LabError(f"The lab already has a machine named {machine.name} or numbered {machine.number}")
            host.install(machine)
        self.publish()
        if boot:
            in_parallel(Host.boot, hosts)
        return hosts

    def remove(self, host: Host) -> None:
        """Delete the server. Its Node stays."""
        host.stop()
        run("rm", "-rf", "--one-file-system", host.directory)
        self.publish()

    def start(self, *machines: Machine) -> list[Host]:
        """Boot machines, and return once those with a role are Ready Nodes. The first control plane runs init."""
        hosts = self.add(*machines)
        members = [host for host in hosts if host.machine.role]
        joining = list(members)
        if members and not self.cluster.kubeconfig.exists():
            control_planes = [host for host in members if host.machine.role == "control-plane"]
            self.cluster.init(control_planes[0], balanced=len(control_planes) > 1)
            joining.remove(control_planes[0])
        if members:
            self.cluster.join(*joining)
            self.cluster.wait_until_ready(*members)
        return hosts

    def publish(self) -> None:
        """Make the stand-in API, the DHCP server and the load balancer follow the machines."""
        machines = [host.machine for host in self.hosts]
        cloud.publish(self.directory, machines)
        self.gateway.serve_dhcp(machines)
        write(self.api_servers_file, "\n".join(each.public_ip for each in machines if each.role == "control-plane"))

    def static_inventory(
        self,
        hosts: Sequence[Host] | None = None,
        *,
        aliases: Mapping[str, str] | None = None,
        host_vars: Mapping[str, Mapping[str, Any]] | None = None,
        user: str = "root",
    ) -> Path:
        """Write an inventory of these hosts, or all. Aliases and host_vars go by lab name; SUDO_USER gets `become`."""
        entries = {
            (aliases or {}).get(host.name, host.name): {
                "ansible_host": host.machine.public_ip,
                "ansible_user": user,
                **({} if user == "root" else {"ansible_become": True}),
                **(host_vars or {}).get(host.name, {}),
            }
            for host in (self.hosts if hosts is None else hosts)
        }
        return self._new_file("inventory-", ".yml", yaml.safe_dump({"all": {"hosts": entries}}))

    def hcloud_inventory(self, **options: Any) -> Path:
        """Write an inventory that asks the stand-in API. Its hosts have their servers' names."""
        source = yaml.safe_dump({"plugin": "nodeanchor.identity.hcloud", **options})
        return self._new_file("inventory-", ".hcloud.yml", source)

    def play(self, **keywords: Any) -> str:
        """Write a playbook of one play, by default for all hosts. Returns the name that `playbook` takes."""
        play = {"hosts": "all", "gather_facts": False, **keywords}
        return str(self._new_file("play-", ".yml", yaml.safe_dump([play])))

    def playbook(self, name: str, **options: Any) -> Result:
        """Run a playbook to its end. The options are those of `start_playbook`."""
        return self.start_playbook(name, **options).wait()

    def start_playbook(
        self,
        name: str,
        *,
        inventory: Path | None = None,
        vars: Mapping[str, Any] | None = None,
        flags: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> Run:
        """Start one of the collection's playbooks, or a .yml file. The default inventory is a static one of all."""
        log = self._new_file(f"{Path(name).stem}-", ".log", "")
        report = log.with_suffix(".json")
        command: list[Word] = [
            *(self.gateway.cgroup / "ansible").enter(),
            *self.gateway.enter(self.directory),
            ANSIBLE_PLAYBOOK,
            f"--inventory={inventory or self.static_inventory()}",
            f"--extra-vars={json.dumps({'nodeanchor_report': str(report), **(vars or {})})}",
            *flags,
            Path(name).resolve() if name.endswith(".yml") else f"nodeanchor.identity.{name}",
        ]
        return Run(command, {**self.environment(), **(env or {})}, log, report)

    def environment(self) -> dict[str, str]:
        """For Ansible on the gateway."""
        return {
            **ansible_environment(self.directory),
            "ANSIBLE_FORKS": "12",
            "ANSIBLE_HOST_KEY_CHECKING": "false",
            "ANSIBLE_PIPELINING": "true",
            "ANSIBLE_PRIVATE_KEY_FILE": str(self.directory / "rootfs" / build.SSH_KEY),
            "ANSIBLE_PYTHON_INTERPRETER": "auto_silent",
            "ANSIBLE_REMOTE_USER": "root",
            "ANSIBLE_SSH_ARGS": SSH_OPTIONS,
            "ANSIBLE_TIMEOUT": "60",
            "HCLOUD_ENDPOINT": HETZNER_API,
            "HCLOUD_TOKEN": cloud.TOKEN,
            "KUBECONFIG": str(self.cluster.kubeconfig),
        }

    def _new_file(self, prefix: str, suffix: str, text: str) -> Path:
        with tempfile.NamedTemporaryFile("w", prefix=prefix, suffix=suffix, dir=self.directory, delete=False) as file:
            file.write(text)
        return Path(file.name)
