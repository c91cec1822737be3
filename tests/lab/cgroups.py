"""The lab's control groups, v1 or v2. Every lab process is in one, which is how `down` finds them all after a crash."""

import contextlib
import os
import shlex
import signal
from dataclasses import dataclass
from pathlib import Path

from tests.lab.commands import wait_until

MOUNT = Path("/sys/fs/cgroup")
KUBELET_CONTROLLERS = frozenset({"cpu", "cpuset", "memory", "pids"})


@dataclass(frozen=True)
class Hierarchy:
    directory: str
    filesystem: str
    options: str
    own_group: str


def is_v2(mount: Path = MOUNT) -> bool:
    return (mount / "cgroup.controllers").exists()


def hierarchies(membership: str, mount: Path = MOUNT) -> list[Hierarchy]:
    """The mounted hierarchies, given the text of /proc/self/cgroup."""
    if is_v2(mount):
        # A v2 group that holds processes cannot hand controllers down, so the lab cannot nest in the caller's.
        return [Hierarchy("", "cgroup2", "", "")]
    found = []
    for line in membership.splitlines():
        _, controllers, group = line.split(":", 2)
        directory = controllers.removeprefix("name=") or "unified"
        options = f"none,{controllers}" if controllers.startswith("name=") else controllers
        if (mount / directory).is_dir():
            found.append(Hierarchy(directory, "cgroup" if controllers else "cgroup2", options, group.strip("/")))
    return found


def own_hierarchies() -> list[Hierarchy]:
    return hierarchies(Path("/proc/self/cgroup").read_text())


def missing_controllers(mount: Path = MOUNT) -> set[str]:
    if is_v2(mount):
        return set(KUBELET_CONTROLLERS) - set((mount / "cgroup.subtree_control").read_text().split())
    return {controller for controller in KUBELET_CONTROLLERS if not (mount / controller).is_dir()}


@dataclass(frozen=True)
class Group:
    """One group, which on v1 is a directory in each hierarchy."""

    directories: tuple[Path, ...]

    @classmethod
    def named(cls, name: str) -> "Group":
        return cls(tuple(MOUNT / each.directory / each.own_group / name for each in own_hierarchies()))

    def __truediv__(self, name: str) -> "Group":
        return Group(tuple(directory / name for directory in self.directories))

    def create(self) -> None:
        for directory in self.directories:
            _create(directory)

    def raise_cpu_weight(self, factor: int) -> None:
        """By default a whole cluster would get no more CPU than any one busy process beside it."""
        for directory in self.directories:
            for name, default in (("cpu.shares", 1024), ("cpu.weight", 100)):
                if (directory / name).exists():
                    (directory / name).write_text(str(default * factor))

    def enter(self) -> list[str]:
        """Words that, put before a command, run it in this group."""
        self.create()
        moves = "".join(f"echo $$ > {shlex.quote(str(each / 'cgroup.procs'))}; " for each in self.directories)
        return ["sh", "-ec", f'{moves}exec "$@"', "sh"]

    def destroy(self) -> None:
        """Kill every process in the group and below it, and remove it."""
        wait_until(self._kill_and_remove, f"the control group {self.directories[0].name} is gone")

    def _kill_and_remove(self) -> bool:
        for directory in self.directories:
            for group, _, files in os.walk(directory, topdown=False):
                with contextlib.suppress(OSError):  # Still busy, or already gone: the next round tells.
                    if "freezer.state" in files:
                        Path(group, "freezer.state").write_text("THAWED")
                    for pid in map(int, Path(group, "cgroup.procs").read_text().split()):
                        if pid:  # 0 stands for a process outside our PID namespace.
                            os.kill(pid, signal.SIGKILL)
                    os.rmdir(group)
        return not any(directory.exists() for directory in self.directories)


def _create(directory: Path) -> None:
    parent = directory.parent
    if directory.exists():
        return
    _create(parent)
    if is_v2() and parent != MOUNT:
        offered = (parent / "cgroup.controllers").read_text().split()
        (parent / "cgroup.subtree_control").write_text(" ".join(f"+{controller}" for controller in offered))
    directory.mkdir(exist_ok=True)
    if not is_v2() and (directory / "cpuset.cpus").exists():
        for name in ("cpuset.cpus", "cpuset.mems"):  # v1 starts them empty, and then admits no process.
            (directory / name).write_text((parent / name).read_text())
