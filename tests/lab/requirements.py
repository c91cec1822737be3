"""Whether the lab can run on this machine."""

import os
import shutil
import sys

from tests.lab import cgroups
from tests.lab.build import HOST_TOOLS
from tests.lab.commands import LabError, run
from tests.lab.paths import cache

TRIAL = """
cd "$0"
mount -t tmpfs tmpfs .
cd "$0"
mkdir a b merged
mount -t overlay -o lowerdir=a:b overlay merged
mknod null c 1 3
if command -v ip; then ip link add type bridge; ip link add type veth; fi
"""


def insist() -> None:
    if found := obstacles():
        raise LabError(f"The lab cannot run here: {'; '.join(found)}.")


def obstacles() -> list[str]:
    """Why not. Empty if it can."""
    if sys.platform != "linux":
        return ["it needs Linux"]
    if os.geteuid() != 0:
        return ["it needs root"]
    return _missing_tools() or [*_cgroup_obstacles(), *_kernel_obstacles()]


def _missing_tools() -> list[str]:
    installable = shutil.which("apt-get")
    needed = ["unshare"] if installable else [*HOST_TOOLS, "mmdebstrap"]
    return [f"it needs the program {tool}" for tool in needed if not shutil.which(tool)]


def _cgroup_obstacles() -> list[str]:
    if missing := cgroups.missing_controllers():
        where = " in /sys/fs/cgroup/cgroup.subtree_control" if cgroups.is_v2() else ""
        return [f"it needs the cgroup controllers {', '.join(sorted(missing))}{where}"]
    if not all(os.access(cgroups.MOUNT / each.directory, os.W_OK) for each in cgroups.own_hierarchies()):
        return [f"it needs to write to {cgroups.MOUNT}"]
    return []


def _kernel_obstacles() -> list[str]:
    found = []
    cache().mkdir(parents=True, exist_ok=True)
    if run("stat", "--file-system", "--format=%T", cache()).stdout.strip() == "overlayfs":
        found.append(f"it needs a cache that is not on an overlay, unlike {cache()}: set NODEANCHOR_CACHE")
    namespaces = ("--mount", "--net", "--pid", "--uts", "--ipc", "--cgroup", "--fork")
    trial = run("unshare", *namespaces, "sh", "-ec", TRIAL, cache(), check=False)
    if trial.returncode:
        found.append(f"it needs namespaces, overlays, bridges and veth links ({trial.stderr.strip()})")
    return found
