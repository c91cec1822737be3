"""PID 1 of a node's new namespaces: mount its root file system, then become systemd.

Whatever the kernel does not keep per namespace is read-only or replaced, so that a node cannot change the host by
accident. This is no security boundary: a node's root is the real one.
"""

import ctypes
import os
import socket
import stat
import sys
import uuid
from pathlib import Path

from tests.lab import cgroups
from tests.lab.machine import Machine
from tests.lab.paths import write

MS_RDONLY, MS_REMOUNT, MS_BIND, MS_REC, MS_SHARED = 1, 1 << 5, 1 << 12, 1 << 14, 1 << 20
MNT_DETACH = 2

# The kubelet insists on these values, and would write them.
KUBELET_SYSCTLS = {
    "kernel/keys/root_maxbytes": "25000000",
    "kernel/keys/root_maxkeys": "1000000",
    "kernel/panic": "10",
    "kernel/panic_on_oops": "1",
    "vm/overcommit_memory": "1",
    "vm/panic_on_oom": "0",
}
DEVICES = {"null": (1, 3), "zero": (1, 5), "full": (1, 7), "random": (1, 8), "urandom": (1, 9), "tty": (5, 0)}
DROPPED_CAPABILITIES = "-sys_module,-sys_rawio,-sys_time,-syslog,-wake_alarm"

libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: str | int) -> None:
    if getattr(libc, function)(*(each.encode() if isinstance(each, str) else each for each in arguments)):
        raise OSError(ctypes.get_errno(), f"{function}{arguments}: {os.strerror(ctypes.get_errno())}")


def mount(filesystem: str, target: str, options: str = "", flags: int = 0) -> None:
    os.makedirs(target, exist_ok=True)
    call("mount", filesystem, target, filesystem, flags, options)


def bind(source: str, target: str) -> None:
    call("mount", source, target, "", MS_BIND, "")


def make_read_only(target: str) -> None:
    call("mount", "", target, "", MS_REMOUNT | MS_BIND | MS_RDONLY, "")


def mount_proc() -> None:
    mount("proc", "proc")
    bind("proc/sys", "proc/sys")
    bind("proc/sys/net", "proc/sys/net")
    make_read_only("proc/sys")
    if os.path.exists("proc/sysrq-trigger"):
        bind("/dev/null", "proc/sysrq-trigger")
    for name, value in {**KUBELET_SYSCTLS, "kernel/random/boot_id": str(uuid.uuid4())}.items():
        write(Path("run/lab/sysctl", name), f"{value}\n")
        bind(f"run/lab/sysctl/{name}", f"proc/sys/{name}")


def mount_sys(machine: Machine, hierarchies: list[cgroups.Hierarchy]) -> None:
    mount("sysfs", "sys", flags=MS_RDONLY)
    # sysfs takes no new entries, so /sys/class is rebuilt from the node's links and a stand-in DMI.
    for name, value in machine.dmi.items():
        write(Path("run/lab/class/dmi/id", name), f"{value}\n", 0o444 if name == "sys_vendor" else 0o400)
    os.mkdir("run/lab/class/net")
    bind("sys/class/net", "run/lab/class/net")
    call("mount", "run/lab/class", "sys/class", "", MS_BIND | MS_REC, "")

    mount("tmpfs", "sys/fs/cgroup", "mode=755")
    for hierarchy in hierarchies:
        mount(hierarchy.filesystem, f"sys/fs/cgroup/{hierarchy.directory}", hierarchy.options)
        if "," in hierarchy.directory:
            for controller in hierarchy.directory.split(","):
                os.symlink(hierarchy.directory, f"sys/fs/cgroup/{controller}")
    if not cgroups.is_v2():
        make_read_only("sys/fs/cgroup")  # Or systemd would mount hierarchies that the host does not have.


def mount_dev() -> None:
    mount("tmpfs", "dev", "mode=755")
    for name, numbers in DEVICES.items():
        os.mknod(f"dev/{name}", stat.S_IFCHR, os.makedev(*numbers))
        os.chmod(f"dev/{name}", 0o666)
    mount("devpts", "dev/pts", "newinstance,ptmxmode=666,mode=620,gid=5")
    os.symlink("pts/ptmx", "dev/ptmx")
    os.symlink("null", "dev/kmsg")
    for name in ("dev/console", "../console.log"):
        Path(name).touch()
    bind("../console.log", "dev/console")


def main(directory: Path) -> None:
    os.umask(0o022)
    os.chdir(directory)
    machine = Machine.from_json(Path("machine.json").read_text())
    write(Path("pid"), os.readlink("/proc/self"))  # This /proc is still the host's.
    legacy = ["SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1", "systemd.unified_cgroup_hierarchy=0"]
    systemd = ["/usr/lib/systemd/systemd", *([] if cgroups.is_v2() else legacy)]

    mount("overlay", "root", "lowerdir=../../rootfs,upperdir=disk/upper,workdir=disk/work,index=off")
    os.chdir("root")
    for name in ("containerd", "kubelet"):  # They need a real file system: overlays do not stack.
        bind(f"../disk/{name}", f"var/lib/{name}")
    mount("tmpfs", "run", "mode=755")
    mount_proc()
    mount_sys(machine, cgroups.own_hierarchies())
    mount_dev()
    socket.sethostname("localhost")

    call("pivot_root", ".", ".")
    call("umount2", ".", MNT_DETACH)
    os.chdir("/")
    call("mount", "", "/", "", MS_REC | MS_SHARED, "")
    os.execve("/usr/bin/setpriv", ["setpriv", f"--bounding-set={DROPPED_CAPABILITIES}", *systemd], {"container": "lab"})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
