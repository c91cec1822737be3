"""A kubelet that no known unit starts. All that can be known of it is its process."""

from __future__ import annotations

import os
import re
import shlex
import time
from typing import NamedTuple

from ..disk import Disk
from ..system import System
from .settings import Start
from .standalone import resolve_process

UNITS = {"k0sworker.service": "k0s", "snap.microk8s.daemon-kubelite.service": "microk8s"}
ADVICE = {
    "k0s": "Set the flags in k0s's --kubelet-extra-args.",
    "microk8s": "Set the flags in /var/snap/microk8s/current/args/kubelet.",
    "unknown": "Set the flags where this kubelet's installer takes them.",
}


class Process(NamedTuple):
    pid: int
    argv: list[str]

    @property
    def program(self) -> str:
        return os.path.basename(self.argv[0])

    @property
    def layout(self) -> str:
        return "microk8s" if self.program == "kubelite" else "k0s" if "/k0s/" in self.argv[0] else "unknown"


def read_process(system: System, pid: int) -> Process:
    try:
        return Process(pid, (system.read(f"/proc/{pid}/cmdline") or "\0")[:-1].split("\0"))
    except ProcessLookupError:
        return Process(pid, [""])


def find_kubelet(system: System) -> Process | None:
    """The host's own: a kubelet in a container, such as kind's, has a process ID in two namespaces."""
    for pid in filter(str.isdigit, Disk(system).names("/proc")):
        try:
            status = system.read(f"/proc/{pid}/status") or ""
        except OSError:
            continue
        if re.match(r"Name:\tkubel(et|ite)\n", status) and not re.search(r"(?m)^NSpid:\t\d+\t", status):
            return read_process(system, int(pid))
    return None


def process_start(system: System, process: Process) -> Start | None:
    """None where its arguments cannot be known."""
    disk = Disk(system)
    started_at = _started_at(system, process.pid)
    if process.program == "kubelet":
        return resolve_process(disk, f"/proc/{process.pid}/cmdline", process.argv, started_at)
    # MicroK8s runs all of Kubernetes in one process, and gives each part a file of arguments.
    file = re.search(r"--kubelet-args-file[= ](\S+)", " ".join(process.argv))
    if process.program != "kubelite" or not file or disk.changed_since(file[1], started_at):
        return None
    text = (disk.read(file[1]) or "").replace("${SNAP_DATA}", os.path.dirname(os.path.dirname(file[1])))
    start = resolve_process(disk, file[1], ["kubelet", *shlex.split(text, comments=True)], started_at)
    return start._replace(problem=None)


def _started_at(system: System, pid: int) -> float:
    fields = (system.read(f"/proc/{pid}/stat") or "").rpartition(")")[2].split()
    # Rounded up to the next tick, so that a file written just before the start does not count as later.
    since_boot = (int(fields[19]) + 1) / os.sysconf("SC_CLK_TCK") if fields else 0
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + since_boot
