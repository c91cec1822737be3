"""Building the nodes' root file system. Each stage is cached under a digest of its inputs."""

import fcntl
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from tests.lab import binaries, images
from tests.lab.commands import run
from tests.lab.machine import HETZNER_API, SUDO_USER
from tests.lab.paths import SOURCES, cache, write

SUITE = "trixie"
MIRROR = "http://deb.debian.org/debian"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
SSH_KEY = "root/.ssh/id_ed25519"

# What the lab needs on this machine, and the Debian or Ubuntu package that has it.
HOST_TOOLS = {"ip": "iproute2", "nsenter": "util-linux", "ssh": "openssh-client", "unshare": "util-linux"}

PACKAGES = (
    *("systemd", "systemd-sysv", "dbus", "cloud-init", "openssh-server", "sudo", "python3", "python3-yaml"),
    *("containerd", "runc", "containernetworking-plugins", "catatonit", "etcd-server", "etcd-client"),
    *("iproute2", "iptables", "conntrack", "ethtool", "kmod", "mount", "procps", "util-linux"),
    *("network-manager", "ifupdown", "dhcpcd-base", "isc-dhcp-client", "netplan.io", "dnsmasq-base"),
    *("busybox-static", "curl", "jq", "openssl"),
)
ENABLED = ("kubelet", "systemd-networkd")
DISABLED = ("NetworkManager", "networking", "systemd-networkd-wait-online", "cloud-init-hotplugd.socket")
# These would reach for the kernel, the hardware or the internet, which a node does not have to itself.
MASKED = (
    *("etcd", "apt-daily.timer", "apt-daily-upgrade.timer", "dpkg-db-backup.timer", "fstrim.timer"),
    *("systemd-binfmt", "systemd-modules-load", "systemd-pstore", "systemd-firstboot", "sshd-keygen"),
    *("systemd-udevd", "systemd-udevd-control.socket", "systemd-udevd-kernel.socket", "systemd-udev-trigger"),
    *("proc-sys-fs-binfmt_misc.automount", "dev-hugepages.mount", "sys-fs-fuse-connections.mount"),
    *("sys-kernel-config.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount"),
    *("getty.target", "modprobe@.service", "ldconfig"),
)


def rootfs() -> Path:
    """Build whatever is not cached yet, and return the root file system."""
    _install([package for tool, package in HOST_TOOLS.items() if not shutil.which(tool)])
    debian = _cached("debian", [SUITE, *sorted(PACKAGES)], _bootstrap)
    architecture = run("chroot", debian, "dpkg", "--print-architecture").stdout.strip()
    programs = _cached("kubernetes", [binaries.VERSION], lambda target: binaries.fetch(target, architecture))
    sources = [Path(__file__), Path(images.__file__), images.CCM_SOURCE, *_node_files()]
    inputs = [debian.name, programs.name, HETZNER_API, SUDO_USER]
    inputs += [f"{source.name}\n{source.read_text()}" for source in sources]
    return _cached("rootfs", inputs, lambda target: _assemble(target, debian, programs, architecture))


def _cached(stage: str, inputs: list[str], build: Callable[[Path], None]) -> Path:
    digest = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:12]
    target = cache() / "build" / f"{stage}-{digest}"
    target.parent.mkdir(parents=True, exist_ok=True)
    target.parent.chmod(0o700)  # It holds setuid programs that nobody updates.
    with (target.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.exists():
            print(f"Building {target}", file=sys.stderr)
            draft = target.with_suffix(".draft")
            run("rm", "-rf", "--one-file-system", draft)
            draft.mkdir()
            build(draft)
            draft.rename(target)
    return target


def _install(packages: list[str]) -> None:
    if packages:
        print(f"Installing {' '.join(packages)}", file=sys.stderr)
        environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        run("apt-get", "update", check=False)  # One broken third-party source need not stop the install.
        run("apt-get", "install", "--yes", "--no-install-recommends", *packages, env=environment)


def _bootstrap(target: Path) -> None:
    if not (shutil.which("mmdebstrap") and KEYRING.exists()):
        _install(["mmdebstrap", "debian-archive-keyring"])
    run(
        "mmdebstrap",
        "--mode=unshare",
        "--variant=apt",
        "--format=directory",
        f"--keyring={KEYRING}",
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude=/usr/share/{unread}/*" for unread in ("doc", "locale", "man")),
        f"--include={','.join(PACKAGES)}",
        SUITE,
        target,
        f"deb {os.environ.get('NODEANCHOR_DEBIAN_MIRROR', MIRROR)} {SUITE} main",
        timeout=3600,
    )


def _node_files() -> list[Path]:
    return sorted(path for path in (SOURCES / "rootfs").rglob("*") if path.is_file())


def _assemble(root: Path, debian: Path, programs: Path, architecture: str) -> None:
    # Only /usr is large. Nothing below edits a file of it in place, so hard links will do.
    run("cp", "--archive", *(entry for entry in debian.iterdir() if entry.name != "usr"), root)
    run("cp", "--archive", "--link", debian / "usr", root)
    root.chmod(0o755)
    for program in binaries.PROGRAMS:
        directory = "usr/bin" if program in binaries.NODE_PROGRAMS else "usr/local/bin"
        (root / directory / program).hardlink_to(programs / program)
    for source in _node_files():
        write(root / source.relative_to(SOURCES / "rootfs"), source.read_text())
    for directory in ("etc/kubernetes/manifests", "usr/lib/modules", "var/lib/kubelet", "var/lib/containerd"):
        (root / directory).mkdir(parents=True, exist_ok=True)
    for leftover in ("etc/apt/sources.list", "var/lib/dbus/machine-id", "var/lib/etcd"):
        run("rm", "-rf", root / leftover)
    write(root / "etc/resolv.conf", "")
    write(root / "etc/containerd/container-spec.json", container_spec(run("chroot", root, "ctr", "oci", "spec").stdout))
    (root / "opt/images.tar").write_bytes(images.archive(root, architecture))
    for verb, units in (("enable", ENABLED), ("disable", DISABLED), ("mask", MASKED)):
        run("chroot", root, "systemctl", "--root=/", verb, *units)
    _admit_users(root)


def container_spec(default: str) -> str:
    """containerd's default OCI spec, with the node's /usr, and with no limit that only CAP_SYS_RESOURCE could set."""
    spec = json.loads(default)
    del spec["process"]["rlimits"]
    spec["mounts"].append({"destination": "/usr", "source": "/usr", "type": "bind", "options": ["bind", "ro"]})
    return json.dumps(spec)


def _admit_users(root: Path) -> None:
    run("chroot", root, "useradd", "--create-home", "--shell=/bin/bash", "--password=*", SUDO_USER)
    write(root / "etc/sudoers.d/lab", f"Defaults !fqdn\n{SUDO_USER} ALL=(ALL) NOPASSWD: ALL\n", 0o440)
    (root / SSH_KEY).parent.mkdir(mode=0o700, exist_ok=True)
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", root / SSH_KEY)
    write(root / "etc/ssh/authorized_keys", (root / f"{SSH_KEY}.pub").read_text())
