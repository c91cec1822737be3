"""One machine of the lab, seen and handled from outside: never through SSH or the collection."""

import os
import shlex
import shutil
import stat
import subprocess
import sys
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from tests.lab.cgroups import Group
from tests.lab.commands import LabError, run, wait_until
from tests.lab.gateway import live_pid
from tests.lab.machine import Machine
from tests.lab.paths import write

if TYPE_CHECKING:
    from tests.lab.lab import Lab

ENVIRONMENT = ("HOME=/root", "PATH=/usr/local/bin:/usr/sbin:/usr/bin", "KUBECONFIG=/etc/kubernetes/admin.conf")


class Host:
    def __init__(self, lab: "Lab", name: str) -> None:
        self.lab = lab
        self.name = name
        self.directory = lab.directory / "hosts" / name
        self.disk = self.directory / "disk"

    def __repr__(self) -> str:
        return f"Host({self.name})"

    @property
    def machine(self) -> Machine:
        return Machine.from_json((self.directory / "machine.json").read_text())

    @property
    def cgroup(self) -> Group:
        return self.lab.cgroup / f"host-{self.name}"

    @property
    def pid(self) -> int | None:
        """Its systemd, as this machine numbers it. None while it is off."""
        return live_pid(self.directory / "pid", self.cgroup)

    def enter(self) -> list[str]:
        """Words that, put before a command, run it on this host as root."""
        pid = self.pid
        # Until systemd runs, the process still sees the files of the machine that the lab is on.
        if not pid or run("cat", f"/proc/{pid}/comm").stdout != "systemd\n":
            raise LabError(f"{self.name} is not running (see {self.lab.directory}/host-{self.name}.log)")
        namespaces = ["--mount", "--uts", "--ipc", "--net", "--pid", "--root", "--wd"]
        return ["nsenter", f"--target={pid}", *namespaces, "/usr/bin/env", "--ignore-environment", *ENVIRONMENT]

    def attempt(self, script: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Run a bash script that may fail."""
        return run(*self.enter(), "bash", "-ec", script, stdin=stdin, check=False)

    def run(self, script: str, stdin: str = "") -> str:
        """Run a bash script that must succeed, and return its output without the last newline."""
        return run(*self.enter(), "bash", "-ec", script, stdin=stdin).stdout.removesuffix("\n")

    def read(self, path: str) -> str:
        return run(*self.enter(), "cat", path).stdout

    def write(self, path: str, text: str, mode: int = 0o644) -> None:
        """Write a file, and its directories, whether the host is on or off."""
        if self.pid:
            self.run(f"install -D --mode={mode:o} <(cat) {shlex.quote(path)}", stdin=text)
        else:
            write(self._on_disk(path), text, mode)

    def exists(self, path: str) -> bool:
        return self.attempt(f"test -e {shlex.quote(path)}").returncode == 0

    @property
    def hostname(self) -> str:
        return self.run("hostname")

    @property
    def boot_id(self) -> str:
        return self.run("cat /proc/sys/kernel/random/boot_id")

    @property
    def kubelet_pid(self) -> int:
        """0 when it does not run."""
        return int(self.attempt("pgrep --oldest --exact kubelet").stdout or 0)

    @property
    def kubelet_arguments(self) -> list[str]:
        """Of the running process."""
        return self.read(f"/proc/{self.kubelet_pid}/cmdline").split("\0")[1:-1]

    def install(self, machine: Machine) -> None:
        """Give it a new disk."""
        if self.disk.exists():
            shutil.rmtree(self.disk)
        for name in ("upper", "work", "containerd", "kubelet"):
            (self.disk / name).mkdir(parents=True)
        write(self.directory / "machine.json", machine.to_json())
        for path, text in machine.first_boot_files().items():
            target = self._on_disk(path)
            if text is None:
                target.parent.mkdir(parents=True, exist_ok=True)
                os.mknod(target, stat.S_IFCHR, os.makedev(0, 0))  # How an overlay marks a path as deleted.
            else:
                write(target, text, 0o755 if text.startswith("#!") else 0o644)

    def boot(self, wait: bool = True) -> None:
        power = (sys.executable, "-m", "tests.lab.power", self.lab.name, self.name)
        self.lab.gateway.serve(f"host-{self.name}", *power, cgroup=self.cgroup / "power")
        if wait:
            self.wait_until_booted()

    def wait_until_booted(self) -> None:
        """Until systemd has no start-up job left and cloud-init, where it runs, has finished."""
        script = "systemctl is-system-running --wait"
        wait_until(lambda: self.attempt(script).stdout.strip() in ("running", "degraded"), f"{self.name} has booted")

    def reboot(self) -> None:
        before = self.boot_id
        self.attempt("systemctl reboot")
        wait_until(lambda: self.boot_id != before, f"{self.name} has rebooted")
        self.lab.gateway.forget_ssh_sessions(self.machine.public_ip)
        self.wait_until_booted()

    def stop(self) -> None:
        """Cut the power."""
        (self.cgroup / "power").destroy()
        self.cgroup.destroy()
        self.lab.gateway.forget_ssh_sessions(self.machine.public_ip)

    def wipe(self, **changes: Any) -> None:
        """Boot from a new disk, with these fields of its Machine changed. A new `server_id` makes it a new server."""
        self.stop()
        self.install(replace(self.machine, **changes))
        self.lab.publish()
        self.boot()

    def change(self, **changes: Any) -> None:
        """Change its hardware or cloud record, and keep its disk. The host itself notices at its next boot."""
        before, after = self.machine, replace(self.machine, **changes)
        for path, text in after.network_files().items() - before.network_files().items():
            self.write(path, text)
        write(self.directory / "machine.json", after.to_json())
        self.lab.publish()

    def attach(self, nic: str) -> None:
        """Hot-plug the private NIC into a machine that booted with none."""
        self.change(nic=nic)
        self.run("networkctl reload")
        self.lab.gateway.plug(self.machine, next(link for link in self.machine.all_links if link.name == nic))

    def move(self, private_ip: str, reboot: bool = True) -> None:
        """Give it another private address, as when a server is detached from its network and attached again."""
        self.change(private_ip=private_ip)
        if reboot:
            self.reboot()
        else:
            self.run(f"networkctl reload; networkctl reconfigure {self.machine.nic}")
            wait_until(lambda: self.run(f"ip -oneline address show to {private_ip}"), f"{self.name} has {private_ip}")
            self.lab.gateway.run("ip", "neighbour", "flush", "all")

    def _on_disk(self, path: str) -> Path:
        if PurePosixPath(path).is_relative_to("/var/lib/kubelet"):
            return self.disk / PurePosixPath(path).relative_to("/var/lib")
        return self.disk / "upper" / path.lstrip("/")
