"""A node's power supply. It runs on the gateway, plugs the node in, starts it, and does so again when it reboots."""

import signal
import subprocess
import sys
from pathlib import Path

from tests.lab.commands import run
from tests.lab.host import Host
from tests.lab.lab import Lab

# reboot(2) in a PID namespace ends its first process as if by SIGHUP.
REBOOTED = (-signal.SIGHUP, 128 + signal.SIGHUP)


def plug_in(host: Host) -> None:
    machine = host.machine
    for old in Path("/proc/net/dev").read_text().split():
        if old.startswith(f"m{machine.number}-"):
            run("ip", "link", "delete", old.rstrip(":"), check=False)
    run("ip", "netns", "delete", host.name, check=False)
    run("ip", "netns", "add", host.name)
    for link in machine.all_links:
        host.lab.gateway.plug(machine, link)
    run("ip", "route", "replace", machine.pod_range, "via", machine.public_ip)
    run("ip", "neighbour", "flush", "all")


def main(host: Host) -> None:
    system = host.cgroup / "system"
    namespaces = ["unshare", "--mount", "--uts", "--ipc", "--pid", "--cgroup", "--fork"]
    init = [sys.executable, "-m", "tests.lab.node_init", str(host.directory)]
    while True:
        plug_in(host)
        status = subprocess.call([*system.enter(), "nsenter", f"--net=/run/netns/{host.name}", *namespaces, *init])
        system.destroy()
        if status not in REBOOTED:
            return


if __name__ == "__main__":
    main(Lab(sys.argv[1])[sys.argv[2]])
